//! The filters of a list's query.

use serde_json::Value;

use super::Request;

/// Whether a field has the value that a query's filter asks for.
pub fn matches_filter(value: &Value, wanted: &str) -> bool {
    match value {
        Value::String(text) => text == wanted,
        Value::Bool(flag) => wanted.eq_ignore_ascii_case(if *flag { "true" } else { "false" }),
        Value::Number(number) => number.to_string() == wanted,
        Value::Array(items) => items.iter().any(|item| matches_filter(item, wanted)),
        Value::Object(_) => wanted.split_once('=').is_some_and(|(name, wanted)| matches_filter(&value[name], wanted)),
        Value::Null => false,
    }
}

/// Whether a row passes `tags`, `tags-any`, `not-tags` and `not-tags-any`.
pub fn matches_tags(row: &Value, request: &Request) -> bool {
    let has = |tag: &str| matches_filter(&row["tags"], tag);
    request.query.iter().all(|(name, tags)| match name.as_str() {
        "tags" => tags.split(',').all(has),
        "tags-any" => tags.split(',').any(has),
        "not-tags" => !tags.split(',').all(has),
        "not-tags-any" => !tags.split(',').any(has),
        _ => true,
    })
}
