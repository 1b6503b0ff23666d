//! Software deployments: configs that a guest's own agents fetch and run.

use indexmap::IndexMap;
use serde_json::Value;
use topology::function::heat::Function as F;
use topology::{Effect, Expr, Kind, Path, Resource};

use super::ResourceType;
use crate::expression::{is_unknown, pick};
use crate::heat::declared::Declared;
use crate::heat::exports::{Exports, Unlisted};
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{Property, integer, list, map, number, text};

const CONFIG: Property = text("config").required();
const SERVER: Property = text("server").required();
const SERVERS: Property = map("servers").required();
const VALUES: Property = map("input_values").or("{}");
const ACTIONS: Property = list("actions").or(r#"["CREATE", "UPDATE"]"#);
const NAME: Property = text("name");
const TRANSPORT: Property =
    text("signal_transport").one_of(&["CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL"]);
const INPUT_KEY: Property = text("input_key").or("\"get_input\"");
const VALIDATE: Property = text("input_values_validate").one_of(&["LAX", "STRICT"]);
const BATCHES: &[Property] = &[
    integer("max_batch_size").or("1").at_least(1),
    number("pause_time").ignored("each batch starts when the last is complete"),
];
const RESULTS: [&str; 3] = ["deploy_stdout", "deploy_stderr", "deploy_status_code"];

const fn single(name: &'static str, properties: &'static [Property]) -> ResourceType {
    ResourceType {
        fields: &RESULTS,
        lower: deployment,
        ..ResourceType::new(name, Kind::SoftwareDeployment, properties)
    }
}

const fn group(name: &'static str, properties: &'static [Property]) -> ResourceType {
    const POLICY: &[Property] = &[map("rolling_update").of(BATCHES), map("batch_create").of(BATCHES)];
    ResourceType {
        update_policy: POLICY,
        makes: "a software deployment for each server",
        lower: deployments,
        ..ResourceType::new(name, Kind::Value, properties)
    }
}

const PLAIN_GROUP: &[Property] = &[CONFIG, SERVERS, VALUES, ACTIONS, NAME, TRANSPORT];
const STRUCTURED_GROUP: &[Property] = &[CONFIG, SERVERS, VALUES, ACTIONS, NAME, TRANSPORT, INPUT_KEY, VALIDATE];

pub(super) const TYPES: &[ResourceType] = &[
    single("OS::Heat::SoftwareDeployment", &[CONFIG, SERVER, VALUES, ACTIONS, NAME, TRANSPORT]),
    single("OS::Heat::StructuredDeployment", &[CONFIG, SERVER, VALUES, ACTIONS, NAME, TRANSPORT, INPUT_KEY, VALIDATE]),
    group("OS::Heat::SoftwareDeploymentGroup", PLAIN_GROUP),
    group("OS::Heat::SoftwareDeployments", PLAIN_GROUP),
    group("OS::Heat::StructuredDeploymentGroup", STRUCTURED_GROUP),
    group("OS::Heat::StructuredDeployments", STRUCTURED_GROUP),
];

/// Adds what a server's agent polls, and gives the server's metadata with the way to it.
pub(super) fn with_agent(declared: &Declared, metadata: &Expr) -> Expr {
    let agent = declared.add_part("agent", Resource::new(Kind::Agent));
    let request = partial::map([("metadata_url", Expr::attribute(agent, "url"))]);
    let collectors = partial::list(["ec2", "request", "local"].map(Expr::from));
    let settings = partial::map([("collectors", collectors), ("request", request)]);
    let own = partial::map([("os-collect-config", settings), ("deployments", partial::list([]))]);
    declared.call(F::MapMerge, vec![partial::list([metadata.clone(), own])], "")
}

/// The names in a list of a config's inputs or outputs.
fn names(config: &Expr, list: &str) -> Vec<String> {
    let items = pick(config.clone(), &list.into()).and_then(|items| partial::items(&items)).unwrap_or_default();
    items.into_iter().filter_map(|item| partial::text(&pick(item, &"name".into())?)).collect()
}

/// The actions on which a config runs. A component says itself which they are.
fn actions(declared: &Declared, config: &Expr) -> Expr {
    let step = |value: Expr, name: &str| pick(value, &name.into());
    let is_component = step(config.clone(), "group") == Some("component".into());
    let parts = step(config.clone(), "config").and_then(|inner| partial::items(&step(inner, "configs")?));
    let stated = declared.items(&declared.properties, "actions");
    let all = match parts.filter(|_| is_component) {
        Some(parts) => parts.into_iter().filter_map(|part| partial::items(&step(part, "actions")?)).flatten().collect(),
        None => stated,
    };
    let (idle, run): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|action| partial::text(action).is_some_and(|it| it == "SUSPEND" || it == "RESUME"));
    if !idle.is_empty() {
        declared.warning(declared.properties.place("actions"), "nothing runs on SUSPEND or RESUME");
    }
    partial::list(run)
}

pub(in crate::heat) fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(entries) => entries.values().flat_map(texts_in).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

/// The hidden parameters that have gone into these values. A script may print one by itself.
fn hidden_in(declared: &Declared, values: [&Expr; 2]) -> Option<Expr> {
    let mut texts = Vec::new();
    for value in values {
        value.walk(&mut |part| {
            if let Expr::Sensitive(inner) = part {
                texts.extend(inner.constant().iter().flat_map(texts_in));
            }
        });
    }
    let shared = declared.build.shared.borrow();
    let used =
        shared.hidden.iter().filter(|hidden| !hidden.is_empty() && texts.iter().any(|text| text.contains(*hidden)));
    let used: Vec<_> = used.cloned().collect();
    (!used.is_empty()).then(|| Value::from(used).into())
}

