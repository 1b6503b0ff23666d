//! Which provisions, anyone's, own or share a cloud object.
//!
//! The unique index `resources_one_owner` holds an object to one owning row. The look-ups here ignore which cloud a row
//! is on unless the id is only a name, since two users may have stored one cloud under different URLs.

use std::collections::HashSet;

use service::{Core, Job};
use sha2::{Digest, Sha256};
use shared_models::{CloudId, ProvisionId};
use topology::Kind;
use topology::kind::IdScope;

use super::records::Row;
use crate::fault::Result;
use crate::ledger::{Key, Record};
use crate::marker::Prefix;

/// What rows are compared by, as an id may be a secret.
pub(super) fn id_digest(id: &str) -> Vec<u8> {
    Sha256::digest(id).to_vec()
}

/// How the SQL function `id_scope` spells where a kind's ids are unique.
pub(super) fn id_reach(kind: Kind) -> &'static str {
    match kind.id_scope() {
        IdScope::Cloud => "cloud",
        IdScope::User => "user",
        IdScope::Project => "project",
        IdScope::Local => "local",
    }
}

/// The condition for the rows of the objects with the digests `$1`, of the kind `$2`, whose ids are unique in `$4` of
/// the cloud `$3`.
macro_rules! same_objects {
    () => {
        "id_digest = ANY($1) AND kind = $2 AND ($4 NOT IN ('user', 'project') OR id_scope = id_scope($3, $4))"
    };
}

/// Those of these ids that a provision has a row for, or has retained.
pub async fn known<'a>(core: &Core, cloud: CloudId, kind: Kind, ids: &[&'a str]) -> Result<HashSet<&'a str>> {
    if ids.is_empty() {
        return Ok(HashSet::new());
    }
    // One statement, as retaining swaps the one for the other.
    let query = sqlx::query_scalar(concat!(
        "SELECT id_digest FROM resources WHERE ",
        same_objects!(),
        " UNION SELECT id_digest FROM retained_objects WHERE ",
        same_objects!(),
        " UNION SELECT sha256(convert_to(unnest(spared_ids), 'UTF8')) FROM tombstones WHERE spared_ids && $5"
    ));
    let digests: Vec<_> = ids.iter().map(|id| id_digest(id)).collect();
    let query = query.bind(&digests).bind(kind.spec().name).bind(cloud).bind(id_reach(kind));
    let found: HashSet<Vec<u8>> = query.bind(ids).fetch_all(&core.db).await?.into_iter().collect();
    Ok(ids.iter().zip(&digests).filter(|(_, digest)| found.contains(*digest)).map(|(id, _)| *id).collect())
}

pub async fn is_owned(core: &Core, cloud: CloudId, kind: Kind, id: &str) -> Result<bool> {
    let query = sqlx::query_scalar(concat!(
        "SELECT EXISTS (SELECT FROM resources WHERE NOT borrowed AND ",
        same_objects!(),
        ")"
    ));
    let query = query.bind([id_digest(id)]).bind(kind.spec().name).bind(cloud).bind(id_reach(kind));
    Ok(query.fetch_one(&core.db).await?)
}

/// Those of these prefixes that an existing provision has.
pub async fn prefixes_in_use(core: &Core, prefixes: &[&str]) -> Result<Vec<Prefix>> {
    let query = sqlx::query_scalar("SELECT prefix FROM provisions WHERE prefix = ANY($1)");
    Ok(query.bind(prefixes).fetch_all(&core.db).await?)
}

/// Whether the provision with this prefix exists, was forgotten on purpose, or has only just been destroyed.
pub async fn is_accounted_for(core: &Core, prefix: &Prefix) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM provisions WHERE prefix = $1) OR EXISTS (SELECT FROM tombstones WHERE prefix = $1)
             OR EXISTS (SELECT FROM forgotten_prefixes WHERE prefix = $1)",
    );
    Ok(query.bind(prefix).fetch_one(&core.db).await?)
}

/// A row that declares one of a provision's objects too, and uses it without owning it.
pub struct Sharer {
    /// The owning record.
    pub of: Key,
    pub provision: ProvisionId,
    pub key: Key,
}

#[derive(sqlx::FromRow)]
struct SharerRow {
    owning_path: String,
    #[sqlx(try_from = "i32")]
    owning_generation: u32,
    #[sqlx(flatten)]
    row: Row,
}

macro_rules! borrowers {
    () => {
        "SELECT own.path AS owning_path, own.generation AS owning_generation, other.*
         FROM resources own JOIN resources other USING (id_digest, kind, id_scope)
         WHERE own.provision_id = $1 AND NOT own.borrowed AND other.borrowed"
    };
}

/// A row that names an object to borrow has never asked to own it, so it is no sharer.
fn sharers_among(core: &Core, rows: Vec<SharerRow>) -> Result<Vec<Sharer>> {
    let mut sharers = Vec::new();
    for SharerRow { owning_path, owning_generation, row } in rows {
        let (provision, record) = (row.provision_id, row.open(core)?);
        if record.is_sharer() {
            sharers.push(Sharer { of: Key::new(owning_path, owning_generation), provision, key: record.key });
        }
    }
    Ok(sharers)
}

pub async fn sharers(core: &Core, provision: ProvisionId) -> Result<Vec<Sharer>> {
    sharers_among(core, sqlx::query_as(borrowers!()).bind(provision).fetch_all(&core.db).await?)
}

/// Deletes a row, and makes its oldest sharer that `stays` the owner. With no such sharer, it does nothing and is false.
pub(super) async fn hand_over(
    job: &Job,
    provision: ProvisionId,
    record: &Record,
    stays: impl Fn(&Sharer) -> bool,
) -> Result<bool> {
    let mut tx = job.begin().await?;
    // The locks make a sharer that is being removed at this moment either go first, or see that it has become the owner.
    let query = sqlx::query_as(concat!(
        borrowers!(),
        " AND (own.path, own.generation) = ($2, $3) ORDER BY other.provision_id, other.path FOR UPDATE"
    ));
    let (path, generation) = (&record.key.path, record.key.generation.cast_signed());
    let rows = query.bind(provision).bind(path).bind(generation).fetch_all(&mut *tx).await?;
    let Some(heir) = sharers_among(&job.core, rows)?.into_iter().find(stays) else { return Ok(false) };
    let delete = sqlx::query("DELETE FROM resources WHERE (provision_id, path, generation) = ($1, $2, $3)");
    delete.bind(provision).bind(path).bind(generation).execute(&mut *tx).await?;
    let promote =
        sqlx::query("UPDATE resources SET borrowed = false WHERE (provision_id, path, generation) = ($1, $2, $3)");
    promote.bind(heir.provision).bind(&heir.key.path).bind(heir.key.generation.cast_signed()).execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(true)
}
