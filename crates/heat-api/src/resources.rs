//! A stack's resources: their status and attributes, marking one unhealthy, and signals.

use std::collections::HashMap;

use axum::Json;
use axum::http::StatusCode;
use client::{Client, provisioner};
use serde::Deserialize;
use serde_json::{Value, json};
use shared_models::stack::{Outline, ResourceOutline};
use shared_models::{ProvisionResource, ResourceState};

use crate::Verb;
use crate::definition::flag;
use crate::error::{Error, Result};
use crate::events::{self, Event};
use crate::session::{Body, Session, link, segment, time};
use crate::stack::{Stack, split};

/// How many of a stack's latest actions are searched for what last happened to each resource.
const RECENT_ACTIONS: usize = 10;
const PARAMETERS: [&str; 8] =
    ["type", "status", "name", "action", "id", "physical_resource_id", "nested_depth", "with_detail"];

/// The names of the resources of its own stack that wait for the one at `path`.
pub fn required_by<'a>(outline: &'a Outline, path: &str) -> Vec<&'a str> {
    let waiting = outline.resources.iter().filter(|other| other.needs.iter().any(|need| need == path));
    waiting.map(|other| split(&other.path).1).collect()
}

/// The newest generation of each resource that the provision has.
async fn rows(session: &Session, stack: &Stack) -> Result<HashMap<String, ProvisionResource>> {
    let rows = match session.all(provisioner::resources(stack.record.provision_id)).await {
        Err(problem) if problem.status == StatusCode::NOT_FOUND => Vec::new(),
        outcome => outcome?,
    };
    Ok(rows.into_iter().map(|row| (row.path.clone(), row)).collect())
}

fn physical_id(stack: &Stack, resource: &ResourceOutline, row: Option<&ProvisionResource>) -> Option<String> {
    let exists = row.is_some() || stack.outline.stacks.contains_key(&resource.path);
    resource.physical_id.clone().filter(|_| exists).or_else(|| row?.resource_id.clone())
}

pub async fn physical_ids(session: &Session, stack: &Stack) -> Result<HashMap<String, String>> {
    let rows = rows(session, stack).await?;
    let each = stack.outline.resources.iter();
    Ok(each.filter_map(|it| Some((it.path.clone(), physical_id(stack, it, rows.get(&it.path))?))).collect())
}

/// How a stack's resources stand.
struct Standing<'a> {
    session: &'a Session,
    stack: &'a Stack,
    rows: HashMap<String, ProvisionResource>,
    last_events: HashMap<String, Event>,
}

impl<'a> Standing<'a> {
    async fn read(session: &'a Session, stack: &'a Stack) -> Result<Self> {
        let mut last_events = HashMap::new();
        for action in session.backend.history(&stack.record).await?.iter().rev().take(RECENT_ACTIONS) {
            for event in events::of_resources(session, stack, action).await?.into_iter().rev() {
                last_events.entry(event.path.clone().unwrap_or_default()).or_insert(event);
            }
        }
        Ok(Self { session, stack, rows: rows(session, stack).await?, last_events })
    }

    fn status(&self, path: &str) -> (String, String) {
        let (record, latest) = (&self.stack.record, &self.stack.record.latest);
        let changed = |status: &str| (status.to_owned(), "state changed".to_owned());
        let is_within =
            |other: &String| other.strip_prefix(path).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        if let Some(reason) = record.settings.unhealthy.get(path) {
            return ("CHECK_FAILED".into(), reason.clone());
        }
        match (latest.verb, self.last_events.get(path), self.rows.get(path)) {
            _ if latest.drifted.iter().any(is_within) => ("CHECK_FAILED".into(), "It differs from the template".into()),
            (Verb::Check, _, Some(_)) if !latest.drifted.is_empty() => changed("CHECK_COMPLETE"),
            (Verb::Check | Verb::Suspend | Verb::Resume, _, Some(_)) => changed(&latest.status().0),
            (_, Some(event), _) => (event.status.clone(), event.reason.clone()),
            (.., Some(ProvisionResource { error: Some(error), .. })) => ("CREATE_FAILED".into(), error.clone()),
            (.., Some(ProvisionResource { state: ResourceState::Ready, .. })) => changed("CREATE_COMPLETE"),
            (.., Some(ProvisionResource { state: ResourceState::Deleting, .. })) => changed("DELETE_IN_PROGRESS"),
            (.., Some(_)) => changed("CREATE_IN_PROGRESS"),
            // A placeholder that only others wait for has no row.
            (.., None) if latest.status().0.ends_with("E_COMPLETE") && !record.is_deleted => changed("CREATE_COMPLETE"),
            (.., None) => ("INIT_COMPLETE".into(), String::new()),
        }
    }

