//! The `openstack::` entities, which every dialect can declare.
//!
//! A front end only collects [`Declaration`]s. They are checked and lowered together once it has finished, because
//! a relation can be stated at either of its ends. `Expr::id_of(path)` stands for the entity declared at `path`.

mod compute;
mod facts;
mod find;
mod firewall;
mod identity;
mod model;
mod network;
mod relations;
mod schema;

use std::collections::HashSet;

pub use facts::attribute;
pub use find::{find_flavor, find_image};
use indexmap::IndexMap;
use model::{Item, Model};
use schema::Entity;
use topology::{CloudExpectation, Expr, Kind, Path, Removal, Resource, Topology};

use crate::document::Position;
use crate::reader::{Lowered, Reader};

/// An entity as a template declares it.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub path: Path,
    /// One of [`type_names`].
    pub type_name: String,
    /// Its attributes and relations.
    pub properties: IndexMap<String, (Expr, Position)>,
    pub depends_on: Vec<Path>,
    /// A deletion policy. `Delete` yields to `purge_on_delete: false`.
    pub removal: Option<Removal>,
    pub at: Position,
}

/// The entities' type names: `openstack::Network` and the rest, with `ssh::Key` and `std::OS`.
pub fn type_names() -> impl Iterator<Item = &'static str> {
    Entity::ALL.iter().map(|entity| entity.name())
}

/// The names of an entity's relations, from either end.
pub(crate) fn relation_names(type_name: &str) -> Vec<&'static str> {
    Entity::named(type_name).map(relations::names).unwrap_or_default()
}

/// Whether the entity makes a server that software can be installed on.
pub(crate) fn is_machine(type_name: &str) -> bool {
    Entity::named(type_name).is_some_and(|entity| schema::MACHINES.contains(&entity))
}

/// Turns the declared entities into resources.
pub(crate) fn lower(reader: &Reader, lowered: &mut Lowered) {
    let model = Model::new(reader, std::mem::take(&mut lowered.entities));
    let mut out = Output { model: &model, topology: &mut lowered.topology, folded: Vec::new() };
    for item in &model.items {
        match item.entity {
            Entity::Provider => out.provider(item),
            Entity::Project => out.project(item),
            Entity::User => out.user(item),
            Entity::Role => out.role(item),
            Entity::Service => out.service(item),
            Entity::EndPoint => out.endpoint(item),
            Entity::Network => out.network(item),
            Entity::Subnet => out.subnet(item),
            Entity::Router => out.router(item),
            Entity::Route => out.route(item),
            Entity::RouterPort => out.router_port(item),
            Entity::HostPort => out.host_port(item),
            Entity::FloatingIP => out.floating_ip(item),
            Entity::SecurityGroup => out.security_group(item),
            Entity::IPrule | Entity::GroupRule => out.rule_of_outside_group(item),
            Entity::VirtualMachine | Entity::Host => out.machine(item),
            Entity::Key => out.key(item),
            Entity::Os => out.fold(item, None),
            Entity::Volume => out.volume(item),
            Entity::VolumeAttachment => out.volume_attachment(item),
            Entity::ServerGroup => out.server_group(item),
        }
    }
    facts::resolve(&model, out.topology);
    out.finish();
}

/// The topology that the entities are added to.
struct Output<'a> {
    model: &'a Model<'a>,
    topology: &'a mut Topology,
    /// Entities that need no resource of their own, each with the one that it became part of.
    folded: Vec<(&'a Item, Option<Path>)>,
}

impl<'a> Output<'a> {
    /// Adds an entity's own resource.
    fn add(&mut self, item: &Item, resource: Resource) {
        self.topology.resources.insert(item.path.clone(), resource);
    }

    /// Adds a resource that an entity implies, and gives its path.
    fn add_part(&mut self, item: &Item, part: &str, mut resource: Resource) -> Path {
        let path = format!("{}/{part}", item.path);
        resource.type_name = resource.kind.spec().name.to_owned();
        if resource.removal == Removal::Snapshot {
            resource.removal = Removal::Delete;
        }
        self.topology.resources.insert(path.clone(), resource);
        path
    }

    fn fold(&mut self, item: &'a Item, into: Option<Path>) {
        self.folded.push((item, into));
    }

    fn provider(&mut self, item: &'a Item) {
        for secret in ["password", "token"].into_iter().filter(|name| item.given(name).is_some()) {
            let message = format!(
                "a template may not hold a cloud's `{secret}`: store the credentials (command line: `runnel cloud add`), and \
                 give that cloud's name as the provider's `name`"
            );
            self.model.reader.error(item.position(secret), message);
        }
        if let Some(name) = self.model.text(item, "name") {
            let [auth_url, project, user] = ["connection_url", "tenant", "username"].map(|p| self.model.text(item, p));
            self.topology.clouds.insert(name, CloudExpectation { auth_url, project, user });
        }
        self.fold(item, None);
    }

    /// Gives a folded entity a stand-in, if anything refers to it.
    fn finish(self) {
        if self.folded.is_empty() {
            return;
        }
        let mut used: HashSet<Path> = self.topology.resources.values().flat_map(|r| r.depends_on.clone()).collect();
        for expression in self.topology.expressions_mut() {
            used.extend(expression.references().into_iter().map(str::to_owned));
        }
        for (item, into) in self.folded.into_iter().filter(|(item, _)| used.contains(&item.path)) {
            let stand_in = Resource {
                type_name: item.entity.name().to_owned(),
                depends_on: into.into_iter().collect(),
                origin: Some(item.at.origin()),
                ..Resource::new(Kind::Value)
            };
            self.topology.resources.insert(item.path.clone(), stand_in);
        }
    }
}
