//! Templates that others may launch, and their launches.

mod launch;
mod launches;
mod manage;
mod publish;

use std::process::ExitCode;

use anyhow::{Result, bail};
use shared_models::{HourlyCost, Offering};

use crate::{api::Api, context::Context};

#[derive(clap::Subcommand)]
pub enum OfferingCommands {
    /// Offer templates that a team's members may launch without seeing the cloud
    #[command(subcommand)]
    Offering(manage::OfferingCommand),
    /// Start your own copy of an offering
    Launch(launch::Launch),
    /// List, reach, stop, extend and destroy launches
    Launches {
        #[command(subcommand)]
        command: Option<launches::LaunchesCommand>,
    },
}

impl OfferingCommands {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Offering(command) => command.run(context).await,
            Self::Launch(command) => command.run(context).await,
            Self::Launches { command } => {
                command.unwrap_or(launches::LaunchesCommand::List { offering: None }).run(context).await
            }
        }
    }
}

/// Without `--team`, these commands look in all of the user's teams: a launcher has nothing else to choose one for.
fn reach(context: &Context) -> (&'static str, &'static str) {
    ("all", if context.team.as_deref().is_some_and(|team| !team.is_empty()) { "false" } else { "true" })
}

/// An offering, by its name or id.
async fn find(context: &Context, api: &Api, name: &str) -> Result<Offering> {
    let all: Vec<Offering> = api.list("/v1/offerings", &[reach(context)]).await?;
    let mut found: Vec<_> = all.iter().filter(|it| it.name == name || it.object.id.to_string() == name).collect();
    // An admin sees everyone's, and means their own.
    if found.iter().any(|it| it.may_launch) {
        found.retain(|it| it.may_launch);
    }
    match found[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "there is no offering `{name}`{}",
            template::did_you_mean(name, all.iter().map(|it| it.name.as_str()))
        ),
        _ => {
            let each: Vec<_> = found
                .iter()
                .map(|it| format!("{} ({})", it.object.id, it.team.as_deref().unwrap_or("no team")))
                .collect();
            bail!("several offerings are named `{name}`; choose with --team, or by id: {}", each.join(", "))
        }
    }
}

fn price(cost: Option<&HourlyCost>) -> String {
    cost.map_or_else(
        || "not priced".into(),
        |cost| format!("{} {} an hour", (cost.per_hour * 1e4).round() / 1e4, cost.currency),
    )
}
