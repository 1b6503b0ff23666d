//! A Runnel whose every table has rows, all made as users make them.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Method;
use sandbox::{Config, Sandbox, Verdict};
use serde_json::{Value, json};

use crate::harness::{Client, PASSWORD, Runnel, eventually, repository, text};

/// A sandbox at an address of its own, so that a Runnel can be limited to it alone.
pub fn sandbox(guests: bool) -> (Sandbox, Ipv4Addr) {
    let address = Ipv4Addr::new(127, rand::random_range(1..128), rand::random(), rand::random_range(1..255));
    (Sandbox::start(Config { guests, listen: (address, 0).into(), ..Config::default() }).unwrap(), address)
}

/// `admin` as DRIP's clients log in.
pub fn for_drip(client: &Client) -> Client {
    client.with_header("authorization", &format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{PASSWORD}"))))
}

pub struct Stocked {
    /// `admin`, who owns everything.
    pub client: Client,
    pub runnel: Runnel,
    pub sandbox: Sandbox,
    pub sandbox_address: Ipv4Addr,
}

fn file(name: &str) -> String {
    std::fs::read_to_string(repository("tests/fixtures/stock").join(name)).unwrap()
}

fn bundle(names: &[&str]) -> Value {
    let files = serde_json::Map::from_iter(names.iter().map(|name| (name.to_string(), file(name).into())));
    json!({"entry": names[0], "files": files})
}

impl Stocked {
    pub async fn create() -> Self {
        let (sandbox, sandbox_address) = sandbox(true);
        let runnel = Runnel::start().await;
        let stocked = Self { client: runnel.admin.clone(), runnel, sandbox, sandbox_address };
        stocked.accounts().await;
        stocked.cloud().await;
        stocked.shop().await;
        stocked.stack().await;
        stocked.retained().await;
        stocked.forgotten().await;
        stocked.drip().await;
        stocked.heat().await;
        stocked.scaled().await;
        stocked.launched().await;
        stocked.notifications().await;
        stocked
    }

    async fn accounts(&self) {
        self.client.create("/v1/users", json!({"username": "bob", "password": PASSWORD})).await;
        let team = self.client.with_header("idempotency-key", "once").create("/v1/teams", json!({"name": "web"})).await;
        self.client.put(&format!("/v1/teams/{team}/members/bob"), json!({"role": "viewer"})).await.ok();
        self.runnel.processes[0].log_in("bob", PASSWORD).await.delete("/v1/tokens/current").await.ok();
        self.client.create("/v1/api-tokens", json!({"name": "ci"})).await;
        self.client.with_header("runnel-team", "web").create("/v1/invitations", json!({})).await;
        Client::new(&self.runnel.url).post("/v1/device-logins", json!({})).await.ok();
        // This server has no identity provider to start a sign-in with. Any sealed value stands for the request.
        let sign_in = "INSERT INTO sign_ins SELECT 'state', 'secret', '127.0.0.1', reply, now() + interval '10 minutes'
                       FROM idempotency_keys LIMIT 1";
        sqlx::query(sign_in).execute(&mut self.runnel.database.connect().await).await.unwrap();
        Client::new(&self.runnel.url)
            .post("/v1/tokens", json!({"username": "bob", "password": "no"}))
            .await
            .refused(401);
    }

    async fn cloud(&self) {
        self.client.add_cloud("uni", &self.sandbox).await;
        let prices = json!({"currency": "EUR", "rates": {"core": 0.02}});
        self.client.create("/v1/price-lists", json!({"cloud": "uni", "prices": prices})).await;
        let workflow = std::fs::read_to_string(repository("examples/deadline/template.yaml")).unwrap();
        let template = json!({"entry": "video.yaml", "files": {"video.yaml": workflow}});
        self.client.create("/v1/plans", json!({"name": "video", "template": template})).await;
    }

    /// A TOSCA provision with a real guest, and all that the deployer keeps of one.
    async fn shop(&self) {
        let client = &self.client;
        let key = client.create("/v1/key-pairs", json!({"name": "door"})).await;
        let script = client.create("/v1/scripts", json!({"name": "boot", "contents": "echo booted"})).await;
        let template = json!({"name": "shop", "template": bundle(&["shop.yaml", "create.sh"])});
        let template = client.create("/v1/templates", template).await;
        let plan = json!({"name": "shop", "templateId": template, "parameters": {"secret": "open-sesame"}});
        let rollout = json!({"plan": plan, "scriptId": script, "keyPairIds": [key]});
        client.succeeded(&client.post("/v1/rollouts", rollout).await.ok()).await;
        let provision = client.list("/v1/provisions?name=shop").await.remove(0);
        client.create("/v1/previews", json!({"planId": provision["planId"]})).await;
        let at = format!("/v1/provisions/{}", text(&provision, "id"));
        client.succeeded(&client.post(&format!("{at}/drift"), json!({})).await.ok()).await;
        client.patch(&at, json!({"driftSchedule": {"intervalSeconds": 86_400}})).await.ok();

        let playbook = client.create("/v1/playbooks", json!({"name": "site", "contents": file("playbook.yaml")})).await;
        let run = json!({"playbookId": playbook, "secretVariables": {"hidden": "open-barley"}});
        let deployment = json!({"provisionId": provision["id"], "playbook": run});
        client.succeeded(&client.post("/v1/deployments", deployment).await.ok()).await;

        let machine = &provision["deployParameters"][0];
        let own = json!({"name": "box", "address": machine["address"], "port": machine["port"], "user": machine["user"], "keyPair": "door"});
        let registered = client.create("/v1/registrations", json!({"name": "own", "machines": [own]})).await;
        // This row is not made through the API, as the sandbox's guests cannot run Docker.
        let member = "INSERT INTO cluster_members (provision_id, kind, machine_id, manager)
                      VALUES ($1::uuid, 'kubernetes', 'gone', true)";
        sqlx::query(member).bind(registered).execute(&mut self.runnel.database.connect().await).await.unwrap();
    }

    /// A volume that outlives its provision.
    async fn retained(&self) {
        let client = &self.client;
        let plan = client.create("/v1/plans", json!({"name": "kept", "template": bundle(&["kept.yaml"])})).await;
        let apply = client.post("/v1/provisions", json!({"planId": plan})).await.ok();
        client.succeeded(&apply).await;
        client.succeeded(&client.delete(&format!("/v1/provisions/{}", text(&apply, "subjectId"))).await.ok()).await;
    }

    /// A provision whose records are dropped on purpose.
    async fn forgotten(&self) {
        let client = &self.client;
        let plan = client.create("/v1/plans", json!({"name": "left", "template": bundle(&["kept.yaml"])})).await;
        let apply = client.post("/v1/provisions", json!({"planId": plan})).await.ok();
        client.succeeded(&apply).await;
        let forget = format!("/v1/provisions/{}/forget", text(&apply, "subjectId"));
        client.succeeded(&client.post(&forget, json!({})).await.ok()).await;
    }

    /// The stack `base`, and a software config, made through Heat's API.
    async fn heat(&self) {
        let entry = self.runnel.cli(&self.client).run(&["cloud", "heat-entry", "uni", "--json"]).await.json();
        let auth = &entry["clouds"]["runnel"]["auth"];
        let heat = Client::new(&text(auth, "endpoint")).with_header("x-auth-token", &text(auth, "token"));
        let resources = json!({"word": {"type": "OS::Heat::Value", "properties": {"value": "hello"}}});
        let outputs = json!({"word": {"value": {"get_attr": ["word", "value"]}}});
        let template = json!({"heat_template_version": "wallaby", "resources": resources, "outputs": outputs});
        let made = heat.post("/stacks", json!({"stack_name": "base", "template": template})).await.ok();
        let stack = format!("/stacks/base/{}", text(&made["stack"], "id"));
        let is_complete = async || heat.get(&stack).await.ok()["stack"]["stack_status"] == "CREATE_COMPLETE";
        eventually("the stack is complete", async || is_complete().await.then_some(())).await;
        heat.post(&format!("{stack}/actions"), json!({"check": null})).await.ok();
        let is_checked = async || heat.get(&stack).await.ok()["stack"]["stack_status"] == "CHECK_COMPLETE";
        eventually("the stack is checked", async || is_checked().await.then_some(())).await;
        heat.post("/software_configs", json!({"config": "true"})).await.ok();
    }

    /// A provision that reads an output of `base`, has been scaled by its policy, and expires.
    async fn scaled(&self) {
        let client = &self.client;
        let plan = client.create("/v1/plans", json!({"name": "scaled", "template": bundle(&["scaled.yaml"])})).await;
        let apply = client.post("/v1/provisions", json!({"planId": plan})).await.ok();
        client.succeeded(&apply).await;
        let at = format!("/v1/provisions/{}", text(&apply, "subjectId"));
        let signal = client.post(&format!("{at}/scaling-signals"), json!({"policy": "grow"})).await.ok();
        client.succeeded(&json!({"id": signal["operationId"]})).await;
        client.put(&format!("{at}/expiry"), json!({"inSeconds": 30 * 86_400})).await.ok();
    }

    async fn launched(&self) {
        let client = &self.client;
        let offering = json!({"name": "disk", "cloud": "uni", "template": bundle(&["kept.yaml"])});
        let offering = client.create("/v1/offerings", offering).await;
        let key = client.list("/v1/key-pairs?name=door").await.remove(0)["publicKey"]["key"].take();
        let launch = client.post("/v1/launches", json!({"offeringId": offering, "publicKey": key})).await.ok();
        assert_eq!(crate::groups::settled(client, &launch).await["state"], "ready");
    }

    /// An allocation, and a webhook whose one delivery has been given up.
    async fn notifications(&self) {
        let client = &self.client;
        let cloud = text(&client.list("/v1/credentials").await[0], "id");
        client.put(&format!("/v1/allocations/{cloud}"), json!({"amount": 1e9})).await.ok();
        let webhook = json!({"name": "chat", "url": self.sandbox.url(), "topics": ["allocation.spent"]});
        let deliveries = format!("/v1/webhooks/{}/deliveries", client.create("/v1/webhooks", webhook).await);
        client.post(&deliveries, json!({})).await.ok();
        let has_ended = async || client.list(&deliveries).await[0]["nextAttemptAt"].is_null();
        eventually("the test has been tried", async || has_ended().await.then_some(())).await;
    }

    /// What only DRIP's clients make.
    async fn drip(&self) {
        let foreign = json!({"name": "amazon", "provider": "ec2", "secrets": {"secretKey": "open-wheat"}});
        self.client.create("/v1/foreign-credentials", foreign).await;
        let client = for_drip(&self.client);
        let upload = client.request(Method::POST, "/drip-api/user/v0.0/switch/provision/upload");
        client.send(upload.header("content-type", "text/xml").body(file("upload.xml"))).await.ok();
    }

    /// A HOT provision that has had a signal, and a create whose outcome is not known.
    async fn stack(&self) {
        let client = &self.client;
        let is_first = AtomicBool::new(true);
        self.sandbox.intercept(move |call| match call.is_write() && is_first.swap(false, Ordering::SeqCst) {
            true => Verdict::FailBefore(504),
            false => Verdict::Pass,
        });
        let plan = client.create("/v1/plans", json!({"name": "stack", "template": bundle(&["stack.yaml"])})).await;
        let apply = client.post("/v1/provisions", json!({"planId": plan})).await.ok();
        client.succeeded(&apply).await;
        let outputs = client.get(&format!("/v1/provisions/{}/outputs?reveal=true", text(&apply, "subjectId"))).await;
        let signal = text(&outputs.ok(), "signal");
        Client::new(signal.split_whitespace().last().unwrap()).post("", json!({"data": "ready"})).await.ok();
    }
}
