//! Operations as jobs. The `operations` row is the job: it is enqueued in the transaction that stores the intent,
//! and held under a lease whose epoch fences every write.

mod connection;
mod events;
mod job;
mod lease;
mod worker;

use std::time::Duration;

use serde_json::Value;
use shared_models::{Operation, OperationId, OperationKind, OwnerId, ProblemType, UserId};
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

pub use self::events::NewEvent;
pub use self::job::{Handler, Job, Outcome};
pub(crate) use self::worker::work;
use crate::notify::{self, CANCELLED, NEW_WORK};
use crate::{Core, Problem, Result, ServiceName, Table, database};

/// The table of operations, for owner-scoped reads.
pub const OPERATIONS: Table = Table::new("operations", "operation")
    .columns(
        "id, owner_id, created_at, updated_at, kind, state, subject, name, actor_id, parent_id, cancel_requested, \
         error, result, finished_at, actor_name, token_name, summary",
    )
    .states(&["queued", "running", "succeeded", "failed", "cancelled"]);

/// An operation to enqueue. Start from [`NewOperation::new`] and set the rest with struct update syntax.
pub struct NewOperation<'a> {
    /// The service whose handler runs it.
    pub service: ServiceName,
    pub kind: OperationKind,
    pub owner: OwnerId,
    /// The id and the name of what it works on.
    pub subject: Uuid,
    pub name: &'a str,
    pub actor: Option<UserId>,
    /// The name of the API token that the actor sent. A child takes its parent's.
    pub token_name: Option<&'a str>,
    /// What is asked for, in one line with no secret in it. Without it, the kind and the name have to do.
    pub summary: Option<String>,
    /// Enqueueing the same kind, subject and step under the same parent again gives the first child back.
    pub parent: Option<OperationId>,
    /// Tells apart a parent's children of one kind and subject.
    pub step: &'a str,
    /// Refuse, with a 409, while the subject has another unfinished exclusive operation.
    pub exclusive: bool,
    /// What the handler needs to know. It is stored sealed.
    pub input: Value,
}

impl<'a> NewOperation<'a> {
    /// An operation with no actor, parent or input, that may run beside others.
    pub fn new(
        service: ServiceName,
        kind: OperationKind,
        owner: OwnerId,
        subject: impl Into<Uuid>,
        name: &'a str,
    ) -> Self {
        let (subject, input) = (subject.into(), Value::Null);
        let (actor, token_name, summary, parent) = Default::default();
        Self {
            service,
            kind,
            owner,
            subject,
            name,
            actor,
            token_name,
            summary,
            parent,
            step: "",
            exclusive: false,
            input,
        }
    }
}

impl Core {
    /// Stores an operation in the caller's transaction. Work on it begins when that commits.
    pub async fn enqueue(&self, tx: &mut PgConnection, new: NewOperation<'_>) -> Result<Operation> {
        if new.parent.is_none() {
            self.check_operation_limit(tx, new.owner).await?;
        }
        let input = self.sealer.seal(&new.input)?;
        let summary = new.summary.unwrap_or_else(|| format!("{} {}", new.kind, new.name));
        // Goes round again only if the operation in the way ends between two statements.
        loop {
            // The lock on the parent makes a cancel either come first and be inherited, or wait and see the child.
            let inserted = sqlx::query_as(
                "INSERT INTO operations
                     (id, service, kind, owner_id, subject, name, actor_id, parent_id, step, exclusive, input,
                      cancel_requested, actor_name, token_name, summary)
                 VALUES ($1, $2, $3, $4, $5, $6, (SELECT id FROM users WHERE id = $7), $8, $9, $10, $11,
                         coalesce((SELECT cancel_requested FROM operations WHERE id = $8 FOR SHARE), false),
                         (SELECT username FROM users WHERE id = $7),
                         coalesce($12, (SELECT token_name FROM operations WHERE id = $8)), $13)
                 ON CONFLICT DO NOTHING RETURNING *",
            )
            .bind(OperationId::generate())
            .bind(new.service.as_str())
            .bind(new.kind)
            .bind(new.owner)
            .bind(new.subject)
            .bind(new.name)
            .bind(new.actor)
            .bind(new.parent)
            .bind(new.step)
            .bind(new.exclusive)
            .bind(&input)
            .bind(new.token_name)
            .bind(&summary);
            if let Some(operation) = inserted.fetch_optional(&mut *tx).await? {
                self.notify(tx, NEW_WORK).await?;
                return Ok(operation);
            }
            if let Some(parent) = new.parent
                && let Some(child) = self.child_operation(&mut *tx, parent, new.kind, new.subject, new.step).await?
            {
                return Ok(child);
            }
            if let Some(other) = self.operation_in_progress(&mut *tx, new.subject).await? {
                let detail = format!(
                    "{} is busy: its {} (operation {}) has not finished",
                    new.name,
                    other.kind.noun(),
                    other.object.id
                );
                return Err(Problem::conflict(detail).of_type(ProblemType::Busy).with("operationId", other.object.id));
            }
        }
    }

