//! DRIP's plans: one level-0 document that lists sub-topologies, and a level-1 document for each of those.
//!
//! A [`Plan`] keeps the documents whole, so that a client reads back fields that mean nothing to Runnel.

mod describe;
mod network;
mod read;
mod template;

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value, json};

pub use self::read::{Files, names_machines};
pub use self::template::Template;

/// The name of the level-0 file in v0.0.
pub const TOP_FILE: &str = "planner_output_all";

/// A plan in both its levels.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    /// Level 0, without its `topologies`.
    top: Map<String, Value>,
    parts: Vec<Part>,
}

/// One sub-topology.
#[derive(Debug, Clone, PartialEq)]
struct Part {
    name: String,
    /// Its entry in level 0's `topologies`: a map.
    entry: Value,
    /// Level 1: a map whose `components` are maps with names. Null until it is uploaded.
    document: Value,
}

impl Part {
    fn is_tagged(&self, tag: &str) -> bool {
        text(&self.entry, &["tag"]).is_some_and(|found| found.eq_ignore_ascii_case(tag))
    }

    fn components(&self) -> &[Value] {
        list(&self.document, &["components"])
    }
}

/// The first text that is not blank under one of a field's spellings.
fn text<'a>(map: &'a Value, spellings: &[&str]) -> Option<&'a str> {
    spellings.iter().filter_map(|key| map[key].as_str()).map(str::trim).find(|text| !text.is_empty())
}

/// The first list that is not empty under one of a field's spellings.
fn list<'a>(map: &'a Value, spellings: &[&str]) -> &'a [Value] {
    spellings.iter().filter_map(|key| map[key].as_array()).find(|items| !items.is_empty()).map_or(&[], Vec::as_slice)
}

fn name_of(component: &Value) -> &str {
    text(component, &["name"]).unwrap_or_default()
}

impl Plan {
    /// The level-0 document.
    pub fn level_0(&self) -> Value {
        let mut top = self.top.clone();
        top.insert("topologies".to_owned(), self.parts.iter().map(|part| part.entry.clone()).collect());
        top.into()
    }

    /// The level-1 documents that it has, by name.
    pub fn level_1(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.parts.iter().filter(|part| !part.document.is_null()).map(|part| (part.name.as_str(), &part.document))
    }

    /// Both levels in one document. Each level 1 is under its name, as in revision B, and all of them are also
    /// merged into the root, as in revision A.
    pub fn merged(&self) -> Value {
        let mut merged = self.level_0();
        let (mut subnets, mut components, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (name, document) in self.level_1() {
            for key in ["publicKeyPath", "userName"] {
                if merged[key].is_null() {
                    merged[key] = document[key].clone();
                }
            }
            subnets.extend(list(document, &["subnets"]).iter().filter(|subnet| seen.insert(subnet.to_string())));
            components.extend(list(document, &["components"]));
            if merged[name].is_null() {
                merged[name] = document.clone();
            }
        }
        merged["subnets"] = json!(subnets);
        merged["components"] = json!(components);
        merged
    }

    /// A provision's `keyValue`: the merged document, with level 0 once more where revision B has it.
    pub fn key_value(&self) -> Value {
        let mut merged = self.merged();
        merged["topology_main"] = self.level_0();
        merged
    }

    /// The names of the machines of each part. A component's name is its machine's, unless two parts use it.
    fn machine_names(&self) -> Vec<Vec<String>> {
        let mut uses = BTreeMap::<&str, usize>::new();
        self.parts.iter().flat_map(Part::components).for_each(|it| *uses.entry(name_of(it)).or_default() += 1);
        let of_part = |part: &Part| {
            let name = |name: &str| if uses[name] > 1 { format!("{}-{name}", part.name) } else { name.to_owned() };
            part.components().iter().map(|component| name(name_of(component))).collect()
        };
        self.parts.iter().map(of_part).collect()
    }

    /// The groups of [`Plan::template`] that make up a topology tagged `scaling`: one for each of its components.
    pub fn groups(&self, topology: &str) -> crate::Result<Vec<String>> {
        let scalable = self.parts.iter().zip(self.machine_names()).filter(|(part, _)| part.is_tagged("scaling"));
        let mut scalable = BTreeMap::from_iter(scalable.map(|(part, machines)| (part.name.as_str(), machines)));
        scalable.remove(topology).ok_or_else(|| {
            let known = Vec::from_iter(scalable.into_keys());
            crate::Error(format!("`{topology}` is not among the topologies tagged `scaling`: [{}]", known.join(", ")))
        })
    }
}

#[cfg(test)]
mod tests;
