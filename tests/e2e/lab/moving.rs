//! Moving from the lab's real Heat: its stacks, and its clients.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use openstack::Api;
use serde_json::{Value, json};
use service::ServiceName;
use tokio::process::Command;

use super::Lab;
use super::tripwire::{Stop, Tripwire};
use crate::harness::{Client, PASSWORD, Runnel, corpus, eventually, repository, text};
use crate::heat::{Project, gather};

struct Move {
    lab: Lab,
    project: Project,
    heat: Client,
}

/// A stack for Heat to make.
#[derive(Default)]
struct Case {
    name: &'static str,
    file: String,
    /// The options that `openstack stack create` and `runnel plan` spell differently.
    environment: Option<String>,
    parameters: Vec<String>,
    /// What the import has to be told again.
    hidden: Option<&'static str>,
}

fn fixture(name: &str) -> String {
    repository("tests/fixtures/stacks").join(name).to_str().unwrap().to_owned()
}

fn each<'a>(option: &'a str, values: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    values.into_iter().flat_map(|value| [option, value]).collect()
}

impl Move {
    async fn start() -> Self {
        let (lab, runnel) = (Lab::take(), Runnel::start_with(&[("RUNNEL_LEASE_SECONDS", "5")]).await);
        let project = Project::new(runnel, &std::fs::read_to_string(lab.clouds_yaml()).unwrap(), "lab").await;
        let cloud = lab.client("demo");
        let ((token, _), identity) = (cloud.token().await.unwrap(), cloud.identity().await.unwrap());
        let keystone = Client::new(identity.auth_url.trim_end_matches("/v3")).with_header("x-auth-token", &token);
        let catalog = keystone.get("/v3/auth/catalog").await.ok();
        let service = catalog["catalog"].as_array().unwrap().iter().find(|it| it["type"] == "orchestration");
        let heat = keystone.at(&text(&service.expect("the lab runs without Heat")["endpoints"][0], "url"));
        Self { lab, project, heat }
    }

    /// Has Heat make the stack, and gives its path there.
    async fn create(&self, case: &Case) -> String {
        let mut command = Command::new("openstack");
        command.env("OS_CLIENT_CONFIG_FILE", self.lab.clouds_yaml());
        command.args([
            "--os-cloud",
            "lab-demo",
            "stack",
            "create",
            "-f",
            "value",
            "-c",
            "id",
            "-t",
            &case.file,
            case.name,
        ]);
        command.args(each("-e", case.environment.as_deref()));
        let output =
            command.args(each("--parameter", case.parameters.iter().map(String::as_str))).output().await.unwrap();
        assert!(output.status.success(), "{}: {}", case.name, String::from_utf8_lossy(&output.stderr));
        let stack = format!("/stacks/{}/{}", case.name, String::from_utf8_lossy(&output.stdout).trim());
        self.reaches(&stack, "CREATE_COMPLETE").await;
        stack
    }

    async fn reaches(&self, stack: &str, wanted: &str) {
        let shown = eventually(wanted, async || {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let shown = self.heat.get(&format!("{stack}?resolve_outputs=false")).await.ok()["stack"].take();
            let status = text(&shown, "stack_status");
            (status == wanted || status.ends_with("FAILED")).then_some(shown)
        });
        let shown = shown.await;
        assert_eq!(shown["stack_status"], wanted, "{stack}: {}", shown["stack_status_reason"]);
    }

