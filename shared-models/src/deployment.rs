//! Deployments: software put onto a provision's machines.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    DeploymentId, OperationId, OperationState, OwnedObject, PlaybookBundle, PlaybookId, ProvisionId, ScriptId,
};

/// Starts a deployment. Give one of `playbook`, `script`, `swarm`, `kubernetes` and `lifecycle`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeployRequest {
    pub provision_id: ProvisionId,
    /// It replaces the standing deployment of its kind and name, unless it is narrower than that. A Swarm's stack has
    /// this name too. It defaults to `suggestedName`, to that of the stored playbook or script, to the provision's for
    /// a Swarm, and else to the kind. A default name that another program has gets a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A default for `name`, such as the file's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggested_name: Option<String>,
    /// Where the program comes from, such as a path. Two from one source are versions of the same program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Machines by name, template node or role; all when empty. For playbooks and scripts.
    #[serde(default)]
    pub machines: Vec<String>,
    /// Keeps a playbook or script from machines that come later.
    #[serde(default)]
    pub once: bool,
    /// Has a playbook run once on each machine, and not again everywhere when machines come, go or change.
    #[serde(default)]
    pub new_machines_only: bool,
    /// The limit on a script or lifecycle operation on each host, on a whole playbook, and on each step of setting
    /// up a cluster. An hour by default, and ten minutes for clusters.
    #[serde(default)]
    pub timeout_seconds: Option<u64>,
    /// How long to wait for a machine's SSH, in place of the operator's setting.
    #[serde(default)]
    pub connect_timeout_seconds: Option<u64>,
    #[serde(default)]
    pub playbook: Option<PlaybookRun>,
    #[serde(default)]
    pub script: Option<ScriptRun>,
    #[serde(default)]
    pub swarm: Option<SwarmRun>,
    #[serde(default)]
    pub kubernetes: Option<KubernetesRun>,
    #[serde(default)]
    pub lifecycle: Option<LifecycleRun>,
}

impl DeployRequest {
    /// A request that does not say yet what to deploy.
    pub fn new(provision_id: ProvisionId) -> Self {
        Self {
            provision_id,
            name: None,
            suggested_name: None,
            source: None,
            machines: Vec::new(),
            once: false,
            new_machines_only: false,
            timeout_seconds: None,
            connect_timeout_seconds: None,
            playbook: None,
            script: None,
            swarm: None,
            kubernetes: None,
            lifecycle: None,
        }
    }
}

/// Runs a playbook. Give one of `playbookId`, `contents` and `folder`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PlaybookRun {
    pub playbook_id: Option<PlaybookId>,
    pub contents: Option<String>,
    pub folder: Option<PlaybookBundle>,
    /// They win over the playbook's own, and are never read as templates.
    #[schema(value_type = Object)]
    pub variables: Map<String, Value>,
    /// Variables whose values are masked wherever they would be stored or shown.
    #[schema(value_type = Object)]
    pub secret_variables: Map<String, Value>,
    pub vault_password: Option<String>,
    /// Reports what would change, and changes nothing.
    pub check: bool,
    /// Runs every task as root unless the playbook says otherwise.
    #[serde(rename = "become")]
    pub become_root: bool,
    /// An Ansible host pattern.
    pub limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
}

/// Runs a script: with its `#!` line's interpreter, or else with `sh`. Give `scriptId` or `contents`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ScriptRun {
    pub script_id: Option<ScriptId>,
    pub contents: Option<String>,
    /// Environment variables.
    pub variables: BTreeMap<String, String>,
    /// Environment variables whose values are masked wherever they would be stored or shown.
    pub secret_variables: BTreeMap<String, String>,
    /// Runs it as root, not as the login user.
    #[serde(rename = "become")]
    pub become_root: bool,
}

/// Forms a Docker Swarm and deploys a stack onto it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SwarmRun {
    /// A Compose file. Without one, the template's container nodes are deployed, if it has any.
    pub compose: Option<String>,
    /// The files that the Compose file names (`configs`, `secrets`, `env_file`), by relative path.
    pub files: BTreeMap<String, String>,
    /// Values for the Compose file's `${NAME}`.
    pub variables: BTreeMap<String, String>,
    /// The same, masked wherever they would be stored or shown.
    pub secret_variables: BTreeMap<String, String>,
    pub registries: Vec<RegistryLogin>,
    /// The URL of a Docker Hub mirror.
    pub registry_mirror: Option<String>,
    /// Downloads nothing: Docker and the images must be on the machines.
    pub offline: bool,
    /// Which of its addresses a node tells the others: `fixed` (the default), `floating`, or the one in a CIDR range.
    pub advertise: Option<String>,
    /// The range that overlay networks take their addresses from.
    pub address_pool: Option<String>,
    /// Without a Compose file, only forms the Swarm: the template's containers are neither started nor removed.
    pub cluster_only: bool,
}

/// Credentials for an image registry.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RegistryLogin {
    pub server: String,
    pub username: String,
    pub password: String,
}

