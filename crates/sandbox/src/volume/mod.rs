//! Cinder. What volumes, snapshots and backups share is here.

mod copy;
mod disk;

use chrono::Utc;
use serde_json::{Value, json};

pub use self::disk::{ROOT_DEVICE, attach, create_now, detach, reserve};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, among, check_metadata, edited_metadata};
use crate::cloud::Cloud;
use crate::paging::Listing;
use crate::store::{Kind, Row, public};

/// The N of the newest microversion, 3.N.
pub const VERSION: u32 = 70;

pub const VOLUME: Kind = Kind { summed: &["size"], ..Kind::new("volume", "Volume", &["tenant_id", "name", "_server"]) };
pub const SNAPSHOT: Kind = Kind::new("snapshot", "Snapshot", &["tenant_id", "name", "volume_id"]);
pub const BACKUP: Kind = Kind::new("backup", "Backup", &["tenant_id", "name", "volume_id"]);

/// Refuses unless the status is one of the space-separated `statuses`.
pub fn require(row: &Value, statuses: &str) -> Result<()> {
    let status = row.text("status");
    let refusal = || {
        Failure::invalid(format!(
            "Invalid volume: {} status must be {}, but current status is {status}.",
            row.id(),
            statuses.replace(' ', " or ")
        ))
    };
    among(statuses, status).then_some(()).ok_or_else(refusal)
}

/// A new object with what the request says of it, not yet stored.
fn blank(cloud: &mut Cloud, caller: &Caller, asked: &Value) -> Result<Value> {
    let metadata = asked.get("metadata").filter(|metadata| !metadata.is_null()).cloned().unwrap_or(json!({}));
    check_metadata(&metadata)?;
    if ["name", "description"].iter().any(|field| asked.text(field).chars().count() > 255) {
        return Err(Failure::invalid("Invalid input for field/attribute name or description: it is too long."));
    }
    Ok(json!({
        "id": cloud.new_id(), "name": asked["name"], "description": asked["description"], "metadata": metadata,
        "status": "creating", "tenant_id": caller.project, "user_id": caller.user, "links": [],
        // Cinder writes no time zone.
        "created_at": Utc::now().format("%FT%T.000000").to_string(),
    }))
}

/// Applies `changes` once the background work is done, unless the status has moved on meanwhile.
fn settle(cloud: &mut Cloud, kind: Kind, row: Row, changes: Value) {
    cloud.later(cloud.config.action_time, move |cloud| {
        if cloud.store.get(kind, row.id()).is_some_and(|now| now["status"] == row["status"]) {
            cloud.store.patch(kind, row.id(), changes);
        }
    });
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let version = request.microversion("volume", "3", 0, VERSION)?;
    let path = path.strip_prefix(&[caller.project.as_str()]).unwrap_or(path);
    let (kind, path) = match (request.method.as_str(), path) {
        (_, ["volumes", rest @ ..]) => (VOLUME, rest),
        (_, ["snapshots", rest @ ..]) => (SNAPSHOT, rest),
        (_, ["backups", rest @ ..]) => (BACKUP, rest),
        ("GET", ["limits"]) => return Ok(limits(cloud, &caller.project)),
        ("GET", ["types"]) => {
            return Ok(Reply::ok(json!({"volume_types": [{"id": disk::TYPE, "name": disk::TYPE, "is_public": true}]})));
        }
        ("GET", ["os-availability-zone"]) => {
            return Ok(Reply::ok(
                json!({"availabilityZoneInfo": [{"zoneName": "nova", "zoneState": {"available": true}}]}),
            ));
        }
        _ => return Err(Failure::no_route()),
    };
    let one = |status, row: &Value| Reply::new(status, json!({kind.name: public(row)}));
    let (row, rest) = match (request.method.as_str(), path) {
        ("GET", [] | ["detail"]) => {
            return list(cloud, caller, request, kind, !path.is_empty() || kind.name == SNAPSHOT.name);
        }
        ("POST", []) => {
            let asked = request.object(kind.name)?;
            let row = match kind.name {
                "volume" => disk::create(cloud, caller, asked, version)?,
                _ => copy::create(cloud, caller, kind, asked, version)?,
            };
            let mut changes = json!({"status": "available"});
            if let Some(backup) = cloud.store.get(BACKUP, asked.text("backup_id")).filter(|_| version >= 47) {
                changes.merge(&copy::restored(&backup, &row));
            }
            settle(cloud, kind, row.clone(), changes);
            return Ok(one(202, &row));
        }
        (_, [id, rest @ ..]) => (cloud.owned(caller, kind, id)?, rest),
        _ => return Err(Failure::no_route()),
    };
    match (request.method.as_str(), rest) {
        ("GET", []) => Ok(one(200, &row)),
        ("PUT", []) => {
            let changes = request.object(kind.name)?;
            changes.only("name description metadata")?;
            changes.get("metadata").map_or(Ok(()), check_metadata)?;
            cloud.store.patch(kind, row.id(), changes.clone());
            Ok(one(200, &*cloud.get(kind, row.id())?))
        }
        ("DELETE", []) => delete(cloud, request, kind, row),
        (_, ["metadata", key @ ..]) => metadata(cloud, request, kind, &row, key.first().copied()),
        ("POST", ["action"]) if kind.name == VOLUME.name => disk::act(cloud, &row, &request.body, version),
        ("POST", ["restore"]) if kind.name == BACKUP.name => {
            copy::restore(cloud, caller, &row, request.object("restore")?)
        }
        _ => Err(Failure::no_route()),
    }
}

