//! The kinds of each optional service, as first applied and as edited.

use serde_json::{Value, json};

use crate::provisioner::rig::edited;

/// The kinds of one service, with the least that they stand on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extra {
    Balancer,
    Dns,
    Containers,
    Shares,
    Images,
    Secrets,
    Alarms,
    Trunks,
    Qos,
    Groups,
}

pub fn network() -> Value {
    json!({
        "net": {"kind": "network", "name": "net"},
        "subnet": {"kind": "subnet", "name": "subnet", "network_id": "@net", "cidr": "10.1.0.0/24"},
    })
}

pub fn member(host: usize) -> Value {
    let address = format!("10.1.0.{}", 100 + host);
    json!({"kind": "pool_member", "pool_id": "@pool", "address": address, "protocol_port": 8080, "subnet_id": "@subnet"})
}

/// A balancer with a listener and an empty pool.
pub fn balancer() -> Value {
    let resources = json!({
        "balancer": {"kind": "load_balancer", "name": "balancer", "vip_subnet_id": "@subnet"},
        "listener": {"kind": "listener", "name": "listener", "loadbalancer_id": "@balancer", "protocol": "HTTP", "protocol_port": 80},
        "pool": {"kind": "pool", "name": "pool", "listener_id": "@listener", "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"},
    });
    edited(&network(), resources)
}

impl Extra {
    pub const ALL: [Self; 10] = {
        use Extra::*;
        [Balancer, Dns, Containers, Shares, Images, Secrets, Alarms, Trunks, Qos, Groups]
    };

