//! `/v1/foreign-credentials`: credentials for providers that Runnel does not drive. DRIP's clients store them, and
//! attach to them the keys of machines that they then register.

use axum::{extract::State, http::StatusCode, response::Response};
use service::{Access, Caller, Core, Json, ListQuery, Path, Query, Result, Table, check_name};
use shared_models::{CloudId, ForeignCredentials, ForeignCredentialsRequest, ForeignCredentialsUpdate, Page};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{app::App, labels};

const FOREIGN: Table = Table::new("foreign_credentials", "foreign credential");

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(create_foreign_credentials, list_foreign_credentials)).routes(routes!(
        get_foreign_credentials,
        update_foreign_credentials,
        delete_foreign_credentials
    ))
}

/// Store another provider's credentials
///
/// Only OpenStack is driven, so they are never tried or used. No route returns their secrets.
#[utoipa::path(post, path = "/v1/foreign-credentials", request_body = ForeignCredentialsRequest,
    responses((status = CREATED, description = "The credentials, without secrets", body = ForeignCredentials)))]
async fn create_foreign_credentials(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ForeignCredentialsRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let ForeignCredentialsRequest { name, provider, labels, secrets } = request;
    check_name(&name).and(check_name(&provider))?;
    let insert = "INSERT INTO foreign_credentials (id, owner_id, name, provider, labels, secrets)
                  VALUES ($1, $2, $3, $4, $5, $6) RETURNING *";
    let insert = sqlx::query_as(insert).bind(CloudId::generate()).bind(owner).bind(&name).bind(provider);
    let insert = insert.bind(labels::checked(labels)?).bind(core.sealer.seal(&secrets)?);
    let mut tx = core.db.begin().await?;
    let stored: ForeignCredentials =
        insert.fetch_one(&mut *tx).await.map_err(|error| FOREIGN.name_taken(&name, error))?;
    caller.commit(tx, StatusCode::CREATED, &stored).await
}

/// List other providers' credentials
#[utoipa::path(get, path = "/v1/foreign-credentials", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<ForeignCredentials>)))]
async fn list_foreign_credentials(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<ForeignCredentials>>> {
    FOREIGN.list(&core.db, &caller, &query).await.map(Json)
}

/// Read another provider's credentials
#[utoipa::path(get, path = "/v1/foreign-credentials/{id}", params(("id" = CloudId, Path)),
    responses((status = OK, description = "The credentials, without secrets", body = ForeignCredentials)))]
async fn get_foreign_credentials(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
) -> Result<Json<ForeignCredentials>> {
    FOREIGN.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Add labels to another provider's credentials
#[utoipa::path(patch, path = "/v1/foreign-credentials/{id}", params(("id" = CloudId, Path)),
    request_body = ForeignCredentialsUpdate,
    responses((status = OK, description = "The credentials, without secrets", body = ForeignCredentials)))]
async fn update_foreign_credentials(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
    Json(update): Json<ForeignCredentialsUpdate>,
) -> Result<Json<ForeignCredentials>> {
    let mut tx = core.db.begin().await?;
    let mut stored: ForeignCredentials = FOREIGN.lock(&mut tx, &caller, id).await?;
    stored.labels.extend(update.labels);
    let update =
        sqlx::query_as("UPDATE foreign_credentials SET labels = $2, updated_at = now() WHERE id = $1 RETURNING *");
    let updated = update.bind(id).bind(labels::checked(stored.labels)?).fetch_one(&mut *tx).await?;
    tx.commit().await?;
    Ok(Json(updated))
}

/// Delete another provider's credentials
#[utoipa::path(delete, path = "/v1/foreign-credentials/{id}", params(("id" = CloudId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_foreign_credentials(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
) -> Result<StatusCode> {
    FOREIGN.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
