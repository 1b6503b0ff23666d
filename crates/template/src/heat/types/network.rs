//! Neutron's networks, subnets and ports.

use std::net::IpAddr;

use topology::{Expr, Kind, Resource, Topology};

use super::ResourceType;
use crate::expression::pick;
use crate::heat::declared::{Declared, borrowed};
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Fields, Property, flag, integer, list, map, missing, text};

pub(super) const NAME: Property = text("name").kept();
pub(super) const TAGS: Property = list("tags").kept();
pub(super) const ADMIN_STATE: Property = flag("admin_state_up").kept();
pub(super) const TENANT: Property = text("tenant_id").to("project_id");
pub(super) const VALUE_SPECS: Property = map("value_specs");
pub(super) const ZONE_HINTS: Property = list("availability_zone_hints").kept();
pub(super) const FIXED_IP: &[Property] =
    &[text("subnet").formerly("subnet_id").to("subnet_id"), text("ip_address").format("ip_addr").kept()];
const PORT_SECURITY: Property = flag("port_security_enabled").kept();
const DNS_DOMAIN: Property = text("dns_domain").format("dns_domain").kept();
const QOS: Property = text("qos_policy").to("qos_policy_id");
const IPV6_MODES: &[&str] = &["dhcpv6-stateful", "dhcpv6-stateless", "slaac"];
const MAC: Property = text("mac_address").format("mac_addr").kept();
const ADDRESS_PAIRS: Property =
    list("allowed_address_pairs").of(&[text("ip_address").required().format("ip_or_cidr").kept(), MAC]).kept();
const VNIC: Property = text("binding:vnic_type")
    .one_of(&["normal", "direct", "macvtap", "direct-physical", "baremetal", "virtio-forwarder", "smart-nic"])
    .kept();
const UPLINK: Property = flag("propagate_uplink_status");
const NO_FIXED_IPS: Property = flag("no_fixed_ips");

/// What a server can say of a port that it implies.
pub(super) const PORT_EXTRAS: &[Property] =
    &[VALUE_SPECS, ADMIN_STATE, MAC, ADDRESS_PAIRS, VNIC, PORT_SECURITY, QOS, UPLINK, NO_FIXED_IPS];

