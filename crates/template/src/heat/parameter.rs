//! Parameters: their declarations in either dialect, and the values that they take.

use indexmap::IndexMap;
use serde_json::Value;
use topology::Expr;
use topology::function::heat::{Function as F, Type, python};

use super::constraint::{Constraint, Measure};
use super::partial::{self};
use super::source::Source;
use super::version::{Release, Version, one_of};
use crate::document::{Node, Position};
use crate::expression::is_unknown;
use crate::reader::Reader;
use crate::{ParameterDescription, did_you_mean};

pub(super) const TYPES: [(&str, Type); 5] = [
    ("String", Type::String),
    ("Number", Type::Number),
    ("CommaDelimitedList", Type::List),
    ("Json", Type::Map),
    ("Boolean", Type::Boolean),
];
pub(super) const SHARED_KEYS: [&str; 5] = ["Type", "Default", "NoEcho", "Description", "Label"];
pub(super) const CFN_KEYS: [&str; 7] =
    ["AllowedValues", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue", "ConstraintDescription"];
const HOT_CONSTRAINTS: [&str; 7] =
    ["range", "length", "modulo", "allowed_values", "allowed_pattern", "custom_constraint", "description"];

/// A declared parameter.
pub(super) struct Parameter {
    name: String,
    /// Absent if the declaration is faulty.
    pub wanted: Option<Type>,
    pub default: Option<Node>,
    pub hidden: bool,
    pub immutable: bool,
    /// Each with the template's own text for its failure.
    constraints: Vec<(Constraint, Option<String>)>,
    pub at: Position,
    summary: ParameterDescription,
}

/// Reads and checks the declarations.
pub(super) fn declare(reader: &Reader, source: &Source) -> IndexMap<String, Parameter> {
    let each = source
        .section("Parameters")
        .map(|(name, entry)| (name.to_owned(), Parameter::new(reader, source, name, &entry.key.at, &entry.value)));
    let parameters = each.collect();
    check_groups(reader, source, &parameters);
    parameters
}

/// Reports each key of a map that is not among `known`.
pub(super) fn check_keys(reader: &Reader, node: &Node, known: &[&str], owner: &str) {
    for (key, entry) in node.entries().filter(|(key, _)| !known.contains(key)) {
        reader.error(&entry.key.at, format!("{owner} cannot have `{key}`{}", did_you_mean(key, known)));
    }
}

/// What a `NoEcho` or `hidden` of this value says.
pub(super) fn is_hidden(version: Version, flag: &Node) -> bool {
    let flag = flag.to_value();
    if version.is_hot() { python::truthy(&flag) } else { python::text(&flag).eq_ignore_ascii_case("true") }
}

impl Parameter {
    fn new(reader: &Reader, source: &Source, name: &str, at: &Position, node: &Node) -> Self {
        let version = source.version;
        let mut keys = SHARED_KEYS.map(|word| version.word(word)).to_vec();
        keys.extend(if version.is_hot() { &["constraints", "immutable", "schema"][..] } else { &CFN_KEYS });
        keys.extend(version.since(Release::Queens).then_some("tags"));
        check_keys(reader, node, &keys, "a parameter");
        if let Some(tags) = node.get("tags").filter(|tags| tags.as_list().is_none()) {
            reader.error(&tags.at, "`tags` must be a list");
        }
        let set = |key| node.get(key).filter(|set| version.is_hot() && python::truthy(&set.to_value()));
        if let Some(schema) = set("schema") {
            reader.warning(&schema.at, "a parameter's `schema` is ignored, as it is by Heat");
        }
        let immutable = set("immutable").is_some();

        let text = |word| source.get(node, word).and_then(Node::written);
        let type_name = text("Type").unwrap_or_default();
        let wanted = TYPES.iter().find(|(word, _)| version.word(word) == type_name).map(|(_, wanted)| *wanted);
        if wanted.is_none() {
            let names = TYPES.map(|(word, _)| version.word(word));
            let (key, hint) = (version.word("Type"), did_you_mean(&type_name, names));
            let at = node.get(key).map_or(at, |stated| &stated.at);
            reader.error(at, format!("the `{key}` of the parameter `{name}` must be {}{hint}", one_of(&names)));
        }
        let hidden = source.get(node, "NoEcho").is_some_and(|flag| is_hidden(version, flag));
        let mut constraints = Vec::new();
        for (constraint, description, at) in
            if version.is_hot() { hot_constraints(reader, version, node) } else { cfn_constraints(reader, node) }
        {
            match constraint {
                Ok(constraint) if wanted.is_some_and(|wanted| !constraint.applies_to(wanted)) => {
                    reader.error(at, format!("this constraint cannot apply to a parameter of type {type_name}"));
                }
                Ok(constraint) => constraints.push((constraint, description.and_then(Node::written))),
                Err(reason) => reader.error(at, format!("a constraint of `{name}` is faulty: {reason}")),
            }
        }
        let default = source.get(node, "Default").filter(|default| !default.is_null()).cloned();
        let summary = ParameterDescription {
            name: name.into(),
            type_name,
            label: text("Label"),
            description: text("Description"),
            ..Default::default()
        };
        let parameter =
            Self { name: name.to_owned(), wanted, default, hidden, immutable, constraints, at: at.clone(), summary };
        parameter.check_default(reader);
        parameter
    }

    /// A default must meet the constraints even when it is overridden. Heat judges it as it is written.
    fn check_default(&self, reader: &Reader) {
        let (Some(node), Some(wanted)) = (&self.default, self.wanted) else { return };
        let value = match (wanted, node.to_value()) {
            (Type::List, Value::String(text)) => Ok(text.split(',').collect()),
            (Type::List, other) => wanted.parameter(&other),
            (_, other) => Ok(other),
        };
        if wanted == Type::String && node.to_value().is_boolean() && !self.hidden {
            let text = python::text(&node.to_value());
            reader.warning(
                &node.at,
                format!("this default becomes the text `{text}`; put it in quotes to keep its spelling"),
            );
        }
        if let Err(reason) = value.and_then(|value| self.check(&value, wanted, |it| !it.is_custom())) {
            reader.error(&node.at, format!("the default of `{}` {reason}", self.name));
        }
    }

    fn check(&self, value: &Value, wanted: Type, applies: fn(&Constraint) -> bool) -> Result<(), String> {
        for (constraint, description) in &self.constraints {
            if applies(constraint) && !constraint.admits(value, wanted)? {
                let described = description.as_ref().map(|description| format!("is not valid: {description}"));
                return Err(described.unwrap_or_else(|| format!("must {}", constraint.demand())));
            }
        }
        Ok(())
    }

    /// What it yields when it is given a value at `at`. No message quotes the value.
    pub fn take(&self, reader: &Reader, given: Expr, at: &Position) -> Expr {
        let Some(wanted) = self.wanted else { return Expr::Unknown };
        let Some(raw) = given.constant() else {
            let is_checked = |(constraint, _): &(Constraint, _)| !constraint.is_custom();
            if self.constraints.iter().any(is_checked) && !is_unknown(&given) {
                reader.warning(
                    at,
                    format!("the constraints of `{}` are not checked, as its value comes from the cloud", self.name),
                );
            }
            return partial::hide(given, self.hidden);
        };
        let checked = wanted.parameter(&raw).and_then(|value| {
            self.check(if matches!(wanted, Type::List | Type::Map) { &value } else { &raw }, wanted, |_| true)?;
            Ok(value)
        });
        match checked {
            Ok(value) => partial::hide(value.into(), self.hidden || partial::is_sensitive(&given)),
            Err(reason) => {
                let is_default = self.default.as_ref().is_some_and(|default| default.at == *at);
                reader.error(
                    at,
                    format!("the {} `{}` {reason}", if is_default { "default of" } else { "parameter" }, self.name),
                );
                Expr::Unknown
            }
        }
    }

    /// The value of a nested template's property, or of one of AWS::CloudFormation::Stack's `Parameters`, on its
    /// way to this parameter. `convert` is the function that gives it the parameter's type.
    pub fn receive(&self, reader: &Reader, value: Expr, convert: fn(Type) -> F, at: &Position) -> Expr {
        let Some(wanted) = self.wanted else { return Expr::Unknown };
        partial::call(convert(wanted), vec![value]).unwrap_or_else(|fault| {
            reader.error(
                at,
                format!("`{}` {}", self.name, fault.0.split_once(": ").map_or(&*fault.0, |(_, reason)| reason)),
            );
            Expr::Unknown
        })
    }

    /// `default` is the one in force, which may come from an environment.
    pub fn describe(&self, default: Option<Value>, hidden: bool) -> ParameterDescription {
        let mut summary = ParameterDescription {
            required: default.is_none(),
            default: default.filter(|_| !hidden),
            hidden,
            ..self.summary.clone()
        };
        for (constraint, description) in &self.constraints {
            match constraint {
                Constraint::Values(values) => summary.allowed_values.clone_from(values),
                other => {
                    summary.constraints.push(description.clone().unwrap_or_else(|| format!("must {}", other.demand())))
                }
            }
        }
        summary
    }
}

/// A constraint or its fault, its description, and its place.
type Stated<'n> = (Result<Constraint, String>, Option<&'n Node>, &'n Position);

fn allowed_values(node: &Node) -> Result<Constraint, String> {
    let values = node.as_list().ok_or("the allowed values must be a list")?;
    Ok(Constraint::Values(values.iter().map(Node::to_value).collect()))
}

fn allowed_pattern(reader: &Reader, node: &Node) -> Result<Constraint, String> {
    Constraint::pattern(reader, node.as_str().ok_or("the pattern must be a string")?)
}

fn cfn_constraints<'n>(reader: &Reader, node: &'n Node) -> Vec<Stated<'n>> {
    let between = |low: &str, high: &str, measure| {
        let bound = |key| node.get(key).map(Node::to_value);
        node.get(low).or(node.get(high)).map(|stated| (Constraint::between(bound(low), bound(high), measure), stated))
    };
    let stated = [
        between("MinValue", "MaxValue", Measure::Value),
        between("MinLength", "MaxLength", Measure::Length),
        node.get("AllowedValues").map(|stated| (allowed_values(stated), stated)),
        node.get("AllowedPattern").map(|stated| (allowed_pattern(reader, stated), stated)),
    ];
    stated
        .into_iter()
        .flatten()
        .map(|(constraint, stated)| (constraint, node.get("ConstraintDescription"), &stated.at))
        .collect()
}

