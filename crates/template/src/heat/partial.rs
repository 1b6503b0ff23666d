//! Computing with values that are known only in part.
//!
//! Lowering needs the shape of a list of networks long before the networks have ids, so the functions that only
//! rearrange their arguments are applied here to lists and maps whose leaves are still expressions.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use topology::function::heat::{self, Function as F, Type};
use topology::function::{Function, size};
use topology::{EvalError, Expr, NothingKnown};

use crate::expression;
pub(super) use crate::expression::{NULL, items};

/// A call that is left to the provisioner.
pub(super) fn deferred(function: F, arguments: Vec<Expr>) -> Expr {
    Expr::Call { function: Function::Heat(function), arguments }
}

pub(super) fn is_sensitive(value: &Expr) -> bool {
    expression::contains(value, |part| matches!(part, Expr::Sensitive(_)))
}

/// The value, marked as sensitive if `sensitive`. What is not known needs no hiding.
pub(super) fn hide(value: Expr, sensitive: bool) -> Expr {
    if sensitive && value != Expr::Unknown { expression::hide(value) } else { value }
}

/// A known value for a message.
pub(super) fn shown(value: &Expr) -> String {
    let evaluated = value.evaluate(&NothingKnown).unwrap_or_default();
    evaluated.shown().as_ref().map(heat::python::text).unwrap_or_default()
}

/// The value, if it is known and is a string.
pub(super) fn text(value: &Expr) -> Option<String> {
    value.constant()?.as_str().map(str::to_owned)
}

/// The resource whose id this is.
pub(super) fn pointee(value: &Expr) -> Option<&str> {
    match value {
        Expr::Attribute { resource, name } if name == "id" => Some(resource),
        Expr::Sensitive(inner) => pointee(inner),
        _ => None,
    }
}

fn plain(value: Expr) -> Value {
    if let Expr::Value(value) = value { value } else { Value::Null }
}

/// A list, as one plain value if it can be.
pub(super) fn list(items: impl IntoIterator<Item = Expr>) -> Expr {
    let items: Vec<Expr> = items.into_iter().collect();
    match items.iter().all(|item| matches!(item, Expr::Value(_))) {
        true => Expr::Value(items.into_iter().map(plain).collect()),
        false => Expr::List(items),
    }
}

/// A map, as one plain value if it can be.
pub(super) fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Expr)>) -> Expr {
    let entries: IndexMap<String, Expr> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
    match entries.values().all(|value| matches!(value, Expr::Value(_))) {
        true => Expr::Value(entries.into_iter().map(|(key, value)| (key, plain(value))).collect()),
        false => Expr::Map(entries),
    }
}

/// The entries of what is known to be a map.
pub(super) fn entries(value: &Expr) -> Option<IndexMap<String, Expr>> {
    expression::entries(value).map(IndexMap::from_iter)
}

/// As much of a call's result as can be computed now.
pub(super) fn call(function: F, arguments: Vec<Expr>) -> Result<Expr, EvalError> {
    let is_plain = arguments.iter().all(|argument| matches!(argument, Expr::Value(_)));
    if !is_plain && let Some(result) = rearrange(function, &arguments) {
        return result;
    }
    let call = deferred(function, arguments);
    if expression::is_unknown(&call) {
        return Ok(Expr::Unknown);
    }
    let evaluated = call.evaluate(&NothingKnown)?;
    Ok(evaluated.value.map_or(call, |value| hide(value.into(), evaluated.sensitive)))
}

/// What `get_param` or `get_attr` finds along `path`. Only that part of a collection is copied.
pub(super) fn follow(function: F, value: &Expr, path: &[Expr]) -> Result<Expr, EvalError> {
    let (part, rest) = descend(value, path, function == F::ParameterPath);
    call(function, [part].into_iter().chain(rest.iter().cloned()).collect())
}

/// Takes the leading steps that plainly name a member, and returns that member with the steps that are left.
/// With `numerals`, a text of digits is an index too.
fn descend<'p>(value: &Expr, path: &'p [Expr], numerals: bool) -> (Expr, &'p [Expr]) {
    let index = |key: &Value| -> Option<usize> {
        match key {
            Value::String(digits) if numerals => digits.parse().ok(),
            other => usize::try_from(other.as_u64()?).ok(),
        }
    };
    let member = match (value, path.first()) {
        (Expr::Sensitive(inner), Some(_)) if **inner != NULL => {
            let (part, rest) = descend(inner, path, numerals);
            return (expression::hide(part), rest);
        }
        (Expr::Value(whole), _) => {
            let (mut part, mut rest) = (whole, path);
            while let [Expr::Value(key), later @ ..] = rest {
                let member = match part {
                    Value::Array(items) => index(key).and_then(|index| items.get(index)),
                    Value::Object(entries) => key.as_str().and_then(|key| entries.get(key)),
                    _ => None,
                };
                let Some(member) = member else { break };
                (part, rest) = (member, later);
            }
            return (Expr::Value(part.clone()), rest);
        }
        (Expr::List(items), Some(Expr::Value(key))) => index(key).and_then(|index| items.get(index)),
        (Expr::Map(entries), Some(Expr::Value(Value::String(key)))) => entries.get(key),
        _ => None,
    };
    member.map_or_else(|| (value.clone(), path), |member| descend(member, &path[1..], numerals))
}

