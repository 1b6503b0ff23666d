//! Previews: a plan held against the live cloud.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use client::{Client, planner};
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Sealed, Table};
use shared_models::{OwnedObject, OwnerId, Page, PlanId, Preview, PreviewId, PreviewRequest, ProvisionId};
use utoipa::IntoParams;

pub use super::look::PreviewResult;
use super::look::{Asked, compute_preview};
use super::software::{self, Setup};
use crate::app::App;
use crate::decide::Adoptions;
use crate::store::provisions::{PROVISIONS, Plan, Provision};

pub const PREVIEWS: Table = Table::new("previews", "preview");

#[derive(sqlx::FromRow)]
pub struct Row {
    #[sqlx(flatten)]
    pub object: OwnedObject<PreviewId>,
    name: String,
    pub plan_id: PlanId,
    pub provision_id: Option<ProvisionId>,
    pub revision: i32,
    document: Sealed,
}

impl Row {
    pub fn findings(&self, core: &Core) -> Result<PreviewResult> {
        Ok(core.sealer.open(&self.document)?)
    }

    fn open(self, core: &Core) -> Result<Preview> {
        let PreviewResult {
            changes, unchanged, shortfalls, warnings, software, suggested_moves, changed_outputs, ..
        } = self.findings(core)?;
        let Self { object, name, plan_id, provision_id, .. } = self;
        Ok(Preview {
            object,
            name,
            plan_id,
            provision_id,
            changes,
            unchanged,
            shortfalls,
            warnings,
            software,
            suggested_moves,
            changed_outputs,
        })
    }
}

/// One of an owner's plans, from the planner.
pub async fn fetch_plan(core: &Core, caller: &Caller, owner: OwnerId, id: PlanId) -> Result<Plan> {
    let plan: Plan = core.peers(owner, caller.actor()).call(planner::whole_plan(id)).await?;
    if plan.topology.format > topology::FORMAT {
        return Err(Problem::conflict("this plan was made by a newer Runnel than the provisioner is"));
    }
    Ok(plan)
}

/// The provision that a plan names, if it exists.
pub async fn provision_for(core: &Core, owner: OwnerId, plan: &Plan) -> Result<Option<Provision>> {
    match PROVISIONS.named::<Provision>(&core.db, owner, &plan.name).await? {
        Some(provision) if provision.cloud_id.is_none() => Err(provision.has_no_plan()),
        provision => Ok(provision),
    }
}

/// Preview a plan
///
/// Reads the live cloud and says what applying the plan would change. Nothing is changed.
#[utoipa::path(post, path = "/v1/previews", request_body = PreviewRequest,
    responses((status = CREATED, description = "What would change", body = Preview)))]
pub async fn create_preview(
    State(app): State<App>,
    caller: Caller,
    Json(request): Json<PreviewRequest>,
) -> Result<Response> {
    let (core, owner) = (&app.core, caller.acting_owner()?);
    let plan = fetch_plan(core, &caller, owner, request.plan_id).await?;
    let provision = provision_for(core, owner, &plan).await?;
    let adoptions = Adoptions { ids: request.adopt, secrets: request.adopt_secrets, take_over: request.take_over };
    let asked = Asked { adoptions, replace: request.replace, moves: request.moves, ..Asked::default() };
    let mut findings = compute_preview(&app, owner, provision.as_ref(), &plan, asked).await?;
    findings.setup = Setup { script_id: request.script_id, key_pair_ids: request.key_pair_ids };
    software::preview(core, owner, provision.as_ref(), &plan, &mut findings).await?;
    let mut tx = core.db.begin().await?;
    let row: Row = sqlx::query_as(
        "INSERT INTO previews (id, owner_id, name, plan_id, provision_id, revision, document)
         VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *",
    )
    .bind(PreviewId::generate())
    .bind(owner)
    .bind(&plan.name)
    .bind(plan.id)
    .bind(provision.as_ref().map(Provision::id))
    .bind(provision.as_ref().map_or(0, |provision| provision.revision))
    .bind(core.sealer.seal(&findings)?)
    .fetch_one(&mut *tx)
    .await?;
    caller.commit(tx, StatusCode::CREATED, &row.open(core)?).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct PreviewFilter {
    /// Only previews of this plan.
    plan_id: Option<PlanId>,
}

/// List previews
#[utoipa::path(get, path = "/v1/previews", params(ListQuery, PreviewFilter),
    responses((status = OK, description = "One page, the newest first", body = Page<Preview>)))]
pub async fn list_previews(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
    Query(filter): Query<PreviewFilter>,
) -> Result<Json<Page<Preview>>> {
    let page = PREVIEWS.list_where::<Row>(&core.db, &caller, &query, |sql| {
        if let Some(plan) = filter.plan_id {
            sql.push(" AND plan_id = ").push_bind(plan);
        }
    });
    Ok(Json(page.await?.try_map(|row| row.open(&core))?))
}

/// Read a preview
#[utoipa::path(get, path = "/v1/previews/{id}", params(("id" = PreviewId, Path)),
    responses((status = OK, description = "The preview", body = Preview)))]
pub async fn get_preview(State(core): State<Core>, caller: Caller, Path(id): Path<PreviewId>) -> Result<Json<Preview>> {
    Ok(Json(PREVIEWS.get::<Row>(&core.db, &caller, id, Access::Read).await?.open(&core)?))
}

/// Delete a preview
#[utoipa::path(delete, path = "/v1/previews/{id}", params(("id" = PreviewId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete_preview(State(core): State<Core>, caller: Caller, Path(id): Path<PreviewId>) -> Result<StatusCode> {
    PREVIEWS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Deletes old previews. An apply has its own copy of what was approved.
pub async fn prune_previews(core: Core) {
    let old = "DELETE FROM previews WHERE id IN (
                   SELECT id FROM previews WHERE created_at < now() - make_interval(days => $1)
                   LIMIT 100 FOR UPDATE SKIP LOCKED)";
    core.prune_hourly(vec![(old, core.config.keep_plans_days)]).await;
}
