//! `runnel drift`: compares a provision with its cloud.

use std::process::ExitCode;

use anyhow::Result;
use shared_models::{DriftReport, DriftRequest, DriftSchedule, ProvisionUpdate};

use super::provision;
use crate::{
    arguments,
    context::Context,
    output::{self, count},
    progress, view,
};

const DRIFT_FOUND: u8 = 3;

/// Find what was changed in the cloud behind Runnel's back; exit 3 if anything still differs
#[derive(clap::Args)]
pub struct Drift {
    /// The provision's name
    name: String,
    /// Mend what can be mended without losing data
    #[arg(long)]
    repair: bool,
    /// Check on a schedule instead of now: a time such as 15m or 6h, or `off`
    #[arg(long, alias = "schedule", value_name = "TIME", value_parser = interval)]
    every: Option<u32>,
}

impl Drift {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        if let Some(interval_seconds) = self.every {
            let drift_schedule = Some(DriftSchedule { interval_seconds, repair: self.repair });
            let settings = ProvisionUpdate { drift_schedule, ..ProvisionUpdate::default() };
            let provision = provision::change(&api, &self.name, &settings).await?;
            return context.print(&provision, || {
                let schedule = provision.drift_schedule.as_ref();
                schedule.map_or("Drift is not checked on a schedule.".into(), view::provision::drift_schedule)
            });
        }
        let id = api.provision(&self.name).await?.object.id;
        let operation = api.post(&format!("/v1/provisions/{id}/drift"), &DriftRequest { repair: self.repair }).await?;
        let report: DriftReport = progress::result(&api, operation).await?;
        report.warnings.iter().for_each(output::warn);
        context.print(&report, || self.describe(&report))?;
        Ok(if report.changes.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(DRIFT_FOUND) })
    }

    fn describe(&self, report: &DriftReport) -> String {
        let section = |heading: &str, changes: &[_]| {
            if changes.is_empty() { String::new() } else { format!("{heading}\n{}", view::changes::list(changes)) }
        };
        let verdict = match (report.changes.len(), self.repair) {
            (0, _) if report.repaired.is_empty() => format!("No drift: {} is as planned.", self.name),
            (0, _) => format!("{} is as planned again.", self.name),
            (left, true) => {
                format!("Drift remains in {}: `runnel apply` can do more, with consent.", count(left, "resource"))
            }
            (left, false) => {
                format!("Drift in {}: --repair mends what it can without losing data.", count(left, "resource"))
            }
        };
        view::paragraphs([
            section("Repaired:", &report.repaired),
            section("To mend the drift:", &report.changes),
            verdict,
        ])
    }
}

fn interval(text: &str) -> Result<u32, String> {
    if text == "off" { Ok(0) } else { arguments::seconds(text) }
}
