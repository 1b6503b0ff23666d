//! A topology with every kind in it, and knobs that change it in every way that a kind can be changed.

use serde_json::{Value, json};

pub const KEYS: [&str; 2] = [
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAICfQBDKMJjcM9YbqLdjawfAnkbWw3tAh/Sd4LJXnZ0zj one",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDfQBDKMJjcM9YbqLdjawfAnkbWw3tAh/Sd4LJXnZ0zk two",
];

/// One edit, made or not.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Knob {
    /// Names, descriptions, tags and metadata: all in place.
    Labels,
    Rules,
    Flavor,
    VolumeSize,
    /// The second port and its floating address move from `db` to `web`.
    MovePort,
    NextHop,
    /// Another range that overlaps the old one, so all that stands on the subnet has to go first.
    Range,
    /// A rebuild.
    Image,
    /// A replacement of `db`, which keeps its port and its volume.
    UserData,
    Key,
    /// A security group is taken off a port and dropped.
    DropGroup,
    /// The router is declared under another path, so its attachments move to a new one.
    NewRouter,
    /// Keystone's objects are replaced.
    Identity,
}

impl Knob {
    pub const ALL: [Self; 13] = {
        use Knob::*;
        [
            Labels, Rules, Flavor, VolumeSize, MovePort, NextHop, Range, Image, UserData, Key, DropGroup, NewRouter,
            Identity,
        ]
    };
}

