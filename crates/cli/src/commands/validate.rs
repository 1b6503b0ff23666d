//! `runnel validate`: checks a template with no server and no cloud.

use std::{mem, path::PathBuf, process::ExitCode};

use anyhow::Result;
use shared_models::{Diagnostic, Severity, ValidationReport};
use template::Options;

use crate::{api::Refusal, context::Context, output::count, sources::TemplateOptions};

/// Check a template, offline
#[derive(clap::Args)]
pub struct Validate {
    /// A TOSCA, CloudFormation or HOT template, or a CSAR archive
    file: PathBuf,
    /// The provision's name, for templates that use it
    #[arg(long)]
    name: Option<String>,
    /// Accept parameters that have no value yet
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    template: TemplateOptions,
}

impl Validate {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let report = match self.check(context) {
            Ok(report) => report,
            Err(error) if context.json => self.unreadable(error),
            Err(error) => return Err(error),
        };
        context.print(&report, || self.verdict(&report))?;
        Ok(if report.valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn check(&self, context: &Context) -> Result<ValidationReport> {
        let mut sources = self.template.open(&self.file, self.name.as_deref())?;
        let options = Options { partial: self.partial, offline: true, ..sources.options.clone() };
        let mut reading = sources.read(&options)?;
        // The program is about to exit, and a large topology is slow to free piece by piece.
        mem::forget(mem::take(&mut reading.topology));
        let mut report = ValidationReport::from(reading);
        if !context.json {
            sources.report(&report.diagnostics);
        }
        sources.localise(&mut report.diagnostics);
        Ok(report)
    }

    /// A program gets a report of the usual shape even when a file cannot be read.
    fn unreadable(&self, error: anyhow::Error) -> ValidationReport {
        let diagnostics = error.downcast::<Refusal>().map(|problem| problem.diagnostics).unwrap_or_else(|error| {
            let (message, file) = (format!("{error:#}"), self.file.display().to_string());
            vec![Diagnostic { severity: Severity::Error, message, file, line: 1, column: 1 }]
        });
        ValidationReport { valid: false, diagnostics, resources: Vec::new(), outputs: serde_json::Map::new() }
    }

    fn verdict(&self, report: &ValidationReport) -> String {
        let errors = report.diagnostics.iter().filter(|found| found.severity == Severity::Error).count();
        let warnings = count(report.diagnostics.len() - errors, "warning");
        if report.valid {
            format!("{} is valid: {}, {warnings}", self.file.display(), count(report.resources.len(), "resource"))
        } else {
            format!("{} is not valid: {}, {warnings}", self.file.display(), count(errors, "error"))
        }
    }
}
