//! Templates, price lists and plans.

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
}

/// The planner's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The planner, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    Ok(Service::new(ServiceName::Planner, routes().with_state(core)))
}
