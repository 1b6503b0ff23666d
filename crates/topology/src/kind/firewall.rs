//! Security groups and their rules.

use serde_json::{Value, json};

use super::attribute::{DESCRIPTION, EXTRA, NAME, PROJECT, TAGS, reference};
use super::home::text;
use super::{Attribute as A, Claim, Collection, Home, Inline, Kind, Service, Shape, Spec, Values, items};

/// `ingress` when absent.
const DIRECTION: A = A::fixed("direction", Shape::OneOf(&["ingress", "egress"]));
/// That of `remote_ip_prefix`, or IPv4, when absent.
const ETHERTYPE: A = A::fixed("ethertype", Shape::OneOf(&["IPv4", "IPv6"]));
/// A name or a number; any protocol when absent.
const PROTOCOL: A = A::fixed("protocol", Shape::Text);
const PORT_MIN: A = A::fixed("port_range_min", Shape::Integer);
const PORT_MAX: A = A::fixed("port_range_max", Shape::Integer);
const REMOTE_PREFIX: A = A::fixed("remote_ip_prefix", Shape::Cidr);
const REMOTE_GROUP: A = A::fixed("remote_group_id", reference(Kind::SecurityGroup));

const RULE: Shape = Shape::Record(&[
    DIRECTION,
    ETHERTYPE,
    PROTOCOL,
    PORT_MIN,
    PORT_MAX,
    REMOTE_PREFIX,
    REMOTE_GROUP,
    // True: the remote is the group that holds the rule.
    A::fixed("remote_self", Shape::Flag),
    A::fixed("description", Shape::Text),
]);

pub(super) static SECURITY_GROUP: Spec = Spec::new(
    "security_group",
    Home::Collection(&Collection::new(Service::Network, "security-groups", "security_group", "security_groups")),
    &[
        NAME,
        DESCRIPTION,
        PROJECT,
        TAGS,
        EXTRA,
        A::in_place("stateful", Shape::Flag).cleared_to("true"),
        // A front end that wants the cloud's allow-all egress rules kept lists them here.
        A::in_place("rules", Shape::Set(&RULE)).cleared_to("[]"),
        // Which undeclared rules are removed: `all` when absent. Rules that are resources of their own always stay.
        A::in_place("prune", Shape::OneOf(&["all", "ipv4", "none"])).unreadable(),
    ],
);

pub(super) static SECURITY_GROUP_RULE: Spec = Spec {
    inline: Some(Inline { parent: "security_group_id", is_declared: is_among_rules }),
    claims: |values| {
        let group = values.get("security_group_id");
        group.iter().map(|group| Claim::new("rule", &json!([group, Rule::of(values, "").body()]))).collect()
    },
    ..Spec::new(
        "security_group_rule",
        Home::Collection(&Collection {
            update: None,
            named_by: None,
            quota: Some("securityGroupRules"),
            ..Collection::new(Service::Network, "security-group-rules", "security_group_rule", "security_group_rules")
        }),
        &[
            A::fixed("security_group_id", reference(Kind::SecurityGroup)).required(),
            DIRECTION,
            ETHERTYPE,
            PROTOCOL,
            PORT_MIN,
            PORT_MAX,
            REMOTE_PREFIX,
            REMOTE_GROUP,
            PROJECT,
            A::fixed("description", Shape::Text),
        ],
    )
};

fn is_among_rules(group: &Values, rule: &Values) -> bool {
    let meaning = |fields| Rule::of(fields, text(rule, "security_group_id").unwrap_or_default());
    items(group, "rules").iter().filter_map(Value::as_object).any(|declared| meaning(declared) == meaning(rule))
}

/// A rule in the one spelling under which Neutron judges two rules equal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    egress: bool,
    pub ipv6: bool,
    protocol: Option<String>,
    ports: (Option<i64>, Option<i64>),
    prefix: Option<String>,
    group: Option<String>,
    /// Only the cloud's own rules have one.
    address_group: Option<String>,
}

const PROTOCOL_NUMBERS: &[(&str, &str)] = &[
    ("1", "icmp"),
    ("2", "igmp"),
    ("4", "ipip"),
    ("6", "tcp"),
    ("8", "egp"),
    ("17", "udp"),
    ("33", "dccp"),
    ("41", "ipv6-encap"),
    ("43", "ipv6-route"),
    ("44", "ipv6-frag"),
    ("46", "rsvp"),
    ("47", "gre"),
    ("50", "esp"),
    ("51", "ah"),
    ("58", "ipv6-icmp"),
    ("59", "ipv6-nonxt"),
    ("60", "ipv6-opts"),
    ("89", "ospf"),
    ("112", "vrrp"),
    ("113", "pgm"),
    ("132", "sctp"),
    ("136", "udplite"),
];

impl Rule {
    /// Reads a declared rule, or one that Neutron reports, of the group `own_group`.
    pub fn of(fields: &Values, own_group: &str) -> Self {
        let text = |name: &str| fields.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let port = |name: &str| fields.get(name).and_then(Value::as_i64).filter(|port| *port >= 0);
        let prefix = text("remote_ip_prefix");
        let ipv6 = text("ethertype").map_or(prefix.is_some_and(|prefix| prefix.contains(':')), |kind| kind == "IPv6");
        let protocol = text("protocol").map(str::to_lowercase).and_then(|protocol| {
            let name = PROTOCOL_NUMBERS.iter().find(|(number, _)| *number == protocol).map_or(&*protocol, |(_, n)| n);
            match name {
                "all" | "any" | "-1" => None,
                "icmp" | "icmpv6" if ipv6 => Some("ipv6-icmp".to_owned()),
                name => Some(name.to_owned()),
            }
        });
        let is_icmp = protocol.as_deref().is_some_and(|protocol| protocol.contains("icmp"));
        let ports = match (port("port_range_min"), port("port_range_max")) {
            (Some(0 | 1), Some(65535)) if !is_icmp => (None, None),
            ports => ports,
        };
        let is_own = fields.get("remote_self").is_some_and(|flag| flag == true);
        Self {
            egress: text("direction") == Some("egress"),
            ipv6,
            protocol,
            ports,
            prefix: prefix.filter(|prefix| !prefix.ends_with("/0")).map(str::to_owned),
            group: if is_own { Some(own_group) } else { text("remote_group_id") }.map(str::to_owned),
            address_group: text("remote_address_group_id").map(str::to_owned),
        }
    }

    /// The fields that Neutron takes for it.
    pub fn body(&self) -> Values {
        let fields = [
            ("direction", json!(if self.egress { "egress" } else { "ingress" })),
            ("ethertype", json!(if self.ipv6 { "IPv6" } else { "IPv4" })),
            ("protocol", json!(self.protocol)),
            ("port_range_min", json!(self.ports.0)),
            ("port_range_max", json!(self.ports.1)),
            ("remote_ip_prefix", json!(self.prefix)),
            ("remote_group_id", json!(self.group)),
            ("remote_address_group_id", json!(self.address_group)),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
    }
}
