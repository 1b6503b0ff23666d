//! Playbooks, deployments and clusters.

use shared_models::internal::{DrainRequest, ForecastRequest};
use shared_models::{
    AnsibleOutput, AnsibleOutputId, Benchmark, BenchmarkId, ClusterService, DeployRequest, DeployResponse,
    DeploymentId, Kubeconfig, Operation, Page, PlannedRun, PlaybookBundle, PlaybookId, PlaybookRepresentation,
    PlaybookRequest, ProvisionId, ServiceScaleRequest, StandingDeployment,
};

use crate::Service::Deployer;
use crate::{Call, Collection};

pub const PLAYBOOKS: Collection<PlaybookId, PlaybookRepresentation> = Collection::new(Deployer, "/v1/playbooks");
pub const DEPLOYMENTS: Collection<DeploymentId, DeployResponse> = Collection::new(Deployer, "/v1/deployments");
pub const ANSIBLE_OUTPUTS: Collection<AnsibleOutputId, AnsibleOutput> =
    Collection::new(Deployer, "/v1/ansible-outputs");
pub const BENCHMARKS: Collection<BenchmarkId, Benchmark> = Collection::new(Deployer, "/v1/benchmarks");

pub fn create_playbook(request: &PlaybookRequest) -> Call<PlaybookRepresentation> {
    Deployer.post(PLAYBOOKS.path, request)
}

pub fn playbook_source(id: PlaybookId) -> Call<PlaybookBundle> {
    Deployer.get(PLAYBOOKS.at(id, "/source"))
}

pub fn deploy(request: &DeployRequest) -> Call<Operation> {
    Deployer.post(DEPLOYMENTS.path, request)
}

/// All of them, in one page.
pub fn standing_deployments(provision: ProvisionId) -> Call<Page<StandingDeployment>> {
    Deployer.get(format!("/v1/provisions/{provision}/software"))
}

pub fn remove_standing_deployment(id: DeploymentId) -> Call<()> {
    Deployer.delete(DEPLOYMENTS.at(id, "/standing"))
}

/// Gives no operation if every machine has what it should.
pub fn update_software(provision: ProvisionId) -> Call<Option<Operation>> {
    Deployer.post(format!("/v1/provisions/{provision}/software"), &())
}

pub fn kubeconfig(cluster: ProvisionId) -> Call<Kubeconfig> {
    Deployer.get(format!("/v1/clusters/{cluster}/kubeconfig"))
}

pub fn services(cluster: ProvisionId) -> Call<Page<ClusterService>> {
    Deployer.get(format!("/v1/clusters/{cluster}/services"))
}

/// `service` goes into the path, so it has to be a checked name.
pub fn scale_service(cluster: ProvisionId, service: &str, request: &ServiceScaleRequest) -> Call<Operation> {
    Deployer.post(format!("/v1/clusters/{cluster}/services/{service}/scale"), request)
}

/// For services only, as are the two below.
pub fn forecast(request: &ForecastRequest) -> Call<Vec<PlannedRun>> {
    Deployer.post("/internal/forecasts", request)
}

/// Gives no operation if no machine has anything to stop.
pub fn drain(provision: ProvisionId, request: &DrainRequest) -> Call<Option<Operation>> {
    Deployer.post(format!("/internal/provisions/{provision}/drain"), request)
}

/// Gives no operation if every machine has its keys and its software.
pub fn settle(provision: ProvisionId) -> Call<Option<Operation>> {
    Deployer.post(format!("/internal/provisions/{provision}/settle"), &serde_json::json!({}))
}
