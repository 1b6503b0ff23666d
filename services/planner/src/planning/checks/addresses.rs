//! Which network can carry which address.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;
use topology::{Expr, Kind, NothingKnown, Presence, Resource};

use super::{report, text};
use crate::planning::draft::{Draft, field, items, stated};
use crate::planning::site::listing;

fn range(subnet: &Resource) -> Option<IpNet> {
    text(subnet, "cidr")?.parse().ok()
}

/// A field of a record, if it is an address that may be shown.
fn address(record: &Expr, name: &str) -> Option<IpAddr> {
    let part = if let Expr::Map(fields) = record { fields.get(name)? } else { record };
    let is_hidden = part.evaluate(&NothingKnown).ok()?.sensitive;
    field(record, name).filter(|_| !is_hidden)?.as_str()?.parse().ok()
}

fn records(resource: &Resource, attribute: &str) -> Vec<Expr> {
    stated(resource, attribute).and_then(items).unwrap_or_default()
}

pub fn subnet(_: &Draft, _: &str, subnet: &Resource) -> Vec<String> {
    let Some(range) = range(subnet) else { return Vec::new() };
    let gateway = text(subnet, "gateway_ip").and_then(|gateway| gateway.parse::<IpAddr>().ok());
    let mut faults = Vec::new();
    for pool in records(subnet, "allocation_pools") {
        let Some((start, end)) = address(&pool, "start").zip(address(&pool, "end")) else { continue };
        if !range.contains(&start) || !range.contains(&end) || start > end {
            faults.push(format!("the pool from {start} to {end} is no part of {range}"));
        } else if let Some(gateway) = gateway.filter(|gateway| (start..=end).contains(gateway)) {
            faults.push(format!("the pool from {start} to {end} holds the gateway {gateway}"));
        }
    }
    faults
}

pub fn port(draft: &Draft, _: &str, port: &Resource) -> Vec<String> {
    let outside = records(port, "fixed_ips").into_iter().filter_map(|fixed| {
        let Expr::Map(fields) = &fixed else { return None };
        let Expr::Attribute { resource: subnet, name } = fields.get("subnet_id")? else { return None };
        let range = range(draft.topology.resources.get(subnet).filter(|_| name == "id")?)?;
        let address = address(&fixed, "ip_address").filter(|address| !range.contains(address))?;
        Some(format!("its address {address} is outside {range}, the range of `{subnet}`"))
    });
    outside.collect()
}

pub fn floating_ip(draft: &Draft, path: &str, address: &Resource) -> Vec<String> {
    let Some(reference) = text(address, "floating_network_id") else { return Vec::new() };
    let networks = draft.site_of(path).catalog.networks.iter();
    let named = Vec::from_iter(networks.filter(|network| network.id == reference || network.name == reference));
    let is_internal = !named.is_empty() && named.iter().all(|network| !network.external);
    Vec::from_iter(
        is_internal.then(|| format!("`{reference}` is no external network, so it has no floating addresses")),
    )
}

/// The networks that a port or a subnet is on, where the provision makes them.
fn own_networks<'d>(draft: &'d Draft, resource: &'d Resource) -> Vec<&'d str> {
    let subnets = draft.follow(resource, "fixed_ips").into_iter().map(|(_, subnet)| subnet);
    let networks = subnets.chain([resource]).flat_map(|holder| draft.follow(holder, "network_id"));
    let own = networks.filter(|(_, network)| network.kind == Kind::Network && network.presence == Presence::Managed);
    own.map(|(path, _)| path).collect()
}

/// The provision's networks that one of its router interfaces joins. Absent if one joins what cannot be told.
fn routed_networks<'d>(draft: &'d Draft) -> Option<BTreeSet<&'d str>> {
    let mut routed = BTreeSet::new();
    for interface in draft.topology.resources.values().filter(|other| other.kind == Kind::RouterInterface) {
        let ends = [draft.follow(interface, "subnet_id"), draft.follow(interface, "port_id")].concat();
        let networks = Vec::from_iter(ends.into_iter().flat_map(|(_, end)| own_networks(draft, end)));
        if networks.is_empty() {
            return None;
        }
        routed.extend(networks);
    }
    Some(routed)
}

/// Neutron binds a floating address only to a port that a router leads to. Nobody else can have joined a network
/// that is yet to be made.
pub fn check_routes(draft: &mut Draft) {
    let Some(routed) = routed_networks(draft) else { return };
    let mut faults = Vec::new();
    for path in [Kind::FloatingIp, Kind::FloatingIpAssociation].map(|kind| draft.managed(kind)).concat() {
        let binder = &draft.topology.resources[&path];
        let servers = draft.follow(binder, "server_id");
        let of_servers = servers.into_iter().filter_map(|(_, server)| draft.follow(server, "ports").into_iter().next());
        for (_, port) in draft.follow(binder, "port_id").into_iter().chain(of_servers) {
            let is_cut_off = |network: &&str| !routed.contains(network) && !draft.previous.existing.contains(*network);
            if let Some(network) = own_networks(draft, port).into_iter().find(is_cut_off) {
                faults.push((path.clone(), format!("no router joins `{network}`, so no floating address leads there")));
            }
        }
    }
    faults.iter().for_each(|(path, fault)| report(draft, path, fault));
}

/// Whether a subnet without name servers resolves anything depends on the cloud's operator, and no API tells.
pub fn warn_of_missing_name_servers(draft: &mut Draft) {
    let resources = &draft.topology.resources;
    let servers = resources.values().filter(|server| server.kind == Kind::Server);
    let ports = servers.flat_map(|server| draft.follow(server, "ports"));
    let inhabited: BTreeSet<_> = ports.flat_map(|(_, port)| own_networks(draft, port)).collect();
    let routed = routed_networks(draft).unwrap_or_default();
    let is_silent = |path: &String| {
        let subnet = &resources[path];
        let has_dhcp = stated(subnet, "enable_dhcp").and_then(Expr::constant) != Some(Value::Bool(false));
        let is_used = own_networks(draft, subnet).iter().any(|it| inhabited.contains(it) && routed.contains(it));
        has_dhcp && is_used && stated(subnet, "dns_nameservers").is_none() && !draft.previous.existing.contains(path)
    };
    let silent = Vec::from_iter(draft.managed(Kind::Subnet).into_iter().filter(is_silent));
    let Some(first) = silent.first() else { return };
    let origin = draft.origin(first);
    let remedy = if origin.is_some() { "give it DNS name servers" } else { "set the site setting `dnsServers`" };
    let message = format!(
        "{} has no name servers, so on many clouds machines there resolve no names; {remedy}",
        listing(&silent)
    );
    draft.notes.warn(origin.as_ref(), message);
}
