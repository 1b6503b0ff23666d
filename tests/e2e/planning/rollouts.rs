//! `up` and `scale`.

use sandbox::{Boot, Verdict};
use service::ServiceName;

use super::*;
use crate::harness::{eventually, text};

/// Software for [`GROUP`], which adds a line to a file each time that it is created.
const SOFTWARE: &str = "    app:
      type: tosca.nodes.SoftwareComponent
      requirements: [{host: web}]
      interfaces: {Standard: {create: create.sh}}
";
const CREATE: &str = "echo created >> /var/tmp/app\n";

fn with_guests() -> sandbox::Config {
    sandbox::Config { guests: true, ..sandbox::Config::default() }
}

impl World {
    /// The kinds of an operation's children, oldest first.
    async fn children(&self, parent: &Value) -> Vec<String> {
        let children = self.ann.list(&format!("/v1/operations?parentId={}", text(parent, "id"))).await;
        children.iter().rev().map(|child| text(child, "kind")).collect()
    }

    async fn machines(&self) -> Vec<String> {
        let provision = self.ann.list("/v1/provisions").await.remove(0);
        provision["deployParameters"].as_array().unwrap().iter().map(|machine| text(machine, "name")).collect()
    }

    async fn assert_installed_once_on_each(&self, count: usize) {
        let machines = self.machines().await;
        assert_eq!(machines.len(), count);
        for machine in machines {
            assert_eq!(self.cli.run(&["ssh", "app", &machine, "--", "cat", "/var/tmp/app"]).await.ok(), "created\n");
        }
    }
}

#[tokio::test]
async fn up_installs_the_software_and_scale_brings_it_to_new_machines() {
    let world = World::of(Runnel::start().await, with_guests()).await;
    world.runnel.write("create.sh", CREATE);
    let file = world.runnel.write("app.yaml", format!("{GROUP}{SOFTWARE}"));
    assert_eq!(world.cli.run(&["up", "app", &file, "--cloud", "sim", "--json"]).await.json()["state"], "ready");
    let first = world.servers();
    world.cli.run(&["scale", "app", "web", "2"]).await.ok();
    world.cli.run(&["up", "app", &file]).await.ok();
    world.assert_installed_once_on_each(2).await;

    assert_says(&world.cli.run(&["scale", "app", "web", "1"]).await.failed(1), "--yes");
    world.cli.run(&["scale", "app", "web", "1", "--yes"]).await.ok();
    assert_eq!(world.servers(), first);
}

#[tokio::test]
async fn up_survives_a_killed_gateway_and_repeats_nothing() {
    let runnel = Runnel::start_separately(&[("RUNNEL_LEASE_SECONDS", "3")]).await;
    let mut world = World::of(runnel, with_guests()).await;
    world.sandbox.set_boot("web", Boot::Stuck);
    let mut plan = request(&format!("{GROUP}{SOFTWARE}"), json!({}));
    plan["template"]["files"]["create.sh"] = CREATE.into();
    let up = world.ann.post("/v1/rollouts", json!({ "plan": plan })).await.ok();
    eventually("the server is being built", async || world.servers().pop()).await;
    world.runnel.process(ServiceName::Gateway).kill();
    world.sandbox.finish_builds();
    world.runnel.process(ServiceName::Gateway).start().await;

    let result = world.ann.succeeded(&up).await["result"].clone();
    assert_eq!(world.children(&up).await, ["apply", "deploy"]);
    let plans = world.ann.list("/v1/plans").await;
    assert_eq!((plans.len(), &plans[0]["id"]), (1, &result["planId"]));
    world.assert_installed_once_on_each(1).await;
}

#[tokio::test]
async fn up_ends_as_its_step_does() {
    let world = World::start().await;
    let up = async |more: Value| world.ann.post("/v1/rollouts", json!({ "plan": request(GROUP, more) })).await.ok();
    let unplannable = world.ann.finished(&up(json!({"parameters": {"cores": 99}})).await).await;
    assert_says(&text(&unplannable, "error"), "too few cores");

    world.sandbox.set_boot("web", Boot::Stuck);
    let stuck = up(json!({})).await;
    eventually("the server is being built", async || world.servers().pop()).await;
    world.ann.post(&format!("/v1/operations/{}/cancel", text(&stuck, "id")), json!({})).await.ok();
    assert_eq!(world.ann.finished(&stuck).await["state"], "cancelled");
    assert!(world.ann.list("/v1/operations?state=running").await.is_empty());

    world.sandbox.finish_builds();
    let again = world.ann.succeeded(&up(json!({})).await).await;
    assert_eq!((world.servers().len(), &again["result"]["deploymentId"]), (1, &Value::Null));
    assert_says(&world.ann.post("/v1/rollouts", json!({})).await.refused(422), "give one of");
}

#[tokio::test]
async fn a_scaled_size_lasts_until_the_template_states_another() {
    let world = World::start().await;
    world.apply(GROUP, json!({"parameters": {"cores": 2}})).await;
    let provision = text(&world.ann.list("/v1/provisions").await[0], "id");
    let scale = async |group: &str, size: u32| {
        world.ann.post("/v1/scalings", json!({"provisionId": provision, "group": group, "size": size})).await
    };
    assert_says(&scale("db", 2).await.refused(422), "its groups are: web");
    assert_says(&scale("web", 5).await.refused(422), "at most 4");
    world.ann.succeeded(&scale("web", 3).await.ok()).await;
    assert_eq!(world.servers().len(), 3);

    let kept = world.plan(GROUP, json!({})).await.ok();
    assert_eq!((each(&kept, "flavor"), &kept["groups"][0]["scaled"]), (vec![json!("m1.medium"); 3], &json!(true)));
    assert_eq!(world.plan(GROUP, json!({"parameters": {"count": 2}})).await.ok()["groups"][0]["size"], 2);
    assert_eq!(world.plan(GROUP, json!({"reoptimise": true})).await.ok()["groups"][0]["size"], 1);
}

#[tokio::test]
async fn scaling_down_is_no_consent_to_lose_what_stays() {
    let world = World::start().await;
    world.apply(GROUP, json!({"sizes": {"web": 2}})).await;
    let before = world.servers();
    // An update that failed leaves a plan whose rebuilds are still to come.
    world
        .sandbox
        .intercept(|call| if call.path.ends_with("/action") { Verdict::FailBefore(400) } else { Verdict::Pass });
    let plan = world.plan(&GROUP.replace("debian, version: '12'", "ubuntu"), json!({})).await.ok();
    let apply = world.ann.post("/v1/provisions", json!({"planId": plan["id"], "allowDataLoss": true})).await.ok();
    assert_eq!(world.ann.finished(&apply).await["state"], "failed");
    assert_says(
        &world.cli.run(&["scale", "app", "web", "1", "--yes"]).await.failed(1),
        "would also lose the data of web",
    );
    assert_eq!(world.servers(), before);
}

#[tokio::test]
async fn a_heat_group_scales_too() {
    let world = World::start().await;
    let template = "\
heat_template_version: 2021-04-16
resources:
  disks:
    type: OS::Heat::ResourceGroup
    properties: {count: 1, resource_def: {type: OS::Cinder::Volume, properties: {size: 5}}}
";
    world.apply(template, json!({})).await;
    for size in [3, 0] {
        world.cli.run(&["scale", "app", "disks", &size.to_string(), "--yes"]).await.ok();
        assert_eq!(world.sandbox.list("volume").len(), size);
    }
}
