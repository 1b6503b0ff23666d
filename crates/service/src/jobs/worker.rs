//! Runs a service's jobs.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use axum::http::StatusCode;
use futures::FutureExt;
use shared_models::EventStatus;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::lease::{Expiry, Leases};
use super::{Handler, Job, NewEvent, Outcome};
use crate::notify::NEW_WORK;
use crate::{Core, Problem, ServiceName, database};

/// How often to look for jobs unprompted. Nothing announces that a lease has run out.
const POLL: Duration = Duration::from_secs(1);

/// Claims and runs jobs until `stop`, and then hands them back.
pub(crate) async fn work(core: Core, service: ServiceName, handler: Arc<dyn Handler>, stop: CancellationToken) {
    let leases = Arc::new(Leases::new(core.clone(), service));
    let keeper = leases.clone();
    let _keeper = AbortOnDropHandle::new(tokio::spawn(async move { keeper.keep().await }));
    let mut new_work = core.watch(NEW_WORK);
    // Not `stop` itself, which is also cancelled when the service is crashed.
    let leaving = CancellationToken::new();
    let mut runs = JoinSet::new();
    // A stop ends the wait for the database, but not a claim: that job would be left with nobody to hand it back.
    while let Some(turn) = stop.run_until_cancelled(leases.connection.turn()).await {
        match async { leases.claim(turn?).await }.await {
            Ok(Some((job, expiry))) => {
                let span = tracing::info_span!("operation", %service, id = %job.id(), kind = %job.operation.kind);
                runs.spawn(supervise(handler.clone(), leases.clone(), job, expiry, leaving.clone()).instrument(span));
                continue;
            }
            Ok(None) => {}
            Err(error) => tracing::warn!(%error, "cannot look for jobs"),
        }
        tokio::select! {
            () = new_work.changed(POLL) => {}
            Some(_) = runs.join_next() => {}
            () = stop.cancelled() => {}
        }
    }
    leaving.cancel();
    while runs.join_next().await.is_some() {}
}

/// Runs a job for as long as its lease holds, or until the server is `leaving`. A run that is cut short leaves the
/// lease to run out, which is the pause before the next try.
async fn supervise(
    handler: Arc<dyn Handler>,
    leases: Arc<Leases>,
    job: Job,
    expiry: Expiry,
    leaving: CancellationToken,
) {
    let writer = job.clone();
    let writer = AbortOnDropHandle::new(tokio::spawn(async move { writer.write_events().await }));
    let cut_short = tokio::select! {
        // First, so that a process that wakes from a freeze takes no further step.
        biased;
        () = expiry.reached() => Some(anyhow!("its lease was not renewed in time")),
        () = time_to_leave(&job, &leaving) => None,
        ended = run_to_end(&*handler, &job) => match ended {
            Ok(()) => return,
            Err(error) => Some(error),
        },
        error = writer => Some(error.map_or_else(anyhow::Error::from, anyhow::Error::from)),
    };
    drop(expiry);
    let Some(cause) = cut_short else {
        if let Err(error) = leases.hand_back(&job).await {
            tracing::warn!(%error, "cannot hand the lease back; it will run out");
        }
        return;
    };
    tracing::warn!("the run was cut short: {cause:#}");
    metrics::counter!("runnel_jobs_interrupted_total").increment(1);
    // This is fenced, so it stores the last events only if nobody has taken over.
    job.flush().await.ok();
}

/// Returns once the server is leaving and the job is in no step that cannot be taken twice, or has had its time.
async fn time_to_leave(job: &Job, leaving: &CancellationToken) {
    leaving.cancelled().await;
    let mut between_steps = pin!(job.between_steps());
    if futures::poll!(&mut between_steps).is_ready() {
        return;
    }
    let seconds = job.core.config.stop_seconds;
    tracing::info!(seconds, "waiting for a step that cannot be repeated, before stopping");
    tokio::time::timeout(Duration::from_secs(seconds.into()), between_steps).await.ok();
}

async fn run_to_end(handler: &dyn Handler, job: &Job) -> anyhow::Result<()> {
    tracing::info!(epoch = job.epoch, crashes = job.crashes, "the operation is running");
    let ended = if job.crashes > job.core.config.max_crashes {
        Err(anyhow!("gave up after being cut short {} times; the server's log has the causes", job.crashes))
    } else {
        if job.epoch > 1 {
            job.emit(NewEvent::new(EventStatus::Info, "resumed after an interruption"));
        }
        let run = AssertUnwindSafe(handler.run(job)).catch_unwind().await;
        run.unwrap_or_else(|_| Err(anyhow!("internal error; the server's log has the cause")))
    };
    match ended {
        _ if job.is_finished() => {}
        Ok(outcome) => drop(job.finish(job.core.db.begin().await?, outcome).await?),
        Err(error) if may_pass(&error) => return Err(error),
        Err(error) => fail(handler, job, format!("{error:#}")).await?,
    }
    Ok(())
}

async fn fail(handler: &dyn Handler, job: &Job, message: String) -> anyhow::Result<()> {
    let mut tx = job.begin().await?;
    match handler.abandon(job, &mut tx, &super::events::storable(&message)).await {
        Ok(()) => {}
        Err(error) if may_pass(&error) => return Err(error),
        // The operation must end even so, or it would block its subject for ever.
        Err(error) => {
            tracing::error!("cannot tidy up after the operation: {error:#}");
            tx.rollback().await?;
            tx = job.begin().await?;
        }
    }
    job.finish(tx, Outcome::Failed(message)).await?;
    Ok(())
}

fn may_pass(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        cause.downcast_ref::<sqlx::Error>().is_some_and(database::is_transient)
            || cause.downcast_ref::<Problem>().is_some_and(|problem| problem.status == StatusCode::SERVICE_UNAVAILABLE)
    })
}
