//! Finds resources by their markers alone: those of a provision whose records were lost, and those of none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use openstack::Class;
use serde_json::Value;
use shared_models::{Orphan, OrphanList};
use topology::kind::Identity;
use topology::{Context, Expr, Kind, Presence, Topology};

use super::World;
pub use super::reclaim::Marked;
use super::reclaim::link;
use crate::cloud::Site;
use crate::decide::Purpose;
use crate::decide::prepare::{Declaration, dependency_graph, lookup_key};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::{Scope, driver};
use crate::ledger::{Key, Record};
use crate::marker::{Prefix, path_hash};
use crate::store::{ownership, records};

/// Every marked object that the credentials can see and that no provision has on record, the oldest first; and a
/// warning for each kind that they may not list.
pub async fn unrecorded(site: &Site) -> Result<(Vec<Marked>, Vec<String>)> {
    let view = site.bulk_view();
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    for kind in Kind::ALL.iter().copied() {
        let Some(collection) = kind.spec().collection() else { continue };
        if collection.marker.is_none() || !site.services.contains(&collection.service) {
            continue;
        }
        let listed = match driver(kind).list(&view, Scope::Everywhere).await {
            // Credentials that lack the role to list these cannot have made one either.
            Err(fault) if fault.class == Class::Denied && collection.service.needs_a_role() => continue,
            // The cloud lacks the extension, and so has none of them.
            Err(fault) if fault.class == Class::NotFound => continue,
            Err(fault) if fault.class == Class::Denied => {
                warnings.push(format!("the list is incomplete: these credentials may not list {kind}s: {fault}"));
                continue;
            }
            listed => listed?,
        };
        let marked: Vec<_> = listed.iter().filter_map(|object| Some((object, driver(kind).marker(object)?))).collect();
        let ids: Vec<_> = marked.iter().map(|(object, _)| object.text("id")).collect();
        let known = ownership::known(&site.core, site.cloud.id, kind, &ids).await?;
        for (object, marker) in marked.into_iter().filter(|(object, _)| !known.contains(object.text("id"))) {
            found.push(Marked { cloud: site.cloud.id, kind, marker, object: object.clone() });
        }
    }
    let age = |it: &Marked| {
        (
            it.object.given("created_at").or(it.object.given("created")).map(str::to_owned),
            it.object.text("id").to_owned(),
        )
    };
    found.sort_by_cached_key(age);
    Ok((found, warnings))
}

/// This installation's marked objects that no provision has on record, or is still waiting for.
pub async fn orphans(site: &Site) -> Result<OrphanList> {
    let (mut found, warnings) = unrecorded(site).await?;
    let awaited = records::awaited_markers(&site.core).await?;
    found.retain(|it| it.marker.prefix.is_of_installation(site.core.installation) && !awaited.contains(&it.marker));
    let orphan = |Marked { kind, marker, object, .. }: Marked| Orphan {
        kind: kind.spec().name.to_owned(),
        resource_id: object.text("id").to_owned(),
        name: object.text(kind.spec().collection().and_then(|it| it.named_by).unwrap_or("name")).to_owned(),
        marker: marker.to_string(),
    };
    Ok(OrphanList { items: found.into_iter().map(orphan).collect(), next: None, warnings })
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
    let hashes: Vec<_> = paths.map(|(path, _)| path_hash(path)).collect();
    let pair = found.iter().find(|it| it.object.given("public_key").is_some() && hashes.contains(&it.marker.path))?;
    Some(pair.object.text("public_key").to_owned())
}

/// Fills the world's empty ledger from `found`, and says what could not be recovered.
pub async fn rebuild(world: &World<'_>, prefix: &Prefix, found: Vec<Marked>) -> Result<Vec<String>> {
    let graph = dependency_graph(&world.plan.topology)?;
    let mut by_path: HashMap<String, Vec<Marked>> = HashMap::new();
    found.into_iter().for_each(|it| by_path.entry(it.marker.path.clone()).or_default().push(it));
    // What could not be given a new marker when it was moved still has that of its old path.
    for (old, path) in former_paths(&world.plan.topology) {
        let marked = by_path.remove(&path_hash(&old)).unwrap_or_default();
        by_path.entry(path_hash(path)).or_default().extend(marked);
    }
    let mut lost = Vec::new();
    for path in &graph.order {
        let declaration = Declaration::new(world, &graph, path)?;
        let kind = declaration.resource.kind;
        match declaration.resource.presence {
            Presence::Managed => {}
            Presence::Absent => continue,
            Presence::Borrowed => {
                let found = world.with_facts(|| declaration.find_borrowed(&world.actual_values())).await.ok().flatten();
                found.into_iter().for_each(|found| world.ledger.put(declaration.borrowed_record(found)));
                continue;
            }
        }
        let marked = by_path.get_mut(&path_hash(path)).map(|all| all.extract_if(.., |it| it.kind == kind).collect());
        if let Some(note) = recover_one(world, &declaration, prefix, marked.unwrap_or_default()).await? {
            lost.push(format!("{path}: {note}"));
        }
    }
    let mut strays = Vec::new();
    for mut stray in by_path.into_values().flatten() {
        let (key, kind) = (Key::new(stray.unknown_path(), 1), stray.kind);
        lost.push(format!("{}: this {kind} is not in the template; the next apply or destroy removes it", key.path));
        driver(kind).enrich(&world.sites[&stray.cloud].view(), &mut stray.object, &Default::default()).await?;
        world.ledger.put(stray.into_record(key.clone()));
        strays.push(key);
    }
    link(&world.ledger, &strays);
    Ok(lost)
}

