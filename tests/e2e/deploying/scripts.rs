//! Scripts, and the checks on a request.

use serde_json::json;

use super::Rig;
use super::rig::{result, states};
use crate::harness::text;

pub async fn a_script_reports_each_host(rig: &mut Rig) {
    let odd = "it's $(id) `id` \"é\"";
    let script = rig.file(
        "report.sh",
        "echo \"$RUNNEL_MACHINE $(id -u) $ODD $TOKEN\"\n[ $RUNNEL_MACHINE = a ] || { echo no luck >&2; exit 3; }",
    );
    let (ran, deployment) =
        rig.deploy(&["--script", &script, "--become", "-e", &format!("ODD={odd}"), "--secret", "TOKEN=hunter2"]).await;
    assert!(ran.failed(1).contains("b: script exited with status 3: no luck"));
    assert_eq!(states(&deployment), json!({"a": "succeeded", "b": "failed"}));
    assert_eq!(result(&deployment, "a")["stdout"], format!("a 0 {odd} ******\n"));
    assert_eq!(
        (&result(&deployment, "b")["exitStatus"], &result(&deployment, "b")["stderr"]),
        (&json!(3), &json!("no luck\n"))
    );

    // A daemon that keeps the script's output open holds nothing up, and outlives the connection.
    let script = "#!/bin/bash\n(until [ -e /tmp/speak ]; do sleep 0.2; done; echo one; sleep 1; echo two; touch /tmp/alive) &\nseq 1000000";
    let (ran, deployment) = rig.deploy(&["--script", &rig.file("long.sh", script), "--machine", "store"]).await;
    ran.ok();
    assert_eq!(states(&deployment), json!({"b": "succeeded"}));
    let stdout = text(result(&deployment, "b"), "stdout");
    assert!(stdout.starts_with("1\n") && stdout.ends_with("\n1000000\n") && stdout.contains("[output truncated"));
    assert!(result(&deployment, "b")["truncated"] == true && stdout.len() < 300_000);
    rig.on("b", "touch /tmp/speak").await;
    rig.await_file("b", "/tmp/alive").await;

    let (_, deployment) =
        rig.deploy(&["--script", &rig.file("slow.sh", "sleep 86401"), "-m", "a", "--timeout", "2"]).await;
    assert_eq!(states(&deployment), json!({"a": "timedOut"}));
    rig.await_gone("a", "86401").await;
}

pub async fn bad_requests_are_refused(rig: &mut Rig) {
    let id = text(&rig.provision().await, "id");
    let script = json!({"contents": "true"});
    for (mut request, cause) in [
        (json!({}), "give one of"),
        (json!({"script": script, "swarm": {}}), "give one of"),
        (json!({"script": script, "machines": ["c"]}), "the machines are a, b"),
        (json!({"script": {"contents": " "}}), "empty"),
        (json!({"script": {"contents": "cd /tmp\r\nls\r\n"}}), "Windows line endings"),
        (json!({"script": {"contents": "true", "variables": {"a b": ""}}}), "cannot name a variable"),
        (json!({"script": script, "timeoutSeconds": u64::MAX}), "timeout"),
        (json!({"playbook": {"folder": {"files": {"../site.yml": "[]"}}}}), "relative path"),
        (json!({"swarm": {"advertise": "eth0"}}), "advertise"),
        (json!({"kubernetes": {"kubeadmConfig": "a: 1"}}), "no kind"),
        (json!({"name": "template", "swarm": {"compose": "services: {}"}}), "pass --name"),
    ] {
        request["provisionId"] = json!(id);
        let detail = rig.client.post("/v1/deployments", request).await.refused(422);
        assert!(detail.contains(cause), "{detail}");
    }
    let cli = rig.runnel.cli(&rig.client).env("RUNNEL_REGISTRY_PASSWORD", "for-one-of-them");
    let compose = rig.file("compose.yaml", "services: {}");
    let registries = ["deploy", "p", "--swarm", &compose, "--registry=me@one.invalid", "--registry=me@two.invalid"];
    assert!(cli.run(&registries).await.failed(1).contains("the password of me@one.invalid is needed"));
    let stranger = rig.runnel.user("bob").await;
    stranger.post("/v1/deployments", json!({"provisionId": id, "script": script})).await.refused(404);
    stranger.post("/v1/host-keys", json!({"provisionId": id, "machine": "a"})).await.refused(404);
    rig.runnel.admin.post("/v1/inventories", json!({"provisionId": id})).await.refused(403);
    for misplaced in
        [&["--script", "x", "--check"][..], &["--playbook", "x", "--offline"], &["--swarm", "--pod-cidr", "x"]]
    {
        rig.cli.run(&[&["deploy", "p"], misplaced].concat()).await.failed(2);
    }

    rig.cli
        .run(&["playbook", "add", "nothing", &rig.file("nothing.yml", "- {hosts: a, gather_facts: false}")])
        .await
        .ok();
    let (ran, deployment) = rig.deploy(&["--stored-playbook", "nothing"]).await;
    ran.ok();
    assert!(rig.cli.run(&["playbook", "delete", "nothing"]).await.failed(1).contains("in use by deployment nothing"));
    rig.client.delete(&format!("/v1/deployments/{}", text(&deployment, "id"))).await.ok();
    rig.cli.run(&["playbook", "delete", "nothing"]).await.ok();
}
