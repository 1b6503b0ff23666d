//! The node templates and policies of a topology, with those of the topologies that stand in for its nodes.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use topology::Expr;
use topology::software::DeployedFile;

use super::filter::Clause;
use super::grammar;
use super::imports::File;
use super::needs::Needs;
use super::relationships::Named;
use super::syntax::{Log, NOTHING, Parts, size};
use super::types::{Section, Type, Types};
use crate::document::{Entry, Node, Position};
use crate::{did_you_mean, entity, limits};

const TOPOLOGY: &str = "description inputs node_templates relationship_templates groups policies outputs \
    substitution_mappings workflows network_templates";
const NODE: &str = "type description metadata directives properties attributes requirements capabilities interfaces \
    artifacts node_filter copy";

/// What a node turns into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Compute,
    Network,
    Port,
    Volume,
    /// One of the `openstack::` entities.
    Entity(&'static str),
    Container,
    /// Anything else that runs on a machine.
    Software,
    /// A link between two of DRIP's components.
    Connection,
    /// A node that another topology stands in for.
    Substituted,
    /// A network, port or volume of the Infrastructure Manager's that is no resource of its own.
    Implied,
    /// A node that only holds values.
    Inert,
}

/// One `topology_template`: the entry's, or one that stands in for the node `outer`.
pub(super) struct Scope<'a> {
    pub body: &'a Node,
    pub outer: Option<usize>,
    pub names: IndexMap<&'a str, usize>,
    pub relationships: HashMap<String, Named>,
}

pub(super) struct Template {
    pub index: usize,
    pub scope: usize,
    /// With the names of the nodes that it is inside.
    pub name: String,
    pub at: Position,
    pub type_name: String,
    pub of_type: Rc<Type>,
    pub class: Class,
    /// Whether its type says nothing that can be relied on, so that it is not checked against it.
    pub is_untyped: bool,
    pub body: Node,
    /// In long form, with its type's.
    pub interfaces: Node,
    pub artifacts: Node,
    pub links: Vec<Link>,
    /// The node that it is hosted on.
    pub host: Option<usize>,
    /// The machine that a port or volume belongs to.
    pub owner: Option<usize>,
    /// A machine's port nodes.
    pub ports: Vec<usize>,
    /// The policies that target it.
    pub policies: Vec<usize>,
    /// What it asks of a machine that the planner picks.
    pub wishes: Vec<Clause>,
    /// The scope that stands in for it.
    pub inner: Option<usize>,
    /// Which place in the row of names each instance has, where some have left from its middle.
    pub ordinals: Rc<[u32]>,
}

/// A requirement that another node fulfils.
#[derive(Clone)]
pub(super) struct Link {
    pub name: String,
    pub at: Position,
    pub target: usize,
    /// The name of the target's capability, where it can be told.
    pub capability: Option<String>,
    pub relationship: Rc<Type>,
    /// The name that the requirement gives for its relationship, which may be a relationship template's.
    pub template: Option<String>,
    pub properties: Node,
    pub attributes: Node,
    pub interfaces: Node,
    pub is_hosting: bool,
    /// Whether the target comes first.
    pub orders: bool,
}

pub(super) struct Policy<'a> {
    pub index: usize,
    pub name: &'a str,
    pub scope: usize,
    pub at: &'a Position,
    pub of_type: Rc<Type>,
    pub body: &'a Node,
    /// Nodes; a group stands for its members.
    pub targets: Vec<usize>,
}

/// Where a value is computed, which gives `SELF`, `HOST`, `SOURCE` and `TARGET` their meaning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub scope: usize,
    pub node: Option<usize>,
    /// Which of the node's instances.
    pub instance: u32,
    /// One of the node's links, and which of its target's instances.
    pub link: Option<(usize, u32)>,
}

