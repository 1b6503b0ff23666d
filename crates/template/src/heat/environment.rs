//! Environment files: parameter values, defaults and the resource registry, merged in order.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value};
use topology::function::heat::Type;

use super::parameter::{Parameter, check_keys};
use super::registry::Registry;
use super::source::review_yaml;
use crate::did_you_mean;
use crate::document::{Keys, Node, Position};
use crate::reader::Reader;

const SECTIONS: [&str; 6] = [
    "parameters",
    "parameter_defaults",
    "resource_registry",
    "encrypted_param_names",
    "event_sinks",
    "parameter_merge_strategies",
];

/// Values by parameter name, each with the place that last set it.
pub(super) type Settings = IndexMap<String, (Value, Position)>;

/// Every environment of a reading, as one.
#[derive(Default)]
pub(super) struct Environment {
    /// For the root template alone.
    pub parameters: Settings,
    /// For every template.
    pub defaults: Settings,
    pub registry: Registry,
    /// Parameters to treat as hidden.
    pub encrypted: HashSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Strategy {
    Overwrite,
    Merge,
    DeepMerge,
}

impl Environment {
    /// Merges the reading's environments. A merge strategy goes by the type that the root template declares.
    pub fn read(reader: &Reader, declared: &IndexMap<String, Parameter>) -> Self {
        let mut merged = Self::default();
        let mut strategies = HashMap::new();
        for name in &reader.options.environments {
            let Some(content) = reader.bundle.files.get(name) else {
                reader.error(&Position::start_of(name), format!("the environment `{name}` is not among the files"));
                continue;
            };
            if let Some(root) = load(reader, name, content) {
                merged.add(reader, &root, declared, &mut strategies);
            }
        }
        merged
    }

    fn add(
        &mut self,
        reader: &Reader,
        root: &Node,
        declared: &IndexMap<String, Parameter>,
        strategies: &mut HashMap<String, Strategy>,
    ) {
        let stated = |name: &str| {
            let node = root.get("parameter_merge_strategies")?.get(name)?;
            let known =
                [("overwrite", Strategy::Overwrite), ("merge", Strategy::Merge), ("deep_merge", Strategy::DeepMerge)];
            let found = known.into_iter().find(|(word, _)| node.as_str() == Some(word));
            if found.is_none() {
                reader.warning(&node.at, "this is ignored: a strategy is overwrite, merge or deep_merge");
            }
            found.map(|(_, strategy)| strategy)
        };
        for (section, settings) in [("parameters", &mut self.parameters), ("parameter_defaults", &mut self.defaults)] {
            for (name, entry) in root.get(section).into_iter().flat_map(Node::entries) {
                let (mut value, at) = (entry.value.to_value(), &entry.key.at);
                if value.is_null() {
                    reader.warning(at, format!("`{name}` has no value here, so this line is ignored"));
                }
                let earlier = strategies.get(name).copied();
                let strategy = stated(name).or(earlier).or_else(|| stated("default")).unwrap_or(Strategy::Overwrite);
                let wanted = declared.get(name).and_then(|parameter| parameter.wanted);
                if wanted.is_some() && *strategies.entry(name.to_owned()).or_insert(strategy) != strategy {
                    reader.error(at, format!("an earlier environment merges `{name}` by another strategy"));
                }
                match (settings.get(name), wanted) {
                    (Some(_), _) if value.is_null() => continue,
                    (Some((old, _)), Some(wanted)) if strategy != Strategy::Overwrite && !old.is_null() => {
                        match merge(old, &value, wanted, strategy == Strategy::DeepMerge) {
                            Some(merged) => value = merged,
                            None => reader
                                .error(at, format!("this value of `{name}` cannot be merged with the earlier one")),
                        }
                    }
                    _ => {}
                }
                settings.insert(name.to_owned(), (value, at.clone()));
            }
        }
        if let Some(registry) = root.get("resource_registry") {
            self.registry.add(reader, registry);
        }
        let list = |section| root.get(section).and_then(Node::as_list).unwrap_or_default();
        for node in list("encrypted_param_names") {
            let name = node.written().unwrap_or_default();
            if !declared.contains_key(&name) {
                reader
                    .error(&node.at, format!("there is no parameter `{name}`{}", did_you_mean(&name, declared.keys())));
            }
            self.encrypted.insert(name);
        }
        for sink in list("event_sinks") {
            reader.warning(&sink.at, "event sinks are ignored; follow the operation's events instead");
        }
    }
}

fn load(reader: &Reader, name: &str, content: &[u8]) -> Option<Node> {
    let mut root = reader.parse(name, content, Keys::Resolved)?;
    review_yaml(reader, None, &mut root);
    if root.as_map().is_none() && !root.is_null() {
        reader.error(&root.at, format!("an environment is a map, and this file holds {}", root.describe()));
    }
    check_keys(reader, &root, &SECTIONS, "an environment");
    for (section, entry) in root.entries().filter(|(section, _)| SECTIONS.contains(section)) {
        let (fits, shape) = match section {
            "encrypted_param_names" | "event_sinks" => (entry.value.as_list().is_some(), "a list"),
            _ => (entry.value.as_map().is_some(), "a map"),
        };
        if !fits {
            reader.error(&entry.value.at, format!("`{section}` must be {shape}, not {}", entry.value.describe()));
        }
    }
    Some(root)
}

fn merge(old: &Value, new: &Value, wanted: Type, deep: bool) -> Option<Value> {
    match wanted {
        Type::Map => {
            let (old, new) = (wanted.parameter(old).ok()?, wanted.parameter(new).ok()?);
            Some(merge_maps(old.as_object()?.clone(), new.as_object()?, deep).into())
        }
        Type::List => {
            let (old, new) = (wanted.parameter(old).ok()?, wanted.parameter(new).ok()?);
            Some(old.as_array()?.iter().chain(new.as_array()?).cloned().collect())
        }
        Type::String => Some(format!("{}{}", old.as_str()?, new.as_str()?).into()),
        Type::Integer | Type::Number | Type::Boolean => None,
    }
}

/// Merged deeply, lists and strings are appended to.
fn merge_maps(mut old: Map<String, Value>, new: &Map<String, Value>, deep: bool) -> Map<String, Value> {
    for (key, value) in new.iter().filter(|(_, value)| !value.is_null()) {
        let merged = match (old.get(key).filter(|_| deep), value) {
            (Some(Value::Object(old)), Value::Object(new)) => merge_maps(old.clone(), new, true).into(),
            (Some(Value::Array(old)), Value::Array(new)) => old.iter().chain(new).cloned().collect(),
            (Some(Value::String(old)), Value::String(new)) => format!("{old}{new}").into(),
            _ => value.clone(),
        };
        old.insert(key.clone(), merged);
    }
    old
}
