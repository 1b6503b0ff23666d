//! The routes for objects that provisions have retained.

use axum::extract::State;
use axum::http::StatusCode;
use service::{Access, Caller, Core, Json, ListQuery, Path, Query, Result};
use shared_models::{Page, RetainedId, RetainedObject};

use crate::store::retained::RETAINED;

/// List retained objects
///
/// They are in the cloud, belong to no provision, and are billed. Adopting one takes it back.
#[utoipa::path(get, path = "/v1/retained", params(ListQuery),
    responses((status = OK, description = "One page, the newest first", body = Page<RetainedObject>)))]
pub async fn list_retained(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<RetainedObject>>> {
    Ok(Json(RETAINED.list(&core.db, &caller, &query).await?))
}

/// Read the record of a retained object
#[utoipa::path(get, path = "/v1/retained/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = OK, description = "The record", body = RetainedObject)))]
pub async fn get_retained(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<RetainedId>,
) -> Result<Json<RetainedObject>> {
    Ok(Json(RETAINED.get(&core.db, &caller, id, Access::Read).await?))
}

/// Delete the record of a retained object
///
/// The object itself stays in the cloud.
#[utoipa::path(delete, path = "/v1/retained/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete_retained(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<RetainedId>,
) -> Result<StatusCode> {
    RETAINED.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
