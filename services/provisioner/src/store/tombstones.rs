//! Reads of `tombstones`, and the sweeper's writes.

use std::time::Duration;

use service::{Core, Sealed};
use shared_models::{CloudId, ProvisionId};
use topology::Kind;
use uuid::Uuid;

use super::kind_named;
use crate::fault::Result;
use crate::ledger::Details;
use crate::marker::{Marker, Prefix};

/// A create request whose outcome is not known.
pub struct Tombstone {
    pub id: Uuid,
    pub path: String,
    pub generation: u32,
    /// The marker that the request carried.
    pub marker: Marker,
    pub kind: Kind,
    pub cloud_id: CloudId,
    /// For a kind that carries no marker: the id that its object has.
    pub natural_id: Option<String>,
    pub details: Details,
    /// Whether an object of its path has been retained since.
    pub has_retained_object: bool,
    /// Its resource's row still waits for an id, so whatever is found may yet become that resource.
    pub is_awaited: bool,
    pub age_seconds: f64,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: Uuid,
    prefix: Prefix,
    path: String,
    #[sqlx(try_from = "i32")]
    generation: u32,
    kind: String,
    cloud_id: CloudId,
    natural_id: Option<String>,
    #[sqlx(rename = "memory")]
    details: Sealed,
    spared_ids: Vec<String>,
    is_awaited: bool,
    age_seconds: f64,
}

impl Row {
    fn open(self, core: &Core) -> Result<Tombstone> {
        let mut details: Details = core.sealer.open(&self.details)?;
        Ok(Tombstone {
            id: self.id,
            marker: self.prefix.marker(&self.path, details.serial.unwrap_or(self.generation.into())),
            path: self.path,
            generation: self.generation,
            kind: kind_named(&self.kind)?,
            cloud_id: self.cloud_id,
            natural_id: details.secret_id.take().or(self.natural_id),
            details,
            has_retained_object: !self.spared_ids.is_empty(),
            is_awaited: self.is_awaited,
            age_seconds: self.age_seconds,
        })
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
    query.bind(provision).fetch_all(&core.db).await?.into_iter().map(|row: Row| row.open(core)).collect()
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
    let rows: Vec<Row> = query.bind(shortest.as_secs_f64()).bind(busy).fetch_all(&core.db).await?;
    rows.into_iter().map(|row| row.open(core)).collect()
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
