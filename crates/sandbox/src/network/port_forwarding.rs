//! Forwarded ports, which are a collection under each floating address.

use serde_json::{Value, json};

use super::{FLOATING_IP, bad_request, floating_ip, revise};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

pub const PORT_FORWARDING: Kind = Kind::new("port_forwarding", "PortForwarding", &["_floating_ip", "internal_port_id"]);

const FIELDS: [&str; 5] = ["protocol", "external_port", "internal_port_id", "internal_ip_address", "internal_port"];

pub(super) fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, floating: &Value, path: &[&str]) -> Result {
    let own = cloud.store.find(PORT_FORWARDING, "_floating_ip", floating.id());
    match (request.method.as_str(), path) {
        ("GET", []) => Ok(Reply::ok(json!({"port_forwardings": Vec::from_iter(own.iter().map(|row| public(row)))}))),
        ("POST", []) => create(cloud, caller, floating, request.object("port_forwarding")?),
        ("DELETE", [id]) => {
            let row =
                own.iter().find(|row| row.id() == *id).ok_or_else(|| Failure::missing(PORT_FORWARDING.noun, id))?;
            remove(cloud, row);
            Ok(Reply::empty(204))
        }
        _ => Err(Failure::no_route()),
    }
}

fn create(cloud: &mut Cloud, caller: &Caller, floating: &Value, asked: &Value) -> Result {
    if let Some(name) = FIELDS.iter().find(|name| asked[**name].is_null()) {
        return Err(Failure::invalid(format!("Failed to parse request. Required attribute '{name}' not specified")));
    }
    if let Some((name, _)) = asked.entries().find(|(name, _)| !FIELDS.contains(&name.as_str())) {
        return Err(Failure::invalid(format!("Unrecognized attribute(s) '{name}'")));
    }
    if floating.given("port_id").is_some() {
        let message = format!("Floating IP {} is bound to a port.", floating.id());
        return Err(Failure::conflict("FloatingIPPortAlreadyAssociated", message));
    }
    let (port, address) = (asked.text("internal_port_id"), asked.given("internal_ip_address"));
    let way = floating_ip::binding(cloud, caller, floating, port, address).map_err(|it| bad_request(it.message))?;
    let is_same = |other: &Value, fields: &[&str]| fields.iter().all(|name| other[*name] == asked[*name]);
    let is_duplicate = |other: &Value| {
        other["_floating_ip"] == floating.id() && is_same(other, &["protocol", "external_port"])
            || is_same(other, &["protocol", "internal_port_id", "internal_ip_address", "internal_port"])
    };
    if cloud.store.all(PORT_FORWARDING).any(|other| is_duplicate(other)) {
        return Err(bad_request("A duplicate port forwarding entry with same attributes already exists."));
    }
    let mut row = json!({"id": cloud.new_id(), "_floating_ip": floating.id()});
    row.merge(asked);
    revise(cloud, FLOATING_IP, floating.id(), json!({"router_id": way["router_id"]}));
    Ok(Reply::new(201, json!({"port_forwarding": public(&cloud.store.put(PORT_FORWARDING, row))})))
}

/// A floating address leaves its router with its last forwarded port.
fn remove(cloud: &mut Cloud, row: &Value) {
    let floating = row.text("_floating_ip");
    cloud.store.remove(PORT_FORWARDING, row.id());
    if cloud.store.count(PORT_FORWARDING, "_floating_ip", floating) == 0 {
        revise(cloud, FLOATING_IP, floating, json!({"router_id": null}));
    }
}

/// Removes those that have this value in a field, as the deletion of their address or their port does.
pub(super) fn remove_all(cloud: &mut Cloud, field: &str, value: &str) {
    cloud.store.find(PORT_FORWARDING, field, value).iter().for_each(|row| remove(cloud, row));
}
