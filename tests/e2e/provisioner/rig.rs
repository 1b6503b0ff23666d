//! A provisioner with a cloud, and a stand-in for the planner that serves whatever topology a test writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, State};
use openstack::{Api, Options};
use provisioner::Settings;
use sandbox::Sandbox;
use serde_json::{Value, json};
use service::{Config, Core, Running};
use shared_models::CloudLogin;
use tokio_util::task::AbortOnDropHandle;
use topology::{Expr, Kind, Machine, Output, Resource, Topology};

use crate::harness::{Client, Reply, TIMEOUT, TestDatabase, eventually, text};
use crate::lab;

type Plans = Arc<Mutex<HashMap<String, Value>>>;

/// Which cloud a test runs on.
pub enum Cloud {
    Sandbox(Box<Sandbox>),
    Lab(lab::Lab),
}

impl Cloud {
    pub fn sandbox() -> Self {
        Self::simulated(sandbox::Config::default())
    }

    pub fn simulated(config: sandbox::Config) -> Self {
        Self::Sandbox(Box::new(Sandbox::start(config).unwrap()))
    }

    /// All that the cloud holds beyond its seed, as `kind name`.
    pub fn leftovers(&self) -> Vec<String> {
        match self {
            Self::Sandbox(sandbox) => sandbox.inventory().iter().map(|it| format!("{} {}", it.kind, it.name)).collect(),
            Self::Lab(lab) => lab.leftovers().iter().map(|[kind, _, name]| format!("{kind} {name}")).collect(),
        }
    }

    /// How many requests for a change it has had.
    pub fn writes(&self) -> usize {
        match self {
            Self::Sandbox(sandbox) => sandbox.writes().len(),
            Self::Lab(lab) => lab.writes(),
        }
    }

    pub fn login(&self, user: &str) -> CloudLogin {
        let auth_url = match self {
            Self::Sandbox(sandbox) => sandbox.auth_url(),
            Self::Lab(lab) => return lab.login(user),
        };
        let (name, domain) = (Some(user.to_owned()), Some("Default".to_owned()));
        CloudLogin {
            auth_url,
            username: name.clone(),
            password: Some(sandbox::PASSWORD.into()),
            project_name: name,
            user_domain_name: domain.clone(),
            project_domain_name: domain,
            region: Some("RegionOne".into()),
            ..CloudLogin::default()
        }
    }
}

/// `"@path"` is a resource's id, `"@path.field"` one of its fields, and `{"!": value}` a sensitive value.
fn expression(value: &Value) -> Expr {
    match value {
        Value::String(text) if text == "@@key" => Expr::Context(topology::Context::PublicKey),
        Value::String(text) if text.starts_with('@') => {
            let (path, field) = text[1..].split_once('.').unwrap_or((&text[1..], "id"));
            Expr::attribute(path, field)
        }
        Value::Array(items) => Expr::List(items.iter().map(expression).collect()),
        Value::Object(entries) if entries.contains_key("!") => Expr::Sensitive(Box::new(expression(&entries["!"]))),
        Value::Object(entries) => Expr::map(entries.iter().map(|(key, entry)| (key.clone(), expression(entry)))),
        _ => value.clone().into(),
    }
}

/// Each entry has a `kind` and attributes; keys that start with `_` set the resource's other fields. Every server is
/// a machine, and the entry `outputs` holds the outputs.
pub fn topology(resources: &Value) -> Topology {
    let mut topology = Topology::default();
    for (path, fields) in resources.as_object().unwrap().iter().filter(|(_, fields)| !fields.is_null()) {
        let fields = fields.as_object().unwrap();
        if path == "outputs" {
            let output =
                |(name, value): (&String, _)| (name.clone(), Output { value: expression(value), description: None });
            topology.outputs.extend(fields.iter().map(output));
            continue;
        }
        let mut resource = json!(Resource::new(Kind::named(fields["kind"].as_str().unwrap()).unwrap()));
        for (name, value) in fields.iter().filter(|(name, value)| *name != "kind" && !value.is_null()) {
            match name.strip_prefix('_') {
                Some(field) => resource[field] = value.clone(),
                None => resource["attributes"][name] = json!(expression(value)),
            }
        }
        if fields["kind"] == "server" {
            let machine =
                Machine { server: path.clone(), node: path.clone(), user: Some("debian".into()), ..Machine::default() };
            topology.machines.insert(path.clone(), machine);
        }
        topology.resources.insert(path.clone(), serde_json::from_value(resource).unwrap());
    }
    topology
}

/// `base` with `edits` merged in; null removes a resource or an attribute.
pub fn edited(base: &Value, edits: Value) -> Value {
    let mut result = base.clone();
    for (path, edit) in edits.as_object().unwrap() {
        match edit.as_object() {
            Some(fields) => fields.iter().for_each(|(name, value)| result[path][name] = value.clone()),
            None => result[path] = Value::Null,
        }
    }
    result
}

