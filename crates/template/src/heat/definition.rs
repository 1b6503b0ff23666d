//! A resource's entry in a template, in either dialect.

use indexmap::IndexSet;
use topology::Removal;

use super::evaluate::Evaluation;
use super::parameter::check_keys;
use super::partial;
use super::stack::Stack;
use super::term::{Term, Within};
use super::version::{Op, Release};
use crate::did_you_mean;
use crate::document::{Entry, Node, Position};
use crate::expression::is_unknown;

pub(super) const KEYS: [&str; 7] =
    ["Type", "Properties", "Metadata", "DependsOn", "DeletionPolicy", "UpdatePolicy", "Description"];
const REPLACE_POLICY: &str = "UpdateReplacePolicy";
pub(super) const REMOVALS: [(&str, Removal); 3] =
    [("Delete", Removal::Delete), ("Retain", Removal::Retain), ("Snapshot", Removal::Snapshot)];

/// A resource whose keys have been checked and whose values have been parsed.
pub(super) struct Definition<'a> {
    pub at: &'a Position,
    pub node: &'a Node,
    /// Absent if it is missing or not a string.
    pub type_name: Option<&'a Node>,
    pub properties: Term,
    pub metadata: Term,
    pub update_policy: Term,
    pub external_id: Option<Term>,
    pub depends_on: &'a [Node],
    pub removal: Option<Removal>,
    /// Whether AWS's `UpdateReplacePolicy` asks to keep what the deletion policy would not.
    pub keeps_replaced: bool,
    /// True also when its condition hangs on a parameter that has no value, so that it is checked.
    pub enabled: bool,
}

impl<'a> Definition<'a> {
    pub fn parse(stack: &Stack<'a>, name: &str, entry: &'a Entry) -> Self {
        let (reader, source, version, node) = (stack.reader, stack.source, stack.version, &entry.value);
        let mut keys = version.keys(&KEYS);
        keys.extend(version.since(Release::Newton).then_some("external_id"));
        if version.is_hot() {
            check_keys(reader, node, &keys, "a resource");
        }
        for (key, entry) in
            node.entries().filter(|(key, _)| !version.is_hot() && !keys.contains(key) && *key != REPLACE_POLICY)
        {
            reader.warning(
                &entry.key.at,
                format!("`{key}` is ignored, as it is by this version of Heat's dialect{}", did_you_mean(key, &keys)),
            );
        }
        // A key's value, if it is there and passes the test.
        let field = |word: &'static str, shape: &str, fits: &dyn Fn(&Node) -> bool| {
            let (key, value) = (version.word(word), source.get(node, word)?);
            if keys.contains(&key) && !fits(value) {
                reader.error(&value.at, format!("`{key}` must be {shape}, not {}", value.describe()));
            }
            (keys.contains(&key) && fits(value)).then_some(value)
        };
        let is_text = |node: &Node| node.as_str().is_some();
        let is_text_or_call = |node: &Node| is_text(node) || stack.is_call(node, Within::Value);
        let map = |word| match field(word, "a map", &|node| node.as_map().is_some()) {
            Some(node) => stack.parse(node, Within::Value),
            None if source.get(node, word).is_some() => Term::Unknown,
            None => Term::Map(Vec::new()),
        };

        if source.get(node, "Type").is_none() {
            reader
                .error(&entry.key.at, format!("the resource `{name}` must be a map with a `{}`", version.word("Type")));
        }
        field("Description", "a string", &is_text);
        let names = |node: &'_ Node| node.as_list().map_or(is_text(node), |items| items.iter().all(is_text));
        let depends_on = field("DependsOn", "a name or a list of names", &names);
        let is_condition = |node: &Node| is_text(node) || node.to_value().is_boolean() || node.as_map().is_some();
        let condition = field("Condition", "a name, a boolean or a call", &is_condition);
        let policy = field("DeletionPolicy", "a string", &is_text_or_call).and_then(|node| removal(stack, node));
        Self {
            at: &entry.key.at,
            node,
            type_name: field("Type", "a string", &is_text),
            properties: map("Properties"),
            metadata: map("Metadata"),
            update_policy: map("UpdatePolicy"),
            external_id: field("external_id", "a string", &is_text_or_call)
                .map(|node| stack.parse(node, Within::Value)),
            depends_on: depends_on.map_or(&[], |node| node.as_list().unwrap_or(std::slice::from_ref(node))),
            removal: policy,
            keeps_replaced: !version.is_hot() && keeps_replaced(stack, node, policy.unwrap_or_default()),
            enabled: condition.is_none_or(|node| stack.decide(node) != Some(false)),
        }
    }

    /// The enabled resources that must be lowered first. A name that stands for nothing is reported.
    pub fn needs(&self, stack: &Stack) -> IndexSet<String> {
        let mut needs = IndexSet::new();
        for node in self.depends_on {
            let name = node.as_str().unwrap_or_default();
            if stack.declares(name) {
                needs.insert(name.to_owned());
            } else if !stack.mentions(name) {
                stack.reader.error(&node.at, stack.no_such_resource(name, name));
            }
        }
        let mut calls = Vec::new();
        [&self.properties, &self.metadata, &self.update_policy]
            .into_iter()
            .chain(&self.external_id)
            .for_each(|term| term.calls(&mut calls));
        for call in calls.into_iter().filter(|call| matches!(call.op, Op::Ref | Op::Resource | Op::Attribute)) {
            let name = Evaluation::before_creation(stack).value(&call.arguments[0]);
            match partial::text(&name) {
                Some(key) if stack.declares(&key) => drop(needs.insert(key)),
                Some(key) if call.op != Op::Ref => {
                    stack.reader.error(&call.at, stack.no_such_resource(&key, &partial::shown(&name)))
                }
                None if !is_unknown(&name) && call.op != Op::Ref => {
                    stack
                        .reader
                        .error(&call.at, "a resource's name must be a string that is known before anything is created");
                }
                _ => {}
            }
        }
        needs
    }
}

/// A replaced resource goes by its deletion policy, so a stricter one for replacements can only be met by refusing them.
fn keeps_replaced(stack: &Stack, resource: &Node, policy: Removal) -> bool {
    let Some(node) = resource.get(REPLACE_POLICY) else { return false };
    let Some(wanted) = removal(stack, node).filter(|wanted| *wanted != policy) else { return false };
    let keeps_more = wanted != Removal::Delete && policy != Removal::Retain;
    let effect = if keeps_more {
        "to be safe, any replacement is refused until the two are the same"
    } else {
        "this is ignored"
    };
    stack
        .reader
        .warning(&node.at, format!("`DeletionPolicy` also decides what becomes of a replaced resource; {effect}"));
    keeps_more
}

fn removal(stack: &Stack, node: &Node) -> Option<Removal> {
    let evaluation = Evaluation::new(stack, Within::Value);
    let value = evaluation.known(&evaluation.value(&stack.parse(node, Within::Value)), "a deletion policy", &node.at);
    evaluation.report();
    let value = value.filter(|value| !value.is_null())?;
    let is_spelt = |word: &str| value == word || value == word.to_lowercase() && stack.version.since(Release::Newton);
    let found = REMOVALS.into_iter().find(|(word, _)| is_spelt(word));
    if found.is_none() {
        stack.reader.error(&node.at, "a deletion policy is Delete, Retain or Snapshot");
    }
    found.map(|(_, removal)| removal)
}
