//! `/v1/offerings`.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Access, Caller, Core, Json, ListQuery, Path, Precondition, Problem, Query, Result};
use shared_models::{Offering, OfferingId, OfferingRequest, OfferingSetup, OfferingUpdate, OwnerId, Page};
use sqlx::PgConnection;
use sqlx::types::Json as Jsonb;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::publish::{self, Version};
use super::store::{OFFERINGS, OfferingRow, require_launcher};
use crate::accounts::teams::visible_owners;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(create_offering, list_offerings)).routes(routes!(
        get_offering,
        replace_offering,
        update_offering,
        delete_offering
    ))
}

/// Whose offerings or launches a list has.
pub fn listed_owners(caller: &Caller, query: &ListQuery) -> Option<Vec<OwnerId>> {
    if query.all { visible_owners(caller) } else { Some(vec![caller.named_owner()]) }
}

fn describe(caller: &Caller, row: OfferingRow) -> Offering {
    let (owner, yours) = (row.object.owner, row.held_by(caller.actor()));
    let OfferingRow { object, name, team, cloud_id, version, description, limits, open, summary, holders } = row;
    let setup = OfferingSetup {
        cloud_id,
        parameters: summary.parameters,
        deployments: summary.deployments,
        reveal: summary.reveal,
        warnings: summary.warnings,
    };
    Offering {
        object,
        name,
        team,
        description,
        version: version.unsigned_abs(),
        open,
        limits,
        questions: summary.questions,
        cost: summary.cost,
        launches: holders.len().try_into().unwrap_or(u32::MAX),
        your_launches: yours.try_into().unwrap_or(u32::MAX),
        may_launch: require_launcher(caller, owner).is_ok(),
        setup: caller.may(owner, Access::Act).then_some(setup),
    }
}

/// Stores the version that the offering's row has just been given the number of.
async fn add_version(
    core: &Core,
    tx: &mut PgConnection,
    owner: OwnerId,
    id: OfferingId,
    version: &Version,
) -> Result<OfferingRow> {
    let insert = "INSERT INTO offering_versions (offering_id, number, summary, definition)
                  SELECT id, version, $2, $3 FROM offerings WHERE id = $1";
    let definition = core.sealer.seal(&version.definition)?;
    sqlx::query(insert).bind(id).bind(Jsonb(&version.summary)).bind(definition).execute(&mut *tx).await?;
    OFFERINGS.owned_by(tx, owner, id).await
}

/// Publish an offering
///
/// For the team in `Runnel-Team`. The template is planned first, and one that cannot be is a 422 with `diagnostics`.
#[utoipa::path(post, path = "/v1/offerings", request_body = OfferingRequest,
    responses((status = CREATED, description = "The offering", body = Offering)))]
async fn create_offering(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<OfferingRequest>,
) -> Result<Response> {
    let (owner, id) = (caller.named_owner(), OfferingId::generate());
    caller.require(owner, Access::Act)?;
    let (name, limits) = (request.name.clone(), request.limits.unwrap_or_default());
    let version = publish::prepare(&core, &caller, owner, request).await?;
    let mut tx = core.db.begin().await?;
    sqlx::query("INSERT INTO offerings (id, owner_id, name, cloud_id, version, description, limits) VALUES ($1, $2, $3, $4, 1, $5, $6)")
        .bind(id)
        .bind(owner)
        .bind(&name)
        .bind(version.cloud)
        .bind(&version.description)
        .bind(Jsonb(limits))
        .execute(&mut *tx)
        .await
        .map_err(|error| OFFERINGS.name_taken(&name, error))?;
    let row = add_version(&core, &mut tx, owner, id, &version).await?;
    caller.commit(tx, StatusCode::CREATED, &describe(&caller, row)).await
}

/// List offerings
///
/// With `all`, those of every team that you are in, in whatever role.
#[utoipa::path(get, path = "/v1/offerings", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<Offering>)))]
async fn list_offerings(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Offering>>> {
    let page = OFFERINGS.list_among(&core.db, listed_owners(&caller, &query), &query, |_| {}).await?;
    Ok(Json(page.map(|row| describe(&caller, row))))
}

/// Read an offering
#[utoipa::path(get, path = "/v1/offerings/{id}", params(("id" = OfferingId, Path)),
    responses((status = OK, description = "The offering", body = Offering)))]
