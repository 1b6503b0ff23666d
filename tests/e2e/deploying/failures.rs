//! Each way for a deployment to go wrong ends in a state that is clear and true.

use serde_json::json;
use service::ServiceName;

use super::Rig;
use super::rig::{result, states};
use crate::harness::text;

const FAILING: &str = "
- hosts: all
  gather_facts: false
  tasks:
    - {block: [fail: {msg: passing}], rescue: [debug: {msg: rescued}]}
    - name: check the disk
      shell: '[ {{ inventory_hostname }} = a ] || { echo disk full >&2; exit 4; }'
";

pub async fn a_failing_task_says_where(rig: &mut Rig) {
    let (ran, deployment) = rig.deploy(&["--playbook", &rig.file("failing.yml", FAILING)]).await;
    let expected = "b: playbook failed at the task 'check the disk' (failing.yml:6): exit status 4: disk full";
    assert_eq!(
        (&deployment["error"], states(&deployment)),
        (&json!(expected), json!({"a": "succeeded", "b": "failed"}))
    );
    assert!(ran.failed(1).contains(expected));

    let (_, deployment) =
        rig.deploy(&["--playbook", &rig.file("typo.yml", "- hosts: all\n  tasks:\n    - comand: id\n")]).await;
    let error = text(&deployment, "error");
    assert!(error.contains("comand") && error.contains("typo.yml") && error.contains('3'), "{error}");
}

pub async fn a_cancel_ends_the_remote_work(rig: &mut Rig) {
    let work = |machine: &str| format!("trap '' TERM; sleep 86402 & touch /tmp/cancel-{machine}; wait");
    let playbook = json!([{"hosts": "b", "become": true, "gather_facts": false, "tasks": [{"shell": work("b")}]}]);
    for (machine, request) in [
        ("a", json!({"machines": ["a"], "script": {"contents": work("a"), "become": true}})),
        ("b", json!({"playbook": {"contents": playbook.to_string()}})),
    ] {
        let operation = rig.start(request).await;
        rig.await_file(machine, &format!("/tmp/cancel-{machine}")).await;
        rig.client.post(&format!("/v1/operations/{}/cancel", text(&operation, "id")), json!({})).await.ok();
        let deployment = rig.ended(&operation).await;
        assert_eq!((&deployment["state"], states(&deployment)), (&json!("cancelled"), json!({machine: "cancelled"})));
        assert_eq!(rig.on(machine, "grep -ls '8640[2]' /proc/[0-9]*/cmdline; true").await, "");
    }
}

pub async fn a_killed_deployer_resumes_only_what_is_repeatable(rig: &mut Rig) {
    let work = |name: &str| {
        format!(
            "echo run >>/tmp/{name}; until [ -e /tmp/go-on ]; do sleep 0.2; done; echo; echo; touch /tmp/{name}-end"
        )
    };
    let script = rig.start(json!({"machines": ["a"], "script": {"contents": work("script")}})).await;
    let playbook = json!([{"hosts": "a", "gather_facts": false, "tasks": [{"shell": work("task")}]}]);
    let playbook = rig.start(json!({"playbook": {"contents": playbook.to_string()}})).await;
    rig.await_file("a", "/tmp/script").await;
    rig.await_file("a", "/tmp/task").await;
    rig.runnel.process(ServiceName::Deployer).restart().await;

    let script = rig.ended(&script).await;
    assert_eq!((&script["state"], states(&script)), (&json!("failed"), json!({"a": "unknown"})));
    assert!(text(&script, "error").contains("unknown outcome"));
    rig.on("a", "touch /tmp/go-on").await;
    let playbook = rig.ended(&playbook).await;
    assert_eq!((&playbook["state"], states(&playbook)), (&json!("succeeded"), json!({"a": "succeeded"})));
    rig.await_file("a", "/tmp/script-end").await;
    assert_eq!(rig.on("a", "wc -l </tmp/script; wc -l </tmp/task").await, "1\n2");
}

pub async fn a_changed_host_key_stops_the_run(rig: &mut Rig) {
    // sshd reads its keys anew for each connection.
    let rekey = "for key in /etc/ssh/host_key /etc/ssh/ssh_host_ed25519_key; do\n\
                 [ ! -e $key ] || { rm $key; ssh-keygen -qt ed25519 -N '' -f $key; }; done";
    rig.deploy(&["--script", &rig.file("rekey.sh", rekey), "--become", "-m", "b", "--once"]).await.0.ok();
    let mark = rig.file("mark.sh", "touch /tmp/marked");
    let limited = rig.file("limited.yml", "- {hosts: all, gather_facts: false, tasks: [raw: touch /tmp/marked]}");
    for arguments in [&["--script", &mark][..], &["--playbook", &limited, "--limit", "b"]] {
        let error = rig.deploy(arguments).await.0.failed(1);
        assert!(error.contains("the host key of b has changed from SHA256:"), "{error}");
    }
    assert!(rig.cli.run(&["ssh", "p", "b", "--", "true"]).await.code != Some(0));
    rig.cli.run(&["ssh", "p", "b", "--renew-host-key", "--", "test ! -e /tmp/marked"]).await.ok();
    rig.on("a", "test ! -e /tmp/marked").await;
    rig.deploy(&["--script", &mark]).await.0.ok();
}

pub async fn an_unreachable_host_hides_no_other(rig: &mut Rig) {
    rig.on("a", "true").await;
    rig.machines.cut_off_b();
    crate::harness::eventually("b has gone", async || {
        let (_, deployment) =
            rig.deploy(&["--script", &rig.file("hello.sh", "echo hello"), "--connect-timeout", "1"]).await;
        assert_eq!(result(&deployment, "a")["stdout"], "hello\n");
        (result(&deployment, "b")["state"] == "unreachable").then_some(())
    })
    .await;
    let playbook = rig.file("ping.yml", "- {hosts: all, gather_facts: false, tasks: [ping: ]}");
    let (ran, deployment) = rig.deploy(&["--playbook", &playbook, "--connect-timeout", "1"]).await;
    assert_eq!(states(&deployment), json!({"a": "succeeded", "b": "unreachable"}));
    assert!(ran.failed(1).contains("b: playbook found the machine unreachable at the task 'ping'"));
}
