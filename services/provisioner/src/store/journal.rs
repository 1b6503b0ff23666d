//! An operation's writes to `resources` and `tombstones`.
//!
//! Those that are ready together go in one statement under the lease's fence: a process that is frozen between two
//! statements holds no lock, and one that has lost the lease changes nothing.

use std::sync::Arc;

use openstack::Class;
use service::database::column;
use service::{Core, Job, Sealed};
use shared_models::ProvisionId;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use super::batch::Batcher;
use super::ownership::{self, Sharer, id_digest, id_reach};
use super::provisions::Provision;
use super::{records, retained};
use crate::fault::{Fault, Result};
use crate::ledger::{Key, Ledger, Record};
use crate::usage::Meter;

/// What becomes of a record's tombstones as it is saved.
#[derive(Clone, Copy, PartialEq)]
enum Tombstones {
    Stay,
    Add(Uuid),
    Drop(Uuid),
    /// Drops the tombstone if it is the only one, because its request must have made the object.
    DropSole,
}

struct Saving {
    record: Record,
    tombstones: Tombstones,
}

/// The failure to store a row for an object that has an owner is of the class [`Class::Exists`].
fn refusal_or_interruption(error: sqlx::Error) -> Fault {
    match error.as_database_error().and_then(|cause| cause.constraint()) {
        Some("resources_one_owner") => Fault::new(Class::Exists, "the object belongs to a provision already"),
        _ => error.into(),
    }
}

/// Without a job, there is no fence.
async fn save_all(
    core: &Core,
    db: impl PgExecutor<'_>,
    job: Option<&Job>,
    provision: ProvisionId,
    batch: &[Saving],
) -> Result<()> {
    let memories = batch.iter().map(|it| records::seal(core, &it.record)).collect::<Result<Vec<Sealed>>>()?;
    sqlx::query(
        "WITH saved AS (
             SELECT * FROM unnest($4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $16, $17, $18) AS saved
                 (path, generation, kind, cloud_id, resource_id, state, borrowed, depends_on, memory, attempt, drops_sole,
                  id_digest, id_reach, meter)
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
         INSERT INTO resources AS old
             (provision_id, path, generation, kind, cloud_id, resource_id, state, borrowed, depends_on, memory,
              id_digest, id_scope, meter)
         SELECT $3, path, generation, kind, cloud_id, resource_id, state, borrowed,
             ARRAY(SELECT jsonb_array_elements_text(depends_on)), memory, id_digest, id_scope(cloud_id, id_reach), meter
         FROM saved WHERE (SELECT CASE WHEN $1::uuid IS NULL THEN true ELSE fence($1, $2) END)
         ON CONFLICT (provision_id, path, generation) DO UPDATE SET
             cloud_id = excluded.cloud_id, resource_id = excluded.resource_id, id_digest = excluded.id_digest,
             state = excluded.state, depends_on = excluded.depends_on, memory = excluded.memory, error = NULL,
             meter = excluded.meter,
             -- Another provision may have handed the object over since this row was read.
             borrowed = old.borrowed AND excluded.borrowed",
    )
    .bind(job.map(Job::id))
    .bind(job.map(|job| job.epoch))
    .bind(provision)
    .bind(column(batch, |it| it.record.key.path.as_str()))
    .bind(column(batch, |it| it.record.key.generation.cast_signed()))
    .bind(column(batch, |it| it.record.kind.spec().name))
    .bind(column(batch, |it| it.record.cloud))
    .bind(column(batch, |it| it.record.shown_id()))
    .bind(column(batch, |it| it.record.state))
    .bind(column(batch, |it| it.record.borrowed))
    .bind(column(batch, |it| Json(&it.record.depends_on)))
    .bind(memories)
    .bind(column(batch, |it| if let Tombstones::Add(attempt) = it.tombstones { Some(attempt) } else { None }))
    .bind(column(batch, |it| it.tombstones == Tombstones::DropSole))
    .bind(column(batch, |it| if let Tombstones::Drop(attempt) = it.tombstones { Some(attempt) } else { None }))
    .bind(column(batch, |it| it.record.id.as_deref().map(id_digest)))
    .bind(column(batch, |it| id_reach(it.record.kind)))
    .bind(column(batch, |it| Json(Meter::of(&it.record))))
    .execute(db)
    .await
    .map_err(refusal_or_interruption)?;
    Ok(())
}

