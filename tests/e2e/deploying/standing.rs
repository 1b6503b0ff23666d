//! What stands on a provision, what new machines get, and how what has failed is made good.

use serde_json::{Value, json};

use super::Rig;
use super::rig::states;
use crate::harness::text;

pub const WORKERS: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    w:
      type: tosca.nodes.Compute
      properties: {image: debian-12}
      capabilities: {scalable: {properties: {min_instances: 1, max_instances: 4, default_instances: 2}}}
";

async fn two_workers() -> Rig {
    let rig = Rig::sandbox_cloud().await;
    rig.cli.run(&["apply", "p", &rig.file("template.yaml", WORKERS), "--yes"]).await.ok();
    rig
}

/// As `{deployment: {machine: state}}`.
async fn standing(rig: &Rig) -> Value {
    let by_machine = |standing: &Value| states(&json!({"results": standing["machines"]}));
    Value::Object(rig.software().await.iter().map(|standing| (text(standing, "name"), by_machine(standing))).collect())
}

#[tokio::test]
async fn each_program_has_a_name_of_its_own_and_is_passed_on() {
    let rig = two_workers().await;
    for word in ["one", "two", "one"] {
        let playbook =
            json!([{"hosts": "all", "gather_facts": false, "tasks": [{"raw": format!("touch /tmp/{word}")}]}]);
        rig.client.succeeded(&rig.start(json!({"playbook": {"contents": playbook.to_string()}})).await).await;
    }
    for (path, word) in [("a/setup.sh", "old"), ("b/setup.sh", "b"), ("a/setup.sh", "a")] {
        rig.deploy(&["--script", &rig.file(path, format!("echo {word} >>/tmp/notes"))]).await.0.ok();
    }
    rig.cli.run(&["script", "add", "kept", &rig.file("kept.sh", "echo kept >>/tmp/notes")]).await.ok();
    rig.deploy(&["--stored-script", "kept"]).await.0.ok();
    let names = Vec::from_iter(rig.software().await.iter().map(|standing| text(standing, "name")));
    assert_eq!(names, ["playbook", "playbook-2", "setup", "setup-2", "kept"]);
    let listed = rig.client.list("/v1/deployments").await;
    assert_eq!(listed.iter().filter(|deployment| deployment["standing"] == true).count(), names.len());

    assert!(rig.cli.run(&["script", "delete", "kept"]).await.failed(1).contains("in use by deployment kept"));
    rig.cli.run(&["software", "p", "--remove", "kept"]).await.ok();
    assert!(rig.cli.run(&["software", "p", "--remove", "kept"]).await.failed(1).contains("no standing deployment"));
    rig.cli.run(&["script", "delete", "kept"]).await.ok();

    rig.cli.run(&["scale", "p", "w", "3"]).await.ok();
    assert_eq!(rig.on("w-3", "cat /tmp/one /tmp/two /tmp/notes").await, "a\nb");
    assert_eq!(rig.on("w", "cat /tmp/notes").await, "old\nb\na\nkept");
}

const ONCE: &str = r#"
- hosts: w
  gather_subset: ['!all', '!min', platform]
  tasks:
    - raw: echo {{ groups['w'] | map('extract', hostvars, ['ansible_facts', 'hostname']) | join(' ') }} {{ colour | default('') }} >>/tmp/seen
"#;

#[tokio::test]
async fn a_playbook_for_new_machines_only_sees_every_machines_facts() {
    let rig = two_workers().await;
    rig.file("once/host_vars/w.yml", "colour: red");
    let (ran, deployment) = rig.deploy(&["--playbook", &rig.file("once/site.yml", ONCE), "--new-machines-only"]).await;
    ran.ok();
    assert_eq!(states(&deployment), json!({"w": "succeeded", "w-2": "succeeded"}));
    assert_eq!(deployment["warnings"], json!([]));
    rig.cli.run(&["scale", "p", "w", "3"]).await.ok();
    assert_eq!(rig.on("w", "cat /tmp/seen").await, "p-w p-w-2 red");
    assert_eq!(rig.on("w-3", "cat /tmp/seen").await, "p-w p-w-2 p-w-3");

    let inventory = rig.file("inventory.yml", rig.cli.run(&["inventory", "p", "--no-keys"]).await.ok());
    let listed =
        super::playbooks::ansible(&rig, "sh", &["-c", "ansible w -i \"$0\" --list-hosts 2>&1", &inventory]).await;
    let words = Vec::from_iter(listed.split_whitespace());
    assert!(words.ends_with(&["(3):", "w-1", "w-2", "w-3"]) && !listed.contains("[WARNING]"), "{listed}");
}

