//! Container nodes.

use indexmap::IndexMap;
use serde_json::Value;
use topology::Expr;
use topology::software::{ClusterKind, Container, PublishedPort};
use topology::workload::Endpoint;

use super::Lowering;
use crate::document::{Node, Position};
use crate::expression::{self, NULL, is_unknown};
use crate::tosca::artifacts::is_undecided;
use crate::tosca::imports::repository_url;
use crate::tosca::model::{Class, Template};
use crate::tosca::syntax::Parts;

/// `80`, `8080:80` or `53:53/udp`.
pub(super) fn published_port(text: &str) -> Option<PublishedPort> {
    let (ports, protocol) = text.trim().split_once('/').unwrap_or((text.trim(), "tcp"));
    let (published, target) = ports.split_once(':').unwrap_or((ports, ports));
    let port = |text: &str| text.trim().parse().ok().filter(|port| *port > 0);
    let protocol = ["tcp", "udp", "sctp"].into_iter().find(|known| known.eq_ignore_ascii_case(protocol))?;
    Some(PublishedPort { published: port(published)?, target: port(target)?, protocol: protocol.to_owned() })
}

impl<'m> Lowering<'m> {
    /// The artifact that names a container's image: one of an image type, or else one with no type.
    pub(super) fn image_artifact(&self, node: &'m Template) -> Option<(&'m str, &'m Node)> {
        let all = || node.artifacts.entries().map(|(name, entry)| (name, &entry.value));
        let named = || all().filter(|(name, artifact)| *name != "type" && artifact.part("file").written().is_some());
        let is_docker = |artifact: &Node| artifact.part("type").as_str().is_some_and(|name| name.ends_with("Docker"));
        let typed = named().filter(|(_, artifact)| self.model.is_image(artifact) || is_docker(artifact)).last();
        typed
            .or_else(|| named().find(|(_, artifact)| artifact.part("type").is_null()))
            .filter(|_| node.class == Class::Container)
    }

    fn container_image(&self, node: &'m Template) -> Option<String> {
        let (_, artifact) = self.image_artifact(node)?;
        let name = artifact.part("file").written()?;
        // DRIP's repositories point at source code, and its images are all on Docker Hub.
        let url =
            (!node.is_drip()).then(|| repository_url(self.model.log, self.model.files, artifact.part("repository")));
        let registry =
            url.flatten().map(|url| url.rsplit("://").next().unwrap_or_default().trim_end_matches('/').to_owned());
        let is_hub = |registry: &String| {
            registry.split('/').next().is_some_and(|host| host.ends_with("docker.com") || host.ends_with("docker.io"))
        };
        Some(
            registry
                .filter(|registry| !is_hub(registry) && !name.starts_with(registry))
                .map_or(name.clone(), |registry| format!("{registry}/{name}")),
        )
    }

