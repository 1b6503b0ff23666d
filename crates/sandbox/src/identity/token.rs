//! Logging in, and what a token stands for.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::{APPLICATION_CREDENTIAL, DOMAIN, ENDPOINT, PROJECT, SERVICE, USER, grant, multifactor, trust};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, Row};

#[derive(Clone)]
pub struct Token {
    pub user: String,
    /// Empty when unscoped.
    project: String,
    method: String,
    expires: DateTime<Utc>,
}

pub(super) fn unauthorized() -> Failure {
    Failure::new(401, "Unauthorized", "The request you have made requires authentication.")
}

/// Who the token stands for, if its user and project are still in good standing.
fn standing(cloud: &Cloud, token: &Token) -> Option<Caller> {
    let enabled = |kind, id: &str| cloud.store.get(kind, id).is_some_and(|row| row.flag("enabled"));
    let roles = grant::roles(cloud, &token.user, &token.project);
    let scope_holds = token.project.is_empty() || (enabled(PROJECT, &token.project) && !roles.is_empty());
    (enabled(USER, &token.user) && scope_holds).then(|| Caller {
        user: token.user.clone(),
        project: token.project.clone(),
        admin: roles.iter().any(|role| role["name"] == "admin"),
    })
}

fn live<'a>(cloud: &'a Cloud, id: Option<&str>) -> Option<&'a Token> {
    cloud.tokens.get(id?).filter(|token| token.expires > Utc::now())
}

pub fn authenticate(cloud: &Cloud, request: &Request) -> Result<Caller> {
    live(cloud, request.header("x-auth-token")).and_then(|token| standing(cloud, token)).ok_or_else(unauthorized)
}

/// Finds a user or a project that is given by id, or by name and domain.
fn resolve(cloud: &Cloud, kind: Kind, reference: &Value) -> Result<Row> {
    if let Some(id) = reference.given("id") {
        return cloud.store.get(kind, id).ok_or_else(unauthorized);
    }
    let (name, domain) = (reference.required("name")?, &reference["domain"]);
    if !domain.is_object() {
        return Err(Failure::invalid(format!("Expecting to find domain in {}.", kind.name)));
    }
    let is_named = |row: &&Row| row.id() == domain.id() || row.text("name").eq_ignore_ascii_case(domain.text("name"));
    let domain = cloud.store.all(DOMAIN).find(is_named).ok_or_else(unauthorized)?;
    cloud
        .store
        .having(kind, "name", name)
        .find(|row| row["domain_id"] == domain["id"])
        .cloned()
        .ok_or_else(unauthorized)
}

pub fn log_in(cloud: &mut Cloud, request: &Request) -> Result {
    let auth = request.object("auth")?;
    let methods: Vec<_> = auth["identity"].items("methods").iter().filter_map(Value::as_str).collect();
    let method =
        methods.iter().copied().find(|method| *method != "totp").or(methods.first().copied()).unwrap_or_default();
    let proof = &auth["identity"][method];
    let mut token = Token {
        user: String::new(),
        project: String::new(),
        method: method.into(),
        expires: Utc::now() + cloud.config.token_life,
    };
    if auth["scope"]["project"].is_object() {
        token.project = resolve(cloud, PROJECT, &auth["scope"]["project"])?.id().into();
    }
    match method {
        "password" => {
            let user = resolve(cloud, USER, &proof["user"])?;
            if user.given("_password") != Some(proof["user"].text("password")) {
                return Err(unauthorized());
            }
            token.user = user.id().into();
            let home = user.text("default_project_id");
            if auth["scope"].is_null() && !grant::roles(cloud, user.id(), home).is_empty() {
                token.project = home.into();
            }
        }
        "token" => {
            let old = live(cloud, proof.given("id"))
                .ok_or_else(|| Failure::new(404, "TokenNotFound", "Failed to validate token"))?;
            (token.user, token.expires) = (old.user.clone(), old.expires);
        }
        "application_credential" if !auth["scope"].is_null() => {
            return Err(Failure::new(401, "Unauthorized", "Application credentials cannot request a scope."));
        }
        "application_credential" => {
            let credential = match proof.given("id") {
                Some(id) => cloud.get(APPLICATION_CREDENTIAL, id)?,
                None => {
                    let user = resolve(cloud, USER, &proof["user"])?;
                    let mut own = cloud.store.having(APPLICATION_CREDENTIAL, "user_id", user.id());
                    own.find(|credential| credential["name"] == proof["name"]).cloned().ok_or_else(unauthorized)?
                }
            };
            if credential["_secret"] != proof["secret"] {
                return Err(unauthorized());
            }
            (token.user, token.project) = (credential.text("user_id").into(), credential.text("project_id").into());
        }
        "totp" => token.user = resolve(cloud, USER, &proof["user"])?.id().into(),
        _ => return Err(unauthorized()),
    }
    if methods.contains(&"totp") && auth["identity"]["totp"]["user"]["passcode"] != multifactor::PASSCODE {
        return Err(unauthorized());
    }
    if let Some(receipt) = cloud.store.get(USER, &token.user).and_then(|user| multifactor::receipt(&user, &methods)) {
        return Ok(receipt);
    }
    if let Some(id) = auth["scope"]["OS-TRUST:trust"].given("id") {
        (token.user, token.project) = trust::redeem(cloud, id, &token.user)?;
    }
    issue(cloud, token)
}

