//! What all of Neutron's collections share: how objects are checked, made, changed and shown.

use serde_json::{Value, json};

use super::{PORT, ROUTER, RULE, has_extension, listing, revise, router, view, visible};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, among};
use crate::cloud::{Cloud, now};
use crate::store::{Kind, Row};

/// The fields with no default that take a number.
const NUMERIC: &str = "port_range_min port_range_max protocol  provider:segmentation_id prefixlen";

/// A new or changed object on its way into the store.
pub struct Edit<'a> {
    pub caller: &'a Caller,
    /// The fields in the request.
    pub asked: &'a Value,
    /// The object before, unless it is new.
    pub old: Option<&'a Value>,
}

impl Edit<'_> {
    pub fn sets(&self, field: &str) -> bool {
        self.asked.get(field).is_some()
    }
}

/// One of Neutron's collections.
pub struct Collection {
    pub kind: Kind,
    /// The key of one object in a body, which is also the name of its quota.
    pub singular: &'static str,
    /// Its own fields with their defaults, which also give their types.
    pub defaults: fn() -> Value,
    /// Fields that can be set at any time, fields that can be set at creation only, and those of both that only an
    /// administrator may set. Space-separated.
    pub mutable: &'static str,
    pub fixed: &'static str,
    pub privileged: &'static str,
    /// Checks the object and fills in what the cloud chooses.
    pub complete: fn(&mut Cloud, &Edit, &mut Value) -> Result<()>,
    /// Refuses if the object is in use, and removes what goes with it.
    pub dismantle: fn(&mut Cloud, &Value) -> Result<()>,
}

impl Collection {
    pub fn plural(&self) -> String {
        format!("{}s", self.singular).replace("policys", "policies")
    }

    /// A new object of the project, not yet stored.
    pub fn blank(&self, cloud: &mut Cloud, project: &str) -> Value {
        let mut row = json!({
            "id": cloud.new_id(), "description": "", "tags": [], "tenant_id": project, "project_id": project,
            "created_at": now(), "updated_at": now(), "revision_number": 1,
        });
        row.merge(&(self.defaults)());
        row
    }

    pub fn show(&self, cloud: &Cloud, caller: &Caller, row: &Value, fields: &[&str]) -> Value {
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
        let is_new_port = self.kind.name == PORT.name && edit.old.is_none();
        for (name, value) in edit.asked.entries().filter(|(name, _)| *name != "tags" || !is_new_port) {
            let is_fixed = among(self.fixed, name) || among("project_id tenant_id", name);
            if !(among(self.mutable, name) || name == "description" || (is_fixed && edit.old.is_none())) {
                return Err(Failure::invalid(match edit.old {
                    _ if row.get(name).is_none() && !is_fixed => {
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
                (Value::Null | Value::String(_), Value::String(text))
                    if text.chars().count() <= 255 && name != "external_gateway_info" =>
                {
                    value.clone()
                }
                (Value::Null, Value::Null) if name != "description" => Value::Null,
                (Value::Null, Value::Number(_)) if among(NUMERIC, name) => value.clone(),
                (Value::Null, Value::Object(_)) if name == "external_gateway_info" => value.clone(),
                _ => {
                    return Err(Failure::invalid(format!(
                        "Invalid input for {name}. Reason: {value} is too long or of the wrong type."
                    )));
                }
            };
        }
        Ok(())
    }

    pub fn create(&self, cloud: &mut Cloud, caller: &Caller, asked: &Value) -> Result<Row> {
        let project = asked.given("project_id").or(asked.given("tenant_id")).unwrap_or(&caller.project);
        if project != caller.project && !caller.admin {
            return Err(Failure::invalid(
                "Specifying 'project_id' or 'tenant_id' other than the authenticated project in request requires admin privileges",
            ));
        }
        let (mut row, edit) = (self.blank(cloud, project), Edit { caller, asked, old: None });
        self.accept(&edit, &mut row)?;
        // Only a port's request can have tags, and without the extension they are dropped with no word.
        if has_extension(cloud, "tag-ports-during-bulk-creation") {
            row["tags"] = asked.items("tags").into();
        }
        cloud.reserve(project, self.singular, 1)?;
        (self.complete)(cloud, &edit, &mut row)?;
        Ok(cloud.store.put(self.kind, row))
    }

    pub fn changeable(&self, cloud: &Cloud, caller: &Caller, id: &str) -> Result<Row> {
        let row = visible(cloud, caller, self.kind, id)?;
        if !caller.owns(&row) {
            caller.require_admin(&format!("update_{}", self.singular))?;
        }
        Ok(row)
    }

    pub fn update(&self, cloud: &mut Cloud, caller: &Caller, old: &Value, asked: &Value) -> Result<Row> {
        let (mut row, edit) = (old.clone(), Edit { caller, asked, old: Some(old) });
        self.accept(&edit, &mut row)?;
        (self.complete)(cloud, &edit, &mut row)?;
        revise(cloud, self.kind, old.id(), row);
        cloud.get(self.kind, old.id())
    }

    fn post(&self, cloud: &mut Cloud, caller: &Caller, request: &Request) -> Result {
        let plural = self.plural();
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

    pub fn route(&self, cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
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
            (_, ["port_forwardings", rest @ ..]) if self.kind.name == super::FLOATING_IP.name => {
                super::port_forwarding::route(cloud, caller, request, &row, rest)
            }
            (_, ["tags", tag @ ..]) => listing::tags(cloud, self.kind, &row, request, tag.first().copied()),
            ("PUT", [action]) if self.kind.name == super::extras::TRUNK.name => {
                super::extras::act(cloud, caller, &row, action, &request.body)
            }
            ("PUT", [action]) if self.kind.name == ROUTER.name => {
                router::act(cloud, caller, &row, action, &request.body)
            }
            _ => Err(Failure::no_route()),
        }
    }
}
