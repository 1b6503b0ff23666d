//! Compares the changes that are about to be made with those that were previewed.

use std::collections::HashMap;

use shared_models::{Action, AttributeChange, Change};

/// The changes among `now` that the `approved` ones do not cover, in words.
///
/// Less than was previewed is always covered. `is_resumed` says that part of the preview may have been carried out,
/// so that what is left of a change need not look like the change did.
pub fn unapproved_changes(approved: &[Change], now: &[Change], is_resumed: bool) -> Vec<String> {
    let mut by_path: HashMap<&str, Vec<&Change>> = HashMap::new();
    approved.iter().for_each(|change| by_path.entry(&change.path).or_default().push(change));
    let is_covered = |change: &&Change| {
        change.action == Action::Wait
            || by_path.get(change.path.as_str()).into_iter().flatten().any(|seen| covers(seen, change, is_resumed))
    };
    now.iter().filter(|change| !is_covered(change)).map(words).collect()
}

fn covers(seen: &Change, now: &Change, is_resumed: bool) -> bool {
    if now.loses.is_some() && seen.loses.is_none() {
        return false;
    }
    let same_target = |now: &AttributeChange, seen: &AttributeChange| seen.unknown || now.unknown || seen.to == now.to;
    let counterpart = |now: &AttributeChange| seen.attributes.iter().find(|seen| seen.name == now.name);
    match (seen.action, now.action) {
        (Action::Retain, action) => action == Action::Retain,
        // Another provision has come to share it.
        (Action::Delete, Action::Retain) => true,
        _ if is_resumed => true,
        (Action::Create | Action::Replace, Action::Create | Action::Replace) => {
            now.attributes.iter().all(|now| counterpart(now).is_none_or(|seen| same_target(now, seen)))
        }
        (Action::Update | Action::Adopt, Action::Update | Action::Adopt) => now
            .attributes
            .iter()
            .all(|now| counterpart(now).is_some_and(|seen| seen.from == now.from && same_target(now, seen))),
        // What was on its way has arrived, or has failed, since.
        (Action::Create | Action::Replace | Action::Wait, _) => true,
        (seen, now) => seen == now,
    }
}

fn words(change: &Change) -> String {
    let verb = format!("{:?}", change.action).to_lowercase();
    let names: Vec<_> = change.attributes.iter().map(|attribute| attribute.name.as_str()).collect();
    let detail = match &change.reason {
        Some(reason) => format!(" ({reason})"),
        None if names.is_empty() => String::new(),
        None => format!(" ({})", names.join(", ")),
    };
    format!("{verb} {}{detail}", change.path)
}

#[cfg(test)]
mod tests {
    use shared_models::Impact;

    use super::*;

    fn change(action: Action, attribute: Option<(&str, &str)>, loses: bool) -> Change {
        let attributes = attribute.into_iter().map(|(name, from)| AttributeChange {
            name: name.into(),
            from: from.into(),
            to: "wanted".into(),
            unknown: false,
            impact: Impact::Harmless,
            forces_replacement: false,
            drifted: false,
        });
        let (impact, loses) =
            if loses { (Impact::LosesData, Some("its disks".into())) } else { (Impact::Harmless, None) };
        Change {
            path: "web".into(),
            kind: "server".into(),
            resource_id: None,
            losses: Vec::new(),
            action,
            impact,
            reason: None,
            loses,
            attributes: attributes.collect(),
        }
    }

    #[test]
    fn an_update_covers_only_the_attributes_and_values_that_it_showed() {
        let seen = [change(Action::Update, Some(("name", "old")), false)];
        assert!(unapproved_changes(&seen, &seen, false).is_empty());
        assert!(unapproved_changes(&seen, &[], false).is_empty());
        assert_eq!(
            unapproved_changes(&seen, &[change(Action::Update, Some(("tags", "x")), false)], false),
            ["update web (tags)"]
        );
        assert_eq!(
            unapproved_changes(&seen, &[change(Action::Update, Some(("name", "other")), false)], false),
            ["update web (name)"]
        );
        assert_eq!(unapproved_changes(&[], &seen, true), ["update web (name)"]);
    }

    #[test]
    fn a_loss_of_data_is_covered_only_by_one_that_was_shown_even_after_a_crash() {
        let loss = [change(Action::Delete, None, true)];
        assert_eq!(unapproved_changes(&[change(Action::Create, None, false)], &loss, true), ["delete web"]);
        assert!(unapproved_changes(&[change(Action::Replace, None, true)], &loss, true).is_empty());
    }
}
