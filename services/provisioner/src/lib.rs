//! Credentials, key pairs and provisions: the only caller of OpenStack.

mod app;
pub mod catalog;
pub mod credentials;
pub mod keys;
pub mod scripts;

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;

fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().merge(credentials::routes()).merge(keys::routes()).merge(scripts::routes())
}

/// The provisioner's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The provisioner, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    Ok(Service::new(ServiceName::Provisioner, routes().with_state(App::new(core))))
}
