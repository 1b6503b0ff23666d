//! What a caller states: the work, the machines on offer, and how to search.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Tasks, the order between them, and which of them may share a machine. Tasks are referred to by id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Workflow {
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub edges: Vec<Edge>,
    /// Groups whose tasks all run on one machine.
    #[serde(default)]
    pub together: Vec<Vec<String>>,
    /// Groups of which no two tasks run on one machine.
    #[serde(default)]
    pub apart: Vec<Vec<String>>,
}

/// A piece of work that has a machine to itself while it runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Task {
    pub id: String,
    /// Seconds at speed 1. When absent, the task runs only on the types in `runtimes`.
    pub runtime: Option<f64>,
    /// Seconds by machine type. These win over `runtime`.
    #[serde(default)]
    pub runtimes: BTreeMap<String, f64>,
    /// The machine types that it may use; all of them when absent.
    pub allowed: Option<Vec<String>>,
    /// When this task must have finished, in seconds from the start.
    pub deadline: Option<f64>,
}

impl Task {
    /// A task that takes `runtime` seconds at speed 1, on any machine type.
    pub fn new(id: impl Into<String>, runtime: f64) -> Self {
        Self { id: id.into(), runtime: Some(runtime), ..Self::default() }
    }
}

/// `to` starts after `from` has finished. Between different machines it also waits `latency + bytes / bandwidth`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Edge {
    pub from: String,
    pub to: String,
    #[serde(default)]
    pub bytes: f64,
    /// Seconds.
    #[serde(default)]
    pub latency: f64,
}

/// The machines that can be leased.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Machines {
    /// Every started interval of this length is paid in full, and a lease is at least one.
    pub billing_seconds: f64,
    /// Paid time between a lease's start and its first task.
    #[serde(default)]
    pub boot_seconds: f64,
    /// Needed only where an edge carries data.
    pub bandwidth_bytes_per_second: Option<f64>,
    /// How many machines a schedule may lease in all.
    pub max_machines: Option<usize>,
    pub types: Vec<MachineType>,
}

/// One size of machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MachineType {
    pub name: String,
    /// A task's `runtime` is divided by this.
    pub speed: f64,
    /// For one billing interval.
    pub price: f64,
}

/// The method that makes a schedule.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    /// Runnel's optimiser.
    #[default]
    Optimiser,
    /// The published baseline, IaaS Cloud Partial Critical Paths.
    IcPcp,
}

/// How to search. The same options and input give the same schedule on any number of cores.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Options {
    pub algorithm: Algorithm,
    pub seed: u64,
    /// Multiplies the default budget of search steps.
    pub effort: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { algorithm: Algorithm::default(), seed: 0, effort: 1.0 }
    }
}
