//! `runnel up` and `runnel scale`. Each starts one operation, which goes on in the server if the command is killed.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use shared_models::{LifecycleRun, ProvisionRequest, ProvisionResponse, Rollout, RolloutRequest, ScaleRequest};

use super::{
    apply::ApplyOptions,
    plan::{Adoptions, PlanOptions},
};
use crate::{api::Api, context::Context, output, progress, view};

/// Plan, provision and install a template's software in one go
#[derive(clap::Args)]
pub struct Up {
    /// The provision's name
    name: String,
    /// A TOSCA, CloudFormation or HOT template, a CSAR archive, or a workflow
    file: PathBuf,
    /// For container nodes, download nothing: Docker or Kubernetes, and the images, are on the machines
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    options: ApplyOptions,
    #[command(flatten)]
    adoptions: Adoptions,
    #[command(flatten)]
    planning: PlanOptions,
}

impl Up {
    pub async fn run(mut self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let ProvisionRequest {
            allow_data_loss, ignore_quota, resource_timeout_seconds, script_id, key_pair_ids, ..
        } = self.options.request(&api).await?;
        let plan = self.planning.plan(&api, &self.name, &self.file).await?;
        output::note(view::plan::summary(&plan.summary));
        let preview = self.adoptions.preview(&api, plan.object.id).await?;
        // To say `up` is to ask for what is not there yet. A change to what is there is asked about.
        self.options.yes |= preview.provision_id.is_none() && self.adoptions.resources.is_empty();
        self.options.approve(&preview)?;
        let request = RolloutRequest {
            preview_id: Some(preview.object.id),
            lifecycle: self.offline.then(|| LifecycleRun { offline: true, ..LifecycleRun::default() }),
            allow_data_loss,
            ignore_quota,
            resource_timeout_seconds,
            script_id,
            key_pair_ids,
            ..RolloutRequest::default()
        };
        roll_out(context, &api, "/v1/rollouts", &request).await
    }
}

/// Change the size of a group: new machines get the deployments, and leaving ones are drained
#[derive(clap::Args)]
pub struct Scale {
    /// The provision's name
    name: String,
    /// A scalable node, or a scaling or resource group, by its name in the template
    group: String,
    /// How many members it is to have
    size: u32,
    /// Do not ask before deleting machines
    #[arg(long, short)]
    yes: bool,
    /// Also allow changes that lose the data of what stays
    #[arg(long)]
    allow_data_loss: bool,
    /// Go ahead although a quota looks too small
    #[arg(long)]
    ignore_quota: bool,
}

impl Scale {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let Self { name, group, size, yes, allow_data_loss, ignore_quota } = self;
        let provision = api.provision(&name).await?;
        if let Some(leaving) = leaving(&api, &provision, &group, size).await? {
            let question =
                format!("Delete {} of {group}, with their disks?", output::count(leaving as usize, "member"));
            output::confirm(&question, yes || allow_data_loss)?;
        }
        let request = ScaleRequest { provision_id: provision.object.id, group, size, allow_data_loss, ignore_quota };
        roll_out(context, &api, "/v1/scalings", &request).await
    }
}

/// How many members the group would lose. A request that makes no sense is left for the server to refuse.
async fn leaving(api: &Api, provision: &ProvisionResponse, group: &str, size: u32) -> Result<Option<u32>> {
    let Some(id) = provision.plan_id else { return Ok(None) };
    let plan: shared_models::PlanResponse = api.get(&format!("/v1/plans/{id}")).await?;
    let shrinking =
        plan.summary.groups.iter().find(|known| known.name == group && (known.min..known.size).contains(&size));
    Ok(shrinking.map(|known| known.size - size))
}

async fn roll_out(context: &Context, api: &Api, path: &str, request: &impl serde::Serialize) -> Result<ExitCode> {
    let rollout: Rollout = progress::result(api, api.post(path, request).await?).await?;
    let provision: ProvisionResponse = api.get(&format!("/v1/provisions/{}", rollout.provision_id)).await?;
    context.print(&provision, || view::provision::summary(&provision))
}
