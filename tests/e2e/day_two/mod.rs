//! Living with a provision: power, timers, replacing and moving, kept parameters, and outputs that others read.

mod kills;
mod outputs;
mod parameters;
mod power;
mod surgery;
mod timers;

use sandbox::{Config, Item, Sandbox};
use serde_json::Value;

use crate::harness::{Cli, Client, Ran, Runnel, assert_says, text};

/// A login node with a retained volume, and three workers.
pub const CLUSTER: &str = "heat_template_version: 2018-08-31
parameters:
  flavor: {type: string, default: m1.small}
resources:
  lan: {type: OS::Neutron::Net}
  range: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, cidr: 10.140.0.0/24}}
  home: {type: OS::Cinder::Volume, deletion_policy: Retain, properties: {size: 1}}
  login:
    type: OS::Nova::Server
    properties: {image: debian-12, flavor: {get_param: flavor}, networks: [{subnet: {get_resource: range}}]}
  plug:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: login}, volume_id: {get_resource: home}}
  workers:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      resource_def:
        type: OS::Nova::Server
        properties: {image: debian-12, flavor: m1.small, networks: [{subnet: {get_resource: range}}]}
";

/// The same in TOSCA.
pub const TOSCA_CLUSTER: &str = "tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    home: {type: tosca.nodes.BlockStorage, properties: {size: 1 GiB}}
    login:
      type: tosca.nodes.Compute
      capabilities: {os: {properties: {distribution: debian, version: 12}}}
      requirements:
        - local_storage: {node: home, relationship: {type: tosca.relationships.AttachesTo}}
    worker:
      type: tosca.nodes.Compute
      capabilities:
        os: {properties: {distribution: debian, version: 12}}
        scalable: {properties: {min_instances: 0, max_instances: 9, default_instances: 3}}
";

/// Ann, who has the sandbox as her cloud.
struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
    cli: Cli,
}

impl World {
    async fn new() -> Self {
        Self::on(Runnel::start().await).await
    }

    async fn on(runnel: Runnel) -> Self {
        let sandbox = Sandbox::start(Config::default()).unwrap();
        let ann = runnel.user("ann").await;
        ann.add_cloud("sim", &sandbox).await;
        Self { cli: runnel.cli(&ann), runnel, sandbox, ann }
    }

    /// With this template as `app.yaml`, applied as `p`.
    async fn with(template: &str) -> Self {
        let world = Self::new().await;
        world.apply(template).await;
        world
    }

    async fn apply(&self, template: &str) {
        self.runnel.write("app.yaml", template);
        self.run("apply p app.yaml --yes").await.ok();
    }

    async fn run(&self, command: &str) -> Ran {
        self.cli.run(&Vec::from_iter(command.split(' '))).await
    }

    async fn show(&self, name: &str) -> Value {
        self.run(&format!("show {name} --json")).await.json()
    }

    /// The cloud's id for a resource of `p`.
    async fn id(&self, path: &str) -> String {
        let shown = self.show("p").await;
        let found = shown["resources"].as_array().unwrap().iter().find(|resource| resource["path"] == path);
        text(found.unwrap_or_else(|| panic!("no {path} in {shown:#}")), "resourceId")
    }

    fn item(&self, id: &str) -> Item {
        self.sandbox.inventory().into_iter().find(|item| item.id == id).expect("the cloud has it")
    }

    /// The cloud's servers as `name STATUS`, by name.
    fn servers(&self) -> Vec<String> {
        let line = |server: Item| format!("{} {}", server.name, text(&server.json, "status"));
        let mut lines = Vec::from_iter(self.sandbox.list("server").into_iter().map(line));
        lines.sort();
        lines
    }

    fn count(&self, status: &str) -> usize {
        self.sandbox.list("server").iter().filter(|server| server.json["status"] == status).count()
    }
}
