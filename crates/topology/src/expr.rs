//! Values that may not be known until the provisioner has run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::budget::Meter;
use crate::function::{Function, size};
use crate::{Choice, MAX_DEPTH, Need, Path};

/// What stands in for a sensitive value wherever one would be shown.
pub const HIDDEN: &str = "******";

/// A value, or the way to compute it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expr {
    Value(Value),
    List(Vec<Expr>),
    Map(IndexMap<String, Expr>),
    /// A field of a resource as the cloud reports it (`id`, `floating_ip_address`), one that its kind's file
    /// documents, or `show` for the whole object. A missing field is null.
    Attribute {
        resource: Path,
        name: String,
    },
    Call {
        function: Function,
        arguments: Vec<Expr>,
    },
    /// Marks a value, and everything computed from it, as not to be shown.
    Sensitive(Box<Expr>),
    Choice(Box<Choice>),
    Context(Context),
    /// A parameter with no value, in a template that is only being checked. No plan holds one.
    Unknown,
}

/// Facts about the provision that only the provisioner has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Context {
    ProvisionId,
    /// The public half of the key that Runnel logs in with.
    PublicKey,
    /// Its private half. Only outputs and software may read it.
    PrivateKey,
}

/// The result of evaluating an [`Expr`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evaluated {
    /// Absent while any part is unknown.
    pub value: Option<Value>,
    pub sensitive: bool,
}

impl Evaluated {
    /// A value that may be shown.
    pub fn known(value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), sensitive: false }
    }

    /// A value that is not known yet.
    pub fn unknown() -> Self {
        Self::default()
    }

    /// The value as users may see it.
    pub fn shown(&self) -> Option<Value> {
        self.value.as_ref().map(|value| if self.sensitive { HIDDEN.into() } else { value.clone() })
    }
}

/// Supplies what an [`Expr`] refers to.
pub trait Scope {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated;
    fn context(&self, context: Context) -> Evaluated;
}

/// The [`Scope`] of a template that is read without a cloud.
pub struct NothingKnown;

impl Scope for NothingKnown {
    fn attribute(&self, _: &str, _: &str) -> Evaluated {
        Evaluated::unknown()
    }

    fn context(&self, _: Context) -> Evaluated {
        Evaluated::unknown()
    }
}

/// A function refused its arguments. The message never holds a sensitive value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(pub String);

impl Expr {
    /// A field of a resource.
    pub fn attribute(resource: impl Into<Path>, name: impl Into<String>) -> Self {
        Self::Attribute { resource: resource.into(), name: name.into() }
    }

    /// The cloud's id for a resource.
    pub fn id_of(resource: impl Into<Path>) -> Self {
        Self::attribute(resource, "id")
    }

    /// A choice that the planner has yet to make.
    pub fn choose(need: Need) -> Self {
        Self::Choice(Box::new(Choice { need, cloud: None, chosen: None }))
    }

