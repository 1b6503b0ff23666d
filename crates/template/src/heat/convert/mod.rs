//! Rewrites a template from HOT to CloudFormation, or back.
//!
//! What the other dialect cannot say is named: as an error if the template would mean something else without it, and
//! as a warning if only a check or a note is lost.

mod calls;
mod parameters;

use serde::Serialize;
use serde_json::{Map, Value, json};
use topology::function::heat::yaml;

use super::definition::REMOVALS;
use super::edit::{ResourceDefinition, add_resource};
use super::source::Source;
use super::term::Within;
use super::version::{AWS_KEY, HOT_KEY, Release, Version};
use crate::document::{Keys, Node, Position};
use crate::reader::Reader;
use crate::{Bundle, Diagnostic, Dialect, Options, Severity, read};

/// The parameter that holds CloudFormation's Mappings in HOT.
const MAPPINGS: &str = "Mappings";

/// The outcome of [`convert`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Conversion {
    /// The new template: HOT as YAML, or CloudFormation as JSON. Absent if there is an error.
    pub text: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Rewrites the bundle's entry in the other of Heat's dialects, which `to` must be if it is given. Nested templates
/// are left as they are, since either dialect can nest the other.
pub fn convert(bundle: &Bundle, to: Option<Dialect>) -> Conversion {
    let options = Options { partial: true, ..Options::default() };
    let reader = Reader::new(bundle, &options);
    let start = Position::start_of(&bundle.entry);
    let root = reader.document(bundle.entry.rsplit('/').next().unwrap_or_default(), &start, Keys::Resolved);
    let text = root.and_then(|root| Source::new(&reader, Node::clone(&root))).and_then(|source| {
        let (target, dialect) = match source.version.is_hot() {
            true => (Version::AwsCfn, Dialect::CloudFormation),
            false => (Version::Hot(Release::Wallaby), Dialect::Hot),
        };
        if to.is_some_and(|wanted| wanted != dialect) {
            reader
                .error(&start, "the template is in that dialect already; HOT and CloudFormation convert to each other");
            return None;
        }
        let template = Converter { reader: &reader, source: &source, target }.template();
        Some(if target.is_hot() { yaml::write(&template) } else { format!("{template:#}\n") })
    });
    if let Some(text) = text.as_ref().filter(|_| !reader.has_errors()) {
        check(&reader, text);
    }
    Conversion { text: text.filter(|_| !reader.has_errors()), diagnostics: reader.finish().0 }
}

/// Some differences depend on values, as when `Fn::Join` is given a map. Reading both templates shows those.
fn check(reader: &Reader, text: &str) {
    let (bundle, options) = (reader.bundle, reader.options);
    let (before, after) = (read(bundle, options), read(&bundle.clone().with(&bundle.entry, text), options));
    let start = Position::start_of(&bundle.entry);
    if !before.is_valid() {
        return reader.warning(&start, "the template does not validate here, so the result could not be checked");
    }
    for fault in after.diagnostics.iter().filter(|found| found.severity == Severity::Error) {
        reader.error(&start, format!("once converted, the template would fail: {}", fault.message));
    }
    for (name, value) in &before.known_outputs {
        if after.known_outputs.get(name).is_some_and(|other| other != value) {
            reader.error(&start, format!("once converted, the output `{name}` would have another value"));
        }
    }
}

struct Converter<'a> {
    reader: &'a Reader<'a>,
    source: &'a Source,
    target: Version,
}

