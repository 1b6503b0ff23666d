//! A client that knows only what DRIP's own clients know.

use reqwest::Method;
use serde_json::Value;

use crate::harness::{Client, PASSWORD, Reply, Runnel, text};

pub const V0: &str = "/user/v0.0/switch";
pub const V1: &str = "/user/v1.0";

/// One user of `/drip-api`. A path with no leading slash is under `/user/v1.0`.
#[derive(Clone)]
pub struct Drip(pub Client);

impl Reply {
    /// The text of a 200.
    #[track_caller]
    pub fn said(self) -> String {
        assert_eq!(self.status, 200, "{} answered {}", self.request, self.text);
        self.text
    }

    /// The bare id that a create answers.
    #[track_caller]
    pub fn id(self) -> String {
        self.id_after("")
    }

    #[track_caller]
    pub fn id_after(self, words: &str) -> String {
        let said = self.said();
        let id = said.strip_prefix(words).filter(|id| id.parse::<uuid::Uuid>().is_ok());
        id.unwrap_or_else(|| panic!("`{said}` is not `{words}` and an id")).to_owned()
    }

    /// The text of a refusal with this status.
    #[track_caller]
    pub fn failed(self, status: u16) -> String {
        assert_eq!(self.status, status, "{} answered {}", self.request, self.text);
        self.text
    }

    /// Its warnings, one on each line.
    pub fn warnings(&self) -> String {
        self.headers.get_all("runnel-warning").iter().map(|value| format!("{}\n", value.to_str().unwrap())).collect()
    }
}

impl Drip {
    pub fn new(runnel: &Runnel, username: &str) -> Self {
        Self::with_password(runnel, username, PASSWORD)
    }

    pub fn with_password(runnel: &Runnel, username: &str, password: &str) -> Self {
        let client = Client::new(&format!("{}/drip-api", runnel.url));
        let request = client.request(Method::GET, "").basic_auth(username, Some(password)).build().unwrap();
        Self(client.with_header("authorization", request.headers()["authorization"].to_str().unwrap()))
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.0.request(method, &if path.starts_with('/') { path.to_owned() } else { format!("{V1}/{path}") })
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.0.send(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.0.send(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.0.send(self.request(Method::POST, path).json(&body)).await
    }

    /// POSTs YAML as the whole body.
    pub async fn send(&self, path: &str, body: &str) -> Reply {
        self.post_as(path, "text/plain", body.to_owned()).await
    }

    pub async fn xml(&self, path: &str, body: &str) -> Reply {
        self.post_as(path, "text/xml", body.to_owned()).await
    }

    pub async fn upload(&self, path: &str, name: &str, contents: &str) -> Reply {
        let part = format!("Content-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{contents}");
        self.post_as(path, "multipart/form-data; boundary=edge", format!("--edge\r\n{part}\r\n--edge--\r\n")).await
    }

    async fn post_as(&self, path: &str, content_type: &str, body: String) -> Reply {
        self.0.send(self.request(Method::POST, path).header("content-type", content_type).body(body)).await
    }

    pub async fn ids(&self, collection: &str) -> Vec<String> {
        serde_json::from_value(self.get(&format!("{collection}/ids")).await.ok()).unwrap()
    }

    /// Runs a playbook, and gives the deployment as it reads back.
    pub async fn run(&self, provision: &str, playbook: &str) -> Value {
        let configuration = self.upload("deployer/configuration/upload", "playbook.yml", playbook).await.id();
        let request =
            serde_json::json!({"provisionID": provision, "managerType": "Ansible", "configurationID": configuration});
        let deployment = self.post("deployer/deploy", request).await.id();
        self.get(&format!("deployer/{deployment}")).await.ok()
    }

    /// What a shell line prints on each machine.
    pub async fn shell(&self, provision: &str, line: &str) -> Vec<String> {
        let playbook = serde_json::json!([{"hosts": "all", "gather_facts": false, "tasks": [{"shell": line}]}]);
        let deployment = self.run(provision, &playbook.to_string()).await;
        deployment["ansibleOutputList"]
            .as_array()
            .unwrap()
            .iter()
            .map(|output| text(&output["result"], "stdout"))
            .collect()
    }
}

/// A new key pair's private and public text. Runnel makes it, and then forgets it.
pub async fn new_key(native: &Client) -> (String, String) {
    let pair = native.post("/v1/key-pairs", serde_json::json!({"name": "scratch"})).await.ok();
    let path = format!("/v1/key-pairs/{}", text(&pair, "id"));
    let private = text(&native.get(&format!("{path}/private-key")).await.ok(), "key");
    native.delete(&path).await.ok();
    (private, text(&pair["publicKey"], "key"))
}
