//! Deletes records that have served their time.

use std::time::Duration;

use service::Core;

/// A family of operations goes together, with its events, once all of it has finished. In batches, to keep locks short.
const OLD_OPERATIONS: &str = "
    DELETE FROM operations WHERE id IN (
        SELECT id FROM operations o WHERE parent_id IS NULL AND finished_at < now() - make_interval(days => $1)
            AND NOT EXISTS (
                WITH RECURSIVE family AS (
                    SELECT id, finished_at FROM operations WHERE parent_id = o.id
                    UNION ALL SELECT c.id, c.finished_at FROM operations c JOIN family ON c.parent_id = family.id)
                SELECT FROM family WHERE finished_at IS NULL)
        LIMIT 100 FOR UPDATE SKIP LOCKED)";

/// Prunes now and then once an hour.
pub async fn hourly(core: Core) {
    loop {
        if let Err(error) = prune(&core).await {
            tracing::warn!(%error, "cannot prune old records");
        }
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}

async fn prune(core: &Core) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM idempotency_keys WHERE created_at < now() - interval '1 day'").execute(&core.db).await?;
    sqlx::query("DELETE FROM login_attempts WHERE at < now() - interval '1 hour'").execute(&core.db).await?;
    let days = i32::from(core.config.keep_operations_days);
    while days > 0 && sqlx::query(OLD_OPERATIONS).bind(days).execute(&core.db).await?.rows_affected() > 0 {}
    Ok(())
}
