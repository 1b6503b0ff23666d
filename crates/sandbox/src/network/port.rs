//! Ports and their addresses.

use serde_json::{Value, json};

use super::{Collection, Edit, FLOATING_IP, NETWORK, ROUTER, SECURITY_GROUP, SUBNET};
use super::{address, default_group, floating_ip, invalid_input, revise, visible};
use crate::api::{Caller, Failure, Fields, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, Row};

pub const PORT: Kind = Kind::new(
    "port",
    "Port",
    &[
        "tenant_id",
        "name",
        "description",
        "tags",
        "network_id",
        "device_id",
        "mac_address",
        "security_groups",
        "_subnets",
        "_addresses",
        "_router_of",
    ],
);

pub(super) const COLLECTION: Collection = Collection {
    kind: PORT,
    singular: "port",
    defaults: || {
        json!({
            "name": "", "network_id": "", "status": "DOWN", "admin_state_up": true, "mac_address": "", "fixed_ips": [],
            "device_id": "", "device_owner": "", "security_groups": [], "port_security_enabled": true, "dns_name": "",
            "allowed_address_pairs": [], "extra_dhcp_opts": [], "binding:vnic_type": "normal", "binding:host_id": "",
            "qos_policy_id": null,
        })
    },
    mutable: "name admin_state_up mac_address fixed_ips device_id device_owner security_groups port_security_enabled \
        dns_name allowed_address_pairs extra_dhcp_opts binding:vnic_type binding:host_id qos_policy_id",
    fixed: "network_id",
    privileged: "binding:host_id",
    complete,
    dismantle,
};

fn complete(cloud: &mut Cloud, edit: &Edit, port: &mut Value) -> Result<()> {
    let network = visible(cloud, edit.caller, NETWORK, port.required("network_id")?)?;
    if !edit.caller.owns(&network) {
        let pins_address = edit.asked.items("fixed_ips").iter().any(|fixed| fixed.given("ip_address").is_some());
        let sets_owners_field =
            ["mac_address", "port_security_enabled", "allowed_address_pairs"].iter().any(|field| edit.sets(field));
        if pins_address || sets_owners_field || !network.flag("shared") {
            edit.caller.require_admin("create_port on another project's network")?;
        }
    }
    if port.given("mac_address").is_none() {
        let [.., a, b, c] = cloud.next_number().to_be_bytes();
        port["mac_address"] = json!(format!("fa:16:3e:{a:02x}:{b:02x}:{c:02x}"));
    }
    port["mac_address"] = json!(port.text("mac_address").to_lowercase());
    let mac = port["mac_address"].clone();
    if cloud
        .store
        .having(PORT, "mac_address", port.text("mac_address"))
        .any(|other| other.id() != port.id() && other["network_id"] == network["id"])
    {
        return Err(Failure::conflict("MacAddressInUse", format!("The mac address {mac} is in use.")));
    }
    for pair in port["allowed_address_pairs"].as_array_mut().into_iter().flatten() {
        pair.required("ip_address")?;
        if pair.given("mac_address").is_none() {
            pair["mac_address"] = mac.clone();
        }
    }
    if edit.old.is_none() || edit.sets("fixed_ips") {
        assign_addresses(cloud, edit, port)?;
    }
    secure(cloud, edit, &network, port)
}

