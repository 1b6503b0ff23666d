//! An operation's writes to `resources` and `tombstones`.
//!
//! Those that are ready together go in one statement under the lease's fence: a process that is frozen between two
//! statements holds no lock, and one that has lost the lease changes nothing.

use std::sync::Arc;

use service::database::column;
use service::{Core, Job, Sealed};
use shared_models::ProvisionId;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use super::batch::Batcher;
use super::provisions::Provision;
use crate::fault::Result;
use crate::ledger::{Key, Ledger, Record};

/// What becomes of a record's tombstones as it is saved.
#[derive(Clone, Copy, PartialEq)]
enum Tombstones {
    Stay,
    Add(Uuid),
    Drop(Uuid),
    /// If only one request can have made the object, none is left to land.
    DropSole,
}

struct Saving {
    record: Record,
    tombstones: Tombstones,
}

struct Forgetting {
    key: Key,
    spared: Option<String>,
}

/// Without a job, there is no fence.
async fn save_all(
    core: &Core,
    db: impl PgExecutor<'_>,
    job: Option<&Job>,
    provision: ProvisionId,
    batch: &[Saving],
) -> Result<()> {
    let memories = batch.iter().map(|it| core.sealer.seal(&it.record.memory)).collect::<Result<Vec<Sealed>, _>>()?;
    sqlx::query(
        "WITH saved AS (
             SELECT * FROM unnest($4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) AS saved
                 (path, generation, kind, cloud_id, resource_id, state, borrowed, depends_on, memory, attempt, drops_sole)
         ), added AS (
             INSERT INTO tombstones
                 (id, owner_id, name, provision_id, prefix, path, generation, kind, cloud_id, natural_id, memory)
             SELECT attempt, owner_id, name || ' (kept a while in case a request lands late)', id, prefix,
                 path, generation, kind, saved.cloud_id, resource_id, memory
             FROM saved, provisions WHERE id = $3 AND attempt IS NOT NULL
         ), dropped AS (
             DELETE FROM tombstones WHERE id = ANY($15 || ARRAY(
                 SELECT (array_agg(id))[1] FROM saved JOIN tombstones USING (path, generation)
                 WHERE drops_sole AND provision_id = $3 GROUP BY path, generation HAVING count(*) = 1)))
         INSERT INTO resources
             (provision_id, path, generation, kind, cloud_id, resource_id, state, borrowed, depends_on, memory)
         SELECT $3, path, generation, kind, cloud_id, resource_id, state, borrowed,
             ARRAY(SELECT jsonb_array_elements_text(depends_on)), memory
         FROM saved WHERE (SELECT CASE WHEN $1::uuid IS NULL THEN true ELSE fence($1, $2) END)
         ON CONFLICT (provision_id, path, generation) DO UPDATE SET
             cloud_id = excluded.cloud_id, resource_id = excluded.resource_id, state = excluded.state,
             borrowed = excluded.borrowed, depends_on = excluded.depends_on, memory = excluded.memory, error = NULL",
    )
    .bind(job.map(Job::id))
    .bind(job.map(|job| job.epoch))
    .bind(provision)
    .bind(column(batch, |it| it.record.key.0.as_str()))
    .bind(column(batch, |it| it.record.key.1.cast_signed()))
    .bind(column(batch, |it| it.record.kind.spec().name))
    .bind(column(batch, |it| it.record.cloud))
    .bind(column(batch, |it| it.record.id.as_deref()))
    .bind(column(batch, |it| it.record.state))
    .bind(column(batch, |it| it.record.borrowed))
    .bind(column(batch, |it| Json(&it.record.depends_on)))
    .bind(memories)
    .bind(column(batch, |it| if let Tombstones::Add(attempt) = it.tombstones { Some(attempt) } else { None }))
    .bind(column(batch, |it| it.tombstones == Tombstones::DropSole))
    .bind(column(batch, |it| if let Tombstones::Drop(attempt) = it.tombstones { Some(attempt) } else { None }))
    .execute(db)
    .await?;
    Ok(())
}

