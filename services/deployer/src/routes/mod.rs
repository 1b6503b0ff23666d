//! The deployer's REST API.

mod clusters;
mod deployments;
mod hosts;
mod internal;
mod playbooks;
mod results;
mod retry;
mod software;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use client::{Client, provisioner};
use service::{Access, Caller, Core, Problem, Result, Table};
use shared_models::internal::ProvisionAccess;
use shared_models::{OperationKind, OwnerId, ProvisionId, ProvisionResponse};
use sqlx::PgTransaction;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::mask::Mask;
use crate::run::is_ours;
use crate::ssh::Fleet;
use crate::store::{self, NewDeployment};

/// The provisioner's table, read only to learn whose a provision is before asking the provisioner as that owner.
const PROVISIONS: Table = Table::new("provisions", "provision").columns("id, owner_id");

pub fn all() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(playbooks::create_playbook, playbooks::list_playbooks))
        .routes(routes!(playbooks::get_playbook, playbooks::delete_playbook))
        .routes(routes!(playbooks::get_playbook_source))
        .routes(routes!(deployments::create_deployment, deployments::list_deployments))
        .routes(routes!(deployments::get_deployment, deployments::delete_deployment))
        .routes(routes!(retry::retry_deployment))
        .routes(routes!(software::list_standing_deployments, software::update_software))
        .routes(routes!(software::remove_standing_deployment))
        .routes(routes!(results::get_fetched_file))
        .routes(routes!(results::list_ansible_outputs))
        .routes(routes!(results::get_ansible_output, results::delete_ansible_output))
        .routes(routes!(results::list_benchmarks))
        .routes(routes!(results::get_benchmark, results::delete_benchmark))
        .routes(routes!(hosts::pin_host_keys))
        .routes(routes!(hosts::make_inventory))
        .routes(routes!(clusters::list_cluster_services))
        .routes(routes!(clusters::get_service_logs))
        .routes(routes!(clusters::scale_service))
        .routes(routes!(clusters::get_kubeconfig))
        .routes(routes!(internal::drain))
        .routes(routes!(internal::settle))
        .routes(routes!(internal::forecast))
}

async fn owner_of(core: &Core, caller: &Caller, provision: ProvisionId, wanted: Access) -> Result<OwnerId> {
    let (_, owner): (ProvisionId, OwnerId) = PROVISIONS.get(&core.db, caller, provision, wanted).await?;
    Ok(owner)
}

/// The way into a provision's machines, for a caller who may act on it.
async fn access(core: &Core, caller: &Caller, provision: ProvisionId) -> Result<ProvisionAccess> {
    let owner = owner_of(core, caller, provision, Access::Act).await?;
    core.peers(owner, caller.actor()).call(provisioner::access(provision)).await
}

/// Commits `tx` with an operation that runs `work`, or answers 204 if there is none.
async fn start_all(
    core: &Core,
    mut tx: PgTransaction<'_>,
    caller: &Caller,
    kind: OperationKind,
    provision: &ProvisionResponse,
    work: &[NewDeployment],
) -> Result<Response> {
    if work.is_empty() {
        tx.commit().await?;
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let operation = store::enqueue(core, &mut tx, caller, kind, provision, work).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

/// A machine's failure is the state of the user's provision, not a fault of this server.
fn machine_problem(fleet: &Fleet, error: anyhow::Error) -> Problem {
    if is_ours(&error) {
        return error.into();
    }
    Problem::new(StatusCode::CONFLICT, Mask::of(&fleet.access.secrets).text(&format!("{error:#}")))
}