pub(super) struct Model<'a> {
    pub log: &'a Log<'a>,
    pub types: &'a Types<'a>,
    pub files: &'a [File],
    pub scopes: Vec<Scope<'a>>,
    pub nodes: Vec<Template>,
    pub policies: Vec<Policy<'a>>,
    /// Values by their place and name; nothing while one is being computed.
    pub computed: RefCell<HashMap<(Place, String), Option<Expr>>>,
    pub depth: Cell<usize>,
    /// The files that `get_artifact` promised to each node.
    pub promised: RefCell<HashMap<usize, Vec<DeployedFile>>>,
    /// The properties that have been read, by their place and name.
    pub read_properties: RefCell<HashSet<(Place, String)>>,
    pub needs: RefCell<Needs>,
}

pub(super) fn is_drip_type(name: &str) -> bool {
    name.starts_with("Switch.")
}

/// The name at this place in the row `web`, `web-2`, `web-3`.
pub(super) fn numbered(name: &str, ordinal: u32) -> String {
    if ordinal == 0 { name.to_owned() } else { format!("{name}-{}", ordinal + 1) }
}

impl Template {
    pub fn place(&self, instance: u32) -> Place {
        Place { scope: self.scope, node: Some(self.index), instance, link: None }
    }

    /// `web`, `web-2`, `web-3`: the first keeps its name when a node becomes scalable.
    pub fn instance_name(&self, instance: u32) -> String {
        numbered(&self.name, self.ordinal(instance))
    }

    pub fn ordinal(&self, instance: u32) -> u32 {
        self.ordinals.get(instance as usize).copied().unwrap_or(instance)
    }

    pub fn is_drip(&self) -> bool {
        is_drip_type(&self.type_name)
    }

    /// Whether it is a server that software can be installed on.
    pub fn is_machine(&self) -> bool {
        self.class == Class::Compute || matches!(self.class, Class::Entity(name) if entity::is_machine(name))
    }

    /// Whether the planner finds it a machine.
    pub fn is_component(&self) -> bool {
        matches!(self.class, Class::Software | Class::Container) && self.host.is_none()
    }

    pub fn has_implementation(&self) -> bool {
        let mut operations = self.interfaces.part("Standard").part("operations").entries();
        operations.any(|(_, operation)| operation.value.part("implementation").stated().is_some())
    }
}

impl<'a> Model<'a> {
    pub fn new(log: &'a Log<'a>, types: &'a Types<'a>, files: &'a [File]) -> Self {
        let (scopes, nodes, policies, computed, depth, promised, read_properties, needs) = Default::default();
        let mut model =
            Self { log, types, files, scopes, nodes, policies, computed, depth, promised, read_properties, needs };
        model.add_scope(files[0].root.part("topology_template"), None);
        model.substitute();
        model.link();
        (0..model.scopes.len()).for_each(|scope| model.add_policies(scope));
        // What was computed on the way could not yet see the links, nor later the instances.
        model.computed.take();
        model.compute_artifacts();
        model.find_implied();
        model.choose_members();
        model.computed.take();
        model
    }

    pub fn add_scope(&mut self, body: &'a Node, outer: Option<usize>) -> usize {
        self.log.keys(body, "`topology_template`", TOPOLOGY);
        let scope = self.scopes.len();
        let relationships = self.named_relationships(body.part("relationship_templates")).into_iter().collect();
        self.scopes.push(Scope { body, outer, names: IndexMap::new(), relationships });
        let templates = self.log.map(body.part("node_templates"), "`node_templates`");
        for (name, entry) in templates.entries() {
            if self.nodes.len() >= limits::RESOURCES {
                self.log.fatal(&entry.key.at, format!("the template has more than {} nodes", limits::RESOURCES));
                break;
            }
            if let Some(template) = self.template(scope, name, entry, templates) {
                self.scopes[scope].names.insert(name, template.index);
                self.nodes.push(template);
            }
        }
        scope
    }

