//! `/v1/credentials`.

use axum::{extract::State, http::StatusCode, response::Response};
use service::{
    Access, Caller, Core, Internal, Json, ListQuery, Path, Precondition, Problem, Query, Result, check_name,
};
use shared_models::{Catalog, CloudCredentials, CloudId, CloudRequest, CloudUpdate, Page};
use sqlx::types::Json as Jsonb;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    CLOUDS, Reach, Row, check, cloud_problem, import, site,
    trade::{Accepted, Trade},
    trial,
};
use crate::{app::App, catalog, labels, store::tombstones};

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_credentials, list_credentials))
        .routes(routes!(get_credentials, update_credentials, delete_credentials))
        .routes(routes!(get_catalog))
        .routes(routes!(check::check_cloud))
        .routes(routes!(get_planning_catalog))
}

/// Store a cloud's credentials
///
/// They are tried first, and stored only if the cloud accepts them. A federated login, or one with a one-time
/// passcode, is traded for an application credential.
#[utoipa::path(post, path = "/v1/credentials", tag = "clouds", request_body = CloudRequest,
    responses((status = CREATED, description = "The cloud, without secrets", body = CloudCredentials)))]
async fn create_credentials(
    State(app): State<App>,
    caller: Caller,
    Json(request): Json<CloudRequest>,
) -> Result<Response> {
    let (core, owner) = (&app.core, caller.acting_owner()?);
    let CloudRequest { name, login, file, site, labels } = request;
    check_name(&name)?;
    let labels = labels::checked(labels)?;
    let given = import::login(login, file).await?;
    let (mut login, mut warnings) =
        given.ok_or_else(|| Problem::invalid("give the credentials as `login` or `file`"))?;
    let jump_key = site::check(core, owner, &site).await?;
    let reach = Reach { login: login.clone(), proxy: site.proxy.clone() };
    let client = app.connections.connect(owner, reach).await?.client;
    let identity = trial::log_in(&client).await?;
    trial::pin(&mut login, &identity);
    let reach = Reach { login, proxy: site.proxy.clone() };
    let accepted = Accepted { owner, name: &name, reach, client: &client, identity: &identity };
    let trade = Trade::attempt(&app.connections, accepted).await?;
    warnings.extend(trade.warning.clone());
    warnings.extend(trial::warnings(&client, &trade.login, &site).await);
    let login = trade.login.clone();

    let mut tx = core.db.begin().await?;
    let inserted = sqlx::query_as::<_, Row>(
        "INSERT INTO clouds (id, owner_id, name, auth_url, project_id, region, project_name, user_name, access, site,
                             jump_key_pair_id, warnings, labels)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING *",
    )
    .bind(CloudId::generate())
    .bind(owner)
    .bind(&name)
    .bind(identity.auth_url)
    .bind(identity.project_id)
    .bind(identity.region)
    .bind(identity.project_name)
    .bind(identity.user_name)
    .bind(core.sealer.seal(&Reach { login, proxy: site.proxy.clone() })?)
    .bind(Jsonb(site::masked(site)))
    .bind(jump_key)
    .bind(warnings)
    .bind(labels)
    .fetch_one(&mut *tx)
    .await;
    let row = match inserted {
        Ok(row) => row,
        Err(error) => {
            // No connection to the database is held during a call to a cloud.
            drop(tx);
            trade.undo().await;
            return Err(CLOUDS.name_taken(&name, error));
        }
    };
    caller.commit(tx, StatusCode::CREATED, &row.describe(core)?).await
}

/// Change site settings, or rotate credentials
///
/// New credentials are tried first, and must be for the same cloud, project and region.
#[utoipa::path(patch, path = "/v1/credentials/{id}", tag = "clouds", params(("id" = CloudId, Path), Precondition),
    request_body = CloudUpdate,
    responses((status = OK, description = "The cloud, without secrets", body = CloudCredentials)))]
