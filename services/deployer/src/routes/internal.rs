//! What the provisioner asks before it removes machines, and after it has applied a plan.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use service::{Caller, Core, Internal, Json, Path, Result};
use shared_models::internal::{DrainRequest, ProvisionAccess};
use shared_models::{Operation, OperationId, ProvisionId};

use super::access;
use crate::store::{self, NewDeployment};
use crate::task::{Action, Task};
use crate::{cluster, lifecycle};

/// A machine that is leaving is not waited for at length: it may be leaving because it is dead.
const DRAIN_CONNECT_SECONDS: u64 = 10;

/// The answer to an earlier request of the same parent.
async fn repeated(core: &Core, caller: &Caller, kind: &str, id: ProvisionId) -> Result<Option<Response>> {
    let Some(parent) = caller.operation() else { return Ok(None) };
    let child = core.child_operation(&core.db, parent, kind, id, "").await?;
    Ok(child.map(|child| (StatusCode::ACCEPTED, Json(child)).into_response()))
}

async fn start(
    core: &Core,
    caller: &Caller,
    kind: &str,
    access: &ProvisionAccess,
    work: &[NewDeployment],
) -> Result<Response> {
    if work.is_empty() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let mut tx = core.db.begin().await?;
    let operation = store::enqueue(core, &mut tx, caller, kind, &access.provision, work).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

#[utoipa::path(post, path = "/internal/provisions/{id}/drain", params(("id" = ProvisionId, Path)),
    request_body = Object, responses((status = 202, body = Operation), (status = 204)))]
pub async fn drain(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
    Json(request): Json<DrainRequest>,
) -> Result<Response> {
    if let Some(answer) = repeated(&core, &caller, "drain", id).await? {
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
    start(&core, &caller, "drain", &access, &work).await
}

#[utoipa::path(post, path = "/internal/provisions/{id}/settle", params(("id" = ProvisionId, Path)),
    responses((status = 202, body = Operation), (status = 204)))]
pub async fn settle(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
) -> Result<Response> {
    if let Some(answer) = repeated(&core, &caller, "settle", id).await? {
        return Ok(answer);
    }
    let access = access(&core, &caller, id).await?;
    start(&core, &caller, "settle", &access, &crate::settle::owed(&core, &access).await?).await
}
