//! Offerings, which are templates that others may start without seeing the cloud, and their launches.
//!
//! What holds a parameter's value has no `Debug`, so that it cannot be logged.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    CloudId, ExpiryAction, LaunchId, OfferingId, OperationId, OwnedObject, PlaybookRun, PowerAction, ProvisionId,
    ScriptRun, TemplateBundle, UserId,
};

/// Publishes an offering, or its next version.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OfferingRequest {
    pub name: String,
    /// The template's own unless given.
    pub description: Option<String>,
    /// The name or id of one of the owner's clouds.
    pub cloud: String,
    pub template: TemplateBundle,
    /// The fixed parameters. One that is also asked for is that question's default.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    /// The parameters that a launcher chooses.
    #[serde(default)]
    pub ask: Vec<Ask>,
    /// What each launch gets after the template's own software, in order.
    #[serde(default)]
    pub deployments: Vec<OfferedDeployment>,
    /// The sensitive outputs that a launcher may read, such as a generated password.
    #[serde(default)]
    pub reveal: Vec<String>,
    /// A next version keeps those in force unless given.
    pub limits: Option<OfferingLimits>,
}

/// A parameter to ask for, with its bounds: `allowed`, `min` and `max`, or `text`. It needs none if it is a boolean, or
/// if the template lists its values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Ask {
    #[schema(required)]
    pub name: String,
    pub allowed: Vec<Value>,
    pub min: Option<i64>,
    pub max: Option<i64>,
    /// Takes any plain text. It is refused for a parameter that could then name something in the cloud.
    pub text: bool,
}

/// A standing deployment of each launch. Give `playbook` or `script`, with its contents rather than an id.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct OfferedDeployment {
    #[schema(required)]
    pub name: String,
    /// Machines by name, template node or role; all when empty.
    pub machines: Vec<String>,
    pub playbook: Option<PlaybookRun>,
    pub script: Option<ScriptRun>,
}

/// How many launches there may be, and for how long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct OfferingLimits {
    pub per_person: u32,
    /// Null for no limit but the cloud's quota.
    pub total: Option<u32>,
    pub lifetime_seconds: u32,
    /// How long after its start a launcher may extend a launch to; null allows no extension.
    pub max_lifetime_seconds: Option<u32>,
    /// What happens at the end.
    pub then: ExpiryAction,
}

impl Default for OfferingLimits {
    fn default() -> Self {
        Self {
            per_person: 1,
            total: None,
            lifetime_seconds: 7 * 86_400,
            max_lifetime_seconds: None,
            then: ExpiryAction::Shelve,
        }
    }
}

/// Changes an offering without making a new version. What is left out stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct OfferingUpdate {
    pub description: Option<String>,
    pub limits: Option<OfferingLimits>,
    pub open: Option<bool>,
}

/// An offering, at its newest version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Offering {
    #[serde(flatten)]
    pub object: OwnedObject<OfferingId>,
    pub name: String,
    /// The name of the team that offers it; null for a user's own.
    pub team: Option<String>,
    pub description: Option<String>,
    pub version: u32,
    /// A closed offering takes no new launches.
    pub open: bool,
    pub limits: OfferingLimits,
    pub questions: Vec<Question>,
    /// With the default answers, when this version was published. Null unless all of it had a price.
    pub cost: Option<HourlyCost>,
    /// How many launches count against its limit, and how many of those are yours.
    pub launches: u32,
    pub your_launches: u32,
    /// Whether your role lets you launch it.
    pub may_launch: bool,
    /// Only for the team's operators.
    pub setup: Option<OfferingSetup>,
}

/// What launchers do not see of an offering.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfferingSetup {
    pub cloud_id: CloudId,
    /// The fixed parameters, with hidden ones masked.
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    /// The names of its deployments.
    pub deployments: Vec<String>,
    pub reveal: Vec<String>,
    /// Those of the plan that was made when this version was published.
    pub warnings: Vec<crate::Diagnostic>,
}

