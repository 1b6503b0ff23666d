//! Snapshots, which tie their volume down, and backups, which outlive it.

use serde_json::{Value, json};

use super::{BACKUP, VOLUME, blank, create_now, require, settle};
use crate::api::{Caller, Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::store::{CONTENTS, Kind, Row};

pub(super) fn create(cloud: &mut Cloud, caller: &Caller, kind: Kind, asked: &Value, version: u32) -> Result<Row> {
    let is_backup = kind.name == BACKUP.name;
    if is_backup && version < 43 {
        asked.only("volume_id name description force incremental container snapshot_id")?;
    }
    let volume = cloud.owned(caller, VOLUME, asked.required("volume_id")?)?;
    let may_be_attached = asked.flag("force") || (!is_backup && version >= 66);
    require(&volume, if may_be_attached { "available in-use" } else { "available" })?;
    cloud.reserve(&caller.project, if is_backup { "backups" } else { "snapshots" }, 1)?;
    let mut copy = blank(cloud, caller, asked)?;
    copy.merge(&json!({"volume_id": volume.id(), "size": volume["size"], CONTENTS: volume[CONTENTS]}));
    if let Some(origin) = volume.get("volume_image_metadata") {
        copy["volume_image_metadata"] = origin.clone();
    }
    if is_backup {
        copy["_volume_metadata"] = volume["metadata"].clone();
        cloud.store.patch(VOLUME, volume.id(), json!({"status": "backing-up"}));
        let busy = cloud.get(VOLUME, volume.id())?;
        settle(cloud, VOLUME, busy, json!({"status": volume["status"]}));
    }
    Ok(cloud.store.put(kind, copy))
}

/// What a finished restore changes on a volume. If the backup's source had any metadata, it replaces all of the volume's.
pub(super) fn restored(backup: &Value, volume: &Value) -> Value {
    let saved = &backup["_volume_metadata"];
    let mut metadata = if saved.entries().next().is_some() { saved } else { &volume["metadata"] }.clone();
    if backup["volume_id"] != volume["id"] {
        metadata["src_backup_id"] = backup["id"].clone();
    }
    json!({"metadata": metadata, CONTENTS: backup[CONTENTS]})
}

pub(super) fn restore(cloud: &mut Cloud, caller: &Caller, backup: &Value, asked: &Value) -> Result {
    require(backup, "available")?;
    let volume = match asked.given("volume_id") {
        Some(id) => cloud.owned(caller, VOLUME, id)?,
        None => create_now(cloud, caller, &json!({"backup_id": backup.id(), "name": asked["name"]}))?,
    };
    require(&volume, "available")?;
    if volume.number("size") < backup.number("size") {
        return Err(Failure::invalid("Invalid volume: its size is too small to restore the backup."));
    }
    cloud.store.patch(VOLUME, volume.id(), restored(backup, &volume));
    Ok(Reply::new(
        202,
        json!({"restore": {"backup_id": backup.id(), "volume_id": volume.id(), "volume_name": volume["name"]}}),
    ))
}
