//! A user's application credentials.

use serde_json::json;

use super::APPLICATION_CREDENTIAL;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::public;

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, user: &str, path: &[&str]) -> Result {
    if user != caller.user {
        caller.require_admin("identity:application_credential")?;
    }
    let own = cloud.store.find(APPLICATION_CREDENTIAL, "user_id", user);
    match (request.method.as_str(), path) {
        ("GET", []) => {
            Ok(Reply::ok(json!({"application_credentials": own.iter().map(|row| public(row)).collect::<Vec<_>>()})))
        }
        ("POST", []) => {
            let wanted = request.object("application_credential")?;
            let name = wanted.required("name")?;
            if own.iter().any(|other| other["name"] == name) {
                return Err(Failure::conflict("Conflict", format!("Duplicate entry found with name {name}.")));
            }
            let secret = wanted.given("secret").map_or_else(|| cloud.new_hex_id(), str::to_owned);
            let row = json!({"id": cloud.new_hex_id(), "name": name, "user_id": user, "project_id": caller.project, "_secret": secret});
            let mut shown = public(&cloud.store.put(APPLICATION_CREDENTIAL, row));
            shown["secret"] = json!(secret);
            Ok(Reply::new(201, json!({"application_credential": shown})))
        }
        ("DELETE", [id]) if own.iter().any(|row| row.id() == *id) => {
            cloud.store.remove(APPLICATION_CREDENTIAL, id);
            Ok(Reply::empty(204))
        }
        _ => Err(Failure::no_route()),
    }
}
