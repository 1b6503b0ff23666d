//! Reading, relabelling and deleting servers.

use serde_json::{Value, json};

use super::{Context, action, attachment, boot};
use crate::api::{Failure, Fields, Reply, Result, among, check_metadata, edited_metadata, matches_tags};
use crate::cloud::{Cloud, now};
use crate::network::{self, FLOATING_IP, NETWORK, PORT, SECURITY_GROUP};
use crate::paging::Listing;
use crate::store::{Kind, Row, public};
use crate::volume::{self, SNAPSHOT, VOLUME};

pub const SERVER: Kind =
    Kind { summed: &["_vcpus", "_ram"], ..Kind::new("server", "Instance", &["tenant_id", "tags", "_group"]) };

pub(super) const TASK: &str = "OS-EXT-STS:task_state";
/// Null until the server has first run.
pub(super) const LAUNCHED_AT: &str = "OS-SRV-USG:launched_at";

/// The fields of a server that has come to rest in `status`.
pub(super) fn at_rest(status: &str) -> Value {
    let (state, power) = match status {
        "BUILD" => ("building", 0),
        "SHUTOFF" => ("stopped", 4),
        "VERIFY_RESIZE" => ("resized", 1),
        "SHELVED_OFFLOADED" => ("shelved_offloaded", 4),
        "PAUSED" => ("paused", 3),
        "SUSPENDED" => ("suspended", 7),
        "ERROR" => ("error", 0),
        _ => ("active", 1),
    };
    json!({"status": status, "OS-EXT-STS:vm_state": state, "OS-EXT-STS:power_state": power, TASK: null, "updated": now()})
}

/// Refuses `action` unless the server is idle in one of the space-separated `statuses`.
pub(super) fn require(server: &Value, action: &str, statuses: &str) -> Result<()> {
    let obstacle = match server.given(TASK) {
        _ if server.flag("locked") => {
            return Err(Failure::conflict("InstanceIsLocked", format!("Instance {} is locked", server.id())));
        }
        _ if !among(statuses, server.text("status")) => format!("vm_state {}", server.text("OS-EXT-STS:vm_state")),
        Some(task) => format!("task_state {task}"),
        None => return Ok(()),
    };
    Err(Failure::conflict(
        "InstanceInvalidState",
        format!("Cannot '{action}' instance {} while it is in {obstacle}", server.id()),
    ))
}

/// The server's ports, in the order in which they were plugged in.
pub(super) fn ports(cloud: &Cloud, server: &Value) -> Vec<Row> {
    let mut ports = cloud.store.find(PORT, "device_id", server.id());
    ports.sort_by_key(|port| port.number("_order"));
    ports
}

/// Fixed and floating addresses, by the name of the network.
pub fn addresses(cloud: &Cloud, server: &Value) -> Value {
    let mut networks = json!({});
    for port in ports(cloud, server) {
        let Some(network) = cloud.store.get(NETWORK, port.text("network_id")) else { continue };
        let fixed = port.items("fixed_ips").iter().map(|fixed| (fixed.text("ip_address"), "fixed"));
        let floating = cloud
            .store
            .having(FLOATING_IP, "port_id", port.id())
            .map(|floating| (floating.text("floating_ip_address"), "floating"));
        let mut list = networks.items(network.text("name")).to_vec();
        list.extend(fixed.chain(floating).map(|(address, kind)| {
            let version = if address.contains(':') { 6 } else { 4 };
            json!({"addr": address, "version": version, "OS-EXT-IPS:type": kind, "OS-EXT-IPS-MAC:mac_addr": port["mac_address"]})
        }));
        networks[network.text("name")] = json!(list);
    }
    networks
}

/// A group is listed once for each port that has it.
fn groups(cloud: &Cloud, server: &Value) -> Vec<Row> {
    let ports = ports(cloud, server);
    ports
        .iter()
        .flat_map(|port| port.items("security_groups"))
        .filter_map(|id| cloud.store.get(SECURITY_GROUP, id.as_str()?))
        .collect()
}

