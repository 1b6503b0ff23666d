//! `runnel convert`: rewrites a template between HOT and CloudFormation.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use shared_models::Dialect;

use crate::{context::Context, output, sources::TemplateOptions};

/// Rewrite a HOT template as CloudFormation, or the reverse
#[derive(clap::Args)]
pub struct Convert {
    /// A HOT or CloudFormation template
    file: PathBuf,
    /// The dialect to write [default: the other one]
    #[arg(long, value_enum)]
    to: Option<Target>,
    /// Write to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    Hot,
    #[value(alias = "cfn")]
    Cloudformation,
}

impl Convert {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let sources = TemplateOptions::default().gather(&self.file, None)?;
        let to = self.to.map(|target| match target {
            Target::Hot => Dialect::Hot,
            Target::Cloudformation => Dialect::CloudFormation,
        });
        let mut conversion = template::heat::convert(&sources.bundle, to);
        if !context.json {
            sources.report(&conversion.diagnostics);
        }
        sources.localise(&mut conversion.diagnostics);
        match (&conversion.text, &self.output) {
            (Some(text), Some(file)) => output::write_file(file, text)?,
            (Some(text), None) if !context.json => output::write(text)?,
            _ => {}
        }
        if context.json {
            context.print(&conversion, String::new)?;
        }
        Ok(if conversion.text.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
