//! Removes all that a provision owns, and then the provision.

use std::collections::BTreeMap;
use std::time::Duration;

use service::{Core, Job, NewEvent, Outcome};
use shared_models::{Consent, DestroyPreview, DestroyRequest, EventStatus, Loss, Operation, OperationKind};
use sqlx::PgConnection;
use tokio_util::sync::CancellationToken;
use topology::{Presence, Topology};

use super::deployer::{self, Drain};
use super::{Requester, enqueue, publish};
use crate::app::App;
use crate::decide::{Decision, Options, Purpose};
use crate::engine::{Gate, Run, World, sweep};
use crate::fault::{Fault, Result};
use crate::store::provisions::{Plan, Provision};

/// How often the last sweep looks again while what it found is still on its way out.
const MAX_SWEEPS: u32 = 120;

/// A plan on the same cloud that declares nothing.
fn emptied(last: &Plan) -> Plan {
    let (id, name, cloud_id) = (last.id, last.name.clone(), last.cloud_id);
    Plan { id, name, cloud_id, clouds: BTreeMap::new(), topology: Topology::default() }
}

/// Reads the cloud into a world whose plan declares nothing, and decides how each thing goes.
async fn decide_removal(world: &mut World<'_>, last: &Plan, purpose: Purpose) -> Result<Decision> {
    world.read_all(&last.topology).await?;
    // The last apply may have ended before it got to store a changed deletion policy.
    let managed = last.topology.resources.iter().filter(|(_, resource)| resource.presence == Presence::Managed);
    let policies = managed.map(|(path, resource)| (path.clone(), resource.removal)).collect();
    world.decide(&Options { purpose, policies, ..Options::default() }).await
}

/// Enqueues the destroy or the forgetting of a locked provision.
pub async fn start(
    core: &Core,
    tx: &mut PgConnection,
    provision: &Provision,
    work: (OperationKind, serde_json::Value),
    requester: Requester<'_>,
) -> service::Result<Operation> {
    let operation = enqueue(core, tx, provision, work, requester).await?;
    let update = "UPDATE provisions SET state = 'destroying', operation_id = $2, updated_at = now() WHERE id = $1";
    sqlx::query(update).bind(provision.id()).bind(operation.object.id).execute(tx).await?;
    Ok(operation)
}

/// What a destroy would do now, if it had consent for all that it can lose.
pub async fn preview(app: &App, provision: &Provision) -> Result<DestroyPreview> {
    let _slots = app.admission.of_preview(&app.core, provision.object.owner, Some(provision), 0).await?;
    let Some(last) = provision.plan(&app.core, &app.core.db, provision.revision).await? else {
        return Ok(DestroyPreview::default());
    };
    let nothing = emptied(&last);
    let mut world =
        World::load(app, provision.object.owner, Some(provision), &nothing, &CancellationToken::new()).await?;
    let Decision { changes, warnings, .. } = decide_removal(&mut world, &last, Purpose::Destroy).await?;
    Ok(DestroyPreview { changes, warnings })
}

pub(super) async fn run(app: &App, job: &Job, provision: &Provision) -> Result<Outcome> {
    let DestroyRequest { consent, ignore_drain_failure } = job.input::<Option<_>>()?.unwrap_or_default();
    // Protection may have been set since a timer began this.
    if provision.protected {
        return Err(Fault::refused(format!("{} is protected; lift that before you destroy it", provision.name)));
    }
    let machine_ids = provision.machines.iter().map(|machine| machine.machine_id.clone()).collect();
    let drain = Drain { machine_ids, next_plan_id: None, ignores_failure: ignore_drain_failure };
    match provision.plan(&app.core, &app.core.db, provision.revision).await? {
        Some(last) => remove_all(app, job, provision, &last, consent, drain).await?,
        // Registered machines are only forgotten, so nothing is lost with a drain that fails.
        None => deployer::drain(job, provision, Drain { ignores_failure: true, ..drain }).await?,
    }
    if job.cancel.is_cancelled() && provision.cloud_id.is_none() {
        return Err(Fault::cancelled());
    }
    let mut tx = job.begin().await?;
    sqlx::query("DELETE FROM provisions WHERE id = $1").bind(provision.id()).execute(&mut *tx).await?;
    Ok(job.finish(tx, Outcome::Succeeded(None)).await?)
}

/// Without a `consent`, asking for the destroy is consent to lose the provision's own objects.
async fn remove_all(
    app: &App,
    job: &Job,
    provision: &Provision,
    last: &Plan,
    consent: Option<Consent>,
    drain: Drain,
) -> Result<()> {
    let nothing = emptied(last);
    let mut world = World::load(app, job.owner(), Some(provision), &nothing, &job.cancel).await?;
    let purpose = if consent.is_some() { Purpose::Destroy } else { Purpose::DestroyOwn };
    let decision = decide_removal(&mut world, last, purpose).await?;
    let consent = consent.unwrap_or_default();
    let consented: Vec<Loss> = decision.losses().into_iter().filter(|loss| consent.allows(loss)).cloned().collect();
    let gate = Gate::new(&app.core, provision, &consented);
    gate.admit(&decision.losses()).await?;
    decision.warnings.iter().for_each(|warning| job.emit(NewEvent::new(EventStatus::Warning, warning)));

    deployer::drain(job, provision, drain).await?;
    let result = Run::new(job, provision, &world, &decision, &gate, None).execute().await;
    if let Err(fault) = result {
        if !fault.interrupted {
            world.inputs.plan = last;
            publish(job, &world).await?;
        }
        return Err(fault);
    }
    sweep_clean(app, job, provision).await
}

/// Success is reported only once whatever has landed late so far is gone too.
async fn sweep_clean(app: &App, job: &Job, provision: &Provision) -> Result<()> {
    for tries in 0..MAX_SWEEPS {
        if !sweep::provision(app, provision.id()).await? {
            return Ok(());
        }
        let pause = tokio::time::sleep(Duration::from_millis(20 << tries.min(6)));
        job.cancel.run_until_cancelled(pause).await.ok_or_else(Fault::cancelled)?;
    }
    Err(Fault::refused(
        "the cloud will not remove something that an interrupted request left (command line: `runnel orphans` lists it)",
    ))
}
