//! What can be read from an entity: its properties, its derived names, and what the cloud reports of it.

use serde_json::Value;
use topology::{Expr, Need, Path, Presence, Topology};

use super::find::version_text;
use super::model::{Item, Model};
use super::relations::{self, Count};
use super::schema::Entity;
use crate::did_you_mean;
use crate::expression::{NULL, concat, hide, port_address};
use crate::limits;

/// Marks an attribute that [`resolve`] has yet to replace.
const PENDING: &str = "entity:";

const NEUTRON: &[&str] = &["status", "project_id", "tenant_id", "created_at", "updated_at", "tags"];

/// The fields of the cloud's object that can be read under their own names.
fn fields(entity: Entity) -> Vec<&'static str> {
    let (own, common): (&[&str], &[&str]) = match entity {
        Entity::Network => (&["mtu", "admin_state_up", "port_security_enabled"], NEUTRON),
        Entity::Subnet => (&["cidr", "gateway_ip", "network_id", "allocation_pools", "enable_dhcp"], NEUTRON),
        Entity::Router => (&["external_gateway_info", "admin_state_up"], NEUTRON),
        Entity::RouterPort | Entity::HostPort => (&["mac_address", "fixed_ips", "network_id", "device_id"], NEUTRON),
        Entity::FloatingIP => (&["floating_ip_address", "fixed_ip_address", "port_id"], NEUTRON),
        Entity::VirtualMachine | Entity::Host => (&["private_address", "public_address", "addresses", "status"], &[]),
        Entity::Volume => (&["status"], &[]),
        Entity::VolumeAttachment => (&["device"], &[]),
        Entity::Key => (&["fingerprint"], &[]),
        Entity::Provider | Entity::Os | Entity::IPrule => return Vec::new(),
        _ => (&[], &[]),
    };
    [&["id", "show"], own, common].concat()
}

fn derived(entity: Entity) -> &'static [&'static str] {
    match entity {
        Entity::Role => &["role_id"],
        Entity::EndPoint => &["service_id"],
        Entity::RouterPort | Entity::HostPort | Entity::FloatingIP | Entity::VirtualMachine => &["ip_address"],
        Entity::Host => &["ip_address", "vm", "eth0_port"],
        _ => &[],
    }
}

/// An attribute of the entity that is declared at `path`, or why there is no such attribute.
pub fn attribute(type_name: &str, path: &str, name: &str) -> Result<Expr, String> {
    let entity = Entity::named(type_name).ok_or_else(|| format!("there is no type `{type_name}`"))?;
    let numbered = name.strip_prefix("ip_address_").and_then(|index| index.parse().ok());
    if let Some(index) = numbered.filter(|_| entity == Entity::HostPort) {
        return Ok(port_address(path, index));
    }
    if fields(entity).contains(&name) {
        return Ok(Expr::attribute(path, name));
    }
    let properties = entity.properties().map(|property| property.name);
    let known: Vec<_> = properties.chain(relations::names(entity)).chain(derived(entity).iter().copied()).collect();
    if known.contains(&name) {
        return Ok(Expr::attribute(path, format!("{PENDING}{name}")));
    }
    Err(format!("an {type_name} has no attribute `{name}`{}", did_you_mean(name, [known, fields(entity)].concat())))
}

/// Whether reading this attribute names the entity itself. A Host's machine and first port go by the Host's name.
pub(super) fn is_identity(attribute: &str) -> bool {
    attribute == "id" || attribute.strip_prefix(PENDING).is_some_and(|name| name == "name" || name == "eth0_port")
}

pub(super) fn eth0(host: &Item) -> Path {
    format!("{}/eth0", host.path)
}

pub(super) fn eth0_name(host: &Item) -> Expr {
    concat(vec![host.value("name"), "_eth0".into()])
}

/// The name of what a relation leads to.
pub(super) fn name_at(model: &Model, item: &Item, relation: &str) -> Expr {
    match model.target(item, relation) {
        Some(host) if host.entity == Entity::Host && relation == "port" => eth0_name(host),
        Some(target) => target.value("name"),
        None => model.id_at(item, relation).unwrap_or(NULL),
    }
}

