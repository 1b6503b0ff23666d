//! Makes the cloud match a provision's current plan.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use service::{Job, NewEvent, Outcome};
use shared_models::{Change, EventStatus, Fate, Loss};

use super::deployer::{self, Drain};
use super::{power, publish};
use crate::app::App;
use crate::decide::{Adoptions, Decision, Options, Replacements, unapproved_changes};
use crate::engine::{Gate, Run, World};
use crate::fault::{Fault, Result};
use crate::store::{self, provisions::Provision};

/// How long a read of the cloud stays valid. Within this time, an apply with no changes does not read it again.
pub const FRESH: TimeDelta = TimeDelta::seconds(5);

/// What a user has agreed to: an apply's input.
#[derive(Serialize, Deserialize)]
pub struct Approval {
    pub changes: Vec<Change>,
    /// When the cloud was read, if that showed nothing to do and nothing new.
    pub settled_at: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub adoptions: Adoptions,
    #[serde(default)]
    pub replacements: Replacements,
    #[serde(flatten)]
    pub terms: ApplyOptions,
}

/// How an operation goes about its work.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApplyOptions {
    pub timeout_seconds: Option<u64>,
    pub ignore_drain_failure: bool,
}

impl Approval {
    /// The losses that have consent, which are all that were previewed.
    fn consented(&self, now: &Decision) -> Vec<Loss> {
        // An operation that was stored in format version 1 names the paths that lose data, but not the objects.
        let is_unnamed = |change: &&Change| change.loses.is_some() && change.losses.is_empty();
        let paths: Vec<_> = self.changes.iter().filter(is_unnamed).map(|change| &change.path).collect();
        let by_path = now.losses().into_iter().filter(|loss| paths.contains(&&loss.path));
        shared_models::losses(&self.changes).chain(by_path).cloned().collect()
    }
}

pub(super) async fn run(app: &App, job: &Job, provision: &Provision) -> Result<Outcome> {
    let approval: Approval = job.input()?;
    let is_settled = match approval.settled_at {
        Some(read_at) => store::now(&app.core).await? - read_at <= FRESH,
        None => false,
    };
    let work = async {
        if !is_settled {
            reconcile(app, job, provision, approval).await?;
        }
        mark_ready(job, provision).await?;
        deployer::settle(job, provision).await
    };
    power::restore(app, job, provision, work.await).await?;

    let mut tx = job.begin().await?;
    let done = "UPDATE revisions SET state = 'succeeded' WHERE provision_id = $1 AND operation_id = $2";
    sqlx::query(done).bind(provision.id()).bind(job.id()).execute(&mut *tx).await?;
    Ok(job.finish(tx, Outcome::Succeeded(None)).await?)
}

/// Notes that the plan has been applied whole, and forgets what only earlier ones needed.
async fn mark_ready(job: &Job, provision: &Provision) -> Result<()> {
    let mut tx = job.begin().await?;
    let done = sqlx::query(
        "WITH unread AS (DELETE FROM output_reads WHERE provision_id = $1 AND revision < $2)
         UPDATE provisions SET state = 'ready', good_revision = revision, last_good_plan_id = plan_id,
             wanted_power = wanted_power - ARRAY(
                 SELECT jsonb_object_keys(wanted_power) EXCEPT SELECT path FROM resources WHERE provision_id = $1)
         WHERE id = $1",
    );
    done.bind(provision.id()).bind(provision.revision).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

async fn reconcile(app: &App, job: &Job, provision: &Provision, approval: Approval) -> Result<()> {
    let plan = provision.current_plan(&app.core).await?;
    let world = World::observe(app, job.owner(), Some(provision), &plan, &job.cancel).await?;
    let approved_loss_ids = shared_models::losses(&approval.changes).filter(|loss| loss.fate != Fate::Wiped);
    let approved_loss_ids = approved_loss_ids.map(|loss| loss.resource_id.clone()).collect();
    let (adoptions, replacements) = (approval.adoptions.clone(), approval.replacements.clone());
    let options = Options { adoptions, replacements, approved_loss_ids, ..Options::default() };
    let decision = world.decide(&options).await?;
    let unseen = unapproved_changes(&approval.changes, &decision.changes, job.epoch > 1);
    if !unseen.is_empty() {
        let unseen = unseen.join("; ");
        return Err(Fault::refused(format!("the cloud has moved since the preview; applying now would also {unseen}")));
    }
    carry_out(job, provision, &world, &decision, &approval.consented(&decision), approval.terms).await
}

/// Drains the machines that go, makes the changes, and publishes whatever came of them.
pub(super) async fn carry_out(
    job: &Job,
    provision: &Provision,
    world: &World<'_>,
    decision: &Decision,
    consented: &[Loss],
    terms: ApplyOptions,
) -> Result<()> {
    let gate = Gate::new(&job.core, provision, consented);
    gate.admit(&decision.losses()).await?;
    let drain = Drain {
        machine_ids: decision.leaving_machines(),
        next_plan_id: Some(world.plan.id),
        ignores_failure: terms.ignore_drain_failure,
    };
    deployer::drain(job, provision, drain).await?;
    let result = Run::new(job, provision, world, decision, &gate, terms.timeout_seconds).execute().await;
    if result.as_ref().is_err_and(|fault| fault.interrupted) {
        return result;
    }
    for problem in publish(job, world).await? {
        job.emit(NewEvent::new(EventStatus::Warning, problem));
    }
    result
}
