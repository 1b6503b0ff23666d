//! Routers, what attaches to them, and floating addresses.

use super::attribute::{ADMIN_STATE, DESCRIPTION, EXTRA, NAME, PROJECT, TAGS, reference};
use super::home::text;
use super::network::FIXED_IP;
use super::{Attribute as A, Claim, Collection, Home, Inline, Kind, Routing, Service, Shape, Spec, Target, Values};

const EXTERNAL: Shape = Shape::Reference(Target::ExternalNetwork);
const ROUTER_ID: A = A::fixed("router_id", reference(Kind::Router)).required();
const BINDING: &[&str] = &["port_id", "server_id"];

fn gateway_id(values: &Values) -> Option<String> {
    Some(format!("{}:{}", text(values, "router_id")?, text(values, "network_id")?))
}

fn interface_id(values: &Values) -> Option<String> {
    let end = if values.contains_key("port_id") { "port_id" } else { "subnet_id" };
    Some(format!("{}:{end}={}", text(values, "router_id")?, text(values, end)?))
}

fn route_id(values: &Values) -> Option<String> {
    Some(format!("{} {} via {}", text(values, "router_id")?, text(values, "destination")?, text(values, "nexthop")?))
}

fn association_id(values: &Values) -> Option<String> {
    let end = if values.contains_key("server_id") { "server_id" } else { "port_id" };
    Some(format!("{}:{end}={}", text(values, "floatingip_id")?, text(values, end)?))
}

pub(super) static ROUTER: Spec = Spec {
    held_by: &[Kind::RouterInterface, Kind::RouterGateway, Kind::Route],
    ..Spec::new(
        "router",
        Home::Collection(&Collection {
            quota: Some("routers"),
            ..Collection::new(Service::Network, "routers", "router", "routers")
        }),
        &[
            NAME,
            DESCRIPTION,
            PROJECT,
            ADMIN_STATE,
            TAGS,
            EXTRA,
            A::interrupts(
                "external_gateway_info",
                Shape::Record(&[
                    A::in_place("network_id", EXTERNAL).required(),
                    A::in_place("enable_snat", Shape::Flag),
                    A::in_place("external_fixed_ips", Shape::Set(&FIXED_IP)),
                ]),
            )
            .cleared_to("null"),
            A::fixed("ha", Shape::Flag),
            A::fixed("distributed", Shape::Flag),
            A::fixed("availability_zone_hints", Shape::Set(&Shape::Text)),
            // When true, routes and interfaces that the provision does not declare are removed.
            A::interrupts("exclusive", Shape::Flag),
        ],
    )
};

/// The gateway of a router that does not state one itself.
pub(super) static ROUTER_GATEWAY: Spec = Spec {
    routing: Routing::Provides,
    inline: Some(Inline { parent: "router_id", is_declared: |router, _| router.contains_key("external_gateway_info") }),
    claims: |values| Claim::on("gateway", values, &["router_id"]),
    ..Spec::new("router_gateway", Home::Relation(gateway_id), &[ROUTER_ID, A::fixed("network_id", EXTERNAL).required()])
};

/// Takes `subnet_id` (the router gets the subnet's gateway address) or `port_id`.
pub(super) static ROUTER_INTERFACE: Spec = Spec {
    routing: Routing::Provides,
    cascades_to: Some("port_id"),
    claims: |values| {
        ["subnet_id", "port_id"].iter().flat_map(|attribute| Claim::on("interface", values, &[attribute])).collect()
    },
    ..Spec::new(
        "router_interface",
        Home::Relation(interface_id),
        &[ROUTER_ID, A::fixed("subnet_id", reference(Kind::Subnet)), A::fixed("port_id", reference(Kind::Port))],
    )
};

pub(super) static ROUTE: Spec = Spec {
    routing: Routing::Needs,
    claims: |values| Claim::on("route", values, &["router_id", "destination", "nexthop"]),
    ..Spec::new(
        "route",
        Home::Relation(route_id),
        &[ROUTER_ID, A::fixed("destination", Shape::Cidr).required(), A::fixed("nexthop", Shape::Address).required()],
    )
};

