//! The security groups of wired machines: one that all share, and one for each node's public endpoints.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use topology::software::ClusterKind;
use topology::{Expr, Kind, Path, Resource};

use super::Wired;
use crate::planning::draft::{Draft, items, plain_text, stated};
use crate::planning::site::listing;

const SHARED_GROUP: &str = "runnel/firewall";
/// Admits SSH where only some of the machines do so from everywhere.
const SSH_GROUP: &str = "runnel/ssh";
const ANYWHERE: &str = "0.0.0.0/0";
const KUBERNETES_API: u16 = 6443;

/// Adds the groups, and puts them on the machines' ports.
pub fn protect(draft: &mut Draft, machines: &[Wired]) {
    let mut groups: BTreeMap<Path, Vec<Value>> = BTreeMap::new();
    let mut exposed = Vec::new();
    // The site's own ranges are where Runnel connects from, so a template takes away only the default.
    let is_open_by_default = draft.sites.home.catalog.site.ssh_sources.is_empty();
    let restricted = machines.iter().filter(|(_, compute)| compute.restricts_ssh && is_open_by_default);
    let restricted: BTreeSet<&String> = restricted.map(|(name, _)| name).collect();
    let ssh = ssh_rules(draft, machines);
    for (name, compute) in machines {
        let ports = draft.follow(&draft.topology.resources[&compute.server], "ports");
        let (filtered, open): (Vec<_>, Vec<_>) = ports.into_iter().partition(|(_, port)| is_filtered(draft, port));
        exposed.extend(open.first().map(|_| name));
        let is_limited = compute.endpoints.iter().flat_map(|it| &it.sources).any(|source| source != ANYWHERE);
        let is_unenforced = is_limited && !open.is_empty();
        let filtered: Vec<Path> = filtered.into_iter().map(|(path, _)| path.to_owned()).collect();
        if is_unenforced && !draft.previous.existing.contains(&compute.server) {
            let message =
                format!("`{name}` limits who may connect, which cannot be enforced where port security is off");
            draft.notes.error(draft.origin(&compute.server).as_ref(), message);
        }
        if filtered.is_empty() {
            continue;
        }
        let mut ids = vec![Expr::id_of(SHARED_GROUP)];
        let shared_ssh = if restricted.is_empty() { &ssh[..] } else { &[] };
        groups.entry(SHARED_GROUP.to_owned()).or_insert_with(|| [&shared_rules(draft), shared_ssh].concat());
        if !restricted.is_empty() && !restricted.contains(name) {
            ids.push(Expr::id_of(SSH_GROUP));
            groups.entry(SSH_GROUP.to_owned()).or_insert_with(|| ssh.clone());
        }
        // The shared group lets everything out, and lets the provision's own machines reach every endpoint.
        let public = compute.endpoints.iter().flat_map(|endpoint| {
            endpoint.sources.iter().map(|source| ingress(&endpoint.protocol, endpoint.ports, source))
        });
        let public: Vec<_> = public.collect();
        if !public.is_empty() {
            let node = draft.topology.machines.get(name).map_or(name, |machine| &machine.node);
            let path = format!("runnel/endpoints/{node}");
            ids.push(Expr::id_of(&path));
            groups.entry(path).or_default().extend(public);
        }
        for path in filtered {
            let own = stated(&draft.topology.resources[&path], "security_groups").and_then(items).unwrap_or_default();
            draft.set(&path, "security_groups", [ids.clone(), own].concat());
        }
    }
    for (path, mut rules) in groups {
        rules.sort_by_cached_key(Value::to_string);
        rules.dedup();
        draft.add(&path, Resource::new(Kind::SecurityGroup).with("rules", Value::from(rules)));
    }
    if !restricted.is_empty() {
        let names = listing(restricted);
        draft
            .notes
            .warn(None, format!("SSH to {names} is open only to its `remote_cidr`, which must hold Runnel's host"));
    }
    if !exposed.is_empty() {
        draft.notes.warn(None, format!("no security group protects {}: port security is off there", listing(exposed)));
    }
}

/// Whether a port can have security groups. Neutron refuses them where port security is off.
fn is_filtered(draft: &Draft, port: &Resource) -> bool {
    let setting = |resource: &Resource| stated(resource, "port_security_enabled")?.constant()?.as_bool();
    let on_network = || match draft.follow(port, "network_id").first() {
        Some((_, network)) => setting(network),
        None => {
            let reference = plain_text(port.attributes.get("network_id")?)?;
            let mut networks = draft.sites.home.catalog.networks.iter();
            networks.find(|network| network.id == reference || network.name == reference).map(|found| !found.unfiltered)
        }
    };
    setting(port).or_else(on_network).unwrap_or(true)
}

/// Everything out, everything between the machines (a cluster's own ports too), and the way in to a cluster's API.
fn shared_rules(draft: &Draft) -> Vec<Value> {
    let mut rules = Vec::new();
    for ethertype in ["IPv4", "IPv6"] {
        rules.push(json!({ "direction": "egress", "ethertype": ethertype }));
        rules.push(json!({ "direction": "ingress", "ethertype": ethertype, "remote_self": true }));
    }
    if draft.topology.software.cluster == Some(ClusterKind::Kubernetes) {
        rules.extend(management_rules(draft, KUBERNETES_API));
    }
    rules
}

fn ssh_rules(draft: &Draft, machines: &[Wired]) -> Vec<Value> {
    let logins = machines.iter().filter_map(|(name, _)| draft.topology.machines.get(name));
    let ports: BTreeSet<u16> = logins.map(|machine| machine.port.unwrap_or(22)).collect();
    ports.into_iter().flat_map(|port| management_rules(draft, port)).collect()
}

fn management_rules(draft: &Draft, port: u16) -> Vec<Value> {
    let everywhere = [ANYWHERE.to_owned()];
    let sources = &draft.sites.home.catalog.site.ssh_sources;
    let sources = if sources.is_empty() { &everywhere[..] } else { sources };
    sources.iter().map(|source| ingress("tcp", Some((port, port)), source)).collect()
}

fn ingress(protocol: &str, ports: Option<(u16, u16)>, source: &str) -> Value {
    let mut rule = json!({ "direction": "ingress", "protocol": protocol, "remote_ip_prefix": source });
    if let Some((first, last)) = ports {
        (rule["port_range_min"], rule["port_range_max"]) = (first.into(), last.into());
    }
    rule
}
