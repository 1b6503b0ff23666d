//! The types and commands that the public templates leave out.

use sandbox::{Config, Sandbox};
use serde_json::json;

use super::Project;
use super::corpus::signal_for_ever;
use crate::harness::{Runnel, repository};

async fn start() -> (Sandbox, Project) {
    let sandbox = Sandbox::start(Config::default()).unwrap();
    let project = Project::new(Runnel::start().await, &sandbox.clouds_yaml(), "sandbox").await;
    (sandbox, project)
}

#[tokio::test]
async fn a_vpc_with_a_scaling_group_is_made_rolled_and_destroyed() {
    let (sandbox, project) = start().await;
    let file = project.runnel.write("vpc.template", include_str!("vpc.template"));
    let outputs = project.apply("vpc", &file, &json!({}), "demo").await.unwrap();
    assert_eq!(outputs["Door"], "10.9.0.7");
    assert_eq!(outputs["Workers"].as_str().unwrap().matches("10.9.1.").count(), 2);
    assert_eq!(sandbox.list("floating_ip")[0].json["fixed_ip_address"], "10.9.0.7");

    sandbox.clear_calls();
    project.apply("vpc", &file, &json!({}), "demo").await.unwrap();
    assert_eq!(sandbox.writes().len(), 0);

    project.apply("vpc", &file, &json!({"Flavor": "m1.small"}), "demo").await.unwrap();
    let resized =
        sandbox.list("server").into_iter().filter(|server| server.json["flavor"]["original_name"] == "m1.small");
    assert_eq!(resized.count(), 2);
    project.destroy("vpc").await;
    assert_eq!(sandbox.inventory(), []);
}

#[tokio::test]
async fn attributes_have_heats_forms() {
    let (sandbox, mut project) = start().await;
    project.furnish().await;
    let template = "
heat_template_version: wallaby
resources:
  port: {type: OS::Neutron::Port, properties: {network: private}}
  handle: {type: OS::Heat::WaitConditionHandle}
  ready: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: handle}, timeout: 600}}
  spread: {type: OS::Nova::ServerGroup, properties: {policies: [soft-anti-affinity]}}
  disk: {type: OS::Cinder::Volume, properties: {size: 2, name: data}}
  web:
    type: OS::Nova::Server
    properties:
      name: web
      flavor: m1.small
      networks: [{port: {get_resource: port}}]
      scheduler_hints: {group: {get_resource: spread}}
      block_device_mapping_v2: [{image: debian-12, volume_size: 5, delete_on_termination: true}]
      user_data: {get_attr: [handle, curl_cli]}
outputs:
  range: {value: {get_attr: [port, subnets, 0, cidr]}}
  network: {value: {get_attr: [port, network, name]}}
  addresses: {value: [{get_attr: [web, networks, private, 0]}, {get_attr: [web, addresses, private, 0, addr]}, {get_attr: [web, first_address]}]}
  address: {value: {get_attr: [port, fixed_ips, 0, ip_address]}}
  plain: {value: [{get_attr: [web, name]}, {get_attr: [disk, size]}, {get_attr: [disk, display_name]}]}
  data: {value: {get_attr: [ready, data]}}
";
    let (file, parameters) = (project.runnel.write("forms.yaml", template), json!({}));
    let outputs = tokio::select! {
        outputs = project.apply("forms", &file, &parameters, "demo") => outputs.unwrap(),
        never = signal_for_ever(&sandbox, &project.runnel.url) => never,
    };
    assert_eq!((&outputs["range"], &outputs["network"]), (&json!("192.168.77.0/24"), &json!("private")));
    assert_eq!(outputs["addresses"], json!(vec![&outputs["address"]; 3]));
    assert_eq!(outputs["plain"], json!(["web", "2", "data"]));
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(outputs["data"].as_str().unwrap()).unwrap(),
        json!({"guest": "ready"})
    );
    project.destroy("forms").await;
    assert_eq!(sandbox.list("volume"), []);
}

#[tokio::test]
async fn a_converted_template_validates_and_what_cannot_be_converted_is_named() {
    let runnel = Runnel::start().await;
    let cli = runnel.cli(&runnel.admin);
    let hot = runnel.write("hot.yaml", include_str!("surroundings.yaml"));
    let converted = runnel.write("cfn.json", cli.run(&["convert", &hot]).await.ok());
    assert_eq!(cli.run(&["validate", &converted, "--json"]).await.json()["resources"].as_array().unwrap().len(), 5);
    let refusal = cli.run(&["convert", &runnel.write("vpc.template", include_str!("vpc.template"))]).await.failed(1);
    assert!(refusal.contains("`Fn::GetAZs` has no counterpart in HOT"), "{refusal}");
}

#[tokio::test]
async fn the_example_is_applied_and_scaled() {
    let (sandbox, project) = start().await;
    let file = repository("examples/heat/template.yaml");
    project.apply("web", file.to_str().unwrap(), &json!({}), "demo").await.unwrap();
    project.cli.run(&["scale", "web", "servers", "3"]).await.ok();
    let outputs = project.cli.run(&["outputs", "web", "--json"]).await.json();
    assert_eq!(outputs["addresses"].as_array().unwrap().iter().filter(|address| address.is_string()).count(), 3);
    let mut names: Vec<_> = sandbox.list("server").into_iter().map(|server| server.name).collect();
    names.sort();
    assert_eq!(names, ["web-0", "web-1", "web-2"]);
}

#[tokio::test]
async fn a_user_gets_its_roles_and_a_service_its_endpoint() {
    let (sandbox, project) = start().await;
    let template = "
heat_template_version: wallaby
resources:
  project: {type: OS::Keystone::Project}
  role: {type: OS::Keystone::Role, properties: {name: auditor}}
  user:
    type: OS::Keystone::User
    properties: {name: bo, roles: [{role: {get_resource: role}, project: {get_resource: project}}]}
  grant:
    type: OS::Keystone::UserRoleAssignment
    properties: {user: {get_resource: user}, roles: [{role: member, domain: default}]}
  service: {type: OS::Keystone::Service, properties: {type: ledger}}
  endpoint:
    type: OS::Keystone::Endpoint
    properties: {service: {get_resource: service}, interface: public, url: 'http://ledger.invalid'}
";
    project.apply("people", &project.runnel.write("people.yaml", template), &json!({}), "admin").await.unwrap();
    assert_eq!((sandbox.list("role_assignment").len(), sandbox.list("endpoint").len()), (2, 1));
    project.destroy("people").await;
    assert_eq!(sandbox.inventory(), []);
}
