//! What guests have posted to wait handles.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use service::{Core, Sealed};
use shared_models::ProvisionId;
use uuid::Uuid;

use crate::fault::Result;

/// More than any wait condition counts, and few enough that a guest cannot fill the database.
const MOST_PER_HANDLE: i64 = 2000;
/// What they may take together, as they are stored. Each wait condition on the handle reads them all.
const BYTES_PER_HANDLE: i64 = 4 << 20;

#[derive(Serialize, Deserialize)]
pub struct Signal {
    /// Empty when the guest gave none; it is then numbered as it is read.
    pub id: String,
    pub succeeded: bool,
    pub reason: String,
    pub data: Value,
}

/// Stores a signal in place of any with its id, unless the handle has too many.
pub async fn hear(core: &Core, provision: ProvisionId, handle: Uuid, signal: &Signal) -> Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO signals (provision_id, handle, id, signal, succeeded)
         SELECT $1, $2, coalesce(nullif($3, ''), gen_random_uuid()::text), $4, $5
         WHERE (SELECT count(*) < $6 AND coalesce(sum(octet_length(signal)), 0) < $7 FROM signals WHERE handle = $2)
         ON CONFLICT (handle, id) DO UPDATE SET signal = $4, succeeded = $5",
    );
    let insert = insert.bind(provision).bind(handle).bind(&signal.id).bind(core.sealer.seal(signal)?);
    let insert = insert.bind(signal.succeeded).bind(MOST_PER_HANDLE).bind(BYTES_PER_HANDLE);
    Ok(insert.execute(&core.db).await?.rows_affected() > 0)
}

/// A handle's signals, in the order in which they came.
pub async fn heard(core: &Core, handle: Uuid) -> Result<Vec<Signal>> {
    let query = sqlx::query_scalar("SELECT signal FROM signals WHERE handle = $1 ORDER BY created_at");
    let sealed: Vec<Sealed> = query.bind(handle).fetch_all(&core.db).await?;
    let open = |(sealed, number): (&Sealed, u32)| {
        let signal: Signal = core.sealer.open(sealed)?;
        Ok(if signal.id.is_empty() { Signal { id: number.to_string(), ..signal } } else { signal })
    };
    sealed.iter().zip(1..).map(open).collect()
}

pub async fn forget_failures(core: &Core, handle: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM signals WHERE handle = $1 AND NOT succeeded").bind(handle).execute(&core.db).await?;
    Ok(())
}

/// Stores a signal of Runnel's own under the handle that is a resource's id.
pub async fn note(core: &Core, handle: Uuid, signal: &Signal) -> Result<()> {
    let query =
        sqlx::query_scalar("SELECT provision_id FROM resources WHERE resource_id = $1").bind(handle.to_string());
    hear(core, query.fetch_one(&core.db).await?, handle, signal).await.map(drop)
}

pub async fn forget(core: &Core, handle: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM signals WHERE handle = $1").bind(handle).execute(&core.db).await?;
    Ok(())
}
