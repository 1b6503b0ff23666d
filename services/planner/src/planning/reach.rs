//! Warns of machines that the deployer could not log in to, and of signals that could not arrive.

use std::collections::{BTreeMap, BTreeSet};

use topology::{Context, Expr, Kind, Machine, Path, Presence, Resource};
use url::{Host, Url};

use super::draft::{Draft, field, items, stated, whole};
use super::site::listing;

/// The servers that have a floating address.
pub fn floating_servers(draft: &Draft) -> BTreeSet<Path> {
    let binders = [Kind::FloatingIp, Kind::FloatingIpAssociation].into_iter().flat_map(|kind| draft.managed(kind));
    let mut bound = BTreeSet::new();
    for binder in binders {
        let targets = ["port_id", "server_id"].map(|name| draft.follow(&draft.topology.resources[&binder], name));
        bound.extend(targets.into_iter().flatten().map(|(path, _)| path));
    }
    let is_bound = |path: &Path| {
        let ports = draft.follow(&draft.topology.resources[path], "ports");
        bound.contains(path.as_str()) || ports.iter().any(|(port, _)| bound.contains(port))
    };
    draft.managed(Kind::Server).into_iter().filter(is_bound).collect()
}

/// The rules that are resources of their own, by their security group.
type Rules = BTreeMap<Path, Vec<Expr>>;

fn separate_rules(draft: &Draft) -> Rules {
    let mut rules = Rules::new();
    for rule in draft.topology.resources.values().filter(|other| other.kind == Kind::SecurityGroupRule) {
        for (group, _) in draft.follow(rule, "security_group_id") {
            rules.entry(group.to_owned()).or_default().push(Expr::map(rule.attributes.clone()));
        }
    }
    rules
}

/// Warns once for each obstacle, naming the machines that it stands in front of.
pub fn check_logins(draft: &mut Draft) {
    let floating = floating_servers(draft);
    let rules = separate_rules(draft);
    let mut blocked: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, machine) in &draft.topology.machines {
        let server = draft.topology.resources.get(&machine.server);
        let Some(server) = server.filter(|server| server.presence == Presence::Managed) else { continue };
        for obstacle in obstacles(draft, machine, server, &floating, &rules) {
            blocked.entry(obstacle).or_default().push(name);
        }
    }
    for (obstacle, names) in blocked {
        let origin = draft.origin(&draft.topology.machines[names[0]].server);
        let message = format!("the deployer could not log in to {}: {obstacle}", listing(names));
        draft.notes.warn(origin.as_ref(), message);
    }
}

fn obstacles(
    draft: &Draft,
    machine: &Machine,
    server: &Resource,
    floating: &BTreeSet<Path>,
    rules: &Rules,
) -> Vec<String> {
    let mut found = Vec::new();
    if machine.user.is_none() {
        found.push("the image does not say who its user is; give the login a `user`".to_owned());
    }
    let keys = draft.follow(server, "key_name").into_iter().map(|(_, key_pair)| key_pair);
    if machine.key_pair.is_none() && !keys.chain([server]).any(|resource| holds_own_key(draft, resource, 0)) {
        let advice = "use Runnel's public key in the template, or give the login a stored `keyPair`";
        found.push(format!("Runnel has no key that is installed there; {advice}"));
    }
    let has_jump_host = draft.site_of(&machine.server).catalog.site.jump_host.is_some();
    let is_inside = floating.is_empty() && !has_jump_host && is_on_own_networks(draft, server);
    if machine.address.is_none() && is_inside {
        let advice = "add one, set the cloud's `jumpHost`, or give the login an `address`";
        found.push(format!("the network is private and no machine has a floating address; {advice}"));
    }
    let port = machine.port.unwrap_or(22);
    if is_closed(draft, rules, server, port) {
        found.push(format!("no security group rule admits TCP port {port}"));
    }
    found
}

/// Whether Runnel's public key is among a resource's attributes, or in the plain values that they read.
fn holds_own_key(draft: &Draft, resource: &Resource, depth: usize) -> bool {
    let mut found = false;
    for expr in resource.attributes.values() {
        expr.walk(&mut |part| match part {
            Expr::Context(Context::PublicKey) => found = true,
            Expr::Attribute { resource, .. } if depth < 3 && !found => {
                let value = draft.topology.resources.get(resource).filter(|other| other.kind == Kind::Value);
                found = value.is_some_and(|value| holds_own_key(draft, value, depth + 1));
            }
            _ => {}
        });
    }
    found
}

/// Whether every port of the server is on a tenant network that this provision makes.
fn is_on_own_networks(draft: &Draft, server: &Resource) -> bool {
    let is_own = |port: &Resource| {
        let subnets = draft.follow(port, "fixed_ips").into_iter().map(|(_, subnet)| subnet);
        let networks: Vec<_> = subnets.chain([port]).flat_map(|holder| draft.follow(holder, "network_id")).collect();
        let is_tenant = |network: &Resource| stated(network, "provider:physical_network").is_none();
        !networks.is_empty() && networks.iter().all(|(_, n)| n.presence == Presence::Managed && is_tenant(n))
    };
    let ports = draft.follow(server, "ports");
    !ports.is_empty() && ports.iter().all(|(_, port)| is_own(port))
}

