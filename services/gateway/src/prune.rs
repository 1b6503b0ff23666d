//! Deletes records that have served their time.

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

const OLD_KEYS: &str = "
    DELETE FROM idempotency_keys WHERE (owner_id, key) IN (
        SELECT owner_id, key FROM idempotency_keys WHERE created_at < now() - make_interval(days => $1)
        LIMIT 1000 FOR UPDATE SKIP LOCKED)";

const OLD_ATTEMPTS: &str = "DELETE FROM login_attempts WHERE at < now() - make_interval(days => $1)";

const EXPIRED_LOGINS: &str = "DELETE FROM ended_logins WHERE expires_at < now() - make_interval(days => $1)";

/// Prunes now and then once an hour.
pub async fn hourly(core: Core) {
    let days = core.config.keep_operations_days;
    core.prune_hourly(vec![(OLD_KEYS, 1), (OLD_ATTEMPTS, 1), (EXPIRED_LOGINS, 1), (OLD_OPERATIONS, days)]).await;
}
