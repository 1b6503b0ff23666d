//! A short way to write calls and what must come of them.
//!
//! A call is `[admin] METHOD service/path`. `$name` in a path, a body or an expectation stands for a saved value.
//! A mismatch does not stop the script, so one run shows every difference.

use std::collections::BTreeMap;

use openstack::{Api, Client, CloudLogin, Error, Options};
use serde_json::Value;

use crate::harness::eventually;

pub struct Script {
    pub login: CloudLogin,
    demo: Client,
    admin: Client,
    saved: BTreeMap<String, String>,
    mismatches: Vec<String>,
}

/// Whether `actual` has all that `expected` has. Lists match in any order, and `"*"` matches anything but null.
fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::String(any)) if any == "*" => !actual.is_null(),
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, field)| has(&actual[name], field)),
        (Value::Array(actual), Value::Array(items)) => {
            actual.len() == items.len() && items.iter().all(|item| actual.iter().any(|other| has(other, item)))
        }
        _ => actual == expected,
    }
}

/// The one object in a reply.
fn unwrapped(reply: &Value) -> &Value {
    let fields = reply.as_object().into_iter().flatten().filter(|(name, _)| !name.ends_with("links"));
    match fields.collect::<Vec<_>>()[..] {
        [(_, only)] => only,
        _ => reply,
    }
}

impl Script {
    pub async fn run(login: CloudLogin, admin: CloudLogin, part: impl AsyncFnOnce(&mut Self)) {
        let client = |login| Client::new(login, Options::loopback()).unwrap();
        let mut script =
            Self { demo: client(&login), admin: client(&admin), login, saved: BTreeMap::new(), mismatches: Vec::new() };
        script.save("project", &script.demo.identity().await.unwrap().project_id);
        script.find("public", "GET network/networks?name=public").await;
        let images = script.demo.list(Api::Image, "images", "images", &[("name", "debian-12")]).await.unwrap();
        script.save("image", images[0]["id"].as_str().unwrap());
        part(&mut script).await;
        assert!(script.mismatches.is_empty(), "{}", script.mismatches.join("\n\n"));
    }

    pub fn save(&mut self, name: &str, value: &str) {
        self.saved.insert(format!("${name}"), value.to_owned());
    }

