//! Stopping, shelving, starting, and the console.

use sandbox::Boot;
use serde_json::{Value, json};

use super::{CLUSTER, World, assert_says};
use crate::deploying::Rig;
use crate::harness::text;

const SHELVED: &str = "SHELVED_OFFLOADED";

#[tokio::test]
async fn no_apply_or_repair_undoes_a_stop_and_status_and_cost_follow_it() {
    let world = World::with(CLUSTER).await;
    let running = world.show("p").await["costPerHour"]["now"].as_f64().unwrap();
    assert_says(&world.run("stop p login").await.ok(), "p is partly stopped.");
    assert_says(
        &world.run("stop p workers --shelve").await.ok(),
        "workers/0, workers/1, workers/2 are shelved; login is stopped",
    );
    assert_eq!((world.count("SHUTOFF"), world.count(SHELVED)), (1, 3));
    let shown = world.show("p").await;
    assert_eq!(
        (&shown["status"], &shown["power"][0]["wanted"], &shown["power"][1]["actual"]),
        (&json!("stopped"), &json!("stopped"), &json!("shelved"))
    );
    let cost = shown["costPerHour"]["now"].as_f64().unwrap();
    assert!(cost > 0.0 && cost < running / 3.0, "{cost} of {running}");

    let writes = world.sandbox.writes().len();
    for command in ["apply p app.yaml --yes", "drift p --repair", "plan p app.yaml --exit-code", "stop p workers"] {
        world.run(command).await.ok();
    }
    assert_eq!(world.sandbox.writes().len(), writes);

    // What is made again, or has to be unshelved for a change, ends as it was wanted.
    let gone = world.id("workers/1").await;
    world.sandbox.call("demo", "DELETE", &format!("/compute/v2.1/servers/{gone}"), Value::Null).unwrap();
    let repair = world.run("drift p --repair").await;
    assert!(!repair.stderr.contains("should not be"), "{repair:#?}");
    repair.ok();
    assert_ne!(world.id("workers/1").await, gone);
    world.run("stop p login --shelve").await.ok();
    let resized = world.run("apply p app.yaml --param flavor=m1.medium --yes").await;
    assert_says(&resized.stderr, "login: it is unshelved for the change, and is then shelved");
    resized.ok();
    assert_eq!(world.count(SHELVED), 4);
    assert_eq!(world.item(&world.id("login").await).json["flavor"]["original_name"], "m1.medium");

    assert_says(&world.run("reboot p login").await.failed(1), "`login` is shelved; start it instead");
    assert_says(&world.run("console p login").await.failed(1), "`login` has no console");
    assert_says(&world.run("start p nobody").await.failed(1), "p has no machine `nobody`; it has: login, workers/0");
    for _ in 0..2 {
        assert_says(&world.run("start p").await.ok(), "p is ready.");
    }
    assert_eq!(world.count("ACTIVE"), 4);
    let boots = async || world.run("console p workers/0").await.ok().matches("login:").count();
    let before = boots().await;
    world.run("reboot p workers/0").await.ok();
    assert_eq!(boots().await, before + 1);

    world.run("stop p --shelve").await.ok();
    world.run("destroy p --yes").await.ok();
    assert_eq!(Vec::from_iter(world.sandbox.inventory().iter().map(|item| item.kind)), ["volume"]);
}

#[tokio::test]
async fn power_that_was_changed_by_hand_is_shown_beside_the_wanted_and_a_hold_refuses_every_change() {
    let world = World::with(CLUSTER).await;
    world.run("stop p login").await.ok();
    let action = format!("/compute/v2.1/servers/{}/action", world.id("login").await);
    world.sandbox.call("demo", "POST", &action, json!({"os-start": null})).unwrap();
    assert_says(&world.run("drift p").await.stderr, "login is running, and should not be");
    let shown = world.show("p").await;
    assert_eq!((&shown["power"][0]["wanted"], &shown["power"][0]["actual"]), (&json!("stopped"), &json!("running")));
    assert_eq!(shown["status"], "drifted");
    world.run("stop p login").await.ok();
    assert_eq!(world.count("SHUTOFF"), 1);

    let mut database = world.runnel.database.connect().await;
    sqlx::query("UPDATE provisions SET held_by = 'Heat manages it'").execute(&mut database).await.unwrap();
    for command in [
        "start p",
        "apply p app.yaml --yes",
        "drift p --repair",
        "scale p workers 4",
        "expire p --in 1h",
        "destroy p --yes",
    ] {
        assert_says(&world.run(command).await.failed(1), "p cannot be changed: Heat manages it");
    }
    for command in ["plan p app.yaml", "drift p", "destroy p --forget --yes"] {
        world.run(command).await.ok();
    }
    assert_eq!(world.servers().len(), 4);
}

#[tokio::test]
async fn a_console_masks_secrets_and_a_failed_boot_shows_its_end() {
    let template = r##"heat_template_version: 2018-08-31
parameters:
  password: {type: string, hidden: true, default: canary-on-the-console}
resources:
  lan: {type: OS::Neutron::Net}
  range: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, cidr: 10.140.0.0/24}}
  web:
    type: OS::Nova::Server
    properties:
      image: debian-12
      flavor: m1.small
      networks: [{subnet: {get_resource: range}}]
      user_data_format: RAW
      user_data: {str_replace: {template: "#!/bin/sh\nset -x\necho WORD\n", params: {WORD: {get_param: password}}}}
"##;
    let world = World::with(template).await;
    let log = world.run("console p web").await.ok();
    assert!(log.contains("******") && log.contains("p-web login:") && !log.contains("canary"), "{log}");
    assert_eq!(
        world.run("console p web --lines 1 --json").await.json(),
        json!({"machine": "web", "log": "p-web login:\n"})
    );

    world.sandbox.set_boot("q-web", Boot::Fail("no root file system".into()));
    let failure = world.run("apply q app.yaml --yes").await.failed(1);
    assert_says(&failure, "the end of its console");
    assert_says(&failure, "Kernel panic");
}

#[tokio::test]
async fn a_stopped_machine_is_passed_by_and_catches_up_and_a_silent_one_shows_its_console() {
    let rig = Rig::sandbox().await;
    let run = async |command: &str| rig.cli.run(&Vec::from_iter(command.split(' '))).await;
    run("stop p b").await.ok();
    let script = rig.file("mark.sh", "touch /tmp/marked");
    run(&format!("script add mark {script}")).await.ok();
    let plan = text(&rig.provision().await, "planId");
    let script = text(&rig.client.list("/v1/scripts").await[0], "id");
    rig.client
        .succeeded(&rig.client.post("/v1/provisions", json!({"planId": plan, "scriptId": script})).await.ok())
        .await;
    assert_says(&run("deploy p").await.failed(1), "it is stopped; start it first");
    assert_says(&run("start p").await.ok(), "p is ready.");
    rig.on("b", "test -e /tmp/marked").await;

    // Nothing listens there.
    let request = json!({"name": "p", "basePlanId": plan, "logins": {"a": {"port": 1}}});
    let plan = rig.client.create("/v1/plans", request).await;
    rig.client.succeeded(&rig.client.post("/v1/provisions", json!({"planId": plan})).await.ok()).await;
    let (silent, _) = rig.deploy(&["--script", &rig.file("other.sh", "true"), "--connect-timeout", "1"]).await;
    assert_says(&silent.failed(1), "p-a login:");
}
