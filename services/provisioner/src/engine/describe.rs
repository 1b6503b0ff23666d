//! Puts a decision into the words of a preview.

use serde_json::Value;
use shared_models::{Action, AttributeChange, Change, Fate, Impact, Loss, ResourceState};
use topology::diff::Difference;
use topology::kind::Shape;
use topology::{Effect, HIDDEN, Kind, Removal};

use super::decide::{Decision, Going, Step, Verdict, replaced};
use super::{World, losses};
use crate::kinds::{Health, Identity, driver};
use crate::ledger::Record;

/// The first of a change's losses, in a few words.
fn lost_data(losses: &[Loss]) -> Option<String> {
    let loss = losses.first()?;
    let data = Kind::named(&loss.kind)?.spec().data?;
    Some(if loss.fate >= Fate::Wiped { data.to_owned() } else { format!("the use of {data}") })
}

fn removal_impact(record: &Record, losses: &[Loss]) -> Impact {
    let is_unnoticed =
        record.borrowed || !record.memory.was_ready || matches!(driver(record.kind).identity(), Identity::Local);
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
    world: &World<'_>,
    difference: &Difference,
    verdict: &Verdict,
    old: Option<&Record>,
    replacement: Impact,
) -> AttributeChange {
    let Difference { attribute, from, to, effect, drifted } = difference;
    let is_hidden = attribute.secret
        || verdict.prepared.sensitive.contains(attribute.name)
        || old.is_some_and(|old| old.memory.sensitive.contains(attribute.name))
        || world.ledger.with_secrets(|secrets| secrets.are_in(from) || to.iter().any(|to| secrets.are_in(to)));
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
fn from_nothing(kind: Kind, verdict: &Verdict) -> Vec<Difference> {
    let wanted = &verdict.prepared.wanted;
    let set =
        kind.spec().attributes.iter().filter(|a| wanted.values.contains_key(a.name) || wanted.unknown.contains(a.name));
    set.map(|attribute| {
        let to = wanted.values.get(attribute.name).cloned();
        Difference { attribute, from: Value::Null, to, effect: Effect::InPlace, drifted: false }
    })
    .collect()
}

/// What a verdict amounts to, if anything. `removed` is what is lost with a record that it replaces.
pub fn change(world: &World<'_>, path: &str, kind: Kind, verdict: &Verdict, removed: &[Loss]) -> Option<Change> {
    let is_unsettled = |record: &Record| {
        record.state == ResourceState::Creating || driver(kind).health(&record.memory.observed) == Health::Busy
    };
    let (action, old) = match &verdict.step {
        Step::Create { replaces: None, .. } => (Action::Create, None),
        Step::Create { replaces: Some(old), .. } => (Action::Replace, Some(&**old)),
        Step::Converge(record) if !verdict.differences.is_empty() => (Action::Update, Some(&**record)),
        Step::Converge(record) if !record.borrowed && is_unsettled(record) => (Action::Wait, None),
        Step::Adopt(_) => (Action::Adopt, None),
        Step::Borrow(Some(record)) if world.ledger.get(&record.key).is_some_and(|now| !now.borrowed) => {
            (Action::Retain, None)
        }
        Step::Converge(_) | Step::Borrow(_) | Step::Withhold(_) | Step::Nothing => return None,
    };
    let base = old.filter(|_| action == Action::Replace).map_or(Impact::Harmless, |old| removal_impact(old, removed));
    let differences = if action == Action::Create { &from_nothing(kind, verdict) } else { &verdict.differences };
    let mut attributes: Vec<_> =
        differences.iter().map(|difference| attribute(world, difference, verdict, old, base)).collect();
    if action == Action::Replace {
        attributes.iter_mut().for_each(|attribute| attribute.impact = attribute.impact.min(base));
    }
    let impact = attributes.iter().map(|attribute| attribute.impact).fold(base, Impact::max);
    let is_wiped = action == Action::Update && impact == Impact::LosesData;
    let wiped = old.filter(|_| is_wiped).map(|old| losses::of(&world.ledger, old, Fate::Wiped));
    let losses: Vec<Loss> = removed.iter().cloned().chain(wiped).collect();
    Some(Change {
        path: path.to_owned(),
        kind: kind.spec().name.to_owned(),
        resource_id: old.or(verdict.kept().map(|kept| &**kept)).and_then(Record::shown_id).map(str::to_owned),
        action,
        impact,
        reason: verdict.reason.as_ref().map(|reason| world.ledger.mask(reason)),
        loses: lost_data(&losses),
        losses,
        attributes,
    })
}

pub fn removal(world: &World<'_>, Going { record, removal, reason, is_handed_over, losses }: &Going) -> Change {
    let is_retained = *removal == Removal::Retain;
    let has_successor = || world.ledger.generations(&record.key.0).len() > 1;
    let own_reason = match removal {
        _ if *is_handed_over => Some("another provision uses it, and becomes its owner"),
        Removal::Snapshot => Some("a snapshot is taken first"),
        _ if world.plan.topology.resources.contains_key(&record.key.0) && has_successor() => {
            Some("another generation of it serves")
        }
        _ => None,
    };
    Change {
        path: record.key.0.clone(),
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
fn changed_in_vain(kind: Kind, verdict: &Verdict) -> impl Iterator<Item = &'static str> {
    let ignored = kind.spec().attributes.iter().filter(|attribute| attribute.effect == Effect::Ignored);
    ignored.map(|attribute| attribute.name).filter(|name| {
        let Step::Converge(record) = &verdict.step else { return false };
        let before = record.memory.applied.get(*name);
        before.is_some() && before != verdict.prepared.wanted.values.get(*name)
    })
}

/// Fills in a decision's changes and warnings.
pub fn summarise(world: &World<'_>, decision: &mut Decision) {
    let Decision { graph, verdicts, going, changes, withheld, unchanged, warnings, .. } = decision;
    for path in &graph.order {
        let (verdict, resource) = (&verdicts[path], &world.plan.topology.resources[path]);
        let old = if let Step::Create { replaces: Some(old), .. } = &verdict.step { going.get(&old.key) } else { None };
        match change(world, path, resource.kind, verdict, old.map_or(&[], |old| &old.losses)) {
            Some(change) => changes.push(change),
            None if verdict.withheld.is_none() && verdict.kept().is_some() => *unchanged += 1,
            None => withheld.extend(verdict.withheld.clone()),
        }
        for name in changed_in_vain(resource.kind, verdict) {
            warnings.push(format!("{path}: `{name}` has changed, but counts only when a {} is built", resource.kind));
        }
        warnings.extend(verdict.prepared.warnings.iter().map(|warning| format!("{path}: {warning}")));
        if old.is_some() && resource.kind == Kind::KeyPair && !verdict.changes("name") {
            warnings.push(format!("{path}: servers that exist keep the key that they booted with"));
        }
    }
    let replaced = replaced(verdicts);
    let removed = going.values().filter(|it| !it.record.borrowed && !replaced.contains(&it.record.key));
    changes.extend(removed.map(|it| removal(world, it)));
    warnings.iter_mut().for_each(|warning| *warning = world.ledger.mask(warning));
    warnings.dedup();
}