    fn template(&self, scope: usize, name: &str, entry: &Entry, siblings: &Node) -> Option<Template> {
        let at = entry.key.at.clone();
        self.log.keys(&entry.value, "a node template", NODE);
        if name.contains('/') || name.is_empty() {
            self.log.fatal(&at, "a node's name can neither be empty nor contain `/`");
        }
        let body = self.copied(&entry.value, siblings);
        let (type_name, known) = self.node_type(name, &at, &body);
        let of_type = known.clone().or_else(|| self.types.built_in(Section::Node, "tosca.nodes.Root"))?;
        let inherit = |key, own: Node| grammar::merge(of_type.definition.part(key), &own);
        let mut template = Template {
            index: self.nodes.len(),
            scope,
            name: self.scopes[scope]
                .outer
                .map_or_else(|| name.to_owned(), |o| format!("{}/{name}", self.nodes[o].name)),
            is_untyped: known.is_none() || of_type.is_faulty() || is_drip_type(&type_name),
            interfaces: inherit(
                "interfaces",
                grammar::interfaces(self.log.map(body.part("interfaces"), "`interfaces`")),
            ),
            artifacts: inherit("artifacts", grammar::artifacts(body.part("artifacts"))),
            class: Class::Inert,
            links: Vec::new(),
            host: None,
            owner: None,
            ports: Vec::new(),
            policies: Vec::new(),
            wishes: self.clauses(body.part("node_filter")),
            inner: None,
            ordinals: Rc::default(),
            at,
            type_name,
            of_type,
            body,
        };
        template.class = classify(&template);
        let bytes = size(&template.body) + size(&template.interfaces) + size(&template.artifacts);
        self.log.spend(bytes, &template.at).then_some(template)
    }

    /// A template's body, on top of the one that it copies.
    pub fn copied(&self, body: &Node, siblings: &Node) -> Node {
        let Some(source) = body.part("copy").written() else { return body.clone() };
        let at = &body.part("copy").at;
        match siblings.get(&source) {
            None => {
                let hint = did_you_mean(&source, siblings.entries().map(|(name, _)| name));
                self.log.error(at, format!("there is no template `{source}` to copy{hint}"));
            }
            Some(original) if original.get("copy").is_some() => {
                self.log.error(at, format!("`{source}` is itself a copy"))
            }
            Some(original) => return grammar::overlay(original, body),
        }
        body.clone()
    }

    fn node_type(&self, name: &str, at: &Position, body: &Node) -> (String, Option<Rc<Type>>) {
        // One of DRIP's editors indented the type along with the artifacts.
        let misplaced = body.part("artifacts").part("type").stated().filter(|_| self.log.is_lenient);
        let Some(written) = body.part("type").stated().or(misplaced) else {
            self.log.error(at, format!("`{name}` needs a `type`"));
            return (String::new(), None);
        };
        let type_name = written.written().unwrap_or_default();
        let found = match is_drip_type(&type_name) {
            true if type_name.ends_with(".Compute") => self.types.built_in(Section::Node, "tosca.nodes.Compute"),
            true => self.types.find(Section::Node, written),
            false => self.types.require(Section::Node, written),
        };
        (type_name, found)
    }

    /// The node of this name, or an error.
    pub fn node_named(&self, scope: usize, name: &str, at: &Position) -> Option<&Template> {
        let names = &self.scopes[scope].names;
        if !names.contains_key(name) && !self.log.is_spent() {
            self.log.error(at, format!("there is no node `{name}`{}", did_you_mean(name, names.keys())));
        }
        names.get(name).map(|index| &self.nodes[*index])
    }

    fn add_policies(&mut self, scope: usize) {
        let body = self.scopes[scope].body;
        let groups = self.groups(scope);
        let mut names = HashSet::new();
        for (name, Entry { key, value }) in self.log.named(body.part("policies"), "each of `policies`") {
            if !names.insert(name) {
                self.log.warning(&key.at, format!("there is a policy `{name}` already; both hold"));
            }
            self.log.keys(value, "a policy", "type description metadata properties targets triggers reservation");
            let Some(of_type) = self.type_of(Section::Policy, name, &key.at, value) else { continue };
            let mut targets = Vec::new();
            for target in self.log.list(value.part("targets"), "`targets`") {
                let name = target.written().unwrap_or_default();
                let node = || self.node_named(scope, &name, &target.at).map(|node| node.index).into_iter().collect();
                targets.extend(groups.get(name.as_str()).cloned().unwrap_or_else(node));
            }
            let mut targets: Vec<_> = targets.into_iter().flat_map(|target| self.leaves(target)).collect();
            targets.sort_unstable();
            targets.dedup();
            targets.iter().for_each(|target| self.nodes[*target].policies.push(self.policies.len()));
            self.policies.push(Policy {
                index: self.policies.len(),
                name,
                scope,
                at: &key.at,
                of_type,
                body: value,
                targets,
            });
        }
    }

