//! The dashboard and Swagger UI, in a real browser.

mod accounts;
pub mod browser;
mod journey;
mod provisions;
mod serving;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use self::browser::Browser;
use crate::harness::{Client, Runnel, text};

/// Ann with the cloud `sky`.
struct Rig {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
}

impl Rig {
    async fn on(runnel: Runnel) -> Self {
        let (sandbox, ann) = (Sandbox::start(Config::default()).unwrap(), runnel.user("ann").await);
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

/// Applies the plan that is under review.
async fn apply(browser: &Browser) {
    browser.click("Apply").await;
    browser.click_at("//dialog//button[@type='submit']").await;
}
