//! Security groups and their rules.

use serde_json::{Value, json};

use super::{ADDRESS_GROUP, Collection, Edit, PORT, address, revise, visible};
use crate::api::{Failure, Fields, Result, among};
use crate::cloud::Cloud;
use crate::store::Kind;

pub const SECURITY_GROUP: Kind =
    Kind::new("security_group", "SecurityGroup", &["tenant_id", "name", "description", "tags", "_default_of"]);
pub const RULE: Kind = Kind::new(
    "security_group_rule",
    "SecurityGroupRule",
    &["tenant_id", "description", "security_group_id", "remote_group_id", "remote_address_group_id", "_meaning"],
);

/// The protocols that Neutron knows by name.
const PROTOCOLS: &[(&str, u8)] = &[
    ("icmp", 1),
    ("igmp", 2),
    ("ipip", 4),
    ("tcp", 6),
    ("egp", 8),
    ("udp", 17),
    ("dccp", 33),
    ("ipv6-encap", 41),
    ("ipv6-route", 43),
    ("ipv6-frag", 44),
    ("rsvp", 46),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", 58),
    ("icmpv6", 58),
    ("ipv6-nonxt", 59),
    ("ipv6-opts", 60),
    ("ospf", 89),
    ("vrrp", 112),
    ("pgm", 113),
    ("sctp", 132),
    ("udplite", 136),
];

pub(super) const GROUPS: Collection = Collection {
    kind: SECURITY_GROUP,
    singular: "security_group",
    defaults: || json!({"name": "", "stateful": true, "shared": false}),
    mutable: "name stateful",
    fixed: "",
    privileged: "",
    complete: complete_group,
    dismantle: dismantle_group,
};

pub(super) const RULES: Collection = Collection {
    kind: RULE,
    singular: "security_group_rule",
    defaults: || {
        json!({
            "security_group_id": "", "direction": "", "ethertype": "IPv4", "protocol": null, "port_range_min": null,
            "port_range_max": null, "remote_ip_prefix": null, "remote_group_id": null, "remote_address_group_id": null,
        })
    },
    mutable: "",
    fixed: "security_group_id direction ethertype protocol port_range_min port_range_max remote_ip_prefix remote_group_id \
        remote_address_group_id",
    privileged: "",
    complete: complete_rule,
    dismantle: |cloud, rule| {
        revise(cloud, SECURITY_GROUP, rule.text("security_group_id"), json!({}));
        Ok(())
    },
};

/// The id of the project's `default` group, which is made on first need.
pub fn default_group(cloud: &mut Cloud, project: &str) -> String {
    if let Some(group) = cloud.store.having(SECURITY_GROUP, "_default_of", project).next() {
        return group.id().into();
    }
    let mut group = GROUPS.blank(cloud, project);
    group.merge(&json!({"name": "default", "description": "Default security group", "_default_of": project}));
    add_stock_rules(cloud, &group, &json!({"direction": "egress"}));
    add_stock_rules(cloud, &group, &json!({"direction": "ingress", "remote_group_id": group.id()}));
    cloud.store.put(SECURITY_GROUP, group).id().into()
}

fn add_stock_rules(cloud: &mut Cloud, group: &Value, fields: &Value) {
    for ethertype in ["IPv4", "IPv6"] {
        let mut rule = RULES.blank(cloud, group.text("tenant_id"));
        rule.merge(&json!({"security_group_id": group.id(), "ethertype": ethertype, "description": null}));
        rule.merge(fields);
        rule["_meaning"] = meaning(&rule, None);
        cloud.store.put(RULE, rule);
    }
}

fn complete_group(cloud: &mut Cloud, edit: &Edit, group: &mut Value) -> Result<()> {
    if edit.asked.text("name").eq_ignore_ascii_case("default") {
        return Err(Failure::conflict("SecurityGroupDefaultAlreadyExists", "Default security group already exists."));
    }
    match edit.old {
        None => {
            default_group(cloud, group.text("tenant_id"));
            cloud.reserve(group.text("tenant_id"), "security_group_rule", 2)?;
            add_stock_rules(cloud, group, &json!({"direction": "egress"}));
        }
        Some(old) if old["name"] == "default" && edit.sets("name") => {
            return Err(Failure::conflict(
                "SecurityGroupCannotUpdateDefault",
                "Updating default security group not allowed.",
            ));
        }
        Some(old) if old["stateful"] != group["stateful"] => check_unused(cloud, old)?,
        Some(_) => {}
    }
    Ok(())
}

fn check_unused(cloud: &Cloud, group: &Value) -> Result<()> {
    match cloud.store.count(PORT, "security_groups", group.id()) {
        0 => Ok(()),
        _ => Err(Failure::conflict("SecurityGroupInUse", format!("Security Group {} in use.", group.id()))),
    }
}

fn dismantle_group(cloud: &mut Cloud, group: &Value) -> Result<()> {
    check_unused(cloud, group)?;
    cloud.store.remove_all(RULE, "security_group_id", group.id());
    // Rules of other groups that name this one go silently.
    cloud.store.remove_all(RULE, "remote_group_id", group.id());
    Ok(())
}

