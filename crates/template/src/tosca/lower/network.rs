//! Networks, and the ports that bind machines to them.

use topology::{Expr, Kind, Path, Presence, Resource};

use super::Lowering;
use crate::tosca::model::{Class, Model, Template};

/// One interface of a machine.
pub(in crate::tosca) struct Port<'m> {
    pub path: Path,
    /// Absent where the machine names the network itself.
    pub node: Option<&'m Template>,
    pub network: &'m Template,
}

impl<'m> Model<'m> {
    fn networks_of(&'m self, node: &'m Template) -> impl Iterator<Item = &'m Template> {
        let links = node.links.iter().filter(|link| link.relationship.name() != "tosca.relationships.DependsOn");
        links.map(|link| &self.nodes[link.target]).filter(|target| target.class == Class::Network)
    }

    /// A machine's interfaces: the default one first, then by their `order`.
    pub(in crate::tosca) fn ports_of(&'m self, machine: &'m Template, instance: u32) -> Vec<Port<'m>> {
        let ranked = machine.ports.iter().map(|index| &self.nodes[*index]).map(|port| {
            let properties = self.properties(port, instance);
            ((properties.flag("is_default") != Some(true), properties.number("order")), port)
        });
        let mut declared: Vec<_> = ranked.collect();
        declared.sort_by_key(|(rank, _)| *rank);
        let declared = declared.into_iter().filter_map(|(_, node)| {
            Some(Port { path: node.instance_name(instance), node: Some(node), network: self.networks_of(node).next()? })
        });
        let direct = self.networks_of(machine).map(|network| Port {
            path: format!("{}/port-{}", machine.instance_name(instance), network.name),
            node: None,
            network,
        });
        declared.chain(direct).collect()
    }

    /// The name or id of a network that exists already. One with an address range is to be created.
    fn existing(&'m self, network: &'m Template) -> Option<&'static str> {
        let properties = self.properties(network, 0);
        let by_name = properties.filled("network_name").is_some() && properties.filled("cidr").is_none();
        if properties.filled("network_id").is_some() { Some("network_id") } else { by_name.then_some("network_name") }
    }
}

impl<'m> Lowering<'m> {
    pub(super) fn network(&mut self, node: &'m Template) {
        let properties = self.model.properties(node, 0);
        let network = self.resource(node, 0, Kind::Network);
        // To the Infrastructure Manager, the type says only who can reach the network.
        let is_private = self.model.types.has_im
            && properties.text("network_type").is_some_and(|kind| kind.eq_ignore_ascii_case("private"));
        self.ignore_proxy(&properties);
        if let Some(property) = self.model.existing(node) {
            let settings = "cidr start_ip end_ip gateway_ip segmentation_id physical_network dns_servers";
            properties.ignore(settings, "the network exists already");
            if !is_private {
                properties.ignore("network_type", "the network exists already");
            }
            let borrowed = Resource { presence: Presence::Borrowed, ..network };
            return self.add(node.name.clone(), borrowed, &properties, &[("name", property)]);
        }
        let mut subnet =
            Resource { removal: network.removal, origin: network.origin.clone(), ..Resource::new(Kind::Subnet) }
                .with("network_id", Expr::id_of(&node.name));
        match (properties.some("start_ip"), properties.some("end_ip")) {
            (Some(start), Some(end)) => {
                subnet = subnet.with("allocation_pools", vec![Expr::map([("start", start), ("end", end)])])
            }
            _ => properties.ignore("start_ip end_ip", "a pool needs both `start_ip` and `end_ip`"),
        }
        if properties.filled("cidr").is_none() {
            self.model.log.unfit(
                &node.at,
                format!("`{}` needs a `cidr`, or the `network_name` of a network that exists", node.name),
            );
        }
        let mut of_network = vec![
            ("name", "network_name"),
            ("provider:physical_network", "physical_network"),
            ("provider:segmentation_id", "segmentation_id"),
        ];
        of_network.extend((!is_private).then_some(("provider:network_type", "network_type")));
        self.add(node.name.clone(), network, &properties, &of_network);
        let mut of_subnet = vec![
            ("cidr", "cidr"),
            ("gateway_ip", "gateway_ip"),
            ("enable_dhcp", "dhcp_enabled"),
            ("dns_nameservers", "dns_servers"),
        ];
        of_subnet.extend(properties.is_stated("ip_version").then_some(("ip_version", "ip_version")));
        self.add(format!("{}/subnet", node.name), subnet, &properties, &of_subnet);
    }

    /// A port is lowered with its machine, so one that lacks either end is a mistake.
    pub(super) fn unbound_port(&self, node: &'m Template) {
        let has = |name| node.links.iter().any(|link| link.name == name);
        if has("binding") && has("link") && (node.owner.is_none() || self.model.networks_of(node).next().is_none()) {
            self.model.log.unfit(&node.at, "a port's `binding` must be a Compute node, and its `link` a Network node");
        }
    }

    /// Adds a machine's ports. Gives their paths, and the first one's subnet if the provision creates it.
    pub(super) fn bind_ports(&mut self, machine: &'m Template, instance: u32) -> (Vec<Path>, Option<Path>) {
        let model = self.model;
        let ports = model.ports_of(machine, instance);
        let subnet_of =
            |port: &Port<'m>| model.existing(port.network).is_none().then(|| format!("{}/subnet", port.network.name));
        for port in &ports {
            let mut fixed: Vec<_> =
                subnet_of(port).map(|subnet| ("subnet_id", Expr::id_of(subnet))).into_iter().collect();
            let mut resource = Resource { origin: Some(machine.at.origin()), ..Resource::new(Kind::Port) };
            if let Some(node) = port.node {
                let properties = model.properties(node, instance);
                properties.ignore("ip_range_start ip_range_end", "set the range on the network");
                if instance > 0 && properties.filled("ip_address").is_some() {
                    let message = format!("the instances of `{}` cannot share one `ip_address`", machine.name);
                    model.log.error(properties.position("ip_address"), message);
                }
                fixed.extend(properties.filled("ip_address").map(|address| ("ip_address", address)));
                resource = self.resource(node, instance, Kind::Port);
            }
            resource = resource.with("network_id", Expr::id_of(&port.network.name));
            if !fixed.is_empty() {
                resource = resource.with("fixed_ips", vec![Expr::map(fixed)]);
            }
            self.out.topology.resources.insert(port.path.clone(), resource);
        }
        (ports.iter().map(|port| port.path.clone()).collect(), ports.first().and_then(subnet_of))
    }
}
