//! Flavors.

use serde_json::{Value, json};

use super::Context;
use crate::api::{Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::paging::Listing;
use crate::store::{Kind, Row, public};

const FLAVOR: Kind = Kind::new("flavor", "Flavor", &["name"]);

/// The flavor that a request's `flavorRef` names.
pub(super) fn referred(cloud: &Cloud, body: &Value) -> Result<Row> {
    let id = body["flavorRef"]
        .as_u64()
        .map_or_else(|| body.required("flavorRef").map(str::to_owned), |id| Ok(id.to_string()))?;
    cloud.get(FLAVOR, &id).map_err(Failure::into_invalid)
}

pub(super) fn route(cloud: &mut Cloud, context: &Context, path: &[&str]) -> Result {
    let view = |flavor: &Value| {
        let mut shown = public(flavor);
        if let Some(fields) = shown.as_object_mut().filter(|_| context.version < 61) {
            fields.shift_remove("extra_specs");
        }
        shown
    };
    if context.method() != "GET" {
        context.caller.require_admin("os_compute_api:os-flavor-manage")?;
    }
    match (context.method(), path) {
        ("GET", [] | ["detail"]) => {
            let listing = Listing { newest_first: false, ..Listing::new(FLAVOR, Vec::new()) };
            let page = listing.page(cloud, context.request, |_| true)?;
            let brief = |flavor: &Value| json!({"id": flavor["id"], "name": flavor["name"], "links": []});
            Ok(Reply::ok(
                page.linked(
                    cloud,
                    context.request,
                    "flavors",
                    |row| if path.is_empty() { brief(row) } else { view(row) },
                ),
            ))
        }
        ("GET", [id]) => Ok(Reply::ok(json!({"flavor": view(&*cloud.get(FLAVOR, id)?)}))),
        ("GET", [id, "os-extra_specs"]) => Ok(Reply::ok(json!({"extra_specs": cloud.get(FLAVOR, id)?["extra_specs"]}))),
        ("POST", [id, "os-extra_specs"]) => {
            let mut specs = cloud.get(FLAVOR, id)?["extra_specs"].clone();
            specs.merge(context.request.object("extra_specs")?);
            cloud.store.patch(FLAVOR, id, json!({"extra_specs": specs}));
            Ok(Reply::ok(context.request.body.clone()))
        }
        ("POST", []) => {
            let asked = context.request.object("flavor")?;
            let (id, name) = (asked.given("id").map_or_else(|| cloud.new_id(), str::to_owned), asked.required("name")?);
            if cloud.store.get(FLAVOR, &id).is_some() || cloud.store.count(FLAVOR, "name", name) > 0 {
                return Err(Failure::conflict(
                    "FlavorExists",
                    format!("Flavor with name {name} or ID {id} already exists."),
                ));
            }
            let flavor = json!({
                "id": id, "name": name, "vcpus": asked.size("vcpus")?, "ram": asked.size("ram")?,
                "disk": asked.size("disk")?, "swap": 0,
                "OS-FLV-EXT-DATA:ephemeral": 0, "OS-FLV-DISABLED:disabled": false, "os-flavor-access:is_public": true,
                "rxtx_factor": 1.0, "description": null, "extra_specs": {}, "links": [],
            });
            Ok(Reply::ok(json!({"flavor": view(&cloud.store.put(FLAVOR, flavor))})))
        }
        ("DELETE", [id]) => {
            cloud.get(FLAVOR, id)?;
            cloud.store.remove(FLAVOR, id);
            Ok(Reply::empty(202))
        }
        _ => Err(Failure::no_route()),
    }
}
