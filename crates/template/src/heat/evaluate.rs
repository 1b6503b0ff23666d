//! Turns a term into an expression, computing all that does not need a cloud.

use std::cell::{Cell, RefCell};

use serde_json::Value;
use topology::Expr;
use topology::function::heat::{Function as F, describe, python};

use super::exports::Exports;
use super::partial::{self, NULL};
use super::stack::Stack;
use super::term::{Call, Term, Within};
use super::version::Op;
use crate::document::{Data, Position};
use crate::expression::is_unknown;
use crate::other_outputs::get_output;
use crate::{Diagnostic, Severity, did_you_mean, entity};

/// How many calls, lists and maps may be open at once, across the conditions that name each other.
const MAX_NESTING: usize = 128;

/// One pass over some terms. It collects what fails, for its caller to report or to hold back.
pub(super) struct Evaluation<'a> {
    pub stack: &'a Stack<'a>,
    within: Within,
    /// Whether resources count as not created yet, as when Heat validates.
    before_creation: bool,
    nesting: Cell<usize>,
    faults: RefCell<Vec<Diagnostic>>,
}

impl<'a> Evaluation<'a> {
    pub fn new(stack: &'a Stack<'a>, within: Within) -> Self {
        Self { stack, within, before_creation: false, nesting: Cell::new(0), faults: RefCell::default() }
    }

    /// A pass in which every attribute is null and every reference is the resource's name.
    pub fn before_creation(stack: &'a Stack<'a>) -> Self {
        Self { before_creation: true, ..Self::new(stack, Within::Value) }
    }

    /// What has failed. A warning among them is an attribute that Heat would find missing only on reading it.
    pub fn into_faults(self) -> Vec<Diagnostic> {
        self.faults.into_inner()
    }

    /// What has failed, for a value that cannot be done without.
    pub fn into_errors(self) -> Vec<Diagnostic> {
        self.into_faults().into_iter().map(|fault| Diagnostic { severity: Severity::Error, ..fault }).collect()
    }

    pub fn report(self) {
        let reader = self.stack.reader;
        self.into_errors().into_iter().for_each(|fault| reader.report(fault));
    }

    pub fn fail(&self, at: &Position, message: impl Into<String>) -> Expr {
        self.keep(at.diagnostic(Severity::Error, message), at)
    }

    fn keep(&self, fault: Diagnostic, at: &Position) -> Expr {
        // A nested template's faults are kept for each of its instances.
        if self.stack.build.charge(fault.message.len() + fault.file.len(), at) {
            self.faults.borrow_mut().push(fault);
        }
        Expr::Unknown
    }

    /// Reports what is an error even in an output that nobody reads.
    fn refuse(&self, at: &Position, message: impl Into<String>) -> Expr {
        self.stack.reader.error(at, message);
        Expr::Unknown
    }

    /// A value that shapes the topology, and so cannot wait for the cloud.
    pub fn known(&self, value: &Expr, what: &str, at: &Position) -> Option<Value> {
        let known = value.constant();
        if known.is_none() && !is_unknown(value) {
            self.fail(at, format!("{what} must be known before anything is created"));
        }
        known
    }

    fn name(&self, value: &Expr, what: &str, at: &Position) -> Option<String> {
        match self.known(value, what, at)? {
            Value::String(name) => return Some(name),
            other => self.fail(at, format!("{what} must be a string, not {}", describe(&other))),
        };
        None
    }

    pub fn value(&self, term: &Term) -> Expr {
        let is_present = |term: &&Term| !matches!(term, Term::Omitted);
        self.nesting.set(self.nesting.get() + 1);
        let value = match term {
            Term::Scalar(data) => data.to_value().into(),
            Term::Omitted => NULL,
            Term::Unknown => Expr::Unknown,
            Term::List(items) => partial::list(items.iter().filter(is_present).map(|item| self.value(item))),
            Term::Map(entries) => partial::map(
                entries
                    .iter()
                    .filter(|(_, term)| is_present(&term))
                    .map(|(key, term)| (key.as_str(), self.value(term))),
            ),
            Term::Call(_) if self.stack.build.is_exhausted() => Expr::Unknown,
            Term::Call(call) if self.nesting.get() > MAX_NESTING => {
                self.fail(&call.at, format!("calls nest more than {MAX_NESTING} deep"))
            }
            Term::Call(call) => {
                let arguments = call.arguments.iter().map(|argument| self.value(argument)).collect();
                self.stack.build.admit(self.call(call, arguments), &call.at)
            }
        };
        self.nesting.set(self.nesting.get() - 1);
        value
    }

