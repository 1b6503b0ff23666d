//! Refuses what the provisioner could not record, which it would otherwise find out only halfway through an apply.

use serde_json::{Value, json};
use template::limits::PATH_BYTES;
use topology::{Budget, NothingKnown};

use super::draft::Draft;

/// How deep an expression may nest as JSON. With the plan around it, serde_json reads 128 levels.
const STORED_DEPTH: usize = 112;
const NUL: &str = "holds a NUL character, which cannot be stored";

pub fn check(draft: &mut Draft) {
    check_size(draft);
    if draft.topology.expressions_mut().any(|expr| expr.stored_depth() > STORED_DEPTH) {
        draft.notes.error(None, "a value nests too deeply to be stored");
    }
    for (path, resource) in &draft.topology.resources {
        if path.len() > PATH_BYTES {
            draft.notes.error(resource.origin.as_ref(), format!("`{path:.40}...` is longer than {PATH_BYTES} bytes"));
        }
        if path.contains('\0') || has_nul(&json!(resource.attributes)) {
            draft.notes.error(resource.origin.as_ref(), format!("`{}` {NUL}", path.escape_debug()));
        }
    }
    for (name, output) in &draft.topology.outputs {
        if name.contains('\0') || has_nul(&json!(output.value)) {
            draft.notes.error(None, format!("the output `{}` {NUL}", name.escape_debug()));
        }
    }
}

/// Planning has added resources and chosen flavors and images, so more is known than when the template was read.
fn check_size(draft: &mut Draft) {
    let mut budget = Budget::for_attributes();
    for (path, resource) in &draft.topology.resources {
        for (name, value) in &resource.attributes {
            if let Err(error) = budget.evaluate(value, &NothingKnown) {
                return draft.notes.error(resource.origin.as_ref(), format!("`{path}`: `{name}` fails: {error}"));
            }
        }
    }
}

fn has_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(items) => items.iter().any(has_nul),
        Value::Object(fields) => fields.iter().any(|(name, field)| name.contains('\0') || has_nul(field)),
        _ => false,
    }
}
