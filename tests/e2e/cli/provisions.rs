//! A provision's life through the command line, on the sandbox.

use std::time::Duration;

use sandbox::{Boot, Config, Sandbox};
use serde_json::{Value, json};
use service::ServiceName;

use crate::harness::{Cli, Ran, Runnel, eventually, text};

const TEMPLATE: &str = "heat_template_version: 2018-08-31
parameters:
  image: {type: string, default: debian-12}
  label: {type: string, default: first}
  secret: {type: string, hidden: true, default: hidden-words}
resources:
  net: {type: OS::Neutron::Net, properties: {name: {get_param: label}}}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  web:
    type: OS::Nova::Server
    properties: {name: web, flavor: m1.small, image: {get_param: image}, networks: [{subnet: {get_resource: subnet}}]}
outputs:
  label: {value: {get_param: label}}
  secret: {value: {get_param: secret}}
";

struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    cli: Cli,
}

impl World {
    async fn start(config: Config) -> Self {
        let runnel = Runnel::start_with(&[("RUNNEL_LEASE_SECONDS", "3")]).await;
        let (sandbox, cli) = (Sandbox::start(config).unwrap(), runnel.cli(&runnel.admin));
        runnel.write("clouds.yaml", sandbox.clouds_yaml());
        runnel.write("app.yaml", TEMPLATE);
        cli.run(&["cloud", "add", "uni", "--entry", "sandbox-demo"]).await.ok();
        Self { runnel, sandbox, cli }
    }

    async fn run(&self, command: &str) -> Ran {
        self.cli.run(&command.split(' ').collect::<Vec<_>>()).await
    }

    /// Starts an apply whose server stays in BUILD, and waits until it is.
    async fn stuck_apply(&self) -> tokio::process::Child {
        self.sandbox.set_boot("web", Boot::Stuck);
        let child = self.cli.command(&["apply", "shop", "app.yaml", "--yes"]).spawn().unwrap();
        eventually("the server is being built", async || self.sandbox.list("server").pop()).await;
        child
    }

    fn network_name(&self) -> String {
        self.sandbox.list("network").remove(0).name
    }
}

