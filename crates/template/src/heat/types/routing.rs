//! Neutron's routers and floating addresses.

use topology::function::heat::Function as F;
use topology::{Expr, Kind};

use super::ResourceType;
use super::network::{self, ADMIN_STATE, FIXED_IP, NAME, TAGS, TENANT, VALUE_SPECS, ZONE_HINTS};
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Property, flag, integer, list, map, missing, text};

/// What the kinds take for "the cloud's only external network".
pub(super) const ONLY_EXTERNAL: &str = "";
const FIXED_ADDRESS: Property = text("fixed_ip_address").format("ip_addr").kept();

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        fields: &["status", "external_gateway_info", "name", "admin_state_up", "tenant_id"],
        lower: |declared| declared.add(network::resource(declared)),
        ..ResourceType::new(
            "OS::Neutron::Router",
            Kind::Router,
            &[
                map("external_gateway_info")
                    .of(&[
                        text("network").required().to("network_id"),
                        flag("enable_snat").kept(),
                        list("external_fixed_ips").of(FIXED_IP).kept(),
                    ])
                    .kept(),
                flag("distributed").kept(),
                flag("ha").kept(),
                NAME,
                VALUE_SPECS,
                ADMIN_STATE,
                ZONE_HINTS,
                TAGS,
                TENANT,
                missing("l3_agent_ids").formerly("l3_agent_id"),
            ],
        )
    },
    ResourceType {
        lower: router_interface,
        ..ResourceType::new(
            "OS::Neutron::RouterInterface",
            Kind::RouterInterface,
            &[
                text("router").formerly("router_id").required().to("router_id"),
                text("subnet").formerly("subnet_id").to("subnet_id"),
                text("port").formerly("port_id").to("port_id"),
            ],
        )
    },
    ResourceType {
        lower: |declared| {
            with_reference(declared, ["router_id", "network"].map(|name| declared.properties.value(name)), ":")
        },
        ..ResourceType::new(
            "OS::Neutron::RouterGateway",
            Kind::RouterGateway,
            &[text("router_id").required().kept(), text("network").formerly("network_id").required().to("network_id")],
        )
    },
    ResourceType::new(
        "OS::Neutron::ExtraRoute",
        Kind::Route,
        &[
            text("router_id").required().kept(),
            text("destination").required().kept(),
            text("nexthop").required().kept(),
        ],
    ),
    ResourceType {
        fields: &[
            "router_id",
            "tenant_id",
            "floating_network_id",
            "fixed_ip_address",
            "floating_ip_address",
            "port_id",
        ],
        lower: floating_ip,
        ..ResourceType::new(
            "OS::Neutron::FloatingIP",
            Kind::FloatingIp,
            &[
                text("floating_network").formerly("floating_network_id").required().to("floating_network_id"),
                text("floating_subnet").to("subnet_id"),
                text("floating_ip_address").format("ip_addr").kept(),
                text("port_id").kept(),
                text("dns_name").format("rel_dns_name").kept(),
                text("dns_domain").format("dns_domain").kept(),
                FIXED_ADDRESS,
                VALUE_SPECS,
            ],
        )
    },
    ResourceType::new(
        "OS::Neutron::FloatingIPAssociation",
        Kind::FloatingIpAssociation,
        &[text("floatingip_id").required().kept(), text("port_id").required().kept(), FIXED_ADDRESS],
    ),
    ResourceType::new(
        "OS::Neutron::FloatingIPPortForward",
        Kind::PortForward,
        &[
            text("floating_ip").required().to("floatingip_id"),
            text("protocol").required().one_of(&["tcp", "udp", "icmp", "icmp6", "sctp", "dccp"]).kept(),
            integer("external_port").required().between(1, 65535).kept(),
            text("internal_port").required().to("internal_port_id"),
            text("internal_ip_address").required().format("ip_addr").kept(),
            // Heat lets it be left out, and Neutron then refuses.
            integer("internal_port_number").required().between(1, 65535).to("internal_port"),
        ],
    ),
];

fn with_reference(declared: &Declared, parts: [Expr; 2], delimiter: &str) -> Exports {
    let reference = declared.call(F::Join, vec![delimiter.into(), partial::list(parts)], "");
    Exports { reference, ..declared.add(declared.resource()) }
}

fn router_interface(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    declared.exactly_one(properties, &["subnet", "port"]);
    let end = if properties.has("port") { "port" } else { "subnet" };
    with_reference(declared, ["router", end].map(|name| properties.value(name)), &format!(":{end}_id="))
}

fn floating_ip(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    if properties.surely_has("fixed_ip_address") && !properties.has("port_id") {
        declared.error(properties.place("fixed_ip_address"), "`fixed_ip_address` needs `port_id`");
    }
    declared.add(network::resource(declared))
}
