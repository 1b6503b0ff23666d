//! Domains, projects, users, groups, roles, regions, services and endpoints: plain records with a few rules each.

use serde_json::{Value, json};

use super::{APPLICATION_CREDENTIAL, DOMAIN, ENDPOINT, GRANT, GROUP, MEMBERSHIP, PROJECT, REGION, ROLE, SERVICE, USER};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, among, matches_filter, matches_tags};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

/// Keystone ignores a filter on any other field.
const FILTERS: &str = "name domain_id enabled parent_id type service_id interface region_id";

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, plural: &str, path: &[&str]) -> Result {
    let kinds = [DOMAIN, PROJECT, USER, GROUP, ROLE, REGION, SERVICE, ENDPOINT];
    let kind =
        kinds.into_iter().find(|kind| plural.strip_suffix('s') == Some(kind.name)).ok_or_else(Failure::no_route)?;
    let is_open = request.method == "GET"
        && match (kind.name, path) {
            ("region", _) => true,
            ("user", [id]) => *id == caller.user,
            ("project", [id]) => *id == caller.project,
            ("domain", [id]) => cloud.get(PROJECT, &caller.project).is_ok_and(|project| project["domain_id"] == *id),
            _ => false,
        };
    if !is_open {
        caller.require_admin(&format!("identity:{}_{plural}", request.method.to_lowercase()))?;
    }
    let one = |status, row: &Value| Reply::new(status, json!({kind.name: public(row)}));
    match (request.method.as_str(), path) {
        ("GET", []) => {
            let filters: Vec<_> = request.query.iter().filter(|(name, _)| among(FILTERS, name)).collect();
            let hints: Vec<_> = filters.iter().map(|(name, value)| (name.as_str(), vec![value.as_str()])).collect();
            // Roles of a domain are listed only for those who ask by domain.
            let global_only = kind.name == "role" && request.param("domain_id").is_none();
            let rows = cloud.store.scan(kind, &hints, 0..u64::MAX).filter(|row| {
                filters.iter().all(|(name, value)| matches_filter(&row[name], value))
                    && matches_tags(row, request)
                    && (!global_only || row["domain_id"].is_null())
            });
            let rows: Vec<_> = rows.map(|row| public(row)).collect();
            Ok(Reply::ok(json!({plural: rows, "links": {"next": null, "previous": null}})))
        }
        ("GET", [id]) => Ok(one(200, &*cloud.get(kind, id)?)),
        ("POST", []) => {
            let mut asked = request.object(kind.name)?.clone();
            // Only a region's id is the caller's to choose.
            match asked.given("id").filter(|_| kind.name == "region") {
                Some(id) if cloud.store.get(kind, id).is_some() => {
                    return Err(Failure::conflict("Conflict", format!("Duplicate ID, {id}.")));
                }
                Some(_) => {}
                None => asked["id"] = json!(cloud.new_hex_id()),
            }
            save(cloud, kind, defaults(kind), &asked).map(|row| one(201, &row))
        }
        ("PATCH", [id]) => {
            let (old, changes) = (cloud.get(kind, id)?, request.object(kind.name)?);
            let mut fixed = ["id", "domain_id", "parent_id"].into_iter();
            if let Some(field) = fixed.find(|field| changes.get(field).is_some_and(|value| *value != old[field])) {
                return Err(Failure::invalid(format!("Cannot change the {field} of a {}.", kind.name)));
            }
            save(cloud, kind, Value::clone(&old), changes).map(|row| one(200, &row))
        }
        ("DELETE", [id]) => delete(cloud, kind, id),
        ("GET", [id, "tags"]) if kind.name == "project" => Ok(Reply::ok(json!({"tags": cloud.get(kind, id)?["tags"]}))),
        ("PUT", [id, "tags"]) if kind.name == "project" => {
            let (old, tags) = (cloud.get(kind, id)?, json!({"tags": request.body.list("tags")?}));
            save(cloud, kind, Value::clone(&old), &tags).map(|_| Reply::ok(tags))
        }
        _ => Err(Failure::no_route()),
    }
}

fn defaults(kind: Kind) -> Value {
    match kind.name {
        "domain" => json!({"description": "", "enabled": true, "tags": []}),
        "project" => {
            json!({"description": "", "enabled": true, "tags": [], "domain_id": "default", "is_domain": false})
        }
        "user" => json!({"enabled": true, "domain_id": "default", "password_expires_at": null}),
        "group" => json!({"description": "", "domain_id": "default"}),
        "role" => json!({"description": null, "domain_id": null}),
        "region" => json!({"description": "", "parent_region_id": null}),
        "endpoint" => json!({"enabled": true, "region": null, "region_id": null}),
        _ => json!({"enabled": true, "name": ""}),
    }
}

