//! Finding a flavor in a catalog.

use shared_models::{Flavor, matches_pattern};
use topology::FlavorNeed;

use super::gpu;
use super::site::{Site, describe, gib, hint, rounded};

/// The least that a boot volume holds where nothing asks for more: an image's own size leaves no room to work in.
pub const BOOT_VOLUME_GIB: u64 = 10;

/// Ends a refusal for want of GPUs.
pub const GPU_ADVICE: &str = "; if the cloud does not tell which flavors have GPUs, the site setting `gpuFlavors` can";

/// A flavor, and why it was taken.
pub struct Found {
    pub flavor: Flavor,
    pub reason: String,
}

/// How a server that exists boots. Changing that would replace it.
#[derive(Clone, Copy)]
pub enum Boot {
    Undecided,
    Volume,
    /// From a flavor's disk of this size, which Nova can grow but not shrink.
    Local(u64),
}

/// The size of the volume that a server of this flavor has to boot from, if its own disk will not do.
pub fn boot_volume(flavor: &Flavor, needed_gib: u64) -> Option<u64> {
    (flavor.disk_gib == 0 || flavor.disk_gib < needed_gib).then_some(needed_gib.max(BOOT_VOLUME_GIB))
}

/// Why a flavor is not chosen for a need.
pub fn shortcomings(flavor: &Flavor, need: &FlavorNeed) -> Vec<&'static str> {
    let mut faults = lacks(flavor, need);
    faults.extend((need.gpus.is_none() && flavor.gpus.is_some()).then_some("GPUs were not asked for"));
    faults
}

/// Why a server could not keep a flavor. For disk, a volume can stand in.
pub fn lacks(flavor: &Flavor, need: &FlavorNeed) -> Vec<&'static str> {
    let faults = [
        (flavor.vcpus < need.vcpus, "too few cores"),
        (flavor.ram_mib < need.ram_mib, "too little memory"),
        (need.max_vcpus.is_some_and(|most| flavor.vcpus > most), "too many cores"),
        (need.max_ram_mib.is_some_and(|most| flavor.ram_mib > most), "too much memory"),
        (need.max_disk_gib.is_some_and(|most| flavor.disk_gib > most), "too much disk"),
        (need.pinned && !flavor.pinned, "no pinned CPUs"),
        (!need.pinned && flavor.pinned, "pinned CPUs were not asked for"),
        (need.name.as_ref().is_some_and(|pattern| !matches_pattern(pattern, &flavor.name)), "another name"),
    ];
    let of_gpus = need.gpus.as_ref().and_then(|gpus| gpu::shortcoming(flavor, gpus));
    faults.into_iter().filter_map(|(applies, fault)| applies.then_some(fault)).chain(of_gpus).collect()
}

