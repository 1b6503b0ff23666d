//! A parameter's declaration in the other dialect.

use serde_json::{Map, Value, json};
use topology::function::heat::python;

use super::Converter;
use crate::document::Node;
use crate::heat::parameter::{CFN_KEYS, SHARED_KEYS, TYPES, is_hidden};

/// Each of HOT's constraints, and CloudFormation's keys for its `min` and `max`, or its one key.
const CONSTRAINTS: [(&str, &[&str]); 4] = [
    ("range", &["MinValue", "MaxValue"]),
    ("length", &["MinLength", "MaxLength"]),
    ("allowed_values", &["AllowedValues"]),
    ("allowed_pattern", &["AllowedPattern"]),
];
const BOUNDS: [&str; 2] = ["min", "max"];

impl Converter<'_> {
    pub(super) fn parameter(&self, node: &Node) -> Value {
        let (source, version) = (self.source, self.source.version);
        let mut known = SHARED_KEYS.map(|word| version.word(word)).to_vec();
        known.extend(if version.is_hot() { &["constraints"][..] } else { &CFN_KEYS });
        self.leave_out_others(node, &known);
        let mut parameter = Map::new();
        for word in SHARED_KEYS {
            let Some(given) = source.get(node, word) else { continue };
            let value = match word {
                "Type" => TYPES
                    .iter()
                    .find(|(name, _)| given.as_str() == Some(version.word(name)))
                    .map(|(name, _)| self.target.word(name).into()),
                "NoEcho" => Some(is_hidden(version, given).into()),
                _ => None,
            };
            parameter.insert(self.target.word(word).into(), value.unwrap_or_else(|| given.to_value()));
        }
        if version.is_hot() {
            parameter.extend(self.constraint_keys(node.get("constraints").and_then(Node::as_list).unwrap_or_default()));
        } else if let constraints @ [_, ..] = &constraint_list(node)[..] {
            parameter.insert("constraints".into(), constraints.into());
        }
        parameter.into()
    }

    /// CloudFormation has room for one constraint of each sort, and one description for them all.
    fn constraint_keys(&self, constraints: &[Node]) -> Map<String, Value> {
        let mut keys = Map::new();
        let mut descriptions = Vec::new();
        for constraint in constraints {
            let before = keys.len();
            for (name, entry) in constraint.entries().filter(|(name, _)| *name != "description") {
                let (rule, at) = (&entry.value, &entry.key.at);
                match CONSTRAINTS.iter().find(|(known, _)| *known == name).map(|(_, words)| *words) {
                    None => self.leave_out(at, name),
                    Some(words) if words.iter().any(|word| keys.contains_key(*word)) => {
                        self.reader.warning(
                            at,
                            format!("a second `{name}` has no counterpart in CloudFormation, and is left out"),
                        );
                    }
                    Some([word]) => keys.extend([((*word).to_owned(), rule.to_value())]),
                    Some(words) => keys.extend(
                        words
                            .iter()
                            .zip(BOUNDS)
                            .filter_map(|(word, bound)| Some(((*word).to_owned(), rule.get(bound)?.to_value()))),
                    ),
                }
            }
            descriptions.extend(constraint.get("description").and_then(Node::written).filter(|_| keys.len() > before));
        }
        descriptions.dedup();
        if !descriptions.is_empty() {
            keys.insert("ConstraintDescription".into(), descriptions.join(" ").into());
        }
        keys
    }
}

fn constraint_list(node: &Node) -> Vec<Value> {
    let constraint = |(name, words): (&str, &[&str])| {
        let rule = match words {
            [word] => node.get(word)?.to_value(),
            _ => {
                let bounds =
                    words.iter().zip(BOUNDS).filter_map(|(word, bound)| Some((bound, node.get(word)?.to_value())));
                Some(bounds.map(|(bound, value)| (bound, python::number(&value).unwrap_or(value))).collect())
                    .filter(python::truthy)?
            }
        };
        let mut constraint = json!({name: rule});
        if let Some(description) = node.get("ConstraintDescription") {
            constraint["description"] = description.to_value();
        }
        Some(constraint)
    };
    CONSTRAINTS.into_iter().filter_map(constraint).collect()
}
