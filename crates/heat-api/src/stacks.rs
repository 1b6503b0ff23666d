//! Reading stacks: lists, details, outputs, and what they were made from.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use client::{Client, planner};
use serde_json::{Map, Value, json};
use shared_models::stack::{HIDDEN, OutputOutline};
use shared_models::{Severity, TemplateBundle};

use crate::definition::{self, merged_environment};
use crate::error::{Error, Result};
use crate::session::{Session, compute, link, time};
use crate::stack::{self, Stack, split};
use crate::{Selection, StackRecord, Verb};

pub const NO_DESCRIPTION: &str = "No description";

/// Clients read `Location` themselves, so a stack's short address has to answer with a redirect.
pub async fn redirect(session: Session, rest: &str) -> Result<Response> {
    let query = if session.query.is_empty() { String::new() } else { format!("?{}", session.query) };
    let location = format!("{}{rest}{query}", stack::locate(&session).await?);
    Ok((StatusCode::FOUND, [(header::LOCATION, location)]).into_response())
}

fn summary(session: &Session, record: &StackRecord) -> Value {
    let StackRecord { id, name, settings, latest, .. } = record;
    let (status, reason) = match record.is_deleted && latest.running().is_none() {
        true => ("DELETE_COMPLETE".to_owned(), "Stack DELETE completed successfully".to_owned()),
        false => latest.status(),
    };
    json!({
        "id": id,
        "links": [link("self", &session.stack_url(name, &id.to_string()))],
        "stack_name": name,
        "description": settings.description.as_deref().unwrap_or_default(),
        "stack_status": status,
        "stack_status_reason": reason,
        "creation_time": time(record.created_at),
        "updated_time": (latest.verb != Verb::Create).then(|| time(latest.started_at)),
        "deletion_time": latest.finished_at.filter(|_| record.is_deleted).map(time),
        "stack_owner": settings.owner,
        "parent": null,
        "project": session.project_id,
        "stack_user_project_id": null,
        "tags": settings.tags,
    })
}

/// The summary of the stack at `path`. A nested one has its root's status.
fn nested_summary(session: &Session, stack: &Stack, path: &str) -> Value {
    let mut shown = summary(session, &stack.record);
    if let Some(own) = stack.outline.stacks.get(path) {
        shown["description"] = own.description.as_deref().unwrap_or(NO_DESCRIPTION).into();
    }
    if !path.is_empty() {
        let (name, id) = stack.identity(path);
        shown["links"] = json!([link("self", &stack.url(session, path))]);
        (shown["stack_name"], shown["id"]) = (name.into(), id.into());
        shown["parent"] = stack.identity(split(path).0).1.into();
    }
    shown
}

fn is_listed(session: &Session, stack: &Value) -> bool {
    let text = |field: &str| stack[field].as_str().unwrap_or_default();
    let has = |tag: &str| stack["tags"].as_array().is_some_and(|tags| tags.iter().any(|own| own == tag));
    let passes = |filter, test: &dyn Fn(Vec<bool>) -> bool| {
        session.value(filter).is_none_or(|tags| test(tags.split(',').map(has).collect()))
    };
    let fields = [("name", "stack_name"), ("id", "id"), ("owner_id", "parent"), ("username", "stack_owner")];
    fields.into_iter().all(|(filter, field)| session.admits(filter, text(field)))
        && session.admits_status(["action", "status"], text("stack_status"))
        && passes("tags", &|found| !found.contains(&false))
        && passes("tags_any", &|found| found.contains(&true))
        && passes("not_tags", &|found| found.contains(&false))
        && passes("not_tags_any", &|found| !found.contains(&true))
}

pub async fn list(session: Session) -> Result<Json<Value>> {
    let selection = if session.flag("show_deleted")? == Some(true) { Selection::All } else { Selection::Live };
    let mut all = Vec::new();
    for record in session.backend.stacks(selection).await? {
        all.push(summary(&session, &record));
        if session.flag("show_nested")? == Some(true) && !record.is_deleted {
            let stack = Stack::of(&session, record).await?;
            let nested = stack.outline.stacks.keys().filter(|path| !path.is_empty());
            all.extend(nested.map(|path| nested_summary(&session, &stack, path)));
        }
    }
    let keys = session.values("sort_keys");
    all.reverse();
    all.sort_by_cached_key(|stack| Vec::from_iter(keys.iter().map(|key| stack[key].to_string())));
    // Without keys the newest come first, as in Heat.
    if session.value("sort_dir").map_or(keys.is_empty(), |direction| direction == "desc") {
        all.reverse();
    }
    let count = all.iter().filter(|stack| is_listed(&session, stack)).count();
    if let Some(marker) = session.value("marker") {
        let position = all.iter().position(|stack| stack["id"] == marker);
        all.drain(..=position.ok_or_else(|| Error::no_such("Stack", &marker))?);
    }
    all.retain(|stack| is_listed(&session, stack));
    all.truncate(session.number("limit")?.unwrap_or(usize::MAX));
    let mut reply = json!({"stacks": all});
    if session.flag("with_count")? == Some(true) {
        reply["count"] = count.into();
    }
    Ok(Json(reply))
}

/// Parameters as Heat shows them: each as text, and without Runnel's own pseudo parameter.
pub fn as_texts(parameters: impl IntoIterator<Item = (String, Value)>) -> Map<String, Value> {
    let text = |value: Value| match value {
        Value::String(text) => text,
        Value::Bool(flag) => if flag { "True" } else { "False" }.to_owned(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            Vec::from_iter(items.iter().filter_map(Value::as_str)).join(",")
        }
        other => other.to_string(),
    };
    let of_heat = parameters.into_iter().filter(|(name, _)| !name.starts_with("Runnel::"));
    of_heat.map(|(name, value)| (name, text(value).into())).collect()
}

