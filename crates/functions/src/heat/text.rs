//! Functions that join, cut and rewrite strings.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Digest;

use super::{check_search, expected, list_of, python, string};
use crate::size::check_result;

/// What a replacement accepts. Each level after `Scalars` adds to the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strictness {
    /// `Fn::Replace`: as `Scalars`.
    Cfn,
    /// Maps and lists are refused.
    Scalars,
    /// Maps and lists are written as JSON.
    Json,
    /// Every placeholder must occur.
    AllUsed,
    /// No value may be empty.
    NoneEmpty,
}

impl Strictness {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cfn => "Fn::Replace",
            Self::Scalars | Self::Json => "str_replace",
            Self::AllUsed => "str_replace_strict",
            Self::NoneEmpty => "str_replace_vstrict",
        }
    }
}

fn joined(delimiter: &Value, items: Vec<String>) -> Result<Value, String> {
    let delimiter = string(delimiter, "the delimiter")?;
    check_result(items.iter().map(|item| item.len() + delimiter.len()).sum())?;
    Ok(items.join(delimiter).into())
}

/// What a join takes as its items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Items {
    Text,
    TextOrNumbers,
}

pub(super) fn join(delimiter: &Value, list: &Value, takes: Items) -> Result<Value, String> {
    let items = match list {
        Value::Null => &[][..],
        Value::Array(items) => items,
        other => return Err(expected("what is joined", "a list", other)),
    };
    let item = |item: &Value| match item {
        Value::Null => Ok(String::new()),
        Value::Number(_) if takes == Items::TextOrNumbers => Ok(python::text(item)),
        other => string(other, "each item").map(str::to_owned),
    };
    joined(delimiter, items.iter().map(item).collect::<Result<_, _>>()?)
}

pub(super) fn join_many(delimiter: &Value, lists: &[Value]) -> Result<Value, String> {
    let mut items = Vec::new();
    for list in lists.iter().filter(|list| python::truthy(list)) {
        for item in list.as_array().ok_or_else(|| expected("what is joined", "a list", list))? {
            items.push(match item {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                Value::Array(_) | Value::Object(_) => python::json(&python::sorted(item)),
                other => return Err(expected("each item", "a string, a map or a list", other)),
            });
        }
    }
    joined(delimiter, items)
}

fn pieces<'a>(delimiter: &'a Value, source: &'a Value) -> Result<std::str::Split<'a, &'a str>, String> {
    match string(delimiter, "the delimiter")? {
        "" => Err("the delimiter is empty".into()),
        delimiter => Ok(string(source, "what is split")?.split(delimiter)),
    }
}

pub(super) fn split(delimiter: &Value, source: &Value) -> Result<Value, String> {
    list_of(pieces(delimiter, source)?)
}

pub(super) fn str_split(delimiter: &Value, source: &Value, index: Option<&Value>) -> Result<Value, String> {
    match (delimiter, source) {
        (_, Value::Null) => Ok(Value::Null),
        (Value::Null, Value::String(text)) => all_or_one(text.split_whitespace(), index),
        _ => all_or_one(pieces(delimiter, source)?, index),
    }
}

fn all_or_one<'a>(mut pieces: impl Iterator<Item = &'a str> + Clone, index: Option<&Value>) -> Result<Value, String> {
    let Some(index) = index else { return list_of(pieces) };
    let index = python::integer(index).ok_or("the index must be a whole number")?;
    let count = pieces.clone().count();
    let piece = python::position(index, count).and_then(|position| pieces.nth(position));
    piece.map(Value::from).ok_or_else(|| format!("there is no piece {index} among {count}"))
}

enum Piece<'a> {
    Original(&'a str),
    /// The value of the placeholder with this number, which is never searched.
    Inserted(usize),
}

