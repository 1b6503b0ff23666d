//! Ports and volumes that come and go while a server runs.

use serde_json::{Value, json};

use super::server::{ports, require};
use super::{Context, boot};
use crate::api::{Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::network::{self, PORT};
use crate::volume::{self, VOLUME};

fn interface(port: &Value) -> Value {
    json!({
        "port_id": port["id"], "net_id": port["network_id"], "mac_addr": port["mac_address"],
        "fixed_ips": port["fixed_ips"], "port_state": port["status"],
    })
}

pub(super) fn interfaces(cloud: &mut Cloud, context: &Context, server: &Value, id: Option<&str>) -> Result {
    let attached = ports(cloud, server);
    let named = attached.iter().find(|port| Some(port.id()) == id).cloned();
    match (context.method(), id, named) {
        ("GET", None, _) => {
            // Nova promises no order, so a client must not find the one it expects.
            let listed: Vec<_> = attached.iter().rev().map(|port| interface(port)).collect();
            Ok(Reply::ok(json!({"interfaceAttachments": listed})))
        }
        ("GET", _, Some(port)) => Ok(Reply::ok(json!({"interfaceAttachment": interface(&port)}))),
        ("POST", None, _) => {
            let asked = context.request.object("interfaceAttachment")?;
            require(server, "attach_interface", "ACTIVE PAUSED SHUTOFF")?;
            let port = match asked.given("port_id") {
                Some(port) => boot::free_port(cloud, context.caller, port)?,
                None => {
                    let body = boot::new_port(
                        cloud,
                        context.caller,
                        asked.required("net_id")?,
                        asked["fixed_ips"][0].given("ip_address"),
                    )?;
                    network::create_for_server(cloud, server.text("tenant_id"), &body)?
                }
            };
            network::bind(cloud, port.id(), server.id());
            Ok(Reply::ok(json!({"interfaceAttachment": interface(&*cloud.get(PORT, port.id())?)})))
        }
        ("DELETE", _, Some(port)) => {
            require(server, "detach_interface", "ACTIVE PAUSED SHUTOFF")?;
            cloud.later(cloud.config.action_time, move |cloud| {
                if cloud.store.get(PORT, port.id()).is_some_and(|now| now["device_id"] == port["device_id"]) {
                    network::release(cloud, &port);
                }
            });
            Ok(Reply::empty(202))
        }
        _ => Err(Failure::new(404, "PortNotFound", format!("Port {} is not attached", id.unwrap_or_default()))),
    }
}

fn attachment(context: &Context, disk: &Value) -> Value {
    let mut shown =
        json!({"id": disk["id"], "volumeId": disk["id"], "serverId": disk["_server"], "device": disk["_device"]});
    if context.version >= 79 {
        shown["delete_on_termination"] = disk.flag("_dies_with_server").into();
    }
    shown
}

/// Changes whether a volume is deleted with its server. Nova allows that in any state, even on a locked server.
fn update_attachment(cloud: &mut Cloud, context: &Context, disk: &Value) -> Result {
    let asked = context.request.object("volumeAttachment")?;
    asked.only(&context.fields(&[(1, "volumeId"), (85, "id serverId device tag delete_on_termination")]))?;
    if asked.required("volumeId")? != disk.id() || context.version < 85 {
        context.caller.require_admin("os_compute_api:os-volumes-attachments:swap")?;
        return Err(Failure::invalid("The sandbox does not swap volumes."));
    }
    if let Some(flag) = asked.get("delete_on_termination") {
        cloud.store.patch(VOLUME, disk.id(), json!({"_dies_with_server": flag}));
    }
    Ok(Reply::empty(202))
}

pub(super) fn volumes(cloud: &mut Cloud, context: &Context, server: &Value, id: Option<&str>) -> Result {
    const STATUSES: &str = "ACTIVE PAUSED SHUTOFF VERIFY_RESIZE SHELVED_OFFLOADED";
    let attached = cloud.store.find(VOLUME, "_server", server.id());
    let named = attached.iter().find(|disk| Some(disk.id()) == id).cloned();
    match (context.method(), id, named) {
        ("GET", None, _) => Ok(Reply::ok(
            json!({"volumeAttachments": attached.iter().map(|disk| attachment(context, disk)).collect::<Vec<_>>()}),
        )),
        ("GET", _, Some(disk)) => Ok(Reply::ok(json!({"volumeAttachment": attachment(context, &disk)}))),
        ("PUT", _, Some(disk)) => update_attachment(cloud, context, &disk),
        ("POST", None, _) => {
            let asked = context.request.object("volumeAttachment")?;
            asked.only(&context.fields(&[(1, "volumeId device"), (49, "tag"), (79, "delete_on_termination")]))?;
            let disk = cloud.owned(context.caller, VOLUME, asked.required("volumeId")?)?;
            require(server, "attach_volume", STATUSES)?;
            volume::reserve(cloud, &disk, server.id(), false, asked.flag("delete_on_termination"))?;
            let reply = Reply::ok(json!({"volumeAttachment": attachment(context, &*cloud.get(VOLUME, disk.id())?)}));
            cloud.later(cloud.config.action_time, move |cloud| volume::attach(cloud, disk.id()));
            Ok(reply)
        }
        ("DELETE", _, Some(disk)) => {
            require(server, "detach_volume", STATUSES)?;
            if disk["_device"] == volume::ROOT_DEVICE {
                return Err(Failure::invalid("Cannot detach a root device volume"));
            }
            volume::require(&disk, "in-use")?;
            cloud.store.patch(VOLUME, disk.id(), json!({"status": "detaching"}));
            cloud.later(cloud.config.action_time, move |cloud| volume::detach(cloud, disk.id()));
            Ok(Reply::empty(202))
        }
        _ => Err(Failure::new(
            404,
            "VolumeNotFound",
            format!("Instance {} is not attached to volume {}", server.id(), id.unwrap_or_default()),
        )),
    }
}
