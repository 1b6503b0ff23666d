//! The entities and their attributes.

use topology::kind::Shape;
use topology::kind::Shape::{Address, Cidr, Flag, Integer, Text};

macro_rules! entities {
    ($($entity:ident => $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub(super) enum Entity { $($entity,)* }

        impl Entity {
            pub const ALL: &[Entity] = &[$(Self::$entity,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$entity => $name,)* }
            }
        }
    };
}

entities! {
    Provider => "openstack::Provider",
    Project => "openstack::Project",
    User => "openstack::User",
    Role => "openstack::Role",
    Service => "openstack::Service",
    EndPoint => "openstack::EndPoint",
    Network => "openstack::Network",
    Subnet => "openstack::Subnet",
    Router => "openstack::Router",
    Route => "openstack::Route",
    RouterPort => "openstack::RouterPort",
    HostPort => "openstack::HostPort",
    FloatingIP => "openstack::FloatingIP",
    SecurityGroup => "openstack::SecurityGroup",
    IPrule => "openstack::IPrule",
    GroupRule => "openstack::GroupRule",
    VirtualMachine => "openstack::VirtualMachine",
    Host => "openstack::Host",
    Volume => "openstack::Volume",
    VolumeAttachment => "openstack::VolumeAttachment",
    ServerGroup => "openstack::ServerGroup",
    Key => "ssh::Key",
    Os => "std::OS",
}

/// A Host is a VirtualMachine with a port of its own, and stands wherever one can.
pub(super) const MACHINES: &[Entity] = &[Entity::VirtualMachine, Entity::Host];

/// An attribute that a template can set. The empty text counts as not set.
#[derive(Debug, Clone, Copy)]
pub(super) struct Property {
    pub name: &'static str,
    pub shape: Shape,
    /// As JSON. One without a default is required.
    pub default: Option<&'static str>,
}

const fn required(name: &'static str, shape: Shape) -> Property {
    Property { name, shape, default: None }
}

const fn or(name: &'static str, shape: Shape, default: &'static str) -> Property {
    Property { name, shape, default: Some(default) }
}

const fn optional(name: &'static str, shape: Shape) -> Property {
    or(name, shape, if matches!(shape, Text | Address) { "\"\"" } else { "null" })
}

const NAME: Property = required("name", Text);
const DESCRIPTION: Property = optional("description", Text);
const ENABLED: Property = or("enabled", Flag, "true");

const FLAGS: &[Property] = &[
    or("purged", Flag, "false"),
    or("purge_on_delete", Flag, "true"),
    or("managed", Flag, "true"),
    or("send_event", Flag, "false"),
];

const RULE: &[Property] = &[
    required("direction", Shape::OneOf(&["ingress", "egress"])),
    required("ip_protocol", Shape::OneOf(&["tcp", "udp", "icmp", "sctp", "all"])),
    or("port", Integer, "0"),
    or("port_min", Integer, "0"),
    or("port_max", Integer, "0"),
    optional("icmp_type", Integer),
    optional("icmp_code", Integer),
];

const MACHINE: &[Property] = &[
    NAME,
    required("flavor", Text),
    required("image", Text),
    optional("user_data", Text),
    optional("metadata", Shape::Map),
    or("config_drive", Flag, "false"),
    optional("availability_zone", Text),
    optional("remote_user", Text),
    or("remote_port", Integer, "22"),
    optional("role", Text),
];

const OWN: &[(Entity, &[Property])] = &[
    (
        Entity::Provider,
        &[
            NAME,
            optional("connection_url", Text),
            optional("username", Text),
            optional("password", Text),
            optional("tenant", Text),
            optional("token", Text),
            optional("admin_url", Text),
            or("auto_agent", Flag, "true"),
        ],
    ),
    (Entity::Project, &[NAME, ENABLED, DESCRIPTION]),
    (Entity::User, &[NAME, required("email", Text), ENABLED, optional("password", Text)]),
    (Entity::Role, &[required("role", Text)]),
    (Entity::Service, &[NAME, required("type", Text), required("description", Text)]),
    (
        Entity::EndPoint,
        &[
            required("region", Text),
            required("public_url", Text),
            required("internal_url", Text),
            required("admin_url", Text),
        ],
    ),
    (
        Entity::Network,
        &[
            NAME,
            or("external", Flag, "false"),
            or("shared", Flag, "false"),
            optional("physical_network", Text),
            optional("network_type", Text),
            or("segmentation_id", Integer, "0"),
        ],
    ),
    (
        Entity::Subnet,
        &[
            NAME,
            required("network_address", Cidr),
            required("dhcp", Flag),
            optional("allocation_start", Address),
            optional("allocation_end", Address),
            or("dns_servers", Shape::List(&Address), "[]"),
            optional("gateway_ip", Address),
            or("disable_gateway_ip", Flag, "false"),
        ],
    ),
    (
        Entity::Router,
        &[
            NAME,
            or("admin_state", Shape::OneOf(&["up", "down"]), "\"up\""),
            or("ha", Flag, "false"),
            or("distributed", Flag, "false"),
        ],
    ),
    (Entity::Route, &[required("destination", Cidr), required("nexthop", Address)]),
    (Entity::RouterPort, &[NAME, optional("address", Address)]),
    (
        Entity::HostPort,
        &[
            NAME,
            optional("address", Address),
            or("portsecurity", Flag, "true"),
            or("dhcp", Flag, "true"),
            or("port_index", Integer, "0"),
            or("retries", Integer, "20"),
            or("wait", Integer, "5"),
        ],
    ),
    (Entity::FloatingIP, &[optional("name", Text), optional("address", Address)]),
    (
        Entity::SecurityGroup,
        &[NAME, DESCRIPTION, or("manage_all", Flag, "true"), or("retries", Integer, "10"), or("wait", Integer, "5")],
    ),
    (Entity::IPrule, RULE),
    (Entity::IPrule, &[required("remote_prefix", Cidr)]),
    (Entity::GroupRule, RULE),
    (Entity::VirtualMachine, MACHINE),
    (Entity::Host, MACHINE),
    (Entity::Host, &[optional("ip", Address), or("remote_agent", Flag, "false")]),
    (
        Entity::Volume,
        &[
            NAME,
            required("size", Integer),
            DESCRIPTION,
            optional("volume_type", Text),
            optional("image", Text),
            optional("snapshot_id", Text),
            optional("availability_zone", Text),
        ],
    ),
    (Entity::VolumeAttachment, &[optional("device", Text)]),
    (
        Entity::ServerGroup,
        &[
            NAME,
            required("policy", Shape::OneOf(&["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"])),
        ],
    ),
    (Entity::Key, &[NAME, optional("public_key", Text)]),
    (Entity::Os, &[NAME, optional("version", Shape::Any)]),
];

impl Entity {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|entity| entity.name() == name)
    }

    pub fn properties(self) -> impl Iterator<Item = &'static Property> {
        let is_a_part = matches!(self, Self::Provider | Self::Os | Self::Route | Self::IPrule | Self::GroupRule);
        let own = OWN.iter().filter(move |(entity, _)| *entity == self).flat_map(|(_, properties)| *properties);
        own.chain(if is_a_part { &[] } else { FLAGS })
    }

    pub fn property(self, name: &str) -> Option<&'static Property> {
        self.properties().find(|property| property.name == name)
    }
}
