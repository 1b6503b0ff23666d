//! Reads of `resources`.

use service::{Core, Sealed};
use shared_models::{CloudId, ProvisionId, ResourceState};

use super::kind_named;
use crate::fault::Result;
use crate::ledger::Record;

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
    memory: Sealed,
}

impl Row {
    pub fn open(self, core: &Core) -> Result<Record> {
        Ok(Record {
            key: (self.path, self.generation),
            kind: kind_named(&self.kind)?,
            cloud: self.cloud_id,
            id: self.resource_id,
            state: self.state,
            borrowed: self.borrowed,
            depends_on: self.depends_on,
            memory: core.sealer.open(&self.memory)?,
        })
    }
}

pub async fn load(core: &Core, provision: ProvisionId) -> Result<Vec<Record>> {
    let query = sqlx::query_as("SELECT * FROM resources WHERE provision_id = $1").bind(provision);
    query.fetch_all(&core.db).await?.into_iter().map(|row: Row| row.open(core)).collect()
}

/// Those of these ids that some provision, anyone's, has a row for.
pub async fn known(core: &Core, ids: &[&str]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT DISTINCT resource_id FROM resources WHERE resource_id = ANY($1)");
    Ok(query.bind(ids).fetch_all(&core.db).await?)
}

/// Whether some provision, anyone's, owns the object with this id.
pub async fn is_owned(core: &Core, id: &str) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM resources WHERE resource_id = $1 AND NOT borrowed)");
    Ok(query.bind(id).fetch_one(&core.db).await?)
}
