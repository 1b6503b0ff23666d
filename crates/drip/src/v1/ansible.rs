//! The results of Ansible's tasks, and the benchmarks read from them.

use serde::Serialize;
use serde_json::{Map, Value};
use shared_models::{AnsibleItemResult, SysbenchFigures, Verdict};
use utoipa::ToSchema;

use super::Owned;

/// Where something ran.
#[derive(Debug, Clone, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = whereabouts)]
pub struct Whereabouts {
    /// The machine's address, or its name once it is gone.
    pub host: String,
    /// The flavor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vm_type: Option<String>,
    /// The region.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud_deployment_domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud_provider: Option<String>,
}

/// One task's result on one host.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = ansibleOutput)]
pub struct AnsibleOutput {
    #[serde(flatten)]
    object: Owned,
    #[serde(flatten)]
    whereabouts: Whereabouts,
    #[serde(rename = "provisionID")]
    provision_id: String,
    /// The task's name.
    task: String,
    verdict: Verdict,
    result: AnsibleResult,
}

/// When a command started and ended, and how long it took.
#[derive(Debug, Clone, Default, Serialize, ToSchema)]
#[schema(as = times)]
struct Times {
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<String>,
    /// As `HH:mm:ss.SSSSSS`.
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<String>,
}

impl From<&shared_models::AnsibleResult> for Times {
    fn from(result: &shared_models::AnsibleResult) -> Self {
        // Ansible writes the hours with one digit.
        let padded = |delta: &String| if delta.find(':') == Some(1) { format!("0{delta}") } else { delta.clone() };
        Self { start: result.start.clone(), end: result.end.clone(), delta: result.delta.as_ref().map(padded) }
    }
}

/// What a module returned.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = ansibleResult)]
struct AnsibleResult {
    changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cmd: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rc: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout_lines: Option<Vec<String>>,
    warnings: Vec<String>,
    #[serde(flatten)]
    times: Times,
    #[serde(skip_serializing_if = "Option::is_none")]
    invocation: Option<Invocation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    results: Vec<ItemResult>,
    #[serde(rename = "_ansible_parsed")]
    parsed: bool,
    #[serde(rename = "_ansible_no_log")]
    no_log: bool,
    #[serde(rename = "_ansible_verbose_always")]
    verbose_always: bool,
    /// Where revision B has the fields above, here with the module's other return values.
    #[serde(rename = "keyValue", skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    key_value: Map<String, Value>,
}

/// The module that a task called.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = invocation)]
struct Invocation {
    module_name: String,
    #[schema(value_type = Object)]
    module_args: Map<String, Value>,
}

impl From<shared_models::Invocation> for Invocation {
    fn from(invocation: shared_models::Invocation) -> Self {
        Self { module_name: invocation.module_name, module_args: invocation.module_args }
    }
}

/// One round of a loop.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = result_)]
struct ItemResult {
    item: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invocation: Option<Invocation>,
    changed: bool,
    #[serde(rename = "_ansible_parsed")]
    parsed: bool,
    #[serde(rename = "_ansible_no_log")]
    no_log: bool,
    #[serde(rename = "_ansible_item_result")]
    item_result: bool,
}

impl From<AnsibleItemResult> for ItemResult {
    fn from(round: AnsibleItemResult) -> Self {
        Self {
            item: match round.item {
                Value::Array(items) => items,
                item => vec![item],
            },
            invocation: round.invocation.map(Into::into),
            changed: round.changed,
            parsed: !round.skipped,
            no_log: round.no_log,
            item_result: true,
        }
    }
}

impl AnsibleOutput {
    /// One of Runnel's outputs in DRIP's shape.
    pub fn new(object: Owned, whereabouts: Whereabouts, output: shared_models::AnsibleOutput) -> Self {
        let shared_models::AnsibleOutput { provision_id, task, verdict, result, .. } = output;
        let module = result.invocation.as_ref().and_then(|invocation| invocation.module_name.rsplit('.').next());
        let mut key_value = result.values.clone();
        let mut result = AnsibleResult {
            verbose_always: module == Some("debug"),
            parsed: !matches!(verdict, Verdict::Skipped | Verdict::Unreachable),
            times: Times::from(&result),
            stdout_lines: result.stdout.as_ref().map(|text| text.lines().map(str::to_owned).collect()),
            changed: result.changed,
            msg: result.msg,
            cmd: result.cmd,
            rc: result.rc,
            stdout: result.stdout,
            stderr: result.stderr,
            warnings: result.warnings,
            invocation: result.invocation.map(Into::into),
            results: result.results.into_iter().map(Into::into).collect(),
            no_log: result.no_log,
            key_value: Map::new(),
        };
        if let Value::Object(fields) = serde_json::json!(result) {
            key_value.extend(fields);
        }
        result.key_value = key_value;
        Self { object, whereabouts, provision_id: provision_id.to_string(), task, verdict, result }
    }
}

/// The figures of a sysbench run.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = benchmark)]
pub struct Benchmark {
    #[serde(flatten)]
    object: Owned,
    #[serde(flatten)]
    whereabouts: Whereabouts,
    #[serde(flatten)]
    times: Times,
    #[serde(rename = "ansibleOutputID")]
    ansible_output_id: Option<String>,
    #[serde(flatten)]
    figures: SysbenchFigures,
}

impl Benchmark {
    /// A run's figures, with the output that they were read from if that is still stored.
    pub fn new(
        object: Owned,
        whereabouts: Whereabouts,
        figures: SysbenchFigures,
        output: Option<&shared_models::AnsibleOutput>,
    ) -> Self {
        let times = output.map(|output| Times::from(&output.result)).unwrap_or_default();
        Self { object, whereabouts, times, ansible_output_id: output.map(|it| it.object.id.to_string()), figures }
    }
}
