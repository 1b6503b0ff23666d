//! `runnel history`: who did what.

use std::process::ExitCode;

use anyhow::Result;
use shared_models::HistoryEntry;

use crate::api::Api;
use crate::context::Context;
use crate::output::{table, time, word};

/// List who applied what to a provision, also after it has been destroyed
#[derive(clap::Args)]
pub struct History {
    /// The provision's name or id
    name: String,
    /// Include earlier provisions of this name
    #[arg(long)]
    all: bool,
}

impl History {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let history = self.entries(&context.api()?).await?;
        context.print_list(&history, || {
            let rows = history.iter().map(|entry| {
                let HistoryEntry { number, created_at, state, plan_id, operation_id, .. } = entry;
                let what = [number.to_string(), time(*created_at), word(state), word(plan_id), word(operation_id)];
                what.into_iter().chain([&entry.actor_name, &entry.token_name, &entry.summary].map(word))
            });
            table(&["revision", "started", "state", "plan", "operation", "by", "token", "summary"], rows)
        })
    }

    async fn entries(&self, api: &Api) -> Result<Vec<HistoryEntry>> {
        let mut entries: Vec<HistoryEntry> = api.list("/v1/history", &[("name", &self.name)]).await?;
        if entries.is_empty() && self.name.parse::<uuid::Uuid>().is_ok() {
            entries = api.list("/v1/history", &[("provisionId", &self.name)]).await?;
        }
        match entries.first().map(|newest| newest.provision_id) {
            Some(newest) => entries.retain(|entry| self.all || entry.provision_id == newest),
            // Registered machines have no history; any other name is a mistake.
            None => drop(api.provision(&self.name).await?),
        }
        Ok(entries)
    }
}
