//! `runnel schedule`: the cheapest machines for a workflow, with no server and no cloud.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, anyhow};
use schedule::{Algorithm, Alternative, Negatives, Options, Reading};
use serde::Serialize;

use crate::{
    arguments,
    context::Context,
    output::{self, count, table},
};

/// How many ids of a long list of tasks are shown.
const SHOWN_TASKS: usize = 8;

/// Find the cheapest machines that run a workflow by a deadline, offline
#[derive(clap::Args)]
pub struct Schedule {
    /// A workflow in Pegasus DAX, WfFormat or Runnel's own JSON
    workflow: PathBuf,
    /// The machine types, with their speeds and prices (JSON)
    #[arg(long, value_name = "FILE")]
    machines: PathBuf,
    /// When the last task must have finished: seconds, or a time such as 20m
    #[arg(long, value_name = "TIME", value_parser = arguments::fractional_seconds, allow_negative_numbers = true)]
    deadline: f64,
    /// Draw the schedule as an SVG file
    #[arg(long, value_name = "FILE")]
    gantt: Option<PathBuf>,
    /// Also show what tighter and looser deadlines would cost
    #[arg(long)]
    explain: bool,
    #[arg(long, value_enum, default_value = "optimiser")]
    algorithm: Method,
    /// The same seed gives the same schedule
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Search this many times as long
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    effort: f64,
    /// Count negative run times and file sizes as zero, instead of refusing them
    #[arg(long)]
    negative_as_zero: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Runnel's own search
    Optimiser,
    /// The published baseline
    #[value(alias = "icpcp")]
    IcPcp,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    schedule: schedule::Schedule,
    gap: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    alternatives: Vec<Alternative>,
}

impl Schedule {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Reading { workflow, warnings } = self.read_workflow()?;
        warnings.iter().for_each(output::warn);
        let machines = schedule::read_machines(&output::read_text(&self.machines)?)
            .with_context(|| self.machines.display().to_string())?;
        let algorithm = match self.algorithm {
            Method::Optimiser => Algorithm::Optimiser,
            Method::IcPcp => Algorithm::IcPcp,
        };
        let options = Options { algorithm, seed: self.seed, effort: self.effort };
        let found = schedule::solve(&workflow, &machines, self.deadline, &options)?;
        if let Some(path) = &self.gantt {
            output::write_file(path, &schedule::gantt(&found))?;
        }
        let alternatives = self.explain.then(|| schedule::alternatives(&workflow, &machines, &found, &options));
        let report = Report { gap: found.gap(), schedule: found, alternatives: alternatives.unwrap_or_default() };
        context.print(&report, || report.text())
    }

    fn read_workflow(&self) -> Result<Reading> {
        let text = output::read_text(&self.workflow)?;
        let negatives = if self.negative_as_zero { Negatives::Zero } else { Negatives::Refuse };
        schedule::read_workflow_with(&text, negatives).map_err(|error| {
            let curable = schedule::read_workflow_with(&text, Negatives::Zero).is_ok();
            let hint = if curable { "; --negative-as-zero counts such numbers as zero" } else { "" };
            anyhow!("{}: {error}{hint}", self.workflow.display())
        })
    }
}

impl Report {
    fn text(&self) -> String {
        let found = &self.schedule;
        let rows = found.machines.iter().map(|lease| {
            let tasks = abridged(lease.tasks.iter().map(|run| run.id.as_str()).collect(), ", ");
            let (start, finish) = (format!("{:.2}", lease.start), format!("{:.2}", lease.finish));
            [lease.machine_type.clone(), start, finish, lease.intervals.to_string(), lease.cost.to_string(), tasks]
        });
        let quality = if found.optimal {
            "No schedule is cheaper.".into()
        } else {
            format!("No schedule costs less than {:.4}, a gap of {:.1}%.", found.lower_bound, 100.0 * self.gap)
        };
        let mut lines = vec![
            table(&["type", "from (s)", "until (s)", "intervals", "cost", "tasks"], rows),
            format!("\nCost {} on {}. {quality}", found.cost, count(found.machines.len(), "machine")),
            format!("The last task finishes at {:.2} s; the deadline is {} s.", found.makespan, found.deadline),
            format!(
                "Critical path, with {:.2} s of slack: {}",
                found.slack,
                abridged(found.critical_path.iter().map(String::as_str).collect(), " > ")
            ),
        ];
        lines.extend(self.alternatives.iter().map(|other| match (other.cost, other.machines) {
            (Some(cost), Some(machines)) => {
                format!("A deadline of {} s would cost {cost} on {}.", other.deadline, count(machines, "machine"))
            }
            _ => format!("No schedule was found for a deadline of {} s.", other.deadline),
        }));
        lines.join("\n")
    }
}

fn abridged(ids: Vec<&str>, separator: &str) -> String {
    match ids.split_at_checked(SHOWN_TASKS) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(separator), rest.len()),
        _ => ids.join(separator),
    }
}
