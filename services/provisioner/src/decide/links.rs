//! What a removal does to the links between a provision's objects and those that are not its own.

use std::collections::BTreeMap;

use shared_models::{Fate, Loss};
use topology::{Kind, Path, Removal};

use super::{Diff, Inputs, PlannedRemoval, Step};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::driver;
use crate::ledger::{Key, Record};

fn is_deleted(it: &PlannedRemoval) -> bool {
    !it.record.borrowed && it.removal != Removal::Retain
}

/// The attribute with which a record names an object.
fn naming<'a>(record: &'a Record, id: &str) -> Option<&'a String> {
    record.details.applied.iter().find(|(_, value)| texts_in(value).contains(&id)).map(|(name, _)| name)
}

fn attached(record: &Record) -> Vec<&str> {
    driver(record.kind).cascade().map(|cascade| cascade.attached(&record.details.observed)).unwrap_or_default()
}

/// Refuses to delete a server or a port along with which the cloud would end another provision's link to it.
pub fn check(inputs: &Inputs<'_>, removals: &BTreeMap<Key, PlannedRemoval>) -> Result<()> {
    let deleted = removals.values().filter(|it| is_deleted(it)).map(|it| &it.record);
    for record in deleted.filter(|record| matches!(record.kind, Kind::Server | Kind::Port) && record.id.is_some()) {
        let (cloud, id) = (inputs.cloud_of(record), record.id());
        let refuse = |link: String| {
            Err(Fault::refused(format!("{}: another provision has {link} it; undo that there first", record.key.path)))
        };
        for volume in attached(record).into_iter().filter(|volume| naming(record, volume).is_none()) {
            let attachment = format!("{id}:{volume}");
            let is_ours = inputs.ledger.with_id(&attachment).is_some()
                || inputs.ledger.with_id(volume).is_some_and(|it| !it.borrowed);
            if !is_ours && cloud.ownership(Kind::VolumeAttachment, &attachment)?.is_owned {
                return refuse(format!("attached the volume {volume} to"));
            }
        }
        for address in cloud.bound_by_others()?.iter() {
            let port = address.text("port_id");
            // A port that a server was given outlives it.
            let goes_along = address["port_details"]["device_id"] == id && naming(record, port).is_none();
            if port == id || goes_along {
                return refuse(format!("bound the floating address {} to", address.text("id")));
            }
        }
    }
    Ok(())
}

/// The volumes of others that leave service, as another takes their place on a server. A plain detach is none.
pub fn swapped(
    inputs: &Inputs<'_>,
    diffs: &BTreeMap<Path, Diff>,
    removals: &BTreeMap<Key, PlannedRemoval>,
) -> Vec<(Key, Loss)> {
    let of_kind = |kind| {
        diffs.iter().filter(move |(path, _)| inputs.plan.topology.resources[*path].kind == kind).map(|(_, diff)| diff)
    };
    let is_created = |diff: &&Diff| matches!(diff.step, Step::Create { .. });
    let is_still_attached = |id: &str| {
        let staying = of_kind(Kind::VolumeAttachment).chain(of_kind(Kind::Server));
        staying.flat_map(|diff| diff.prepared.partial.values()).flat_map(texts_in).any(|text| text == id)
    };
    let mut losses = Vec::new();
    for (key, PlannedRemoval { record, .. }) in
        removals.iter().filter(|(_, it)| is_deleted(it) && it.record.details.was_ready)
    {
        let (applied, successor) = (&record.details.applied, diffs.get(&key.path).filter(is_created));
        let displaced: Vec<&str> = if record.kind == Kind::VolumeAttachment {
            let is_on_its_server = |diff: &Diff| diff.prepared.partial.get("server_id") == applied.get("server_id");
            let has_successor = successor.is_some() || of_kind(record.kind).filter(is_created).any(is_on_its_server);
            applied.given("volume_id").filter(|_| has_successor).into_iter().collect()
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
                let (path, kind) = (key.path.clone(), Kind::Volume.spec().name.to_owned());
                losses.push((
                    key.clone(),
                    Loss { path, kind, resource_id: id.to_owned(), name: None, fate: Fate::Retained },
                ));
            }
        }
    }
    losses
}
