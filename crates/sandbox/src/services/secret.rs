//! Barbican. Nothing can be edited, an object is known by its URL, and pages go by offset.

use serde_json::{Value, json};

use super::Table;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{CONTENTS, Kind, public};

const SECRETS: Table = Table {
    kind: Kind::new("secret", "Secret", &["tenant_id"]),
    defaults: || json!({"name": null, "status": "ACTIVE", "secret_type": "opaque", "algorithm": null, "bit_length": null, "mode": null}),
    required: "",
    mutable: "",
    fixed: "name payload payload_content_type payload_content_encoding secret_type algorithm bit_length mode expiration",
};
const CONTAINERS: Table = Table {
    kind: Kind::new("secret_container", "Container", &["tenant_id"]),
    defaults: || json!({"name": null, "status": "ACTIVE", "secret_refs": [], "consumers": []}),
    required: "type",
    mutable: "",
    fixed: "name type secret_refs",
};

fn shown(row: &Value) -> Value {
    let mut shown = public(row);
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|name, _| !["id", "project_id", "tenant_id"].contains(&name.as_str()));
    }
    shown
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let (table, many, link, rest) = match path {
        [many @ "secrets", rest @ ..] => (SECRETS, *many, "secret_ref", rest),
        [many @ "containers", rest @ ..] => (CONTAINERS, *many, "container_ref", rest),
        _ => return Err(Failure::no_route()),
    };
    let url = format!("{}/v1/{many}", cloud.root("key-manager"));
    match (request.method.as_str(), rest) {
        ("GET", []) => {
            let number = |name| request.param(name).and_then(|text| text.parse::<usize>().ok());
            let (offset, limit) = (number("offset").unwrap_or(0), number("limit").unwrap_or(10));
            let (all, limit) =
                (cloud.store.find(table.kind, "tenant_id", &caller.project), limit.min(cloud.config.page_size));
            let rows: Value = all.iter().skip(offset).take(limit).map(|row| shown(row)).collect();
            let next = offset.saturating_add(limit);
            let next = (next < all.len()).then(|| format!("{url}?limit={limit}&offset={next}"));
            Ok(Reply::ok(json!({many: rows, "total": all.len(), "next": next})))
        }
        ("POST", []) => {
            let mut row = table.made(cloud, caller, &request.body)?;
            if let Some(payload) = row.as_object_mut().and_then(|fields| fields.shift_remove("payload")) {
                row.required("payload_content_type")?;
                row[CONTENTS] = payload;
            }
            for entry in row.items("secret_refs") {
                cloud.owned(caller, SECRETS.kind, entry.text("secret_ref").rsplit('/').next().unwrap_or_default())?;
            }
            row[link] = format!("{url}/{}", row.id()).into();
            Ok(Reply::new(201, json!({link: cloud.store.put(table.kind, row)[link]})))
        }
        ("GET", [id]) => Ok(Reply::ok(shown(&*cloud.owned(caller, table.kind, id)?))),
        ("DELETE", [id]) => {
            cloud.owned(caller, table.kind, id)?;
            cloud.store.remove(table.kind, id);
            Ok(Reply::empty(204))
        }
        _ => Err(Failure::no_route()),
    }
}