#[tokio::test]
async fn one_command_runs_what_has_failed_or_is_missing() {
    let rig = two_workers().await;
    let script = |version: &str| rig.file("app.sh", format!("[ ! -e /tmp/broken ] && echo {version} >>/tmp/notes"));
    rig.deploy(&["--script", &script("one")]).await.0.ok();
    rig.on("w-2", "touch /tmp/broken").await;
    rig.deploy(&["--script", &script("two")]).await.0.failed(1);

    // A version that has not succeeded is not passed on, and an apply does not repeat it.
    rig.cli.run(&["scale", "p", "w", "3"]).await.ok();
    assert_eq!(standing(&rig).await, json!({"app": {"w": "current", "w-2": "failed", "w-3": "stale"}}));
    assert!(rig.cli.run(&["software", "p"]).await.ok().contains("script exited with status 1"));
    assert!(rig.cli.run(&["deploy", "p"]).await.failed(1).contains("w-2: script exited with status 1"));
    rig.on("w-2", "rm /tmp/broken").await;
    rig.cli.run(&["deploy", "p"]).await.ok();
    assert!(rig.cli.run(&["deploy", "p"]).await.ok().contains("Nothing is stale, failed or missing"));
    rig.cli.run(&["scale", "p", "w", "4"]).await.ok();
    for (machine, notes) in [("w", "one\ntwo"), ("w-2", "one\ntwo"), ("w-3", "one\ntwo"), ("w-4", "two")] {
        assert_eq!(rig.on(machine, "cat /tmp/notes").await, notes, "{machine}");
    }

    // Running the same program by hand where it failed counts too.
    rig.on("w", "touch /tmp/broken").await;
    rig.deploy(&["--script", &script("three")]).await.0.failed(1);
    rig.on("w", "rm /tmp/broken").await;
    rig.deploy(&["--script", &script("three"), "--machine", "w-2"]).await.0.ok();
    assert_eq!(standing(&rig).await["app"]["w"], "failed");
    rig.deploy(&["--script", &script("three"), "--machine", "w"]).await.0.ok();
    let [app] = &rig.software().await[..] else { panic!("one deployment stands") };
    assert_eq!((&app["state"], &app["passedOnId"], &app["selection"]), (&json!("current"), &app["id"], &json!([])));
    rig.cli.run(&["deploy", "p", "--tags", "x"]).await.failed(2);
}

#[tokio::test]
async fn a_recovered_provision_says_that_its_key_is_lost() {
    let rig = Rig::sandbox().await;
    rig.cli.run(&["destroy", "p", "--forget", "--yes"]).await.ok();
    rig.cli.run(&["recover", "p", "template.yaml", "--cloud", "sky", "--yes"]).await.ok();
    let (_, deployment) = rig.deploy(&["--script", &rig.file("nothing.sh", "true")]).await;
    assert!(deployment.to_string().contains("own key was lost with its records"), "{deployment:#}");
}

#[tokio::test]
async fn deployments_are_listed_by_their_provision() {
    let rig = Rig::sandbox().await;
    let (_, deployment) = rig.deploy(&["--script", &rig.file("nothing.sh", "true")]).await;
    rig.cli.run(&["apply", "q", "template.yaml", "--cloud", "sky", "--yes"]).await.ok();
    let list = async |name| rig.cli.run(&["list", "deployments", "--provision", name, "--json"]).await;
    assert_eq!(list("p").await.json()["items"][0]["id"], deployment["id"]);
    assert_eq!(list("q").await.json()["items"], json!([]));
    list("r").await.failed(1);
    rig.cli.run(&["list", "plans", "--provision", "p"]).await.failed(2);
}

#[tokio::test]
async fn deployments_of_one_name_are_told_apart_by_their_kinds() {
    let rig = Rig::sandbox().await;
    let (_, script) = rig.deploy(&["--script", &rig.file("setup.sh", "true"), "--name", "setup"]).await;
    rig.deploy(&["--playbook", &rig.file("setup.yml", "[{hosts: all, gather_facts: false}]"), "--name", "setup"]).await;
    let refusal = rig.cli.run(&["software", "p", "--remove", "setup"]).await.failed(1);
    assert!(refusal.contains(&format!("{} for the script", script["id"].as_str().unwrap())), "{refusal}");
}
