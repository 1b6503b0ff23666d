//! Finds the node that fulfils each requirement, and the relationship to it.

use std::rc::Rc;

use super::filter::Clause;
use super::grammar;
use super::model::{Class, Link, Model, Template};
use super::syntax::{Parts, size};
use super::types::{Section, Type};
use crate::document::{Data, Entry, Node};
use crate::{did_you_mean, entity, limits};

const ASSIGNMENT: &str = "node capability relationship node_filter occurrences description";
const RELATIONSHIP: &str = "type description metadata properties attributes interfaces copy";

enum Fulfilment {
    By(Box<Link>),
    /// By a machine that the planner picks.
    Planned(Vec<Clause>),
}

impl Model<'_> {
    pub fn link(&mut self) {
        for index in 0..self.nodes.len() {
            let fulfilments = self.fulfil_all(&self.nodes[index]);
            let node = &mut self.nodes[index];
            for fulfilment in fulfilments {
                match fulfilment {
                    Fulfilment::By(link) => node.links.push(*link),
                    Fulfilment::Planned(wishes) => {
                        node.wishes.extend(wishes);
                        node.class = if node.class == Class::Inert { Class::Software } else { node.class };
                    }
                }
            }
        }
        self.map_links();
        self.break_cycles();
        (0..self.nodes.len()).for_each(|index| self.settle(index));
        for index in 0..self.nodes.len() {
            if self.stack(&self.nodes[index]).nth(limits::DEPTH).is_some() {
                self.log.fatal(&self.nodes[index].at, format!("nodes are hosted more than {} deep", limits::DEPTH));
                (self.nodes[index].host, self.nodes[index].owner) = (None, None);
            }
        }
        for node in &self.nodes {
            self.check_occurrences(node);
            self.check_further_hosts(node);
        }
    }

    /// A node can sit on several others, but only on one machine.
    fn check_further_hosts(&self, node: &Template) {
        let Some(host) = node.host else { return };
        let is_elsewhere = |link: &&Link| self.base(&self.nodes[link.target]).index != self.base(node).index;
        if let Some(other) = node.links.iter().filter(|link| link.is_hosting).find(is_elsewhere) {
            self.log.warning(&other.at, format!("`{}` runs on its first host, `{}`", node.name, self.nodes[host].name));
        }
    }

    fn fulfil_all(&self, node: &Template) -> Vec<Fulfilment> {
        let listed = self.log.list(node.body.part("requirements"), "`requirements`");
        for item in listed.iter().filter(|item| item.as_map().is_none()) {
            self.log.error(&item.at, "a requirement is written `- name: node`");
        }
        let mut found = Vec::new();
        for (name, Entry { key, value }) in listed.iter().flat_map(Node::entries) {
            // DRIP's files list several targets under one name.
            for assignment in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                found.extend(self.fulfil(node, name, key, assignment));
            }
        }
        found
    }

    fn fulfil(&self, node: &Template, name: &str, key: &Node, assignment: &Node) -> Option<Fulfilment> {
        let definitions = node.of_type.definition.part("requirements");
        let definition = definitions.part(name);
        let relations =
            if let Class::Entity(entity) = node.class { entity::relation_names(entity) } else { Vec::new() };
        // The long form can state a requirement that the type does not have.
        let is_known = definitions.get(name).is_some() || relations.contains(&name) || node.is_untyped;
        if !is_known && (assignment.as_map().is_none() || !relations.is_empty()) {
            let hint = did_you_mean(name, definitions.entries().map(|(known, _)| known).chain(relations));
            self.log.error(&key.at, format!("`{}` has no requirement `{name}`{hint}", node.type_name));
            return None;
        }
        let assignment = grammar::long(assignment, "node");
        self.log.keys(&assignment, "a requirement", ASSIGNMENT);
        if node.is_drip() && name != "host" && assignment.part("node").is_null() {
            return None;
        }
        self.bounds(assignment.part("occurrences"));
        let (relationship, body) = self.relationship(node, definition, assignment.part("relationship"))?;
        let is_hosting = name == "host" || relationship.is("tosca.relationships.HostedOn");
        let wanted = assignment.part("node");
        let clauses = self.clauses(assignment.part("node_filter"));
        let named = wanted.written().filter(|name| {
            self.scopes[node.scope].names.contains_key(name.as_str())
                || self.types.find(Section::Node, wanted).is_none()
        });
        let target = match named {
            Some(target) => match self.node_named(node.scope, &target, &wanted.at) {
                Some(found) => found,
                None => return is_hosting.then_some(Fulfilment::Planned(clauses)),
            },
            None => match self.select(node, definition, &assignment, &clauses, is_hosting) {
                Some(found) => found,
                None if is_hosting => return Some(Fulfilment::Planned(clauses)),
                None => {
                    self.log.error(&key.at, format!("no node of this template fulfils `{name}`"));
                    return None;
                }
            },
        };
        if wanted.written().is_some_and(|name| self.scopes[node.scope].names.contains_key(name.as_str()))
            && !clauses.is_empty()
        {
            self.log.warning(&assignment.part("node_filter").at, "a filter has no effect when the node is named");
        }
        let own = grammar::merge(
            definition.part("relationship").part("interfaces"),
            &self.relationship_interfaces(body.part("interfaces")),
        );
        let link = Link {
            name: name.to_owned(),
            at: key.at.clone(),
            target: target.index,
            capability: self.capability_of(target, definition, &assignment),
            interfaces: grammar::merge(relationship.definition.part("interfaces"), &own),
            properties: body.part("properties").clone(),
            attributes: body.part("attributes").clone(),
            template: grammar::long(assignment.part("relationship"), "type").part("type").written(),
            orders: true,
            relationship,
            is_hosting,
        };
        self.log.spend(size(&link.interfaces) + size(&body), &key.at).then(|| Fulfilment::By(Box::new(link)))
    }

    /// The relationship's type, and what the template assigns to it.
    fn relationship(&self, node: &Template, definition: &Node, stated: &Node) -> Option<(Rc<Type>, Node)> {
        let templates = self.scopes[node.scope].body.part("relationship_templates");
        let stated = grammar::long(stated, "type");
        self.log.keys(&stated, "a relationship", RELATIONSHIP);
        let (type_name, body) = match stated.part("type").as_str().and_then(|name| templates.get(name)) {
            Some(template) => {
                let template = self.copied(template, templates);
                (template.part("type").clone(), grammar::overlay(&template, &stated))
            }
            None => (stated.part("type").clone(), stated),
        };
        let type_name = type_name.stated().or(definition.part("relationship").part("type").stated());
        let found = type_name.and_then(|name| self.types.require(Section::Relationship, name));
        Some((found.or_else(|| self.types.built_in(Section::Relationship, "tosca.relationships.Root"))?, body))
    }

    /// The node that fits a requirement which names none. A machine is never selected: the planner leases one.
    fn select(
        &self,
        node: &Template,
        definition: &Node,
        assignment: &Node,
        clauses: &[Clause],
        is_hosting: bool,
    ) -> Option<&Template> {
        let wanted =
            |key, section| self.types.find(section, assignment.part(key).stated().unwrap_or(definition.part(key)));
        let (node_type, capability) = (wanted("node", Section::Node), wanted("capability", Section::Capability));
        let fits = |other: &&Template| {
            other.index != node.index
                && !(is_hosting && (other.is_machine() || assignment.part("node").is_null()))
                && node_type.as_ref().is_none_or(|wanted| other.of_type.is(wanted.name()))
                && capability.as_ref().is_none_or(|wanted| offered(other, wanted).is_some())
                && self.passes(other, clauses, node.place(0))
        };
        let mut found = self.scopes[node.scope].names.values().map(|index| &self.nodes[*index]).filter(fits);
        let first = found.next()?;
        if let Some(second) = found.next() {
            let message = format!("both `{}` and `{}` fit this requirement; name one", first.name, second.name);
            self.log.error(&assignment.at, message);
        }
        Some(first)
    }

    fn capability_of(&self, target: &Template, definition: &Node, assignment: &Node) -> Option<String> {
        let stated = assignment.part("capability");
        let wanted = stated.stated().unwrap_or(definition.part("capability"));
        let name = wanted.as_str()?;
        if target.of_type.capabilities.contains_key(name) {
            return Some(name.to_owned());
        }
        let of_type = self.types.find(Section::Capability, wanted);
        let found = of_type.as_ref().and_then(|of_type| offered(target, of_type));
        if found.is_none() && !target.is_untyped && !matches!(target.class, Class::Entity(_)) {
            let hint = did_you_mean(name, target.of_type.capabilities.keys());
            let message = format!("`{}` has no capability `{name}`{hint}", target.name);
            if of_type.is_none() && !stated.is_null() {
                self.log.error(&stated.at, message);
            } else {
                self.log.warning(&assignment.at, message);
            }
        }
        found
    }

    /// The least and the most that `occurrences` allows.
    fn bounds(&self, occurrences: &Node) -> Option<(i64, i64)> {
        let bound = |node: &Node| match &node.data {
            Data::Integer(count) => Some(*count),
            _ => (node.as_str() == Some("UNBOUNDED")).then_some(i64::MAX),
        };
        let bounds = if let [min, max] = occurrences.stated()?.items() { bound(min).zip(bound(max)) } else { None };
        let bounds = bounds.filter(|(min, max)| (0..=*max).contains(min));
        if bounds.is_none() {
            self.log.error(&occurrences.at, "`occurrences` is a range such as [0, 2] or [1, UNBOUNDED]");
        }
        bounds
    }

    fn check_occurrences(&self, node: &Template) {
        if node.is_untyped || node.class == Class::Substituted {
            return;
        }
        let written = node.body.part("requirements").named();
        for (name, Entry { value: definition, .. }) in node.of_type.definition.part("requirements").entries() {
            let (min, max) = self.bounds(definition.part("occurrences")).unwrap_or((1, i64::MAX));
            let linked = node.links.iter().filter(|link| link.name == name).count();
            let count = linked.max(written.iter().filter(|(key, _)| *key == name).count()) as i64;
            let relationship = self.types.find(Section::Relationship, definition.part("relationship").part("type"));
            let is_planned =
                name == "host" || relationship.is_some_and(|found| found.is("tosca.relationships.HostedOn"));
            if count < min && !is_planned {
                let times = if min == 1 { String::new() } else { format!(" {min} times") };
                self.log.error(&node.at, format!("`{}` needs the requirement `{name}`{times}", node.name));
            } else if count > max {
                self.log.error(
                    &node.at,
                    format!("`{}` has the requirement `{name}` {count} times, and takes {max}", node.name),
                );
            }
        }
    }

    /// Records a node's host, and the machine that a port or volume belongs to.
    fn settle(&mut self, index: usize) {
        let (nodes, node) = (&self.nodes, &self.nodes[index]);
        let targets = |class| node.links.iter().filter(move |link| nodes[link.target].class == class);
        match node.class {
            Class::Compute => {
                for volume in targets(Class::Volume)
                    .filter(|link| is_attachment(link))
                    .map(|link| link.target)
                    .collect::<Vec<_>>()
                {
                    self.nodes[volume].owner.get_or_insert(index);
                }
            }
            Class::Port => {
                let owner = targets(Class::Compute).next().map(|link| link.target);
                self.nodes[index].owner = owner;
                if let Some(owner) = owner {
                    self.nodes[owner].ports.push(index);
                }
            }
            Class::Software | Class::Container | Class::Inert => {
                let Some(first) = node.links.iter().find(|link| link.is_hosting) else { return };
                let (host, is_drip) = (first.target, node.is_drip());
                if !self.nodes[host].is_machine()
                    && !matches!(self.nodes[host].class, Class::Software | Class::Container | Class::Inert)
                {
                    return self
                        .log
                        .unfit(&first.at, format!("nothing can be installed on `{}`", self.nodes[host].name));
                }
                for hosted in [index, host] {
                    if self.nodes[hosted].class == Class::Inert && !is_drip {
                        self.nodes[hosted].class = Class::Software;
                    }
                }
                self.nodes[index].host = Some(host);
            }
            _ => {}
        }
    }
}

/// Whether a machine's link to a volume attaches it, rather than only waiting for it.
pub(super) fn is_attachment(link: &Link) -> bool {
    !link.relationship.is("tosca.relationships.DependsOn")
}

/// The name of a node's first capability of this type.
fn offered(node: &Template, wanted: &Type) -> Option<String> {
    // Versions differ in which of Compute and Container derives from the other.
    let wanted =
        if wanted.name() == "tosca.capabilities.Compute" { "tosca.capabilities.Container" } else { wanted.name() };
    node.of_type.capabilities.iter().find(|(_, capability)| capability.of_type.is(wanted)).map(|(name, _)| name.clone())
}
