//! `--dry-run`: what a create or an update would do.

use std::collections::BTreeSet;

use axum::Json;
use serde_json::{Value, json};
use shared_models::stack::{Deferred, Outline, ResourceOutline};
use shared_models::{Action, Change};

use crate::changes::{self, UpdateKind};
use crate::definition::Definition;
use crate::error::Result;
use crate::resources::required_by;
use crate::session::{Body, Session};
use crate::stack::{self, outline_of_plan, split};
use crate::stacks::{NO_DESCRIPTION, as_texts};

/// What Heat gives as the id of a stack that does not exist.
const NO_ID: &str = "None";

fn shown(values: &[(String, Deferred)]) -> impl Iterator<Item = (String, Value)> {
    values.iter().map(|(name, value)| (name.clone(), value.shown.clone()))
}

/// A resource of the root stack with this name and id, or of one that is nested in it.
fn describe(session: &Session, (root, id): (&str, &str), outline: &Outline, resource: &ResourceOutline) -> Value {
    let (parent, name) = split(&resource.path);
    let stack_name = if parent.is_empty() { root.to_owned() } else { format!("{root}-{}", parent.replace('/', "-")) };
    let stack_id = outline.stacks.get(parent).filter(|_| !parent.is_empty() && id != NO_ID).map_or(id, |it| &it.id);
    let identity = |path: String| json!({"stack_name": stack_name, "stack_id": stack_id, "tenant": session.project_id, "path": path});
    let mut described = json!({
        "resource_name": name,
        "resource_type": resource.type_name,
        "stack_name": stack_name,
        "description": resource.description.as_deref().unwrap_or_default(),
        "resource_action": "INIT",
        "resource_status": "COMPLETE",
        "resource_status_reason": "",
        "physical_resource_id": "",
        "creation_time": null,
        "updated_time": null,
        "required_by": required_by(outline, &resource.path),
        "metadata": resource.metadata.shown,
        "properties": Value::from_iter(shown(&resource.properties)),
        "attributes": Value::from_iter(shown(&resource.attributes)),
        "resource_identity": identity(format!("/resources/{name}")),
        "stack_identity": identity(String::new()),
    });
    if !parent.is_empty() {
        described["parent_resource"] = split(parent).1.into();
    }
    described
}

/// The resources of the stack at `path`, with a list in place of each nested stack.
fn tree(session: &Session, name: &str, outline: &Outline, path: &str) -> Value {
    let own = outline.resources.iter().filter(|resource| split(&resource.path).0 == path);
    own.map(|resource| match outline.stacks.contains_key(&resource.path) {
        true => tree(session, name, outline, &resource.path),
        false => describe(session, (name, NO_ID), outline, resource),
    })
    .collect()
}

pub async fn create(session: Session, Body(definition): Body<Definition>) -> Result<Json<Value>> {
    let (plan, settings) = changes::plan_new(&session, definition, NO_ID).await?;
    let outline = outline_of_plan(&session, plan.object.id).await?;
    let description = settings.description.as_deref().unwrap_or(NO_DESCRIPTION);
    let parameters = outline.stacks.get("").into_iter().flat_map(|root| shown(&root.parameters));
    Ok(Json(json!({"stack": {
        "id": NO_ID,
        "stack_name": plan.name,
        "description": description,
        "template_description": description,
        "parameters": as_texts(parameters),
        "disable_rollback": !settings.rolls_back,
        "timeout_mins": settings.timeout_minutes,
        "tags": settings.tags,
        "stack_owner": settings.owner,
        "parent": null,
        "links": [],
        "resources": tree(&session, &plan.name, &outline, ""),
    }})))
}

/// What becomes of a resource that is in both templates. A change to what it holds or implies is an update of it.
fn fate(path: &str, changes: &[Change]) -> &'static str {
    let is_within = |change: &Change| change.path.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'));
    match changes.iter().find(|change| change.path == path).map(|change| change.action) {
        Some(Action::Create) => "added",
        Some(Action::Replace) => "replaced",
        None if !changes.iter().any(is_within) => "unchanged",
        _ => "updated",
    }
}

async fn update(session: Session, definition: Definition, kind: UpdateKind) -> Result<Json<Value>> {
    let mut record = stack::to_change(&session).await?;
    let plan = changes::plan_update(&session, &mut record, definition, kind).await?;
    let changes = changes::preview(&session, &plan, &record.settings).await?.changes;
    let (old, new) =
        (outline_of_plan(&session, record.plan_id).await?, outline_of_plan(&session, plan.object.id).await?);
    let (shows_nested, id) = (session.flag("show_nested")? == Some(true), record.id.to_string());
    let staying: BTreeSet<_> = new.resources.iter().map(|resource| &resource.path).collect();
    let leaving = old.resources.iter().filter(|resource| !staying.contains(&resource.path));
    let all = new.resources.iter().map(|it| (fate(&it.path, &changes), &new, it));
    let mut sorted = json!({"unchanged": [], "updated": [], "replaced": [], "added": [], "deleted": []});
    for (fate, outline, resource) in all.chain(leaving.map(|it| ("deleted", &old, it))) {
        if let Some(list) = sorted[fate].as_array_mut().filter(|_| shows_nested || !resource.path.contains('/')) {
            list.push(describe(&session, (&record.name, &id), outline, resource));
        }
    }
    Ok(Json(json!({"resource_changes": sorted})))
}

pub async fn put(session: Session, Body(definition): Body<Definition>) -> Result<Json<Value>> {
    update(session, definition, UpdateKind::Whole).await
}

pub async fn patch(session: Session, Body(definition): Body<Definition>) -> Result<Json<Value>> {
    update(session, definition, UpdateKind::Patch).await
}
