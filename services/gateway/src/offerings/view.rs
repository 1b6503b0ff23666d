//! A launch as its launcher sees it: the way in, and nothing of the cloud.

use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use client::Client;
use client::provisioner::PROVISIONS;
use service::{Access, Caller, Core, Result};
use shared_models::{DeployParameter, Launch, LaunchMachine, LaunchState, Power, ProvisionResponse, ProvisionStatus};
use topology::HIDDEN;

use super::store::{LaunchRow, Task};

/// The launch's provision, unless it has none yet or any more.
pub async fn provision(core: &Core, launch: &LaunchRow) -> Result<Option<ProvisionResponse>> {
    let Some(id) = launch.provision_id else { return Ok(None) };
    match core.peers(launch.object.owner, None).call(PROVISIONS.get(id)).await {
        Err(problem) if problem.status == StatusCode::NOT_FOUND => Ok(None),
        found => found.map(Some),
    }
}

pub async fn read(core: &Core, caller: &Caller, launch: LaunchRow) -> Result<Launch> {
    let provision = provision(core, &launch).await?;
    describe(core, caller, launch, provision)
}

/// When the launch ends or ended; never, if an operator has lifted its expiry. The provision's timer is what counts,
/// and the row's time stands in only until that has been set.
pub fn end(launch: &LaunchRow, provision: Option<&ProvisionResponse>) -> Option<DateTime<Utc>> {
    match provision.map(|provision| provision.expiry) {
        Some(Some(expiry)) => Some(expiry.at),
        Some(None) if launch.deployed_version.is_some() => None,
        _ => Some(launch.expires_at),
    }
}

pub fn is_stopped(provision: Option<&ProvisionResponse>) -> bool {
    provision.is_some_and(|provision| provision.power.iter().any(|machine| machine.actual != Power::Running))
}

pub fn describe(
    core: &Core,
    caller: &Caller,
    launch: LaunchRow,
    provision: Option<ProvisionResponse>,
) -> Result<Launch> {
    let sees_cloud = caller.may(launch.object.owner, Access::Read);
    let (state, message) = state(&launch, provision.as_ref());
    let message = message.map(|message| match &launch.error {
        Some(cause) if sees_cloud && !state.is_busy() => format!("{message}: {cause}"),
        _ => message,
    });
    let last_change_failed =
        message.is_some() && !state.is_busy() && (launch.task != Task::Power || launch.error.is_some());
    let mut parameters = launch.answers(core)?;
    for question in launch.summary.questions.iter().filter(|question| question.hidden) {
        parameters.insert(question.name.clone(), HIDDEN.into());
    }
    let expiry = provision.as_ref().and_then(|provision| provision.expiry.as_ref());
    Ok(Launch {
        outdated: launch.version < launch.newest_version,
        state,
        message,
        last_change_failed,
        parameters,
        expires_at: end(&launch, provision.as_ref()),
        then: expiry.map_or(launch.limits.then, |expiry| expiry.then),
        extendable_until: launch.extendable_until(),
        may_change: launch.require_change(caller).is_ok(),
        machines: provision.iter().flat_map(|provision| &provision.deploy_parameters).map(machine).collect(),
        outputs: provision.map(|provision| provision.outputs.key_value).unwrap_or_default(),
        secrets: launch.summary.reveal,
        cost: launch.cost.map(|cost| cost.0),
        provision_id: launch.provision_id.filter(|_| sees_cloud),
        operation_id: launch.operation_id.filter(|_| sees_cloud),
        object: launch.object,
        name: launch.name,
        offering_id: launch.offering_id,
        offering: launch.offering,
        version: launch.version.unsigned_abs(),
        user_id: launch.user_id,
        username: launch.username,
    })
}

fn state(launch: &LaunchRow, provision: Option<&ProvisionResponse>) -> (LaunchState, Option<String>) {
    use ProvisionStatus as Status;
    let status = provision.map(|provision| provision.health.status);
    let is_stopped = is_stopped(provision);
    // A change that was refused leaves a launch that works, and its message says why.
    let is_whole = launch.deployed_version == Some(launch.version);
    let failure =
        launch.failure.as_deref().or(launch.error.as_ref().map(|_| "its machines could not be stopped or started"));
    let step = match status {
        None => "planning",
        Some(Status::Applying) => "making its machines",
        _ => "installing its software",
    };
    let (state, message) = match (launch.is_busy.then_some(launch.task), status, &launch.failure) {
        (Some(Task::Destroy), ..) | (_, Some(Status::Destroying), _) => (LaunchState::Destroying, None),
        (Some(Task::Launch), ..) => (LaunchState::Launching, Some(step)),
        (Some(Task::Update), ..) => (LaunchState::Changing, Some("updating")),
        (Some(Task::Power), ..) | (_, Some(Status::Applying | Status::Deploying), _) => (LaunchState::Changing, None),
        (_, _, Some(failure)) if !is_whole => (LaunchState::Failed, Some(failure.as_str())),
        (_, None, _) => (LaunchState::Destroying, None),
        (_, Some(Status::Failed | Status::Cancelled | Status::SoftwareFailed), _) => {
            (LaunchState::Failed, failure.or(Some("the last change to it failed")))
        }
        _ if is_stopped && end(launch, provision).is_some_and(|end| end <= Utc::now()) => {
            (LaunchState::Expired, failure)
        }
        _ if is_stopped => (LaunchState::Stopped, failure),
        _ => (LaunchState::Ready, failure),
    };
    (state, message.map(str::to_owned))
}

fn machine(machine: &DeployParameter) -> LaunchMachine {
    let DeployParameter { name, address, port, user, .. } = machine.clone();
    LaunchMachine { name, address, port, user, ssh: ssh_command(machine) }
}

/// People paste this into a shell, so it is made only of plain words.
fn ssh_command(machine: &DeployParameter) -> Option<String> {
    let is_plain =
        |text: &str| !text.starts_with('-') && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c));
    let login = |user: &str, address: &str| (is_plain(user) && is_plain(address)).then(|| format!("{user}@{address}"));
    let mut words = vec!["ssh".to_owned()];
    if let Some(jump) = &machine.jump_host {
        let (plain, port) = (login(&jump.user, &jump.address)?, jump.port);
        words.push(match (jump.address.contains(':'), port) {
            (true, _) => format!("-J '{}@[{}]:{port}'", jump.user, jump.address),
            (false, 22) => format!("-J {plain}"),
            (false, _) => format!("-J {plain}:{port}"),
        });
    }
    words.extend((machine.port != 22).then(|| format!("-p {}", machine.port)));
    words.push(login(machine.user.as_deref()?, machine.address.as_deref()?)?);
    Some(words.join(" "))
}