fn list(cloud: &Cloud, caller: &Caller, request: &Request, kind: Kind, detailed: bool) -> Result {
    let project = Some(caller.project.as_str()).filter(|_| !caller.admin || request.param("all_tenants").is_none());
    let metadata = request.param("metadata").map(|text| serde_json::from_str::<Value>(&text.replace('\'', "\"")));
    let metadata = metadata.transpose().map_err(|_| Failure::invalid("Invalid filter metadata."))?.unwrap_or_default();
    let hints = vec![
        ("tenant_id", Vec::from_iter(project)),
        ("name", request.params("name")),
        ("volume_id", request.params("volume_id")),
    ];
    let page = Listing::new(kind, hints).page(cloud, request, |row| {
        project.is_none_or(|project| row["tenant_id"] == project)
            && ["name", "status", "volume_id"]
                .iter()
                .all(|field| request.param(field).is_none_or(|wanted| row[field] == wanted))
            && metadata.entries().all(|(key, value)| row["metadata"][key] == *value)
    })?;
    Ok(Reply::ok(page.linked(cloud, request, &format!("{}s", kind.name), |row| match detailed {
        true => public(row),
        false => json!({"id": row["id"], "name": row["name"], "links": []}),
    })))
}

fn delete(cloud: &mut Cloud, request: &Request, kind: Kind, row: Row) -> Result {
    require(&row, "available error")?;
    let cascades = request.param("cascade").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
    if !cascades && cloud.store.count(SNAPSHOT, "volume_id", row.id()) > 0 {
        return Err(Failure::invalid(
            "Invalid volume: Volume must not be migrating, attached, belong to a group or have snapshots.",
        ));
    }
    cloud.store.patch(kind, row.id(), json!({"status": "deleting"}));
    cloud.later(cloud.config.delete_time, move |cloud| {
        cloud.store.remove_all(SNAPSHOT, "volume_id", row.id());
        cloud.store.remove(kind, row.id());
    });
    Ok(Reply::empty(202))
}

fn metadata(cloud: &mut Cloud, request: &Request, kind: Kind, row: &Value, key: Option<&str>) -> Result {
    let mut metadata = edited_metadata(row, request, key)?;
    // The flag is the administrator's metadata, which Cinder shows among the user's.
    if let Some(flag) = row.get("_readonly") {
        metadata["readonly"] = flag.clone();
    }
    cloud.store.patch(kind, row.id(), json!({"metadata": metadata}));
    Ok(Reply::ok(if key.is_some() { request.body.clone() } else { json!({"metadata": metadata}) }))
}

fn limits(cloud: &Cloud, project: &str) -> Reply {
    let (limit, used) = (|name| cloud.limit(project, name), |name| cloud.used(project, name));
    Reply::ok(json!({"limits": {"rate": [], "absolute": {
        "maxTotalVolumes": limit("volumes"), "totalVolumesUsed": used("volumes"),
        "maxTotalVolumeGigabytes": limit("gigabytes"), "totalGigabytesUsed": used("gigabytes"),
        "maxTotalSnapshots": limit("snapshots"), "totalSnapshotsUsed": used("snapshots"),
        "maxTotalBackups": limit("backups"), "totalBackupsUsed": used("backups"),
    }}}))
}