/// Equal for two rules exactly when Neutron calls one a duplicate of the other.
fn meaning(rule: &Value, protocol: Option<u8>) -> Value {
    let prefix = rule.given("remote_ip_prefix").filter(|prefix| !among("0.0.0.0/0 ::/0", prefix));
    let fields = ["security_group_id", "direction", "ethertype", "port_range_min", "port_range_max", "remote_group_id"];
    json!(json!([fields.map(|field| &rule[field]), protocol, prefix, rule["remote_address_group_id"]]).to_string())
}

fn refuse<T>(kind: &str, message: impl Into<String>) -> Result<T> {
    Err(Failure::new(400, format!("SecurityGroup{kind}"), message))
}

fn complete_rule(cloud: &mut Cloud, edit: &Edit, rule: &mut Value) -> Result<()> {
    if !among("ingress egress", rule.required("direction")?) || !among("IPv4 IPv6", rule.text("ethertype")) {
        return Err(Failure::invalid("Invalid input for direction or ethertype."));
    }
    let group = visible(cloud, edit.caller, SECURITY_GROUP, rule.required("security_group_id")?)?;
    let ipv6 = rule["ethertype"] == "IPv6";
    let sources = ["remote_ip_prefix", "remote_group_id", "remote_address_group_id"];
    if sources.iter().filter_map(|field| rule.given(field)).count() > 1 {
        return refuse("MultipleRemoteEntites", format!("Only one of {} may be provided.", sources.join(" or ")));
    }
    for (field, kind) in [("remote_group_id", SECURITY_GROUP), ("remote_address_group_id", ADDRESS_GROUP)] {
        if let Some(remote) = rule.given(field) {
            visible(cloud, edit.caller, kind, remote)?;
        }
    }
    if let Some(prefix) = rule.given("remote_ip_prefix") {
        let range = address::parse(prefix).map(Into::into).or_else(|_| address::parse_range(prefix))?;
        if range.addr().is_ipv6() != ipv6 {
            return refuse(
                "RuleParameterConflict",
                format!("Conflicting value ethertype {} for CIDR {range}", rule.text("ethertype")),
            );
        }
        rule["remote_ip_prefix"] = json!(range);
    }
    let protocol = settle_protocol(rule, ipv6)?;
    settle_ports(rule, protocol)?;
    rule["_meaning"] = meaning(rule, protocol);
    if let Some(twin) = cloud.store.having(RULE, "_meaning", rule.text("_meaning")).next() {
        return Err(Failure::conflict(
            "SecurityGroupRuleExists",
            format!("Security group rule already exists. Rule id is {}.", twin.id()),
        ));
    }
    revise(cloud, SECURITY_GROUP, group.id(), json!({}));
    Ok(())
}

/// Writes the protocol as Neutron stores it, and returns its number.
fn settle_protocol(rule: &mut Value, ipv6: bool) -> Result<Option<u8>> {
    let mut name = match &rule["protocol"] {
        Value::Null => return Ok(None),
        Value::String(name) => name.to_lowercase(),
        other => other.to_string(),
    };
    if ipv6 && among("icmp icmpv6", &name) {
        name = "ipv6-icmp".into();
    }
    let number = name.parse().ok().or(PROTOCOLS.iter().find(|(known, _)| *known == name).map(|(_, number)| *number));
    match number {
        None => return refuse("RuleInvalidProtocol", format!("Security group rule protocol {name} not supported.")),
        Some(41 | 43 | 44 | 58 | 59 | 60) if !ipv6 => {
            return refuse("EthertypeConflictWithProtocol", format!("Invalid ethertype IPv4 for protocol {name}."));
        }
        Some(_) => rule["protocol"] = json!(name),
    }
    Ok(number)
}

fn settle_ports(rule: &mut Value, protocol: Option<u8>) -> Result<()> {
    let [min, max] = ["port_range_min", "port_range_max"].map(|field| match rule.number(field) {
        None if rule[field].is_null() => Ok(None),
        Some(port @ 0..=65535) => Ok(Some(port)),
        _ => refuse("InvalidPortValue", format!("Invalid value for port {}", rule[field])),
    });
    let (min, max) = match (protocol, min?, max?) {
        (_, None, None) | (Some(6 | 17 | 33 | 132 | 136), Some(1), Some(65535)) => (None, None),
        (None, ..) => return refuse("ProtocolRequiredWithPorts", "Must also specify protocol if port range is given."),
        (Some(1 | 58), None, _) => return refuse("MissingIcmpType", "ICMP code is provided but ICMP type is missing."),
        (Some(1 | 58), kind, code) if kind.max(code) > Some(255) => {
            return refuse("InvalidIcmpValue", "ICMP type and code are 0 to 255.");
        }
        (Some(1 | 58), kind, code) => (kind, code),
        (Some(6 | 17 | 33 | 132 | 136), min, max) => match (min, max) {
            (Some(0), _) | (_, Some(0)) => return refuse("InvalidPortValue", "Invalid value for port 0"),
            (Some(low), Some(high)) if low <= high => (min, max),
            _ => return refuse("InvalidPortRange", "For TCP/UDP protocols, port_range_min must be <= port_range_max"),
        },
        (Some(other), ..) => {
            return refuse("InvalidProtocolForPort", format!("Ports cannot be specified for protocol {other}."));
        }
    };
    rule.merge(&json!({"port_range_min": min, "port_range_max": max}));
    Ok(())
}
