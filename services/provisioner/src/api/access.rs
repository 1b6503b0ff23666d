//! The routes that give out a provision's secrets: to its owner on request, and to the deployer.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use service::{Access, Caller, Core, Internal, Json, Path, Problem, Query, Result};
use shared_models::internal::{LOST_KEY, ProvisionAccess};
use shared_models::{LoginKeys, ProvisionId, ProvisionResponse};
use topology::{Evaluated, Expr, Topology};
use utoipa::IntoParams;

use crate::json::as_secrets;
use crate::ledger::Ledger;
use crate::report;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::records;
use crate::values::ActualValues;
use crate::{keys, scripts};

/// The provision's topology, with the records that its expressions read.
async fn load(core: &Core, provision: &Provision) -> Result<(Topology, Ledger)> {
    let ledger = Ledger::default();
    records::load(core, provision.id()).await?.into_iter().for_each(|record| ledger.put(record));
    Ok((
        provision.plan(core, &core.db, provision.revision).await?.map(|plan| plan.topology).unwrap_or_default(),
        ledger,
    ))
}

/// Puts the provision's private key where expressions read it.
fn insert_private_key<'e>(core: &Core, provision: &Provision, all: impl Iterator<Item = &'e mut Expr>) -> Result<()> {
    let key: String = core.sealer.open(&provision.private_key)?;
    for expr in all {
        expr.rewrite(&mut |part| {
            if *part == Expr::Context(topology::Context::PrivateKey) {
                *part = Expr::Sensitive(Box::new(key.as_str().into()));
            }
        });
    }
    Ok(())
}

fn unmasked(outputs: Vec<(String, Evaluated)>) -> Map<String, Value> {
    outputs.into_iter().map(|(name, output)| (name, output.value.unwrap_or_default())).collect()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OutputsQuery {
    /// Show sensitive outputs too. Only the owner may, and the read is logged.
    #[serde(default)]
    #[param(required = false)]
    reveal: bool,
}

/// Read a provision's outputs
#[utoipa::path(get, path = "/v1/provisions/{id}/outputs", params(("id" = ProvisionId, Path), OutputsQuery),
    responses((status = OK, description = "Each output by name", body = Object)))]
pub async fn get_outputs(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Query(query): Query<OutputsQuery>,
) -> Result<Json<Map<String, Value>>> {
    let provision: Provision = PROVISIONS.get(&core.db, &caller, id, Access::Read).await?;
    if !query.reveal {
        return Ok(Json(provision.outputs.0));
    }
    core.reveal(&caller, provision.object.owner, id, &format!("sensitive outputs of {}", provision.name)).await?;
    let (mut topology, ledger) = load(&core, &provision).await?;
    insert_private_key(&core, &provision, topology.outputs.values_mut().map(|output| &mut output.value))?;
    Ok(Json(unmasked(report::outputs(&topology, &ActualValues { ledger: &ledger, provision: Some(&provision) }).0)))
}

/// The private key of a stored pair, or else the provision's own.
async fn private_key(core: &Core, provision: &Provision, pair: Option<&String>) -> Result<String> {
    if let Some(name) = pair {
        return keys::private_by_name(core, provision.object.owner, name).await;
    }
    let key: String = core.sealer.open(&provision.private_key)?;
    if key.is_empty() { Err(Problem::conflict(LOST_KEY)) } else { Ok(key) }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct MachineQuery {
    /// The machine's name in the template.
    machine: String,
}

/// Read the private keys that log in to a machine
///
/// Only the owner may, and the read is logged.
#[utoipa::path(get, path = "/v1/provisions/{id}/private-key", params(("id" = ProvisionId, Path), MachineQuery),
    responses((status = OK, description = "The keys", body = LoginKeys)))]
pub async fn get_provision_key(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Query(MachineQuery { machine }): Query<MachineQuery>,
) -> Result<Json<LoginKeys>> {
    let provision: Provision = PROVISIONS.get(&core.db, &caller, id, Access::Act).await?;
    let machines = provision.unmasked_machines(&core)?;
    let Some(found) = machines.iter().find(|it| it.name == machine) else {
        let names: Vec<_> = provision.machines.iter().map(|it| it.name.as_str()).collect();
        return Err(Problem::not_found(format!(
            "{} has no machine {machine}; it has: {}",
            provision.name,
            names.join(", ")
        )));
    };
    core.reveal(&caller, provision.object.owner, id, &format!("private key of {}/{machine}", provision.name)).await?;
    let jump_private_key = match &found.jump_host {
        Some(jump) => Some(private_key(&core, &provision, jump.key_pair.as_ref()).await?),
        None => None,
    };
    Ok(Json(LoginKeys {
        private_key: private_key(&core, &provision, found.key_pair.as_ref()).await?,
        jump_private_key,
        machine: Some(found.clone()),
    }))
}

/// All that the deployer needs. From now on it hears of machines that come and go.
#[utoipa::path(post, path = "/internal/provisions/{id}/access", params(("id" = ProvisionId, Path)))]
pub async fn give_access(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
) -> Result<Json<ProvisionAccess>> {
    let provision: Provision = PROVISIONS.get(&core.db, &caller, id, Access::Act).await?;
    let owner = provision.object.owner;
    sqlx::query("UPDATE provisions SET deployed = true WHERE id = $1 AND NOT deployed")
        .bind(id)
        .execute(&core.db)
        .await?;

    let (mut topology, ledger) = load(&core, &provision).await?;
    // Every playbook sees the outputs, and none needs the key that Runnel logs in with.
    topology.outputs.retain(|_, output| !report::reads_private_key(&output.value));
    insert_private_key(&core, &provision, topology.software.expressions_mut().into_iter())?;
    let facts = ActualValues { ledger: &ledger, provision: Some(&provision) };
    let (outputs, _) = report::outputs(&topology, &facts);
    let mut hidden: Vec<Value> =
        outputs.iter().filter(|(_, it)| it.sensitive).filter_map(|(_, it)| it.value.clone()).collect();
    hidden.extend(report::fill_inputs(&mut topology.software, &facts).map_err(|error| Problem::invalid(error.0))?);

    ledger.with_secrets(|secrets| hidden.extend(secrets.all().map(Value::from)));

    let logins = provision
        .machines
        .iter()
        .flat_map(|it| [it.key_pair.as_ref(), it.jump_host.as_ref().and_then(|jump| jump.key_pair.as_ref())]);
    let mut named_keys = BTreeMap::new();
    for name in logins.flatten().collect::<BTreeSet<_>>() {
        named_keys.insert(name.clone(), keys::private_by_name(&core, owner, name).await?);
    }
    let mut authorized_keys = Vec::new();
    for key in &provision.key_pair_ids {
        authorized_keys.push(keys::public_by_id(&core, owner, *key).await?);
    }
    let script = match provision.script_id {
        Some(script) => Some(scripts::text(&core, owner, script).await?),
        None => None,
    };
    let deploy_parameters = provision.unmasked_machines(&core)?;
    Ok(Json(ProvisionAccess {
        private_key: core.sealer.open(&provision.private_key)?,
        named_keys,
        authorized_keys,
        script,
        outputs: unmasked(outputs),
        software: json!(topology.software),
        secrets: Vec::from_iter(hidden.iter().flat_map(as_secrets).collect::<BTreeSet<_>>()),
        ingress: report::ingress(&topology, &ledger),
        provision: ProvisionResponse { deploy_parameters, ..provision.into() },
    }))
}
