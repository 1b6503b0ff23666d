//! What the API needs of its host.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use service::Result;
use shared_models::{OperationId, OperationState, PlanId, ProvisionId};
use uuid::Uuid;

/// The endings of an apply after which it is undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RollBackIf {
    Failed,
    FailedOrCancelled,
}

/// The services and the records of one stored cloud, with its owner's rights.
#[service::async_trait]
pub trait Backend: Send + Sync {
    async fn send(&self, request: client::Request) -> Result<Value>;

    /// The cloud's provisions that follow a Heat template, the newest first.
    async fn stacks(&self, selection: Selection<'_>) -> Result<Vec<StackRecord>>;

    /// Stores a stack's id, plan and settings. It says false if its provision is another stack already.
    async fn save(&self, stack: &StackRecord) -> Result<bool>;

    /// All that has been done to a stack, in order.
    async fn history(&self, stack: &StackRecord) -> Result<Vec<Action>>;

    /// Notes what an operation stands for, where its kind does not say. Without one, the action is complete at once.
    async fn note(&self, stack: &StackRecord, verb: Verb, operation: Option<OperationId>) -> Result<()>;

    /// Has an apply undone if it ends so.
    async fn roll_back_after(&self, stack: &StackRecord, apply: OperationId, when: RollBackIf) -> Result<()>;

    /// All documents of a kind, or the one with this id.
    async fn documents(&self, kind: DocumentKind, id: Option<Uuid>) -> Result<Vec<Value>>;

    /// Stores a document, or deletes it.
    async fn set_document(&self, kind: DocumentKind, id: Uuid, document: Option<&Value>) -> Result<()>;
}

/// Which stacks are wanted.
#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    Live,
    /// The deleted ones too.
    All,
    /// The live one of this name.
    Named(&'a str),
    /// It may have been deleted.
    Id(Uuid),
}

/// A provision as a stack.
#[derive(Debug, Clone)]
pub struct StackRecord {
    /// The provision's own, unless the stack was made through this API.
    pub id: Uuid,
    pub name: String,
    pub provision_id: ProvisionId,
    pub plan_id: PlanId,
    pub created_at: DateTime<Utc>,
    pub is_deleted: bool,
    pub settings: Settings,
    pub latest: Action,
}

/// What Heat keeps of a stack and Runnel does not.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub description: Option<String>,
    pub owner: Option<String>,
    pub tags: Vec<String>,
    pub timeout_minutes: Option<u32>,
    pub rolls_back: bool,
    /// Why each resource that the next update is to replace was marked, by its path.
    pub unhealthy: BTreeMap<String, String>,
}

/// The first word of a status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verb {
    Create,
    Update,
    Delete,
    Rollback,
    Check,
    Suspend,
    Resume,
}

impl std::fmt::Display for Verb {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// One thing that was done to a stack.
#[derive(Debug, Clone, Deserialize)]
pub struct Action {
    pub id: Uuid,
    pub verb: Verb,
    pub operation: Option<OperationId>,
    pub state: OperationState,
    pub error: Option<String>,
    /// The paths that a check found to differ.
    pub drifted: Vec<String>,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
}

impl Action {
    /// The status and the reason that it starts with.
    pub(crate) fn start(&self) -> (String, String) {
        (format!("{}_IN_PROGRESS", self.verb), format!("Stack {} started", self.verb))
    }

    /// Its status now, and the reason.
    pub(crate) fn status(&self) -> (String, String) {
        let verb = self.verb;
        let reason = match self.state {
            state if !state.is_finished() => return self.start(),
            OperationState::Succeeded if self.drifted.is_empty() => {
                return (format!("{verb}_COMPLETE"), format!("Stack {verb} completed successfully"));
            }
            OperationState::Succeeded => format!("These differ from the template: {}", self.drifted.join(", ")),
            OperationState::Cancelled => format!("Stack {verb} cancelled"),
            _ => self.error.clone().unwrap_or_else(|| format!("Stack {verb} failed")),
        };
        (format!("{verb}_FAILED"), reason)
    }

    /// Its operation, while that has not ended.
    pub(crate) fn running(&self) -> Option<OperationId> {
        self.operation.filter(|_| !self.state.is_finished())
    }
}

/// What is stored through the routes for software.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DocumentKind {
    Config,
    Deployment,
}

impl DocumentKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Config => "software_config",
            Self::Deployment => "software_deployment",
        }
    }
}
