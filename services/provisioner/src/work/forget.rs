//! Deletes a provision's records, and leaves its cloud and its machines as they are.

use service::{Job, Outcome};
use shared_models::OperationId;

use crate::fault::{Fault, Result};
use crate::store::provisions::Provision;

pub(super) async fn run(job: &Job, provision: &Provision) -> Result<Outcome> {
    if job.cancel.is_cancelled() {
        return Err(Fault::cancelled());
    }
    let mut tx = job.begin().await?;
    // The lock keeps new deployments out.
    sqlx::query("SELECT FROM provisions WHERE id = $1 FOR UPDATE").bind(provision.id()).execute(&mut *tx).await?;
    let running = "SELECT DISTINCT operation_id FROM deployments WHERE provision_id = $1 AND finished_at IS NULL";
    for operation in sqlx::query_scalar::<_, OperationId>(running).bind(provision.id()).fetch_all(&mut *tx).await? {
        job.core.cancel(&mut tx, operation).await?;
    }
    let both = "WITH tombstone AS (DELETE FROM tombstones WHERE provision_id = $1),
                     provision AS (DELETE FROM provisions WHERE id = $1 RETURNING prefix)
                INSERT INTO forgotten_prefixes SELECT prefix FROM provision ON CONFLICT DO NOTHING";
    sqlx::query(both).bind(provision.id()).execute(&mut *tx).await?;
    Ok(job.finish(tx, Outcome::Succeeded(None)).await?)
}
