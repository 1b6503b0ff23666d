//! What has been done of each software node, kept so that it is not done again and can be undone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use service::{Core, Sealed};
use shared_models::ProvisionId;
use sqlx::PgExecutor;
use topology::software::SoftwareNode;

use crate::run::Run;

/// The name under which the copying of a node's files counts as done.
pub const FILES: &str = "files";

/// By node. One that has moved has a record for each machine.
pub type Records = BTreeMap<String, Vec<Installed>>;

/// One node on one machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Installed {
    pub key: String,
    pub machine_id: String,
    /// As it was last installed: a later plan may no longer say how to remove it.
    pub node: SoftwareNode,
    /// The steps that have succeeded, by name.
    pub done: BTreeMap<String, Done>,
    /// The sensitive texts that its inputs may hold.
    pub secrets: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Done {
    /// Of the artifacts, the inputs and the machine that it ran with.
    pub digest: String,
    /// A digest of what a playbook read of the inventory. None if it reads nothing there, or is older than this record.
    pub inventory: Option<String>,
    pub outputs: Map<String, Value>,
}

impl Done {
    /// Whether it has run with what these digests are of.
    pub fn is_current(&self, digest: &str, inventory: Option<&str>) -> bool {
        self.digest == digest && (self.inventory.is_none() || self.inventory.as_deref() == inventory)
    }
}

pub async fn load(core: &Core, db: impl PgExecutor<'_>, provision: ProvisionId) -> anyhow::Result<Vec<Installed>> {
    let query = sqlx::query_scalar("SELECT record FROM installed_nodes WHERE provision_id = $1 ORDER BY node");
    let records: Vec<Sealed> = query.bind(provision).fetch_all(db).await?;
    records.iter().map(|record| core.sealer.open(record)).collect()
}

pub fn by_node(all: Vec<Installed>) -> Records {
    let mut records = Records::new();
    for record in all {
        records.entry(record.key.clone()).or_default().push(record);
    }
    records
}

impl Installed {
    pub async fn save(&self, run: &Run<'_>) -> anyhow::Result<()> {
        self.save_in_place_of(run, &self.key).await
    }

    /// Saves it, and drops the record that its machine has under `earlier_key`.
    pub async fn save_in_place_of(&self, run: &Run<'_>, earlier_key: &str) -> anyhow::Result<()> {
        let record = run.job.core.sealer.seal(self)?;
        let mut tx = run.job.begin().await?;
        let upsert = "WITH earlier AS (
                          DELETE FROM installed_nodes WHERE (provision_id, node, machine_id) = ($1, $5, $3) AND node <> $2)
                      INSERT INTO installed_nodes (provision_id, node, machine_id, record) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (provision_id, node, machine_id) DO UPDATE SET record = $4";
        sqlx::query(upsert)
            .bind(run.provision_id())
            .bind(&self.key)
            .bind(&self.machine_id)
            .bind(record)
            .bind(earlier_key)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// Notes that the operation `removal` has begun, so that what it undoes runs again if the node stays after all.
    /// The outputs are kept, as the rest of the removal may read them.
    pub fn mark_undone(&mut self, removal: &str) {
        for (name, done) in &mut self.done {
            let is_undone = match removal.split_once(' ') {
                Some((relationship, partner)) => {
                    *name == format!("{} {partner}", relationship.replace("remove", "add"))
                }
                None => removal == "delete" || name == "start",
            };
            if is_undone {
                done.digest.clear();
            }
        }
    }
}

pub async fn forget(run: &Run<'_>, records: &[&Installed]) -> anyhow::Result<()> {
    let (nodes, machines): (Vec<_>, Vec<_>) =
        records.iter().map(|record| (record.key.as_str(), record.machine_id.as_str())).unzip();
    let mut tx = run.job.begin().await?;
    let delete = "DELETE FROM installed_nodes
                  WHERE provision_id = $1 AND (node, machine_id) IN (SELECT * FROM unnest($2::text[], $3::text[]))";
    sqlx::query(delete).bind(run.provision_id()).bind(nodes).bind(machines).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}
