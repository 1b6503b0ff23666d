//! Where IM connects a machine, and what it calls it there.

use crate::tosca::model::{Class, Model, Template};
use crate::tosca::properties::Holder;

/// What the endpoints and ports on a machine say of it.
#[derive(Default)]
pub(in crate::tosca) struct Exposure {
    pub is_public: bool,
    /// An existing network to join, in place of the provision's own.
    pub network: Option<String>,
    /// The network that its floating address comes from.
    pub pool: Option<String>,
    /// Host names, in which `#N#` stands for the machine's number.
    pub private_name: Option<String>,
    pub public_name: Option<String>,
}

impl<'m> Model<'m> {
    /// Whether a network only says "public" or "private", and leaves the rest to the cloud.
    pub(super) fn is_abstract(&'m self, network: &'m Template) -> bool {
        let properties = self.properties(network, 0);
        let is_concrete = ["cidr", "network_name", "network_id"].iter().any(|name| properties.filled(name).is_some());
        self.is_public_network(network) || !is_concrete
    }

    fn is_public_network(&'m self, network: &'m Template) -> bool {
        self.properties(network, 0).text("network_type").is_some_and(|kind| kind.eq_ignore_ascii_case("public"))
    }

    /// The public network that a port leads to, if it is one.
    pub fn public_network_of(&'m self, port: &'m Template) -> Option<&'m Template> {
        let mut targets = port.links.iter().map(|link| &self.nodes[link.target]);
        targets.find(|target| target.class == Class::Implied && self.is_public_network(target))
    }

    /// The endpoints of a machine and of all that it hosts.
    fn endpoints_on(&'m self, machine: &'m Template) -> Vec<Holder<'m>> {
        let nodes = self.nodes.iter().filter(|node| self.base(node).index == machine.index);
        let each = nodes.flat_map(|node| {
            let own = node.of_type.capabilities.iter();
            let own = own.filter(|(_, capability)| capability.of_type.is("tosca.capabilities.Endpoint"));
            own.filter_map(|(name, _)| self.capability(node, name, 0))
        });
        each.collect()
    }

    pub fn exposure(&'m self, machine: &'m Template) -> Exposure {
        let mut exposure = Exposure::default();
        // Finding what a machine hosts looks at every node.
        if !machine.is_im_machine() || !self.log.spend(self.nodes.len(), &machine.at) {
            return exposure;
        }
        exposure.is_public = self.properties(machine, 0).flag("public_ip") == Some(true);
        for endpoint in self.endpoints_on(machine) {
            exposure.join(&endpoint.text("network_name").unwrap_or_default());
            exposure.private_name = exposure.private_name.or(endpoint.text("dns_name"));
        }
        // Ports say all there is to say about a machine's networks.
        if !machine.ports.is_empty() {
            exposure = Exposure { private_name: exposure.private_name, ..Exposure::default() };
        }
        for port in machine.ports.iter().map(|index| &self.nodes[*index]) {
            let name = self.properties(port, 0).text("dns_name");
            match self.public_network_of(port) {
                Some(network) => {
                    exposure.is_public = true;
                    exposure.pool = self.properties(network, 0).text("network_name");
                    exposure.public_name = name;
                }
                None => exposure.private_name = name.or(exposure.private_name),
            }
        }
        exposure
    }
}

impl Exposure {
    /// Takes in an endpoint's `network_name`: `[NETWORK.]PUBLIC[,POOL]`, `[NETWORK.]PRIVATE` or `NETWORK`.
    fn join(&mut self, network_name: &str) {
        let (name, pool) = network_name.split_once(',').unwrap_or((network_name, ""));
        let name = name.trim();
        let (network, side) = match name.rsplit_once('.').unwrap_or(("", name)) {
            (network, side @ ("PUBLIC" | "PRIVATE")) => (network, side),
            _ => (name, "PRIVATE"),
        };
        self.is_public |= side == "PUBLIC";
        for (slot, text) in [(&mut self.network, network), (&mut self.pool, pool.trim())] {
            if !text.is_empty() {
                *slot = Some(text.to_owned());
            }
        }
    }
}
