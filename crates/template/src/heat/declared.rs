//! One resource on its way into the topology, and what the resource types use to put it there.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;
use topology::function::heat::Function as F;
use topology::{Expr, Kind, Path, Presence, Removal, Resource};

use super::build::{Build, MAX_DEPTH, Place};
use super::exports::{Exports, Unlisted};
use super::partial::{self, NULL};
use super::registry::Implementation;
use super::schema::Fields;
use super::types::{self, ResourceType};
use super::{guards, outline};
use crate::document::{Node, Position};
use crate::entity::Declaration;
use crate::expression::is_unknown;
use crate::limits;
use crate::reader::AttributePosition;

/// A resource of a template or a member of a group, with its values computed.
pub(super) struct Request<'a> {
    pub name: &'a str,
    pub type_name: &'a str,
    pub at: &'a Position,
    /// Where the properties are written.
    pub node: Option<&'a Node>,
    pub properties: Expr,
    pub metadata: Expr,
    pub update_policy: Expr,
    pub description: Option<&'a str>,
    pub external_id: Option<Expr>,
    pub removal: Option<Removal>,
    pub waits: BTreeSet<Path>,
}

/// A request whose properties have been checked against its type.
pub(super) struct Declared<'a> {
    pub build: &'a Build<'a>,
    pub place: &'a Place,
    pub request: Request<'a>,
    pub path: Path,
    pub of: &'static ResourceType,
    pub properties: Fields,
    pub policy: Fields,
}

impl<'a> Request<'a> {
    /// Adds it, and all that it implies, to the topology.
    pub fn lower(mut self, build: &'a Build<'a>, place: &'a Place, implementation: Implementation) -> Exports {
        let (reader, at) = (build.reader, self.at);
        if place.prefix.len() + self.name.len() > limits::PATH_BYTES {
            let start = format!("{}{:.40}", place.prefix, self.name);
            reader.error(at, format!("`{start:.40}...` is longer than {} bytes", limits::PATH_BYTES));
            return Exports::unknown();
        }
        self.waits.extend(place.waits.iter().cloned());
        let has_room = build.count(at) && build.count_waits(&self.waits, at);
        if !has_room || !build.charge(place.registry.lookup_cost(self.name), at) {
            return Exports::unknown();
        }
        let of = match &implementation {
            Implementation::Type(of) => *of,
            Implementation::Template { .. } | Implementation::Entity(_) => &types::PLACEHOLDER,
        };
        let unchecked = of.takes_anything() || self.external_id.is_some();
        let (schema, given) = if unchecked { (&[][..], &NULL) } else { (of.properties, &self.properties) };
        let properties = Fields::check(reader, schema, given, self.node, at, self.type_name);
        let policy = if matches!(implementation, Implementation::Type(_)) && of.takes_anything() {
            &NULL
        } else {
            &self.update_policy
        };
        let policy = Fields::check(
            reader,
            of.update_policy,
            policy,
            None,
            at,
            &format!("the update policy of {}", self.type_name),
        );
        if self.metadata.constant().is_some_and(|metadata| !metadata.is_object() && !metadata.is_null()) {
            reader.error(at, format!("the metadata of `{}` must be a map", self.name));
        }
        let declared = Declared {
            build,
            place,
            path: format!("{}{}", place.prefix, self.name),
            request: self,
            of,
            properties,
            policy,
        };
        let exports = match (implementation, &declared.request.external_id) {
            (_, Some(id)) => declared.borrow(id.clone()),
            _ if declared.properties.has_unknown_shape => Exports::unknown(),
            (Implementation::Type(of), _) => (of.lower)(&declared),
            (Implementation::Template { file, at, entry }, _) => types::nested::provider(&declared, &file, &at, &entry),
            (Implementation::Entity(type_name), _) => declared.entity(type_name),
        };
        // A lowering that has given up has not come to read everything.
        if !exports.is_unknown() && !reader.has_errors() {
            for (name, at) in declared.properties.unread().into_iter().chain(declared.policy.unread()) {
                reader.warning(at, format!("`{name}` has no effect here"));
            }
        }
        guards::apply(build, place, declared.request.name);
        outline::note_resource(&declared, &exports);
        exports
    }

    /// Where a property is written.
    pub fn place(&self, property: &str) -> &'a Position {
        self.node.and_then(|node| node.as_map()?.get(property)).map_or(self.at, |entry| &entry.key.at)
    }
}

