//! Neutron. What all its collections share is here; each kind's own rules are in its file.

mod address;
mod floating_ip;
mod listing;
mod net;
mod port;
mod router;
mod security_group;
mod subnet;

use serde_json::{Value, json};

pub use self::floating_ip::FLOATING_IP;
pub use self::net::NETWORK;
pub use self::port::{PORT, bind, create_for_server, release};
pub use self::router::ROUTER;
pub use self::security_group::{RULE, SECURITY_GROUP, default_group};
pub use self::subnet::SUBNET;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, Service, among};
use crate::cloud::{Cloud, now};
use crate::quota;
use crate::store::{Kind, Row, public};

const EXTENSIONS: &str = "allowed-address-pairs availability_zone binding dns-integration dvr ext-gw-mode external-net \
    extraroute extraroute-atomic filter-validation l3-ha net-mtu net-mtu-writable pagination port-security project-id \
    provider quota_details quotas revision-if-match router security-group standard-attr-description \
    standard-attr-revisions standard-attr-tag standard-attr-timestamp stateful-security-group";

/// A new or changed object on its way into the store.
struct Edit<'a> {
    caller: &'a Caller,
    /// The fields in the request.
    asked: &'a Value,
    /// The object before, unless it is new.
    old: Option<&'a Value>,
}

impl Edit<'_> {
    fn sets(&self, field: &str) -> bool {
        self.asked.get(field).is_some()
    }
}

/// One of Neutron's collections.
struct Collection {
    kind: Kind,
    /// The key of one object in a body, which is also the name of its quota.
    singular: &'static str,
    /// Its own fields with their defaults, which also give their types.
    defaults: fn() -> Value,
    /// Fields that can be set at any time, fields that can be set at creation only, and those of both that only an
    /// administrator may set. Space-separated.
    mutable: &'static str,
    fixed: &'static str,
    privileged: &'static str,
    /// Checks the object and fills in what the cloud chooses.
    complete: fn(&mut Cloud, &Edit, &mut Value) -> Result<()>,
    /// Refuses if the object is in use, and removes what goes with it.
    dismantle: fn(&mut Cloud, &Value) -> Result<()>,
}

const COLLECTIONS: &[&Collection] = &[
    &net::COLLECTION,
    &subnet::COLLECTION,
    &port::COLLECTION,
    &router::COLLECTION,
    &floating_ip::COLLECTION,
    &security_group::GROUPS,
    &security_group::RULES,
];

fn bad_request(message: impl Into<String>) -> Failure {
    Failure::new(400, "BadRequest", message)
}

fn invalid_input(message: impl std::fmt::Display) -> Failure {
    Failure::new(400, "InvalidInput", format!("Invalid input for operation: {message}."))
}

