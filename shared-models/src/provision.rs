//! Provisions: named sets of cloud resources that follow a plan.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Change, CloudId, Consent, KeyPairId, KeyValueHolder, OperationId, OwnedObject, PlanId, PreviewId, ProvisionId,
    RetainedId, ScriptId,
};

/// Creates or updates the provision that a plan names. Give `previewId` or `planId`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ProvisionRequest {
    /// Applies exactly what this preview showed.
    pub preview_id: Option<PreviewId>,
    /// Previews the plan and applies that.
    pub plan_id: Option<PlanId>,
    /// Allows all the losses of the preview, unless `consent` narrows that.
    pub allow_data_loss: bool,
    /// Allows only these losses.
    pub consent: Option<Consent>,
    /// Deletes machines although their software could not be stopped, or they could not leave their cluster.
    pub ignore_drain_failure: bool,
    /// Goes ahead although a quota looks too small.
    pub ignore_quota: bool,
    /// How long to wait for any one resource, in place of the operator's setting.
    pub resource_timeout_seconds: Option<u64>,
    /// A script to run on each new machine. An update keeps the earlier one when absent.
    pub script_id: Option<ScriptId>,
    /// Public keys to install on each new machine. An update keeps the earlier ones when absent.
    pub key_pair_ids: Option<Vec<KeyPairId>>,
    /// With `planId`: these two are as in a preview request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: BTreeMap<String, String>,
    /// Only an import's operation sends this: the hold that the provision is under from this apply on.
    #[schema(ignore)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<String>,
}

/// A provision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionResponse {
    #[serde(flatten)]
    pub object: OwnedObject<ProvisionId>,
    /// The outputs, with sensitive ones masked.
    #[serde(flatten)]
    pub outputs: KeyValueHolder,
    pub name: String,
    /// How its resources stand. `status` also takes in its software, its drift and its machines' power.
    pub state: ProvisionState,
    #[serde(flatten)]
    pub health: crate::Health,
    /// Null for registered machines.
    pub cloud_id: Option<CloudId>,
    /// The plan last applied, well or not.
    pub plan_id: Option<PlanId>,
    /// The last plan that was applied whole.
    pub last_good_plan_id: Option<PlanId>,
    /// The current or latest operation.
    pub operation_id: Option<OperationId>,
    pub protected: bool,
    pub script_id: Option<ScriptId>,
    pub key_pair_ids: Vec<KeyPairId>,
    pub drift_schedule: Option<DriftSchedule>,
    /// The latest drift check since the last apply.
    pub drift: Option<DriftReport>,
    pub deploy_parameters: Vec<DeployParameter>,
    /// The wanted and the real power of each machine that is in a cloud.
    #[serde(default)]
    pub power: Vec<crate::MachinePower>,
    #[serde(default)]
    pub expiry: Option<crate::Expiry>,
    #[serde(default)]
    pub hours: Option<crate::Hours>,
    /// When the hours next begin or end.
    #[serde(default)]
    pub hours_change_at: Option<DateTime<Utc>>,
    /// Why nothing in its cloud may be changed at present.
    #[serde(default)]
    pub held_by: Option<String>,
    /// The outputs of other provisions that its template reads.
    #[serde(default)]
    pub reads: Vec<OutputRead>,
    /// The names of the provisions that read its outputs.
    #[serde(default)]
    pub read_by: Vec<String>,
}

impl ProvisionResponse {
    /// The power of a machine that has been stopped or shelved on purpose.
    pub fn asleep(&self, machine: &str) -> Option<crate::Power> {
        let power = self.power.iter().find(|power| power.name == machine)?;
        Some(power.actual).filter(|actual| power.wanted.min(*actual) != crate::Power::Running)
    }
}

/// An output of another provision that a provision was applied with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputRead {
    pub provision_id: ProvisionId,
    /// That provision's name.
    pub provision: String,
    pub output: String,
    /// The output has changed since.
    pub stale: bool,
}

/// Where a provision stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[non_exhaustive]
pub enum ProvisionState {
    Applying,
    Ready,
    /// The last apply or destroy failed or was cancelled. Another one carries on from there.
    Failed,
    Destroying,
}

/// How to reach one machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeployParameter {
    /// Changes whenever the machine's disk starts anew: on replacement and on rebuild.
    pub machine_id: String,
    /// Its name in the template.
    pub name: String,
    /// The template node or scaling group that it comes from.
    pub node: String,
    /// Null for a registered machine.
    pub server_id: Option<String>,
    pub flavor: Option<String>,
    /// Where SSH goes; null if the machine has no address.
    pub address: Option<String>,
    pub floating_address: Option<String>,
    pub fixed_addresses: Vec<String>,
    pub port: u16,
    /// Null if neither the plan nor the image says.
    pub user: Option<String>,
    pub role: Option<String>,
    /// The name of the stored key pair that logs in; null for the provision's own key.
    pub key_pair: Option<String>,
    pub jump_host: Option<JumpHost>,
}

