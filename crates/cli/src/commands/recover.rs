//! Bringing what already exists under management: `recover`, `orphans` and `register`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use shared_models::{
    Orphan, OrphanList, ProblemType, ProvisionResponse, Recovery, RecoveryRequest, RegisteredMachine,
    RegistrationRequest,
};

use super::plan::PlanOptions;
use crate::{
    api::{Refusal, Usage},
    arguments::{self, Destination},
    context::Context,
    output::{self, count, table},
    view,
};

/// Find a provision's resources by their markers, after the database was lost
#[derive(clap::Args)]
pub struct Recover {
    /// The name that the provision had
    name: String,
    /// The template that it was made from
    file: PathBuf,
    /// Which provision is meant, where the project has several that fit
    #[arg(long)]
    marker: Option<String>,
    /// Do not ask before recovering what carries another installation's marker
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    planning: PlanOptions,
}

impl Recover {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let plan_id = self.planning.plan(&api, &self.name, &self.file).await?.object.id;
        let recover = async |marker| api.post::<Recovery>("/v1/recoveries", &RecoveryRequest { plan_id, marker }).await;
        let recovery = match recover(self.marker).await {
            Ok(recovery) => recovery,
            Err(error) => {
                let Some(marker) = other_installation(&error) else { return Err(error) };
                output::warn(&error);
                output::confirm_unless(
                    self.yes,
                    &format!("Is that installation gone, so that this one may own {}?", self.name),
                )?;
                recover(Some(marker)).await?
            }
        };
        context.print(&recovery, || {
            let found = recovery.recovered.iter().map(|(path, id)| [path.clone(), id.clone()]);
            view::paragraphs([
                table(&["resource", "id"], found),
                recovery.lost.iter().map(|loss| format!("Not recovered: {loss}\n")).collect(),
                format!("{} is managed again, with {}.", self.name, count(recovery.recovered.len(), "resource")),
            ])
        })
    }
}

/// The marker of a recovery that was refused because it is another installation's.
fn other_installation(error: &anyhow::Error) -> Option<String> {
    let refusal = &error.downcast_ref::<Refusal>()?.document;
    let marker = refusal.extensions.get("marker").filter(|_| refusal.kind == ProblemType::OtherInstallation)?;
    marker.as_str().map(str::to_owned)
}

/// List this installation's marked resources that no provision owns
#[derive(clap::Args)]
pub struct Orphans {
    /// The cloud to search; all of yours unless given
    #[arg(long)]
    cloud: Option<String>,
}

#[derive(serde::Serialize)]
struct Found {
    cloud: String,
    #[serde(flatten)]
    orphan: Orphan,
}

impl Orphans {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let clouds = match &self.cloud {
            Some(name) => vec![api.cloud(name).await?],
            None => api.list("/v1/credentials", &[]).await?,
        };
        let mut found = Vec::new();
        for cloud in clouds {
            let orphans: OrphanList = api.get(&format!("/v1/credentials/{}/orphans", cloud.object.id)).await?;
            orphans.warnings.iter().for_each(|warning| output::warn(format!("{}: {warning}", cloud.name)));
            found.extend(orphans.items.into_iter().map(|orphan| Found { cloud: cloud.name.clone(), orphan }));
        }
        context.print_list(&found, || {
            let rows = found.iter().map(|Found { cloud, orphan }| {
                [cloud, &orphan.kind, &orphan.name, &orphan.resource_id, &orphan.marker].map(String::clone)
            });
            if found.is_empty() {
                "No orphans.".into()
            } else {
                table(&["cloud", "kind", "name", "id", "marker"], rows)
            }
        })
    }
}

/// Make a provision of machines that exist already, to deploy to them
#[derive(clap::Args)]
pub struct Register {
    /// The provision's name
    name: String,
    /// The machines
    #[arg(value_name = "MACHINE=USER@ADDRESS[:PORT]", required = true, value_parser = machine)]
    machines: Vec<(String, Destination)>,
    /// The stored key pair that logs in
    #[arg(long, value_name = "NAME")]
    key: String,
    /// Give a machine a role
    #[arg(long = "role", value_name = "MACHINE=ROLE", value_parser = arguments::pair)]
    roles: Vec<(String, String)>,
}

impl Register {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let known = |name: &str| self.machines.iter().any(|(machine, _)| machine == name);
        if let Some((name, _)) = self.roles.iter().find(|(name, _)| !known(name)) {
            bail!(Usage(format!("--role names `{name}`, which is not among the machines")));
        }
        let machines = self.machines.into_iter().map(|(name, Destination { user, address, port })| {
            let role = self.roles.iter().rfind(|(machine, _)| *machine == name).map(|(_, role)| role.clone());
            RegisteredMachine { name, address, port, user, role, key_pair: self.key.clone() }
        });
        let request = RegistrationRequest { name: self.name, machines: machines.collect() };
        let provision: ProvisionResponse = context.api()?.post("/v1/registrations", &request).await?;
        context.print(&provision, || view::provision::summary(&provision))
    }
}

fn machine(text: &str) -> Result<(String, Destination), String> {
    let (name, destination) = arguments::pair(text).map_err(|_| "expected MACHINE=USER@ADDRESS[:PORT]")?;
    Ok((name, arguments::destination(&destination)?))
}
