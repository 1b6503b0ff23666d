//! Plans: a template with every choice made for one cloud.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    CloudId, Cost, DeploymentId, Diagnostic, Dialect, KeyPairId, LifecycleRun, OwnedObject, PlanId, PreviewId,
    ProvisionId, ScheduleResponse, ScriptId, TemplateBundle, TemplateId,
};

/// Plans a provision. Give one of `template`, `templateId` and `basePlanId`.
///
/// If a provision of this name exists, the plan keeps its cloud, logins, group sizes and choices where it can.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PlanRequest {
    /// The provision's name.
    #[schema(required)]
    pub name: String,
    pub template: Option<TemplateBundle>,
    pub template_id: Option<TemplateId>,
    /// Takes the template, parameters and limits of this plan; what the request states overrides them.
    pub base_plan_id: Option<PlanId>,
    /// With `basePlanId`: takes only these of its parameters, and none of its limits. `template` or `templateId` may
    /// then be given too, in place of its template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_parameters: Option<Vec<String>>,
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    /// A stored cloud's name or id. It can be left out for an existing provision, and by an owner with one cloud.
    pub cloud: Option<String>,
    /// Several clouds, of which the cheapest that fits is taken.
    pub clouds: Vec<String>,
    /// How to log in, by a machine's name, its node's name, or `*` for all. An empty entry drops a kept one.
    pub logins: BTreeMap<String, Login>,
    /// How many machines each scalable group has.
    pub sizes: BTreeMap<String, u32>,
    /// Overrides the template's deadline. A workflow needs one.
    pub deadline_seconds: Option<f64>,
    /// The most that the plan may cost: an hour, or for one run where it has a schedule.
    pub budget: Option<f64>,
    pub max_machines: Option<u32>,
    /// How many percent dearer a flavor may be that stands in for a chosen one for which the cloud has no host. It is
    /// 25 when absent, and 0 allows no stand-in.
    pub fallback_margin: Option<f64>,
    /// Chooses flavors, placement and sizes afresh, even where the existing ones still do. Images are kept.
    pub reoptimise: bool,
    /// Chooses images afresh. A machine whose image changes loses its disk.
    pub refresh_images: bool,
    /// Starts the optimiser's search elsewhere. The same seed gives the same plan.
    pub seed: Option<u64>,
    /// Starts from the parameters that the provision was last applied with; what the request states overrides them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_parameters: bool,
    /// Parameters to hide although the template does not. A kept value that was hidden is added to these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden_parameters: Vec<String>,
    /// The new path of each resource, group or nested template that the template has renamed, by its old path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: BTreeMap<String, String>,
    /// The members that leave each group, by a machine's name, server id or address.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub remove: BTreeMap<String, Vec<String>>,
    /// The names and ids that a Heat template sees. Later plans of the provision keep them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identities: Option<crate::StackIdentities>,
}

// Parameters may be secrets.
impl std::fmt::Debug for PlanRequest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("PlanRequest").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What a plan was made from, beside its template: enough to fill in a form for the next one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanInputs {
    /// The parameters of its template, as that was when the plan was made.
    pub parameters: Vec<crate::ParameterDescription>,
    /// The values that were given, but for hidden ones.
    #[schema(value_type = Object)]
    pub values: Map<String, Value>,
    /// The hidden parameters that were given a value.
    pub hidden: Vec<String>,
    pub deadline_seconds: Option<f64>,
    pub budget: Option<f64>,
    pub max_machines: Option<u32>,
}

/// Overrides how a machine is reached. It never changes the server.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Login {
    pub user: Option<String>,
    /// The name of a stored key pair.
    pub key_pair: Option<String>,
    pub address: Option<String>,
    pub port: Option<u16>,
    pub role: Option<String>,
}

/// A plan. It never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanResponse {
    #[serde(flatten)]
    pub object: OwnedObject<PlanId>,
    /// The provision's name.
    pub name: String,
    /// Null for a template that came with the request.
    pub template_id: Option<TemplateId>,
    pub cloud_id: CloudId,
    /// The provision's plan at the time, whose choices this one keeps.
    pub previous_plan_id: Option<PlanId>,
    #[serde(flatten)]
    pub summary: PlanSummary,
}

/// What a plan holds, and why. Lists of plans leave out `resources`, `explanation` and `schedule`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanSummary {
    /// The name of the cloud.
    pub cloud: String,
    pub dialect: Dialect,
    /// Each after all that it depends on.
    pub resources: Vec<PlannedResource>,
    pub machines: Vec<PlannedMachine>,
    pub groups: Vec<PlannedGroup>,
    /// The overrides in force, those kept from the previous plan among them.
    pub logins: BTreeMap<String, Login>,
    /// Whether it has software for the deployer to install.
    pub has_software: bool,
    /// How many percent dearer than its flavor a machine's `fallbacks` may be.
    pub fallback_margin: f64,
    pub cost: Cost,
    /// Every cloud that was compared, when there were several.
    pub comparison: Vec<CloudComparison>,
    pub explanation: Vec<Reason>,
    pub schedule: Option<ScheduleResponse>,
    /// Its warnings.
    pub diagnostics: Vec<Diagnostic>,
}

