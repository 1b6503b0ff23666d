//! Calls to Nova at its newest microversion, which is beyond what Runnel's own client usually speaks.

use openstack::CloudLogin;
use serde_json::{Value, json};

use crate::harness::{Client, text};

/// A client whose paths start at Nova's root, as in `/servers`.
pub async fn nova(login: &CloudLogin) -> Client {
    let domain = json!({"name": "Default"});
    let password = &login.password;
    let auth = json!({"auth": {
        "identity": {"methods": ["password"], "password": {"user": {"name": login.username, "domain": domain, "password": password}}},
        "scope": {"project": {"name": login.project_name, "domain": domain}},
    }});
    let keystone = Client::new(login.auth_url.trim_end_matches('/').trim_end_matches("/v3"));
    let reply = keystone.post("/v3/auth/tokens", auth).await;
    let token = reply.headers["x-subject-token"].to_str().unwrap().to_owned();
    let find = |list: &Value, field: &str, wanted: &str| {
        list.as_array().unwrap().iter().find(|item| item[field] == wanted).unwrap().clone()
    };
    let service = find(&reply.ok()["token"]["catalog"], "type", "compute");
    let url = text(&find(&service["endpoints"], "interface", "public"), "url");
    Client::new(&url).with_header("x-auth-token", &token).with_header("openstack-api-version", "compute latest")
}
