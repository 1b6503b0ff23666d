//! Security groups, as Neutron and EC2 write them.
//!
//! Heat drops a rule's source in two cases, which opens the rule to everyone. Here the source is always kept.

use indexmap::IndexMap;
use serde_json::json;
use topology::function::heat::{Function as F, Type};
use topology::{Expr, Kind};

use super::ResourceType;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Fields, Property, flag, integer, list, text, unimplemented};

const DIRECTION: Property = text("direction").or("\"ingress\"").one_of(&["ingress", "egress"]).kept();
const ETHERTYPE: Property = text("ethertype").or("\"IPv4\"").one_of(&["IPv4", "IPv6"]).kept();
const PORT_MIN: Property = integer("port_range_min").between(0, 65535).kept();
const PORT_MAX: Property = integer("port_range_max").between(0, 65535).kept();
const PROTOCOL_NAMES: &str = "ah dccp egp esp gre icmp icmpv6 igmp ipv6-encap ipv6-frag ipv6-icmp ipv6-nonxt ipv6-opts \
                              ipv6-route ospf pgm rsvp sctp tcp udp udplite vrrp";
const PROTOCOLS: &str = "a name such as tcp, udp or icmp, or a number up to 255";
const PROTOCOL: Property = text("protocol").which_is(PROTOCOLS, is_protocol).kept();
const PREFIX: Property = text("remote_ip_prefix").format("net_cidr").kept();
const DESCRIPTION: Property = text("description").kept();
const NEUTRON_RULE: &[Property] = &[
    DIRECTION,
    ETHERTYPE,
    PORT_MIN,
    PORT_MAX,
    PROTOCOL,
    PREFIX,
    DESCRIPTION,
    text("remote_mode").one_of(&["remote_ip_prefix", "remote_group_id"]),
    text("remote_group_id").kept(),
];
const EVERY_PROTOCOL: &str = "-1";
const EC2_RULE: &[Property] = &[
    text("IpProtocol")
        .which_is(PROTOCOLS, |text| text == EVERY_PROTOCOL || is_protocol(&text.to_lowercase()))
        .to("protocol"),
    text("FromPort"),
    text("ToPort"),
    text("CidrIp").to("remote_ip_prefix"),
    text("SourceSecurityGroupName").to("remote_group_id"),
    text("SourceSecurityGroupId").to("remote_group_id"),
    unimplemented("SourceSecurityGroupOwnerId"),
];

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        lower: neutron_group,
        ..ResourceType::new(
            "OS::Neutron::SecurityGroup",
            Kind::SecurityGroup,
            &[text("name").kept(), DESCRIPTION, flag("stateful").kept(), list("rules").of(NEUTRON_RULE)],
        )
    },
    ResourceType {
        lower: |declared| {
            declared.at_most_one(&declared.properties, &["remote_group", "remote_ip_prefix"]);
            check_ports(declared, &copied(&declared.properties), &declared.properties, "port_range_max");
            declared.add(declared.resource())
        },
        ..ResourceType::new(
            "OS::Neutron::SecurityGroupRule",
            Kind::SecurityGroupRule,
            &[
                text("security_group").required().to("security_group_id"),
                text("remote_group").to("remote_group_id"),
                PROTOCOL.or("\"tcp\""),
                DIRECTION,
                ETHERTYPE,
                PORT_MIN,
                PORT_MAX,
                PREFIX,
                DESCRIPTION,
            ],
        )
    },
    ResourceType {
        lower: ec2_group,
        ..ResourceType::new(
            "AWS::EC2::SecurityGroup",
            Kind::SecurityGroup,
            &[
                text("GroupDescription").required().to("description"),
                // A group of Neutron's serves on every network, that VPC's included.
                text("VpcId"),
                list("SecurityGroupIngress").of(EC2_RULE),
                list("SecurityGroupEgress").of(EC2_RULE),
            ],
        )
    },
];

type Rule = IndexMap<&'static str, Expr>;

fn is_protocol(text: &str) -> bool {
    text.parse::<u8>().is_ok() || PROTOCOL_NAMES.split(' ').any(|name| name == text)
}

fn copied(fields: &Fields) -> Rule {
    fields.copied().map(|(name, value, _)| (name, value)).collect()
}

