//! Machines, networks and volumes.

use serde_json::json;
use template::{Options, Severity, read};
use topology::workload::{Endpoint, Group};
use topology::{Expr, FlavorNeed, ImageNeed, Need, Presence, Removal};

use crate::support::*;

#[test]
fn capabilities_become_needs_and_a_version_keeps_its_zero() {
    let topology = lowered(
        "
node_templates:
  web:
    type: Compute
    properties: {user: admin, role: master}
    capabilities:
      host: {properties: {num_cpus: 2, mem_size: 4096 MB, disk_size: 20 GiB}}
      os: {properties: {distribution: Ubuntu, version: 20.10}}
  db: {type: tosca.nodes.Compute, properties: {flavor: m1.small, image: debian-12}}",
    );
    let web = &topology.resources["web"].attributes;
    let flavor = FlavorNeed { vcpus: 2, ram_mib: 3907, disk_gib: 20, ..FlavorNeed::default() };
    let image =
        ImageNeed { distribution: Some("ubuntu".into()), version: Some("20.10".into()), ..ImageNeed::default() };
    assert_eq!(
        (&web["flavor"], &web["image"]),
        (&Expr::choose(Need::Flavor(flavor)), &Expr::choose(Need::Image(image)))
    );
    assert_eq!(attributes(&topology, "db"), json!({"flavor": "m1.small", "image": "debian-12"}));
    let machine = &topology.machines["web"];
    assert_eq!((machine.user.as_deref(), machine.role.as_deref()), (Some("admin"), Some("master")));
    assert_eq!(topology.workload.computes.len(), 2);
}

const SCALED: &str = "
node_templates:
  web:
    type: Compute
    capabilities: {scalable: {properties: {min_instances: 1, max_instances: 3, default_instances: 2}}}
    requirements: [{local_storage: {node: data, relationship: {properties: {device: /dev/vdb}}}}]
  data: {type: BlockStorage, properties: {size: 2 GB}}
policies:
  - keep: {type: runnel.policies.Deletion, targets: [data], properties: {policy: Retain}}
  - spread: {type: tosca.policies.Placement.Antilocate, targets: [web], properties: {strict: false}}
outputs:
  all: {value: {get_attribute: [web, private_addresses]}}
  second: {value: {get_attribute: [web, 1, public_address]}}";

#[test]
fn each_instance_has_its_own_volume() {
    let topology = lowered(SCALED);
    assert_eq!(topology.workload.groups["web"], Group { size: 2, min: 1, max: Some(3) });
    let attachment = json!({"server_id": "<web-2.id>", "volume_id": "<data-2.id>", "device": "/dev/vdb"});
    assert_eq!(attributes(&topology, "data-2/attachment"), attachment);
    assert_eq!(attributes(&topology, "data-2"), json!({"size": 2}));
    assert_eq!(topology.resources["data-2"].removal, Removal::Retain);
    assert_eq!(attributes(&topology, "spread/group"), json!({"policy": "soft-anti-affinity"}));
    assert_eq!(attributes(&topology, "web-2")["scheduler_hints"], json!({"group": "<spread/group.id>"}));
    assert_eq!(shown(&topology.outputs["all"].value), json!(["<web.private_address>", "<web-2.private_address>"]));
    assert_eq!(shown(&topology.outputs["second"].value), "<web-2.public_address>");
}

#[test]
fn scaling_adds_machines_within_the_bounds_and_renames_none() {
    let sized =
        |size| read(&bundle(SCALED, ""), &Options { sizes: [("web".into(), size)].into(), ..Options::default() });
    assert_eq!(sized(3).topology.machines.keys().collect::<Vec<_>>(), ["web", "web-2", "web-3"]);
    assert!(sized(4).diagnostics[0].message.contains("cannot have 4 instances: it takes 1 to 3"));
}

#[test]
fn ports_are_ordered_and_an_existing_network_is_borrowed() {
    let topology = lowered(
        "
node_templates:
  vm: {type: Compute}
  own: {type: tosca.nodes.network.Network, properties: {cidr: 10.1.0.0/24, start_ip: 10.1.0.5, end_ip: 10.1.0.9}}
  site: {type: Network, properties: {network_name: campus}}
  b: {type: Port, properties: {order: 1}, requirements: [{binding: vm}, {link: site}]}
  a: {type: Port, properties: {ip_address: 10.1.0.7}, requirements: [{binding: vm}, {link: own}]}",
    );
    assert_eq!(attributes(&topology, "vm")["ports"], json!(["<a.id>", "<b.id>"]));
    assert_eq!(
        attributes(&topology, "a")["fixed_ips"],
        json!([{"subnet_id": "<own/subnet.id>", "ip_address": "10.1.0.7"}])
    );
    assert_eq!(
        attributes(&topology, "own/subnet")["allocation_pools"],
        json!([{"start": "10.1.0.5", "end": "10.1.0.9"}])
    );
    assert_eq!(topology.resources["site"].presence, Presence::Borrowed);
    assert_eq!(topology.workload.computes["vm"].subnet.as_deref(), Some("own/subnet"));
}

#[test]
fn only_a_public_endpoint_is_opened_to_the_world() {
    let topology = lowered(
        "
node_templates:
  vm: {type: Compute, capabilities: {endpoint: {properties: {port: 9100, sources: [192.0.2.7]}}}}
  web:
    type: WebServer
    requirements: [{host: vm}]
    capabilities:
      data_endpoint: {properties: {protocol: https, network_name: PUBLIC}}
      admin_endpoint: {properties: {ports: {gossip: {protocol: udp, target_range: [7000, 7010]}}}}",
    );
    let endpoint = |protocol: &str, ports, sources: &[&str]| Endpoint {
        protocol: protocol.into(),
        ports: Some(ports),
        sources: sources.iter().map(ToString::to_string).collect(),
    };
    let expected = [
        endpoint("tcp", (9100, 9100), &["192.0.2.7/32"]),
        endpoint("tcp", (443, 443), &["0.0.0.0/0"]),
        endpoint("udp", (7000, 7010), &[]),
    ];
    assert_eq!(topology.workload.computes["vm"].endpoints, expected);
}

#[test]
fn site_settings_are_overridden_and_checked() {
    let site = |properties: &str| {
        let topology = format!(
            "node_templates: {{vm: {{type: Compute}}}}\npolicies: [{{site: {{type: runnel.policies.Site, properties: {properties}}}}}]"
        );
        read(&bundle(&topology, ""), &Options::default())
    };
    let reading = site("{floating_ips: one, jump_host: {address: gate, user: me, key_pair: k}}");
    let expected = json!({"floatingIps": "one", "jumpHost": {"address": "gate", "user": "me", "keyPair": "k"}});
    assert_eq!(json!(reading.topology.workload.site), expected);
    assert_reports(
        &site("{ssh_sources: [everyone]}"),
        Severity::Error,
        &["`ssh_sources` each item must be an address range"],
    );
}
