//! Playbooks, and what their tasks did.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{AnsibleOutputId, BenchmarkId, CloudId, DeploymentId, OwnedObject, PlaybookId, ProvisionId};

/// A playbook with everything beside it: roles, templates, files, `group_vars`, collections.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PlaybookBundle {
    /// The path of the playbook itself. Without it: the only file, else `site.yml`, `playbook.yml` or `main.yml`.
    pub entry: Option<String>,
    /// Text by relative path.
    pub files: BTreeMap<String, String>,
    /// Base64 by relative path.
    pub binary_files: BTreeMap<String, String>,
    /// The paths of the files that are programs.
    pub executables: Vec<String>,
}

impl PlaybookBundle {
    /// A playbook that is one file.
    pub fn single(text: impl Into<String>) -> Self {
        Self { files: [("playbook.yml".to_owned(), text.into())].into(), ..Self::default() }
    }
}

/// Stores a playbook. Give `contents` for a single file, or `folder`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlaybookRequest {
    pub name: String,
    #[serde(default)]
    pub contents: Option<String>,
    #[serde(default)]
    pub folder: Option<PlaybookBundle>,
}

/// A stored playbook. Its text may hold secrets, so only `.../source` returns it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct PlaybookRepresentation {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<PlaybookId>,
    pub name: String,
    pub entry: String,
    pub paths: Vec<String>,
}

/// One task's result on one host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct AnsibleOutput {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<AnsibleOutputId>,
    pub deployment_id: DeploymentId,
    pub provision_id: ProvisionId,
    /// The machine's name, or `localhost`.
    pub host: String,
    pub flavor: Option<String>,
    pub play: String,
    #[cfg_attr(feature = "sqlx", sqlx(rename = "name"))]
    pub task: String,
    /// Counts the deployment's tasks in the order that they started; the same for all hosts of a task.
    #[cfg_attr(feature = "sqlx", sqlx(try_from = "i32"))]
    pub task_number: u32,
    /// The task's file and line.
    pub location: Option<String>,
    pub verdict: Verdict,
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    pub result: AnsibleResult,
}

/// How a task ended on a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Verdict {
    Ok,
    Changed,
    Skipped,
    Failed,
    /// It failed, and the task says `ignore_errors` or `ignore_unreachable`.
    Ignored,
    Unreachable,
}

/// What a module returned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AnsibleResult {
    pub changed: bool,
    /// The task says `no_log`, so nothing else of the result is kept.
    pub no_log: bool,
    /// Some of the result was too long to keep.
    pub truncated: bool,
    pub msg: Option<String>,
    /// The command's words; one word for a shell command.
    pub cmd: Vec<String>,
    pub rc: Option<i64>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub warnings: Vec<String>,
    /// When a command started and ended, by the machine's clock, and how long it took.
    pub start: Option<String>,
    pub end: Option<String>,
    pub delta: Option<String>,
    pub invocation: Option<Invocation>,
    /// One for each round of a loop.
    pub results: Vec<AnsibleItemResult>,
    /// The module's other return values.
    #[schema(value_type = Object)]
    pub values: Map<String, Value>,
}

/// The module that a task called.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Invocation {
    pub module_name: String,
    #[schema(value_type = Object)]
    pub module_args: Map<String, Value>,
}

/// One round of a loop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AnsibleItemResult {
    /// The item, or the loop's label for it.
    pub item: Value,
    pub changed: bool,
    pub failed: bool,
    pub skipped: bool,
    pub no_log: bool,
    pub msg: Option<String>,
    pub cmd: Vec<String>,
    pub rc: Option<i64>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub invocation: Option<Invocation>,
}

/// The figures of a sysbench run that a task or a script printed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct Benchmark {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<BenchmarkId>,
    /// Null once the deployment is gone: a benchmark outlives its machine.
    pub deployment_id: Option<DeploymentId>,
    pub ansible_output_id: Option<AnsibleOutputId>,
    pub cloud_id: Option<CloudId>,
    #[cfg_attr(feature = "sqlx", sqlx(rename = "name"))]
    pub machine: String,
    pub flavor: Option<String>,
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    pub figures: SysbenchFigures,
}

/// What sysbench reports. Times are in milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SysbenchFigures {
    pub sysbench_version: String,
    /// `cpu`, `memory`, `fileio` or `other`.
    pub test: String,
    pub number_of_threads: u32,
    pub total_number_of_events: u64,
    pub execution_time: f64,
    /// The measure of speed: compare it between runs of the same test.
    pub events_per_second: f64,
    pub min_execution_time_per_request: Option<f64>,
    pub avg_execution_time_per_request: Option<f64>,
    pub max_execution_time_per_request: Option<f64>,
    pub approx95_percentile: Option<f64>,
    pub avg_events_per_thread: Option<f64>,
    pub stddev_events_per_thread: Option<f64>,
    pub avg_exec_time_per_thread: Option<f64>,
    pub stddev_exec_time_per_thread: Option<f64>,
}

/// A provision's machines as Ansible sees them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// The text of a YAML inventory. It holds no key and no sensitive output.
    pub inventory: String,
    /// The pinned host keys, as the lines of a `known_hosts` file that the inventory's `HostKeyAlias`es match.
    pub known_hosts: String,
    /// The machines that have no key pinned yet and could not be reached, and why.
    pub warnings: Vec<String>,
    /// Each machine's name in the inventory, by its name in the template.
    pub hosts: BTreeMap<String, String>,
}

/// Asks for a provision's inventory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InventoryRequest {
    pub provision_id: ProvisionId,
    /// The folder where the caller keeps `known_hosts`, and each host's private key as `HOST.key` (and its jump
    /// host's as `HOST.jump.key`). Without it the inventory leaves keys to the caller's own SSH settings.
    #[serde(default)]
    pub key_directory: Option<String>,
    /// Where a node or role has one machine, which has the same name, gives the name to the group and not to the host.
    #[serde(default)]
    pub prefer_groups: bool,
}
