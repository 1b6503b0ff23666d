//! Which flavors and which system each component can have.

use std::collections::{BTreeMap, BTreeSet};

use shared_models::{Flavor, Image};
use topology::workload::{Component, Workload};
use topology::{FlavorNeed, GpuNeed, ImageNeed};

use super::PlacementProblem;
use crate::planning::choose::Keep;
use crate::planning::draft::Draft;
use crate::planning::flavor::{BOOT_VOLUME_GIB, lacks, near_misses, shortcomings};
use crate::planning::image;

/// What suits one component.
pub struct Fit {
    /// The names of the flavors that could hold it alone.
    pub flavors: Vec<String>,
    /// Components of different systems cannot share a machine. Absent if any will do.
    pub system: Option<String>,
    /// No flavor has the disk for it, so its machine boots from a volume.
    pub needs_volume: bool,
    /// It is on a machine that runs from a flavor's disk, which a boot volume would take the place of.
    pub holds_local_disk: bool,
}

/// States the problem, or reports each component that nothing suits.
pub fn problem<'w>(draft: &mut Draft, workload: &'w Workload, keep: Keep) -> Option<PlacementProblem<'w>> {
    let (site, before) = (draft.sites.home, &draft.previous.choices);
    let with_volume = |(flavor, price): (&Flavor, f64)| {
        let volume = if flavor.disk_gib == 0 { BOOT_VOLUME_GIB as f64 * site.rates().volume_gib } else { 0.0 };
        (flavor.clone(), price + volume)
    };
    let mut offers: Vec<_> = site.offers().into_iter().map(with_volume).collect();
    let on_offer = offers.len();
    let mut existing: BTreeMap<String, (Flavor, Vec<String>)> = BTreeMap::new();
    let mut fits = BTreeMap::new();
    let mut systems: Vec<Image> = Vec::new();

    // The choosiest go first, so that the others can take a system that is needed anyway.
    let mut components: Vec<_> = workload.components.iter().collect();
    components.sort_by_key(|(_, component)| std::cmp::Reverse(precision(&component.system)));
    for (name, component) in components {
        let machine = before.placement.get(name).filter(|_| keep.flavors);
        let kept =
            machine.and_then(|machine| Some((machine, before.flavors.get(machine)?, before.images.get(machine)?)));
        let kept = kept.filter(|(_, _, chosen)| {
            image::meets(&chosen.image, &component.system)
                || image::newest(site, &component.system).is_ok_and(|found| found.image.id == chosen.image.id)
        });
        let is_choosy = precision(&component.system) > 0;
        let known = kept.map(|(_, _, chosen)| &chosen.image);
        let known = known.or_else(|| systems.iter().find(|image| is_choosy && image::meets(image, &component.system)));
        let image = match known.cloned().map_or_else(|| image::newest(site, &component.system).map(|f| f.image), Ok) {
            Ok(image) => image,
            Err(message) => {
                draft.notes.error(component.origin.as_ref(), message);
                continue;
            }
        };
        if let Some((_, flavor, _)) = kept
            && offers.iter().all(|(offered, _)| offered.name != flavor.name)
        {
            offers.push((flavor.clone(), site.price(flavor).unwrap_or_default()));
        }
        // A flavor that is no longer on offer is open only to what is on it already.
        let is_open = |(index, (flavor, _)): &(usize, &(Flavor, f64))| {
            *index < on_offer || kept.is_some_and(|(_, kept, _)| kept.name == flavor.name)
        };
        let need = whole_need(workload, name, component, &image);
        let open = offers.iter().enumerate().filter(is_open).map(|(_, (flavor, _))| flavor);
        let suits = |flavor: &&Flavor| match kept.filter(|(_, kept, _)| kept.name == flavor.name) {
            Some(_) => lacks(flavor, &need).is_empty(),
            None => shortcomings(flavor, &need).is_empty(),
        };
        let large: Vec<_> = open.filter(suits).collect();
        let roomy: Vec<_> = large.iter().copied().filter(|f| f.disk_gib == 0 || f.disk_gib >= need.disk_gib).collect();
        let needs_volume = roomy.is_empty();
        let flavors = if needs_volume { large } else { roomy };
        let was_local = kept.is_some_and(|(machine, ..)| !before.boot_volumes.contains_key(machine));
        if let Some((machine, flavor, _)) = kept.filter(|_| !(was_local && needs_volume)) {
            existing.entry(machine.clone()).or_insert((flavor.clone(), Vec::new())).1.push(name.clone());
        }
        if flavors.is_empty() {
            draft.notes.error(component.origin.as_ref(), format!("`{}`: {}", component.node, near_misses(site, &need)));
        }
        let flavors = flavors.into_iter().map(|flavor| flavor.name.clone()).collect();
        let system = (is_choosy || kept.is_some()).then(|| system_name(&image));
        if system.is_some() && !systems.contains(&image) {
            systems.push(image);
        }
        fits.insert(name.as_str(), Fit { flavors, system, needs_volume, holds_local_disk: was_local && !needs_volume });
    }
    (!draft.notes.has_errors()).then_some(PlacementProblem { workload, fits, offers, existing })
}

/// A component's need, with its image's, and with the pinned CPUs and the GPUs of those that it must be beside.
fn whole_need(workload: &Workload, name: &String, component: &Component, image: &Image) -> FlavorNeed {
    let neighbours = workload.together.iter().filter(|group| group.contains(name)).flatten();
    let neighbours: BTreeSet<_> = neighbours.filter(|other| *other != name).collect();
    let others = || neighbours.iter().filter_map(|other| workload.components.get(*other)).map(|other| &other.need);
    let need = &component.need;
    let gpus = [need].into_iter().chain(others()).filter_map(|need| need.gpus.clone());
    FlavorNeed {
        ram_mib: need.ram_mib.max(image.min_ram_mib),
        disk_gib: need.disk_gib.max(image.min_disk_gib),
        pinned: need.pinned || others().any(|other| other.pinned),
        gpus: gpus.reduce(|sum, next| GpuNeed { count: sum.count.saturating_add(next.count), ..sum }),
        ..need.clone()
    }
}

/// How much a need says of the system. Every image but a few is Linux on x86, so those count for little.
pub fn precision(need: &ImageNeed) -> usize {
    let version = need.version.as_ref().map_or(0, |version| 4 + version.len());
    let stated = |part: &Option<String>| usize::from(part.is_some());
    version + 3 * stated(&need.distribution) + stated(&need.architecture) + stated(&need.os_type)
}

/// The same for two builds of one release.
fn system_name(image: &Image) -> String {
    let tags = [&image.distribution, &image.version, &image.architecture].into_iter().flatten();
    let tags: Vec<&str> = tags.map(String::as_str).collect();
    if image.distribution.is_some() { tags.join(" ") } else { image.name.clone() }
}
