//! `/v1/plans`, and how a plan is stored.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use service::{Access, Caller, Core, Internal, Json, ListQuery, Path, Problem, Query, Result, Sealed, Table};
use shared_models::internal::InternalPlan;
use shared_models::{CloudId, OwnedObject, OwnerId, Page, PlanId, PlanRequest, PlanResponse, PlanSummary, TemplateId};
use sqlx::FromRow;
use sqlx::types::Json as Jsonb;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::planning::choices::Choices;
use crate::planning::timing;
use crate::request::{self, Answer};
use crate::work::compute;

pub const PLANS: Table = Table::new("plans", "plan")
    .columns("id, owner_id, created_at, updated_at, name, template_id, cloud_id, previous_plan_id, summary");
const BRIEF_PLANS: Table = PLANS.columns(
    "id, owner_id, created_at, updated_at, name, template_id, cloud_id, previous_plan_id, \
     summary - '{resources,explanation,schedule}'::text[] AS summary",
);

#[derive(FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<PlanId>,
    name: String,
    template_id: Option<TemplateId>,
    cloud_id: CloudId,
    previous_plan_id: Option<PlanId>,
    summary: Jsonb<PlanSummary>,
}

impl From<Row> for PlanResponse {
    fn from(Row { object, name, template_id, cloud_id, previous_plan_id, summary }: Row) -> Self {
        Self { object, name, template_id, cloud_id, previous_plan_id, summary: summary.0 }
    }
}

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_plan, list_plans))
        .routes(routes!(get_plan, delete_plan))
        .routes(routes!(get_plan_gantt))
        .route("/internal/plans/{id}", axum::routing::get(internal_plan))
        .route("/internal/plans/{id}/parameters/{before}", axum::routing::get(crate::parameters::changed_parameters))
}

/// Plan a provision
///
/// Picks flavors, images and placement, and prices the result. Nothing in a cloud changes. A template that cannot be
/// planned is a 422 whose `diagnostics` list every mistake.
#[utoipa::path(post, path = "/v1/plans", tag = "plans", request_body = PlanRequest,
    responses((status = CREATED, body = PlanResponse, description = "The plan")))]
async fn create_plan(State(core): State<Core>, caller: Caller, Json(request): Json<PlanRequest>) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let Answer { request, planned, cloud_id, clouds, previous_plan_id } =
        request::answer(&core, &caller, owner, request).await?;
    let insert = sqlx::query_as(
        "INSERT INTO plans
             (id, owner_id, name, template_id, cloud_id, clouds, previous_plan_id, format, topology, request, memory, summary)
         VALUES ($1, $2, $3, $4, $5, $6, (SELECT id FROM plans WHERE id = $7), $8, $9, $10, $11, $12)
         RETURNING id, owner_id, created_at, updated_at",
    )
    .bind(PlanId::generate())
    .bind(owner)
    .bind(&request.name)
    .bind(request.template_id)
    .bind(cloud_id)
    .bind(Jsonb(&clouds))
    .bind(previous_plan_id)
    .bind(i64::from(planned.topology.format))
    .bind(core.sealer.seal(&planned.topology)?)
    .bind(core.sealer.seal(&request)?)
    .bind(Jsonb(&planned.choices))
    .bind(Jsonb(&planned.summary));
    let mut tx = core.db.begin().await?;
    let object = insert.fetch_one(&mut *tx).await?;
    let PlanRequest { name, template_id, .. } = request;
    let plan = PlanResponse { object, name, template_id, cloud_id, previous_plan_id, summary: planned.summary };
    caller.commit(tx, StatusCode::CREATED, &plan).await
}

/// List plans
///
/// Newest first, without their resources, explanations and schedules. `name` is the provision's.
#[utoipa::path(get, path = "/v1/plans", tag = "plans", params(ListQuery),
    responses((status = OK, body = Page<PlanResponse>, description = "A page of plans")))]
