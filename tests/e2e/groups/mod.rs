//! A class with one cloud project: offerings and launches, signing in, and narrow tokens.

mod browser;
mod institution;
mod launches;
mod offerings;
mod provider;
mod race;
mod sign_in;
mod tokens;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use crate::harness::{Cli, Client, Runnel, eventually, text};

/// A secret that the teacher fixes, and that no launcher may see.
pub const LICENCE: &str = "planted-in-an-offering";

pub const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
description: A machine for the course.
topology_template:
  inputs:
    licence: {type: string, sensitive: true}
    image: {type: string, default: debian-12}
    count: {type: integer, default: 1, description: How many machines.}
    title: {type: string, default: Untitled, constraints: [{max_length: 20}]}
    token: {type: string, sensitive: true, default: for-the-launcher}
  node_templates:
    box:
      type: tosca.nodes.Compute
      properties: {image: {get_input: image}, metadata: {title: {get_input: title}}}
      capabilities: {scalable: {properties: {min_instances: 1, max_instances: 9, default_instances: {get_input: count}}}}
  outputs:
    title: {value: {get_input: title}}
    licence: {value: {concat: ['key ', {get_input: licence}]}}
    token: {value: {get_input: token}}
";

/// The offering `box` on the cloud `campus`, with `changes` made to it.
pub fn offering(changes: Value) -> Value {
    let mut offering = json!({
        "name": "box",
        "cloud": "campus",
        "template": {"entry": "box.yaml", "files": {"box.yaml": TEMPLATE}},
        "parameters": {"licence": LICENCE},
        "ask": [{"name": "count", "min": 1, "max": 2}, {"name": "title", "text": true}],
        "reveal": ["token"],
    });
    offering.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    offering
}

/// The team `course`, whose operator is a teacher, with the priced cloud `campus`.
pub struct Class {
    pub runnel: Runnel,
    pub sandbox: Sandbox,
    /// Works for the team.
    pub teacher: Client,
    pub team: String,
    /// The public half of the key in the file `key`.
    pub key: String,
}

impl Class {
    pub async fn start() -> Self {
        Self::on(Runnel::start().await).await
    }

    pub async fn on(runnel: Runnel) -> Self {
        let sandbox = Sandbox::start(Config { guests: true, ..Config::default() }).unwrap();
        let teacher = runnel.user("teacher").await;
        let team = teacher.create("/v1/teams", json!({"name": "course"})).await;
        let teacher = teacher.with_header("runnel-team", "course");
        teacher.add_cloud("campus", &sandbox).await;
        teacher
            .create(
                "/v1/price-lists",
                json!({"cloud": "campus", "prices": {"currency": "EUR", "rates": {"core": 0.02}}}),
            )
            .await;
        Self { key: make_key(&runnel, "key"), runnel, sandbox, teacher, team }
    }

    pub async fn member(&self, name: &str, role: &str) -> Client {
        let client = self.runnel.user(name).await;
        self.teacher.put(&format!("/v1/teams/{}/members/{name}", self.team), json!({"role": role})).await.ok();
        client
    }

    pub fn teachers_cli(&self) -> Cli {
        self.runnel.cli(&self.teacher).env("RUNNEL_TEAM", "course")
    }

    /// Launches, and returns the launch once it is ready.
    pub async fn launch(&self, person: &Client, offering: &str) -> Value {
        let launch = person.post("/v1/launches", json!({"offeringId": offering, "publicKey": self.key})).await.ok();
        let settled = settled(person, &launch).await;
        assert_eq!(settled["state"], "ready", "{:#}", self.teacher.get(&path(&launch)).await.body);
        settled
    }

    pub fn count(&self, kind: &str) -> usize {
        self.sandbox.inventory().iter().filter(|item| item.kind == kind).count()
    }
}

/// Makes an SSH key in the test's directory, and returns its public half.
pub fn make_key(runnel: &Runnel, name: &str) -> String {
    let mut keygen = std::process::Command::new("ssh-keygen");
    assert!(
        keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(runnel.database.path(name))
            .status()
            .unwrap()
            .success()
    );
    std::fs::read_to_string(runnel.database.path(&format!("{name}.pub"))).unwrap()
}

/// Runs a command by the very line that a launch shows for its first machine, with the key in the file `key`.
pub async fn ssh(runnel: &Runnel, launch: &Value, key: &str, command: &str) -> Result<String, String> {
    let line = text(&launch["machines"][0], "ssh");
    let mut ssh = tokio::process::Command::new("ssh");
    ssh.args(["-F", "/dev/null", "-i"]).arg(runnel.database.path(key));
    for option in ["BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"] {
        ssh.args(["-o", option]);
    }
    let output =
        ssh.args(line.split(' ').skip(1)).arg(command).stdin(std::process::Stdio::null()).output().await.unwrap();
    let said = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(said(&output.stdout)) } else { Err(said(&output.stdout) + &said(&output.stderr)) }
}

pub fn path(launch: &Value) -> String {
    format!("/v1/launches/{}", text(launch, "id"))
}

/// The launch once no work on it is under way.
pub async fn settled(person: &Client, launch: &Value) -> Value {
    let is_settled = |now: &Value| !["launching", "changing", "destroying"].contains(&now["state"].as_str().unwrap());
    eventually("the launch settles", async || Some(person.get(&path(launch)).await.ok()).filter(is_settled)).await
}

pub async fn gone(person: &Client, launch: &Value) {
    eventually("the launch goes", async || (person.get(&path(launch)).await.status == 404).then_some(())).await;
}
