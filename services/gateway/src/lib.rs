//! Runnel's one address: accounts, operations, and the way to the other services.

pub mod drip;

mod accounts;
mod dashboard;
mod heat;
mod offerings;
mod operations;
mod proxy;
mod prune;
mod rollout;
mod services;
mod webhooks;
mod work;

use serde_json::Value;
use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub use self::accounts::{create_first_admin, reset_password};

fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .merge(accounts::routes())
        .merge(operations::routes())
        .merge(rollout::routes())
        .merge(heat::routes())
        .merge(offerings::routes())
        .merge(webhooks::routes())
}

/// The gateway's own routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The document of the whole API: the gateway's routes and those of the services behind it.
pub fn merged_document(behind: &[(ServiceName, OpenApi)]) -> Value {
    service::openapi::document("Runnel", [openapi()].into_iter().chain(behind.iter().map(|(_, api)| api.clone())))
}

/// The gateway, ready to run in front of the services whose routes `behind` describes.
pub async fn start(core: Core, behind: &[(ServiceName, OpenApi)]) -> anyhow::Result<Service> {
    let gateway = Service::new(ServiceName::Gateway, routes().with_state(core.clone()));
    Ok(heat::serve(drip::serve(gateway, &core), &core)
        .document("/openapi.json", merged_document(behind))
        .plain_routes(dashboard::routes())
        .plain_routes(proxy::routes(behind).with_state(core.clone()))
        .handler(work::Dispatcher)
        .task(webhooks::deliver_forever(core.clone()))
        .task(offerings::upkeep(core.clone()))
        .task(prune::hourly(core)))
}
