//! Removes all that a provision owns, and then the provision.

use std::collections::BTreeMap;
use std::time::Duration;

use service::{Job, Outcome};
use shared_models::ResourceState;
use topology::{Kind, Presence, Removal, Topology};

use super::{deployer, publish};
use crate::app::App;
use crate::engine::{Options, Run, World, decide, sweep};
use crate::fault::{Fault, Result};
use crate::ledger::Record;
use crate::store::provisions::{Plan, Provision};

/// How often the last sweep looks again while what it found is still on its way out.
const MOST_SWEEPS: u32 = 120;

pub(super) async fn run(app: &App, job: &Job, provision: &Provision) -> Result<Outcome> {
    let machines = provision.machines.iter().map(|machine| machine.machine_id.clone()).collect();
    deployer::drain(job, provision, machines, None).await?;
    if let Some(last) = provision.plan(&app.core, &app.core.db, provision.revision).await? {
        let nothing = Plan { topology: Topology::default(), clouds: Default::default(), ..last.clone() };
        // The last apply may have ended before it got to store a changed deletion policy.
        let policies = last.topology.resources.iter().filter(|(_, resource)| resource.presence == Presence::Managed);
        let policies: BTreeMap<_, _> = policies.map(|(path, resource)| (path.clone(), resource.removal)).collect();
        let mut world = World::load(app, job.owner(), Some(provision), &nothing, &job.cancel).await?;

        let keeps_any = policies.values().any(|removal| *removal != Removal::Delete)
            || world
                .stored
                .values()
                .map(|record| &record.memory)
                .any(|it| it.removal != Removal::Delete || it.retained_because.is_some());
        world.read(|record| keeps_any || !goes_by_its_id(record)).await?;
        let decision = decide(&world, &Options { policies, ..Options::default() }).await?;
        let result = Run::new(job, provision, &world, &decision, None).execute().await;
        if let Err(fault) = result {
            if !fault.interrupted {
                world.plan = &last;
                publish(job, &world).await?;
            }
            return Err(fault);
        }
        sweep_clean(app, job, provision).await?;
    }
    if job.cancel.is_cancelled() && provision.cloud_id.is_none() {
        return Err(Fault::cancelled());
    }
    let mut tx = job.begin().await?;
    sqlx::query("DELETE FROM provisions WHERE id = $1").bind(provision.id()).execute(&mut *tx).await?;
    Ok(job.finish(tx, Outcome::Succeeded(None)).await?)
}

/// Whether deleting it takes nothing that a list of its kind would tell. A network is read just before its delete.
fn goes_by_its_id(record: &Record) -> bool {
    use Kind::{FloatingIp, Network, Router, SecurityGroup, Server, Subnet};
    record.state == ResourceState::Ready
        && matches!(record.kind, Network | Subnet | SecurityGroup | Router | FloatingIp | Server)
}

/// Success is reported only once whatever has landed late so far is gone too.
async fn sweep_clean(app: &App, job: &Job, provision: &Provision) -> Result<()> {
    for tries in 0..MOST_SWEEPS {
        if !sweep::provision(app, provision.id()).await? {
            return Ok(());
        }
        let pause = tokio::time::sleep(Duration::from_millis(20 << tries.min(6)));
        job.cancel.run_until_cancelled(pause).await.ok_or_else(Fault::cancelled)?;
    }
    Err(Fault::refused(
        "the cloud will not remove something that an interrupted request left; `runnel orphans` lists it",
    ))
}