/// It needs an administrator.
pub fn everything(turned: &[Knob]) -> Value {
    let pick = |knob, plain: Value, edited: Value| if turned.contains(&knob) { edited } else { plain };
    let label = |name: &str| pick(Knob::Labels, name.into(), format!("{name}-renamed").into());
    let note = pick(Knob::Labels, json!("as made"), json!("as edited"));
    let router = pick(Knob::NewRouter, json!("router"), json!("new-router"));
    let router = router.as_str().unwrap();
    let router_id = format!("@{router}");
    let ssh =
        json!({"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "198.18.0.0/16"});
    let port = pick(Knob::Rules, json!(80), json!(443));
    let mut resources = json!({
        "project": {"kind": "project", "name": label("tenant"), "description": note},
        "user": {"kind": "user", "name": label("guest"), "email": "guest@example.org", "password": pick(Knob::Labels, json!("first-secret"), json!("second-secret"))},
        "role": {"kind": "role", "name": label("auditor")},
        "grant": {"kind": "role_assignment", "user_id": "@user", "project_id": "@project", "role_id": pick(Knob::Identity, json!("@role"), json!("member"))},
        "service": {"kind": "service", "name": label("billing"), "type": pick(Knob::Identity, json!("rating"), json!("metering"))},
        "endpoint": {"kind": "endpoint", "service_id": "@service", "interface": "public", "region": "RegionOne", "url": pick(Knob::Labels, json!("http://localhost:1/"), json!("http://localhost:2/"))},
        "net": {"kind": "network", "name": label("net"), "description": note, "tags": [label("tag")]},
        "subnet": {"kind": "subnet", "name": label("subnet"), "network_id": "@net", "cidr": pick(Knob::Range, json!("10.1.0.0/24"), json!("10.1.0.0/23")), "dns_nameservers": pick(Knob::Labels, json!(["10.1.0.53"]), Value::Null)},
        "gateway": {"kind": "router_gateway", "router_id": router_id, "network_id": "public"},
        "interface": {"kind": "router_interface", "router_id": router_id, "subnet_id": "@subnet"},
        "route": {"kind": "route", "router_id": router_id, "destination": "10.9.0.0/24", "nexthop": pick(Knob::NextHop, json!("10.1.0.200"), json!("10.1.0.201"))},
        "group": {"kind": "security_group", "name": label("group"), "rules": pick(Knob::Rules, json!([ssh, {"direction": "egress"}]), json!([ssh, {"remote_self": true}]))},
        "extra-group": pick(Knob::DropGroup, json!({"kind": "security_group", "name": "extra", "prune": "none"}), Value::Null),
        "rule": {"kind": "security_group_rule", "security_group_id": "@group", "protocol": "tcp", "port_range_min": port, "port_range_max": port},
    });
    let on_subnet = json!([{"subnet_id": "@subnet"}]);
    let compute = json!({
        router: {"kind": "router", "name": label(router)},
        "web-port": {"kind": "port", "name": label("web-port"), "fixed_ips": [{"subnet_id": "@subnet", "ip_address": "10.1.0.150"}], "security_groups": pick(Knob::DropGroup, json!(["@group", "@extra-group"]), json!(["@group"]))},
        "db-port": {"kind": "port", "name": "db-port", "fixed_ips": on_subnet, "security_groups": ["@group"]},
        "spare-port": {"kind": "port", "name": "spare-port", "fixed_ips": on_subnet, "port_security_enabled": false},
        "address": {"kind": "floating_ip", "description": note, "floating_network_id": "public", "port_id": "@web-port"},
        "loose-address": {"kind": "floating_ip", "description": "loose", "floating_network_id": "public"},
        "binding": {"kind": "floating_ip_association", "floatingip_id": "@loose-address", "port_id": pick(Knob::MovePort, json!("@db-port"), json!("@spare-port"))},
        "key": {"kind": "key_pair", "name": pick(Knob::Key, json!("key-one"), json!("key-two")), "public_key": pick(Knob::Key, KEYS[0].into(), KEYS[1].into())},
        "together": {"kind": "server_group", "name": "together", "policy": pick(Knob::Key, json!("affinity"), json!("soft-affinity"))},
        "web": {"kind": "server", "name": label("web"), "metadata": {"note": note}, "tags": [label("tag")], "flavor": pick(Knob::Flavor, json!("m1.small"), json!("m1.medium")), "image": pick(Knob::Image, json!("debian-12"), json!("ubuntu-24.04")), "ports": pick(Knob::MovePort, json!(["@web-port"]), json!(["@web-port", "@spare-port"]))},
        "db": {"kind": "server", "name": "db", "flavor": "m1.small", "image": "debian-12", "key_name": "@key", "scheduler_hints": {"group": "@together"}, "user_data": pick(Knob::UserData, json!("# one"), json!("# two")), "ports": pick(Knob::MovePort, json!(["@db-port", "@spare-port"]), json!(["@db-port"]))},
        "volume": {"kind": "volume", "name": label("volume"), "metadata": {"note": note}, "size": pick(Knob::VolumeSize, json!(1), json!(2))},
        "attachment": {"kind": "volume_attachment", "server_id": "@db", "volume_id": "@volume"},
        "secret": {"kind": "random_string", "length": 12, "salt": note},
        "value": {"kind": "value", "value": ["@secret.value", "@web.private_address"]},
        "handle": {"kind": "wait_handle"},
        "outputs": {"address": "@web.public_address", "secret": "@secret.value"},
    });
    resources.as_object_mut().unwrap().extend(compute.as_object().unwrap().clone());
    resources
}

/// What is added to [`everything`] for the kinds that need an address or a pool of their own.
pub fn forwarded_and_pooled(turned: &[Knob]) -> Value {
    let pick = |knob, plain: Value, edited: Value| if turned.contains(&knob) { edited } else { plain };
    let prefixes = pick(Knob::Labels, json!(["10.40.0.0/16"]), json!(["10.40.0.0/16", "10.41.0.0/16"]));
    json!({
        "pool": {"kind": "subnet_pool", "name": "pool", "prefixes": prefixes, "default_prefixlen": 24},
        "pooled": {"kind": "subnet", "name": "pooled", "network_id": "@pooled-net", "subnetpool_id": "@pool"},
        "pooled-net": {"kind": "network", "name": "pooled-net"},
        "door": {"kind": "floating_ip", "description": "door", "floating_network_id": "public"},
        "door-port": {"kind": "port", "name": "door-port", "fixed_ips": [{"subnet_id": "@subnet", "ip_address": "10.1.0.160"}]},
        "forward": {"kind": "port_forward", "floatingip_id": "@door", "protocol": "tcp", "external_port": 2222, "internal_port_id": "@door-port", "internal_ip_address": "10.1.0.160", "internal_port": pick(Knob::Rules, json!(22), json!(2022))},
    })
}

#[test]
fn the_crash_tests_have_every_kind_but_those_that_wait_for_a_guest() {
    use topology::Kind;

    use crate::services::parts::{Extra, local};

    let mut parts = vec![super::rig::edited(&everything(&[]), forwarded_and_pooled(&[])), local(false)];
    parts.extend(Extra::ALL.map(|extra| extra.resources(false)));
    let resources = parts.iter().flat_map(|part| super::rig::topology(part).resources.into_values());
    let present: Vec<_> = resources.map(|resource| resource.kind).collect();
    let missing = Vec::from_iter(Kind::ALL.iter().filter(|kind| !present.contains(kind)));
    assert_eq!(missing, [&Kind::WaitCondition, &Kind::SoftwareDeployment]);
}
