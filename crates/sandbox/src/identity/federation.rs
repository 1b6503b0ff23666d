//! An OpenID Connect provider for the sandbox's own users, and Keystone's route that takes its tokens.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{USER, global, token};
use crate::PASSWORD;
use crate::api::{Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

/// Keystone's names for the provider and the protocol.
const PROVIDER: &str = "sandbox";
const PROTOCOL: &str = "openid";
/// The client whose secret is the sandbox's password, and the one that has none.
const CLIENT: &str = "runnel";
const PUBLIC_CLIENT: &str = "public";
/// Whom the client stands for when it logs in as itself.
const CLIENT_USER: &str = "demo";

/// Its id is the token, or the device code that is waiting to become one.
const AUTHORIZATION: Kind = global("oidc_authorization", "Authorization", &[]);

/// Serves `/identity/oidc`.
pub fn provider(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Result {
    let root = format!("{}/identity/oidc", cloud.url);
    match (request.method.as_str(), path) {
        ("GET", [".well-known", "openid-configuration"]) => Ok(Reply::ok(json!({
            "issuer": root, "token_endpoint": format!("{root}/token"),
            "device_authorization_endpoint": format!("{root}/device"),
        }))),
        ("POST", _) if client(request).is_none() => Ok(refusal(401, "invalid_client")),
        ("POST", ["token"]) => Ok(grant(cloud, request)),
        ("POST", ["device"]) => {
            let code = remember(cloud, json!({"state": "pending"}));
            Ok(Reply::ok(json!({
                "device_code": code, "user_code": code, "expires_in": 600, "interval": 1,
                "verification_uri": format!("{root}/confirm/{code}"),
            })))
        }
        // In place of a login page, the query says who confirms the code. With no user, it is denied.
        ("GET", ["confirm", code]) => {
            cloud.get(AUTHORIZATION, code)?;
            let user = request.param("user").and_then(|name| cloud.store.having(USER, "name", name).next());
            let change =
                user.map_or(json!({"state": "denied"}), |user| json!({"state": "granted", "user_id": user.id()}));
            cloud.store.patch(AUTHORIZATION, code, change);
            Ok(Reply::ok(json!("You can close this page.")))
        }
        _ => Err(Failure::no_route()),
    }
}

/// Trades the provider's token for one of Keystone's, with no project.
pub fn federated_log_in(cloud: &mut Cloud, request: &Request, provider: &str, protocol: &str) -> Result {
    if (provider, protocol) != (PROVIDER, PROTOCOL) {
        return Err(Failure::missing("FederatedProtocol", protocol));
    }
    let sent = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let granted = sent.and_then(|id| cloud.store.get(AUTHORIZATION, id)).filter(|row| row["state"] == "granted");
    token::issue_unscoped(cloud, granted.ok_or_else(token::unauthorized)?.text("user_id"), PROTOCOL)
}

fn client(request: &Request) -> Option<&'static str> {
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{CLIENT}:{PASSWORD}")));
    match request.header("authorization") {
        Some(sent) => (sent == basic).then_some(CLIENT),
        None => (request.body["client_id"] == PUBLIC_CLIENT).then_some(PUBLIC_CLIENT),
    }
}

fn grant(cloud: &mut Cloud, request: &Request) -> Reply {
    let form = &request.body;
    let named = |name: &str| cloud.store.having(USER, "name", name).next().cloned();
    let user = match form.text("grant_type") {
        "password" => named(form.text("username")).filter(|user| user["_password"] == form.text("password")),
        "client_credentials" if client(request) == Some(CLIENT) => named(CLIENT_USER),
        "urn:ietf:params:oauth:grant-type:device_code" => {
            let device = cloud.store.get(AUTHORIZATION, form.text("device_code"));
            match device.as_ref().map(|device| device.text("state")) {
                Some("pending") => return refusal(400, "authorization_pending"),
                Some("denied") => return refusal(400, "access_denied"),
                _ => device.and_then(|device| cloud.store.get(USER, device.text("user_id"))),
            }
        }
        _ => return refusal(400, "unsupported_grant_type"),
    };
    let Some(user) = user else { return refusal(400, "invalid_grant") };
    let token = remember(cloud, json!({"state": "granted", "user_id": user.id()}));
    Reply::ok(json!({"access_token": token, "token_type": "Bearer", "expires_in": 300}))
}

/// What the provider knows is not in the cloud, so it stays out of the inventory.
fn remember(cloud: &mut Cloud, mut row: Value) -> String {
    let id = uuid::Uuid::new_v4().simple().to_string();
    row["id"] = json!(id);
    cloud.store.put(AUTHORIZATION, row);
    cloud.seeded_later.insert(id.clone());
    id
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::new(status, json!({"error": code}))
}