    /// The policies of one type that target a node.
    pub fn policies_on(&self, node: &Template, of_type: &str) -> Vec<&Policy<'a>> {
        node.policies.iter().map(|index| &self.policies[*index]).filter(|policy| policy.of_type.is(of_type)).collect()
    }

    fn groups(&self, scope: usize) -> HashMap<&'a str, Vec<usize>> {
        let mut groups = HashMap::new();
        for (name, Entry { key, value }) in self.log.map(self.scopes[scope].body.part("groups"), "`groups`").entries() {
            self.log.keys(
                value,
                "a group",
                "type description metadata properties attributes members targets interfaces",
            );
            if let Some(of_type) = self.type_of(Section::Group, name, &key.at, value) {
                self.holder(
                    format!("`{name}`"),
                    &key.at,
                    &of_type.definition,
                    value.part("properties"),
                    Place { scope, ..Place::default() },
                )
                .check();
            }
            if let Some(interfaces) = value.part("interfaces").stated() {
                self.log.warning(&interfaces.at, "a group's operations are not run");
            }
            let members = value.get("members").or(value.get("targets")).unwrap_or(&NOTHING);
            let members = self.log.list(members, "`members`").iter();
            let nodes =
                members.filter_map(|member| self.node_named(scope, &member.written().unwrap_or_default(), &member.at));
            groups.insert(name, nodes.map(|node| node.index).collect());
        }
        groups
    }

    /// The type of a group, a policy or a relationship template, or an error.
    pub fn type_of(&self, section: Section, name: &str, at: &Position, body: &Node) -> Option<Rc<Type>> {
        if body.part("type").is_null() {
            self.log.error(at, format!("`{name}` needs a `type`"));
        }
        self.types.require(section, body.part("type").stated()?)
    }

    /// The node itself, or all that stand in for it.
    pub fn leaves(&self, node: usize) -> Vec<usize> {
        match self.nodes[node].inner {
            Some(scope) => self.scopes[scope].names.values().flat_map(|inner| self.leaves(*inner)).collect(),
            None => vec![node],
        }
    }

    /// The node, then its host, then that one's host.
    pub fn stack<'m>(&'m self, node: &'m Template) -> impl Iterator<Item = &'m Template> {
        std::iter::successors(Some(node), |node| node.host.or(node.owner).map(|index| &self.nodes[index]))
    }

    /// What a node ultimately sits on. It has as many instances as that has.
    pub fn base<'m>(&'m self, node: &'m Template) -> &'m Template {
        self.stack(node).last().unwrap_or(node)
    }
}

fn classify(node: &Template) -> Class {
    let is = |name: &str| node.of_type.is(name);
    if let Some(name) = entity::type_names().find(|name| is(name)) {
        Class::Entity(name)
    } else if is("tosca.nodes.Abstract.Compute") {
        Class::Compute
    } else if node.is_drip() {
        match &node.type_name {
            name if name.contains(".Container.Docker") || is("tosca.nodes.Container.Application") => Class::Container,
            name if name.ends_with(".Application.Connection") => Class::Connection,
            _ => Class::Inert,
        }
    } else if is("tosca.nodes.network.Network") {
        Class::Network
    } else if is("tosca.nodes.network.Port") {
        Class::Port
    } else if is("tosca.nodes.Storage.BlockStorage") {
        Class::Volume
    } else if is("tosca.nodes.Container.Application") {
        Class::Container
    } else if node.of_type.definition.part("requirements").get("host").is_some() || node.has_implementation() {
        Class::Software
    } else {
        Class::Inert
    }
}
