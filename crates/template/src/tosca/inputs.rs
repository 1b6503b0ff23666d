//! A topology's inputs.

use topology::Expr;

use super::constraints::describe;
use super::grammar::DEFINITION;
use super::model::{Model, Place};
use super::syntax::Parts;
use super::values::{Source, is_required, is_sensitive};
use crate::document::{Entry, Node, Position};
use crate::expression::{self, NULL, hide};
use crate::{ParameterDescription, did_you_mean};

impl Model<'_> {
    /// The value of an input, or an error at `at`.
    pub fn input(&self, scope: usize, name: &str, at: &Position) -> Expr {
        let inputs = self.scopes[scope].body.part("inputs");
        let Some(entry) = inputs.as_map().and_then(|inputs| inputs.get(name)) else {
            let hint = did_you_mean(name, inputs.entries().map(|(known, _)| known));
            self.log.error(at, format!("there is no input `{name}`{hint}"));
            return self.refused();
        };
        let place = Place { scope, ..Place::default() };
        self.once(place, format!("the input `{name}`"), at, || self.compute_input(name, entry, place))
    }

    fn compute_input(&self, name: &str, Entry { key, value: definition }: &Entry, place: Place) -> Expr {
        let what = format!("the input `{name}`");
        if definition.as_map().is_none() {
            // Its shape has been reported, unless it is only a name.
            return self
                .supplied(name, key, &super::syntax::NOTHING, place.scope)
                .unwrap_or_else(|| self.absent(&what, key));
        }
        let written = definition.default_value();
        let default = written.map(|node| self.value(node, definition, &format!("the default of `{name}`"), place));
        match self.supplied(name, key, definition, place.scope).or(default) {
            Some(value) if is_sensitive(definition) => hide(value),
            Some(value) => value,
            None if is_required(definition) => self.absent(&what, key),
            None => NULL,
        }
    }

    /// A parameter, or the property of the node that this topology stands in for.
    fn supplied(&self, name: &str, key: &Node, definition: &Node, scope: usize) -> Option<Expr> {
        let what = format!("the value given for `{name}`");
        let Some(outer) = self.scopes[scope].outer else {
            let given = self.log.reader.options.parameters.get(name)?;
            if given.is_null() {
                self.log.warning(&key.at, format!("{what} is null, which counts as no value"));
                return None;
            }
            let value = self.conform(&Node::from_value(given, &key.at), definition, &what, Source::Supplied);
            let is_hidden = self.log.reader.options.hidden.iter().any(|hidden| hidden == name);
            return Some(if is_hidden { hide(value) } else { value });
        };
        let mappings = self.scopes[scope].body.part("substitution_mappings").part("properties").named();
        let maps_here = |entry: &Entry| {
            let target = entry.value.get("mapping").unwrap_or(&entry.value).as_list();
            matches!(target, Some([input]) if input.as_str() == Some(name))
        };
        let property = mappings.iter().find(|(_, entry)| maps_here(entry)).map_or(name, |(property, _)| property);
        Some(self.adapt(self.properties(&self.nodes[outer], 0).some(property)?, key, definition, &what))
    }

    fn absent(&self, what: &str, key: &Node) -> Expr {
        let options = self.log.reader.options;
        if options.offline || options.partial {
            self.log.warning(&key.at, format!("{what} has no value"));
        } else {
            self.log.fatal(&key.at, format!("{what} needs a value"));
        }
        Expr::Unknown
    }

    /// Checks every input and every parameter, and describes the entry's inputs.
    pub fn check_inputs(&self) -> Vec<ParameterDescription> {
        for (index, scope) in self.scopes.iter().enumerate() {
            for (name, entry) in self.log.map(scope.body.part("inputs"), "`inputs`").entries() {
                self.log.keys(&entry.value, "an input", DEFINITION);
                for flag in ["sensitive", "required"] {
                    let stated = entry.value.part(flag).stated();
                    if let Some(other) = stated.filter(|value| expression::flag(&value.to_value()).is_none()) {
                        self.log.error(&other.at, format!("`{flag}` must be true or false"));
                    }
                }
                self.input(index, name, &entry.key.at);
            }
        }
        let inputs = self.scopes[0].body.part("inputs");
        let at = inputs.stated().map_or(&self.files[0].root.at, |inputs| &inputs.at);
        for name in self.log.reader.options.parameters.keys().filter(|name| inputs.get(name).is_none()) {
            let hint = did_you_mean(name, inputs.entries().map(|(known, _)| known));
            self.log.fatal(at, format!("a value is given for `{name}`, and there is no such input{hint}"));
        }
        inputs
            .entries()
            .map(|(name, entry)| self.describe_input(name, self.log.map(&entry.value, "an input")))
            .collect()
    }

    fn describe_input(&self, name: &str, definition: &Node) -> ParameterDescription {
        let schema = self.schema(definition);
        let constraints = schema.constraints();
        let (allowed, others): (Vec<_>, Vec<_>) =
            constraints.into_iter().partition(|(name, _)| *name == "valid_values");
        let shown = |node: &Node| match schema.primitive.as_str() {
            "version" | "string" => node.written().map_or_else(|| node.to_value(), Into::into),
            _ => node.to_value(),
        };
        let default = definition.default_value();
        let hidden =
            is_sensitive(definition) || schema.data_type.as_ref().is_some_and(|t| t.is("tosca.datatypes.Credential"));
        ParameterDescription {
            name: name.to_owned(),
            type_name: definition.part("type").written().unwrap_or_else(|| "any".into()),
            label: None,
            description: definition.part("description").written(),
            default: default.filter(|_| !hidden).map(shown),
            required: default.is_none() && is_required(definition),
            hidden,
            allowed_values: allowed.first().map(|(_, all)| all.items().iter().map(shown).collect()).unwrap_or_default(),
            constraints: others
                .into_iter()
                .map(|(operator, operand)| format!("must {}", describe(operator, operand)))
                .collect(),
        }
    }
}
