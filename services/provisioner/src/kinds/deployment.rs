//! Heat's software deployments. A guest's agent polls a signed URL for configs, runs each once, and posts the result to
//! another. A deployment is published by its row, and its result is a signal, so both outlast a restart.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use serde_json::{Value, json};
use tokio::time::Instant;
use topology::Kind;
use topology::kind::Values;
use uuid::Uuid;

use super::{Desired, Driver, Health, Unreadable, driver, wait};
use crate::cloud::Site;
use crate::decide::prepare::redact;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::Record;
use crate::marker::path_hash;
use crate::store::signals::{self, Signal};

const POLL: Duration = Duration::from_millis(300);
/// The ids of a deployment's signals. The first two are the agent's answers.
pub const RESULT: &str = "result";
pub const DELETED: &str = "deleted";
pub const DELETION_ASKED: &str = "deletion asked";
const RESULT_FIELDS: &[&str] = &["deploy_stdout", "deploy_stderr", "deploy_status_code", "outputs"];
const SILENCE: &str =
    "its guest needs Heat's agents, a hook for the config's `group`, and a way to Runnel's public URL";

/// A server's attributes, with its own serial in the URL that its agent polls. A server that it replaces polls the same
/// URL for a while, and must not answer for it.
pub(super) fn boot_values(desired: &Desired<'_>) -> Values {
    let mut values = desired.values.clone();
    let url = values.get_mut("boot_metadata").and_then(|it| it.pointer_mut("/os-collect-config/request/metadata_url"));
    if let Some(Value::String(url)) = url.filter(|url| url.as_str().is_some_and(|url| url.contains("/v1/signals/"))) {
        *url = format!("{url}?server={}", desired.marker.serial);
    }
    values
}

fn with_inputs(config: &Value, key: &str, inputs: &[Value]) -> Value {
    match config {
        Value::Object(entries) if entries.len() == 1 && entries.contains_key(key) => inputs
            .iter()
            .find(|input| input["name"] == entries[key])
            .map_or(Value::Null, |input| input["value"].clone()),
        Value::Object(entries) => {
            entries.iter().map(|(name, it)| (name.clone(), with_inputs(it, key, inputs))).collect()
        }
        Value::Array(items) => items.iter().map(|item| with_inputs(item, key, inputs)).collect(),
        _ => config.clone(),
    }
}

/// The config that an agent is given for one action of the deployment with these attributes.
pub fn config_for(values: &Values, generated: &Values, action: &str) -> Value {
    let (source, mut given) = (values.map("config"), values.map("input_values"));
    let mut inputs = source.items("inputs").to_vec();
    for input in inputs.iter_mut().filter(|input| input.is_object()) {
        input["value"] = given.shift_remove(input.text("name")).unwrap_or_else(|| input["default"].clone());
    }
    given.extend(values.map("origin"));
    given.insert("deploy_server_id".into(), values.text("server_id").into());
    given.insert("deploy_action".into(), action.into());
    let (suffix, query) = if action == "DELETE" { ("-delete", "?action=DELETE") } else { ("", "") };
    let transport = if values.is_true("signals") { "CFN_SIGNAL" } else { "NO_SIGNAL" };
    given.insert("deploy_signal_transport".into(), transport.into());
    if values.is_true("signals") {
        given.insert("deploy_signal_id".into(), format!("{}{query}", generated.text("url")).into());
        given.insert("deploy_signal_verb".into(), "POST".into());
    }
    inputs.extend(given.into_iter().map(|(name, value)| json!({"name": name, "type": "String", "value": value})));
    let config = source.get("config").unwrap_or(&Value::Null);
    json!({
        "id": format!("{}{suffix}", generated.text("handle")),
        "name": values.text("name"),
        "group": source.given("group").unwrap_or("Heat::Ungrouped"),
        "config": values.given("input_key").map_or_else(|| config.clone(), |key| with_inputs(config, key, &inputs)),
        "options": source.map("options"),
        "outputs": source.items("outputs"),
        "inputs": inputs,
        "creation_time": Utc::now().format("%FT%T").to_string(),
    })
}

async fn heard(site: &Site, id: &str, name: &str) -> Result<Option<Signal>> {
    let handle = id.parse().unwrap_or_default();
    Ok(signals::heard(&site.core, handle).await?.into_iter().find(|signal| signal.id == name))
}

/// The other generations of a deployment on the same server.
fn others(site: &Site, server: &str, path: &str, id: &str) -> Vec<Arc<Record>> {
    let mut records = site.ledger.all();
    records.retain(|it| it.kind == Kind::SoftwareDeployment && it.details.applied.text("server_id") == server);
    records.retain(|it| it.id() != id && path_hash(&it.key.path) == path);
    records
}

/// A text from the guest, without the deployment's secrets.
pub fn masked(record: &Record, text: &str) -> String {
    let details = &record.details;
    let masked = redact(Fault::refused(text), &details.applied, &details.sensitive).message;
    // A script that prints its environment prints the URL that answers for it.
    details.generated.given("url").map_or(masked.clone(), |url| masked.replace(url, topology::HIDDEN))
}

/// Its standard output and error, masked with the secrets of the generation that ran.
pub fn logs(record: &Record) -> [String; 2] {
    let object = &record.details.observed;
    ["deploy_stdout", "deploy_stderr"]
        .map(|name| object["earlier_logs"].given(name).map_or_else(|| masked(record, object.text(name)), str::to_owned))
}

pub struct Agent;

#[async_trait]
impl Driver for Agent {
    fn kind(&self) -> Kind {
        Kind::Agent
    }

    fn generate(&self, site: &Site, _: &Values) -> Result<Values> {
        Ok(wait::issue_lasting(site, "/metadata"))
    }

