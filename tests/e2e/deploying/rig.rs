//! A running Runnel with a provision `p` of the machines `a` and `b`, whose role is `store`.

use std::rc::Rc;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use crate::harness::{Cli, Client, Ran, Runnel, eventually, text};

const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    a: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    b: {type: tosca.nodes.Compute, properties: {image: debian-12, role: store}}
  outputs:
    motto: {value: '{{ 6 * 7 }}'}
";

/// Where the machines come from.
pub trait Machines {
    /// Makes the machine `b` unreachable for good.
    fn cut_off_b(&self);
}

impl Machines for Rc<Sandbox> {
    fn cut_off_b(&self) {
        let server = self.list("server").into_iter().find(|server| server.name.ends_with('b')).unwrap();
        self.call("demo", "DELETE", &format!("/compute/v2.1/servers/{}", server.id), Value::Null).unwrap();
    }
}

pub struct Rig {
    pub runnel: Runnel,
    pub client: Client,
    pub cli: Cli,
    pub machines: Box<dyn Machines>,
}

impl Rig {
    /// With no provision yet.
    pub async fn new(machines: Box<dyn Machines>) -> Self {
        let runnel =
            Runnel::start_separately(&[("RUNNEL_LEASE_SECONDS", "6"), ("DEPLOYER_CANARY", "canary-in-env")]).await;
        let client = runnel.user("ann").await;
        Self { cli: runnel.cli(&client), runnel, client, machines }
    }

    /// With a cloud `sky` whose servers are guests, and no provision yet.
    pub async fn sandbox_cloud() -> Self {
        Self::with_sandbox().await.0
    }

    /// The same, with the cloud itself.
    pub async fn with_sandbox() -> (Self, Rc<Sandbox>) {
        let sandbox = Rc::new(Sandbox::start(Config { guests: true, ..Config::default() }).unwrap());
        let clouds = sandbox.clouds_yaml();
        let rig = Self::new(Box::new(sandbox.clone())).await;
        let clouds = rig.runnel.write("clouds.yaml", clouds);
        rig.cli.run(&["cloud", "add", "sky", "--from", &clouds, "--entry", "sandbox-demo"]).await.ok();
        (rig, sandbox)
    }

    pub async fn sandbox() -> Self {
        let rig = Self::sandbox_cloud().await;
        rig.cli.run(&["apply", "p", &rig.file("template.yaml", TEMPLATE), "--cloud", "sky", "--yes"]).await.ok();
        rig
    }

    /// Writes a file, with the folders that lead to it.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::create_dir_all(self.runnel.database.path(name).parent().unwrap()).unwrap();
        self.runnel.write(name, contents)
    }

    pub async fn provision(&self) -> Value {
        self.client.list("/v1/provisions?name=p").await.remove(0)
    }

    /// The provision's standing deployments.
    pub async fn software(&self) -> Vec<Value> {
        let path = format!("/v1/provisions/{}/software", text(&self.provision().await, "id"));
        serde_json::from_value(self.client.get(&path).await.ok()["items"].take()).unwrap()
    }

    /// `runnel deploy p --json`, and the deployment that it printed.
    pub async fn deploy(&self, arguments: &[&str]) -> (Ran, Value) {
        let ran = self.cli.run(&[&["deploy", "p", "--json"], arguments].concat()).await;
        let deployment = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
        (ran, deployment)
    }

    /// Starts a deployment through the API, and returns its operation.
    pub async fn start(&self, mut request: Value) -> Value {
        request["provisionId"] = self.provision().await["id"].take();
        self.client.post("/v1/deployments", request).await.ok()
    }

    /// The deployment of an operation, once that has ended.
    pub async fn ended(&self, operation: &Value) -> Value {
        self.client.finished(operation).await;
        self.client.get(&format!("/v1/deployments/{}", text(operation, "subjectId"))).await.ok()
    }

    pub async fn outputs(&self, deployment: &Value, filter: &str) -> Vec<Value> {
        self.client.list(&format!("/v1/ansible-outputs?deploymentId={}&{filter}", text(deployment, "id"))).await
    }

    /// What a command prints on a machine, by `runnel ssh`.
    pub async fn on(&self, machine: &str, command: &str) -> String {
        self.cli.run(&["ssh", "p", machine, "--", command]).await.ok().trim().to_owned()
    }

    /// Waits until a file exists on a machine.
    pub async fn await_file(&self, machine: &str, path: &str) {
        self.on(machine, &format!("until [ -e {path} ]; do sleep 0.2; done")).await;
    }

    /// Waits until a process with `word` in its command line no longer runs on a machine.
    pub async fn await_gone(&self, machine: &str, word: &str) {
        let search = format!("grep -ls '[{}]{}' /proc/[0-9]*/cmdline; true", &word[..1], &word[1..]);
        eventually("the process has gone", async || self.on(machine, &search).await.is_empty().then_some(())).await;
    }
}

/// A deployment's results as `{machine: state}`.
pub fn states(deployment: &Value) -> Value {
    let results = deployment["results"].as_array().unwrap().iter();
    json!(serde_json::Map::from_iter(results.map(|result| (text(result, "machine"), result["state"].clone()))))
}

/// The result on one machine.
pub fn result<'a>(deployment: &'a Value, machine: &str) -> &'a Value {
    let mut results = deployment["results"].as_array().unwrap().iter();
    results.find(|result| result["machine"] == machine).unwrap_or_else(|| panic!("no {machine} in {deployment:#}"))
}