pub(super) fn replace(placeholders: &Value, template: &Value, strictness: Strictness) -> Result<Value, String> {
    let template = string(template, "the template")?;
    let placeholders = placeholders.as_object().ok_or_else(|| expected("the placeholders", "a map", placeholders))?;
    let mut placeholders: Vec<_> = placeholders.iter().collect();
    placeholders.sort_by_cached_key(|(name, _)| (std::cmp::Reverse(name.chars().count()), *name));
    check_search(placeholders.len(), template.len())?;
    let mut values = Vec::new();
    let mut pieces = vec![Piece::Original(template)];
    for (number, (name, value)) in placeholders.into_iter().enumerate() {
        values.push(replacement(name, value, strictness)?);
        let before = pieces.len();
        let found = pieces.iter().map(|piece| match piece {
            Piece::Original(text) => text.matches(name.as_str()).count(),
            Piece::Inserted(_) => 0,
        });
        check_result((before + 2 * found.sum::<usize>()) * size_of::<Piece>())?;
        pieces = pieces.into_iter().fold(Vec::with_capacity(before), |mut cut, piece| {
            let Piece::Original(text) = piece else {
                cut.push(piece);
                return cut;
            };
            cut.extend(text.split(name.as_str()).flat_map(|part| [Piece::Original(part), Piece::Inserted(number)]));
            cut.pop();
            cut
        });
        if strictness >= Strictness::AllUsed && pieces.len() == before {
            return Err(format!("`{name}` does not occur in the template"));
        }
    }
    let texts = pieces.iter().map(|piece| match piece {
        Piece::Original(text) => *text,
        Piece::Inserted(number) => values[*number].as_str(),
    });
    check_result(texts.clone().map(str::len).sum())?;
    Ok(texts.collect::<String>().into())
}

fn replacement(name: &str, value: &Value, strictness: Strictness) -> Result<String, String> {
    if name.is_empty() {
        return Err("a placeholder is empty".into());
    }
    if strictness == Strictness::NoneEmpty && !python::truthy(value) && !value.is_number() && !value.is_boolean() {
        return Err(format!("the value of `{name}` is empty"));
    }
    match value {
        Value::Null => Ok(String::new()),
        Value::Array(_) | Value::Object(_) if strictness < Strictness::Json => {
            Err(expected(&format!("the value of `{name}`"), "a string or a number", value))
        }
        Value::Array(_) | Value::Object(_) => Ok(python::json(&python::sorted(value))),
        scalar => Ok(python::text(scalar)),
    }
}

type Hasher = fn(&[u8]) -> String;

fn hashed<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

const ALGORITHMS: &[(&str, Hasher)] = &[
    ("md5", hashed::<md5::Md5>),
    ("sha1", hashed::<sha1::Sha1>),
    ("sha224", hashed::<sha2::Sha224>),
    ("sha256", hashed::<sha2::Sha256>),
    ("sha384", hashed::<sha2::Sha384>),
    ("sha512", hashed::<sha2::Sha512>),
    ("sha512_224", hashed::<sha2::Sha512_224>),
    ("sha512_256", hashed::<sha2::Sha512_256>),
    ("sha3_224", hashed::<sha3::Sha3_224>),
    ("sha3_256", hashed::<sha3::Sha3_256>),
    ("sha3_384", hashed::<sha3::Sha3_384>),
    ("sha3_512", hashed::<sha3::Sha3_512>),
    ("blake2b", hashed::<blake2::Blake2b512>),
    ("blake2s", hashed::<blake2::Blake2s256>),
];

pub(super) fn digest(arguments: &Value) -> Result<Value, String> {
    let Some([Value::String(algorithm), Value::String(text)]) = arguments.as_array().map(Vec::as_slice) else {
        return Err("takes two strings, [algorithm, text]".into());
    };
    let Some((_, hash)) = ALGORITHMS.iter().find(|(name, _)| name.eq_ignore_ascii_case(algorithm)) else {
        let names: Vec<_> = ALGORITHMS.iter().map(|(name, _)| *name).collect();
        return Err(format!("the algorithm `{algorithm}` is not one of {}", names.join(", ")));
    };
    let bytes: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
    Ok(hash(&bytes.map_err(|_| "the text must be Latin-1, which is how Heat encodes it")?).into())
}
