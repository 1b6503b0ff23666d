//! Neutron. Each kind's own rules are in its file.

mod address;
mod address_group;
mod collection;
mod extras;
mod floating_ip;
mod listing;
mod net;
mod port;
mod port_forwarding;
mod router;
mod security_group;
mod subnet;
mod subnet_pool;

use serde_json::{Value, json};

use self::address_group::ADDRESS_GROUP;
use self::collection::{Collection, Edit};
pub use self::floating_ip::FLOATING_IP;
pub use self::net::NETWORK;
pub use self::port::{PORT, bind, create_for_server, release};
pub use self::router::ROUTER;
pub use self::security_group::{RULE, SECURITY_GROUP, default_group};
pub use self::subnet::SUBNET;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, Service};
use crate::cloud::{Cloud, now};
use crate::quota;
use crate::store::{Kind, Row, public};

const EXTENSIONS: &str = "allowed-address-pairs availability_zone binding dns-integration dvr ext-gw-mode external-net \
    extraroute extraroute-atomic floating-ip-port-forwarding filter-validation l3-ha net-mtu net-mtu-writable pagination port-security project-id \
    provider quota_details quotas revision-if-match router security-group standard-attr-description \
    standard-attr-revisions standard-attr-tag standard-attr-timestamp stateful-security-group address-group \
    security-groups-remote-address-group trunk qos rbac-policies";

const COLLECTIONS: &[&Collection] = &[
    &net::COLLECTION,
    &subnet::COLLECTION,
    &subnet_pool::COLLECTION,
    &port::COLLECTION,
    &router::COLLECTION,
    &floating_ip::COLLECTION,
    &security_group::GROUPS,
    &security_group::RULES,
    &address_group::COLLECTION,
    &extras::TRUNKS,
    &extras::RBAC_POLICIES,
];

fn extensions(cloud: &Cloud) -> impl Iterator<Item = &str> {
    let all = EXTENSIONS.split_ascii_whitespace().chain(cloud.config.more_extensions.iter().map(String::as_str));
    all.filter(|alias| cloud.config.without.iter().all(|absent| absent != alias))
}

fn has_extension(cloud: &Cloud, alias: &str) -> bool {
    extensions(cloud).any(|known| known == alias)
}

fn bad_request(message: impl Into<String>) -> Failure {
    Failure::new(400, "BadRequest", message)
}

fn invalid_input(message: impl std::fmt::Display) -> Failure {
    Failure::new(400, "InvalidInput", format!("Invalid input for operation: {message}."))
}

fn is_visible(cloud: &Cloud, caller: &Caller, kind: Kind, row: &Value) -> bool {
    caller.owns(row)
        || match kind.name {
            "network" => {
                let mut policies = cloud.store.having(extras::RBAC_POLICY, "object_id", row.id());
                row.flag("shared")
                    || row.flag("router:external")
                    || policies.any(|it| it["target_tenant"] == *caller.project)
            }
            "subnetpool" | "qos_policy" => row.flag("shared"),
            "subnet" => cloud.store.get(NETWORK, row.text("network_id")).is_some_and(|network| network.flag("shared")),
            _ => false,
        }
}

pub fn visible(cloud: &Cloud, caller: &Caller, kind: Kind, id: &str) -> Result<Row> {
    cloud
        .store
        .get(kind, id)
        .filter(|row| is_visible(cloud, caller, kind, row))
        .ok_or_else(|| Failure::missing(kind.noun, id))
}

/// The row with the lists that other tables hold for it.
pub fn view(cloud: &Cloud, kind: &str, row: &Value) -> Value {
    let mut shown = public(row);
    if kind == "network" {
        shown["subnets"] =
            cloud.store.having(SUBNET, "network_id", row.id()).map(|subnet| subnet["id"].clone()).collect();
    } else if kind == "security_group" {
        let mut rules: Vec<_> = cloud.store.having(RULE, "security_group_id", row.id()).collect();
        // Neutron does not keep the order in which they were made.
        rules.sort_by(|a, b| a.id().cmp(b.id()));
        shown["security_group_rules"] = rules.into_iter().map(|rule| public(rule)).collect();
    }
    shown
}

/// Stores a changed object as its next revision.
fn revise(cloud: &mut Cloud, kind: Kind, id: &str, mut changes: Value) {
    if let Some(row) = cloud.store.get(kind, id) {
        changes.merge(&json!({"revision_number": row.number("revision_number").unwrap_or(0) + 1, "updated_at": now()}));
        cloud.store.patch(kind, id, changes);
    }
}

/// Changes a port as a PUT would.
pub fn update_port(cloud: &mut Cloud, caller: &Caller, port: &Value, changes: &Value) -> Result<Row> {
    port::COLLECTION.update(cloud, caller, port, changes)
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let extension = |alias: &str| json!({"alias": alias, "name": alias, "description": "", "links": []});
    match (request.method.as_str(), path) {
        ("GET", ["extensions"]) => {
            Ok(Reply::ok(json!({"extensions": extensions(cloud).map(extension).collect::<Vec<_>>()})))
        }
        ("GET", ["extensions", alias]) if has_extension(cloud, alias) => {
            Ok(Reply::ok(json!({"extension": extension(alias)})))
        }
        (_, ["quotas", project, rest @ ..]) => quotas(cloud, caller, request, project, rest),
        (_, ["qos", "policies", rest @ ..]) => extras::QOS_POLICIES.route(cloud, caller, request, rest),
        (_, [name, rest @ ..]) => {
            let plural = name.replace('-', "_");
            let collection = COLLECTIONS.iter().find(|collection| collection.plural() == plural);
            collection.ok_or_else(Failure::no_route)?.route(cloud, caller, request, rest)
        }
        _ => Err(Failure::no_route()),
    }
}

fn quotas(cloud: &mut Cloud, caller: &Caller, request: &Request, project: &str, path: &[&str]) -> Result {
    if project != caller.project || request.method != "GET" {
        caller.require_admin("quota")?;
    }
    let mut quota = json!({});
    for name in quota::names(Service::Network) {
        let key = (project.into(), name.into());
        match request.method.as_str() {
            "GET" => {}
            "PUT" => cloud.quotas.extend(request.object("quota")?.number(name).map(|limit| (key, limit))),
            "DELETE" => drop(cloud.quotas.remove(&key)),
            _ => return Err(Failure::no_route()),
        }
        let limit = cloud.limit(project, name);
        quota[name] = match path {
            [] => json!(limit),
            ["details" | "details.json"] => json!({"limit": limit, "used": cloud.used(project, name), "reserved": 0}),
            _ => return Err(Failure::no_route()),
        };
    }
    Ok(if request.method == "DELETE" { Reply::empty(204) } else { Reply::ok(json!({"quota": quota})) })
}
