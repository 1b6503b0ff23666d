//! Takes back the objects that carry a provision's marker and have no row, as after the database was restored from a
//! backup. Without this, an apply would make empty twins of them and a destroy would leave them behind.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use futures::future::join_all;
use serde_json::Value;
use shared_models::{CloudId, ResourceState};
use topology::kind::{Collection, Identity, MarkerPlace, Service, Values};
use topology::{Kind, Path, Presence, Removal, Topology};

use super::World;
use crate::cloud::View;
use crate::fault::Result;
use crate::json::{Fields, texts_in};
use crate::kinds::{Health, Scope, driver};
use crate::ledger::{Details, Key, Ledger, Record};
use crate::marker::{Marker, Prefix, path_hash};
use crate::store::ownership;

/// What the path of a marked object starts with when no declared path fits its marker.
const UNKNOWN: &str = "unknown/";

/// An object that carries a marker.
pub struct Marked {
    pub cloud: CloudId,
    pub kind: Kind,
    pub marker: Marker,
    pub object: Value,
}

impl Marked {
    pub fn unknown_path(&self) -> Path {
        format!("{UNKNOWN}{}", self.object.text("id"))
    }

    /// Its record, which says of how it was made only what the object shows: the other objects that it stands on.
    pub fn into_record(self, key: Key) -> Record {
        let Self { cloud, kind, marker, object } = self;
        let refers = |attribute: &&topology::kind::Attribute| {
            !attribute.shape.references_mut(&mut object[attribute.name].clone()).is_empty()
        };
        let references: Vec<_> = kind.spec().attributes.iter().filter(refers).map(|attribute| attribute.name).collect();
        let has_failed = matches!(driver(kind).health(&object), Health::Failed(_));
        let removal = driver(kind).noted_policy(&object).unwrap_or_default();
        Record {
            key,
            kind,
            cloud,
            id: Some(object.text("id").to_owned()),
            state: ResourceState::Ready,
            borrowed: false,
            depends_on: Vec::new(),
            details: Details {
                applied: object.pick(&references),
                // Whether it ever held data is not known, so it is assumed.
                was_ready: !has_failed || kind.spec().data.is_some(),
                serial: Some(marker.serial),
                reclaimed: true,
                removal,
                is_policy_from_cloud: removal != Removal::Delete,
                observed: object.into(),
                ..Details::default()
            },
        }
    }
}

/// Makes each of these records depend on the records that its object stands on.
pub fn link(ledger: &Ledger, keys: &[Key]) {
    for record in keys.iter().filter_map(|key| ledger.get(key)) {
        let used = record.details.applied.values().flat_map(texts_in).filter_map(|id| ledger.with_id(id));
        let paths: BTreeSet<_> =
            used.map(|used| used.key.path.clone()).filter(|path| *path != record.key.path).collect();
        ledger.put(Record { depends_on: paths.into_iter().collect(), ..Record::clone(&record) });
    }
}

/// Where to look.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// The topology whose paths the markers are matched with.
    pub declared: &'a Topology,
    /// Also the kinds that neither it nor the rows have. A destroy has no later chance to find them.
    pub is_destroy: bool,
}

/// What was taken back. The records are in the ledger, and are yet to be stored.
#[derive(Default)]
pub struct Reclaimed {
    pub keys: Vec<Key>,
    /// Rows under an unknown path whose own path is declared now, with their old and new keys.
    pub renamed: Vec<(Key, Key)>,
    pub warnings: Vec<String>,
}

