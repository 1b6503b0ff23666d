//! Stopping, shelving and starting machines.

use std::process::ExitCode;

use anyhow::Result;
use shared_models::{ConsoleLog, PowerAction, PowerRequest, ProvisionResponse};

use crate::{context::Context, progress, view};

#[derive(clap::Subcommand)]
pub enum PowerCommand {
    /// Stop or shelve machines; they stay so until they are started
    Stop {
        /// The provision's name
        name: String,
        /// Machines or groups [default: all]
        #[arg(value_name = "MACHINE")]
        machines: Vec<String>,
        /// Give up their hosts too, so that the cloud stops billing their cores
        #[arg(long)]
        shelve: bool,
    },
    /// Start machines that are stopped or shelved
    Start {
        /// The provision's name
        name: String,
        /// Machines or groups [default: all]
        #[arg(value_name = "MACHINE")]
        machines: Vec<String>,
    },
    /// Reboot machines
    Reboot {
        /// The provision's name
        name: String,
        /// Machines or groups
        #[arg(value_name = "MACHINE", required = true)]
        machines: Vec<String>,
    },
    /// Print what a machine has written to its console
    Console {
        /// The provision's name
        name: String,
        machine: String,
        /// Only this many lines, from the end
        #[arg(long, short = 'n', value_name = "N")]
        lines: Option<std::num::NonZeroU32>,
    },
}

impl PowerCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (name, action, machines) = match self {
            Self::Stop { name, machines, shelve: false } => (name, PowerAction::Stop, machines),
            Self::Stop { name, machines, shelve: true } => (name, PowerAction::Shelve, machines),
            Self::Start { name, machines } => (name, PowerAction::Start, machines),
            Self::Reboot { name, machines } => (name, PowerAction::Reboot, machines),
            Self::Console { name, machine, lines } => return console(context, &name, &machine, lines).await,
        };
        let api = context.api()?;
        let before = api.provision(&name).await?;
        let path = format!("/v1/provisions/{}", before.object.id);
        let operation = api.post(&format!("{path}/power"), &PowerRequest { action, machines }).await?;
        if action == PowerAction::Start && before.expiry.is_some_and(|expiry| expiry.expired) {
            crate::output::warn(format_args!(
                "{name} had expired, and has no expiry now; `runnel expire` sets another"
            ));
        }
        progress::follow(&api, operation).await?;
        let provision: ProvisionResponse = api.get(&path).await?;
        context.print(&provision, || view::provision::summary(&provision))
    }
}

async fn console(
    context: &Context,
    name: &str,
    machine: &str,
    lines: Option<std::num::NonZeroU32>,
) -> Result<ExitCode> {
    let api = context.api()?;
    let id = api.provision(name).await?.object.id;
    let machine = percent_encoding::utf8_percent_encode(machine, percent_encoding::NON_ALPHANUMERIC);
    let lines = lines.map(|lines| lines.to_string());
    let query = Vec::from_iter(lines.as_deref().map(|lines| ("lines", lines)));
    let console: ConsoleLog = api.query(&format!("/v1/provisions/{id}/machines/{machine}/console"), &query).await?;
    context.print(&console, || console.log.clone())
}
