//! What a sandbox holds, in a form that two runs can be compared in. Markers play no part in it.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use sandbox::Sandbox;
use serde_json::Value;

/// What differs between two runs that made the same things.
static CHANCE: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r" ?\[?runnel1-[0-9a-f-]+\]?",
        r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
        r"\d{4}-\d\d-\d\dT[\d:.]+Z?",
        r"([0-9a-f]{2}:){5}[0-9a-f]{2}",
        r"^(198\.18\.\d+\.\d+|10\.1\.\d\.([2-9]|[1-4]\d))$",
    ];
    Regex::new(&patterns.join("|")).unwrap()
});
const COUNTERS: [&str; 4] =
    ["revision_number", "provider:segmentation_id", "OS-EXT-SRV-ATTR:instance_name", "OS-EXT-SRV-ATTR:reservation_id"];

fn plain(value: &Value, names: &HashMap<String, String>) -> String {
    match value {
        Value::String(text) => names.get(text).cloned().unwrap_or_else(|| CHANCE.replace_all(text, "~").into_owned()),
        Value::Array(items) => sorted(items.iter().map(|item| plain(item, names))),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(name, _)| !COUNTERS.contains(&name.as_str()));
            sorted(fields.map(|(name, field)| format!("{name}={}", plain(field, names))))
        }
        _ => value.to_string(),
    }
}

fn sorted(parts: impl Iterator<Item = String>) -> String {
    let mut parts: Vec<_> = parts.collect();
    parts.sort();
    format!("({})", parts.join(", "))
}

/// Every object with all its fields, other objects' ids replaced by their names.
pub fn inventory(sandbox: &Sandbox) -> Vec<String> {
    let items = sandbox.inventory();
    let names =
        items.iter().map(|it| (it.id.clone(), format!("{}:{}", it.kind, CHANCE.replace_all(&it.name, "")))).collect();
    let mut lines: Vec<_> = items.iter().map(|it| format!("{} {}", it.kind, plain(&it.json, &names))).collect();
    lines.sort();
    lines
}

/// What `found` has too much of, and what it lacks.
pub fn difference(expected: &[String], found: &[String]) -> Vec<String> {
    let mut surplus = found.to_vec();
    let take = |line: &&String| surplus.iter().position(|other| other == *line).map(|at| surplus.remove(at)).is_none();
    let missing: Vec<_> = expected.iter().filter(take).map(|line| format!("- {line}")).collect();
    missing.into_iter().chain(surplus.iter().map(|line| format!("+ {line}"))).collect()
}
