//! Tells the deployer of machines that go and come. A provision that it has never seen does not need it at all.

use client::{Call, Client, deployer};
use service::{Job, NewEvent};
use shared_models::internal::DrainRequest;
use shared_models::{EventStatus, Operation, OperationState, PlanId};

use crate::fault::{Fault, Result};
use crate::store::provisions::Provision;

/// Has the deployer do something as a child of this operation, and waits for that.
async fn ask(job: &Job, provision: &Provision, call: Call<Option<Operation>>) -> Result<()> {
    if !provision.deployed && provision.script_id.is_none() && provision.key_pair_ids.is_empty() {
        return Ok(());
    }
    let child = job.cancel.run_until_cancelled(job.peers().call(call)).await;
    let Some(child) = child.ok_or_else(Fault::cancelled)?? else { return Ok(()) };
    let child = job.core.await_operation(child.object.id).await?;
    match child.state {
        OperationState::Succeeded => Ok(()),
        OperationState::Cancelled => Err(Fault::cancelled()),
        _ => Err(Fault::refused(child.error.unwrap_or_default())),
    }
}

/// The machines that are about to go.
pub struct Drain {
    pub machine_ids: Vec<String>,
    /// Absent for a destroy.
    pub next_plan_id: Option<PlanId>,
    /// The user has consented to deleting machines whose drain fails.
    pub ignores_failure: bool,
}

/// Lets software stop and machines leave their clusters. A machine that cannot be reached does not fail this, so a
/// broken one can always be removed.
pub async fn drain(job: &Job, provision: &Provision, drain: Drain) -> Result<()> {
    let Drain { machine_ids, next_plan_id, ignores_failure } = drain;
    let may_go_on = ignores_failure || machine_ids.is_empty();
    let request = DrainRequest { machine_ids, next_plan_id, ignores_failure };
    let fault = match ask(job, provision, deployer::drain(provision.id(), &request)).await {
        Err(fault) if !fault.interrupted && fault.class != openstack::Class::Cancelled => fault,
        result => return result,
    };
    if may_go_on {
        job.emit(NewEvent::new(EventStatus::Warning, format!("not every machine could be drained: {fault}")));
        return Ok(());
    }
    let event = NewEvent::new(EventStatus::Failed, "the drain failed, so no machine is deleted");
    job.emit(event.details(serde_json::json!({"needs": "ignoreDrainFailure"})));
    Err(Fault::refused(format!(
        "nothing was deleted, because the drain failed: {fault}. Mend that and run this again, or go on without it \
         (command line: --ignore-drain-failure; API: ignoreDrainFailure)"
    )))
}

/// Brings the machines' keys, script and standing deployments up to date.
pub async fn settle(job: &Job, provision: &Provision) -> Result<()> {
    let result = ask(job, provision, deployer::settle(provision.id())).await;
    result.map_err(|fault| fault.about("the resources are ready, but setting up the machines failed"))
}
