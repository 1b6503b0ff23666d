//! Creating a server: what is checked at once, and what happens when the build ends.

use base64::prelude::*;
use rand::RngExt;
use serde_json::{Value, json};

use super::server::{LAUNCHED_AT, TASK, at_rest, check_labels, check_tags};
use super::{Context, SERVER, SERVER_GROUP, flavor, key_pair};
use crate::api::{Caller, Failure, Fields, Reply, Result};
use crate::cloud::{Cloud, now};
use crate::network::{self, NETWORK, PORT, SECURITY_GROUP, SUBNET};
use crate::store::{CONTENTS, Row};
use crate::volume::{self, VOLUME};
use crate::{Boot, image};

const FIELDS: &[(u32, &str)] = &[
    (1, "name imageRef flavorRef networks key_name user_data metadata security_groups availability_zone config_drive"),
    (1, "adminPass OS-DCF:diskConfig block_device_mapping_v2 accessIPv4 accessIPv6 min_count max_count"),
    (19, "description"),
    (52, "tags"),
    (90, "hostname"),
];

const NO_HOST: &str = "No valid host was found. There are not enough hosts available.";

pub(super) fn create(cloud: &mut Cloud, context: &Context) -> Result {
    let (caller, asked) = (context.caller, context.request.object("server")?);
    asked.only(&context.fields(FIELDS))?;
    let name = asked.required("name")?;
    check_labels(asked)?;
    check_tags(asked.items("tags"))?;
    check_user_data(asked)?;
    if asked.given("availability_zone").is_some_and(|zone| zone != "nova") {
        return Err(Failure::invalid("The requested availability zone is not available"));
    }
    if asked.number("min_count").max(asked.number("max_count")) > Some(1) {
        return Err(Failure::invalid("The sandbox creates one server for each request."));
    }
    let flavor = flavor::referred(cloud, asked)?;
    let key = asked.given("key_name").map(|name| key_pair::named(cloud, &caller.user, name)).transpose();
    let key = key.map_err(|_| Failure::invalid("Invalid key_name provided."))?;
    let hints =
        context.request.body.get("os:scheduler_hints").unwrap_or(&context.request.body["OS-SCH-HNT:scheduler_hints"]);
    if let Some(group) = hints.given("group") {
        cloud.owned(caller, SERVER_GROUP, group).map_err(Failure::into_invalid)?;
    }
    let id = cloud.new_id();
    let image = asked.given("imageRef").map(|image| image::usable(cloud, caller, image)).transpose()?;
    let boot_volume = claim_volumes(cloud, caller, &id, asked)?;
    let distribution = match (&boot_volume, &image) {
        (Some(volume), _) => &volume["volume_image_metadata"]["os_distro"],
        (None, Some(image)) => {
            check_fit(caller, &flavor, image)?;
            &image["os_distro"]
        }
        (None, None) => return Err(Failure::invalid("Missing imageRef attribute")),
    };
    let interfaces = plan_interfaces(cloud, context, asked)?;
    cloud.reserve(&caller.project, "instances", 1)?;
    cloud.reserve(&caller.project, "cores", flavor.number("vcpus").unwrap_or(0))?;
    cloud.reserve(&caller.project, "ram", flavor.number("ram").unwrap_or(0))?;

    let mut server = json!({
        "id": id, "name": name, "description": asked["description"], "tags": asked.items("tags"),
        "metadata": asked.get("metadata").unwrap_or(&json!({})), "key_name": asked["key_name"],
        "tenant_id": caller.project, "user_id": caller.user, "created": now(), "locked": false, "links": [],
        "image": image.as_ref().filter(|_| boot_volume.is_none()).map_or(json!(""), |image| json!({"id": image.id(), "links": []})),
        "config_drive": if asked.flag("config_drive") { "True" } else { "" },
        "accessIPv4": asked.text("accessIPv4"), "accessIPv6": asked.text("accessIPv6"),
        "OS-DCF:diskConfig": asked.given("OS-DCF:diskConfig").unwrap_or("MANUAL"), "OS-EXT-AZ:availability_zone": "nova",
        "_flavor": *flavor, "_vcpus": flavor["vcpus"], "_ram": flavor["ram"], "_group": hints["group"], "_disk": 0,
        "_public_key": key.map(|key| key["public_key"].clone()), "_user_data": asked["user_data"],
        "_distribution": distribution, "_interfaces": interfaces, LAUNCHED_AT: null,
    });
    if let (None, Some(image)) = (&boot_volume, &image) {
        server[CONTENTS] = image[CONTENTS].clone();
    }
    if let Some(hostname) = asked.given("hostname") {
        server["OS-EXT-SRV-ATTR:hostname"] = json!(hostname);
    }
    server.merge(&at_rest("BUILD"));
    server[TASK] = json!("spawning");
    cloud.store.put(SERVER, server);
    schedule_build(cloud, id.clone(), name);
    let password = asked.given("adminPass").map_or_else(|| cloud.new_hex_id(), str::to_owned);
    Ok(Reply::new(202, json!({"server": {"id": id, "links": [], "adminPass": password}})))
}

