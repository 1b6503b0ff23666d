//! Snapshots, which tie their volume down, and backups, which outlive it.

use serde_json::{Value, json};

use super::{BACKUP, VOLUME, blank, create_now, require, settle};
use crate::api::{Caller, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, Row};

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
    copy.merge(&json!({"volume_id": volume.id(), "size": volume["size"]}));
    if let Some(origin) = volume.get("volume_image_metadata") {
        copy["volume_image_metadata"] = origin.clone();
    }
    if is_backup {
        cloud.store.patch(VOLUME, volume.id(), json!({"status": "backing-up"}));
        let busy = cloud.get(VOLUME, volume.id())?;
        settle(cloud, VOLUME, busy, json!({"status": volume["status"]}));
    }
    Ok(cloud.store.put(kind, copy))
}

pub(super) fn restore(cloud: &mut Cloud, caller: &Caller, backup: &Value, asked: &Value) -> Result {
    require(backup, "available")?;
    let volume = match asked.given("volume_id") {
        Some(id) => cloud.owned(caller, VOLUME, id)?,
        None => create_now(cloud, caller, &json!({"backup_id": backup.id(), "name": asked["name"]}))?,
    };
    require(&volume, "available")?;
    Ok(Reply::new(
        202,
        json!({"restore": {"backup_id": backup.id(), "volume_id": volume.id(), "volume_name": volume["name"]}}),
    ))
}
