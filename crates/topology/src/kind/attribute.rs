//! What an attribute holds, and what changing it does.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Kind;

/// What a change of an attribute does to a resource that exists, from the mildest to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Counts only when the resource is created.
    Ignored,
    InPlace,
    /// In place, with a break in service.
    Interrupts,
    /// In place, but the resource's data is lost.
    Wipes,
    Replaces,
}

/// What a reference points at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Kind(Kind),
    /// A network that floating addresses come from. The empty text stands for the cloud's only one.
    ExternalNetwork,
    Flavor,
    Image,
    Domain,
}

impl Target {
    /// The kind of resource that a template can declare for it.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Kind(kind) => Some(kind),
            Self::ExternalNetwork => Some(Kind::Network),
            Self::Image => Some(Kind::Image),
            Self::Domain => Some(Kind::Domain),
            Self::Flavor => None,
        }
    }
}

/// The values that an attribute takes.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Text,
    /// Text that the cloud stores in lower case.
    Caseless,
    Integer,
    Flag,
    Address,
    Cidr,
    OneOf(&'static [&'static str]),
    /// A name or an id, which the provisioner looks up in the project.
    Reference(Target),
    /// A list whose order matters.
    List(&'static Shape),
    /// A list whose order does not.
    Set(&'static Shape),
    Record(&'static [Attribute]),
    /// A map with any keys.
    Map,
    Any,
}

/// One attribute of a kind, or one field of a record.
#[derive(Debug, Clone, Copy)]
pub struct Attribute {
    pub name: &'static str,
    pub shape: Shape,
    pub effect: Effect,
    pub required: bool,
    /// As JSON, what it returns to when a template stops setting it. With none, see [`Self::is_kept_when_unset`].
    pub cleared: Option<&'static str>,
    /// The cloud does not report it, so it is compared with what was last applied and never drifts.
    pub unreadable: bool,
    /// Never shown, wherever its value came from.
    pub secret: bool,
    /// For an integer: going down replaces the resource.
    pub grows_only: bool,
}

impl Attribute {
    const fn new(name: &'static str, shape: Shape, effect: Effect) -> Self {
        Self {
            name,
            shape,
            effect,
            required: false,
            cleared: None,
            unreadable: false,
            secret: false,
            grows_only: false,
        }
    }

    pub(super) const fn at_creation(name: &'static str, shape: Shape) -> Self {
        Self::new(name, shape, Effect::Ignored)
    }

    pub(super) const fn in_place(name: &'static str, shape: Shape) -> Self {
        Self::new(name, shape, Effect::InPlace)
    }

    pub(super) const fn interrupts(name: &'static str, shape: Shape) -> Self {
        Self::new(name, shape, Effect::Interrupts)
    }

    pub(super) const fn wipes(name: &'static str, shape: Shape) -> Self {
        Self::new(name, shape, Effect::Wipes)
    }

    pub(super) const fn fixed(name: &'static str, shape: Shape) -> Self {
        Self::new(name, shape, Effect::Replaces)
    }

    /// Whether its value stays when a template stops setting it. Its default is the cloud's choice at creation, such as
    /// an address or an MTU, which cannot be asked for again.
    pub fn is_kept_when_unset(&self) -> bool {
        self.cleared.is_none() && self.effect != Effect::Ignored && !(self.unreadable && self.effect >= Effect::Wipes)
    }

    pub(super) const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub(super) const fn cleared_to(self, json: &'static str) -> Self {
        Self { cleared: Some(json), ..self }
    }

    pub(super) const fn unreadable(self) -> Self {
        Self { unreadable: true, ..self }
    }

    pub(super) const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    pub(super) const fn grows_only(self) -> Self {
        Self { grows_only: true, ..self }
    }
}

pub(super) const NAME: Attribute = Attribute::in_place("name", Shape::Text);
pub(super) const DESCRIPTION: Attribute = Attribute::in_place("description", Shape::Text).cleared_to("\"\"");
pub(super) const TAGS: Attribute = Attribute::in_place("tags", Shape::Set(&Shape::Text)).cleared_to("[]");
pub(super) const PROJECT: Attribute = Attribute::fixed("project_id", reference(Kind::Project));
pub(super) const ADMIN_STATE: Attribute = Attribute::interrupts("admin_state_up", Shape::Flag).cleared_to("true");
/// Further fields of the request, sent as they are: Heat's `value_specs`.
pub(super) const EXTRA: Attribute = Attribute::in_place("extra", Shape::Map).unreadable();

pub(super) const fn reference(kind: Kind) -> Shape {
    Shape::Reference(Target::Kind(kind))
}

impl Shape {
    /// The value in its one canonical spelling, or what it should have been. The reason never quotes the value.
    pub fn normalise(&self, value: &Value) -> Result<Value, String> {
        let text = value.as_str();
        let result = match (self, value) {
            (Self::Any, _) | (Self::Map, Value::Object(_)) | (Self::Flag, Value::Bool(_)) => Some(value.clone()),
            (Self::Text | Self::Reference(_), Value::String(_)) => Some(value.clone()),
            (Self::Text | Self::Reference(_), Value::Number(number)) => Some(number.to_string().into()),
            (Self::Caseless, _) => text.map(|text| text.to_lowercase().into()),
            (Self::Flag, _) => text.and_then(|text| text.to_lowercase().parse::<bool>().ok()).map(Value::from),
            (Self::Integer, _) => value.as_i64().or_else(|| text?.trim().parse().ok()).map(Value::from),
            (Self::Address, _) => text.and_then(|text| text.parse::<IpAddr>().ok()).map(|ip| ip.to_string().into()),
            (Self::Cidr, _) => text.and_then(prefix).map(|net| net.to_string().into()),
            (Self::OneOf(words), _) => {
                words.iter().find(|word| text.is_some_and(|text| word.eq_ignore_ascii_case(text))).map(|w| (*w).into())
            }
            (Self::List(item) | Self::Set(item), Value::Array(values)) => {
                let each = |value| item.normalise(value).map_err(|reason| format!("each item {reason}"));
                Some(values.iter().filter(|value| !value.is_null()).map(each).collect::<Result<_, _>>()?)
            }
            (Self::Record(fields), Value::Object(entries)) => Some(record(fields, entries)?),
            _ => None,
        };
        result.ok_or_else(|| format!("must be {}", self.expectation()))
    }

    fn expectation(&self) -> String {
        match self {
            Self::Text | Self::Caseless | Self::Any => "text".into(),
            Self::Integer => "a whole number".into(),
            Self::Flag => "true or false".into(),
            Self::Address => "an IP address".into(),
            Self::Cidr => "an address range such as 10.0.0.0/24".into(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::Reference(_) => "a name or an id".into(),
            Self::List(_) | Self::Set(_) => "a list".into(),
            Self::Record(_) | Self::Map => "a map".into(),
        }
    }

    /// What a value of this shape can point at.
    pub fn targets(&self) -> Vec<Target> {
        match self {
            Self::Reference(target) => vec![*target],
            Self::List(item) | Self::Set(item) => item.targets(),
            Self::Record(fields) => fields.iter().flat_map(|field| field.shape.targets()).collect(),
            _ => Vec::new(),
        }
    }

    /// Every reference inside a normalised value, with what it points at.
    pub fn references_mut<'a>(&self, value: &'a mut Value) -> Vec<(Target, &'a mut String)> {
        match (self, value) {
            (Self::Reference(target), Value::String(text)) => vec![(*target, text)],
            (Self::List(item) | Self::Set(item), Value::Array(values)) => {
                values.iter_mut().flat_map(|value| item.references_mut(value)).collect()
            }
            (Self::Record(fields), Value::Object(entries)) => entries
                .iter_mut()
                .filter_map(|(name, value)| Some((fields.iter().find(|field| field.name == name)?, value)))
                .flat_map(|(field, value)| field.shape.references_mut(value))
                .collect(),
            _ => Vec::new(),
        }
    }
}

fn prefix(text: &str) -> Option<IpNet> {
    text.parse::<IpNet>().map(|net| net.trunc()).or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()
}

fn record(fields: &[Attribute], entries: &serde_json::Map<String, Value>) -> Result<Value, String> {
    if let Some(unknown) = entries.keys().find(|key| fields.iter().all(|field| field.name != *key)) {
        return Err(format!("has the unknown field `{unknown}`"));
    }
    let mut normal = serde_json::Map::new();
    for Attribute { name, shape, required, .. } in fields {
        match entries.get(*name).filter(|value| !value.is_null()) {
            Some(value) => {
                let value = shape.normalise(value).map_err(|reason| format!("has a `{name}` that {reason}"))?;
                normal.insert((*name).to_owned(), value);
            }
            None if *required => return Err(format!("needs `{name}`")),
            None => {}
        }
    }
    Ok(normal.into())
}