async fn forget_all(job: &Job, provision: ProvisionId, batch: &[Key]) -> Result<()> {
    sqlx::query(
        "WITH gone AS (DELETE FROM resources WHERE provision_id = $3 AND (path, generation) IN (SELECT * FROM unnest($4, $5)))
         SELECT fence($1, $2)",
    )
    .bind(job.id())
    .bind(job.epoch)
    .bind(provision)
    .bind(column(batch, |key| key.path.as_str()))
    .bind(column(batch, |key| key.generation.cast_signed()))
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
    forgettings: Batcher<Key>,
    /// Held for the writes that are not batched, so that many at once do not take all the connections.
    turn: tokio::sync::Mutex<()>,
}

impl<'a> Journal<'a> {
    pub fn new(job: &'a Job, provision: &Provision, ledger: Arc<Ledger>) -> Self {
        let (savings, forgettings, turn) = Default::default();
        Self { job, provision: provision.id(), ledger, savings, forgettings, turn }
    }

    async fn save_with(&self, record: &Record, tombstones: Tombstones) -> Result<()> {
        let write = |batch: Vec<Saving>| async move {
            save_all(&self.job.core, &self.job.core.db, Some(self.job), self.provision, &batch).await?;
            batch.into_iter().for_each(|saved| self.ledger.put(saved.record));
            Ok(())
        };
        let saving = || Saving { record: record.clone(), tombstones };
        match self.savings.submit(saving(), write).await {
            // One object that has an owner fails its whole batch.
            Err(fault) if fault.class == Class::Exists => {
                let _turn = self.turn.lock().await;
                Box::pin(write(vec![saving()])).await
            }
            result => result,
        }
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

    /// Saves the record of an object that is taken over, unless another provision owns it.
    pub async fn adopt(&self, record: &Record) -> Result<()> {
        self.save(record).await?;
        let _turn = self.turn.lock().await;
        retained::remove(self.job, record).await
    }

    /// Deletes a row.
    pub async fn forget(&self, key: &Key) -> Result<()> {
        let write = |batch: Vec<Key>| async move {
            forget_all(self.job, self.provision, &batch).await?;
            batch.iter().for_each(|key| self.ledger.remove(key));
            Ok(())
        };
        self.forgettings.submit(key.clone(), write).await
    }

    /// Deletes the row of a shared object, unless that has been handed over to this provision. True if it did.
    pub async fn forget_if_borrowed(&self, key: &Key) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let delete = sqlx::query(
            "DELETE FROM resources
             WHERE (provision_id, path, generation) = ($3, $4, $5) AND borrowed AND (SELECT fence($1, $2))",
        );
        let delete = delete.bind(self.job.id()).bind(self.job.epoch).bind(self.provision);
        let deleted = delete.bind(&key.path).bind(key.generation.cast_signed()).execute(&self.job.core.db).await?;
        if deleted.rows_affected() > 0 {
            self.ledger.remove(key);
        }
        Ok(deleted.rows_affected() > 0)
    }

    /// Deletes a row, and puts its object on record as retained.
    pub async fn retain(&self, record: &Record) -> Result<()> {
        let _turn = self.turn.lock().await;
        retained::add(self.job, self.provision, record).await?;
        self.ledger.remove(&record.key);
        Ok(())
    }

    /// Deletes a row, if its object has a sharer that `stays` to own it from now on. True if it did.
    pub async fn hand_over(&self, record: &Record, stays: impl Fn(&Sharer) -> bool) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let is_handed_over = ownership::hand_over(self.job, self.provision, record, stays).await?;
        if is_handed_over {
            self.ledger.remove(&record.key);
        }
        Ok(is_handed_over)
    }

    /// Gives a row the key that its record has in the ledger already.
    pub async fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        let _turn = self.turn.lock().await;
        let update = sqlx::query(
            "UPDATE resources SET path = $6, generation = $7
             WHERE (provision_id, path, generation) = ($3, $4, $5) AND (SELECT fence($1, $2))",
        );
        let update = update.bind(self.job.id()).bind(self.job.epoch).bind(self.provision);
        let update = update
            .bind(&from.path)
            .bind(from.generation.cast_signed())
            .bind(&to.path)
            .bind(to.generation.cast_signed());
        update.execute(&self.job.core.db).await?;
        Ok(())
    }

    /// Notes why work on a path's newest resource failed.
    pub async fn record_error(&self, Key { path, generation }: &Key, error: &str) -> Result<()> {
        let _alone = self.turn.lock().await;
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
