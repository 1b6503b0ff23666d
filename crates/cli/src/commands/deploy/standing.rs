//! `runnel software`, and `runnel deploy` with no program: a provision's standing deployments.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use shared_models::{Operation, OperationState, Page, ProvisionId, StandingDeployment};

use crate::{api::Api, context::Context, output::word, progress, view};

/// Show a provision's standing deployments and which machines have them, or remove one
#[derive(clap::Args)]
pub struct Software {
    /// The provision's name
    provision: String,
    /// Stop giving this one to machines, by its name or id; nothing is undone on them
    #[arg(long, value_name = "DEPLOYMENT")]
    remove: Option<String>,
}

impl Software {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let all = list(&api, api.provision(&self.provision).await?.object.id).await?;
        let Some(wanted) = self.remove else { return context.print_list(&all, || view::deployment::standing(&all)) };
        let is_meant = |standing: &&StandingDeployment| standing.name == wanted || word(&standing.id) == wanted;
        let found = Vec::from_iter(all.iter().filter(is_meant));
        let id = match (&found[..], &Vec::from_iter(found.iter().filter_map(|standing| standing.id))[..]) {
            (_, &[id]) => id,
            ([], _) => bail!("{} has no standing deployment {wanted}", self.provision),
            (_, []) => bail!("{wanted} comes from the provision's template or options, so an apply changes it"),
            _ => {
                let ids = found.iter().filter_map(|it| Some(format!("{} for the {}", it.id?, word(&it.kind))));
                bail!("several kinds of deployment stand as {wanted}; give {}", Vec::from_iter(ids).join(", or "))
            }
        };
        api.delete::<Value>(&format!("/v1/deployments/{id}/standing")).await?;
        context.print(&json!({"deleted": wanted}), || format!("{wanted} no longer stands on {}.", self.provision))
    }
}

async fn list(api: &Api, provision: ProvisionId) -> Result<Vec<StandingDeployment>> {
    Ok(api.get::<Page<StandingDeployment>>(&format!("/v1/provisions/{provision}/software")).await?.items)
}

/// Runs whatever is stale, failed or missing, and shows how the machines then stand.
pub async fn update(context: &Context, api: &Api, provision: &str) -> Result<ExitCode> {
    let id = api.provision(provision).await?.object.id;
    let mut operation: Option<Operation> = api.post(&format!("/v1/provisions/{id}/software"), &json!({})).await?;
    if let Some(started) = operation {
        operation = Some(progress::watch(api, started).await?);
    }
    let all = list(api, id).await?;
    let verdict = if operation.is_none() { "Nothing is stale, failed or missing." } else { "" };
    let printed = context.print_list(&all, || view::paragraphs([view::deployment::standing(&all), verdict.into()]))?;
    match operation.filter(|operation| operation.state != OperationState::Succeeded) {
        Some(operation) => Err(progress::Failure(operation).into()),
        None => Ok(printed),
    }
}
