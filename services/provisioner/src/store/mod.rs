//! The provisioner's rows.

pub mod batch;
pub mod journal;
pub mod links;
pub mod moves;
pub mod output_reads;
pub mod ownership;
pub mod power;
pub mod provisions;
pub mod records;
pub mod retained;
pub mod signals;
pub mod tombstones;

use topology::Kind;

use crate::fault::{Fault, Result};

fn kind_named(name: &str) -> Result<Kind> {
    Kind::named(name).ok_or_else(|| Fault::refused(format!("the kind `{name}` needs a newer Runnel")))
}

/// The database's clock, which all replicas share.
pub async fn now(core: &service::Core) -> sqlx::Result<chrono::DateTime<chrono::Utc>> {
    sqlx::query_scalar("SELECT now()").fetch_one(&core.db).await
}
