//! What the provisioner asks for a preview, before it removes machines, and after it has applied a plan.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use service::{Access, Caller, Core, Internal, Json, Path, Result};
use shared_models::internal::{DrainRequest, ForecastRequest};
use shared_models::{Operation, OperationId, OperationKind, PlannedRun, ProvisionId};

use super::{access, owner_of, start_all};
use crate::software::software;
use crate::standing::Trigger;
use crate::standing::report::{self, Snapshot};
use crate::store::NewDeployment;
use crate::task::{Action, Task};
use crate::{cluster, lifecycle};

/// A machine that is leaving is not waited for at length: it may be leaving because it is dead.
const DRAIN_CONNECT_SECONDS: u64 = 10;

/// The answer to an earlier request of the same parent.
async fn repeated(core: &Core, caller: &Caller, kind: OperationKind, id: ProvisionId) -> Result<Option<Response>> {
    let Some(parent) = caller.operation() else { return Ok(None) };
    let child = core.child_operation(&core.db, parent, kind, id, "").await?;
    Ok(child.map(|child| (StatusCode::ACCEPTED, Json(child)).into_response()))
}

#[utoipa::path(post, path = "/internal/provisions/{id}/drain", params(("id" = ProvisionId, Path)),
    request_body = Object, responses((status = 202, body = Operation), (status = 204)))]
pub async fn drain(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
    Json(request): Json<DrainRequest>,
) -> Result<Response> {
    if let Some(answer) = repeated(&core, &caller, OperationKind::Drain, id).await? {
        return Ok(answer);
    }
    let access = access(&core, &caller, id).await?;
    let mut is_needed =
        lifecycle::needs_drain(&core, &access, &request).await? || cluster::needs_drain(&core, id, &request).await?;
    if request.next_plan_id.is_none() {
        // A destroy cancels what is running, and its drain waits until that has ended.
        let mut tx = core.db.begin().await?;
        let running = "SELECT DISTINCT operation_id FROM deployments
                       WHERE provision_id = $1 AND finished_at IS NULL AND kind <> 'drain'";
        for operation in sqlx::query_scalar::<_, OperationId>(running).bind(id).fetch_all(&mut *tx).await? {
            core.cancel(&mut tx, operation).await?;
            is_needed = true;
        }
        tx.commit().await?;
    }
    let task = Task { connect_timeout_seconds: Some(DRAIN_CONNECT_SECONDS), ..Task::new(Action::Drain(request)) };
    let work = Vec::from_iter(is_needed.then(|| NewDeployment::new("drain", task)));
    start_all(&core, core.db.begin().await?, &caller, OperationKind::Drain, &access.provision, &work).await
}

#[utoipa::path(post, path = "/internal/provisions/{id}/settle", params(("id" = ProvisionId, Path)),
    responses((status = 202, body = Operation), (status = 204)))]
pub async fn settle(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
) -> Result<Response> {
    if let Some(answer) = repeated(&core, &caller, OperationKind::Settle, id).await? {
        return Ok(answer);
    }
    let snapshot = Snapshot::take(&core, owner_of(&core, &caller, id, Access::Act).await?, id).await?;
    let is_in_up = "SELECT EXISTS (SELECT FROM operations apply JOIN operations up ON up.id = apply.parent_id
                                   WHERE apply.id = $1 AND up.kind = 'up')";
    let is_in_up: bool = sqlx::query_scalar(is_in_up).bind(caller.operation()).fetch_one(&core.db).await?;
    let has_software = !software(&snapshot.access)?.is_empty();
    let trigger = if is_in_up && has_software { Trigger::Up } else { Trigger::Apply };

    let mut tx = core.db.begin().await?;
    report::lock(&mut tx, id).await?;
    let all = report::refresh(&core, &mut tx, &snapshot).await?;
    let provision = &snapshot.access.provision;
    let asleep = provision.deploy_parameters.iter().filter(|machine| provision.asleep(&machine.name).is_some());
    let asleep = Vec::from_iter(asleep.map(|machine| &machine.machine_id));
    let work = Vec::from_iter(all.iter().filter_map(|assessed| assessed.run_for_awake(trigger, &asleep)));
    start_all(&core, tx, &caller, OperationKind::Settle, &snapshot.access.provision, &work).await
}

/// Only the provisioner calls this, with a provision that it has found to be the owner's, or with one yet to be made.
#[utoipa::path(post, path = "/internal/forecasts", request_body = Object, responses((status = 200)))]
pub async fn forecast(
    State(core): State<Core>,
    _: Internal,
    Json(request): Json<ForecastRequest>,
) -> Result<Json<Vec<PlannedRun>>> {
    Ok(Json(crate::forecast::forecast(&core, &mut *core.db.acquire().await?, &request).await?))
}
