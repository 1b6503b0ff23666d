//! Templates, price lists and plans. The planner never sees a cloud secret, and never writes to a cloud.
//!
//! The handlers gather what a plan depends on and store the result; every decision is made in `planning`.

mod examples;
mod gather;
mod inputs;
mod outlines;
mod parameters;
mod planning;
mod plans;
pub mod price_file;
mod price_lists;
mod request;
mod schedules;
mod templates;
mod work;

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

fn routes() -> OpenApiRouter<Core> {
    templates::routes()
        .merge(plans::routes())
        .merge(inputs::routes())
        .merge(outlines::routes())
        .merge(price_lists::routes())
        .merge(schedules::routes())
        .merge(examples::routes())
}

/// The planner's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The planner, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    Ok(Service::new(ServiceName::Planner, routes().with_state(core.clone())).task(plans::prune(core)))
}
