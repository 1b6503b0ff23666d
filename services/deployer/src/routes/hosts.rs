//! What people need to reach their machines with their own tools.

use std::time::Duration;

use anyhow::Context;
use axum::extract::State;
use futures::future::join_all;
use service::{Caller, Core, Json, Problem, Result};
use shared_models::{DeployParameter, HostKeyRequest, HostKeys, Inventory, InventoryRequest};
use topology::HIDDEN;

use super::{access, machine_problem};
use crate::ansible::Names;
use crate::ansible::inventory::{Hop, inventory, key_alias, literal_yaml, openssh_variables};
use crate::run::is_ours;
use crate::ssh::{Fleet, pins};

/// How long a request waits for a machine that has never been logged in to.
const FIRST_CONTACT: Duration = Duration::from_secs(60);

async fn pinned(fleet: &Fleet, machine: &DeployParameter) -> anyhow::Result<Option<HostKeys>> {
    let jump_host = match &machine.jump_host {
        Some(jump) => fleet.pin_of(&pins::jump_host_id(jump)).await?.map(|pin| pin.shown()),
        None => None,
    };
    let own = fleet.pin_of(&machine.machine_id).await?.filter(|_| jump_host.is_some() == machine.jump_host.is_some());
    Ok(own.map(|own| HostKeys { machine: own.shown(), jump_host }))
}

async fn host_keys(fleet: &Fleet, machine: &DeployParameter) -> anyhow::Result<HostKeys> {
    if let Some(keys) = pinned(fleet, machine).await? {
        return Ok(keys);
    }
    fleet.wait_for(machine, |_| {}).await.with_context(|| format!("cannot log in to {}", machine.name))?;
    pinned(fleet, machine).await?.context("the host key was renewed meanwhile; try again")
}

/// Get a machine's pinned host key
///
/// If there is none yet, the deployer logs in and pins the key that the machine shows.
#[utoipa::path(post, path = "/v1/host-keys", request_body = HostKeyRequest,
    responses((status = 200, description = "The keys of the machine and its jump host", body = HostKeys)))]
pub async fn pin_host_keys(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<HostKeyRequest>,
) -> Result<Json<HostKeys>> {
    let access = access(&core, &caller, request.provision_id).await?;
    let machine = access.provision.deploy_parameters.iter().find(|machine| machine.name == request.machine).cloned();
    let machine = machine
        .ok_or_else(|| Problem::not_found(format!("{} has no machine {}", access.provision.name, request.machine)))?;
    if request.renew_jump_host {
        let jump = machine.jump_host.as_ref().ok_or_else(|| Problem::invalid("this machine has no jump host"))?;
        pins::forget(&core.db, request.provision_id, &pins::jump_host_id(jump)).await?;
    }
    if request.renew {
        pins::forget(&core.db, request.provision_id, &machine.machine_id).await?;
    }
    let fleet = Fleet::new(core, access, machine.server_id.is_some().then_some(FIRST_CONTACT));
    host_keys(&fleet, &machine).await.map(Json).map_err(|error| machine_problem(&fleet, error))
}

/// Get a provision's Ansible inventory
///
/// With `keyDirectory`, the deployer first pins the host keys that it lacks.
#[utoipa::path(post, path = "/v1/inventories", request_body = InventoryRequest,
    responses((status = 200, description = "The inventory", body = Inventory)))]
pub async fn make_inventory(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<InventoryRequest>,
) -> Result<Json<Inventory>> {
    let fleet = Fleet::new(core.clone(), access(&core, &caller, request.provision_id).await?, Some(FIRST_CONTACT / 2));
    let (machines, keys) = (fleet.machines(), request.key_directory.as_deref());
    let names = Names::new(machines, |_| request.prefer_groups);
    let (mut known_hosts, mut warnings) = (String::new(), Vec::new());
    let mut asked = Vec::new();
    for machine in machines.iter().filter(|_| keys.is_some()) {
        asked.push(host_keys(&fleet, machine));
    }
    for (name, keys) in names.hosts.iter().zip(join_all(asked).await) {
        match keys {
            Ok(keys) => {
                for (key, hop) in [(Some(keys.machine), Hop::Machine), (keys.jump_host, Hop::JumpHost)] {
                    known_hosts.extend(key.map(|key| format!("{} {}\n", key_alias(name, hop), key.public_key)));
                }
            }
            Err(error) if is_ours(&error) => return Err(error.into()),
            Err(error) => warnings.push(machine_problem(&fleet, error).detail),
        }
    }
    let shown = Vec::from_iter(machines.iter().map(|machine| without_hidden_addresses(machine, &fleet.access.secrets)));
    for machine in shown.iter().filter(|machine| machine.address.as_deref() == Some(HIDDEN)) {
        warnings.push(format!("the address of {} is a hidden value, so set its ansible_host yourself", machine.name));
    }
    let provision = &fleet.access.provision;
    let mut outputs = provision.outputs.key_value.clone();
    outputs.retain(|_, value| value != HIDDEN);
    let built =
        inventory(&provision.name, &shown, &names, &outputs, |machine, name| openssh_variables(machine, name, keys));
    let hosts = machines.iter().map(|machine| machine.name.clone()).zip(names.hosts).collect();
    Ok(Json(Inventory { inventory: literal_yaml(&built), known_hosts, warnings, hosts }))
}

fn without_hidden_addresses(machine: &DeployParameter, secrets: &[String]) -> DeployParameter {
    let mut shown = machine.clone();
    let own = shown.address.iter_mut().chain(&mut shown.floating_address).chain(&mut shown.fixed_addresses);
    for address in own.chain(shown.jump_host.as_mut().map(|jump| &mut jump.address)) {
        if secrets.contains(address) {
            HIDDEN.clone_into(address);
        }
    }
    shown
}