impl Declared<'_> {
    pub fn error(&self, at: &Position, message: impl std::fmt::Display) {
        self.build.reader.error(at, format!("`{}`: {message}", self.request.name));
    }

    pub fn warning(&self, at: &Position, message: impl Into<String>) {
        self.build.reader.warning(at, message);
    }

    /// A field whose value decides what is made, and so cannot wait for the cloud.
    pub fn known(&self, fields: &Fields, name: &str) -> Option<Value> {
        let value = fields.get(name)?;
        let known = value.constant();
        if known.is_none() && !is_unknown(&value) {
            self.error(fields.place(name), format!("`{name}` must be known before anything is created"));
        }
        known
    }

    /// A field that names a type or a file, which messages and listings will show.
    pub fn name(&self, fields: &Fields, name: &str) -> Option<String> {
        if partial::is_sensitive(&fields.value(name)) {
            self.error(fields.place(name), format!("`{name}` cannot be a hidden value"));
            return None;
        }
        self.known(fields, name)?.as_str().map(str::to_owned)
    }

    /// Whether a field is known to have this value.
    pub fn is(&self, fields: &Fields, name: &str, value: impl Into<Value>) -> bool {
        self.known(fields, name) == Some(value.into())
    }

    /// The items of a list whose length decides what is made.
    pub fn items(&self, fields: &Fields, name: &str) -> Vec<Expr> {
        let items = fields.get(name).and_then(|list| partial::items(&list));
        if items.is_none() {
            self.known(fields, name);
        }
        items.unwrap_or_default()
    }

    /// Reports it if more than one of these fields is set.
    pub fn at_most_one(&self, fields: &Fields, names: &[&str]) {
        if let [first, second, ..] = names.iter().filter(|name| fields.surely_has(name)).collect::<Vec<_>>()[..] {
            self.error(fields.place(second), format!("`{first}` and `{second}` cannot be given together"));
        }
    }

    /// Reports it if none of these fields is set.
    pub fn at_least_one(&self, fields: &Fields, names: &[&str]) {
        if !names.iter().any(|name| fields.has(name)) {
            self.error(&fields.at, format!("one of `{}` is needed", names.join("`, `")));
        }
    }

    pub fn exactly_one(&self, fields: &Fields, names: &[&str]) {
        self.at_most_one(fields, names);
        self.at_least_one(fields, names);
    }

    /// As much of a call as can be computed now. A failure is reported at the property `name`.
    pub fn call(&self, function: F, arguments: Vec<Expr>, name: &str) -> Expr {
        let at = self.properties.place(name);
        let result = partial::call(function, arguments).map_err(|fault| self.error(at, fault));
        self.build.admit(result.unwrap_or(Expr::Unknown), at)
    }

    pub fn id(&self) -> Expr {
        Expr::id_of(&self.path)
    }

    pub fn physical_name(&self) -> Expr {
        self.build.physical_name(self.place, self.request.name).into()
    }

    pub fn removal(&self) -> Removal {
        self.request.removal.unwrap_or(self.place.removal)
    }

    /// A resource of the type's kind, with the properties that are simply copied.
    pub fn resource(&self) -> Resource {
        let mut resource = Resource::new(self.of.kind);
        let positions = &mut self.build.lowered.borrow_mut().attribute_positions;
        for (name, value, at) in self.properties.copied() {
            positions.push(AttributePosition { path: self.path.as_str().into(), name: name.into(), at: at.clone() });
            resource.attributes.insert(name.to_owned(), value);
        }
        // The resource's own description stands in for the property.
        if let Some(description) = self.request.description
            && self.of.properties.iter().any(|property| property.name == "description")
        {
            resource.attributes.entry("description".into()).or_insert_with(|| description.into());
        }
        resource
    }

    fn insert(&self, path: &str, mut resource: Resource) {
        resource.rolling = self.place.rolling.clone();
        resource.cloud = self.place.cloud.clone();
        resource.origin = Some(self.request.at.origin());
        if self.build.hold(resource.bytes(), self.request.at) {
            let read: BTreeSet<&str> = resource.attributes.values().flat_map(Expr::references).collect();
            resource.depends_on.extend(self.request.waits.iter().filter(|path| !read.contains(path.as_str())).cloned());
        } else {
            resource = Resource::new(resource.kind);
        }
        self.build.lowered.borrow_mut().topology.resources.insert(path.to_owned(), resource);
    }

    /// Adds the resource at the declaration's own path, and gives what the type shows of it.
    pub fn add(&self, resource: Resource) -> Exports {
        if self.removal() == Removal::Snapshot && !resource.kind.spec().snapshots {
            self.error(self.request.at, "only a server or a volume can have the deletion policy Snapshot");
        }
        let removal = if resource.kind.spec().snapshots { self.removal() } else { self.part_removal() };
        self.insert(&self.path, Resource { type_name: self.request.type_name.to_owned(), removal, ..resource });
        let reference = Expr::attribute(&self.path, self.of.reference);
        let exports = Exports::new(self.request.name, reference, vec![self.path.clone()]);
        Exports { fields: Some((self.of, self.path.clone())), ..exports }
    }

    /// The parts of a retained resource are retained too.
    fn part_removal(&self) -> Removal {
        if self.removal() == Removal::Retain { Removal::Retain } else { Removal::Delete }
    }

    /// Adds a resource that the declaration implies, and gives its path.
    pub fn add_part(&self, part: &str, resource: Resource) -> Path {
        // Added even beyond a limit, since the caller goes on to use it.
        self.build.count(self.request.at);
        self.build.count_waits(&self.request.waits, self.request.at);
        let path = format!("{}/{part}", self.path);
        let removal = if resource.removal == Removal::Delete { self.part_removal() } else { resource.removal };
        self.insert(&path, Resource { removal, ..resource });
        path
    }

    /// Adds a resource that makes nothing and is complete once `paths` are, for others to wait on.
    pub fn add_anchor(&self, reference: Expr, paths: impl IntoIterator<Item = Path>) -> Exports {
        Exports {
            reference,
            ..self.add(Resource { depends_on: paths.into_iter().collect(), ..Resource::new(Kind::Value) })
        }
    }

    /// The place of what it holds. `entry` is the registry's key that chose its template.
    pub fn inside(&self, entry: Option<&str>) -> Option<Place> {
        if self.place.depth >= MAX_DEPTH {
            self.error(self.request.at, format!("templates and groups nest more than {MAX_DEPTH} deep"));
            return None;
        }
        self.build.lowered.borrow_mut().containers.insert(self.path.clone());
        let place = Place {
            prefix: format!("{}/", self.path),
            name: self.build.physical_name(self.place, self.request.name),
            depth: self.place.depth + 1,
            registry: Rc::new(self.place.registry.within(self.request.name, entry)),
            waits: self.request.waits.clone(),
            removal: self.part_removal(),
            rolling: self.place.rolling.clone(),
            group: self.place.group.clone(),
            cloud: self.place.cloud.clone(),
        };
        outline::note_place(self.build, &place);
        Some(place)
    }

    fn borrow(&self, id: Expr) -> Exports {
        if ["OS::Heat::None", "OS::Heat::Value"].contains(&self.request.type_name) {
            return self.add_anchor(id, []);
        }
        if self.of.kind == Kind::Value {
            self.error(self.request.at, format!("`external_id` is not supported for {}", self.request.type_name));
            return Exports::unknown();
        }
        if let Some(node) = self.request.node {
            self.warning(&node.at, "the properties of a resource with an `external_id` are ignored");
        }
        let can_be_found =
            self.of.kind.spec().collection().is_some_and(|it| it.key.is_empty() || it.named_by.is_some());
        if can_be_found || self.of.kind == Kind::PoolMember {
            return self.add(borrowed(self.of.kind, id));
        }
        // A relation, or a resource that is in no cloud, has no id to be read by. It stands for the id alone.
        Exports { fields: None, unlisted: Unlisted::Always(NULL), ..self.add_anchor(id, []) }
    }

    fn entity(&self, type_name: String) -> Exports {
        let request = &self.request;
        if self.place.cloud.is_some() {
            self.error(
                request.at,
                format!("{type_name} is not supported in another region; give it a `provider` instead"),
            );
        }
        let Some(given) = partial::entries(&request.properties) else {
            if !is_unknown(&request.properties) {
                self.error(request.at, "its properties must be a map whose keys are known before anything is created");
            }
            return Exports::unknown();
        };
        if !self.build.hold(request.properties.bytes(), request.at) {
            return Exports::unknown();
        }
        self.build.lowered.borrow_mut().entities.push(Declaration {
            path: self.path.clone(),
            type_name: type_name.clone(),
            properties: given
                .into_iter()
                .map(|(name, value)| (name.clone(), (value, request.place(&name).clone())))
                .collect(),
            depends_on: request.waits.iter().cloned().collect(),
            removal: Some(self.removal()),
            at: request.at.clone(),
        });
        Exports {
            unlisted: Unlisted::Entity(type_name),
            ..Exports::new(request.name, self.id(), vec![self.path.clone()])
        }
    }
}

/// An object that the cloud has already.
pub(super) fn borrowed(kind: Kind, name: Expr) -> Resource {
    Resource { presence: Presence::Borrowed, ..Resource::new(kind).with("name", name) }
}
