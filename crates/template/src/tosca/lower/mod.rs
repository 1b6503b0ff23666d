//! Turns the checked model into resources, software and workload.

mod balancer;
mod components;
mod compute;
mod containers;
mod drip;
mod endpoints;
mod im;
mod implementations;
mod mounts;
mod network;
mod playbooks;
mod policies;
mod sizing;
mod software;
mod storage;

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use topology::{BYTES_PER_DEPENDENCY, Context, Expr, Kind, Output, Path, Resource};

use super::functions::OPERATION_OUTPUT;
use super::grammar::DEFINITION;
use super::im::{Exposure, TASK_OUTPUT};
use super::model::{Class, Model, Place, Template};
use super::properties::Holder;
use super::syntax::Parts;
use crate::entity::{self, Declaration};
use crate::expression::{self, NULL};
use crate::reader::{AttributePosition, Lowered};
use crate::{DeclaredResource, limits};

struct Lowering<'m> {
    model: &'m Model<'m>,
    out: Lowered,
    /// By the index of each of the Infrastructure Manager's machines.
    exposures: HashMap<usize, Exposure>,
    /// Identifies the roles and collections that playbooks get, if there are any.
    library_digest: Option<String>,
}

pub(super) fn lower<'m>(model: &'m Model<'m>) -> Lowered {
    let mut lowering = Lowering { model, out: Lowered::default(), exposures: HashMap::new(), library_digest: None };
    if lowering.instances_fit() {
        let machines = model.nodes.iter().filter(|node| node.is_im_machine());
        lowering.exposures = machines.map(|node| (node.index, model.exposure(node))).collect();
        lowering.out.topology.workload.numbers = model.numbers();
        model.nodes.iter().for_each(|node| lowering.node(node));
        for node in model.nodes.iter().filter(|node| !node.is_balancer()) {
            lowering.endpoints(node);
            lowering.publish(node);
            lowering.connections(node);
        }
        lowering.library();
        lowering.software();
        lowering.host_names();
        lowering.policies();
        lowering.keep_gpus_apart();
        lowering.drip_settings();
    }
    lowering.outputs();
    let declared = model.scopes[0].names.values().map(|index| &model.nodes[*index]);
    lowering.out.resources =
        declared.map(|node| DeclaredResource { name: node.name.clone(), type_name: node.type_name.clone() }).collect();
    lowering.out
}

impl<'m> Lowering<'m> {
    /// Whether the instances are few enough, and each has a name of its own.
    fn instances_fit(&self) -> bool {
        let model = self.model;
        let mut names = HashMap::new();
        for node in &model.nodes {
            for name in (0..model.count(node)).map(|instance| node.instance_name(instance)) {
                if let Some(other) = names.insert(name.clone(), &node.name) {
                    model.log.fatal(
                        &node.at,
                        format!("`{other}` and `{}` both have an instance called `{name}`", node.name),
                    );
                }
            }
            if names.len() > limits::RESOURCES {
                model.log.fatal(&node.at, format!("the nodes have more than {} instances", limits::RESOURCES));
                return false;
            }
        }
        !model.log.is_spent()
    }

    fn node(&mut self, node: &'m Template) {
        let model = self.model;
        self.warn_of_elasticity(node);
        if let Some(platform) = model.foreign_platform(node) {
            let (name, type_name) = (&node.name, &node.type_name);
            model.log.unfit(&node.at, format!("`{name}` ({type_name}) {platform}, which Runnel does not drive"));
        }
        if node.class == Class::Compute || node.is_component() || node.class == Class::Container {
            self.out.topology.workload.groups.extend(model.group(node).map(|group| (node.name.clone(), group)));
        } else if let Some(scaling) = model.scaling(node) {
            let sizes = "count min_instances max_instances default_instances";
            scaling.ignore(sizes, "a node has as many instances as its machine");
        }
        for instance in 0..model.count(node) {
            match node.class {
                Class::Compute => self.compute(node, instance),
                Class::Network => self.network(node),
                Class::Port => self.unbound_port(node),
                Class::Volume => self.volume(node, instance),
                Class::Entity(type_name) => self.entity(node, type_name),
                Class::Software | Class::Container => self.component(node, instance),
                Class::Inert if node.is_balancer() => self.balancer(node),
                Class::Inert => self.inert(node),
                Class::Implied => self.implied(node),
                Class::Connection | Class::Substituted => {}
            }
        }
        if node.class == Class::Container {
            self.container(node);
        }
    }

    fn inert(&self, node: &Template) {
        let log = self.model.log;
        if node.of_type.is("tosca.nodes.Storage.ObjectStorage") {
            log.unfit(&node.at, format!("Runnel cannot create a `{}`", node.type_name));
        } else if (node.is_drip() || !node.is_untyped) && self.model.foreign_platform(node).is_none() {
            log.warning(
                &node.at,
                format!("`{}` creates nothing: it is no cloud resource, and runs nothing", node.name),
            );
        }
    }

