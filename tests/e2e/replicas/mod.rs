//! Many replicas and many users, with the real binary.

mod balancer;
mod fleet;
mod upsets;
mod users;
mod work;

use sandbox::Sandbox;
use serde_json::{Map, Value, json};

use crate::harness::Client;
use crate::provisioner::rig::Cloud;

/// Starts a sandbox, and stores it as one of the user's clouds.
async fn add_cloud(user: &Client, name: &str, config: sandbox::Config) -> Sandbox {
    let cloud = Cloud::simulated(config);
    user.create("/v1/credentials", json!({"name": name, "login": cloud.login("demo")})).await;
    let Cloud::Sandbox(sandbox) = cloud else { panic!("a simulated cloud is a sandbox") };
    *sandbox
}

/// A template of the machines `m1`, `m2` and so on.
fn machines(count: usize) -> String {
    let machine = json!({"type": "tosca.nodes.Compute", "properties": {"image": "debian-12"}});
    let nodes = Map::from_iter((1..=count).map(|number| (format!("m{number}"), machine.clone())));
    json!({"tosca_definitions_version": "tosca_simple_yaml_1_3", "topology_template": {"node_templates": nodes}})
        .to_string()
}

/// Plans so many machines, and returns the plan's id. Its key lets a gateway send the request a second time.
async fn plan(user: &Client, name: &str, cloud: &str, count: usize) -> String {
    let template = json!({"entry": "t.yaml", "files": {"t.yaml": machines(count)}});
    let user = user.with_header("idempotency-key", &uuid::Uuid::new_v4().to_string());
    user.create("/v1/plans", json!({"name": name, "cloud": cloud, "template": template})).await
}

/// Starts to apply so many machines, and returns the operation.
async fn apply(user: &Client, name: &str, cloud: &str, count: usize) -> Value {
    user.post("/v1/provisions", json!({"planId": plan(user, name, cloud, count).await})).await.ok()
}
