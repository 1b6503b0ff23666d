//! Reads the files of a plan that a client wrote.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use template::document::{Data, Node};

use super::{Part, Plan, text};
use crate::v0::Attribute;
use crate::{Error, Result, yaml};

/// Each costs a copy of its document in some replies.
const MOST_TOPOLOGIES: usize = 100;
/// Of components, subnets and connections in one document.
const MOST_ENTRIES: usize = 1000;
const MOST_PORTS: usize = 32;
/// The limit on all of a plan's texts together, and again on all that they expand to.
const MOST_BYTES: usize = 4 << 20;
/// The keys of a merged document that cannot also name a topology.
const RESERVED: [&str; 7] =
    ["topologies", "connections", "components", "subnets", "publicKeyPath", "userName", "topology_main"];

/// The texts of a plan, as they were uploaded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Files {
    /// Level 0, alone or merged with level 1 in either revision's way.
    pub top: String,
    /// Level 1, by the name of its topology. These replace what `top` holds.
    pub parts: BTreeMap<String, String>,
}

impl Files {
    /// The files of a v0.0 `upload`.
    pub fn from_upload(files: Vec<Attribute>) -> Result<Self> {
        let (mut top, mut parts) = (None, BTreeMap::new());
        for Attribute { name, level, content } in files {
            let is_repeated = match (level.as_deref().map(str::trim), name) {
                (Some("0"), _) => top.replace(content).is_some(),
                (Some("1"), Some(name)) => parts.insert(stem(&name).to_owned(), content).is_some(),
                _ => return Err(Error(r#"a <file> needs level="0", or level="1" and a name"#.to_owned())),
            };
            if is_repeated {
                return Err(Error("two <file>s are of level 0, or have the same name".to_owned()));
            }
        }
        Ok(Self { top: top.ok_or_else(|| Error(r#"no <file> has level="0""#.to_owned()))?, parts })
    }

    /// Adds a level-1 document, in place of any earlier one for its topology.
    pub fn add(&mut self, name: &str, text: String) {
        self.parts.insert(stem(name).to_owned(), text);
    }
}

/// Clients name a level-1 document after its topology or after its file.
fn stem(name: &str) -> &str {
    let name = name.trim();
    name.strip_suffix(".yml").or(name.strip_suffix(".yaml")).unwrap_or(name)
}

/// A plan's scalars are all text, so `name: 010` and `netmask: 24` stay as they were written.
fn as_written(node: &Node) -> Value {
    match &node.data {
        Data::List(items) => items.iter().map(as_written).collect(),
        Data::Map(map) => map.iter().map(|(key, entry)| (key, as_written(&entry.value))).collect(),
        _ => node.written().into(),
    }
}

/// About the length of a value's text.
fn weight(value: &Value) -> usize {
    4 + match value {
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() + weight(value)).sum(),
        other => other.as_str().map_or(0, str::len),
    }
}

fn within_limit(bytes: usize) -> Result<()> {
    let excess = || Error(format!("the plan's documents together exceed {} MiB", MOST_BYTES >> 20));
    (bytes <= MOST_BYTES).then_some(()).ok_or_else(excess)
}

fn fault(node: &Node, message: impl std::fmt::Display) -> Error {
    Error(format!("{}:{}:{}: {message}", node.at.file, node.at.line, node.at.column))
}

/// The maps that are listed under `key`, which may be absent or null.
fn maps<'a>(parent: &'a Node, key: &str, most: usize) -> Result<&'a [Node]> {
    let Some(node) = parent.get(key).filter(|node| !node.is_null()) else { return Ok(&[]) };
    let items =
        node.as_list().ok_or_else(|| fault(node, format!("`{key}` is {}, and must be a list", node.describe())))?;
    match items.iter().find(|item| item.as_map().is_none()) {
        Some(item) => Err(fault(item, format!("an entry of `{key}` is {}, and must be a map", item.describe()))),
        None if items.len() > most => Err(fault(node, format!("`{key}` has more than {most} entries"))),
        None => Ok(items),
    }
}

/// The name under `key`, which must differ from those in `taken`. It ends up in host names and inventories.
fn new_name(item: &Node, key: &str, taken: &mut BTreeSet<String>) -> Result<String> {
    let name = item.get(key).and_then(Node::written).ok_or_else(|| fault(item, format!("`{key}` is missing")))?;
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 100
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_plain {
        return Err(fault(item, format!("`{key}` must be 1 to 100 letters, digits, dots, dashes and underscores")));
    }
    if taken.insert(name.clone()) { Ok(name) } else { Err(fault(item, format!("the name `{name}` is used twice"))) }
}

fn level_1(node: &Node) -> Result<Value> {
    let components = maps(node, "components", MOST_ENTRIES)?;
    if components.is_empty() {
        return Err(fault(node, "a level-1 document needs `components`"));
    }
    let mut names = BTreeSet::new();
    for component in components {
        new_name(component, "name", &mut names)?;
        maps(component, "ethernet_port", MOST_PORTS).and(maps(component, "ethernetPort", MOST_PORTS))?;
        for key in ["nodeType", "nodetype", "OStype", "role"] {
            if let Some(value) = component.get(key).filter(|value| !value.is_null() && value.written().is_none()) {
                return Err(fault(value, format!("`{key}` is {}, and must be text", value.describe())));
            }
        }
    }
    maps(node, "subnets", MOST_ENTRIES).and(maps(node, "connections", MOST_ENTRIES))?;
    Ok(as_written(node))
}

impl Plan {
    /// Reads a plan. Level-1 documents may still be missing, until it is made a [template](Plan::template).
    pub fn read(files: &Files) -> Result<Self> {
        within_limit(files.parts.values().chain([&files.top]).map(String::len).sum())?;
        let mut expanded = 0;
        let root = yaml::parse("level 0", &files.top)?;
        let entries = maps(&root, "topologies", MOST_TOPOLOGIES)?;
        if entries.is_empty() {
            return Err(fault(&root, "a level-0 document needs `topologies`"));
        }
        maps(&root, "connections", MOST_ENTRIES)?;
        let mut top: Map<_, _> =
            root.entries().map(|(key, entry)| (key.to_owned(), as_written(&entry.value))).collect();
        let (mut names, mut parts) = (BTreeSet::from(RESERVED.map(str::to_owned)), Vec::new());
        for entry in entries {
            let name = new_name(entry, "topology", &mut names)?;
            let document = match (files.parts.get(stem(&name)), root.get(&name)) {
                (Some(text), _) => level_1(&yaml::parse(&name, text)?)?,
                (None, Some(nested)) => level_1(nested)?,
                (None, None) if entries.len() == 1 && root.get("components").is_some() => {
                    let merged = level_1(&root)?;
                    serde_json::json!({"subnets": merged["subnets"], "components": merged["components"]})
                }
                (None, None) => Value::Null,
            };
            expanded += weight(&document);
            within_limit(expanded)?;
            top.shift_remove(&name);
            parts.push(Part { name, entry: as_written(entry), document });
        }
        if let Some(stray) = files.parts.keys().find(|file| !parts.iter().any(|part| stem(&part.name) == *file)) {
            let known = Vec::from_iter(parts.iter().map(|part| part.name.as_str())).join(", ");
            return Err(Error(format!("level 0 has no topology `{stray}`; it has: {known}")));
        }
        top.retain(|key, _| !["topologies", "components", "subnets", "topology_main"].contains(&key.as_str()));
        Ok(Self { top, parts })
    }
}

/// Whether any component of a merged document has both a size and a system: the answer of `vereify_plan`.
pub fn names_machines(merged: &str) -> Result<bool> {
    let root = as_written(&yaml::parse("the plan", merged)?);
    let documents = root.as_object().into_iter().flat_map(Map::values).chain([&root]);
    let mut components = documents.flat_map(|document| super::list(document, &["components"]));
    Ok(components.any(|it| text(it, &["nodeType", "nodetype"]).is_some() && text(it, &["OStype"]).is_some()))
}
