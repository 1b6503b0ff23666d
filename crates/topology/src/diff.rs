//! How a resource differs from what is wanted, attribute by attribute.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use crate::function::heat::differ_only_in_metadata;
use crate::kind::{Attribute, Shape, Values};
use crate::{Effect, Kind};

/// A resource's attributes, as far as they are known. Values are normalised, and references are ids.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wanted {
    pub values: Values,
    /// Attributes that are set to something not known yet.
    pub unknown: BTreeSet<String>,
}

/// One attribute that has to change.
#[derive(Debug, Clone)]
pub struct Difference {
    pub attribute: &'static Attribute,
    pub from: Value,
    /// Absent while unknown.
    pub to: Option<Value>,
    pub effect: Effect,
    /// The declaration is as it was last applied: the cloud moved.
    pub drifted: bool,
}

/// Compares `wanted` with the cloud's `actual` values, and with what was last `applied` where the cloud cannot say.
///
/// An attribute that is not declared, and was not before, is never a difference.
pub fn differences(
    kind: Kind,
    effects: &BTreeMap<String, Effect>,
    applied: &Values,
    actual: &Values,
    wanted: &Wanted,
) -> Vec<Difference> {
    let compare = |attribute: &'static Attribute| {
        let name = attribute.name;
        let mut effect = effects.get(name).copied().unwrap_or(attribute.effect);
        let before = applied.get(name);
        let from = actual.get(name).filter(|_| !attribute.unreadable).or(before).cloned().unwrap_or_default();
        let to = match wanted.values.get(name) {
            _ if wanted.unknown.contains(name) => None,
            Some(value) => Some(value.clone()),
            None if before.is_none() => return None,
            None => match attribute.cleared {
                Some(json) => serde_json::from_str(json).ok(),
                None if attribute.unreadable && effect >= Effect::Wipes => Some(Value::Null),
                None => return None,
            },
        };
        let is_met = |to: &Value| match (&from, to) {
            // Clouds trim what they show. What was applied is known exactly, and a script's first byte matters.
            // Plans and records of version 0.1.0 have a server's `boot_metadata` inside its user data.
            (Value::String(from), Value::String(to)) if attribute.unreadable => {
                from == to || differ_only_in_metadata(from, to)
            }
            _ => satisfies(&attribute.shape, &from, to),
        };
        if effect == Effect::Ignored || to.as_ref().is_some_and(is_met) {
            return None;
        }
        let drifted = to.is_some() && to.as_ref() == before;
        if attribute.grows_only && to.as_ref().and_then(Value::as_i64).is_some_and(|to| Some(to) < from.as_i64()) {
            effect = Effect::Replaces;
        }
        Some(Difference { attribute, from, to, effect, drifted })
    };
    kind.spec().attributes.iter().filter_map(compare).collect()
}

/// Whether `actual` is what `wanted` asks for. A record's undeclared fields are the cloud's to fill in, unless
/// they are fixed ones, which say what the record is.
fn satisfies(shape: &Shape, actual: &Value, wanted: &Value) -> bool {
    match (shape, actual, wanted) {
        _ if actual == wanted => true,
        (Shape::Any, ..) => false,
        (Shape::List(item), Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(a, w)| satisfies(item, a, w))
        }
        (Shape::Set(item), Value::Array(actual), Value::Array(wanted)) => same_members(item, actual, wanted),
        (Shape::Record(fields), Value::Object(actual), Value::Object(wanted)) => fields.iter().all(|field| {
            let actual = actual.get(field.name).unwrap_or(&Value::Null);
            match wanted.get(field.name) {
                Some(wanted) => satisfies(&field.shape, actual, wanted),
                None => field.effect != Effect::Replaces || is_empty(actual),
            }
        }),
        (Shape::Text, Value::String(actual), Value::String(wanted)) => actual.trim() == wanted.trim(),
        (Shape::Integer | Shape::Flag | Shape::Address | Shape::Cidr | Shape::OneOf(_), ..) if !actual.is_null() => {
            shape.normalise(actual).is_ok_and(|actual| actual == *wanted)
        }
        _ => is_empty(actual) && is_empty(wanted),
    }
}

fn same_members(item: &Shape, actual: &[Value], wanted: &[Value]) -> bool {
    if !matches!(item, Shape::Record(_)) {
        return actual.iter().collect::<HashSet<_>>() == wanted.iter().collect();
    }
    // The most specific records pick first, so that a loose one does not take the only match of a strict one.
    let mut wanted: Vec<_> = wanted.iter().collect();
    wanted.sort_by_key(|record| std::cmp::Reverse(record.as_object().map_or(0, Values::len)));
    let mut left: Vec<_> = actual.iter().collect();
    let all_found = wanted.into_iter().all(|wanted| {
        left.iter().position(|actual| satisfies(item, actual, wanted)).map(|found| left.swap_remove(found)).is_some()
    });
    all_found && left.is_empty()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_attribute_that_is_no_longer_set_returns_to_its_default_or_is_known_to_stay() {
        for (kind, attribute) in Kind::ALL.iter().flat_map(|kind| kind.spec().attributes.iter().map(|it| (*kind, it))) {
            let place = format!("{kind}: {}", attribute.name);
            let before = Values::from_iter([(attribute.name.to_owned(), "set".into())]);
            let found = differences(kind, &BTreeMap::new(), &before, &before, &Wanted::default());
            let returns = !attribute.is_kept_when_unset() && attribute.effect != Effect::Ignored;
            assert_eq!(found.len(), usize::from(returns), "{place}");
            for default in found.iter().map(|it| it.to.as_ref().expect(&place)).filter(|it| !it.is_null()) {
                assert!(attribute.shape.normalise(default).is_ok(), "{place} cannot be {default}");
            }
        }
    }

    #[test]
    fn white_space_counts_only_where_the_cloud_cannot_have_trimmed_it() {
        let values =
            |text: &str| ["name", "user_data"].map(|name| (name.to_owned(), text.into())).into_iter().collect();
        let wanted = Wanted { values: values("#!/bin/sh"), ..Wanted::default() };
        let before = values("\n#!/bin/sh");
        let found = differences(Kind::Server, &BTreeMap::new(), &before, &before, &wanted);
        assert_eq!(Vec::from_iter(found.iter().map(|difference| difference.attribute.name)), ["user_data"]);
    }
}
