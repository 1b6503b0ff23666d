//! Functions of lists and maps.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value};

use super::{check_search, expected, python, string};
use crate::size::{self, check_result};

pub(super) fn select(index: &Value, collection: &Value) -> Result<Value, String> {
    let parsed;
    let collection = match collection {
        Value::String(text) if text.is_empty() => &Value::Null,
        Value::String(text) => {
            size::check_json(text)?;
            parsed = serde_json::from_str(text).map_err(|_| "a string to select from must hold JSON")?;
            &parsed
        }
        other => other,
    };
    let found = match collection {
        Value::Null => None,
        Value::Object(entries) => entries.get(string(index, "the index into a map")?),
        Value::Array(items) => {
            let index = python::integer(index).ok_or("the index into a list must be a whole number")?;
            python::position(index, items.len()).map(|at| &items[at])
        }
        other => return Err(expected("what is selected from", "a list or a map", other)),
    };
    Ok(found.cloned().unwrap_or("".into()))
}

/// How the index into a list may be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Index {
    Number,
    NumberOrText,
}

/// One subscript.
fn step(value: &Value, key: &Value, written: Index) -> Option<Value> {
    let index =
        || python::integer(key).filter(|_| !key.is_f64() && (written == Index::NumberOrText || !key.is_string()));
    match value {
        Value::Object(entries) => entries.get(key.as_str()?).cloned(),
        Value::Array(items) => Some(items[python::position(index()?, items.len())?].clone()),
        Value::String(text) => {
            Some(text.chars().nth(python::position(index()?, text.chars().count())?)?.to_string().into())
        }
        _ => None,
    }
}

pub(super) fn follow(value: &Value, steps: &[Value], written: Index) -> Option<Value> {
    steps.iter().try_fold(value.clone(), |value, key| step(&value, key, written))
}

pub(super) fn find_in_map(mappings: &Value, keys: &[Value]) -> Result<Value, String> {
    let mut place = "Mappings".to_owned();
    keys.iter().try_fold(mappings.clone(), |value, key| {
        let found = step(&value, key, Index::Number).ok_or_else(|| format!("{place} has no key {key}"));
        place = format!("{place}.{}", python::text(key));
        found
    })
}

pub(super) fn member_list_to_map(key_field: &Value, value_field: &Value, list: &Value) -> Result<Value, String> {
    let items: Vec<&str> = match list {
        Value::Array(items) => items.iter().map(|item| string(item, "each member")).collect::<Result<_, _>>()?,
        Value::Object(entries) => entries.keys().map(String::as_str).collect(),
        Value::String(text) if text.is_empty() => Vec::new(),
        other => return Err(expected("the members", "a list", other)),
    };
    let mut members: BTreeMap<u128, HashMap<&str, &str>> = BTreeMap::new();
    for item in items {
        let (left, value) = item.split_once('=').ok_or("each member must have the form name=value")?;
        let Some((digits, field)) = left.strip_prefix(".member.").and_then(|rest| rest.split_once('.')) else {
            continue;
        };
        if let Some(number) = digits.parse().ok().filter(|_| !digits.starts_with('+')) {
            members.entry(number).or_default().insert(field, value);
        }
    }
    let (key_field, value_field) = (string(key_field, "the key's name")?, string(value_field, "the value's name")?);
    let pairs = members.values().filter_map(|fields| Some((*fields.get(key_field)?, *fields.get(value_field)?)));
    Ok(pairs.collect())
}

fn map_or_null(value: &Value, what: &str) -> Result<Map<String, Value>, String> {
    match value {
        Value::Null => Ok(Map::new()),
        other => other.as_object().cloned().ok_or_else(|| expected(what, "a map", other)),
    }
}

pub(super) fn map_merge(maps: &Value) -> Result<Value, String> {
    let mut merged = Map::new();
    if maps != "" {
        for map in maps.as_array().ok_or_else(|| expected("its argument", "a list of maps", maps))? {
            merged.extend(map_or_null(map, "each item")?);
        }
    }
    Ok(merged.into())
}

pub(super) fn map_replace(arguments: &Value) -> Result<Value, String> {
    let Some([map, replacements]) = arguments.as_array().map(Vec::as_slice) else {
        return Err("takes [map, {keys: ..., values: ...}]".into());
    };
    let (map, replacements) = (map_or_null(map, "what is changed")?, map_or_null(replacements, "the replacements")?);
    if let Some(stray) = replacements.keys().find(|key| *key != "keys" && *key != "values") {
        return Err(format!("takes `keys` and `values`, not `{stray}`"));
    }
    let table = |name| map_or_null(replacements.get(name).unwrap_or(&Value::Null), name);
    let (keys, values) = (table("keys")?, table("values")?);
    let mut result = Map::new();
    let mut bytes = 0;
    for (key, value) in &map {
        if let Some(name) = keys.get(key).filter(|name| name.is_array() || name.is_object()) {
            return Err(expected("a new key", "a string", name));
        }
        let renamed = keys.get(key).filter(|name| !name.is_null()).map(python::text_or_json);
        if let Some(name) =
            renamed.as_ref().filter(|name| *name != key && map.contains_key(*name) || result.contains_key(*name))
        {
            return Err(format!("the new key `{name}` collides with another"));
        }
        let value = value.as_str().and_then(|text| values.get(text)).unwrap_or(value);
        bytes += size::of(value);
        check_result(bytes)?;
        result.insert(renamed.unwrap_or_else(|| key.clone()), value.clone());
    }
    Ok(result.into())
}

