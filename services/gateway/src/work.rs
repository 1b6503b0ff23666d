//! Hands each of the gateway's operations to the module that runs its kind.

use service::{Handler, Job, Outcome};
use shared_models::OperationKind;
use sqlx::PgConnection;

use crate::{heat, offerings, rollout};

pub struct Dispatcher;

fn handler_of(job: &Job) -> &'static dyn Handler {
    match job.operation.kind {
        OperationKind::Import | OperationKind::Rollback => &heat::Imports,
        OperationKind::Launch => &offerings::Launches,
        _ => &rollout::Rollouts,
    }
}

#[service::async_trait]
impl Handler for Dispatcher {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        handler_of(job).run(job).await
    }

    async fn abandon(&self, job: &Job, tx: &mut PgConnection, error: &str) -> anyhow::Result<()> {
        handler_of(job).abandon(job, tx, error).await
    }
}
