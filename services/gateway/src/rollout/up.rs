//! `up`: plans a provision, applies the plan, and installs the template's software.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use client::planner::PLANS;
use client::provisioner::{PREVIEWS, PROVISIONS};
use client::{Client, deployer};
use service::{Caller, Core, Job, Json, NewOperation, Problem, Result, ServiceName, check_name};
use shared_models::{DeployRequest, Operation, OperationKind, ProvisionRequest, Rollout, RolloutRequest};
use uuid::Uuid;

use super::chain::{self, Start};
use super::steps::{self, Stop};

/// Plan, provision and deploy
///
/// The apply and the deployment are children of the operation, and its result is a `Rollout`. Its `subjectId` is the
/// provision's id if that exists already.
#[utoipa::path(post, path = "/v1/rollouts", tag = "provisions", request_body = RolloutRequest,
    responses((status = ACCEPTED, body = Operation, description = "The operation")))]
pub async fn create_rollout(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<RolloutRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let peers = core.peers(owner, caller.actor());
    let name = match (&request.plan, request.plan_id, request.preview_id) {
        (Some(plan), None, None) => check_name(&plan.name).map(|()| plan.name.clone())?,
        (None, Some(id), None) => peers.call(PLANS.get(id)).await?.name,
        (None, None, Some(_)) if !(request.replace.is_empty() && request.moves.is_empty()) => {
            return Err(Problem::invalid(
                "a preview is applied as it is: give `replace` and `moves` when you ask for it",
            ));
        }
        (None, None, Some(id)) => peers.call(PREVIEWS.get(id)).await?.name,
        _ => return Err(Problem::invalid("give one of `plan`, `planId` and `previewId`")),
    };
    let existing = peers.call(PROVISIONS.named(&name)).await?;
    let subject = existing.items.first().map_or_else(Uuid::now_v7, |provision| provision.object.id.into());
    let operation = NewOperation {
        actor: caller.actor(),
        parent: caller.operation(),
        token_name: caller.token_name(),
        summary: Some(format!("plan, apply and deploy {name}")),
        input: serde_json::to_value(request)?,
        ..NewOperation::new(ServiceName::Gateway, OperationKind::Up, owner, subject, &name)
    };
    let mut tx = core.db.begin().await?;
    let operation = core.enqueue(&mut tx, operation).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

pub async fn run(job: &Job, request: RolloutRequest) -> Result<Rollout, Stop> {
    let start = match (request.preview_id, request.plan_id) {
        (Some(id), _) => Start::Preview(id),
        (None, Some(id)) => Start::Plan(id),
        (None, None) => Start::Request(Box::new(request.plan.unwrap_or_default())),
    };
    let terms = ProvisionRequest {
        allow_data_loss: request.allow_data_loss,
        consent: request.consent,
        ignore_drain_failure: request.ignore_drain_failure,
        ignore_quota: request.ignore_quota,
        resource_timeout_seconds: request.resource_timeout_seconds,
        script_id: request.script_id,
        key_pair_ids: request.key_pair_ids,
        replace: request.replace,
        moves: request.moves,
        ..ProvisionRequest::default()
    };
    let previewed = chain::preview(job, start, &terms).await?;
    let provision_id = previewed.apply(job, terms).await?;
    let (plan, plan_id) = (&previewed.plan, previewed.plan.object.id);
    if !plan.summary.has_software && request.lifecycle.is_none() {
        return Ok(Rollout { plan_id, provision_id, deployment_id: None });
    }
    let deploy =
        DeployRequest { lifecycle: Some(request.lifecycle.unwrap_or_default()), ..DeployRequest::new(provision_id) };
    let deployed = steps::run_child(job, deployer::deploy(&deploy)).await?;
    Ok(Rollout { plan_id, provision_id, deployment_id: Some(deployed.subject_id.into()) })
}
