//! Finds resources by their markers alone: those of a provision whose records were lost, and those of none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use openstack::Class;
use serde_json::Value;
use shared_models::{CloudId, Orphan, ResourceState};
use topology::{Context, Expr, Kind, Presence, Topology};

use super::World;
use super::prepare::{Subject, lookup_key, order};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::{Health, Identity, Scope, driver};
use crate::ledger::{Memory, Record};
use crate::marker::{Marker, Prefix, digest};
use crate::store::records;

/// An object that carries a marker.
pub struct Marked {
    pub cloud: CloudId,
    pub kind: Kind,
    pub marker: Marker,
    pub object: Value,
}

/// Every marked object that the credentials can see.
pub async fn marked(site: &Site) -> Result<Vec<Marked>> {
    let view = site.survey();
    let mut found = Vec::new();
    for kind in Kind::ALL.iter().copied() {
        match driver(kind).identity() {
            Identity::Marked(collection) if site.client.has(collection.api).await? => {}
            _ if kind == Kind::KeyPair => {}
            _ => continue,
        }
        let listed = match driver(kind).list(&view, Scope::Everywhere).await {
            // Only an administrator can list, or have made, Keystone's objects.
            Err(fault) if fault.class == Class::Denied => continue,
            listed => listed?,
        };
        let each = |object: &Value| {
            Some(Marked { cloud: site.cloud.id, kind, marker: driver(kind).marker(object)?, object: object.clone() })
        };
        found.extend(listed.iter().filter_map(each));
    }
    found.sort_by(|a, b| {
        (a.object.text("created_at"), a.object.text("id")).cmp(&(b.object.text("created_at"), b.object.text("id")))
    });
    Ok(found)
}

/// This installation's marked objects that no provision has a row for, or is still waiting for.
pub async fn orphans(site: &Site) -> Result<Vec<Orphan>> {
    let mut found = marked(site).await?;
    found.retain(|it| it.marker.prefix.is_of_installation(site.core.installation));
    let known =
        records::known(&site.core, site.cloud.id, &found.iter().map(|it| it.object.text("id")).collect::<Vec<_>>())
            .await?;
    let query =
        "SELECT prefix, path, generation FROM resources JOIN provisions ON id = provision_id WHERE resource_id IS NULL";
    let awaited: Vec<(Prefix, String, i32)> = sqlx::query_as(query).fetch_all(&site.core.db).await?;
    let awaited: BTreeSet<_> =
        awaited.iter().map(|(prefix, path, generation)| prefix.marker(path, generation.cast_unsigned())).collect();
    let known: BTreeSet<_> = known.iter().map(String::as_str).collect();
    found.retain(|it| !known.contains(it.object.text("id")) && !awaited.contains(&it.marker));
    let orphan = |Marked { kind, marker, object, .. }: Marked| Orphan {
        kind: kind.spec().name.to_owned(),
        resource_id: object.text("id").to_owned(),
        name: object.given("name").unwrap_or(object.text("floating_ip_address")).to_owned(),
        marker: marker.to_string(),
    };
    Ok(found.into_iter().map(orphan).collect())
}

/// The one prefix among `found` that a provision of this name could have had.
pub fn choose_prefix(found: &[Marked], name: &str, wanted: Option<&str>, taken: &[Prefix]) -> Result<Prefix> {
    let fits = |prefix: &&Prefix| {
        !taken.contains(prefix) && wanted.map_or(prefix.is_of_name(name), |it| it.starts_with(prefix.as_str()))
    };
    let prefixes: BTreeSet<_> = found.iter().map(|it| &it.marker.prefix).filter(fits).collect();
    match Vec::from_iter(prefixes)[..] {
        [prefix] => Ok(prefix.clone()),
        [] => Err(Fault::refused(format!(
            "the cloud has nothing that carries the marker of a lost provision named {name}"
        ))),
        ref several => {
            let several: Vec<_> = several.iter().map(|prefix| prefix.as_str()).collect();
            Err(Fault::refused(format!(
                "several provisions were named {name}; give one's marker: {}",
                several.join(", ")
            )))
        }
    }
}

/// The public key that the provision's machines were given, if its key pair is among `found`.
pub fn public_key(topology: &Topology, found: &[Marked]) -> Option<String> {
    let own = Expr::Context(Context::PublicKey);
    let paths = topology.resources.iter().filter(|(_, resource)| resource.attributes.get("public_key") == Some(&own));
    let hashes: Vec<_> = paths.map(|(path, _)| digest(path, 12)).collect();
    let pair = found.iter().find(|it| it.kind == Kind::KeyPair && hashes.contains(&it.marker.path))?;
    Some(pair.object.text("public_key").to_owned())
}

fn record(path: &str, generation: u32, Marked { cloud, kind, object, .. }: Marked) -> Record {
    let has_failed = matches!(driver(kind).health(&object), Health::Failed(_));
    Record {
        key: (path.to_owned(), generation),
        kind,
        cloud,
        id: Some(object.text("id").to_owned()),
        state: ResourceState::Ready,
        borrowed: false,
        depends_on: Vec::new(),
        // Whether it ever held data is not known, so it is assumed.
        memory: Memory { was_ready: !has_failed || kind.spec().data.is_some(), observed: object, ..Memory::default() },
    }
}