/// The result of a function that need not look at the leaves of its arguments.
fn rearrange(function: F, arguments: &[Expr]) -> Option<Result<Expr, EvalError>> {
    let present = |parts: &Expr| Some(items(parts)?.into_iter().filter(|part| *part != NULL));
    Some(Ok(match (function, arguments) {
        (F::Base64, [value]) if value.constant().is_none() => value.clone(),
        (F::ParameterPath | F::AttributePath, [value]) => value.clone(),
        (F::Select, [Expr::Value(key), collection]) => {
            subscript(collection, |numbered| function.apply(vec![key.clone(), numbered]))?
        }
        (F::ParameterPath | F::AttributePath, [value, Expr::Value(key), rest @ ..]) => {
            let found = subscript(value, |numbered| function.apply(vec![numbered, key.clone()]))?;
            return Some(call(function, [&[found], rest].concat()));
        }
        (F::ListConcat { unique: false }, [lists]) => {
            list(present(lists)?.map(|part| items(&part)).collect::<Option<Vec<_>>>()?.concat())
        }
        (F::MapMerge, [maps]) => {
            map(present(maps)?.map(|part| entries(&part)).collect::<Option<Vec<_>>>()?.into_iter().flatten())
        }
        (F::Filter, [unwanted, values]) => {
            // An id that the cloud has yet to invent is not among values that are known now.
            let unwanted: HashSet<String> =
                unwanted.constant()?.as_array()?.iter().map(heat::python::identity).collect();
            let is_kept = |item: &Expr| match item.constant() {
                Some(value) => Some(!unwanted.contains(&heat::python::identity(&value))),
                None => pointee(item).map(|_| true),
            };
            let judged: Option<Vec<_>> = items(values)?.into_iter().map(|item| Some((is_kept(&item)?, item))).collect();
            list(judged?.into_iter().filter_map(|(is_kept, item)| is_kept.then_some(item)))
        }
        (F::Repeat { permutations, .. }, [for_each, template]) => return repeat(for_each, template, permutations),
        (F::Substitute { keys }, [value, Expr::Value(Value::String(placeholder)), replacement]) => {
            return substitute(value, placeholder, replacement, keys);
        }
        (F::Argument(wanted) | F::Parameter(wanted) | F::Property(wanted), [value]) => match wanted {
            Type::String if pointee(value).is_some() => value.clone(),
            Type::Map if entries(value).is_some() => value.clone(),
            Type::Map if function != F::Property(wanted) && items(value).is_some() => value.clone(),
            Type::List => {
                let values = items(value)?;
                let stays = |item: &Expr| pointee(item).is_some() || text(item).is_some_and(|text| !text.contains(','));
                let is_unchanged =
                    function == F::Property(wanted) || value.constant().is_none() && values.iter().all(stays);
                is_unchanged.then(|| value.clone())?
            }
            _ => return None,
        },
        _ => return None,
    }))
}

/// Lets `choose` pick from a copy of the collection in which each member is a list that holds its position.
fn subscript(collection: &Expr, choose: impl Fn(Value) -> Result<Value, String>) -> Option<Expr> {
    let marker = |position: usize| Value::from(vec![position]);
    let (numbered, members): (Value, Vec<Expr>) = match items(collection) {
        Some(items) => ((0..items.len()).map(marker).collect(), items),
        None => {
            let entries = entries(collection)?;
            (entries.keys().zip((0..).map(marker)).collect(), entries.into_values().collect())
        }
    };
    let chosen = choose(numbered).ok()?;
    Some(chosen[0].as_u64().map_or_else(|| chosen.clone().into(), |position| members[position as usize].clone()))
}

