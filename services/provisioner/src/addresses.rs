//! A server's addresses, put together from our records: Nova's own list lags behind Neutron.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::json::Fields;
use crate::ledger::{Ledger, Record};

const TYPE: &str = "OS-EXT-IPS:type";
const MAC: &str = "OS-EXT-IPS-MAC:mac_addr";

/// Nova's entries, each with the name of its network.
fn reported(server: &Record) -> Vec<(&str, &Value)> {
    let networks = server.details.observed["addresses"].as_object().into_iter().flatten();
    networks.flat_map(|(name, entries)| entries.as_array().into_iter().flatten().map(move |e| (&**name, e))).collect()
}

/// Its fixed addresses, in the order of its ports.
pub fn fixed(ledger: &Ledger, server: &Record) -> Vec<String> {
    let declared = server.details.applied.texts("ports");
    let ports: Vec<_> = declared.iter().filter_map(|port| ledger.with_id(port)).collect();
    let of_ports = ports.iter().flat_map(|port| port.details.observed.items("fixed_ips"));
    let mut found: Vec<String> = of_ports.map(|fixed| fixed.text("ip_address").to_owned()).collect();
    if declared.is_empty() || ports.len() < declared.len() {
        for (_, entry) in reported(server).into_iter().filter(|(_, entry)| entry[TYPE] != "floating") {
            if !found.iter().any(|address| address == entry.text("addr")) {
                found.push(entry.text("addr").to_owned());
            }
        }
    }
    found
}

/// The floating addresses that the provision binds to it, each with the fixed address behind it.
fn bound(ledger: &Ledger, server: &Record) -> Vec<(String, String)> {
    let targets = server.details.applied.texts("ports").into_iter().chain([server.id()]);
    let pair = |object: &Value| (object.text("floating_ip_address").into(), object.text("fixed_ip_address").into());
    let mut found: Vec<(String, String)> = Vec::new();
    for binding in targets.flat_map(|target| ledger.bindings(target)).map(|record| pair(&record.details.observed)) {
        if !found.contains(&binding) {
            found.push(binding);
        }
    }
    found
}

/// Its first floating address.
pub fn floating(ledger: &Ledger, server: &Record) -> Option<String> {
    bound(ledger, server).into_iter().next().map(|(address, _)| address)
}

/// Nova's fixed entries, but with the addresses that a port has now where Nova still shows its earlier ones.
fn current<'a>(server: &'a Record, ports: &[Arc<Record>]) -> Vec<(&'a str, Value)> {
    let fixed = reported(server).into_iter().filter(|(_, entry)| entry[TYPE] != "floating");
    let mut entries: Vec<_> = fixed.map(|(name, entry)| (name, entry.clone())).collect();
    for port in ports.iter().map(|port| &port.details.observed) {
        let is_its = |(_, entry): &(&str, Value)| entry[MAC] == port["mac_address"];
        let held: Vec<_> = port.items("fixed_ips").iter().map(|fixed| fixed.text("ip_address")).collect();
        let shown: Vec<_> = entries.iter().filter(|it| is_its(it)).map(|(_, entry)| entry.text("addr")).collect();
        let is_stale = shown.len() != held.len() || shown.iter().any(|address| !held.contains(address));
        if let Some(first) = entries.iter().position(is_its).filter(|_| is_stale) {
            let name = entries[first].0;
            let entry = |address: &str| {
                let version = if address.contains(':') { 6 } else { 4 };
                (name, json!({"version": version, "addr": address, TYPE: "fixed", MAC: port["mac_address"]}))
            };
            entries.retain(|it| !is_its(it));
            entries.splice(first..first, held.into_iter().map(entry));
        }
    }
    entries
}

/// Heat's `addresses`: entries under each network's name, and under its id where that is known.
fn by_network(ledger: &Ledger, server: &Record) -> Map<String, Value> {
    let ports: Vec<_> = server.details.applied.texts("ports").iter().filter_map(|port| ledger.with_id(port)).collect();
    let floating = bound(ledger, server);
    let mut networks = Map::new();
    for (name, mut entry) in current(server, &ports) {
        let port = ports.iter().map(|port| &port.details.observed).find(|port| port["mac_address"] == entry[MAC]);
        // A server that names no network has the one port that Nova made for it.
        let by_nova = || match server.details.observed.items("ports") {
            [only] => only.clone(),
            _ => Value::Null,
        };
        entry["port"] = port.map_or_else(by_nova, |port| port["id"].clone());
        let mut entries = vec![entry.clone()];
        for (address, _) in floating.iter().filter(|(_, fixed)| fixed == entry.text("addr")) {
            entries
                .push(json!({"addr": address, "version": 4, TYPE: "floating", MAC: entry[MAC], "port": entry["port"]}));
        }
        for key in [Some(name), port.map(|port| port.text("network_id"))].into_iter().flatten() {
            if let Value::Array(all) = networks.entry(key).or_insert(json!([])) {
                all.extend(entries.iter().cloned());
            }
        }
    }
    networks
}

/// One of the fields that the server's definition lists as derived.
pub fn server_field(ledger: &Ledger, server: &Record, name: &str) -> Option<Value> {
    let first_fixed = || fixed(ledger, server).into_iter().next();
    let only_addresses = |entries: Value| entries.as_array().into_iter().flatten().map(|e| e["addr"].clone()).collect();
    Some(match name {
        "private_address" => json!(first_fixed()),
        "first_address" => json!(first_fixed().unwrap_or_default()),
        "public_address" => json!(floating(ledger, server).or_else(first_fixed)),
        "addresses" => by_network(ledger, server).into(),
        "networks" => {
            Value::Object(by_network(ledger, server).into_iter().map(|(key, all)| (key, only_addresses(all))).collect())
        }
        _ => return None,
    })
}