/// The cheapest flavor that is large enough.
///
/// One with no disk competes at its price plus that of a boot volume. One whose disk is too small is taken only if
/// there is no other.
pub fn cheapest(site: &Site, need: &FlavorNeed, boot: Boot) -> Result<Found, String> {
    let fitting = site.offers().into_iter().filter(|(flavor, _)| shortcomings(flavor, need).is_empty());
    let ranked = fitting.map(|(flavor, price)| {
        let volume = boot_volume(flavor, need.disk_gib);
        let (is_last_resort, volume) = match boot {
            Boot::Undecided => (volume.is_some() && flavor.disk_gib > 0, volume),
            Boot::Volume => (false, None),
            Boot::Local(disk) => (volume.is_some() || flavor.disk_gib < disk, volume),
        };
        (is_last_resort, rounded(price + volume.unwrap_or(0) as f64 * site.rates().volume_gib), flavor)
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (_, _, flavor) = *ranked.first().ok_or_else(|| near_misses(site, need))?;
    let least = if site.price_list.is_some() { "cheapest" } else { "smallest" };
    let next = ranked.get(1).map(|(_, _, next)| format!("; the next is {}", next.name)).unwrap_or_default();
    Ok(Found { flavor: flavor.clone(), reason: format!("it is the {least} for {}{next}", describe_need(need)) })
}

/// `find_flavor`: of the flavors that are large enough, the nearest in cores and GiB, and the first listed of equals.
pub fn nearest(site: &Site, need: &FlavorNeed) -> Result<Found, String> {
    let distance = |flavor: &Flavor| f64::from(flavor.vcpus - need.vcpus).hypot(gib(flavor.ram_mib - need.ram_mib));
    let fitting = site.catalog.flavors.iter().filter(|f| !site.excludes(f) && shortcomings(f, need).is_empty());
    let flavor = fitting.min_by(|a, b| distance(a).total_cmp(&distance(b))).ok_or_else(|| near_misses(site, need))?;
    Ok(Found { flavor: flavor.clone(), reason: format!("it is the nearest above {}", describe_need(need)) })
}

/// The flavor with this name or id, or the one that the site settings map the name to.
pub fn named(site: &Site, reference: &str) -> Result<Found, String> {
    let alias = site.catalog.site.flavor_aliases.get(reference);
    let target = alias.map_or(reference, String::as_str);
    let Some(flavor) = site.flavor(target) else {
        let via = match alias {
            Some(_) => format!(", which its site settings map `{reference}` to"),
            None => ", nor an entry for it in the site setting `flavorAliases`".to_owned(),
        };
        let hint = hint(target, site.catalog.flavors.iter().map(|flavor| &flavor.name));
        return Err(format!("`{}` has no flavor `{target}`{via}{hint}", site.name));
    };
    let reason = alias.map_or("the template names it".into(), |_| format!("the site settings map `{reference}` to it"));
    Ok(Found { flavor: flavor.clone(), reason })
}

/// A need in words.
pub fn describe_need(need: &FlavorNeed) -> String {
    let range = |least: f64, most: Option<f64>, unit: &str| match most {
        Some(most) if most == least => Some(format!("exactly {least} {unit}")),
        Some(most) => Some(format!("{least} to {most} {unit}")),
        None => (least > 0.0).then(|| format!("{least} {unit}")),
    };
    let ram = |mib| (gib(mib) * 100.0).round() / 100.0;
    let parts = [
        range(need.vcpus.into(), need.max_vcpus.map(f64::from), "vCPU"),
        range(ram(need.ram_mib), need.max_ram_mib.map(ram), "GiB RAM"),
        range(need.disk_gib as f64, need.max_disk_gib.map(|most| most as f64), "GiB disk"),
        need.pinned.then(|| "pinned CPUs".to_owned()),
        need.gpus.as_ref().map(gpu::describe_need),
        need.name.as_ref().map(|pattern| format!("a name like `{pattern}`")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "a machine of any size".to_owned() } else { parts.join(", ") }
}

/// Says that nothing fits, and what the nearest flavors lack.
pub fn near_misses(site: &Site, need: &FlavorNeed) -> String {
    let short = |have: f64, wanted: f64| if have < wanted { 1.0 - have / wanted } else { 0.0 };
    let misses = site.catalog.flavors.iter().map(|flavor| {
        let mut faults = shortcomings(flavor, need);
        faults.extend(site.excludes(flavor).then_some("excluded by the site settings"));
        faults.extend(site.price(flavor).is_none().then_some("not in the price list"));
        let distance = short(flavor.vcpus.into(), need.vcpus.into()) + short(gib(flavor.ram_mib), gib(need.ram_mib));
        (distance + faults.len() as f64, format!("{}: {}", describe(flavor), faults.join(", ")))
    });
    let mut misses: Vec<_> = misses.collect();
    misses.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
    let nearest: Vec<_> = misses.into_iter().take(3).map(|(_, text)| text).collect();
    if nearest.is_empty() {
        return format!("`{}` has no flavors", site.name);
    }
    let advice = if need.gpus.is_some() { GPU_ADVICE } else { "" };
    format!("no flavor of `{}` has {}; the nearest are {}{advice}", site.name, describe_need(need), nearest.join("; "))
}
