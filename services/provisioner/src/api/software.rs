//! The part of a preview that is not about resources: parameters, software and keys.

use std::collections::HashMap;

use client::{Client, deployer, planner};
use serde::{Deserialize, Serialize};
use service::{Core, Result};
use shared_models::internal::{Declaration, ForecastRequest};
use shared_models::{KeyPairId, OwnerId, ProvisionId, ScriptId, SoftwarePreview};
use topology::software::Software;

use super::previews::PreviewResult;
use crate::store::provisions::{Plan, Provision};
use crate::{keys, scripts};

/// The script and the keys that a preview was asked for with. Where one is absent, the provision keeps its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Setup {
    pub script_id: Option<ScriptId>,
    pub key_pair_ids: Option<Vec<KeyPairId>>,
}

/// Fills `findings.software` in. What another service cannot tell just now is a warning.
pub async fn preview(
    core: &Core,
    owner: OwnerId,
    provision: Option<&Provision>,
    plan: &Plan,
    findings: &mut PreviewResult,
) -> Result<()> {
    let present = provision.map(|provision| provision.key_pair_ids.as_slice()).unwrap_or_default();
    let wanted = findings.setup.key_pair_ids.as_deref().unwrap_or(present);
    let added = Vec::from_iter(wanted.iter().filter(|key| !present.contains(key)).copied());
    let (kept, removed): (Vec<KeyPairId>, Vec<KeyPairId>) = present.iter().partition(|key| wanted.contains(key));
    let mut authorized_keys = Vec::new();
    for key in kept.iter().chain(&added) {
        authorized_keys.push(keys::public_by_id(core, owner, *key).await?);
    }
    let script = match findings.setup.script_id.or(provision.and_then(|provision| provision.script_id)) {
        Some(script) => Some(scripts::text(core, owner, script).await?),
        None => None,
    };
    let (keys_added, keys_removed) = (key_names(core, &added).await?, key_names(core, &removed).await?);
    findings.software = SoftwarePreview { keys_added, keys_removed, ..SoftwarePreview::default() };

    if let Some(before) = provision.and_then(|provision| provision.plan_id).filter(|before| *before != plan.id) {
        match core.peers(owner, None).call(planner::changed_parameters(before, plan.id)).await {
            Ok(parameters) => findings.software.parameters = parameters,
            Err(problem) => findings.warnings.push(format!("changed parameters are not shown: {}", problem.detail)),
        }
    }

    let has_setup = script.is_some() || !authorized_keys.is_empty() || plan.topology.software != Software::default();
    if !has_setup && provision.is_none_or(|provision| !provision.deployed) {
        return Ok(());
    }
    let forecast = std::mem::take(&mut findings.forecast);
    let next = Declaration {
        id: provision.map_or_else(ProvisionId::generate, Provision::id),
        machines: forecast.machines,
        authorized_keys,
        script,
        outputs: forecast.outputs,
        software: forecast.software,
        salt: provision.map(|provision| core.sealer.open(&provision.private_key)).transpose()?.unwrap_or_default(),
    };
    let mut machines = provision.map(|it| it.machines.0.clone()).unwrap_or_default();
    // One that is moved keeps its software, under its new name.
    let names: HashMap<_, _> = next.machines.iter().map(|machine| (&machine.machine_id, &machine.name)).collect();
    for machine in machines.iter_mut().filter(|_| !findings.moves.is_empty()) {
        machine.name = names.get(&machine.machine_id).map_or(&machine.name, |name| *name).clone();
    }
    let request = ForecastRequest { machines, next };
    match core.peers(owner, None).call(deployer::forecast(&request)).await {
        Ok(runs) => findings.software.software = runs,
        Err(problem) => findings.warnings.push(format!("the software that will run is not shown: {}", problem.detail)),
    }
    Ok(())
}

async fn key_names(core: &Core, ids: &[KeyPairId]) -> Result<Vec<String>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let names = sqlx::query_scalar("SELECT name FROM key_pairs WHERE id = ANY($1) ORDER BY name");
    Ok(names.bind(ids).fetch_all(&core.db).await?)
}
