//! Notifications. Each is stored in the transaction of what it reports, and the gateway sends it from there.

use chrono::Utc;
use shared_models::{Notification, NotificationData, Operation, OperationKind, OwnerId, ProvisionId, Topic};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

/// What [`Core::watch`](crate::Core::watch) hears of when a notice has been queued.
pub const QUEUED: Uuid = Uuid::from_u128(1);

/// Something that an owner's webhooks should hear of.
pub struct Notice<'a> {
    pub owner: OwnerId,
    pub topic: Topic,
    pub provision_id: Option<ProvisionId>,
    /// The name of what it is about.
    pub name: &'a str,
    /// One sentence. It leaves Runnel, so it quotes no parameter, output or error.
    pub text: String,
}

impl From<Notice<'_>> for Notification {
    fn from(Notice { topic, provision_id, name, text, .. }: Notice<'_>) -> Self {
        let data = NotificationData { provision_id, operation_id: None, name: name.to_owned(), text };
        Self { topic, timestamp: Utc::now(), data }
    }
}

/// Queues a notice for each of its owner's webhooks that wants its topic.
pub async fn publish(tx: &mut PgConnection, notice: Notice<'_>) -> sqlx::Result<()> {
    queue(tx, notice.owner, &notice.into()).await
}

pub(crate) async fn publish_failure(tx: &mut PgConnection, operation: &Operation) -> sqlx::Result<()> {
    use OperationKind::{Apply, Destroy, Drift, Forget, Power, Scale, Settle};
    let Operation { object, kind, name, subject_id, .. } = operation;
    let is_of_provision = matches!(kind, Apply | Destroy | Drift | Forget | Power | Scale | Settle);
    let data = NotificationData {
        provision_id: is_of_provision.then_some(ProvisionId(*subject_id)),
        operation_id: Some(object.id),
        name: name.clone(),
        text: format!("The {} of {name} failed (operation {}).", kind.noun(), object.id),
    };
    queue(tx, object.owner, &Notification { topic: Topic::Failed, timestamp: Utc::now(), data }).await
}

async fn queue(tx: &mut PgConnection, owner: OwnerId, notification: &Notification) -> sqlx::Result<()> {
    let insert = sqlx::query(
        "WITH queued AS (
             INSERT INTO webhook_deliveries (webhook_id, notification)
             SELECT id, $3 FROM webhooks WHERE owner_id = $1 AND (topics = '[]' OR topics ? $2) FOR KEY SHARE
             RETURNING id)
         SELECT pg_notify('runnel', $4::text) FROM queued",
    );
    let insert = insert.bind(owner).bind(notification.topic.to_string()).bind(Json(notification)).bind(QUEUED);
    insert.execute(tx).await.map(drop)
}