    fn apply(&self, function: F, arguments: Vec<Expr>, at: &Position) -> Expr {
        partial::call(function, arguments).unwrap_or_else(|fault| self.fail(at, fault.0))
    }

    fn call(&self, call: &Call, arguments: Vec<Expr>) -> Expr {
        let (at, first) = (&call.at, &arguments[0]);
        let stack = self.stack;
        let result = match call.op {
            Op::Pure(F::FindInMap) => self.find_in_map(arguments, at),
            Op::Pure(F::StrSplit) => match partial::items(first) {
                Some(arguments) => Some(self.apply(F::StrSplit, arguments, at)),
                None => (!is_unknown(first)).then(|| self.fail(at, "`str_split` takes a list")),
            },
            Op::Pure(F::Equals) => {
                if let (Some(left), Some(right)) = (first.constant(), arguments[1].constant())
                    && !python::equal(&left, &right)
                    && python::text(&left).eq_ignore_ascii_case(&python::text(&right))
                    && left.is_string() != right.is_string()
                {
                    let (left, right) = (describe(&left), describe(&right));
                    stack.reader.warning(at, format!("this is false, because {left} never equals {right}"));
                }
                Some(self.apply(F::Equals, arguments, at))
            }
            Op::Pure(function) => Some(self.apply(function, arguments, at)),
            Op::Not | Op::And | Op::Or => Some(self.logic(call, &arguments)),
            Op::Ref => {
                self.name(first, "a name", at).map(|name| match self.within == Within::Value && stack.declares(&name) {
                    true => self.reference(first, at),
                    false => self.parameter(first, &[], call),
                })
            }
            Op::Parameter => Some(match partial::items(first).as_deref() {
                Some([name, path @ ..]) => self.parameter(name, path, call),
                _ => self.parameter(first, &[], call),
            }),
            Op::Resource => Some(self.reference(first, at)),
            Op::Attribute => self.attribute(first, &arguments[1..], at),
            Op::File => self.file(first, at),
            Op::Facade => Some(match &stack.facade {
                Some(facade) => facade[partial::shown(first).as_str()].clone(),
                // Checked in part, a template may well be meant for nesting.
                None if stack.reader.options.partial => Expr::Unknown,
                None => self.fail(at, format!("`{}` works only in a nested template", call.name)),
            }),
            Op::Zones => Some(Value::from(stack.reader.options.zones.clone()).into()),
            Op::GetOutput => Some(get_output(stack.reader, first).unwrap_or_else(|reason| self.refuse(at, reason))),
            Op::FindFlavor => Some(entity::find_flavor(first).unwrap_or_else(|reason| self.fail(at, reason))),
            Op::FindImage => Some(entity::find_image(first).unwrap_or_else(|reason| self.fail(at, reason))),
            Op::Yaql => Some(self.refuse(at, "the function `yaql` is not supported")),
            Op::Removed => Some(self.refuse(at, format!("this version of HOT no longer has `{}`", call.name))),
            // Parsing has replaced each by its branch.
            Op::If => None,
        };
        result.unwrap_or(Expr::Unknown)
    }

    fn parameter(&self, name: &Expr, path: &[Expr], call: &Call) -> Expr {
        let Some(key) = self.name(name, "a parameter's name", &call.at) else { return Expr::Unknown };
        let parameters = &self.stack.parameters;
        if let Some(value) = parameters.get(&key) {
            return partial::follow(F::ParameterPath, value, path).unwrap_or_else(|fault| self.fail(&call.at, fault.0));
        }
        let shown = partial::shown(name);
        let message = match (call.op, self.within) {
            (Op::Ref, Within::Value) => {
                let names = parameters.keys().map(String::as_str).chain(self.stack.resource_names());
                format!("there is no parameter or resource `{shown}`{}", did_you_mean(&shown, names))
            }
            _ if self.stack.declares(&key) => format!("`{shown}` is a resource, and only a parameter can be used here"),
            _ => format!("there is no parameter `{shown}`{}", did_you_mean(&shown, parameters.keys())),
        };
        self.fail(&call.at, message)
    }

