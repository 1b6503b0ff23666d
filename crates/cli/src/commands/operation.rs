//! `runnel watch` and `runnel cancel`.

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use serde_json::Value;
use shared_models::{Operation, OperationId};

use crate::{api::Api, context::Context, output::word, progress};

/// Follow an operation, or replay one that has ended
#[derive(clap::Args)]
pub struct Watch {
    /// An operation's id, or a provision's name for its latest
    #[arg(value_name = "NAME_OR_ID")]
    target: String,
}

impl Watch {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let operation = progress::follow(&api, find(&api, &self.target).await?).await?;
        context.print(&operation, || outcome(&operation))
    }
}

/// Stop an operation: no new call is made, and nothing is undone
#[derive(clap::Args)]
pub struct Cancel {
    /// An operation's id, or a provision's name for the one under way
    #[arg(value_name = "NAME_OR_ID")]
    target: String,
}

impl Cancel {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let operation = find(&api, &self.target).await?;
        if operation.finished_at.is_some() {
            bail!("there is nothing to cancel. {}", outcome(&operation));
        }
        api.post::<Value>(&format!("/v1/operations/{}/cancel", operation.object.id), &Value::Null).await?;
        let operation = progress::watch(&api, operation).await?;
        context.print(&operation, || outcome(&operation))
    }
}

fn outcome(operation: &Operation) -> String {
    format!("The {} of {} has ended: {}.", operation.kind.noun(), operation.name, word(&operation.state))
}

/// By name, an operation under way comes before a finished one, and a parent before its children.
async fn find(api: &Api, target: &str) -> Result<Operation> {
    if let Ok(id) = target.parse::<OperationId>() {
        return api.get(&format!("/v1/operations/{id}")).await;
    }
    let named: Vec<Operation> = api.list("/v1/operations", &[("name", target)]).await?;
    let rank =
        |operation: &Operation| (operation.finished_at.is_none(), operation.parent_id.is_none(), operation.object.id);
    named.into_iter().max_by_key(rank).with_context(|| format!("there is no operation on `{target}`"))
}
