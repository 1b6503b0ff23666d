//! DRIP's APIs, called as its clients call them.

mod accounts;
mod client;
mod corpus;
mod faults;
pub mod files;
mod objects;
mod plans;
pub mod sequences;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

pub use self::client::{Drip, V0, V1};
use crate::harness::{Client, Runnel, assert_says};

/// Two components and a connection, as DRIP's editor writes them.
const TOSCA: &str = "\
tosca_definitions_version: tosca_simple_yaml_1_0
topology_template:
  node_templates:
    ingest:
      type: Switch.nodes.Application.Container.Docker.Ingest
      artifacts: {docker_image: {file: 'example/ingest:1'}}
      properties:
        QoS: {response_time: 40ms}
        Environment_variables: {PRICE: $5}
        ports_mapping: {first: {host_port: 8080, container_port: 80}}
    encode:
      type: Switch.nodes.Application.Container.Docker.Encode
      artifacts: {docker_image: {file: 'example/encode:1'}}
      properties: {QoS: {response_time: 40ms}, scaling_mode: multiple}
    feed:
      type: Switch.nodes.Application.Connection
      properties: {source: {component_name: ingest}, target: {component_name: encode}, latency: 5ms}
";

/// A plan of one machine, in revision B's merged form.
pub const ONE_MACHINE: &str = "\
topologies: [{topology: site, cloudProvider: EC2}]
site:
  components: [{name: only, nodeType: t2.small, OStype: Debian 12, role: master}]
";

/// The credentials of the user `demo` of the sandbox or the lab.
pub fn openstack(auth_url: &str, password: &str, site: Value) -> Value {
    let attributes = json!({"authUrl": auth_url, "projectName": "demo", "userDomainName": "Default", "site": site});
    json!({"cloudProviderName": "OpenStack", "accessKeyId": "demo", "secretKey": password, "attributes": attributes})
}

/// A Runnel with a user who has credentials for a sandbox.
struct World {
    ann: Drip,
    /// Ann on Runnel's own API.
    native: Client,
    cloud: String,
    sandbox: Sandbox,
    runnel: Runnel,
}

impl World {
    async fn start() -> Self {
        Self::of(Config::default(), json!({})).await
    }

    async fn with_guests() -> Self {
        Self::of(Config { guests: true, ..Config::default() }, json!({})).await
    }

    async fn of(config: Config, site: Value) -> Self {
        let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(config).unwrap());
        let (native, ann) = (runnel.user("ann").await, Drip::new(&runnel, "ann"));
        let cloud = ann.post("credentials/cloud", openstack(&sandbox.auth_url(), sandbox::PASSWORD, site)).await.id();
        Self { ann, native, cloud, sandbox, runnel }
    }

    /// Stores a template, and gives its id and that of a plan of it.
    async fn plan(&self, tosca: &str) -> (String, String) {
        let template = self.ann.send("tosca/post", tosca).await.id();
        let plan = self.ann.get(&format!("planner/plan/{template}")).await.id();
        (template, plan)
    }

    fn request(&self, plan: &str) -> Value {
        json!({"planID": plan, "cloudCredentialsIDs": [self.cloud]})
    }

    async fn provision(&self, plan: &str) -> String {
        self.ann.post("provisioner/provision", self.request(plan)).await.id()
    }
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap_or_else(|| panic!("no list: {list}")).iter().map(|item| item[field].clone()).collect()
}