    /// A map with these entries.
    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Expr)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// Computes as much as `scope` allows, within the limits on one expression. Whoever keeps the values of many
    /// expressions evaluates them through a [`Budget`](crate::Budget).
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Evaluated, EvalError> {
        self.evaluate_metered(scope, &mut Meter::default())
    }

    pub(crate) fn evaluate_metered(&self, scope: &dyn Scope, meter: &mut Meter) -> Result<Evaluated, EvalError> {
        let evaluated = self.compute(scope, meter)?;
        if evaluated.value.as_ref().is_some_and(|value| size::depth(value) > MAX_DEPTH) {
            return Err(EvalError(format!("its value nests more than {MAX_DEPTH} deep")));
        }
        Ok(evaluated)
    }

    fn compute(&self, scope: &dyn Scope, meter: &mut Meter) -> Result<Evaluated, EvalError> {
        let mut all = |parts: &mut dyn Iterator<Item = &Expr>| -> Result<(Option<Vec<Value>>, bool), EvalError> {
            let parts = parts.map(|part| part.compute(scope, meter)).collect::<Result<Vec<_>, _>>()?;
            let sensitive = parts.iter().any(|part| part.sensitive);
            Ok((parts.into_iter().map(|part| part.value).collect(), sensitive))
        };
        Ok(match self {
            Self::Value(value) => Evaluated::known(meter.copy(value)),
            Self::List(items) => {
                let (values, sensitive) = all(&mut items.iter())?;
                Evaluated { value: values.map(Value::Array), sensitive }
            }
            Self::Map(entries) => {
                let (values, sensitive) = all(&mut entries.values())?;
                let value = values.map(|values| Value::Object(entries.keys().cloned().zip(values).collect()));
                Evaluated { value, sensitive }
            }
            Self::Attribute { resource, name } => meter.count(scope.attribute(resource, name))?,
            Self::Call { function, arguments } => {
                let (values, sensitive) = all(&mut arguments.iter())?;
                let value = values.map(|values| function.apply(values)).transpose().map_err(|reason| {
                    let reason = if sensitive { "its arguments, which are hidden, are not valid" } else { &reason };
                    EvalError(format!("{}: {reason}", function.name()))
                })?;
                meter.count(Evaluated { value, sensitive })?
            }
            Self::Sensitive(inner) => Evaluated { sensitive: true, ..inner.compute(scope, meter)? },
            Self::Choice(choice) => Evaluated { value: choice.chosen.clone().map(Value::from), sensitive: false },
            Self::Context(context) => meter.count(scope.context(*context))?,
            Self::Unknown => Evaluated::unknown(),
        })
    }

    /// The memory that the expression itself takes.
    pub fn bytes(&self) -> usize {
        const SLOT: usize = size_of::<Expr>();
        match self {
            Self::Value(value) => size::of(value),
            Self::List(parts) | Self::Call { arguments: parts, .. } => {
                SLOT + parts.iter().map(Self::bytes).sum::<usize>()
            }
            Self::Map(entries) => {
                let held: usize = entries.iter().map(|(key, part)| size::allocation(key.len()) + part.bytes()).sum();
                SLOT + size::map_overhead(entries.len(), SLOT) + held
            }
            Self::Attribute { resource, name } => {
                SLOT + size::allocation(resource.len()) + size::allocation(name.len())
            }
            Self::Sensitive(inner) => SLOT + inner.bytes(),
            // A need has several names, of any length.
            Self::Choice(choice) => {
                SLOT + size_of::<Choice>() + serde_json::to_vec(choice).map_or(0, |written| written.len())
            }
            Self::Context(_) | Self::Unknown => SLOT,
        }
    }

    /// How deep the expression nests when it is stored as JSON.
    pub fn stored_depth(&self) -> usize {
        let deepest = |parts: &mut dyn Iterator<Item = &Expr>| parts.map(Self::stored_depth).max().unwrap_or(0);
        match self {
            Self::Value(value) => 1 + size::depth(value),
            Self::List(items) => 2 + deepest(&mut items.iter()),
            Self::Map(entries) => 2 + deepest(&mut entries.values()),
            Self::Call { arguments, .. } => 3 + deepest(&mut arguments.iter()),
            Self::Sensitive(inner) => 1 + inner.stored_depth(),
            Self::Attribute { .. } | Self::Choice(_) | Self::Context(_) | Self::Unknown => 4,
        }
    }

    /// The value, if it can be computed without a cloud.
    pub fn constant(&self) -> Option<Value> {
        self.evaluate(&NothingKnown).ok()?.value
    }

    /// Calls `visit` on this expression and on every one inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        match self {
            Self::List(parts) | Self::Call { arguments: parts, .. } => parts.iter().for_each(|part| part.walk(visit)),
            Self::Map(entries) => entries.values().for_each(|part| part.walk(visit)),
            Self::Sensitive(inner) => inner.walk(visit),
            Self::Value(_) | Self::Attribute { .. } | Self::Choice(_) | Self::Context(_) | Self::Unknown => {}
        }
    }

    /// Calls `change` on every expression inside this one, and then on this one.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr)) {
        match self {
            Self::List(parts) | Self::Call { arguments: parts, .. } => {
                parts.iter_mut().for_each(|part| part.rewrite(change));
            }
            Self::Map(entries) => entries.values_mut().for_each(|part| part.rewrite(change)),
            Self::Sensitive(inner) => inner.rewrite(change),
            Self::Value(_) | Self::Attribute { .. } | Self::Choice(_) | Self::Context(_) | Self::Unknown => {}
        }
        change(self);
    }

    /// The resources that this expression reads.
    pub fn references(&self) -> Vec<&str> {
        let mut found = Vec::new();
        self.walk(&mut |part| {
            if let Self::Attribute { resource, .. } = part {
                found.push(resource.as_str());
            }
        });
        found
    }
}

macro_rules! literal_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Expr {
            fn from(value: $source) -> Self {
                Self::Value(value.into())
            }
        }
    )*};
}
literal_from!(Value, &str, String, bool, i64, u64);

impl From<Vec<Expr>> for Expr {
    fn from(items: Vec<Expr>) -> Self {
        Self::List(items)
    }
}
