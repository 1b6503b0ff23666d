//! The members of groups.

use serde_json::json;

use super::{GROUP, MEMBERSHIP, USER};
use crate::api::{Failure, Reply, Request, Result};
use crate::cloud::Cloud;

pub fn route(cloud: &mut Cloud, request: &Request, group: &str, user: &str) -> Result {
    cloud.get(GROUP, group)?;
    cloud.get(USER, user)?;
    let id = format!("{group}/{user}");
    match request.method.as_str() {
        "PUT" => drop(cloud.store.put(MEMBERSHIP, json!({"id": id, "group_id": group, "user_id": user}))),
        "GET" | "HEAD" => drop(cloud.get(MEMBERSHIP, &id)?),
        "DELETE" => {
            cloud.get(MEMBERSHIP, &id)?;
            cloud.store.remove(MEMBERSHIP, &id);
        }
        _ => return Err(Failure::no_route()),
    }
    Ok(Reply::empty(204))
}
