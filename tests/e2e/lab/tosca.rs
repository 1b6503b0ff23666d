//! What TOSCA and the entities lower to is what real OpenStack accepts.

use serde_json::{Value, json};

use super::Lab;
use crate::harness::{Cli, Runnel, repository};

const NETWORKS_AND_VOLUMES: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    web:
      type: Compute
      capabilities:
        os: {properties: {distribution: debian, version: 12}}
        scalable: {properties: {default_instances: 2}}
        endpoint: {properties: {port: 8443, network_name: PUBLIC}}
      requirements: [{local_storage: data}, {network: inner}]
    db:
      type: Compute
      properties: {floating_ip: false}
      capabilities: {os: {properties: {distribution: debian}}}
    data: {type: BlockStorage, properties: {size: 1 GB}}
    inner: {type: tosca.nodes.network.Network, properties: {cidr: 10.60.0.0/24}}
    db_port: {type: Port, properties: {ip_address: 10.60.0.50}, requirements: [{binding: db}, {link: inner}]}
  policies:
    - spread: {type: runnel.policies.Separate, targets: [web], properties: {strict: false}}
  outputs:
    db: {value: {get_attribute: [db, networks, inner, addresses, 0]}}
    second: {value: {get_attribute: [web, 1, public_address]}}
    device: {value: {get_attribute: [data, device]}}
";

async fn add_cloud(runnel: &Runnel, lab: &Lab, entry: &str) -> Cli {
    let cli = runnel.cli(&runnel.user("ann").await);
    cli.run(&["cloud", "add", "lab", "--from", &lab.clouds_yaml(), "--entry", entry]).await.ok();
    cli
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn the_example_of_every_entity_applies_and_leaves_nothing() {
    let (lab, runnel) = (Lab::take(), Runnel::start().await);
    let cli = add_cloud(&runnel, &lab, "lab-admin").await;
    let file = repository("examples/entities.yaml");
    cli.run(&["apply", "all", file.to_str().unwrap(), "--cloud", "lab", "--param", "cloud=lab", "--yes"]).await.ok();
    let outputs = cli.run(&["outputs", "all", "--json"]).await.json();
    assert_eq!(outputs["store"], "10.40.2.20");
    assert!(outputs["gate"].as_str().unwrap().starts_with("198.18."), "{outputs}");
    cli.run(&["drift", "all"]).await.ok();
    cli.run(&["destroy", "all", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn declared_networks_ports_and_volumes_apply_and_leave_nothing() {
    let (lab, runnel) = (Lab::take(), Runnel::start().await);
    let cli = add_cloud(&runnel, &lab, "lab-demo").await;
    let file = runnel.write("app.yaml", NETWORKS_AND_VOLUMES);
    cli.run(&["apply", "app", &file, "--cloud", "lab", "--yes"]).await.ok();
    let outputs = cli.run(&["outputs", "app", "--json"]).await.json();
    assert_eq!(outputs["db"], "10.60.0.50");
    assert!(outputs["second"].as_str().unwrap().starts_with("198.18."), "{outputs}");
    assert!(outputs["device"].as_str().unwrap().starts_with("/dev/"), "{outputs}");
    assert_eq!(lab.leftovers().iter().filter(|[kind, ..]| kind == "volume").count(), 2);
    cli.run(&["drift", "app"]).await.ok();
    cli.run(&["destroy", "app", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_cluster_in_the_infrastructure_managers_style_comes_up_and_grows() {
    let (lab, runnel) = (Lab::with_guests(), Runnel::start().await);
    let cli = super::deployer::on_the_lab(&runnel, &lab).await;
    cli.run(&["up", "im", repository("tests/fixtures/im/cluster.yaml").to_str().unwrap(), "--param", "workers=1"])
        .await
        .ok();
    cli.run(&["scale", "im", "wn", "2"]).await.ok();

    let on = async |machine: &str, command: &str| cli.run(&["ssh", "im", machine, "--", command]).await.ok();
    let outputs = cli.run(&["outputs", "im", "--json"]).await.json();
    let mut workers = outputs["worker_ips"].as_array().unwrap().clone();
    workers.sort_by_key(ToString::to_string);
    let report: Value = serde_json::from_str(&on("front", "cat /etc/report.json").await).unwrap();
    assert_eq!(json!([report["given"], report["seen"]]), json!([workers, workers]));
    assert_eq!(json!([report["name"], report["title"]]), json!(["head.localdomain", "inner"]));
    assert_eq!(["number", "count", "doubled"].map(|key| report[key].to_string().replace('"', "")), ["0", "2", "8"]);
    assert_eq!(outputs["url"], format!("http://{}/", report["public"].as_str().unwrap()));
    assert_eq!(on("wn-2", "cat /etc/worker; echo; uname -n").await, "vnode-2 False True\nvnode-2\n");
    assert_eq!(on("wn", "grep -c vnode-2 /etc/hosts").await, "1\n");
    cli.run(&["destroy", "im", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}
