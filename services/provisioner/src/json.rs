//! Lenient reads of the cloud's JSON, where a missing field is as good as an empty one.

use serde_json::Value;
use topology::kind::Values;

pub trait Fields {
    fn field(&self, name: &str) -> Option<&Value>;

    /// The text of a field, or the empty text.
    fn text(&self, name: &str) -> &str {
        self.field(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// The text of a field that has any.
    fn given(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    fn items(&self, name: &str) -> &[Value] {
        self.field(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn texts(&self, name: &str) -> Vec<&str> {
        self.items(name).iter().filter_map(Value::as_str).collect()
    }

    fn is_true(&self, name: &str) -> bool {
        self.field(name).is_some_and(|value| value == true)
    }

    fn number(&self, name: &str) -> u64 {
        self.field(name).and_then(Value::as_u64).unwrap_or_default()
    }

    /// A copy of a field that is a map, or the empty map.
    fn map(&self, name: &str) -> Values {
        self.field(name).and_then(Value::as_object).cloned().unwrap_or_default()
    }

    /// A copy of those of these fields that are present.
    fn pick(&self, names: &[&str]) -> Values {
        names.iter().filter_map(|name| Some(((*name).to_owned(), self.field(name)?.clone()))).collect()
    }
}

impl Fields for Value {
    fn field(&self, name: &str) -> Option<&Value> {
        self.get(name)
    }
}

impl Fields for Values {
    fn field(&self, name: &str) -> Option<&Value> {
        self.get(name)
    }
}

/// Every text inside a value.
pub fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(entries) => entries.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// Every text and number inside a sensitive value, as a program would print it.
pub fn as_secrets(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(as_secrets).collect(),
        Value::Object(entries) => entries.values().flat_map(as_secrets).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}
