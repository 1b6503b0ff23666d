//! `runnel destroy`: deletes a provision, or only its records.

use std::process::ExitCode;

use anyhow::{Result, bail};
use shared_models::{Action, Consent, DestroyPreview, DestroyRequest, Operation, ProvisionResponse};

use super::{consent::ConsentOptions, provision::resources};
use crate::{
    api::Api,
    context::Context,
    output::{self, count},
    progress, view,
};

/// Delete a provision and everything that it made
#[derive(clap::Args)]
pub struct Destroy {
    /// The provision's name
    name: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Delete only Runnel's records, and leave the cloud as it is: for a project that is gone
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    consent: ConsentOptions,
}

impl Destroy {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let provision = api.provision(&self.name).await?;
        if provision.protected {
            bail!("`{0}` is protected; lift that with `runnel protect {0} --off`", self.name);
        }
        let path = format!("/v1/provisions/{}", provision.object.id);
        let operation: Operation = if self.forget {
            self.confirm_forgetting(&api, &provision).await?;
            api.post(&format!("{path}/forget"), &serde_json::json!({})).await?
        } else {
            let consent = if self.yes { self.consent.given() } else { self.ask(&api, &provision).await? };
            let request = DestroyRequest { consent, ignore_drain_failure: self.consent.ignore_drain_failure };
            api.post(&format!("{path}/destroy"), &request).await?
        };
        let operation = progress::follow(&api, operation).await?;
        context
            .print(&operation, || format!("{} is {}.", self.name, if self.forget { "forgotten" } else { "destroyed" }))
    }

    /// Shows what goes and what stays, and asks. The result names the objects that were shown.
    async fn ask(&self, api: &Api, provision: &ProvisionResponse) -> Result<Option<Consent>> {
        if provision.cloud_id.is_none() {
            return self.confirm_forgetting(api, provision).await.map(|()| None);
        }
        let preview: DestroyPreview = api.get(&format!("/v1/provisions/{}/destroy", provision.object.id)).await?;
        preview.warnings.iter().for_each(output::warn);
        output::note(view::changes::list(&preview.changes));
        let staying = preview.changes.iter().filter(|change| change.action == Action::Retain).count();
        let going = count(preview.changes.len() - staying, "resource");
        let staying = if staying == 0 { String::new() } else { format!(" {staying} more will stay in the cloud.") };
        output::confirm(&format!("Destroy {} and its {going}, with their data?{staying}", self.name))?;
        let paths = self.consent.given().and_then(|given| given.paths);
        Ok(Some(Consent { paths, ..Consent::to(shared_models::losses(&preview.changes)) }))
    }

    async fn confirm_forgetting(&self, api: &Api, provision: &ProvisionResponse) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if provision.cloud_id.is_none() {
            return output::confirm(&format!("Forget {}? Its machines stay as they are.", self.name));
        }
        let mut own = resources(api, provision).await?;
        own.retain(|resource| !resource.borrowed);
        output::note(view::provision::resources(&own));
        let own = count(own.len(), "resource");
        output::confirm(&format!("Forget {}? Its {own} will stay in the cloud, and be billed.", self.name))
    }
}