/// The objects with the provision's prefix, and warnings about the kinds that could not be listed.
pub async fn list_marked(
    world: &World<'_>,
    views: &BTreeMap<CloudId, View<'_>>,
    prefix: &Prefix,
    search: Search<'_>,
) -> Result<(Vec<Marked>, Vec<String>)> {
    let mut expected = BTreeSet::new();
    for record in world.ledger.all().iter().filter(|record| !record.borrowed) {
        expected.insert((record.cloud, record.kind, Scope::of(world.site_of(record), &record.details.applied)));
    }
    for resource in search.declared.resources.values().filter(|resource| resource.presence == Presence::Managed) {
        expected.extend(world.site_for(resource).map(|site| (site.cloud.id, resource.kind, Scope::Project)));
    }
    // A backup is restored while the services are stopped. Until the first apply after a start, the rows may therefore
    // lack even a kind that they never had.
    let may_be_restored = match world.provision.filter(|_| !search.is_destroy) {
        Some(provision) => !provision.was_applied_within(&world.app.core, world.app.started.elapsed()).await?,
        None => false,
    };
    let mut lists = BTreeSet::new();
    for (cloud, view) in views {
        for kind in Kind::ALL.iter().copied() {
            let is_marked = kind.identity() == Identity::Marked;
            let has_marker = |it: &&Collection| is_marked || it.marker == Some(MarkerPlace::Field);
            let Some(collection) = kind.spec().collection().filter(has_marker) else { continue };
            // Only an administrator can list Keystone's objects, so they are looked for only where they are expected.
            let is_searched_anyway = search.is_destroy && collection.service != Service::Identity
                || may_be_restored && kind.spec().data.is_some();
            for scope in [Scope::Project, Scope::Everywhere] {
                let list = (*cloud, kind, scope);
                let is_wanted = expected.contains(&list) || is_searched_anyway && scope == Scope::Project;
                if is_wanted && view.services.contains(&collection.service) {
                    lists.insert(list);
                }
            }
        }
    }
    let listed = join_all(lists.iter().map(|(cloud, kind, scope)| driver(*kind).list(&views[cloud], *scope))).await;
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    for (list @ (cloud, kind, _), objects) in lists.into_iter().zip(listed) {
        let objects = match objects {
            Ok(objects) => objects,
            // The cloud lacks the extension, and so has none of them.
            Err(fault) if fault.class == openstack::Class::NotFound => continue,
            Err(fault)
                if fault.class == openstack::Class::Denied && !expected.contains(&list) && needs_a_role(kind) =>
            {
                continue;
            }
            Err(fault) if fault.class == openstack::Class::Denied || !expected.contains(&list) => {
                warnings
                    .push(format!("could not look for {kind}s that are this provision's and not on record: {fault}"));
                continue;
            }
            Err(fault) => return Err(fault),
        };
        for object in objects.iter().filter(|object| !world.ledger.has_known(object.text("id"))) {
            if let Some(marker) = driver(kind).marker(object).filter(|marker| marker.prefix == *prefix) {
                found.push(Marked { cloud, kind, marker, object: object.clone() });
            }
        }
    }
    Ok((found, warnings))
}

/// Credentials that lack the role to list such a kind cannot have made one either.
fn needs_a_role(kind: Kind) -> bool {
    kind.spec().collection().is_some_and(|collection| collection.service.needs_a_role())
}

/// Puts into the ledger those of `found` that nothing on record accounts for.
pub async fn reclaim(
    world: &World<'_>,
    views: &BTreeMap<CloudId, View<'_>>,
    found: Vec<Marked>,
    search: Search<'_>,
) -> Result<Reclaimed> {
    let mut strays = unaccounted(world, found).await?;
    let misplaced: Vec<_> = world.ledger.all().into_iter().filter(|it| it.key.path.starts_with(UNKNOWN)).collect();
    let mut reclaimed = Reclaimed::default();
    if strays.is_empty() && misplaced.is_empty() {
        return Ok(reclaimed);
    }
    let declared = search.declared.resources.iter().filter(|(_, resource)| resource.presence == Presence::Managed);
    let recorded = world.stored.values().map(|record| (&record.key.path, record.kind, record.details.removal));
    let paths: HashMap<_, _> = recorded
        .chain(declared.map(|(path, resource)| (path, resource.kind, resource.removal)))
        .map(|(path, kind, removal)| ((path_hash(path), kind), (path, removal)))
        .collect();
    let next_key = |path: &Path| {
        let newest = world.ledger.generations(path).first().map_or(0, |record| record.key.generation);
        Key::new(path, world.next_generation(path).max(newest + 1))
    };

    for record in misplaced {
        let Some(marker) = driver(record.kind).marker(&record.details.observed) else { continue };
        let Some((path, removal)) = paths.get(&(marker.path, record.kind)) else { continue };
        let details =
            Details { serial: Some(marker.serial), reclaimed: true, removal: *removal, ..record.details.clone() };
        let key = next_key(path);
        world.ledger.remove(&record.key);
        world.ledger.put(Record { key: key.clone(), details, ..Record::clone(&record) });
        reclaimed.renamed.push((record.key.clone(), key.clone()));
        reclaimed.keys.push(key);
    }
    strays.sort_by_key(|stray| stray.marker.serial);
    for mut stray in strays {
        let (kind, id) = (stray.kind, stray.object.text("id").to_owned());
        let place = paths.get(&(stray.marker.path.clone(), kind));
        if !stray.marker.has_clock_serial() {
            if let Some((path, _)) = place.filter(|(path, _)| world.ledger.generations(path).is_empty()) {
                reclaimed.warnings.push(format!(
                    "{path}: the {kind} {id} carries its marker, but may have been retained; adopt it to use it again"
                ));
            }
            continue;
        }
        let path = place.map_or_else(|| stray.unknown_path(), |(path, _)| (*path).clone());
        driver(kind).enrich(&views[&stray.cloud], &mut stray.object, &Values::new()).await?;
        supersede_unmarked(&world.ledger, &path);
        let mut record = stray.into_record(next_key(&path));
        if let Some((_, removal)) = place.filter(|_| record.details.removal == Removal::Delete) {
            record.details.removal = *removal;
        }
        reclaimed.warnings.push(format!("{path}: the {kind} {id} was not on record, and is taken back by its marker"));
        reclaimed.keys.push(record.key.clone());
        world.ledger.put(record);
    }
    if search.is_destroy {
        reclaimed.keys.extend(reclaim_relations(world));
    }
    link(&world.ledger, &reclaimed.keys);
    Ok(reclaimed)
}

