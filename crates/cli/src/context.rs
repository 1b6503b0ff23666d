//! What every client command is run with.

use std::{
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use shared_models::Page;

use crate::{
    api::{Api, Refusal},
    output,
    progress::Failure,
    session::Session,
};

/// The options that all client commands take.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// Put one JSON document on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Work on a team's objects instead of your own
    #[arg(long, global = true, env = "RUNNEL_TEAM", value_name = "TEAM")]
    pub team: Option<String>,
    #[arg(skip)]
    printed: AtomicBool,
}

impl Context {
    /// The server of `RUNNEL_URL` or of the last login, acting for the team if one is named.
    pub fn api(&self) -> Result<Api> {
        Ok(Api::new(&Session::current()?)?.for_team(self.team.clone().filter(|name| !name.is_empty())))
    }

    /// Prints a command's result on standard output: `value` with `--json`, and otherwise the text.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<ExitCode> {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { output::printable(&text()) };
        self.printed.store(true, Ordering::Relaxed);
        if !text.trim().is_empty() {
            output::write(&format!("{}\n", text.trim_end()))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Prints a whole list, which with `--json` has the shape of the API's last page.
    pub fn print_list(&self, items: &[impl Serialize], text: impl FnOnce() -> String) -> Result<ExitCode> {
        self.print(&Page { items: items.iter().collect(), next: None }, text)
    }

    /// With `--json`, makes an error the command's one document, unless it has printed one already.
    pub fn print_error(&self, error: &anyhow::Error) {
        if self.json && !self.printed.load(Ordering::Relaxed) {
            // The error is on standard error too, and the exit status tells of it.
            let _ = self.print(&as_json(error), String::new);
        }
    }
}

/// What `--json` prints for any error: its text under `error`, and whatever else the server said.
fn as_json(error: &anyhow::Error) -> Value {
    let mut document = json!({});
    if let Some(problem) = error.downcast_ref::<Refusal>() {
        document = json!(problem.document);
        document["diagnostics"] = json!(problem.diagnostics);
    }
    if let Some(failure) = error.downcast_ref::<Failure>() {
        document["operation"] = json!(failure.0);
    }
    document["error"] = format!("{error:#}").into();
    document
}
