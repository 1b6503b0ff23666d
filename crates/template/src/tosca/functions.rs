//! TOSCA's functions. Those that read a node's properties and attributes are in [`super::attributes`].

use serde_json::Value;
use topology::Expr;
use topology::function::{Function, tosca};

use super::attributes::Get;
use super::model::{Model, Place, Template};
use super::syntax::{NOTHING, Parts};
use super::types::Section;
use crate::document::Node;
use crate::entity;
use crate::expression::{self, fold, is_unknown};

pub(super) const FUNCTIONS: [&str; 12] = [
    "get_input",
    "get_property",
    "get_attribute",
    "get_operation_output",
    "get_nodes_of_type",
    "get_artifact",
    "concat",
    "join",
    "token",
    "find_flavor",
    "find_image",
    "get_output",
];

/// Starts the `resource` of an attribute that stands for an operation's output. Its `name` is `operation/variable`.
pub(super) const OPERATION_OUTPUT: &str = "output of /";

/// The function that a node calls, and its arguments.
pub(super) fn call(node: &Node) -> Option<(&str, &Node)> {
    let (name, entry) = node.as_map().filter(|map| map.len() == 1)?.iter().next()?;
    // A credential can be a map with nothing but its `token`.
    let is_data = name == "token" && entry.value.as_list().is_none();
    (FUNCTIONS.contains(&name) && !is_data).then_some((name, &entry.value))
}

pub(super) fn operation_output(node: &Template, instance: u32, operation: &str, variable: &str) -> Expr {
    Expr::attribute(format!("{OPERATION_OUTPUT}{}", node.instance_name(instance)), format!("{operation}/{variable}"))
}

impl Model<'_> {
    pub fn call(&self, function: &str, arguments: &Node, place: Place) -> Expr {
        let computed = self.value(arguments, &NOTHING, "an argument", place);
        let at = &arguments.at;
        let result = match function {
            "find_flavor" => entity::find_flavor(&computed),
            "find_image" => entity::find_image(&computed),
            "get_output" => crate::other_outputs::get_output(self.log.reader, &computed),
            "concat" => text_function(tosca::Function::Concat, &computed),
            "join" => text_function(tosca::Function::Join, &computed),
            "token" => text_function(tosca::Function::Token, &computed),
            _ => match computed.constant() {
                Some(Value::Array(path)) => self.look_up(function, &path, arguments, place),
                Some(name) => self.look_up(function, &[name], arguments, place),
                None if is_unknown(&computed) => Ok(Expr::Unknown),
                None => Err(format!("the arguments of {function} must be known before anything is created")),
            },
        };
        match result {
            Ok(value) if self.log.spend(value.bytes(), at) => value,
            Ok(_) => Expr::Unknown,
            Err(message) => {
                self.log.error(at, message);
                self.refused()
            }
        }
    }

    fn look_up(&self, function: &str, path: &[Value], arguments: &Node, place: Place) -> Result<Expr, String> {
        let at = &arguments.at;
        let words: Vec<_> =
            path.iter().map(|step| expression::text(step).unwrap_or_else(|| step.to_string())).collect();
        match (function, &words[..]) {
            ("get_input", [name, ..]) => {
                let definition = self.scopes[place.scope].body.part("inputs").part(name);
                self.descend(self.input(place.scope, name, at), definition, name, &path[1..])
            }
            ("get_property", [node, _, ..]) => self.read(Get::Property, node, &path[1..], at, place),
            ("get_attribute", [node, _, ..]) => self.read(Get::Attribute, node, &path[1..], at, place),
            ("get_nodes_of_type", [_]) => {
                let Some(wanted) = self.types.require(Section::Node, &arguments.items()[0]) else {
                    return Ok(self.refused());
                };
                let all = self.scopes[place.scope].names.iter();
                let fitting = all.filter(|(_, index)| self.nodes[**index].of_type.is(wanted.name()));
                Ok(Expr::List(fitting.map(|(name, _)| (*name).into()).collect()))
            }
            ("get_operation_output", [node, interface, operation, variable]) => {
                if !["Standard", "Configure"].iter().any(|run| interface.ends_with(run)) {
                    self.log
                        .unfit(at, format!("the operations of `{interface}` are never run, so they have no outputs"));
                }
                let (node, instance) = self.subject(node, place)?;
                Ok(operation_output(node, instance, operation, variable))
            }
            ("get_artifact", [node, name, rest @ ..]) if rest.len() <= 2 => {
                if path.get(3) == Some(&true.into()) {
                    self.log.warning(at, "the artifact is not removed after the operation");
                }
                let location = rest.first().filter(|location| *location != "LOCAL_FILE");
                self.get_artifact(self.subject(node, place)?.0, name, location, place)
            }
            _ => Err(format!(
                "{function} takes {}",
                match function {
                    "get_input" => "the name of an input",
                    "get_nodes_of_type" => "the name of a node type",
                    "get_operation_output" => "[node, interface, operation, variable]",
                    "get_artifact" => "[node, artifact] and, optionally, a path on the machine",
                    _ => "[node, name] or [node, capability or requirement, name]",
                }
            )),
        }
    }
}

fn text_function(function: tosca::Function, arguments: &Expr) -> Result<Expr, String> {
    let function = Function::Tosca(function);
    let arguments = expression::items(arguments).filter(|all| !all.is_empty());
    let arguments = arguments.ok_or_else(|| format!("{} takes a list of one or more arguments", function.name()))?;
    // The count and the literal arguments can be checked even while the first is unknown.
    let is_sound = match (&function, &arguments[..]) {
        (Function::Tosca(tosca::Function::Token), [_, _, index]) => index.constant().is_none_or(|index| index.is_u64()),
        (Function::Tosca(tosca::Function::Token), _) | (Function::Tosca(tosca::Function::Join), [_, _, _, ..]) => false,
        _ => true,
    };
    if !is_sound {
        return Err(format!("{}: {}", function.name(), function.apply(Vec::new()).err().unwrap_or_default()));
    }
    fold(Expr::Call { function, arguments })
}