/// A host that SSH to a machine goes through.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JumpHost {
    /// Set when it is one of the provision's own machines.
    pub machine_id: Option<String>,
    pub address: String,
    pub port: u16,
    pub user: String,
    /// As in a machine.
    pub key_pair: Option<String>,
}

/// One resource of a provision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionResource {
    pub path: String,
    pub generation: u32,
    pub kind: String,
    pub cloud_id: CloudId,
    /// The cloud's id for it, once that is known.
    pub resource_id: Option<String>,
    pub state: ResourceState,
    /// It existed before, and is never changed or deleted.
    pub borrowed: bool,
    pub depends_on: Vec<String>,
    /// Why the last attempt on it failed.
    pub error: Option<String>,
}

/// Where a resource stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[non_exhaustive]
pub enum ResourceState {
    Creating,
    Ready,
    Deleting,
}

/// Changes a provision's settings. An absent field stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ProvisionUpdate {
    /// A protected provision refuses destroy and data loss.
    pub protected: Option<bool>,
    /// An interval of 0 ends scheduled checks.
    pub drift_schedule: Option<DriftSchedule>,
    /// Other credentials for the same cloud, project and region.
    pub cloud_id: Option<CloudId>,
}

/// Regular drift checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DriftSchedule {
    pub interval_seconds: u32,
    #[serde(default)]
    pub repair: bool,
}

/// Starts a drift check.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct DriftRequest {
    pub repair: bool,
}

/// How the cloud differed from the plan; also the result of a `drift` operation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftReport {
    pub checked_at: DateTime<Utc>,
    /// What still differs, as the change that would mend it.
    pub changes: Vec<Change>,
    pub repaired: Vec<Change>,
    pub warnings: Vec<String>,
}

/// Returns a provision to its last good plan. The fields are as in a provision request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct RollbackRequest {
    pub allow_data_loss: bool,
    pub consent: Option<Consent>,
    pub ignore_drain_failure: bool,
}

/// Destroys a provision.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct DestroyRequest {
    /// Allows only these losses. Without it, the provision's own objects go, and any other that the cloud would delete
    /// along with them stays.
    pub consent: Option<Consent>,
    /// As in a provision request.
    pub ignore_drain_failure: bool,
}

/// An object that a provision has let go of and left in the cloud. Adopting it takes it back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct RetainedObject {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<RetainedId>,
    /// The name of the provision that it belonged to.
    pub name: String,
    /// Its path there.
    pub path: String,
    pub kind: String,
    /// Null once the credentials that it was made with have been deleted.
    pub cloud_id: Option<CloudId>,
    /// The cloud's id for it.
    pub resource_id: String,
}

/// Rebuilds a provision's records from the markers in the cloud.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RecoveryRequest {
    /// A plan of the template that the provision was made from, under the name that it had.
    pub plan_id: PlanId,
    /// The provision's part of the marker. It is needed where several in the project could be meant, and as consent
    /// where the marker is another installation's.
    #[serde(default)]
    pub marker: Option<String>,
}

/// What a recovery found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    pub provision_id: ProvisionId,
    /// The cloud's id, by path.
    pub recovered: BTreeMap<String, String>,
    /// What could not be recovered, and what follows from that.
    pub lost: Vec<String>,
}

/// A resource with this installation's marker that no provision owns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Orphan {
    pub kind: String,
    pub resource_id: String,
    pub name: String,
    pub marker: String,
}

/// A cloud's orphans.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OrphanList {
    pub items: Vec<Orphan>,
    /// Always null: there is one page.
    pub next: Option<String>,
    /// The kinds that could not be listed, so that `items` may be incomplete.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// Makes a provision of machines that exist already. Destroying it only forgets them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RegistrationRequest {
    pub name: String,
    pub machines: Vec<RegisteredMachine>,
}

/// A machine that Runnel did not make.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RegisteredMachine {
    pub name: String,
    pub address: String,
    #[serde(default)]
    pub port: Option<u16>,
    pub user: String,
    #[serde(default)]
    pub role: Option<String>,
    /// The name of the stored key pair that logs in.
    pub key_pair: String,
}

/// The private keys that log in to one machine, in OpenSSH's format.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginKeys {
    pub private_key: String,
    /// Null when the machine is reached directly.
    pub jump_private_key: Option<String>,
    /// The way to the machine, with any address that the provision shows masked.
    #[serde(default)]
    pub machine: Option<DeployParameter>,
}

/// What a guest says to a wait condition. CloudFormation's spellings (`Status`, `Reason`, `Data`, `UniqueId`) work too.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignalRequest {
    /// `SUCCESS`, which is the default, or `FAILURE`.
    #[serde(alias = "Status")]
    pub status: Option<String>,
    #[serde(alias = "Reason")]
    pub reason: Option<String>,
    #[serde(alias = "Data")]
    pub data: Value,
    /// Signals with the same id count once.
    #[serde(alias = "UniqueId")]
    pub id: Value,
}
