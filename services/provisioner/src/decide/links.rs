//! What a removal does to the links between a provision's objects and those that are not its own.

use std::collections::BTreeMap;

use shared_models::{Fate, Loss};
use topology::{Path, Removal};

use super::{Diff, Inputs, PlannedRemoval, Step};
use crate::fault::Result;
use crate::json::{Fields, texts_in};
use crate::kinds::driver;
use crate::kinds::links::{attached, naming};
use crate::ledger::Key;

fn is_deleted(it: &PlannedRemoval) -> bool {
    !it.record.borrowed && it.removal != Removal::Retain
}

/// Refuses to delete an object along with which the cloud would end another provision's link to it.
pub fn check(inputs: &Inputs<'_>, removals: &BTreeMap<Key, PlannedRemoval>) -> Result<()> {
    let mut deleted = removals.values().filter(|it| is_deleted(it) && it.record.id.is_some()).map(|it| &it.record);
    deleted.try_for_each(|record| driver(record.kind).check_links(inputs.cloud_of(record), record))
}

/// The volumes of others that leave service, as another takes their place on a server. A plain detach is none.
pub fn swapped(
    inputs: &Inputs<'_>,
    diffs: &BTreeMap<Path, Diff>,
    removals: &BTreeMap<Key, PlannedRemoval>,
) -> Vec<(Key, Loss)> {
    let kinds = || diffs.iter().map(|(path, diff)| (inputs.plan.topology.resources[path].kind, diff));
    let of_kind = |wanted| kinds().filter(move |(kind, _)| *kind == wanted).map(|(_, diff)| diff);
    let is_created = |diff: &&Diff| matches!(diff.step, Step::Create { .. });
    let is_still_attached = |id: &str| {
        let staying = kinds().filter(|(kind, _)| driver(*kind).mounts().is_some()).map(|(_, diff)| diff);
        staying.flat_map(|diff| diff.prepared.partial.values()).flat_map(texts_in).any(|text| text == id)
    };
    let mut losses = Vec::new();
    for (key, PlannedRemoval { record, .. }) in
        removals.iter().filter(|(_, it)| is_deleted(it) && it.record.details.was_ready)
    {
        let Some(mounts) = driver(record.kind).mounts() else { continue };
        let (applied, successor) = (&record.details.applied, diffs.get(&key.path).filter(is_created));
        let displaced: Vec<&str> = if let Some((machine, mounted)) = mounts.ends {
            let is_on_its_server = |diff: &Diff| diff.prepared.partial.get(machine) == applied.get(machine);
            let has_successor = successor.is_some() || of_kind(record.kind).filter(is_created).any(is_on_its_server);
            applied.given(mounted).filter(|_| has_successor).into_iter().collect()
        } else {
            let is_declared_again = |name: &String| {
                let wanted = successor.map(|diff| &diff.prepared.wanted);
                wanted.is_some_and(|it| it.unknown.contains(name.as_str()) || !it.values.items(name).is_empty())
            };
            attached(record).into_iter().filter(|id| naming(record, id).is_some_and(is_declared_again)).collect()
        };
        for id in displaced {
            let is_listed = removals[key].losses.iter().any(|loss| loss.resource_id == id);
            if inputs.ledger.with_id(id).is_none_or(|it| it.borrowed) && !is_listed && !is_still_attached(id) {
                let (path, kind) = (key.path.clone(), mounts.kind.spec().name.to_owned());
                losses.push((
                    key.clone(),
                    Loss { path, kind, resource_id: id.to_owned(), name: None, fate: Fate::Retained },
                ));
            }
        }
    }
    losses
}
