//! Makes the cloud match a provision's current plan.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use service::{Job, NewEvent, Outcome};
use shared_models::{Change, EventStatus};

use super::{deployer, publish};
use crate::app::App;
use crate::engine::{Decision, Options, Run, World, decide, moved};
use crate::fault::{Fault, Result};
use crate::store::{self, provisions::Provision};

/// For this long after a look at the cloud, applying needs no other to tell that it has nothing to do.
pub const FRESH: TimeDelta = TimeDelta::seconds(5);

/// What a user has agreed to: an apply's input.
#[derive(Serialize, Deserialize)]
pub struct Approval {
    pub changes: Vec<Change>,
    /// When the cloud was read, if that showed nothing to do and nothing new.
    pub settled_at: Option<DateTime<Utc>>,
    pub adopt: std::collections::BTreeMap<String, String>,
    pub timeout_seconds: Option<u64>,
}

pub(super) async fn run(app: &App, job: &Job, provision: &Provision) -> Result<Outcome> {
    let approval: Approval = job.input()?;
    let is_settled = match approval.settled_at {
        Some(read_at) => store::now(&app.core).await? - read_at <= FRESH,
        None => false,
    };
    if !is_settled {
        reconcile(app, job, provision, approval).await?;
    }

    let mut tx = job.begin().await?;
    let done =
        "UPDATE provisions SET state = 'ready', good_revision = revision, last_good_plan_id = plan_id WHERE id = $1";
    sqlx::query(done).bind(provision.id()).execute(&mut *tx).await?;
    tx.commit().await?;
    deployer::settle(job, provision).await?;

    let mut tx = job.begin().await?;
    let done = "UPDATE revisions SET state = 'succeeded' WHERE provision_id = $1 AND operation_id = $2";
    sqlx::query(done).bind(provision.id()).bind(job.id()).execute(&mut *tx).await?;
    Ok(job.finish(tx, Outcome::Succeeded(None)).await?)
}

async fn reconcile(app: &App, job: &Job, provision: &Provision, approval: Approval) -> Result<()> {
    let Approval { changes, adopt, timeout_seconds, .. } = approval;
    let plan = provision.current_plan(&app.core).await?;
    let world = World::observe(app, job.owner(), Some(provision), &plan, &job.cancel).await?;
    let decision = decide(&world, &Options { adopt, ..Options::default() }).await?;
    let unseen = moved(&changes, &decision.changes, job.epoch > 1);
    if !unseen.is_empty() {
        let unseen = unseen.join("; ");
        return Err(Fault::refused(format!("the cloud has moved since the preview; applying now would also {unseen}")));
    }
    carry_out(job, provision, &world, &decision, timeout_seconds).await
}

/// Drains the machines that go, makes the changes, and publishes whatever came of them.
pub(super) async fn carry_out(
    job: &Job,
    provision: &Provision,
    world: &World<'_>,
    decision: &Decision,
    timeout_seconds: Option<u64>,
) -> Result<()> {
    deployer::drain(job, provision, decision.leaving_machines(), Some(world.plan.id)).await?;
    let result = Run::new(job, provision, world, decision, timeout_seconds).execute().await;
    if result.as_ref().is_err_and(|fault| fault.interrupted) {
        return result;
    }
    for problem in publish(job, world).await? {
        job.emit(NewEvent::new(EventStatus::Warning, problem));
    }
    result
}