pub fn view(cloud: &Cloud, version: u32, server: &Value) -> Value {
    let (mut shown, flavor) = (public(server), &server["_flavor"]);
    shown["flavor"] = match version {
        47.. => json!({
            "original_name": flavor["name"], "vcpus": flavor["vcpus"], "ram": flavor["ram"], "disk": flavor["disk"],
            "ephemeral": 0, "swap": 0, "extra_specs": flavor["extra_specs"],
        }),
        _ => json!({"id": flavor["id"], "links": []}),
    };
    shown["addresses"] = addresses(cloud, server);
    let groups: Vec<_> = groups(cloud, server).iter().map(|group| json!({"name": group["name"]})).collect();
    if !groups.is_empty() {
        shown["security_groups"] = json!(groups);
    }
    let volumes = cloud.store.having(VOLUME, "_server", server.id());
    shown["os-extended-volumes:volumes_attached"] = volumes
        .map(|volume| match version {
            3.. => json!({"id": volume["id"], "delete_on_termination": volume.flag("_dies_with_server")}),
            _ => json!({"id": volume["id"]}),
        })
        .collect();
    if let Some(site) = cloud.guest_site {
        shown["metadata"][crate::guest::PORT_KEY] = json!(site.ssh_port.to_string());
    }
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|name, _| (name != "tags" || version >= 26) && (name != "description" || version >= 19));
    }
    shown
}

pub(super) fn check_tags(tags: &[Value]) -> Result<()> {
    let is_good = |tag: &Value| {
        tag.as_str().is_some_and(|tag| (1..=60).contains(&tag.chars().count()) && !tag.contains([',', '/']))
    };
    if tags.len() <= 50 && tags.iter().all(is_good) {
        return Ok(());
    }
    Err(Failure::invalid(
        "Invalid input for field/attribute tags: at most 50 of 1 to 60 characters, without ',' or '/'.",
    ))
}

pub(super) fn check_labels(asked: &Value) -> Result<()> {
    let name = asked["name"].as_str();
    if asked.get("name").is_some()
        && name.is_none_or(|name| name.is_empty() || name.trim() != name || name.chars().count() > 255)
    {
        return Err(Failure::invalid(format!("Invalid input for field/attribute name. Value: {}.", asked["name"])));
    }
    if asked.text("description").chars().count() > 255 || asked.text("description").contains(char::is_control) {
        return Err(Failure::invalid(
            "Invalid input for field/attribute description: at most 255 printable characters.",
        ));
    }
    asked.get("metadata").map_or(Ok(()), check_metadata)
}

pub(super) fn route(cloud: &mut Cloud, context: &Context, path: &[&str]) -> Result {
    let (server, rest) = match (context.method(), path) {
        ("GET", [] | ["detail"]) => return list(cloud, context, !path.is_empty()),
        ("POST", []) => return boot::create(cloud, context),
        (_, [id, rest @ ..]) => (cloud.owned(context.caller, SERVER, id)?, rest),
        _ => return Err(Failure::no_route()),
    };
    match (context.method(), rest) {
        ("GET", []) => Ok(Reply::ok(json!({"server": view(cloud, context.version, &server)}))),
        ("PUT", []) => {
            let changes = context.request.object("server")?;
            changes.only(&context.fields(&[
                (1, "name accessIPv4 accessIPv6 OS-DCF:diskConfig"),
                (19, "description"),
                (90, "hostname"),
            ]))?;
            check_labels(changes)?;
            cloud.store.patch(SERVER, server.id(), changes.clone());
            Ok(Reply::ok(json!({"server": view(cloud, context.version, &*cloud.get(SERVER, server.id())?)})))
        }
        ("DELETE", []) if cloud.config.soft_delete && !matches!(server.text("status"), "BUILD" | "ERROR") => {
            cloud.store.patch(SERVER, server.id(), at_rest("SOFT_DELETED"));
            Ok(Reply::empty(204))
        }
        ("DELETE", []) => delete(cloud, &server),
        ("POST", ["action"]) if context.request.body.get("forceDelete").is_some() => {
            delete(cloud, &server).map(|_| Reply::empty(202))
        }
        ("POST", ["action"]) => action::act(cloud, context, &server),
        ("GET", ["os-instance-actions"]) => Ok(super::history::list(&server)),
        ("GET", ["ips"]) => Ok(Reply::ok(json!({"addresses": addresses(cloud, &server)}))),
        ("GET", ["os-security-groups"]) => Ok(Reply::ok(
            json!({"security_groups": groups(cloud, &server).iter().map(|group| public(group)).collect::<Vec<_>>()}),
        )),
        (_, ["metadata", key @ ..]) => metadata(cloud, context, &server, key.first().copied()),
        (_, ["tags", tag @ ..]) if context.version >= 26 => tags(cloud, context, &server, tag.first().copied()),
        (_, ["os-interface", port @ ..]) => attachment::interfaces(cloud, context, &server, port.first().copied()),
        (_, ["os-volume_attachments", volume @ ..]) => {
            attachment::volumes(cloud, context, &server, volume.first().copied())
        }
        _ => Err(Failure::no_route()),
    }
}

