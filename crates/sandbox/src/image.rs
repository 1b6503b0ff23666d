//! Glance.

use serde_json::{Value, json};

use crate::api::{Caller, Failure, Fields, Reply, Request, Result, among, matches_filter};
use crate::cloud::{Cloud, now};
use crate::paging::Listing;
use crate::store::{Kind, Row, public};

pub const IMAGE: Kind = Kind::new("image", "Image", &["name"]);

/// Adds an active image, public unless `fields` say otherwise.
pub fn add(cloud: &mut Cloud, owner: &str, fields: &Value) -> Row {
    let id = cloud.new_id();
    let mut image = json!({
        "id": id, "name": null, "owner": owner, "status": "active", "visibility": "public", "protected": false,
        "os_hidden": false, "disk_format": "raw", "container_format": "bare", "size": 1024, "virtual_size": 1024,
        "min_disk": 0, "min_ram": 0, "tags": [], "created_at": now(), "updated_at": now(),
        "self": format!("/v2/images/{id}"), "file": format!("/v2/images/{id}/file"), "schema": "/v2/schemas/image",
    });
    image.merge(fields);
    image.merge(&json!({"id": id, "owner": owner}));
    cloud.store.put(IMAGE, image)
}

fn is_visible(caller: &Caller, image: &Value) -> bool {
    caller.admin || among("public community", image.text("visibility")) || image.text("owner") == caller.project
}

pub fn visible(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Row> {
    cloud.store.get(IMAGE, id).filter(|image| is_visible(caller, image)).ok_or_else(|| Failure::missing("Image", id))
}

/// An image that a server or a volume can be made from.
pub fn usable(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Row> {
    let image = visible(cloud, caller, id).map_err(Failure::into_invalid)?;
    if image["status"] == "active" { Ok(image) } else { Err(Failure::invalid(format!("Image {id} is not active."))) }
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    match (request.method.as_str(), path) {
        ("GET", ["images"]) => list(cloud, caller, request),
        ("GET", ["images", id]) => Ok(Reply::ok(public(&*visible(cloud, caller, id)?))),
        ("POST", ["images"]) => {
            let mut fields = json!({"status": "queued", "visibility": "shared", "size": null, "virtual_size": null});
            fields.merge(&request.body);
            if fields["visibility"] == "public" {
                caller.require_admin("publicize_image")?;
            }
            Ok(Reply::new(201, public(&add(cloud, &caller.project, &fields))))
        }
        ("POST", ["images", id, "import"]) => import(cloud, &*changeable(cloud, caller, id)?, &request.body["method"]),
        ("DELETE", ["images", id]) => {
            if changeable(cloud, caller, id)?.flag("protected") {
                return Err(Failure::new(403, "Forbidden", format!("Image {id} is protected and cannot be deleted.")));
            }
            cloud.store.remove(IMAGE, id);
            Ok(Reply::empty(204))
        }
        ("PATCH", ["images", id]) => {
            let mut image = Value::clone(&*changeable(cloud, caller, id)?);
            for step in
                request.body.as_array().ok_or_else(|| Failure::invalid("The body must be a list of operations."))?
            {
                let field = step.required("path")?.trim_start_matches('/');
                if among("id status owner size created_at updated_at", field) {
                    return Err(Failure::new(403, "Forbidden", format!("Attribute '{field}' is read-only.")));
                }
                match (step.text("op"), image.as_object_mut()) {
                    ("remove", Some(fields)) => drop(fields.shift_remove(field)),
                    ("add" | "replace", _) => image[field] = step["value"].clone(),
                    (other, _) => return Err(Failure::invalid(format!("Invalid operation: `{other}`."))),
                }
            }
            image["updated_at"] = json!(now());
            Ok(Reply::ok(public(&cloud.store.put(IMAGE, image))))
        }
        _ => Err(Failure::no_route()),
    }
}

/// Nothing is fetched. A URL with `missing` in it fails, which leaves the image queued.
fn import(cloud: &mut Cloud, image: &Value, method: &Value) -> Result {
    if image["status"] != "queued" {
        return Err(Failure::conflict("Conflict", "Image needs to be in 'queued' state to use 'web-download' method"));
    }
    let ended = match method.required("uri")?.contains("missing") {
        true => json!({"status": "queued", "os_glance_failed_import": "files"}),
        false => json!({"status": "active", "size": 1024}),
    };
    let id = image.id().to_owned();
    cloud.store.patch(IMAGE, &id, json!({"status": "importing"}));
    cloud.later(cloud.config.action_time, move |cloud| cloud.store.patch(IMAGE, &id, ended));
    Ok(Reply::empty(202))
}

fn changeable(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Row> {
    let image = visible(cloud, caller, id)?;
    if image.text("owner") != caller.project {
        caller.require_admin("modify_image")?;
    }
    Ok(image)
}

fn list(cloud: &Cloud, caller: &Caller, request: &Request) -> Result {
    let wanted = |image: &Value| {
        let passes = |(name, wanted): &(String, String)| match (name.as_str(), wanted.strip_prefix("in:")) {
            ("limit" | "marker" | "sort" | "sort_key" | "sort_dir" | "member_status" | "os_hidden", _) => true,
            ("visibility", _) if wanted == "all" => true,
            ("tag", _) => matches_filter(&image["tags"], wanted),
            (_, Some(choices)) => choices.split(',').any(|choice| matches_filter(&image[name], choice)),
            _ => matches_filter(&image[name], wanted),
        };
        // Glance lists another project's community images only when asked for a visibility.
        let is_listed = image["visibility"] != "community"
            || image.text("owner") == caller.project
            || request.param("visibility").is_some();
        is_visible(caller, image)
            && is_listed
            && matches_filter(&image["os_hidden"], request.param("os_hidden").unwrap_or("false"))
            && request.query.iter().all(passes)
    };
    let page = Listing { default_limit: 25, ..Listing::new(IMAGE, Vec::new()) }.page(cloud, request, wanted)?;
    let images: Vec<_> = page.rows.iter().map(|image| public(image)).collect();
    let mut body = json!({"images": images, "first": "/v2/images", "schema": "/v2/schemas/images"});
    if let Some(query) = page.next {
        // Relative to the service's root, whatever prefix that has.
        body["next"] = json!(format!("/v2/images?{query}"));
    }
    Ok(Reply::ok(body))
}
