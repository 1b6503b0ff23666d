//! `runnel import`. The lab's tests do the same with a real Heat.

use sandbox::{Config, Sandbox, Verdict};
use serde_json::{Value, json};
use service::ServiceName;

use super::fake_heat::{FakeHeat, PASSWORD, TOKEN};
use crate::dashboard::browser::Browser;
use crate::harness::{Cli, Ran, Runnel, eventually, text};

const IMPORT: &str = "import shop --heat-stack old --cloud uni";

struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    heat: FakeHeat,
    cli: Cli,
}

async fn run(cli: &Cli, command: &str) -> Ran {
    cli.run(&command.split(' ').collect::<Vec<_>>()).await
}

impl World {
    async fn start() -> Self {
        let runnel = Runnel::start_with(&[("RUNNEL_LEASE_SECONDS", "3")]).await;
        let (sandbox, cli) = (Sandbox::start(Config::default()).unwrap(), runnel.cli(&runnel.admin));
        let make = |path, kind: &str, object| {
            text(&sandbox.call("demo", "POST", path, json!({kind: object})).unwrap()[kind], "id")
        };
        let volume = make("/volume/v3/volumes", "volume", json!({"size": 1, "name": "data"}));
        let heat = FakeHeat::start(volume, make("/network/v2.0/networks", "network", json!({"name": "by-heat"}))).await;
        let entry = format!("    orchestration_endpoint_override: {}\n    auth:", heat.url);
        runnel.write("clouds.yaml", sandbox.clouds_yaml().replace("    auth:", &entry));
        runnel.write("hidden.yaml", format!("token: {TOKEN}"));
        run(&cli, "cloud add uni --entry sandbox-demo").await.ok();
        sandbox.clear_calls();
        Self { runnel, sandbox, heat, cli }
    }

    async fn import(&self, options: &str) -> Ran {
        run(&self.cli, format!("{IMPORT} {options}").trim()).await
    }

    fn ids(&self) -> Vec<String> {
        self.sandbox.inventory().into_iter().map(|item| item.id).collect()
    }
}

#[tokio::test]
async fn an_imported_stack_is_held_until_it_is_released_and_then_plans_empty() {
    let world = World::start().await;
    let ids = world.ids();
    assert!(world.import("--yes").await.failed(1).contains("--params: token"));
    assert!(world.import("--yes --param token=wrong").await.failed(1).contains("not the one that the stack has"));
    assert!(world.import("--params hidden.yaml").await.failed(1).contains("--yes"));
    assert!(world.import("--params hidden.yaml --dry-run --write out").await.ok().contains("inner/net"));
    assert!(world.sandbox.writes().is_empty());
    assert!(!world.import("--params hidden.yaml --dry-run --json").await.ok().contains(TOKEN));

    assert_eq!(world.import("--params hidden.yaml --yes --json").await.json()["released"], false);
    let plan = "shop out/template.yaml --env out/environment.yaml --params hidden.yaml";
    for command in ["destroy shop --yes".to_owned(), format!("apply {plan} --param size=2 --yes")] {
        assert!(run(&world.cli, &command).await.failed(1).contains("--release"), "{command}");
    }
    let twin = run(&world.cli, "import twin --heat-stack old --cloud uni --params hidden.yaml --yes").await;
    assert!(twin.failed(1).contains("belongs to a provision already"));

    // The hidden value is not asked for again.
    let released = world.import("--release --yes --json").await.json();
    assert_eq!(released["lingeringStacks"], json!([{"name": "old-inner", "id": "nested"}]));
    assert!(!world.heat.stack().has_lost_resources && world.ids() == ids);
    assert_eq!(run(&world.cli, "outputs shop --reveal --json").await.json()["all"], json!([PASSWORD, TOKEN, "root"]));
    assert_eq!(run(&world.cli, &format!("plan {plan} --json")).await.json()["preview"]["changes"], json!([]));
    assert!(world.import("--release --yes").await.failed(1).contains("there is a provision `shop` already"));
    assert!(![PASSWORD, TOKEN].iter().any(|secret| world.runnel.logs().contains(secret)));
    run(&world.cli, "destroy shop --yes").await.ok();
    assert!(world.sandbox.list("volume").is_empty());
}

