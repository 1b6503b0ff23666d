//! `/deployer`.

use client::deployer::{self, DEPLOYMENTS};
use client::{Client, provisioner};
use drip::v1::{self, Key, KeyType};
use drip::yaml;
use serde::Deserialize;
use serde_json::json;
use service::{Access, Json, Path, Problem, Query, Result};
use shared_models::{
    ClusterService, DeployRequest, DeployResponse, DeploymentKind, KubernetesRun, OperationState, PlaybookRun,
    ProvisionId, ServiceScaleRequest, SwarmRun,
};
use uuid::Uuid;

use super::api::Api;
use super::session::{Scope, Session};
use super::{compute, documents, outputs, parse_id, provisions, required};

pub fn add(api: &mut Api) {
    api.post("deployer/deploy", "Run a playbook, or form a cluster", create).takes::<v1::DeployRequest>();
    api.get("deployer/{id}", "Read a deployment; its owner also gets the cluster's credential", read)
        .gives::<v1::DeployResponse>();
    api.get("deployer/sample", "Show a sample request", sample).gives::<v1::DeployRequest>();
    api.post("deployer/scale", "Set the number of replicas of a Swarm's service", scale).takes::<v1::ScaleRequest>();
    api.get("deployer/{id}/service_names", "List a Swarm deployment's services", service_names).gives_strings();
    api.get("deployer/{id}/container_status", "Read a deployment with one service's state", container_status)
        .query("service_name", "The service's name in the Compose file.")
        .gives::<v1::DeployResponse>();
}

/// The deployments that a user asked for, without those that Runnel makes as steps of other work.
pub async fn ids(session: &Session, scope: Scope) -> Result<Vec<Uuid>> {
    let is_step = |deployment: &DeployResponse| match deployment.kind {
        _ if deployment.origin_id.is_some() => true,
        DeploymentKind::Drain => true,
        DeploymentKind::Script => ["authorized-keys", "provision-script"].contains(&deployment.name.as_str()),
        DeploymentKind::Swarm => !deployment.standing && deployment.name.starts_with("scale-"),
        _ => false,
    };
    let all = session.list(DEPLOYMENTS.list(), scope).await?;
    Ok(all.iter().filter(|deployment| !is_step(deployment)).map(|deployment| deployment.object.id.into()).collect())
}

/// The text of a configuration for a cluster. Revision A's clients send a playbook here, which it never used.
async fn workload(session: &Session, id: Option<Uuid>) -> Result<Option<String>> {
    let Some(id) = id else { return Ok(None) };
    let text = documents::configuration(session, id).await?;
    let (document, text) = compute(move || Ok((yaml::to_json("the configuration", &text)?, text))).await?;
    let is_playbook = document["---"].is_array();
    if is_playbook {
        session.warn("the configuration is a playbook, which only the `managerType` ansible runs");
    }
    Ok((!is_playbook).then_some(text))
}

/// Deploys and waits for that. As in DRIP, a cluster with no configuration starts no containers.
pub async fn deploy(
    session: &Session,
    provision: ProvisionId,
    manager: &str,
    configuration: Option<Uuid>,
) -> Result<Uuid> {
    // A Swarm's stack is named after its deployment, and revision B names it after its configuration.
    let mut request = DeployRequest { name: configuration.map(|id| id.to_string()), ..DeployRequest::new(provision) };
    match manager.trim().to_lowercase().as_str() {
        "ansible" => {
            let playbook_id = Some(required(configuration, "configurationID")?.into());
            request.playbook = Some(PlaybookRun { playbook_id, become_root: true, ..PlaybookRun::default() });
            request.name = None;
        }
        "swarm" => {
            let compose = workload(session, configuration).await?;
            request.swarm = Some(SwarmRun { cluster_only: compose.is_none(), compose, ..SwarmRun::default() });
        }
        "kubernetes" => {
            let manifest = workload(session, configuration).await?;
            request.kubernetes =
                Some(KubernetesRun { cluster_only: manifest.is_none(), manifest, ..KubernetesRun::default() });
        }
        _ => return Err(Problem::bad_request("`managerType` must be ansible, swarm or kubernetes")),
    }
    let id = session.run(deployer::deploy(&request)).await?;
    get(session, id).await?.warnings.iter().for_each(|warning| session.warn(warning));
    Ok(id)
}

async fn create(session: Session, Json(request): Json<v1::DeployRequest>) -> Result<String> {
    let (manager, provision) =
        (required(request.manager_type, "managerType")?, required(request.provision_id, "provisionID")?);
    let configuration = request.configuration_id.filter(|id| !id.is_empty());
    let configuration = configuration.map(|id| parse_id(&id, "configuration")).transpose()?;
    Ok(deploy(&session, parse_id(&provision, "provision")?, &manager, configuration).await?.to_string())
}

pub async fn get(session: &Session, id: Uuid) -> Result<DeployResponse> {
    session.call(DEPLOYMENTS.get(id.into())).await
}

/// What opens the cluster that a deployment formed: the master's SSH key for a Swarm, and `admin.conf` for
/// Kubernetes. The service that has it gives it to the owner alone, and records the read.
pub async fn cluster_credential(session: &Session, deployment: &DeployResponse) -> Result<Option<String>> {
    let id = deployment.provision_id;
    match deployment.kind {
        _ if deployment.state != OperationState::Succeeded => Ok(None),
        DeploymentKind::Kubernetes => Ok(Some(session.call(deployer::kubeconfig(id)).await?.kubeconfig)),
        DeploymentKind::Swarm => {
            let machines = provisions::get(session, id.into()).await?.deploy_parameters;
            let masters = v1::masters(machines.iter().map(|machine| machine.role.as_deref()));
            let Some(master) = masters.iter().position(|is_master| *is_master) else { return Ok(None) };
            Ok(Some(session.call(provisioner::login_keys(id, &machines[master].name)).await?.private_key))
        }
        _ => Ok(None),
    }
}