/// Fills the world's empty ledger from `found`, and says what could not be recovered.
pub async fn rebuild(world: &World<'_>, prefix: &Prefix, found: Vec<Marked>) -> Result<Vec<String>> {
    let graph = order(&world.plan.topology)?;
    let mut by_path: HashMap<String, Vec<Marked>> = HashMap::new();
    found.into_iter().for_each(|it| by_path.entry(it.marker.path.clone()).or_default().push(it));
    let mut lost = Vec::new();
    for path in &graph.order {
        let subject = Subject::new(world, &graph, path)?;
        let kind = subject.resource.kind;
        match subject.resource.presence {
            Presence::Managed => {}
            Presence::Absent => continue,
            Presence::Borrowed => {
                let object = subject.find_borrowed(&world.facts()).await.ok().flatten();
                let borrowed = object.map(|(_, object)| Marked {
                    cloud: subject.site.cloud.id,
                    kind,
                    marker: prefix.marker(path, 1),
                    object,
                });
                borrowed.into_iter().for_each(|it| world.ledger.put(Record { borrowed: true, ..record(path, 1, it) }));
                continue;
            }
        }
        let marked = by_path.get_mut(&digest(path, 12)).map(|all| all.extract_if(.., |it| it.kind == kind).collect());
        if let Some(note) = recover_one(&subject, prefix, marked.unwrap_or_default()).await? {
            lost.push(format!("{path}: {note}"));
        }
    }
    for stray in by_path.into_values().flatten() {
        let path = format!("unknown/{}", stray.object.text("id"));
        lost.push(format!("{path}: this {} is not in the template; the next apply or destroy deletes it", stray.kind));
        let mut record = record(&path, 1, stray);
        let used = texts_in(&record.memory.observed).into_iter().filter_map(|id| world.ledger.with_id(id));
        record.depends_on = used.filter(|used| used.kind < record.kind).map(|used| used.key.0.clone()).collect();
        world.ledger.put(record);
    }
    Ok(lost)
}

/// Records one declared resource, and says what is lost of it, if anything.
async fn recover_one(subject: &Subject<'_>, prefix: &Prefix, mut marked: Vec<Marked>) -> Result<Option<&'static str>> {
    let Subject { world, site, path, resource, .. } = *subject;
    let (kind, driver) = (resource.kind, driver(resource.kind));
    // It keeps the image that it was made from, whatever that image's name has come to mean.
    let made_from = marked
        .last()
        .and_then(|it| it.object["image"].given("id").or(it.object["volume_image_metadata"].given("image_id")));
    let named = resource.attributes.get("image").and_then(Expr::constant);
    let image = named.as_ref().and_then(Value::as_str).zip(made_from);
    let lookups = image.map(|(name, id)| (lookup_key("image", name), id.to_owned())).into_iter().collect();
    let (prepared, is_evaluated) = match subject.prepare(&world.facts(), &lookups).await {
        Err(fault) if matches!(fault.class, Class::NotFound | Class::Refused) => (Default::default(), false),
        prepared => (prepared?, true),
    };
    let values = &prepared.wanted.values;
    let unmarked = |object| Marked { cloud: site.cloud.id, kind, marker: prefix.marker(path, 1), object };
    let mut is_certain = true;
    match driver.identity() {
        Identity::Natural(id_of) if marked.is_empty() => {
            if let Some(id) = id_of(values) {
                marked.extend(driver.read(&site.glance(), &id).await?.map(unmarked));
            }
            // Without a marker, only a marked parent shows that it is ours.
            let mut parents = values.values().flat_map(texts_in).filter_map(|id| world.ledger.with_id(id));
            is_certain = parents.any(|parent| !parent.borrowed);
        }
        Identity::Local if kind == Kind::Value && prepared.wanted.unknown.is_empty() => {
            marked.push(unmarked(serde_json::json!({"id": subject.default_name(), "value": values.get("value")})));
        }
        Identity::Local => return Ok(Some("it lived in the database alone; a new one may replace whatever uses it")),
        Identity::Marked(_) | Identity::Natural(_) => {}
    }
    if marked.is_empty() {
        return Ok(Some("it is not in the cloud; the next apply creates it"));
    }
    // The newest generation serves, and of twins the oldest. The others are older records, which the next apply removes.
    marked.reverse();
    marked.sort_by_key(|it| it.marker.generation);
    let newest = marked.iter().map(|it| it.marker.generation).max().unwrap_or_default().max(marked.len() as u32);
    for (it, generation) in marked.into_iter().rev().zip((1..=newest).rev()) {
        let mut record = Record { borrowed: !is_certain, ..record(path, generation, it) };
        super::Run::remember(&mut record, subject, &prepared);
        world.ledger.put(record);
    }
    Ok(match kind {
        _ if !is_certain => Some("nothing shows that it was the provision's own, so it is borrowed"),
        Kind::KeyPair if !resource.attributes.contains_key("public_key") => Some("its private key is lost"),
        _ if !is_evaluated || !prepared.wanted.unknown.is_empty() => {
            Some("not all its attributes are known; look at the next plan with care")
        }
        _ => None,
    })
}

/// The ids of what a recovery found, by path.
pub fn recovered(records: &[Arc<Record>]) -> BTreeMap<String, String> {
    records.iter().map(|record| (record.key.0.clone(), record.id().to_owned())).collect()
}
