//! Brings the ledger up to what the cloud holds now: one list for each kind, and a read by id for what it lacks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::Value;
use shared_models::{CloudId, ResourceState};
use topology::Kind;
use topology::kind::Identity;

use super::World;
use crate::cloud::View;
use crate::decide::Missing;
use crate::fault::Result;
use crate::json::{Fields, texts_in};
use crate::kinds::{Scope, driver};
use crate::ledger::Record;
use crate::marker::Marker;

/// Updates the records' objects, and takes out and returns those records that have none.
pub async fn refresh(world: &World<'_>, views: &BTreeMap<CloudId, View<'_>>) -> Result<Missing> {
    let mut groups: BTreeMap<(CloudId, Kind, Scope), Vec<Arc<Record>>> = BTreeMap::new();
    for record in world.ledger.all() {
        let scope = Scope::of(world.site_of(&record), &record.details.applied);
        groups.entry((record.cloud, record.kind, scope)).or_default().push(record);
    }
    let reads = groups.iter().map(|((cloud, kind, scope), records)| read_group(&views[cloud], *kind, *scope, records));
    let objects = try_join_all(reads).await?;

    let found: Vec<_> = groups.values().flatten().zip(objects.into_iter().flatten()).collect();
    let taken = found.iter().filter(|(record, object)| object.iter().any(|it| is_taken_over(world, record, it)));
    let taken: HashSet<&str> = taken.map(|(record, _)| record.id()).collect();
    // A relation has no marker to tell by, and goes with the objects that it joins.
    let joins_taken = |record: &Record| {
        matches!(record.kind.identity(), Identity::Natural)
            && record.details.applied.values().flat_map(texts_in).any(|id| taken.contains(id))
    };
    let mut missing = Missing::default();
    for (record, object) in found {
        let is_taken = !taken.is_empty() && (taken.contains(record.id()) || joins_taken(record));
        let mut record = Record::clone(record);
        let is_namesake =
            |it: &Value| !record.borrowed && driver(record.kind).is_namesake(it, &record.details.observed);
        if let Some(object) = object.filter(|it| !is_taken && !is_namesake(it)) {
            record.id = record.id.or_else(|| object.given("id").map(str::to_owned));
            // It may have come up, and been put to use, since we last waited for it.
            record.details.was_ready |= driver(record.kind).has_been_ready(&object);
            record.details.observed = object;
            world.ledger.put(record);
        } else {
            world.ledger.remove(&record.key);
            missing.taken_over.extend(is_taken.then(|| record.key.clone()));
            missing.gone.insert(record.key.clone(), record);
        }
    }
    Ok(missing)
}

/// Whether another provision has put its marker on a record's object since we last saw it.
fn is_taken_over(world: &World<'_>, record: &Record, object: &Value) -> bool {
    let driver = driver(record.kind);
    let Some(marker) = driver.marker(object).filter(|_| !record.borrowed) else { return false };
    // An object that is being adopted still has its last owner's marker, and one that cannot be edited keeps it.
    record.state != ResourceState::Creating
        && Some(&marker.prefix) != world.site_of(record).prefix.as_ref()
        && driver.marker(&record.details.observed) != Some(marker)
}

/// The objects that carry each marker, the oldest first.
pub fn by_marker(kind: Kind, objects: &[Value]) -> BTreeMap<Marker, Vec<&Value>> {
    let mut found: BTreeMap<Marker, Vec<&Value>> = BTreeMap::new();
    for object in objects {
        if let Some(marker) = driver(kind).marker(object) {
            found.entry(marker).or_default().push(object);
        }
    }
    for twins in found.values_mut() {
        twins.sort_by_key(|object| (object.given("created_at").or(object.given("created")), object.text("id")));
    }
    found
}

/// Whether a lost reply's object is searched for. Tests switch this off to show that they notice.
fn searches(view: &View<'_>) -> bool {
    view.settings.search_markers
}

/// Looks for the object of a create whose reply did not come.
pub async fn search(view: &View<'_>, record: &Record) -> Result<Option<Value>> {
    let scope = Scope::of(view, &record.details.applied);
    let found = read_group(view, record.kind, scope, &[Arc::new(record.clone())]).await?.pop().flatten();
    Ok(found.map(Arc::unwrap_or_clone))
}

/// Each record's object. One that has not changed stays shared with the record.
async fn read_group(
    view: &View<'_>,
    kind: Kind,
    scope: Scope,
    records: &[Arc<Record>],
) -> Result<Vec<Option<Arc<Value>>>> {
    let driver = driver(kind);
    let listed = match kind.identity() {
        Identity::Local => {
            return Ok(records
                .iter()
                .map(|record| record.id.as_ref().map(|_| record.details.observed.clone()))
                .collect());
        }
        Identity::Marked if records.iter().any(|record| !record.borrowed) => driver.list(view, scope).await?,
        Identity::Marked | Identity::Natural => Arc::default(),
    };
    let by_id: HashMap<&str, &Value> = listed.iter().map(|object| (object.text("id"), object)).collect();
    let is_searching = searches(view) && records.iter().any(|record| record.id.is_none());
    let marked = if is_searching { by_marker(kind, &listed) } else { BTreeMap::new() };
    let (by_id, marked) = (&by_id, &marked);
    try_join_all(records.iter().map(|record| async move {
        let object = match &record.id {
            Some(id) => match by_id.get(id.as_str()) {
                Some(object) => Some((*object).clone()),
                None => driver.read(view, id).await?,
            },
            None => {
                let marker = view.prefix.as_ref().map(|prefix| record.marker(prefix));
                marker.and_then(|marker| marked.get(&marker)).map(|twins| twins[0].clone())
            }
        };
        let (applied, generated) = (&record.details.applied, &record.details.generated);
        let is_ours = |object: &Value| record.borrowed || driver.is_made_from(object, applied, generated);
        let Some(mut object) = object.filter(is_ours) else { return Ok(None) };
        driver.enrich(view, &mut object, applied).await?;
        let known = &record.details.observed;
        Ok(Some(if **known == object { known.clone() } else { Arc::new(object) }))
    }))
    .await
}
