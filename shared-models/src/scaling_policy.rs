//! Policies that change the size of a group, and the software deployments that guests' own agents run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::OperationId;

/// A rule by which a group grows or shrinks when it is signalled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalingPolicy {
    pub path: String,
    pub group: String,
    /// `change_in_capacity`, `exact_capacity` or `percent_change_in_capacity`.
    pub adjustment_type: String,
    pub adjustment: i64,
    /// How long its group is left alone after this policy has scaled it.
    pub cooldown_seconds: u64,
}

/// Signals one of a provision's policies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScalingSignalRequest {
    /// The policy's path.
    pub policy: String,
}

/// What became of a signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum ScalingOutcome {
    Started,
    /// The group has the size already, or is at its bound.
    Unchanged,
    /// Dropped: the provision is being changed.
    Busy,
    /// Dropped: the group was scaled too recently.
    CoolingDown,
    /// Dropped: the provision has expired, or is outside its hours.
    Asleep,
}

/// The answer to a signal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalingSignal {
    pub outcome: ScalingOutcome,
    /// The size that the group has, or is being given.
    pub size: u32,
    /// The scaling that was started.
    pub operation_id: Option<OperationId>,
}

/// One of Heat's software deployments, with what its guest printed. Hidden inputs are masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SoftwareDeploymentResult {
    pub path: String,
    /// The path of its server.
    pub server: Option<String>,
    /// `CREATE` or `UPDATE`; null if it has run neither.
    pub action: Option<String>,
    /// `running`, `succeeded` or `failed`.
    pub state: String,
    pub error: Option<String>,
    pub status_code: Option<i64>,
    pub stdout: String,
    pub stderr: String,
}
