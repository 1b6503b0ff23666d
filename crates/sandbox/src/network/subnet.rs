//! Subnets.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Collection, Edit, NETWORK, PORT, address, bad_request, invalid_input, net};
use crate::api::{Failure, Fields, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

pub const SUBNET: Kind =
    Kind::new("subnet", "Subnet", &["tenant_id", "name", "description", "tags", "network_id", "subnetpool_id"]);

pub(super) const COLLECTION: Collection = Collection {
    kind: SUBNET,
    singular: "subnet",
    defaults: || {
        json!({
            "name": "", "network_id": "", "ip_version": 4, "cidr": "", "gateway_ip": null, "enable_dhcp": true,
            "allocation_pools": [], "dns_nameservers": [], "host_routes": [], "service_types": [], "subnetpool_id": null,
            "ipv6_ra_mode": null, "ipv6_address_mode": null,
        })
    },
    mutable: "name gateway_ip enable_dhcp allocation_pools dns_nameservers host_routes service_types",
    fixed: "network_id ip_version cidr subnetpool_id prefixlen ipv6_ra_mode ipv6_address_mode",
    privileged: "service_types",
    complete,
    dismantle,
};

fn complete(cloud: &mut Cloud, edit: &Edit, subnet: &mut Value) -> Result<()> {
    if edit.old.is_none() {
        place(cloud, edit, subnet)?;
    }
    let range = address::parse_range(subnet.text("cidr"))?;
    // Guests live on loopback, so a cloud that has them must allow it.
    let is_odd = range.addr().is_multicast() || (range.addr().is_loopback() && cloud.guest_site.is_none());
    if subnet.flag("enable_dhcp") && (is_odd || range.max_prefix_len() - range.prefix_len() < 2) {
        return Err(invalid_input(format!("{range} is not supported if enable_dhcp is True")));
    }
    let gateway = subnet["gateway_ip"].as_str().map(address::parse).transpose()?.map(address::number);
    if let Some(old) = edit.old.filter(|old| old["gateway_ip"] != subnet["gateway_ip"]) {
        let mut holders = cloud.store.having(PORT, "_addresses", &address::key(old.id(), old.text("gateway_ip")));
        if let Some(port) = holders.find(|port| port.text("device_owner").starts_with("network:router")) {
            let message = format!(
                "Current gateway ip {} already in use by port {}. Unable to update.",
                old["gateway_ip"],
                port.id()
            );
            return Err(Failure::conflict("GatewayIpInUse", message));
        }
    }
    if edit.old.is_none() && !edit.sets("allocation_pools") {
        subnet["allocation_pools"] = default_pools(range, gateway);
    }
    check_pools(subnet, range, gateway)?;
    let servers = subnet.items("dns_nameservers");
    if servers.len() > 5 {
        return Err(Failure::new(400, "DNSNameServersExhausted", "The number of DNS nameservers exceeds the limit 5."));
    }
    servers.iter().try_for_each(|server| address::parse(server.as_str().unwrap_or_default()).map(drop))?;
    for route in subnet.items("host_routes") {
        address::parse_range(route.text("destination"))?;
        address::parse(route.text("nexthop"))?;
    }
    Ok(())
}

/// Checks a new subnet's range against its network, and gives it a gateway.
fn place(cloud: &Cloud, edit: &Edit, subnet: &mut Value) -> Result<()> {
    if !edit.sets("ip_version") {
        return Err(Failure::invalid("Failed to parse request. Required attribute 'ip_version' not specified"));
    }
    let network = net::COLLECTION.changeable(cloud, edit.caller, subnet.required("network_id")?)?;
    if let Some(pool) = subnet.given("subnetpool_id") {
        subnet["cidr"] = json!(super::subnet_pool::allocate(cloud, edit.caller, pool, subnet)?);
    }
    let cidr =
        subnet.given("cidr").ok_or_else(|| bad_request("a subnetpool must be specified in the absence of a cidr"))?;
    let range = address::parse_range(cidr)?.trunc();
    if subnet["ip_version"] != if range.addr().is_ipv4() { 4 } else { 6 } {
        return Err(invalid_input(format!("cidr '{range}' does not match the ip_version '{}'", subnet["ip_version"])));
    }
    for sibling in cloud.store.having(SUBNET, "network_id", network.id()) {
        if address::overlap(range, address::parse_range(sibling.text("cidr"))?) {
            let message = format!(
                "Requested subnet with cidr: {range} for {}: {} overlaps with another subnet",
                NETWORK.name,
                network.id()
            );
            return Err(invalid_input(message));
        }
    }
    subnet["cidr"] = json!(range);
    if !edit.sets("gateway_ip") {
        // An IPv6 subnet's gateway is its very first address.
        subnet["gateway_ip"] =
            json!(address::numbered(range, address::number(range.network()) + u128::from(range.addr().is_ipv4())));
    }
    Ok(())
}

/// Every host address but the gateway.
fn default_pools(range: IpNet, gateway: Option<u128>) -> Value {
    let hosts = address::hosts(range);
    let pools = match gateway.filter(|gateway| hosts.contains(gateway)) {
        Some(gateway) => vec![*hosts.start()..=gateway - 1, gateway + 1..=*hosts.end()],
        None => vec![hosts],
    };
    let pools = pools.into_iter().filter(|pool| !pool.is_empty());
    pools.map(|pool| json!({"start": address::numbered(range, *pool.start()), "end": address::numbered(range, *pool.end())})).collect()
}

fn check_pools(subnet: &Value, range: IpNet, gateway: Option<u128>) -> Result<()> {
    let (hosts, pools) = (address::hosts(range), address::pools(subnet)?);
    for (index, pool) in pools.iter().enumerate() {
        let shown = &subnet["allocation_pools"][index];
        if pool.is_empty() {
            return Err(Failure::new(
                400,
                "InvalidAllocationPool",
                format!("The allocation pool {shown} is not valid."),
            ));
        }
        if !hosts.contains(pool.start()) || !hosts.contains(pool.end()) {
            let message = format!("The allocation pool {shown} spans beyond the subnet cidr {range}.");
            return Err(Failure::new(400, "OutOfBoundsAllocationPool", message));
        }
        if pools[..index].iter().any(|other| other.start() <= pool.end() && pool.start() <= other.end()) {
            return Err(Failure::conflict(
                "OverlappingAllocationPools",
                format!("Found overlapping allocation pools: {shown}."),
            ));
        }
        if gateway.is_some_and(|gateway| pool.contains(&gateway)) {
            let message = format!("Gateway ip {} conflicts with allocation pool {shown}.", subnet.text("gateway_ip"));
            return Err(Failure::conflict("GatewayConflictWithAllocationPools", message));
        }
    }
    Ok(())
}

fn dismantle(cloud: &mut Cloud, subnet: &Value) -> Result<()> {
    let id = subnet.id();
    if cloud.store.count(PORT, "_subnets", id) > 0 {
        let message = format!(
            "Unable to complete operation on subnet {id}: One or more ports have an IP allocation from this subnet."
        );
        return Err(Failure::conflict("SubnetInUse", message));
    }
    Ok(())
}
