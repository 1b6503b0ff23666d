//! The routes for machines' power and consoles.

use std::collections::BTreeSet;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use openstack::Class;
use serde::Deserialize;
use service::{Access, Caller, Core, Json, Path, Problem, Query, Result};
use shared_models::{ConsoleLog, Operation, Power, PowerAction, PowerCause, PowerRequest, ProvisionId};
use tokio_util::sync::CancellationToken;
use topology::{Presence, Topology};
use utoipa::IntoParams;

use crate::app::App;
use crate::engine::{World, console};
use crate::store::power::Asleep;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::work::Requester;
use crate::work::power::{self, Switching};

fn no_such_machine(provision: &Provision, topology: &Topology, name: &str) -> String {
    const LISTED: usize = 20;
    let names = Vec::from_iter(topology.machines.keys().take(LISTED).map(String::as_str));
    let more = if topology.machines.len() > LISTED { ", and more" } else { "" };
    match names.is_empty() {
        true => format!("{} has no machines", provision.name),
        false => format!("{} has no machine `{name}`; it has: {}{more}", provision.name, names.join(", ")),
    }
}

/// The servers that a name stands for: a machine's, or else those of a group's members.
fn named(provision: &Provision, topology: &Topology, own: &BTreeSet<String>, name: &str) -> Result<Vec<String>> {
    let below = format!("{}/", name.trim_end_matches('/'));
    let members = topology.machines.iter().filter(|(member, it)| it.node == name || member.starts_with(&below));
    let machines = topology.machines.get(name).map_or_else(|| members.map(|(_, it)| it).collect(), |it| vec![it]);
    let Some(first) = machines.first() else {
        return Err(Problem::invalid(no_such_machine(provision, topology, name)));
    };
    let servers = Vec::from_iter(machines.iter().map(|it| it.server.clone()).filter(|server| own.contains(server)));
    match topology.resources.get(&first.server).map(|server| server.presence) {
        _ if !servers.is_empty() => Ok(servers),
        Some(Presence::Borrowed) => Err(Problem::invalid(format!("`{name}` is borrowed, so it is never changed"))),
        _ => Err(Problem::conflict(format!("`{name}` has not been made yet; apply {} first", provision.name))),
    }
}

/// Stop, shelve, start or reboot machines
///
/// What is asked for is remembered: no apply or repair undoes it, and a machine's replacement gets it too. Starting
/// a machine of a provision that has expired ends that expiry.
#[utoipa::path(post, path = "/v1/provisions/{id}/power", params(("id" = ProvisionId, Path)), request_body = PowerRequest,
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn change_power(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(PowerRequest { action, machines }): Json<PowerRequest>,
) -> Result<Response> {
    let mut tx = core.db.begin().await?;
    let provision: Provision = PROVISIONS.lock(&mut tx, &caller, id).await?;
    let plan = provision.plan(&core, &mut *tx, provision.revision).await?.ok_or_else(|| provision.has_no_plan())?;
    let own = power::servers(&core, &mut tx, &provision).await?;
    let mut servers = BTreeSet::new();
    for name in &machines {
        servers.extend(named(&provision, &plan.topology, &own, name)?);
    }
    match action {
        _ if !machines.is_empty() => {}
        PowerAction::Reboot => return Err(Problem::invalid("name the machines to reboot")),
        _ if own.is_empty() => return Err(Problem::conflict(format!("{} has no machines of its own", provision.name))),
        _ => servers = own,
    }

    let mut wanted = provision.wanted_power.0.clone();
    for server in &servers {
        let before = wanted.get(server).map_or(Power::Running, |asleep| asleep.power);
        let asleep = |power: Power| Asleep { power: power.max(before), cause: PowerCause::Request };
        match action {
            PowerAction::Stop => drop(wanted.insert(server.clone(), asleep(Power::Stopped))),
            PowerAction::Shelve => drop(wanted.insert(server.clone(), asleep(Power::Shelved))),
            PowerAction::Start => drop(wanted.remove(server)),
            PowerAction::Reboot if before == Power::Running => {}
            PowerAction::Reboot => return Err(Problem::conflict(format!("`{server}` is {before}; start it instead"))),
        }
    }
    let switching = Switching { servers, reboots: action == PowerAction::Reboot, is_timed: false };
    let requester = Requester::caller(&caller, switching.summary(&format!("{action:?}").to_lowercase()));
    let operation = power::start(&core, &mut tx, &provision, (&wanted, &switching), requester).await?;
    if action == PowerAction::Start && provision.expired {
        crate::timers::clear_expiry(&mut tx, id).await?;
    }
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ConsoleQuery {
    /// Only this many lines, from the end.
    #[param(minimum = 1)]
    lines: Option<u32>,
}

/// Read a machine's console
///
/// For the owner's operators. The provision's secrets are masked. Write a `/` in the machine's name as `%2F`.
#[utoipa::path(get, path = "/v1/provisions/{id}/machines/{name}/console",
    params(("id" = ProvisionId, Path), ("name" = String, Path), ConsoleQuery),
    responses((status = OK, description = "The log", body = ConsoleLog)))]
pub async fn get_console(
    State(app): State<App>,
    caller: Caller,
    Path((id, name)): Path<(ProvisionId, String)>,
    Query(ConsoleQuery { lines }): Query<ConsoleQuery>,
) -> Result<Json<ConsoleLog>> {
    let provision: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
    if lines == Some(0) {
        return Err(Problem::bad_request("lines must be 1 or more"));
    }
    let plan = provision.current_plan(&app.core).await?;
    let machine = plan.topology.machines.get(&name);
    let machine = machine.ok_or_else(|| Problem::not_found(no_such_machine(&provision, &plan.topology, &name)))?;
    let world = World::load(&app, provision.object.owner, Some(&provision), &plan, &CancellationToken::new()).await?;
    // The newest may be one that failed to boot, which is when a console matters most.
    let server = world.ledger.generations(&machine.server).into_iter().find(|record| record.id.is_some());
    let server = server.ok_or_else(|| Problem::conflict(format!("`{name}` has not been made yet")))?;
    match console::read(&world, &server, lines).await {
        Ok(log) => Ok(Json(ConsoleLog { machine: name, log })),
        Err(fault) if matches!(fault.class, Class::InUse | Class::NotFound) => Err(Problem::conflict(format!(
            "`{name}` has no console: only a server that is on a host has one, and a shelved one is not ({})",
            world.ledger.mask(&fault.message)
        ))),
        Err(fault) => Err(fault.into()),
    }
}