/// Any egress rule takes the place of the two that let everything out.
fn add_group(declared: &Declared, rules: Vec<Rule>) -> Exports {
    let limits_egress =
        rules.iter().any(|rule| rule.get("direction").and_then(partial::text).as_deref() == Some("egress"));
    let open = ["IPv4", "IPv6"].into_iter().filter(|_| !limits_egress);
    let open = open.map(|ethertype| json!({"direction": "egress", "ethertype": ethertype}).into());
    declared.add(declared.resource().with("rules", partial::list(rules.into_iter().map(partial::map).chain(open))))
}

/// `last` is the name of the field that holds the last port.
fn check_ports(declared: &Declared, rule: &Rule, fields: &Fields, last: &str) {
    let [low, high] = ["port_range_min", "port_range_max"].map(|name| rule.get(name)?.constant()?.as_i64());
    // For ICMP, the two are a type and a code.
    let has_ports = rule
        .get("protocol")
        .and_then(partial::text)
        .is_some_and(|protocol| !protocol.to_lowercase().contains("icmp") && protocol != "1" && protocol != "58");
    if has_ports && low.zip(high).is_some_and(|(low, high)| low > high) {
        declared.error(fields.place(last), format!("`{last}` is below the first port"));
    }
}

fn neutron_rule(declared: &Declared, fields: &Fields) -> Rule {
    declared.known(fields, "direction");
    let mut rule = copied(fields);
    check_ports(declared, &rule, fields, "port_range_max");
    let ignore = |rule: &mut Rule, name: &str, reason: &str| {
        if rule.shift_remove(name).is_some() {
            declared.warning(fields.place(name), format!("`{name}` is ignored {reason}"));
        }
    };
    if declared.is(fields, "remote_mode", "remote_group_id") {
        ignore(&mut rule, "remote_ip_prefix", "under `remote_mode: remote_group_id`");
        if !fields.has("remote_group_id") {
            rule.insert("remote_self", true.into());
        }
    } else if fields.has("remote_ip_prefix") {
        let is_open = partial::text(&fields.value("remote_ip_prefix")).is_some_and(|prefix| prefix.ends_with("/0"));
        match is_open && fields.has("remote_group_id") {
            true => ignore(&mut rule, "remote_ip_prefix", "beside `remote_group_id`, since it would admit everyone"),
            false => ignore(&mut rule, "remote_group_id", "beside `remote_ip_prefix`"),
        }
    } else if fields.has("remote_group_id") {
        let message =
            "this rule admits only that group; without `remote_mode: remote_group_id`, Heat would admit everyone";
        declared.warning(fields.place("remote_group_id"), message);
    }
    rule
}

fn neutron_group(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    if partial::text(&properties.value("name")).as_deref() == Some("default") {
        declared.error(properties.place("name"), "the name `default` is reserved for the project's own group");
    }
    add_group(declared, properties.records("rules").iter().map(|rule| neutron_rule(declared, rule)).collect())
}

fn ec2_rule(declared: &Declared, fields: &Fields, direction: &str) -> Rule {
    let mut rule = copied(fields);
    rule.extend([("direction", direction.into()), ("ethertype", "IPv4".into())]);
    for (name, attribute) in [("FromPort", "port_range_min"), ("ToPort", "port_range_max")] {
        let Some(port) = fields.get(name) else { continue };
        let port = partial::call(F::Property(Type::Integer), vec![port]).ok();
        match (port.as_ref().and_then(|port| port.constant()?.as_i64()), port) {
            // EC2's way to say every port.
            (Some(-1), _) => {}
            (None | Some(0..=65535), Some(port)) => drop(rule.insert(attribute, port)),
            _ => declared.error(fields.place(name), format!("`{name}` must be a whole number from 0 to 65535, or -1")),
        }
    }
    check_ports(declared, &rule, fields, "ToPort");
    declared.at_most_one(fields, &["CidrIp", "SourceSecurityGroupId"]);
    declared.at_most_one(fields, &["CidrIp", "SourceSecurityGroupName"]);
    if fields.surely_has("SourceSecurityGroupId") && fields.has("SourceSecurityGroupName") {
        declared.warning(fields.place("SourceSecurityGroupName"), "the group's name is ignored beside its id");
    }
    rule
}

fn ec2_group(declared: &Declared) -> Exports {
    let sides = [("SecurityGroupIngress", "ingress"), ("SecurityGroupEgress", "egress")];
    let rules = sides.into_iter().flat_map(|(name, direction)| {
        declared.properties.records(name).iter().map(move |fields| ec2_rule(declared, fields, direction))
    });
    add_group(declared, rules.collect())
}
