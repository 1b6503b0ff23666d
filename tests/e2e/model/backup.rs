//! A backup of the database that is taken and restored in milliseconds, while its services stay connected.

use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, PgPool};

/// The rows of each table, as `pg_dump` writes them.
#[derive(Clone)]
pub struct Backup(Vec<(String, Vec<u8>)>);

/// All tables but those of the installation and its users, which a test does not change.
pub async fn tables(db: &PgPool) -> Vec<String> {
    let query = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'
                 AND tablename NOT IN ('_sqlx_migrations', 'installation', 'owners', 'users')";
    sqlx::query_scalar(query).fetch_all(db).await.unwrap()
}

impl Backup {
    pub async fn take(db: &PgPool) -> Self {
        let mut saved = Vec::new();
        let mut tx = db.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await.unwrap();
        for table in tables(db).await {
            let rows = tx.copy_out_raw(&format!("COPY {table} TO STDOUT")).await.unwrap();
            saved.push((table, rows.try_collect::<Vec<_>>().await.unwrap().concat()));
        }
        tx.commit().await.unwrap();
        Self(saved)
    }

    pub async fn restore(&self, db: &PgPool) {
        let mut tx = db.begin().await.unwrap();
        // A replica checks no foreign keys, so the tables can be filled in any order.
        let deletes: String = self.0.iter().map(|(table, _)| format!("DELETE FROM {table};")).collect();
        let clear = AssertSqlSafe(format!("SET LOCAL session_replication_role = replica; {deletes}"));
        sqlx::raw_sql(clear).execute(&mut *tx).await.unwrap();
        for (table, rows) in self.0.iter().filter(|(_, rows)| !rows.is_empty()) {
            let mut copy = tx.copy_in_raw(&format!("COPY {table} FROM STDIN")).await.unwrap();
            copy.send(rows.as_slice()).await.unwrap();
            copy.finish().await.unwrap();
        }
        tx.commit().await.unwrap();
    }
}
