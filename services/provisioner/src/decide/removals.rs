//! Which records go, and in which way: deleted, snapshotted, retained or handed over.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use shared_models::Fate;
use topology::{Path, Presence, Removal};

use super::{Diff, Inputs, Options, PlannedRemoval, Purpose, kept, losses};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::{Health, driver};
use crate::ledger::{Key, Record};

/// The ids of the objects that a record's object stands on.
pub fn uses(record: &Record) -> impl Iterator<Item = &str> {
    let assigned = record.kind.spec().assigned.iter().filter_map(|name| record.details.observed.get(name));
    record.details.applied.values().chain(assigned).flat_map(texts_in)
}

/// The records that no diff keeps, each with the way in which it goes; and those of them that a repair holds back.
pub fn plan(
    inputs: &Inputs<'_>,
    diffs: &BTreeMap<Path, Diff>,
    options: &Options,
) -> (BTreeMap<Key, PlannedRemoval>, Vec<PlannedRemoval>) {
    let kept = kept(diffs);
    let mut removals = BTreeMap::new();
    for mut record in inputs.ledger.all().into_iter().filter(|record| !kept.contains_key(&record.key)) {
        let (removal, reason) = (policy(inputs, &record, options), record.details.retained_because.clone());
        if removal != Removal::Retain && is_still_named(inputs, diffs, &record) {
            continue;
        }
        if is_declared_inline(inputs, &kept, &record) {
            // Its row is dropped like that of anything borrowed, and the cloud is left as it is.
            Arc::make_mut(&mut record).borrowed = true;
        }
        removals.insert(
            record.key.clone(),
            PlannedRemoval { record, removal, reason, is_handed_over: false, losses: Vec::new() },
        );
    }
    let held_back = if options.purpose == Purpose::Repair { hold_back_data(inputs, &mut removals) } else { Vec::new() };
    retain_what_is_needed(inputs, &mut removals);
    hand_over_what_is_shared(inputs, &mut removals);
    (removals, held_back)
}

fn policy(inputs: &Inputs<'_>, record: &Record, options: &Options) -> Removal {
    let is_possible = |removal: &Removal| *removal != Removal::Snapshot || record.kind.spec().snapshots;
    match inputs.plan.topology.resources.get(&record.key.path).filter(|now| now.kind == record.kind) {
        _ if record.details.retained_because.is_some() => Removal::Retain,
        // There is nothing to keep of what never worked.
        _ if !record.details.was_ready => Removal::Delete,
        Some(now) if now.presence == Presence::Absent => Removal::Delete,
        Some(now) if now.presence == Presence::Managed => now.removal,
        _ => {
            let counts = |planned: &Removal| *planned == Removal::Retain || !record.details.is_policy_from_cloud;
            let planned = options.policies.get(&record.key.path).copied().filter(is_possible).filter(counts);
            planned.unwrap_or(record.details.removal)
        }
    }
}

/// Whether a resource that used to imply this part now names it by its id, as a server may its port. Deleting the part
/// would take it from under that resource, so it stays the provision's for as long as it is named.
fn is_still_named(inputs: &Inputs<'_>, diffs: &BTreeMap<Path, Diff>, part: &Record) -> bool {
    let Key { path, .. } = &part.key;
    let whole = path.rsplit_once('/').and_then(|(whole, _)| diffs.get(whole));
    let mut named = whole.into_iter().flat_map(|whole| whole.prepared.partial.values()).flat_map(texts_in);
    !inputs.plan.topology.resources.contains_key(path) && part.details.was_ready && named.any(|id| id == part.id())
}

/// Whether a resource that stays now has, as an attribute, the very relation that `record` stood for.
fn is_declared_inline(inputs: &Inputs<'_>, kept: &HashMap<&Key, &Diff>, record: &Record) -> bool {
    let Some(inline) = &record.kind.spec().inline else { return false };
    let applied = &record.details.applied;
    let parent = inputs.ledger.with_id(applied.text(inline.parent)).and_then(|parent| kept.get(&parent.key));
    parent.is_some_and(|parent| (inline.is_declared)(&parent.prepared.partial, applied))
}

