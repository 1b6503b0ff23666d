//! Writing events.

use chrono::{DateTime, Utc};
use serde_json::Value;
use shared_models::{EventStatus, OperationId};
use sqlx::{PgConnection, PgExecutor};

use crate::Core;
use crate::database::column;

/// An event to store. Its text must hold no secret.
#[derive(Debug, Clone)]
pub struct NewEvent {
    at: DateTime<Utc>,
    subject: Option<String>,
    status: EventStatus,
    message: String,
    details: Option<Value>,
}

impl NewEvent {
    /// An event of the operation as a whole.
    pub fn new(status: EventStatus, message: impl AsRef<str>) -> Self {
        Self { at: Utc::now(), subject: None, status, message: storable(message.as_ref()), details: None }
    }

    /// Makes it an event of one resource or machine.
    pub fn about(self, subject: impl AsRef<str>) -> Self {
        Self { subject: Some(storable(subject.as_ref())), ..self }
    }

    /// Adds facts for programs.
    pub fn details(self, details: Value) -> Self {
        Self { details: Some(storable_json(details)), ..self }
    }
}

/// Postgres cannot store a NUL, and text from a cloud or a machine may hold one.
pub(super) fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub(super) fn storable_json(value: Value) -> Value {
    match value {
        Value::String(text) => storable(&text).into(),
        Value::Array(items) => items.into_iter().map(storable_json).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (storable(&key), storable_json(value))).collect(),
        other => other,
    }
}

impl Core {
    /// Adds events to an operation from outside its job. A job uses [`Job::emit`](crate::Job::emit).
    pub async fn add_events(&self, db: impl PgExecutor<'_>, id: OperationId, events: &[NewEvent]) -> sqlx::Result<()> {
        insert(db, id, None, events).await
    }
}

/// One batch of a run's events. Batches are numbered so that one whose fate is unknown can be sent again.
#[derive(Default)]
pub(super) struct Batch {
    number: i32,
    /// Empty once they are known to be stored.
    events: Vec<NewEvent>,
}

impl Batch {
    /// Stores this batch, unless that has been done, and then `take()` as the next. It may be dropped at any point.
    pub(super) async fn store_next(
        &mut self,
        db: &mut PgConnection,
        (id, epoch): (OperationId, i64),
        take: impl FnOnce() -> Vec<NewEvent>,
    ) -> sqlx::Result<()> {
        if !self.events.is_empty() {
            insert(&mut *db, id, Some((epoch, self.number)), &self.events).await?;
        }
        *self = Self { number: self.number + 1, events: take() };
        insert(db, id, Some((epoch, self.number)), &self.events).await?;
        self.events.clear();
        Ok(())
    }

    pub(super) fn is_stored(&self) -> bool {
        self.events.is_empty()
    }
}

/// Stores events in one statement. With a run's epoch and a batch's number, it is fenced and takes effect only once.
async fn insert(
    db: impl PgExecutor<'_>,
    id: OperationId,
    batch: Option<(i64, i32)>,
    events: &[NewEvent],
) -> sqlx::Result<()> {
    let (epoch, number) = batch.unzip();
    sqlx::query(
        "WITH counted AS (
             UPDATE operations SET last_event = last_event + cardinality($3), last_batch = coalesce($8, last_batch)
             WHERE id = $1 AND (SELECT CASE WHEN $2::bigint IS NULL THEN true ELSE fence($1, $2) END)
                 AND ($8::integer IS NULL OR last_batch < $8)
             RETURNING last_event - cardinality($3) AS base, pg_notify('runnel', id::text))
         INSERT INTO events (operation_id, id, at, subject, status, message, details)
         SELECT $1, base + number, at, subject, status, message, details
         FROM counted, unnest($3, $4, $5, $6, $7) WITH ORDINALITY AS event (at, subject, status, message, details, number)",
    )
    .bind(id)
    .bind(epoch)
    .bind(column(events, |event| event.at))
    .bind(column(events, |event| event.subject.as_deref()))
    .bind(column(events, |event| format!("{:?}", event.status).to_lowercase()))
    .bind(column(events, |event| event.message.as_str()))
    .bind(column(events, |event| event.details.clone()))
    .bind(number)
    .execute(db)
    .await
    .map(drop)
}
