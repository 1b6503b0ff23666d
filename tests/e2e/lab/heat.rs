//! Heat's templates on real OpenStack, beside real Heat.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use openstack::Api;
use serde_json::{Value, json};
use service::ServiceName;
use template::Bundle;
use tokio::net::{TcpListener, TcpStream};

use super::Lab;
use crate::harness::{Client, Runnel, corpus, eventually, repository};
use crate::heat::{Project, gather};

/// Where guests reach this machine.
const HOST: &str = "198.18.255.254";

async fn project(lab: &Lab, runnel: Runnel) -> Project {
    Project::new(runnel, &std::fs::read_to_string(lab.clouds_yaml()).unwrap(), "lab").await
}

/// A public template, given the lab's image: its files, the path of a copy, and its parameters.
fn adapted(project: &Project, folder: &Path, file: &str) -> (Bundle, String, Value) {
    let (mut bundle, reading) = gather(&folder.join(file));
    for (name, content) in &mut bundle.files {
        *content = String::from_utf8_lossy(content).replace("F17-x86_64-cfntools", "debian-12").into();
        project.runnel.write(name, content);
    }
    let path = project.runnel.database.path(&bundle.entry).to_str().unwrap().to_owned();
    (bundle, path, project.parameters(&reading))
}

/// What the project holds, one line an object, without the ids, names and addresses that are made up each time.
async fn contents(cloud: &openstack::Client) -> Vec<String> {
    let list = async |api, path: &str, key: &str| cloud.get(api, path).await.unwrap()[key].as_array().unwrap().clone();
    let each = |items: &Value, read: &dyn Fn(&Value) -> Value| {
        let mut lines: Vec<String> = items.as_array().unwrap().iter().map(|item| read(item).to_string()).collect();
        lines.sort();
        json!(lines)
    };
    let subnets = list(Api::Network, "subnets", "subnets").await;
    let ranges: HashMap<_, _> = subnets.iter().map(|subnet| (subnet["id"].to_string(), &subnet["cidr"])).collect();
    let mut lines = Vec::new();
    let mut add = |kind: &str, object: &Value, fields: &[&str], more: Value| {
        lines.push(format!(
            "{kind} {} {more}",
            fields.iter().map(|field| (*field, object[field].clone())).collect::<Value>()
        ));
    };
    for subnet in &subnets {
        add(
            "subnet",
            subnet,
            &["cidr", "gateway_ip", "allocation_pools", "enable_dhcp", "dns_nameservers", "ip_version"],
            Value::Null,
        );
    }
    for network in list(Api::Network, "networks", "networks").await {
        add(
            "network",
            &network,
            &["admin_state_up", "shared", "port_security_enabled"],
            each(&network["subnets"], &|id| json!(ranges.get(&id.to_string()))),
        );
    }
    for router in list(Api::Network, "routers", "routers").await {
        add("router", &router, &["admin_state_up", "routes"], router["external_gateway_info"]["network_id"].clone());
    }
    for port in list(Api::Network, "ports", "ports").await {
        let on = each(&port["fixed_ips"], &|fixed| json!(ranges.get(&fixed["subnet_id"].to_string())));
        add(
            "port",
            &port,
            &["device_owner", "admin_state_up"],
            json!([on, port["security_groups"].as_array().map(Vec::len)]),
        );
    }
    for address in list(Api::Network, "floatingips", "floatingips").await {
        add("floating", &address, &["floating_network_id"], address["port_id"].is_string().into());
    }
    for group in list(Api::Network, "security-groups", "security_groups").await {
        let rule = |rule: &Value| {
            let source = rule["remote_ip_prefix"].as_str().filter(|prefix| !prefix.ends_with("/0"));
            let fields =
                ["direction", "ethertype", "protocol", "port_range_min", "port_range_max"].map(|field| &rule[field]);
            json!([fields, source, rule["remote_group_id"].is_string()])
        };
        add("group", &group, &["stateful"], each(&group["security_group_rules"], &rule));
    }
    for server in list(Api::Compute, "servers/detail", "servers").await {
        let keys = server["metadata"].as_object().unwrap().keys().filter(|key| !key.starts_with("runnel"));
        add(
            "server",
            &server,
            &["status", "key_name"],
            json!([server["flavor"]["original_name"], server["image"]["id"], keys.collect::<Vec<_>>()]),
        );
    }
    for volume in list(Api::Volume, "volumes/detail", "volumes").await {
        add(
            "volume",
            &volume,
            &["size", "status", "availability_zone", "bootable"],
            volume["attachments"].as_array().map(Vec::len).into(),
        );
    }
    lines.sort();
    lines
}

