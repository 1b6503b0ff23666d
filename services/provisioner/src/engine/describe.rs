//! Puts a decision into the words of a preview.

use serde_json::Value;
use shared_models::{Action, AttributeChange, Change, Impact, ResourceState};
use topology::diff::Difference;
use topology::kind::Shape;
use topology::{Effect, HIDDEN, Kind, Removal};

use super::World;
use super::decide::{Decision, Going, Step, Verdict, replaced};
use crate::kinds::{Health, Identity, driver};
use crate::ledger::Record;

/// The data that removing a record in this way destroys.
pub fn loss(record: &Record, removal: Removal) -> Option<&'static str> {
    record.kind.spec().data.filter(|_| removal == Removal::Delete && record.memory.was_ready && !record.borrowed)
}

fn removal_impact(record: &Record, removal: Removal) -> Impact {
    let is_unnoticed =
        record.borrowed || !record.memory.was_ready || matches!(driver(record.kind).identity(), Identity::Local);
    match loss(record, removal) {
        Some(_) => Impact::LosesData,
        None if is_unnoticed => Impact::Harmless,
        None => Impact::Interrupting,
    }
}

fn shown(value: &Value, shape: &Shape, is_hidden: bool) -> Value {
    let mut value = value.clone();
    if let (Shape::Set(_), Value::Array(items)) = (shape, &mut value) {
        items.sort_by_cached_key(Value::to_string);
    }
    if is_hidden && !value.is_null() { HIDDEN.into() } else { value }
}

fn attribute(difference: &Difference, verdict: &Verdict, old: Option<&Record>, replacement: Impact) -> AttributeChange {
    let Difference { attribute, from, to, effect, drifted } = difference;
    let is_hidden = attribute.secret
        || verdict.prepared.sensitive.contains(attribute.name)
        || old.is_some_and(|old| old.memory.sensitive.contains(attribute.name));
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

/// What a verdict amounts to, if anything. `removal` is how a record that it replaces goes.
pub fn change(world: &World<'_>, path: &str, kind: Kind, verdict: &Verdict, removal: Removal) -> Option<Change> {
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
    let base = old.filter(|_| action == Action::Replace).map_or(Impact::Harmless, |old| removal_impact(old, removal));
    let differences = if action == Action::Create { &from_nothing(kind, verdict) } else { &verdict.differences };
    let mut attributes: Vec<_> =
        differences.iter().map(|difference| attribute(difference, verdict, old, base)).collect();
    if action == Action::Replace {
        attributes.iter_mut().for_each(|attribute| attribute.impact = attribute.impact.min(base));
    }
    let impact = attributes.iter().map(|attribute| attribute.impact).fold(base, Impact::max);
    let data = old.map_or(kind, |old| old.kind).spec().data;
    let loses = data.filter(|_| impact == Impact::LosesData).map(str::to_owned);
    Some(Change {
        path: path.to_owned(),
        kind: kind.spec().name.to_owned(),
        action,
        impact,
        reason: verdict.reason.clone(),
        loses,
        attributes,
    })
}

fn removal(Going { record, removal, reason }: &Going) -> Change {
    let is_retained = *removal == Removal::Retain;
    let snapshot = (*removal == Removal::Snapshot).then(|| "a snapshot is taken first".to_owned());
    Change {
        path: record.key.0.clone(),
        kind: record.kind.spec().name.to_owned(),
        action: if is_retained { Action::Retain } else { Action::Delete },
        impact: if is_retained { Impact::Harmless } else { removal_impact(record, *removal) },
        reason: reason.clone().or(snapshot),
        loses: loss(record, *removal).map(str::to_owned),
        attributes: Vec::new(),
    }
}

/// Fills in a decision's changes and warnings.
pub fn summarise(world: &World<'_>, decision: &mut Decision) {
    let Decision { graph, verdicts, going, changes, withheld, unchanged, warnings, .. } = decision;
    for path in &graph.order {
        let (verdict, resource) = (&verdicts[path], &world.plan.topology.resources[path]);
        let old = if let Step::Create { replaces: Some(old), .. } = &verdict.step { going.get(&old.key) } else { None };
        match change(world, path, resource.kind, verdict, old.map_or(resource.removal, |old| old.removal)) {
            Some(change) => changes.push(change),
            None if verdict.withheld.is_none() && verdict.kept().is_some() => *unchanged += 1,
            None => withheld.extend(verdict.withheld.clone()),
        }
        warnings.extend(verdict.prepared.warnings.iter().map(|warning| format!("{path}: {warning}")));
        if old.is_some() && resource.kind == Kind::KeyPair && !verdict.changes("name") {
            warnings.push(format!("{path}: servers that exist keep the key that they booted with"));
        }
    }
    let replaced = replaced(verdicts);
    changes.extend(going.values().filter(|it| !it.record.borrowed && !replaced.contains(&it.record.key)).map(removal));
    warnings.dedup();
}