#[tokio::test]
async fn what_cannot_be_taken_is_named_before_anything_changes() {
    let world = World::start().await;
    let (original, import) = (world.heat.stack().template.clone(), "--params hidden.yaml --release --yes");
    world.heat.stack().template["resources"]["queue"] = json!({"type": "OS::Zaqar::Queue"});
    assert!(world.import(import).await.failed(1).contains("OS::Zaqar::Queue"));
    world.heat.stack().template["resources"]["queue"] = json!({"type": "OS::Neutron::Net"});
    assert!(world.import(import).await.failed(1).contains("queue: the template makes this network"));
    world.heat.stack().template = original;
    let volume = format!("/volume/v3/volumes/{}", world.heat.stack().volume);
    world.sandbox.call("demo", "PUT", &volume, json!({"volume": {"name": "renamed"}})).unwrap();
    assert!(world.import(import).await.failed(1).contains("data: the volume differs from the template in `name`"));
    assert!(run(&world.cli, "import shop --heat-stack none --cloud uni").await.failed(1).contains("no stack `none`"));
    assert!(world.sandbox.writes().is_empty() && world.heat.stack().status == "CREATE_COMPLETE");

    world.heat.stack().allows_abandon = true;
    assert_eq!(world.import(&format!("{import} --allow-changes --json")).await.json()["lingeringStacks"], json!([]));
    assert_eq!(world.sandbox.call("demo", "GET", &volume, Value::Null).unwrap()["volume"]["name"], "data");
    assert!(world.heat.stack().template["resources"]["data"].get("deletion_policy").is_none());
}

#[tokio::test]
async fn a_stack_whose_update_failed_or_that_has_changed_is_never_deleted() {
    let world = World::start().await;
    let import = "--params hidden.yaml --release --yes";
    world.heat.stack().fails_updates = true;
    for _ in 0..2 {
        assert!(world.import(import).await.failed(1).contains("UPDATE_FAILED"));
    }
    // A check makes the stack complete again, and gives no resource its policy.
    world.heat.stack().status = "CHECK_COMPLETE";
    world.heat.stack().fails_updates = false;
    let adopted = std::mem::replace(&mut world.heat.stack().volume, "another".into());
    assert!(world.import(import).await.failed(1).contains("`data` has changed in Heat"));
    world.heat.stack().volume = adopted;
    world.import(import).await.ok();
    assert!(!world.heat.stack().has_lost_resources);
    // The policies that the release gave Heat are not the provision's.
    run(&world.cli, "destroy shop --yes").await.ok();
    assert!(world.sandbox.list("volume").is_empty());
}

#[tokio::test]
async fn an_import_resumes_after_a_kill_at_each_of_its_steps() {
    let mut world = World::start().await;
    let (ids, admin) = (world.ids(), world.runnel.admin.clone());
    world.sandbox.intercept(|call| if call.is_write() { Verdict::HangAfter } else { Verdict::Pass });
    world.heat.stack().hangs_after = Some("GET /old/root/resources/password");
    let request =
        json!({"name": "shop", "cloud": "uni", "stack": "old", "parameters": {"token": TOKEN}, "release": true});
    let operation = admin.post("/v1/imports", request).await.ok();
    // After the first of these, it is killed while it adopts.
    for next in
        [None, Some("DELETE /old/root/abandon"), Some("PATCH /old/root"), Some("DELETE /old/root"), Some("GET "), None]
    {
        let is_adopting = next == Some("DELETE /old/root/abandon");
        let hangs =
            async || world.heat.stack().hangs_after.is_none() && (!is_adopting || !world.sandbox.writes().is_empty());
        eventually("the step hangs", async || hangs().await.then_some(())).await;
        world.runnel.process(ServiceName::Gateway).kill();
        world.heat.stack().hangs_after = next;
        if is_adopting {
            world.sandbox.stop_intercepting();
        }
        world.runnel.process(ServiceName::Gateway).start().await;
    }
    assert_eq!(admin.succeeded(&operation).await["result"]["lingeringStacks"][0]["id"], "nested");
    assert!(!world.heat.stack().has_lost_resources && world.ids() == ids);
    assert_eq!(admin.list("/v1/provisions").await[0]["heldBy"], Value::Null);
}

#[tokio::test]
async fn a_stack_is_imported_from_the_dashboard() {
    let world = World::start().await;
    let browser = Browser::signed_in(&world.runnel, "admin", "/").await;
    browser.click("Import from Heat").await;
    browser.fill("Stack", "old").await;
    browser.fill("Provision name", "shop").await;
    browser.click_at("//input[@name='release']").await;
    browser.click("Preview").await;
    browser.fill("token", "wrong").await;
    browser.click("Preview").await;
    browser.sees("is not the one that the stack has").await;
    browser.fill("token", TOKEN).await;
    browser.click("Preview").await;
    browser.sees("inner/net").await;
    assert!(world.sandbox.writes().is_empty());
    browser.click("Import and release").await;
    browser.sees("keeps the nested stack old-inner").await;
    assert_eq!(world.heat.stack().status, "DELETE_COMPLETE");
    browser.close().await;
}
