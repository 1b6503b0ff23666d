//! `runnel apply`: creates or updates a provision.

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use shared_models::{
    Action, Consent, Operation, PlanId, PlanResponse, Preview, ProvisionRequest, ProvisionResponse, ProvisionUpdate,
    RollbackRequest,
};

use super::{adopt::Adoptions, consent::ConsentOptions, plan::PlanOptions, setup::SetupOptions};
use crate::{
    api::{Api, Usage},
    arguments,
    context::Context,
    output, progress, view,
};

/// What the user consents to, and what new machines get.
#[derive(Debug, Clone, clap::Args)]
pub struct ApplyOptions {
    /// Do not ask before changing anything
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    consent: ConsentOptions,
    /// Go ahead although a quota looks too small
    #[arg(long)]
    ignore_quota: bool,
    /// How long to wait for any one resource: seconds, or a time such as 20m
    #[arg(long, value_name = "TIME", value_parser = arguments::seconds)]
    resource_timeout: Option<u32>,
    #[command(flatten)]
    pub setup: SetupOptions,
}

impl ApplyOptions {
    /// A request with these options, which is yet to name what it applies.
    pub async fn request(&self, api: &Api) -> Result<ProvisionRequest> {
        Ok(ProvisionRequest {
            ignore_drain_failure: self.consent.ignore_drain_failure,
            ignore_quota: self.ignore_quota,
            resource_timeout_seconds: self.resource_timeout.map(u64::from),
            script_id: self.setup.script_id(api).await?,
            key_pair_ids: self.setup.key_pair_ids(api).await?,
            ..ProvisionRequest::default()
        })
    }

    /// Shows a preview on standard error, refuses what the options do not allow, and asks about the rest. The result
    /// names the objects that the user has seen and agreed to lose.
    pub fn approve(&self, preview: &Preview) -> Result<Consent> {
        output::note(view::changes::preview(preview));
        let consent = self.consent.to(&preview.changes)?;
        if !preview.shortfalls.is_empty() && !self.ignore_quota {
            bail!("nothing was changed: the project's quota is too small; to try anyway, use --ignore-quota");
        }
        let only_waits = preview.changes.iter().all(|change| change.action == Action::Wait);
        // A change of software or keys alone is asked about where there is someone to ask.
        let asks_of_software = view::software::has_changes(&preview.software) && std::io::stdin().is_terminal();
        output::confirm_unless(
            self.yes || (only_waits && !asks_of_software),
            &format!("Apply these changes to {}?", preview.name),
        )?;
        Ok(consent)
    }
}

/// Create or update a provision
#[derive(clap::Args)]
#[command(override_usage = "runnel apply [OPTIONS] <NAME> <FILE|--plan <ID>|--rollback>")]
#[command(group(clap::ArgGroup::new("what").required(true).args(["file", "plan", "rollback"])))]
pub struct Apply {
    /// The provision's name
    name: String,
    /// A TOSCA, CloudFormation or HOT template, a CSAR archive, or a workflow
    file: Option<PathBuf>,
    /// Apply exactly what `runnel plan` showed under this id
    #[arg(long, value_name = "ID", conflicts_with_all = ["resources", "replace"])]
    plan: Option<PlanId>,
    /// Return to the last plan that was applied whole
    #[arg(long, conflicts_with_all = ["resources", "replace", "ignore_quota", "resource_timeout", "stored_script", "authorized_keys"])]
    rollback: bool,
    /// Make the provision refuse destroy and data loss from now on
    #[arg(long)]
    protect: bool,
    #[command(flatten)]
    options: ApplyOptions,
    #[command(flatten)]
    adoptions: Adoptions,
    #[command(flatten)]
    planning: PlanOptions,
}

impl Apply {
    pub async fn run(mut self, context: &Context) -> Result<ExitCode> {
        if self.file.is_none() && self.planning != PlanOptions::default() {
            bail!(Usage("planning and template options need a FILE: a stored plan cannot be changed".into()));
        }
        let api = context.api()?;
        let mut request = self.options.request(&api).await?;
        let preview = match (&self.file, self.plan) {
            (Some(file), _) => {
                let plan = self.planning.plan(&api, &self.name, file).await?;
                output::note(view::plan::summary(&plan.summary));
                Some(self.adoptions.preview(&api, plan.object.id, &self.options.setup).await?)
            }
            (None, Some(plan_id)) => Some(self.stored_preview(&api, plan_id).await?),
            (None, None) => None,
        };
        let (operation, consent) = match preview {
            Some(preview) => {
                let consent = self.options.approve(&preview)?;
                (request.preview_id, request.consent) = (Some(preview.object.id), Some(consent.clone()));
                (api.post("/v1/provisions", &request).await?, consent)
            }
            None => self.roll_back(&api).await?,
        };
        let path = format!("/v1/provisions/{}", operation.subject_id);
        // Protection takes effect at once, and would stop the losses that this very command allows.
        if self.protect && consent.objects.is_some_and(|objects| !objects.is_empty()) {
            let outcome = progress::follow(&api, operation).await;
            protect(&api, &path).await?;
            outcome?;
        } else {
            if self.protect {
                protect(&api, &path).await?;
            }
            progress::follow(&api, operation).await?;
        }
        let provision: ProvisionResponse = api.get(&path).await?;
        context.print(&provision, || view::provision::summary(&provision))
    }

    /// The preview that the user was shown with the plan, to which naming the plan is consent. That is its first, since
    /// others may have previewed it since, with other options. A plan that has none is previewed now, and asked about.
    async fn stored_preview(&mut self, api: &Api, plan_id: PlanId) -> Result<Preview> {
        let plan: PlanResponse = api.get(&format!("/v1/plans/{plan_id}")).await?;
        if plan.name != self.name {
            bail!("plan {plan_id} is for the provision `{}`, not `{}`", plan.name, self.name);
        }
        let previews: Vec<Preview> = api.list("/v1/previews", &[("planId", &plan_id.to_string())]).await?;
        match previews.into_iter().filter(|preview| preview.plan_id == plan_id).min_by_key(|preview| preview.object.id)
        {
            Some(mut preview) => {
                if self.options.setup != SetupOptions::default() {
                    // These options are applied in place of the preview's own, so show what comes of them.
                    let other = self.adoptions.preview(api, plan_id, &self.options.setup).await?;
                    api.delete::<()>(&format!("/v1/previews/{}", other.object.id)).await?;
                    preview.software = other.software;
                }
                self.options.yes = true;
                Ok(preview)
            }
            None => self.adoptions.preview(api, plan_id, &self.options.setup).await,
        }
    }

    async fn roll_back(&self, api: &Api) -> Result<(Operation, Consent)> {
        let provision = api.provision(&self.name).await?;
        let Some(plan_id) = provision.last_good_plan_id else {
            bail!(
                "no plan of `{}` was ever applied whole, so there is none to return to; apply or destroy it",
                self.name
            );
        };
        let consent = self.options.approve(&self.adoptions.preview(api, plan_id, &self.options.setup).await?)?;
        let request = RollbackRequest {
            consent: Some(consent.clone()),
            ignore_drain_failure: self.options.consent.ignore_drain_failure,
            ..RollbackRequest::default()
        };
        Ok((api.post(&format!("/v1/provisions/{}/rollback", provision.object.id), &request).await?, consent))
    }
}

async fn protect(api: &Api, path: &str) -> Result<()> {
    let settings = ProvisionUpdate { protected: Some(true), ..ProvisionUpdate::default() };
    api.patch::<ProvisionResponse>(path, &settings).await.map(drop)
}