/// Binds to `port_id`, or to the first port of `server_id`. Its address is the field `floating_ip_address`.
pub(super) static FLOATING_IP: Spec = Spec {
    assigned: &["floating_ip_address"],
    routing: Routing::Needs,
    binding: BINDING,
    held_by: &[Kind::FloatingIpAssociation, Kind::PortForward],
    claims: |values| {
        let attributes = ["floating_ip_address", "port_id", "server_id"];
        attributes.iter().flat_map(|attribute| Claim::on("floating", values, &[attribute])).collect()
    },
    ..Spec::new(
        "floating_ip",
        Home::Collection(&Collection {
            named_by: Some("floating_ip_address"),
            quota: Some("floatingIps"),
            ..Collection::new(Service::Network, "floatingips", "floatingip", "floatingips")
        }),
        &[
            DESCRIPTION,
            PROJECT,
            TAGS,
            EXTRA,
            A::fixed("floating_network_id", EXTERNAL).required(),
            A::fixed("subnet_id", reference(Kind::Subnet)).unreadable(),
            A::fixed("floating_ip_address", Shape::Address),
            A::interrupts("port_id", reference(Kind::Port)).cleared_to("null"),
            A::interrupts("server_id", reference(Kind::Server)).cleared_to("null"),
            A::interrupts("fixed_ip_address", Shape::Address),
            A::fixed("dns_name", Shape::Caseless).cleared_to("\"\""),
            A::fixed("dns_domain", Shape::Caseless).cleared_to("\"\""),
        ],
    )
};

/// Binds a floating address (given by id or by address) to `port_id`, or to the first port of `server_id`.
pub(super) static FLOATING_IP_ASSOCIATION: Spec = Spec {
    routing: Routing::Needs,
    inline: Some(Inline {
        parent: "floatingip_id",
        is_declared: |address, _| BINDING.iter().any(|name| address.contains_key(*name)),
    }),
    claims: |values| {
        let attributes = ["floatingip_id", "port_id", "server_id"];
        attributes.iter().flat_map(|attribute| Claim::on("floating", values, &[attribute])).collect()
    },
    ..Spec::new(
        "floating_ip_association",
        Home::Relation(association_id),
        &[
            A::fixed("floatingip_id", reference(Kind::FloatingIp)).required(),
            A::fixed("port_id", reference(Kind::Port)),
            A::fixed("server_id", reference(Kind::Server)),
            A::fixed("fixed_ip_address", Shape::Address),
        ],
    )
};

const FORWARD_KEY: &[&str] = &["floatingip_id", "protocol", "external_port"];

/// Passes one port of a floating address that is not bound on to a port of a fixed address. Only newer clouds give it
/// a description, so it is known by the port that it takes.
pub(super) static PORT_FORWARD: Spec = Spec {
    routing: Routing::Needs,
    claims: |values| {
        let inner = Claim::on("forwarded to", values, &["internal_port_id", "protocol", "internal_port"]);
        [Claim::on("forwarded", values, FORWARD_KEY), inner].concat()
    },
    ..Spec::new(
        "port_forward",
        Home::Collection(&Collection {
            key: FORWARD_KEY,
            marker: None,
            named_by: None,
            ..Collection::new(
                Service::Network,
                "floatingips/{floatingip_id}/port_forwardings",
                "port_forwarding",
                "port_forwardings",
            )
        }),
        &[
            A::fixed("floatingip_id", reference(Kind::FloatingIp)).required(),
            A::fixed("protocol", Shape::Caseless).required(),
            A::fixed("external_port", Shape::Integer).required(),
            A::fixed("internal_port_id", reference(Kind::Port)).required(),
            A::fixed("internal_ip_address", Shape::Address).required(),
            A::fixed("internal_port", Shape::Integer).required(),
        ],
    )
};