async fn ended(child: tokio::process::Child) -> (Option<i32>, String) {
    let output = tokio::time::timeout(crate::harness::TIMEOUT, child.wait_with_output()).await.unwrap().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn nothing_changes_without_the_consent_that_it_needs() {
    let world = World::start(Config::default()).await;
    let plan = world.run("plan shop app.yaml --cloud uni").await.ok();
    assert!(plan.contains("+ create web (server)") && plan.contains("Cost on uni:"), "{plan}");
    assert!(world.run("apply shop app.yaml").await.failed(1).contains("--yes"));
    world.sandbox.set_quota("cores", 0).unwrap();
    assert!(world.run("apply shop app.yaml --yes").await.failed(1).contains("cores needs 1 more, with 0 of 0 in use"));
    world.sandbox.set_quota("cores", -1).unwrap();
    assert!(world.sandbox.writes().is_empty());

    assert_eq!(world.run("apply shop app.yaml --yes --protect --json").await.json()["state"], "ready");
    assert!(world.run("apply shop app.yaml").await.failed(0).contains("No changes"));
    let refusal = world.run("apply shop app.yaml --yes --param image=ubuntu-24.04").await.failed(1);
    assert!(["LOSES DATA", "image:", "--allow-data-loss"].iter().all(|part| refusal.contains(part)), "{refusal}");
    assert!(world.run("destroy shop --yes").await.failed(1).contains("protected"));
    assert!(world.run("cloud delete uni").await.failed(1).contains("provision shop"));
    world.run("protect shop --off").await.ok();
    assert!(world.run("destroy shop").await.failed(1).contains("--yes"));
    world.run("destroy shop --yes").await.ok();
    assert_eq!(world.sandbox.inventory(), []);
    assert_eq!(world.run("orphans --json").await.json(), json!({"items": [], "next": null}));
    world.run("cloud delete uni").await.ok();
}

#[tokio::test]
async fn a_saved_plan_is_applied_exactly_or_not_at_all() {
    let world = World::start(Config::default()).await;
    let plan = async |label: &str| {
        text(&world.run(&format!("plan shop app.yaml --param label={label} --json")).await.json(), "id")
    };
    let first = plan("one").await;
    assert!(world.run(&format!("apply other --plan {first}")).await.failed(1).contains("is for the provision `shop`"));
    world.run(&format!("apply shop --plan {first}")).await.ok();

    let (stale, fresh) = (plan("two").await, plan("three").await);
    world.run(&format!("apply shop --plan {fresh}")).await.ok();
    world.run(&format!("apply shop --plan {stale}")).await.failed(1);
    assert_eq!(world.network_name(), "three");

    assert_eq!(world.run("outputs shop label").await.ok(), "three\n");
    assert!(
        !(world.run("outputs shop --json").await.ok() + &world.run("show shop").await.ok()).contains("hidden-words")
    );
    assert_eq!(
        world.run("outputs shop --reveal --json").await.json(),
        json!({"label": "three", "secret": "hidden-words"})
    );
    assert_eq!(world.run("history shop --json").await.json()["items"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn drift_exits_with_3_until_it_is_repaired() {
    let world = World::start(Config::default()).await;
    world.run("apply shop app.yaml --yes").await.ok();
    world.run("drift shop").await.ok();
    let path = format!("/network/v2.0/networks/{}", world.sandbox.list("network")[0].id);
    world.sandbox.call("demo", "PUT", &path, json!({"network": {"name": "meddled"}})).unwrap();

    let found = world.run("drift shop").await;
    assert!(found.code == Some(3) && found.stdout.contains(r#"name: "meddled" -> "first""#), "{found:?}");
    world.run("drift shop --repair").await.ok();
    assert_eq!(world.network_name(), "first");
    let schedule =
        async |time: &str| world.run(&format!("drift shop --json --every {time}")).await.json()["driftSchedule"].take();
    assert_eq!(schedule("6h --repair").await, json!({"intervalSeconds": 21_600, "repair": true}));
    assert_eq!(schedule("off").await, Value::Null);
}

#[tokio::test]
async fn a_failed_apply_says_why_and_can_be_rolled_back() {
    let world = World::start(Config::default()).await;
    world.run("apply shop app.yaml --yes").await.ok();
    let extra = "  extra: {type: OS::Nova::Server, properties: {name: extra, flavor: m1.small, image: debian-12, \
                 networks: [{subnet: {get_resource: subnet}}]}}\noutputs:";
    world.runnel.write("more.yaml", TEMPLATE.replace("outputs:", extra));
    world.sandbox.set_boot("extra", Boot::Fail("No valid host was found.".into()));

    let failed = world.run("apply shop more.yaml --yes --json --param label=second").await;
    assert!(failed.code == Some(1) && failed.stderr.contains("No valid host"), "{failed:?}");
    assert_eq!(serde_json::from_str::<Value>(&failed.stdout).unwrap()["operation"]["state"], "failed");
    world.run("apply shop --rollback --yes --allow-data-loss").await.ok();
    assert_eq!((world.network_name().as_str(), world.sandbox.list("server").len()), ("first", 1));
}

#[tokio::test]
async fn progress_resumes_across_a_restart_and_repeats_no_event() {
    let mut world = World::start(Config::default()).await;
    let apply = world.stuck_apply().await;
    world.runnel.process(ServiceName::Gateway).restart().await;
    world.sandbox.finish_builds();
    let (code, progress) = ended(apply).await;
    assert_eq!(code, Some(0), "{progress}");
    let operation = world.runnel.admin.list("/v1/operations?kind=apply").await.remove(0);
    let stored = world.runnel.admin.events(&operation).await;
    let finished = stored.iter().filter(|event| event["status"] == "succeeded").count();
    assert_eq!(progress.lines().filter(|line| line.trim_start().starts_with("done  ")).count(), finished, "{progress}");
}

#[tokio::test]
async fn a_second_apply_of_the_same_template_waits_for_the_first() {
    let world = World::start(Config::default()).await;
    world.stuck_apply().await.kill().await.unwrap();
    let again = world.cli.command(&["apply", "shop", "app.yaml", "--yes"]).spawn().unwrap();
    let previews = async || (world.runnel.admin.list("/v1/previews").await.len() == 2).then_some(());
    eventually("the second apply has its preview", previews).await;
    world.sandbox.finish_builds();
    let (code, progress) = ended(again).await;
    assert_eq!((code, world.sandbox.list("server").len()), (Some(0), 1), "{progress}");
}

#[tokio::test]
async fn a_cancelled_apply_fails_its_command_and_can_be_destroyed() {
    let world = World::start(Config::default()).await;
    let apply = world.stuck_apply().await;
    assert_eq!(world.run("cancel shop --json").await.json()["state"], "cancelled");
    let (code, progress) = ended(apply).await;
    assert!(code == Some(1) && progress.contains("was cancelled"), "{progress}");
    assert!(world.run("cancel shop").await.failed(1).contains("nothing to cancel"));
    world.run("destroy shop --yes").await.ok();
    assert_eq!(world.sandbox.inventory(), []);
}

#[tokio::test]
async fn hundreds_of_rules_get_through_a_rate_limit_and_past_their_token() {
    for retry_after in [true, false] {
        let token_life = Duration::from_secs(4);
        let world = World::start(Config { rate_limit: Some(5), retry_after, token_life, ..Config::default() }).await;
        let rules: Vec<_> = (1000..1060)
            .map(|port| json!({"protocol": "tcp", "port_range_min": port, "port_range_max": port}))
            .collect();
        let group = json!({"type": "OS::Neutron::SecurityGroup", "properties": {"rules": rules}});
        let resources: Value = (0..5).map(|number| (format!("group{number}"), group.clone())).collect();
        world
            .runnel
            .write("rules.json", json!({"heat_template_version": "2018-08-31", "resources": resources}).to_string());

        world.run("apply wall rules.json --yes").await.ok();
        let ingress =
            world.sandbox.list("security_group_rule").into_iter().filter(|rule| rule.json["protocol"] == "tcp");
        assert_eq!((world.sandbox.list("security_group").len(), ingress.count()), (5, 300));
        world.sandbox.revoke_tokens();
        world.sandbox.clear_calls();
        assert!(world.run("plan wall rules.json").await.ok().contains("No changes"));
        assert!(!world.sandbox.calls().iter().any(|call| call.path.contains("security-group-rules")));
    }
}

#[tokio::test]
async fn ssh_runs_a_command_with_the_stored_key_directly_or_by_a_jump_host() {
    let world = World::start(Config { guests: true, ..Config::default() }).await;
    let machine = "{type: tosca.nodes.Compute, capabilities: {os: {properties: {distribution: debian}}}}";
    let nodes = format!("topology_template: {{node_templates: {{front: {machine}, rear: {machine}}}}}");
    world.runnel.write("two.yaml", format!("tosca_definitions_version: tosca_simple_yaml_1_3\n{nodes}"));
    world.run("cloud set uni --floating-ips one --cidr 127.77.3.0/24").await.ok();
    let provision = world.run("apply shop two.yaml --yes --json").await.json();
    assert!(provision["deployParameters"].as_array().unwrap().iter().any(|machine| machine["jumpHost"].is_object()));

    for machine in ["front", "rear"] {
        let ran = world.run(&format!("ssh shop {machine} -- echo here; exit 7")).await;
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(7), "here\n"), "{ran:?}");
    }
    assert!(world.run("ssh shop side").await.failed(1).contains("it has front, rear"));
}

#[tokio::test]
async fn what_exists_already_can_be_adopted_rebound_and_registered() {
    let world = World::start(Config::default()).await;
    let made = world.sandbox.call("demo", "POST", "/network/v2.0/networks", json!({"network": {"name": "old"}}));
    let id = text(&made.unwrap()["network"], "id");
    let apply = format!("apply shop app.yaml --yes --json --adopt net={id} --login web:user=ada,port=2222");
    let machine = &world.run(&apply).await.json()["deployParameters"][0];
    assert_eq!([&machine["user"], &machine["port"]], [&json!("ada"), &json!(2222)]);
    let both = world.run("apply shop app.yaml --yes --login web: --login web:user=bob").await.failed(2);
    assert!(both.contains("both dropped and set"), "{both}");
    let networks = world.sandbox.list("network");
    assert_eq!((networks.len(), &networks[0].id, networks[0].name.as_str()), (1, &id, "first"));

    world.run("cloud add colleague --entry sandbox-demo").await.ok();
    world.run("cloud add stranger --entry sandbox-admin").await.ok();
    world.run("rebind shop --cloud stranger").await.failed(1);
    world.run("rebind shop --cloud colleague").await.ok();
    world.run("cloud delete uni").await.ok();
    assert!(world.run("plan shop app.yaml").await.ok().contains("No changes"));

    world.run("key add gate").await.ok();
    let registered = world.run("register old db=root@127.0.0.1:2200 --key gate --role db=store --json").await.json();
    assert_eq!(registered["deployParameters"][0]["role"], "store");
    assert!(world.run("key delete gate").await.failed(1).contains("provision old"));
    world.run("destroy old --yes").await.ok();
    world.run("key delete gate").await.ok();
}
