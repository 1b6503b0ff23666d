//! Refuses the values that the cloud is known to refuse, so that no apply stops halfway on one.

mod addresses;

use shared_models::CatalogEntry;
use topology::{Kind, Resource};

use super::draft::{Draft, plain_text, stated, whole};
use super::site::{hint, listing};
use super::zones::zone_of;

/// What Nova takes of a name, or of a key or a value in metadata.
const LONGEST_TEXT: usize = 255;

/// The faults of the resource at a path.
type Check = fn(&Draft, &str, &Resource) -> Vec<String>;

pub fn check(draft: &mut Draft) {
    resolve_subnet_pools(draft);
    let checks: [(Kind, Check); 6] = [
        (Kind::KeyPair, key_pair),
        (Kind::Server, server),
        (Kind::Volume, volume),
        (Kind::Subnet, addresses::subnet),
        (Kind::Port, addresses::port),
        (Kind::FloatingIp, addresses::floating_ip),
    ];
    for (kind, faults) in checks {
        for path in draft.managed(kind) {
            for fault in faults(draft, &path, &draft.topology.resources[&path]) {
                report(draft, &path, &fault);
            }
        }
    }
    addresses::check_routes(draft);
    addresses::warn_of_missing_name_servers(draft);
}

/// The cloud may have retired what a resource was made with, and the resource is none the worse for that.
fn report(draft: &mut Draft, path: &str, fault: &str) {
    let origin = draft.origin(path);
    if draft.previous.existing.contains(path) {
        draft.notes.warn(origin.as_ref(), format!("`{path}` exists, but could not be made again: {fault}"));
    } else {
        draft.notes.error(origin.as_ref(), format!("`{path}`: {fault}"));
    }
}

/// An attribute that is known now and may be shown.
fn text(resource: &Resource, attribute: &str) -> Option<String> {
    stated(resource, attribute).and_then(plain_text)
}

/// The id of the one entry with this id or name.
fn find<'e>(entries: &'e [CatalogEntry], cloud: &str, noun: &str, reference: &str) -> Result<&'e str, String> {
    let by_name = || entries.iter().filter(|entry| entry.name == reference).collect();
    let found: Vec<_> = entries.iter().find(|entry| entry.id == reference).map_or_else(by_name, |entry| vec![entry]);
    match found[..] {
        [entry] => Ok(&entry.id),
        [] => {
            let hint = hint(reference, entries.iter().map(|entry| &entry.name));
            Err(format!("`{cloud}` has no {noun} `{reference}`{hint}"))
        }
        _ => {
            let ids = listing(found.iter().map(|entry| &entry.id));
            Err(format!("`{cloud}` has several {noun}s called `{reference}`; give one's id: {ids}"))
        }
    }
}

/// Neutron takes a subnet pool only by its id.
fn resolve_subnet_pools(draft: &mut Draft) {
    for path in draft.managed(Kind::Subnet) {
        let site = draft.site_of(&path);
        let reference = text(&draft.topology.resources[&path], "subnetpool_id");
        // This one asks an outside router for a range, and is in no list.
        let reference = reference.filter(|reference| reference != "prefix_delegation");
        let Some(reference) = reference else { continue };
        let is_id = reference.len() == 36 && reference.chars().all(|it| it.is_ascii_hexdigit() || it == '-');
        let found = match &site.catalog.subnet_pools {
            Some(pools) => find(pools, &site.name, "subnet pool", &reference),
            None if is_id => continue,
            None => Err(format!("the subnet pools of `{}` could not be read; give the pool's id", site.name)),
        };
        match found {
            Ok(id) => draft.set(&path, "subnetpool_id", id),
            Err(fault) if is_id => report(draft, &path, &fault),
            // Left as it is, the name would count as another pool, and replace a subnet that exists.
            Err(fault) => draft.notes.error(draft.origin(&path).as_ref(), format!("`{path}`: {fault}")),
        }
    }
}

fn key_pair(_: &Draft, _: &str, key_pair: &Resource) -> Vec<String> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || " _-".contains(character);
    let name = stated(key_pair, "name").and_then(|name| name.constant()?.as_str().map(str::to_owned));
    let is_refused = name.is_some_and(|name| name.len() > LONGEST_TEXT || !name.chars().all(is_allowed));
    let rule = format!("a key pair's name is up to {LONGEST_TEXT} letters, digits, spaces, `_` and `-`");
    let shown = text(key_pair, "name").map(|name| format!(", and `{name}` is not")).unwrap_or_default();
    Vec::from_iter(is_refused.then(|| rule + &shown))
}

fn server(draft: &Draft, path: &str, server: &Resource) -> Vec<String> {
    let site = draft.site_of(path);
    let mut faults = long_texts(server);
    // The planner has checked the zone that it sets itself.
    let zone = text(server, "availability_zone").filter(|zone| site.catalog.site.zone.as_ref() != Some(zone));
    faults.extend(zone.and_then(|zone| unknown_zone(&site.name, "zone", zone_of(&zone), &site.catalog.zones)));
    faults
}

fn volume(draft: &Draft, path: &str, volume: &Resource) -> Vec<String> {
    let site = draft.site_of(path);
    let mut faults = long_texts(volume);
    if let Some((types, name)) = site.catalog.volume_types.as_ref().zip(text(volume, "volume_type")) {
        faults.extend(find(types, &site.name, "volume type", &name).err());
    }
    let zone = text(volume, "availability_zone");
    faults.extend(zone.and_then(|zone| unknown_zone(&site.name, "volume zone", &zone, &site.catalog.volume_zones)));
    let size = stated(volume, "size").and_then(|size| whole(&size.constant()?));
    match (size, draft.choices.images.get(path).map(|chosen| &chosen.image)) {
        (Some(0), _) => faults.push("a volume has at least 1 GiB".to_owned()),
        (Some(size), Some(image)) if size < image.min_disk_gib => {
            faults.push(format!("it has {size} GiB, and the image {} needs {}", image.name, image.min_disk_gib));
        }
        _ => {}
    }
    faults
}

/// Zones that could not be read are an empty list.
fn unknown_zone(cloud: &str, noun: &str, zone: &str, zones: &[String]) -> Option<String> {
    let is_unknown = !zone.is_empty() && !zones.is_empty() && zones.iter().all(|known| known != zone);
    is_unknown.then(|| format!("`{cloud}` has no {noun} `{zone}`{}", hint(zone, zones)))
}

fn long_texts(resource: &Resource) -> Vec<String> {
    let is_long = |text: &str| text.chars().count() > LONGEST_TEXT;
    let mut faults = Vec::new();
    if text(resource, "name").is_some_and(|name| is_long(&name)) {
        faults.push(format!("its name is longer than {LONGEST_TEXT} characters"));
    }
    let metadata = stated(resource, "metadata").and_then(|metadata| metadata.constant()).unwrap_or_default();
    if metadata
        .as_object()
        .into_iter()
        .flatten()
        .any(|(key, value)| is_long(key) || value.as_str().is_some_and(is_long))
    {
        faults.push(format!("a key or a value of its metadata is longer than {LONGEST_TEXT} characters"));
    }
    faults
}
