//! Networks, subnets and ports.

use super::attribute::{ADMIN_STATE, DESCRIPTION, EXTRA, NAME, PROJECT, TAGS, reference};
use super::{Attribute as A, Claim, Collection, Home, Kind, Service, Shape, Spec, Values, items};

const QOS: A = A::in_place("qos_policy_id", reference(Kind::QosPolicy)).cleared_to("null");

pub(super) static NETWORK: Spec = Spec {
    held_by: &[Kind::Subnet, Kind::Port, Kind::RouterGateway, Kind::FloatingIp],
    claims: |values| {
        let mut claims = Claim::on("segment", values, &["provider:network_type", "provider:segmentation_id"]);
        if values.get("provider:network_type").is_some_and(|kind| kind == "flat") {
            claims.extend(Claim::on("flat network", values, &["provider:physical_network"]));
        }
        claims
    },
    ..Spec::new(
        "network",
        Home::Collection(&Collection {
            bulk: true,
            quota: Some("networks"),
            ..Collection::new(Service::Network, "networks", "network", "networks")
        }),
        &[
            NAME,
            DESCRIPTION,
            PROJECT,
            ADMIN_STATE,
            TAGS,
            EXTRA,
            A::in_place("shared", Shape::Flag).cleared_to("false"),
            A::in_place("router:external", Shape::Flag).cleared_to("false"),
            A::in_place("port_security_enabled", Shape::Flag).cleared_to("true"),
            A::in_place("dns_domain", Shape::Caseless).cleared_to("\"\""),
            A::in_place("mtu", Shape::Integer),
            QOS,
            A::fixed("availability_zone_hints", Shape::Set(&Shape::Text)),
            A::fixed("provider:network_type", Shape::Text),
            A::fixed("provider:physical_network", Shape::Text),
            A::fixed("provider:segmentation_id", Shape::Integer),
        ],
    )
};

pub(super) static SUBNET_POOL: Spec = Spec {
    held_by: &[Kind::Subnet],
    ..Spec::new(
        "subnet_pool",
        Home::Collection(&Collection::new(Service::Network, "subnetpools", "subnetpool", "subnetpools")),
        &[
            NAME,
            DESCRIPTION,
            PROJECT,
            TAGS,
            // Neutron merges ranges that touch, so what it reports cannot be compared. It refuses to drop a range.
            A::in_place("prefixes", Shape::Set(&Shape::Cidr)).required().unreadable(),
            A::in_place("default_prefixlen", Shape::Integer),
            A::in_place("min_prefixlen", Shape::Integer),
            A::in_place("max_prefixlen", Shape::Integer),
            A::in_place("default_quota", Shape::Integer),
            A::in_place("is_default", Shape::Flag).cleared_to("false"),
            A::fixed("shared", Shape::Flag).cleared_to("false"),
        ],
    )
};

const POOL: Shape =
    Shape::Record(&[A::in_place("start", Shape::Address).required(), A::in_place("end", Shape::Address).required()]);
const HOST_ROUTE: Shape = Shape::Record(&[
    A::in_place("destination", Shape::Cidr).required(),
    A::in_place("nexthop", Shape::Address).required(),
]);
const IPV6_MODE: Shape = Shape::OneOf(&["dhcpv6-stateful", "dhcpv6-stateless", "slaac"]);

pub(super) static SUBNET: Spec = Spec {
    assigned: &["cidr"],
    deleted_with: Some("network_id"),
    held_by: &[Kind::Port, Kind::RouterInterface, Kind::LoadBalancer],
    claims: |values| {
        let range = values.get("cidr").and_then(|cidr| cidr.as_str()?.parse().ok());
        let on_network = Claim::on("addresses", values, &["network_id"]).into_iter();
        on_network.filter(|_| range.is_some()).map(|claim| Claim { range, ..claim }).collect()
    },
    ..Spec::new(
        "subnet",
        Home::Collection(&Collection {
            bulk: true,
            quota: Some("subnets"),
            ..Collection::new(Service::Network, "subnets", "subnet", "subnets")
        }),
        &[
            NAME,
            DESCRIPTION,
            PROJECT,
            TAGS,
            EXTRA,
            A::fixed("network_id", reference(Kind::Network)).required(),
            A::fixed("cidr", Shape::Cidr),
            // Follows from `cidr` when absent.
            A::fixed("ip_version", Shape::Integer),
            A::fixed("subnetpool_id", Shape::Text),
            A::fixed("prefixlen", Shape::Integer).unreadable(),
            A::fixed("ipv6_ra_mode", IPV6_MODE).cleared_to("null"),
            A::fixed("ipv6_address_mode", IPV6_MODE).cleared_to("null"),
            // The empty text means no gateway.
            A::interrupts("gateway_ip", Shape::Text),
            A::in_place("enable_dhcp", Shape::Flag).cleared_to("true"),
            A::in_place("dns_nameservers", Shape::List(&Shape::Address)).cleared_to("[]"),
            A::in_place("allocation_pools", Shape::Set(&POOL)),
            A::in_place("host_routes", Shape::Set(&HOST_ROUTE)).cleared_to("[]"),
        ],
    )
};

