//! Playbooks and deployments: the only user of SSH.
//!
//! A route stores a [`task::Task`] with its operation. The [`job`] runs it as a [`run::Run`], which records each step
//! on each machine before and after it happens. [`standing`] knows what the machines should have.

mod ansible;
mod cluster;
mod forecast;
mod job;
mod lifecycle;
mod mask;
mod routes;
mod run;
mod script;
mod software;
mod ssh;
mod standing;
mod store;
mod sysbench;
mod task;
#[cfg(test)]
mod testing;

use service::{Core, Service, ServiceName};
use sha2::{Digest, Sha256};
use utoipa::openapi::OpenApi;

/// The deployer's routes, described.
pub fn openapi() -> OpenApi {
    routes::all().into_openapi()
}

/// The deployer, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    if core.config.unconfined_playbooks {
        tracing::warn!("playbooks run unconfined: every user can read this server's files and use its network");
    }
    let service = Service::new(ServiceName::Deployer, routes::all().with_state(core.clone()));
    Ok(service.task(standing::report::keep_current(core)).handler(job::Deployments::default()))
}

/// A short text that differs whenever `value` does.
fn digest(value: &impl serde::Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::json!(value).to_string())[..16])
}