async fn forget_all(job: &Job, provision: ProvisionId, batch: &[Forgetting]) -> Result<()> {
    sqlx::query(
        "WITH forgotten AS (SELECT * FROM unnest($4, $5, $6) AS forgotten (path, generation, spared)),
         gone AS (
             DELETE FROM resources
             WHERE provision_id = $3 AND (path, generation) IN (SELECT path, generation FROM forgotten)
         ), spared AS (
             UPDATE tombstones SET spared_ids = spared_ids || kept.ids
             FROM (SELECT path, array_agg(spared) AS ids FROM forgotten WHERE spared IS NOT NULL GROUP BY path) kept
             WHERE provision_id = $3 AND tombstones.path = kept.path)
         SELECT fence($1, $2)",
    )
    .bind(job.id())
    .bind(job.epoch)
    .bind(provision)
    .bind(column(batch, |it| it.key.0.as_str()))
    .bind(column(batch, |it| it.key.1.cast_signed()))
    .bind(column(batch, |it| it.spared.as_deref()))
    .execute(&job.core.db)
    .await?;
    Ok(())
}

/// Writes a record of a provision that the same transaction makes, which therefore has no operation to fence.
pub async fn insert(core: &Core, tx: &mut PgConnection, provision: &Provision, record: &Record) -> Result<()> {
    save_all(core, tx, None, provision.id(), &[Saving { record: record.clone(), tombstones: Tombstones::Stay }]).await
}

/// Writes records to the database first and to the ledger after.
pub struct Journal<'a> {
    job: &'a Job,
    provision: ProvisionId,
    ledger: Arc<Ledger>,
    savings: Batcher<Saving>,
    forgettings: Batcher<Forgetting>,
    /// A failure that strikes many resources at once must not take all the connections.
    blaming: tokio::sync::Mutex<()>,
}

impl<'a> Journal<'a> {
    pub fn new(job: &'a Job, provision: &Provision, ledger: Arc<Ledger>) -> Self {
        let (savings, forgettings, blaming) = Default::default();
        Self { job, provision: provision.id(), ledger, savings, forgettings, blaming }
    }

    async fn save_with(&self, record: &Record, tombstones: Tombstones) -> Result<()> {
        let write = |batch: Vec<Saving>| async move {
            save_all(&self.job.core, &self.job.core.db, Some(self.job), self.provision, &batch).await?;
            batch.into_iter().for_each(|saved| self.ledger.put(saved.record));
            Ok(())
        };
        self.savings.submit(Saving { record: record.clone(), tombstones }, write).await
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        self.save_with(record, Tombstones::Stay).await
    }

    /// Saves the record with a tombstone for the create request that is about to be sent.
    pub async fn attempt(&self, record: &Record) -> Result<Uuid> {
        let attempt = Uuid::now_v7();
        self.save_with(record, Tombstones::Add(attempt)).await.map(|()| attempt)
    }

    /// Saves the record, and drops the tombstone of an attempt that the cloud has answered.
    pub async fn answered(&self, record: &Record, attempt: Uuid) -> Result<()> {
        self.save_with(record, Tombstones::Drop(attempt)).await
    }

    /// Saves a record whose object was found by search.
    pub async fn found(&self, record: &Record) -> Result<()> {
        self.save_with(record, Tombstones::DropSole).await
    }

    /// Deletes a row. `spared` is its object, if that stays in the cloud and must be safe from the sweeper.
    pub async fn forget(&self, key: &Key, spared: Option<&str>) -> Result<()> {
        let write = |batch: Vec<Forgetting>| async move {
            forget_all(self.job, self.provision, &batch).await?;
            batch.iter().for_each(|forgotten| self.ledger.remove(&forgotten.key));
            Ok(())
        };
        self.forgettings.submit(Forgetting { key: key.clone(), spared: spared.map(str::to_owned) }, write).await
    }

    /// Notes why work on a path's newest resource failed.
    pub async fn blame(&self, (path, generation): &Key, error: &str) -> Result<()> {
        let _alone = self.blaming.lock().await;
        sqlx::query(
            "UPDATE resources SET error = $6
             WHERE (provision_id, path, generation) = ($3, $4, $5) AND (SELECT fence($1, $2))",
        )
        .bind(self.job.id())
        .bind(self.job.epoch)
        .bind(self.provision)
        .bind(path)
        .bind(generation.cast_signed())
        .bind(error.replace('\0', ""))
        .execute(&self.job.core.db)
        .await?;
        Ok(())
    }
}
