//! Credentials, key pairs and provisions: the only caller of OpenStack.

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
}

/// The provisioner's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The provisioner, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    Ok(Service::new(ServiceName::Provisioner, routes().with_state(core)))
}
