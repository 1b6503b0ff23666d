//! The relations between entities. Each is stored at its forward end, whichever end states it.

use super::schema::Entity::{self, *};
use super::schema::MACHINES;

/// How many entities the forward end names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Count {
    One,
    AtMostOne,
    Any,
}

#[derive(Debug)]
pub(super) struct Relation {
    pub from: &'static [Entity],
    pub name: &'static str,
    pub count: Count,
    pub to: &'static [Entity],
    /// What the other end calls it; empty for a one-way relation.
    pub back: &'static str,
}

const fn relation(
    from: &'static [Entity],
    name: &'static str,
    count: Count,
    to: &'static [Entity],
    back: &'static str,
) -> Relation {
    Relation { from, name, count, to, back }
}

/// Without one, an entity is on the cloud of what it relates to, or else on the provision's own.
const fn provider(from: &'static [Entity], back: &'static str) -> Relation {
    relation(from, "provider", Count::AtMostOne, &[Provider], back)
}

/// Without one, an entity is in the project that its cloud logs in to.
const fn project(from: &'static [Entity], back: &'static str) -> Relation {
    relation(from, "project", Count::AtMostOne, &[Project], back)
}

pub(super) const RELATIONS: &[Relation] = &[
    provider(&[Project], "projects"),
    provider(&[User], "users"),
    provider(&[Role], "roles"),
    provider(&[Service], "services"),
    provider(&[EndPoint], "endpoints"),
    provider(&[Network], "networks"),
    provider(&[Subnet], "subnets"),
    provider(&[Router], "routers"),
    provider(&[RouterPort, HostPort], "ports"),
    provider(&[SecurityGroup], "security_groups"),
    provider(&[FloatingIP], "floating_ips"),
    provider(MACHINES, "virtual_machines"),
    provider(&[Volume, VolumeAttachment, ServerGroup, Key], ""),
    project(&[Network], "networks"),
    project(&[Subnet], "subnets"),
    project(&[Router], "routers"),
    project(&[RouterPort, HostPort], "ports"),
    project(&[SecurityGroup], "security_groups"),
    project(&[FloatingIP], "floating_ips"),
    project(MACHINES, ""),
    relation(&[Role], "project", Count::One, &[Project], "roles"),
    relation(&[Role], "user", Count::One, &[User], "roles"),
    relation(&[EndPoint], "service", Count::One, &[Service], "endpoint"),
    relation(&[Subnet], "network", Count::One, &[Network], "subnets"),
    relation(&[Subnet], "router", Count::AtMostOne, &[Router], "subnets"),
    relation(&[Router], "ext_gateway", Count::AtMostOne, &[Network], "routers"),
    relation(&[Route], "router", Count::One, &[Router], "routes"),
    relation(&[RouterPort], "router", Count::One, &[Router], "ports"),
    relation(&[RouterPort], "subnet", Count::One, &[Subnet], "routers"),
    relation(&[HostPort], "subnet", Count::One, &[Subnet], "host_ports"),
    relation(&[HostPort], "vm", Count::One, MACHINES, "ports"),
    relation(&[FloatingIP], "external_network", Count::One, &[Network], "floating_ips"),
    relation(&[FloatingIP], "port", Count::One, &[HostPort, Host], "floating_ips"),
    relation(&[IPrule, GroupRule], "group", Count::One, &[SecurityGroup], "rules"),
    relation(&[GroupRule], "remote_group", Count::One, &[SecurityGroup], "remote_group_rules"),
    relation(MACHINES, "security_groups", Count::Any, &[SecurityGroup], "virtual_machines"),
    relation(MACHINES, "key_pair", Count::AtMostOne, &[Key], ""),
    relation(MACHINES, "server_group", Count::AtMostOne, &[ServerGroup], "virtual_machines"),
    relation(&[VirtualMachine], "eth0_port", Count::AtMostOne, &[HostPort], ""),
    relation(&[Host], "subnet", Count::AtMostOne, &[Subnet], ""),
    relation(&[Host], "os", Count::AtMostOne, &[Os], ""),
    relation(&[VolumeAttachment], "volume", Count::One, &[Volume], "attachments"),
    relation(&[VolumeAttachment], "vm", Count::One, MACHINES, "attachments"),
    relation(Entity::ALL, "requires", Count::Any, Entity::ALL, "provides"),
];

pub(super) fn forward(entity: Entity) -> impl Iterator<Item = &'static Relation> {
    RELATIONS.iter().filter(move |relation| relation.from.contains(&entity))
}

pub(super) fn backward(entity: Entity) -> impl Iterator<Item = &'static Relation> {
    RELATIONS.iter().filter(move |relation| relation.to.contains(&entity) && !relation.back.is_empty())
}

pub(super) fn names(entity: Entity) -> Vec<&'static str> {
    forward(entity).map(|relation| relation.name).chain(backward(entity).map(|relation| relation.back)).collect()
}
