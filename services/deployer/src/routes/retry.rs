//! Running a deployment again after it has failed or been cancelled.

use axum::extract::State;
use axum::response::Response;
use service::{Access, Caller, Core, Path, Problem, Result, Sealed};
use shared_models::{DeployResponse, DeploymentId, DeploymentKind, Operation, OperationKind, OperationState};

use super::deployments::deployable;
use super::start_all;
use crate::standing::report;
use crate::store::{DEPLOYMENTS, NewDeployment};

/// Run a deployment again
///
/// For one that has failed or was cancelled. It runs as it was asked for, on the same machines, and counts towards the
/// same standing deployment. Once a later one of its name has been started, the answer is a 409.
#[utoipa::path(post, path = "/v1/deployments/{id}/retry", params(("id" = DeploymentId, Path)),
    responses((status = 202, description = "The operation that runs it", body = Operation)))]
pub async fn retry_deployment(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<DeploymentId>,
) -> Result<Response> {
    let DeployResponse { provision_id, name, kind, state, .. } =
        DEPLOYMENTS.get(&core.db, &caller, id, Access::Act).await?;
    if kind == DeploymentKind::Drain {
        return Err(Problem::conflict("a drain runs again with the apply or the destroy that it is part of"));
    }
    if !matches!(state, OperationState::Failed | OperationState::Cancelled) {
        return Err(Problem::conflict("only a deployment that has failed or was cancelled can be run again"));
    }
    let provision = deployable(&core, &caller, provision_id).await?;
    let mut tx = core.db.begin().await?;
    report::lock(&mut tx, provision_id).await?;
    // It would put an older version over the later one.
    let latest = sqlx::query_as(
        "SELECT task, series, coalesce(origin_id, CASE WHEN standing OR pending THEN id END) FROM deployments this
         WHERE id = $1 AND NOT EXISTS (SELECT FROM deployments
             WHERE (provision_id, kind, name) = (this.provision_id, this.kind, this.name) AND id > this.id)",
    );
    let Some::<(Sealed, String, Option<_>)>((task, series, origin)) = latest.bind(id).fetch_optional(&mut *tx).await?
    else {
        return Err(Problem::conflict(format!("there is a later deployment of {name}, so this one is not run again")));
    };
    let fresh = NewDeployment::new(name, core.sealer.open(&task)?);
    // Nothing depends on a one-off's record, so its retry starts a series of its own and can be deleted.
    let is_one_off = origin.is_none() && series == id.to_string();
    let again = if is_one_off { fresh } else { NewDeployment { series, origin, ..fresh } };
    start_all(&core, tx, &caller, OperationKind::Deploy, &provision, &[again]).await
}
