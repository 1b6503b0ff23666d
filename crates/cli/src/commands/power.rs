//! Stopping, shelving and starting machines.

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum PowerCommand {}

impl PowerCommand {
    pub async fn run(self, _context: &Context) -> Result<ExitCode> {
        match self {}
    }
}
