//! A template's software, and what machines get and give up as they come and go.

use serde_json::json;

use super::Rig;
use super::playbooks::ansible;
use crate::harness::text;

/// `db` is reached through `web`. Every operation adds a line to a file on its machine.
const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    colour: {type: string, default: red}
  policies:
    - site: {type: runnel.policies.Site, properties: {floating_ips: one, cidr: 127.77.1.0/24}}
  node_templates:
    a: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    db:
      type: tosca.nodes.Compute
      properties: {image: debian-12}
      capabilities: {scalable: {properties: {min_instances: 1, max_instances: 3}}}
    store:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: db]
      interfaces:
        Standard:
          operations:
            create: {implementation: note.sh, inputs: {note: create store}}
            start: start.yml
            stop: {implementation: hold.sh}
    app:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: a, dependency: store]
      interfaces:
        Standard:
          operations:
            create:
              implementation: note.sh
              inputs: {note: {get_operation_output: [store, Standard, create, SAID]}}
            configure: {implementation: note.sh, inputs: {note: {get_input: colour}}}
            start:
              implementation: note.sh
              inputs: {note: {get_operation_output: [store, Standard, start, port]}}
";

#[tokio::test]
async fn software_follows_its_machines() {
    let rig = Rig::sandbox_cloud().await;
    let template = rig.file("app/template.yaml", TEMPLATE);
    rig.file("app/note.sh", "echo \"$note\" >>/etc/notes\nSAID=\"after $note\"\n");
    rig.file("app/start.yml", "- {hosts: all, gather_facts: false, tasks: [set_fact: {port: 5432}]}");
    rig.file("app/hold.sh", "touch /tmp/stopping; until [ -e /tmp/stopped ]; do sleep 0.2; done");
    rig.cli.run(&["script", "add", "boot", &rig.file("boot.sh", "echo boot >>/etc/notes")]).await.ok();
    let key = text(&rig.cli.run(&["key", "add", "mine", "--json"]).await.json()["publicKey"], "key");
    rig.cli
        .run(&["up", "p", &template, "--cloud", "sky", "--stored-script", "boot", "--authorized-key", "mine"])
        .await
        .ok();
    assert!(rig.provision().await["deployParameters"][1]["jumpHost"].is_object());
    assert_eq!(rig.on("a", "cat /etc/notes").await, "boot\nafter create store\nred\n5432");
    let inventory = rig.file("inventory.yml", rig.cli.run(&["inventory", "p", "--keys", "the keys"]).await.ok());
    let notes = ansible(&rig, "ansible", &["db", "-i", &inventory, "-m", "raw", "-a", "cat /etc/notes"]).await;
    assert!(notes.contains("create store"), "{notes}");

    // Only what has changed runs again.
    rig.cli.run(&["up", "p", &template, "--param", "colour=blue", "--yes"]).await.ok();
    assert_eq!(rig.on("a", "tail -n +5 /etc/notes").await, "blue");

    rig.deploy(&["--script", &rig.file("standing.sh", "echo standing >>/etc/notes"), "-b", "-m", "db"]).await.0.ok();
    rig.deploy(&["--script", &rig.file("passing.sh", "echo passing >>/etc/notes"), "-b", "--once"]).await.0.ok();
    rig.deploy(&[
        "--playbook",
        &rig.file("all.yml", "- {hosts: all, gather_facts: false, tasks: [raw: echo x >>/tmp/played]}"),
    ])
    .await
    .0
    .ok();
    rig.cli.run(&["scale", "p", "db", "2"]).await.ok();
    assert_eq!(rig.on("db-2", "cat /etc/notes /tmp/played").await, "boot\ncreate store\nstanding\nx");
    assert_eq!(rig.on("db", "cat /etc/notes /tmp/played").await, "boot\ncreate store\nstanding\npassing\nx\nx");
    assert!(rig.on("db-2", "cat .ssh/authorized_keys").await.contains(key.trim()));

    // The machine stays until its `stop` has ended.
    let shrink = rig.cli.command(&["scale", "p", "db", "1", "--yes"]).spawn().unwrap();
    rig.await_file("db-2", "/tmp/stopping").await;
    rig.cli.run(&["ssh", "p", "db-2", "--", "touch /tmp/stopped"]).await;
    let shrink = shrink.wait_with_output().await.unwrap();
    assert!(shrink.status.success(), "{shrink:#?}");
    rig.on("db", "test ! -e /tmp/stopping && touch /tmp/stopped").await;

    let running = rig.start(json!({"script": {"contents": "touch /tmp/busy; sleep 86403"}})).await;
    rig.await_file("a", "/tmp/busy").await;
    let destroyed = rig.cli.run(&["destroy", "p", "--yes"]).await;
    assert!(destroyed.stderr.contains("store stop succeeded"), "{destroyed:#?}");
    destroyed.ok();
    assert_eq!(rig.client.finished(&running).await["state"], "cancelled");
    assert_eq!(rig.client.list("/v1/deployments").await.len(), 0);
}

const BALANCED: &str = "
    front: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    balancer:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: front]
      interfaces:
        Standard:
          operations:
            create: {implementation: note.sh, inputs: {note: created}}
            configure: members.yml
            start: {implementation: note.sh, inputs: {note: {get_attribute: [front, public_address]}}}
";

#[tokio::test]
async fn operations_run_again_when_what_they_read_changes() {
    let (rig, sandbox) = Rig::with_sandbox().await;
    let template = rig.file("app/template.yaml", format!("{}{}", super::standing::WORKERS, &BALANCED[1..]));
    rig.file("app/note.sh", "echo $note >>/tmp/notes");
    rig.file(
        "app/members.yml",
        "- {hosts: all, gather_facts: false, tasks: [raw: 'echo {{ groups.w | length }} >>/tmp/notes']}",
    );
    rig.cli.run(&["apply", "p", &template, "--yes"]).await.ok();
    assert_eq!(rig.provision().await["status"], "softwareMissing");
    assert_eq!(rig.software().await[0]["state"], "missing");
    rig.cli.run(&["deploy", "p"]).await.ok();
    let address = async || text(&rig.provision().await["deployParameters"][0], "floatingAddress");
    let first = address().await;
    rig.cli.run(&["scale", "p", "w", "1", "--yes"]).await.ok();
    assert_eq!(rig.on("front", "cat /tmp/notes").await, format!("created\n2\n{first}\n1"));

    let all = sandbox.call("demo", "GET", "/network/v2.0/floatingips", json!(null)).unwrap();
    let own = all["floatingips"].as_array().unwrap().iter().find(|ip| ip["floating_ip_address"] == first).unwrap();
    sandbox.call("demo", "DELETE", &format!("/network/v2.0/floatingips/{}", text(own, "id")), json!(null)).unwrap();
    rig.cli.run(&["drift", "p", "--repair"]).await.ok();
    let second = address().await;
    assert_ne!(first, second);
    assert_eq!(rig.on("front", "tail -n 1 /tmp/notes").await, second);
    assert_eq!(rig.software().await[0]["state"], "current");
}
