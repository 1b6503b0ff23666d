//! Every public template that validates is applied and destroyed on the sandbox.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use super::{Project, gather};
use crate::harness::{Client, Runnel, corpus};
use crate::services::deployments::play_agents;

/// Images that the templates name outright.
const IMAGES: [&str; 5] = [
    "F17-x86_64-cfntools",
    "F18-x86_64-cfntools",
    "F19-x86_64-cfntools",
    "U10-x86_64-cfntools",
    "centos-6.5-x86_64-cfntools",
];

/// The corpus has blanks for the Windows scripts. This one at least takes the URL that a guest needs.
const WINDOWS_SCRIPT: &[u8] = b"mssql_wait_condition_endpoint puppet_agent_wait_condition_endpoint";

/// Plays every guest: calls each signal URL that is in a server's user data.
pub(super) async fn signal_for_ever(sandbox: &Sandbox, url: &str) -> ! {
    loop {
        for (index, server) in sandbox.list("server").iter().enumerate() {
            let id = if index == 0 { "guest" } else { &server.id };
            let encoded = server.json["OS-EXT-SRV-ATTR:user_data"].as_str().unwrap_or_default();
            let text = String::from_utf8(STANDARD.decode(encoded).unwrap()).unwrap();
            for rest in text.split("/v1/signals/").skip(1) {
                let token = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next().unwrap();
                Client::new(url).post(&format!("/v1/signals/{token}"), json!({"id": id, "data": "ready"})).await;
            }
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

/// Answers wait conditions, and reports every deployment as done.
pub async fn play_guests(sandbox: &Sandbox, url: &str) -> ! {
    let done = |config: &Value| {
        let outputs = config["outputs"].as_array().unwrap().iter().filter(|output| output["error_output"] != true);
        outputs.map(|output| (output["name"].as_str().unwrap(), "done")).collect()
    };
    tokio::select! {
        never = signal_for_ever(sandbox, url) => never,
        never = play_agents(sandbox, url, done) => never,
    }
}

/// The kind and id of each object. Neutron makes a project's default group when it is first needed, and keeps it.
pub fn project_objects(sandbox: &Sandbox) -> Vec<(&'static str, String)> {
    let counts = |item: &sandbox::Item| {
        !item.kind.starts_with("security_group") || item.kind == "security_group" && item.name != "default"
    };
    sandbox.inventory().into_iter().filter(counts).map(|item| (item.kind, item.id)).collect()
}

/// Makes a pool and a group, and gives the values of the parameters that name such things.
fn further_surroundings(sandbox: &Sandbox, project: &Project) -> Value {
    let make = |user, path: &str, one: &str, fields: Value| {
        sandbox.call(user, "POST", path, json!({one: fields})).unwrap()[one]["id"].take()
    };
    let (network, subnet) = (&project.surroundings["network"], &project.surroundings["subnet"]);
    let lbaas = |one: &str, fields| make("demo", &format!("/load-balancer/v2/lbaas/{one}s"), one, fields);
    let balancer = lbaas("loadbalancer", json!({"vip_subnet_id": subnet}));
    let pool = lbaas("pool", json!({"loadbalancer_id": balancer, "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}));
    make("admin", "/identity/v3/groups", "group", json!({"name": "staff"}));
    json!({
        "pool_id": pool, "network": network, "subnet": subnet, "key": "tester", "external_network_id": "public",
        "group_domain": "default", "group_role": "member", "group_role_domain": "default", "group_role_project": "demo",
        "user_domain": "default", "user_default_project": "demo", "user_groups": "staff",
        "server1_name": "one", "server2_name": "two",
    })
}

async fn applies_and_destroys(name: &str, expected: usize) {
    let folder = corpus(name);
    let sandbox = Sandbox::start(Config::default()).unwrap();
    for image in IMAGES {
        sandbox.add_image(image, "fedora", "17");
    }
    let mut project = Project::new(Runnel::start().await, &sandbox.clouds_yaml(), "sandbox").await;
    project.furnish().await;
    let server = "heat_template_version: rocky\n\
                  resources: {s: {type: OS::Nova::Server, properties: {flavor: m1.small, image: debian-12}}}\n\
                  outputs: {id: {value: {get_resource: s}}}";
    let existing = project.apply("existing", &project.runnel.write("existing.yaml", server), &json!({}), "demo").await;
    project.surroundings["server"] = existing.unwrap()["id"].clone();
    let further = further_surroundings(&sandbox, &project);
    let ids = || project_objects(&sandbox);
    let before = ids();

    let (mut applied, mut failures) = (0, Vec::new());
    for (number, line) in std::fs::read_to_string(folder.join("index.tsv")).unwrap().lines().enumerate().skip(1) {
        let mut path = folder.join(line.split('\t').next().unwrap());
        let (bundle, reading) = gather(&path);
        if !reading.is_valid() {
            continue;
        }
        if bundle.files.keys().any(|name| name.ends_with(".ps1")) {
            for (name, content) in &bundle.files {
                project.runnel.write(name, if name.ends_with(".ps1") { WINDOWS_SCRIPT } else { content });
            }
            path = project.runnel.database.path(&bundle.entry);
        }
        let (name, mut parameters) = (format!("t{number}"), project.parameters(&reading));
        for parameter in reading.parameters.iter().filter(|it| it.required || it.name == "key") {
            if let Some(value) = further.get(&parameter.name) {
                parameters[&parameter.name] = value.clone();
            }
        }
        let cloud = if line.contains("OS::Keystone") { "admin" } else { "demo" };
        let outcome = tokio::select! {
            outcome = project.apply(&name, path.to_str().unwrap(), &parameters, cloud) => outcome,
            never = play_guests(&sandbox, &project.runnel.url) => never,
        };
        let destroyed = project.cli.run(&["destroy", &name, "--yes"]).await;
        match outcome {
            Err(printed) => failures.push(format!(
                "{}: {}",
                path.display(),
                printed.lines().rev().take(6).collect::<Vec<_>>().join(" | ")
            )),
            Ok(_) if destroyed.code != Some(0) || ids() != before => {
                failures.push(format!("{}: not destroyed: {}", path.display(), destroyed.stderr))
            }
            Ok(_) => applied += 1,
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(applied, expected);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn each_valid_cloudformation_template_applies_and_destroys() {
    applies_and_destroys("cfn", 15).await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn each_valid_hot_template_applies_and_destroys() {
    applies_and_destroys("hot", 49).await;
}
