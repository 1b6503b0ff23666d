//! The security groups of wired machines: one that all share, and one for each node's public endpoints.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use topology::software::ClusterKind;
use topology::{Expr, Kind, Resource};

use super::Wired;
use crate::planning::draft::{Draft, items, stated};

const SHARED_GROUP: &str = "runnel/firewall";
const KUBERNETES_API: u16 = 6443;

/// Adds the groups, and puts them on the machines' ports.
pub fn protect(draft: &mut Draft, machines: &[Wired]) {
    let shared = shared_rules(draft, machines);
    draft.add(SHARED_GROUP, Resource::new(Kind::SecurityGroup).with("rules", Value::from(shared)));

    let mut public: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for (name, compute) in machines {
        let mut groups = vec![Expr::id_of(SHARED_GROUP)];
        // The shared group already lets the provision's own machines reach every endpoint.
        let open = compute.endpoints.iter().flat_map(|endpoint| {
            endpoint.sources.iter().map(|source| ingress(&endpoint.protocol, endpoint.ports, source))
        });
        let open: Vec<_> = open.collect();
        if !open.is_empty() {
            let node = draft.topology.machines.get(name).map_or(name, |machine| &machine.node);
            let path = format!("runnel/endpoints/{node}");
            groups.push(Expr::id_of(&path));
            public.entry(path).or_default().extend(open);
        }
        let own_port = [format!("{}/port", compute.server)];
        for path in if compute.ports.is_empty() { &own_port[..] } else { &compute.ports } {
            let Some(port) = draft.topology.resources.get(path) else { continue };
            if stated(port, "port_security_enabled").and_then(Expr::constant) != Some(false.into()) {
                let own = stated(port, "security_groups").and_then(items).unwrap_or_default();
                draft.set(path, "security_groups", [groups.clone(), own].concat());
            }
        }
    }
    for (path, mut rules) in public {
        rules.sort_by_cached_key(Value::to_string);
        rules.dedup();
        // Egress is the shared group's business.
        draft.add(&path, Resource::new(Kind::SecurityGroup).with("rules", Value::from(rules)));
    }
}

/// Everything out, everything between the machines (a cluster's own ports too), and the ways in for management.
fn shared_rules(draft: &Draft, machines: &[Wired]) -> Vec<Value> {
    let logins = machines.iter().filter_map(|(name, _)| draft.topology.machines.get(name));
    let mut ports: BTreeSet<u16> = logins.map(|machine| machine.port.unwrap_or(22)).collect();
    if draft.topology.software.cluster == Some(ClusterKind::Kubernetes) {
        ports.insert(KUBERNETES_API);
    }
    let everywhere = ["0.0.0.0/0".to_owned()];
    let sources = &draft.sites.home.catalog.site.ssh_sources;
    let sources = if sources.is_empty() { &everywhere[..] } else { sources };
    let mut rules = Vec::new();
    for ethertype in ["IPv4", "IPv6"] {
        rules.push(json!({ "direction": "egress", "ethertype": ethertype }));
        rules.push(json!({ "direction": "ingress", "ethertype": ethertype, "remote_self": true }));
    }
    rules.extend(
        ports.iter().flat_map(|port| sources.iter().map(|source| ingress("tcp", Some((*port, *port)), source))),
    );
    rules
}

fn ingress(protocol: &str, ports: Option<(u16, u16)>, source: &str) -> Value {
    let mut rule = json!({ "direction": "ingress", "protocol": protocol, "remote_ip_prefix": source });
    if let Some((first, last)) = ports {
        (rule["port_range_min"], rule["port_range_max"]) = (first.into(), last.into());
    }
    rule
}
