//! Writes Runnel's plans and provisions as DRIP's documents.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;
use serde_json::{Map, Value, json};
use shared_models::{DeployParameter, PlanResponse, PlannedMachine, ProvisionResponse, ProvisionState};
use topology::software::{ClusterKind, Container};
use topology::{Expr, Kind, Topology};

use super::{Part, Plan};
use crate::credentials::OPENSTACK;
use crate::v1;

/// An entry of `topologies`.
fn entry(name: &str, domain: Option<&str>, tag: &str, copy_of: Option<&str>) -> Value {
    json!({
        "topology": name, "cloudProvider": domain.map(|_| OPENSTACK), "domain": domain, "status": "fresh", "tag": tag,
        "statusInfo": null, "copyOf": copy_of, "sshKeyPairId": null,
    })
}

fn subnets(topology: &Topology) -> Vec<Value> {
    let subnets = topology.resources.values().filter(|resource| resource.kind == Kind::Subnet);
    // Anything but a plain value may be sensitive.
    let ranges = subnets.filter_map(|subnet| match subnet.attributes.get("cidr")? {
        Expr::Value(cidr) => cidr.as_str()?.parse::<Ipv4Net>().ok(),
        _ => None,
    });
    let subnet = |(range, number): (Ipv4Net, u32)| json!({"name": format!("s{number}"), "subnet": range.network(), "netmask": range.netmask()});
    ranges.zip(1..).map(subnet).collect()
}

/// A machine in the spellings of both revisions.
fn component(machine: &PlannedMachine, is_master: bool, domain: &str, topology: &Topology, subnets: &[Value]) -> Value {
    let runs_here = |it: &&Container| it.replicas.iter().any(|host| host.machine.as_ref() == Some(&machine.name));
    let containers = Vec::from_iter(topology.software.containers.values().filter(runs_here));
    let images = Vec::from_iter(containers.iter().map(|container| container.image.as_str())).join(", ");
    let ports = containers.iter().flat_map(|container| &container.ports);
    let ports = BTreeSet::from_iter(ports.map(|port| format!("{}/{}", port.published, port.protocol)));
    let (port, later_port) = match subnets {
        [only] => (
            json!([{"name": "p1", "subnet_name": only["name"], "address": null}]),
            json!([{"name": "p1", "subnetName": only["name"], "address": null}]),
        ),
        _ => (json!([]), Value::Null),
    };
    let is_kubernetes = topology.software.cluster == Some(ClusterKind::Kubernetes);
    json!({
        "name": machine.name, "type": "Switch.nodes.Compute", "nodeType": machine.flavor, "OStype": machine.image,
        "domain": domain, "script": null, "installation": null,
        "clusterType": if is_kubernetes { "kubernetes" } else { "swarm" },
        "role": v1::role_name(is_master), "dockers": Some(images).filter(|images| !images.is_empty()),
        "ports": Some(ports).filter(|ports| !ports.is_empty()),
        "public_address": machine.name, "publicAddress": null, "ethernet_port": port, "ethernetPort": later_port,
    })
}

/// Writes what is known of a running machine into its component.
fn fill(component: &mut Value, machine: &DeployParameter, planned: &[PlannedMachine]) {
    let address = json!(machine.floating_address.as_ref().or(machine.address.as_ref()));
    (component["public_address"], component["publicAddress"]) = (address.clone(), address);
    (component["instanceId"], component["VMResourceID"]) = (json!(machine.server_id), json!(machine.server_id));
    if let Some(planned) = planned.iter().find(|planned| planned.name == machine.name) {
        (component["nodeType"], component["OStype"]) = (json!(planned.flavor), json!(planned.image));
    }
    for spelling in ["ethernet_port", "ethernetPort"] {
        if let Some([port]) = component.get_mut(spelling).and_then(Value::as_array_mut).map(Vec::as_mut_slice)
            && let [address] = &machine.fixed_addresses[..]
        {
            port["address"] = address.as_str().into();
        }
    }
}