    /// The child that was enqueued under `parent` with this kind, subject and step, if any was.
    pub async fn child_operation(
        &self,
        db: impl PgExecutor<'_>,
        parent: OperationId,
        kind: OperationKind,
        subject: impl Into<Uuid>,
        step: &str,
    ) -> sqlx::Result<Option<Operation>> {
        let query =
            sqlx::query_as("SELECT * FROM operations WHERE (parent_id, kind, subject, step) = ($1, $2, $3, $4)");
        query.bind(parent).bind(kind).bind(subject.into()).bind(step).fetch_optional(db).await
    }

    /// The subject's unfinished exclusive operation.
    pub async fn operation_in_progress(
        &self,
        db: impl PgExecutor<'_>,
        subject: impl Into<Uuid>,
    ) -> sqlx::Result<Option<Operation>> {
        let query = sqlx::query_as("SELECT * FROM operations WHERE subject = $1 AND exclusive AND finished_at IS NULL");
        query.bind(subject.into()).fetch_optional(db).await
    }

    /// Waits until an operation, such as a child, has ended, and returns it. It sits out a database that is away.
    pub async fn await_operation(&self, id: OperationId) -> sqlx::Result<Operation> {
        let mut watch = self.watch(notify::end_of(id));
        loop {
            let query = sqlx::query_as("SELECT * FROM operations WHERE id = $1 AND finished_at IS NOT NULL");
            match query.bind(id).fetch_optional(&self.db).await {
                Ok(Some(operation)) => return Ok(operation),
                Err(error) if !database::is_transient(&error) => return Err(error),
                Ok(None) | Err(_) => {}
            }
            watch.changed(Duration::from_secs(2)).await;
        }
    }

    /// Asks an operation and all its descendants to stop. Each one's handler still runs, to leave its rows in order.
    pub async fn cancel(&self, tx: &mut PgConnection, id: OperationId) -> sqlx::Result<()> {
        // A statement for each generation, so that each sees the children committed while it waited for their parent.
        let mut generation = vec![id];
        while !generation.is_empty() {
            let update = "UPDATE operations SET cancel_requested = true, updated_at = now()
                          WHERE id = ANY($1) AND finished_at IS NULL";
            sqlx::query(update).bind(&generation).execute(&mut *tx).await?;
            let children = sqlx::query_scalar("SELECT id FROM operations WHERE parent_id = ANY($1)");
            generation = children.bind(&generation).fetch_all(&mut *tx).await?;
        }
        self.notify(&mut *tx, CANCELLED).await?;
        self.notify(tx, NEW_WORK).await
    }

    async fn check_operation_limit(&self, tx: &mut PgConnection, owner: OwnerId) -> Result<()> {
        let count = "SELECT count(*) FROM operations WHERE owner_id = $1 AND finished_at IS NULL AND parent_id IS NULL";
        let unfinished: i64 = sqlx::query_scalar(count).bind(owner).fetch_one(tx).await?;
        if unfinished < self.config.max_operations_per_owner.into() {
            return Ok(());
        }
        Err(Problem::too_many(format!("you have {unfinished} unfinished operations, which is the limit"), 10))
    }
}
