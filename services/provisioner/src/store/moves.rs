//! Gives rows their new paths.

use service::Core;
use service::database::column;
use sqlx::PgConnection;
use sqlx::types::Json;
use topology::moves::Moves;

use super::provisions::Provision;
use super::{power, records};
use crate::decide::moves;
use crate::fault::Result;

/// Makes these moves, which name single resources, in the transaction that starts an apply. So no kill can leave some
/// of them made and others not.
pub async fn rename(core: &Core, tx: &mut PgConnection, provision: &Provision, moves: &Moves) -> Result<()> {
    if moves.is_empty() {
        return Ok(());
    }
    let query = sqlx::query_as("SELECT * FROM resources WHERE provision_id = $1").bind(provision.id());
    let rows: Vec<records::Row> = query.fetch_all(&mut *tx).await?;
    let all = rows.into_iter().map(|row| row.open(core)).collect::<Result<Vec<_>>>()?;
    // A preview may be applied twice.
    let mut moves = moves.clone();
    moves.retain(|_, new| all.iter().all(|record| record.key.path != *new));

    let changed = all.iter().filter_map(|old| Some((&old.key, moves::after(old, &moves, provision.good_revision)?)));
    let changed: Vec<_> = changed.collect();
    let memories = changed.iter().map(|(_, record)| records::seal(core, record)).collect::<Result<Vec<_>>>()?;
    sqlx::query(
        "UPDATE resources r SET path = new_path, memory = moved.memory,
             depends_on = ARRAY(SELECT jsonb_array_elements_text(moved.depends_on))
         FROM unnest($2, $3, $4, $5, $6) AS moved (path, generation, new_path, depends_on, memory)
         WHERE (r.provision_id, r.path, r.generation) = ($1, moved.path, moved.generation)",
    )
    .bind(provision.id())
    .bind(column(&changed, |(old, _)| old.path.as_str()))
    .bind(column(&changed, |(old, _)| old.generation.cast_signed()))
    .bind(column(&changed, |(_, record)| record.key.path.as_str()))
    .bind(column(&changed, |(_, record)| Json(&record.depends_on)))
    .bind(memories)
    .execute(&mut *tx)
    .await?;

    let wanted = provision.wanted_power.iter().map(|(path, asleep)| (moves.get(path).unwrap_or(path).clone(), *asleep));
    Ok(power::set_wanted(tx, provision.id(), &wanted.collect()).await?)
}