    fn entity(&mut self, node: &'m Template, type_name: &'static str) {
        let model = self.model;
        let holder = model.properties(node, 0);
        let mut properties: IndexMap<_, _> = holder
            .names()
            .into_iter()
            .map(|name| (name.to_owned(), (holder.value(name), holder.position(name).clone())))
            .collect();
        let relations = entity::relation_names(type_name);
        for link in node.links.iter().filter(|link| relations.contains(&link.name.as_str())) {
            let (value, _) = properties.entry(link.name.clone()).or_insert_with(|| (NULL, link.at.clone()));
            let mut ends = expression::items(value).unwrap_or_else(|| vec![value.clone()]);
            ends.push(Expr::id_of(&model.nodes[link.target].name));
            *value = ends.into();
        }
        properties.values_mut().for_each(|(value, at)| self.check_for_cloud(value, at));
        self.out.entities.push(Declaration {
            path: node.name.clone(),
            type_name: type_name.to_owned(),
            properties,
            depends_on: self.dependencies(node, 0).into_iter().collect(),
            removal: self.removal(node),
            at: node.at.clone(),
        });
    }

    /// The resources that a node's `dependency` requirements, and others of that sort, put before it.
    fn dependencies(&self, node: &'m Template, instance: u32) -> BTreeSet<Path> {
        let model = self.model;
        let orders = node.links.iter().filter(|link| link.relationship.name() == "tosca.relationships.DependsOn");
        let mut paths = BTreeSet::new();
        for target in orders.flat_map(|link| model.leaves(link.target)).map(|index| &model.nodes[index]) {
            if matches!(target.class, Class::Compute | Class::Network | Class::Port | Class::Volume | Class::Entity(_))
                || target.is_balancer()
            {
                paths.extend(self.instances_seen(node, instance, target).map(|far| target.instance_name(far)));
            }
        }
        paths
    }

    /// The instances of `target` that one instance of `node` relates to: the one on its own machine, or else all.
    fn instances_seen(&self, node: &'m Template, instance: u32, target: &'m Template) -> std::ops::Range<u32> {
        let model = self.model;
        let seen = if model.base(node).index == model.base(target).index {
            instance..instance + 1
        } else {
            0..model.count(target)
        };
        if model.log.spend((BYTES_PER_DEPENDENCY + target.name.len()) * seen.len(), &node.at) { seen } else { 0..0 }
    }

    /// A node's own resource, with no attributes yet.
    fn resource(&self, node: &'m Template, instance: u32, kind: Kind) -> Resource {
        Resource {
            type_name: node.type_name.clone(),
            depends_on: self.dependencies(node, instance),
            removal: self.removal(node).unwrap_or_default(),
            origin: Some(node.at.origin()),
            ..Resource::new(kind)
        }
    }

    /// Adds a resource, with attributes that are properties under other names.
    fn add(&mut self, path: Path, mut resource: Resource, holder: &Holder, renamed: &[(&str, &str)]) {
        for (attribute, property) in renamed {
            if let Some(mut value) = holder.some(property) {
                self.check_for_cloud(&mut value, holder.position(property));
                resource.attributes.insert((*attribute).to_owned(), value);
                let (name, at) = ((*attribute).into(), holder.position(property).clone());
                self.out.attribute_positions.push(AttributePosition { path: path.as_str().into(), name, at });
            }
        }
        self.out.topology.resources.insert(path, resource);
    }

    /// Refuses what cannot be part of a value that is sent to the cloud.
    fn check_for_cloud(&self, value: &mut Expr, at: &crate::document::Position) {
        if expression::contains(value, |part| *part == Expr::Context(Context::PrivateKey)) {
            self.model.log.unfit(at, "a login's private key is never sent to the cloud");
        }
        self.without_operation_outputs(value, at);
    }

    /// Only another operation can wait for what an operation leaves, since all run after the resources are made.
    fn without_operation_outputs(&self, value: &mut Expr, at: &crate::document::Position) {
        value.rewrite(&mut |part| {
            if matches!(part, Expr::Attribute { resource, .. } if resource.starts_with(OPERATION_OUTPUT)) {
                self.model.log.unfit(at, "an operation's output can only be the whole of a later operation's input");
                *part = Expr::Unknown;
            } else if matches!(part, Expr::Attribute { resource, .. } if resource == TASK_OUTPUT) {
                self.model.log.unfit(at, "what Ansible prints cannot be passed on; use `get_operation_output`");
                *part = Expr::Unknown;
            }
        });
    }

    fn outputs(&mut self) {
        let model = self.model;
        for (name, entry) in model.log.map(model.scopes[0].body.part("outputs"), "`outputs`").entries() {
            model.log.keys(&entry.value, "an output", DEFINITION);
            let Some(written) = entry.value.get("value").or(entry.value.get("default")) else {
                model.log.error(&entry.key.at, format!("the output `{name}` needs a `value`"));
                continue;
            };
            let mut value = model.value(written, &entry.value, &format!("the output `{name}`"), Place::default());
            if let Some(printer) = im::printer(&value) {
                let advice = "the deployment's results show it (command line: `runnel results NAME --verbose`)";
                let message = format!("the output `{name}` is left out, as it is what {printer} prints; {advice}");
                model.log.warning(&written.at, message);
                continue;
            }
            self.without_operation_outputs(&mut value, &written.at);
            let description = entry.value.part("description").written();
            self.out.topology.outputs.insert(name.to_owned(), Output { value, description });
            self.out.output_positions.insert(name.to_owned(), written.at.clone());
        }
    }
}
