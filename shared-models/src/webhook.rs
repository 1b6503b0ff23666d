//! Notifications, and the addresses that they are sent to.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{OperationId, OwnedObject, ProvisionId, WebhookId};

/// What a notification is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub enum Topic {
    #[serde(rename = "operation.failed")]
    Failed,
    #[serde(rename = "provision.drifted")]
    Drifted,
    #[serde(rename = "provision.expiring")]
    Expiring,
    #[serde(rename = "provision.expired")]
    Expired,
    #[serde(rename = "allocation.low")]
    AllocationLow,
    #[serde(rename = "allocation.spent")]
    AllocationSpent,
    /// Sent on request, to try a webhook.
    #[serde(rename = "webhook.test")]
    Test,
}

impl std::fmt::Display for Topic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// The body that a webhook is sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum WebhookFormat {
    /// A `Notification`.
    #[default]
    Standard,
    /// `{"text": …}`, as chat services take it.
    Chat,
}

/// Asks for notifications at an address.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebhookRequest {
    pub name: String,
    /// It is stored sealed, since a chat service's address is its password.
    pub url: String,
    #[serde(default)]
    pub format: WebhookFormat,
    /// The topics to send; all of them if this is empty.
    #[serde(default)]
    pub topics: Vec<Topic>,
}

/// An address that gets its owner's notifications.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct WebhookResponse {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<WebhookId>,
    pub name: String,
    /// The scheme, host and port of its address. The rest is never shown.
    pub origin: String,
    pub format: WebhookFormat,
    /// The topics that it gets; all of them if this is empty.
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    pub topics: Vec<Topic>,
    /// Why the latest attempt failed; null if it succeeded, or none was made.
    pub last_error: Option<String>,
    /// The key that signs what is sent, as `whsec_…`. Only the reply to the POST has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub secret: Option<String>,
}

/// The body of a webhook's request, in the form that Standard Webhooks recommends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Notification {
    #[serde(rename = "type")]
    pub topic: Topic,
    pub timestamp: DateTime<Utc>,
    pub data: NotificationData,
}

/// What happened, and to what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotificationData {
    pub provision_id: Option<ProvisionId>,
    /// The operation that failed, whose `error` says why.
    pub operation_id: Option<OperationId>,
    /// The name of the provision, deployment or cloud.
    pub name: String,
    /// One sentence for people.
    pub text: String,
}

/// One notification on its way to one webhook.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// The `webhook-id` header, which is the same in every attempt.
    pub id: Uuid,
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    pub notification: Notification,
    pub attempts: i32,
    /// Null once it has arrived, or has been given up.
    pub next_attempt_at: Option<DateTime<Utc>>,
    pub delivered_at: Option<DateTime<Utc>>,
    /// Why the latest attempt failed.
    pub error: Option<String>,
}
