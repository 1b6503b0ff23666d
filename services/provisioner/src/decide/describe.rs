//! Puts a decision into the words of a preview.

use serde_json::Value;
use shared_models::{Action, AttributeChange, Change, Fate, Impact, Loss, ResourceState};
use topology::diff::Difference;
use topology::kind::Identity;
use topology::kind::Shape;
use topology::{Effect, HIDDEN, Kind, Removal};

use super::{Decision, Diff, PlannedRemoval, Step, replaced};
use super::{Inputs, losses};
use crate::kinds::{Health, driver};
use crate::ledger::Record;

/// The first of a change's losses, in a few words.
fn lost_data(losses: &[Loss]) -> Option<String> {
    let loss = losses.first()?;
    let data = Kind::named(&loss.kind)?.spec().data?;
    Some(if loss.fate >= Fate::Wiped { data.to_owned() } else { format!("the use of {data}") })
}

fn removal_impact(record: &Record, losses: &[Loss]) -> Impact {
    let is_unnoticed =
        record.borrowed || !record.details.was_ready || matches!(record.kind.identity(), Identity::Local);
    match losses {
        [_, ..] => Impact::LosesData,
        [] if is_unnoticed => Impact::Harmless,
        [] => Impact::Interrupting,
    }
}

fn shown(value: &Value, shape: &Shape, is_hidden: bool) -> Value {
    let mut value = value.clone();
    if let (Shape::Set(_), Value::Array(items)) = (shape, &mut value) {
        items.sort_by_cached_key(Value::to_string);
    }
    if is_hidden && !value.is_null() { HIDDEN.into() } else { value }
}

fn attribute(
    inputs: &Inputs<'_>,
    difference: &Difference,
    diff: &Diff,
    old: Option<&Record>,
    replacement: Impact,
) -> AttributeChange {
    let Difference { attribute, from, to, effect, drifted } = difference;
    let is_hidden = attribute.secret
        || diff.prepared.sensitive.contains(attribute.name)
        || old.is_some_and(|old| old.details.sensitive.contains(attribute.name))
        || inputs.ledger.with_secrets(|secrets| secrets.are_in(from) || to.iter().any(|to| secrets.are_in(to)));
    AttributeChange {
        name: attribute.name.to_owned(),
        from: shown(from, &attribute.shape, is_hidden),
        to: shown(to.as_ref().unwrap_or(&Value::Null), &attribute.shape, is_hidden),
        unknown: to.is_none(),
        impact: match effect {
            Effect::Ignored | Effect::InPlace => Impact::Harmless,
            Effect::Interrupts => Impact::Interrupting,
            Effect::Wipes => Impact::LosesData,
            Effect::Replaces => replacement,
        },
        forces_replacement: *effect == Effect::Replaces,
        drifted: *drifted,
    }
}

/// Every attribute of a resource that does not exist yet, as a difference from nothing.
fn from_nothing(kind: Kind, diff: &Diff) -> Vec<Difference> {
    let wanted = &diff.prepared.wanted;
    let set =
        kind.spec().attributes.iter().filter(|a| wanted.values.contains_key(a.name) || wanted.unknown.contains(a.name));
    set.map(|attribute| {
        let to = wanted.values.get(attribute.name).cloned();
        Difference { attribute, from: Value::Null, to, effect: Effect::InPlace, drifted: false }
    })
    .collect()
}

/// What a diff amounts to, if anything. `removed` is what is lost with a record that it replaces.
pub fn change(inputs: &Inputs<'_>, path: &str, kind: Kind, diff: &Diff, removed: &[Loss]) -> Option<Change> {
    let is_unsettled = |record: &Record| {
        record.state == ResourceState::Creating || driver(kind).health(&record.details.observed) == Health::Busy
    };
    let (action, old) = match &diff.step {
        Step::Create { replaces: None, .. } => (Action::Create, None),
        Step::Create { replaces: Some(old), .. } => (Action::Replace, Some(&**old)),
        Step::Converge(record) if !diff.differences.is_empty() => (Action::Update, Some(&**record)),
        Step::Converge(record) if !record.borrowed && is_unsettled(record) => (Action::Wait, None),
        Step::Adopt(_) => (Action::Adopt, None),
        Step::Borrow(Some(record)) if inputs.ledger.get(&record.key).is_some_and(|now| !now.borrowed) => {
            (Action::Retain, None)
        }
        Step::Converge(_) | Step::Borrow(_) | Step::Withhold(_) | Step::Nothing => return None,
    };
    let existing = old.or(diff.kept().map(|kept| &**kept));
    let base = old.filter(|_| action == Action::Replace).map_or(Impact::Harmless, |old| removal_impact(old, removed));
    let differences = if action == Action::Create { &from_nothing(kind, diff) } else { &diff.differences };
    let mut attributes: Vec<_> =
        differences.iter().map(|difference| attribute(inputs, difference, diff, existing, base)).collect();
    if action == Action::Replace {
        attributes.iter_mut().for_each(|attribute| attribute.impact = attribute.impact.min(base));
    }
    let impact = attributes.iter().map(|attribute| attribute.impact).fold(base, Impact::max);
    let is_wiped = action == Action::Update && impact == Impact::LosesData;
    let wiped = old.filter(|_| is_wiped).map(|old| losses::of(&inputs.ledger, old, Fate::Wiped));
    let losses: Vec<Loss> = removed.iter().cloned().chain(wiped).collect();
    Some(Change {
        path: path.to_owned(),
        kind: kind.spec().name.to_owned(),
        resource_id: existing.and_then(Record::shown_id).map(str::to_owned),
        action,
        impact,
        reason: diff.reason.as_ref().map(|reason| inputs.ledger.mask(reason)),
        loses: lost_data(&losses),
        losses,
        attributes,
    })
}

