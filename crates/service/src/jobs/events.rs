//! Writing events.

use chrono::{DateTime, Utc};
use serde_json::Value;
use shared_models::{Action, EventStatus, OperationId};
use sqlx::PgConnection;

use crate::database::column;

/// An event to store. Its text must hold no secret.
#[derive(Debug, Clone)]
pub struct NewEvent {
    at: DateTime<Utc>,
    subject: Option<String>,
    action: Option<Action>,
    status: EventStatus,
    message: String,
    details: Option<Value>,
}

impl NewEvent {
    /// An event of the operation as a whole.
    pub fn new(status: EventStatus, message: impl AsRef<str>) -> Self {
        Self { at: Utc::now(), subject: None, action: None, status, message: storable(message.as_ref()), details: None }
    }

    /// Makes it an event of one resource or machine.
    pub fn about(self, subject: impl AsRef<str>) -> Self {
        Self { subject: Some(storable(subject.as_ref())), ..self }
    }

    /// Says what is being done to the resource.
    pub fn of_action(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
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
            self.insert(db, id, epoch).await?;
        }
        *self = Self { number: self.number + 1, events: take() };
        self.insert(db, id, epoch).await?;
        self.events.clear();
        Ok(())
    }

    pub(super) fn is_stored(&self) -> bool {
        self.events.is_empty()
    }

    /// Stores the events in one statement, which is fenced and takes effect only once.
    async fn insert(&self, db: &mut PgConnection, id: OperationId, epoch: i64) -> sqlx::Result<()> {
        let events = &self.events;
        sqlx::query(
            "WITH counted AS (
                 UPDATE operations SET last_event = last_event + cardinality($3), last_batch = $8
                 WHERE id = $1 AND (SELECT fence($1, $2)) AND last_batch < $8
                 RETURNING last_event - cardinality($3) AS base, pg_notify('runnel', id::text))
             INSERT INTO events (operation_id, id, at, subject, status, message, details, action)
             SELECT $1, base + number, at, subject, status, message, details, action
             FROM counted, unnest($3, $4, $5, $6, $7, $9) WITH ORDINALITY
                 AS event (at, subject, status, message, details, action, number)",
        )
        .bind(id)
        .bind(epoch)
        .bind(column(events, |event| event.at))
        .bind(column(events, |event| event.subject.as_deref()))
        .bind(column(events, |event| format!("{:?}", event.status).to_lowercase()))
        .bind(column(events, |event| event.message.as_str()))
        .bind(column(events, |event| event.details.clone()))
        .bind(self.number)
        .bind(column(events, |event| event.action.map(|action| format!("{action:?}").to_lowercase())))
        .execute(db)
        .await
        .map(drop)
    }
}
