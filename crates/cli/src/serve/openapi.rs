//! `runnel openapi`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;
use clap::Args;
use serde_json::json;
use service::ServiceName;
use utoipa::openapi::OpenApi;

use crate::context::Context;

#[derive(Args)]
pub struct OpenapiArgs {
    /// Write a document for each service, the merged one and the DRIP API's into this directory
    directory: Option<PathBuf>,
}

/// The routes of the services that the gateway passes requests to.
pub fn behind_gateway() -> [(ServiceName, OpenApi); 3] {
    [
        (ServiceName::Planner, planner::openapi()),
        (ServiceName::Provisioner, provisioner::openapi()),
        (ServiceName::Deployer, deployer::openapi()),
    ]
}

impl OpenapiArgs {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let behind = behind_gateway();
        let merged = gateway::merged_document(&behind);
        let Some(directory) = self.directory else {
            return context.print(&merged, || format!("{merged:#}"));
        };
        std::fs::create_dir_all(&directory).with_context(|| format!("cannot make {}", directory.display()))?;
        let services = behind.into_iter().chain([(ServiceName::Gateway, gateway::openapi())]);
        let own =
            services.map(|(name, api)| (name.as_str(), service::openapi::document(&format!("Runnel {name}"), [api])));
        for (name, document) in own.chain([("runnel", merged), ("drip", gateway::drip::document())]) {
            let path = directory.join(format!("{name}.json"));
            std::fs::write(&path, format!("{document:#}\n"))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        context.print(&json!({"directory": directory}), String::new)
    }
}
