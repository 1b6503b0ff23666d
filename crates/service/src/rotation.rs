//! Replacing the master key.

use std::path::Path;

use anyhow::{Context, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::database::SERVER_APPLICATION;
use crate::token::SigningKey;
use crate::{MasterKey, Sealed, Sealer};

/// What a rotation did.
pub struct Rotation {
    pub key_id: String,
    /// How many values were sealed anew.
    pub values: usize,
}

/// Locks the installation, which holds back any server that is starting, and checks that `key_file` opens it.
pub async fn lock_installation(tx: &mut PgConnection, key_file: &Path) -> anyhow::Result<Sealer> {
    let locked = sqlx::query("LOCK TABLE installation IN EXCLUSIVE MODE").execute(&mut *tx).await;
    locked.context("this is not a Runnel database")?;
    let sealer = Sealer::read(key_file)?;
    let sealed: Sealed = sqlx::query_scalar("SELECT signing_key FROM installation").fetch_one(tx).await?;
    let wrong = || format!("{} is the wrong master key for this database", key_file.display());
    sealer.open_bytes(&sealed).with_context(wrong)?;
    Ok(sealer)
}

/// Seals everything anew under a fresh master key, and replaces the key that signs tokens.
///
/// The file holds both keys until the database has committed, so a rotation that is cut short loses nothing.
pub async fn rotate(db: &mut PgConnection, key_file: &Path) -> anyhow::Result<Rotation> {
    let mut tx = db.begin().await?;
    let former = lock_installation(&mut tx, key_file).await?;
    let servers = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1";
    let connections: i64 = sqlx::query_scalar(servers).bind(SERVER_APPLICATION).fetch_one(&mut *tx).await?;
    ensure!(connections == 0, "stop every Runnel server first: one that is running would go on using the old key");

    let key = MasterKey::generate();
    let both = former.succeeded_by(key.clone());
    both.write(key_file)?;
    let columns = "SELECT attrelid::regclass::text, quote_ident(attname) FROM pg_attribute
                   JOIN pg_class ON pg_class.oid = attrelid WHERE atttypid = 'sealed'::regtype AND relkind = 'r'";
    let columns: Vec<(String, String)> = sqlx::query_as(columns).fetch_all(&mut *tx).await?;
    let mut values = 0;
    for (table, column) in columns {
        let resealed = reseal(&mut tx, &both, &table, &column).await;
        values += resealed.with_context(|| format!("cannot seal {table}.{column} anew"))?;
    }
    // Whoever had the old master key could have read the signing key too.
    let signing_key = both.seal_bytes(&SigningKey::generate_pkcs8()?);
    sqlx::query("UPDATE installation SET signing_key = $1").bind(signing_key).execute(&mut *tx).await?;
    tx.commit().await?;
    Sealer::new(key.clone()).write(key_file)?;
    Ok(Rotation { key_id: key.id(), values })
}

async fn reseal(tx: &mut PgConnection, sealer: &Sealer, table: &str, column: &str) -> anyhow::Result<usize> {
    let declare =
        format!("DECLARE stale CURSOR FOR SELECT ctid::text, {column} FROM {table} WHERE {column} IS NOT NULL");
    sqlx::query(AssertSqlSafe(declare)).execute(&mut *tx).await?;
    let update = format!("UPDATE {table} SET {column} = $2 WHERE ctid = $1::text::tid");
    let mut count = 0;
    loop {
        let rows: Vec<(String, Sealed)> = sqlx::query_as("FETCH 100 FROM stale").fetch_all(&mut *tx).await?;
        if rows.is_empty() {
            sqlx::query("CLOSE stale").execute(tx).await?;
            return Ok(count);
        }
        count += rows.len();
        for (row, sealed) in rows {
            let sealed = sealer.seal_bytes(&sealer.open_bytes(&sealed)?);
            sqlx::query(AssertSqlSafe(update.as_str())).bind(row).bind(sealed).execute(&mut *tx).await?;
        }
    }
}
