//! Trusts, by which one user lets another work in a project. Each is with impersonation.

use serde_json::json;

use super::{PROJECT, USER, global};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

const TRUST: Kind = global("trust", "Trust", &[]);

pub fn create(cloud: &mut Cloud, caller: &Caller, request: &Request) -> Result {
    let mut trust = request.object("trust")?.clone();
    if trust.required("trustor_user_id")? != caller.user {
        return Err(Failure::new(403, "Forbidden", "The authenticated user should match the trustor."));
    }
    cloud.get(USER, trust.required("trustee_user_id")?)?;
    cloud.get(PROJECT, trust.required("project_id")?)?;
    trust["id"] = json!(cloud.new_hex_id());
    cloud.store.put(TRUST, trust.clone());
    Ok(Reply::new(201, json!({"trust": trust})))
}

/// The user and the project that `trustee` gets a token for under a trust.
pub fn redeem(cloud: &Cloud, id: &str, trustee: &str) -> Result<(String, String)> {
    let trust = cloud.get(TRUST, id)?;
    if trust["trustee_user_id"] != trustee {
        return Err(Failure::new(403, "Forbidden", "User is not a trustee."));
    }
    Ok((trust.text("trustor_user_id").into(), trust.text("project_id").into()))
}
