//! Settles every flavor and image of a topology, and keeps the previous plan's wherever they still do.

use shared_models::Flavor;
use topology::{Choice, Expr, FlavorNeed, Kind, Need, Origin, Presence};

use super::choices::{Asked, ChosenImage};
use super::draft::{Draft, plain_text, stated};
use super::flavor::{self, Boot};
use super::site::{Site, describe};
use super::{boot, gpu, image};

/// Which of the previous plan's choices count.
#[derive(Clone, Copy)]
pub struct Keep {
    pub flavors: bool,
    pub images: bool,
}

/// Where a choice stands in the topology.
struct Place<'p> {
    /// What it is remembered under.
    key: String,
    /// The resource that holds it.
    path: Option<&'p str>,
    cloud: Option<String>,
    origin: Option<Origin>,
}

/// Makes every choice. A server's image comes before its flavor, which must have room for it.
pub fn choose(draft: &mut Draft, keep: Keep) {
    let (servers, volumes) = (draft.managed(Kind::Server), draft.managed(Kind::Volume));
    choose_inside_expressions(draft, keep);
    servers.iter().chain(&volumes).for_each(|path| settle_image(draft, path, keep));
    for path in &servers {
        let mut disk_gib = 0;
        settle(draft, path, "flavor", |draft, place, asked| {
            if let Asked::Need(Need::Flavor(need)) = &asked {
                disk_gib = need.disk_gib;
            }
            pick_flavor(draft, place, asked, keep)
        });
        boot::from_volume_if_needed(draft, path, disk_gib);
    }
}

/// Settles the image of one server or volume.
pub fn settle_image(draft: &mut Draft, path: &str, keep: Keep) {
    settle(draft, path, "image", |draft, place, asked| pick_image(draft, place, asked, keep));
}

/// Settles an attribute that is a choice or a plain name. What is known only after apply is left to the provisioner.
fn settle(
    draft: &mut Draft,
    path: &str,
    attribute: &str,
    pick: impl FnOnce(&mut Draft, &Place, Asked) -> Option<String>,
) {
    let resource = &draft.topology.resources[path];
    let Some(mut expr) = stated(resource, attribute).cloned() else { return };
    let mut place = Place {
        key: path.to_owned(),
        path: Some(path),
        cloud: resource.cloud.clone(),
        origin: resource.origin.clone(),
    };
    if let Expr::Choice(choice) = &mut expr {
        place.cloud = choice.cloud.clone().or(place.cloud);
        choice.chosen = pick(draft, &place, Asked::Need(choice.need.clone()));
    } else if let Some(chosen) = plain_text(&expr).and_then(|name| pick(draft, &place, Asked::Named(name))) {
        expr = chosen.into();
    }
    draft.set(path, attribute, expr);
}

/// Makes the choices that are not themselves a server's flavor or image: those in outputs, user data and the like.
fn choose_inside_expressions(draft: &mut Draft, keep: Keep) {
    let mut topology = std::mem::take(&mut draft.topology);
    let mut make =
        |expr: &mut Expr, holder: &str, path: Option<&str>, cloud: Option<&String>, origin: Option<&Origin>| {
            expr.rewrite(&mut |part| {
                let Expr::Choice(choice) = part else { return };
                let Choice { need, cloud: named, chosen } = &mut **choice;
                let cloud = named.as_ref().or(cloud).cloned();
                let key = serde_json::json!([holder, cloud, need]).to_string();
                let (place, asked) = (Place { key, path, cloud, origin: origin.cloned() }, Asked::Need(need.clone()));
                *chosen = match need {
                    Need::Flavor(_) | Need::NearestFlavor(_) => pick_flavor(draft, &place, asked, keep),
                    Need::Image(_) | Need::PublicImage(_) => pick_image(draft, &place, asked, keep),
                };
            });
        };
    for (path, resource) in &mut topology.resources {
        let is_machine = matches!(resource.kind, Kind::Server | Kind::Volume) && resource.presence == Presence::Managed;
        // A choice that no longer fits must not stand in the way of a purge.
        for (name, expr) in resource.attributes.iter_mut().filter(|_| resource.presence != Presence::Absent) {
            if !(is_machine && matches!(expr, Expr::Choice(_)) && (name == "flavor" || name == "image")) {
                make(expr, path, Some(path), resource.cloud.as_ref(), resource.origin.as_ref());
            }
        }
    }
    let resources = std::mem::take(&mut topology.resources);
    topology.expressions_mut().for_each(|expr| make(expr, "", None, None, None));
    topology.resources = resources;
    draft.topology = topology;
}

/// The id of the image to use.
fn pick_image(draft: &mut Draft, place: &Place, asked: Asked, keep: Keep) -> Option<String> {
    let site = draft.sites.of(place.cloud.as_deref());
    let kept = draft.previous.choices.images.get(&place.key).filter(|before| {
        let is_offered = site.catalog.images.iter().any(|image| image.id == before.image.id);
        keep.images && (is_offered || exists(draft, place)) && (before.asked == asked || still_serves(before, &asked))
    });
    let found = match (kept, &asked) {
        (Some(kept), _) => Ok(image::Found {
            image: kept.image.clone(),
            user: kept.user.clone(),
            reason: "it is kept from the previous plan".to_owned(),
            warning: None,
        }),
        (None, Asked::Named(name)) => image::named(site, name),
        (None, Asked::Need(Need::Image(need))) => image::newest(site, need),
        (None, Asked::Need(Need::PublicImage(need))) => image::public(site, need),
        (None, Asked::Need(_)) => Err("a flavor is given where an image is needed".to_owned()),
    };
    let found = found.map_err(|message| draft.notes.error(place.origin.as_ref(), message)).ok()?;
    if let Some(warning) = found.warning {
        draft.notes.warn(place.origin.as_ref(), warning);
    }
    draft.notes.explain(place.path, format!("image {}: {}", found.image.name, found.reason));
    let id = found.image.id.clone();
    draft.choices.images.insert(place.key.clone(), ChosenImage { asked, image: found.image, user: found.user });
    Some(id)
}

