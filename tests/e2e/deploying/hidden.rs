//! A machine whose address is a hidden value.

use serde_json::json;

use super::Rig;
use crate::harness::text;

const ADDRESS: &str = "127.77.3.99";

const TEMPLATE: &str = "
heat_template_version: wallaby
parameters:
  address: {type: string, hidden: true}
resources:
  network: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: network}, cidr: 127.77.3.0/24}}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: network}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: {get_param: address}}]
  a:
    type: OS::Nova::Server
    properties: {image: debian-12, flavor: m1.small, key_name: {get_resource: door}, networks: [port: {get_resource: port}]}
  door: {type: OS::Nova::KeyPair, properties: {name: door, public_key: KEY}}
";

#[tokio::test]
async fn a_hidden_address_is_used_and_never_shown() {
    let (rig, cloud) = Rig::with_sandbox().await;
    let key = text(&rig.cli.run(&["key", "add", "door", "--json"]).await.json()["publicKey"], "key");
    let template = TEMPLATE.replace("KEY", &json!(key).to_string());
    let (template, address) = (rig.file("template.yaml", template), format!("address={ADDRESS}"));
    rig.cli.run(&["apply", "p", &template, "--param", &address, "--login", "key=door", "--yes"]).await.ok();
    let playbook =
        "- {hosts: all, gather_facts: false, tasks: [raw: 'echo {{ ansible_host }} {{ runnel_fixed_address }}']}";
    let (ran, deployment) = rig.deploy(&["--playbook", &rig.file("site.yml", playbook)]).await;
    assert_eq!(text(&rig.outputs(&deployment, "").await[0]["result"], "stdout").trim(), "****** ******");
    let inventory = rig.cli.run(&["inventory", "p", "--no-keys"]).await;
    assert!(inventory.stderr.contains("the address of a is a hidden value"), "{inventory:#?}");

    let server = cloud.list("server").remove(0);
    cloud.call("demo", "DELETE", &format!("/compute/v2.1/servers/{}", server.id), json!(null)).unwrap();
    let script = ["--script", &rig.file("true.sh", "true"), "--connect-timeout", "1"];
    let failed = crate::harness::eventually("a has gone", async || {
        Some(rig.deploy(&script).await.0).filter(|ran| ran.stderr.contains("unreachable: ****** port"))
    })
    .await;
    let shown = [ran, inventory, failed].map(|ran| ran.stdout + &ran.stderr).concat();
    let everything = [shown, rig.runnel.logs(), rig.runnel.database.dump()].concat();
    assert_eq!(everything.lines().find(|line| line.contains(ADDRESS)), None);
}
