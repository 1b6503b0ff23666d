//! `runnel cloud heat-entry`: points Heat's clients at Runnel.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use topology::function::heat::yaml;

use crate::api::Api;
use crate::context::Context;
use crate::output;
use crate::session::Session;

/// `openstack stack` ignores an endpoint override, so the entry is one that never asks Keystone for a catalog.
pub async fn run(context: &Context, api: &Api, name: &str) -> Result<ExitCode> {
    let (cloud, session) = (api.cloud(name).await?, Session::current()?);
    let endpoint = format!("{}/heat/{}/v1/{}", api.url(), cloud.object.id, cloud.project_id);
    // openstacksdk 4 loses a token that is only inside `auth`.
    let token = session.token.as_deref().map(str::trim);
    let entry = json!({"auth_type": "admin_token", "auth": {"endpoint": endpoint, "token": token}, "token": token});
    let document = json!({"clouds": {"runnel": entry}});
    output::note("The entry holds the token that you are logged in with, so keep it private.");
    if session.ca_certificate.is_some() {
        output::note("Add `cacert: FILE` to it, with the authority that you gave `runnel login`.");
    }
    context.print(&document, || yaml::write(&document))
}