    fn resource(&self, name: &Expr, at: &Position) -> Option<Result<std::rc::Rc<Exports>, String>> {
        let key = self.name(name, "a resource's name", at)?;
        Some(self.stack.exports(&key).ok_or_else(|| self.stack.no_such_resource(&key, &partial::shown(name))))
    }

    fn reference(&self, name: &Expr, at: &Position) -> Expr {
        match self.resource(name, at) {
            Some(Ok(_)) if self.before_creation => name.clone(),
            Some(Ok(exports)) => exports.reference.clone(),
            Some(Err(message)) => self.fail(at, message),
            None => Expr::Unknown,
        }
    }

    fn attribute(&self, resource: &Expr, path: &[Expr], at: &Position) -> Option<Expr> {
        let exports = self.resource(resource, at)?.map_err(|message| self.refuse(at, message)).ok()?;
        if self.before_creation {
            return Some(NULL);
        }
        let found = match path.split_first() {
            Some((name, _)) if partial::is_sensitive(name) => {
                return Some(self.fail(at, "an attribute's name cannot be a hidden value"));
            }
            Some((name, path)) if *name != NULL || !self.stack.version.is_hot() => {
                exports.attribute(&self.name(name, "an attribute's name", at)?, path, self.stack.reader, at)
            }
            _ => exports.all_attributes(at),
        };
        Some(found.unwrap_or_else(|fault| {
            // A fault from elsewhere is a nested template's failing output, which can be held back in turn.
            if fault == at.diagnostic(Severity::Error, &fault.message) {
                return self.refuse(at, fault.message);
            }
            self.keep(fault, at)
        }))
    }

    fn file(&self, name: &Expr, at: &Position) -> Option<Expr> {
        let reference = self.name(name, "a file's name", at)?;
        if partial::is_sensitive(name) {
            return Some(self.fail(at, "a file's name cannot be a hidden value"));
        }
        self.stack.reader.text(&reference, at).map(Expr::from)
    }

    fn find_in_map(&self, keys: Vec<Expr>, at: &Position) -> Option<Expr> {
        let Some(mut node) = self.stack.source.root.get("Mappings") else {
            return Some(self.fail(at, "`Fn::FindInMap` needs a Mappings section"));
        };
        let Some(known) = keys.iter().map(Expr::constant).collect::<Option<Vec<_>>>() else {
            let mappings = partial::text(&keys[0]).and_then(|name| Some([(name.clone(), node.get(&name)?.to_value())]));
            let mappings = mappings.map_or_else(|| node.to_value(), Value::from_iter);
            return Some(partial::deferred(F::FindInMap, [vec![mappings.into()], keys].concat()));
        };
        let mut place = "Mappings".to_owned();
        for (key, expression) in known.iter().zip(&keys) {
            let found = match (&node.data, key) {
                (Data::Map(_), Value::String(key)) => node.get(key),
                // The number 2 is not the key "2", though it is the unquoted key 2 of a YAML file.
                (Data::Map(map), key) => {
                    map.get(&key.to_string()).filter(|entry| entry.key.as_str().is_none()).map(|entry| &entry.value)
                }
                (Data::List(items), key) => {
                    key.as_i64().and_then(|index| items.get(python::position(index, items.len())?))
                }
                _ => None,
            };
            let shown = partial::shown(expression);
            let Some(found) = found else {
                let hint = match key {
                    Value::String(_) => did_you_mean(&shown, node.entries().map(|(key, _)| key)),
                    other => format!(" that is {}", describe(other)),
                };
                return Some(self.fail(at, format!("{place} has no key `{shown}`{hint}")));
            };
            place = format!("{place}.{shown}");
            node = found;
        }
        Some(partial::hide(node.to_value().into(), keys.iter().any(partial::is_sensitive)))
    }
}