    pub fn fill(&self, text: &str) -> String {
        // In reverse, so that `$port2` is tried before `$port`.
        self.saved.iter().rev().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    fn filled(&self, value: &Value) -> Value {
        serde_json::from_str(&self.fill(&value.to_string())).unwrap()
    }

    async fn send(&self, call: &str, body: &Value) -> Result<Value, Error> {
        let (call, body) = (self.fill(call), &self.filled(body));
        let (client, call) = call.strip_prefix("admin ").map_or((&self.demo, &*call), |call| (&self.admin, call));
        let (method, target) = call.split_once(' ').unwrap();
        let (service, path) = target.split_once('/').unwrap();
        let api = match service {
            "identity" => Api::Identity,
            "compute" => Api::Compute,
            "network" => Api::Network,
            "image" => Api::Image,
            "balancer" => Api::LoadBalancer,
            "dns" => Api::Dns,
            "objects" => Api::ObjectStore,
            "share" => Api::Share,
            "keys" => Api::KeyManager,
            _ => Api::Volume,
        };
        let reply = match method {
            "GET" => client.get(api, path).await,
            "HEAD" => client.exists(api, path).await.map(Value::Bool),
            "POST" => client.post(api, path, body).await,
            "PUT" => client.put_once(api, path, body).await,
            "PATCH" => client.patch(api, path, body).await,
            _ => client.delete(api, path).await.map(|()| Value::Null),
        };
        reply.map(|reply| unwrapped(&reply).clone())
    }

    /// Makes a call that the rest of the script depends on.
    pub async fn call(&mut self, call: &str, body: Value) -> Value {
        let outcome = self.send(call, &body).await;
        outcome.unwrap_or_else(|error| panic!("{}\n\n{call} {body} failed: {error}", self.mismatches.join("\n\n")))
    }

    /// Creates something and saves its id.
    pub async fn make(&mut self, name: &str, call: &str, body: Value) {
        let made = self.call(call, body).await;
        self.save(name, made["id"].as_str().unwrap());
    }

    /// Saves the id of the first item of a list.
    pub async fn find(&mut self, name: &str, call: &str) {
        let found = self.call(call, Value::Null).await;
        self.save(name, found[0]["id"].as_str().unwrap_or_else(|| panic!("{call} gave {found}")));
    }

    pub async fn gives(&mut self, call: &str, body: Value, expected: Value) {
        let (outcome, expected) = (self.send(call, &body).await, self.filled(&expected));
        if !outcome.as_ref().is_ok_and(|actual| has(actual, &expected)) {
            let outcome = outcome.map_or_else(|error| error.to_string(), |actual| actual.to_string());
            self.mismatches.push(format!("{call} {body}\n  should give {expected}\n  but gave {outcome}"));
        }
    }

    /// As [`Self::gives`], for a call to Nova at its newest microversion.
    pub async fn newest_gives(&mut self, call: &str, body: Value, expected: Value) {
        let (nova, call) = (super::newest::nova(&self.login).await, self.fill(call));
        let (method, path) = call.split_once(" compute").unwrap();
        let request = nova.request(method.parse().unwrap(), path);
        let reply = nova.send(if body.is_null() { request } else { request.json(&self.filled(&body)) }).await;
        if reply.status >= 300 || !has(unwrapped(&reply.body), &expected) {
            let outcome = format!("{} {}", reply.status, reply.text);
            self.mismatches.push(format!("{call} {body}\n  should give {expected}\n  but gave {outcome}"));
        }
    }

    pub async fn reads(&mut self, call: &str, expected: Value) {
        self.gives(call, Value::Null, expected).await;
    }

    /// `expected` is the status, then perhaps Neutron's name for the error.
    pub async fn refuses(&mut self, call: &str, body: Value, expected: &str) {
        let outcome = self.send(call, &body).await;
        let told = outcome
            .as_ref()
            .err()
            .map(|error| format!("{} {}", error.status.unwrap_or(0), error.kind.as_deref().unwrap_or("")));
        if !told.is_some_and(|told| told == expected || told.split(' ').next() == Some(expected)) {
            let outcome = outcome.map_or_else(|error| error.to_string(), |actual| actual.to_string());
            self.mismatches.push(format!("{call} {body}\n  should be refused with {expected}\n  but gave {outcome}"));
        }
    }

    pub async fn until(&mut self, call: &str, expected: Value) {
        let (what, expected) =
            (format!("{call} gives {expected}\n{}", self.mismatches.join("\n\n")), self.filled(&expected));
        eventually(&what, async || self.send(call, &Value::Null).await.ok().filter(|actual| has(actual, &expected)))
            .await;
    }

    /// Deletes each `service/path` in turn, and waits until it is gone.
    pub async fn remove(&mut self, targets: &[&str]) {
        for target in targets {
            // The other services keep an administrator to their own project, and a key pair is its user's.
            let is_open = ["identity/", "compute/", "network/", "image/"].iter().any(|start| target.starts_with(start));
            let who = if is_open && !target.contains("keypairs") { "admin " } else { "" };
            self.call(&format!("{who}DELETE {target}"), Value::Null).await;
            let read = format!("{who}GET {target}");
            eventually(&format!("{target} is gone"), async || {
                self.send(&read, &Value::Null).await.err().filter(|error| error.status == Some(404))
            })
            .await;
        }
    }

    /// A network `$net` with the subnet `$subnet`.
    pub async fn make_network(&mut self) {
        self.make(
            "net",
            "POST network/networks",
            serde_json::json!({"network": {"name": "inside", "description": "marked"}}),
        )
        .await;
        let subnet = serde_json::json!({"subnet": {"network_id": "$net", "ip_version": 4, "cidr": "10.1.0.0/24"}});
        self.make("subnet", "POST network/subnets", subnet).await;
    }
}