async fn update_credentials(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<CloudId>,
    Query(precondition): Query<Precondition>,
    Json(update): Json<CloudUpdate>,
) -> Result<Json<CloudCredentials>> {
    let core = &app.core;
    let mut row: Row = CLOUDS.get(&core.db, &caller, id, Access::Act).await?;
    precondition.check("cloud", row.object.updated_at)?;
    let stored = row.reach(core)?;
    let labels = labels::checked(row.labels.0.clone().into_iter().chain(update.labels).collect())?;
    let site = row.site.patched(&update.site.unwrap_or_default());
    let mut site = site.map_err(|reason| Problem::invalid(format!("wrong site settings: {reason}")))?;
    if site.proxy == row.site.proxy {
        // What was shown, and perhaps sent back, has its password masked.
        site.proxy.clone_from(&stored.proxy);
    }
    let jump_key = site::check(core, row.object.owner, &site).await?;
    let given = import::login(update.login, update.file).await?;
    let rotates = given.is_some();
    let (mut login, mut warnings) = given.unwrap_or_else(|| (stored.login.clone(), Vec::new()));
    login.region = login.region.or(stored.login.region);

    let (connection, trade) = if rotates || site.proxy != stored.proxy {
        let reach = Reach { login: login.clone(), proxy: site.proxy.clone() };
        let connection = app.connections.connect(row.object.owner, reach).await?;
        let identity = trial::log_in(&connection.client).await?;
        trial::ensure_same_place(&row, &identity)?;
        trial::pin(&mut login, &identity);
        let trade = if rotates {
            let (owner, reach) = (row.object.owner, Reach { login, proxy: site.proxy.clone() });
            let accepted = Accepted { owner, name: &row.name, reach, client: &connection.client, identity: &identity };
            Trade::attempt(&app.connections, accepted).await?
        } else {
            Trade::none(login)
        };
        (row.project_name, row.user_name) = (identity.project_name, identity.user_name);
        (connection, trade)
    } else {
        (app.connections.cached(&row).await?, Trade::none(login))
    };
    warnings.extend(trade.warning.clone());
    warnings.extend(trial::warnings(&connection.client, &trade.login, &site).await);
    let login = trade.login.clone();

    // The trial is too slow to hold a lock over, so a change that came in meanwhile is detected instead.
    let row: Option<Row> = sqlx::query_as(
        "UPDATE clouds SET project_name = $3, user_name = $4, access = $5, site = $6, jump_key_pair_id = $7,
                           warnings = $8, labels = $9, revision = revision + 1, updated_at = now()
         WHERE id = $1 AND revision = $2 RETURNING *",
    )
    .bind(id)
    .bind(row.revision)
    .bind(row.project_name)
    .bind(row.user_name)
    .bind(core.sealer.seal(&Reach { login, proxy: site.proxy.clone() })?)
    .bind(Jsonb(site::masked(site)))
    .bind(jump_key)
    .bind(warnings)
    .bind(labels)
    .fetch_optional(&core.db)
    .await?;
    let Some(row) = row else {
        trade.undo().await;
        return Err(Problem::conflict("the cloud was changed by another request meanwhile; try again"));
    };
    if !rotates {
        app.connections.keep(&row, connection).await;
    }
    Ok(Json(row.describe(core)?))
}

/// List clouds
#[utoipa::path(get, path = "/v1/credentials", tag = "clouds", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<CloudCredentials>)))]
async fn list_credentials(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<CloudCredentials>>> {
    let Page { items, next } = CLOUDS.list::<Row>(&core.db, &caller, &query).await?;
    Ok(Json(Page { items: items.into_iter().map(|row| row.describe(&core)).collect::<Result<_>>()?, next }))
}

/// Read a cloud
#[utoipa::path(get, path = "/v1/credentials/{id}", tag = "clouds", params(("id" = CloudId, Path)),
    responses((status = OK, description = "The cloud, without secrets", body = CloudCredentials)))]
async fn get_credentials(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
) -> Result<Json<CloudCredentials>> {
    Ok(Json(CLOUDS.get::<Row>(&core.db, &caller, id, Access::Read).await?.describe(&core)?))
}

/// Forget a cloud
///
/// Nothing in the cloud changes. A cloud that has provisions cannot be forgotten.
#[utoipa::path(delete, path = "/v1/credentials/{id}", tag = "clouds", params(("id" = CloudId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_credentials(State(app): State<App>, caller: Caller, Path(id): Path<CloudId>) -> Result<StatusCode> {
    CLOUDS.get::<Row>(&app.core.db, &caller, id, Access::Act).await?;
    tombstones::abandon(&app.core, id, app.settings.tombstone_lifetime).await?;
    CLOUDS.delete(&app.core.db, &caller, id).await?;
    app.connections.forget(id).await;
    Ok(StatusCode::NO_CONTENT)
}

/// Read what a cloud offers
///
/// This calls the cloud with the stored credentials, so it takes their owner or an operator of the owning team.
#[utoipa::path(get, path = "/v1/credentials/{id}/catalog", tag = "clouds", params(("id" = CloudId, Path)),
    responses((status = OK, description = "Flavors, images, zones, networks and quotas", body = Catalog)))]
async fn get_catalog(State(app): State<App>, caller: Caller, Path(id): Path<CloudId>) -> Result<Json<Catalog>> {
    read_catalog(&app, &caller, id, |_| true).await
}

/// Only the compute quotas steer a plan, and Neutron is slow to count.
#[utoipa::path(get, path = "/internal/credentials/{id}/catalog", params(("id" = CloudId, Path)))]
async fn get_planning_catalog(
    State(app): State<App>,
    Internal(caller): Internal,
    Path(id): Path<CloudId>,
) -> Result<Json<Catalog>> {
    read_catalog(&app, &caller, id, catalog::is_compute_quota).await
}

async fn read_catalog(app: &App, caller: &Caller, id: CloudId, wants_quota: fn(&str) -> bool) -> Result<Json<Catalog>> {
    let row: Row = CLOUDS.get(&app.core.db, caller, id, Access::Act).await?;
    let client = app.connections.cached(&row).await?.client;
    catalog::read(&client, row.site.0, wants_quota).await.map(Json).map_err(|error| cloud_problem(&row.name, &error))
}
