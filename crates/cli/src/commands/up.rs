//! `runnel up` and `runnel scale`. Each starts one operation, which goes on in the server if the command is killed.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use shared_models::{
    Consent, LifecycleRun, PlanResponse, Preview, PreviewRequest, ProvisionRequest, ProvisionResponse, Rollout,
    RolloutRequest, ScaleRequest,
};

use super::{adopt::Adoptions, apply::ApplyOptions, consent::ConsentOptions, plan::PlanOptions};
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
            ignore_drain_failure,
            ignore_quota,
            resource_timeout_seconds,
            script_id,
            key_pair_ids,
            ..
        } = self.options.request(&api).await?;
        let plan = self.planning.plan(&api, &self.name, &self.file).await?;
        output::note(view::plan::summary(&plan.summary));
        let preview = self.adoptions.preview(&api, plan.object.id, &self.options.setup).await?;
        // To say `up` is to ask for what is not there yet. A change to what is there is asked about.
        self.options.yes |= preview.provision_id.is_none() && self.adoptions.resources.is_empty();
        let consent = self.options.approve(&preview)?;
        let request = RolloutRequest {
            preview_id: Some(preview.object.id),
            lifecycle: self.offline.then(|| LifecycleRun { offline: true, ..LifecycleRun::default() }),
            consent: Some(consent),
            ignore_drain_failure,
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
    /// A member that leaves, by its machine's name, server id or address; otherwise the newest do
    #[arg(long, value_name = "MEMBER")]
    remove: Vec<String>,
    /// Do not ask before deleting machines
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    consent: ConsentOptions,
    /// Go ahead although a quota looks too small
    #[arg(long)]
    ignore_quota: bool,
}

impl Scale {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let provision = api.provision(&self.name).await?;
        let mut request = ScaleRequest {
            remove: self.remove.clone(),
            ignore_drain_failure: self.consent.ignore_drain_failure,
            ignore_quota: self.ignore_quota,
            ..ScaleRequest::new(provision.object.id, self.group.clone(), self.size)
        };
        request.consent = match self.consent.given() {
            None if !self.yes => Some(self.ask(&api, &provision, &request).await?),
            given => given,
        };
        roll_out(context, &api, "/v1/scalings", &request).await
    }

    /// Shows what a smaller size would lose, and asks. Only what was shown gets consent, whatever the group's size has
    /// become by the time of the request.
    async fn ask(&self, api: &Api, provision: &ProvisionResponse, request: &ScaleRequest) -> Result<Consent> {
        let Some(base) = provision.plan_id else { return Ok(Consent::to([])) };
        let plan: PlanResponse = api.get(&format!("/v1/plans/{base}")).await?;
        // After a failed scaling the plan has the smaller size already, and the members are still there.
        let is_whole = provision.last_good_plan_id == Some(base);
        let may_shrink = plan.summary.groups.iter().any(|group| {
            group.name == self.group
                && self.size >= group.min
                && (self.size < group.size || !self.remove.is_empty() || !is_whole && self.size == group.size)
        });
        if !may_shrink {
            return Ok(Consent::to([]));
        }
        let smaller: PlanResponse = api.post("/v1/plans", &request.replan(&self.name, base)).await?;
        let preview: Preview = api.post("/v1/previews", &PreviewRequest::new(smaller.object.id)).await?;
        let losses: Vec<_> = shared_models::losses(&preview.changes).collect();
        if !losses.is_empty() {
            output::note(view::changes::preview(&preview));
            let is_lost = |id: &String| losses.iter().any(|loss| loss.resource_id == *id);
            let leaving = provision.deploy_parameters.iter().filter(|it| it.server_id.as_ref().is_some_and(is_lost));
            let names = Vec::from_iter(leaving.map(|machine| machine.name.as_str())).join(", ");
            let without = if names.is_empty() { names } else { format!(" without {names}") };
            let question = format!("Scale {} to {}{without}, and lose the data shown above?", self.group, self.size);
            output::confirm(&question)?;
        }
        Ok(Consent::to(losses))
    }
}

async fn roll_out(context: &Context, api: &Api, path: &str, request: &impl serde::Serialize) -> Result<ExitCode> {
    let rollout: Rollout = progress::result(api, api.post(path, request).await?).await?;
    let provision: ProvisionResponse = api.get(&format!("/v1/provisions/{}", rollout.provision_id)).await?;
    context.print(&provision, || view::provision::summary(&provision))
}
