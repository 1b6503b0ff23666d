//! A provision's standing deployments.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Access, Caller, Core, Json, Path, Problem, Result};
use shared_models::internal::Declaration;
use shared_models::{DeployResponse, DeploymentId, Operation, OperationKind, Page, ProvisionId, StandingDeployment};

use super::deployments::{deployable, ensure_idle};
use super::{owner_of, start_all};
use crate::standing::report::{self, Snapshot};
use crate::standing::{Assessed, Trigger, assess, declare};
use crate::store::DEPLOYMENTS;

/// List a provision's standing deployments
///
/// In the order in which a new machine gets them, each with its state on every machine that it is for.
#[utoipa::path(get, path = "/v1/provisions/{id}/software", params(("id" = ProvisionId, Path)),
    responses((status = 200, description = "All of them, in one page", body = Page<StandingDeployment>)))]
pub async fn list_standing_deployments(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<Page<StandingDeployment>>> {
    let snapshot = Snapshot::take(&core, owner_of(&core, &caller, id, Access::Read).await?, id).await?;
    let all = assess(&core, &mut *core.db.acquire().await?, &Declaration::from(&snapshot.access)).await?;
    Ok(Json(Page { items: all.iter().map(Assessed::shown).collect(), next: None }))
}

/// Run whatever is stale, failed or missing
///
/// The operation is a `settle`, with a deployment for each standing one that is behind. It stops at the first failure.
#[utoipa::path(post, path = "/v1/provisions/{id}/software", params(("id" = ProvisionId, Path)), responses(
    (status = 202, description = "The operation that runs them", body = Operation),
    (status = 204, description = "Every machine has what it should")))]
pub async fn update_software(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Response> {
    let provision = deployable(&core, &caller, id).await?;
    let snapshot = Snapshot::take(&core, provision.object.owner, id).await?;
    let mut tx = core.db.begin().await?;
    report::lock(&mut tx, id).await?;
    let unfinished = "SELECT operation_id FROM deployments
                      WHERE provision_id = $1 AND finished_at IS NULL AND (pending OR series <> id::text) LIMIT 1";
    let operation = sqlx::query_scalar(unfinished).bind(id).fetch_optional(&mut *tx).await?;
    ensure_idle(&format!("the software of {}", provision.name), operation)?;
    let all = report::refresh(&core, &mut tx, &snapshot).await?;
    let work = Vec::from_iter(all.iter().filter_map(|assessed| assessed.run_for(Trigger::Request)));
    start_all(&core, tx, &caller, OperationKind::Settle, &provision, &work).await
}

/// Remove a standing deployment
///
/// No machine gets it, or an earlier one of its name, from now on. Its results stay, and nothing is undone on any
/// machine.
#[utoipa::path(delete, path = "/v1/deployments/{id}/standing", params(("id" = DeploymentId, Path)),
    responses((status = 204, description = "It no longer stands")))]
pub async fn remove_standing_deployment(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<DeploymentId>,
) -> Result<StatusCode> {
    let DeployResponse { object, provision_id, kind, name, .. } =
        DEPLOYMENTS.get(&core.db, &caller, id, Access::Act).await?;
    let snapshot = Snapshot::take(&core, object.owner, provision_id).await.ok();
    let mut tx = core.db.begin().await?;
    report::lock(&mut tx, provision_id).await?;
    let stands = "SELECT EXISTS (SELECT FROM deployments WHERE id = $1 AND (standing OR pending))";
    if !sqlx::query_scalar::<_, bool>(stands).bind(id).fetch_one(&mut *tx).await? {
        return Err(Problem::conflict(format!("this run of {name} is not a standing deployment")));
    }
    let unfinished = "SELECT operation_id FROM deployments
                      WHERE (provision_id, kind, name) = ($1, $2, $3) AND finished_at IS NULL LIMIT 1";
    let unfinished = sqlx::query_scalar(unfinished).bind(provision_id).bind(kind).bind(&name);
    ensure_idle("this deployment", unfinished.fetch_optional(&mut *tx).await?)?;
    declare::withdraw(&mut tx, provision_id, kind, &name).await?;
    report::update(&core, &mut tx, provision_id, snapshot.as_ref()).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}