/// The deployment without its server, and the names of its outputs.
fn common(declared: &Declared) -> Option<(Resource, Vec<String>)> {
    let properties = &declared.properties;
    let reference = properties.value("config");
    let config = partial::text(&reference).and_then(|it| declared.build.shared.borrow().definitions.get(&it).cloned());
    if config.is_none() && !is_unknown(&reference) {
        declared.error(properties.place("config"), "`config` must refer to a software config that this template makes");
    }
    let config = declared.build.admit(config?, declared.request.at);
    let values = properties.value("input_values");
    if declared.is(properties, "input_values_validate", "STRICT") {
        let mut used = Vec::new();
        let key = declared.name(properties, "input_key").unwrap_or_default();
        inputs_used(&pick(config.clone(), &"config".into()).unwrap_or(NULL), &key, &mut used);
        let known: Vec<_> =
            names(&config, "inputs").into_iter().chain(partial::entries(&values)?.into_keys()).collect();
        for name in used.iter().filter(|name| !known.contains(name) && !name.starts_with("deploy_")) {
            declared.error(properties.place("input_values"), format!("the config's input `{name}` has no value"));
        }
    }
    let origin = [
        ("deploy_stack_id", format!("{}/{}", declared.place.name, declared.build.stack_id(declared.place)).into()),
        ("deploy_resource_name", declared.request.name.into()),
    ];
    let hidden = hidden_in(declared, [&config, &values]);
    let mut resource = Resource::new(Kind::SoftwareDeployment)
        .with("name", properties.get("name").unwrap_or_else(|| declared.physical_name()))
        .with("actions", actions(declared, &config))
        .with("signals", !declared.is(properties, "signal_transport", "NO_SIGNAL"))
        .with("input_values", values)
        .with("origin", partial::map(origin));
    resource.attributes.extend(properties.get("input_key").map(|key| ("input_key".to_owned(), key)));
    resource.attributes.extend(hidden.map(|hidden| ("hidden".to_owned(), partial::hide(hidden, true))));
    if properties.get("name").is_none() {
        // The default follows the path, and a move is no reason to run again.
        resource.effects.insert("name".to_owned(), Effect::Ignored);
    }
    let outputs = names(&config, "outputs");
    Some((resource.with("config", config), outputs))
}

fn inputs_used(config: &Expr, key: &str, used: &mut Vec<String>) {
    match partial::entries(config) {
        Some(entries) if entries.len() == 1 && entries.contains_key(key) => used.extend(partial::text(&entries[key])),
        Some(entries) => entries.values().for_each(|inner| inputs_used(inner, key, used)),
        None => partial::items(config).iter().flatten().for_each(|inner| inputs_used(inner, key, used)),
    }
}

fn on_server(declared: &Declared, deployment: Resource, server: &Expr, property: &str) -> Option<Resource> {
    let is_agent = |path: &Path| {
        declared.build.lowered.borrow().topology.resources.get(path).is_some_and(|it| it.kind == Kind::Agent)
    };
    let agent = partial::pointee(server).map(|server| format!("{server}/agent")).filter(is_agent);
    if agent.is_none() && !is_unknown(server) && !declared.build.reader.has_errors() {
        let message = format!(
            "`{property}` must refer to a server that this template makes with `user_data_format: SOFTWARE_CONFIG`"
        );
        declared.error(declared.properties.place(property), message);
    }
    Some(deployment.with("server_id", server.clone()).with("agent_id", Expr::id_of(agent?)))
}

fn output(path: &str, name: &str) -> Expr {
    pick(Expr::attribute(path, "outputs"), &name.into()).unwrap_or(NULL)
}

fn deployment(declared: &Declared) -> Exports {
    let lowered = || {
        let (deployment, outputs) = common(declared)?;
        let exports = declared.add(on_server(declared, deployment, &declared.properties.value("server"), "server")?);
        Some(outputs.iter().fold(exports, |exports, name| exports.with(name, output(&declared.path, name))))
    };
    lowered().unwrap_or_else(Exports::unknown)
}

fn deployments(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let lowered = || {
        let (deployment, outputs) = common(declared)?;
        let servers = partial::entries(&properties.value("servers"));
        if servers.is_none() {
            declared.known(properties, "servers");
        }
        let policies = ["rolling_update", "batch_create"].iter().flat_map(|name| declared.policy.records(name));
        let batch_size = policies.filter_map(|policy| super::group::count(declared, policy, "max_batch_size")).min();
        let mut members: IndexMap<String, Path> = IndexMap::new();
        for (name, server) in servers?.into_iter().take_while(|_| !declared.build.is_exhausted()) {
            let mut member = on_server(declared, deployment.clone(), &server, "servers")?;
            // No more than a batch runs at once if each waits for the one that many places before it.
            let before = batch_size.and_then(|size| members.get_index(members.len().checked_sub(size as usize)?));
            member.depends_on.extend(before.map(|(_, path)| path.clone()));
            let path = declared.add_part(&name.replace('%', "%25").replace('/', "%2F"), member);
            members.insert(name, path);
        }
        let each =
            |read: &dyn Fn(&str) -> Expr| partial::map(members.iter().map(|(name, path)| (name.clone(), read(path))));
        let mut exports = declared.add_anchor(declared.build.uuid(&declared.path).into(), members.values().cloned());
        for name in RESULTS {
            exports = exports.with(&format!("{name}s"), each(&|path| Expr::attribute(path, name)));
        }
        let exports =
            outputs.iter().fold(exports, |exports, name| exports.with(name, each(&|path| output(path, name))));
        Some(Exports { unlisted: Unlisted::RefusedLate, ..exports })
    };
    lowered().unwrap_or_else(Exports::unknown)
}