fn secure(cloud: &mut Cloud, edit: &Edit, network: &Value, port: &mut Value) -> Result<()> {
    if edit.old.is_none() {
        let is_infrastructure = port.text("device_owner").starts_with("network:");
        if !edit.sets("port_security_enabled") {
            port["port_security_enabled"] = json!(network.flag("port_security_enabled") && !is_infrastructure);
        }
        if !edit.sets("security_groups") && port.flag("port_security_enabled") {
            port["security_groups"] = json!([default_group(cloud, port.text("tenant_id"))]);
        }
    }
    for group in edit.asked.items("security_groups").iter().map(|group| group.as_str().unwrap_or_default()) {
        if uuid::Uuid::parse_str(group).is_err() {
            return Err(invalid_input(format!("'{group}' is not a valid UUID")));
        }
        visible(cloud, edit.caller, SECURITY_GROUP, group)?;
    }
    if port.flag("port_security_enabled") {
        Ok(())
    } else if !edit.asked.items("security_groups").is_empty() {
        let message = "Port security must be enabled and port must have an IP address in order to use security groups.";
        Err(Failure::new(400, "PortSecurityAndIPRequiredForSecurityGroups", message))
    } else if !port.items("security_groups").is_empty() {
        let message = "Port has security group associated. Cannot disable port security or ip address until security group is removed.";
        Err(Failure::conflict("PortSecurityPortHasSecurityGroup", message))
    } else if !port.items("allowed_address_pairs").is_empty() {
        let message = "Port Security must be enabled in order to have allowed address pairs on a port.";
        Err(Failure::conflict("AddressPairAndPortSecurityRequired", message))
    } else {
        Ok(())
    }
}

fn assign_addresses(cloud: &mut Cloud, edit: &Edit, port: &mut Value) -> Result<()> {
    let network = port.text("network_id").to_owned();
    let subnets = cloud.store.find(SUBNET, "network_id", &network);
    // Each wish is some subnets to choose from and, perhaps, an address.
    let mut wishes: Vec<(Vec<&Row>, Option<&str>)> = Vec::new();
    if !edit.sets("fixed_ips") {
        let families =
            [4, 6].map(|version| subnets.iter().filter(|subnet| subnet["ip_version"] == version).collect::<Vec<_>>());
        wishes.extend(families.into_iter().filter(|family| !family.is_empty()).map(|family| (family, None)));
    }
    for fixed in edit.asked.items("fixed_ips") {
        fixed.only("subnet_id ip_address")?;
        let wanted = fixed.given("ip_address");
        let subnet = match (fixed.given("subnet_id"), wanted) {
            (Some(id), _) => {
                cloud.get(SUBNET, id)?;
                let subnet = subnets.iter().find(|subnet| subnet.id() == id);
                subnet.ok_or_else(|| {
                    invalid_input(format!(
                        "Failed to create port on network {network}, because fixed_ips included invalid subnet {id}"
                    ))
                })?
            }
            (None, Some(wanted)) => subnets.iter().find(|subnet| address::holds(subnet, wanted)).ok_or_else(|| {
                let message =
                    format!("IP address {wanted} is not a valid IP for any of the subnets on the specified network.");
                Failure::new(400, "InvalidIpForNetwork", message)
            })?,
            (None, None) => return Err(invalid_input("IP allocation requires subnet_id or ip_address")),
        };
        wishes.push((vec![subnet], wanted));
    }
    wishes.sort_by_key(|(_, wanted)| wanted.is_none());

    let (mut keys, mut fixed_ips) = (Vec::new(), Vec::new());
    for (choices, wanted) in wishes {
        let mut found = None;
        for subnet in choices {
            found = take_address(cloud, edit, subnet, wanted, &keys)?.map(|address| (subnet.id(), address));
            if found.is_some() {
                break;
            }
        }
        let exhausted = || {
            Failure::conflict(
                "IpAddressGenerationFailure",
                format!("No more IP addresses available on network {network}."),
            )
        };
        let (subnet, address) = found.ok_or_else(exhausted)?;
        keys.push(address::key(subnet, &address));
        fixed_ips.push(json!({"subnet_id": subnet, "ip_address": address}));
    }
    let subnets: Vec<_> = fixed_ips.iter().map(|fixed| &fixed["subnet_id"]).collect();
    port.merge(&json!({"_subnets": subnets, "fixed_ips": fixed_ips, "_addresses": keys}));
    Ok(())
}

