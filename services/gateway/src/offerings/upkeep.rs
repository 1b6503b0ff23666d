//! Clears away what launches leave behind: their keys, failed launches that made nothing, and unused versions.

use std::time::Duration;

use client::Client;
use client::provisioner::KEY_PAIRS;
use service::{Core, Result};
use shared_models::{KeyPairId, OwnerId};

/// Marks the key pairs that were stored for a launch.
pub const KEY_LABEL: &str = "runnel:launch";

const FAILED: &str = "
    DELETE FROM launches WHERE provision_id IS NULL AND failure IS NOT NULL AND updated_at < now() - interval '1 day'";

/// An update that is under way names its version only in its input, so the offering has to be at rest.
const VERSIONS: &str = "
    DELETE FROM offering_versions v USING offerings f WHERE f.id = v.offering_id AND v.number < f.version
        AND f.updated_at < now() - interval '1 hour' AND NOT EXISTS (
            SELECT FROM launches l LEFT JOIN operations o ON o.id = l.operation_id WHERE l.offering_id = f.id
                AND (v.number IN (l.version, l.deployed_version) OR o.id IS NOT NULL AND o.finished_at IS NULL))";

/// The same goes for its key.
const KEYS: &str = "
    SELECT owner_id, id FROM key_pairs k WHERE labels ? $1 AND created_at < now() - interval '10 minutes'
        AND NOT EXISTS (SELECT FROM launches WHERE key_pair_id = k.id)
        AND NOT EXISTS (SELECT FROM provision_keys WHERE key_pair_id = k.id)
        AND NOT EXISTS (SELECT FROM operations WHERE owner_id = k.owner_id AND kind = 'launch' AND finished_at IS NULL)";

/// Runs for as long as the gateway does.
pub async fn upkeep(core: Core) {
    loop {
        if let Err(problem) = clear(&core).await {
            tracing::warn!(problem.detail, "cannot clear up after launches");
        }
        tokio::time::sleep(Duration::from_secs(600)).await;
    }
}

async fn clear(core: &Core) -> Result<()> {
    sqlx::query(FAILED).execute(&core.db).await?;
    sqlx::query(VERSIONS).execute(&core.db).await?;
    for (owner, key) in sqlx::query_as(KEYS).bind(KEY_LABEL).fetch_all(&core.db).await? {
        delete_key(core, owner, key).await;
    }
    Ok(())
}

/// A key that cannot be deleted now is found again later.
pub async fn delete_key(core: &Core, owner: OwnerId, key: KeyPairId) {
    if let Err(problem) = core.peers(owner, None).call(KEY_PAIRS.delete(key)).await {
        tracing::debug!(problem.detail, "a launch's key stays for now");
    }
}