/// Properties that the kinds have no attribute for, and the request's fields that they are sent as.
const PASSED_ON: [(&str, &str); 2] =
    [("segment", "segment_id"), ("propagate_uplink_status", "propagate_uplink_status")];

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        lower: |declared| declared.add(declared.resource()).with("port_id", declared.properties.value("port")),
        ..ResourceType::new(
            "OS::Neutron::Trunk",
            Kind::Trunk,
            &[
                text("port").required().to("port_id"),
                list("sub_ports")
                    .of(&[
                        text("port").required().to("port_id"),
                        text("segmentation_type").required().one_of(&["vlan"]).kept(),
                        integer("segmentation_id").required().between(1, 4094).kept(),
                    ])
                    .kept(),
                NAME,
                text("description").kept(),
                ADMIN_STATE,
            ],
        )
    },
    ResourceType {
        reference: "cloud_id",
        ..ResourceType::new(
            "OS::Neutron::RBACPolicy",
            Kind::RbacPolicy,
            &[
                text("object_type").required().kept(),
                text("object_id").required().kept(),
                text("action").required().kept(),
                text("target_tenant").required().kept(),
                missing("tenant_id"),
            ],
        )
    },
    ResourceType {
        fields: &["rules"],
        ..ResourceType::new(
            "OS::Neutron::QoSPolicy",
            Kind::QosPolicy,
            &[NAME, text("description").kept(), flag("shared").kept(), TENANT],
        )
    },
    ResourceType::new(
        "OS::Neutron::SubnetPool",
        Kind::SubnetPool,
        &[
            NAME,
            list("prefixes").required().kept(),
            integer("default_prefixlen").at_least(0).kept(),
            integer("min_prefixlen").at_least(0).kept(),
            integer("max_prefixlen").at_least(0).kept(),
            integer("default_quota").at_least(0).kept(),
            flag("is_default").kept(),
            flag("shared").kept(),
            TENANT,
            TAGS,
            missing("address_scope"),
        ],
    ),
    ResourceType {
        fields: &[
            "status",
            "name",
            "subnets",
            "admin_state_up",
            "tenant_id",
            "port_security_enabled",
            "mtu",
            "qos_policy_id",
            "l2_adjacency",
        ],
        unavailable: &["segments"],
        lower: |declared| declared.add(resource(declared)),
        ..ResourceType::new(
            "OS::Neutron::Net",
            Kind::Network,
            &[
                NAME,
                VALUE_SPECS,
                ADMIN_STATE,
                TENANT,
                flag("shared").kept(),
                PORT_SECURITY,
                QOS,
                DNS_DOMAIN,
                ZONE_HINTS,
                TAGS,
                missing("dhcp_agent_ids"),
            ],
        )
    },
    ResourceType {
        fields: &["status", "subnets"],
        unavailable: &["segments"],
        ..ResourceType::new(
            "OS::Neutron::ProviderNet",
            Kind::Network,
            &[
                NAME,
                text("network_type")
                    .required()
                    .one_of(&["local", "vlan", "vxlan", "gre", "geneve", "flat"])
                    .to("provider:network_type"),
                text("physical_network").to("provider:physical_network"),
                text("segmentation_id").to("provider:segmentation_id"),
                flag("shared").or("true").kept(),
                flag("router_external").to("router:external"),
                ADMIN_STATE,
                PORT_SECURITY,
                TAGS,
                DNS_DOMAIN,
                ZONE_HINTS,
                TENANT,
            ],
        )
    },
    ResourceType {
        fields: &[
            "name",
            "network_id",
            "tenant_id",
            "allocation_pools",
            "gateway_ip",
            "host_routes",
            "ip_version",
            "cidr",
            "dns_nameservers",
            "enable_dhcp",
        ],
        lower: subnet,
        ..ResourceType::new(
            "OS::Neutron::Subnet",
            Kind::Subnet,
            &[
                text("network").formerly("network_id").required().to("network_id"),
                text("cidr").format("net_cidr").kept(),
                text("subnetpool").to("subnetpool_id"),
                integer("prefixlen").at_least(0).kept(),
                integer("ip_version").or("4").one_of(&["4", "6"]).kept(),
                list("dns_nameservers").kept(),
                text("gateway_ip"),
                flag("enable_dhcp").kept(),
                list("allocation_pools")
                    .of(&[
                        text("start").required().format("ip_addr").kept(),
                        text("end").required().format("ip_addr").kept(),
                    ])
                    .kept(),
                list("host_routes")
                    .of(&[
                        text("destination").required().format("net_cidr").kept(),
                        text("nexthop").required().format("ip_addr").kept(),
                    ])
                    .kept(),
                text("ipv6_ra_mode").one_of(IPV6_MODES).kept(),
                text("ipv6_address_mode").one_of(IPV6_MODES).kept(),
                text("segment"),
                NAME,
                VALUE_SPECS,
                TENANT,
                TAGS,
            ],
        )
    },
    ResourceType {
        fields: &[
            "admin_state_up",
            "device_id",
            "device_owner",
            "fixed_ips",
            "mac_address",
            "name",
            "network_id",
            "security_groups",
            "status",
            "tenant_id",
            "allowed_address_pairs",
            "port_security_enabled",
            "qos_policy_id",
            "dns_assignment",
            "propagate_uplink_status",
        ],
        lower: port,
        ..ResourceType::new(
            "OS::Neutron::Port",
            Kind::Port,
            &[
                text("network").formerly("network_id").required().to("network_id"),
                list("fixed_ips").of(FIXED_IP).kept(),
                list("security_groups").kept(),
                text("device_id").kept(),
                text("device_owner").kept(),
                text("dns_name").format("dns_name").kept(),
                text("replacement_policy").one_of(&["AUTO", "REPLACE_ALWAYS"]),
                NAME,
                TAGS,
                VALUE_SPECS,
                ADMIN_STATE,
                MAC,
                ADDRESS_PAIRS,
                VNIC,
                PORT_SECURITY,
                QOS,
                UPLINK,
                NO_FIXED_IPS,
            ],
        )
    },
];

/// The declaration's resource, with its `value_specs`.
pub(super) fn resource(declared: &Declared) -> Resource {
    with_extras(declared, &declared.properties, declared.resource())
}

