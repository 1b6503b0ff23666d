//! Compares the cloud with a provision's plan, on demand or on a schedule, and repairs what loses no data.

use chrono::Utc;
use serde_json::json;
use service::{Core, Job, Outcome};
use shared_models::{Action, Change, DriftReport, DriftRequest, OperationKind, OwnerId, ProvisionId};
use sqlx::types::Json;

use super::apply::{ApplyOptions, carry_out};
use super::{Requester, deployer, enqueue, power};
use crate::app::App;
use crate::decide::{Options, Purpose};
use crate::engine::World;
use crate::fault::{Fault, Result};
use crate::health;
use crate::report;
use crate::store;
use crate::store::provisions::{PROVISIONS, Provision};

pub(super) async fn run(app: &App, job: &Job, provision: &Provision) -> Result<Outcome> {
    let DriftRequest { repair } = job.input()?;
    let plan = provision.current_plan(&app.core).await?;
    let world = World::observe(app, job.owner(), Some(provision), &plan, &job.cancel).await?;
    let decision = world.decide(&Options { purpose: Purpose::Repair, ..Options::default() }).await?;
    // Something that is merely busy, as a rebooting server is, has not drifted.
    let mendable: Vec<Change> =
        decision.changes.iter().filter(|change| change.action != Action::Wait).cloned().collect();
    let mut report = DriftReport {
        checked_at: Utc::now(),
        changes: decision.withheld.clone(),
        repaired: Vec::new(),
        warnings: decision.warnings.clone(),
    };
    // Nobody has consented to anything.
    let mut result =
        if repair { carry_out(job, provision, &world, &decision, &[], ApplyOptions::default()).await } else { Ok(()) };
    match &result {
        Err(fault) if fault.interrupted => return Err(fault.clone()),
        Ok(()) if repair => report.repaired = mendable,
        _ => report.changes.extend(mendable),
    }
    // A failure here is the software's, and leaves the resources mended.
    if repair && result.is_ok() && (!decision.changes.is_empty() || job.epoch > 1) {
        result = match deployer::settle(job, provision).await {
            Err(fault) if fault.interrupted => return Err(fault),
            settled => settled,
        };
    }
    if repair {
        result = match power::restore(app, job, provision, result).await {
            Err(fault) if fault.interrupted => return Err(fault),
            restored => restored,
        };
    }
    // A repair has changed the power since the cloud was read, and has stored how it left it.
    let actual = match repair {
        true => PROVISIONS.owned_by::<Provision>(&app.core.db, job.owner(), provision.id()).await?.actual_power.0,
        false => report::power(&world),
    };
    let machines = store::power::of_machines(&provision.wanted_power, &actual);
    report.warnings.extend(health::of_power(&machines).into_iter().map(|condition| condition.message));

    let mut tx = job.begin().await?;
    // A mere check holds no lock, so an apply may have begun meanwhile, and its work is no drift.
    let update = "UPDATE provisions SET drift = $2 WHERE id = $1 AND revision = $3 AND state = 'ready'";
    let update = sqlx::query(update).bind(provision.id()).bind(Json(&report)).bind(provision.revision);
    let stored = update.execute(&mut *tx).await?;
    if stored.rows_affected() > 0 {
        crate::drift_notice::publish(&mut tx, provision, &report, &machines).await?;
    }
    // For the same reason, a power operation may know better than what was read here. A repair has stored it already.
    let is_overtaken = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM operations WHERE subject = $1 AND kind = 'power' AND coalesce(finished_at, now()) > $2)",
    );
    let is_overtaken = is_overtaken.bind(provision.id()).bind(job.operation.object.created_at);
    let is_overtaken: bool = is_overtaken.fetch_one(&mut *tx).await?;
    if stored.rows_affected() > 0 && !is_overtaken && !repair {
        store::power::store_actual(&mut tx, provision.id(), &world).await?;
    }
    if let Err(fault) = result {
        tx.commit().await?;
        return Err(fault);
    }
    if stored.rows_affected() == 0 {
        return Err(Fault::refused(format!("{} was changed while it was being checked", provision.name)));
    }
    Ok(job.finish(tx, Outcome::Succeeded(Some(json!(report)))).await?)
}

pub fn summary(request: DriftRequest) -> &'static str {
    if request.repair { "repair drift" } else { "check drift" }
}

/// Starts the scheduled checks, for as long as the service runs.
pub async fn on_schedule(app: App) {
    loop {
        tokio::time::sleep(app.settings.sweep_interval).await;
        while let Some(started) = start_one(&app.core).await.transpose() {
            if let Err(problem) = started {
                tracing::warn!(problem.detail, "could not start a scheduled drift check");
                break;
            }
        }
    }
}

/// Starts a check that is due, if there is one. A provision that is busy or has failed misses its turn.
async fn start_one(core: &Core) -> service::Result<Option<()>> {
    let due: Option<(OwnerId, ProvisionId)> = sqlx::query_as(
        "UPDATE provisions SET next_drift_check = now() + make_interval(secs => (drift_schedule ->> 'intervalSeconds')::int)
         WHERE id = (SELECT id FROM provisions WHERE next_drift_check <= now() LIMIT 1 FOR UPDATE SKIP LOCKED)
         RETURNING owner_id, id",
    )
    .fetch_optional(&core.db)
    .await?;
    let Some((owner, id)) = due else { return Ok(None) };
    let mut tx = core.db.begin().await?;
    let is_idle =
        "SELECT state = 'ready' AND NOT EXISTS (SELECT FROM operations WHERE subject = $1 AND finished_at IS NULL)
                   FROM provisions WHERE id = $1 FOR NO KEY UPDATE";
    if sqlx::query_scalar(is_idle).bind(id).fetch_optional(&mut *tx).await? == Some(true) {
        let provision: Provision = PROVISIONS.owned_by(&mut *tx, owner, id).await?;
        let request = DriftRequest {
            repair: provision.held_by.is_none() && provision.drift_schedule.as_ref().is_some_and(|it| it.repair),
        };
        enqueue(core, &mut tx, &provision, (OperationKind::Drift, json!(request)), Requester::timer(summary(request)))
            .await?;
        tx.commit().await?;
    }
    Ok(Some(()))
}
