//! A preview shows the parameters, keys and software that an apply goes on to change.

use serde_json::{Value, json};

use super::Rig;
use crate::harness::text;

const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    colour: {type: string, default: red}
    size: {type: integer, default: 5}
    word: {type: string, sensitive: true}
  node_templates:
    w:
      type: tosca.nodes.Compute
      properties: {image: debian-12}
      capabilities: {scalable: {properties: {min_instances: 1, max_instances: 3}}}
    site:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: w]
      interfaces:
        Standard:
          operations:
            create: {implementation: note.sh, inputs: {note: {get_input: size}}}
            configure: {implementation: note.sh, inputs: {note: {get_input: colour}, word: {get_input: word}}}
            stop: {implementation: note.sh, inputs: {note: stop}}
";

/// As `NAME on MACHINE MACHINE`.
fn runs(preview: &Value) -> Vec<String> {
    let machines = |run: &Value| serde_json::from_value::<Vec<String>>(run["machines"].clone()).unwrap().join(" ");
    preview["software"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| format!("{} on {}", text(run, "name"), machines(run)))
        .collect()
}

#[tokio::test]
async fn a_preview_shows_parameters_keys_and_what_will_run() {
    let rig = Rig::sandbox_cloud().await;
    let template = rig.file("app/template.yaml", TEMPLATE);
    rig.file("app/note.sh", "echo $note >>/tmp/notes");
    rig.cli.run(&["key", "add", "old"]).await.ok();
    let key = text(&rig.cli.run(&["key", "add", "new", "--json"]).await.json()["publicKey"], "key");
    let with = async |command: &str, options: &str| {
        rig.cli.run(&[&[command, "p", &template][..], &Vec::from_iter(options.split(' '))].concat()).await
    };
    let preview = async |options: &str| with("plan", &format!("--json {options}")).await.json()["preview"].take();
    let first = preview("--param word=open-barley").await;
    assert_eq!(runs(&first), ["site create on w", "site configure on w"]);
    assert_eq!(first["software"][0]["needsDeploy"], true);
    with("up", "--param word=open-barley --authorized-key old").await.ok();
    let playbook = rig.file("all.yml", "- {hosts: all, gather_facts: false, tasks: [raw: 'true']}");
    rig.deploy(&["--playbook", &playbook]).await.0.ok();
    let same = with("plan", "--param word=open-barley --param size=5 --authorized-key old").await.ok();
    assert!(same.contains("No changes") && !same.contains("> run"), "{same}");

    let options = "--param word=open-sesame --param colour=blue --authorized-key new";
    let changed = preview(options).await;
    assert_eq!(
        changed["parameters"],
        json!([{"name": "colour", "from": "red", "to": "blue"}, {"name": "word", "from": "******", "to": "******"}])
    );
    assert_eq!((&changed["keysAdded"], &changed["keysRemoved"]), (&json!(["new"]), &json!(["old"])));
    assert_eq!(runs(&changed), ["authorized-keys on w", "site configure on w"]);
    // A later preview of the same plan, without the keys, is not the one that was shown.
    rig.client.post("/v1/previews", json!({"planId": changed["planId"]})).await.ok();
    let applied = rig.cli.run(&["apply", "p", "--plan", &text(&changed, "planId")]).await;
    for line in [r#"~ parameter colour: "red" -> "blue""#, "- key old", "> run site configure on w"] {
        assert!(applied.stderr.contains(line) && !applied.stderr.contains("No changes"), "{applied:#?}");
    }
    applied.ok();
    assert_eq!(rig.on("w", "cat /tmp/notes").await, "5\nred\nblue");
    assert!(rig.on("w", "grep runnel .ssh/authorized_keys").await.starts_with(key.trim()));

    let larger = format!("{options} --size w=2");
    let expected = ["authorized-keys on w-2", "site-2 create on w-2", "site-2 configure on w-2", "all on w w-2"];
    assert_eq!(runs(&preview(&larger).await), expected);
    with("apply", &format!("{larger} --yes")).await.ok();
    assert_eq!(runs(&preview(&format!("{options} --size w=1")).await), ["site-2 stop on w-2", "all on w"]);
    assert!(!rig.runnel.database.dump().contains("open-"));
}
