//! Runnel's one address: accounts, operations and routing.

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
}

/// The gateway's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The gateway, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    Ok(Service::new(ServiceName::Gateway, routes().with_state(core)))
}