fn repeat(for_each: &Expr, template: &Expr, permutations: bool) -> Option<Result<Expr, EvalError>> {
    let columns = entries(for_each)?.into_iter().map(|(placeholder, values)| Some((placeholder, items(&values)?)));
    let columns: Vec<(String, Vec<Expr>)> = columns.collect::<Option<_>>()?;
    let length = columns.first()?.1.len();
    let lengths = || columns.iter().map(|(_, values)| values.len());
    let count = if permutations { lengths().fold(1, usize::saturating_mul) } else { length };
    let widest = columns.iter().flat_map(|(_, values)| values).map(Expr::bytes).max().unwrap_or(0);
    if count.saturating_mul(template.bytes() + widest) > size::MAX_RESULT
        || !permutations && lengths().any(|other| other != length)
    {
        return None;
    }
    let mut bytes = 0;
    let mut copy = |number: usize| {
        let mut stride = count;
        columns.iter().try_fold(template.clone(), |copy, (placeholder, values)| {
            stride = if permutations { stride / values.len() } else { 1 };
            let arguments = vec![copy, placeholder.as_str().into(), values[number / stride % values.len()].clone()];
            let copy = call(F::Substitute { keys: true }, arguments)?;
            bytes += copy.bytes();
            match bytes > size::MAX_RESULT * columns.len().min(4) {
                true => Err(EvalError("repeat: the result is too large".into())),
                false => Ok(copy),
            }
        })
    };
    Some((0..count).map(&mut copy).collect::<Result<Vec<_>, _>>().map(list))
}

fn substitute(value: &Expr, placeholder: &str, replacement: &Expr, keys: bool) -> Option<Result<Expr, EvalError>> {
    if let Err(reason) = check_growth(value, placeholder, replacement) {
        return Some(Err(EvalError(format!("{}: {reason}", F::Substitute { keys }.name()))));
    }
    let within = |part: Expr| call(F::Substitute { keys }, vec![part, placeholder.into(), replacement.clone()]);
    if let Some(items) = items(value) {
        return Some(items.into_iter().map(within).collect::<Result<Vec<_>, _>>().map(list));
    }
    if let Some(entries) = entries(value) {
        let rename = |key: String| match keys && key.contains(placeholder) {
            true => Some(key.replace(placeholder, &text(replacement).filter(|_| !is_sensitive(replacement))?)),
            false => Some(key),
        };
        let renamed: Vec<_> =
            entries.into_iter().map(|(key, value)| Some((rename(key)?, value))).collect::<Option<_>>()?;
        let changed = renamed.into_iter().map(|(key, value)| Ok((key, within(value)?)));
        return Some(changed.collect::<Result<Vec<_>, _>>().map(map));
    }
    // What the cloud reports holds no placeholder, so only the template's own text can.
    let mentions = expression::contains(value, |part| matches!(part, Expr::Value(text) if holds(text, placeholder)));
    match value {
        _ if !mentions && !matches!(value, Expr::Attribute { name, .. } if name == "value") => Some(Ok(value.clone())),
        Expr::Value(whole) if whole == placeholder && pointee(replacement).is_some() => Some(Ok(replacement.clone())),
        _ => None,
    }
}

/// Refuses a substitution that would take too much memory or time, before any of it is done.
fn check_growth(value: &Expr, placeholder: &str, replacement: &Expr) -> Result<(), String> {
    fn in_value(value: &Value, placeholder: &str) -> usize {
        let in_entry =
            |(key, value): (&String, &Value)| key.matches(placeholder).count() + in_value(value, placeholder);
        match value {
            Value::String(text) => text.matches(placeholder).count(),
            Value::Array(items) => items.iter().map(|item| in_value(item, placeholder)).sum(),
            Value::Object(entries) => entries.iter().map(in_entry).sum(),
            _ => 0,
        }
    }
    let mut occurrences = 0;
    value.walk(&mut |part| {
        occurrences += match part {
            Expr::Value(value) => in_value(value, placeholder),
            Expr::Map(entries) => entries.keys().map(|key| key.matches(placeholder).count()).sum(),
            Expr::Attribute { name, .. } => usize::from(name == "value"),
            _ => 0,
        }
    });
    let inserted = replacement.bytes() + placeholder.len();
    size::check_result(occurrences.saturating_mul(inserted))?;
    // Each part of the value is handed a copy of the replacement, whether or not it has a use for it.
    let parts = value.bytes() / size::SLOT;
    size::check_result(parts.saturating_mul(inserted) / 64)
}

/// Whether this text occurs in any string or key of the value.
pub(super) fn holds(value: &Value, wanted: &str) -> bool {
    match value {
        Value::String(text) => text.contains(wanted),
        Value::Array(items) => items.iter().any(|item| holds(item, wanted)),
        Value::Object(entries) => entries.iter().any(|(key, value)| key.contains(wanted) || holds(value, wanted)),
        _ => false,
    }
}
