//! Brings TOSCA's short notations into their long form, so that inheriting is merging two trees.

use super::syntax::{Parts, is_among};
use super::types::Section;
use crate::document::{Data, Entry, Map, Node};

/// The keys of a property, attribute or parameter definition. `sensitive` is Runnel's.
pub(super) const DEFINITION: &str = "type description required default value status constraints entry_schema \
    key_schema external-schema metadata sensitive";

/// The keys of an interface that are not operations.
pub(super) const INTERFACE: &str = "type derived_from version metadata description inputs operations notifications";

/// A type's definition in long form. Its `requirements` become a map.
pub(super) fn type_definition(section: Section, node: &Node) -> Node {
    if section == Section::Interface {
        return interface(node);
    }
    rebuild(node, |key, value| match key {
        "properties" | "attributes" => definitions(value),
        "capabilities" => rebuild(value, |_, capability| type_definition(section, &long(capability, "type"))),
        "requirements" => rebuild(value, |_, requirement| {
            rebuild(&long(requirement, "capability"), |key, value| match key {
                "relationship" => type_definition(Section::Relationship, &long(value, "type")),
                _ => value.clone(),
            })
        }),
        "interfaces" => interfaces(value),
        "artifacts" => artifacts(value),
        _ => value.clone(),
    })
}

/// Property definitions. A bare value gives an inherited property a new default.
fn definitions(node: &Node) -> Node {
    rebuild(node, |_, value| {
        let is_definition = value.part("type").as_str().is_some() || has_only_definition_keys(value);
        if is_definition { value.clone() } else { wrap("default", value) }
    })
}

fn has_only_definition_keys(node: &Node) -> bool {
    node.as_map().is_some_and(|map| map.keys().all(|key| is_among(key, DEFINITION)))
}

pub(super) fn artifacts(node: &Node) -> Node {
    rebuild(node, |_, artifact| long(artifact, "file"))
}

/// Interfaces by their short names, each with its operations under `operations`.
pub(super) fn interfaces(node: &Node) -> Node {
    let short = |name: &str| match name {
        "tosca.interfaces.node.lifecycle.Standard" => "Standard".to_owned(),
        "tosca.interfaces.relationship.Configure" => "Configure".to_owned(),
        _ => name.to_owned(),
    };
    let each = node
        .entries()
        .map(|(name, Entry { key, value })| (short(name), Entry { key: key.clone(), value: interface(value) }));
    Node::new(Data::Map(each.collect()), node.at.clone())
}

fn interface(node: &Node) -> Node {
    let node = long(node, "type");
    let operation = |(name, Entry { key, value }): (&str, &Entry)| {
        // NFV files write `[]` for no operation. Any other list is left for the check of an implementation to refuse.
        let is_list = value.as_list().is_some_and(|items| !items.is_empty());
        let value = if is_list { wrap("implementation", value) } else { long(value, "implementation") };
        let value = rebuild(&value, |key, value| match key {
            "inputs" => inputs(value),
            _ => value.clone(),
        });
        (name.to_owned(), Entry { key: key.clone(), value })
    };
    let direct = node.entries().filter(|(key, _)| !is_among(key, INTERFACE));
    let operations = direct.chain(node.part("operations").entries()).map(operation).collect();
    let mut result = rebuild(&node, |key, value| if key == "inputs" { inputs(value) } else { value.clone() });
    if let Data::Map(map) = &mut result.data {
        *map = std::mem::take(map).into_iter().filter(|(key, _)| is_among(key, INTERFACE)).collect();
        let value = Node::new(Data::Map(operations), node.at.clone());
        map.insert("operations", Entry { key: implied_key(&value), value });
    }
    result
}

/// An operation's inputs, each as a definition: a plain value goes under `value`.
fn inputs(node: &Node) -> Node {
    rebuild(node, |_, input| {
        let is_typed = ["type", "default"].iter().any(|key| input.get(key).is_some());
        if is_typed && has_only_definition_keys(input) { input.clone() } else { wrap("value", input) }
    })
}

/// `over` laid on `under`: maps are merged and values are replaced. Constraints add up, unless the type is restated.
pub(super) fn merge(under: &Node, over: &Node) -> Node {
    merge_entries(under, over, |name, below, value| match name {
        "default" | "value" | "implementation" => value.clone(),
        "constraints" if over.get("type").is_none() => {
            Node::new(Data::List([below.items(), value.items()].concat()), value.at.clone())
        }
        // In a map of names, a key like `value` is a name and no keyword.
        "properties" | "attributes" | "inputs" => merge_entries(below, value, |_, below, value| merge(below, value)),
        _ => merge(below, value),
    })
}

fn merge_entries(under: &Node, over: &Node, combine: impl Fn(&str, &Node, &Node) -> Node) -> Node {
    let (Some(lower), Some(upper)) = (under.as_map(), over.as_map()) else {
        return over.stated().unwrap_or(under).clone();
    };
    let mut map = lower.clone();
    for (name, Entry { key, value }) in upper.iter() {
        let value = combine(name, under.part(name), value);
        map.insert(name, Entry { key: key.clone(), value });
    }
    Node::new(Data::Map(map), over.at.clone())
}

/// A scalar as the map that has it under `key`.
pub(super) fn long(node: &Node, key: &str) -> Node {
    if node.written().is_some() { wrap(key, node) } else { node.clone() }
}

fn wrap(key: &str, value: &Node) -> Node {
    let entry = Entry { key: implied_key(value), value: value.clone() };
    Node::new(Data::Map(Map::from_iter([(key, entry)])), value.at.clone())
}

/// A map, or a list of maps, as one map with each value changed.
fn rebuild(node: &Node, change: impl Fn(&str, &Node) -> Node) -> Node {
    let each = node.named().into_iter();
    let map = each.map(|(name, Entry { key, value })| (name, Entry { key: key.clone(), value: change(name, value) }));
    Node::new(Data::Map(map.collect()), node.at.clone())
}

/// A key for an entry that the author did not write.
fn implied_key(value: &Node) -> Node {
    Node::new(Data::Null, value.at.clone())
}

/// One template's assignments on top of another's. A property's value is replaced whole.
pub(super) fn overlay(under: &Node, over: &Node) -> Node {
    let (Some(lower), Some(upper)) = (under.as_map(), over.as_map()) else {
        return over.stated().unwrap_or(under).clone();
    };
    let mut map = lower.clone();
    for (name, Entry { key, value }) in upper.iter() {
        let value = match (name, under.part(name).as_map(), value.as_map()) {
            ("properties" | "attributes" | "inputs", Some(below), Some(above)) => {
                Node::new(Data::Map(below.clone().into_iter().chain(above.clone()).collect()), value.at.clone())
            }
            _ => overlay(under.part(name), value),
        };
        map.insert(name, Entry { key: key.clone(), value });
    }
    Node::new(Data::Map(map), over.at.clone())
}