pub(super) fn check_user_data(asked: &Value) -> Result<()> {
    let data = asked.text("user_data");
    if data.len() > 65535 || BASE64_STANDARD.decode(data).is_err() {
        return Err(Failure::invalid(
            "Invalid input for field/attribute user_data: it must be base64 of at most 65535 bytes.",
        ));
    }
    Ok(())
}

/// Whether the flavor can boot the image from its own disk.
pub(super) fn check_fit(caller: &Caller, flavor: &Value, image: &Value) -> Result<()> {
    if flavor["disk"] == 0 && !caller.admin {
        let message = "Only volume-backed servers are allowed for flavors with zero disk.";
        Err(Failure::new(403, "BootFromVolumeRequiredForZeroDiskFlavor", message))
    } else if flavor["disk"] != 0 && flavor.number("disk") < image.number("min_disk") {
        Err(Failure::invalid("Flavor's disk is smaller than the minimum size specified in image metadata."))
    } else if flavor.number("ram") < image.number("min_ram") {
        Err(Failure::invalid("Flavor's memory is too small for requested image."))
    } else {
        Ok(())
    }
}

/// Reserves the volumes in the block device mapping, and returns the one to boot from.
fn claim_volumes(cloud: &mut Cloud, caller: &Caller, server: &str, asked: &Value) -> Result<Option<Row>> {
    let mut root = None;
    let mut devices: Vec<_> = asked.items("block_device_mapping_v2").iter().collect();
    devices.sort_by_key(|device| device.number("boot_index") != Some(0));
    if devices.first().is_some_and(|first| first.number("boot_index") != Some(0)) {
        return Err(Failure::invalid("Block Device Mapping is Invalid: Boot sequence for the instance is not valid."));
    }
    for device in devices {
        let (source, size) = (&device["uuid"], &device["volume_size"]);
        let disk = match (device.required("source_type")?, device.text("destination_type")) {
            ("volume", _) => cloud.owned(caller, VOLUME, device.required("uuid")?).map_err(Failure::into_invalid)?,
            ("image", "volume") => volume::create_now(cloud, caller, &json!({"imageRef": source, "size": size}))?,
            ("snapshot", _) => volume::create_now(cloud, caller, &json!({"snapshot_id": source, "size": size}))?,
            ("blank", "volume") => volume::create_now(cloud, caller, &json!({"size": size}))?,
            ("blank" | "image", _) => continue,
            (other, _) => {
                return Err(Failure::invalid(format!(
                    "Invalid input for field/attribute source_type. Value: {other}."
                )));
            }
        };
        let boots = device.number("boot_index") == Some(0);
        if boots && disk["bootable"] != "true" {
            return Err(Failure::invalid(format!("Block Device {} is not bootable.", disk.id())));
        }
        volume::reserve(cloud, &disk, server, boots, device.flag("delete_on_termination"))?;
        root = root.or(boots.then_some(disk));
    }
    Ok(root)
}

