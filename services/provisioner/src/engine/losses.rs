//! Works out whose data a decision destroys or takes out of service, from what the cloud reports.

use std::collections::{BTreeMap, HashSet};

use shared_models::{Fate, Loss};
use topology::{Kind, Path, Removal};

use super::World;
use super::decide::{Going, Options, Purpose, Step, Verdict};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::{Identity, driver};
use crate::ledger::{Key, Ledger, Record};
use crate::store::ownership;

/// The loss of a record's object.
pub fn of(ledger: &Ledger, record: &Record, fate: Fate) -> Loss {
    Loss {
        path: record.key.0.clone(),
        kind: record.kind.spec().name.to_owned(),
        resource_id: record.id().to_owned(),
        name: record.memory.observed.given("name").map(|name| ledger.mask(name)),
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
pub async fn assess(
    world: &World<'_>,
    verdicts: &BTreeMap<Path, Verdict>,
    going: &mut BTreeMap<Key, Going>,
    options: &Options,
) -> Result<Vec<String>> {
    let service = Service::of(world, verdicts, going);
    let (mut losses, mut warnings) = (Vec::new(), Vec::new());
    for (key, it) in going.iter().filter(|(_, it)| !it.record.borrowed && !it.is_handed_over) {
        if it.record.holds_data() && (it.removal != Removal::Retain || service.ends_for(&it.record)) {
            losses.push((key.clone(), of(&world.ledger, &it.record, fate(it.removal))));
        }
        if it.removal == Removal::Retain {
            continue;
        }
        let (path, kind, site) = (&key.0, it.record.kind, world.site_of(&it.record));
        let Some(cascade) = driver(kind).cascade() else { continue };
        for id in cascade.ids(&it.record.memory.observed) {
            let own = world.ledger.with_id(id);
            let own_removal = own.as_ref().filter(|own| !own.borrowed).and_then(|own| going.get(&own.key));
            if own_removal.is_some_and(|own| own.removal == Removal::Delete) {
                continue;
            }
            let is_wanted = own.is_some()
                || verdicts.values().any(|verdict| mentions(verdict, id))
                || !ownership::known(&world.app.core, site.cloud.id, cascade.kind(), &[id]).await?.is_empty();
            if !is_wanted && matches!(options.purpose, Purpose::Apply | Purpose::Destroy) {
                let kind = cascade.kind().spec().name.to_owned();
                let loss =
                    Loss { path: path.clone(), kind, resource_id: id.to_owned(), name: None, fate: Fate::Deleted };
                losses.push((key.clone(), loss));
            } else if cascade.can_spare(site).await? {
                let other_kind = cascade.kind();
                warnings.push(format!("{path}: the {other_kind} {id} is set to go with this {kind}, but will be kept"));
            } else {
                return Err(cannot_spare(kind, cascade.kind(), id).about(path));
            }
        }
    }
    for (key, loss) in losses {
        going.entry(key).and_modify(|it| it.losses.push(loss));
    }
    Ok(warnings)
}

fn mentions(verdict: &Verdict, id: &str) -> bool {
    verdict.prepared.partial.values().flat_map(texts_in).any(|text| text == id)
}

/// The ways in which a decision ends the use of an object that it retains.
struct Service<'a> {
    verdicts: &'a BTreeMap<Path, Verdict>,
    /// The kinds of which a new, empty one is made.
    created: HashSet<Kind>,
    /// The objects that something is detached from: by the removal of an attachment, or of the server that maps them.
    detached: HashSet<String>,
}

impl<'a> Service<'a> {
    fn of(world: &World<'_>, verdicts: &'a BTreeMap<Path, Verdict>, going: &BTreeMap<Key, Going>) -> Self {
        let creates =
            verdicts.iter().filter(|(_, verdict)| matches!(verdict.step, Step::Create { replaces: None, .. }));
        let created = creates.map(|(path, _)| world.plan.topology.resources[path].kind).collect();
        let mut detached = HashSet::new();
        for Going { record, .. } in going.values().filter(|it| it.removal != Removal::Retain && !it.record.borrowed) {
            let driver = driver(record.kind);
            let host = driver.host(&record.memory.applied);
            let is_attachment = host.is_some() && matches!(driver.identity(), Identity::Natural(_));
            if is_attachment || driver.cascade().is_some() {
                // The cloud also knows what was attached by hand, or before an adoption.
                let attached = driver.cascade().map(|it| it.attached(&record.memory.observed)).unwrap_or_default();
                let used = record.memory.applied.values().flat_map(texts_in).chain(attached);
                detached.extend(used.filter(|id| Some(*id) != host).map(str::to_owned));
            }
        }
        Self { verdicts, created, detached }
    }

    /// False for a plain hand-off, in which the object goes on exactly as it was and only stops being managed. Making
    /// another of its kind in the same apply may be a rename, which replaces it under another path.
    fn ends_for(&self, retained: &Record) -> bool {
        self.verdicts.get(&retained.key.0).is_some_and(|verdict| !matches!(verdict.step, Step::Nothing))
            || self.created.contains(&retained.kind)
            || self.detached.contains(retained.id())
    }
}
