//! Heat's API, and importing a stack from a Heat of the tests' own, on the sandbox.

mod fake_heat;
mod importing;
mod stacks;
mod trust;

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use crate::harness::{Cli, Client, Reply, Runnel, eventually, text};

/// Ann's cloud `uni`, and Heat's API on it with her token.
struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
    cli: Cli,
    heat: Client,
}

impl World {
    async fn start() -> Self {
        let runnel = Runnel::start().await;
        let (sandbox, ann) = (Sandbox::start(Config::default()).unwrap(), runnel.user("ann").await);
        let cli = runnel.cli(&ann);
        runnel.write("clouds.yaml", sandbox.clouds_yaml());
        cli.run(&["cloud", "add", "uni", "--entry", "sandbox-demo"]).await.ok();
        let entry = cli.run(&["cloud", "heat-entry", "uni", "--json"]).await.json();
        let auth = &entry["clouds"]["runnel"]["auth"];
        let heat = Client::new(&text(auth, "endpoint")).with_header("x-auth-token", &text(auth, "token"));
        Self { runnel, sandbox, ann, cli, heat }
    }

    /// Starts a create, and gives the stack's path.
    async fn create(&self, name: &str, mut body: Value) -> String {
        body["stack_name"] = name.into();
        format!("/stacks/{name}/{}", text(&self.heat.post("/stacks", body).await.ok()["stack"], "id"))
    }

    /// Waits for a status, and gives the stack.
    async fn reaches(&self, stack: &str, status: &str) -> Value {
        eventually(&format!("the stack is {status}"), async || {
            let shown = self.heat.get(stack).await.ok()["stack"].take();
            let now = text(&shown, "stack_status");
            let has_ended_otherwise = now != status && !now.ends_with("IN_PROGRESS") && !status.starts_with("ROLLBACK");
            assert!(!has_ended_otherwise, "{shown:#}");
            (now == status).then_some(shown)
        })
        .await
    }

    /// One field of each item of a list.
    async fn each(&self, path: &str, field: &str) -> Vec<String> {
        let reply = self.heat.get(path).await.ok();
        let items = reply.as_object().unwrap().values().next().unwrap().as_array().unwrap();
        items.iter().map(|item| text(item, field)).collect()
    }
}

fn hot(resources: Value) -> Value {
    json!({"heat_template_version": "2018-08-31", "resources": resources})
}

/// The message of one of Heat's errors with this status.
#[track_caller]
fn refused(reply: Reply, status: u16) -> String {
    assert_eq!((reply.status, &reply.body["code"]), (status, &json!(status)), "{}: {}", reply.request, reply.text);
    text(&reply.body["error"], "message")
}
