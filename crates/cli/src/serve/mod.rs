//! The operator's commands: `runnel serve`, and the upkeep of what it stores.

mod backup;
mod first_admin;
mod maintain;
mod openapi;
mod server;

use std::process::ExitCode;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;
use service::{Config, ServiceName};
use tokio::signal::unix::{SignalKind, signal};

pub use self::server::Server;
use crate::context::Context;

/// The commands that run on the server's own machine.
#[derive(Subcommand)]
pub enum OperatorCommand {
    /// Run the services, or one of them
    Serve(Box<ServeArgs>),
    /// Write the database and the master key to one file
    Backup(backup::BackupArgs),
    /// Fill an empty data directory or database from a backup
    Restore(backup::RestoreArgs),
    /// Replace the master key, and seal every secret anew
    RotateKey(maintain::Store),
    /// Give a user who has lost their password a new one
    ResetPassword(maintain::ResetPasswordArgs),
    /// Print the OpenAPI document, or write those of all services
    Openapi(openapi::OpenapiArgs),
}

impl OperatorCommand {
    /// Runs the command.
    pub async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(arguments) => arguments.run(context).await,
            Self::Backup(arguments) => arguments.run(context).await,
            Self::Restore(arguments) => arguments.run(context).await,
            Self::RotateKey(store) => store.rotate_key(context).await,
            Self::ResetPassword(arguments) => arguments.run(context).await,
            Self::Openapi(arguments) => arguments.run(context),
        }
    }
}

#[derive(Args)]
pub struct ServeArgs {
    /// What to run
    #[arg(value_enum, default_value_t = Services::All)]
    services: Services,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, ValueEnum)]
enum Services {
    All,
    Gateway,
    Planner,
    Provisioner,
    Deployer,
}

impl ServeArgs {
    async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        service::telemetry::start_logging(&self.config)?;
        let stop = stop_signal()?;
        let names: &[ServiceName] = match self.services {
            Services::All => &ServiceName::ALL,
            Services::Gateway => &[ServiceName::Gateway],
            Services::Planner => &[ServiceName::Planner],
            Services::Provisioner => &[ServiceName::Provisioner],
            Services::Deployer => &[ServiceName::Deployer],
        };
        let data_dir = self.config.data_dir();
        let mut server = Server::start(names, self.config).await?;
        context.print(&json!({"url": server.url, "adminPassword": server.generated_password}), || {
            let admin =
                (server.generated_password.iter()).map(|password| first_admin::announce(&data_dir, password) + "\n");
            let dashboard = match names[0] {
                ServiceName::Gateway => format!("\nThe dashboard is at {0}/ and Swagger UI at {0}/docs/", server.url),
                _ => String::new(),
            };
            format!("{}The {} is listening on {}{dashboard}", admin.collect::<String>(), names[0], server.url)
        })?;
        let outcome = tokio::select! {
            () = stop => Ok(ExitCode::SUCCESS),
            error = server.broken() => Err(error),
        };
        tracing::info!("stopping");
        server.stop().await;
        outcome
    }
}

/// Catches the signals that ask a process to stop, from now on. The future ends at the first.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
