//! CloudFormation and HOT, from the file to the cloud.

pub mod corpus;
mod types;
mod updates;

use std::path::Path;

use serde_json::{Map, Value, json};
use template::{Bundle, Options, Reading};

use crate::harness::{Cli, Runnel};

/// A template with the files that it names, and what can be read of it without parameters.
pub fn gather(path: &Path) -> (Bundle, Reading) {
    let mut bundle = Bundle::new(path.file_name().unwrap().to_str().unwrap(), std::fs::read(path).unwrap());
    loop {
        let reading = template::read(&bundle, &Options { partial: true, ..Options::default() });
        let found = reading
            .missing_files
            .iter()
            .filter_map(|name| Some((name.clone(), std::fs::read(path.with_file_name(name)).ok()?)));
        let before = bundle.files.len();
        bundle.files.extend(found);
        if bundle.files.len() == before {
            return (bundle, reading);
        }
    }
}

/// A Runnel with the clouds `demo` and `admin`.
pub struct Project {
    pub runnel: Runnel,
    pub cli: Cli,
    /// The outputs of `surroundings.yaml`, once [`Self::furnish`] has applied it.
    pub surroundings: Value,
}

impl Project {
    /// `entries` is what the names in `clouds_yaml` start with.
    pub async fn new(runnel: Runnel, clouds_yaml: &str, entries: &str) -> Self {
        let cli = runnel.cli(&runnel.user("ann").await);
        let file = runnel.write("clouds.yaml", clouds_yaml);
        for cloud in ["demo", "admin"] {
            cli.run(&["cloud", "add", cloud, "--from", &file, "--entry", &format!("{entries}-{cloud}")]).await.ok();
        }
        Self { runnel, cli, surroundings: Value::Null }
    }

    /// Gives the project a routed network and a key pair.
    pub async fn furnish(&mut self) {
        let file = self.runnel.write("surroundings.yaml", include_str!("surroundings.yaml"));
        self.surroundings = self.apply("surroundings", &file, &json!({}), "demo").await.unwrap();
    }

    /// The outputs, or what was printed about the failure.
    pub async fn apply(&self, name: &str, file: &str, parameters: &Value, cloud: &str) -> Result<Value, String> {
        let parameters = self.runnel.write(&format!("{name}.parameters.json"), parameters.to_string());
        let ran = self.cli.run(&["apply", name, file, "--cloud", cloud, "--params", &parameters, "--yes"]).await;
        if ran.code != Some(0) {
            return Err(ran.stderr);
        }
        Ok(self.cli.run(&["outputs", name, "--json"]).await.json())
    }

    pub async fn destroy(&self, name: &str) {
        self.cli.run(&["destroy", name, "--yes"]).await.ok();
    }

    /// Values for a public template's parameters, going by their names.
    pub fn parameters(&self, reading: &Reading) -> Value {
        let mut values = Map::new();
        for parameter in &reading.parameters {
            let name = parameter.name.to_lowercase();
            let has = |part: &str| name.contains(part);
            let value = match name.as_str() {
                _ if has("flavor") || name == "instance_type" => json!("m1.small"),
                _ if has("image") && parameter.allowed_values.is_empty() => json!("debian-12"),
                "keyname" | "key_name" | "ssh_key" | "ssh_key_name" => json!("tester"),
                "instance_id" | "external_server_id" => self.surroundings["server"].clone(),
                _ if !parameter.required => continue,
                _ if has("public_net") => json!("public"),
                _ if has("subnet_id") || has("sub_network") => self.surroundings["subnet"].clone(),
                "net_id" | "private_net_id" | "private_network" | "private_network_id" => {
                    self.surroundings["network"].clone()
                }
                "private_net_cidr" => json!("10.8.0.0/24"),
                "private_net_gateway" => json!("10.8.0.1"),
                "private_net_pool_start" => json!("10.8.0.10"),
                "private_net_pool_end" => json!("10.8.0.99"),
                "project_domain" | "security_group" | "security_group_name" => json!("default"),
                _ if parameter.type_name == "json" => json!({}),
                _ if parameter.type_name == "boolean" => json!(true),
                _ => json!("Some-text-1"),
            };
            values.insert(parameter.name.clone(), value);
        }
        values.into()
    }
}