pub(super) const FIXED_IP: Shape =
    Shape::Record(&[A::in_place("subnet_id", reference(Kind::Subnet)), A::in_place("ip_address", Shape::Address)]);
const ADDRESS_PAIR: Shape =
    Shape::Record(&[A::in_place("ip_address", Shape::Text).required(), A::in_place("mac_address", Shape::Caseless)]);

pub(super) static PORT: Spec = Spec {
    assigned: &["fixed_ips"],
    held_by: &[Kind::RouterInterface, Kind::FloatingIpAssociation, Kind::PortForward, Kind::Trunk],
    claims: port_claims,
    ..Spec::new(
        "port",
        Home::Collection(&Collection {
            bulk: true,
            quota: Some("ports"),
            is_listed_by_name: true,
            ..Collection::new(Service::Network, "ports", "port", "ports")
        }),
        &[
            NAME,
            DESCRIPTION,
            PROJECT,
            ADMIN_STATE,
            TAGS,
            EXTRA,
            // That of the first subnet in `fixed_ips` when absent.
            A::fixed("network_id", reference(Kind::Network)),
            A::fixed("mac_address", Shape::Caseless),
            A::interrupts("fixed_ips", Shape::Set(&FIXED_IP)),
            // Absent: the project's default group. Empty: none.
            A::in_place("security_groups", Shape::Set(&reference(Kind::SecurityGroup))).cleared_to("[\"default\"]"),
            A::in_place("port_security_enabled", Shape::Flag).cleared_to("true"),
            A::in_place("allowed_address_pairs", Shape::Set(&ADDRESS_PAIR)).cleared_to("[]"),
            A::in_place("dns_name", Shape::Caseless).cleared_to("\"\""),
            QOS,
            A::interrupts("device_id", Shape::Text).cleared_to("\"\""),
            A::interrupts("device_owner", Shape::Text).cleared_to("\"\""),
            A::interrupts("binding:vnic_type", Shape::Text).cleared_to("\"normal\""),
        ],
    )
};

fn port_claims(values: &Values) -> Vec<Claim> {
    let addresses = items(values, "fixed_ips").iter().filter_map(|fixed| fixed.get("ip_address"));
    let mut claims: Vec<_> = addresses.map(|address| Claim::new("address", address)).collect();
    claims.extend(Claim::on("mac", values, &["mac_address"]));
    claims
}

const SUB_PORT: Shape = Shape::Record(&[
    A::fixed("port_id", reference(Kind::Port)).required(),
    A::fixed("segmentation_type", Shape::Text).required(),
    A::fixed("segmentation_id", Shape::Integer).required(),
]);

/// Carries the traffic of `sub_ports` through `port_id`, each under its own tag.
pub(super) static TRUNK: Spec = Spec {
    extension: Some("trunk"),
    claims: |values| {
        let ports = items(values, "sub_ports").iter().filter_map(|sub_port| sub_port.get("port_id"));
        ports.chain(values.get("port_id")).map(|port| Claim::new("trunked", port)).collect()
    },
    ..Spec::new(
        "trunk",
        Home::Collection(&Collection::new(Service::Network, "trunks", "trunk", "trunks")),
        &[
            NAME,
            DESCRIPTION,
            ADMIN_STATE,
            A::fixed("port_id", reference(Kind::Port)).required(),
            A::interrupts("sub_ports", Shape::Set(&SUB_PORT)).cleared_to("[]"),
        ],
    )
};

const RBAC_KEY: &[&str] = &["object_id", "action", "target_tenant"];

/// Lets another project use an object. It has no description, so it is known by what it allows.
pub(super) static RBAC_POLICY: Spec = Spec {
    extension: Some("rbac-policies"),
    claims: |values| Claim::on("access", values, RBAC_KEY),
    ..Spec::new(
        "rbac_policy",
        Home::Collection(&Collection {
            key: RBAC_KEY,
            marker: None,
            named_by: None,
            update: None,
            ..Collection::new(Service::Network, "rbac-policies", "rbac_policy", "rbac_policies")
        }),
        &[
            A::fixed("object_type", Shape::Text).required(),
            A::fixed("object_id", Shape::Text).required(),
            A::fixed("action", Shape::OneOf(&["access_as_shared", "access_as_external"])).required(),
            A::fixed("target_tenant", Shape::Text).required(),
        ],
    )
};

/// Only operators make these, by default. Others name one on a network or a port.
pub(super) static QOS_POLICY: Spec = Spec {
    extension: Some("qos"),
    ..Spec::new(
        "qos_policy",
        Home::Collection(&Collection::new(Service::Network, "qos/policies", "policy", "policies")),
        &[NAME, DESCRIPTION, PROJECT, A::in_place("shared", Shape::Flag).cleared_to("false")],
    )
};
