//! One status says all that is not as declared, in the list, the API and the metrics.

use sandbox::Verdict;
use serde_json::json;
use service::ServiceName;

use super::Rig;
use super::standing::WORKERS;
use crate::harness::{Client, eventually, text};

/// Checks the status wherever it is shown, and returns what `show` prints.
async fn assert_status(rig: &Rig, expected: &str) -> String {
    let provision = rig.provision().await;
    assert_eq!(
        (text(&provision, "status").as_str(), &provision["state"]),
        (expected, &json!("ready")),
        "{provision:#}"
    );
    let listed = rig.cli.run(&["list"]).await.ok();
    assert_eq!(listed.lines().nth(1).unwrap().split_whitespace().nth(1), Some(expected));
    rig.cli.run(&["show", "p"]).await.ok()
}

#[tokio::test]
async fn software_that_has_failed_shows_until_it_is_made_good() {
    let mut rig = Rig::sandbox_cloud().await;
    rig.cli.run(&["apply", "p", &rig.file("template.yaml", WORKERS), "--yes"]).await.ok();
    assert!(assert_status(&rig, "ready").await.starts_with("p is ready."));

    let script = "touch /tmp/begun; [ $RUNNEL_MACHINE != w-3 ] || [ -e /tmp/room ] || exit 1\n\
                  until [ -e /tmp/go-on ] || [ $RUNNEL_MACHINE != w ]; do sleep 0.2; done";
    let operation = rig.start(json!({"name": "app", "script": {"contents": script}})).await;
    rig.await_file("w", "/tmp/begun").await;
    assert_status(&rig, "deploying").await;
    assert!(rig.cli.run(&["deploy", "p"]).await.failed(1).contains("in use by the operation"));
    rig.client.post(&format!("/v1/operations/{}/cancel", text(&operation, "id")), json!({})).await.ok();
    rig.ended(&operation).await;
    assert!(assert_status(&rig, "softwareFailed").await.contains("the deployment app has failed on w"));
    let metrics = Client::new(&rig.runnel.process(ServiceName::Provisioner).url);
    eventually("the metrics say so", async || {
        metrics.get("/metrics").await.text.contains("runnel_provisions{status=\"softwareFailed\"} 1").then_some(())
    })
    .await;
    rig.on("w", "touch /tmp/go-on").await;
    rig.cli.run(&["deploy", "p"]).await.ok();
    assert_status(&rig, "ready").await;

    rig.cli.run(&["scale", "p", "w", "3"]).await.failed(1);
    assert!(assert_status(&rig, "softwareFailed").await.contains("the deployment app has failed on w-3"));
    rig.on("w-3", "touch /tmp/room").await;
    rig.cli.run(&["deploy", "p"]).await.ok();
    assert_status(&rig, "ready").await;
}

#[tokio::test]
async fn drift_a_failed_check_and_stopped_machines_show() {
    let (rig, cloud) = Rig::with_sandbox().await;
    let template = rig.file("template.yaml", WORKERS);
    rig.cli.run(&["apply", "p", &template, "--yes"]).await.ok();
    let server = cloud.list("server").into_iter().find(|server| server.name == "p-w-2").unwrap();
    let server = format!("/compute/v2.1/servers/{}", server.id);

    cloud.call("demo", "POST", &format!("{server}/action"), json!({"os-stop": null})).unwrap();
    assert!(rig.cli.run(&["drift", "p"]).await.stderr.contains("w-2 is not running"));
    assert!(assert_status(&rig, "stopped").await.contains("w-2 is not running"));
    cloud.call("demo", "POST", &format!("{server}/action"), json!({"os-start": null})).unwrap();
    rig.cli.run(&["apply", "p", &template]).await.ok();
    assert_status(&rig, "ready").await;

    cloud.intercept(|call| if call.path.contains("/servers") { Verdict::FailBefore(403) } else { Verdict::Pass });
    rig.cli.run(&["drift", "p"]).await.failed(1);
    assert!(assert_status(&rig, "checkFailed").await.contains("the last drift check failed"));
    cloud.intercept(|_| Verdict::Pass);

    cloud.call("demo", "DELETE", &server, json!(null)).unwrap();
    rig.cli.run(&["drift", "p"]).await.failed(3);
    assert_status(&rig, "drifted").await;
    rig.cli.run(&["drift", "p", "--repair"]).await.ok();
    assert_status(&rig, "ready").await;
}
