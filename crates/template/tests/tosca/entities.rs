//! The `openstack::` entities.

use serde_json::{Value, json};
use template::{Options, Severity, entity, read};
use topology::{Choice, Expr, FlavorNeed, ImageNeed, Kind, Need, Presence, Removal};

use crate::support::*;

#[test]
fn the_example_uses_every_entity_and_draws_no_warning() {
    let reading = valid(&gather(&repository().join("examples/entities.yaml")), &parameters(json!({"cloud": "lab"})));
    assert_reports(&reading, Severity::Warning, &[]);
    for name in entity::type_names() {
        assert!(reading.resources.iter().any(|resource| resource.type_name == name), "{name}");
    }
    let mut on_the_cloud = reading.topology.resources.values().filter(|resource| resource.kind != Kind::Value);
    assert!(on_the_cloud.all(|resource| resource.cloud.as_deref() == Some("lab")));
    let derived = json!({"grant": "example-team_example-ann_member", "endpoint": "example_example-api", "floating_name": "public_example-gate_eth0"});
    assert_eq!(Value::from(reading.known_outputs), derived);
}

#[test]
fn a_relation_means_the_same_from_either_end() {
    let with = |network: &str, subnet: &str, router: &str| {
        let mut topology = lowered(&format!(
            "
node_templates:
  net: {{type: openstack::Network, properties: {{name: n, {network}}}}}
  sub: {{type: openstack::Subnet, properties: {{name: s, network_address: 10.0.0.0/24, dhcp: yes}}, requirements: [{subnet}]}}
  router: {{type: openstack::Router, properties: {{name: r, {router}}}}}"
        ));
        topology.resources.values_mut().for_each(|resource| resource.origin = None);
        topology
    };
    let forward = with("", "{network: net}, {router: router}", "");
    assert_eq!(forward, with("subnets: [sub]", "", "subnets: [s]"));
    assert_eq!(attributes(&forward, "sub/interface"), json!({"router_id": "<router.id>", "subnet_id": "<sub.id>"}));
}

#[test]
fn ports_follow_their_index_and_carry_the_machines_groups() {
    let topology = lowered(
        "
node_templates:
  vm: {type: openstack::VirtualMachine, properties: {name: vm, flavor: f, image: i, security_groups: [web]}}
  z: {type: openstack::HostPort, properties: {name: z, vm: vm, subnet: zeta, portsecurity: false}}
  a: {type: openstack::HostPort, properties: {name: a, vm: vm, subnet: alpha, dhcp: false, address: 10.0.0.9}}
  second: {type: openstack::HostPort, properties: {name: s, vm: vm, subnet: omega, port_index: 2, retries: 3}}
  gone: {type: openstack::HostPort, properties: {name: g, vm: vm, subnet: omega, purged: true}}",
    );
    assert_eq!(attributes(&topology, "vm")["ports"], json!(["<second.id>", "<a.id>", "<z.id>"]));
    let pinned = json!({"name": "a", "security_groups": ["web"], "fixed_ips": [{"subnet_id": "alpha", "ip_address": "10.0.0.9"}]});
    assert_eq!(attributes(&topology, "a"), pinned);
    let open = attributes(&topology, "z");
    assert_eq!((&open["port_security_enabled"], &open["security_groups"]), (&json!(false), &json!([])));
    assert_eq!(topology.resources["second"].timeout_seconds, Some(15));
}

#[test]
fn flags_decide_presence_and_removal() {
    let topology = lowered(
        "
node_templates:
  theirs: {type: openstack::Network, properties: {name: public, managed: false, external: true}}
  old: {type: openstack::Router, properties: {name: old, purged: true}}
  way: {type: openstack::Route, properties: {router: old, destination: 10.9.0.0/16, nexthop: 10.0.0.9}}
  kept: {type: openstack::Project, properties: {name: kept, purge_on_delete: false}}",
    );
    let presences = ["theirs", "old", "way"].map(|path| topology.resources[path].presence);
    assert_eq!(presences, [Presence::Borrowed, Presence::Absent, Presence::Absent]);
    assert_eq!(attributes(&topology, "theirs"), json!({"name": "public"}));
    assert_eq!(topology.resources["kept"].removal, Removal::Retain);
}

#[test]
fn groups_can_admit_each_other_and_a_repeated_rule_is_dropped() {
    let topology = "
node_templates:
  a: {type: openstack::SecurityGroup, properties: {name: a, manage_all: false}}
  b: {type: openstack::SecurityGroup, properties: {name: b}}
  ab: {type: openstack::GroupRule, properties: {group: a, remote_group: b, direction: ingress, ip_protocol: all}}
  ba: {type: openstack::GroupRule, properties: {group: b, remote_group: a, direction: ingress, ip_protocol: udp, port: 53}}
  ping:
    type: openstack::IPrule
    properties: {group: a, direction: ingress, ip_protocol: icmp, icmp_type: 0, remote_prefix: 0.0.0.0/0}
  again: {copy: ping}";
    let reading = valid(&bundle(topology, ""), &Options::default());
    assert_reports(&reading, Severity::Warning, &["the same as `ping`"]);
    let rule =
        json!({"direction": "ingress", "protocol": "icmp", "port_range_min": 0, "remote_ip_prefix": "0.0.0.0/0"});
    assert_eq!(attributes(&reading.topology, "a"), json!({"name": "a", "prune": "none", "rules": [rule]}));
    let any = json!({"direction": "ingress", "remote_group_id": "<b.id>", "security_group_id": "<a.id>"});
    assert_eq!(attributes(&reading.topology, "ab"), any);
}

#[test]
fn choices_are_made_on_the_providers_cloud() {
    let topology = lowered(
        "
node_templates:
  there: {type: openstack::Provider, properties: {name: east, tenant: lab}}
  system: {type: std::OS, properties: {name: ubuntu, version: 20.10}}
  vm:
    type: openstack::Host
    properties: {name: vm, provider: there, flavor: {find_flavor: [there, 2, 4 GiB]}, image: {find_image: [there, system]}}",
    );
    let choice = |need| Expr::Choice(Box::new(Choice { need, cloud: Some("east".into()), chosen: None }));
    let server = &topology.resources["vm"].attributes;
    assert_eq!(
        server["flavor"],
        choice(Need::NearestFlavor(FlavorNeed { vcpus: 2, ram_mib: 4096, ..Default::default() }))
    );
    let system = ImageNeed { distribution: Some("ubuntu".into()), version: Some("20.10".into()), ..Default::default() };
    assert_eq!(server["image"], choice(Need::PublicImage(system)));
    assert_eq!(topology.clouds["east"].project.as_deref(), Some("lab"));
}

#[test]
fn mistakes_are_refused_and_a_password_is_not_repeated() {
    let topology = "
node_templates:
  p: {type: openstack::Provider, properties: {name: east, password: hunter2}}
  n: {type: openstack::Network, properties: {name: n, extrenal: true}}
  m: {type: openstack::Network, properties: {name: n}}
  s: {type: openstack::Subnet, properties: {name: s, dhcp: true, network: p}}
  r: {type: openstack::IPrule, properties: {group: g, direction: ingress, ip_protocol: all, port: 22, remote_prefix: 0.0.0.0/0}}";
    let reading = read(&bundle(topology, ""), &Options::default());
    let expected = [
        "`runnel cloud add`",
        "did you mean `external`?",
        "`m` has the same name as `n`",
        "needs `network_address`",
        "`network` takes an openstack::Network",
        "all protocols cannot have ports",
    ];
    assert_reports(&reading, Severity::Error, &expected);
    assert!(!format!("{reading:?}").contains("hunter2"));
}
