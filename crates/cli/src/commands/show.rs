//! `runnel show` for a provision.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, Value, json};
use shared_models::{PlanInputs, PlanResponse, Power, ProvisionResponse};

use crate::{
    api::{Api, Refusal},
    context::Context,
    output::word,
    view,
};

/// Prints a provision, as the API gave it, with its cost, parameters and resources.
pub async fn provision(context: &Context, api: &Api, mut object: Value) -> Result<ExitCode> {
    let provision: ProvisionResponse = serde_json::from_value(object.clone())?;
    let resources = super::provision::resources(api, &provision).await?;
    object["resources"] = json!(resources);
    let mut parts = vec![view::provision::summary(&provision)];
    if let Some(id) = provision.plan_id {
        if let Some(inputs) = if_available::<PlanInputs>(api, &format!("/v1/plans/{id}/inputs")).await? {
            let values = parameters(inputs);
            let lines = values.iter().map(|(name, value)| format!("\n  {name} = {}", word(value))).collect::<String>();
            parts.extend((!values.is_empty()).then(|| format!("Parameters:{lines}")));
            object["parameters"] = values.into();
        }
        if let Some(plan) = if_available::<PlanResponse>(api, &format!("/v1/plans/{id}")).await? {
            let cost = &plan.summary.cost;
            let is_shelved =
                |path: &String| provision.power.iter().any(|it| it.server == *path && it.actual == Power::Shelved);
            let now: f64 = cost.items.iter().filter(|item| !is_shelved(&item.path)).map(|item| item.per_hour).sum();
            parts.push(view::plan::cost_now(cost, now));
            object["costPerHour"] = json!({"now": now + 0.0, "running": cost.per_hour, "unit": cost.unit});
        }
    }
    parts.push(view::provision::resources(&resources));
    context.print(&object, || view::paragraphs(parts))
}

/// None for someone who may only look at the provision, and while the planner is away.
async fn if_available<T: serde::de::DeserializeOwned>(api: &Api, path: &str) -> Result<Option<T>> {
    match api.get(path).await {
        Err(error) => match error.downcast_ref::<Refusal>().map(|problem| problem.document.status) {
            Some(403) => Ok(None),
            Some(_) => {
                crate::output::warn(format_args!("part of its plan is not shown: {error}"));
                Ok(None)
            }
            None => Err(error),
        },
        found => found.map(Some),
    }
}

/// The value in force of each parameter, with hidden ones masked.
fn parameters(PlanInputs { parameters, values, .. }: PlanInputs) -> Map<String, Value> {
    let each = parameters.into_iter().map(|parameter| {
        let given = values.get(&parameter.name).filter(|value| !value.is_null()).cloned();
        let value =
            if parameter.hidden { topology::HIDDEN.into() } else { given.or(parameter.default).unwrap_or_default() };
        (parameter.name, value)
    });
    each.collect()
}
