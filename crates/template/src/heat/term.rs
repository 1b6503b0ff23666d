//! Tells calls from data, checks the shape of their arguments, and takes the chosen branch of each `if`.

use compact_str::CompactString;
use topology::function::heat::{Function as F, Strictness};

use super::stack::Stack;
use super::version::{Op, Release};
use crate::did_you_mean;
use crate::document::{Data, Entry, Node, Position};

const URL_PARTS: [&str; 8] = ["scheme", "username", "password", "host", "port", "path", "query", "fragment"];

/// A value as a template writes it.
#[derive(Debug, Clone)]
pub(super) enum Term {
    Scalar(Data),
    List(Vec<Term>),
    Map(Vec<(CompactString, Term)>),
    Call(Call),
    /// Leaves out the item or entry that holds it.
    Omitted,
    /// Spoilt by a reported error, or hanging on a parameter that has no value.
    Unknown,
}

#[derive(Debug, Clone)]
pub(super) struct Call {
    pub op: Op,
    pub name: CompactString,
    pub arguments: Vec<Term>,
    pub at: Position,
}

/// Which set of functions applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Within {
    Value,
    Condition,
}

impl Term {
    /// Every call within it, outer ones first.
    pub fn calls<'t>(&'t self, found: &mut Vec<&'t Call>) {
        match self {
            Self::List(items) => items.iter().for_each(|item| item.calls(found)),
            Self::Map(entries) => entries.iter().for_each(|(_, entry)| entry.calls(found)),
            Self::Call(call) => {
                found.push(call);
                call.arguments.iter().for_each(|argument| argument.calls(found));
            }
            Self::Scalar(_) | Self::Omitted | Self::Unknown => {}
        }
    }
}

/// The entry of a map that has just one, as a call does.
pub(super) fn only_entry(node: &Node) -> Option<(&str, &Entry)> {
    node.entries().next().filter(|_| node.as_map().is_some_and(|map| map.len() == 1))
}