/// The services of a deployment's stack as they run now, each with its name in the Compose file.
async fn services(session: &Session, deployment: &DeployResponse) -> Result<Vec<(String, ClusterService)>> {
    let stack = match deployment.kind {
        DeploymentKind::Swarm => format!("{}_", deployment.name.replace('.', "-")),
        DeploymentKind::Lifecycle => "template_".to_owned(),
        _ => return Err(Problem::bad_request("this deployment is not to a Swarm, so it has no services")),
    };
    let all = session.call(deployer::services(deployment.provision_id)).await?;
    let own = |service: ClusterService| Some((service.name.strip_prefix(&stack)?.to_owned(), service));
    Ok(all.items.into_iter().filter_map(own).collect())
}

/// One of them, by its name in the Compose file or in the Swarm.
async fn service(session: &Session, deployment: &DeployResponse, name: &str) -> Result<ClusterService> {
    let (names, mut all): (Vec<_>, Vec<_>) = services(session, deployment).await?.into_iter().unzip();
    let position = names.iter().zip(&all).position(|(short, service)| short == name || service.name == name);
    let unknown =
        || Problem::not_found(format!("the deployment has no service `{name}`; it has: {}", names.join(", ")));
    Ok(all.swap_remove(position.ok_or_else(unknown)?))
}

/// A deployment in DRIP's shape, with these services and no credential.
async fn describe(
    session: &Session,
    deployment: DeployResponse,
    services: Option<Vec<ClusterService>>,
) -> Result<v1::DeployResponse> {
    let is_playbook = deployment.kind == DeploymentKind::Playbook;
    let manager = if is_playbook { json!("ansible") } else { json!(deployment.kind) };
    let configuration = deployment.playbook_id.map(Uuid::from).or(deployment.name.parse().ok());
    let request = v1::DeployRequest {
        object: session.owned(&deployment.object).await?,
        provision_id: Some(deployment.provision_id.to_string()),
        manager_type: manager.as_str().map(str::to_owned),
        configuration_id: configuration.map(|id| id.to_string()),
    };
    let outputs = outputs::of_deployment(session, deployment.object.id).await?;
    Ok(v1::DeployResponse {
        request,
        ansible_output_list: Some(outputs).filter(|outputs| is_playbook || !outputs.is_empty()),
        manager_info: services.map(|services| json!({"services_info": services})),
        error: deployment.error,
        ..v1::DeployResponse::default()
    })
}

async fn read(session: Session, Path(id): Path<String>) -> Result<Json<v1::DeployResponse>> {
    let deployment = get(&session, parse_id(&id, "deployment")?).await?;
    let (mut credential, mut running) = (None, None);
    if session.acts_for(deployment.object.owner) {
        match cluster_credential(&session, &deployment).await {
            Ok(read) => credential = read,
            Err(problem) => session.warn(format!("the cluster's credential could not be read: {problem}")),
        }
        if credential.is_some() && deployment.kind == DeploymentKind::Swarm {
            // A cluster that does not answer is when its key is needed most.
            match services(&session, &deployment).await {
                Ok(services) => running = Some(services.into_iter().map(|(_, service)| service).collect()),
                Err(problem) => session.warn(format!("the Swarm's services could not be read: {problem}")),
            }
        }
    }
    let key_pair = credential.map(|text| v1::KeyPair {
        private_key: Some(Key::new(KeyType::Private, text, None)),
        ..v1::KeyPair::default()
    });
    Ok(Json(v1::DeployResponse { key_pair, ..describe(&session, deployment, running).await? }))
}

async fn sample() -> Json<v1::DeployRequest> {
    Json(v1::DeployRequest {
        provision_id: Some("PROVISION ID".to_owned()),
        manager_type: Some("ansible".to_owned()),
        configuration_id: Some("CONFIGURATION ID".to_owned()),
        ..v1::DeployRequest::default()
    })
}

/// A deployment whose machines the user may log in to.
async fn to_use(session: &Session, id: Uuid) -> Result<DeployResponse> {
    let deployment = get(session, id).await?;
    session.caller.require(deployment.object.owner, Access::Act).map(|()| deployment)
}

async fn scale(session: Session, Json(request): Json<v1::ScaleRequest>) -> Result<String> {
    let (id, name, replicas) = provisions::scaling(request, "deployment")?;
    let deployment = to_use(&session, id).await?;
    let service = service(&session, &deployment, &name).await?.name;
    // The name has come from one of the user's machines, and goes into a path.
    service::check_name(&service)?;
    session.run(deployer::scale_service(deployment.provision_id, &service, &ServiceScaleRequest { replicas })).await?;
    Ok(id.to_string())
}

async fn service_names(session: Session, Path(id): Path<String>) -> Result<Json<Vec<String>>> {
    let deployment = to_use(&session, parse_id(&id, "deployment")?).await?;
    Ok(Json(services(&session, &deployment).await?.into_iter().map(|(name, _)| name).collect()))
}

#[derive(Deserialize)]
struct ServiceQuery {
    service_name: String,
}

async fn container_status(
    session: Session,
    Path(id): Path<String>,
    Query(query): Query<ServiceQuery>,
) -> Result<Json<v1::DeployResponse>> {
    let deployment = to_use(&session, parse_id(&id, "deployment")?).await?;
    let service = service(&session, &deployment, &query.service_name).await?;
    describe(&session, deployment, Some(vec![service])).await.map(Json)
}
