//! Gives the machines that say nothing of networking what they need to be reached.

mod balancer;
mod firewall;
mod network;

use std::collections::{BTreeMap, BTreeSet};

use shared_models::FloatingIps;
use topology::workload::Compute;
use topology::{Context, Effect, Expr, Kind, Resource};

use super::draft::{Draft, stated};
use super::site::{hint, listing};

const KEY_PAIR: &str = "runnel/key";

/// A machine to wire, by its name.
type Wired = (String, Compute);

/// Adds a key pair, security groups, ports, a network and floating addresses, as the site settings say.
pub fn wire(draft: &mut Draft) {
    let servers: BTreeSet<_> = draft.managed(Kind::Server).into_iter().collect();
    let computes = draft.topology.workload.computes.clone().into_iter();
    let machines: Vec<Wired> = computes.filter(|(_, compute)| servers.contains(&compute.server)).collect();
    if machines.is_empty() {
        return;
    }
    add_key_and_zone(draft, &machines);
    let floating = choose_floating(draft, &machines);
    let fronts = balancer::find(draft, &machines);
    let behind = fronts.iter().filter(|front| front.is_floating).flat_map(|front| &front.members);
    let routed = floating.iter().chain(behind.map(|(_, (name, _))| name)).cloned().collect();
    let Some(network) = network::connect(draft, &machines, &routed) else { return };
    let mut addresses = BTreeMap::new();
    for (name, compute) in &machines {
        let ports =
            if compute.ports.is_empty() { vec![network.add_port(draft, compute)] } else { compute.ports.clone() };
        if let Some(external) = network.external.as_deref().filter(|_| floating.contains(name)) {
            let path = format!("{}/floating-ip", compute.server);
            let address = Resource::new(Kind::FloatingIp).with("floating_network_id", external);
            draft.add(&path, address.with("port_id", Expr::id_of(&ports[0])));
            addresses.insert(compute.server.clone(), Expr::attribute(path, "floating_ip_address"));
        }
    }
    firewall::protect(draft, &machines);
    addresses.extend(fronts.iter().map(|front| (front.path.clone(), front.wire(draft, network.external.as_deref()))));
    // The server has an address of its own before the floating one is bound, and would report that.
    for expr in draft.topology.expressions_mut() {
        expr.rewrite(&mut |part| match part {
            Expr::Attribute { resource, name } if name == "public_address" && addresses.contains_key(resource) => {
                *part = addresses[resource].clone();
            }
            _ => {}
        });
    }
}

fn add_key_and_zone(draft: &mut Draft, machines: &[Wired]) {
    let site = draft.sites.home;
    let (zone, zones) = (site.catalog.site.zone.as_ref(), &site.catalog.zones);
    if let Some(zone) = zone.filter(|zone| !zones.is_empty() && !zones.contains(zone)) {
        draft.notes.error(None, format!("`{}` has no zone `{zone}`{}", site.name, hint(zone, zones)));
    }
    let mut needs_key = false;
    for (_, Compute { server, .. }) in machines {
        let lacks = |draft: &Draft, attribute| stated(&draft.topology.resources[server], attribute).is_none();
        if lacks(draft, "key_name") {
            draft.set(server, "key_name", Expr::id_of(KEY_PAIR));
            needs_key = true;
        }
        let is_open = lacks(draft, "availability_zone");
        let follows_site = is_open && !draft.topology.workload.site.contains_key("zone");
        if let Some(zone) = zone.filter(|_| is_open) {
            draft.set(server, "availability_zone", zone.as_str());
        }
        // The cloud's zone is for new servers: a change of it is no reason to replace those that exist.
        if let Some(server) = draft.topology.resources.get_mut(server).filter(|_| follows_site) {
            server.effects.insert("availability_zone".to_owned(), Effect::Ignored);
        }
    }
    if needs_key {
        draft.add(KEY_PAIR, Resource::new(Kind::KeyPair).with("public_key", Expr::Context(Context::PublicKey)));
    }
}

/// The names of the machines that get a floating address.
fn choose_floating(draft: &mut Draft, machines: &[Wired]) -> BTreeSet<String> {
    let settings = &draft.sites.home.catalog.site;
    let is_private =
        |compute: &Compute| compute.subnet.is_some() || compute.ports.is_empty() && settings.network.is_none();
    let is_public = |compute: &Compute| compute.endpoints.iter().any(|endpoint| !endpoint.sources.is_empty());
    let has_external = draft.sites.home.catalog.networks.iter().any(|network| network.external);
    let by_default = |compute: &Compute| match settings.floating_ips {
        None => compute.is_public && has_external || settings.network.is_none() && is_private(compute),
        Some(policy) => policy == FloatingIps::All,
    };
    let wanted = machines.iter().filter(|(_, compute)| compute.floating_ip.unwrap_or_else(|| by_default(compute)));
    let mut floating: BTreeSet<String> = wanted.map(|(name, _)| name.clone()).collect();

    if settings.floating_ips == Some(FloatingIps::One) && floating.is_empty() {
        let leads = |name: &str| {
            let role = draft.topology.machines.get(name).and_then(|machine| machine.role.as_deref());
            matches!(role, Some("master" | "manager" | "control-plane"))
        };
        let is_kept = |name| draft.previous.choices.entrance.as_ref() == Some(name);
        let free = machines.iter().filter(|(_, compute)| compute.floating_ip.is_none());
        let entrance = free
            .min_by_key(|(name, compute)| (!is_public(compute) && !compute.is_public, !is_kept(name), !leads(name)));
        if let Some((name, compute)) = entrance {
            draft.notes.explain(Some(&compute.server), "it has the one floating address, and leads to the others");
            draft.choices.entrance = Some(name.clone());
            floating.insert(name.clone());
        }
    }
    let hidden =
        machines.iter().filter(|(name, compute)| is_public(compute) && is_private(compute) && !floating.contains(name));
    let hidden: Vec<_> = hidden.collect();
    if let Some((_, first)) = hidden.first() {
        let names = listing(hidden.iter().map(|(name, _)| name));
        let message = format!("the public endpoints of {names} cannot be reached without a floating address");
        draft.notes.warn(draft.origin(&first.server).as_ref(), message);
    }
    floating
}
