//! A template's container nodes, as a Compose file or as manifests that pin them where the plan placed them.

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::{Map, Value, json};
use topology::software::{Container, Software};

use super::label;
use crate::software::as_text;

/// The stack, or the label, under which a template's containers run.
pub const TEMPLATE: &str = "template";

/// How many replicas each machine has.
pub fn placement(container: &Container) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    container
        .replicas
        .iter()
        .filter_map(|host| host.machine.as_deref())
        .for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// The node label that marks the machines of a container.
pub fn placement_label(name: &str) -> String {
    format!("runnel.runs.{}", label(name))
}

fn environment(name: &str, container: &Container) -> anyhow::Result<Vec<(String, String)>> {
    let variable = |(key, value): (&String, &topology::Expr)| {
        let value =
            value.constant().with_context(|| format!("the variable {key} of the container {name} has no value"))?;
        Ok((key.clone(), as_text(&value)))
    };
    container.environment.iter().map(variable).collect()
}

/// A Compose file, in JSON.
pub fn compose(software: &Software) -> anyhow::Result<String> {
    // Compose reads `$` everywhere, and Swarm reads `{{` in a variable's value.
    let literal = |text: &str| text.replace('$', "$$");
    let mut services = Map::new();
    for (name, container) in &software.containers {
        let most = placement(container).into_values().max().unwrap_or(1);
        // A machine's own port needs no load balancer, but can serve one replica only.
        let is_shared = most > 1 && !container.ports.is_empty();
        let (mode, endpoints) = if is_shared { ("ingress", "vip") } else { ("host", "dnsrr") };
        let ports = (container.ports.iter()).map(
            |port| json!({"published": port.published, "target": port.target, "protocol": port.protocol, "mode": mode}),
        );
        let variables = environment(name, container)?.into_iter();
        let variables = variables.map(|(key, value)| (key, literal(&value.replace("{{", r#"{{"{{"}}"#)).into()));
        let mut service = json!({
            "image": literal(&container.image),
            "environment": Map::from_iter(variables),
            "ports": Vec::from_iter(ports),
            "networks": {"default": {"aliases": [literal(name)]}},
            "deploy": {
                "replicas": container.replicas.len(),
                "endpoint_mode": endpoints,
                "placement": {
                    "constraints": [format!("node.labels.{} == true", placement_label(name))],
                    "max_replicas_per_node": most,
                },
            },
        });
        if !container.command.is_empty() {
            service["command"] = container.command.iter().map(|word| literal(word)).collect();
        }
        services.insert(label(name), service);
    }
    Ok(json!({"version": "3.8", "services": services}).to_string())
}

/// A Kubernetes list, in JSON: a Deployment and a headless Service for each container.
pub fn manifest(software: &Software) -> anyhow::Result<String> {
    // Kubernetes reads `$(NAME)` in arguments and variables.
    let literal = |text: &str| text.replace('$', "$$");
    let mut items = Vec::new();
    for (name, container) in &software.containers {
        let labels = json!({"runnel/from": TEMPLATE, "runnel/container": label(name)});
        let metadata = json!({"name": label(name), "labels": labels});
        let ports = container.ports.iter().map(|port| {
            json!({"containerPort": port.target, "hostPort": port.published, "protocol": port.protocol.to_uppercase()})
        });
        let variables = environment(name, container)?
            .into_iter()
            .map(|(name, value)| json!({"name": name, "value": literal(&value)}));
        let machines = Vec::from_iter(placement(container).into_keys().map(label));
        let on_machines = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": machines});
        let pod = json!({
            "containers": [{
                "name": label(name),
                "image": container.image,
                "args": Vec::from_iter(container.command.iter().map(|word| literal(word))),
                "env": Vec::from_iter(variables),
                "ports": Vec::from_iter(ports),
            }],
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [on_machines]}],
            }}},
            "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
        });
        items.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
            "replicas": container.replicas.len(),
            "selector": {"matchLabels": labels},
            // The old pod holds the machine's port, so it must go first.
            "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }}));
        items.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None", "selector": labels}}));
    }
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": Value::Array(items)}).to_string())
}

#[cfg(test)]
mod tests {
    use topology::software::Host;

    use super::*;

    #[test]
    fn values_stay_text_and_replicas_stay_on_their_machines() {
        let on = |machine: &str| Host { machine: Some(machine.into()), component: None };
        let environment = [("A".to_owned(), "$HOME {{.Node.ID}}".into())].into();
        let container =
            Container { image: "app".into(), environment, replicas: vec![on("a"), on("b")], ..Default::default() };
        let software = Software { containers: [("web".to_owned(), container)].into(), ..Default::default() };
        let web = &serde_json::from_str::<Value>(&compose(&software).unwrap()).unwrap()["services"]["web"];
        assert_eq!(web["environment"]["A"], r#"$$HOME {{"{{"}}.Node.ID}}"#);
        assert_eq!(web["deploy"]["placement"]["max_replicas_per_node"], 1);
        assert!(manifest(&software).unwrap().contains(r#""values":["a","b"]"#));
    }
}
