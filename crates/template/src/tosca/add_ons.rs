//! Merges add-ons into their parent, as the Infrastructure Manager's dashboard does.

use super::grammar::overlay;
use super::syntax::{Parts, is_among};
use crate::document::{Data, Entry, Keys, Map, Node, Position};
use crate::reader::Reader;

/// The parts of a topology in which an add-on's entries replace the parent's of the same name.
const MERGED: &str = "inputs node_templates outputs";
/// The parts of an add-on's file that describe only itself.
const DESCRIPTIVE: &str = "tosca_definitions_version description metadata dsl_definitions topology_template";

/// The entry with its add-ons. A stub with `metadata.link` stands for the parent and the add-ons that it names.
pub(super) fn merged(reader: &Reader, entry: &Node) -> Option<Node> {
    let link = entry.part("metadata").part("link");
    let mut add_ons = Vec::new();
    let mut root = match link.get("parent") {
        Some(parent) => {
            add_ons.extend(link.part("childs").items().iter().map(|child| named(reader, child)));
            if let Some((_, own)) = entry.part("topology_template").entries().next() {
                reader.warning(&own.key.at, "this has no effect: the file's `metadata.link` says what it stands for");
            }
            named(reader, parent)
        }
        None => Some(entry.clone()),
    };
    let start = Position::start_of("");
    for name in &reader.options.add_ons {
        if reader.bundle.files.contains_key(name) {
            add_ons.push(reader.document(name, &start, Keys::AsWritten).map(|add_on| Node::clone(&add_on)));
        } else {
            reader.error(&entry.at, format!("the add-on `{name}` is not among the files"));
        }
    }
    warn_of_lone_add_on(reader, entry);
    let mut names = vec![file_name(root.as_ref()?).to_owned()];
    for add_on in add_ons {
        let add_on = add_on?;
        check(reader, root.as_ref()?, &add_on, &names);
        names.push(file_name(&add_on).to_owned());
        root = root.map(|root| merge(&root, &add_on));
    }
    root
}

fn named(reader: &Reader, reference: &Node) -> Option<Node> {
    let Some(name) = reference.as_str() else {
        reader.error(&reference.at, format!("this must name a file, not be {}", reference.describe()));
        return None;
    };
    let found = reader.document(name, &reference.at, Keys::AsWritten)?;
    if found.part("metadata").part("link").get("parent").is_some() {
        reader.error(&reference.at, format!("`{name}` is itself a link; name the files that it stands for"));
        return None;
    }
    Some(Node::clone(&found))
}

fn file_name(root: &Node) -> &str {
    root.at.file.rsplit('/').next().unwrap_or_default()
}

fn parents(add_on: &Node) -> Vec<String> {
    add_on.part("metadata").part("parents").items().iter().filter_map(Node::written).collect()
}

fn warn_of_lone_add_on(reader: &Reader, entry: &Node) {
    if let Some(parent) = parents(entry).first() {
        let message = format!(
            "this is an add-on: give `{parent}` as the template, and this as its add-on (command line: `--add-on {}`)",
            file_name(entry)
        );
        reader.warning(&entry.part("metadata").part("parents").at, message);
    }
}

/// Reports what the merge leaves out. `names` are those of the files that the parent is made of.
fn check(reader: &Reader, parent: &Node, add_on: &Node, names: &[String]) {
    let topology = add_on.part("topology_template");
    if topology.as_map().is_none() {
        return reader.error(&add_on.at, "an add-on is a TOSCA file with a `topology_template`");
    }
    let meant = parents(add_on);
    if !meant.is_empty() && !meant.iter().any(|name| names.contains(name)) {
        let message = format!("this add-on is meant for {}, not for {}", meant.join(" or "), names[0]);
        reader.warning(&add_on.part("metadata").part("parents").at, message);
    }
    let outer = add_on.entries().filter(|(key, _)| !is_among(key, DESCRIPTIVE));
    for (key, entry) in outer.filter(|(key, entry)| entry.value.to_value() != parent.part(key).to_value()) {
        reader.warning(&entry.key.at, format!("an add-on's `{key}` has no effect: only its parent's counts"));
    }
    for (key, entry) in topology.entries().filter(|(key, _)| *key != "description") {
        if !is_among(key, MERGED) {
            // A policy may be what keeps a volume, so it cannot be left out with a mere warning.
            reader.error(&entry.key.at, format!("an add-on can bring inputs, nodes and outputs, but no `{key}`"));
        } else if entry.value.as_map().is_none() && !entry.value.is_null() {
            reader.error(&entry.value.at, format!("`{key}` must be a map, not {}", entry.value.describe()));
        }
    }
}

fn merge(parent: &Node, add_on: &Node) -> Node {
    let Some(added) = add_on.as_map().and_then(|map| map.get("topology_template")) else { return parent.clone() };
    let mut topology = parent.get("topology_template").unwrap_or(&added.key).clone();
    for (section, entries) in added.value.entries().filter(|(key, _)| is_among(key, MERGED)) {
        let mut merged = topology.part(section).stated().unwrap_or(&entries.value).clone();
        for (name, Entry { key, value }) in entries.value.entries() {
            // An input without a type only amends the parent's, most often its default.
            let amends = section == "inputs" && value.get("type").is_none();
            let value = if amends { overlay(merged.part(name), value) } else { value.clone() };
            insert(&mut merged, name, Entry { key: key.clone(), value });
        }
        insert(&mut topology, section, Entry { key: entries.key.clone(), value: merged });
    }
    let mut root = parent.clone();
    insert(&mut root, "topology_template", Entry { key: added.key.clone(), value: topology });
    root
}

fn insert(node: &mut Node, name: &str, entry: Entry) {
    match &mut node.data {
        Data::Map(map) => map.insert(name, entry),
        other => *other = Data::Map(Map::from_iter([(name, entry)])),
    }
}
