//! What a caller gets back.

use serde::{Deserialize, Serialize};

/// Leased machines and the tasks on each. Times are seconds from the start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub cost: f64,
    /// When the last task finishes.
    pub makespan: f64,
    pub deadline: f64,
    /// No schedule that meets the deadlines costs less.
    pub lower_bound: f64,
    /// Whether no cheaper schedule exists, by the bound or by exhaustive search.
    pub optimal: bool,
    /// The chain of tasks, each waiting for the one before it, that ends nearest to its deadline.
    pub critical_path: Vec<String>,
    /// How much later the critical path could end.
    pub slack: f64,
    /// In order of their first task's start.
    pub machines: Vec<Lease>,
}

impl Schedule {
    /// The share of the cost that is above the lower bound, from 0 to 1: the most that a better schedule could save.
    pub fn gap(&self) -> f64 {
        if self.cost > 0.0 { (self.cost - self.lower_bound) / self.cost } else { 0.0 }
    }
}

/// One machine, from its boot to its last task's finish.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    #[serde(rename = "type")]
    pub machine_type: String,
    pub start: f64,
    pub finish: f64,
    /// Billing intervals paid.
    pub intervals: u64,
    pub cost: f64,
    /// In running order.
    pub tasks: Vec<Run>,
}

/// When a task runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub start: f64,
    pub finish: f64,
}

/// What another overall deadline would cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alternative {
    pub deadline: f64,
    /// Absent when no schedule was found for this deadline.
    pub cost: Option<f64>,
    pub machines: Option<usize>,
}