pub(super) fn floating_name(model: &Model, item: &Item) -> Expr {
    let derived = || concat(vec![name_at(model, item, "external_network"), "_".into(), name_at(model, item, "port")]);
    item.given("name").unwrap_or_else(derived)
}

fn value(model: &Model, item: &Item, name: &str) -> Expr {
    let path = &item.path;
    let exists = item.presence() != Presence::Absent;
    match (item.entity, name) {
        (Entity::Role, "role_id") => {
            let (project, user) = (name_at(model, item, "project"), name_at(model, item, "user"));
            concat(vec![project, "_".into(), user, "_".into(), item.value("role")])
        }
        (Entity::EndPoint, "service_id") => {
            let kind = model.target(item, "service").map_or(NULL, |service| service.value("type"));
            concat(vec![kind, "_".into(), name_at(model, item, "service")])
        }
        (Entity::FloatingIP, "name") => floating_name(model, item),
        (Entity::FloatingIP, "ip_address" | "address") => Expr::attribute(path, "floating_ip_address"),
        (Entity::RouterPort | Entity::HostPort, "ip_address" | "address") if exists => port_address(path, 0),
        (Entity::Host, "ip") if item.given("ip").is_some() => item.value("ip"),
        (Entity::VirtualMachine | Entity::Host, "ip_address" | "ip") => Expr::attribute(path, "private_address"),
        (Entity::Host, "vm") => Expr::id_of(path),
        (Entity::Host, "eth0_port") if !item.links("subnet").is_empty() => Expr::id_of(eth0(item)),
        (_, "password") => hide(item.value(name)),
        _ => {
            if let Some(relation) = relations::forward(item.entity).find(|relation| relation.name == name) {
                let ids: Vec<_> = item.links(name).iter().map(|link| model.id(link)).collect();
                return if relation.count == Count::Any { ids.into() } else { ids.into_iter().next().unwrap_or(NULL) };
            }
            match relations::backward(item.entity).find(|relation| relation.back == name) {
                Some(relation) => {
                    let sources = model.sources(item, relation.name, relation.from);
                    Expr::List(sources.iter().map(|source| Expr::id_of(&source.path)).collect())
                }
                None => item.value(name),
            }
        }
    }
}

/// Replaces what was read from entities before they were all known.
pub(super) fn resolve(model: &Model, topology: &mut Topology) {
    if !model.items.is_empty() {
        let mut room = limits::EXPANDED_BYTES;
        topology.expressions_mut().for_each(|expression| replace(model, expression, 0, &mut room));
    }
}

fn replace(model: &Model, expression: &mut Expr, depth: usize, room: &mut usize) {
    expression.rewrite(&mut |part| match part {
        Expr::Attribute { resource, name } => {
            let Some((item, name)) = model.at_path(resource).zip(name.strip_prefix(PENDING)) else { return };
            let mut found = value(model, item, name);
            *room = if depth > limits::DEPTH { 0 } else { room.saturating_sub(found.bytes()) };
            if *room == 0 {
                model.reader.error(item.position(name), format!("`{name}` depends on itself, or expands too far"));
                found = Expr::Unknown;
            }
            replace(model, &mut found, depth + 1, room);
            *part = found;
        }
        Expr::Choice(choice) => {
            let declared = |path: &Option<String>, entity| model.at_path(path.as_ref()?).filter(|i| i.entity == entity);
            if let Some(provider) = declared(&choice.cloud, Entity::Provider) {
                choice.cloud = model.text(provider, "name");
            }
            if let Need::PublicImage(need) = &mut choice.need
                && let Some(system) = declared(&need.distribution, Entity::Os).filter(|_| need.version.is_none())
            {
                need.distribution = model.text(system, "name");
                let version = version_text(&system.value("version").constant().unwrap_or(Value::Null));
                need.version = version.unwrap_or_else(|reason| {
                    model.reader.error(system.position("version"), reason);
                    None
                });
            }
        }
        _ => {}
    });
}
