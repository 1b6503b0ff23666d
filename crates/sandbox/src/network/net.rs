//! Networks.

use serde_json::{Value, json};

use super::{Collection, Edit, PORT, SUBNET, default_group, invalid_input};
use crate::api::{Failure, Fields, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

pub const NETWORK: Kind =
    Kind::new("network", "Network", &["tenant_id", "name", "description", "tags", "_segment", "_offered"]);

pub(super) const COLLECTION: Collection = Collection {
    kind: NETWORK,
    singular: "network",
    defaults: || {
        json!({
            "name": "", "status": "ACTIVE", "admin_state_up": true, "shared": false, "router:external": false, "mtu": 1450,
            "port_security_enabled": true, "dns_domain": "", "qos_policy_id": null,
            "availability_zone_hints": [], "availability_zones": [],
            "is_default": false, "provider:network_type": null, "provider:physical_network": null, "provider:segmentation_id": null,
        })
    },
    mutable: "name admin_state_up shared router:external mtu port_security_enabled dns_domain is_default qos_policy_id",
    fixed: "availability_zone_hints provider:network_type provider:physical_network provider:segmentation_id",
    privileged: "shared router:external is_default provider:network_type provider:physical_network provider:segmentation_id",
    complete,
    dismantle,
};

fn complete(cloud: &mut Cloud, edit: &Edit, network: &mut Value) -> Result<()> {
    network["_offered"] = json!(network.flag("shared").then_some("shared"));
    if edit.old.is_none() {
        default_group(cloud, network.text("tenant_id"));
        claim_segment(cloud, edit, network)?;
    } else if !network.flag("router:external")
        && cloud
            .store
            .having(PORT, "network_id", network.id())
            .any(|port| port["device_owner"] == "network:router_gateway")
    {
        let message =
            format!("External network {} cannot be made non-external, since it has gateway ports.", network.id());
        return Err(Failure::conflict("ExternalNetworkInUse", message));
    }
    let largest = if network["provider:network_type"] == "vxlan" { 1450 } else { 1500 };
    if network.number("mtu").is_some_and(|mtu| !(68..=largest).contains(&mtu)) {
        return Err(invalid_input(format!("Requested MTU is out of range, maximum is {largest}")));
    }
    Ok(())
}

fn claim_segment(cloud: &mut Cloud, edit: &Edit, network: &mut Value) -> Result<()> {
    let kind = network.given("provider:network_type").unwrap_or("vxlan").to_owned();
    let physical = network.text("provider:physical_network").to_owned();
    let (asked, conflict) = (
        network.number("provider:segmentation_id"),
        match (kind.as_str(), physical.as_str()) {
            ("flat", "") => return Err(invalid_input("physical_network required for flat provider network")),
            ("flat", _) => "FlatNetworkInUse",
            ("vlan", "" | "physnet1" | "physnet2") => "VlanIdInUse",
            ("vxlan", "") => "TunnelIdInUse",
            _ => {
                return Err(invalid_input(format!(
                    "network_type '{kind}' is not supported on physical_network '{physical}'"
                )));
            }
        },
    );
    let name = |segment: Option<i64>| format!("{kind}/{physical}/{}", segment.unwrap_or(0));
    let mut segment = asked;
    while kind != "flat"
        && asked.is_none()
        && (segment.is_none() || cloud.store.count(NETWORK, "_segment", &name(segment)) > 0)
    {
        segment = Some(cloud.next_number() as i64 + 5000);
    }
    if cloud.store.count(NETWORK, "_segment", &name(segment)) > 0 {
        return Err(Failure::conflict(
            conflict,
            format!("Unable to create the network. The segment {} is in use.", name(segment)),
        ));
    }
    if kind != "vxlan" && !edit.sets("mtu") {
        network["mtu"] = json!(1500);
    }
    network
        .merge(&json!({"provider:network_type": kind, "provider:segmentation_id": segment, "_segment": name(segment)}));
    Ok(())
}

fn dismantle(cloud: &mut Cloud, network: &Value) -> Result<()> {
    let id = network.id();
    if cloud.store.count(PORT, "network_id", id) > 0 {
        let message = format!(
            "Unable to complete operation on network {id}. There are one or more ports still in use on the network."
        );
        return Err(Failure::conflict("NetworkInUse", message));
    }
    cloud.store.remove_all(SUBNET, "network_id", id);
    Ok(())
}