/// One node of a plan's graph.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedResource {
    pub path: String,
    pub kind: String,
    /// The type as the template spelt it.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Set when it is not on the plan's own cloud.
    pub cloud: Option<String>,
    /// `managed`, `borrowed` or `absent`.
    pub presence: String,
    /// The paths that it waits for.
    pub depends_on: Vec<String>,
}

/// One machine of a plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedMachine {
    pub name: String,
    /// The template node or scaling group that it comes from.
    pub node: String,
    /// The path of its server.
    pub server: String,
    /// Null if it is known only after apply.
    pub flavor: Option<String>,
    pub vcpus: Option<u32>,
    pub ram_mib: Option<u64>,
    pub disk_gib: Option<u64>,
    /// The image's name.
    pub image: Option<String>,
    pub user: Option<String>,
    pub role: Option<String>,
    pub has_floating_ip: bool,
    /// The components that the planner placed on it.
    pub components: Vec<String>,
    /// The price of its flavor for an hour, in the plan's unit.
    pub per_hour: Option<f64>,
    /// What an apply tries in turn if the cloud has no host for it: `FLAVOR`, or `FLAVOR in ZONE`.
    #[serde(default)]
    pub fallbacks: Vec<String>,
}

/// Machines that are scaled together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedGroup {
    pub name: String,
    pub size: u32,
    pub min: u32,
    pub max: Option<u32>,
    /// The size was set by a request and not by the template, and later plans keep it.
    pub scaled: bool,
}

/// How one cloud fared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudComparison {
    pub cloud: String,
    /// For an hour, or for one run where the plan has a schedule. Null if the template does not fit there.
    pub cost: Option<f64>,
    pub unit: String,
    /// Why it does not fit.
    pub reason: Option<String>,
}

/// One of the planner's decisions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reason {
    /// A resource's path; null for the plan as a whole.
    pub subject: Option<String>,
    pub message: String,
}

/// Plans, provisions and deploys in one operation. Give one of `plan`, `planId` and `previewId`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct RolloutRequest {
    pub plan: Option<PlanRequest>,
    pub plan_id: Option<PlanId>,
    /// Applies exactly what this preview showed.
    pub preview_id: Option<PreviewId>,
    /// How the template's software is installed.
    pub lifecycle: Option<LifecycleRun>,
    /// The rest are as in a provision request.
    pub allow_data_loss: bool,
    pub consent: Option<crate::Consent>,
    pub ignore_drain_failure: bool,
    pub ignore_quota: bool,
    pub resource_timeout_seconds: Option<u64>,
    pub script_id: Option<ScriptId>,
    pub key_pair_ids: Option<Vec<KeyPairId>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: BTreeMap<String, String>,
}

/// Changes the size of one of a provision's groups. Machines that leave are drained, then deleted with their disks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScaleRequest {
    pub provision_id: ProvisionId,
    pub group: String,
    pub size: u32,
    /// The members that leave, by a machine's name, server id or address. Otherwise the newest do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
    /// Needed only if something other than a leaving member would lose data.
    #[serde(default)]
    pub allow_data_loss: bool,
    /// Allows only these losses, even among the leaving members.
    #[serde(default)]
    pub consent: Option<crate::Consent>,
    #[serde(default)]
    pub ignore_drain_failure: bool,
    #[serde(default)]
    pub ignore_quota: bool,
}

impl ScaleRequest {
    /// A request that consents to losing the leaving members, and to nothing else.
    pub fn new(provision_id: ProvisionId, group: String, size: u32) -> Self {
        Self {
            provision_id,
            group,
            size,
            remove: Vec::new(),
            allow_data_loss: false,
            consent: None,
            ignore_drain_failure: false,
            ignore_quota: false,
        }
    }

    /// The request for the plan that `base`, a plan of the provision `name`, becomes at this size.
    pub fn replan(&self, name: &str, base: PlanId) -> PlanRequest {
        let remove = (!self.remove.is_empty()).then(|| (self.group.clone(), self.remove.clone()));
        PlanRequest {
            name: name.to_owned(),
            base_plan_id: Some(base),
            sizes: BTreeMap::from([(self.group.clone(), self.size)]),
            remove: remove.into_iter().collect(),
            ..PlanRequest::default()
        }
    }
}

/// The result of an `up` or a `scale` operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub plan_id: PlanId,
    pub provision_id: ProvisionId,
    /// Null where there was no software to install.
    pub deployment_id: Option<DeploymentId>,
}
