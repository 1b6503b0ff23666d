//! A plan held against the live cloud.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Loss, OwnedObject, PlanId, PreviewId, ProvisionId};

/// Asks what applying a plan would change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PreviewRequest {
    /// The plan, which names the provision and its cloud.
    pub plan_id: PlanId,
    /// Existing resources to take over: the cloud's id, by path.
    #[serde(default)]
    pub adopt: BTreeMap<String, String>,
    /// What the cloud cannot give back of an adopted resource, by path: a random string's value, or the private half
    /// of a generated key.
    #[serde(default)]
    pub adopt_secrets: BTreeMap<String, String>,
    /// Also adopts what carries the marker of another installation of Runnel.
    #[serde(default)]
    pub take_over: bool,
    /// The script for new machines. Applying this preview takes it, unless that request names another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script_id: Option<crate::ScriptId>,
    /// The same for the public keys on every machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_pair_ids: Option<Vec<crate::KeyPairId>>,
    /// The paths of resources to replace although they are as declared. That of a group or a nested template stands
    /// for all that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
    /// The new path of each resource, group or nested template that the template has renamed, by its old path. Given in
    /// the plan's request instead, they also keep the flavors and images that the planner chose.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: BTreeMap<String, String>,
}

impl PreviewRequest {
    /// A request that adopts nothing.
    pub fn new(plan_id: PlanId) -> Self {
        Self {
            plan_id,
            adopt: BTreeMap::new(),
            adopt_secrets: BTreeMap::new(),
            take_over: false,
            script_id: None,
            key_pair_ids: None,
            replace: Vec::new(),
            moves: BTreeMap::new(),
        }
    }
}

/// What destroying a provision would delete, and what would stay.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DestroyPreview {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}

/// What applying a plan would change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    #[serde(flatten)]
    pub object: OwnedObject<PreviewId>,
    /// The provision's name.
    pub name: String,
    pub plan_id: PlanId,
    /// Null when the provision is yet to be made.
    pub provision_id: Option<ProvisionId>,
    pub changes: Vec<Change>,
    /// How many resources stay as they are.
    pub unchanged: usize,
    /// The quotas that are too small.
    pub shortfalls: Vec<Shortfall>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub software: crate::SoftwarePreview,
    /// The `moves` that would keep what is removed here while something like it is created.
    #[serde(default)]
    pub suggested_moves: BTreeMap<String, String>,
    /// The outputs that come, go or get another value, and the changed outputs of other provisions that are taken in.
    #[serde(default)]
    pub changed_outputs: Vec<String>,
}

impl Preview {
    /// Whether applying would change anything: a resource, an output, a parameter, software or access.
    pub fn has_changes(&self) -> bool {
        let crate::SoftwarePreview { parameters, software, keys_added, keys_removed } = &self.software;
        let is_same_software = software.is_empty() && keys_added.is_empty() && keys_removed.is_empty();
        !(self.changes.is_empty() && self.changed_outputs.is_empty() && parameters.is_empty() && is_same_software)
    }
}

/// What happens to one resource.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub path: String,
    pub kind: String,
    /// The cloud's id for the existing object that is changed, replaced, removed or adopted.
    #[serde(default)]
    pub resource_id: Option<String>,
    pub action: Action,
    pub impact: Impact,
    /// Why, where the attributes do not say: it is gone, or it failed.
    pub reason: Option<String>,
    /// What is lost, when the impact is `losesData`.
    pub loses: Option<String>,
    /// The objects whose data is destroyed or leaves service. Each needs consent.
    #[serde(default)]
    pub losses: Vec<Loss>,
    pub attributes: Vec<AttributeChange>,
}

/// The losses of all these changes.
pub fn losses(changes: &[Change]) -> impl Iterator<Item = &Loss> {
    changes.iter().flat_map(|change| &change.losses)
}

/// What is done to a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    /// Left in the cloud, and no longer the provision's.
    Retain,
    Adopt,
    /// It exists but is not ready yet.
    Wait,
    /// It stays as it is, under another path. Its one attribute, `path`, has both.
    Move,
}

/// What a change costs those who use the resource, from the mildest to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Impact {
    Harmless,
    Interrupting,
    LosesData,
}

/// One attribute's part in a change. Sensitive values are masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttributeChange {
    pub name: String,
    pub from: Value,
    pub to: Value,
    /// `to` is known only after apply.
    pub unknown: bool,
    pub impact: Impact,
    pub forces_replacement: bool,
    /// The cloud was changed, not the template.
    pub drifted: bool,
}

/// A quota that the change would exceed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shortfall {
    pub cloud: String,
    pub quota: String,
    /// The increase alone.
    pub needed: u64,
    pub used: u64,
    pub limit: u64,
}