    async fn create(&self, _: &Site, desired: &Desired<'_>) -> Result<Value> {
        Ok(json!({"id": desired.generated["handle"]}))
    }
}

pub struct Deployment;

#[async_trait]
impl Driver for Deployment {
    fn kind(&self) -> Kind {
        Kind::SoftwareDeployment
    }

    /// An adopted deployment has run long ago. What the user gives for it is its outputs, as JSON.
    fn adopt(&self, _: &Values, outputs: Option<&str>) -> Result<Unreadable> {
        let outputs: Values = outputs.and_then(|outputs| serde_json::from_str(outputs).ok()).unwrap_or_default();
        let mut fields = outputs.pick(RESULT_FIELDS);
        fields.insert("outputs".into(), outputs.into());
        Ok(Unreadable { fields, ..Unreadable::default() })
    }

    fn health(&self, object: &Value) -> Health {
        match object.given("failure") {
            Some(reason) => Health::Failed(reason.to_owned()),
            None if object.get("outputs").is_some() => Health::Ready,
            None => Health::Busy,
        }
    }

    fn generate(&self, site: &Site, _: &Values) -> Result<Values> {
        Ok(wait::issue_lasting(site, "/deployment"))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let (values, id) = (desired.values, desired.generated.text("handle"));
        let server = site.ledger.with_id(values.text("server_id")).filter(|record| record.kind == Kind::Server);
        let server = server.ok_or_else(|| Fault::refused("`server` is not a server of this provision"))?;
        if site.ledger.with_id(values.text("agent_id")).is_some_and(|agent| agent.serial() > server.serial()) {
            let path = &server.key.path;
            return Err(Fault::refused(format!(
                "`{path}` booted without the URL that its agent polls; replace it (command line: `--replace {path}`)"
            )));
        }
        let earlier = others(site, server.id(), &desired.marker.path, id).into_iter().rfind(|it| it.details.was_ready);
        let action = if earlier.is_some() { "UPDATE" } else { "CREATE" };
        let deadline = Utc::now().timestamp().saturating_add_unsigned(desired.timeout.as_secs());
        let mut object = json!({"id": id, "server_serial": server.serial(), "deadline": deadline});
        let runs = values.texts("actions").contains(&action);
        if !runs || !values.is_true("signals") {
            object["outputs"] = json!({});
        }
        if runs {
            (object["action"], object["published"]) = (action.into(), config_for(values, desired.generated, action));
        } else if let Some(earlier) = earlier {
            let kept = earlier.details.observed.pick(&[RESULT_FIELDS, &["action", "published"]].concat());
            kept.into_iter().for_each(|(name, value)| object[name] = value);
            let [stdout, stderr] = logs(&earlier);
            object["earlier_logs"] = json!({"deploy_stdout": stdout, "deploy_stderr": stderr});
        }
        Ok(object)
    }

    async fn settle(&self, site: &Site, mut object: Value, desired: &Desired<'_>) -> Result<Value> {
        loop {
            if let Some(signal) = heard(site, object.text("id"), RESULT).await? {
                signal.data.pick(RESULT_FIELDS).into_iter().for_each(|(name, value)| object[name] = value);
                if !signal.succeeded {
                    object["failure"] = signal.reason.into();
                }
                return Ok(object);
            }
            if Utc::now().timestamp() > object["deadline"].as_i64().unwrap_or_default() {
                object["failure"] = format!("no answer came within {} s; {SILENCE}", desired.timeout.as_secs()).into();
                return Ok(object);
            }
            site.pause(POLL).await?;
        }
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let id = object.text("id");
        let Ok(handle) = id.parse::<Uuid>() else { return Ok(()) };
        if let Some(record) = site.ledger.with_id(id) {
            let result = run_deletion(site, &record, handle).await;
            result.map_err(|fault| redact(fault, &record.details.applied, &record.details.sensitive))?;
        }
        signals::forget(&site.core, handle).await
    }
}

/// Has the guest run the config for DELETE, if there is one and the guest is there to run it. That is tried once, so
/// that a broken guest cannot keep its provision from being destroyed.
async fn run_deletion(site: &Site, record: &Record, handle: Uuid) -> Result<()> {
    let (values, id) = (&record.details.applied, record.id());
    let server = values.text("server_id");
    let has_successor = others(site, server, &path_hash(&record.key.path), id).iter().any(|it| it.details.was_ready);
    if !values.texts("actions").contains(&"DELETE") || !record.details.was_ready || has_successor {
        return Ok(());
    }
    let is_running = driver(Kind::Server).read(&site.view(), server).await?.is_some_and(|it| it["status"] == "ACTIVE");
    if !is_running || heard(site, id, DELETION_ASKED).await?.is_some_and(|asked| !asked.succeeded) {
        return Ok(());
    }
    let note = async |succeeded| {
        let signal = Signal { id: DELETION_ASKED.into(), succeeded, reason: String::new(), data: Value::Null };
        signals::note(&site.core, handle, &signal).await
    };
    note(true).await?;
    let timeout = record.details.timeout_seconds.map_or(site.settings.resource_timeout, Duration::from_secs);
    let since = Instant::now();
    let reason = loop {
        match heard(site, id, DELETED).await? {
            Some(signal) if signal.succeeded => return Ok(()),
            Some(signal) => break signal.reason,
            None if !values.is_true("signals") => return Ok(()),
            None if since.elapsed() > timeout => break format!("no answer came within {} s", timeout.as_secs()),
            None => site.pause(POLL).await?,
        }
    };
    note(false).await?;
    Err(Fault::refused(format!("its DELETE action failed: {reason}; run again to go on without it")))
}