/// The paths that the topology's moves say its resources have had, each with the present one.
fn former_paths(topology: &Topology) -> Vec<(String, &String)> {
    let backwards = topology.moves.iter().map(|(old, new)| (new.clone(), old.clone())).collect();
    let mut former = Vec::new();
    for path in topology.resources.keys() {
        let earlier = topology::moves::destinations(&backwards, path);
        former.extend(earlier.filter(|old| !topology.resources.contains_key(old)).map(|old| (old, path)));
    }
    former
}

/// Records one declared resource, and says what is lost of it, if anything.
async fn recover_one(
    world: &World<'_>,
    declaration: &Declaration<'_>,
    prefix: &Prefix,
    mut marked: Vec<Marked>,
) -> Result<Option<&'static str>> {
    let Declaration { path, resource, .. } = *declaration;
    let site = world.site_for(resource)?;
    let (kind, driver) = (resource.kind, driver(resource.kind));
    // It keeps the image that it was made from, whatever that image's name has come to mean.
    let made_from = marked.last().and_then(|it| driver.source_image(&it.object));
    let named = resource.attributes.get("image").and_then(Expr::constant);
    let image = named.as_ref().and_then(Value::as_str).zip(made_from);
    let lookups = image.map(|(name, id)| (lookup_key("image", name), id.to_owned())).into_iter().collect();
    let (prepared, is_evaluated) =
        match world.with_facts(|| declaration.prepare(&world.actual_values(), &lookups)).await {
            Err(fault) if matches!(fault.class, Class::NotFound | Class::Refused) => (Default::default(), false),
            prepared => (prepared?, true),
        };
    let values = &prepared.wanted.values;
    let unmarked = |object| Marked { cloud: site.cloud.id, kind, marker: prefix.marker(path, 1), object };
    let mut is_certain = true;
    match kind.identity() {
        Identity::Natural if marked.is_empty() => {
            if let Some(id) = kind.spec().natural_id(values) {
                marked.extend(driver.read(&site.view(), &id).await?.map(unmarked));
            }
            // Without a marker, only a marked parent shows that it is ours.
            let mut parents = values.values().flat_map(texts_in).filter_map(|id| world.ledger.with_id(id));
            is_certain = parents.any(|parent| !parent.borrowed);
            for it in &marked {
                is_certain &= !ownership::is_owned(&world.app.core, it.cloud, kind, it.object.text("id")).await?;
            }
        }
        Identity::Local => match driver.derive(values, &declaration.default_name()) {
            Some(object) if prepared.wanted.unknown.is_empty() => marked.push(unmarked(object)),
            _ => return Ok(Some("it lived in the database alone; a new one may replace whatever uses it")),
        },
        Identity::Marked | Identity::Natural => {}
    }
    if marked.is_empty() {
        return Ok(Some("it is not in the cloud; the next apply creates it"));
    }
    // The next apply chooses among several generations, and asks before it removes one that holds data.
    marked.sort_by_key(|it| it.marker.serial);
    for (it, generation) in marked.into_iter().zip(1..) {
        let mut record = Record { borrowed: !is_certain, ..it.into_record(Key::new(path, generation)) };
        super::Run::note_declaration(&mut record, declaration, &prepared, Purpose::Apply);
        world.ledger.put(record);
    }
    Ok(if !is_certain {
        Some("nothing shows that it was the provision's own, so it is borrowed")
    } else if !is_evaluated || !prepared.wanted.unknown.is_empty() {
        Some("not all its attributes are known; look at the next plan with care")
    } else if !driver.generate(site, values)?.is_empty() {
        Some("its private key is lost")
    } else {
        None
    })
}

/// The ids of what a recovery found, by path.
pub fn recovered(records: &[Arc<Record>]) -> BTreeMap<String, String> {
    records.iter().map(|record| (record.key.path.clone(), record.shown_id().unwrap_or_default().to_owned())).collect()
}