    /// Who may make them all.
    pub fn user(self) -> &'static str {
        if matches!(self, Self::Qos | Self::Groups) { "admin" } else { "demo" }
    }

    /// What the paths of its service's calls start with on the sandbox.
    pub fn paths(self) -> &'static [&'static str] {
        match self {
            Self::Balancer => &["/load-balancer"],
            Self::Dns => &["/dns"],
            Self::Containers => &["/object-store"],
            Self::Shares => &["/share"],
            Self::Images => &["/image"],
            Self::Secrets => &["/key-manager"],
            Self::Alarms => &["/alarming"],
            Self::Trunks => &["/network/v2.0/trunks", "/network/v2.0/rbac"],
            Self::Qos => &["/network/v2.0/qos"],
            Self::Groups => &["/identity/v3/domains", "/identity/v3/groups"],
        }
    }

    pub fn resources(self, is_edited: bool) -> Value {
        if is_edited { edited(&self.first(), self.edits()) } else { self.first() }
    }

    fn first(self) -> Value {
        let port = |name| json!({"kind": "port", "name": name, "fixed_ips": [{"subnet_id": "@subnet"}]});
        match self {
            Self::Balancer => edited(
                &balancer(),
                json!({
                    "one": member(1),
                    "two": member(2),
                    "monitor": {"kind": "health_monitor", "name": "monitor", "pool_id": "@pool", "type": "HTTP", "delay": 5, "timeout": 3, "max_retries": 2},
                    "policy": {"kind": "l7_policy", "name": "policy", "listener_id": "@listener", "action": "REJECT"},
                    "rule": {"kind": "l7_rule", "l7policy_id": "@policy", "type": "PATH", "compare_type": "STARTS_WITH", "value": "/admin"},
                }),
            ),
            Self::Dns => json!({
                "zone": {"kind": "zone", "name": "shop.example.org.", "email": "dns@example.org"},
                "www": {"kind": "record_set", "zone_id": "@zone", "name": "www", "type": "A", "records": ["10.1.0.101"]},
                "api": {"kind": "record_set", "zone_id": "@zone", "name": "api.shop.example.org.", "type": "A", "records": ["10.1.0.102"], "ttl": 60},
            }),
            Self::Containers => json!({
                "assets": {"kind": "container", "name": "assets", "read": ".r:*", "metadata": {"tier": "hot"}},
                "logs": {"kind": "container", "name": "logs"},
            }),
            Self::Shares => edited(
                &network(),
                json!({
                    "files": {"kind": "share", "name": "files", "share_proto": "NFS", "size": 1, "access_rules": [access("10.1.0.0/24")]},
                    "reach": {"kind": "share_network", "name": "reach", "neutron_net_id": "@net", "neutron_subnet_id": "@subnet"},
                }),
            ),
            Self::Images => json!({
                "image": {"kind": "image", "name": "tiny", "location": "http://127.0.0.1/tiny.raw", "disk_format": "raw", "container_format": "bare", "properties": {"os_distro": "debian"}},
            }),
            Self::Secrets => json!({
                "password": {"kind": "secret", "name": "password", "payload": "first-secret", "payload_content_type": "text/plain"},
                "bundle": {"kind": "secret_container", "name": "bundle", "type": "generic", "secret_refs": [{"name": "password", "secret_ref": "@password.secret_ref"}]},
            }),
            Self::Alarms => json!({
                "alarm": {"kind": "alarm", "name": "busy", "type": "prometheus", "rule": {"query": "load", "threshold": 4}, "alarm_actions": ["log://"]},
            }),
            Self::Trunks => edited(
                &network(),
                json!({
                    "parent": port("parent"),
                    "child": port("child"),
                    "trunk": {"kind": "trunk", "name": "trunk", "port_id": "@parent", "sub_ports": [sub_port(100)]},
                    "access": {"kind": "rbac_policy", "object_type": "network", "object_id": "@net", "action": "access_as_shared", "target_tenant": "a-neighbour"},
                }),
            ),
            Self::Qos => json!({
                "slow": {"kind": "qos_policy", "name": "slow"},
                "net": {"kind": "network", "name": "net", "qos_policy_id": "@slow"},
            }),
            Self::Groups => json!({
                "domain": {"kind": "domain", "name": "partners"},
                "group": {"kind": "group", "name": "auditors", "domain_id": "@domain"},
                "user": {"kind": "user", "name": "guest", "domain_id": "@domain"},
                "membership": {"kind": "group_membership", "group_id": "@group", "user_id": "@user"},
                "grant": {"kind": "role_assignment", "group_id": "@group", "domain_id": "@domain", "role_id": "member"},
            }),
        }
    }

    fn edits(self) -> Value {
        match self {
            Self::Balancer => json!({
                "balancer": {"description": "edited"},
                "listener": {"connection_limit": 100},
                "pool": {"lb_algorithm": "LEAST_CONNECTIONS", "session_persistence": {"type": "SOURCE_IP"}},
                "one": {"weight": 5},
                "two": {"protocol_port": 8081},
                "monitor": {"type": "TCP"},
                "policy": {"action": "REDIRECT_TO_URL", "redirect_url": "https://example.org/"},
                "rule": {"value": "/private"},
            }),
            Self::Dns => json!({
                "zone": {"ttl": 600},
                "www": {"records": ["10.1.0.101", "10.1.0.103"]},
                "api": {"type": "CNAME", "records": ["www.shop.example.org."]},
            }),
            Self::Containers => {
                json!({"assets": {"read": "", "metadata": {"team": "web"}}, "logs": {"name": "journal"}})
            }
            Self::Shares => json!({
                "files": {"name": "shared", "size": 2, "metadata": {"team": "web"}, "access_rules": [access("10.2.0.0/24")]},
                "reach": {"name": "renamed"},
            }),
            Self::Images => json!({"image": {"name": "small", "min_ram": 64, "properties": {"os_version": "12"}}}),
            Self::Secrets => json!({"password": {"payload": "second-secret"}}),
            Self::Alarms => json!({"alarm": {"rule": {"query": "load", "threshold": 8}, "severity": "critical"}}),
            Self::Trunks => json!({
                "trunk": {"name": "renamed", "sub_ports": [sub_port(200)]},
                "access": {"target_tenant": "another-neighbour"},
            }),
            Self::Qos => json!({"slow": {"name": "slower"}, "net": {"qos_policy_id": null}}),
            Self::Groups => json!({"domain": {"description": "edited"}, "group": {"name": "reviewers"}}),
        }
    }

    /// What the edits amount to.
    pub fn changes(self) -> &'static [&'static str] {
        match self {
            Self::Balancer => &[
                "replace monitor: type !",
                "replace two: protocol_port !",
                "update balancer: description",
                "update listener: connection_limit",
                "update one: weight",
                "update policy: action redirect_url",
                "update pool: lb_algorithm session_persistence",
                "update rule: value",
            ],
            Self::Dns => &["replace api: type records !", "update www: records", "update zone: ttl"],
            Self::Containers => &["replace logs: name !!", "update assets: read metadata"],
            Self::Shares => &["update files: name size metadata access_rules", "update reach: name"],
            Self::Images => &["update image: name min_ram properties"],
            Self::Secrets => &["replace bundle: secret_refs !", "replace password: payload !!"],
            Self::Alarms => &["update alarm: rule severity"],
            Self::Trunks => &["replace access: target_tenant !", "update trunk: name sub_ports !"],
            Self::Qos => &["update net: qos_policy_id", "update slow: name"],
            Self::Groups => &["update domain: description", "update group: name"],
        }
    }
}

fn access(range: &str) -> Value {
    json!({"access_type": "ip", "access_to": range, "access_level": "rw"})
}

fn sub_port(tag: u32) -> Value {
    json!({"port_id": "@child", "segmentation_type": "vlan", "segmentation_id": tag})
}

/// The kinds that live in Runnel alone, but for those that wait for a guest.
pub fn local(is_edited: bool) -> Value {
    json!({
        "agent": {"kind": "agent"},
        "test": {"kind": "test_resource", "output": is_edited.to_string()},
        "grow": {"kind": "scaling_policy", "group": "web", "adjustment_type": "change_in_capacity", "adjustment": 1 + u8::from(is_edited)},
    })
}
