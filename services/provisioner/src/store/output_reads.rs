//! Which provisions read which others' outputs.

use std::collections::BTreeMap;

use service::{Core, Problem, Result};
use shared_models::{ProblemType, ProvisionId, ProvisionState, UsedBy};
use sqlx::{PgConnection, PgExecutor};
use topology::{Evaluated, OutputRead};

use super::provisions::{PROVISIONS, Provision};
use crate::marker;

/// What an output is compared by. The salt keeps a sensitive one from being guessed.
fn digest(salt: &str, output: &Evaluated) -> String {
    marker::digest(&format!("{salt}{}", serde_json::json!(output)), 32)
}

fn salt(core: &Core, provision: &Provision) -> Result<String> {
    Ok(format!("{}{}", provision.prefix.as_str(), core.sealer.open::<String>(&provision.private_key)?))
}

pub fn digests(core: &Core, of: &Provision, outputs: &[(String, Evaluated)]) -> Result<BTreeMap<String, String>> {
    let salt = salt(core, of)?;
    Ok(outputs.iter().map(|(name, output)| (name.clone(), digest(&salt, output))).collect())
}

/// Records what the revision that is being added reads. What earlier ones read stays until it has been applied whole.
pub async fn add(core: &Core, tx: &mut PgConnection, provision: &Provision, reads: &[OutputRead]) -> Result<()> {
    if reads.is_empty() {
        return Ok(());
    }
    let (owner, name) = (provision.object.owner, &provision.name);
    // A destroy of a base either comes first, or sees these rows. This lock comes before the next, which the apply of a
    // base may be waiting for while it holds its row.
    let bases = sqlx::query("SELECT FROM provisions WHERE owner_id = $1 AND name = ANY($2) ORDER BY id FOR SHARE");
    bases.bind(owner).bind(Vec::from_iter(reads.iter().map(|read| read.provision.as_str()))).execute(&mut *tx).await?;
    // One at a time for each owner, or two provisions could come to read each other.
    let lock = sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended('output_reads ' || $1::text, 0))");
    lock.bind(owner).execute(&mut *tx).await?;
    for OutputRead { provision: base_name, output, value } in reads {
        let base = PROVISIONS.named::<Provision>(&mut *tx, owner, base_name).await?;
        let Some(base) = base.filter(|base| base.state != ProvisionState::Destroying) else {
            return Err(Problem::conflict(format!("{name} reads an output of {base_name}, which has been destroyed")));
        };
        if builds_on(tx, base.id(), provision.id()).await? {
            return Err(Problem::invalid(format!(
                "{name} cannot read an output of {base_name}, which itself builds on {name}"
            )));
        }
        sqlx::query(
            "INSERT INTO output_reads SELECT $1, $2, $3, $4, revision FROM provisions WHERE id = $1
             ON CONFLICT (provision_id, base_id, output) DO UPDATE SET digest = $4, revision = excluded.revision",
        )
        .bind(provision.id())
        .bind(base.id())
        .bind(output)
        .bind(digest(&salt(core, &base)?, value))
        .execute(&mut *tx)
        .await?;
    }
    Ok(())
}

/// Whether `provision` is `base`, or reads its outputs, directly or through others.
async fn builds_on(tx: &mut PgConnection, provision: ProvisionId, base: ProvisionId) -> sqlx::Result<bool> {
    let query = sqlx::query_scalar(
        "WITH RECURSIVE below (id) AS (
             SELECT $1::uuid UNION SELECT base_id FROM output_reads JOIN below ON provision_id = id)
         SELECT $2 IN (TABLE below)",
    );
    query.bind(provision).bind(base).fetch_one(tx).await
}

/// The names of the provisions that read this one's outputs.
pub async fn readers(db: impl PgExecutor<'_>, base: ProvisionId) -> sqlx::Result<Vec<String>> {
    let query =
        "SELECT DISTINCT name FROM output_reads JOIN provisions ON id = provision_id WHERE base_id = $1 ORDER BY 1";
    sqlx::query_scalar(query).bind(base).fetch_all(db).await
}

/// Refuses the destroy of a provision that others build on.
pub async fn check_unread(db: impl PgExecutor<'_>, base: &Provision) -> Result<()> {
    let names = readers(db, base.id()).await?;
    if names.is_empty() {
        return Ok(());
    }
    let detail = format!(
        "the outputs of {} are read by {}; first destroy those, or apply them without these outputs",
        base.name,
        names.join(", ")
    );
    let users = Vec::from_iter(names.into_iter().map(|name| UsedBy { kind: "provision".into(), name }));
    Err(Problem::conflict(detail).of_type(ProblemType::InUse).with("usedBy", users))
}