/// A client of the lab's Heat, as `demo`.
async fn heat(lab: &Lab) -> Client {
    let login = serde_json::to_value(lab.login("demo")).unwrap();
    let domain = json!({"id": "default"});
    let user = json!({"name": "demo", "password": login["password"], "domain": domain});
    let identity = json!({"methods": ["password"], "password": {"user": user}});
    let body = json!({"auth": {"identity": identity, "scope": {"project": {"name": "demo", "domain": domain}}}});
    let keystone = login["authUrl"].as_str().unwrap().trim_end_matches('/').trim_end_matches("/v3");
    let reply = Client::new(keystone).post("/v3/auth/tokens", body).await;
    let token = reply.headers["x-subject-token"].to_str().unwrap();
    let service =
        reply.body["token"]["catalog"].as_array().unwrap().iter().find(|service| service["type"] == "orchestration");
    Client::new(service.expect("the lab runs without Heat")["endpoints"][0]["url"].as_str().unwrap())
        .with_header("x-auth-token", token)
}

async fn settled(heat: &Client, stack: &str, wanted: &str) {
    let stack = eventually("Heat is done", async || {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        let stack = heat.get(&format!("{stack}?resolve_outputs=false")).await.ok()["stack"].clone();
        let status = stack["stack_status"].as_str().unwrap();
        (status == wanted || status.ends_with("FAILED")).then_some(stack)
    });
    let stack = stack.await;
    assert_eq!(stack["stack_status"], wanted, "{}", stack["stack_status_reason"]);
}

async fn compare_with_heat(files: &[&str]) {
    let folder = corpus("");
    let lab = Lab::take();
    let mut project = project(&lab, Runnel::start().await).await;
    project.furnish().await;
    let (cloud, heat) = (lab.client("demo"), heat(&lab).await);
    for file in files {
        let (bundle, path, parameters) = adapted(&project, &folder, file);
        project
            .apply("compared", &path, &parameters, "demo")
            .await
            .unwrap_or_else(|printed| panic!("{file}: {printed}"));
        let ours = contents(&cloud).await;
        project.destroy("compared").await;

        let texts: Value =
            bundle.files.iter().map(|(name, content)| (name, String::from_utf8_lossy(content))).collect();
        let template = &texts[&bundle.entry];
        let request = json!({"stack_name": "compared", "template": template, "files": texts, "parameters": parameters});
        let stack =
            format!("/stacks/compared/{}", heat.post("/stacks", request).await.ok()["stack"]["id"].as_str().unwrap());
        settled(&heat, &stack, "CREATE_COMPLETE").await;
        let theirs = contents(&cloud).await;
        heat.delete(&stack).await.ok();
        settled(&heat, &stack, "DELETE_COMPLETE").await;
        assert_eq!(ours, theirs, "{file}");
        eprintln!("{file}: {} objects agree", ours.len());
    }
    project.destroy("surroundings").await;
    lab.assert_no_leftovers();
}