    pub(super) fn container(&mut self, node: &'m Template) {
        let model = self.model;
        let properties = model.properties(node, 0);
        // The Infrastructure Manager's Docker type has `command` and `environment` too.
        let is_ours = node.of_type.is("runnel.nodes.Container")
            || model.types.has_im && node.of_type.is("tosca.nodes.Container.Application.Docker");
        let own = |name| properties.some(name).filter(|_| is_ours).map(|value| (value, properties.position(name)));
        let Some(image) = own("image").and_then(|_| properties.text("image")).or_else(|| self.container_image(node))
        else {
            let message = format!("`{}` names no image, so no container is started for it", node.name);
            let is_pending = node.artifacts.entries().any(|(_, artifact)| is_undecided(&artifact.value));
            if own("image").is_none() && !is_pending {
                model.log.warning(&node.at, message);
            }
            return;
        };
        // The standard's examples pass a container's settings as the inputs of an operation that its image implements.
        let standard = node.interfaces.part("Standard");
        let create = standard.part("operations").part("create");
        let mut inputs = IndexMap::new();
        if self.is_image_operation(node, create) {
            inputs = model.inputs(standard, create, node.place(0));
        }
        inputs.shift_remove("exported_ports");
        let mut container = Container { image, ..Container::default() };
        if let Some((command, at)) = own("command").or(inputs.shift_remove("command")) {
            container.command = self.command(&command, at);
        }
        if let Some((ports, at)) = own("ports").or(inputs.shift_remove("port_bindings")) {
            container.ports = self.published_ports(&ports, at);
        }
        let stated = own("environment").and_then(|(map, _)| expression::entries(&map)).unwrap_or_default();
        container.environment = inputs.into_iter().map(|(name, (value, _))| (name, value)).chain(stated).collect();
        if node.is_drip() {
            self.drip_container(&properties, &mut container);
        }
        container.environment.retain(|_, value| *value != NULL);
        container.environment.values_mut().for_each(|value| self.without_operation_outputs(value, &node.at));
        let (machines, size) = (model.count(node), model.group(node).map(|group| group.size));
        container.replicas =
            (0..size.unwrap_or(machines)).filter(|_| machines > 0).map(|n| self.host(node, n % machines)).collect();
        let own_server = self.model.of_machine(node, 0, "private_address");
        let own_server = own_server.as_ref().map(Expr::references).unwrap_or_default();
        for (name, value) in container.environment.iter().filter(|_| machines > 1) {
            if !own_server.is_empty() && value.references() == own_server {
                model.log.warning(
                    &node.at,
                    format!("replicas share one environment, so `{name}` is about the first machine in all"),
                );
            }
        }
        let used = node.links.iter().filter(|link| link.orders).map(|link| &model.nodes[link.target]);
        let used = used.filter(|used| used.class == Class::Container);
        container.depends_on = used.map(|used| used.name.clone()).collect();
        self.out.topology.software.cluster = Some(ClusterKind::Swarm);
        self.out.topology.software.containers.insert(node.name.clone(), container);
    }

    /// Opens the ports that a container publishes.
    pub(super) fn publish(&mut self, node: &'m Template) {
        let Some(container) = self.out.topology.software.containers.get(&node.name) else { return };
        let sources = self.sources(&self.model.properties(node, 0), true);
        for PublishedPort { published, protocol, .. } in container.ports.clone() {
            self.open(
                node,
                Endpoint { protocol, ports: Some((published, published)), sources: sources.clone() },
                &node.at,
            );
        }
    }

    /// Whether an operation of a container stands for running its image, rather than a script.
    pub(super) fn is_image_operation(&self, node: &'m Template, operation: &Node) -> bool {
        let implementation = operation.part("implementation");
        let named = implementation.get("primary").unwrap_or(implementation).as_str();
        let is_image = |name| self.image_artifact(node).is_some_and(|(image, _)| image == name);
        node.class == Class::Container && (implementation.is_null() || node.is_drip() || named.is_some_and(is_image))
    }

    fn command(&self, command: &Expr, at: &Position) -> Vec<String> {
        let words = match command.constant() {
            Some(Value::String(line)) => shlex::split(&line),
            Some(Value::Array(words)) => words.iter().map(expression::text).collect(),
            _ => is_unknown(command).then(Vec::new),
        };
        if expression::contains(command, |part| matches!(part, Expr::Sensitive(_))) {
            self.model
                .log
                .fatal(at, "a command is shown to anyone on the machine; pass a sensitive value in `environment`");
        }
        words.unwrap_or_else(|| {
            self.model.log.error(at, "a command is a line or a list of words, known before anything is created");
            Vec::new()
        })
    }

    fn published_ports(&self, ports: &Expr, at: &Position) -> Vec<PublishedPort> {
        let all = expression::items(ports).unwrap_or_else(|| vec![ports.clone()]);
        let each = all.iter().filter(|port| !is_unknown(port)).filter_map(|port| {
            let found = port.constant().as_ref().and_then(expression::text).and_then(|text| published_port(&text));
            if found.is_none() {
                self.model.log.error(at, "a published port is written `80`, `8080:80` or `53:53/udp`");
            }
            found
        });
        each.collect()
    }
}