fn list(cloud: &Cloud, context: &Context, detailed: bool) -> Result {
    let (caller, request) = (context.caller, context.request);
    // Filters that are not the caller's to use are dropped without a word, as in Nova.
    let project = match request.param("all_tenants").filter(|_| caller.admin) {
        Some(_) => request.param("project_id").or(request.param("tenant_id")),
        None => Some(caller.project.as_str()),
    };
    let name = request.param("name").map(regex::Regex::new).transpose();
    let name = name.map_err(|_| Failure::invalid("Invalid input for query parameters name."))?;
    let knows_tags = context.version >= 26;
    let mut hints = vec![("tenant_id", Vec::from_iter(project))];
    hints.extend(request.param("tags").filter(|_| knows_tags).map(|tags| ("tags", tags.split(',').take(1).collect())));
    hints.extend(request.param("tags-any").filter(|_| knows_tags).map(|tags| ("tags", tags.split(',').collect())));
    let page = Listing::new(SERVER, hints).page(cloud, request, |server| {
        project.is_none_or(|project| server["tenant_id"] == project)
            && name.as_ref().is_none_or(|name| name.is_match(server.text("name")))
            && request.param("status").is_none_or(|status| server.text("status").eq_ignore_ascii_case(status))
            && (!knows_tags || matches_tags(server, request))
    })?;
    Ok(Reply::ok(page.linked(cloud, request, "servers", |server| match detailed {
        true => {
            let mut listed = view(cloud, context.version, server);
            // Nova looks for a list's faults in the wrong cell.
            listed.as_object_mut().and_then(|fields| fields.remove("fault"));
            listed
        }
        false => json!({"id": server["id"], "name": server["name"], "links": []}),
    })))
}

fn metadata(cloud: &mut Cloud, context: &Context, server: &Value, key: Option<&str>) -> Result {
    if (context.method(), key) == ("GET", None) {
        return Ok(Reply::ok(json!({"metadata": view(cloud, context.version, server)["metadata"]})));
    }
    let metadata = edited_metadata(server, context.request, key)?;
    require(server, "update metadata", "ACTIVE PAUSED SUSPENDED SHUTOFF")?;
    cloud.store.patch(SERVER, server.id(), json!({"metadata": metadata}));
    Ok(match (context.method(), key) {
        ("DELETE", _) => Reply::empty(204),
        (_, Some(_)) => Reply::ok(context.request.body.clone()),
        _ => Reply::ok(json!({"metadata": metadata})),
    })
}

fn tags(cloud: &mut Cloud, context: &Context, server: &Value, tag: Option<&str>) -> Result {
    let others = || server.items("tags").iter().filter(|known| known.as_str() != tag).cloned();
    let (status, tags): (_, Vec<_>) = match (context.method(), tag) {
        ("GET", None) => return Ok(Reply::ok(json!({"tags": server["tags"]}))),
        ("GET", Some(tag)) if server.items("tags").contains(&json!(tag)) => return Ok(Reply::empty(204)),
        ("PUT", None) => (200, context.request.body.list("tags")?.to_vec()),
        ("PUT", Some(tag)) => (201, others().chain([json!(tag)]).collect()),
        ("DELETE", None) => (204, Vec::new()),
        ("DELETE", Some(tag)) if server.items("tags").contains(&json!(tag)) => (204, others().collect()),
        _ => return Err(Failure::missing("Tag", tag.unwrap_or_default())),
    };
    if !among("ACTIVE PAUSED SUSPENDED SHUTOFF", server.text("status")) {
        require(server, "update tag", "")?;
    }
    check_tags(&tags)?;
    cloud.store.patch(SERVER, server.id(), json!({"tags": tags}));
    Ok(if status == 200 { Reply::ok(json!({"tags": tags})) } else { Reply::empty(status) })
}

fn delete(cloud: &mut Cloud, server: &Row) -> Result {
    if server.flag("locked") {
        require(server, "delete", "")?;
    }
    cloud.store.patch(SERVER, server.id(), json!({TASK: "deleting"}));
    let server = server.clone();
    cloud.later(cloud.config.delete_time, move |cloud| {
        for port in ports(cloud, &server) {
            network::release(cloud, &port);
        }
        for disk in cloud.store.find(VOLUME, "_server", server.id()) {
            volume::detach(cloud, disk.id());
            // Cinder refuses to delete a volume that has snapshots, and Nova only logs that.
            if disk.flag("_dies_with_server") && cloud.store.count(SNAPSHOT, "volume_id", disk.id()) == 0 {
                cloud.store.remove(VOLUME, disk.id());
            }
        }
        cloud.store.remove(SERVER, server.id());
    });
    Ok(Reply::empty(204))
}
