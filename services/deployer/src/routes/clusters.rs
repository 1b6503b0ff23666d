//! A provision's running cluster.

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use service::{Caller, Core, Json, Path, Problem, Query, Result};
use shared_models::{
    ClusterService, DeployParameter, DeploymentKind, Kubeconfig, Operation, OperationKind, Page, ProvisionId,
    ServiceLogs, ServiceScaleRequest,
};
use utoipa::IntoParams;

use super::deployments::deployable;
use super::{access, machine_problem, start_all};
use crate::cluster::{self, kubernetes, stack, swarm};
use crate::mask::{Capture, Mask};
use crate::ssh::{Fleet, Program};
use crate::store::{self, NewDeployment};
use crate::task::{Action, Task};

const LOG_LIMIT: usize = 1 << 20;

/// A provision's cluster, as a request sees it.
struct Cluster {
    fleet: Fleet,
    managers: Vec<DeployParameter>,
}

impl Cluster {
    async fn open(core: &Core, caller: &Caller, id: ProvisionId, kind: DeploymentKind) -> Result<Self> {
        let fleet = Fleet::new(core.clone(), access(core, caller, id).await?, None);
        let managers = Vec::from_iter(cluster::managers(core, id, kind, fleet.machines()).await?.into_iter().cloned());
        if managers.is_empty() {
            let what = if kind == DeploymentKind::Swarm { "Swarm" } else { "Kubernetes cluster" };
            return Err(Problem::not_found(format!("{} has no {what}", fleet.access.provision.name)));
        }
        Ok(Self { fleet, managers })
    }

    /// The answer of the first manager that can be logged in to.
    async fn query(&self, program: &Program) -> Result<String> {
        let problem = |error| machine_problem(&self.fleet, error);
        let mut failure = None;
        for manager in &self.managers {
            match self.fleet.attempt(manager, None).await {
                Ok(session) => return session.query(program).await.map_err(problem),
                Err(error) => failure = Some(error.context(format!("cannot log in to {}", manager.name))),
            }
        }
        Err(failure.map_or_else(|| Problem::internal("a cluster has no manager"), problem))
    }
}

/// List a Swarm's services, as they run now
#[utoipa::path(get, path = "/v1/clusters/{provisionId}/services", params(("provisionId" = ProvisionId, Path)),
    responses((status = 200, description = "Every service, in one page", body = Page<ClusterService>)))]
pub async fn list_cluster_services(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<Page<ClusterService>>> {
    let cluster = Cluster::open(&core, &caller, id, DeploymentKind::Swarm).await?;
    let status = stack::Status::read(&cluster.query(&stack::inspection(None)).await?);
    let status = status.map_err(|error| machine_problem(&cluster.fleet, error))?;
    Ok(Json(Page { items: status.services(), next: None }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// How many lines of each replica; 200 unless given.
    tail: Option<u16>,
}

/// Read the end of a Swarm service's log
#[utoipa::path(get, path = "/v1/clusters/{provisionId}/services/{service}/logs",
    params(("provisionId" = ProvisionId, Path), ("service" = String, Path), LogQuery),
    responses((status = 200, description = "The log, with known secrets masked", body = ServiceLogs)))]
pub async fn get_service_logs(
    State(core): State<Core>,
    caller: Caller,
    Path((id, service)): Path<(ProvisionId, String)>,
    Query(query): Query<LogQuery>,
) -> Result<Json<ServiceLogs>> {
    let cluster = Cluster::open(&core, &caller, id, DeploymentKind::Swarm).await?;
    service::check_name(&service)?;
    let program = Program::system(include_str!("../cluster/scripts/service-logs.sh"))
        .variable("SERVICE", service)
        .variable("TAIL", query.tail.unwrap_or(200).to_string());
    let mut kept = Capture::new(LOG_LIMIT);
    kept.push(cluster.query(&program).await?.as_bytes());
    let mask = Mask::of(&cluster.fleet.access.secrets);
    // A deployment that failed or was superseded may have left its secrets in the log too.
    for task in store::tasks(&core.db, id, DeploymentKind::Swarm).await? {
        if let Action::Swarm(settings) = core.sealer.open::<Task>(&task)?.action {
            swarm::hide_secrets(&mask, &settings);
        }
    }
    Ok(Json(ServiceLogs { text: kept.text(&mask), truncated: kept.is_truncated() }))
}

/// Scale a Swarm service
///
/// The operation ends when that many replicas run.
#[utoipa::path(post, path = "/v1/clusters/{provisionId}/services/{service}/scale", request_body = ServiceScaleRequest,
    params(("provisionId" = ProvisionId, Path), ("service" = String, Path)),
    responses((status = 202, description = "The operation", body = Operation)))]
pub async fn scale_service(
    State(core): State<Core>,
    caller: Caller,
    Path((id, service)): Path<(ProvisionId, String)>,
    Json(ServiceScaleRequest { replicas }): Json<ServiceScaleRequest>,
) -> Result<Response> {
    let provision = deployable(&core, &caller, id).await?;
    service::check_name(&service)?;
    if cluster::managers(&core, id, DeploymentKind::Swarm, &provision.deploy_parameters).await?.is_empty() {
        return Err(Problem::not_found(format!("{} has no Swarm", provision.name)));
    }
    let deployment = NewDeployment::new(format!("scale-{service}"), Task::new(Action::Scale { service, replicas }));
    start_all(&core, core.db.begin().await?, &caller, OperationKind::Deploy, &provision, &[deployment]).await
}

/// Download a Kubernetes cluster's kubeconfig
///
/// It gives full rights over the cluster, so this is for the owner alone, and is logged.
#[utoipa::path(get, path = "/v1/clusters/{provisionId}/kubeconfig", params(("provisionId" = ProvisionId, Path)),
    responses((status = 200, description = "The kubeconfig", body = Kubeconfig)))]
pub async fn get_kubeconfig(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<Kubeconfig>> {
    let cluster = Cluster::open(&core, &caller, id, DeploymentKind::Kubernetes).await?;
    let provision = &cluster.fleet.access.provision;
    core.reveal(&caller, provision.object.owner, id, &format!("kubeconfig of {}", provision.name)).await?;
    let admin = cluster.query(&Program::system("cat /etc/kubernetes/admin.conf")).await?;
    Ok(Json(Kubeconfig { kubeconfig: kubernetes::for_outside(&admin, &cluster.managers[0]) }))
}
