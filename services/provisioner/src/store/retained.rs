//! The rows of `retained_objects`: what provisions have let go of and left in the cloud.

use service::{Core, Job, Sealed, Table};
use shared_models::{OwnerId, ProvisionId, RetainedId};
use topology::Kind;

use super::ownership::{id_digest, id_reach};
use super::records::seal;
use crate::fault::Result;
use crate::ledger::{Details, Record};

pub const RETAINED: Table = Table::new("retained_objects", "retained object");

/// Swaps a resource's row for the record that it was retained, and makes it safe from the sweeper.
pub(super) async fn add(job: &Job, provision: ProvisionId, record: &Record) -> Result<()> {
    sqlx::query(
        "WITH gone AS (
             DELETE FROM resources WHERE (provision_id, path, generation) = ($3, $4, $5) RETURNING *
         ), recorded AS (
             INSERT INTO retained_objects
                 (id, owner_id, name, path, kind, cloud_id, resource_id, id_digest, id_scope, memory)
             SELECT $6, owner_id, name, path, kind, gone.cloud_id, $7, $8, id_scope(gone.cloud_id, $9), $10
             FROM gone JOIN provisions ON id = provision_id
         ), spared AS (
             UPDATE tombstones SET spared_ids = spared_ids || $7 WHERE provision_id = $3 AND path = $4 AND natural_id IS NULL
         ), pointless AS (
             DELETE FROM tombstones WHERE provision_id = $3 AND path = $4 AND natural_id = $7)
         SELECT fence($1, $2)",
    )
    .bind(job.id())
    .bind(job.epoch)
    .bind(provision)
    .bind(&record.key.path)
    .bind(record.key.generation.cast_signed())
    .bind(RetainedId::generate())
    .bind(record.shown_id())
    .bind(id_digest(record.id()))
    .bind(id_reach(record.kind))
    .bind(seal(&job.core, record)?)
    .execute(&job.core.db)
    .await?;
    Ok(())
}

/// Ends the records of an object that has been adopted.
pub(super) async fn remove(job: &Job, record: &Record) -> Result<()> {
    let delete = sqlx::query(
        "DELETE FROM retained_objects WHERE id_digest = $1 AND kind = $2 AND id_scope IS NOT DISTINCT FROM id_scope($3, $4)",
    );
    let delete = delete.bind(id_digest(record.id())).bind(record.kind.spec().name).bind(record.cloud);
    delete.bind(id_reach(record.kind)).execute(&job.core.db).await?;
    Ok(())
}

/// What is on record of an object that one of this owner's provisions has retained.
pub async fn find(core: &Core, owner: OwnerId, kind: Kind, id: &str) -> Result<Option<Details>> {
    let query =
        "SELECT memory FROM retained_objects WHERE id_digest = $1 AND kind = $2 AND owner_id = $3 ORDER BY id DESC";
    let query = sqlx::query_scalar(query).bind(id_digest(id)).bind(kind.spec().name).bind(owner);
    let sealed: Option<Sealed> = query.fetch_optional(&core.db).await?;
    Ok(sealed.map(|sealed| core.sealer.open(&sealed)).transpose()?)
}
