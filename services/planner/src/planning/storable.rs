//! Refuses what the provisioner could not record, which it would otherwise find out only halfway through an apply.

use serde_json::{Value, json};

use super::draft::Draft;

/// A path is part of a key in the database, whose indexes take some 2,700 bytes.
const PATH_BYTES: usize = 1_024;
const NUL: &str = "holds a NUL character, which cannot be stored";

pub fn check(draft: &mut Draft) {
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

fn has_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(items) => items.iter().any(has_nul),
        Value::Object(fields) => fields.iter().any(|(name, field)| name.contains('\0') || has_nul(field)),
        _ => false,
    }
}
