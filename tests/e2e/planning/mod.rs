//! The planner's routes, and the operations that span services.

mod clouds;
mod im;
mod im_corpus;
mod plans;
mod prices;
mod problems;
mod rollouts;
mod templates;

use sandbox::Sandbox;
use serde_json::{Value, json};

use crate::harness::{Cli, Client, Runnel, assert_says};

/// A group of machines, one to four, whose size in cores is an input.
const GROUP: &str = "\
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    cores: {type: integer, default: 1}
    count: {type: integer, default: 1}
  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities:
        host: {properties: {num_cpus: {get_input: cores}, mem_size: 1 GiB, disk_size: 10 GiB}}
        os: {properties: {distribution: debian, version: '12'}}
        scalable: {properties: {min_instances: 1, max_instances: 4, default_instances: {get_input: count}}}
";

/// A Runnel with a user who has the cloud `sim`.
struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
    cli: Cli,
}

impl World {
    async fn start() -> Self {
        Self::of(Runnel::start().await, sandbox::Config::default()).await
    }

    async fn of(runnel: Runnel, config: sandbox::Config) -> Self {
        let ann = runnel.user("ann").await;
        let world = Self { cli: runnel.cli(&ann), sandbox: Sandbox::start(config).unwrap(), runnel, ann };
        world.ann.add_cloud("sim", &world.sandbox).await;
        world
    }

    /// Plans a template as the provision `app`, with further fields of the request.
    async fn plan(&self, template: &str, more: Value) -> crate::harness::Reply {
        self.ann.post("/v1/plans", request(template, more)).await
    }

    async fn apply(&self, template: &str, more: Value) -> Value {
        let plan = self.plan(template, more).await.ok();
        self.ann.succeeded(&self.ann.post("/v1/provisions", json!({"planId": plan["id"]})).await.ok()).await;
        plan
    }

    /// The ids of the cloud's servers, in order.
    fn servers(&self) -> Vec<String> {
        let mut ids: Vec<_> = self.sandbox.list("server").into_iter().map(|server| server.id).collect();
        ids.sort();
        ids
    }
}

fn bundle(text: &str) -> Value {
    json!({"entry": "app.yaml", "files": {"app.yaml": text}})
}

fn request(template: &str, more: Value) -> Value {
    let mut request = json!({"name": "app", "template": bundle(template)});
    request.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    request
}

/// One field of each of a plan's machines.
fn each(plan: &Value, field: &str) -> Vec<Value> {
    plan["machines"].as_array().unwrap().iter().map(|machine| machine[field].clone()).collect()
}