    /// Imports and releases a stack under another name, and holds the provision against what Heat had.
    async fn take_over(&self, case: &Case, stack: &str) {
        let (cli, name) = (&self.project.cli, format!("moved-{}", case.name));
        let outputs = self.heat.get(stack).await.ok()["stack"]["outputs"].take();
        let outputs = outputs.as_array().unwrap().iter().map(|it| (text(it, "output_key"), it["output_value"].clone()));
        let import = ["import", &name, "--heat-stack", case.name, "--cloud", "demo", "--yes", "--write", &name];
        if let Some(hidden) = case.hidden {
            let (parameter, _) = hidden.split_once('=').unwrap();
            assert!(cli.run(&import).await.failed(1).contains(parameter));
            let wrong = cli.run(&[&import[..], &["--param", &format!("{hidden}-mistyped")]].concat()).await.failed(1);
            assert!(wrong.contains("is not the one that the stack has"), "{wrong}");
        }
        cli.run(&[&import[..], &["--release"], &each("--param", case.hidden)].concat()).await.ok();
        let own_outputs = cli.run(&["outputs", &name, "--reveal", "--json"]).await.json();
        for (key, value) in outputs {
            // An object that is shown whole has a marker now, and a new revision.
            let part = if value.get("revision_number").is_some() { "/id" } else { "" };
            assert_eq!(own_outputs[&key].pointer(part), value.pointer(part), "{name}: {key}");
        }

        let parameters = each("--param", case.parameters.iter().map(String::as_str));
        let own =
            [&["plan", &name, &case.file, "--json"], &parameters[..], &each("--env", case.environment.as_deref())];
        let (template, environment) = (format!("{name}/template.yaml"), format!("{name}/environment.yaml"));
        let hidden =
            case.hidden.and_then(|hidden| hidden.split_once('=')).map(|(name, value)| (name.to_owned(), json!(value)));
        let hidden = json!({"parameter_defaults": Value::from_iter(hidden)}).to_string();
        let hidden = self.project.runnel.write(&format!("{name}.hidden.json"), hidden);
        let written = vec!["plan", &name, &template, "--env", &environment, "--env", &hidden, "--json"];
        for plan in [own.concat(), written] {
            assert_eq!(cli.run(&plan).await.json()["preview"]["changes"], json!([]), "{plan:?}");
        }
    }

    /// The ids of all that the cloud has beyond its seed, but for Heat's own records.
    fn objects(&self) -> BTreeSet<[String; 2]> {
        let all =
            self.lab.leftovers().into_iter().filter(|[kind, ..]| !kind.contains("stack") && !kind.contains("project"));
        // No template here declares a user. Heat has one in its own domain for each scaling policy.
        all.filter(|[kind, ..]| !kind.contains("trust") && kind != "user").map(|[kind, id, _]| [kind, id]).collect()
    }

