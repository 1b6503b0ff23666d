//! The commands that read, protect or destroy an existing provision.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use serde_json::{Map, Value};
use shared_models::{CloudCredentials, ProvisionResource, ProvisionResponse, ProvisionUpdate};

use crate::{api::Api, context::Context, output::word, view};

/// Show a provision's outputs
#[derive(clap::Args)]
pub struct Outputs {
    /// The provision's name
    name: String,
    /// Print only this output's value
    output: Option<String>,
    /// Show sensitive values too; the server logs this
    #[arg(long)]
    reveal: bool,
}

impl Outputs {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let id = api.provision(&self.name).await?.object.id;
        let outputs: Map<String, Value> =
            api.get(&format!("/v1/provisions/{id}/outputs?reveal={}", self.reveal)).await?;
        let Some(name) = &self.output else { return context.print(&outputs, || view::provision::outputs(&outputs)) };
        let hint = template::did_you_mean(name, outputs.keys());
        let value = outputs.get(name).with_context(|| format!("`{}` has no output `{name}`{hint}", self.name))?;
        context.print(value, || word(value))
    }
}

/// Make a provision refuse destroy and data loss
#[derive(clap::Args)]
pub struct Protect {
    /// The provision's name
    name: String,
    /// Lift the protection
    #[arg(long)]
    off: bool,
}

impl Protect {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let settings = ProvisionUpdate { protected: Some(!self.off), ..ProvisionUpdate::default() };
        let provision = change(&context.api()?, &self.name, &settings).await?;
        context.print(&provision, || format!("{} is {}protected.", self.name, if self.off { "no longer " } else { "" }))
    }
}

/// Manage a provision with other credentials for the same project
#[derive(clap::Args)]
pub struct Rebind {
    /// The provision's name
    name: String,
    /// The stored cloud to use from now on
    #[arg(long)]
    cloud: String,
}

impl Rebind {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let cloud: CloudCredentials = api.cloud(&self.cloud).await?;
        let settings = ProvisionUpdate { cloud_id: Some(cloud.object.id), ..ProvisionUpdate::default() };
        let provision = change(&api, &self.name, &settings).await?;
        context.print(&provision, || format!("{} now uses the cloud {}.", self.name, cloud.name))
    }
}

/// Changes a provision's settings.
pub async fn change(api: &Api, name: &str, settings: &ProvisionUpdate) -> Result<ProvisionResponse> {
    api.patch(&format!("/v1/provisions/{}", api.provision(name).await?.object.id), settings).await
}

/// All of a provision's resources.
pub async fn resources(api: &Api, provision: &ProvisionResponse) -> Result<Vec<ProvisionResource>> {
    api.list(&format!("/v1/provisions/{}/resources", provision.object.id), &[]).await
}
