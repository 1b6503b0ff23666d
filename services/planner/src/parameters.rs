//! How the parameters of two plans differ, for a preview.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use serde_json::Value;
use service::{Core, Internal, Json, Path, Result};
use shared_models::{ParameterChange, PlanId, PlanRequest};
use template::Options;
use topology::HIDDEN;

use crate::planning::reading::Source;
use crate::plans;
use crate::work::compute;

/// A parameter's value in a plan. That of a hidden one is null where it is the default.
#[derive(Default)]
struct Setting {
    value: Value,
    hidden: bool,
}

/// The parameters whose values differ between the plans `before` and `id`.
pub async fn changed_parameters(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path((id, before)): Path<(PlanId, PlanId)>,
) -> Result<Json<Vec<ParameterChange>>> {
    let owner = caller.owner();
    let (old, new) = (plans::request(&core, owner, before).await?.0, plans::request(&core, owner, id).await?.0);
    if (&old.template, &old.parameters) == (&new.template, &new.parameters) {
        return Ok(Json(Vec::new()));
    }
    Ok(Json(compute(owner, move || changes(&settings(&old), &settings(&new))).await?))
}

fn settings(request: &PlanRequest) -> BTreeMap<String, Setting> {
    let Some(template) = &request.template else { return BTreeMap::new() };
    let options = Options {
        parameters: request.parameters.clone(),
        hidden: request.hidden_parameters.clone(),
        partial: true,
        ..Options::default()
    };
    let mut settings = BTreeMap::new();
    for parameter in Source::read(template, &options).reading.parameters {
        let value = request.parameters.get(&parameter.name).cloned().or(parameter.default).unwrap_or_default();
        settings.insert(parameter.name, Setting { value, hidden: parameter.hidden });
    }
    settings
}

fn changes(old: &BTreeMap<String, Setting>, new: &BTreeMap<String, Setting>) -> Vec<ParameterChange> {
    let absent = Setting::default();
    let mut changes = Vec::new();
    for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let (from, to) = (old.get(name).unwrap_or(&absent), new.get(name).unwrap_or(&absent));
        if as_typed(&from.value) == as_typed(&to.value) {
            continue;
        }
        let shown = |setting: &Setting| if from.hidden || to.hidden { HIDDEN.into() } else { setting.value.clone() };
        changes.push(ParameterChange { name: name.clone(), from: shown(from), to: shown(to) });
    }
    changes
}

/// A value as a command line gives it, where the number 5 is the text `5`.
fn as_typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
