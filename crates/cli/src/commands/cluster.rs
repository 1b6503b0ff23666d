//! `runnel service` and `runnel kubeconfig`: a provision's running cluster.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use shared_models::{ClusterService, Kubeconfig, Page, ServiceLogs, ServiceScaleRequest};

use super::{ansible::write_private, deploy};
use crate::{api::Api, context::Context, view};

/// Look at and scale a Swarm's services
#[derive(clap::Subcommand)]
pub enum ServiceCommand {
    /// List the services, and where their replicas run
    List { provision: String },
    /// Print the end of a service's log
    Logs {
        provision: String,
        service: String,
        /// How many lines of each replica
        #[arg(long, default_value_t = 200)]
        tail: u16,
    },
    /// Change a service's number of replicas, and wait until they run
    Scale { provision: String, service: String, replicas: u32 },
}

async fn cluster(api: &Api, provision: &str) -> Result<String> {
    Ok(format!("/v1/clusters/{}", api.provision(provision).await?.object.id))
}

async fn service_path(api: &Api, provision: &str, service: &str) -> Result<String> {
    Ok(format!("{}/services/{}", cluster(api, provision).await?, utf8_percent_encode(service, NON_ALPHANUMERIC)))
}

impl ServiceCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::List { provision } => {
                let page: Page<ClusterService> =
                    api.get(&format!("{}/services", cluster(&api, &provision).await?)).await?;
                context.print(&page, || view::deployment::services(&page.items))
            }
            Self::Logs { provision, service, tail } => {
                let path = service_path(&api, &provision, &service).await? + "/logs";
                let logs: ServiceLogs = api.query(&path, &[("tail", &tail.to_string())]).await?;
                context.print(&logs, || logs.text.clone())
            }
            Self::Scale { provision, service, replicas } => {
                let path = service_path(&api, &provision, &service).await? + "/scale";
                deploy::follow(context, &api, api.post(&path, &ServiceScaleRequest { replicas }).await?).await
            }
        }
    }
}

/// Print a Kubernetes cluster's kubeconfig; the server logs this
#[derive(clap::Args)]
pub struct PrintKubeconfig {
    /// The provision's name
    provision: String,
    /// Write it to a file that only you can read, in place of all that the file holds
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl PrintKubeconfig {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let found: Kubeconfig = api.get(&format!("{}/kubeconfig", cluster(&api, &self.provision).await?)).await?;
        let Some(file) = self.output else { return context.print(&found, || found.kubeconfig.clone()) };
        write_private(&file, &found.kubeconfig)?;
        context.print(&serde_json::json!({"file": file}), || format!("Wrote {}.", file.display()))
    }
}
