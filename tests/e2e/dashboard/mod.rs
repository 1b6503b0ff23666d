//! The dashboard and Swagger UI, in a real browser.

mod accessibility;
mod accounts;
pub mod browser;
mod consent;
mod day_two;
mod editing;
mod journey;
mod keeping;
mod layout;
mod options;
mod provisions;
mod results;
mod serving;
mod sessions;
mod statements;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use self::browser::Browser;
use crate::harness::{Client, Runnel, text};

const GROUP: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    web:
      type: tosca.nodes.Compute
      properties: {image: debian-12}
      capabilities: {scalable: {properties: {min_instances: 1, default_instances: 1, max_instances: 4}}}
";

/// Ann with the cloud `sky`.
struct Rig {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
}

impl Rig {
    async fn on(runnel: Runnel) -> Self {
        Self::with(runnel, Config::default()).await
    }

    /// A rig whose machines can be logged in to.
    async fn with_guests() -> Self {
        Self::with(Runnel::start().await, Config { guests: true, ..Config::default() }).await
    }

    async fn with(runnel: Runnel, config: Config) -> Self {
        let (sandbox, ann) = (Sandbox::start(config).unwrap(), runnel.user("ann").await);
        let file = json!({"text": sandbox.clouds_yaml(), "entry": "sandbox-demo"});
        ann.create("/v1/credentials", json!({"name": "sky", "file": file})).await;
        Self { runnel, sandbox, ann }
    }

    /// Plans the provision `shop` through the API, and returns the address of its review.
    async fn review(&self, template: &str) -> String {
        let plan = self.ann.post("/v1/plans", json!({"name": "shop", "template": bundle(template)})).await.ok();
        let preview = self.ann.create("/v1/previews", json!({"planId": plan["id"]})).await;
        format!("/#/plans/{}?preview={preview}", text(&plan, "id"))
    }

    /// Makes or updates the provision `shop` through the API, as the command line does, and returns its id.
    async fn provide(&self, template: &str, parameters: Value) -> String {
        let plan = json!({"name": "shop", "template": bundle(template), "parameters": parameters});
        let rollout = self.ann.post("/v1/rollouts", json!({"plan": plan, "allowDataLoss": true})).await.ok();
        self.ann.succeeded(&rollout).await;
        text(&self.ann.list("/v1/provisions").await[0], "id")
    }

    async fn browser(&self, path: &str) -> Browser {
        Browser::signed_in(&self.runnel, "ann", path).await
    }
}

fn bundle(template: &str) -> Value {
    json!({"entry": "template.yaml", "files": {"template.yaml": template}})
}

/// The node of the graph for a resource with this status.
fn node(path: &str, status: &str) -> String {
    format!("//button[@data-path='{path}'][@data-status='{status}']")
}

/// The state beside the page's title.
fn state(label: &str) -> String {
    format!("//h1/following-sibling::span[.='{label}']")
}

/// The card with this title, once it holds this text.
fn card(title: &str, text: &str) -> String {
    format!("//section[@aria-label='{title}'][contains(., '{text}')]")
}

/// The banner with this title.
fn banner(title: &str) -> String {
    format!("//div[contains(@class, 'banner ')][div/strong='{title}']")
}

/// Applies the plan that is under review.
async fn apply(browser: &Browser) {
    browser.click("Apply").await;
    browser.click_at("//dialog//button[@type='submit']").await;
}
