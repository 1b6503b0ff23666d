//! The order that Neutron enforces although no reference shows it.

use std::cell::Cell;
use std::collections::HashMap;

use serde_json::Value;

use super::{Needs, Resources};
use crate::{Expr, Kind, Presence, Resource};

/// The links that may be followed for one topology. Every port waits for every subnet of its network, and so on, which
/// grows with the square of a topology's size.
pub(super) const MAX_STEPS: usize = 2_000_000;

/// What a reference attribute points at, as far as that can be told without a cloud.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Pointee<'a> {
    Resource(&'a str),
    Named(&'a str),
}

/// The things that an attribute mentions: resources, or else the names under the key `field`.
fn pointees<'a>(resource: &'a Resource, attribute: &str, field: &str) -> Vec<Pointee<'a>> {
    fn names<'a>(value: &'a Value, field: &str) -> Vec<Pointee<'a>> {
        match value {
            Value::String(name) => vec![Pointee::Named(name)],
            Value::Array(values) => values.iter().flat_map(|value| names(value, field)).collect(),
            _ => value.get(field).map(|value| names(value, field)).unwrap_or_default(),
        }
    }
    fn within<'a>(expr: &'a Expr, field: &str) -> Vec<Pointee<'a>> {
        match expr {
            Expr::Value(value) => names(value, field),
            Expr::List(items) => items.iter().flat_map(|item| within(item, field)).collect(),
            Expr::Map(entries) => entries.get(field).map(|entry| within(entry, field)).unwrap_or_default(),
            _ => expr.references().into_iter().map(Pointee::Resource).collect(),
        }
    }
    resource.attributes.get(attribute).map(|expr| within(expr, field)).unwrap_or_default()
}

/// Whether it is a server or a load balancer that names no network, and so gets the project's.
pub(super) fn is_portless(resource: &Resource) -> bool {
    let placing: &[&str] = match resource.kind {
        Kind::Server => &["ports"],
        Kind::LoadBalancer => &["vip_subnet_id", "vip_network_id"],
        _ => return false,
    };
    resource.presence == Presence::Managed && placing.iter().all(|name| pointees(resource, name, "").is_empty())
}

/// The subnets, interfaces and gateways of a topology, by what they belong to.
pub(super) struct Implied<'a> {
    resources: &'a Resources<'a>,
    subnets_of_network: HashMap<Pointee<'a>, Vec<&'a str>>,
    interfaces_of_subnet: HashMap<Pointee<'a>, Vec<&'a str>>,
    interfaces_of_router: HashMap<Pointee<'a>, Vec<&'a str>>,
    gateways_of_router: HashMap<Pointee<'a>, Vec<&'a str>>,
    trunks_of_port: HashMap<Pointee<'a>, Vec<&'a str>>,
    subnets: Vec<&'a str>,
    /// The links that have been followed. Beyond [`MAX_STEPS`] no more are, and the topology is refused.
    steps: Cell<usize>,
}

impl<'a> Implied<'a> {
    pub fn index(resources: &'a Resources<'a>) -> Self {
        let (subnets_of_network, interfaces_of_subnet, interfaces_of_router, gateways_of_router, subnets) =
            Default::default();
        let mut index = Self {
            resources,
            subnets_of_network,
            interfaces_of_subnet,
            interfaces_of_router,
            gateways_of_router,
            trunks_of_port: HashMap::new(),
            subnets,
            steps: Cell::new(0),
        };
        let joins: Vec<_> = resources
            .iter()
            .filter(|(_, it)| matches!(it.kind, Kind::Subnet | Kind::RouterInterface | Kind::RouterGateway))
            .filter(|(_, it)| it.presence != Presence::Absent)
            .collect();
        let file = |table: &mut HashMap<Pointee<'a>, Vec<&'a str>>, keys: Vec<Pointee<'a>>, path: &'a str| {
            keys.into_iter().for_each(|key| table.entry(key).or_default().push(path));
        };
        for (path, resource) in joins.iter().filter(|(_, resource)| resource.kind == Kind::Subnet) {
            index.subnets.push(path);
            file(&mut index.subnets_of_network, pointees(resource, "network_id", ""), path);
        }
        // A trunk that is told to wait may be waiting for the very server.
        let is_early = |it: &Resource| it.presence == Presence::Managed && it.depends_on.is_empty();
        for (path, trunk) in resources.iter().filter(|(_, it)| it.kind == Kind::Trunk && is_early(it)) {
            file(&mut index.trunks_of_port, pointees(trunk, "port_id", ""), path);
        }
        for (path, resource) in joins {
            let routers = pointees(resource, "router_id", "");
            match resource.kind {
                Kind::RouterInterface => {
                    let mut subnets = pointees(resource, "subnet_id", "");
                    subnets.extend(index.follow(resource, "port_id").flat_map(|port| index.subnets_of_port(port)));
                    file(&mut index.interfaces_of_subnet, subnets, path);
                    file(&mut index.interfaces_of_router, routers, path);
                }
                Kind::RouterGateway => file(&mut index.gateways_of_router, routers, path),
                _ => {}
            }
        }
        index
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }

