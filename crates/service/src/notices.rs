//! Notifications. Each is stored in the transaction of what it reports, and the gateway sends it from there.

use chrono::Utc;
use shared_models::{Notification, NotificationData, OwnerId, ProvisionId, Topic};
use sqlx::PgConnection;
use sqlx::types::Json;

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
        Self { topic, timestamp: Utc::now(), data: NotificationData { provision_id, name: name.to_owned(), text } }
    }
}

/// Queues a notice for each of its owner's webhooks that wants its topic.
pub async fn publish(tx: &mut PgConnection, notice: Notice<'_>) -> sqlx::Result<()> {
    let insert = sqlx::query(
        "INSERT INTO webhook_deliveries (webhook_id, notification)
         SELECT id, $3 FROM webhooks WHERE owner_id = $1 AND (topics = '[]' OR topics ? $2) FOR KEY SHARE",
    );
    let insert = insert.bind(notice.owner).bind(notice.topic.to_string());
    insert.bind(Json(Notification::from(notice))).execute(tx).await.map(drop)
}
