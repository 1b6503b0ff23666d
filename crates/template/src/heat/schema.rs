//! The properties that a resource type takes, and the check of a template's values against them.

use std::cell::Cell;

use indexmap::IndexMap;
use serde_json::Value;
use topology::Expr;
use topology::function::heat::{Function as F, Type, python};

use super::constraint::Constraint;
use super::partial::{self, NULL};
use crate::did_you_mean;
use crate::document::{Node, Position};
use crate::expression::is_unknown;
use crate::reader::Reader;

/// A property, or a field within one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Property {
    pub name: &'static str,
    /// Any value passes when this is absent.
    pub wanted: Option<Type>,
    pub required: bool,
    /// As JSON.
    pub default: Option<&'static str>,
    pub rule: Option<Rule>,
    /// The fields of this map, or of each map in this list.
    pub fields: &'static [Property],
    /// An earlier spelling that is still accepted.
    old: Option<&'static str>,
    /// The attribute of the kind that the value is copied to.
    to: Option<&'static str>,
    pub support: Support,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Rule {
    OneOf(&'static [&'static str]),
    Range(f64, Option<f64>),
    Format(&'static str),
    /// What the text must be, in words, and the test of that.
    Text(&'static str, fn(&str) -> bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Support {
    Full,
    /// Accepted with a warning that gives this reason.
    Ignored(&'static str),
    /// Heat has it and Runnel does not. An empty value asks for nothing, and passes.
    Missing,
    /// Heat refuses it too.
    Unimplemented,
}

macro_rules! constructors {
    ($($name:ident => $wanted:expr, $support:expr;)*) => {$(
        pub(super) const fn $name(name: &'static str) -> Property {
            let (wanted, support, default, rule) = ($wanted, $support, None, None);
            Property { name, wanted, required: false, default, rule, fields: &[], old: None, to: None, support }
        }
    )*};
}

constructors! {
    text => Some(Type::String), Support::Full;
    integer => Some(Type::Integer), Support::Full;
    number => Some(Type::Number), Support::Full;
    flag => Some(Type::Boolean), Support::Full;
    list => Some(Type::List), Support::Full;
    map => Some(Type::Map), Support::Full;
    any => None, Support::Full;
    missing => None, Support::Missing;
    unimplemented => None, Support::Unimplemented;
}

impl Property {
    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Gives it a default, written as JSON.
    pub const fn or(self, json: &'static str) -> Self {
        Self { default: Some(json), ..self }
    }

    pub const fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { rule: Some(Rule::OneOf(words)), ..self }
    }

    pub const fn at_least(self, low: i32) -> Self {
        Self { rule: Some(Rule::Range(low as f64, None)), ..self }
    }

    pub const fn between(self, low: i32, high: i32) -> Self {
        Self { rule: Some(Rule::Range(low as f64, Some(high as f64))), ..self }
    }

    /// Checks it with the custom constraint of this name.
    pub const fn format(self, name: &'static str) -> Self {
        Self { rule: Some(Rule::Format(name)), ..self }
    }

    pub const fn which_is(self, what: &'static str, test: fn(&str) -> bool) -> Self {
        Self { rule: Some(Rule::Text(what, test)), ..self }
    }

    pub const fn of(self, fields: &'static [Property]) -> Self {
        Self { fields, ..self }
    }

    pub const fn formerly(self, old: &'static str) -> Self {
        Self { old: Some(old), ..self }
    }

    /// Copies it to this attribute.
    pub const fn to(self, attribute: &'static str) -> Self {
        Self { to: Some(attribute), ..self }
    }

    /// Copies it to the attribute of its own name.
    pub const fn kept(self) -> Self {
        self.to(self.name)
    }

    pub const fn ignored(self, reason: &'static str) -> Self {
        Self { support: Support::Ignored(reason), ..self }
    }

    fn default(&self) -> Option<Expr> {
        self.default.map(|json| serde_json::from_str::<Value>(json).expect("a default is written as JSON").into())
    }

    /// The value in its type, or what is wrong with it. What only the cloud knows is checked by its kind, later.
    fn convert(&self, value: Expr) -> Result<Expr, String> {
        let Some(wanted) = self.wanted else { return Ok(value) };
        let value = if value == NULL { self.default().unwrap_or(value) } else { value };
        let Some(known) = value.constant() else {
            let shape = partial::items(&value).map(|_| Value::Array(Vec::new()));
            let shape = shape.or_else(|| partial::entries(&value).map(|_| Value::Object(Default::default())));
            return shape.map_or(Ok(()), |shape| wanted.property(&shape).map(drop)).map(|()| value);
        };
        let converted = wanted.property(&known)?;
        let constraint = match self.rule {
            Some(Rule::OneOf(words)) => Some(Constraint::Values(words.iter().copied().map(Value::from).collect())),
            Some(Rule::Range(low, high)) => Some(Constraint::Range(Some(low), high)),
            Some(Rule::Format(name)) => Some(Constraint::Custom(name.to_owned())),
            Some(Rule::Text(what, test)) if !converted.as_str().is_some_and(test) => {
                return Err(format!("must be {what}"));
            }
            Some(Rule::Text(..)) | None => None,
        };
        if let Some(constraint) = constraint
            && !constraint.admits(&converted, wanted)?
        {
            return Err(format!("must {}", constraint.demand()));
        }
        partial::call(F::Property(wanted), vec![value]).map_err(|fault| fault.0)
    }
}

/// A map that has been checked against a list of properties.
#[derive(Debug, Clone)]
pub(super) struct Fields {
    entries: IndexMap<&'static str, Field>,
    pub at: Position,
    /// Whether a list or map that shapes the topology is not known, so that the resource cannot be lowered.
    pub has_unknown_shape: bool,
}

#[derive(Debug, Clone)]
struct Field {
    property: &'static Property,
    value: Expr,
    /// For a property with fields: the map, or each map of the list. Absent if they come from the cloud.
    records: Option<Vec<Fields>>,
    at: Position,
    /// Whether the template sets it to something, and the lowering has not looked at it yet.
    is_unread: Cell<bool>,
}

impl Field {
    /// The value, which then counts as read with all its fields.
    fn whole(&self) -> &Expr {
        self.is_unread.set(false);
        for field in self.records.iter().flatten().flat_map(|record| record.entries.values()) {
            field.whole();
        }
        &self.value
    }
}

fn is_blank(value: &Expr) -> bool {
    value.constant().is_some_and(|value| !value.is_number() && !value.is_boolean() && !python::truthy(&value))
}

impl Fields {
    /// Checks `value`, which `node` is the source of, if it was written out. `owner` names it in messages.
    pub fn check(
        reader: &Reader,
        schema: &'static [Property],
        value: &Expr,
        node: Option<&Node>,
        at: &Position,
        owner: &str,
    ) -> Self {
        let mut fields = Self { entries: IndexMap::new(), at: at.clone(), has_unknown_shape: false };
        let Some(mut given) = partial::entries(value).or_else(|| (*value == NULL).then(IndexMap::new)) else {
            if !is_unknown(value) {
                reader.error(at, format!("{owner} must be a map whose keys are known before anything is created"));
            }
            return Self { has_unknown_shape: true, ..fields };
        };
        let entry = |name: &str| node?.as_map()?.get(name);
        let place = |name: &str| entry(name).map_or(at, |entry| &entry.key.at);
        for property in schema {
            let Property { name, support, .. } = *property;
            let old = property.old.and_then(|old| Some((old, given.shift_remove(old)?)));
            let stated = match (given.shift_remove(name), old) {
                (Some(value), Some((old, _))) => {
                    reader.error(place(old), format!("`{old}` is the old spelling of `{name}`; give only one of them"));
                    Some((name, value))
                }
                (value, old) => value.map(|value| (name, value)).or(old),
            };
            let is_stated = stated.is_some();
            let Some((spelt, value)) = stated.or_else(|| Some((name, property.default()?))) else {
                if property.required {
                    reader.error(at, format!("{owner} needs `{name}`"));
                    let (value, is_unread) = (Expr::Unknown, Cell::new(false));
                    fields.entries.insert(name, Field { property, value, records: None, at: at.clone(), is_unread });
                }
                continue;
            };
            let at = place(spelt);
            let is_empty = value.constant().is_some_and(|value| !python::truthy(&value));
            match support {
                Support::Ignored(reason) if !is_empty => reader.warning(at, format!("`{name}` is ignored: {reason}")),
                Support::Missing if !is_empty => {
                    reader.error(at, format!("the property `{spelt}` of {owner} is not supported"))
                }
                Support::Unimplemented => {
                    reader.error(at, format!("the property `{name}` of {owner} is not supported, nor is it by Heat"))
                }
                _ => {}
            }
            let has_fraction = || value.constant().and_then(|known| known.as_f64()).is_some_and(|it| it.fract() != 0.0);
            if property.wanted == Some(Type::Integer) && has_fraction() {
                reader.warning(at, format!("`{spelt}` takes a whole number, so its fraction is dropped, as by Heat"));
            }
            let value = property.convert(value).unwrap_or_else(|reason| {
                reader.error(at, format!("`{spelt}` {reason}"));
                Expr::Unknown
            });
            let records = fields.read_records(reader, property, &value, entry(spelt).map(|entry| &entry.value), at);
            let is_unread = Cell::new(is_stated && !is_empty && support == Support::Full);
            fields.entries.insert(name, Field { property, value, records, at: at.clone(), is_unread });
        }
        for name in given.keys() {
            let hint = did_you_mean(name, schema.iter().map(|property| property.name));
            reader.error(place(name), format!("{owner} has no property `{name}`{hint}"));
        }
        fields
    }

    fn read_records(
        &mut self,
        reader: &Reader,
        property: &Property,
        value: &Expr,
        node: Option<&Node>,
        at: &Position,
    ) -> Option<Vec<Self>> {
        if property.fields.is_empty() {
            return None;
        }
        let name = property.name;
        let is_list = property.wanted == Some(Type::List);
        let maps = if is_list { partial::items(value) } else { Some(vec![value.clone()]) };
        let is_shaped = |map: &Expr| map.constant().is_some() || partial::entries(map).is_some();
        let Some(maps) = maps.filter(|maps| maps.iter().all(is_shaped)) else {
            // Where nothing is renamed, the cloud's own list can be handed on whole.
            if property.to.is_none() || property.fields.iter().any(|field| field.to != Some(field.name)) {
                self.has_unknown_shape = true;
                if !is_unknown(value) {
                    reader.error(at, format!("the shape of `{name}` must be known before anything is created"));
                }
            }
            return None;
        };
        let owner = if is_list { format!("an item of `{name}`") } else { format!("`{name}`") };
        let nodes = node.and_then(|node| if is_list { node.as_list() } else { Some(std::slice::from_ref(node)) });
        let nodes = nodes.filter(|nodes| nodes.len() == maps.len());
        let check = |(index, map): (usize, &Expr)| {
            let node = nodes.map(|nodes| &nodes[index]);
            Self::check(reader, property.fields, map, node, node.map_or(at, |node| &node.at), &owner)
        };
        let records: Vec<Self> = maps.iter().enumerate().map(check).collect();
        self.has_unknown_shape |= records.iter().any(|record| record.has_unknown_shape);
        Some(records)
    }

    fn read(&self, name: &str) -> Option<&Field> {
        self.entries.get(name).inspect(|field| field.is_unread.set(false))
    }

    /// Each property that is set and that nothing has read, with its place.
    pub fn unread(&self) -> Vec<(&'static str, &Position)> {
        let each = self.entries.iter().flat_map(|(name, field)| match field.is_unread.get() {
            true => vec![(*name, &field.at)],
            false if field.property.support != Support::Full => Vec::new(),
            false => field.records.iter().flatten().flat_map(Self::unread).collect(),
        });
        each.collect()
    }

    /// The value, even if it is empty.
    pub fn given(&self, name: &str) -> Option<&Expr> {
        self.read(name).map(Field::whole)
    }

    /// The value, unless it is known to be an empty string, list or map: templates use those for "not set".
    pub fn get(&self, name: &str) -> Option<Expr> {
        self.given(name).filter(|value| !is_blank(value)).cloned()
    }

    /// The value of a required property.
    pub fn value(&self, name: &str) -> Expr {
        self.given(name).cloned().unwrap_or(NULL)
    }

    pub fn has(&self, name: &str) -> bool {
        self.read(name).is_some_and(|field| !is_blank(&field.value))
    }

    /// Whether it is set to something other than a parameter that has no value, and so may yet be empty.
    pub fn surely_has(&self, name: &str) -> bool {
        self.entries.get(name).is_some_and(|field| !is_blank(&field.value) && field.value != Expr::Unknown)
    }

    pub fn records(&self, name: &str) -> &[Self] {
        self.read(name).and_then(|field| field.records.as_deref()).unwrap_or_default()
    }

    /// Where a property is written, or else where the map is.
    pub fn place(&self, name: &str) -> &Position {
        self.entries.get(name).map_or(&self.at, |field| &field.at)
    }

    /// Every value, by its property's name.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Expr)> {
        self.entries.iter().map(|(name, field)| (*name, field.whole().clone()))
    }

    /// The values that are copied to attributes, with their places. Empty text is left out.
    pub fn copied(&self) -> impl Iterator<Item = (&'static str, Expr, &Position)> {
        self.entries.values().filter_map(|field| {
            let attribute = field.property.to?;
            field.is_unread.set(false);
            let value = match &field.records {
                Some(records) if field.property.wanted == Some(Type::List) => {
                    partial::list(records.iter().map(Self::record))
                }
                Some(records) => records.first()?.record(),
                None => field.value.clone(),
            };
            let is_empty = partial::text(&value).is_some_and(|text| text.is_empty());
            (!is_empty).then_some((attribute, value, &field.at))
        })
    }

    /// The copied values as one map.
    pub fn record(&self) -> Expr {
        partial::map(self.copied().map(|(name, value, _)| (name, value)))
    }
}