pub fn removal(
    inputs: &Inputs<'_>,
    PlannedRemoval { record, removal, reason, is_handed_over, losses }: &PlannedRemoval,
) -> Change {
    let is_retained = *removal == Removal::Retain;
    let has_successor = || inputs.ledger.generations(&record.key.path).len() > 1;
    let own_reason = match removal {
        _ if *is_handed_over => Some("another provision uses it, and becomes its owner"),
        Removal::Snapshot => Some("a snapshot is taken first"),
        _ if inputs.plan.topology.resources.contains_key(&record.key.path) && has_successor() => {
            Some("another generation of it serves")
        }
        _ => None,
    };
    Change {
        path: record.key.path.clone(),
        kind: record.kind.spec().name.to_owned(),
        resource_id: record.shown_id().map(str::to_owned),
        action: if is_retained { Action::Retain } else { Action::Delete },
        impact: if is_retained && losses.is_empty() { Impact::Harmless } else { removal_impact(record, losses) },
        reason: reason.clone().or(own_reason.map(str::to_owned)),
        loses: lost_data(losses),
        losses: losses.clone(),
        attributes: Vec::new(),
    }
}

/// The attributes that count only at creation, and differ from what a resource that stays was last declared with.
fn ignored_changes(kind: Kind, diff: &Diff) -> impl Iterator<Item = &'static str> {
    let ignored = kind.spec().attributes.iter().filter(|attribute| attribute.effect == Effect::Ignored);
    ignored.map(|attribute| attribute.name).filter(|name| {
        let Step::Converge(record) = &diff.step else { return false };
        let before = record.details.applied.get(*name);
        before.is_some() && before != diff.prepared.wanted.values.get(*name)
    })
}

/// The attributes of a resource that stays which are no longer declared, and which keep their value all the same.
fn kept_although_unset(kind: Kind, diff: &Diff) -> impl Iterator<Item = &'static str> {
    let kept = kind.spec().attributes.iter().filter(|attribute| attribute.is_kept_when_unset());
    kept.map(|attribute| attribute.name).filter(|name| {
        let (Step::Converge(record), wanted) = (&diff.step, &diff.prepared.wanted) else { return false };
        let is_declared = wanted.values.contains_key(*name) || wanted.unknown.contains(*name);
        !is_declared && record.details.applied.contains_key(*name) && !record.details.reclaimed
    })
}

/// Fills in a decision's changes and warnings.
pub fn summarise(inputs: &Inputs<'_>, decision: &mut Decision) {
    let Decision { graph, diffs, removals, changes, withheld, unchanged, warnings, .. } = decision;
    for path in &graph.order {
        let (diff, resource) = (&diffs[path], &inputs.plan.topology.resources[path]);
        let old = if let Step::Create { replaces: Some(old), .. } = &diff.step { removals.get(&old.key) } else { None };
        match change(inputs, path, resource.kind, diff, old.map_or(&[], |old| &old.losses)) {
            Some(change) => changes.push(change),
            None if diff.withheld.is_none() && diff.kept().is_some() => *unchanged += 1,
            None => withheld.extend(diff.withheld.clone()),
        }
        for name in ignored_changes(resource.kind, diff) {
            warnings.push(format!("{path}: `{name}` has changed, but counts only when a {} is built", resource.kind));
        }
        for name in kept_although_unset(resource.kind, diff) {
            warnings.push(format!(
                "{path}: `{name}` is no longer set, and keeps its value: the cloud chooses one only for a new {}. \
                 Set the value that you want, or replace it",
                resource.kind
            ));
        }
        warnings.extend(diff.prepared.warnings.iter().map(|warning| format!("{path}: {warning}")));
        if let Step::Converge(record) = &diff.step
            && record.holds_data()
            && record.details.removal != resource.removal
        {
            let (from, to) = (record.details.removal, resource.removal);
            warnings.push(format!("{path}: its deletion policy changes from {from:?} to {to:?}"));
        }
        if let Some(note) = resource.kind.spec().read_once.filter(|_| old.is_some() && !diff.changes("name")) {
            warnings.push(format!("{path}: {note}"));
        }
    }
    let replaced = replaced(diffs);
    let removed = removals.values().filter(|it| !it.record.borrowed && !replaced.contains(&it.record.key));
    changes.extend(removed.map(|it| removal(inputs, it)));
    warnings.iter_mut().for_each(|warning| *warning = inputs.ledger.mask(warning));
    warnings.dedup();
}
