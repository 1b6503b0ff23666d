//! Host keys, pinned at the first login by the machine's id, never by its address.

use chrono::{DateTime, Utc};
use russh::keys::{HashAlg, PublicKey};
use shared_models::{HostKey, JumpHost, ProvisionId};
use sqlx::PgPool;

/// What is known of a host that has been logged in to.
pub struct Pin {
    pub key: PublicKey,
    /// cloud-init has finished there.
    pub booted: bool,
    pinned_at: DateTime<Utc>,
}

impl Pin {
    pub fn shown(&self) -> HostKey {
        let fingerprint = self.key.fingerprint(HashAlg::Sha256).to_string();
        HostKey { public_key: self.key.to_string(), fingerprint, pinned_at: self.pinned_at }
    }
}

/// What a jump host's key is pinned by. A site's own has nothing but its address.
pub fn jump_host_id(jump: &JumpHost) -> String {
    jump.machine_id.clone().unwrap_or_else(|| format!("jump host {}:{}", jump.address, jump.port))
}

pub async fn find(db: &PgPool, provision: ProvisionId, host: &str) -> anyhow::Result<Option<Pin>> {
    let query = "SELECT public_key, booted, pinned_at FROM host_keys WHERE provision_id = $1 AND host_id = $2";
    let row: Option<(String, _, _)> = sqlx::query_as(query).bind(provision).bind(host).fetch_optional(db).await?;
    row.map(|(key, booted, pinned_at)| Ok(Pin { key: key.parse()?, booted, pinned_at })).transpose()
}

/// Pins `key` unless another got there first, and returns the one that is pinned.
pub async fn pin(db: &PgPool, provision: ProvisionId, host: &str, key: &PublicKey) -> anyhow::Result<PublicKey> {
    let insert = "INSERT INTO host_keys (provision_id, host_id, public_key) VALUES ($1, $2, $3)
                  ON CONFLICT (provision_id, host_id) DO UPDATE SET host_id = $2 RETURNING public_key";
    let pinned: String =
        sqlx::query_scalar(insert).bind(provision).bind(host).bind(key.to_string()).fetch_one(db).await?;
    Ok(pinned.parse()?)
}

pub async fn mark_booted(db: &PgPool, provision: ProvisionId, host: &str) -> sqlx::Result<()> {
    let update = "UPDATE host_keys SET booted = true WHERE provision_id = $1 AND host_id = $2";
    sqlx::query(update).bind(provision).bind(host).execute(db).await.map(drop)
}

pub async fn forget(db: &PgPool, provision: ProvisionId, host: &str) -> sqlx::Result<()> {
    let delete = "DELETE FROM host_keys WHERE provision_id = $1 AND host_id = $2";
    sqlx::query(delete).bind(provision).bind(host).execute(db).await.map(drop)
}
