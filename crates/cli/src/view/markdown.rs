//! A plan as Markdown, for a pull request.

use shared_models::{Impact, PlanResponse, Preview};

use super::{changes, paragraphs, plan};

/// Text in a fence that nothing in it can close, so that no name or value becomes markup.
fn fenced(language: &str, text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

fn folded(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>") }
}

/// `command` is the one that applies it.
pub fn plan(plan: &PlanResponse, preview: &Preview, explains: bool, command: &str) -> String {
    let losing = preview.changes.iter().filter(|change| change.impact == Impact::LosesData).count();
    let alarm = match losing {
        0 => String::new(),
        1 => "**1 change loses data.**".to_owned(),
        count => format!("**{count} changes lose data.**"),
    };
    let diagnostics = plan.summary.diagnostics.iter().map(ToString::to_string);
    let warnings = Vec::from_iter(diagnostics.chain(preview.warnings.iter().cloned())).join("\n");
    let explanation = if explains { plan::explanation(&plan.summary) } else { String::new() };
    paragraphs([
        format!("### Plan for `{}`", plan.name),
        changes::totals(preview),
        alarm,
        fenced("diff", &changes::details(preview)),
        if warnings.is_empty() { warnings } else { format!("Warnings:\n\n{}", fenced("text", &warnings)) },
        fenced("text", &plan::summary(&plan.summary)),
        folded("Why", fenced("text", &explanation)),
        format!("To apply exactly this:\n\n{}", fenced("sh", command)),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_can_close_its_fence() {
        assert_eq!(fenced("diff", "a"), "```diff\na\n```");
        assert_eq!(fenced("diff", "a\n````\n@all"), "`````diff\na\n````\n@all\n`````");
    }
}
