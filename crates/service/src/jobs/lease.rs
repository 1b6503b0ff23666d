//! Claiming, renewing and handing back leases, all on the database's clock.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use shared_models::OperationId;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Job;
use super::connection::{Turn, WorkerConnection};
use crate::notify::{self, CANCELLED};
use crate::{Core, ServiceName};

/// Takes the oldest free job of the owner who has the fewest running, if that is under `$2`. Children and cancelled
/// operations are let past the limit: something that holds a place is waiting for them, or they are about to end.
const CLAIM: &str = "
    WITH busy AS (
        SELECT owner_id, count(*) AS running FROM operations
        WHERE service = $1 AND finished_at IS NULL AND lease_until > now() GROUP BY owner_id
    ), chosen AS (
        SELECT o.id FROM operations o LEFT JOIN busy USING (owner_id)
        WHERE o.service = $1 AND o.finished_at IS NULL AND (o.lease_until IS NULL OR o.lease_until <= now())
          AND (o.parent_id IS NOT NULL OR o.cancel_requested OR coalesce(running, 0) < $2)
        ORDER BY coalesce(running, 0), o.id LIMIT 1 FOR UPDATE OF o SKIP LOCKED
    )
    UPDATE operations o SET state = 'running', epoch = epoch + 1, crashes = crashes + (lease_until IS NOT NULL)::integer,
        last_batch = 0, lease_until = now() + make_interval(secs => $3), updated_at = now()
    FROM chosen WHERE o.id = chosen.id RETURNING o.*";

/// Extends the leases that are still ours. It skips a locked row, so that one job cannot make the others lose theirs.
const RENEW: &str = "
    UPDATE operations SET lease_until = now() + make_interval(secs => $3) WHERE id IN (
        SELECT id FROM operations JOIN unnest($1, $2) AS held (id, epoch) USING (id, epoch)
        WHERE finished_at IS NULL AND lease_until IS NOT NULL FOR NO KEY UPDATE OF operations SKIP LOCKED)
    RETURNING id, epoch, cancel_requested";

type Held = HashMap<(OperationId, i64), (Job, watch::Sender<Instant>)>;

/// The leases of one worker.
pub(super) struct Leases {
    core: Core,
    service: ServiceName,
    length: Duration,
    pub(super) connection: WorkerConnection,
    held: Mutex<Held>,
}

/// The moment until which a lease is surely ours: its length, counted from before the database was asked.
pub(super) struct Expiry(watch::Receiver<Instant>);

impl Expiry {
    /// Returns once the lease may have passed to another.
    pub(super) async fn reached(&self) {
        loop {
            let deadline = *self.0.borrow();
            if deadline <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(deadline).await;
        }
    }
}

impl Leases {
    pub(super) fn new(core: Core, service: ServiceName) -> Self {
        let length = Duration::from_secs(core.config.lease_seconds.into());
        Self { connection: WorkerConnection::beside(&core.db), core, service, length, held: Mutex::default() }
    }

    pub(super) async fn claim(&self, turn: Turn<'_>) -> sqlx::Result<Option<(Job, Expiry)>> {
        let free = {
            let mut held = self.held();
            held.retain(|_, (_, expiry)| !expiry.is_closed());
            metrics::gauge!("runnel_jobs_running", "service" => self.service.as_str()).set(held.len() as f64);
            i64::from(self.core.config.running_operations) - held.len() as i64
        };
        // An owner gets no more places than are left free. So however many have jobs that hang, they never take the
        // last places from an owner who has none.
        let share = free.min(self.core.config.running_operations_per_owner.into());
        let asked = Instant::now();
        let claim = sqlx::query_as(CLAIM).bind(self.service.as_str()).bind(share).bind(self.length.as_secs_f64());
        let Some(row) = turn.fetch(claim).await?.pop() else { return Ok(None) };
        let job = Job::new(self.core.clone(), row);
        let (sender, receiver) = watch::channel(asked + self.length);
        self.held().insert((job.id(), job.epoch), (job.clone(), sender));
        Ok(Some((job, Expiry(receiver))))
    }

    /// Renews the leases for ever, and passes on the cancellations that it sees.
    pub(super) async fn keep(&self) {
        let mut cancellations = self.core.watch(CANCELLED);
        loop {
            cancellations.changed(self.length / 6).await;
            if let Err(error) = self.renew().await {
                tracing::warn!(%error, "cannot renew the leases");
            }
        }
    }

    async fn renew(&self) -> sqlx::Result<()> {
        let running =
            |held: &Held| held.iter().filter(|(_, (_, expiry))| !expiry.is_closed()).map(|(key, _)| *key).unzip();
        let (ids, epochs): (Vec<OperationId>, Vec<i64>) = running(&self.held());
        if ids.is_empty() {
            return Ok(());
        }
        let turn = self.connection.turn().await?;
        let asked = Instant::now();
        let renew = sqlx::query_as(RENEW).bind(ids).bind(epochs).bind(self.length.as_secs_f64());
        let renewed: Vec<(OperationId, i64, bool)> = turn.fetch(renew).await?;
        let held = self.held();
        for (id, epoch, cancel_requested) in renewed {
            if let Some((job, expiry)) = held.get(&(id, epoch)) {
                expiry.send_replace(asked + self.length);
                if cancel_requested {
                    job.cancel.cancel();
                }
            }
        }
        Ok(())
    }

    /// Frees a job at once. Its run must have ended.
    pub(super) async fn hand_back(&self, job: &Job) -> sqlx::Result<()> {
        if let Err(error) = job.flush().await {
            tracing::warn!(%error, "the last events were not stored");
        }
        let release = "UPDATE operations SET lease_until = NULL WHERE (id, epoch) = ($1, $2)";
        sqlx::query(release).bind(job.id()).bind(job.epoch).execute(&self.core.db).await?;
        self.core.notify(&self.core.db, notify::NEW_WORK).await
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
