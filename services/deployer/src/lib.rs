//! Playbooks and deployments: the only user of SSH.

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
}

/// The deployer's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The deployer, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    Ok(Service::new(ServiceName::Deployer, routes().with_state(core)))
}
