//! A claimed operation, as its handler sees it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use shared_models::{Operation, OperationId, OperationState, OwnerId};
use sqlx::{PgConnection, PgTransaction};
use tokio::sync::{Notify, RwLock};
use tokio_util::sync::CancellationToken;

use super::events::{self, Batch, NewEvent};
use crate::{Core, Sealed, database, notices, notify};

/// Does a service's operations.
#[async_trait::async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Does the work, from wherever an earlier run left it. Any `.await` may be the last line to run: the future is
    /// dropped when the lease is lost or the server stops, so it must not leave detached tasks behind.
    ///
    /// After an error that may pass (the database or another service is away) the job is run again. Any other error
    /// fails the operation, and the user sees its text.
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome>;

    /// Puts the service's own rows in order, in the transaction that fails an operation because `run` returned an
    /// error, panicked, or was cut short too often.
    async fn abandon(&self, _job: &Job, _tx: &mut PgConnection, _error: &str) -> anyhow::Result<()> {
        Ok(())
    }
}

/// How an operation ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// With the operation's `result`, if it has one. That is not sealed.
    Succeeded(Option<Value>),
    Failed(String),
    Cancelled,
}

/// An operation under this process's lease. Cheap to clone.
#[derive(Clone)]
pub struct Job(Arc<Claimed>);

/// The fields of a [`Job`].
pub struct Claimed {
    pub core: Core,
    /// As it stood when it was claimed.
    pub operation: Operation,
    /// With the operation's id, the arguments of the SQL function `fence`. A single statement is fenced by adding
    /// `WHERE (SELECT fence($1, $2))`, which raises an error once the lease is lost.
    pub epoch: i64,
    /// How many earlier runs were cut short by a crash or an outage.
    pub crashes: u32,
    /// Cancelled when a user cancels the operation, which may be before the run starts.
    pub cancel: CancellationToken,
    input: Sealed,
    unwritten: Mutex<Vec<NewEvent>>,
    emitted: Notify,
    /// Held while a batch is written, to keep batches in order.
    writing: tokio::sync::Mutex<Batch>,
    /// Shared by the steps that a stop waits for.
    steps: RwLock<()>,
    finished: AtomicBool,
}

#[derive(sqlx::FromRow)]
pub(super) struct ClaimedRow {
    #[sqlx(flatten)]
    operation: Operation,
    epoch: i64,
    #[sqlx(try_from = "i32")]
    crashes: u32,
    input: Sealed,
}

impl std::ops::Deref for Job {
    type Target = Claimed;

    fn deref(&self) -> &Claimed {
        &self.0
    }
}

impl Job {
    pub(super) fn new(core: Core, row: ClaimedRow) -> Self {
        let ClaimedRow { operation, epoch, crashes, input } = row;
        let cancel = CancellationToken::new();
        if operation.cancel_requested {
            cancel.cancel();
        }
        let (unwritten, emitted, writing, steps, finished) = Default::default();
        Self(Arc::new(Claimed {
            core,
            operation,
            epoch,
            crashes,
            cancel,
            input,
            unwritten,
            emitted,
            writing,
            steps,
            finished,
        }))
    }

    /// The operation's id.
    pub fn id(&self) -> OperationId {
        self.operation.object.id
    }

    /// The operation's owner.
    pub fn owner(&self) -> OwnerId {
        self.operation.object.owner
    }

    /// The input that it was enqueued with.
    pub fn input<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        self.core.sealer.open(&self.input)
    }

    /// Begins a transaction that can commit only while this run holds the operation. Keep it short, and make no
    /// outside call in it: Postgres ends a transaction that sits idle for the length of a lease.
    pub async fn begin(&self) -> sqlx::Result<PgTransaction<'static>> {
        let mut tx = self.core.db.begin().await?;
        sqlx::query("SELECT fence($1, $2)").bind(self.id()).bind(self.epoch).execute(&mut *tx).await?;
        Ok(tx)
    }

    /// Hold this over a step that cannot be taken twice. A server that is asked to stop waits for such steps, for up to
    /// `RUNNEL_STOP_SECONDS`, and starts no more of them. Do not take it while holding it.
    pub async fn delay_stop(&self) -> impl Send + '_ {
        self.steps.read().await
    }

    /// Waits for the steps under [`Job::delay_stop`]. The lock is fair, so none starts meanwhile.
    pub(super) async fn between_steps(&self) -> impl Send + '_ {
        self.steps.write().await
    }

    /// Queues an event, to be stored in a batch within moments. A crash can lose the last batch.
    pub fn emit(&self, event: NewEvent) {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner).push(event);
        self.emitted.notify_one();
    }

    /// Commits `tx` together with the operation's end and its last events. Return the result from `run`. A handler
    /// with no last writes can just return an [`Outcome`].
    pub async fn finish(&self, mut tx: PgTransaction<'_>, outcome: Outcome) -> sqlx::Result<Outcome> {
        let mut batch = self.writing.lock().await;
        batch.store_next(&mut tx, (self.id(), self.epoch), || self.take_events()).await?;
        let (state, result, error) = match &outcome {
            Outcome::Succeeded(result) => (OperationState::Succeeded, result.clone().map(events::storable_json), None),
            Outcome::Failed(error) => (OperationState::Failed, None, Some(events::storable(error))),
            Outcome::Cancelled => (OperationState::Cancelled, None, None),
        };
        // The input may hold secrets, and has served its purpose.
        let update = "UPDATE operations SET state = $2, result = $3, error = $4, input = $5, lease_until = NULL,
                      finished_at = clock_timestamp(), updated_at = clock_timestamp() WHERE id = $1";
        let nothing = self.core.sealer.seal_bytes(b"null");
        sqlx::query(update)
            .bind(self.id())
            .bind(state)
            .bind(result)
            .bind(error)
            .bind(nothing)
            .execute(&mut *tx)
            .await?;
        // A child's failure is its parent's too, and is told once.
        if state == OperationState::Failed && self.operation.parent_id.is_none() {
            notices::publish_failure(&mut tx, &self.operation).await?;
        }
        self.core.notify(&mut *tx, notify::end_of(self.id())).await?;
        tx.commit().await?;
        self.finished.store(true, Ordering::Release);
        tracing::info!(?state, "the operation ended");
        let labels = [("kind", self.operation.kind.to_string()), ("state", format!("{state:?}").to_lowercase())];
        metrics::counter!("runnel_operations_total", &labels).increment(1);
        Ok(outcome)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Acquire)
    }

    /// Stores emitted events until it is dropped, or fails for good. It sits out a database that is away: whether the
    /// run may go on meanwhile is for its lease to say.
    pub(super) async fn write_events(&self) -> sqlx::Error {
        loop {
            self.emitted.notified().await;
            while let Err(error) = self.flush().await {
                if !database::is_transient(&error) || database::is_lost_lease(&error) {
                    return error;
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub(super) async fn flush(&self) -> sqlx::Result<()> {
        // The connection comes first: `finish` waits for the lock while it holds one, perhaps the pool's last.
        let mut connection = self.core.db.acquire().await?;
        let mut batch = self.writing.lock().await;
        let has_news = !self.unwritten.lock().unwrap_or_else(PoisonError::into_inner).is_empty();
        if self.is_finished() || (batch.is_stored() && !has_news) {
            return Ok(());
        }
        batch.store_next(&mut connection, (self.id(), self.epoch), || self.take_events()).await
    }

    fn take_events(&self) -> Vec<NewEvent> {
        std::mem::take(&mut self.unwritten.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
