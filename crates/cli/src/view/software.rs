//! What a preview says of parameters, software and keys.

use shared_models::{ParameterChange, PlannedRun, SoftwarePreview};

use super::changes::value;

/// How many machines a line names.
const NAMED_MACHINES: usize = 8;

/// A line for each parameter, key and run; nothing if there are none.
pub fn preview(preview: &SoftwarePreview) -> String {
    let mut lines = Vec::from_iter(preview.parameters.iter().map(parameter));
    lines.extend(preview.keys_added.iter().map(|key| format!("+ key {key} can log in")));
    lines.extend(preview.keys_removed.iter().map(|key| format!("- key {key} can no longer log in")));
    lines.extend(preview.software.iter().map(run));
    lines.join("\n")
}

/// Whether applying the preview changes a parameter or a key, or runs anything.
pub fn has_changes(preview: &SoftwarePreview) -> bool {
    let changes_keys = !preview.keys_added.is_empty() || !preview.keys_removed.is_empty();
    changes_keys || !preview.parameters.is_empty() || preview.software.iter().any(|run| !run.needs_deploy)
}

fn parameter(ParameterChange { name, from, to }: &ParameterChange) -> String {
    format!("~ parameter {name}: {} -> {}", value(from), value(to))
}

fn run(run: &PlannedRun) -> String {
    let named = run.machines[..run.machines.len().min(NAMED_MACHINES)].join(", ");
    let more = match run.machines.len().saturating_sub(NAMED_MACHINES) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let when = if run.needs_deploy { " (with `up` or `deploy`)" } else { "" };
    format!("> run {} on {named}{more}{when}", run.name)
}