/// Forms a Kubernetes cluster with kubeadm and applies manifests to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct KubernetesRun {
    /// YAML documents. Without them, the template's container nodes are deployed, if it has any.
    pub manifest: Option<String>,
    /// The minor version to install where kubeadm is missing, such as `1.34`.
    pub version: Option<String>,
    /// Downloads nothing: containerd, kubeadm and the images must be on the machines.
    pub offline: bool,
    /// As for a Swarm.
    pub advertise: Option<String>,
    /// kubeadm's own configuration documents. Runnel adds the node's name and addresses.
    pub kubeadm_config: Option<String>,
    /// `flannel`, or `routes` for a bridge on each node and static routes between them. The default is `routes`
    /// when offline, and else `flannel`.
    pub pod_network: Option<PodNetwork>,
    /// The manifest of another pod network, in place of `podNetwork`.
    pub pod_network_manifest: Option<String>,
    /// The pods' address range, unless `kubeadmConfig` gives one.
    pub pod_cidr: Option<String>,
    /// Without a manifest, only forms the cluster: the template's containers are neither started nor removed.
    pub cluster_only: bool,
}

/// How pods on different nodes reach each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum PodNetwork {
    Flannel,
    Routes,
}

/// Installs the software of the provision's template: lifecycle operations, then its cluster and containers.
/// It succeeds at once if the template has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct LifecycleRun {
    /// Also runs the operations that have already run with the same artifact and inputs.
    pub force: bool,
    /// Makes the template's cluster `offline`, and keeps its other settings.
    pub offline: bool,
    /// The settings of the template's cluster; those of the last deployment that formed it when absent.
    pub swarm: Option<SwarmRun>,
    pub kubernetes: Option<KubernetesRun>,
}

/// What a deployment deploys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum DeploymentKind {
    Playbook,
    Script,
    Swarm,
    Kubernetes,
    Lifecycle,
    /// Stopping software and leaving clusters before machines go.
    Drain,
}

/// A deployment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct DeployResponse {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<DeploymentId>,
    pub provision_id: ProvisionId,
    pub name: String,
    pub kind: DeploymentKind,
    pub state: OperationState,
    /// Follow or cancel it there. Null once the operation has been pruned.
    pub operation_id: Option<OperationId>,
    pub playbook_id: Option<PlaybookId>,
    /// The standing deployment that this one ran again.
    pub origin_id: Option<DeploymentId>,
    /// Whether machines that come later get it.
    pub standing: bool,
    /// What failed, and where.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    /// Each step on each machine, in the order that they started. Lists leave them out.
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub results: Vec<StepResult>,
    /// What its playbook has fetched from machines. Lists leave them out.
    #[serde(default)]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub files: Vec<FetchedFile>,
    pub finished_at: Option<DateTime<Utc>>,
}

/// A file that a playbook has fetched. Its contents are at `/v1/deployments/{id}/files/{number}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct FetchedFile {
    #[cfg_attr(feature = "sqlx", sqlx(try_from = "i32"))]
    pub number: u32,
    /// Where the playbook put it: relative to the playbook's folder, or else to the root.
    pub path: String,
    #[cfg_attr(feature = "sqlx", sqlx(try_from = "i32"))]
    pub size_bytes: u32,
}

/// One step of a deployment on one machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct StepResult {
    pub machine: String,
    pub machine_id: String,
    /// `script`, `playbook`, a lifecycle operation such as `web create`, or a step of setting up a cluster.
    pub step: String,
    pub state: StepState,
    pub exit_status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The middle of the output was too long to keep.
    pub truncated: bool,
    pub error: Option<String>,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
}

/// How a step went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StepState {
    Running,
    Succeeded,
    Failed,
    /// The machine could not be logged in to, so the step did not start.
    Unreachable,
    TimedOut,
    Cancelled,
    /// It started, and how it ended is not known.
    Unknown,
    Skipped,
}

/// Names one machine of a provision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HostKeyRequest {
    pub provision_id: ProvisionId,
    /// Its name in the template.
    pub machine: String,
    /// Forgets the machine's pinned key first, and pins the one that it shows now.
    #[serde(default)]
    pub renew: bool,
    /// The same for its jump host.
    #[serde(default)]
    pub renew_jump_host: bool,
}

/// The keys that a machine and its jump host must show.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostKeys {
    pub machine: HostKey,
    pub jump_host: Option<HostKey>,
}

/// A host key, pinned at first contact.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostKey {
    /// The type and the base64, as in `known_hosts`.
    pub public_key: String,
    pub fingerprint: String,
    pub pinned_at: DateTime<Utc>,
}

/// A Swarm service as it runs now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterService {
    pub name: String,
    pub image: String,
    /// `replicated`, `global` or one of their jobs.
    pub mode: String,
    pub running: u32,
    pub desired: u32,
    /// As `8080->80/tcp`.
    pub ports: Vec<String>,
    pub tasks: Vec<ClusterTask>,
}

/// One replica of a service.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterTask {
    pub name: String,
    pub node: String,
    pub state: String,
    pub error: Option<String>,
}

/// The end of a service's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceLogs {
    pub text: String,
    pub truncated: bool,
}

/// Changes how many replicas a service has.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceScaleRequest {
    pub replicas: u32,
}

/// A Kubernetes cluster's credential.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kubeconfig {
    pub kubeconfig: String,
}
