//! An operation's writes to `resources` and `tombstones`.
//!
//! Each is one statement under the lease's fence: a process that is frozen between two of them holds no lock, and
//! one that has lost the lease changes nothing.

use std::sync::Arc;

use service::{Core, Job};
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::provisions::Provision;
use crate::fault::{Fault, Result};
use crate::ledger::{Key, Ledger, Record};

/// Leaves connections for other operations, however many resources this one has ready.
const WRITERS: usize = 4;

/// `$1` and `$2` are the operation and its epoch; `$3` to `$12` are the record.
macro_rules! upsert {
    ($condition:literal) => {
        concat!(
            "INSERT INTO resources
                 (provision_id, path, generation, kind, cloud_id, resource_id, state, borrowed, depends_on, memory)
             SELECT $3, $4, $5, $6, $7, $8, $9, $10, $11, $12 WHERE ",
            $condition,
            " ON CONFLICT (provision_id, path, generation) DO UPDATE SET
                 cloud_id = $7, resource_id = $8, state = $9, borrowed = $10, depends_on = $11, memory = $12, error = NULL"
        )
    };
}

type Statement<'a> = Query<'a, Postgres, PgArguments>;

fn bind_key<'a>(statement: Statement<'a>, provision: &Provision, (path, generation): &Key) -> Statement<'a> {
    statement.bind(provision.id()).bind(path.clone()).bind(generation.cast_signed())
}

fn bind_record<'a>(
    statement: Statement<'a>,
    core: &Core,
    provision: &Provision,
    record: &Record,
) -> Result<Statement<'a>> {
    Ok(bind_key(statement, provision, &record.key)
        .bind(record.kind.spec().name)
        .bind(record.cloud)
        .bind(record.id.clone())
        .bind(record.state)
        .bind(record.borrowed)
        .bind(record.depends_on.clone())
        .bind(core.sealer.seal(&record.memory)?))
}

/// Writes a record of a provision that the same transaction makes, which therefore has no operation to fence.
pub async fn insert(core: &Core, tx: &mut PgConnection, provision: &Provision, record: &Record) -> Result<()> {
    let statement = sqlx::query(upsert!("$1 AND $2")).bind(true).bind(true);
    bind_record(statement, core, provision, record)?.execute(tx).await?;
    Ok(())
}

/// Writes records to the database first and to the ledger after.
pub struct Journal<'a> {
    job: &'a Job,
    provision: &'a Provision,
    ledger: Arc<Ledger>,
    writers: Semaphore,
}

impl<'a> Journal<'a> {
    pub fn new(job: &'a Job, provision: &'a Provision, ledger: Arc<Ledger>) -> Self {
        Self { job, provision, ledger, writers: Semaphore::new(WRITERS) }
    }

    fn fenced(&self, sql: &'static str) -> Statement<'static> {
        sqlx::query(sql).bind(self.job.id()).bind(self.job.epoch)
    }

    fn with_record(&self, sql: &'static str, record: &Record) -> Result<Statement<'static>> {
        bind_record(self.fenced(sql), &self.job.core, self.provision, record)
    }

    async fn run(&self, statement: Statement<'static>) -> Result<()> {
        let _turn = self.writers.acquire().await.map_err(Fault::interrupted)?;
        statement.execute(&self.job.core.db).await?;
        Ok(())
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        self.run(self.with_record(upsert!("(SELECT fence($1, $2))"), record)?).await?;
        self.ledger.put(record.clone());
        Ok(())
    }

    /// Saves the record with a tombstone for the create request that is about to be sent.
    pub async fn attempt(&self, record: &Record) -> Result<Uuid> {
        let attempt = Uuid::now_v7();
        let sql = concat!(
            "WITH tombstone AS (
                 INSERT INTO tombstones
                     (id, owner_id, name, provision_id, prefix, path, generation, kind, cloud_id, natural_id, memory)
                 SELECT $13, owner_id, name || ' (kept a while in case a request lands late)', id, prefix,
                     $4, $5, $6, $7, $8, $12
                 FROM provisions WHERE id = $3) ",
            upsert!("(SELECT fence($1, $2))")
        );
        self.run(self.with_record(sql, record)?.bind(attempt)).await?;
        self.ledger.put(record.clone());
        Ok(attempt)
    }

    /// Saves the record, and drops the tombstone of an attempt that the cloud has answered.
    pub async fn answered(&self, record: &Record, attempt: Uuid) -> Result<()> {
        let sql = concat!("WITH laid AS (DELETE FROM tombstones WHERE id = $13) ", upsert!("(SELECT fence($1, $2))"));
        self.run(self.with_record(sql, record)?.bind(attempt)).await?;
        self.ledger.put(record.clone());
        Ok(())
    }

    /// Saves a record whose object was found by search. If only one request can have made it, none is left to land.
    pub async fn found(&self, record: &Record) -> Result<()> {
        let sql = concat!(
            "WITH open AS (SELECT id FROM tombstones WHERE (provision_id, path, generation) = ($3, $4, $5)),
             laid AS (DELETE FROM tombstones WHERE id IN (TABLE open) AND (SELECT count(*) FROM open) = 1) ",
            upsert!("(SELECT fence($1, $2))")
        );
        self.run(self.with_record(sql, record)?).await?;
        self.ledger.put(record.clone());
        Ok(())
    }

    /// Deletes a row. `spared` is its object, if that stays in the cloud and must be safe from the sweeper.
    pub async fn forget(&self, key: &Key, spared: Option<&str>) -> Result<()> {
        let sql = "WITH fenced AS (SELECT fence($1, $2)),
                   gone AS (DELETE FROM resources WHERE (provision_id, path, generation) = ($3, $4, $5)),
                   spared AS (UPDATE tombstones SET spared_ids = array_append(spared_ids, $6)
                              WHERE provision_id = $3 AND path = $4 AND $6::text IS NOT NULL)
                   TABLE fenced";
        self.run(bind_key(self.fenced(sql), self.provision, key).bind(spared.map(str::to_owned))).await?;
        self.ledger.remove(key);
        Ok(())
    }

    /// Notes why work on a path's newest resource failed.
    pub async fn blame(&self, key: &Key, error: &str) -> Result<()> {
        let sql = "UPDATE resources SET error = $6
                   WHERE (provision_id, path, generation) = ($3, $4, $5) AND (SELECT fence($1, $2))";
        self.run(bind_key(self.fenced(sql), self.provision, key).bind(error.replace('\0', ""))).await
    }
}
