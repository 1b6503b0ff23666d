//! The routes that end a provision.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};
use service::{Access, Caller, Core, Json, Path, Problem, Result};
use shared_models::{DestroyPreview, DestroyRequest, Operation, OperationKind, ProblemType, ProvisionId};

use sqlx::PgExecutor;

use super::consent;
use crate::app::App;
use crate::store::output_reads;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::work::{self};

/// How long to wait for the operation that is cancelled, which may first have to outlast a dead process's lease.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(45);

fn check_unprotected(provision: &Provision) -> Result<()> {
    match provision.protected {
        true => Err(Problem::conflict(format!("{} is protected; lift that before you destroy it", provision.name))
            .of_type(ProblemType::Protected)),
        false => Ok(()),
    }
}

/// Refuses an end that may not come, before it cancels anything.
async fn check_may_end(db: impl PgExecutor<'_>, provision: &Provision, kind: OperationKind) -> Result<()> {
    check_unprotected(provision)?;
    if kind == OperationKind::Destroy {
        provision.check_not_held()?;
        output_reads::check_unread(db, provision).await?;
    }
    Ok(())
}

/// Destroy a provision
///
/// Cancels whatever is changing it, removes its resources, and then deletes it. Registered machines are only forgotten.
#[utoipa::path(delete, path = "/v1/provisions/{id}", params(("id" = ProvisionId, Path)),
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn destroy_provision(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Response> {
    end(&core, &caller, id, OperationKind::Destroy, json!(DestroyRequest::default())).await
}

/// Preview a destroy
///
/// Reads the live cloud, and says which objects would be deleted and which would stay. Nothing is changed.
#[utoipa::path(get, path = "/v1/provisions/{id}/destroy", params(("id" = ProvisionId, Path)),
    responses((status = OK, description = "What would go and what would stay", body = DestroyPreview)))]
pub async fn preview_destroy(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<DestroyPreview>> {
    let provision: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
    Ok(Json(work::destroy::preview(&app, &provision).await?))
}

/// Destroy a provision, with consent to named objects
///
/// As `DELETE /v1/provisions/{id}`, but refused if it would lose anything that `consent` does not allow.
#[utoipa::path(post, path = "/v1/provisions/{id}/destroy", params(("id" = ProvisionId, Path)), request_body = DestroyRequest,
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn destroy_with_consent(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(request): Json<DestroyRequest>,
) -> Result<Response> {
    if let Some(given) = &request.consent {
        // Refused here, it cancels nothing and leaves the provision's state as it is.
        let provision: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
        check_may_end(&app.core.db, &provision, OperationKind::Destroy).await?;
        consent::check(&provision, &work::destroy::preview(&app, &provision).await?.changes, Some(given))?;
    }
    end(&app.core, &caller, id, OperationKind::Destroy, json!(request)).await
}

/// Forget a provision
///
/// Cancels whatever is changing it, and deletes only its records. What it has in the cloud stays there, and is billed.
/// This is for a project that has expired or is out of reach for good.
#[utoipa::path(post, path = "/v1/provisions/{id}/forget", params(("id" = ProvisionId, Path)),
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn forget_provision(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Response> {
    end(&core, &caller, id, OperationKind::Forget, Value::Null).await
}

/// Starts an operation of this kind in place of any other, or joins one that is under way.
async fn end(core: &Core, caller: &Caller, id: ProvisionId, kind: OperationKind, input: Value) -> Result<Response> {
    check_may_end(&core.db, &PROVISIONS.get(&core.db, caller, id, Access::Act).await?, kind).await?;
    let is_the_same = |running: &Operation| running.kind == kind && !running.cancel_requested;
    if let Some(running) = core.operation_in_progress(&core.db, id).await?.filter(|running| !is_the_same(running)) {
        let mut tx = core.db.begin().await?;
        core.cancel(&mut tx, running.object.id).await?;
        tx.commit().await?;
        // If it has not ended by then, the 409 below names it.
        tokio::time::timeout(CANCEL_TIMEOUT, core.await_operation(running.object.id)).await.ok().transpose()?;
    }
    let mut tx = core.db.begin().await?;
    let provision: Provision = PROVISIONS.lock(&mut tx, caller, id).await?;
    check_may_end(&mut *tx, &provision, kind).await?;
    let requester = work::Requester::caller(caller, format!("{kind} {}", provision.name));
    let operation = match core.operation_in_progress(&mut *tx, id).await?.filter(is_the_same) {
        Some(running) => running,
        None => work::destroy::start(core, &mut tx, &provision, (kind, input), requester).await?,
    };
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}
