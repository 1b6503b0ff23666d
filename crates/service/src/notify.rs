//! Wake-ups through Postgres's NOTIFY. Each is only a hint to reread state, with a timer behind it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{PgExecutor, PgPool};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::Core;
use crate::database::CONNECT_TIMEOUT;

/// The topic that says that there may be a job to claim.
pub(crate) const NEW_WORK: Uuid = Uuid::nil();
/// The topic that says that some operation was cancelled.
pub(crate) const CANCELLED: Uuid = Uuid::max();

/// How long the listening connection may be silent before it is checked, and how long it has to answer.
const SILENCE: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// The topic that says that an operation has ended. Those who wait only for that are not woken by each event.
pub(crate) fn end_of(operation: impl Into<Uuid>) -> Uuid {
    Uuid::from_u128(!operation.into().as_u128())
}

type Topics = Arc<Mutex<HashMap<Uuid, watch::Sender<()>>>>;

/// One connection that listens for the whole process.
pub(crate) struct Notifications {
    topics: Topics,
    closing: CancellationToken,
    listener: tokio::sync::Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Notifications {
    pub(crate) fn listen(db: &PgPool) -> Self {
        let (topics, closing) = (Topics::default(), CancellationToken::new());
        let listener = tokio::spawn(listen_until(closing.clone(), db.clone(), topics.clone()));
        Self { topics, closing, listener: Some(AbortOnDropHandle::new(listener)).into() }
    }

    /// Stops listening, and waits until the connection is closed.
    pub(crate) async fn close(&self) {
        self.closing.cancel();
        if let Some(listener) = self.listener.lock().await.take() {
            listener.await.ok();
        }
    }
}

async fn listen_until(closing: CancellationToken, db: PgPool, topics: Topics) {
    while !closing.is_cancelled() {
        // A new pool each time, since a connection that hangs would never come back to the old one.
        let pool = own_connection(&db);
        let ended = closing.run_until_cancelled(relay(&pool, &topics)).await;
        // An open pool would test the connection that the listener gives back, and warn that it is dead.
        timeout(CLOSE_TIMEOUT, pool.close()).await.ok();
        if let Some(Err(error)) = ended {
            tracing::warn!(%error, "not listening for notifications; trying again");
            closing.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
        }
    }
}

/// A pool of one connection, which is what a listener is made from.
fn own_connection(db: &PgPool) -> PgPool {
    let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
    pool.acquire_timeout(CONNECT_TIMEOUT).connect_lazy_with((*db.connect_options()).clone())
}

/// Passes notifications on until the connection is lost.
async fn relay(pool: &PgPool, topics: &Topics) -> anyhow::Result<()> {
    let topics = || topics.lock().unwrap_or_else(PoisonError::into_inner);
    let mut listener = PgListener::connect_with(pool).await?;
    listener.eager_reconnect(false);
    timeout(SILENCE, listener.listen("runnel")).await??;
    // Anything may have happened while nobody listened.
    topics().values().for_each(|sender| sender.send_replace(()));
    loop {
        let Ok(received) = timeout(SILENCE, listener.try_recv()).await else {
            // A database that fails over to another host closes nothing, so silence has to be told from loss.
            timeout(SILENCE, sqlx::query("SELECT 1").execute(&mut listener)).await??;
            continue;
        };
        let topic = received?.context("the connection was closed")?.payload().parse().unwrap_or_default();
        if let Some(sender) = topics().get(&topic) {
            sender.send_replace(());
        }
    }
}

/// A subscription to a topic. Take it before reading the state that it is about, so that no change is missed.
pub struct Watch(watch::Receiver<()>);

impl Watch {
    /// Waits for a notification since the last call, or for `at_most`.
    pub async fn changed(&mut self, at_most: Duration) {
        tokio::select! {
            Ok(()) = self.0.changed() => {}
            () = tokio::time::sleep(at_most) => {}
        }
    }
}

impl Core {
    /// Subscribes to a topic: any id. An operation's id is notified at each event and at its end, and a user's at
    /// each change of their standing.
    pub fn watch(&self, topic: impl Into<Uuid>) -> Watch {
        let mut topics = self.notifications.topics.lock().unwrap_or_else(PoisonError::into_inner);
        topics.retain(|_, sender| !sender.is_closed());
        Watch(topics.entry(topic.into()).or_default().subscribe())
    }

    /// Wakes a topic's watchers in every process, once `db`'s transaction commits.
    pub async fn notify(&self, db: impl PgExecutor<'_>, topic: impl Into<Uuid>) -> sqlx::Result<()> {
        sqlx::query("SELECT pg_notify('runnel', $1::text)").bind(topic.into()).execute(db).await.map(drop)
    }
}
