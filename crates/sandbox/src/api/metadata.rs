//! Metadata, which Nova and Cinder treat alike.

use serde_json::Value;

use super::{Failure, Fields, Request, Result};

/// Refuses metadata that is not short text under short keys.
pub fn check_metadata(metadata: &Value) -> Result<()> {
    let fits = |text: &str| text.chars().count() <= 255;
    let bad = metadata.entries().find(|(key, value)| key.is_empty() || !fits(key) || !value.as_str().is_some_and(fits));
    match bad {
        Some((key, _)) => Err(Failure::invalid(format!(
            "Invalid input for field/attribute {key}: it must be a string of at most 255 characters."
        ))),
        None if metadata.is_object() => Ok(()),
        None => Err(Failure::invalid("Invalid input for field/attribute metadata: it is not of type 'object'.")),
    }
}

/// A row's metadata after a request to `metadata` or `metadata/{key}`.
pub fn edited_metadata(row: &Value, request: &Request, key: Option<&str>) -> Result<Value> {
    let mut metadata = row["metadata"].clone();
    match (request.method.as_str(), key) {
        ("GET", None) => {}
        ("PUT", None) => metadata = request.object("metadata")?.clone(),
        ("POST", None) => metadata.merge(request.object("metadata")?),
        ("PUT", Some(_)) => metadata.merge(request.object("meta")?),
        ("DELETE", Some(key)) => {
            let removed = metadata.as_object_mut().and_then(|fields| fields.shift_remove(key));
            removed.ok_or_else(|| Failure::missing("Metadata item", key))?;
        }
        _ => return Err(Failure::no_route()),
    }
    check_metadata(&metadata).map(|()| metadata)
}