    fn describe(&self, resource: &ResourceOutline) -> Value {
        let (Self { session, stack, .. }, path) = (self, &resource.path);
        let ((parent, name), (status, reason)) = (split(path), self.status(path));
        let stack_url = stack.url(session, parent);
        let mut links =
            vec![link("self", &format!("{stack_url}/resources/{}", segment(name))), link("stack", &stack_url)];
        links.extend(stack.outline.stacks.get(path).map(|_| link("nested", &stack.url(session, path))));
        let mut described = json!({
            "resource_name": name,
            "logical_resource_id": name,
            "physical_resource_id": physical_id(stack, resource, self.rows.get(path)).unwrap_or_default(),
            "resource_type": resource.type_name,
            "resource_status": status,
            "resource_status_reason": reason,
            "required_by": required_by(&stack.outline, path),
            "creation_time": time(stack.record.created_at),
            "updated_time": time(self.last_events.get(path).map_or(stack.record.created_at, |event| event.at)),
            "links": links,
        });
        if !parent.is_empty() {
            described["parent_resource"] = split(parent).1.into();
        }
        described
    }

    /// With the cloud's own object as its attributes, or else those that its type declares.
    async fn describe_in_detail(&self, resource: &ResourceOutline) -> Result<Value> {
        let (Self { session, stack, .. }, mut described) = (self, self.describe(resource));
        described["description"] = resource.description.as_deref().unwrap_or_default().into();
        described["attributes"] = json!({});
        if !session.may_act {
            return Ok(described);
        }
        let (mut named, asked) = (resource.attributes.clone(), session.values("with_attr"));
        if let Some(object) = &resource.object {
            named.retain(|(name, _)| asked.contains(name));
            let object = stack.evaluate(session, vec![object], Some("attributes")).await?.pop();
            described["attributes"] = object.filter(Value::is_object).unwrap_or_else(|| json!({}));
        }
        if let Value::Object(values) = stack.evaluate_map(session, &named, Some("attributes")).await? {
            values.into_iter().for_each(|(name, value)| described["attributes"][name] = value);
        }
        Ok(described)
    }
}

pub async fn list(session: Session) -> Result<Json<Value>> {
    let given = url::form_urlencoded::parse(session.query.as_bytes());
    if let Some((name, _)) = given.into_iter().find(|(name, _)| !PARAMETERS.contains(&&**name)) {
        return Err(Error::bad_request(format_args!("Invalid filter parameters {name}")));
    }
    let stack = Stack::find(&session).await?;
    let (standing, depth) = (Standing::read(&session, &stack).await?, session.number("nested_depth")?.unwrap_or(0));
    let mut held: Vec<_> =
        stack.outline.resources.iter().filter(|resource| stack.holds(&resource.path, depth)).collect();
    held.sort_by_key(|resource| &resource.path);
    let mut listed = Vec::new();
    for resource in held {
        let described = standing.describe(resource);
        let text = |field: &str| described[field].as_str().unwrap_or_default();
        let is_wanted = session.value("type").is_none_or(|part| resource.type_name.contains(&part))
            && session.admits("name", text("resource_name"))
            && session.admits("id", text("resource_name"))
            && session.admits("physical_resource_id", text("physical_resource_id"))
            && session.admits_status(["action", "status"], text("resource_status"));
        match (is_wanted, session.flag("with_detail")?) {
            (true, Some(true)) => listed.push(standing.describe_in_detail(resource).await?),
            (true, _) => listed.push(described),
            (false, _) => {}
        }
    }
    Ok(Json(json!({"resources": listed})))
}

pub async fn show(session: Session) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    let resource = stack.resource(&session)?;
    Ok(Json(json!({"resource": Standing::read(&session, &stack).await?.describe_in_detail(resource).await?})))
}

pub async fn metadata(session: Session) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    let resource = stack.resource(&session)?;
    session.require_secrets()?;
    let wanted = [&resource.metadata].into_iter().chain(&resource.agent_url).collect();
    let values = stack.evaluate(&session, wanted, Some("metadata")).await?;
    let mut metadata = values[0].as_object().cloned().unwrap_or_default();
    if let Some(call) = values.get(1).and_then(|url| provisioner::agent_metadata(url.as_str()?)) {
        metadata.extend(session.call(call).await?);
    }
    Ok(Json(json!({"metadata": metadata})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    mark_unhealthy: Value,
    resource_status_reason: Option<String>,
}

pub async fn mark(session: Session, Body(mark): Body<Mark>) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    let path = stack.resource(&session)?.path.clone();
    let mut record = stack.record;
    if record.is_deleted {
        return Err(Error::no_such("Stack", &record.name));
    }
    if flag("mark_unhealthy", &mark.mark_unhealthy)? {
        let reason = mark.resource_status_reason.filter(|reason| !reason.is_empty());
        record
            .settings
            .unhealthy
            .insert(path, reason.unwrap_or_else(|| "state changed by resource_mark_unhealthy api".into()));
    } else {
        record.settings.unhealthy.remove(&path);
    }
    session.backend.save(&record).await?;
    Ok(Json(Value::Null))
}

pub async fn signal(session: Session, Body(body): Body<Value>) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    let resource = stack.resource(&session)?;
    let url = stack.evaluate(&session, resource.signal_url.iter().collect(), Some("signal URL")).await?.pop();
    let Some(call) = url.and_then(|url| provisioner::signal(url.as_str()?, &body)) else {
        let message = "signal is not supported for resource.";
        return Err(Error::new(StatusCode::BAD_REQUEST, "ResourceActionNotSupported", message));
    };
    session.call(call).await?;
    Ok(Json(Value::Null))
}
