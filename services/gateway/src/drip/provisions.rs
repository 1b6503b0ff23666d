//! `/provisioner`.

use client::planner::PLANS;
use client::provisioner::{self, PROVISIONS};
use client::{Client, gateway};
use drip::credentials::OPENSTACK;
use drip::plan::Plan;
use drip::v1;
use service::{Access, Json, Path, Problem, Result};
use shared_models::{
    CloudCredentials, KeyPair, KeyPairId, ProvisionRequest, ProvisionResponse, RegisteredMachine, RegistrationRequest,
    ScaleRequest, ScriptId,
};
use uuid::Uuid;

use super::actions::Action;
use super::api::Api;
use super::credentials::{self, Credential};
use super::plans::{self, Stored};
use super::session::Session;
use super::{is_generated, new_name, parse_id, required};

pub fn add(api: &mut Api) {
    api.post("provisioner/provision", "Provision a plan", create).takes::<v1::ProvisionRequest>();
    api.get("provisioner/{id}", "Read a provision", read).gives::<v1::ProvisionResponse>();
    api.get("provisioner/sample", "Show a sample request", sample).gives::<v1::ProvisionRequest>();
    api.get("provisioner/providers", "List the providers that are driven", async || Json([OPENSTACK])).gives_strings();
    api.post("provisioner/post/provision", "Register existing machines", register).takes::<v1::ProvisionResponse>();
    api.post("provisioner/scale", "Set the number of copies of a topology", scale).takes::<v1::ScaleRequest>();
}

pub async fn get(session: &Session, id: Uuid) -> Result<ProvisionResponse> {
    session.call(PROVISIONS.get(id.into())).await
}

/// Provisions a plan and waits for that. A plan has one provision, so a repeat joins or completes the first.
pub async fn apply(
    session: &Session,
    plan: &Stored,
    clouds: &[CloudCredentials],
    keys: Vec<KeyPairId>,
    script_id: Option<ScriptId>,
) -> Result<Uuid> {
    // An empty list would take an earlier call's keys off the machines.
    let key_pair_ids = (!keys.is_empty()).then_some(keys);
    let plan_id = Some(plan.for_clouds(session, clouds).await?);
    let request = ProvisionRequest { plan_id, script_id, key_pair_ids, ..ProvisionRequest::default() };
    session.run(provisioner::apply(&request)).await
}

/// The plan, the credentials and the key pairs that a request names.
async fn references(
    session: &Session,
    request: &v1::ProvisionRequest,
) -> Result<(Stored, Vec<Credential>, Vec<KeyPair>)> {
    let plan = required(request.plan_id.as_ref(), "planID")?;
    let ids = required(request.cloud_credentials_ids.as_ref().filter(|ids| !ids.is_empty()), "cloudCredentialsIDs")?;
    let plan = Stored::find(session, parse_id(plan, "plan")?, Access::Act).await?;
    let mut named = Vec::new();
    for id in ids {
        let credential = credentials::find(session, parse_id(id, "credential")?).await?;
        session.caller.require(credential.owner(), Access::Act)?;
        named.push(credential);
    }
    let keys = [&request.deployer_key_pair_ids, &request.user_key_pair_ids, &request.key_pair_ids];
    let keys = keys.map(|ids| ids.clone().unwrap_or_default()).concat();
    Ok((plan, named, credentials::key_pairs(session, keys).await?))
}

async fn create(session: Session, Json(request): Json<v1::ProvisionRequest>) -> Result<String> {
    let (plan, named, keys) = references(&session, &request).await?;
    let (mut clouds, mut refusals) = (Vec::new(), Vec::new());
    for credential in named {
        match credential.driven() {
            Ok(cloud) => clouds.push(cloud),
            Err(refusal) => refusals.push(refusal),
        }
    }
    if clouds.is_empty() {
        return Err(refusals.swap_remove(0));
    }
    refusals.iter().for_each(|refusal| session.warn(refusal));
    let script = request.script_id.map(|id| parse_id(&id, "script")).transpose()?;
    let keys = keys.iter().map(|key| key.object.id).collect();
    Ok(apply(&session, &plan, &clouds, keys, script).await?.to_string())
}

/// A provision's plan with its machines filled in, and the id that DRIP's clients know that plan by.
pub async fn documents(session: &Session, provision: &ProvisionResponse) -> Result<(Plan, Option<Uuid>)> {
    // Registered machines have a plan's name with a suffix.
    let (owner, name) = (provision.object.owner, provision.name.split('.').next().unwrap_or_default());
    let action = Action::named(session, owner, name).await?;
    let id = match &action {
        Some(action) => Some(action.id),
        None if is_generated(name) => session.named(PLANS.of_any_kind(), owner, name).await?.first().copied(),
        None => provision.plan_id.map(Uuid::from),
    };
    let Some(current) = provision.plan_id else {
        return Ok((Plan::of_registered(provision).provisioned(provision, &[]), id));
    };
    let current = session.call(PLANS.get(current)).await?;
    let plan = match action {
        Some(action) => action.plan(session).await?,
        None => plans::describe(session, &current).await?,
    };
    Ok((plan.provisioned(provision, &current.summary.machines), id))
}