/// Whether an image that was chosen for one request also answers a new one.
fn still_serves(before: &ChosenImage, asked: &Asked) -> bool {
    match asked {
        Asked::Named(name) => *name == before.image.id || *name == before.image.name,
        Asked::Need(Need::Image(need)) => image::meets(&before.image, need),
        Asked::Need(Need::PublicImage(need)) => image::is_tagged(&before.image, need),
        Asked::Need(_) => false,
    }
}

/// The name of the flavor to use.
fn pick_flavor(draft: &mut Draft, place: &Place, asked: Asked, keep: Keep) -> Option<String> {
    let site = draft.sites.of(place.cloud.as_deref());
    let previous = draft.previous;
    let before = previous.choices.flavors.get(&place.key);
    let before = before.and_then(|before| site.flavor(&before.name).or(exists(draft, place).then_some(before)));
    let boot = match before.filter(|_| exists(draft, place)) {
        Some(_) if draft.previous.choices.boot_volumes.contains_key(&place.key) => Boot::Volume,
        Some(before) if keep.flavors => Boot::Local(before.disk_gib),
        _ => Boot::Undecided,
    };
    let image = draft.image_of(&place.key);
    let (image_ram, image_disk) = image.map_or((0, 0), |image| (image.min_ram_mib, image.min_disk_gib));
    let kept = |need: &FlavorNeed| {
        let has_room = |flavor: &Flavor| matches!(boot, Boot::Volume) || has_disk_for(site, flavor, need, boot);
        let flavor = before.filter(|f| keep.flavors && flavor::lacks(f, need).is_empty() && has_room(f))?;
        let reason = format!("it is kept from the previous plan, and still has {}", flavor::describe_need(need));
        Some(flavor::Found { flavor: flavor.clone(), reason })
    };
    let named = |name: &String| {
        flavor::named(site, name).or_else(|missing| {
            let flavor = before.filter(|before| before.name == *name || before.id == *name).ok_or(missing)?;
            Ok(flavor::Found { flavor: flavor.clone(), reason: "it is retired, but the server has it".to_owned() })
        })
    };
    let found = match &asked {
        Asked::Named(name) => named(name),
        Asked::Need(Need::Flavor(need @ FlavorNeed { name: Some(name), .. })) if !name.contains('*') => {
            named(name).inspect(|found| check_named(draft, place, &found.flavor, need))
        }
        Asked::Need(Need::Flavor(need)) => {
            let (ram_mib, disk_gib) = (need.ram_mib.max(image_ram), need.disk_gib.max(image_disk));
            let need = FlavorNeed { ram_mib, disk_gib, ..need.clone() };
            kept(&need).map_or_else(|| flavor::cheapest(site, &need, boot), Ok)
        }
        Asked::Need(Need::NearestFlavor(need)) => kept(need).map_or_else(|| flavor::nearest(site, need), Ok),
        Asked::Need(_) => Err("an image is given where a flavor is needed".to_owned()),
    };
    let found = found.map_err(|message| draft.notes.error(place.origin.as_ref(), message)).ok()?;
    let (name, described) = (found.flavor.name.clone(), describe(&found.flavor));
    if found.flavor.ram_mib < image_ram {
        let message = format!("the flavor {described} is too small for the image, which needs {image_ram} MiB of RAM");
        draft.notes.error(place.origin.as_ref(), message);
    }
    draft.notes.explain(place.path, format!("flavor {described}: {}", found.reason));
    draft.choices.flavors.insert(place.key.clone(), found.flavor);
    Some(name)
}

/// A flavor that is named is taken as it is. Software runs on less than it asks for, but not without its GPU.
fn check_named(draft: &mut Draft, place: &Place, flavor: &Flavor, need: &FlavorNeed) {
    let (origin, described) = (place.origin.as_ref(), describe(flavor));
    if let Some((gpus, fault)) = need.gpus.as_ref().and_then(|gpus| Some((gpus, gpu::shortcoming(flavor, gpus)?))) {
        let (wanted, advice) = (gpu::describe_need(gpus), flavor::GPU_ADVICE);
        draft
            .notes
            .error(origin, format!("the machine needs {wanted}, and the flavor {described} has {fault}{advice}"));
    }
    if flavor.vcpus < need.vcpus || flavor.ram_mib < need.ram_mib {
        let size = FlavorNeed { vcpus: need.vcpus, ram_mib: need.ram_mib, ..FlavorNeed::default() };
        let size = flavor::describe_need(&size);
        draft
            .notes
            .warn(origin, format!("the flavor {described} is taken as it is named, although {size} are asked for"));
    }
}

/// Whether a flavor's own disk is enough, or it would be picked again all the same, to boot from a volume.
fn has_disk_for(site: &Site, flavor: &Flavor, need: &FlavorNeed, boot: Boot) -> bool {
    flavor.disk_gib >= need.disk_gib || flavor::cheapest(site, need, boot).is_ok_and(|found| found.flavor == *flavor)
}

/// Whether what holds the choice has been made. It then needs no catalog entry to go on as it is.
fn exists(draft: &Draft, place: &Place) -> bool {
    let existing = &draft.previous.existing;
    place.path.is_none_or(|path| existing.contains(path) || existing.contains(&boot::volume_path(path)))
}