/// Leaves out what has a row or was retained; a second object with a row's marker, which may be somebody's copy; and
/// what a request that we gave up on may have made, which is the sweeper's.
async fn unaccounted(world: &World<'_>, found: Vec<Marked>) -> Result<Vec<Marked>> {
    let Some(provision) = world.provision.filter(|_| !found.is_empty()) else { return Ok(Vec::new()) };
    let of_rows = world.stored.values().map(|record| record.marker(&provision.prefix));
    let taken: BTreeSet<Marker> = world.tombstones.iter().map(|it| it.marker.clone()).chain(of_rows).collect();
    let (mut seen, mut strays) = (HashSet::new(), Vec::new());
    for it in found {
        let id = it.object.text("id");
        let is_new = !world.ledger.has_known(id) && !taken.contains(&it.marker) && seen.insert(id.to_owned());
        if is_new && ownership::known(&world.app.core, it.cloud, it.kind, &[id]).await?.is_empty() {
            strays.push(it);
        }
    }
    Ok(strays)
}

/// A generation that has lost its marker was retained when the one that is taken back replaced it.
fn supersede_unmarked(ledger: &Ledger, path: &str) {
    for record in ledger.generations(path) {
        if driver(record.kind).marker(&record.details.observed).is_none() {
            ledger.put(Record {
                details: Details { superseded: true, ..record.details.clone() },
                ..Record::clone(&record)
            });
        }
    }
}

/// Records the relations that tie a reclaimed object to others of ours, which would otherwise keep both from going.
fn reclaim_relations(world: &World<'_>) -> Vec<Key> {
    let mut keys = Vec::new();
    for parent in world.ledger.all().iter().filter(|record| !record.borrowed) {
        for (kind, values) in driver(parent.kind).unrecorded_relations(&world.ledger, &parent.details.observed) {
            let ends: Vec<_> = values.values().flat_map(texts_in).map(|id| world.ledger.with_id(id)).collect();
            let is_ours = ends.iter().all(|end| end.as_ref().is_some_and(|end| !end.borrowed))
                && ends.iter().flatten().any(|end| end.details.reclaimed);
            let Some(id) = kind.spec().natural_id(&values).filter(|_| is_ours) else { continue };
            let mut object = Value::from(values.clone());
            object["id"] = id.as_str().into();
            let details = Details { applied: values, observed: object.into(), was_ready: true, ..Details::default() };
            let key = Key::new(format!("{UNKNOWN}{id}"), 1);
            keys.push(key.clone());
            world.ledger.put(Record { key, kind, id: Some(id), details, ..Record::clone(parent) });
        }
    }
    keys
}