fn is_visible(cloud: &Cloud, caller: &Caller, kind: Kind, row: &Value) -> bool {
    caller.owns(row)
        || match kind.name {
            "network" => row.flag("shared") || row.flag("router:external"),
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
        shown["security_group_rules"] =
            cloud.store.having(RULE, "security_group_id", row.id()).map(|rule| public(rule)).collect();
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

impl Collection {
    /// A new object of the project, not yet stored.
    fn blank(&self, cloud: &mut Cloud, project: &str) -> Value {
        let mut row = json!({
            "id": cloud.new_id(), "description": "", "tags": [], "tenant_id": project, "project_id": project,
            "created_at": now(), "updated_at": now(), "revision_number": 1,
        });
        row.merge(&(self.defaults)());
        row
    }

    fn show(&self, cloud: &Cloud, caller: &Caller, row: &Value, fields: &[&str]) -> Value {
        let mut shown = view(cloud, self.kind.name, row);
        if let Some(shown) = shown.as_object_mut() {
            let is_secret = |name: &str| name.starts_with("provider:") || among("ha distributed binding:host_id", name);
            shown.retain(|name, _| {
                (fields.is_empty() || fields.contains(&name.as_str())) && (caller.admin || !is_secret(name))
            });
        }
        shown
    }

    /// Checks the names, types and policy of the fields in a request, and writes them into `row`.
    fn accept(&self, edit: &Edit, row: &mut Value) -> Result<()> {
        for (name, value) in edit.asked.entries() {
            let is_fixed = among(self.fixed, name) || among("project_id tenant_id", name);
            if !(among(self.mutable, name) || name == "description" || (is_fixed && edit.old.is_none())) {
                return Err(Failure::invalid(match edit.old {
                    _ if name == "tags" || (row.get(name).is_none() && !is_fixed) => {
                        format!("Unrecognized attribute(s) '{name}'")
                    }
                    Some(_) => format!("Cannot update read-only attribute {name}"),
                    None => format!("Attribute '{name}' not allowed in POST"),
                }));
            }
            // Policy lets anyone spell out a default at creation.
            if among(self.privileged, name)
                && (edit.old.is_some() || *value != row[name] || among("ha distributed", name))
            {
                edit.caller.require_admin(&format!("{}:{name}", self.singular))?;
            }
            let default = &(self.defaults)()[name];
            row[name] = match (default, value) {
                (Value::Array(_), Value::Null) => json!([]),
                (Value::Bool(_), Value::Bool(_)) | (Value::Array(_), Value::Array(_)) => value.clone(),
                (Value::Number(_), _) if edit.asked.number(name).is_some() => json!(edit.asked.number(name)),
                (Value::Null | Value::String(_), Value::String(text)) if text.chars().count() <= 255 => value.clone(),
                (Value::Null, value) if name != "description" && !value.is_string() => value.clone(),
                _ => {
                    return Err(Failure::invalid(format!(
                        "Invalid input for {name}. Reason: {value} is too long or of the wrong type."
                    )));
                }
            };
        }
        Ok(())
    }

    fn create(&self, cloud: &mut Cloud, caller: &Caller, asked: &Value) -> Result<Row> {
        let project = asked.given("project_id").or(asked.given("tenant_id")).unwrap_or(&caller.project);
        if project != caller.project && !caller.admin {
            return Err(Failure::invalid(
                "Specifying 'project_id' or 'tenant_id' other than the authenticated project in request requires admin privileges",
            ));
        }
        let (mut row, edit) = (self.blank(cloud, project), Edit { caller, asked, old: None });
        self.accept(&edit, &mut row)?;
        cloud.reserve(project, self.singular, 1)?;
        (self.complete)(cloud, &edit, &mut row)?;
        Ok(cloud.store.put(self.kind, row))
    }

    fn changeable(&self, cloud: &Cloud, caller: &Caller, id: &str) -> Result<Row> {
        let row = visible(cloud, caller, self.kind, id)?;
        if !caller.owns(&row) {
            caller.require_admin(&format!("update_{}", self.singular))?;
        }
        Ok(row)
    }

    fn update(&self, cloud: &mut Cloud, caller: &Caller, old: &Value, asked: &Value) -> Result<Row> {
        let (mut row, edit) = (old.clone(), Edit { caller, asked, old: Some(old) });
        self.accept(&edit, &mut row)?;
        (self.complete)(cloud, &edit, &mut row)?;
        revise(cloud, self.kind, old.id(), row);
        cloud.get(self.kind, old.id())
    }

    fn post(&self, cloud: &mut Cloud, caller: &Caller, request: &Request) -> Result {
        let plural = format!("{}s", self.singular);
        let Some(batch) = request.body[&plural].as_array() else {
            let row = self.create(cloud, caller, request.object(self.singular)?)?;
            return Ok(Reply::new(201, json!({self.singular: self.show(cloud, caller, &row, &[])})));
        };
        if !cloud.config.bulk_create || batch.is_empty() {
            return Err(Failure::invalid("Bulk operation not supported"));
        }
        if batch.iter().any(|item| item["security_group_id"] != batch[0]["security_group_id"]) {
            let message = "Only allowed to update rules for one security profile at a time";
            return Err(Failure::new(400, "SecurityGroupNotSingleGroupRules", message));
        }
        let mut created = Vec::new();
        for item in batch {
            let row = self.create(cloud, caller, item.get(self.singular).unwrap_or(item))?;
            created.push(self.show(cloud, caller, &row, &[]));
        }
        Ok(Reply::new(201, json!({plural: created})))
    }

    fn route(&self, cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
        let one = |cloud: &Cloud, row: &Value| {
            Reply::ok(json!({self.singular: self.show(cloud, caller, row, &request.params("fields"))}))
        };
        let (id, rest) = match (request.method.as_str(), path) {
            ("GET", []) => return listing::list(self, cloud, caller, request),
            ("POST", []) => return self.post(cloud, caller, request),
            ("GET", [id]) => return Ok(one(cloud, &*visible(cloud, caller, self.kind, id)?)),
            (_, [id, rest @ ..]) => (id, rest),
            _ => return Err(Failure::no_route()),
        };
        let row = self.changeable(cloud, caller, id)?;
        let expected = request.header("if-match").and_then(|value| value.strip_prefix("revision_number="));
        if expected.is_some_and(|expected| expected.parse().ok() != row.number("revision_number")) {
            let message =
                format!("Constrained to another revision, but current revision is {}", row["revision_number"]);
            return Err(Failure::new(412, "RevisionNumberConstraintFailed", message));
        }
        match (request.method.as_str(), rest) {
            ("PUT", []) if self.kind.name != RULE.name => {
                let row = self.update(cloud, caller, &row, request.object(self.singular)?)?;
                Ok(one(cloud, &row))
            }
            ("DELETE", []) => {
                (self.dismantle)(cloud, &row)?;
                cloud.store.remove(self.kind, id);
                Ok(Reply::empty(204))
            }
            (_, ["tags", tag @ ..]) => listing::tags(cloud, self.kind, &row, request, tag.first().copied()),
            ("PUT", [action]) if self.kind.name == ROUTER.name => {
                router::act(cloud, caller, &row, action, &request.body)
            }
            _ => Err(Failure::no_route()),
        }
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
            Ok(Reply::ok(json!({"extensions": EXTENSIONS.split_ascii_whitespace().map(extension).collect::<Vec<_>>()})))
        }
        ("GET", ["extensions", alias]) if among(EXTENSIONS, alias) => {
            Ok(Reply::ok(json!({"extension": extension(alias)})))
        }
        (_, ["quotas", project, rest @ ..]) => quotas(cloud, caller, request, project, rest),
        (_, [name, rest @ ..]) => {
            let singular = name.strip_suffix('s').unwrap_or_default().replace('-', "_");
            let collection = COLLECTIONS.iter().find(|collection| collection.singular == singular);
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
        if let Some(limit) = request.body["quota"].number(name) {
            cloud.quotas.insert((project.into(), name.into()), limit);
        }
        let limit = cloud.limit(project, name);
        quota[name] = match path {
            [] => json!(limit),
            ["details" | "details.json"] => json!({"limit": limit, "used": cloud.used(project, name), "reserved": 0}),
            _ => return Err(Failure::no_route()),
        };
    }
    Ok(Reply::ok(json!({"quota": quota})))
}