/// Adds `value_specs` and its like. What the kind knows becomes an attribute, so that it is watched for drift.
pub(super) fn with_extras(declared: &Declared, fields: &Fields, mut resource: Resource) -> Resource {
    let specs = fields.get("value_specs").and_then(|specs| partial::entries(&specs));
    if specs.is_none() {
        declared.known(fields, "value_specs");
    }
    let mut extra: Vec<(String, Expr)> =
        PASSED_ON.iter().filter_map(|(name, sent)| Some(((*sent).to_owned(), fields.get(name)?))).collect();
    for (name, value) in specs.unwrap_or_default() {
        if name == "shared"
            || name == "tenant_id"
            || declared.of.kind == resource.kind && declared.of.properties.iter().any(|own| own.name == name)
        {
            declared.error(fields.place("value_specs"), format!("`{name}` is not allowed in `value_specs`"));
        } else if resource.kind.spec().attribute(&name).is_some() {
            resource.attributes.insert(name, value);
        } else {
            extra.push((name, value));
        }
    }
    if declared.is(fields, "no_fixed_ips", true) {
        resource = resource.with("fixed_ips", partial::list([]));
    }
    if extra.is_empty() { resource } else { resource.with("extra", partial::map(extra)) }
}

fn subnet(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    declared.exactly_one(properties, &["cidr", "subnetpool"]);
    declared.at_most_one(properties, &["cidr", "prefixlen"]);
    let modes = ["ipv6_ra_mode", "ipv6_address_mode"]
        .map(|name| properties.value(name).constant().filter(|mode| !mode.is_null()));
    if modes.iter().any(Option::is_some) && properties.value("ip_version").constant() == Some(4.into()) {
        declared.error(properties.place("ip_version"), "the IPv6 modes need `ip_version: 6`");
    } else if modes.iter().all(Option::is_some) && modes[0] != modes[1] {
        declared.error(properties.place("ipv6_ra_mode"), "`ipv6_ra_mode` and `ipv6_address_mode` must be equal");
    }
    let mut subnet = resource(declared);
    if !properties.has("allocation_pools") {
        subnet.attributes.remove("allocation_pools");
    }
    declared.add(match properties.given("gateway_ip").map(|given| (given, partial::text(given))) {
        Some((_, Some(text))) if (text.is_empty() || text == "~") && !properties.has("cidr") => {
            let why = "Neutron gives a gateway to every subnet that it takes from a pool";
            declared.warning(properties.place("gateway_ip"), format!("`gateway_ip` is ignored: {why}"));
            subnet
        }
        Some((_, Some(text))) if text.is_empty() || text == "~" => subnet.with("gateway_ip", ""),
        Some((_, Some(text))) if text == "auto" => subnet,
        Some((given, text)) => {
            if text.is_some_and(|text| text.parse::<IpAddr>().is_err()) {
                declared.error(
                    properties.place("gateway_ip"),
                    "`gateway_ip` must be an IP address, or null for no gateway",
                );
            }
            subnet.with("gateway_ip", given.clone())
        }
        None => subnet,
    })
}

fn port(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let mut port = declared.resource();
    if !properties.has("fixed_ips") {
        port.attributes.remove("fixed_ips");
    } else if declared.is(properties, "no_fixed_ips", true) {
        declared.at_most_one(properties, &["fixed_ips", "no_fixed_ips"]);
    }
    if declared.is(properties, "replacement_policy", "REPLACE_ALWAYS") {
        declared.warning(
            properties.place("replacement_policy"),
            "`REPLACE_ALWAYS` is ignored: a port is replaced only when a change needs it",
        );
    }
    let show = |part: &str| Expr::attribute(format!("{}/{part}", declared.path), "show");
    let subnets = (0..properties.records("fixed_ips").len().max(1)).map(|index| show(&format!("subnet{index}")));
    let exports = declared.add(with_extras(declared, properties, port));
    exports.with("subnets", partial::list(subnets)).with("network", show("network"))
}

/// The network or subnet that a port's `network` or `subnets` reads at this path. It joins the topology only if it is
/// read, since each costs a call to the cloud.
pub(in crate::heat) fn behind_port(topology: &Topology, path: &str) -> Option<Resource> {
    let (owner, part) = path.rsplit_once('/')?;
    let port = topology.resources.get(owner).filter(|it| it.kind == Kind::Port)?;
    let found = if part == "network" {
        borrowed(Kind::Network, Expr::attribute(owner, "network_id"))
    } else {
        let index: u64 = part.strip_prefix("subnet")?.parse().ok()?;
        let fixed = pick(Expr::attribute(owner, "fixed_ips"), &index.into())?;
        borrowed(Kind::Subnet, pick(fixed, &"subnet_id".into())?)
    };
    Some(Resource { origin: port.origin.clone(), cloud: port.cloud.clone(), ..found })
}
