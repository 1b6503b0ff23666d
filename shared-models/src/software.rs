//! The software that a provision should have, and how its machines differ from that.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{DeploymentId, DeploymentKind};

/// Something that a provision's machines should have, now and when they change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StandingDeployment {
    /// The deployment that declared it. Null for the provision's keys and script, which an apply sets, and for a
    /// template's software that has never been deployed.
    pub id: Option<DeploymentId>,
    pub name: String,
    pub kind: DeploymentKind,
    /// Machines by name, template node or role; all when empty.
    pub selection: Vec<String>,
    /// These three are Ansible's.
    pub limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    /// It runs once on each machine. The others also run again when something that they read changes.
    pub new_machines_only: bool,
    /// The deployment that new machines get: this one once it has succeeded on a machine, and until then the one
    /// before it, if any.
    pub passed_on_id: Option<DeploymentId>,
    /// The worst of its machines' states.
    pub state: SoftwareState,
    pub machines: Vec<MachineSoftware>,
}

/// A standing deployment on one machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineSoftware {
    pub machine: String,
    pub state: SoftwareState,
    /// The deployment that last ran it there.
    pub deployment_id: Option<DeploymentId>,
    /// Why that failed.
    pub error: Option<String>,
}

/// Whether a machine has a standing deployment, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum SoftwareState {
    Current,
    Running,
    /// It has an earlier version, or something that the deployment reads has changed since.
    Stale,
    Missing,
    /// It failed or was cancelled there, or its outcome is not known.
    Failed,
}

/// What an apply does beside changing resources.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SoftwarePreview {
    /// The template's parameters whose values change.
    pub parameters: Vec<ParameterChange>,
    /// What will run where, in order.
    pub software: Vec<PlannedRun>,
    /// The names of the stored keys that can log in afterwards and not before.
    pub keys_added: Vec<String>,
    /// The names of those that no longer can.
    pub keys_removed: Vec<String>,
}

/// A parameter's old and new value: null where it has none, and masked where it is hidden.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ParameterChange {
    pub name: String,
    pub from: Value,
    pub to: Value,
}

/// Something that will run on machines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedRun {
    /// A standing deployment's name, or a lifecycle operation such as `web configure`.
    pub name: String,
    pub kind: DeploymentKind,
    pub machines: Vec<String>,
    /// It runs only when the template's software is deployed, as by `up`, and not in an apply by itself.
    pub needs_deploy: bool,
}

/// Whether a provision is as declared, in the cloud and on its machines.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Health {
    /// `state` where that is not `ready`, and else the first of `conditions`.
    pub status: ProvisionStatus,
    /// All that is not as declared, the worst first.
    pub conditions: Vec<Condition>,
}

/// One way in which a provision is not as declared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub status: ProvisionStatus,
    pub message: String,
    /// With `stopped`: the names of all the machines that are not running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub machines: Vec<String>,
}

impl Condition {
    /// One that lists no machines.
    pub fn new(status: ProvisionStatus, message: String) -> Self {
        Self { status, message, machines: Vec::new() }
    }
}

/// One word for how a provision is doing. Of several that hold, it is the first in this order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ProvisionStatus {
    Destroying,
    Applying,
    Failed,
    /// Its `state` is `failed` because its last apply or destroy was cancelled.
    Cancelled,
    /// A deployment is queued or running.
    Deploying,
    SoftwareFailed,
    Drifted,
    /// An output of another provision that it reads has changed since it was applied.
    Stale,
    /// Some of its machines are not running.
    Stopped,
    SoftwareMissing,
    SoftwareStale,
    /// The latest drift check could not be made.
    CheckFailed,
    #[default]
    Ready,
}