fn save(cloud: &mut Cloud, kind: Kind, mut row: Value, changes: &Value) -> Result<Value> {
    row.merge(changes);
    if row.get("enabled").is_some_and(|enabled| !enabled.is_boolean()) {
        return Err(Failure::invalid("Invalid input for field 'enabled': it is not of type 'boolean'."));
    }
    if let Some(domain) = row.given("domain_id") {
        cloud.get(DOMAIN, domain).map_err(Failure::into_invalid)?;
    }
    if among("domain project user group role", kind.name) {
        let name = row.required("name")?;
        if name.chars().count() > if among("domain project", kind.name) { 64 } else { 255 } {
            return Err(Failure::invalid(format!("Invalid input for field 'name': '{name}' is too long.")));
        }
        let mut namesakes = cloud.store.having(kind, "name", name);
        if namesakes.any(|other| other.id() != row.id() && other["domain_id"] == row["domain_id"]) {
            let message = format!(
                "Conflict occurred attempting to store {} - Duplicate entry found with name {name}.",
                kind.name
            );
            return Err(Failure::conflict("Conflict", message));
        }
    }
    match kind.name {
        "project" => {
            match row.given("parent_id").filter(|parent| row["domain_id"] != *parent) {
                Some(parent) => drop(cloud.get(PROJECT, parent).map_err(Failure::into_invalid)?),
                None => row["parent_id"] = row["domain_id"].clone(),
            }
            if row.items("tags").iter().any(|tag| tag.as_str().is_none_or(|tag| tag.contains([',', '/']))) {
                return Err(Failure::invalid("Invalid input for field 'tags': a tag is text without ',' or '/'."));
            }
        }
        "user" => {
            if let Some(password) = row.as_object_mut().and_then(|fields| fields.shift_remove("password")) {
                row["_password"] = password;
                cloud.tokens.retain(|_, token| token.user != row.id());
            }
        }
        "service" => drop(row.required("type")?),
        "endpoint" => complete_endpoint(cloud, &mut row, changes)?,
        _ => {}
    }
    cloud.store.put(kind, row.clone());
    Ok(row)
}

fn complete_endpoint(cloud: &mut Cloud, endpoint: &mut Value, changes: &Value) -> Result<()> {
    if !endpoint.required("url")?.contains(':') || !among("public internal admin", endpoint.required("interface")?) {
        return Err(Failure::invalid("Invalid input for field 'url' or 'interface'."));
    }
    cloud.get(SERVICE, endpoint.required("service_id")?).map_err(Failure::into_invalid)?;
    if let Some(region) = changes.given("region_id") {
        cloud.get(REGION, region).map_err(Failure::into_invalid)?;
        endpoint["region"] = json!(region);
    } else if let Some(region) = changes.given("region") {
        // The older spelling makes the region if there is none.
        if cloud.store.get(REGION, region).is_none() {
            save(cloud, REGION, defaults(REGION), &json!({"id": region}))?;
        }
        endpoint["region_id"] = json!(region);
    }
    Ok(())
}

fn delete(cloud: &mut Cloud, kind: Kind, id: &str) -> Result {
    let row = cloud.get(kind, id)?;
    let forbidden =
        |reason: &str| Err(Failure::new(403, "Forbidden", format!("Cannot delete {} {id}: {reason}.", kind.name)));
    match kind.name {
        "domain" if row.flag("enabled") => return forbidden("it is enabled"),
        "project" if cloud.store.count(PROJECT, "parent_id", id) > 0 => {
            return forbidden("it is not a leaf in the hierarchy");
        }
        "region" if cloud.store.count(ENDPOINT, "region_id", id) > 0 => return forbidden("it has endpoints"),
        _ => {}
    }
    purge(cloud, kind, id);
    Ok(Reply::empty(204))
}

/// Removes a record, and all that goes with it.
fn purge(cloud: &mut Cloud, kind: Kind, id: &str) {
    match kind.name {
        "domain" => {
            for member in [PROJECT, USER, GROUP] {
                let ids: Vec<_> = cloud.store.having(member, "domain_id", id).map(|row| row.id().to_owned()).collect();
                ids.iter().for_each(|id| purge(cloud, member, id));
            }
            cloud.store.remove_all(GRANT, "scope_id", id);
        }
        "project" => cloud.store.remove_all(GRANT, "scope_id", id),
        "user" | "group" => {
            cloud.store.remove_all(MEMBERSHIP, &format!("{}_id", kind.name), id);
            cloud.store.remove_all(GRANT, "user_id", id);
            cloud.store.remove_all(APPLICATION_CREDENTIAL, "user_id", id);
        }
        "role" => cloud.store.remove_all(GRANT, "role_id", id),
        "service" => cloud.store.remove_all(ENDPOINT, "service_id", id),
        _ => {}
    }
    cloud.store.remove(kind, id);
}