async fn get_offering(State(core): State<Core>, caller: Caller, Path(id): Path<OfferingId>) -> Result<Json<Offering>> {
    Ok(Json(describe(&caller, OfferingRow::find(&core, &caller, id).await?)))
}

/// Publish an offering's next version
///
/// Launches keep the version that they have until they are updated. The cloud can change only while there are none.
#[utoipa::path(put, path = "/v1/offerings/{id}", params(("id" = OfferingId, Path), Precondition),
    request_body = OfferingRequest, responses((status = OK, description = "The offering", body = Offering)))]
async fn replace_offering(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<OfferingId>,
    Query(precondition): Query<Precondition>,
    Json(request): Json<OfferingRequest>,
) -> Result<Json<Offering>> {
    let old = OfferingRow::find_to_change(&core, &caller, id).await?;
    if request.name != old.name {
        return Err(Problem::invalid(format!("this offering is named {}, and cannot be renamed", old.name)));
    }
    let (owner, limits) = (old.object.owner, request.limits);
    let version = publish::prepare(&core, &caller, owner, request).await?;
    let mut tx = core.db.begin().await?;
    let now = lock(&mut tx, owner, id).await?;
    precondition.check("offering", now.object.updated_at)?;
    if version.cloud != now.cloud_id && !now.holders.is_empty() {
        return Err(Problem::conflict(format!("{} has launches, which cannot move to another cloud", now.name)));
    }
    let update = "UPDATE offerings SET version = version + 1, cloud_id = $2, description = $3,
                  limits = coalesce($4, limits), updated_at = now() WHERE id = $1";
    sqlx::query(update)
        .bind(id)
        .bind(version.cloud)
        .bind(&version.description)
        .bind(limits.map(Jsonb))
        .execute(&mut *tx)
        .await?;
    let row = add_version(&core, &mut tx, owner, id, &version).await?;
    tx.commit().await?;
    Ok(Json(describe(&caller, row)))
}

/// The offering, once every earlier launch of it has been stored. It is read after the lock has been had, since a
/// statement that waits for one does not see the rows that came meanwhile.
pub async fn lock(tx: &mut PgConnection, owner: OwnerId, id: OfferingId) -> Result<OfferingRow> {
    sqlx::query("SELECT FROM offerings WHERE id = $1 FOR NO KEY UPDATE").bind(id).execute(&mut *tx).await?;
    OFFERINGS.owned_by(tx, owner, id).await
}

/// Change an offering's limits, or close it
///
/// Launches that exist keep their time of expiry, and what happens then, until they are extended.
#[utoipa::path(patch, path = "/v1/offerings/{id}", params(("id" = OfferingId, Path)), request_body = OfferingUpdate,
    responses((status = OK, description = "The offering", body = Offering)))]
async fn update_offering(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<OfferingId>,
    Json(change): Json<OfferingUpdate>,
) -> Result<Json<Offering>> {
    OfferingRow::find_to_change(&core, &caller, id).await?;
    change.limits.as_ref().map(publish::check_limits).transpose()?;
    let update = "UPDATE offerings SET description = coalesce($2, description), limits = coalesce($3, limits),
                  open = coalesce($4, open), updated_at = now() WHERE id = $1";
    sqlx::query(update)
        .bind(id)
        .bind(change.description)
        .bind(change.limits.map(Jsonb))
        .bind(change.open)
        .execute(&core.db)
        .await?;
    Ok(Json(describe(&caller, OfferingRow::find(&core, &caller, id).await?)))
}

/// Delete an offering
///
/// One that has launches is a 409.
#[utoipa::path(delete, path = "/v1/offerings/{id}", params(("id" = OfferingId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_offering(State(core): State<Core>, caller: Caller, Path(id): Path<OfferingId>) -> Result<StatusCode> {
    OfferingRow::find_to_change(&core, &caller, id).await?;
    let failed = "DELETE FROM launches WHERE offering_id = $1 AND provision_id IS NULL AND failure IS NOT NULL";
    sqlx::query(failed).bind(id).execute(&core.db).await?;
    OFFERINGS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
