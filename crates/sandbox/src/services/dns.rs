//! Designate. Its objects come bare, and are pending until the name servers have them.

use serde_json::{Value, json};

use super::Table;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

pub const ZONE: Kind = Kind::new("zone", "Zone", &["tenant_id", "name"]);
const RECORD_SET: Kind = Kind::new("record_set", "RecordSet", &["tenant_id", "zone_id", "name"]);

const ZONES: Table = Table {
    kind: ZONE,
    defaults: || json!({"description": null, "type": "PRIMARY", "ttl": 3600, "masters": [], "serial": 1}),
    required: "name",
    mutable: "email ttl description masters",
    fixed: "name type",
};
const RECORD_SETS: Table = Table {
    kind: RECORD_SET,
    defaults: || json!({"description": null, "ttl": null}),
    required: "name type records",
    mutable: "records ttl description",
    fixed: "name type",
};

fn save(cloud: &mut Cloud, kind: Kind, mut row: Value, action: &'static str) -> Result {
    if !row.text("name").ends_with('.') || row.text("description").chars().count() > 160 {
        return Err(Failure::invalid("A name ends in a dot, and a description has at most 160 characters."));
    }
    row.merge(&json!({"status": "PENDING", "action": action}));
    let id = row.id().to_owned();
    cloud.later(cloud.config.action_time, move |cloud| match cloud.store.get(kind, &id) {
        Some(row) if row["action"] == "DELETE" => {
            cloud.store.remove_all(RECORD_SET, "zone_id", &id);
            cloud.store.remove(kind, &id);
        }
        _ => cloud.store.patch(kind, &id, json!({"status": "ACTIVE", "action": "NONE"})),
    });
    Ok(Reply::new(202, public(&cloud.store.put(kind, row))))
}

fn create(cloud: &mut Cloud, caller: &Caller, asked: &Value, zone: Option<&Value>) -> Result {
    let Some(zone) = zone else {
        let row = ZONES.made(cloud, caller, asked)?;
        if cloud.store.count(ZONE, "name", row.text("name")) > 0 {
            return Err(Failure::conflict("duplicate_zone", "Duplicate Zone"));
        }
        cloud.reserve(&caller.project, "zones", 1)?;
        return save(cloud, ZONE, row, "CREATE");
    };
    let mut row = RECORD_SETS.made(cloud, caller, asked)?;
    if !format!(".{}", row.text("name")).ends_with(&format!(".{}", zone.text("name"))) {
        return Err(Failure::invalid("RecordSet is not contained within it's parent zone"));
    }
    for other in cloud.store.having(RECORD_SET, "name", row.text("name")) {
        if other["type"] == row["type"] {
            return Err(Failure::conflict("duplicate_recordset", "Duplicate RecordSet"));
        } else if other["type"] == "CNAME" || row["type"] == "CNAME" {
            return Err(Failure::invalid("CNAME recordsets may not share a name with any other records"));
        }
    }
    row.merge(&json!({"zone_id": zone.id(), "zone_name": zone["name"]}));
    save(cloud, RECORD_SET, row, "CREATE")
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let (table, many, zone, rest) = match path {
        ["quotas", project] => return Ok(Reply::ok(json!({"zones": cloud.limit(project, "zones")}))),
        [many @ "recordsets"] if request.method == "GET" => (RECORD_SETS, many, None, &[][..]),
        ["zones", id, many @ "recordsets", rest @ ..] => {
            (RECORD_SETS, many, Some(cloud.owned(caller, ZONE, id)?), rest)
        }
        [many @ "zones", rest @ ..] => (ZONES, many, None, rest),
        _ => return Err(Failure::no_route()),
    };
    let (kind, change) = (table.kind, if zone.is_some() { "PUT" } else { "PATCH" });
    match (request.method.as_str(), rest) {
        ("GET", []) => {
            let mut query = Request::new("GET", &request.path, "", Default::default(), Value::Null);
            query.query = request.query.iter().filter(|(_, value)| value != "max").cloned().collect();
            let page =
                table.page(cloud, caller, &query, |row| zone.as_ref().is_none_or(|it| row["zone_id"] == it["id"]))?;
            let rows: Vec<_> = page.rows.iter().map(|row| public(row)).collect();
            let next = page.next.map(|next| format!("{}{}?{next}", cloud.url, request.path));
            Ok(Reply::ok(json!({*many: rows, "links": {"next": next}, "metadata": {}})))
        }
        ("POST", []) => create(cloud, caller, &request.body, zone.as_deref()),
        ("GET", [id]) => Ok(Reply::ok(public(&*cloud.owned(caller, kind, id)?))),
        ("DELETE", [id]) => save(cloud, kind, Value::clone(&*cloud.owned(caller, kind, id)?), "DELETE"),
        (method, [id]) if method == change => {
            save(cloud, kind, table.edited(&*cloud.owned(caller, kind, id)?, &request.body)?, "UPDATE")
        }
        _ => Err(Failure::no_route()),
    }
}
