//! TOSCA's load balancer and DNS names.

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use super::on_sandbox;

const SHOP: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities:
        scalable: {properties: {min_instances: 1, max_instances: 4, default_instances: 2}}
    server:
      type: tosca.nodes.WebServer
      capabilities: {data_endpoint: {properties: {port: 8080}}}
      requirements: [{host: web}]
    front:
      type: tosca.nodes.LoadBalancer
      properties: {algorithm: least_connections}
      capabilities: {client: {properties: {protocol: http, dns_name: www.example.org}}}
      requirements: [{application: {node: server, capability: data_endpoint}}]
  outputs:
    address: {value: {get_attribute: [front, client, ip_address]}}
";

fn fields(sandbox: &Sandbox, kind: &str, names: &[&str]) -> Value {
    sandbox.list(kind).iter().map(|it| names.iter().map(|name| it.json[name].clone()).collect::<Value>()).collect()
}

/// Applies, scales and destroys, and gives the address that clients use and the range that may reach the members.
async fn life(site_network: bool) -> (Value, Value) {
    let (sandbox, mut project) = on_sandbox(Config::default()).await;
    if site_network {
        project.furnish().await;
        project.cli.run(&["cloud", "set", "demo", "--network", "private"]).await.ok();
    }
    let printed = project.apply_text("shop", SHOP, json!({})).await.unwrap_err();
    assert!(printed.contains("example.org."), "{printed}");
    sandbox.call("demo", "POST", "/dns/v2/zones", json!({"name": "example.org.", "email": "dns@example.org"})).unwrap();

    let address = project.apply_text("shop", SHOP, json!({})).await.unwrap()["address"].take();
    assert_eq!(fields(&sandbox, "listener", &["protocol", "protocol_port"]), json!([["HTTP", 80]]));
    assert_eq!(fields(&sandbox, "pool", &["lb_algorithm"]), json!([["LEAST_CONNECTIONS"]]));
    assert_eq!(fields(&sandbox, "record_set", &["name", "records"]), json!([["www.example.org.", [address]]]));
    assert_eq!(fields(&sandbox, "pool_member", &["protocol_port"]), json!([[8080], [8080]]));
    let rules = sandbox.list("security_group_rule");
    let range = rules.iter().find(|it| it.json["port_range_min"] == 8080).unwrap().json["remote_ip_prefix"].clone();
    for size in [4, 1] {
        project.cli.run(&["scale", "shop", "web", &size.to_string(), "--yes", "--allow-data-loss"]).await.ok();
        assert_eq!(sandbox.list("pool_member").len(), size);
    }
    project.destroy("shop").await;
    assert_eq!([sandbox.list("load_balancer"), sandbox.list("record_set")].concat(), []);
    (address, range)
}

#[tokio::test]
async fn a_balancer_with_a_name_follows_a_scalable_node() {
    let (address, range) = life(false).await;
    assert!(address.as_str().unwrap().starts_with("198.18."), "{address}");
    assert_eq!(range, "10.77.0.0/22");
}

#[tokio::test]
async fn on_the_sites_network_a_balancer_needs_no_floating_address() {
    let (address, range) = life(true).await;
    assert!(address.as_str().unwrap().starts_with("192.168.77."), "{address}");
    assert_eq!(range, "192.168.77.0/24");
}
