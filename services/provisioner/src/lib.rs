//! Credentials, key pairs and provisions: the only caller of OpenStack.

mod addresses;
mod admission;
mod api;
mod app;
mod callbacks;
mod catalog;
mod cloud;
mod credentials;
mod decide;
mod drift_notice;
mod engine;
mod facts;
mod fault;
mod forecast;
mod health;
mod history;
mod json;
mod keys;
mod kinds;
mod labels;
mod ledger;
mod marker;
mod once;
mod report;
mod scripts;
mod secrets;
mod stacks;
mod store;
mod timers;
mod usage;
mod values;
mod work;

use service::{Core, Service, ServiceName};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;
pub use crate::app::Settings;

fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .merge(credentials::routes())
        .merge(credentials::foreign::routes())
        .merge(keys::routes())
        .merge(scripts::routes())
        .merge(api::routes())
        .merge(timers::routes())
        .merge(callbacks::routes())
        .merge(stacks::routes())
        .merge(usage::routes())
        .merge(history::routes())
}

/// The provisioner's routes, described.
pub fn openapi() -> OpenApi {
    routes().into_openapi()
}

/// The provisioner, ready to run.
pub async fn start(core: Core) -> anyhow::Result<Service> {
    let settings = Settings::from(&core.config);
    Ok(with_settings(core, settings))
}

/// The provisioner with other timings than its configuration gives.
pub fn with_settings(core: Core, settings: Settings) -> Service {
    let app = App::new(core, settings);
    Service::new(ServiceName::Provisioner, routes().with_state(app.clone()))
        .task(engine::sweep::forever(app.clone()))
        .task(work::drift::on_schedule(app.clone()))
        .task(health::count_forever(app.core.db.clone()))
        .task(api::prune_previews(app.core.clone()))
        .task(timers::forever(app.clone()))
        .task(usage::watch_forever(app.clone()))
        .handler(app)
}