pub(super) fn repeat(for_each: &Value, template: &Value, over_maps: bool, permutations: bool) -> Result<Value, String> {
    let for_each = for_each.as_object().filter(|entries| !entries.is_empty());
    let for_each = for_each.ok_or("`for_each` must be a map with at least one placeholder")?;
    let mut columns = Vec::new();
    for (placeholder, items) in for_each {
        columns.push(match items {
            Value::Null => Vec::new(),
            Value::Array(items) => items.clone(),
            Value::Object(entries) if over_maps && permutations => {
                entries.keys().map(|key| key.as_str().into()).collect()
            }
            other => return Err(expected(&format!("the value of `{placeholder}`"), "a list", other)),
        });
    }
    let lengths: HashSet<usize> = for_each.values().filter_map(Value::as_array).map(Vec::len).collect();
    if !permutations && lengths.len() > 1 {
        return Err("with `permutations: false`, the lists must have one length".into());
    }
    let count = match permutations {
        true => columns.iter().fold(1_usize, |count, column| count.saturating_mul(column.len())),
        false => columns.iter().map(Vec::len).min().unwrap_or(0),
    };
    let bytes = count.saturating_mul(size::of(template));
    check_result(bytes)?;
    check_search(columns.len(), bytes)?;
    let mut inserted = 0;
    let copy = |number: usize| {
        // The last placeholder varies fastest.
        let mut stride = count;
        let row = for_each.keys().zip(&columns).map(|(placeholder, column)| {
            stride = if permutations { stride / column.len() } else { 1 };
            (placeholder.as_str(), &column[number / stride % column.len()])
        });
        substitute(template, &row.collect::<Vec<_>>(), true, &mut inserted)
    };
    (0..count).map(copy).collect()
}

/// Applies the replacements, one after the other, to every string. `inserted` counts the text that is put in.
pub(super) fn substitute(
    value: &Value,
    row: &[(&str, &Value)],
    keys: bool,
    inserted: &mut usize,
) -> Result<Value, String> {
    let rewrite = |text: &str, inserted: &mut usize| {
        let mut text = text.to_owned();
        for (placeholder, replacement) in row {
            let replacement = string(replacement, &format!("each value of `{placeholder}`"))?;
            *inserted += text.matches(placeholder).count().saturating_mul(replacement.len());
            check_result(*inserted)?;
            check_search(row.len(), *inserted)?;
            text = text.replace(placeholder, replacement);
        }
        Ok::<_, String>(text)
    };
    match value {
        Value::String(text) => rewrite(text, inserted).map(Value::from),
        Value::Array(items) => items.iter().map(|item| substitute(item, row, keys, inserted)).collect(),
        Value::Object(entries) => entries
            .iter()
            .map(|(key, value)| {
                Ok((if keys { rewrite(key, inserted)? } else { key.clone() }, substitute(value, row, keys, inserted)?))
            })
            .collect(),
        other => Ok(other.clone()),
    }
}

pub(super) fn filter(unwanted: &Value, list: &Value) -> Result<Value, String> {
    if !python::truthy(list) {
        return Ok(list.clone());
    }
    let items = list.as_array().ok_or_else(|| expected("what is filtered", "a list", list))?;
    if !python::truthy(unwanted) {
        return Ok(list.clone());
    }
    let unwanted = unwanted.as_array().ok_or_else(|| expected("the values to remove", "a list", unwanted))?;
    let unwanted: HashSet<String> = unwanted.iter().map(python::identity).collect();
    Ok(items.iter().filter(|item| !unwanted.contains(&python::identity(item))).cloned().collect())
}

pub(super) fn concat(lists: &Value, unique: bool) -> Result<Value, String> {
    let lists = lists.as_array().ok_or_else(|| expected("its argument", "a list of lists", lists))?;
    let mut seen = HashSet::new();
    let mut result = Vec::new();
    for list in lists.iter().filter(|list| !list.is_null()) {
        let items = list.as_array().ok_or_else(|| expected("each item", "a list", list))?;
        result.extend(items.iter().filter(|item| !unique || seen.insert(python::identity(item))).cloned());
    }
    Ok(result.into())
}

pub(super) fn contains(value: &Value, sequence: &Value) -> Result<Value, String> {
    match sequence {
        Value::Array(items) => {
            let wanted = python::identity(value);
            Ok(items.iter().any(|item| python::identity(item) == wanted).into())
        }
        Value::String(text) => Ok(text.contains(string(value, "what is sought in a string")?).into()),
        other => Err(expected("what is searched", "a list", other)),
    }
}
