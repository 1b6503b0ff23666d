//! The order of resources: their references, their stated dependencies, and the rules that OpenStack adds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use serde_json::Value;

use crate::{Expr, Kind, NothingKnown, Path, Presence, Removal, Resource, Topology};

/// Why a topology cannot be provisioned.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{resource}: {message}")]
pub struct Problem {
    pub resource: Path,
    pub attribute: Option<String>,
    pub message: String,
}

/// What each resource waits for.
#[derive(Debug, Clone)]
pub struct Graph {
    pub needs: BTreeMap<Path, BTreeSet<Path>>,
    /// Every resource, each after all that it needs.
    pub order: Vec<Path>,
}

impl Topology {
    /// Checks each resource against its kind and orders them, or lists everything that is wrong.
    pub fn graph(&self) -> Result<Graph, Vec<Problem>> {
        let mut problems = Vec::new();
        let implied = Implied::index(self);
        let mut needs = BTreeMap::new();
        for (path, resource) in &self.resources {
            let mut report = |attribute: Option<&str>, message| {
                problems.push(Problem { resource: path.clone(), attribute: attribute.map(str::to_owned), message });
            };
            check(resource, &mut report);
            let mut needed = resource.depends_on.clone();
            for (name, value) in &resource.attributes {
                for target in value.references() {
                    let is_absent = self.resources.get(target).is_some_and(|found| found.presence == Presence::Absent);
                    if is_absent && resource.presence != Presence::Absent {
                        report(Some(name), format!("`{name}` uses `{target}`, which is purged"));
                    }
                    needed.insert(target.to_owned());
                }
            }
            needed.retain(|target| {
                let exists = self.resources.contains_key(target);
                if !exists {
                    report(None, format!("depends on `{target}`, which does not exist"));
                }
                exists
            });
            needed.extend(implied.needs(resource).into_iter().filter(|other| other != path).map(str::to_owned));
            needs.insert(path.clone(), needed);
        }
        implied.await_subnets(&mut needs);
        let order = order(&needs, &mut problems);
        if problems.is_empty() { Ok(Graph { needs, order }) } else { Err(problems) }
    }
}

fn check(resource: &Resource, report: &mut impl FnMut(Option<&str>, String)) {
    let spec = resource.kind.spec();
    let is_set = |name| resource.attributes.get(name).is_some_and(|value| *value != Expr::Value(Value::Null));
    match resource.presence {
        Presence::Absent => return,
        Presence::Borrowed if is_set("name") => return,
        Presence::Borrowed => {
            return report(None, "is not managed here, so it needs the name or id to look for".into());
        }
        Presence::Managed => {}
    }
    if resource.removal == Removal::Snapshot && !spec.snapshots {
        report(None, format!("a {} has no snapshots; use the deletion policy Delete or Retain", resource.kind));
    }
    for missing in spec.attributes.iter().filter(|attribute| attribute.required && !is_set(attribute.name)) {
        report(Some(missing.name), format!("a {} needs `{}`", resource.kind, missing.name));
    }
    for (name, value) in &resource.attributes {
        let Some(attribute) = spec.attribute(name) else {
            report(Some(name), format!("a {} has no attribute `{name}`", resource.kind));
            continue;
        };
        let checked = value.evaluate(&NothingKnown).map_err(|error| format!("fails: {error}")).and_then(|evaluated| {
            evaluated.value.filter(|value| !value.is_null()).map(|value| attribute.shape.normalise(&value)).transpose()
        });
        if let Err(reason) = checked {
            report(Some(name), format!("`{name}` {reason}"));
        }
    }
}

fn order(needs: &BTreeMap<Path, BTreeSet<Path>>, problems: &mut Vec<Problem>) -> Vec<Path> {
    let mut graph = DiGraph::<&str, ()>::new();
    let nodes: HashMap<&str, _> = needs.keys().map(|path| (path.as_str(), graph.add_node(path))).collect();
    for (path, needed) in needs {
        graph.extend_with_edges(needed.iter().map(|target| (nodes[path.as_str()], nodes[target.as_str()])));
    }
    let mut order = Vec::new();
    for component in kosaraju_scc(&graph) {
        let mut members: Vec<&str> = component.iter().map(|node| graph[*node]).collect();
        members.sort_unstable();
        if members.len() > 1 || needs[members[0]].contains(members[0]) {
            let message = format!("these depend on each other in a cycle: {}", members.join(", "));
            problems.push(Problem { resource: members[0].to_owned(), attribute: None, message });
        }
        order.extend(members.into_iter().map(str::to_owned));
    }
    order
}

/// What a reference attribute points at, as far as that can be told without a cloud.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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

/// The order that Neutron enforces although no reference shows it.
#[derive(Default)]
struct Implied<'a> {
    resources: HashMap<&'a str, &'a Resource>,
    subnets_of_network: HashMap<Pointee<'a>, Vec<&'a str>>,
    interfaces_of_subnet: HashMap<Pointee<'a>, Vec<&'a str>>,
    interfaces_of_router: HashMap<Pointee<'a>, Vec<&'a str>>,
    gateways_of_router: HashMap<Pointee<'a>, Vec<&'a str>>,
    subnets: Vec<&'a str>,
}

