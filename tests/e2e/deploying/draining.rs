//! A `stop` or `delete` that fails, and a machine that is dead.

use serde_json::Value;

use super::Rig;
use crate::harness::text;

/// Each operation adds a line to a file, and fails while a file of its name exists.
const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    a: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    b: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    store:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: a]
      interfaces:
        Standard:
          operations:
            start: {implementation: note.sh, inputs: {note: start-store}}
            stop: {implementation: note.sh, inputs: {note: stop-store}}
    app:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: b, dependency: store]
      interfaces:
        Standard:
          operations:
            start: {implementation: note.sh, inputs: {note: start-app}}
            stop: {implementation: note.sh, inputs: {note: stop-app}}
            delete: {implementation: note.sh, inputs: {note: delete-app}}
";

async fn installed() -> Rig {
    let rig = Rig::sandbox_cloud().await;
    rig.file("app/note.sh", "echo $note >>/etc/notes; [ ! -e /tmp/$note ] || { echo still busy >&2; exit 3; }");
    rig.cli.run(&["up", "p", &rig.file("app/template.yaml", TEMPLATE), "--cloud", "sky"]).await.ok();
    rig
}

async fn last_drain(rig: &Rig) -> Value {
    let operations = rig.client.list("/v1/operations").await;
    operations.into_iter().find(|operation| operation["kind"] == "drain").unwrap()
}

#[tokio::test]
async fn a_failed_operation_stops_the_removal_which_goes_on_from_there() {
    let rig = installed().await;
    rig.on("b", "touch /tmp/delete-app").await;
    for _twice in 0..2 {
        rig.cli.run(&["destroy", "p", "--yes"]).await.failed(1);
        assert_eq!(text(&last_drain(&rig).await, "error"), "b: app delete exited with status 3: still busy");
    }
    assert_eq!(rig.on("b", "cat /etc/notes").await, "start-app\nstop-app\ndelete-app\ndelete-app");
    assert_eq!(rig.on("a", "cat /etc/notes").await, "start-store");

    // The user keeps the provision after all, and what was stopped is started again.
    rig.cli.run(&["apply", "p", &rig.file("app/template.yaml", TEMPLATE), "--yes"]).await.ok();
    assert_eq!(rig.on("b", "tail -n 1 /etc/notes").await, "start-app");

    let destroyed = rig.cli.run(&["destroy", "p", "--yes", "--ignore-drain-failure"]).await;
    assert!(
        destroyed.stderr.contains("still busy") && destroyed.stderr.contains("store stop succeeded"),
        "{destroyed:#?}"
    );
    destroyed.ok();
}

#[tokio::test]
async fn a_dead_machine_is_only_a_warning() {
    let rig = installed().await;
    rig.machines.cut_off_b();
    crate::harness::eventually("b has gone", async || {
        (rig.cli.run(&["ssh", "p", "b", "--", "true"]).await.code != Some(0)).then_some(())
    })
    .await;
    let destroyed = rig.cli.run(&["destroy", "p", "--yes"]).await;
    assert!(destroyed.stderr.contains("b: app stop was not started, as the machine is unreachable"), "{destroyed:#?}");
    assert!(destroyed.stderr.contains("store stop succeeded"), "{destroyed:#?}");
    destroyed.ok();
    assert_eq!(last_drain(&rig).await["state"], "succeeded");
}
