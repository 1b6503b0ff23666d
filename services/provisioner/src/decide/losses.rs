//! Works out whose data a decision destroys or takes out of service, from what the cloud reports.

use std::collections::{BTreeMap, HashSet};

use shared_models::{Fate, Loss};
use topology::{Kind, Path, Removal};

use super::Inputs;
use super::{Diff, Options, PlannedRemoval, Purpose, Step};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::driver;
use crate::ledger::{Key, Ledger, Record};
use crate::marker::digest;

/// The id by which a loss names a record's object. A secret one has a stand-in, which is not computed from it.
pub fn id_of(record: &Record) -> String {
    match record.has_secret_id() {
        true => format!("hidden-{}", digest(&format!("{} {}", record.key.path, record.serial()), 12)),
        false => record.id().to_owned(),
    }
}

/// The loss of a record's object.
pub fn of(ledger: &Ledger, record: &Record, fate: Fate) -> Loss {
    Loss {
        path: record.key.path.clone(),
        kind: record.kind.spec().name.to_owned(),
        resource_id: id_of(record),
        name: record.details.observed.given("name").map(|name| ledger.mask(name)),
        fate,
    }
}

/// What becomes of the data in an object that is removed in this way.
pub fn fate(removal: Removal) -> Fate {
    match removal {
        Removal::Delete => Fate::Deleted,
        Removal::Snapshot => Fate::Snapshotted,
        Removal::Retain => Fate::Retained,
    }
}

pub fn cannot_spare(kind: Kind, other_kind: Kind, other: &str) -> Fault {
    Fault::refused(format!(
        "the cloud would delete the {other_kind} {other} along with this {kind}, and is too old to be told otherwise; \
         detach the {other_kind}, or retain the {kind} too"
    ))
}

/// Fills in the losses of all that goes, and returns warnings about what is kept from going along.
pub fn assess(
    inputs: &Inputs<'_>,
    diffs: &BTreeMap<Path, Diff>,
    removals: &mut BTreeMap<Key, PlannedRemoval>,
    options: &Options,
) -> Result<Vec<String>> {
    let service = RetainedUsage::of(inputs, diffs, removals);
    let (mut losses, mut warnings) = (Vec::new(), Vec::new());
    for (key, it) in removals.iter().filter(|(_, it)| !it.record.borrowed && !it.is_handed_over) {
        if it.record.holds_data() && (it.removal != Removal::Retain || service.ends_for(&it.record)) {
            losses.push((key.clone(), of(&inputs.ledger, &it.record, fate(it.removal))));
        }
        if it.removal == Removal::Retain {
            continue;
        }
        let (path, kind, cloud) = (&key.path, it.record.kind, inputs.cloud_of(&it.record));
        let Some(cascade) = driver(kind).cascade() else { continue };
        for id in cascade.ids(&it.record.details.observed) {
            let own = inputs.ledger.with_id(id);
            let own_removal = own.as_ref().filter(|own| !own.borrowed).and_then(|own| removals.get(&own.key));
            if own_removal.is_some_and(|own| own.removal == Removal::Delete) {
                continue;
            }
            let is_wanted = own.is_some()
                || diffs.values().any(|diff| mentions(diff, id))
                || cloud.ownership(cascade.kind(), id)?.is_known;
            if !is_wanted && matches!(options.purpose, Purpose::Apply | Purpose::Destroy) {
                let kind = cascade.kind().spec().name.to_owned();
                let loss =
                    Loss { path: path.clone(), kind, resource_id: id.to_owned(), name: None, fate: Fate::Deleted };
                losses.push((key.clone(), loss));
            } else if cloud.can_spare(kind)? {
                let other_kind = cascade.kind();
                warnings.push(format!("{path}: the {other_kind} {id} is set to go with this {kind}, but will be kept"));
            } else {
                return Err(cannot_spare(kind, cascade.kind(), id).about(path));
            }
        }
    }
    for (key, loss) in losses {
        removals.entry(key).and_modify(|it| it.losses.push(loss));
    }
    Ok(warnings)
}

fn mentions(diff: &Diff, id: &str) -> bool {
    diff.prepared.partial.values().flat_map(texts_in).any(|text| text == id)
}

/// The ways in which a decision ends the use of an object that it retains.
struct RetainedUsage<'a> {
    diffs: &'a BTreeMap<Path, Diff>,
    /// The kinds of which a new, empty one is made.
    created: HashSet<Kind>,
    /// The objects that something is detached from: by the removal of an attachment, or of the server that maps them.
    detached: HashSet<String>,
}

impl<'a> RetainedUsage<'a> {
    fn of(inputs: &Inputs<'_>, diffs: &'a BTreeMap<Path, Diff>, removals: &BTreeMap<Key, PlannedRemoval>) -> Self {
        let creates = diffs.iter().filter(|(_, diff)| matches!(diff.step, Step::Create { replaces: None, .. }));
        let created = creates.map(|(path, _)| inputs.plan.topology.resources[path].kind).collect();
        let mut detached = HashSet::new();
        for PlannedRemoval { record, .. } in
            removals.values().filter(|it| it.removal != Removal::Retain && !it.record.borrowed)
        {
            let host = record.kind.spec().host.and_then(|name| record.details.applied.given(name));
            let attached = driver(record.kind).cascade().map(|cascade| cascade.attached(&record.details.observed));
            detached.extend(attached.into_iter().flatten().map(str::to_owned));
            if host.is_some() {
                let used = record.details.applied.values().flat_map(texts_in);
                detached.extend(used.filter(|id| Some(*id) != host).map(str::to_owned));
            }
        }
        Self { diffs, created, detached }
    }

    /// False for a plain hand-off, in which the object goes on exactly as it was and only stops being managed. Making
    /// another of its kind in the same apply may be a rename, which replaces it under another path.
    fn ends_for(&self, retained: &Record) -> bool {
        self.diffs.get(&retained.key.path).is_some_and(|diff| !matches!(diff.step, Step::Nothing))
            || self.created.contains(&retained.kind)
            || self.detached.contains(retained.id())
    }
}