    async fn move_all(&self, cases: &[Case]) {
        let empty = self.objects();
        let stacks: Vec<_> = stream::iter(cases).map(|case| self.create(case)).buffered(3).collect().await;
        let made = self.objects();
        // One stack's failure does not hide those of the others.
        let moves = stream::iter(cases.iter().zip(&stacks))
            .map(|(case, stack)| std::panic::AssertUnwindSafe(self.take_over(case, stack)).catch_unwind());
        let moved: Vec<_> = moves.buffered(3).collect().await;
        assert!(moved.iter().all(Result::is_ok));
        assert_eq!(self.objects(), made);
        assert_eq!(self.heat.get("/stacks").await.ok()["stacks"], json!([]));
        let names = cases.iter().map(|case| format!("moved-{}", case.name));
        stream::iter(names).for_each_concurrent(3, async |name| self.project.destroy(&name).await).await;
        assert_eq!(self.objects(), empty);
    }
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn stacks_that_heat_made_are_imported_and_released_unchanged() {
    let case = |name, file| Case { name, file: fixture(file), ..Case::default() };
    let token = "token=words-of-the-token";
    let cases = [
        Case { parameters: vec![token.into(), "size=2".into()], hidden: Some(token), ..case("shop", "shop.yaml") },
        Case {
            environment: Some(fixture("workers-environment.yaml")),
            hidden: Some("licence=words-of-the-licence"),
            ..case("workers", "workers.yaml")
        },
        case("implied", "implied.yaml"),
        case("bound", "bound.yaml"),
        case("scaling", "scaling.yaml"),
        case("keys", "keys.yaml"),
        case("address", "address.template"),
    ];
    Move::start().await.move_all(&cases).await;
}

#[tokio::test]
#[ignore = "needs the lab and the corpus"]
async fn stacks_of_the_corpus_are_imported_and_released_unchanged() {
    let mut moving = Move::start().await;
    moving.project.furnish().await;
    let files = [
        ("neutron", "cfn/cfn/F17/Neutron.template"),
        ("cinder", "hot/hot/vm_with_cinder.yaml"),
        ("new", "hot/hot/servers_in_new_neutron_net.yaml"),
        ("existing", "hot/hot/servers_in_existing_neutron_net.yaml"),
        ("random", "hot/hot/resource_group/resource_group.yaml"),
    ];
    let cases = files.map(|(name, file)| {
        let values = moving.project.parameters(&gather(&corpus(file)).1);
        let pair = |(name, value): (&String, &Value)| {
            format!("{name}={}", value.as_str().map_or(value.to_string(), Into::into))
        };
        let parameters = values.as_object().unwrap().iter().map(pair).collect();
        Case { name, file: corpus(file).to_str().unwrap().to_owned(), parameters, ..Case::default() }
    });
    moving.move_all(&cases).await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn neither_a_failed_update_in_heat_nor_a_kill_deletes_anything() {
    let mut moving = Move::start().await;
    let stack = moving.create(&Case { name: "fragile", file: fixture("fragile.yaml"), ..Case::default() }).await;
    let (made, cli, cloud) = (moving.objects(), moving.project.cli.clone(), moving.lab.client("demo"));
    let network = moving.heat.get(&format!("{stack}/resources/net")).await.ok()["resource"]["attributes"].take();
    let rename = async |name: &str| {
        let path = format!("networks/{}", text(&network, "id"));
        cloud.put(Api::Network, &path, &json!({"network": {"name": name}})).await.unwrap();
    };
    // Any update would now have Heat replace the server.
    rename("renamed").await;
    let import = ["import", "fragile", "--heat-stack", "fragile", "--cloud", "demo", "--release", "--yes"];
    let refusal = cli.run(&import).await.failed(1);
    assert!(refusal.contains("stays held") && refusal.contains("restricted"), "{refusal}");
    // The stack's template says Retain now, and its server does not.
    assert!(cli.run(&import).await.failed(1).contains("UPDATE_FAILED"));
    assert!(cli.run(&["destroy", "fragile", "--yes"]).await.failed(1).contains("--release"));
    assert_eq!(moving.objects(), made);

    rename(&text(&network, "name")).await;
    let original = std::fs::read_to_string(fixture("fragile.yaml")).unwrap();
    moving.heat.patch(&stack, json!({"template": original})).await.ok();
    moving.reaches(&stack, "UPDATE_COMPLETE").await;
    cli.run(&["destroy", "fragile", "--forget", "--yes"]).await.ok();
    let kill = async {
        let template = format!("{stack}/template");
        eventually("Heat is told to retain", async || {
            moving.heat.get(&template).await.text.contains("Retain").then_some(())
        })
        .await;
        moving.project.runnel.process(ServiceName::Gateway).restart().await;
    };
    tokio::join!(cli.run(&import), kill).0.ok();
    moving.reaches(&stack, "DELETE_COMPLETE").await;
    assert_eq!(moving.objects(), made);
    moving.project.destroy("fragile").await;
    assert_eq!(moving.objects(), BTreeSet::new());
}

/// Each step of an import and its release, by a request that only begins there.
const STEPS: [(&str, Stop); 13] = [
    ("reading the stack", Stop::After("^GET .*/stacks/.*/resources$")),
    ("checking the hidden parameter", Stop::After("^PATCH .*/preview$")),
    ("marking the first object", Stop::After("^(PUT|POST) /v2.0/")),
    ("marking the server", Stop::After("^(PUT|POST) .*/servers/")),
    ("comparing the outputs", Stop::After("^GET .*/stacks/shop/[^/?]+$")),
    ("checking that all is adopted", Stop::After("^GET .*/stacks/shop/.*/resources$")),
    ("trying to abandon", Stop::After("^DELETE .*/abandon$")),
    ("about to retain", Stop::Before("^PATCH .*/stacks/shop/[^/]+$")),
    ("retaining", Stop::After("^PATCH .*/stacks/shop/[^/]+$")),
    ("waiting for the update", Stop::After("^GET .*/stacks/shop/.*resolve_outputs")),
    ("about to delete", Stop::Before("^DELETE .*/stacks/shop/[^/]+$")),
    ("deleting", Stop::After("^DELETE .*/stacks/shop/[^/]+$")),
    ("listing the stacks that linger", Stop::After("^GET .*owner_id=")),
];

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_kill_in_each_step_of_an_import_deletes_nothing() {
    let (mut moving, wire, token) = (Move::start().await, Tripwire::start().await, "token=words-of-the-token");
    let (cli, file) = (moving.project.cli.clone(), fixture("shop.yaml"));
    let parameters = vec![token.into(), "size=2".into()];
    let stack = moving.create(&Case { name: "shop", file: file.clone(), parameters, ..Case::default() }).await;
    let (made, outputs) = (moving.objects(), moving.heat.get(&stack).await.ok()["stack"]["outputs"].take());
    for kind in ["server", "volume", "network", "port", "floating"] {
        assert!(made.iter().any(|[found, _]| found.contains(kind)), "no {kind} in {made:?}");
    }
    cli.run(&["cloud", "set", "demo", "--proxy", &wire.url]).await.ok();

    let ann = moving.project.runnel.processes[0].log_in("ann", PASSWORD).await;
    let parameters = json!({"token": "words-of-the-token"});
    let request = json!({"name": "shop", "cloud": "demo", "stack": "shop", "parameters": parameters, "release": true});
    wire.set(Some(STEPS[0].1));
    let operation = ann.post("/v1/imports", request).await.ok();
    for (index, (step, _)) in STEPS.into_iter().enumerate() {
        eventually(&format!("the import is {step}"), async || {
            let now = ann.get(&format!("/v1/operations/{}", text(&operation, "id"))).await.ok();
            assert!(now["state"] != "failed" && now["state"] != "succeeded", "it ended before {step}: {now:#}");
            wire.is_tripped().then_some(())
        })
        .await;
        moving.project.runnel.process(ServiceName::Gateway).kill();
        wire.set(STEPS.get(index + 1).map(|(_, stop)| *stop));
        assert_eq!(moving.objects(), made, "killed while {step}");
        moving.project.runnel.process(ServiceName::Gateway).start().await;
    }
    assert_eq!(ann.succeeded(&operation).await["result"]["released"], true);

    assert_eq!(moving.heat.get("/stacks").await.ok()["stacks"], json!([]));
    assert_eq!(moving.objects(), made);
    let own_outputs = cli.run(&["outputs", "shop", "--reveal", "--json"]).await.json();
    for output in outputs.as_array().unwrap() {
        assert_eq!(own_outputs[text(output, "output_key")], output["output_value"]);
    }
    let plan = cli.run(&["plan", "shop", &file, "--param", token, "--param", "size=2", "--json"]).await.json();
    assert_eq!(plan["preview"]["changes"], json!([]));
    // This also shows that Heat has undone no attachment, which has no id of its own.
    cli.run(&["drift", "shop"]).await.ok();
    moving.project.destroy("shop").await;
    assert_eq!(moving.objects(), BTreeSet::new());
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn heats_own_clients_do_their_whole_job() {
    let Move { lab, project, .. } = Move::start().await;
    let entry = project.runnel.write("runnel.yaml", project.cli.run(&["cloud", "heat-entry", "demo"]).await.ok());
    let mut script = Command::new(repository("tests/lab/heat/clients"));
    let output = script.env("OS_CLIENT_CONFIG_FILE", entry).output().await.unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&printed));
    lab.assert_no_leftovers();
}