async fn parameters(session: &Session, stack: &Stack) -> Result<Map<String, Value>> {
    let named = stack.own().map_or(&[][..], |own| &own.parameters);
    let values = stack.evaluate(session, named.iter().map(|(_, value)| value).collect(), None).await?;
    // As in Runnel's own API, only those who may act see what a plan was given.
    let shown = |value| if session.may_act { value } else { HIDDEN.into() };
    Ok(as_texts(named.iter().map(|(name, _)| name.clone()).zip(values.into_iter().map(shown))))
}

pub async fn show(session: Session) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    let mut shown = nested_summary(&session, &stack, &stack.path);
    shown["template_description"] = shown["description"].clone();
    shown["parameters"] = parameters(&session, &stack).await?.into();
    shown["disable_rollback"] = (!stack.record.settings.rolls_back).into();
    shown["timeout_mins"] = stack.record.settings.timeout_minutes.into();
    (shown["capabilities"], shown["notification_topics"]) = (json!([]), json!([]));
    if session.flag("resolve_outputs")? != Some(false) && !stack.record.is_deleted {
        shown["outputs"] = resolve(&session, &stack, declared_outputs(&stack).iter().collect()).await?.into();
    }
    let warnings = stack.outline.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Warning);
    let warnings: Vec<_> = warnings.map(|warning| &warning.message).collect();
    if !warnings.is_empty() && stack.path.is_empty() {
        shown["warnings"] = json!(warnings);
    }
    Ok(Json(json!({"stack": shown})))
}

fn declared_outputs(stack: &Stack) -> &[OutputOutline] {
    stack.own().map_or(&[], |own| &own.outputs)
}

fn describe_output(output: &OutputOutline) -> Value {
    json!({"output_key": output.name, "description": output.description.as_deref().unwrap_or("No description given")})
}

async fn resolve(session: &Session, stack: &Stack, outputs: Vec<&OutputOutline>) -> Result<Vec<Value>> {
    if !stack.path.is_empty() && !session.may_act {
        // A nested template's outputs may pass on parameters, and are no outputs of the provision.
        return Ok(outputs.into_iter().map(describe_output).collect());
    }
    let values = outputs.iter().map(|output| &output.value).collect();
    let values = stack.evaluate(session, values, Some("sensitive outputs")).await?;
    let each = outputs.into_iter().zip(values).map(|(output, value)| {
        let mut shown = describe_output(output);
        shown["output_value"] = value;
        if let Some(error) = &output.error {
            shown["output_error"] = json!(error);
        }
        shown
    });
    Ok(each.collect())
}

pub async fn list_outputs(session: Session) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    Ok(Json(json!({"outputs": Vec::from_iter(declared_outputs(&stack).iter().map(describe_output))})))
}

pub async fn show_output(session: Session) -> Result<Json<Value>> {
    let (stack, key) = (Stack::find(&session).await?, session.part("key"));
    let output = declared_outputs(&stack).iter().find(|output| output.name == key);
    let output = output.ok_or_else(|| Error::not_found(format_args!("Specified output key {key} not found.")))?;
    Ok(Json(json!({"output": resolve(&session, &stack, vec![output]).await?.pop()})))
}

async fn source(session: &Session) -> Result<(Stack, TemplateBundle, Map<String, Value>)> {
    let stack = Stack::find(session).await?;
    session.require_secrets()?;
    let request = session.call(planner::plan_request(stack.record.plan_id).with("reveal", true)).await?;
    Ok((stack, request.template.unwrap_or_default(), request.parameters))
}

pub async fn template(session: Session) -> Result<Json<Value>> {
    let (stack, bundle, _) = source(&session).await?;
    if let Some(file) = stack.own().and_then(|own| own.file.clone()) {
        return compute(move || definition::parse(&bundle, &file)).await.map(Json);
    }
    // A group has no file, so it gets a template of its members, as in Heat.
    let mut members = Map::new();
    for member in stack.outline.resources.iter().filter(|resource| stack.holds(&resource.path, 0)) {
        let properties = stack.evaluate_map(&session, &member.properties, None).await?;
        members.insert(split(&member.path).1.to_owned(), json!({"type": member.type_name, "properties": properties}));
    }
    Ok(Json(json!({"heat_template_version": "2015-04-30", "resources": members})))
}

pub async fn environment(session: Session) -> Result<Json<Value>> {
    let (stack, bundle, given) = source(&session).await?;
    let mut environment = compute(move || merged_environment(&bundle, given)).await?;
    let all = stack.outline.stacks.values().flat_map(|stack| &stack.parameters);
    for (name, _) in all.filter(|(_, value)| value.shown == HIDDEN) {
        for section in ["parameters", "parameter_defaults"] {
            if let Some(value) = environment[section].get_mut(name) {
                *value = HIDDEN.into();
            }
        }
    }
    if !stack.path.is_empty() {
        environment["parameters"] = parameters(&session, &stack).await?.into();
    }
    Ok(Json(environment))
}

pub async fn files(session: Session) -> Result<Json<Value>> {
    let (_, TemplateBundle { entry, mut files, environments, binary_files, .. }, _) = source(&session).await?;
    // An environment may hold hidden values.
    files.retain(|name, _| *name != entry && !environments.contains(name));
    Ok(Json(files.into_iter().chain(binary_files).collect()))
}
