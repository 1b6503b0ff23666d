//! Runs a service's jobs.

use std::panic::AssertUnwindSafe;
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
    let keeper = AbortOnDropHandle::new(tokio::spawn(async move { keeper.keep().await }));
    let mut new_work = core.watch(NEW_WORK);
    let mut runs = JoinSet::new();
    while !stop.is_cancelled() {
        match leases.claim().await {
            Ok(Some((job, expiry))) => {
                let span = tracing::info_span!("operation", %service, id = %job.id(), kind = job.operation.kind);
                runs.spawn(supervise(handler.clone(), job, expiry).instrument(span));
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
    runs.shutdown().await;
    drop(keeper);
    if let Err(error) = leases.hand_back().await {
        tracing::warn!(%error, "cannot hand the leases back; they will run out");
    }
}

/// Runs a job for as long as its lease holds. A run that ends without finishing the operation leaves the lease to run
/// out, which is the pause before the next try.
async fn supervise(handler: Arc<dyn Handler>, job: Job, expiry: Expiry) {
    let writer = job.clone();
    let writer = AbortOnDropHandle::new(tokio::spawn(async move { writer.write_events().await }));
    let cause = tokio::select! {
        // First, so that a process that wakes from a freeze takes no further step.
        biased;
        () = expiry.reached() => anyhow!("its lease was not renewed in time"),
        ended = run_to_end(&*handler, &job) => match ended {
            Ok(()) => return,
            Err(error) => error,
        },
        error = writer => error.map_or_else(anyhow::Error::from, anyhow::Error::from),
    };
    tracing::warn!("the run was cut short: {cause:#}");
    metrics::counter!("runnel_jobs_interrupted_total").increment(1);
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
