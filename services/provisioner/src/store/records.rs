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

/// The rows, of anyone's provisions, for the objects with the ids `$1` on the cloud `$2`. A key pair's id is only its
/// name, so it counts for one user of one region.
macro_rules! rows_for_ids {
    () => {
        "SELECT resource_id FROM resources JOIN clouds theirs ON theirs.id = cloud_id JOIN clouds ours ON ours.id = $2
         WHERE resource_id = ANY($1) AND (kind <> 'key_pair'
             OR (theirs.auth_url, theirs.region, theirs.user_name) = (ours.auth_url, ours.region, ours.user_name))"
    };
}

/// Those of these ids that have a row, or were retained. One statement, as retaining swaps the one for the other.
pub async fn known(core: &Core, cloud: CloudId, ids: &[&str]) -> Result<Vec<String>> {
    let sql = concat!(rows_for_ids!(), " UNION SELECT unnest(spared_ids) FROM tombstones WHERE spared_ids && $1");
    Ok(sqlx::query_scalar(sql).bind(ids).bind(cloud).fetch_all(&core.db).await?)
}

/// Whether some provision, anyone's, owns the object with this id.
pub async fn is_owned(core: &Core, cloud: CloudId, id: &str) -> Result<bool> {
    let query = sqlx::query_scalar(concat!("SELECT EXISTS (", rows_for_ids!(), " AND NOT borrowed)"));
    Ok(query.bind([id]).bind(cloud).fetch_one(&core.db).await?)
}