async fn list_plans(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<PlanResponse>>> {
    let Page { items, next } = BRIEF_PLANS.list::<Row>(&core.db, &caller, &query).await?;
    Ok(Json(Page { items: items.into_iter().map(Into::into).collect(), next }))
}

/// Get a plan
#[utoipa::path(get, path = "/v1/plans/{id}", tag = "plans", params(("id" = PlanId, Path)),
    responses((status = OK, body = PlanResponse, description = "The plan")))]
async fn get_plan(State(core): State<Core>, caller: Caller, Path(id): Path<PlanId>) -> Result<Json<PlanResponse>> {
    Ok(Json(PLANS.get::<Row>(&core.db, &caller, id, Access::Read).await?.into()))
}

/// Draw a plan's schedule
///
/// A plan has a schedule if its components have run times and a deadline.
#[utoipa::path(get, path = "/v1/plans/{id}/gantt", tag = "plans", params(("id" = PlanId, Path)),
    responses((status = OK, body = String, content_type = "image/svg+xml", description = "A Gantt chart")))]
async fn get_plan_gantt(State(core): State<Core>, caller: Caller, Path(id): Path<PlanId>) -> Result<Response> {
    let row: Row = PLANS.get(&core.db, &caller, id, Access::Read).await?;
    let schedule = row.summary.0.schedule;
    let schedule =
        schedule.ok_or_else(|| Problem::conflict("this plan has no schedule: that takes run times and a deadline"))?;
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], compute(caller.owner(), || timing::gantt(schedule)).await?)
        .into_response())
}

/// Delete a plan
///
/// One that a provision follows, or has in its history, is a 409.
#[utoipa::path(delete, path = "/v1/plans/{id}", tag = "plans", params(("id" = PlanId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_plan(State(core): State<Core>, caller: Caller, Path(id): Path<PlanId>) -> Result<StatusCode> {
    PLANS.delete(&core.db, &caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn internal_plan(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<PlanId>,
) -> Result<Json<InternalPlan>> {
    let stored = PLANS.columns("name, cloud_id, clouds, format, topology");
    let (name, cloud_id, Jsonb(clouds), format, topology): (_, _, Jsonb<BTreeMap<_, _>>, i32, Sealed) =
        stored.owned_by(&core.db, caller.owner(), id).await?;
    if i64::from(format) > topology::FORMAT.into() {
        return Err(Problem::conflict(format!("plan {id} was made by a later release of Runnel than this one")));
    }
    Ok(Json(InternalPlan { id, name, cloud_id, clouds, topology: core.sealer.open::<Value>(&topology)? }))
}

/// The choices of one of an owner's plans.
pub async fn choices(core: &Core, owner: OwnerId, id: PlanId) -> Result<Choices> {
    let (Jsonb(choices),) = PLANS.columns("memory").owned_by(&core.db, owner, id).await?;
    Ok(choices)
}

/// The request that one of an owner's plans was made from, and the cloud that it was made for.
pub async fn request(core: &Core, owner: OwnerId, id: PlanId) -> Result<(PlanRequest, CloudId)> {
    let (request, cloud): (Sealed, _) = PLANS.columns("request, cloud_id").owned_by(&core.db, owner, id).await?;
    Ok((core.sealer.open(&request)?, cloud))
}

/// Deletes old plans that nothing needs. An unfinished operation of the same name may be about to apply one.
pub async fn prune(core: Core) {
    let unused = "
        DELETE FROM plans WHERE id IN (
            SELECT id FROM plans p WHERE created_at < now() - make_interval(days => $1)
                AND NOT EXISTS (SELECT FROM revisions WHERE plan_id = p.id)
                AND NOT EXISTS (SELECT FROM previews WHERE plan_id = p.id AND created_at >= now() - make_interval(days => $1))
                AND NOT EXISTS (SELECT FROM operations WHERE (owner_id, name) = (p.owner_id, p.name) AND finished_at IS NULL)
            LIMIT 100 FOR UPDATE SKIP LOCKED)";
    core.prune_hourly(vec![(unused, core.config.keep_plans_days)]).await;
}
