//! `runnel cloud`: stored credentials and site settings.

mod check;
mod heat_entry;
mod import;
mod secrets;
mod site;

use std::process::ExitCode;

use anyhow::{Result, bail};
use client::{Client, provisioner};
use shared_models::{AuthType, Catalog, CloudCredentials, CloudLogin, CloudRequest, CloudUpdate};

use self::{import::Import, site::SiteOptions};
use super::objects::CLOUDS;
use crate::{
    api::{Api, Refusal, Usage},
    context::Context,
    output::{self, table, word},
    view,
};

/// Store and change clouds: credentials and site settings
#[derive(clap::Subcommand)]
pub enum CloudCommand {
    /// Store credentials from a clouds.yaml or an openrc, after trying them
    Add {
        name: String,
        #[command(flatten)]
        import: Import,
        #[command(flatten)]
        site: SiteOptions,
    },
    /// List the clouds
    List,
    /// Show a cloud and its site settings
    Show { name: String },
    /// Show a cloud's flavors, images, networks, zones and quotas
    Catalog { name: String },
    /// Say what will and will not work on a cloud, and which site setting mends it; it changes nothing
    Check { name: String },
    /// Print a clouds.yaml whose entry `runnel` points `openstack stack` at Runnel
    HeatEntry { name: String },
    /// Change site settings
    Set {
        name: String,
        /// Return a setting to its default, by its name in `cloud show`: zone, systems.debian, systems.debian.user
        #[arg(long, value_name = "SETTING")]
        unset: Vec<String>,
        #[command(flatten)]
        site: SiteOptions,
    },
    /// Replace the credentials with new ones for the same project
    Rotate {
        name: String,
        #[command(flatten)]
        import: Import,
    },
    /// Forget a cloud that has no provisions
    Delete { name: String },
}

impl CloudCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::Add { name, import, site } => {
                let site = site.settings()?;
                let add = async |login| {
                    let (name, site) = (name.clone(), site.clone());
                    api.call(provisioner::create_cloud(&CloudRequest {
                        name,
                        login: Some(login),
                        site,
                        ..CloudRequest::default()
                    }))
                    .await
                };
                store(context, "Stored", import.login(&name).await?, add).await
            }
            Self::List => CLOUDS.list(context, &api, &[]).await,
            Self::Show { name } => CLOUDS.show(context, &api, &name).await,
            Self::Catalog { name } => {
                let catalog = api.call(provisioner::catalog(api.cloud(&name).await?.object.id)).await?;
                catalog.warnings.iter().for_each(output::warn);
                context.print(&catalog, || describe(&catalog))
            }
            Self::Check { name } => check::run(context, &api, &name).await,
            Self::HeatEntry { name } => heat_entry::run(context, &api, &name).await,
            Self::Set { name, unset, site } => {
                let mut paths = Vec::new();
                if !unset.is_empty() {
                    let cloud = api.cloud(&name).await?;
                    paths = self::site::paths(&cloud.site, &unset)?;
                }
                let patch = site.patch(&paths)?;
                if patch.is_empty() {
                    bail!(Usage("no setting was given; see `runnel cloud set --help`".into()));
                }
                let cloud = update(&api, &name, CloudUpdate { site: Some(patch), ..CloudUpdate::default() }).await?;
                cloud.warnings.iter().for_each(output::warn);
                context.print(&cloud, || output::fields(&cloud.site))
            }
            Self::Rotate { name, import } => {
                let rotate = async |login| {
                    update(&api, &name, CloudUpdate { login: Some(login), ..CloudUpdate::default() }).await
                };
                store(context, "Rotated", import.login(&name).await?, rotate).await
            }
            Self::Delete { name } => CLOUDS.delete(context, &api, &name).await,
        }
    }
}

async fn update(api: &Api, name: &str, change: CloudUpdate) -> Result<CloudCredentials> {
    api.call(provisioner::update_cloud(api.cloud(name).await?.object.id, &change)).await
}

/// Sends a login, and once more with a one-time passcode if the cloud turns out to ask for one.
async fn store(
    context: &Context,
    verb: &str,
    mut login: CloudLogin,
    send: impl AsyncFn(CloudLogin) -> Result<CloudCredentials>,
) -> Result<ExitCode> {
    let cloud = match send(login.clone()).await {
        Err(error) if lacks_passcode(&error) => {
            login.passcode = Some(secrets::passcode(&login)?);
            send(login.clone()).await?
        }
        outcome => outcome?,
    };
    let CloudCredentials { name, username, project_name, auth_url, warnings, .. } = &cloud;
    warnings.iter().for_each(output::warn);
    let made = cloud.application_credential_name.as_ref().filter(|_| login.method() != AuthType::ApplicationCredential);
    if let Some(made) = made.filter(|_| cloud.auth_type == AuthType::ApplicationCredential) {
        output::note(format_args!(
            "Made the application credential {made} in the cloud, and stored that instead of your login."
        ));
    }
    context.print(&cloud, || format!("{verb} {name}: user {username} in project {project_name} at {auth_url}."))
}

fn lacks_passcode(error: &anyhow::Error) -> bool {
    let missing = error.downcast_ref::<Refusal>().and_then(|problem| problem.document.extensions.get("missing"));
    missing.is_some_and(|field| field == "passcode")
}

fn describe(catalog: &Catalog) -> String {
    let flavors = catalog.flavors.iter().map(|flavor| {
        [flavor.name.clone(), word(&flavor.vcpus), word(&flavor.ram_mib), word(&flavor.disk_gib), word(&flavor.pinned)]
    });
    let images = catalog.images.iter();
    let images =
        images.map(|image| [image.name.clone(), word(&image.distribution), word(&image.version), image.id.clone()]);
    let networks =
        catalog.networks.iter().map(|network| [network.name.clone(), word(&network.external), network.id.clone()]);
    let quotas = catalog.quotas.iter().map(|(name, quota)| [name.clone(), word(&quota.used), word(&quota.limit)]);
    view::paragraphs([
        table(&["flavor", "vcpus", "ram mib", "disk gib", "pinned"], flavors),
        table(&["image", "distribution", "version", "id"], images),
        table(&["network", "external", "id"], networks),
        table(&["zone"], catalog.zones.iter().map(|zone| [zone.clone()])),
        table(&["quota", "used", "limit"], quotas),
    ])
}
