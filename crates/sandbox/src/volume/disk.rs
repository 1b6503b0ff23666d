//! Volumes: making, growing and attaching them.

use serde_json::{Value, json};

use super::{BACKUP, SNAPSHOT, VOLUME, blank, require, settle};
use crate::api::{Caller, Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::image;
use crate::store::{CONTENTS, Row};

pub const ROOT_DEVICE: &str = "/dev/vda";
pub(super) const TYPE: &str = "__DEFAULT__";

pub(super) fn create(cloud: &mut Cloud, caller: &Caller, asked: &Value, version: u32) -> Result<Row> {
    if let Some(kind) = asked.given("volume_type").filter(|kind| *kind != TYPE) {
        return Err(Failure::missing("Volume type", kind));
    }
    if let Some(zone) = asked.given("availability_zone").filter(|zone| *zone != "nova") {
        return Err(Failure::invalid(format!("Availability zone '{zone}' is invalid.")));
    }
    let mut volume = blank(cloud, caller, asked)?;
    let (mut size, mut least) = (asked.number("size").map(|_| asked.size("size")).transpose()?, Some(1));
    if let Some(id) = asked.given("imageRef") {
        let image = image::usable(cloud, caller, id)?;
        least = least.max(image.number("min_disk"));
        volume[CONTENTS] = image[CONTENTS].clone();
        volume["volume_image_metadata"] =
            json!({"image_id": id, "image_name": image["name"], "os_distro": image["os_distro"]});
    }
    for (field, kind) in [("snapshot_id", SNAPSHOT), ("source_volid", VOLUME), ("backup_id", BACKUP)] {
        let Some(id) = asked.given(field).filter(|_| field != "backup_id" || version >= 47) else { continue };
        let source = cloud.owned(caller, kind, id)?;
        require(&source, "available in-use")?;
        least = source.number("size");
        size = size.or(least);
        volume[CONTENTS] = source[CONTENTS].clone();
        if let Some(origin) = source.get("volume_image_metadata") {
            volume["volume_image_metadata"] = origin.clone();
        }
    }
    let too_small = || {
        Failure::invalid(format!(
            "Invalid input received: the volume's size must be at least {} GiB.",
            least.unwrap_or(1)
        ))
    };
    let size = size.filter(|size| Some(*size) >= least).ok_or_else(too_small)?;
    cloud.reserve(&caller.project, "volumes", 1)?;
    cloud.reserve(&caller.project, "gigabytes", size)?;
    let bootable = volume.get("volume_image_metadata").is_some().to_string();
    volume.merge(&json!({
        "size": size, "bootable": bootable, "attachments": [], "availability_zone": "nova", "volume_type": TYPE,
        "snapshot_id": asked["snapshot_id"], "source_volid": asked["source_volid"], "encrypted": false, "multiattach": false,
        "os-vol-tenant-attr:tenant_id": caller.project,
    }));
    Ok(cloud.store.put(VOLUME, volume))
}

/// Makes a volume for another service, which would wait until it is available.
pub fn create_now(cloud: &mut Cloud, caller: &Caller, asked: &Value) -> Result<Row> {
    let volume = create(cloud, caller, asked, super::VERSION)?;
    cloud.store.patch(VOLUME, volume.id(), json!({"status": "available"}));
    cloud.get(VOLUME, volume.id())
}

pub(super) fn act(cloud: &mut Cloud, volume: &Value, body: &Value, version: u32) -> Result {
    let id = volume.id();
    match body.entries().next().map(|(action, asked)| (action.as_str(), asked)) {
        Some(("os-extend", asked)) => {
            require(volume, if version >= 42 { "available in-use" } else { "available" })?;
            let (old, new) = (volume.number("size").unwrap_or(0), asked.size("new_size")?);
            if new <= old {
                return Err(Failure::invalid(format!(
                    "New size for extend must be greater than current size. (current: {old}, extended: {new})."
                )));
            }
            cloud.reserve(volume.text("tenant_id"), "gigabytes", new - old)?;
            cloud.store.patch(VOLUME, id, json!({"status": "extending"}));
            let extending = cloud.get(VOLUME, id)?;
            settle(cloud, VOLUME, extending, json!({"status": volume["status"], "size": new}));
        }
        Some(("os-update_readonly_flag", asked)) => {
            require(volume, "available")?;
            let (mut metadata, flag) =
                (volume["metadata"].clone(), if asked.flag("readonly") { "True" } else { "False" });
            metadata["readonly"] = json!(flag);
            cloud.store.patch(VOLUME, id, json!({"metadata": metadata, "_readonly": flag}));
        }
        Some(("os-set_bootable", asked)) => {
            cloud.store.patch(VOLUME, id, json!({"bootable": asked.flag("bootable").to_string()}));
            return Ok(Reply::empty(200));
        }
        _ => return Err(Failure::invalid("There is no such action.")),
    }
    Ok(Reply::empty(202))
}

/// Promises the volume to a server, under the next free device name: like libvirt, it ignores one that is asked for.
pub fn reserve(cloud: &mut Cloud, volume: &Value, server: &str, boots: bool, dies_with_server: bool) -> Result<()> {
    if volume["_server"] == server {
        return Err(Failure::invalid(format!("Invalid volume: volume {} already attached", volume.id())));
    }
    require(volume, "available")?;
    let others = cloud.store.find(VOLUME, "_server", server);
    let mut names = ('b'..='z').map(|letter| format!("/dev/vd{letter}"));
    let device = if boots {
        Some(ROOT_DEVICE.into())
    } else {
        names.find(|name| others.iter().all(|other| other["_device"] != *name))
    };
    let device = device.ok_or_else(|| {
        Failure::new(403, "Forbidden", "The maximum allowed number of disk devices has been exceeded.")
    })?;
    let changes =
        json!({"status": "reserved", "_server": server, "_device": device, "_dies_with_server": dies_with_server});
    cloud.store.patch(VOLUME, volume.id(), changes);
    Ok(())
}

/// Keeps the promise of [`reserve`], if it still stands.
pub fn attach(cloud: &mut Cloud, id: &str) {
    if let Some(volume) = cloud.store.get(VOLUME, id).filter(|volume| volume["status"] == "reserved") {
        let attachment = json!({
            "id": id, "volume_id": id, "attachment_id": cloud.new_id(), "server_id": volume["_server"], "device": volume["_device"],
        });
        cloud.store.patch(VOLUME, id, json!({"status": "in-use", "attachments": [attachment]}));
    }
}

pub fn detach(cloud: &mut Cloud, id: &str) {
    cloud.store.patch(VOLUME, id, json!({"status": "available", "attachments": [], "_server": null, "_device": null}));
}