/// Each server here names its network: the lab's Heat cannot make one that does not.
#[tokio::test]
#[ignore = "needs the lab and the corpus"]
async fn five_templates_of_the_corpus_come_out_as_under_heat() {
    let files = [
        "cfn/cfn/F17/Neutron.template",
        "hot/hot/vm_with_cinder.yaml",
        "hot/hot/servers_in_new_neutron_net.yaml",
        "hot/hot/servers_in_existing_neutron_net.yaml",
        "hot/hot/servers_in_existing_neutron_network_no_floating_ips.yaml",
    ];
    compare_with_heat(&files).await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_fleet_and_a_vpc_apply_and_destroy() {
    let lab = Lab::take();
    let mut project = project(&lab, Runnel::start().await).await;
    project.furnish().await;
    let fleet = Command::new(repository("tests/bench/workload")).args(["fleet", "3"]).output().unwrap().stdout;
    for (name, text) in [("fleet", &fleet[..]), ("vpc", include_bytes!("../heat/vpc.template"))] {
        let path = project.runnel.write(&format!("{name}.template"), text);
        project.apply(name, &path, &json!({}), "demo").await.unwrap_or_else(|printed| panic!("{name}: {printed}"));
        project.destroy(name).await;
    }
    project.destroy("surroundings").await;
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab and the corpus"]
async fn further_templates_of_the_corpus_apply_and_destroy() {
    let (folder, lab) = (corpus(""), Lab::take());
    let mut project = project(&lab, Runnel::start().await).await;
    project.furnish().await;
    for (name, file) in [
        ("ebs", "cfn/cfn/F17/WordPress_Single_Instance_With_EBS_EIP.template"),
        ("nested", "hot/hot/resource_group/server_with_volumes.yaml"),
        ("instances", "hot/hot/instance_group.yaml"),
        ("random", "hot/hot/resource_group/resource_group.yaml"),
        ("init", "hot/hot/software-config/example-templates/example-cloud-init.yaml"),
    ] {
        let (_, path, parameters) = adapted(&project, &folder, file);
        project.apply(name, &path, &parameters, "demo").await.unwrap_or_else(|printed| panic!("{path}: {printed}"));
        project.destroy(name).await;
        eprintln!("{name}: applied and destroyed");
    }
    project.destroy("surroundings").await;
    lab.assert_no_leftovers();
}

const SIGNALLING: &str = r#"
heat_template_version: wallaby
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  ready: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: handle}, timeout: 600}}
  port: {type: OS::Neutron::Port, properties: {network: private}}
  address: {type: OS::Neutron::FloatingIP, properties: {floating_network: public, port_id: {get_resource: port}}}
  server:
    type: OS::Nova::Server
    metadata: {greeting: hello}
    properties:
      flavor: m1.small
      image: debian-12
      networks: [{port: {get_resource: port}}]
      user_data:
        str_replace:
          params: {URL: {get_attr: [handle, endpoint]}}
          template: |
            #!/bin/sh
            signal="{\"id\": \"guest\", \"data\": $(cat /var/lib/heat-cfntools/cfn-init-data)}"
            until curl -fsS --max-time 10 -d "$signal" URL; do sleep 1; done
outputs:
  data: {value: {get_attr: [ready, data]}}
"#;

/// The user data has the default format, so this also runs the stock parts under real cloud-init.
#[tokio::test]
#[ignore = "needs the lab"]
async fn a_guest_signals_across_a_restart_of_the_provisioner() {
    let lab = Lab::with_guests();
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let runnel = Runnel::start_separately(&[("RUNNEL_PUBLIC_URL", &format!("http://{HOST}:{port}"))]).await;
    let mut project = project(&lab, runnel).await;
    project.furnish().await;
    let (cli, file) = (project.cli.clone(), project.runnel.write("signalling.yaml", SIGNALLING));
    let applying = tokio::spawn(async move { cli.run(&["apply", "waiting", &file, "--cloud", "demo", "--yes"]).await });

    // The host's address exists once a guest does. The guest's first call finds the provisioner dead.
    let relay = eventually("the guests' bridge is up", async || TcpListener::bind((HOST, port)).await.ok()).await;
    let first = tokio::time::timeout(crate::harness::TIMEOUT, relay.accept()).await.expect("the guest never called");
    project.runnel.process(ServiceName::Provisioner).kill();
    let gateway = project.runnel.url.trim_start_matches("http://").to_owned();
    let pass_on = async move |mut guest: TcpStream| {
        tokio::io::copy_bidirectional(&mut guest, &mut TcpStream::connect(&gateway).await.unwrap()).await.ok();
    };
    pass_on(first.unwrap().0).await;
    assert!(!applying.is_finished());
    project.runnel.process(ServiceName::Provisioner).start().await;
    tokio::select! {
        applied = applying => drop(applied.unwrap().ok()),
        () = async { loop { pass_on(relay.accept().await.unwrap().0).await } } => {}
    }

    let data = project.cli.run(&["outputs", "waiting", "--json"]).await.json()["data"].clone();
    assert_eq!(serde_json::from_str::<Value>(data.as_str().unwrap()).unwrap(), json!({"guest": {"greeting": "hello"}}));
    project.destroy("waiting").await;
    project.destroy("surroundings").await;
    lab.assert_no_leftovers();
}
