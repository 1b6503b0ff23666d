//! Deleting records that have served their time. Each service prunes the tables that it writes.

use std::time::Duration;

use crate::Core;

impl Core {
    /// Prunes now and then once an hour. Each rule is a statement that deletes a batch of what is older than `$1` days,
    /// and that number of days, where 0 means never. A statement is repeated until it finds nothing.
    pub async fn prune_hourly(&self, rules: Vec<(&'static str, u16)>) {
        loop {
            for &(delete, days) in &rules {
                if let Err(error) = self.prune(delete, days).await {
                    tracing::warn!(%error, "cannot prune old records");
                }
            }
            tokio::time::sleep(Duration::from_secs(3600)).await;
        }
    }

    async fn prune(&self, delete: &'static str, days: u16) -> sqlx::Result<()> {
        while days > 0 && sqlx::query(delete).bind(i32::from(days)).execute(&self.db).await?.rows_affected() > 0 {}
        Ok(())
    }
}