/// A token with no project, for a user whom someone else vouches for.
pub(super) fn issue_unscoped(cloud: &mut Cloud, user: &str, method: &str) -> Result {
    let expires = Utc::now() + cloud.config.token_life;
    issue(cloud, Token { user: user.into(), project: String::new(), method: method.into(), expires })
}

fn issue(cloud: &mut Cloud, token: Token) -> Result {
    standing(cloud, &token).ok_or_else(unauthorized)?;
    // Not from the seeded generator: logins must not shift the ids of resources.
    let id = format!("gAAAA{}", uuid::Uuid::new_v4().simple());
    let body = describe(cloud, &token);
    cloud.tokens.insert(id.clone(), token);
    Ok(Reply::new(201, body).with_header("x-subject-token", id))
}

/// Validates or revokes the token in `X-Subject-Token`.
pub fn inspect(cloud: &mut Cloud, request: &Request) -> Result {
    let id = request.header("x-subject-token").unwrap_or_default();
    let token = live(cloud, Some(id)).ok_or_else(|| Failure::new(404, "TokenNotFound", "Failed to validate token"))?;
    if request.method == "DELETE" {
        cloud.tokens.remove(id);
        return Ok(Reply::empty(204));
    }
    Ok(Reply::ok(describe(cloud, token)).with_header("x-subject-token", id.into()))
}

fn describe(cloud: &Cloud, token: &Token) -> Value {
    let named = |kind, id: &str| {
        let row = cloud.store.get(kind, id)?;
        let domain = cloud.store.get(DOMAIN, row.text("domain_id"))?;
        Some(json!({"id": id, "name": row["name"], "domain": {"id": domain["id"], "name": domain["name"]}}))
    };
    let time = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Micros, true);
    let mut body = json!({
        "methods": [token.method], "user": named(USER, &token.user),
        "issued_at": time(Utc::now()), "expires_at": time(token.expires),
    });
    if let Some(project) = named(PROJECT, &token.project) {
        let roles = grant::roles(cloud, &token.user, &token.project);
        body.merge(&json!({"project": project, "roles": roles, "catalog": catalog(cloud, &token.project)}));
    }
    json!({"token": body})
}

pub fn catalog(cloud: &Cloud, project: &str) -> Vec<Value> {
    let entry = |service: &Row| {
        let endpoints =
            cloud.store.having(ENDPOINT, "service_id", service.id()).filter(|endpoint| endpoint.flag("enabled"));
        let endpoints = endpoints.map(|endpoint| {
            json!({
                "id": endpoint["id"], "interface": endpoint["interface"], "region": endpoint["region"],
                "region_id": endpoint["region_id"], "url": endpoint.text("url").replace("%(project_id)s", project),
            })
        });
        json!({"id": service["id"], "name": service["name"], "type": service["type"], "endpoints": endpoints.collect::<Vec<_>>()})
    };
    cloud.store.all(SERVICE).filter(|service| service.flag("enabled")).map(entry).collect()
}
