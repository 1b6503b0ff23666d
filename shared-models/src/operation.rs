//! Long work and its progress.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Action, OperationId, OwnedObject, UserId};

/// Work that outlasts a request. Later releases may add kinds.
///
/// | `kind` | Does | `subjectId` | `result`, once it has succeeded |
/// |---|---|---|---|
/// | `apply` | Creates, updates or rolls back a provision | The provision | null |
/// | `destroy` | Deletes a provision and its resources | The provision | null |
/// | `forget` | Deletes a provision and leaves its resources in the cloud | The provision | null |
/// | `drift` | Compares the cloud with the plan, and may repair it | The provision | `DriftReport` |
/// | `power` | Stops, shelves, starts or reboots machines | The provision | null |
/// | `deploy` | Runs a deployment, or scales a Swarm service | The deployment | null |
/// | `drain` | Stops software on machines that are about to go | The provision | null |
/// | `settle` | Brings keys, scripts and standing deployments up to date | The provision | null |
/// | `up` | Plans, applies and deploys | The provision, if it existed already | `Rollout` |
/// | `scale` | Changes the size of a group | The provision | `Rollout` |
/// | `import` | Takes a stack over from Heat | The provision, if it existed already | `Import` |
/// | `launch` | Starts or updates a launch of an offering | The launch | null |
/// | `rollback` | Waits for an apply that Heat's API asked for, and undoes it if it fails | The provision | null |
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<OperationId>,
    pub kind: OperationKind,
    pub state: OperationState,
    /// The id of the provision or deployment that it works on.
    #[cfg_attr(feature = "sqlx", sqlx(rename = "subject"))]
    pub subject_id: Uuid,
    /// That object's name.
    pub name: String,
    /// The provision that it works on, or that its deployment is to, while that exists. Only reads give these two.
    #[serde(default)]
    #[cfg_attr(feature = "sqlx", sqlx(default))]
    pub provision_id: Option<crate::ProvisionId>,
    #[serde(default)]
    #[cfg_attr(feature = "sqlx", sqlx(default))]
    pub provision_name: Option<String>,
    /// Whether it is a `drift` that also repairs. Only reads give this.
    #[serde(default)]
    #[cfg_attr(feature = "sqlx", sqlx(default))]
    pub repair: bool,
    /// Who asked for it; null for scheduled work.
    pub actor_id: Option<UserId>,
    /// That person's name at the time.
    #[serde(default)]
    pub actor_name: Option<String>,
    /// The name of the API token that they sent; null for a password or a sign-in.
    #[serde(default)]
    pub token_name: Option<String>,
    /// What was asked for, in one line. Null for an operation from before these were kept.
    #[serde(default)]
    pub summary: Option<String>,
    /// The operation that started it.
    pub parent_id: Option<OperationId>,
    pub cancel_requested: bool,
    /// Why it failed.
    pub error: Option<String>,
    /// What it found or made, for the kinds that say so.
    pub result: Option<serde_json::Value>,
    pub finished_at: Option<DateTime<Utc>>,
}

/// What an operation does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum OperationKind {
    Apply,
    Destroy,
    Forget,
    Drift,
    Power,
    Deploy,
    Drain,
    Settle,
    Up,
    Scale,
    Import,
    Launch,
    Rollback,
    /// A kind of a later release.
    #[serde(other)]
    Unknown,
}

impl OperationKind {
    /// What a sentence calls an operation of this kind.
    pub fn noun(self) -> String {
        let noun = match self {
            Self::Drift => "drift check",
            Self::Power => "change of power",
            Self::Deploy => "deployment",
            Self::Settle => "software update",
            Self::Up => "rollout",
            Self::Scale => "scaling",
            Self::Unknown => "operation",
            _ => return self.to_string(),
        };
        noun.to_owned()
    }
}

impl std::fmt::Display for OperationKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// How far an operation has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum OperationState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl OperationState {
    /// Whether the operation has ended, in whatever way.
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// One step of an operation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// Grows within an operation; the cursor to resume after.
    pub id: i64,
    pub operation_id: OperationId,
    pub at: DateTime<Utc>,
    /// The resource's path or the machine's name; null for the operation as a whole.
    pub subject: Option<String>,
    /// What is being done to the resource, where the event is about a change to one. The removal of a generation that
    /// has a successor is part of a `replace`.
    #[serde(default)]
    pub action: Option<Action>,
    pub status: EventStatus,
    pub message: String,
    /// Facts for programs, such as the cloud's `requestId` of a failure.
    pub details: Option<serde_json::Value>,
}

/// What an event says of its subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EventStatus {
    Info,
    Warning,
    Started,
    Succeeded,
    Failed,
    Skipped,
}
