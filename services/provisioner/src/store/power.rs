//! The wanted and the real power of a provision's servers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shared_models::{MachinePower, Power, PowerCause, ProvisionId};
use sqlx::PgConnection;
use sqlx::types::Json;
use topology::Path;

use crate::decide::Inputs;
use crate::report;

/// The servers that are not to run. It is kept by path, so that a replacement inherits it.
pub type WantedPower = BTreeMap<Path, Asleep>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Asleep {
    pub power: Power,
    pub cause: PowerCause,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActualPower {
    pub name: String,
    pub server: Path,
    pub power: Power,
}

pub fn of_machines(wanted: &WantedPower, actual: &[ActualPower]) -> Vec<MachinePower> {
    let one = |ActualPower { name, server, power }: &ActualPower| MachinePower {
        name: name.clone(),
        server: server.clone(),
        wanted: wanted.get(server).map_or(Power::Running, |asleep| asleep.power),
        actual: *power,
        cause: wanted.get(server).map(|asleep| asleep.cause),
    };
    actual.iter().map(one).collect()
}

pub async fn set_wanted(tx: &mut PgConnection, provision: ProvisionId, wanted: &WantedPower) -> sqlx::Result<()> {
    let update =
        sqlx::query("UPDATE provisions SET wanted_power = $2, updated_at = now() WHERE id = $1 AND wanted_power <> $2");
    update.bind(provision).bind(Json(wanted)).execute(tx).await.map(drop)
}

/// Stores each machine's power as the ledger has it.
pub async fn store_actual(tx: &mut PgConnection, provision: ProvisionId, inputs: &Inputs<'_>) -> sqlx::Result<()> {
    let machines = report::power(inputs);
    let stopped = Vec::from_iter(machines.iter().filter(|it| it.power != Power::Running).map(|it| it.name.as_str()));
    let update = sqlx::query("UPDATE provisions SET actual_power = $2, stopped_machines = $3 WHERE id = $1");
    update.bind(provision).bind(Json(&machines)).bind(stopped).execute(tx).await.map(drop)
}
