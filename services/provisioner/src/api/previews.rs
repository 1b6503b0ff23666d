//! Previews: a plan held against the live cloud.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Sealed, ServiceName, Table};
use shared_models::{
    Change, OwnedObject, OwnerId, Page, PlanId, Preview, PreviewId, PreviewRequest, ProvisionId, ProvisionState,
    Shortfall, SoftwarePreview,
};
use tokio_util::sync::CancellationToken;
use utoipa::IntoParams;

use super::software::{self, Setup};
use crate::app::App;
use crate::decide::{Adoptions, Decision, Options};
use crate::engine::{World, check_no_twin, shortfalls};
use crate::forecast::{Forecast, forecast};
use crate::kinds::driver;
use crate::report;
use crate::secrets::Secrets;
use crate::store;
use crate::store::provisions::{PROVISIONS, Plan, Provision};

pub const PREVIEWS: Table = Table::new("previews", "preview");

/// What a look at the cloud found.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    #[serde(flatten)]
    pub adoptions: Adoptions,
    pub changes: Vec<Change>,
    pub unchanged: usize,
    pub shortfalls: Vec<Shortfall>,
    pub warnings: Vec<String>,
    /// When the cloud was read, if it showed that applying would neither change nor report anything new.
    pub settled_at: Option<DateTime<Utc>>,
    #[serde(default)]
    pub setup: Setup,
    #[serde(default)]
    pub software: SoftwarePreview,
    /// What `software` is worked out from.
    #[serde(skip)]
    pub forecast: Forecast,
}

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
    pub fn findings(&self, core: &Core) -> Result<Findings> {
        Ok(core.sealer.open(&self.document)?)
    }

    fn open(self, core: &Core) -> Result<Preview> {
        let Findings { changes, unchanged, shortfalls, warnings, software, .. } = self.findings(core)?;
        let Self { object, name, plan_id, provision_id, .. } = self;
        Ok(Preview { object, name, plan_id, provision_id, changes, unchanged, shortfalls, warnings, software })
    }
}

/// One of an owner's plans, from the planner.
pub async fn fetch_plan(core: &Core, caller: &Caller, owner: OwnerId, id: PlanId) -> Result<Plan> {
    let plan: Plan =
        core.peer(ServiceName::Planner, owner, caller.actor()).get(&format!("/internal/plans/{id}")).await?;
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

/// Reads the cloud, and works out what applying the plan would do.
pub async fn look(
    app: &App,
    owner: OwnerId,
    provision: Option<&Provision>,
    plan: &Plan,
    adoptions: Adoptions,
) -> Result<Findings> {
    let began = store::now(&app.core).await?;
    let world = World::observe(app, owner, provision, plan, &CancellationToken::new()).await?;
    let options = Options { adoptions, ..Options::default() };
    let mut decision = world.decide(&options).await?;
    let ((shortfalls, unread), ()) =
        futures::try_join!(shortfalls(&world, &decision), check_no_twin(&world, &decision))?;
    decision.warnings.extend(unread);
    let settled_at = is_settled(&world, &decision).await?.then_some(began);
    let forecast = forecast(&world, &mut decision);
    let (changes, unchanged, warnings) = (decision.changes, decision.unchanged, decision.warnings);
    Ok(Findings {
        adoptions: options.adoptions,
        changes,
        unchanged,
        shortfalls,
        warnings,
        settled_at,
        setup: Setup::default(),
        software: SoftwarePreview::default(),
        forecast,
    })
}

/// Whether the provision is whole under this very plan, and the cloud and what is on record both agree with it.
async fn is_settled(world: &World<'_>, decision: &Decision) -> Result<bool> {
    let is_as_recorded = world.missing.gone.is_empty()
        && world.reclaimed.keys.is_empty()
        && !world.ledger.all().iter().any(|record| driver(record.kind).has_inherited_marker(&record.details.observed));
    // What is stored of a provision with secrets is masked, so it cannot be compared.
    let has_no_secrets = world.ledger.with_secrets(Secrets::is_empty);
    let is_quiet = decision.changes.is_empty() && decision.removals.is_empty() && is_as_recorded && has_no_secrets;
    let Some(provision) = world.provision.filter(|it| is_quiet && it.state == ProvisionState::Ready) else {
        return Ok(false);
    };
    let current = provision.current_plan(&world.app.core).await?;
    let is_same_plan = current.topology == world.plan.topology
        && (current.cloud_id, &current.clouds) == (world.plan.cloud_id, &world.plan.clouds);
    Ok(is_same_plan && report::is_up_to_date(world, provision))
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
    let mut findings = look(&app, owner, provision.as_ref(), &plan, adoptions).await?;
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
