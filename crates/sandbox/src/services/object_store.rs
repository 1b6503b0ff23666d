//! Swift. A container's settings are headers, and an object has only a name here.

use serde_json::{Value, json};

use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, Row};

const CONTAINER: Kind = Kind::new("container", "Container", &["tenant_id"]);
const OBJECT: Kind = Kind::new("object", "Object", &["container"]);

/// The names after the marker, in order, as a bare list.
fn list(cloud: &Cloud, request: &Request, mut rows: Vec<Row>) -> Reply {
    rows.retain(|row| row.text("name") > request.param("marker").unwrap_or_default());
    rows.sort_by(|one, other| one.text("name").cmp(other.text("name")));
    Reply::ok(rows.iter().take(cloud.config.page_size).map(|row| json!({"name": row["name"]})).collect())
}

/// Sets the headers that a request has, and removes those that it has empty.
fn with_headers(mut container: Value, request: &Request) -> Value {
    for (name, value) in request.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-container-")) {
        match (value.is_empty(), container["headers"].as_object_mut()) {
            (true, Some(headers)) => drop(headers.shift_remove(name.as_str())),
            _ => container["headers"][name.as_str()] = String::from_utf8_lossy(value.as_bytes()).into(),
        }
    }
    container
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let (name, key) = match path {
        [account, ..] if account.strip_prefix("AUTH_") != Some(&caller.project) => {
            return Err(Failure::new(403, "Forbidden", "Access was denied to this resource."));
        }
        [_] if request.method == "GET" => {
            return Ok(list(cloud, request, cloud.store.find(CONTAINER, "tenant_id", &caller.project)));
        }
        [_, name, key @ ..] => (name, key.join("/")),
        _ => return Err(Failure::no_route()),
    };
    let id = format!("{}/{name}", caller.project);
    if request.method == "PUT" && key.is_empty() {
        let old = cloud.store.get(CONTAINER, &id);
        let new = json!({"id": id, "name": name, "tenant_id": caller.project, "headers": {}});
        cloud.store.put(CONTAINER, with_headers(old.as_deref().cloned().unwrap_or(new), request));
        return Ok(Reply::empty(if old.is_some() { 202 } else { 201 }));
    }
    let (container, objects) = (cloud.get(CONTAINER, &id)?, cloud.store.find(OBJECT, "container", &id));
    let object = format!("{id}/{key}");
    match (request.method.as_str(), key.is_empty()) {
        ("GET", true) => return Ok(list(cloud, request, objects)),
        ("HEAD", true) => {
            let reply = Reply::empty(204).with_header("x-container-object-count", objects.len().to_string());
            let reply = reply.with_header("x-container-bytes-used", "0".into());
            let set =
                |reply: Reply, (name, _): (&String, _)| reply.with_header(name, container["headers"].text(name).into());
            return Ok(container["headers"].entries().fold(reply, set));
        }
        ("POST", true) => drop(cloud.store.put(CONTAINER, with_headers(Value::clone(&container), request))),
        ("DELETE", true) if objects.is_empty() => cloud.store.remove(CONTAINER, &id),
        ("DELETE", true) => return Err(Failure::conflict("Conflict", "There was a conflict with your request.")),
        ("PUT", false) => {
            cloud.store.put(OBJECT, json!({"id": object, "name": key, "container": id}));
            return Ok(Reply::empty(201));
        }
        ("DELETE", false) => {
            cloud.get(OBJECT, &object)?;
            cloud.store.remove(OBJECT, &object);
        }
        _ => return Err(Failure::no_route()),
    }
    Ok(Reply::empty(204))
}