fn take_address(
    cloud: &mut Cloud,
    edit: &Edit,
    subnet: &Value,
    wanted: Option<&str>,
    taken: &[String],
) -> Result<Option<String>> {
    let had = edit
        .old
        .map_or(&[][..], |old| old.items("fixed_ips"))
        .iter()
        .filter(|fixed| fixed["subnet_id"] == subnet["id"]);
    let mut had =
        had.map(|fixed| fixed.text("ip_address")).filter(|had| !taken.contains(&address::key(subnet.id(), had)));
    let Some(wanted) = wanted else {
        return had.next().map_or_else(|| address::allocate(cloud, subnet.id(), taken), |had| Ok(Some(had.into())));
    };
    let wanted = address::parse(wanted)?.to_string();
    if !address::holds(subnet, &wanted) && subnet["gateway_ip"] != wanted {
        return Err(Failure::new(
            400,
            "InvalidIpForSubnet",
            format!("IP address {wanted} is not a valid IP for the specified subnet."),
        ));
    }
    let key = address::key(subnet.id(), &wanted);
    if !had.any(|had| had == wanted) && (taken.contains(&key) || cloud.store.count(PORT, "_addresses", &key) > 0) {
        return Err(Failure::conflict(
            "IpAddressAlreadyAllocated",
            format!("IP address {wanted} already allocated in subnet {}", subnet.id()),
        ));
    }
    Ok(Some(wanted))
}

fn dismantle(cloud: &mut Cloud, port: &Value) -> Result<()> {
    let (owner, device) = (port.text("device_owner"), port.text("device_id"));
    if owner.starts_with("network:")
        && [ROUTER, FLOATING_IP].iter().any(|kind| cloud.store.get(*kind, device).is_some())
    {
        let message =
            format!("Port {} cannot be deleted directly via the port API: has device owner {owner}.", port.id());
        return Err(Failure::conflict("ServicePortInUse", message));
    }
    if cloud.store.count(super::extras::TRUNK, "_ports", port.id()) > 0 {
        return Err(Failure::conflict("PortInUseAsTrunkParent", format!("Port {} is part of a trunk.", port.id())));
    }
    if cloud.config.keeps_bound_ports && owner.starts_with("compute:") {
        return Err(Failure::new(403, "PolicyNotAuthorized", "rule:delete_port is disallowed by policy"));
    }
    floating_ip::unbind_from(cloud, port.id());
    super::port_forwarding::remove_all(cloud, "internal_port_id", port.id());
    Ok(())
}

/// Makes a port that Neutron itself needs. One with no `project` is hidden from all but administrators.
pub(super) fn create_internal(cloud: &mut Cloud, project: &str, asked: &Value) -> Result<Row> {
    let caller = Caller { admin: true, project: project.into(), ..Caller::default() };
    let mut port = COLLECTION.blank(cloud, project);
    port.merge(asked);
    complete(cloud, &Edit { caller: &caller, asked, old: None }, &mut port)?;
    Ok(cloud.store.put(PORT, port))
}

/// Makes a port on Nova's behalf, which goes when the server lets go of it.
pub fn create_for_server(cloud: &mut Cloud, project: &str, asked: &Value) -> Result<Row> {
    let port =
        COLLECTION.create(cloud, &Caller { admin: true, project: project.into(), ..Caller::default() }, asked)?;
    cloud.store.patch(PORT, port.id(), json!({"_made_by_nova": true}));
    Ok(port)
}

pub fn bind(cloud: &mut Cloud, port: &str, server: &str) {
    let order = cloud.next_number();
    let changes = json!({"device_id": server, "device_owner": "compute:nova", "status": "ACTIVE", "binding:host_id": "sandbox", "_order": order});
    revise(cloud, PORT, port, changes);
}

/// Takes a port from its server.
pub fn release(cloud: &mut Cloud, port: &Value) {
    if port.flag("_made_by_nova") {
        floating_ip::unbind_from(cloud, port.id());
        cloud.store.remove(PORT, port.id());
    } else {
        revise(
            cloud,
            PORT,
            port.id(),
            json!({"device_id": "", "device_owner": "", "status": "DOWN", "binding:host_id": ""}),
        );
    }
}