impl Stack<'_> {
    /// Whether the node calls a function, in a value or in a condition.
    pub fn is_call(&self, node: &Node, within: Within) -> bool {
        let is_logic = |name| within == Within::Condition && self.version.condition_function(name).is_some();
        only_entry(node).is_some_and(|(name, _)| self.version.function(name).is_some() || is_logic(name))
    }

    pub fn parse(&self, node: &Node, within: Within) -> Term {
        if let Some((name, entry)) = only_entry(node).filter(|_| self.is_call(node, within)) {
            return self.parse_call(name, entry, within).unwrap_or_else(|reason| {
                self.reader.error(&entry.key.at, format!("`{name}` {reason}"));
                Term::Unknown
            });
        }
        match &node.data {
            Data::List(items) => Term::List(items.iter().map(|item| self.parse(item, within)).collect()),
            Data::Map(map) => {
                for (name, entry) in map.iter() {
                    let trap = match map.len() {
                        1 => self.version.mistaken_call(name),
                        _ => (self.version.function(name).is_some() && (name == "Ref" || name.contains([':', '_'])))
                            .then(|| format!("`{name}` is a call only when it is the one key of its map")),
                    };
                    if let Some(trap) = trap {
                        self.reader.warning(&entry.key.at, format!("this is passed on as data: {trap}"));
                    }
                }
                Term::Map(map.iter().map(|(name, entry)| (name.into(), self.parse(&entry.value, within))).collect())
            }
            _ => Term::Scalar(node.data.clone()),
        }
    }

    /// Parses what stands where a condition's name may, which AWS also writes as `{"Condition": name}`.
    pub fn parse_operand(&self, node: &Node) -> Term {
        match only_entry(node) {
            Some(("Condition", Entry { key, value })) if !self.version.is_hot() && value.as_str().is_some() => {
                let arguments = vec![Term::Scalar(value.data.clone())];
                Term::Call(Call { op: Op::And, name: "Condition".into(), arguments, at: key.at.clone() })
            }
            _ => self.parse(node, Within::Condition),
        }
    }

    fn parse_call(&self, name: &str, entry: &Entry, within: Within) -> Result<Term, String> {
        let (version, given, at) = (self.version, &entry.value, &entry.key.at);
        let op = match within {
            Within::Value => version.function(name),
            Within::Condition => version.condition_function(name),
        };
        let mut op = op.ok_or(if name == "yaql" { "is not supported" } else { "cannot be used in a condition" })?;
        let parse = |node: &Node| self.parse(node, within);
        let listed = |counts: std::ops::RangeInclusive<usize>, form: &str| {
            given.as_list().filter(|items| counts.contains(&items.len())).ok_or_else(|| format!("takes {form}"))
        };
        let each = |counts, form| listed(counts, form).map(|items| items.iter().map(parse).collect::<Vec<_>>());
        let many = usize::MAX;
        let arguments = match op {
            Op::If => {
                let fewest = if version.since(Release::Wallaby) { 2 } else { 3 };
                return Ok(self.branch(listed(fewest..=3, "[condition, value if true, value if false]")?));
            }
            Op::Ref => match given.as_str().ok_or("takes a name, written out")? {
                "AWS::NoValue" if !version.is_hot() && !self.parameters.contains_key("AWS::NoValue") => {
                    return Ok(Term::Omitted);
                }
                _ => vec![parse(given)],
            },
            Op::Attribute if !version.is_hot() => each(2..=2, "[resource, attribute]")?,
            Op::Attribute => {
                each(if version.since(Release::Liberty) { 1 } else { 2 }..=many, "[resource, attribute, path...]")?
            }
            // The region is never looked at.
            Op::Zones => vec![Term::Omitted],
            Op::Facade => {
                let words = ["Metadata", "DeletionPolicy", "UpdatePolicy"];
                let names = words.map(|word| if name == "resource_facade" { version.word(word) } else { word });
                let part = names.iter().position(|known| given.as_str() == Some(known));
                let part = part.ok_or_else(|| format!("takes one of {}", names.join(", ")))?;
                vec![Term::Scalar(Data::Text(words[part].into()))]
            }
            Op::Not if !version.is_hot() => vec![self.parse_operand(&listed(1..=1, "a list of one condition")?[0])],
            Op::Not if given.is_null() => return Err("takes a condition".into()),
            Op::And | Op::Or => {
                listed(2..=many, "two conditions or more")?.iter().map(|node| self.parse_operand(node)).collect()
            }
            Op::Pure(F::Select) => each(2..=2, "[index, list or map]")?,
            Op::Pure(F::Join | F::ListJoin { json: false }) => each(2..=2, "[delimiter, list]")?,
            Op::Pure(F::ListJoin { json: true }) => each(2..=many, "[delimiter, list...]")?,
            Op::Pure(F::Split) => {
                listed(2..=2, "[delimiter, string]")?[0]
                    .as_str()
                    .ok_or("needs its delimiter written out, as a string")?;
                each(2..=2, "")?
            }
            Op::Pure(F::MemberListToMap) => {
                let names = &listed(3..=3, "[key's name, value's name, list]")?[..2];
                if names.iter().any(|name| name.as_str().is_none()) {
                    return Err("needs the two names written out, as strings".into());
                }
                each(3..=3, "")?
            }
            Op::Pure(F::FindInMap) => each(3..=3, "[map, key, key]")?,
            Op::Pure(F::Equals) => each(2..=2, "[value, value]")?,
            Op::Pure(F::Filter) => each(2..=2, "[values to remove, list]")?,
            Op::Pure(F::Contains) => each(2..=2, "[value, list]")?,
            Op::Pure(F::Replace(strictness)) => {
                let pair = match strictness {
                    Strictness::Cfn => listed(2..=2, "[{placeholder: value}, string]")?.iter().collect(),
                    _ => self.named(given, &["params", "template"], &[])?,
                };
                pair[0].as_map().ok_or("needs a map of placeholders")?;
                pair.into_iter().map(parse).collect()
            }
            Op::Pure(F::Repeat { over_maps, .. }) => {
                let optional: &[&str] = if version.since(Release::Pike) { &["permutations"] } else { &[] };
                let pair = self.named(given, &["for_each", "template"], optional)?;
                if let Some(node) = given.get("permutations").filter(|_| !optional.is_empty()) {
                    let permutations =
                        node.to_value().as_bool().ok_or("needs `permutations` written out, as true or false")?;
                    op = Op::Pure(F::Repeat { over_maps, permutations });
                }
                pair.into_iter().map(parse).collect()
            }
            Op::Pure(F::MakeUrl) => {
                if given.as_map().is_none() || self.is_call(given, within) {
                    return Err("takes a map of the URL's parts".into());
                }
                if let Some((part, _)) = given.entries().find(|(part, _)| !URL_PARTS.contains(part)) {
                    return Err(format!("has no part `{part}`{}", did_you_mean(part, URL_PARTS)));
                }
                vec![parse(given)]
            }
            Op::Pure(F::StrSplit) if given.as_list().is_none() && !self.is_call(given, within) => {
                return Err("takes [delimiter, string] or [delimiter, string, index]".into());
            }
            _ => vec![parse(given)],
        };
        Ok(Term::Call(Call { op, name: name.into(), arguments, at: at.clone() }))
    }

    /// The values under the `required` keys.
    fn named<'n>(&self, given: &'n Node, required: &[&str], optional: &[&str]) -> Result<Vec<&'n Node>, String> {
        let found: Option<Vec<_>> = required.iter().map(|key| given.get(key)).collect();
        let found = found.ok_or_else(|| format!("takes a map with `{}`", required.join("` and `")))?;
        for (key, entry) in given.entries().filter(|(key, _)| !required.contains(key) && !optional.contains(key)) {
            self.reader
                .warning(&entry.key.at, format!("`{key}` is ignored: this version's function has no such argument"));
        }
        Ok(found)
    }

    /// The branch that is not taken is never looked at.
    fn branch(&self, arguments: &[Node]) -> Term {
        match self.decide(&arguments[0]) {
            Some(holds) => {
                arguments.get(if holds { 1 } else { 2 }).map_or(Term::Omitted, |node| self.parse(node, Within::Value))
            }
            None => Term::Unknown,
        }
    }
}
