//! Heat's API, and taking a stack over.

mod front;
mod import;
mod rollback;
mod store;
mod survey;

use axum::routing::get;
use axum::{Router, middleware};
use service::{Core, Handler, Job, Outcome, Service};
use shared_models::OperationKind;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(import::preview_import)).routes(routes!(import::create_import))
}

/// Adds Heat's API to the gateway, unless the operator has turned it off.
pub fn serve(gateway: Service, core: &Core) -> Service {
    if !core.config.heat_api {
        return gateway;
    }
    let api = heat_api::routes().route_layer(middleware::from_fn_with_state(core.clone(), front::admit));
    let discovery = ["/heat/{cloud}", "/heat/{cloud}/", "/heat/{cloud}/v1", "/heat/{cloud}/v1/"]
        .into_iter()
        .fold(Router::new(), |router, path| router.route(path, get(front::versions)));
    let routes = discovery.with_state(core.clone()).nest("/heat/{cloud}/v1/{project}", api);
    gateway.plain_routes(routes).task(store::prune(core.clone()))
}

/// Runs this module's operations: imports, and the rollbacks that Heat's clients ask for.
pub struct Imports;

#[service::async_trait]
impl Handler for Imports {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        match job.operation.kind {
            OperationKind::Rollback => rollback::run(job, job.input()?).await,
            _ => import::run(job, job.input()?).await,
        }
    }
}
