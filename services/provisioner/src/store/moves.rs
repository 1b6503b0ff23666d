//! Gives rows their new paths.

use std::collections::HashMap;

use service::Core;
use service::database::column;
use sqlx::PgConnection;
use sqlx::types::Json;
use topology::moves::Moves;

use super::provisions::{Plan, Provision};
use super::{power, records};
use crate::decide::moves;
use crate::fault::Result;

/// Makes these moves, which name single resources, in the transaction that starts an apply. So no kill can leave some
/// of them made and others not.
pub async fn rename(
    core: &Core,
    tx: &mut PgConnection,
    provision: &Provision,
    plan: &Plan,
    moves: &Moves,
) -> Result<()> {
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

    let servers = changed.iter().filter(|(old, record)| old.path != record.key.path);
    let servers: Vec<_> = servers.map(|(_, record)| (record.key.path.as_str(), record.machine_id())).collect();
    rename_machines(core, tx, provision, plan, &servers).await?;

    let wanted = provision.wanted_power.iter().map(|(path, asleep)| (moves.get(path).unwrap_or(path).clone(), *asleep));
    Ok(power::set_wanted(tx, provision.id(), &wanted.collect()).await?)
}

/// Gives moved machines their new names before the drain, which would otherwise take their software for removed.
/// `servers` has each one's machine id by its server's new path.
async fn rename_machines(
    core: &Core,
    tx: &mut PgConnection,
    provision: &Provision,
    plan: &Plan,
    servers: &[(&str, String)],
) -> Result<()> {
    let declared: HashMap<_, _> =
        plan.topology.machines.iter().map(|(name, it)| (it.server.as_str(), (name, it))).collect();
    let by_id: HashMap<_, _> = servers.iter().filter_map(|(path, id)| Some((id, *declared.get(path)?))).collect();
    let (mut masked, mut unmasked) = (provision.machines.0.clone(), provision.unmasked_machines(core)?);
    let mut power = provision.actual_power.0.clone();
    for actual in &mut power {
        let machine = masked.iter().find(|machine| machine.name == actual.name);
        if let Some((name, declared)) = machine.and_then(|machine| by_id.get(&machine.machine_id)) {
            (actual.name, actual.server) = ((*name).clone(), declared.server.clone());
        }
    }
    for machine in masked.iter_mut().chain(&mut unmasked) {
        if let Some((name, declared)) = by_id.get(&machine.machine_id) {
            (machine.name, machine.node) = ((*name).clone(), declared.node.clone());
        }
    }
    let unmasked = (masked != unmasked).then(|| core.sealer.seal(&unmasked)).transpose()?;
    let update =
        sqlx::query("UPDATE provisions SET machines = $2, unmasked_machines = $3, actual_power = $4 WHERE id = $1");
    update.bind(provision.id()).bind(Json(masked)).bind(unmasked).bind(Json(power)).execute(tx).await?;
    Ok(())
}
