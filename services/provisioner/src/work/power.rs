//! Stops, shelves, starts and reboots machines.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use service::{Core, Job, NewEvent, Outcome};
use shared_models::{EventStatus, Operation, OperationKind, Power};
use sqlx::PgConnection;
use topology::Path;

use super::{Requester, deployer, enqueue};
use crate::app::App;
use crate::engine::World;
use crate::engine::power::{Switches, is_pending, is_switchable, wanted};
use crate::fault::{Fault, Result};
use crate::kinds::{Health, driver};
use crate::ledger::Record;
use crate::store::power::{self, WantedPower};
use crate::store::provisions::Provision;
use crate::store::records::{self, Row};

/// A power operation's input. What each server is to be is on the provision's row.
#[derive(Default, Serialize, Deserialize)]
pub struct Switching {
    pub servers: BTreeSet<Path>,
    pub reboots: bool,
    /// A timer began it, so nobody is waiting to try again.
    pub is_timed: bool,
}

impl Switching {
    /// What it does in one line, as in `shelve web, db`.
    pub fn summary(&self, verb: &str) -> String {
        const NAMED: usize = 5;
        let named = Vec::from_iter(self.servers.iter().take(NAMED).map(String::as_str)).join(", ");
        match self.servers.len().saturating_sub(NAMED) {
            0 => format!("{verb} {named}"),
            more => format!("{verb} {named} and {more} more"),
        }
    }
}

/// The paths of the provision's own servers.
pub async fn servers(core: &Core, tx: &mut PgConnection, provision: &Provision) -> Result<BTreeSet<Path>> {
    let query = sqlx::query_as("SELECT * FROM resources WHERE provision_id = $1").bind(provision.id());
    let rows: Vec<Row> = query.fetch_all(tx).await?;
    let records = rows.into_iter().map(|row| row.open(core)).collect::<Result<Vec<_>>>()?;
    Ok(records.into_iter().filter(is_switchable).map(|record| record.key.path).collect())
}

/// Stores what is wanted of a locked provision's servers, with the operation that makes it so.
pub async fn start(
    core: &Core,
    tx: &mut PgConnection,
    provision: &Provision,
    (wanted, switching): (&WantedPower, &Switching),
    requester: Requester<'_>,
) -> service::Result<Operation> {
    let operation = enqueue(core, tx, provision, (OperationKind::Power, json!(switching)), requester).await?;
    power::set_wanted(tx, provision.id(), wanted).await?;
    // A provision that has failed goes on pointing at the operation that says why.
    let update = sqlx::query("UPDATE provisions SET operation_id = $2 WHERE id = $1 AND state = 'ready'");
    update.bind(provision.id()).bind(operation.object.id).execute(tx).await?;
    Ok(operation)
}

pub(super) async fn run(app: &App, job: &Job, provision: &Provision) -> Result<Outcome> {
    let Switching { servers, reboots, is_timed } = job.input()?;
    let plan = provision.current_plan(&app.core).await?;
    let world = World::observe(app, job.owner(), Some(provision), &plan, &job.cancel).await?;
    let switches = Switches::new(job, provision, &world);
    let is_meant = |record: &Record| servers.contains(&record.key.path) || is_timed && is_pending(provision, record);
    let result = if reboots { switches.reboot(&servers).await } else { switches.switch(is_meant).await };
    store_actual(job, provision, &world, result).await?;

    let is_wanted_running = |record: &Record| is_meant(record) && wanted(provision, record) == Power::Running;
    for gone in world.missing.gone.values().filter(|record| is_switchable(record) && is_meant(record)) {
        let message = format!("{} is gone from the cloud; a repair makes it again", gone.key.path);
        if is_wanted_running(gone) && !is_timed {
            return Err(Fault::refused(message));
        }
        job.emit(NewEvent::new(EventStatus::Warning, message));
    }
    // What was deployed while they slept has passed them by.
    let has_started = !reboots && world.ledger.all().iter().any(|it| is_switchable(it) && is_wanted_running(it));
    if has_started && provision.state == shared_models::ProvisionState::Ready {
        deployer::settle(job, provision).await?;
    }
    Ok(Outcome::Succeeded(None))
}

/// Stores each machine's power, however the switching went, and passes its result on.
async fn store_actual(job: &Job, provision: &Provision, world: &World<'_>, result: Result<()>) -> Result<()> {
    if !result.as_ref().is_err_and(|fault| fault.interrupted) {
        let mut tx = job.begin().await?;
        power::store_actual(&mut tx, provision.id(), world).await?;
        tx.commit().await?;
    }
    result
}

/// Ends an apply or a repair that came to `result`: stops or shelves the machines that it made or had to unshelve.
/// That comes last, so that a new machine has been set up by then. It starts none.
pub(super) async fn restore(app: &App, job: &Job, provision: &Provision, result: Result<()>) -> Result<()> {
    let is_cut_short = result.as_ref().is_err_and(|fault| fault.interrupted) || job.cancel.is_cancelled();
    if provision.wanted_power.is_empty() || is_cut_short {
        return result;
    }
    let is_meant = |record: &Record| {
        let has_failed = matches!(driver(record.kind).health(&record.details.observed), Health::Failed(_));
        is_pending(provision, record)
            && wanted(provision, record) != Power::Running
            && record.details.was_ready
            && !has_failed
    };
    let restored = async {
        let records = records::load(&app.core, provision.id()).await?;
        if records.iter().any(is_meant) {
            let plan = provision.current_plan(&app.core).await?;
            let world = World::observe(app, job.owner(), Some(provision), &plan, &job.cancel).await?;
            let switches = Switches::new(job, provision, &world);
            let switched = switches.switch(is_meant).await;
            store_actual(job, provision, &world, switched).await?;
        }
        Ok::<_, Fault>(())
    };
    match restored.await {
        Err(fault) if fault.interrupted => Err(fault),
        restored => result.and(restored),
    }
}

/// Has the timers try again what one of them began and could not finish.
pub(super) async fn retry_later(job: &Job, tx: &mut PgConnection) -> sqlx::Result<()> {
    if job.operation.kind == OperationKind::Power && job.input().is_ok_and(|input: Switching| input.is_timed) {
        // The pause grows with the time since the timer set what is wanted, so a lasting failure is not told hourly.
        let update =
            "UPDATE provisions SET power_retry_at = now() + least(greatest(now() - updated_at, '5 min'), '1 day')
                      WHERE id = $1";
        sqlx::query(update).bind(job.operation.subject_id).execute(tx).await?;
    } else if job.operation.kind == OperationKind::Destroy {
        // What an expiry could not destroy is shelved, so that it does not run for ever.
        let update = "UPDATE provisions SET power_retry_at = now() WHERE id = $1 AND expired";
        sqlx::query(update).bind(job.operation.subject_id).execute(tx).await?;
    }
    Ok(())
}
