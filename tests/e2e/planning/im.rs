//! The Infrastructure Manager's dialect, from the command line to the cloud.

use super::*;
use crate::harness::{repository, text};

fn fixture(name: &str) -> String {
    repository("tests/fixtures").join(name).to_str().unwrap().to_owned()
}

impl World {
    async fn server_of(&self, machine: &str) -> Option<String> {
        let provision = self.ann.list("/v1/provisions").await.remove(0);
        let mut machines = provision["deployParameters"].as_array().unwrap().iter();
        machines.find(|found| found["name"] == machine).map(|found| text(found, "serverId"))
    }
}

#[tokio::test]
async fn the_login_is_a_sensitive_output_and_the_listed_machine_leaves() {
    let (world, file) = (World::start().await, fixture("im/cluster.yaml"));
    world.cli.run(&["apply", "app", &file, "--param", "workers=3", "--yes"]).await.ok();
    let addresses = world.sandbox.list("floating_ip");
    let outputs = world.cli.run(&["outputs", "app", "--json"]).await.json();
    assert_eq!(addresses.len(), 1);
    assert_eq!(outputs["url"], format!("http://{}/", text(&addresses[0].json, "floating_ip_address")));
    assert_eq!(outputs["login"], "******");
    let login = &world.cli.run(&["outputs", "app", "--reveal", "--json"]).await.json()["login"];
    assert_eq!(json!([login["user"], login["token_type"]]), json!(["debian", "private_key"]));
    assert!(text(login, "token").contains("OPENSSH PRIVATE KEY"));
    assert!(!world.runnel.database.dump().contains("PRIVATE KEY"));

    let (second, third) = (world.server_of("wn-2").await.unwrap(), world.server_of("wn-3").await);
    let leaving = format!("leaving=[{second}]");
    world.cli.run(&["apply", "app", &file, "--param", &leaving, "--yes", "--allow-data-loss"]).await.ok();
    assert_eq!((world.server_of("wn-2").await, world.server_of("wn-3").await), (None, third));
    let servers = world.servers();
    world.cli.run(&["apply", "app", &file, "--yes"]).await.ok();
    assert_eq!((servers.len(), world.servers()), (3, servers));
}

#[tokio::test]
async fn an_add_on_is_merged_and_stays_through_a_scaling() {
    let world = World::start().await;
    let add_on = "topology_template: {node_templates: {extra: {type: tosca.nodes.indigo.Compute}}}";
    let add_on = world.runnel.write("extra.yaml", add_on);
    let plan = world.cli.run(&["plan", "app", &fixture("im/cluster.yaml"), "--add-on", &add_on, "--json"]).await.json();
    assert_eq!(each(&plan, "name"), ["extra", "front", "wn", "wn-2"]);
    let again = json!({"name": "app", "basePlanId": plan["id"], "sizes": {"wn": 1}});
    assert_eq!(each(&world.ann.post("/v1/plans", again).await.ok(), "name"), ["extra", "front", "wn"]);
}

#[tokio::test]
async fn a_folder_among_the_dependencies_reaches_the_machine() {
    let world = World::of(Runnel::start().await, sandbox::Config { guests: true, ..sandbox::Config::default() }).await;
    let template = std::fs::read(fixture("tosca/folder-as-dependency/template.yaml")).unwrap();
    let file = world.runnel.write("template.yaml", template);
    std::fs::create_dir_all(world.runnel.database.path("pages/img")).unwrap();
    world.runnel.write("pages/img/logo.png", [0x89, 0xff, 0x00]);
    world.runnel.write("install.sh", "od -An -tx1 pages/img/logo.png >/var/tmp/seen\n");
    world.cli.run(&["up", "app", &file]).await.ok();
    assert_eq!(world.cli.run(&["ssh", "app", "box", "--", "cat /var/tmp/seen"]).await.ok(), " 89 ff 00\n");
}