/// A port of the caller's that a server can take.
pub(super) fn free_port(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Row> {
    let port = cloud.owned(caller, PORT, id)?;
    if port.given("device_id").is_some() {
        return Err(Failure::conflict("PortInUse", format!("Port {id} is still in use.")));
    }
    if port.items("fixed_ips").is_empty() {
        return Err(Failure::invalid(format!("Port {id} requires a FixedIP in order to be used.")));
    }
    Ok(port)
}

/// The body of the port that Nova would make on a network.
pub(super) fn new_port(cloud: &Cloud, caller: &Caller, network: &str, address: Option<&str>) -> Result<Value> {
    let found = network::visible(cloud, caller, NETWORK, network)?;
    if !caller.owns(&found) && !found.flag("shared") {
        return Err(Failure::new(
            403,
            "Forbidden",
            format!("It is not allowed to create an interface on external network {network}"),
        ));
    }
    if cloud.store.count(SUBNET, "network_id", network) == 0 {
        return Err(Failure::invalid(format!("Network {network} requires a subnet in order to boot instances on.")));
    }
    Ok(match address {
        Some(address) => json!({"network_id": network, "fixed_ips": [{"ip_address": address}]}),
        None => json!({"network_id": network}),
    })
}

/// The id of the project's security group with this name or id.
pub(super) fn group_id(cloud: &Cloud, project: &str, name: &str) -> Result<String> {
    let by_id = cloud.store.get(SECURITY_GROUP, name);
    let groups = by_id
        .iter()
        .chain(cloud.store.having(SECURITY_GROUP, "name", name))
        .filter(|group| group["tenant_id"] == project);
    match groups.collect::<Vec<_>>()[..] {
        [group] => Ok(group.id().into()),
        [] => Err(Failure::missing("Security group", name)),
        _ => Err(Failure::conflict(
            "NoUniqueMatch",
            format!("Multiple security groups found matching '{name}'. Use an ID to be more specific."),
        )),
    }
}

/// Each interface is the id of a port, or the body of one to make.
fn plan_interfaces(cloud: &Cloud, context: &Context, asked: &Value) -> Result<Vec<Value>> {
    let caller = context.caller;
    let missing_is_invalid = |failure: Failure| if failure.status == 404 { failure.into_invalid() } else { failure };
    let mut interfaces = Vec::new();
    match (&asked["networks"], context.version >= 37) {
        (Value::Array(networks), _) if !networks.is_empty() => {
            for network in networks {
                network.only("port uuid fixed_ip tag")?;
                let interface = match network.given("port") {
                    Some(port) => free_port(cloud, caller, port).map(|port| port["id"].clone()),
                    None => new_port(cloud, caller, network.required("uuid")?, network.given("fixed_ip")),
                };
                interfaces.push(interface.map_err(missing_is_invalid)?);
            }
        }
        (Value::String(word), true) if word == "none" => {}
        (networks, required) if (required && networks == "auto") || (!required && networks.is_null()) => {
            let own =
                cloud.store.having(NETWORK, "tenant_id", &caller.project).filter(|network| !network.flag("shared"));
            match own.chain(cloud.store.having(NETWORK, "_offered", "shared")).take(2).collect::<Vec<_>>()[..] {
                [network] => interfaces.push(new_port(cloud, caller, network.id(), None)?),
                [] if required => {
                    return Err(Failure::invalid(format!(
                        "Unable to automatically allocate a network for project {}",
                        caller.project
                    )));
                }
                [] => {}
                _ => {
                    return Err(Failure::conflict(
                        "NetworkAmbiguous",
                        "Multiple possible networks found, use a Network ID to be more specific.",
                    ));
                }
            }
        }
        _ => {
            return Err(Failure::invalid(
                "Invalid input for field/attribute networks: it must be a list, 'auto' or 'none'.",
            ));
        }
    }
    let groups =
        asked.items("security_groups").iter().map(|group| group_id(cloud, &caller.project, group.text("name")));
    let groups = groups.collect::<Result<Vec<_>>>().map_err(missing_is_invalid)?;
    // A port that exists already keeps its own groups.
    for interface in interfaces.iter_mut().filter(|interface| interface.is_object() && !groups.is_empty()) {
        interface["security_groups"] = json!(groups);
    }
    Ok(interfaces)
}

fn schedule_build(cloud: &mut Cloud, id: String, name: &str) {
    let server = cloud.store.get(SERVER, &id);
    let is_meant = |text: &str| name.contains(text) || server.as_ref().is_some_and(|it| it["_flavor"]["name"] == text);
    let rule = cloud.boots.iter().rfind(|(text, _)| is_meant(text)).map(|(_, boot)| boot.clone());
    let unlucky = cloud.random.random::<f64>() < cloud.config.faults.failed_boot;
    let fault = match rule.unwrap_or(Boot::Normal) {
        Boot::Stuck => return cloud.stuck.push((cloud.store.region, id)),
        Boot::Fail(fault) => Some(fault),
        Boot::Normal => unlucky.then(|| NO_HOST.into()),
    };
    cloud.later(cloud.config.boot_time, move |cloud| finish_build(cloud, &id, fault));
}

/// Ports are bound only now, so until then nothing stops a second server from asking for the same ones.
pub fn finish_build(cloud: &mut Cloud, id: &str, fault: Option<String>) {
    let Some(server) = cloud.store.get(SERVER, id).filter(|server| server[TASK] == "spawning") else { return };
    cloud.store.commit();
    if let Some(message) = fault.or_else(|| plug_in(cloud, &server).err().map(|failure| failure.message)) {
        cloud.store.roll_back();
        let mut changes = at_rest("ERROR");
        changes[super::console::HOSTLESS] = message.starts_with("No valid host").into();
        changes["fault"] = json!({"code": 500, "message": message, "created": now()});
        return cloud.store.patch(SERVER, id, changes);
    }
    for disk in cloud.store.find(VOLUME, "_server", id).iter().filter(|disk| disk["status"] == "reserved") {
        volume::attach(cloud, disk.id());
    }
    let mut changes = at_rest("ACTIVE");
    changes[LAUNCHED_AT] = now().into();
    cloud.store.patch(SERVER, id, changes);
}

fn plug_in(cloud: &mut Cloud, server: &Value) -> Result<()> {
    let owner = Caller { admin: true, ..Caller::default() };
    for interface in server.items("_interfaces") {
        let port = match interface.as_str() {
            Some(port) => free_port(cloud, &owner, port)?,
            None => network::create_for_server(cloud, server.text("tenant_id"), interface)?,
        };
        network::bind(cloud, port.id(), server.id());
    }
    Ok(())
}
