//! `get_property` and `get_attribute`.

use serde_json::Value;
use topology::Expr;
use topology::workload::future_server;

use super::functions::operation_output;
use super::im::TASK_OUTPUT;
use super::model::{Class, Model, Place, Template};
use super::properties::Holder;
use super::relationships::Subject;
use super::syntax::{NOTHING, Parts};
use crate::document::{Node, Position};
use crate::expression::{self, NULL, pick, port_address};
use crate::{did_you_mean, entity};

/// A value, its definition, and how many steps of the path led to it.
type Found<'m> = (Expr, &'m Node, usize);

/// Which of the two functions is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Get {
    Property,
    Attribute,
}

impl<'m> Model<'m> {
    /// The node that a name or a keyword stands for, and which of its instances.
    pub fn subject(&'m self, name: &str, place: Place) -> Result<(&'m Template, u32), String> {
        let own = place.node.map(|index| &self.nodes[index]);
        let link = own.zip(place.link).map(|(node, (link, instance))| (&self.nodes[node.links[link].target], instance));
        let own = own.map(|node| (node, place.instance));
        match name {
            "SELF" => own.ok_or_else(|| "SELF has a meaning only inside a node or a relationship".into()),
            "SOURCE" | "TARGET" if link.is_none() => Err(format!("{name} has a meaning only inside a relationship")),
            "SOURCE" | "TARGET" => (if name == "SOURCE" { own } else { link }).ok_or_else(String::new),
            "HOST" => {
                let (node, instance) = own.ok_or("HOST has a meaning only inside a node")?;
                let host = node.host.map(|host| &self.nodes[host]).or(node.is_component().then_some(node));
                Ok((host.ok_or_else(|| format!("`{}` is not hosted on anything", node.name))?, instance))
            }
            _ => {
                let names = &self.scopes[place.scope].names;
                let hint = || did_you_mean(name, names.keys().copied().chain(["SELF", "HOST", "SOURCE", "TARGET"]));
                let node =
                    &self.nodes[*names.get(name).ok_or_else(|| format!("there is no node `{name}`{}", hint()))?];
                Ok((node, self.nearest_instance(node, place)))
            }
        }
    }

    /// The instance on the same machine as the reader, or the one at the far end of its link, or else the first.
    fn nearest_instance(&self, node: &Template, place: Place) -> u32 {
        let Some(reader) = place.node.map(|index| &self.nodes[index]) else { return 0 };
        let shares = |other: &Template| self.base(other).index == self.base(node).index;
        match place.link {
            _ if shares(reader) => place.instance,
            Some((link, instance)) if shares(&self.nodes[reader.links[link].target]) => instance,
            _ => 0,
        }
    }

