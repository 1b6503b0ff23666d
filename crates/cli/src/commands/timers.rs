//! When a provision expires, and the hours that it keeps.

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum TimerCommand {}

impl TimerCommand {
    pub async fn run(self, _context: &Context) -> Result<ExitCode> {
        match self {}
    }
}
