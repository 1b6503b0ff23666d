//! The ledger of what ran when, its totals, and allocations.
//!
//! Each write of a resource's row carries its [`Meter`]. The database opens and closes the spans of the ledger from that,
//! and keeps every change of prices, so a total is worked out from the two whenever it is asked for.

mod allocations;
mod bill;
mod meter;
mod report;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::meter::Meter;
use crate::app::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(report::get_usage))
        .routes(routes!(report::get_usage_csv))
        .routes(routes!(allocations::list_allocations))
        .routes(routes!(allocations::set_allocation, allocations::get_allocation, allocations::delete_allocation))
}

/// Meters rows that an earlier release wrote, and warns of allocations, for as long as the service runs.
pub async fn watch_forever(app: App) {
    loop {
        if let Err(fault) = meter::catch_up(&app.core).await {
            tracing::warn!(fault.message, "could not meter the resources of an earlier release");
        }
        if let Err(problem) = allocations::check_due(&app.core).await {
            tracing::warn!(problem.detail, "could not check an allocation");
        }
        tokio::time::sleep(app.settings.sweep_interval).await;
    }
}
