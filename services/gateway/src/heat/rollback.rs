//! `rollback`: waits for an apply that a client of Heat's asked for, and undoes it if it fails.

use client::Client;
use client::gateway::OPERATIONS;
use client::planner::{self, PLANS};
use client::provisioner::{self, PROVISIONS};
use serde::{Deserialize, Serialize};
use serde_json::json;
use service::{Job, Outcome, Result};
use shared_models::{
    Consent, Operation, OperationId, OperationState, PlanRequest, PreviewRequest, ProvisionRequest, ProvisionResponse,
    RollbackRequest, stack,
};

use crate::services::Services;

/// The operation's input.
#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub apply: OperationId,
    pub if_cancelled: bool,
}

pub async fn run(job: &Job, Watch { apply, if_cancelled }: Watch) -> anyhow::Result<Outcome> {
    let services = Services::of_job(job);
    let mut undoing = services.call(OPERATIONS.list().with("parentId", job.id())).await?.items.pop();
    if undoing.is_none() {
        let Some(ended) = job.cancel.run_until_cancelled(job.core.await_operation(apply)).await else {
            return Ok(Outcome::Cancelled);
        };
        let state = ended?.state;
        if state == OperationState::Failed || state == OperationState::Cancelled && if_cancelled {
            let provision = services.call(PROVISIONS.named(&job.operation.name)).await?.items.pop();
            // Whatever has been asked of the provision since then takes precedence.
            if let Some(provision) = provision.filter(|provision| provision.operation_id == Some(apply)) {
                undoing = undo(&services, &provision).await?;
            }
        }
    }
    let Some(undoing) = undoing else { return Ok(Outcome::Succeeded(None)) };
    let ended = job.core.await_operation(undoing.object.id).await?;
    Ok(match ended.state {
        OperationState::Succeeded => Outcome::Succeeded(None),
        OperationState::Cancelled => Outcome::Cancelled,
        _ => Outcome::Failed(ended.error.unwrap_or_default()),
    })
}

/// Asking for a rollback is consent to lose what the failed plan added, and nothing that was there before it.
async fn undo(services: &Services, provision: &ProvisionResponse) -> Result<Option<Operation>> {
    let Some(failed) = provision.plan_id else { return Ok(None) };
    let failed = services.call(PLANS.get(failed)).await?;
    let mut added: Vec<_> = failed.summary.resources.into_iter().map(|resource| resource.path).collect();
    if let Some(before) = failed.previous_plan_id {
        let before = services.call(PLANS.get(before)).await?.summary.resources;
        added.retain(|path| before.iter().all(|resource| resource.path != *path));
    }
    let consent = Some(Consent { paths: Some(added), objects: None });
    if provision.last_good_plan_id.is_some() {
        let request = RollbackRequest { consent, ..RollbackRequest::default() };
        return services.call(provisioner::roll_back(provision.object.id, &request)).await.map(Some);
    }
    // As in Heat, a stack that was never whole stays, with an empty template. That would also take what an earlier
    // plan made, which this one may have only moved, so there is consent for a first plan alone.
    let consent = consent.filter(|_| failed.previous_plan_id.is_none());
    let empty =
        stack::bundle(json!({"heat_template_version": "2013-05-23"}).to_string(), &json!({}), Default::default());
    let request = PlanRequest { name: provision.name.clone(), template: Some(empty), ..PlanRequest::default() };
    let plan = services.call(planner::plan(&request)).await?;
    let preview = services.call(provisioner::preview(&PreviewRequest::new(plan.object.id))).await?;
    if plan.previous_plan_id != provision.plan_id || preview.provision_id != Some(provision.object.id) {
        return Ok(None);
    }
    let request = ProvisionRequest { preview_id: Some(preview.object.id), consent, ..ProvisionRequest::default() };
    services.call(provisioner::apply(&request)).await.map(Some)
}