impl Plan {
    /// One of Runnel's plans, on a cloud in the region `domain`. The first machine of each scalable group is a
    /// topology tagged `scaling`, each further one is a copy of that, and all other machines are one fixed topology.
    pub fn describe(plan: &PlanResponse, topology: &Topology, domain: &str) -> Self {
        let (machines, subnets) = (&plan.summary.machines, subnets(topology));
        let user = machines.iter().find_map(|machine| machine.user.as_deref());
        let masters = v1::masters(machines.iter().map(|machine| machine.role.as_deref()));
        let mut machines = Vec::from_iter(machines.iter().zip(masters));
        // So that `web-10` follows `web-9`.
        machines.sort_by_key(|(machine, is_master)| (!is_master, machine.name.len()));

        let mut groups = BTreeMap::<Option<&str>, Vec<Value>>::new();
        for (machine, is_master) in machines {
            let hosted = machine.components.iter().filter_map(|name| topology.workload.components.get(name));
            let mut nodes = hosted.map(|component| &component.node).chain([&machine.node]);
            let group = nodes.find(|node| plan.summary.groups.iter().any(|group| group.name == **node));
            groups
                .entry(group.map(String::as_str))
                .or_default()
                .push(component(machine, is_master, domain, topology, &subnets));
        }
        let part = |name: String, tag: &str, copy_of: Option<&str>, components: Vec<Value>| Part {
            entry: entry(&name, Some(domain), tag, copy_of),
            document: json!({"publicKeyPath": null, "userName": user, "subnets": subnets, "components": components}),
            name,
        };
        let mut parts = Vec::new();
        for (group, components) in groups {
            match group {
                None => parts.push(part(plan.name.clone(), "fixed", None, components)),
                Some(group) => parts.extend(components.into_iter().zip(1..).map(|(component, number)| match number {
                    1 => part(group.to_owned(), "scaling", None, vec![component]),
                    _ => part(format!("{group}-{number}"), "scaled", Some(group), vec![component]),
                })),
            }
        }
        let top = [("publicKeyPath", Value::Null), ("userName", json!(user)), ("connections", Value::Null)];
        Self { top: top.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(), parts }
    }

    /// The plan that machines which were only registered would have had.
    pub fn of_registered(provision: &ProvisionResponse) -> Self {
        let machines = &provision.deploy_parameters;
        let masters = v1::masters(machines.iter().map(|machine| machine.role.as_deref()));
        let component = |(machine, is_master): (&DeployParameter, bool)| json!({"name": machine.name, "type": "Switch.nodes.Compute", "role": v1::role_name(is_master)});
        let document = json!({"components": Vec::from_iter(machines.iter().zip(masters).map(component))});
        let part = Part { name: provision.name.clone(), entry: entry(&provision.name, None, "fixed", None), document };
        Self { top: Map::new(), parts: vec![part] }
    }

    /// The plan as it was provisioned: with addresses, the flavors and images that `planned` chose, and the copies
    /// that scaling has added.
    pub fn provisioned(mut self, provision: &ProvisionResponse, planned: &[PlannedMachine]) -> Self {
        let machines = BTreeMap::from_iter(provision.deploy_parameters.iter().map(|it| (it.name.as_str(), it)));
        let names = self.machine_names();
        let listed = BTreeSet::from_iter(names.iter().flatten());
        let mut parts = Vec::new();
        for (part, names) in self.parts.iter().zip(&names) {
            parts.push((part.clone(), names.clone()));
            for number in (2..).take_while(|_| part.is_tagged("scaling")) {
                let names = Vec::from_iter(names.iter().map(|name| format!("{name}-{number}")));
                if !names.iter().any(|name| machines.contains_key(name.as_str()) && !listed.contains(name)) {
                    break;
                }
                let mut copy = Part { name: format!("{}-{number}", part.name), ..part.clone() };
                for (key, value) in
                    [("topology", copy.name.as_str()), ("tag", "scaled"), ("copyOf", part.name.as_str())]
                {
                    copy.entry[key] = value.into();
                }
                parts.push((copy, names));
            }
        }
        for (part, names) in &mut parts {
            let components = part.document.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
            let mut is_whole = true;
            for (component, name) in components.zip(names.iter()) {
                match machines.get(name.as_str()) {
                    Some(machine) => fill(component, machine, planned),
                    None => is_whole = false,
                }
            }
            let status = match provision.state {
                ProvisionState::Ready if is_whole => "running",
                ProvisionState::Failed => "failed",
                _ => "fresh",
            };
            part.entry["status"] = status.into();
            if provision.cloud_id.is_some() {
                part.entry["cloudProvider"] = OPENSTACK.into();
            }
        }
        self.parts = parts.into_iter().map(|(part, _)| part).collect();
        self
    }
}
