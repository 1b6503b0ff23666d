//! What an apply may try when the cloud has no host for a flavor that the planner chose.

use shared_models::Flavor;
use topology::workload::Fallback;
use topology::{Effect, Expr, FlavorNeed, Kind, Need};

use super::draft::{Draft, stated};
use super::flavor::{boot_volume, shortcomings};
use super::site::rounded;

/// In percent.
pub const DEFAULT_MARGIN: f64 = 25.0;
/// Each try costs a failed boot.
const MOST_FLAVORS: usize = 3;

/// Lists each server's fallbacks. `spare` is what the budget leaves for an hour, and holds even if all fall back.
pub fn list(draft: &mut Draft, margin: f64, mut spare: f64) {
    for path in draft.managed(Kind::Server).into_iter().filter(|_| margin > 0.0) {
        let site = draft.site_of(&path);
        let Some((need, chosen)) = chosen_for(draft, &path).zip(draft.flavor_of(&path)) else { continue };
        let Some(price) = site.price(chosen) else { continue };
        let has_volume = draft.choices.boot_volumes.contains_key(&path);
        let fits = |(flavor, other): &(&Flavor, f64)| {
            let is_affordable =
                *other <= rounded(price * (1.0 + margin / 100.0)) && site.hourly(other - price) <= spare;
            let has_disk = has_volume || boot_volume(flavor, need.disk_gib).is_none();
            flavor.name != chosen.name && is_affordable && has_disk && shortcomings(flavor, &need).is_empty()
        };
        let others = Vec::from_iter(site.offers().into_iter().filter(fits).take(MOST_FLAVORS));
        spare -= others.iter().map(|(_, other)| site.hourly(other - price)).fold(0.0, f64::max);

        let elsewhere = other_zones(draft, &path).iter().map(|zone| (chosen, Some(zone.clone())));
        let tries = elsewhere.chain(others.iter().map(|(flavor, _)| (*flavor, None)));
        let tries = Vec::from_iter(tries.map(|(flavor, zone)| Fallback { flavor: flavor.name.clone(), zone }));
        if !tries.is_empty() {
            draft.topology.workload.fallbacks.insert(path.clone(), tries);
            draft.choices.fallbacks.insert(path, others.into_iter().map(|(flavor, _)| flavor.clone()).collect());
        }
    }
}

/// What a server's flavor was chosen for, with what its image needs. Nothing if the template names the flavor.
fn chosen_for(draft: &Draft, path: &str) -> Option<FlavorNeed> {
    let Expr::Choice(choice) = draft.topology.resources[path].attributes.get("flavor")? else { return None };
    let Need::Flavor(need) = &choice.need else { return None };
    let (ram_mib, disk_gib) = draft.image_of(path).map_or((0, 0), |image| (image.min_ram_mib, image.min_disk_gib));
    let (ram_mib, disk_gib) = (need.ram_mib.max(ram_mib), need.disk_gib.max(disk_gib));
    need.name.as_ref().is_none_or(|name| name.contains('*')).then(|| FlavorNeed { ram_mib, disk_gib, ..need.clone() })
}

/// Nova may try only a default zone for a server that names none. One with volumes must stay where those are.
fn other_zones<'a>(draft: &Draft<'a>, path: &str) -> &'a [String] {
    let (server, zones) = (&draft.topology.resources[path], &draft.site_of(path).catalog.zones);
    let is_free = zones.len() > 1
        && server.effects.get("availability_zone") == Some(&Effect::Ignored)
        && ["availability_zone", "block_devices"].iter().all(|name| stated(server, name).is_none());
    let has_volume = || {
        let attachments = draft.topology.resources.values().filter(|other| other.kind == Kind::VolumeAttachment);
        attachments.flat_map(|attachment| draft.follow(attachment, "server_id")).any(|(server, _)| server == path)
    };
    if is_free && !has_volume() { zones } else { &[] }
}

/// A server's fallbacks in words.
pub fn describe(draft: &Draft, path: &str) -> Vec<String> {
    let each = draft.topology.workload.fallbacks.get(path).into_iter().flatten();
    each.map(|Fallback { flavor, zone }| zone.as_ref().map_or(flavor.clone(), |zone| format!("{flavor} in {zone}")))
        .collect()
}
