//! What a preview or a drift check says would change.

use serde_json::Value;
use shared_models::{Action, AttributeChange, Change, Impact, Preview, Shortfall};

use super::paragraphs;
use crate::output::word;

/// Longer values are cut: a boot script would bury the rest. `--json` has them whole.
const VALUE_WIDTH: usize = 100;
const ACTIONS: [(Action, &str); 8] = [
    (Action::Move, "move"),
    (Action::Create, "create"),
    (Action::Adopt, "adopt"),
    (Action::Update, "update"),
    (Action::Replace, "replace"),
    (Action::Delete, "delete"),
    (Action::Retain, "retain"),
    (Action::Wait, "wait for"),
];

/// Every change, the quotas that are too small, and the totals.
pub fn preview(preview: &Preview) -> String {
    paragraphs([details(preview), totals(preview)])
}

/// The same without the totals.
pub fn details(preview: &Preview) -> String {
    let shortfalls = preview.shortfalls.iter().map(shortfall).collect::<Vec<_>>().join("\n");
    let outputs = Some(preview.changed_outputs.join(", ")).filter(|names| !names.is_empty());
    let outputs = outputs.map(|names| format!("Outputs that change: {names}")).unwrap_or_default();
    paragraphs([list(&preview.changes), outputs, super::software::preview(&preview.software), shortfalls])
}

/// Each change with its attributes.
pub fn list(changes: &[Change]) -> String {
    changes.iter().flat_map(lines).collect::<Vec<_>>().join("\n")
}

fn lines(change: &Change) -> Vec<String> {
    let sign = match change.action {
        Action::Create => '+',
        Action::Update => '~',
        Action::Replace => '!',
        Action::Delete => '-',
        Action::Move => '>',
        Action::Retain | Action::Adopt | Action::Wait => '=',
        _ => '?',
    };
    let mut lines =
        vec![format!("{sign} {} {} ({}){}", word(&change.action), change.path, change.kind, impact(change))];
    let is_named_below = |id: &&String| change.losses.iter().any(|loss| loss.resource_id == **id);
    let id = change.resource_id.as_ref().filter(|id| change.action != Action::Update && !is_named_below(id));
    lines.extend(id.map(|id| format!("    id: {id}")));
    lines.extend(change.reason.iter().map(|reason| format!("    because {reason}")));
    lines.extend(change.attributes.iter().map(|attribute| attribute_line(change.action, attribute)));
    lines.extend(change.loses.iter().map(|loss| format!("    loses {loss}")));
    lines.extend(change.losses.iter().map(|loss| format!("    {loss}")));
    lines
}

fn impact(change: &Change) -> &'static str {
    match change.impact {
        Impact::Harmless if change.action == Action::Create => "",
        Impact::Harmless => ": harmless",
        Impact::Interrupting => ": interrupting",
        Impact::LosesData => ": LOSES DATA",
        _ => ": impact unknown",
    }
}

fn attribute_line(action: Action, attribute: &AttributeChange) -> String {
    let to = if attribute.unknown { "(known after apply)".into() } else { value(&attribute.to) };
    if action == Action::Create {
        return format!("    {}: {to}", attribute.name);
    }
    let remarks = [
        (attribute.drifted, "changed in the cloud"),
        (attribute.forces_replacement, "forces replacement"),
        (attribute.impact == Impact::Interrupting, "interrupting"),
        (attribute.impact == Impact::LosesData, "loses data"),
    ];
    let remarks: Vec<_> = remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect();
    let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(", ")) };
    match (&attribute.from, &attribute.to) {
        (Value::Array(from), Value::Array(to)) if !attribute.unknown && !reordered(from, to) => {
            let only_in = |sign: char, these: &[Value], those: &[Value]| -> String {
                let items = these.iter().filter(|item| !those.contains(item));
                items.map(|item| format!("\n      {sign} {item}")).collect()
            };
            format!("    {}:{remarks}{}{}", attribute.name, only_in('-', from, to), only_in('+', to, from))
        }
        (from, _) => format!("    {}: {} -> {to}{remarks}", attribute.name, value(from)),
    }
}

fn reordered(from: &[Value], to: &[Value]) -> bool {
    from.iter().all(|item| to.contains(item)) && to.iter().all(|item| from.contains(item))
}

pub fn value(value: &Value) -> String {
    let text = if value.is_null() { "(none)".into() } else { value.to_string() };
    match text.char_indices().nth(VALUE_WIDTH) {
        Some((end, _)) => format!("{}... ({} characters)", &text[..end], text.chars().count()),
        None => text,
    }
}

fn shortfall(Shortfall { cloud, quota, needed, used, limit }: &Shortfall) -> String {
    format!("Quota too small on {cloud}: {quota} needs {needed} more, with {used} of {limit} in use")
}

pub fn totals(preview: &Preview) -> String {
    if preview.changes.is_empty()
        && (super::software::has_changes(&preview.software) || !preview.changed_outputs.is_empty())
    {
        return format!("Changes: only those above; {} resources unchanged.", preview.unchanged);
    }
    if preview.changes.is_empty() {
        return format!("No changes: {} unchanged.", preview.unchanged);
    }
    let parts = ACTIONS.iter().filter_map(|(action, verb)| {
        let number = preview.changes.iter().filter(|change| change.action == *action).count();
        (number > 0).then(|| format!("{number} to {verb}"))
    });
    format!("Changes: {}; {} unchanged.", parts.collect::<Vec<_>>().join(", "), preview.unchanged)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use shared_models::{Fate, Loss};

    use super::*;

    #[test]
    fn a_loss_names_its_attribute_and_a_list_shows_only_its_difference() {
        let attribute = |name: &str, from, to, impact| AttributeChange {
            name: name.into(),
            from,
            to,
            unknown: false,
            impact,
            forces_replacement: impact == Impact::LosesData,
            drifted: false,
        };
        let change = Change {
            path: "web".into(),
            kind: "server".into(),
            resource_id: Some("5e".into()),
            action: Action::Replace,
            impact: Impact::LosesData,
            reason: None,
            loses: Some("its disk".into()),
            losses: vec![Loss {
                path: "web".into(),
                kind: "server".into(),
                resource_id: "5e".into(),
                name: Some("shop-web".into()),
                fate: Fate::Deleted,
            }],
            attributes: vec![
                attribute("image", json!("a"), json!("b"), Impact::LosesData),
                attribute("ports", json!([1, 2]), json!([2, 3]), Impact::Harmless),
            ],
        };
        let expected = r#"! replace web (server): LOSES DATA
    image: "a" -> "b" (forces replacement, loses data)
    ports:
      - 1
      + 3
    loses its disk
    the server 5e (shop-web) is deleted"#;
        assert_eq!(list(&[change]), expected);
    }
}