    pub fn read(
        &'m self,
        get: Get,
        subject: &str,
        path: &[Value],
        at: &Position,
        place: Place,
    ) -> Result<Expr, String> {
        let attribute = get == Get::Attribute;
        let of_relationship = |relationship: &Subject<'m>| {
            let name = expression::text(&path[0]).unwrap_or_default();
            let found = if attribute { relationship.attribute(self, &name, at) } else { relationship.property(&name) };
            let (value, definition) = found.ok_or_else(|| relationship.lacks(&name))?;
            Ok::<_, String>(self.descend(value, definition, &name, &path[1..]))
        };
        if let Some(relationship) = self.relationship_named(subject, place) {
            return of_relationship(&relationship)?;
        }
        // What a relationship lacks is looked for in its source.
        let own_relationship = self.own_relationship(place).filter(|_| subject == "SELF");
        if let Some(Ok(found)) = own_relationship.as_ref().map(of_relationship) {
            return found;
        }
        let (node, mut instance) = self.subject(subject, place)?;
        let mut path = path;
        if let [Value::Number(index), _, ..] = path {
            let index = index.as_u64().filter(|index| *index < u64::from(self.count(node)));
            instance = index.ok_or_else(|| format!("`{}` has no such instance; they count from 0", node.name))? as u32;
            path = &path[1..];
        }
        let words: Vec<_> = path.iter().map(|step| expression::text(step).unwrap_or_default()).collect();
        let name = &words[0];
        let mut stack = self.stack(node).take(if subject == "HOST" { usize::MAX } else { 1 });
        let found = stack
            .find_map(|node| self.find(node, instance, get, &words, at))
            .or_else(|| self.of_machine(node, instance, name).filter(|_| attribute).map(|value| (value, &*NOTHING, 1)))
            .or_else(|| self.of_any_capability(node, instance, name));
        let Some((value, definition, used)) = found else {
            if node.is_untyped && !self.log.is_lenient {
                return Ok(Expr::Unknown);
            }
            return Err(self.no_such(node, get, &words));
        };
        let (name, rest) = (&words[used - 1], &path[used..]);
        if matches!(&value, Expr::Attribute { resource, .. } if resource == TASK_OUTPUT) {
            let task = words.iter().skip_while(|word| *word != "tasks").nth(1);
            return Ok(Expr::attribute(TASK_OUTPUT, task.cloned().unwrap_or_default()));
        }
        let is_indexed = rest.first().is_some_and(Value::is_u64);
        if attribute && self.count(node) == 0 && (value == NULL || is_indexed && value == Expr::List(Vec::new())) {
            // A group may be scaled to nothing, and what reads it must not stand in the way.
            if place.node.is_none_or(|reader| self.count(&self.nodes[reader]) > 0) {
                self.log.warning(at, format!("`{}` has no instances, so its `{name}` is null", node.name));
            }
            return Ok(NULL);
        }
        let is_by_machine = attribute && matches!(name.as_str(), "private_address" | "public_address" | "credential");
        let index = rest.first().filter(|_| is_by_machine);
        match index.and_then(|index| self.machine_entry(self.base(node), &value, index, at)) {
            Some(last) => self.descend(last, definition.part("entry_schema"), name, &rest[1..]),
            None => self.descend(value, definition, name, rest),
        }
    }

    fn no_such(&self, node: &Template, get: Get, words: &[String]) -> String {
        if let Class::Entity(entity) = node.class {
            return entity::attribute(entity, &node.name, &words[0]).err().unwrap_or_default();
        }
        let capability = node.of_type.capabilities.get(&words[0]).filter(|_| words.len() > 1);
        let is_link = words.len() > 1 && node.links.iter().any(|link| link.name == words[0]);
        let (definition, name) = match capability {
            Some(capability) => (&capability.definition, &words[1]),
            None => (&node.of_type.definition, &words[usize::from(is_link)]),
        };
        let attribute = get == Get::Attribute;
        let keys: &[&str] = if attribute { &["properties", "attributes"] } else { &["properties"] };
        let known = keys.iter().flat_map(|key| definition.part(key).entries()).map(|(name, _)| name);
        let is_attribute = !attribute && definition.part("attributes").get(name).is_some();
        let hint =
            if is_attribute { "; it is an attribute, so use get_attribute".into() } else { did_you_mean(name, known) };
        let within = if name == &words[0] { String::new() } else { format!("`{}` of ", words[0]) };
        format!("{within}`{}` has no {} `{name}`{hint}", node.name, if attribute { "attribute" } else { "property" })
    }

    /// Looks for the first words of a path in the node, in one of its capabilities, or through a requirement.
    fn find(
        &'m self,
        node: &'m Template,
        instance: u32,
        get: Get,
        words: &[String],
        at: &Position,
    ) -> Option<Found<'m>> {
        let attribute = get == Get::Attribute;
        let direct = |node: &'m Template, instance, name: &str, used| {
            let declared = node.of_type.definition.part("attributes").part(name);
            let live = attribute.then(|| self.attribute(node, instance, name, at)).flatten();
            let of_entity = || match node.class {
                Class::Entity(entity) => entity::attribute(entity, &node.name, name).ok().map(|v| (v, &*NOTHING, used)),
                _ => None,
            };
            live.map(|value| (value, declared, used))
                .or_else(|| own(&self.properties(node, instance), name, used))
                .or_else(of_entity)
        };
        let of_capability = |node: &'m Template, instance, capability: &str, name: &str| {
            let holder = self.capability(node, capability, instance)?;
            own(&holder, name, 2).or_else(|| {
                let declared = holder.definitions.part("attributes").get(name).filter(|_| attribute)?;
                let assigned = node.body.part("capabilities").part(capability).part("attributes").part(name);
                if let Some(value) = self.im_endpoint_attribute(node, name, at) {
                    return Some((value, declared, 2));
                }
                let address = (name == "ip_address").then(|| {
                    let is_public = holder.text("network_name").is_some_and(|network| network == "PUBLIC");
                    self.of_machine(node, instance, if is_public { "public_address" } else { "private_address" })
                });
                let label = format!("`{name}` of {}", holder.label);
                Some((
                    address.flatten().unwrap_or_else(|| self.declared(assigned, declared, label, holder.place, at)),
                    declared,
                    2,
                ))
            })
        };
        let [first, second, ..] = words else { return direct(node, instance, &words[0], 1) };
        let through_link = || {
            let (position, link) = node.links.iter().enumerate().find(|(_, link)| link.name == *first)?;
            let target = &self.nodes[link.target];
            let far = self.nearest_instance(target, node.place(instance));
            let capability = link.capability.as_ref().and_then(|name| of_capability(target, far, name, second));
            let relationship = || {
                own(&self.relationship_at(Place { link: Some((position, far)), ..node.place(instance) })?, second, 2)
            };
            // An endpoint's `port` is often left for the node's own property to give.
            let is_set = |(value, ..): &Found| *value != NULL;
            let of_machine =
                || self.of_machine(target, far, second).filter(|_| attribute).map(|value| (value, &*NOTHING, 2));
            capability
                .clone()
                .filter(is_set)
                .or_else(|| direct(target, far, second, 2))
                .or(capability)
                .or_else(relationship)
                .or_else(of_machine)
        };
        of_capability(node, instance, first, second).or_else(through_link).or_else(|| direct(node, instance, first, 1))
    }

    /// A capability's property can be read without the capability's name.
    fn of_any_capability(&'m self, node: &'m Template, instance: u32, name: &str) -> Option<Found<'m>> {
        let mut holders = node.of_type.capabilities.keys().filter_map(|key| self.capability(node, key, instance));
        holders.find_map(|holder| own(&holder, name, 1))
    }

    /// An attribute of the machine that a node runs on.
    pub fn of_machine(&'m self, node: &'m Template, instance: u32, name: &str) -> Option<Expr> {
        if node.is_balancer() {
            let fields = [("private_address", "vip_address"), ("public_address", "public_address")];
            return fields
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, field)| Expr::attribute(&node.name, *field));
        }
        let base = self.base(node);
        let server = |instance| match base.is_component() {
            true => future_server(&base.instance_name(instance)),
            false => base.instance_name(instance),
        };
        let count = (base.is_machine() || base.is_component()).then(|| self.count(base))?;
        match name {
            "private_address" | "public_address" if instance >= count => Some(NULL),
            "private_address" | "public_address" => Some(Expr::attribute(server(instance), name)),
            "private_addresses" | "public_addresses" => {
                let single = name.strip_suffix("es")?;
                Some(Expr::List((0..count).map(|instance| Expr::attribute(server(instance), single)).collect()))
            }
            _ => None,
        }
    }

    /// An attribute that is more than a property of the same name.
    fn attribute(&'m self, node: &'m Template, instance: u32, name: &str, at: &Position) -> Option<Expr> {
        let path = node.instance_name(instance);
        let has_resource = matches!(node.class, Class::Compute | Class::Network | Class::Port | Class::Volume);
        let live = match (node.class, name) {
            (_, "tosca_name") => Some(node.name.as_str().into()),
            (_, "state") => Some("started".into()),
            (Class::Entity(entity), _) if name != "tosca_id" => entity::attribute(entity, &path, name).ok(),
            (_, "tosca_id" | "volume_id" | "ip_address" | "networks" | "ports")
                if has_resource && instance >= self.count(node) =>
            {
                Some(NULL)
            }
            (_, "tosca_id") => Some(if has_resource { Expr::id_of(&path) } else { path.as_str().into() }),
            (Class::Compute, "networks" | "ports") => Some(self.interfaces(node, instance, name == "ports")),
            (Class::Compute, _) => self.address_list(node, name).or_else(|| self.of_machine(node, instance, name)),
            (Class::Volume, "volume_id") | (Class::Network, "network_id") => Some(Expr::id_of(&path)),
            (Class::Volume, "device") if node.owner.is_some() => {
                Some(Expr::attribute(format!("{path}/attachment"), name))
            }
            (Class::Network, "network_name") => Some(Expr::attribute(&path, "name")),
            (Class::Port, "ip_address") => Some(port_address(&path, 0)),
            (Class::Port, "mac_address") => Some(Expr::attribute(&path, name)),
            _ => None,
        };
        let live = live.or_else(|| self.im_attribute(node, instance, name));
        live.or_else(|| self.of_substitute(node, name, at)).or_else(|| of_operation(node, instance, name)).or_else(
            || {
                let (assigned, declared) =
                    (node.body.part("attributes").part(name), node.of_type.definition.part("attributes").get(name)?);
                let is_valued =
                    [assigned, declared.part("default"), declared.part("value")].iter().any(|node| !node.is_null());
                let stand_in = || self.properties(node, instance).get(name).or(self.of_machine(node, instance, name));
                let reflected = (!is_valued).then(stand_in).flatten();
                let label = format!("the attribute `{name}` of `{}`", node.name);
                Some(reflected.unwrap_or_else(|| self.declared(assigned, declared, label, node.place(instance), at)))
            },
        )
    }

    /// The value that a template or a type writes for an attribute.
    pub fn declared(&self, assigned: &Node, definition: &Node, label: String, place: Place, at: &Position) -> Expr {
        let is_long = assigned.entries().all(|(key, _)| key == "description" || key == "value");
        let assigned = assigned.get("value").filter(|_| is_long).unwrap_or(assigned);
        match assigned.stated().or(definition.default_value()) {
            Some(written) => self.once(place, label.clone(), at, || self.value(written, definition, &label, place)),
            None => {
                self.log.unfit(at, format!("nothing gives {label} a value"));
                Expr::Unknown
            }
        }
    }

    /// An output of the topology that stands in for the node.
    fn of_substitute(&self, node: &Template, name: &str, at: &Position) -> Option<Expr> {
        let scope = node.inner?;
        let body = self.scopes[scope].body;
        let mapping = body.part("substitution_mappings").part("attributes").part(name);
        let output = mapping.get("mapping").unwrap_or(mapping).items().first().and_then(Node::as_str).unwrap_or(name);
        let (place, value) = (Place { scope, ..Place::default() }, body.part("outputs").part(output).get("value")?);
        let label = format!("the output `{output}`");
        Some(self.once(place, label.clone(), at, || self.value(value, &NOTHING, &label, place)))
    }

    /// A machine's `networks` or `ports`. Without ports of its own, it has one of each, called `private`.
    fn interfaces(&'m self, machine: &'m Template, instance: u32, by_port: bool) -> Expr {
        let ports = self.ports_of(machine, instance);
        if ports.is_empty() {
            let addresses = Expr::List(vec![Expr::attribute(machine.instance_name(instance), "private_address")]);
            return Expr::map([("private", Expr::map([("addresses", addresses)]))]);
        }
        Expr::map(ports.into_iter().map(|port| {
            let (path, network) = (&port.path, &port.network.name);
            let mut fields =
                vec![("network_id", Expr::id_of(network)), ("addresses", vec![port_address(path, 0)].into())];
            if by_port {
                fields.extend([("port_id", Expr::id_of(path)), ("port_name", Expr::attribute(path, "name"))]);
                fields.push(("mac_address", Expr::attribute(path, "mac_address")));
            } else {
                fields.push(("network_name", Expr::attribute(network, "name")));
            }
            (port.node.filter(|_| by_port).map_or(network, |node| &node.name).clone(), Expr::map(fields))
        }))
    }

    /// Follows keys and indexes into a value. Its definition tells a mistake from a part that is merely not set.
    pub fn descend(&self, value: Expr, definition: &Node, name: &str, path: &[Value]) -> Result<Expr, String> {
        let Some((step, rest)) = path.split_first() else { return Ok(value) };
        let schema = self.schema(definition);
        let word = expression::text(step).unwrap_or_default();
        let inner = match schema.primitive.as_str() {
            "record" => schema.part("properties").get(&word).ok_or_else(|| {
                let hint = did_you_mean(&word, schema.part("properties").entries().map(|(known, _)| known));
                format!("`{name}` has no field `{word}`{hint}")
            })?,
            "list" | "range" if !step.is_u64() => {
                return Err(format!("`{name}` is a list, so `{word}` must be an index"));
            }
            "list" | "map" | "range" | "any" => schema.part("entry_schema"),
            primitive => return Err(format!("`{name}` is of the type {primitive}, which has no part `{word}`")),
        };
        let may_be_unset = value == NULL || schema.primitive == "record";
        let part = pick(value, step).or(may_be_unset.then_some(NULL));
        self.descend(part.ok_or_else(|| format!("`{name}` has no part `{word}`"))?, inner, &word, rest)
    }
}

fn own<'m>(holder: &Holder<'m>, name: &str, used: usize) -> Option<Found<'m>> {
    Some((holder.get(name)?, holder.definition(name), used))
}

/// An attribute that one of the node's operations sets through its `outputs`.
fn of_operation(node: &Template, instance: u32, name: &str) -> Option<Expr> {
    node.interfaces.part("Standard").part("operations").entries().find_map(|(operation, entry)| {
        let sets_it = |target: &Node| matches!(target.items(), [own, attribute] if own.as_str() == Some("SELF") && attribute.as_str() == Some(name));
        let (variable, _) = entry.value.part("outputs").entries().find(|(_, output)| sets_it(&output.value))?;
        Some(operation_output(node, instance, operation, variable))
    })
}
