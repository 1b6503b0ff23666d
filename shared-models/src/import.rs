//! Taking a live stack over from Heat.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{Preview, PreviewId, ProvisionId, TemplateBundle};

/// The names and ids that a Heat template sees, in place of those that Runnel derives from the provision's name.
///
/// Each is by path. A nested stack's id is under its path with a `/` at the end, and the root stack's name and id are
/// under the empty path.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct StackIdentities {
    pub ids: BTreeMap<String, String>,
    pub names: BTreeMap<String, String>,
    /// What a scaling group's attributes call each member.
    pub members: BTreeMap<String, String>,
    /// The numbers that each resource group skips.
    pub removed_members: BTreeMap<String, BTreeSet<u64>>,
}

/// Takes a stack over as a provision.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ImportRequest {
    /// The provision's name.
    #[schema(required)]
    pub name: String,
    /// A stored cloud's name or id.
    #[schema(required)]
    pub cloud: String,
    /// The stack's name or id.
    #[schema(required)]
    pub stack: String,
    /// The values of its hidden parameters, which Heat does not give back.
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    /// Also changes in place what differs from the template, where that loses no data.
    pub allow_changes: bool,
    /// Then makes Heat let go of the stack. Until it has, the provision refuses changes.
    pub release: bool,
    /// Refuses to do anything that this preview did not show.
    pub preview_id: Option<PreviewId>,
}

// Parameters are secrets.
impl std::fmt::Debug for ImportRequest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("ImportRequest").field("name", &self.name).finish_non_exhaustive()
    }
}

/// One of Heat's stacks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct HeatStack {
    pub name: String,
    pub id: String,
}

/// What importing a stack would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportPreview {
    pub stack: HeatStack,
    /// Its template, files and environment, without hidden values. Null once a release has changed them in Heat.
    pub template: Option<TemplateBundle>,
    /// The hidden parameters that need a value before more can be said.
    pub missing_parameters: Vec<String>,
    /// What stands in the way. An import changes nothing while there is any.
    pub obstacles: Vec<String>,
    /// Null if nothing is left to adopt, or if it cannot be told yet.
    pub preview: Option<Preview>,
    /// Its nested stacks, which a release may leave in Heat.
    pub nested_stacks: Vec<HeatStack>,
    pub warnings: Vec<String>,
}

/// The result of an `import` operation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    pub provision_id: ProvisionId,
    /// Whether Heat has let go.
    pub released: bool,
    /// The nested stacks that Heat still lists. Deleting one deletes its resources.
    pub lingering_stacks: Vec<HeatStack>,
}
