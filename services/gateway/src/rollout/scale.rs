//! `scale`: plans a provision's current plan again with another size for one group, and applies that.
//!
//! The apply itself has the deployer drain the machines that leave, and set up those that come.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use service::{Caller, Core, Job, Json, NewOperation, Problem, Result, ServiceName};
use shared_models::{
    Change, Impact, Operation, PlanId, PlanRequest, PlanResponse, PlannedGroup, Preview, PreviewRequest,
    ProvisionRequest, ProvisionResponse, Rollout, ScaleRequest,
};

use super::steps::{self, Stop};

pub const KIND: &str = "scale";

/// The operation's input.
#[derive(Serialize, Deserialize)]
pub struct Scaling {
    request: ScaleRequest,
    /// The provision's plan when the scaling was asked for.
    base: PlanId,
}

/// Change a group's size
///
/// New machines get the provision's deployments. Leaving ones are drained, then deleted with their disks. The apply is
/// a child of the operation, and its result is a `Rollout`.
#[utoipa::path(post, path = "/v1/scalings", tag = "provisions", request_body = ScaleRequest,
    responses((status = ACCEPTED, body = Operation, description = "The operation")))]
pub async fn create_scaling(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ScaleRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let peer = |service| core.peer(service, owner, caller.actor());
    let provision: ProvisionResponse =
        peer(ServiceName::Provisioner).get(&format!("/v1/provisions/{}", request.provision_id)).await?;
    let name = provision.name;
    let base = provision
        .plan_id
        .ok_or_else(|| Problem::invalid(format!("`{name}` has registered machines, and no groups")))?;
    let plan: PlanResponse = peer(ServiceName::Planner).get(&format!("/v1/plans/{base}")).await?;
    check(&name, &request, &plan.summary.groups).map_err(Problem::invalid)?;
    let operation = NewOperation {
        actor: caller.actor(),
        parent: caller.operation(),
        input: serde_json::to_value(Scaling { request, base })?,
        ..NewOperation::new(ServiceName::Gateway, KIND, owner, provision.object.id, &name)
    };
    let mut tx = core.db.begin().await?;
    let operation = core.enqueue(&mut tx, operation).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

fn check(name: &str, ScaleRequest { group, size, .. }: &ScaleRequest, groups: &[PlannedGroup]) -> Result<(), String> {
    let names: Vec<_> = groups.iter().map(|group| group.name.as_str()).collect();
    match groups.iter().find(|known| known.name == *group) {
        None if groups.is_empty() => Err(format!("the template of `{name}` has no scalable group")),
        None => Err(format!("`{name}` has no group `{group}`; its groups are: {}", names.join(", "))),
        Some(PlannedGroup { min, .. }) if size < min => {
            Err(format!("the template gives `{group}` at least {min} members"))
        }
        Some(PlannedGroup { max: Some(max), .. }) if size > max => {
            Err(format!("the template gives `{group}` at most {max} members"))
        }
        Some(_) => Ok(()),
    }
}

pub async fn run(job: &Job, Scaling { request, base }: Scaling) -> Result<Rollout, Stop> {
    let ScaleRequest { provision_id, group, size, allow_data_loss, ignore_quota } = request;
    let name = &job.operation.name;
    let sizes = BTreeMap::from([(group, size)]);
    let replan = PlanRequest { name: name.clone(), base_plan_id: Some(base), sizes, ..PlanRequest::default() };
    let plan = steps::plan(job, &replan).await?;
    let plan_id = plan.object.id;
    let preview = PreviewRequest { plan_id, adopt: BTreeMap::new() };
    let preview: Preview = steps::post(job, ServiceName::Provisioner, "/v1/previews", &preview).await?;

    // Up to here nothing has held the provision; from here on, a change to it makes the preview stale.
    let path = format!("/v1/provisions/{provision_id}");
    let provision: ProvisionResponse = job.peer(ServiceName::Provisioner).get(&path).await?;
    if ![Some(base), Some(plan_id)].contains(&provision.plan_id) {
        return Err(Stop::Failed(format!(
            "`{name}` got another plan meanwhile, so nothing was changed; scale it again"
        )));
    }
    // Asking for fewer machines is consent to lose those that leave, and nothing else.
    let losses = || preview.changes.iter().filter(|change| change.impact == Impact::LosesData);
    let stays = |change: &&Change| plan.summary.resources.iter().any(|resource| resource.path == change.path);
    let unasked: Vec<_> = losses().filter(stays).map(|change| change.path.as_str()).collect();
    if !unasked.is_empty() && !allow_data_loss {
        let paths = unasked.join(", ");
        return Err(Stop::Failed(format!(
            "this would also lose the data of {paths}; nothing was changed, as that needs --allow-data-loss"
        )));
    }
    let apply = ProvisionRequest {
        preview_id: Some(preview.object.id),
        allow_data_loss: losses().next().is_some(),
        ignore_quota,
        ..ProvisionRequest::default()
    };
    Ok(Rollout { plan_id, provision_id: steps::apply(job, &apply).await?, deployment_id: None })
}