/// Changes as `action path: attribute attribute`, with `!` for an interruption and `!!` for a loss of data.
pub fn summary(changes: &Value) -> Vec<String> {
    let line = |change: &Value| {
        let names = change["attributes"].as_array().unwrap().iter().filter(|_| change["action"] != "create");
        let names: Vec<_> = names.map(|attribute| text(attribute, "name")).collect();
        let attributes = if names.is_empty() { String::new() } else { format!(": {}", names.join(" ")) };
        let mark =
            ["harmless", "interrupting", "losesData"].iter().position(|impact| change["impact"] == *impact).unwrap();
        format!("{} {}{attributes}{}", text(change, "action"), text(change, "path"), ["", " !", " !!"][mark])
    };
    let mut lines: Vec<_> = changes.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

pub struct Rig {
    running: Option<Running>,
    pub core: Core,
    pub settings: Settings,
    pub client: Client,
    pub cloud: Cloud,
    pub cloud_id: String,
    /// Further stored clouds, by name.
    pub clouds: HashMap<String, String>,
    /// The provision that the calls are about.
    pub name: String,
    /// The same credentials as Runnel has, for changes behind its back.
    pub hand: openstack::Client,
    plans: Plans,
    _planner: AbortOnDropHandle<()>,
    pub database: TestDatabase,
}

impl Rig {
    pub async fn on_sandbox() -> Self {
        Self::start(Cloud::sandbox(), "demo").await
    }

    pub async fn start(cloud: Cloud, user: &str) -> Self {
        let plans = Plans::default();
        let serve =
            async |State(plans): State<Plans>, Path(id): Path<String>| axum::Json(plans.lock().unwrap()[&id].clone());
        let routes = axum::Router::new()
            .route("/internal/plans/{id}", axum::routing::get(serve))
            .route("/internal/plans/{id}/parameters/{before}", axum::routing::get(async || "[]"))
            .with_state(plans.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let planner_url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let planner = AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, routes).await.unwrap() }));

        let database = TestDatabase::create().await;
        let limits = Config { lease_seconds: 120, requests_per_second: std::num::NonZeroU32::MAX, ..database.config() };
        let core = Core::open(Config { planner_url, ..limits }).await.unwrap();
        let settings = Settings { sweep_interval: Duration::from_millis(100), ..Settings::from(&core.config) };
        let running = database.run(&core, provisioner::with_settings(core.clone(), settings)).await;
        let client = database.client(&core, &running, "ann").await;
        let cloud_id = client.create("/v1/credentials", json!({"name": "main", "login": cloud.login(user)})).await;
        let hand = openstack::Client::new(&cloud.login(user), Options::loopback()).unwrap();
        let (running, clouds, name) = (Some(running), HashMap::new(), "shop".to_owned());
        Self {
            running,
            core,
            settings,
            client,
            cloud,
            cloud_id,
            clouds,
            name,
            hand,
            plans,
            _planner: planner,
            database,
        }
    }

    pub fn sandbox(&self) -> &Sandbox {
        match &self.cloud {
            Cloud::Sandbox(sandbox) => sandbox,
            Cloud::Lab(_) => panic!("the lab cannot stage this"),
        }
    }

    /// Drops all that the provisioner has in memory, lets its leases run out, and starts another.
    pub async fn crash(&mut self) {
        self.running.take().unwrap().crash().await;
        let expire = "UPDATE operations SET lease_until = now() WHERE finished_at IS NULL";
        sqlx::query(expire).execute(&self.core.db).await.unwrap();
        let running = self.database.run(&self.core, provisioner::with_settings(self.core.clone(), self.settings)).await;
        self.client = self.client.at(&format!("http://{}", running.address));
        self.running = Some(running);
    }

    pub async fn plan_topology(&self, topology: &Topology) -> String {
        let id = uuid::Uuid::now_v7();
        let insert =
            "INSERT INTO plans (id, owner_id, name, cloud_id, clouds, format, topology, request, memory, summary)
                      SELECT $1, owner_id, $2, id, '{}', 1, '', '', '{}', '{}' FROM clouds WHERE id = $3::uuid";
        sqlx::query(insert).bind(id).bind(&self.name).bind(&self.cloud_id).execute(&self.core.db).await.unwrap();
        let plan =
            json!({"id": id, "name": self.name, "cloudId": self.cloud_id, "clouds": self.clouds, "topology": topology});
        self.plans.lock().unwrap().insert(id.to_string(), plan);
        id.to_string()
    }

    pub async fn plan(&self, resources: &Value) -> String {
        self.plan_topology(&topology(resources)).await
    }

    pub async fn preview(&self, resources: &Value) -> Reply {
        self.client.post("/v1/previews", json!({"planId": self.plan(resources).await})).await
    }

    /// The [`summary`] of a preview.
    pub async fn changes(&self, resources: &Value) -> Vec<String> {
        summary(&self.preview(resources).await.ok()["changes"])
    }

    /// Asks for an apply, with further fields of the request.
    pub async fn request(&self, resources: &Value, mut request: Value) -> Reply {
        request["planId"] = self.plan(resources).await.into();
        self.client.post("/v1/provisions", request).await
    }

    /// Starts an apply that may lose data.
    pub async fn begin(&self, resources: &Value) -> Value {
        self.request(resources, json!({"allowDataLoss": true})).await.ok()
    }

    pub async fn finished(&self, operation: &Value) -> Value {
        let ended = self.core.await_operation(text(operation, "id").parse().unwrap());
        let ended = tokio::time::timeout(TIMEOUT * 3, ended).await;
        assert!(ended.is_ok(), "the operation never ended:\n{}", self.events(operation).await.join("\n"));
        json!(ended.unwrap().unwrap())
    }

    pub async fn succeeded(&self, operation: &Value) -> Value {
        let ended = self.finished(operation).await;
        assert!(
            ended["state"] == "succeeded",
            "{} {}: {}",
            ended["kind"],
            ended["state"],
            ended["error"].as_str().unwrap_or_default()
        );
        ended
    }

    /// The error of an operation that has to fail.
    pub async fn failed(&self, operation: &Value) -> String {
        let ended = self.finished(operation).await;
        assert_eq!(ended["state"], "failed");
        text(&ended, "error")
    }

    /// An operation's events, as `path: message`.
    pub async fn events(&self, operation: &Value) -> Vec<String> {
        let query = "SELECT concat(subject, ': ', message) FROM events WHERE operation_id = $1::uuid ORDER BY id";
        sqlx::query_scalar(query).bind(text(operation, "id")).fetch_all(&self.core.db).await.unwrap()
    }

    pub async fn cancel(&self, operation: &Value) {
        let mut connection = self.core.db.acquire().await.unwrap();
        self.core.cancel(&mut connection, text(operation, "id").parse().unwrap()).await.unwrap();
    }

    pub async fn apply(&self, resources: &Value) -> Value {
        self.succeeded(&self.begin(resources).await).await
    }

    /// Applies, having seen exactly these changes, and sees that nothing is left to do afterwards.
    pub async fn apply_as(&self, resources: &Value, expected: &[&str]) {
        let preview = self.preview(resources).await.ok();
        assert_eq!(summary(&preview["changes"]), expected);
        let request = json!({"previewId": preview["id"], "allowDataLoss": true});
        self.succeeded(&self.client.post("/v1/provisions", request).await.ok()).await;
        assert_eq!(self.changes(resources).await, [""; 0]);
    }

    /// Sees that applying again finds no change, and sends no write.
    pub async fn assert_settled(&self, resources: &Value) {
        let before = self.writes();
        assert_eq!(self.changes(resources).await, [""; 0]);
        self.apply(resources).await;
        assert_eq!(self.writes(), before, "an unchanged apply wrote to the cloud");
    }

    pub async fn provision(&self) -> Value {
        self.client.list(&format!("/v1/provisions?name={}", self.name)).await.remove(0)
    }

    /// The provision's URL, with `rest` after it.
    pub async fn at(&self, rest: &str) -> String {
        format!("/v1/provisions/{}{rest}", text(&self.provision().await, "id"))
    }

    pub async fn resources(&self) -> Vec<Value> {
        self.client.list(&self.at("/resources").await).await
    }

    /// The cloud's id for the newest generation of a path.
    pub async fn id(&self, path: &str) -> String {
        text(self.resources().await.iter().rfind(|resource| resource["path"] == path).unwrap(), "resourceId")
    }

    pub async fn begin_destroy(&self) -> Value {
        self.client.delete(&self.at("").await).await.ok()
    }

    pub async fn destroy(&self) {
        self.succeeded(&self.begin_destroy().await).await;
    }

    /// Destroys, and sees that the cloud holds nothing beyond its seed.
    pub async fn destroy_cleanly(&self) {
        self.destroy().await;
        assert_eq!(self.leftovers(), [""; 0]);
    }

    /// The report of a drift check.
    pub async fn drift(&self, repair: bool) -> Value {
        let operation = self.client.post(&self.at("/drift").await, json!({"repair": repair})).await.ok();
        self.succeeded(&operation).await["result"].take()
    }

    pub fn leftovers(&self) -> Vec<String> {
        self.cloud.leftovers()
    }

    pub fn writes(&self) -> usize {
        self.cloud.writes()
    }

    /// The object under `collection` that a path stands for, read from the cloud.
    pub async fn object(&self, api: Api, collection: &str, path: &str) -> Value {
        let reply = self.hand.get(api, &format!("{collection}/{}", self.id(path).await)).await.unwrap();
        reply.as_object().unwrap().values().next().unwrap().clone()
    }

    /// Deletes something by hand, and waits until it has gone.
    pub async fn remove(&self, api: Api, path: &str) {
        self.hand.delete(api, path).await.unwrap();
        eventually("it is gone", async || self.hand.get(api, path).await.is_err().then_some(())).await;
    }

    /// Acts on a server by hand, and waits until it has this status.
    pub async fn server_action(&self, path: &str, action: &str, status: &str) {
        let at = format!("servers/{}/action", self.id(path).await);
        self.hand.post(Api::Compute, &at, &json!({action: null})).await.unwrap();
        eventually("the action is done", async || {
            let server = self.object(Api::Compute, "servers", path).await;
            (text(&server, "status").starts_with(status) && server["OS-EXT-STS:task_state"].is_null()).then_some(())
        })
        .await;
    }
}
