//! The memory that values take. A limit on their text would not do: `{"a":1}` takes seventy times its length.

use serde_json::Value;

/// The most memory that one call's result may take.
pub const MAX_RESULT: usize = 16 << 20;
/// What a value takes in the list or map that holds it.
pub const SLOT: usize = size_of::<Value>();

/// What the allocator hands out for this many bytes, such as the text of a string.
pub fn allocation(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { (bytes + 8).next_multiple_of(16).max(32) }
}

/// What an ordered hash map takes beside its keys' text and its values.
pub fn map_overhead(entries: usize, value_bytes: usize) -> usize {
    if entries == 0 {
        return 0;
    }
    let buckets = (entries + 1).max(entries * 8 / 7).next_power_of_two().max(4);
    let capacity = (buckets - (buckets / 8).max(1)).max(entries);
    let entry = size_of::<usize>() + size_of::<String>() + value_bytes;
    allocation(buckets * 9 + 16) + allocation(capacity * entry) - entries * value_bytes
}

/// The bytes that a value takes, with all that it holds.
pub fn of(value: &Value) -> usize {
    SLOT + match value {
        Value::String(text) => allocation(text.len()),
        Value::Array(items) => items.iter().map(of).sum(),
        Value::Object(entries) => of_entries(entries),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

/// The bytes that the entries of a map take.
pub fn of_entries(entries: &serde_json::Map<String, Value>) -> usize {
    let held: usize = entries.iter().map(|(key, value)| allocation(key.len()) + of(value)).sum();
    held + map_overhead(entries.len(), SLOT)
}

/// How many lists and maps enclose the deepest part of a value.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Adds `measure` up over every string and key in a value.
pub(crate) fn sum_over_text(value: &Value, measure: fn(&str) -> usize) -> usize {
    match value {
        Value::String(text) => measure(text),
        Value::Array(items) => items.iter().map(|item| sum_over_text(item, measure)).sum(),
        Value::Object(entries) => entries.iter().map(|(key, item)| measure(key) + sum_over_text(item, measure)).sum(),
        _ => 0,
    }
}

/// Refuses a result that takes this many bytes.
pub fn check_result(bytes: usize) -> Result<(), String> {
    if bytes > MAX_RESULT {
        return Err(format!("the result is larger than the limit of {} MiB", MAX_RESULT >> 20));
    }
    Ok(())
}

/// Refuses JSON text that would take far more than a result may, so that it is never parsed.
pub fn check_json(text: &str) -> Result<(), String> {
    let (mut values, mut maps, mut in_string, mut is_escaped) = (1, 0, false, false);
    for byte in text.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if in_string => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b':' | b'[' if !in_string => values += 1,
            b'{' if !in_string => maps += 1,
            _ => {}
        }
    }
    check_result(values * SLOT + maps * map_overhead(1, SLOT))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_small_map_counts_with_its_table_and_its_spare_entries() {
        // The value itself, a table of four buckets, room for three entries, and the key.
        assert_eq!(of(&json!({"a": 1})), 72 + 64 + 320 + 32);
    }

    #[test]
    fn punctuation_within_a_string_is_no_value() {
        let commas = ",".repeat(1 << 20);
        assert_eq!(check_json(&json!([format!("\"{commas}")]).to_string()), Ok(()));
        assert!(check_json(&format!("[{}0]", "0,".repeat(1 << 20))).is_err());
    }
}
