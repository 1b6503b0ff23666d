//! A user who has one of everything, with a known secret wherever a secret can be.

use std::collections::BTreeMap;
use std::net::TcpListener;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use crate::harness::{Client, PASSWORD, Runnel, text};

const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    given: {type: string, sensitive: true}
    written: {type: string, sensitive: true, default: planted-in-a-default}
  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities:
        os: {properties: {distribution: debian}}
  outputs:
    given: {value: {concat: ['is ', {get_input: given}]}}
    written: {value: {get_input: written}}
";

/// What it leaves behind has a secret name.
const RETAINED: &str = "
heat_template_version: wallaby
parameters:
  name: {type: string, hidden: true, default: planted-in-a-name}
resources:
  key: {type: OS::Nova::KeyPair, deletion_policy: Retain, properties: {name: {get_param: name}}}
";

/// It prints its secrets and a report that is kept as a benchmark, and fetches a file that holds a secret.
const PLAYBOOK: &str = r#"
# planted-in-a-playbook
- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.shell: |
        echo '{{ hidden }} {{ given }}'
        printf 'sysbench 1.0.20\nNumber of threads: 1\nCPU speed:\n events per second: 9.5\n'
        printf ' total time: 10.0s\n total number of events: 95\n'
        echo '{{ hidden }}' >/tmp/report
    - ansible.builtin.fetch: {src: /tmp/report, dest: reports}
"#;

pub struct World {
    pub ann: Client,
    /// A stranger with a cloud, a plan and a provision of her own.
    pub eve: Client,
    /// The ids of Ann's objects, by the name of their collection.
    pub ids: BTreeMap<&'static str, String>,
    pub eves_plan: String,
    pub eves_provision: String,
    pub public_key: String,
    /// Texts that must appear nowhere.
    pub secrets: Vec<String>,
    pub runnel: Runnel,
    pub sandbox: Sandbox,
    /// Where Ann's webhook points.
    _receiver: TcpListener,
}

pub fn bundle() -> Value {
    json!({"entry": "app.yaml", "files": {"app.yaml": TEMPLATE}})
}

pub fn parameters() -> Value {
    json!({"given": "planted-in-a-parameter"})
}

impl World {
    pub async fn create() -> Self {
        Self::build(false).await
    }

    /// The same, where Ann works for her team `web`, which owns it all.
    pub async fn of_a_team() -> Self {
        Self::build(true).await
    }

    async fn build(is_the_teams: bool) -> Self {
        let sandbox = Sandbox::start(Config { guests: true, ..Config::default() }).unwrap();
        let runnel = Runnel::start_with(&[("RUNNEL_LOG", "debug")]).await;
        let (ann, eve) = (runnel.user("ann").await, runnel.user("eve").await);
        let cloud = json!({"name": "uni", "file": {"text": sandbox.clouds_yaml(), "entry": "sandbox-demo"}});
        let mut ids = BTreeMap::from([("teams", ann.create("/v1/teams", json!({"name": "web"})).await)]);
        let invitation = ann.with_header("runnel-team", "web").post("/v1/invitations", json!({})).await.ok();
        ids.insert("invitations", text(&invitation, "id"));
        let ann = if is_the_teams { ann.with_header("runnel-team", "web") } else { ann };
        // Each is sent with a key, so that stored replies are searched for secrets too.
        let mut make = async |collection: &'static str, body: Value| {
            let made = ann.with_header("idempotency-key", "once").post(&format!("/v1/{collection}"), body).await.ok();
            ids.insert(collection, text(&made, if made["subjectId"].is_string() { "subjectId" } else { "id" }));
            made
        };