async fn read(session: Session, Path(id): Path<String>) -> Result<Json<v1::ProvisionResponse>> {
    let provision = get(&session, parse_id(&id, "provision")?).await?;
    let (plan, plan_id) = documents(&session, &provision).await?;
    let domain = match provision.cloud_id {
        Some(cloud) => plans::domain(&session, cloud).await?,
        None => None,
    };
    let keys = Some(Vec::from_iter(provision.key_pair_ids.iter().map(ToString::to_string)));
    let request = v1::ProvisionRequest {
        object: session.owned(&provision.object).await?,
        key_value: Some(plan.key_value()),
        plan_id: plan_id.map(|id| id.to_string()),
        cloud_credentials_ids: Some(provision.cloud_id.iter().map(ToString::to_string).collect()),
        key_pair_ids: keys.clone(),
        user_key_pair_ids: keys,
        deployer_key_pair_ids: Some(Vec::new()),
        script_id: provision.script_id.map(|id| id.to_string()),
    };
    let masters = v1::masters(provision.deploy_parameters.iter().map(|machine| machine.role.as_deref()));
    let machines =
        provision.deploy_parameters.into_iter().zip(masters).map(|(machine, is_master)| v1::DeployParameter {
            ip: machine.address,
            published_ip: None,
            port: Some(machine.port),
            user: machine.user,
            role: Some(v1::role_name(is_master).to_owned()),
            cloud_certificate_name: domain.clone(),
        });
    Ok(Json(v1::ProvisionResponse {
        request,
        deploy_parameters: Some(machines.collect()),
        cloud_key_pair_ids: Some(Vec::new()),
    }))
}

async fn sample() -> Json<v1::ProvisionRequest> {
    Json(v1::ProvisionRequest {
        plan_id: Some("PLAN ID".to_owned()),
        cloud_credentials_ids: Some(vec!["CREDENTIALS ID".to_owned()]),
        key_pair_ids: Some(vec!["KEY PAIR ID".to_owned()]),
        ..v1::ProvisionRequest::default()
    })
}

/// The machine in Runnel's shape. Its key is the one for its `cloudCertificateName`, or else the first.
fn registered(number: usize, machine: v1::DeployParameter, keys: &[KeyPair]) -> Result<RegisteredMachine> {
    let field = |name: &str| format!("deployParameters[{number}].{name}");
    let mut keys = keys.iter().filter(|key| key.has_private_key);
    let region = machine.cloud_certificate_name.as_deref();
    let key = keys.clone().find(|key| region.is_some() && v1::KeyPair::domain(key) == region).or_else(|| keys.next());
    let no_key =
        "no private key logs in to the machines; name one in `deployerKeyPairIDs`, or among the credentials' keys";
    Ok(RegisteredMachine {
        name: format!("machine-{}", number + 1),
        address: required(machine.ip.or(machine.published_ip), &field("ip"))?,
        port: machine.port,
        user: required(machine.user, &field("user"))?,
        role: machine.role.as_deref().map(v1::native_role),
        key_pair: key.ok_or_else(|| Problem::bad_request(no_key))?.name.clone(),
    })
}

async fn register(session: Session, Json(given): Json<v1::ProvisionResponse>) -> Result<String> {
    let machines = required(given.deploy_parameters.filter(|all| !all.is_empty()), "deployParameters")?;
    let (plan, named, mut keys) = references(&session, &given.request).await?;
    keys.extend(credentials::key_pairs(&session, given.cloud_key_pair_ids.unwrap_or_default()).await?);
    for credential in named {
        keys.extend(credential.login_keys(&session).await?);
    }
    if given.request.script_id.is_some() {
        session.warn("`scriptID` is not run on machines that exist already");
    }
    let machines = machines.into_iter().enumerate().map(|(number, machine)| registered(number, machine, &keys));
    let name = if is_generated(plan.name()) { format!("{}.{}", plan.name(), new_name()) } else { new_name() };
    let request = RegistrationRequest { name, machines: machines.collect::<Result<_>>()? };
    Ok(session.call(provisioner::register(&request)).await?.object.id.to_string())
}

/// The id, the name and the number that a request to scale must have.
pub fn scaling(request: v1::ScaleRequest, noun: &str) -> Result<(Uuid, String, u32)> {
    let size = request
        .instances()
        .ok_or_else(|| Problem::bad_request("`numOfInstances` must be a whole number, 0 or more"))?;
    let name = required(request.scale_target_name, "scaleTargetName")?;
    Ok((parse_id(&required(request.scale_target_id, "scaleTargetID")?, noun)?, name, size))
}

async fn scale(session: Session, Json(request): Json<v1::ScaleRequest>) -> Result<String> {
    let (id, topology, size) = scaling(request, "provision")?;
    let provision = get(&session, id).await?;
    session.caller.require(provision.object.owner, Access::Act)?;
    let groups = match Action::named(&session, provision.object.owner, &provision.name).await? {
        Some(action) => action.plan(&session).await?.groups(&topology).map_err(Problem::bad_request)?,
        None => vec![topology],
    };
    for group in groups {
        session.run(gateway::scale(&ScaleRequest::new(id.into(), group, size))).await?;
    }
    Ok(id.to_string())
}
