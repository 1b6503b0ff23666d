//! Reading the fields of bodies and rows.

use serde_json::Value;

use super::{Failure, Result};

/// Reads JSON objects, where a missing field counts as empty.
pub trait Fields {
    fn text(&self, name: &str) -> &str;
    /// The text, unless it is empty.
    fn given(&self, name: &str) -> Option<&str>;
    fn items(&self, name: &str) -> &[Value];
    fn flag(&self, name: &str) -> bool;
    /// The services take digits in a string too.
    fn number(&self, name: &str) -> Option<i64>;
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn id(&self) -> &str;
    /// Overwrites fields with those of `changes`.
    fn merge(&mut self, changes: &Value);
    /// Refuses a field that is not among the space-separated `allowed`.
    fn only(&self, allowed: &str) -> Result<()>;
    /// A size that must be there, within what the services' databases hold.
    fn size(&self, name: &str) -> Result<i64>;
    /// A list that must be there.
    fn list(&self, name: &str) -> Result<&[Value]>;
    /// The text of a field that must be there.
    fn required(&self, name: &str) -> Result<&str>;
}

impl Fields for Value {
    fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn given(&self, name: &str) -> Option<&str> {
        self[name].as_str().filter(|text| !text.is_empty())
    }

    fn items(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn flag(&self, name: &str) -> bool {
        self[name] == true
    }

    fn number(&self, name: &str) -> Option<i64> {
        self[name].as_i64().or_else(|| self.text(name).parse().ok())
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn id(&self) -> &str {
        self.text("id")
    }

    fn merge(&mut self, changes: &Value) {
        for (name, value) in changes.entries() {
            self[name] = value.clone();
        }
    }

    fn only(&self, allowed: &str) -> Result<()> {
        match self.entries().find(|(name, _)| !among(allowed, name)) {
            Some((name, _)) => {
                Err(Failure::invalid(format!("Additional properties are not allowed ('{name}' was unexpected)")))
            }
            None => Ok(()),
        }
    }

    fn size(&self, name: &str) -> Result<i64> {
        let size = self.number(name).filter(|size| (0..=i32::MAX.into()).contains(size));
        size.ok_or_else(|| Failure::invalid(format!("'{name}' must be an integer from 0 to {}", i32::MAX)))
    }

    fn list(&self, name: &str) -> Result<&[Value]> {
        self[name].as_array().map(Vec::as_slice).ok_or_else(|| Failure::invalid(format!("'{name}' must be an array")))
    }

    fn required(&self, name: &str) -> Result<&str> {
        self.given(name).ok_or_else(|| Failure::invalid(format!("'{name}' is a required property")))
    }
}

/// Whether `word` is one of the space-separated `words`.
pub fn among(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}
