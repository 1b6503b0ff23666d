//! `runnel openapi`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use service::ServiceName;
use utoipa::openapi::OpenApi;

#[derive(Args)]
pub struct OpenapiArgs {
    /// Write a document for each service, and the merged one, into this directory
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
    pub fn run(self) -> anyhow::Result<()> {
        let behind = behind_gateway();
        let merged = gateway::merged_document(&behind);
        let Some(directory) = self.directory else {
            println!("{merged:#}");
            return Ok(());
        };
        std::fs::create_dir_all(&directory).with_context(|| format!("cannot make {}", directory.display()))?;
        let services = behind.into_iter().chain([(ServiceName::Gateway, gateway::openapi())]);
        let own =
            services.map(|(name, api)| (name.as_str(), service::openapi::document(&format!("Runnel {name}"), [api])));
        for (name, document) in own.chain([("runnel", merged)]) {
            let path = directory.join(format!("{name}.json"));
            std::fs::write(&path, format!("{document:#}\n"))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
