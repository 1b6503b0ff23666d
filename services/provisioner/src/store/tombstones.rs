//! Reads of `tombstones`, and the sweeper's writes.

use std::time::Duration;

use service::{Core, Sealed};
use shared_models::{CloudId, ProvisionId};
use topology::Kind;
use uuid::Uuid;

use super::kind_named;
use crate::fault::Result;
use crate::ledger::Memory;
use crate::marker::Prefix;

/// A create request whose outcome is not known.
#[derive(sqlx::FromRow)]
pub struct Tombstone {
    pub id: Uuid,
    pub prefix: Prefix,
    pub path: String,
    #[sqlx(try_from = "i32")]
    pub generation: u32,
    kind: String,
    pub cloud_id: CloudId,
    pub natural_id: Option<String>,
    memory: Sealed,
    pub spared_ids: Vec<String>,
    /// Its resource's row still waits for an id, so whatever is found may yet become that resource.
    pub is_awaited: bool,
    pub age_seconds: f64,
}

impl Tombstone {
    pub fn kind(&self) -> Result<Kind> {
        kind_named(&self.kind)
    }

    pub fn memory(&self, core: &Core) -> Result<Memory> {
        Ok(core.sealer.open(&self.memory)?)
    }
}

macro_rules! columns {
    () => {
        "t.*, extract(epoch FROM now() - t.created_at)::float8 AS age_seconds, EXISTS (
             SELECT FROM resources r
             WHERE (r.provision_id, r.path, r.generation) = (t.provision_id, t.path, t.generation)
                 AND r.state = 'creating' AND (r.resource_id IS NULL OR t.natural_id IS NOT NULL)) AS is_awaited"
    };
}

pub async fn of_provision(core: &Core, provision: ProvisionId) -> Result<Vec<Tombstone>> {
    let query = sqlx::query_as(concat!("SELECT ", columns!(), " FROM tombstones t WHERE provision_id = $1"));
    Ok(query.bind(provision).fetch_all(&core.db).await?)
}

/// Takes the tombstones whose turn has come, but for those of `busy` clouds. The older one is, the longer until
/// its next turn.
pub async fn claim_due(core: &Core, shortest: Duration, busy: &[CloudId]) -> Result<Vec<Tombstone>> {
    let query = sqlx::query_as(concat!(
        "UPDATE tombstones t
         SET next_sweep = now() + least(greatest((now() - created_at) / 4, make_interval(secs => $1)), '2 minutes')
         WHERE id IN (SELECT id FROM tombstones WHERE next_sweep <= now() AND cloud_id <> ALL($2)
                      LIMIT 5000 FOR UPDATE SKIP LOCKED)
         RETURNING ",
        columns!()
    ));
    Ok(query.bind(shortest.as_secs_f64()).bind(busy).fetch_all(&core.db).await?)
}

/// Gives up on a cloud's tombstones that are older than `lifetime`, if the cloud has no provision left.
pub async fn abandon(core: &Core, cloud: CloudId, lifetime: Duration) -> sqlx::Result<()> {
    let old = "DELETE FROM tombstones t WHERE cloud_id = $1 AND created_at < now() - make_interval(secs => $2)
               AND NOT EXISTS (SELECT FROM provisions WHERE id = t.provision_id OR cloud_id = $1)";
    sqlx::query(old).bind(cloud).bind(lifetime.as_secs_f64()).execute(&core.db).await.map(drop)
}

pub async fn exists(core: &Core, id: Uuid) -> Result<bool> {
    Ok(sqlx::query_scalar("SELECT EXISTS (SELECT FROM tombstones WHERE id = $1)").bind(id).fetch_one(&core.db).await?)
}

pub async fn expire(core: &Core, ids: &[Uuid]) -> Result<()> {
    sqlx::query("DELETE FROM tombstones WHERE id = ANY($1)").bind(ids).execute(&core.db).await?;
    Ok(())
}