/// Whether the plan is sure to keep a TCP port shut: every group is its own, and none has a rule that could admit it.
fn is_closed(draft: &Draft, rules: &Rules, server: &Resource, port: u16) -> bool {
    let ports = draft.follow(server, "ports");
    let holders = if ports.is_empty() { vec![server] } else { ports.into_iter().map(|(_, port)| port).collect() };
    holders.into_iter().all(|holder| {
        let listed = stated(holder, "security_groups").and_then(items).unwrap_or_default();
        let groups = draft.follow(holder, "security_groups");
        !listed.is_empty()
            && listed.len() == groups.len()
            && groups.iter().all(|(path, _)| shuts(draft, rules, path, port))
    })
}

fn shuts(draft: &Draft, separate: &Rules, path: &str, port: u16) -> bool {
    let group = &draft.topology.resources[path];
    let Some(own) = stated(group, "rules").map_or(Some(Vec::new()), items) else { return false };
    let mut rules = own.iter().chain(separate.get(path).into_iter().flatten());
    let may_admit = |rule: &Expr| {
        let text = |name| field(rule, name).map(|value| value.as_str().map_or(value.to_string(), str::to_lowercase));
        let bound = |name| field(rule, name).as_ref().and_then(whole);
        text("direction").is_none_or(|direction| direction != "egress")
            && text("protocol").is_none_or(|protocol| ["tcp", "6", "all", "any", "-1", ""].contains(&protocol.as_str()))
            && bound("port_range_min").is_none_or(|first| first <= port.into())
            && bound("port_range_max").is_none_or(|last| last >= port.into())
    };
    group.kind == Kind::SecurityGroup && group.presence == Presence::Managed && !rules.any(may_admit)
}

/// A server learns its agent's URL at boot, so one that was made without an agent gets none until a deployment needs it.
fn settle_late_agents(draft: &mut Draft) {
    let (existing, deployments) = (&draft.previous.existing, draft.managed(Kind::SoftwareDeployment));
    for agent in draft.managed(Kind::Agent).into_iter().filter(|agent| !existing.contains(agent)) {
        let Some(server) = agent.strip_suffix("/agent").filter(|server| existing.contains(*server)) else { continue };
        let uses =
            |path: &Path| draft.follow(&draft.topology.resources[path], "agent_id").iter().any(|(it, _)| *it == agent);
        if deployments.iter().any(uses) {
            let message = format!("`{server}` booted without an agent's URL, so it must be replaced to be deployed to");
            draft.notes.warn(draft.origin(server).as_ref(), message);
            continue;
        }
        let resources = &mut draft.topology.resources;
        resources.remove(&agent);
        resources.values_mut().for_each(|resource| resource.depends_on.retain(|path| *path != agent));
        let Some(attributes) = resources.get_mut(server).map(|server| &mut server.attributes) else { continue };
        let own = match attributes.remove("boot_metadata") {
            Some(Expr::Map(mut entries)) => {
                entries.retain(|name, _| name != "os-collect-config" && name != "deployments");
                (!entries.is_empty()).then_some(Expr::Map(entries))
            }
            // The template's own metadata, merged with the agent's.
            Some(Expr::Call { arguments, .. }) => {
                arguments.first().and_then(items).and_then(|it| it.into_iter().next())
            }
            _ => None,
        };
        attributes.extend(own.map(|own| ("boot_metadata".to_owned(), own)));
    }
}

/// Warns of wait conditions that no guest could signal, given the URL under which Runnel is published.
pub fn check_signals(draft: &mut Draft, public_url: Option<&Url>) {
    settle_late_agents(draft);
    let awaited = [Kind::WaitCondition, Kind::SoftwareDeployment].into_iter();
    let Some((kind, first)) =
        awaited.flat_map(|kind| draft.managed(kind).into_iter().map(move |path| (kind, path))).next()
    else {
        return;
    };
    let origin = draft.origin(&first);
    if public_url.is_none_or(is_local) {
        let message = format!(
            "a guest could not signal this {kind}: Runnel's URL names only its own host; \
             start the server with a `--public-url` that guests can reach"
        );
        draft.notes.warn(origin.as_ref(), message);
    }
    let resources = &draft.topology.resources;
    let servers = draft.managed(Kind::Server);
    let is_routed = resources.values().any(|resource| resource.kind == Kind::RouterInterface);
    if !is_routed && !servers.is_empty() && servers.iter().all(|path| is_on_own_networks(draft, &resources[path])) {
        let message = format!("a guest could not signal this {kind}: no router joins the machines' networks");
        draft.notes.warn(origin.as_ref(), message);
    }
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => true,
    }
}
