//! Reads all that a member of its project can see of a stack.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use service::{Internal, Json, Path, Query};
use shared_models::stack::{HIDDEN, LiveResource, LiveStack, StackQuery};
use shared_models::{CloudId, HeatStack, StackIdentities};

use super::heat::{Heat, SCALING_GROUPS};
use super::{hidden, retain};
use crate::app::App;
use crate::fault::Result;
use crate::json::Fields;

/// The most numbers that a resource group is taken to have skipped.
const MOST_SKIPPED: u64 = 100_000;

#[derive(Deserialize)]
pub struct Search {
    name: String,
}

pub async fn find_stack(
    State(app): State<App>,
    Internal(caller): Internal,
    Path(id): Path<CloudId>,
    Query(Search { name }): Query<Search>,
) -> service::Result<Json<Option<HeatStack>>> {
    let cloud = app.cloud_of(caller.owner(), id).await?;
    Ok(Json(Heat(&cloud.client).find(&name).await?))
}

pub async fn read_stack(
    State(app): State<App>,
    Internal(caller): Internal,
    Path(id): Path<CloudId>,
    Json(query): Json<StackQuery>,
) -> service::Result<Json<Option<LiveStack>>> {
    let cloud = app.cloud_of(caller.owner(), id).await?;
    Ok(Json(read(Heat(&cloud.client), &query).await?))
}

/// Whether a stack or a resource with this status is whole, and nothing is being done to it.
pub fn is_settled(status: &str) -> bool {
    status.strip_suffix("_COMPLETE").is_some_and(|action| !["INIT", "DELETE", "SUSPEND"].contains(&action))
}

async fn read(heat: Heat<'_>, StackQuery { stack, parameters }: &StackQuery) -> Result<Option<LiveStack>> {
    let Some(shown) = heat.show(stack).await?.filter(|it| it["stack_status"] != "DELETE_IN_PROGRESS") else {
        return Ok(None);
    };
    let (template, files, environment, resources) = futures::try_join!(
        heat.get(stack, "/template"),
        heat.get(stack, "/files"),
        heat.get(stack, "/environment"),
        heat.resources(stack),
    )?;
    let mut environment = tidy(&environment);
    let mut live = LiveStack {
        hidden_parameters: take_hidden(&mut environment, "parameters"),
        hidden_defaults: take_hidden(&mut environment, "parameter_defaults"),
        files: named_files(&files, [&template, &environment]),
        retains_all: retain::retains_all(&template),
        identities: identities(stack, &resources),
        sizes: sizes(&resources),
        template,
        environment,
        resources,
        ..LiveStack::default()
    };
    let status = shown.text("stack_status");
    if is_settled(status) {
        let unsettled = live.resources.iter().filter(|resource| !is_settled(&resource.status));
        live.obstacles = unsettled.map(|it| format!("{}: it is {} in Heat", it.path, it.status)).collect();
        hidden::check(heat, stack, parameters, &mut live).await?;
    } else {
        let reason = shown.text("stack_status_reason");
        live.obstacles.push(format!("the stack is {status} ({reason}); it has to be complete, and not suspended"));
    }
    Ok(Some(live))
}

/// The environment without its empty sections, and without the entries that Heat adds for each nested template.
fn tidy(environment: &Value) -> Value {
    let mut registry = environment.map("resource_registry");
    // A release that did not get through has left its restriction behind.
    if let Some(Value::Object(resources)) = registry.get_mut("resources") {
        resources.shift_remove(retain::EVERY_RESOURCE);
    }
    registry.retain(|name, target| *target != **name && *target != json!({}));
    let mut sections = environment.pick(&["parameters", "parameter_defaults", "encrypted_param_names", "event_sinks"]);
    sections.insert("resource_registry".into(), registry.into());
    sections.retain(|_, section| topology::function::heat::python::truthy(section));
    sections.into()
}

fn take_hidden(environment: &mut Value, section: &str) -> Vec<String> {
    let Some(values) = environment.get_mut(section).and_then(Value::as_object_mut) else { return Vec::new() };
    let hidden = values.iter().filter(|(_, value)| **value == HIDDEN).map(|(name, _)| name.clone()).collect();
    values.retain(|_, value| *value != HIDDEN);
    hidden
}

/// The files that these documents name, directly or not. The others are environments, which may hold hidden values.
fn named_files(files: &Value, documents: [&Value; 2]) -> BTreeMap<String, String> {
    let (mut named, mut waiting) = (BTreeMap::new(), documents.map(Value::clone).to_vec());
    while let Some(value) = waiting.pop() {
        match value {
            Value::Array(items) => waiting.extend(items),
            Value::Object(entries) => waiting.extend(entries.into_iter().map(|(_, value)| value)),
            Value::String(name) if !named.contains_key(&name) => {
                let Some(content) = files.get(&name) else { continue };
                let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
                match serde_json::from_str(&text) {
                    Ok(document) => waiting.push(document),
                    // A client that sends YAML leaves its references as they were written.
                    Err(_) => {
                        let names = files.as_object().into_iter().flat_map(Map::keys);
                        waiting.extend(names.filter(|other| text.contains(*other)).map(|other| json!(other)));
                    }
                }
                named.insert(name, text);
            }
            _ => {}
        }
    }
    named
}

fn members<'a>(group: &'a LiveResource, all: &'a [LiveResource]) -> impl Iterator<Item = &'a LiveResource> {
    all.iter().filter(move |resource| group.nested.as_ref() == Some(&resource.stack))
}

fn sizes(resources: &[LiveResource]) -> BTreeMap<String, u32> {
    let groups = resources.iter().filter(|resource| SCALING_GROUPS.contains(&resource.type_name.as_str()));
    groups.map(|group| (group.path.clone(), members(group, resources).count() as u32)).collect()
}

fn identities(root: &HeatStack, resources: &[LiveResource]) -> StackIdentities {
    let mut known = StackIdentities::default();
    known.ids.insert(String::new(), root.id.clone());
    known.names.insert(String::new(), root.name.clone());
    for resource in resources {
        let LiveResource { path, name, type_name, physical_id, .. } = resource;
        if path.rsplit('/').next() != Some(name) {
            known.members.insert(path.clone(), name.clone());
        }
        if let Some(nested) = &resource.nested {
            known.ids.insert(format!("{path}/"), nested.id.clone());
            // A template that refers to a scaling group is given the id of the stack that holds its members.
            let is_group = SCALING_GROUPS.contains(&type_name.as_str());
            known.names.insert(path.clone(), if is_group { &nested.id } else { &nested.name }.clone());
        } else if physical_id.starts_with(&format!("{}-{name}-", resource.stack.name)) {
            known.names.insert(path.clone(), physical_id.clone());
        } else if type_name.starts_with("OS::Heat::") && physical_id.parse::<uuid::Uuid>().is_ok() {
            known.ids.insert(path.clone(), physical_id.clone());
        }
        if type_name == "OS::Heat::ResourceGroup" {
            let taken: BTreeSet<u64> = members(resource, resources).filter_map(|it| it.name.parse().ok()).collect();
            let highest = taken.last().copied().unwrap_or_default().min(MOST_SKIPPED);
            let skipped: BTreeSet<_> = (0..highest).filter(|number| !taken.contains(number)).collect();
            if !skipped.is_empty() {
                known.removed_members.insert(path.clone(), skipped);
            }
        }
    }
    known
}
