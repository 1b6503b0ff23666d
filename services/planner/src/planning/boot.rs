//! Boot volumes, for servers whose flavor has too little disk.
//!
//! Nova could make one itself, but that would carry no marker, and a kill at the wrong moment would orphan it.

use topology::{Effect, Expr, Kind, Path, Resource};

use super::draft::{Draft, field, items, stated, whole};
use super::flavor::boot_volume;

/// The path of the volume that the planner gives a server.
pub fn volume_path(server: &str) -> Path {
    format!("{server}/boot")
}

/// Moves a server's image onto a volume if its flavor has less disk than the image or `needed_gib`.
///
/// A server that boots from such a volume goes on doing so whatever its flavor, and the volume never shrinks.
pub fn from_volume_if_needed(draft: &mut Draft, path: &str, needed_gib: u64) {
    let server = &draft.topology.resources[path];
    let (Some(flavor), Some(image)) = (draft.flavor_of(path), stated(server, "image")) else { return };
    let Some(devices) = stated(server, "block_devices").map_or(Some(Vec::new()), items) else { return };
    if devices.iter().any(|device| field(device, "boot_index").as_ref().and_then(whole) == Some(0)) {
        return;
    }
    let needed_gib = needed_gib.max(draft.image_of(path).map_or(0, |image| image.min_disk_gib));
    let volume_path = volume_path(path);
    let before =
        draft.previous.choices.boot_volumes.get(path).filter(|_| draft.previous.existing.contains(&volume_path));
    let Some(size) = boot_volume(flavor, needed_gib).max(before.map(|size| needed_gib.max(*size))) else { return };
    let reason = match flavor.disk_gib {
        0 => format!("{} has no disk", flavor.name),
        disk if disk < needed_gib => format!("{} has {disk} GiB of the {needed_gib} that are needed", flavor.name),
        _ => "it has done so until now".to_owned(),
    };

    let mut volume = Resource::new(Kind::Volume).with("size", size).with("image", image.clone());
    (volume.cloud, volume.origin) = (server.cloud.clone(), server.origin.clone());
    (volume.removal, volume.timeout_seconds) = (server.removal, server.timeout_seconds);
    if server.effects.get("image") == Some(&Effect::Ignored) {
        volume.effects.insert("image".to_owned(), Effect::Ignored);
    }
    let device = Expr::map([("volume_id", Expr::id_of(&volume_path)), ("boot_index", 0_u64.into())]);
    if let Some(server) = draft.topology.resources.get_mut(path) {
        server.attributes.remove("image");
        server.attributes.insert("block_devices".to_owned(), Expr::List([vec![device], devices].concat()));
    }
    draft.add(&volume_path, volume);
    draft.choices.boot_volumes.insert(path.to_owned(), size);
    draft.notes.explain(Some(path), format!("boots from a volume of {size} GiB: {reason}"));
}