/// A price for each hour.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HourlyCost {
    pub per_hour: f64,
    pub currency: String,
}

/// A parameter that a launcher chooses: one of `allowed`, a whole number from `min` to `max`, or else plain text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub name: String,
    pub label: Option<String>,
    pub description: Option<String>,
    pub allowed: Vec<Value>,
    pub min: Option<i64>,
    pub max: Option<i64>,
    /// Null if it needs an answer.
    pub default: Option<Value>,
    /// The answer is never shown.
    pub hidden: bool,
}

/// Launches an offering.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaunchRequest {
    pub offering_id: OfferingId,
    /// The SSH key that will log in, as one line of `authorized_keys`.
    pub public_key: String,
    /// The answers to its questions.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
}

/// Brings a launch to its offering's newest version, or tries again after a failure.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct LaunchUpdate {
    /// The answers that change.
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    /// Another SSH key, in place of the one that it has.
    pub public_key: Option<String>,
    /// Lets it delete or wipe the launch's machines and volumes.
    pub allow_data_loss: bool,
}

/// Stops, shelves, starts or reboots all of a launch's machines.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaunchPower {
    pub action: PowerAction,
}

/// Puts off a launch's end.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct LaunchExtension {
    /// By how long. Unless given, by the offering's lifetime, or as far as its limit allows.
    pub seconds: Option<u32>,
}

/// One person's copy of an offering.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    #[serde(flatten)]
    pub object: OwnedObject<LaunchId>,
    pub name: String,
    pub offering_id: OfferingId,
    pub offering: String,
    /// The version that it was made from, or last updated to.
    pub version: u32,
    /// Whether the offering has a newer one.
    pub outdated: bool,
    pub user_id: UserId,
    pub username: String,
    pub state: LaunchState,
    /// What is being done; or, once nothing is, why a change failed. The cause is given only to those who may see the cloud.
    pub message: Option<String>,
    /// False if the last change succeeded, and `message` tells of an earlier one.
    pub last_change_failed: bool,
    /// Its answers, with hidden ones masked.
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    pub machines: Vec<LaunchMachine>,
    /// With sensitive ones masked.
    #[schema(value_type = Object)]
    pub outputs: Map<String, Value>,
    /// The outputs that `/v1/launches/{id}/secrets` gives.
    pub secrets: Vec<String>,
    /// While it runs. Null unless all of it has a price.
    pub cost: Option<HourlyCost>,
    /// Null if an operator has lifted its expiry.
    pub expires_at: Option<DateTime<Utc>>,
    pub then: ExpiryAction,
    /// The latest that its launcher can extend it to.
    pub extendable_until: DateTime<Utc>,
    /// Whether you may change it.
    pub may_change: bool,
    /// These two are null for a launcher.
    pub provision_id: Option<ProvisionId>,
    pub operation_id: Option<OperationId>,
}

/// Where a launch stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum LaunchState {
    Launching,
    /// It is being updated, stopped or started.
    Changing,
    Ready,
    /// Its machines are stopped or shelved.
    Stopped,
    /// Its lifetime has ended, and it cannot be started until it is extended.
    Expired,
    Failed,
    Destroying,
}

impl LaunchState {
    /// Whether work on it is under way.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Launching | Self::Changing | Self::Destroying)
    }
}

/// How to reach one machine of a launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LaunchMachine {
    pub name: String,
    pub address: Option<String>,
    pub port: u16,
    pub user: Option<String>,
    /// The command that logs in; null while the address or the user is unknown.
    pub ssh: Option<String>,
}

/// Does one thing to all of an offering's launches.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BulkRequest {
    pub action: BulkAction,
}

/// What can be done to all launches together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum BulkAction {
    Stop,
    Shelve,
    Start,
    Destroy,
}

/// Whether the work on one of those launches has begun.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BulkResult {
    pub launch_id: LaunchId,
    pub name: String,
    /// Why it was refused; null if it has begun.
    pub error: Option<String>,
}
