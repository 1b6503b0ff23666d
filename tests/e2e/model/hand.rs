//! What people do to the cloud behind Runnel's back.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use sandbox::{Item, Sandbox};
use serde_json::{Value, json};

use super::design::NETWORK;
use super::judge::describe;
use crate::harness::text;

/// A change says what it did, or nothing if there was nothing to do it to or the cloud refused.
type Change = fn(&Sandbox, &mut StdRng) -> Option<String>;

/// Each with its weight.
const CHANGES: &[(u32, Change)] = &[
    (3, |sandbox, random| {
        let server = pick(sandbox, random, "server", "ACTIVE")?;
        let volume = make_volume(sandbox, 1);
        attach(sandbox, &server.id, &volume);
        Some(format!("attaches a volume of their own ({volume}) to {}, to be deleted with it", describe(&server)))
    }),
    (3, |sandbox, random| {
        let volume = pick(sandbox, random, "volume", "in-use")?;
        let body = json!({"volumeAttachment": {"volumeId": volume.id, "delete_on_termination": true}});
        sandbox.call("demo", "PUT", &attachment(&volume), body).ok()?;
        Some(format!("sets {} to be deleted with its server", describe(&volume)))
    }),
    (1, |sandbox, random| {
        let volume = pick(sandbox, random, "volume", "in-use")?;
        sandbox.call("demo", "DELETE", &attachment(&volume), Value::Null).ok()?;
        Some(format!("detaches {}", describe(&volume)))
    }),
    (2, |sandbox, random| {
        let volume = sandbox.list("volume").into_iter().choose(random)?;
        let body = json!({"os-extend": {"new_size": volume.json["size"].as_u64()? + 1}});
        sandbox.call("demo", "POST", &format!("/volume/v3/volumes/{}/action", volume.id), body).ok()?;
        Some(format!("grows {} by 1 GiB", describe(&volume)))
    }),
    (1, |sandbox, random| {
        let volume = pick(sandbox, random, "volume", "available")?;
        sandbox.call("demo", "DELETE", &format!("/volume/v3/volumes/{}", volume.id), Value::Null).ok()?;
        Some(format!("deletes {}", describe(&volume)))
    }),
    (1, |sandbox, random| {
        let server = sandbox.list("server").into_iter().choose(random)?;
        sandbox.call("demo", "DELETE", &format!("/compute/v2.1/servers/{}", server.id), Value::Null).ok()?;
        Some(format!("deletes {}", describe(&server)))
    }),
    (3, |sandbox, random| {
        let server = pick(sandbox, random, "server", "ACTIVE")?;
        let actions = [json!({"os-stop": null}), json!({"shelve": null}), json!({"os-resetState": {"state": "error"}})];
        let action = actions.choose(random)?;
        act(sandbox, &server, action.clone()).then(|| format!("sends {action} to {}", describe(&server)))
    }),
];

/// Makes one random change, if any can be made.
pub fn change(sandbox: &Sandbox, random: &mut StdRng) -> Option<String> {
    (0..10).find_map(|_| CHANGES.choose_weighted(random, |(weight, _)| *weight).unwrap().1(sandbox, random))
}

fn pick(sandbox: &Sandbox, random: &mut StdRng, kind: &str, status: &str) -> Option<Item> {
    sandbox.list(kind).into_iter().filter(|item| item.json["status"] == status).choose(random)
}

fn attachment(volume: &Item) -> String {
    let server = text(&volume.json["attachments"][0], "server_id");
    format!("/compute/v2.1/servers/{server}/os-volume_attachments/{}", volume.id)
}

fn act(sandbox: &Sandbox, server: &Item, action: Value) -> bool {
    sandbox.call("admin", "POST", &format!("/compute/v2.1/servers/{}/action", server.id), action).is_ok()
}

fn make(sandbox: &Sandbox, service: &str, kind: &str, fields: Value) -> String {
    text(&sandbox.call("demo", "POST", &format!("/{service}/{kind}s"), json!({kind: fields})).unwrap()[kind], "id")
}

pub fn make_network(sandbox: &Sandbox) {
    let network = make(sandbox, "network/v2.0", "network", json!({"name": NETWORK}));
    make(sandbox, "network/v2.0", "subnet", json!({"network_id": network, "ip_version": 4, "cidr": "10.8.0.0/24"}));
}

pub fn make_volume(sandbox: &Sandbox, size: u64) -> String {
    make(sandbox, "volume/v3", "volume", json!({"name": "by-hand", "size": size}))
}

pub fn make_server(sandbox: &Sandbox) -> String {
    let images = sandbox.call("demo", "GET", "/image/v2/images?name=debian-12", Value::Null).unwrap();
    let server =
        json!({"name": "by-hand", "flavorRef": "2", "imageRef": images["images"][0]["id"], "networks": "none"});
    make(sandbox, "compute/v2.1", "server", server)
}

/// Attaches a volume so that Nova deletes it with the server.
pub fn attach(sandbox: &Sandbox, server: &str, volume: &str) {
    let body = json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": true}});
    sandbox.call("demo", "POST", &format!("/compute/v2.1/servers/{server}/os-volume_attachments"), body).unwrap();
}

/// Does what a refused destroy asks for where Nova takes no snapshot: wakes each server that is shelved or in ERROR.
pub fn wake_servers(sandbox: &Sandbox) {
    for server in sandbox.list("server").iter().filter(|server| server.json["fault"].is_null()) {
        match server.json["status"].as_str() {
            Some("ERROR") => act(sandbox, server, json!({"os-resetState": {"state": "active"}})),
            Some("SHELVED_OFFLOADED") => act(sandbox, server, json!({"unshelve": null})),
            _ => continue,
        };
    }
}

/// Clears what Runnel rightly refuses to: deletes each server that never booted, which after a recovery is assumed to
/// hold data, and detaches volumes from the servers that are no provision's.
pub fn clear_obstacles(sandbox: &Sandbox) {
    let call = |path: &str| sandbox.call("demo", "DELETE", path, Value::Null).is_ok();
    for server in sandbox.list("server") {
        if server.json["status"] == "ERROR" && !server.json["fault"].is_null() {
            call(&format!("/compute/v2.1/servers/{}", server.id));
        } else if server.json["metadata"]["runnel:marker"].is_null() {
            let is_on_it = |volume: &Item| volume.json["attachments"][0]["server_id"] == server.id;
            for volume in sandbox.list("volume").into_iter().filter(is_on_it) {
                call(&attachment(&volume));
            }
        }
    }
}
