//! Templates that others may launch, and their launches.

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum OfferingCommands {}

impl OfferingCommands {
    pub async fn run(self, _context: &Context) -> Result<ExitCode> {
        match self {}
    }
}
