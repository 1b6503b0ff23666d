//! Reads an operation's new events once, however many streams follow it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse;
use service::{Core, OPERATIONS, Problem, Result};
use shared_models::{Operation, OperationId};
use tokio::sync::{Semaphore, SemaphorePermit, watch};

use super::events::page;

const BATCH: u16 = 500;
/// How many of the pool's connections all streams together may use, so that requests never queue behind them.
const CONNECTIONS: usize = 2;
/// How often a feed looks unprompted. A notification is lost only with its connection, whose return wakes all feeds.
const POLL: Duration = Duration::from_secs(60);

/// Consecutive events, as messages.
pub struct Batch {
    /// The id of the event before the first.
    pub after: i64,
    events: Vec<(i64, sse::Event)>,
    /// The finished operation, if no event comes after these.
    end: Option<sse::Event>,
    has_more: bool,
}

impl Batch {
    /// The id to go on after.
    pub fn last(&self) -> i64 {
        self.events.last().map_or(self.after, |(id, _)| *id)
    }

    /// Whether it ends the stream.
    pub fn is_last(&self) -> bool {
        self.end.is_some()
    }

    /// What is new to a reader who has the event `after`.
    pub fn messages_after(&self, after: i64) -> Vec<sse::Event> {
        let new = self.events.iter().filter(|(id, _)| *id > after);
        new.map(|(_, message)| message).chain(&self.end).cloned().collect()
    }
}

/// An operation's latest batch, once there is one. A reader who has missed earlier ones reads those for itself.
pub type Feed = watch::Receiver<Option<Arc<Batch>>>;
type Source = watch::Sender<Option<Arc<Batch>>>;

/// The feeds of one gateway.
#[derive(Clone)]
pub struct Feeds {
    sources: Arc<Mutex<HashMap<OperationId, Source>>>,
    connections: Arc<Semaphore>,
}

impl Default for Feeds {
    fn default() -> Self {
        Self { sources: Arc::default(), connections: Arc::new(Semaphore::new(CONNECTIONS)) }
    }
}

impl Feeds {
    /// Joins an operation's feed, or starts it. Check first that the caller may read the operation.
    pub fn subscribe(&self, core: &Core, id: OperationId) -> Feed {
        let mut sources = self.sources();
        if let Some(source) = sources.get(&id) {
            return source.subscribe();
        }
        let (source, feed) = watch::channel(None);
        sources.insert(id, source.clone());
        tokio::spawn(self.clone().run(core.clone(), id, source));
        feed
    }

    /// Leave for a stream to make a query.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.connections.acquire().await.ok()
    }

    /// The batch after an event, or else the empty one after the latest.
    pub async fn read(&self, core: &Core, id: OperationId, after: Option<i64>) -> Result<Batch> {
        #[derive(sqlx::FromRow)]
        struct Row {
            #[sqlx(flatten)]
            operation: Operation,
            last_event: i64,
        }
        let _turn = self.turn().await;
        // Read before the events: once it has finished, all of them are there.
        let row = sqlx::query_as("SELECT * FROM operations WHERE id = $1").bind(id).fetch_optional(&core.db).await?;
        let Row { operation, last_event } = row.ok_or_else(|| OPERATIONS.not_found(id))?;
        let after = after.unwrap_or(last_event);
        let mut batch = Batch { after, events: Vec::new(), end: None, has_more: false };
        if after < last_event {
            let events = page(core, id, after, BATCH).await?;
            batch.has_more = events.next.is_some();
            for event in events.items {
                let message = sse::Event::default().id(event.id.to_string()).json_data(&event);
                batch.events.push((event.id, message.map_err(Problem::internal)?));
            }
        }
        if operation.state.is_finished() && !batch.has_more {
            batch.end = Some(sse::Event::default().event("end").json_data(&operation).map_err(Problem::internal)?);
        }
        Ok(batch)
    }

    /// Publishes batches until the last one, or until nobody reads them.
    async fn run(self, core: Core, id: OperationId, source: Source) {
        let (mut changes, mut after) = (core.watch(id), None);
        loop {
            let pause = match self.read(&core, id, after).await {
                Ok(batch) => {
                    let (is_last, has_more) = (batch.is_last(), batch.has_more);
                    // An empty batch must not push out one that a reader has yet to see.
                    if after.replace(batch.last()) != Some(batch.last()) || is_last {
                        source.send_replace(Some(Arc::new(batch)));
                    }
                    if is_last {
                        break;
                    }
                    if has_more { Duration::ZERO } else { POLL }
                }
                // Streams stay open while the database is away.
                Err(problem) if problem.status == StatusCode::SERVICE_UNAVAILABLE => Duration::from_secs(1),
                Err(_) => break,
            };
            tokio::select! {
                () = changes.changed(pause) => {}
                () = source.closed() => {}
            }
            // Under the lock, so that nobody joins a feed that is ending.
            let mut sources = self.sources();
            if source.is_closed() {
                sources.remove(&id);
                return;
            }
        }
        self.sources().remove(&id);
    }

    fn sources(&self) -> MutexGuard<'_, HashMap<OperationId, Source>> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
