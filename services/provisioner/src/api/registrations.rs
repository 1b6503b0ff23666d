//! Provisions of machines that Runnel did not make.

use std::collections::BTreeSet;
use std::net::IpAddr;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Caller, Core, Json, Problem, Result, check_name};
use shared_models::{DeployParameter, ProblemType, ProvisionResponse, RegisteredMachine, RegistrationRequest};
use uuid::Uuid;

use crate::keys;
use crate::store::provisions::{KeyUse, NewProvision, PROVISIONS, Provision};

fn parameter(machine: RegisteredMachine) -> Result<DeployParameter> {
    let RegisteredMachine { name, address, port, user, role, key_pair } = machine;
    let is_word = |text: &str| {
        !text.is_empty()
            && !text.starts_with('-')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c))
    };
    check_name(&name)?;
    let is_ip = address.parse::<IpAddr>().is_ok();
    if !is_ip && !is_word(&address) || port == Some(0) {
        return Err(Problem::invalid(format!(
            "machine {name}: the address must be an IP address or a host name, and the port above 0"
        )));
    }
    if !is_word(&user) {
        return Err(Problem::invalid(format!("machine {name}: `{user}` is not a user name")));
    }
    Ok(DeployParameter {
        machine_id: Uuid::now_v7().to_string(),
        node: name.clone(),
        name,
        server_id: None,
        flavor: None,
        floating_address: None,
        fixed_addresses: is_ip.then(|| address.clone()).into_iter().collect(),
        address: Some(address),
        port: port.unwrap_or(22),
        user: Some(user),
        role,
        key_pair: Some(key_pair),
        jump_host: None,
    })
}

/// Register existing machines
///
/// They become a provision that can be deployed to. Destroying it only forgets them.
#[utoipa::path(post, path = "/v1/registrations", request_body = RegistrationRequest,
    responses((status = CREATED, description = "The provision", body = ProvisionResponse)))]
pub async fn register_machines(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<RegistrationRequest>,
) -> Result<Response> {
    let (owner, name) = (caller.acting_owner()?, &request.name);
    check_name(name)?;
    let names: BTreeSet<_> = request.machines.iter().map(|machine| &machine.name).collect();
    if names.is_empty() || names.len() < request.machines.len() {
        return Err(Problem::invalid("give at least one machine, and each a name of its own"));
    }
    let mut key_ids = Vec::new();
    for key in request.machines.iter().map(|machine| &machine.key_pair).collect::<BTreeSet<_>>() {
        key_ids.push(keys::login_key(&core, owner, key).await?.0);
    }
    let machines = request.machines.into_iter().map(parameter).collect::<Result<Vec<_>>>()?;

    let mut tx = core.db.begin().await?;
    let provision = NewProvision { owner, name, cloud: None, recovered: None }.insert(&core, &mut tx).await?;
    let provision = provision.ok_or_else(|| {
        Problem::conflict(format!("the provision name {name} is taken")).of_type(ProblemType::NameTaken)
    })?;
    provision.set_keys(&mut tx, &key_ids, KeyUse::Login).await?;
    let update = sqlx::query("UPDATE provisions SET machines = $2 WHERE id = $1");
    update.bind(provision.id()).bind(sqlx::types::Json(machines)).execute(&mut *tx).await?;
    let provision: Provision = PROVISIONS.owned_by(&mut *tx, owner, provision.id()).await?;
    caller.commit(tx, StatusCode::CREATED, &ProvisionResponse::from(provision)).await
}
