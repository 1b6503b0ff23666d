//! The networks of a plan: revision A's `subnets` and ports, and revision B's `connections` between two addresses.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde_json::{Value, json};
use shared_models::SiteSettings;

use super::{Part, Plan, list, name_of, text};
use crate::{Error, Result};

/// The address ranges that machines are on.
#[derive(Default)]
pub(super) struct Networks {
    /// Each range, with the part of it that gives addresses to the machines that state none.
    pools: BTreeMap<Ipv4Net, Option<(Ipv4Addr, Ipv4Addr)>>,
    /// Each machine's interfaces, in order.
    ports: BTreeMap<String, Vec<(Ipv4Net, Option<Ipv4Addr>)>>,
}

fn address(text: &str, place: &str) -> Result<Ipv4Addr> {
    text.trim().parse().map_err(|_| Error(format!("{place}: `{text}` is not an IPv4 address")))
}

/// The range around the address under `key`, by a `netmask` of either form: `24` or `255.255.255.0`.
fn range(map: &Value, key: &str, place: &str) -> Result<Ipv4Net> {
    let field = |key: &str| text(map, &[key]).ok_or_else(|| Error(format!("{place} has no `{key}`")));
    let (inside, mask) = (address(field(key)?, place)?, field("netmask")?);
    let range = match mask.parse() {
        Ok(length) => Ipv4Net::new(inside, length).ok(),
        Err(_) => mask.parse().ok().and_then(|mask| Ipv4Net::with_netmask(inside, mask).ok()),
    };
    range.ok_or_else(|| Error(format!("{place}: `{mask}` is not a netmask")))
}

impl Networks {
    /// Reads them from a plan whose machines have these names.
    pub fn of(plan: &Plan, names: &[Vec<String>]) -> Result<Self> {
        let (mut networks, top) = (Self::default(), plan.level_0());
        // Level 0 names a machine as `topology.component`.
        let mut machines = BTreeMap::new();
        for (part, names) in plan.parts.iter().zip(names) {
            for (component, name) in part.components().iter().zip(names) {
                machines.insert(format!("{}.{}", part.name, name_of(component)), (part, name));
                for port in list(component, &["ethernet_port", "ethernetPort"]) {
                    networks.add_port(part, name, port)?;
                }
            }
        }
        let inner = plan.parts.iter().map(|part| (format!("{}.", part.name), &part.document));
        for (prefix, document) in inner.chain([(String::new(), &top)]) {
            for connection in list(document, &["connections"]) {
                for side in ["source", "target"] {
                    let (end, place) =
                        (&connection[side], format!("the {side} of the connection `{}`", name_of(connection)));
                    let component = text(end, &["componentName", "component_name"]).unwrap_or_default();
                    let unknown = || Error(format!("{place} names `{component}`, which is not a component"));
                    let (part, name) = machines.get(&format!("{prefix}{component}")).ok_or_else(unknown)?;
                    networks.add_end(part, name, end, &place)?;
                }
            }
        }
        Ok(networks)
    }

    pub fn is_empty(&self) -> bool {
        self.ports.is_empty()
    }

    fn add_port(&mut self, part: &Part, machine: &str, port: &Value) -> Result<()> {
        let place = format!("the port `{}` of `{machine}`", name_of(port));
        let Some(name) = text(port, &["subnet_name", "subnetName"]) else {
            // The connection itself has the address.
            let connection = text(port, &["connectionName", "connection_name"]);
            return connection.map(drop).ok_or_else(|| Error(format!("{place} names no subnet and no connection")));
        };
        let subnet = list(&part.document, &["subnets"]).iter().find(|subnet| name_of(subnet) == name);
        let subnet =
            subnet.ok_or_else(|| Error(format!("{place} is on `{name}`, which is not among the `subnets`")))?;
        let range = range(subnet, "subnet", &format!("the subnet `{name}`"))?.trunc();
        let fixed = text(port, &["address"]).map(|text| address(text, &place)).transpose()?;
        if let Some(outside) = fixed.filter(|fixed| !range.contains(fixed)) {
            return Err(Error(format!("{place}: {outside} is not in {range}")));
        }
        self.add(part, machine, range, fixed);
        Ok(())
    }

    fn add_end(&mut self, part: &Part, machine: &str, end: &Value, place: &str) -> Result<()> {
        let range = range(end, "address", place)?;
        self.add(part, machine, range.trunc(), Some(range.addr()));
        if let Some(pool) = text(end, &["scalingPool"]) {
            let (first, last) = pool.split_once('-').unwrap_or((pool, pool));
            let (first, last) = (address(first, place)?, address(last, place)?);
            // A subnet has one pool here, so it spans all that the plan names.
            let known = self.pools.entry(range.trunc()).or_default();
            *known = Some(known.map_or((first, last), |(start, end)| (start.min(first), end.max(last))));
        }
        Ok(())
    }

    fn add(&mut self, part: &Part, machine: &str, range: Ipv4Net, fixed: Option<Ipv4Addr>) {
        // The copies of a machine cannot share its address.
        let port = (range, fixed.filter(|_| !part.is_tagged("scaling")));
        self.pools.entry(range).or_default();
        let ports = self.ports.entry(machine.to_owned()).or_default();
        ports.extend((!ports.contains(&port)).then_some(port));
    }

    /// The TOSCA nodes that make them, by name.
    pub fn nodes(&self, site: &SiteSettings) -> Vec<(String, Value)> {
        let name = |range: &Ipv4Net| format!("net-{}", range.to_string().replace(['.', '/'], "-"));
        let mut nodes = Vec::new();
        for (range, pool) in &self.pools {
            let mut properties = json!({"cidr": range.to_string()});
            if let Some((first, last)) = pool {
                (properties["start_ip"], properties["end_ip"]) = (json!(first), json!(last));
            }
            if !site.dns_servers.is_empty() {
                properties["dns_servers"] = json!(site.dns_servers);
            }
            nodes.push((name(range), json!({"type": "tosca.nodes.network.Network", "properties": properties})));
        }
        for (machine, ports) in &self.ports {
            for (order, (range, fixed)) in ports.iter().enumerate() {
                let mut port = json!({
                    "type": "tosca.nodes.network.Port",
                    "properties": {"order": order},
                    "requirements": [{"binding": machine}, {"link": name(range)}],
                });
                if let Some(fixed) = fixed {
                    port["properties"]["ip_address"] = json!(fixed);
                }
                nodes.push((format!("{machine}-eth{order}"), port));
            }
        }
        nodes
    }
}