fn hot_constraints<'n>(reader: &Reader, version: Version, node: &'n Node) -> Vec<Stated<'n>> {
    let Some(listed) = node.get("constraints").filter(|listed| !listed.is_null()) else { return Vec::new() };
    let Some(items) = listed.as_list() else {
        return vec![(Err("`constraints` must be a list".into()), None, &listed.at)];
    };
    let read = |item: &Node| {
        check_keys(reader, item, &HOT_CONSTRAINTS, "a constraint");
        let order = ["modulo", "range", "length", "allowed_values", "allowed_pattern", "custom_constraint"];
        let usable = order.into_iter().filter(|key| *key != "modulo" || version.since(Release::Ocata));
        let mut present = usable.filter_map(|key| Some((key, item.get(key)?)));
        let (key, rule) = present.next().ok_or("it states no rule that this version has")?;
        for (ignored, rule) in present {
            reader.warning(&rule.at, format!("`{ignored}` is ignored beside `{key}`; give it an item of its own"));
        }
        let pair = |keys: [&str; 2]| {
            check_keys(reader, rule, &keys, &format!("`{key}`"));
            rule.as_map()
                .map(|_| keys.map(|key| rule.get(key).map(Node::to_value)))
                .ok_or(format!("`{key}` must be a map"))
        };
        let between = |measure| pair(["min", "max"]).and_then(|[low, high]| Constraint::between(low, high, measure));
        match key {
            "modulo" => pair(["step", "offset"]).and_then(|[step, offset]| Constraint::modulo(step, offset)),
            "range" => between(Measure::Value),
            "length" => between(Measure::Length),
            "allowed_values" => allowed_values(rule),
            "allowed_pattern" => allowed_pattern(reader, rule),
            _ => Ok(Constraint::Custom(rule.written().unwrap_or_default())),
        }
    };
    items.iter().map(|item| (read(item), item.get("description"), &item.at)).collect()
}

fn check_groups(reader: &Reader, source: &Source, parameters: &IndexMap<String, Parameter>) {
    let Some(section) = source.root.get("parameter_groups").filter(|groups| python::truthy(&groups.to_value())) else {
        return;
    };
    let Some(groups) = section.as_list() else { return reader.error(&section.at, "`parameter_groups` must be a list") };
    let mut grouped = std::collections::HashSet::new();
    for group in groups {
        let Some(members) = group.get("parameters").and_then(Node::as_list) else {
            reader.error(&group.at, "a parameter group needs a list of `parameters`");
            continue;
        };
        for member in members {
            let name = member.written().unwrap_or_default();
            if !parameters.contains_key(&name) {
                reader.error(
                    &member.at,
                    format!("there is no parameter `{name}`{}", did_you_mean(&name, parameters.keys())),
                );
            } else if !grouped.insert(name.clone()) {
                reader.error(&member.at, format!("`{name}` is in more than one group"));
            }
        }
    }
}