    /// What `find` gives, each once; nothing when the steps have run out.
    fn step<T: Ord>(&self, find: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let mut found = if self.is_exhausted() { Vec::new() } else { find() };
        self.steps.set(self.steps.get() + found.len());
        found.sort_unstable();
        found.dedup();
        found
    }

    fn listed(&self, table: &HashMap<Pointee<'a>, Vec<&'a str>>, mut keys: Vec<Pointee<'a>>) -> Vec<&'a str> {
        keys.sort_unstable();
        keys.dedup();
        self.step(|| keys.iter().filter_map(|key| table.get(key)).flatten().copied().collect())
    }

    fn follow(&self, resource: &'a Resource, attribute: &str) -> impl Iterator<Item = &'a Resource> {
        self.step(|| pointees(resource, attribute, "")).into_iter().filter_map(|pointee| match pointee {
            Pointee::Resource(path) => self.resources.get(path).copied().filter(|it| it.presence != Presence::Absent),
            Pointee::Named(_) => None,
        })
    }

    fn subnets_on(&self, networks: Vec<Pointee<'a>>) -> Vec<&'a str> {
        self.listed(&self.subnets_of_network, networks)
    }

    fn subnets_of_port(&self, port: &'a Resource) -> Vec<Pointee<'a>> {
        let own = || [pointees(port, "fixed_ips", "subnet_id"), pointees(port, "vip_subnet_id", "")].concat();
        let stated = self.step(own);
        if !stated.is_empty() {
            return stated;
        }
        self.subnets_on(pointees(port, "network_id", "")).into_iter().map(Pointee::Resource).collect()
    }

    /// The port that a `port_id` means. Heat templates often read it from a server's addresses.
    fn port_behind(&self, named: &'a Resource) -> Option<&'a Resource> {
        if named.kind != Kind::Server {
            return Some(named);
        }
        let has_one = self.step(|| pointees(named, "ports", "")).len() == 1;
        self.follow(named, "ports").next().filter(|_| has_one)
    }

    /// The interfaces and gateways that carry a floating address to the port or server that `resource` names.
    fn path_to_outside(&self, resource: &'a Resource, port: &str) -> Vec<&'a str> {
        let ports = self.follow(resource, port).filter_map(|named| self.port_behind(named));
        let mut subnets: Vec<_> = ports.flat_map(|port| self.subnets_of_port(port)).collect();
        for server in self.follow(resource, "server_id") {
            subnets.extend(self.follow(server, "ports").flat_map(|port| self.subnets_of_port(port)));
        }
        let is_bound = [port, "server_id"].iter().any(|name| resource.attributes.contains_key(*name));
        if subnets.is_empty() && is_bound {
            subnets = self.step(|| self.interfaces_of_subnet.keys().cloned().collect());
        }
        let mut found = self.listed(&self.interfaces_of_subnet, subnets);
        let routers = self.step(|| found.iter().flat_map(|it| pointees(self.resources[it], "router_id", "")).collect());
        found.extend(self.listed(&self.gateways_of_router, routers));
        found
    }

    /// Nova picks a network for a server that has no ports, so it waits for every subnet of its cloud, unless a subnet
    /// waits for it. Fails with the server at which the steps ran out.
    pub fn await_subnets(&self, needs: &mut Needs, portless: &[usize]) -> Result<(), usize> {
        let subnets: Vec<usize> = self.subnets.iter().filter_map(|path| self.resources.get_index_of(path)).collect();
        let (mut is_awaited, mut queue) = (vec![false; needs.len()], subnets.clone());
        while let Some(position) = queue.pop() {
            queue.extend(needs[position].iter().filter(|needed| !std::mem::replace(&mut is_awaited[**needed], true)));
        }
        for &server in portless.iter().filter(|server| !is_awaited[**server]) {
            let cloud = &self.resources[server].cloud;
            let is_near = |subnet: &usize| self.resources[*subnet].cloud == *cloud;
            needs[server].extend(self.step(|| subnets.iter().copied().filter(is_near).collect()));
            if self.is_exhausted() {
                return Err(server);
            }
        }
        Ok(())
    }

    pub fn needs(&self, resource: &'a Resource) -> Vec<&'a str> {
        match resource.kind {
            Kind::Port | Kind::RouterGateway => self.subnets_on(pointees(resource, "network_id", "")),
            Kind::Router => self.subnets_on(pointees(resource, "external_gateway_info", "network_id")),
            Kind::Route => {
                let routers = pointees(resource, "router_id", "");
                [
                    self.listed(&self.interfaces_of_router, routers.clone()),
                    self.listed(&self.gateways_of_router, routers),
                ]
                .concat()
            }
            Kind::FloatingIp | Kind::FloatingIpAssociation => [
                self.subnets_on(pointees(resource, "floating_network_id", "")),
                self.path_to_outside(resource, "port_id"),
            ]
            .concat(),
            // Some drivers make no trunk of a port that a server has.
            Kind::Server if !self.trunks_of_port.is_empty() => {
                self.listed(&self.trunks_of_port, pointees(resource, "ports", ""))
            }
            Kind::LoadBalancer => self.subnets_on(pointees(resource, "vip_network_id", "")),
            Kind::PortForward => self.path_to_outside(resource, "internal_port_id"),
            _ => Vec::new(),
        }
    }
}