impl Converter<'_> {
    fn dialect(&self) -> &'static str {
        if self.target.is_hot() { "HOT" } else { "CloudFormation" }
    }

    /// Names something that is lost without changing what the template makes.
    fn leave_out(&self, at: &Position, what: &str) {
        self.reader.warning(at, format!("`{what}` has no counterpart in {}, and is left out", self.dialect()));
    }

    fn leave_out_others(&self, node: &Node, known: &[&str]) {
        node.entries()
            .filter(|(key, _)| !known.contains(key))
            .for_each(|(key, entry)| self.leave_out(&entry.key.at, key));
    }

    fn template(&self) -> Value {
        let (source, root) = (self.source, &self.source.root);
        let mut template =
            if self.target.is_hot() { json!({HOT_KEY: "2021-04-16"}) } else { json!({AWS_KEY: "2010-09-09"}) };
        if let Some(description) = source.get(root, "Description") {
            template[self.target.word("Description")] = description.to_value();
        }
        if let Some(groups) = root.get("parameter_groups") {
            self.leave_out(&groups.at, "parameter_groups");
        }
        let each = |word, convert: &dyn Fn(&Node) -> Value| -> Map<String, Value> {
            source.section(word).map(|(name, entry)| (name.to_owned(), convert(&entry.value))).collect()
        };
        let mut parameters = each("Parameters", &|node| self.parameter(node));
        if let Some(mappings) = root.get(MAPPINGS).filter(|mappings| mappings.entries().next().is_some()) {
            let message = "HOT has no Mappings, so they become a parameter, in which a missing key gives empty text";
            self.reader.warning(&mappings.at, message);
            if parameters.insert(MAPPINGS.into(), json!({"type": "json", "default": mappings.to_value()})).is_some() {
                self.reader.error(&mappings.at, "a parameter is called `Mappings` already; rename it first");
            }
        }
        let sections = [
            ("Parameters", parameters),
            ("Conditions", each("Conditions", &|node| self.value(node, Within::Condition))),
            // Every name is there from the start, so that adding a resource drops none of its dependencies.
            ("Resources", each("Resources", &|_| Value::Null)),
            ("Outputs", each("Outputs", &|node| self.output(node))),
        ];
        for (word, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
            template[self.target.word(word)] = section.into();
        }
        source
            .section("Resources")
            .for_each(|(name, entry)| self.resource(&mut template, name, &entry.key.at, &entry.value));
        template
    }

    fn condition(&self, node: &Node) -> Option<Value> {
        let condition = self.source.get(node, "Condition").filter(|_| self.source.version.has_conditions());
        condition.map(|condition| self.value(condition, Within::Condition))
    }

    fn resource(&self, template: &mut Value, name: &str, at: &Position, node: &Node) {
        let source = self.source;
        let mut known = source.version.keys(&super::definition::KEYS);
        known.push("external_id");
        self.leave_out_others(node, &known);
        let value = |word| source.get(node, word).map(|value| self.value(value, Within::Value));
        let depends_on = source
            .get(node, "DependsOn")
            .map_or(&[][..], |names| names.as_list().unwrap_or(std::slice::from_ref(names)));
        for needed in depends_on.iter().filter(|needed| self.declared("Resources", needed).is_none()) {
            self.reader.error(&needed.at, format!("there is no resource `{}`", needed.written().unwrap_or_default()));
        }
        let Some(type_name) = source.get(node, "Type").and_then(Node::written) else {
            return self.reader.error(at, format!("the resource `{name}` has no type"));
        };
        let capitalised = |policy: Value| {
            REMOVALS.iter().find(|(word, _)| policy == word.to_lowercase()).map_or(policy, |(word, _)| (*word).into())
        };
        let definition = ResourceDefinition {
            name: name.to_owned(),
            type_name,
            properties: value("Properties"),
            metadata: value("Metadata"),
            depends_on: depends_on.iter().filter_map(Node::written).collect(),
            deletion_policy: value("DeletionPolicy").map(capitalised),
            update_policy: value("UpdatePolicy"),
            condition: self.condition(node),
            external_id: value("external_id").filter(|_| source.version.is_hot()),
        };
        match (add_resource(template, &definition, None), source.get(node, "Description")) {
            (Err(fault), _) => self.reader.error(at, format!("`{name}`: {fault}")),
            (Ok(()), Some(text)) => {
                template[self.target.word("Resources")][name][self.target.word("Description")] = text.to_value()
            }
            (Ok(()), None) => {}
        }
    }

    fn output(&self, node: &Node) -> Value {
        self.leave_out_others(node, &self.source.version.keys(&["Value", "Description"]));
        let entries = [
            ("Description", self.source.get(node, "Description").map(Node::to_value)),
            ("Condition", self.condition(node)),
            ("Value", self.source.get(node, "Value").map(|value| self.value(value, Within::Value))),
        ];
        entries.into_iter().filter_map(|(word, value)| Some((self.target.word(word), value?))).collect()
    }

    /// The declaration in a section that `name` names.
    fn declared(&self, section: &'static str, name: &Node) -> Option<&Node> {
        self.source.get(&self.source.root, section)?.get(name.as_str()?)
    }

    /// The type, as the source spells it, of the declaration that `name` names.
    fn type_of(&self, section: &'static str, name: &Node) -> Option<&str> {
        self.source.get(self.declared(section, name)?, "Type")?.as_str()
    }
}