impl<'a> Implied<'a> {
    fn index(topology: &'a Topology) -> Self {
        let present = || topology.resources.iter().filter(|(_, resource)| resource.presence != Presence::Absent);
        let mut index = Self { resources: present().map(|(path, r)| (path.as_str(), r)).collect(), ..Self::default() };
        let file = |table: &mut HashMap<Pointee<'a>, Vec<&'a str>>, keys: Vec<Pointee<'a>>, path: &'a str| {
            keys.into_iter().for_each(|key| table.entry(key).or_default().push(path));
        };
        for (path, resource) in present().filter(|(_, resource)| resource.kind == Kind::Subnet) {
            index.subnets.push(path);
            file(&mut index.subnets_of_network, pointees(resource, "network_id", ""), path);
        }
        for (path, resource) in present() {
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

    fn follow(&self, resource: &'a Resource, attribute: &str) -> impl Iterator<Item = &'a Resource> {
        pointees(resource, attribute, "").into_iter().filter_map(|pointee| match pointee {
            Pointee::Resource(path) => self.resources.get(path).copied(),
            Pointee::Named(_) => None,
        })
    }

    fn subnets_on(&self, networks: &[Pointee<'a>]) -> Vec<&'a str> {
        listed(&self.subnets_of_network, networks)
    }

    fn subnets_of_port(&self, port: &'a Resource) -> Vec<Pointee<'a>> {
        let stated = pointees(port, "fixed_ips", "subnet_id");
        if !stated.is_empty() {
            return stated;
        }
        self.subnets_on(&pointees(port, "network_id", "")).into_iter().map(Pointee::Resource).collect()
    }

    /// The interfaces and gateways that carry a floating address to the port or server that `resource` names.
    fn path_to_outside(&self, resource: &'a Resource) -> Vec<&'a str> {
        let mut subnets: Vec<_> = self.follow(resource, "port_id").flat_map(|p| self.subnets_of_port(p)).collect();
        for server in self.follow(resource, "server_id") {
            subnets.extend(self.follow(server, "ports").flat_map(|port| self.subnets_of_port(port)));
        }
        let is_bound = ["port_id", "server_id"].iter().any(|name| resource.attributes.contains_key(*name));
        if subnets.is_empty() && is_bound {
            subnets = self.interfaces_of_subnet.keys().cloned().collect();
        }
        let mut found = listed(&self.interfaces_of_subnet, &subnets);
        let routers: Vec<_> = found.iter().flat_map(|path| pointees(self.resources[path], "router_id", "")).collect();
        found.extend(listed(&self.gateways_of_router, &routers));
        found
    }

    /// Nova picks a network for a server that has no ports, so it waits for every subnet of its cloud, unless a subnet
    /// waits for it.
    fn await_subnets(&self, needs: &mut BTreeMap<Path, BTreeSet<Path>>) {
        let (mut awaited, mut queue) =
            (BTreeSet::new(), self.subnets.iter().map(|path| path.to_string()).collect::<Vec<_>>());
        while let Some(path) = queue.pop() {
            queue.extend(needs[&path].iter().filter(|needed| awaited.insert((*needed).clone())).cloned());
        }
        for (path, needed) in needs.iter_mut().filter(|(path, _)| !awaited.contains(*path)) {
            let Some(server) = self.resources.get(path.as_str()).filter(|it| it.kind == Kind::Server) else { continue };
            if server.presence == Presence::Managed && pointees(server, "ports", "").is_empty() {
                let beside = self.subnets.iter().filter(|subnet| self.resources[**subnet].cloud == server.cloud);
                needed.extend(beside.map(|subnet| subnet.to_string()));
            }
        }
    }

    fn needs(&self, resource: &'a Resource) -> Vec<&'a str> {
        match resource.kind {
            Kind::Port | Kind::RouterGateway => self.subnets_on(&pointees(resource, "network_id", "")),
            Kind::Router => self.subnets_on(&pointees(resource, "external_gateway_info", "network_id")),

            Kind::Route => {
                let routers = pointees(resource, "router_id", "");
                [listed(&self.interfaces_of_router, &routers), listed(&self.gateways_of_router, &routers)].concat()
            }
            Kind::FloatingIp | Kind::FloatingIpAssociation => {
                [self.subnets_on(&pointees(resource, "floating_network_id", "")), self.path_to_outside(resource)]
                    .concat()
            }
            _ => Vec::new(),
        }
    }
}

fn listed<'a>(table: &HashMap<Pointee<'a>, Vec<&'a str>>, keys: &[Pointee<'a>]) -> Vec<&'a str> {
    keys.iter().filter_map(|key| table.get(key)).flatten().copied().collect()
}
