//! Load balancers, DNS, storage and the other services that not every cloud has; scaling policies and deployments.

pub mod deployments;
mod field;
pub mod guards;
pub mod lives;
pub mod parts;
pub mod policies;
mod templates;
mod tosca;

use sandbox::{Config, Sandbox};
use serde_json::Value;

use crate::harness::{Client, PASSWORD, Reply, Runnel, text};
use crate::heat::Project;

async fn on_sandbox(config: Config) -> (Sandbox, Project) {
    let sandbox = Sandbox::start(config).unwrap();
    let project = Project::new(Runnel::start().await, &sandbox.clouds_yaml(), "sandbox").await;
    (sandbox, project)
}

impl Project {
    /// Applies a template's text on `demo`, and gives its outputs or what was printed about the failure.
    pub async fn apply_text(&self, name: &str, template: &str, parameters: Value) -> Result<Value, String> {
        self.apply(name, &self.runnel.write(&format!("{name}.yaml"), template), &parameters, "demo").await
    }

    /// The outputs, hidden ones too.
    pub async fn revealed(&self, name: &str) -> Value {
        self.cli.run(&["outputs", name, "--reveal", "--json"]).await.json()
    }

    pub async fn client(&self) -> Client {
        self.runnel.processes[0].log_in("ann", PASSWORD).await
    }

    /// Stores `demo` in a further region as a cloud of that name.
    async fn add_region(&self, sandbox: &Sandbox, region: &str) {
        let (file, entry) = (self.runnel.write("clouds.yaml", sandbox.clouds_yaml()), format!("sandbox-demo-{region}"));
        self.cli.run(&["cloud", "add", &region.to_lowercase(), "--from", &file, "--entry", &entry]).await.ok();
    }

    /// The API's path for a provision.
    pub async fn path_of(&self, name: &str) -> String {
        format!(
            "/v1/provisions/{}",
            text(&self.client().await.list(&format!("/v1/provisions?name={name}")).await[0], "id")
        )
    }

    /// Posts to a signed URL as a monitor or a guest does, with no token.
    pub async fn post_to(&self, url: &str, body: Value) -> Reply {
        Client::new(&self.runnel.url).post(&url[url.find("/v1/").unwrap()..], body).await
    }
}
