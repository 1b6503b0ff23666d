//! `scale`: plans a provision's current plan again with another size for one group, and applies that.
//!
//! The apply itself has the deployer drain the machines that leave, and set up those that come.

use std::collections::HashSet;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use client::Client;
use client::planner::PLANS;
use client::provisioner::PROVISIONS;
use serde::{Deserialize, Serialize};
use service::{Caller, Core, Job, Json, NewOperation, Problem, Result, ServiceName};
use shared_models::{
    Consent, Loss, Operation, OperationKind, PlanId, PlanResponse, PlannedGroup, ProvisionRequest, Rollout,
    ScaleRequest,
};

use super::chain::{self, Start};
use super::steps::Stop;

/// The operation's input.
#[derive(Serialize, Deserialize)]
pub struct Scaling {
    request: ScaleRequest,
    /// The provision's plan when the scaling was asked for.
    base: PlanId,
    /// The last plan that was applied whole, if that is another. Its members may still be there.
    #[serde(default)]
    last_good: Option<PlanId>,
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
    let peers = core.peers(owner, caller.actor());
    let provision = peers.call(PROVISIONS.get(request.provision_id)).await?;
    let name = provision.name;
    let base = provision
        .plan_id
        .ok_or_else(|| Problem::invalid(format!("`{name}` has registered machines, and no groups")))?;
    let plan = peers.call(PLANS.get(base)).await?;
    check(&name, &request, &plan.summary.groups).map_err(Problem::invalid)?;
    let last_good = provision.last_good_plan_id.filter(|id| *id != base);
    let operation = NewOperation {
        actor: caller.actor(),
        parent: caller.operation(),
        token_name: caller.token_name(),
        summary: Some(summary(&request)),
        input: serde_json::to_value(Scaling { request, base, last_good })?,
        ..NewOperation::new(ServiceName::Gateway, OperationKind::Scale, owner, provision.object.id, &name)
    };
    let mut tx = core.db.begin().await?;
    let operation = core.enqueue(&mut tx, operation).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

fn summary(ScaleRequest { group, size, remove, .. }: &ScaleRequest) -> String {
    let leaving = if remove.is_empty() { String::new() } else { format!(", without {}", remove.join(", ")) };
    format!("scale {group} to {size}{leaving}")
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

pub async fn run(job: &Job, scaling: Scaling) -> Result<Rollout, Stop> {
    let (request, base) = (&scaling.request, scaling.base);
    let (name, provision_id) = (&job.operation.name, request.provision_id);
    let terms = ProvisionRequest {
        ignore_drain_failure: request.ignore_drain_failure,
        ignore_quota: request.ignore_quota,
        ..ProvisionRequest::default()
    };
    let previewed = chain::preview(job, Start::Request(Box::new(request.replan(name, base))), &terms).await?;
    let (plan, preview) = (&previewed.plan, &previewed.preview);
    let plan_id = plan.object.id;

    // Up to here nothing has held the provision; from here on, a change to it makes the preview stale.
    let provision = job.peers().call(PROVISIONS.get(provision_id)).await?;
    if ![Some(base), Some(plan_id)].contains(&provision.plan_id) {
        return Err(Stop::Failed(format!(
            "`{name}` got another plan meanwhile, so nothing was changed; scale it again"
        )));
    }
    let losses: Vec<&Loss> = shared_models::losses(&preview.changes).collect();
    let leaving = if losses.is_empty() { HashSet::new() } else { leaving_paths(job, &scaling, plan).await? };
    let unasked: Vec<_> = losses.iter().filter(|loss| !is_allowed(request, &leaving, loss)).collect();
    if !unasked.is_empty() {
        let each: Vec<_> = unasked.iter().map(|loss| format!("{}: {loss}", loss.path)).collect();
        return Err(Stop::Failed(format!(
            "this would also lose the data of {}; nothing was changed, as that needs consent \
             (command line: --allow-data-loss)",
            each.join("; ")
        )));
    }
    let terms = ProvisionRequest { consent: Some(Consent::to(losses)), ..terms };
    Ok(Rollout { plan_id, provision_id: previewed.apply(job, terms).await?, deployment_id: None })
}

/// Asking for fewer members is consent to lose those that leave, unless the request says itself what it consents to.
fn is_allowed(request: &ScaleRequest, leaving: &HashSet<String>, loss: &Loss) -> bool {
    match Consent::given(request.allow_data_loss, request.consent.as_ref()) {
        Some(consent) => consent.allows(loss),
        None => leaving.contains(&loss.path),
    }
}

/// The paths of the resources that the group's leaving members are made of.
async fn leaving_paths(job: &Job, scaling: &Scaling, plan: &PlanResponse) -> Result<HashSet<String>, Stop> {
    let peers = job.peers();
    let base = peers.call(PLANS.get(scaling.base)).await?;
    // The two plans differ only in the group's size.
    let mut paths: HashSet<String> = base.summary.resources.into_iter().map(|resource| resource.path).collect();
    if let Some(id) = scaling.last_good {
        // This one may differ in anything, so only what belongs to the group's machines counts.
        let earlier = peers.call(PLANS.get(id)).await?;
        let members = earlier.summary.machines.iter().filter(|machine| machine.node == scaling.request.group);
        let servers: HashSet<&str> = members.map(|machine| machine.server.as_str()).collect();
        let is_of_member = |path: &String| {
            servers.contains(path.as_str()) || path.rsplit_once('/').is_some_and(|(parent, _)| servers.contains(parent))
        };
        paths.extend(earlier.summary.resources.iter().map(|resource| resource.path.clone()).filter(is_of_member));
    }
    for resource in &plan.summary.resources {
        paths.remove(&resource.path);
    }
    Ok(paths)
}
