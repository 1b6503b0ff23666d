//! Puts a load balancer on the network of the machines behind it, and lets it reach them.

use std::collections::BTreeSet;

use shared_models::FloatingIps;
use topology::{Expr, Kind, Path, Presence, Resource};

use super::Wired;
use crate::planning::draft::{Draft, items, stated};

/// A balancer that the template has given no network.
pub struct Front {
    pub path: Path,
    /// Each member's path and machine. The first decides the network.
    pub members: Vec<(Path, Wired)>,
    pub is_floating: bool,
}

pub fn find(draft: &Draft, machines: &[Wired]) -> Vec<Front> {
    let (resources, settings) = (&draft.topology.resources, &draft.sites.home.catalog.site);
    let members = draft.managed(Kind::PoolMember);
    let front = |path: Path| {
        let own = members.iter().filter(|member| member.starts_with(&format!("{path}/members/")));
        let placed = own.filter_map(|member| {
            let (server, _) = *draft.follow(&resources[member], "address").first()?;
            Some((member.clone(), machines.iter().find(|(_, compute)| compute.server == server)?.clone()))
        });
        let members: Vec<_> = placed.collect();
        let (_, (_, first)) = members.first()?;
        let is_private = first.subnet.is_some() || first.ports.is_empty() && settings.network.is_none();
        let is_floating = settings.floating_ips.map_or(is_private, |policy| policy != FloatingIps::None);
        Some(Front { path, members, is_floating })
    };
    draft.managed(Kind::LoadBalancer).into_iter().filter_map(front).collect()
}

fn first_port<'d>(draft: &'d Draft, server: &str) -> Option<(&'d str, &'d Resource)> {
    draft.follow(&draft.topology.resources[server], "ports").first().copied()
}

impl Front {
    /// Gives what its `public_address` is.
    pub fn wire(&self, draft: &mut Draft, external: Option<&str>) -> Expr {
        let path = &self.path;
        let network_of = |(_, (_, compute)): &(Path, Wired)| {
            first_port(draft, &compute.server).and_then(|(_, port)| stated(port, "network_id").cloned())
        };
        let network = network_of(&self.members[0]);
        if self.members.iter().any(|member| network_of(member) != network) {
            let message = format!("the machines behind `{path}` must have their first ports on one network");
            draft.notes.error(draft.origin(path).as_ref(), message);
        }
        let (_, (_, first)) = &self.members[0];
        let port = first_port(draft, &first.server);
        let own =
            port.and_then(|(_, port)| draft.follow(port, "fixed_ips").first().map(|(subnet, _)| (*subnet).to_owned()));
        let subnet = match first.subnet.clone().or(own) {
            Some(subnet) => {
                draft.set(path, "vip_subnet_id", Expr::id_of(&subnet));
                subnet
            }
            None => {
                draft.set(path, "vip_network_id", network.unwrap_or(Expr::Unknown));
                let (subnet, found) = (format!("{path}/subnet"), Expr::attribute(path, "vip_subnet_id"));
                let borrowed = Resource { presence: Presence::Borrowed, ..Resource::new(Kind::Subnet) };
                draft.add(&subnet, borrowed.with("name", found));
                subnet
            }
        };
        self.admit(draft, &subnet);
        let Some(external) = external.filter(|_| self.is_floating) else { return Expr::attribute(path, "vip_address") };
        let (floating, address) = (format!("{path}/floating-ip"), Resource::new(Kind::FloatingIp));
        let address = address.with("floating_network_id", external);
        draft.add(&floating, address.with("port_id", Expr::attribute(path, "vip_port_id")));
        Expr::attribute(floating, "floating_ip_address")
    }

    /// A balancer calls from addresses of its own in the subnet, which are in none of the provision's groups.
    fn admit(&self, draft: &mut Draft, subnet: &str) {
        let (group, resources) = (format!("{}/firewall", self.path), &draft.topology.resources);
        let protocol = stated(&resources[&format!("{}/pool", self.path)], "protocol").and_then(Expr::constant);
        let protocol =
            ["udp", "sctp"].into_iter().find(|it| protocol == Some(it.to_uppercase().into())).unwrap_or("tcp");
        let served =
            self.members.iter().filter_map(|(member, _)| stated(&resources[member], "protocol_port")?.constant());
        let served: BTreeSet<_> = served.filter_map(|port| port.as_u64()).collect();
        let ports = self.members.iter().filter_map(|(_, (_, compute))| first_port(draft, &compute.server));
        let mut filtered: Vec<_> = ports
            .filter_map(|(path, port)| Some((path.to_owned(), items(stated(port, "security_groups")?)?)))
            .collect();
        filtered.retain(|(_, groups)| !groups.is_empty());
        for (port, groups) in filtered {
            draft.set(&port, "security_groups", [groups, vec![Expr::id_of(&group)]].concat());
        }
        // The rules stand apart from the group, so that no machine waits for the balancer.
        draft.add(&group, Resource::new(Kind::SecurityGroup));
        for port in served {
            let rule = Resource::new(Kind::SecurityGroupRule)
                .with("security_group_id", Expr::id_of(&group))
                .with("protocol", protocol)
                .with("port_range_min", serde_json::json!(port))
                .with("port_range_max", serde_json::json!(port))
                .with("remote_ip_prefix", Expr::attribute(subnet, "cidr"));
            draft.add(&format!("{group}/{port}"), rule);
        }
    }
}