        let token = make("api-tokens", json!({"name": "ci"})).await;
        make("credentials", cloud.clone()).await;
        make("price-lists", json!({"cloud": "uni", "prices": {"currency": "EUR", "rates": {"core": 0.02}}})).await;
        let foreign = json!({"name": "aws", "provider": "ec2", "secrets": {"secretKey": "planted-in-credentials"}});
        make("foreign-credentials", foreign).await;
        let key = make("key-pairs", json!({"name": "door"})).await;
        make("scripts", json!({"name": "hello", "contents": "true planted-in-a-script"})).await;
        let template = make("templates", json!({"name": "app", "template": bundle()})).await;
        let plan =
            make("plans", json!({"name": "shop", "templateId": template["id"], "parameters": parameters()})).await;
        let apply = make("provisions", json!({"planId": plan["id"]})).await;
        ann.succeeded(&apply).await;
        make("previews", json!({"planId": plan["id"]})).await;
        let playbook = make("playbooks", json!({"name": "site", "contents": PLAYBOOK})).await;
        let run = json!({"playbookId": playbook["id"], "secretVariables": {"hidden": "planted-in-a-variable"}});
        ann.succeeded(&make("deployments", json!({"provisionId": apply["subjectId"], "playbook": run})).await).await;
        let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/planted-in-a-url", receiver.local_addr().unwrap());
        let webhook = make("webhooks", json!({"name": "chat", "url": url})).await;
        let script = json!([{"name": "setup", "script": {"contents": "true planted-in-an-offering"}}]);
        let offering = json!({"name": "desk", "cloud": "uni", "template": bundle(), "parameters": parameters(),
                              "deployments": script, "reveal": ["written"]});
        let (offering, public_key) = (make("offerings", offering).await, text(&key["publicKey"], "key"));
        let launch = make("launches", json!({"offeringId": offering["id"], "publicKey": public_key})).await;
        assert_eq!(crate::groups::settled(&ann, &launch).await["state"], "ready");
        ids.insert("allocations", ids["credentials"].clone());
        ann.put(&format!("/v1/allocations/{}", ids["credentials"]), json!({"amount": 1000})).await.ok();
        let kept = json!({"name": "kept", "template": {"entry": "kept.yaml", "files": {"kept.yaml": RETAINED}}});
        let kept = ann.post("/v1/provisions", json!({"planId": ann.create("/v1/plans", kept).await})).await.ok();
        ann.succeeded(&kept).await;
        ann.succeeded(&ann.delete(&format!("/v1/provisions/{}", text(&kept, "subjectId"))).await.ok()).await;
        for collection in ["ansible-outputs", "benchmarks", "retained"] {
            ids.insert(collection, text(&ann.list(&format!("/v1/{collection}")).await[0], "id"));
        }
        ids.insert("operations", text(&apply, "id"));
        ids.insert("clusters", text(&apply, "subjectId"));
        ids.insert("users", text(&ann.get("/v1/me").await.ok(), "id"));

        eve.create("/v1/credentials", cloud).await;
        let plan = json!({"name": "mine", "template": bundle(), "parameters": parameters()});
        let eves_plan = eve.create("/v1/plans", plan).await;
        eve.create("/v1/key-pairs", json!({"name": "own"})).await;
        let machines = json!([{"name": "box", "address": "127.0.0.1", "port": 1, "user": "eve", "keyPair": "own"}]);
        let eves_provision = eve.create("/v1/registrations", json!({"name": "own", "machines": machines})).await;

        let mut secrets = ["planted-in-", PASSWORD, sandbox::PASSWORD, ann.token()].map(str::to_owned).to_vec();
        secrets.extend([text(&token, "token"), text(&invitation, "token"), text(&webhook, "secret")]);
        let stored_key = ann.get(&format!("/v1/key-pairs/{}/private-key", text(&key, "id"))).await.ok();
        let own_key = ann.get(&format!("/v1/provisions/{}/private-key?machine=web", ids["provisions"])).await.ok();
        // The fifth line of an Ed25519 key's file holds private bytes.
        let private_line = |key: String| key.lines().nth(4).unwrap().to_owned();
        secrets.extend([text(&stored_key, "key"), text(&own_key, "privateKey")].map(private_line));
        Self { ann, eve, ids, eves_plan, eves_provision, public_key, secrets, runnel, sandbox, _receiver: receiver }
    }

    /// Fails if `text` holds a secret, as it is or in the hexadecimal of a `bytea`.
    #[track_caller]
    pub fn assert_no_secret(&self, place: &str, text: &str) {
        for spelling in self.secrets.iter().flat_map(|secret| [secret.clone(), hex::encode(secret)]) {
            let line = text.lines().find(|line| line.contains(&spelling));
            assert_eq!(line, None, "{place} shows the secret {spelling}");
        }
    }
}
