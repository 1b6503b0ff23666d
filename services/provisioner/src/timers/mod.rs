//! Expiry and hours.

mod clock;
mod hours;
mod routes;

use shared_models::ProvisionId;
use sqlx::PgConnection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::clock::forever;
use crate::app::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(routes::set_expiry, routes::delete_expiry))
        .routes(routes!(routes::set_hours, routes::delete_hours))
}

pub async fn clear_expiry(tx: &mut PgConnection, provision: ProvisionId) -> sqlx::Result<()> {
    let update = "UPDATE provisions SET expires_at = NULL, expiry_notice_at = NULL, expired = false, updated_at = now()
                  WHERE id = $1";
    sqlx::query(update).bind(provision).execute(tx).await.map(drop)
}
