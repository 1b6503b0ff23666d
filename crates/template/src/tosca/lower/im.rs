//! The Infrastructure Manager's machines: their networks, logins and host names.

use topology::software::HostName;
use topology::{Expr, Kind, Resource};

use super::Lowering;
use crate::expression;
use crate::tosca::im::TASK_OUTPUT;
use crate::tosca::model::{Class, Template};
use crate::tosca::properties::Holder;

const DEFAULT_NAME: &str = "vnode-#N#";
const DEFAULT_DOMAIN: &str = "localdomain";

impl<'m> Lowering<'m> {
    /// Adds to a machine that has been lowered as a plain one.
    pub(super) fn im_machine(&mut self, node: &'m Template, instance: u32) {
        let (model, name) = (self.model, node.instance_name(instance));
        let user = self.stated_user(node);
        let properties = model.properties(node, instance);
        let (exposure, topology) = (&self.exposures[&node.index], &mut self.out.topology);
        let (Some(server), Some(machine), Some(compute)) = (
            topology.resources.get_mut(&name),
            topology.machines.get_mut(&name),
            topology.workload.computes.get_mut(&name),
        ) else {
            return;
        };
        machine.user = machine.user.take().or(user);
        compute.is_public = exposure.is_public;
        if !exposure.is_public {
            compute.floating_ip.get_or_insert(false);
        }
        if properties.filled("metadata").is_none() && properties.filled("tags").is_some() {
            server.attributes.extend(properties.known("tags").map(|tags| ("metadata".to_owned(), tags.into())));
        }
        if let Some(pool) = &exposure.pool {
            let before = topology.workload.site.insert("externalNetwork".to_owned(), pool.as_str().into());
            if before.is_some_and(|before| before != *pool) {
                model.log.unfit(&node.at, "all of a provision's floating addresses come from one network");
            }
        }
        if let Some(network) = exposure.network.as_deref().filter(|_| compute.ports.is_empty()) {
            let path = format!("{name}/port");
            server.attributes.insert("ports".to_owned(), vec![Expr::id_of(&path)].into());
            compute.ports.push(path.clone());
            let port = Resource { origin: Some(node.at.origin()), ..Resource::new(Kind::Port) };
            topology.resources.insert(path, port.with("network_id", network));
        }
    }

    /// The user of the `credential` in a machine's `os`.
    fn stated_user(&self, node: &'m Template) -> Option<String> {
        let os = self.model.capability(node, "os", 0)?;
        let credential = os.known("credential")?;
        if credential["token"].as_str().is_some_and(|token| !token.is_empty()) {
            let message = "the `token` of `credential` has no effect: Runnel logs in with a key of its own";
            self.model.log.warning(os.position("credential"), message);
        }
        expression::text(&credential["user"]).filter(|user| !user.is_empty())
    }

    /// Reports what Runnel does not do for an endpoint on one of these machines.
    pub(super) fn im_endpoint(&self, endpoint: &Holder) {
        endpoint.ignore("additional_dns_names", "Runnel keeps no DNS records");
        if endpoint.flag("private_ip") == Some(false) {
            endpoint.ignore("private_ip", "on OpenStack, a floating address leads to a private one");
        }
        if endpoint.flag("tls") == Some(true) {
            self.model.log.unfit(endpoint.position("tls"), "Runnel makes no TLS certificates; set `tls` to false");
        }
    }

    pub(super) fn ignore_proxy(&self, network: &Holder) {
        if network.filled("proxy_host").is_none() {
            network.get("proxy_credential");
        }
        network.ignore("proxy_host", "store the host's key, and name both in the site setting `jumpHost`");
    }

    /// A network or port that stands for the provision's own network, or for a floating address.
    pub(super) fn implied(&self, node: &'m Template) {
        let model = self.model;
        let properties = model.properties(node, 0);
        if node.of_type.is("tosca.nodes.network.Network") {
            return self.ignore_proxy(&properties);
        }
        let Some(machine) = node.owner.filter(|_| node.of_type.is("tosca.nodes.network.Port")) else { return };
        if properties.filled("ip_address").is_some() {
            model.log.unfit(properties.position("ip_address"), "a fixed address needs a network with a `cidr`");
        }
        let has_real_port = model.nodes[machine].ports.iter().any(|port| model.nodes[*port].class == Class::Port);
        if has_real_port && model.public_network_of(node).is_none() {
            let message = "the machine has another private network, so this one needs a `cidr` or a `network_name`";
            model.log.unfit(&node.at, message);
        }
    }

    pub(super) fn warn_of_elasticity(&self, node: &Template) {
        if self.model.types.has_im && node.descends_from(".ElasticCluster") {
            let message = "this cluster will not grow by itself, as that takes an Infrastructure Manager to call; \
                           scale it yourself (command line: `runnel scale`)";
            self.model.log.warning(&node.at, message);
        }
    }

    /// Names the machines, if there is software to use the names or the template gives some.
    pub(super) fn host_names(&mut self) {
        let model = self.model;
        let is_named = self.exposures.values().any(|it| it.private_name.is_some() || it.public_name.is_some());
        if self.out.topology.software.is_empty() && !is_named {
            return;
        }
        for node in &model.nodes {
            let Some(exposure) = self.exposures.get(&node.index) else { continue };
            for name in (0..model.count(node)).map(|instance| node.instance_name(instance)) {
                let number = self.out.topology.workload.numbers[&name];
                let full = |pattern: &str| self.full_name(node, pattern, number);
                let host = HostName {
                    number,
                    private: full(exposure.private_name.as_deref().unwrap_or(DEFAULT_NAME)),
                    public: exposure.public_name.as_deref().map(full),
                    is_public: exposure.is_public,
                };
                self.out.topology.software.names.insert(name, host);
            }
        }
    }

    fn full_name(&self, node: &Template, pattern: &str, number: u32) -> String {
        let name = pattern.replace("#N#", &number.to_string());
        let is_label = |label: &str| {
            let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
            (1..64).contains(&label.len()) && !label.starts_with('-') && label.chars().all(is_plain)
        };
        if !name.split('.').all(is_label) {
            self.model.log.unfit(&node.at, format!("the `dns_name` of `{}` is no host name", node.name));
        }
        if name.contains('.') { name } else { format!("{name}.{DEFAULT_DOMAIN}") }
    }
}

/// If a value is made of what Ansible prints, says of what.
pub(super) fn printer(value: &Expr) -> Option<String> {
    let mut printer = None;
    value.walk(&mut |part| match part {
        Expr::Attribute { resource, name } if resource == TASK_OUTPUT => {
            printer = Some(if name.is_empty() { "Ansible".to_owned() } else { format!("the task `{name}`") });
        }
        _ => {}
    });
    printer
}
