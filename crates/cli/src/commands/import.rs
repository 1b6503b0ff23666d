//! Taking a stack over from Heat.

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum ImportCommand {}

impl ImportCommand {
    pub async fn run(self, _context: &Context) -> Result<ExitCode> {
        match self {}
    }
}
