//! A login node and its workers, whose hosts files must follow every change.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Rig;
use crate::harness::{repository, text};

pub fn fixture(path: &str) -> String {
    repository(&format!("tests/fixtures/cluster/{path}")).to_str().unwrap().to_owned()
}

/// Checks that each of the `expected` machines lists exactly those, and that Runnel knows this.
async fn assert_hosts(rig: &Rig, expected: &[&str]) {
    let provision = rig.provision().await;
    let machines = provision["deployParameters"].as_array().unwrap();
    assert_eq!(Vec::from_iter(machines.iter().map(|machine| text(machine, "name"))), expected);
    let (mut lines, mut files) = (BTreeSet::new(), Vec::new());
    for machine in machines {
        let printed = rig.on(&text(machine, "name"), "hostname -s; cat /etc/agent.conf /etc/cluster-hosts").await;
        let (hostname, file) = printed.split_once("\nv2\n").unwrap_or_else(|| panic!("{printed}"));
        lines.insert(format!("{} {hostname}", machine["fixedAddresses"][0].as_str().unwrap()));
        files.push(BTreeSet::from_iter(file.lines().map(str::to_owned)));
    }
    assert_eq!(files, vec![lines; machines.len()]);
    assert!(rig.software().await.iter().all(|standing| standing["state"] == "current"));
}

const DOOR: &str = "
- hosts: worker
  gather_facts: false
  tasks: [raw: 'echo {{ login_ip }} >/tmp/door']
";

async fn assert_doors(rig: &Rig, workers: &[&str]) {
    let address = text(&rig.provision().await["keyValue"], "login_ip");
    for worker in workers {
        assert_eq!(rig.on(worker, "cat /tmp/door").await, address);
    }
}

async fn resource_id(rig: &Rig, is_meant: impl Fn(&Value) -> bool) -> String {
    let resources = rig.client.list(&format!("/v1/provisions/{}/resources", text(&rig.provision().await, "id"))).await;
    text(resources.iter().find(|resource| is_meant(resource)).unwrap(), "resourceId")
}

/// `delete` takes `server` or `floating_ip` and an id, and deletes that behind Runnel's back.
pub async fn hosts_files_follow_the_machines(rig: &Rig, ubuntu_user: &str, delete: impl AsyncFn(&str, &str)) {
    rig.cli.run(&["apply", "p", &fixture("cluster.yaml"), "--yes"]).await.ok();
    let site = ["--playbook", &fixture("ansible")];
    rig.deploy(&site).await.0.ok();
    rig.deploy(&["--playbook", &rig.file("door.yml", DOOR)]).await.0.ok();
    let (ran, part) = rig.deploy(&[&site[..], &["--tags", "hosts", "--machine", "worker"]].concat()).await;
    assert!(ran.stderr.contains("one-off") && part["standing"] == false, "{ran:#?}");
    ran.ok();
    assert_hosts(rig, &["login", "worker"]).await;

    rig.cli.run(&["scale", "p", "worker", "3"]).await.ok();
    assert_hosts(rig, &["login", "worker", "worker-2", "worker-3"]).await;
    assert_doors(rig, &["worker", "worker-2", "worker-3"]).await;
    let doors = rig.client.list("/v1/deployments?name=door").await;
    assert_eq!(Vec::from_iter(doors.iter().map(|door| &door["warnings"])), [&json!([]); 2]);

    rig.cli.run(&["scale", "p", "worker", "2", "--yes"]).await.ok();
    assert_hosts(rig, &["login", "worker", "worker-2"]).await;

    let template = std::fs::read_to_string(fixture("cluster.yaml")).unwrap();
    let template = template.replacen("image: {get_input: image}", "image: ubuntu-24.04", 1);
    let before = rig.provision().await["deployParameters"][0]["machineId"].take();
    let template = rig.file("rebuilt.yaml", template);
    let login = format!("login:user={ubuntu_user}");
    rig.cli.run(&["apply", "p", &template, "--login", &login, "--yes", "--allow-data-loss"]).await.ok();
    assert_ne!(rig.provision().await["deployParameters"][0]["machineId"], before);
    assert_hosts(rig, &["login", "worker", "worker-2"]).await;

    rig.on("worker", "rm /tmp/door").await;
    delete("floating_ip", &resource_id(rig, |resource| resource["kind"] == "floating_ip").await).await;
    rig.cli.run(&["drift", "p", "--repair"]).await.ok();
    assert_hosts(rig, &["login", "worker", "worker-2"]).await;
    assert_doors(rig, &["worker", "worker-2"]).await;

    delete(
        "server",
        &resource_id(rig, |resource| resource["kind"] == "server" && resource["path"] == "worker-2").await,
    )
    .await;
    rig.cli.run(&["apply", "p", &template, "--yes"]).await.ok();
    assert_hosts(rig, &["login", "worker", "worker-2"]).await;
}

#[tokio::test]
async fn hosts_files_follow_the_machines_on_the_sandbox() {
    let (rig, sandbox) = Rig::with_sandbox().await;
    rig.cli.run(&["cloud", "set", "sky", "--cidr", "127.77.2.0/24"]).await.ok();
    hosts_files_follow_the_machines(&rig, "ubuntu", async |kind, id| {
        let collection = if kind == "server" { "/compute/v2.1/servers" } else { "/network/v2.0/floatingips" };
        sandbox.call("demo", "DELETE", &format!("{collection}/{id}"), Value::Null).unwrap();
    })
    .await;
}
