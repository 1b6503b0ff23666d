//! Roles that users and groups have on projects and domains. A grant's `user_id` is either's id.

use serde_json::{Value, json};

use super::{GRANT, MEMBERSHIP, PROJECT, ROLE};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

/// The roles of a user on a project or a domain.
pub fn roles(cloud: &Cloud, user: &str, scope: &str) -> Vec<Value> {
    let groups = cloud.store.having(MEMBERSHIP, "user_id", user).map(|membership| membership.text("group_id"));
    let grants = groups
        .chain([user])
        .flat_map(|holder| cloud.store.having(GRANT, "user_id", holder))
        .filter(|grant| grant["scope_id"] == scope);
    grants.filter_map(|grant| cloud.store.get(ROLE, grant.text("role_id"))).map(|role| public(&role)).collect()
}

pub fn projects_of(cloud: &Cloud, user: &str) -> Reply {
    let projects = cloud.store.all(PROJECT).filter(|project| !roles(cloud, user, project.id()).is_empty());
    Reply::ok(json!({"projects": projects.map(|project| public(project)).collect::<Vec<_>>()}))
}

pub fn route(
    cloud: &mut Cloud,
    request: &Request,
    (kind, scope): (Kind, &str),
    (holder, user): (Kind, &str),
    path: &[&str],
) -> Result {
    cloud.get(kind, scope)?;
    cloud.get(holder, user)?;
    let role = match path {
        [] if request.method == "GET" => return Ok(Reply::ok(json!({"roles": roles(cloud, user, scope)}))),
        [role] => cloud.get(ROLE, role)?,
        _ => return Err(Failure::no_route()),
    };
    let id = format!("{scope}/{user}/{}", role.id());
    match request.method.as_str() {
        "PUT" => {
            let grant = json!({"id": id, "scope": kind.name, "scope_id": scope, "user_id": user, "role_id": role.id()});
            cloud.store.put(GRANT, grant);
        }
        "GET" | "HEAD" => drop(cloud.get(GRANT, &id)?),
        "DELETE" => {
            cloud.get(GRANT, &id)?;
            cloud.store.remove(GRANT, &id);
        }
        _ => return Err(Failure::no_route()),
    }
    Ok(Reply::empty(204))
}

pub fn list(cloud: &Cloud, caller: &Caller, request: &Request) -> Result {
    caller.require_admin("identity:list_role_assignments")?;
    let filters = [
        ("user.id", "user_id"),
        ("role.id", "role_id"),
        ("scope.project.id", "scope_id"),
        ("scope.domain.id", "scope_id"),
    ];
    let hints: Vec<_> =
        filters.into_iter().filter_map(|(name, field)| Some((field, vec![request.param(name)?]))).collect();
    let grants = cloud.store.scan(GRANT, &hints, 0..u64::MAX);
    let grants = grants.filter(|grant| hints.iter().all(|(field, value)| grant[field] == value[0])).map(|grant| {
        json!({
            "user": {"id": grant["user_id"]}, "role": {"id": grant["role_id"]},
            "scope": {grant.text("scope"): {"id": grant["scope_id"]}},
        })
    });
    Ok(Reply::ok(json!({"role_assignments": grants.collect::<Vec<_>>(), "links": {"next": null}})))
}