/// Takes out whatever holds data, and all that it stands on.
fn hold_back_data(inputs: &Inputs<'_>, removals: &mut BTreeMap<Key, PlannedRemoval>) -> Vec<PlannedRemoval> {
    let mut pending: Vec<Key> =
        removals.values().filter(|it| it.record.holds_data()).map(|it| it.record.key.clone()).collect();
    let mut held_back = Vec::new();
    while let Some(key) = pending.pop() {
        let Some(mut it) = removals.remove(&key) else { continue };
        pending.extend(uses(&it.record).filter_map(|id| inputs.ledger.with_id(id)).map(|used| used.key.clone()));
        if it.record.holds_data() {
            it.removal = Removal::Delete;
            it.losses.push(losses::of(&inputs.ledger, &it.record, Fate::Deleted));
        }
        held_back.extend((!it.record.borrowed).then_some(it));
    }
    held_back
}

/// Deleting what a retained resource or a snapshot stands on would fail, or take that along.
fn retain_what_is_needed(inputs: &Inputs<'_>, removals: &mut BTreeMap<Key, PlannedRemoval>) {
    let holders = removals.values().filter(|it| it.removal != Removal::Delete);
    let mut holders: Vec<_> = holders.map(|it| (it.record.clone(), it.removal)).collect();
    let is_detaching = |it: &&PlannedRemoval| {
        it.record.kind.spec().host.is_some() && it.removal != Removal::Retain && !it.record.borrowed
    };
    let detached: BTreeSet<String> =
        removals.values().filter(is_detaching).flat_map(|it| uses(&it.record)).map(str::to_owned).collect();
    while let Some((holder, removal)) = holders.pop() {
        let path = &holder.key.path;
        // Only the cloud knows what was attached by hand, or before an adoption or a recovery.
        let cascade = driver(holder.kind).cascade().filter(|_| removal == Removal::Retain);
        let attached = cascade.map(|it| it.attached(&holder.details.observed)).unwrap_or_default();
        let held = attached.into_iter().filter(|id| !detached.contains(*id));
        for used in uses(&holder).chain(held).filter_map(|id| inputs.ledger.with_id(id)) {
            let (is_needed, reason) = if removal == Removal::Retain {
                (used.kind.spec().read_once.is_none(), format!("{path} is retained, and uses it"))
            } else {
                let base = driver(holder.kind).snapshot_rests_on(&holder.details.applied);
                (base == Some(used.kind), format!("the snapshot of {path} rests on it"))
            };
            if let Some(it) = removals.get_mut(&used.key).filter(|it| is_needed && it.removal != Removal::Retain) {
                (it.removal, it.reason) = (Removal::Retain, Some(reason));
                holders.push((used, Removal::Retain));
            }
        }
    }
}

fn hand_over_what_is_shared(inputs: &Inputs<'_>, removals: &mut BTreeMap<Key, PlannedRemoval>) {
    let staying: Vec<_> = inputs.sharers.iter().filter(|sharer| inputs.outlasts(sharer, removals)).collect();
    for sharer in staying {
        if let Some(it) = removals.get_mut(&sharer.of).filter(|it| it.removal != Removal::Retain) {
            (it.removal, it.is_handed_over) = (Removal::Retain, true);
        }
    }
}

/// The failed object that will not let go of this attachment, if that is on its way out too.
pub fn failed_host<'a>(
    inputs: &Inputs<'_>,
    removals: &'a BTreeMap<Key, PlannedRemoval>,
    attachment: &Record,
) -> Option<&'a PlannedRemoval> {
    let host = inputs.ledger.with_id(attachment.details.applied.given(attachment.kind.spec().host?)?)?;
    let has_failed = matches!(driver(host.kind).health(&host.details.observed), Health::Failed(_));
    removals.get(&host.key).filter(|it| has_failed && !it.record.borrowed)
}

/// Refuses the removals that the cloud is known to refuse.
pub fn check(inputs: &Inputs<'_>, removals: &BTreeMap<Key, PlannedRemoval>) -> Result<()> {
    for PlannedRemoval { record, removal, .. } in removals.values().filter(|it| !it.record.borrowed) {
        let path = &record.key.path;
        let obstacle = driver(record.kind).snapshot_obstacle(&record.details.observed);
        if let Some(obstacle) = obstacle.filter(|_| *removal == Removal::Snapshot) {
            return Err(Fault::refused(format!("{path}: its deletion policy is Snapshot, and {obstacle}")));
        }
        let host = failed_host(inputs, removals, record).filter(|host| host.removal == Removal::Retain);
        if let Some(host) = host.filter(|_| *removal != Removal::Retain) {
            return Err(Fault::refused(format!(
                "{path}: the cloud detaches nothing from {}, which has failed and is to be retained; \
                 mend it, or change its deletion policy",
                host.record.key.path
            )));
        }
    }
    Ok(())
}
