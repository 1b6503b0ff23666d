//! Reads of `resources`.

use std::collections::BTreeSet;

use service::{Core, Sealed};
use shared_models::{CloudId, ProvisionId, ResourceState};

use super::kind_named;
use crate::fault::Result;
use crate::ledger::{Details, Key, Record};
use crate::marker::{Marker, Prefix};

#[derive(sqlx::FromRow)]
pub struct Row {
    pub provision_id: ProvisionId,
    pub path: String,
    #[sqlx(try_from = "i32")]
    pub generation: u32,
    pub kind: String,
    pub cloud_id: CloudId,
    pub resource_id: Option<String>,
    pub state: ResourceState,
    pub borrowed: bool,
    pub depends_on: Vec<String>,
    pub error: Option<String>,
    #[sqlx(rename = "memory")]
    details: Sealed,
}

impl Row {
    pub fn open(self, core: &Core) -> Result<Record> {
        let mut details: Details = core.sealer.open(&self.details)?;
        Ok(Record {
            key: Key::new(self.path, self.generation),
            kind: kind_named(&self.kind)?,
            cloud: self.cloud_id,
            id: details.secret_id.take().or(self.resource_id),
            state: self.state,
            borrowed: self.borrowed,
            depends_on: self.depends_on,
            details,
        })
    }
}

/// A record's details as it is stored.
pub(super) fn seal(core: &Core, record: &Record) -> Result<Sealed> {
    if record.has_secret_id() {
        return Ok(core.sealer.seal(&Details { secret_id: record.id.clone(), ..record.details.clone() })?);
    }
    Ok(core.sealer.seal(&record.details)?)
}

pub async fn load(core: &Core, provision: ProvisionId) -> Result<Vec<Record>> {
    let query = sqlx::query_as("SELECT * FROM resources WHERE provision_id = $1").bind(provision);
    query.fetch_all(&core.db).await?.into_iter().map(|row: Row| row.open(core)).collect()
}

/// The markers of all the creates, of any provision, whose results have not been seen yet.
pub async fn awaited_markers(core: &Core) -> Result<BTreeSet<Marker>> {
    #[derive(sqlx::FromRow)]
    struct Awaited {
        prefix: Prefix,
        #[sqlx(flatten)]
        row: Row,
    }
    let query = "SELECT prefix, r.* FROM resources r JOIN provisions ON id = provision_id WHERE resource_id IS NULL";
    let awaited: Vec<Awaited> = sqlx::query_as(query).fetch_all(&core.db).await?;
    awaited.into_iter().map(|Awaited { prefix, row }| Ok(row.open(core)?.marker(&prefix))).collect()
}
