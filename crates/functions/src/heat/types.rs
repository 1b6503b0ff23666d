//! The types of properties and parameters, and what each accepts.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{describe, list_of, python};
use crate::size;

/// The type of a property or a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    List,
    /// A map as a property; any JSON as a parameter.
    Map,
}

impl Type {
    /// The value as a property of this type holds it. Null becomes the type's empty value. A refusal never quotes
    /// the value.
    pub fn property(self, value: &Value) -> Result<Value, String> {
        let converted = match (self, value) {
            (Self::String, Value::Null) => Some("".into()),
            (Self::Integer | Self::Number, Value::Null) => Some(0.into()),
            (Self::Boolean, Value::Null) => Some(false.into()),
            (Self::List, Value::Null) => Some(Value::Array(Vec::new())),
            (Self::Map, Value::Null) => Some(Map::new().into()),
            (Self::String, Value::String(_) | Value::Bool(_) | Value::Number(_)) if !value.is_f64() => {
                Some(python::text(value).into())
            }
            (Self::Integer, _) => python::integer(value).map(Value::from),
            (Self::Number, _) => python::number(value),
            (Self::Boolean, Value::String(text)) => text.to_lowercase().parse::<bool>().ok().map(Value::from),
            (Self::Boolean, Value::Bool(_)) | (Self::List, Value::Array(_)) | (Self::Map, Value::Object(_)) => {
                Some(value.clone())
            }
            _ => None,
        };
        converted.ok_or_else(|| self.refusal(value))
    }

    /// The value as a parameter of this type yields it. A refusal never quotes the value.
    pub fn parameter(self, value: &Value) -> Result<Value, String> {
        let converted = match (self, value) {
            (Self::String, _) => Some(python::text(value).into()),
            (Self::Integer | Self::Number, _) => python::number(value),
            (Self::Boolean, _) => match python::text(value).trim().to_lowercase().as_str() {
                "1" | "t" | "true" | "on" | "y" | "yes" => Some(true.into()),
                "0" | "f" | "false" | "off" | "n" | "no" => Some(false.into()),
                _ => None,
            },
            (Self::List, Value::Array(items)) => Some(items.iter().map(python::text).collect()),
            (Self::List, Value::String(text)) => Some(list_of(text.split(',').filter(|_| !text.is_empty()))?),
            (Self::List, _) => return Err(format!("must be a list or comma-separated text, not {}", describe(value))),
            (Self::Map, Value::String(text)) if !text.is_empty() => {
                size::check_json(text)?;
                let place = |error: serde_json::Error| format!("line {}, column {}", error.line(), error.column());
                return serde_json::from_str(text).map_err(|error| format!("is not valid JSON (at {})", place(error)));
            }
            (Self::Map, _) => Some(value.clone()),
        };
        converted.ok_or_else(|| self.refusal(value))
    }

    /// What a nested template's parameter of this type yields when its property is set to the value. A list
    /// travels as comma-separated text, so an item with a comma in it arrives as two.
    pub fn argument(self, value: &Value) -> Result<Value, String> {
        match (self, value) {
            (Self::List | Self::Map, Value::String(_)) | (Self::Map, Value::Array(_)) => self.parameter(value),
            (Self::List, Value::Array(items)) => self.parameter(&flatten(items)?.join(",").into()),
            _ => self.parameter(&self.property(value)?),
        }
    }

    fn refusal(self, value: &Value) -> String {
        let wanted = match self {
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::List => "a list",
            Self::Map => "a map",
        };
        match (self, value) {
            (Self::Integer | Self::Number | Self::Boolean, Value::String(_)) => format!("must be {wanted}"),
            _ => format!("must be {wanted}, not {}", describe(value)),
        }
    }
}

/// Strings as they are, or maps in the form that `Fn::MemberListToMap` reads.
fn flatten(items: &[Value]) -> Result<Vec<String>, String> {
    let of_maps = items.first().is_some_and(Value::is_object);
    let mut flat = Vec::new();
    for (number, item) in items.iter().enumerate() {
        match item {
            Value::Object(fields) if of_maps => {
                flat.extend(
                    fields.iter().map(|(name, value)| format!(".member.{number}.{name}={}", python::text(value))),
                );
            }
            Value::String(_) | Value::Null if !of_maps => flat.push(item.as_str().unwrap_or_default().to_owned()),
            other => return Err(format!("must be a list of strings or a list of maps, but holds {}", describe(other))),
        }
    }
    Ok(flat)
}
