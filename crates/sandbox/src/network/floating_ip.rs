//! Floating addresses.

use serde_json::{Value, json};

use super::{Collection, Edit, NETWORK, PORT, ROUTER, bad_request, port, revise, visible};
use crate::api::{Caller, Failure, Fields, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

pub const FLOATING_IP: Kind = Kind::new(
    "floating_ip",
    "FloatingIP",
    &["tenant_id", "description", "tags", "port_id", "router_id", "floating_ip_address"],
);

pub(super) const COLLECTION: Collection = Collection {
    kind: FLOATING_IP,
    singular: "floatingip",
    defaults: || {
        json!({
            "floating_network_id": "", "floating_ip_address": null, "port_id": null, "fixed_ip_address": null,
            "router_id": null, "status": "DOWN", "dns_name": "", "dns_domain": "",
        })
    },
    mutable: "port_id fixed_ip_address",
    fixed: "floating_network_id floating_ip_address subnet_id dns_name dns_domain",
    privileged: "floating_ip_address",
    complete,
    dismantle: |cloud, floating| {
        super::port_forwarding::remove_all(cloud, "_floating_ip", floating.id());
        cloud.store.remove_all(PORT, "device_id", floating.id());
        Ok(())
    },
};

fn unbound() -> Value {
    json!({"port_id": null, "fixed_ip_address": null, "router_id": null, "status": "DOWN"})
}

pub(super) fn unbind_from(cloud: &mut Cloud, port: &str) {
    for floating in cloud.store.find(FLOATING_IP, "port_id", port) {
        revise(cloud, FLOATING_IP, floating.id(), unbound());
    }
}

fn complete(cloud: &mut Cloud, edit: &Edit, floating: &mut Value) -> Result<()> {
    if edit.old.is_none() {
        allocate(cloud, edit, floating)?;
    }
    let changes = match edit.asked.given("port_id") {
        Some(port) => binding(cloud, edit.caller, floating, port, edit.asked.given("fixed_ip_address"))?,
        None if edit.asked.given("fixed_ip_address").is_some() => {
            return Err(bad_request("Bad floatingip request: fixed_ip_address cannot be specified without a port_id."));
        }
        None if edit.sets("port_id") || edit.asked.entries().next().is_none() => unbound(),
        None => return Ok(()),
    };
    floating.merge(&changes);
    Ok(())
}

/// The address is held by a hidden port on the external network.
fn allocate(cloud: &mut Cloud, edit: &Edit, floating: &mut Value) -> Result<()> {
    let network = visible(cloud, edit.caller, NETWORK, floating.required("floating_network_id")?)?;
    if !network.flag("router:external") {
        return Err(bad_request(format!(
            "Bad floatingip request: Network {} is not a valid external network.",
            network.id()
        )));
    }
    let mut asked =
        json!({"network_id": network.id(), "device_id": floating.id(), "device_owner": "network:floatingip"});
    let subnet = floating.as_object_mut().and_then(|fields| fields.shift_remove("subnet_id")).unwrap_or_default();
    if subnet.is_string() || floating["floating_ip_address"].is_string() {
        asked["fixed_ips"] = json!([{"subnet_id": subnet, "ip_address": floating["floating_ip_address"]}]);
    }
    let port = port::create_internal(cloud, "", &asked)?;
    let no_subnet =
        || bad_request(format!("Bad floatingip request: Network {} does not contain any IPv4 subnet.", network.id()));
    floating["floating_ip_address"] = port.items("fixed_ips").first().ok_or_else(no_subnet)?["ip_address"].clone();
    Ok(())
}

/// The fields of a floating address that leads to this port, and to the `wanted` one of its addresses.
pub(super) fn binding(
    cloud: &Cloud,
    caller: &Caller,
    floating: &Value,
    port: &str,
    wanted: Option<&str>,
) -> Result<Value> {
    let target = visible(cloud, caller, PORT, port)?;
    let addresses = target.items("fixed_ips").iter().filter(|fixed| fixed.text("ip_address").contains('.'));
    let fixed = match addresses
        .filter(|fixed| wanted.is_none_or(|wanted| fixed["ip_address"] == wanted))
        .collect::<Vec<_>>()[..]
    {
        [fixed] => fixed,
        [] => {
            return Err(bad_request(format!(
                "Bad floatingip request: Port {port} does not have that fixed IPv4 address."
            )));
        }
        _ => {
            return Err(bad_request(format!(
                "Bad floatingip request: Port {port} has multiple fixed IPv4 addresses. Must provide a specific one."
            )));
        }
    };
    let (network, subnet) = (floating.text("floating_network_id"), fixed.text("subnet_id"));
    let mut routers =
        cloud.store.having(PORT, "_router_of", subnet).filter_map(|leg| cloud.store.get(ROUTER, leg.text("device_id")));
    let router = routers.find(|router| router["external_gateway_info"]["network_id"] == network).ok_or_else(|| {
        let message = format!("External network {network} is not reachable from subnet {subnet}.  Therefore, cannot associate Port {port} with a Floating IP.");
        Failure::new(404, "ExternalGatewayForFloatingIPNotFound", message)
    })?;
    let is_rival = |other: &Value| {
        other.id() != floating.id()
            && other["fixed_ip_address"] == fixed["ip_address"]
            && other["floating_network_id"] == network
    };
    if cloud.store.having(FLOATING_IP, "port_id", port).any(|other| is_rival(other)) {
        let message = format!(
            "Cannot associate floating IP with port {port}, as that fixed IP already has a floating IP on external network {network}."
        );
        return Err(Failure::conflict("FloatingIPPortAlreadyAssociated", message));
    }
    Ok(json!({"fixed_ip_address": fixed["ip_address"], "router_id": router.id(), "status": "ACTIVE"}))
}
