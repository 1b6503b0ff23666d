//! The declared entities, checked against their schema and linked to each other.

mod linking;

use std::collections::HashMap;

use serde_json::Value;
use topology::kind::Shape;
use topology::{Expr, Kind, Path, Presence, Removal, Resource};

use super::Declaration;
use super::relations;
use super::schema::Entity;
use crate::did_you_mean;
use crate::document::Position;
use crate::expression::{self, NULL, is_unknown};
use crate::reader::Reader;

/// One end of a relation.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Link {
    /// An index into [`Model::items`].
    Declared(usize),
    /// The name or id of something that exists already, or a resource of another type.
    Outside(Expr),
}

pub(super) struct Item {
    pub index: usize,
    pub path: Path,
    pub entity: Entity,
    pub at: Position,
    values: HashMap<String, Expr>,
    /// Of every property that is written, even a refused one.
    positions: HashMap<String, Position>,
    links: HashMap<&'static str, Vec<Link>>,
    depends_on: Vec<Path>,
    removal: Option<Removal>,
    pub cloud: Option<String>,
}

impl Item {
    /// The value that the template gives.
    pub fn given(&self, name: &str) -> Option<Expr> {
        self.values.get(name).cloned()
    }

    /// The value that the template gives, or else the default.
    pub fn value(&self, name: &str) -> Expr {
        let default = || serde_json::from_str::<Value>(self.entity.property(name)?.default?).ok().map(Expr::Value);
        self.given(name).or_else(default).unwrap_or(NULL)
    }

    pub fn position(&self, name: &str) -> &Position {
        self.positions.get(name).unwrap_or(&self.at)
    }

    pub fn links(&self, relation: &str) -> &[Link] {
        self.links.get(relation).map_or(&[], Vec::as_slice)
    }

    pub fn presence(&self) -> Presence {
        let is = |name, wanted: bool| self.given(name).and_then(|flag| flag.constant()) == Some(wanted.into());
        match (is("managed", false), is("purged", true)) {
            (true, _) => Presence::Borrowed,
            (_, true) => Presence::Absent,
            _ => Presence::Managed,
        }
    }
}

pub(super) struct Model<'a> {
    pub reader: &'a Reader<'a>,
    pub items: Vec<Item>,
    by_path: HashMap<Path, usize>,
    by_name: HashMap<String, Vec<usize>>,
    /// The entities whose relation of this name leads to this one.
    pointing: HashMap<(usize, &'static str), Vec<usize>>,
}

impl<'a> Model<'a> {
    pub fn new(reader: &'a Reader<'a>, declarations: Vec<Declaration>) -> Self {
        let (by_path, by_name, pointing) = Default::default();
        let mut model = Self { reader, items: Vec::new(), by_path, by_name, pointing };
        let stated: Vec<_> = declarations.into_iter().flat_map(|declaration| model.declare(declaration)).collect();
        for (index, name, value) in stated {
            model.relate(index, &name, &value);
        }
        for item in &model.items {
            for (name, links) in &item.links {
                for target in
                    links.iter().filter_map(|link| if let Link::Declared(to) = link { Some(*to) } else { None })
                {
                    model.pointing.entry((target, name)).or_default().push(item.index);
                }
            }
        }
        model.assign_clouds();
        model.items.iter().for_each(|item| model.check_complete(item));
        model.check_unique();
        model
    }

    /// Takes in a declaration's attributes, and gives back its relations.
    fn declare(&mut self, declaration: Declaration) -> Vec<(usize, String, Expr)> {
        let Declaration { path, type_name, properties, depends_on, removal, at } = declaration;
        let Some(entity) = Entity::named(&type_name) else {
            let hint = did_you_mean(&type_name, super::type_names());
            self.reader.error(&at, format!("there is no type `{type_name}`{hint}"));
            return Vec::new();
        };
        let (index, (values, positions, links)) = (self.items.len(), Default::default());
        let mut item = Item { index, path, entity, at, values, positions, links, depends_on, removal, cloud: None };
        let mut stated = Vec::new();
        for (name, (value, at)) in properties.into_iter().filter(|(_, (value, _))| *value != NULL) {
            if let Some(property) = entity.property(&name) {
                match conform(value, property.shape, property.default.is_some()) {
                    Ok(value) => item.values.extend(value.map(|value| (name.clone(), value))),
                    Err(reason) => self.reader.error(&at, format!("`{name}` {reason}")),
                }
            } else if relations::names(entity).contains(&name.as_str()) {
                stated.push((index, name.clone(), value));
            } else {
                self.reader.error(&at, unknown_property(entity, &name));
            }
            item.positions.insert(name, at);
        }
        self.warn_of_idle_settings(&item);
        if let Some(Value::String(name)) = item.given("name").and_then(|name| name.constant()) {
            self.by_name.entry(name).or_default().push(index);
        }
        self.by_path.insert(item.path.clone(), index);
        self.items.push(item);
        stated
    }

    fn warn_of_idle_settings(&self, item: &Item) {
        let is_true = |name| item.given(name) == Some(true.into());
        for name in ["send_event", "auto_agent", "remote_agent"].into_iter().filter(|name| is_true(name)) {
            self.reader.warning(item.position(name), format!("`{name}` has no effect: Runnel runs no agents"));
        }
        if item.entity == Entity::Provider && item.given("admin_url").is_some() {
            self.reader.warning(item.position("admin_url"), "`admin_url` has no effect: the cloud's catalog is used");
        }
        if item.presence() == Presence::Borrowed && is_true("purged") {
            self.reader.warning(item.position("purged"), "`purged` has no effect on what is not `managed`");
        }
    }

    pub fn at_path(&self, path: &str) -> Option<&Item> {
        self.by_path.get(path).map(|index| &self.items[*index])
    }

    pub fn declared(&self, link: &Link) -> Option<&Item> {
        if let Link::Declared(index) = link { Some(&self.items[*index]) } else { None }
    }

    /// The entity that a relation leads to, if it is one of this template's.
    pub fn target(&self, item: &Item, relation: &str) -> Option<&Item> {
        self.declared(item.links(relation).first()?)
    }

    /// The entities of these sorts whose `relation` leads to `item`, in the order of the template.
    pub fn sources(&self, item: &Item, relation: &'static str, sorts: &[Entity]) -> Vec<&Item> {
        let all = self.pointing.get(&(item.index, relation)).into_iter().flatten().map(|index| &self.items[*index]);
        all.filter(|source| sorts.contains(&source.entity)).collect()
    }

    pub fn id(&self, link: &Link) -> Expr {
        match link {
            Link::Declared(index) => Expr::id_of(&self.items[*index].path),
            Link::Outside(name) => name.clone(),
        }
    }

    /// The id of what a relation leads to.
    pub fn id_at(&self, item: &Item, relation: &str) -> Option<Expr> {
        item.links(relation).first().map(|link| self.id(link))
    }

    /// A value that decides which resources there are, and so must be known when the template is read.
    fn settled(&self, item: &Item, name: &str) -> Option<Value> {
        let value = item.value(name);
        if value.constant().is_none() && !is_unknown(&value) {
            self.reader.error(item.position(name), format!("`{name}` cannot depend on another resource"));
        }
        value.constant()
    }

    pub fn text(&self, item: &Item, name: &str) -> Option<String> {
        self.settled(item, name)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    pub fn number(&self, item: &Item, name: &str) -> Option<u64> {
        self.settled(item, name)?.as_u64()
    }

    /// Whether a flag is known to have this value.
    pub fn is(&self, item: &Item, name: &str, wanted: bool) -> bool {
        self.settled(item, name) == Some(wanted.into())
    }

    /// A resource with what every entity has: its cloud, flags, order and place, and these attributes if it is managed.
    pub fn resource(&self, item: &Item, kind: Kind, attributes: &[(&str, Option<Expr>)]) -> Resource {
        let required = item.links("requires").iter().map(|link| self.id(link));
        let required: Vec<Path> =
            required.flat_map(|id| Vec::from_iter(id.references().into_iter().map(Path::from))).collect();

        let presence = item.presence();
        let kept = attributes.iter().filter(|(name, _)| presence == Presence::Managed || *name == "name");
        let waits = item.given("retries").or(item.given("wait")).is_some();
        let timeout = || Some(self.number(item, "retries")?.max(1).saturating_mul(self.number(item, "wait")?));
        Resource {
            type_name: item.entity.name().to_owned(),
            attributes: kept.filter_map(|(name, value)| Some(((*name).to_owned(), value.clone()?))).collect(),
            cloud: item.cloud.clone(),
            depends_on: item.depends_on.iter().cloned().chain(required).collect(),
            presence,
            removal: match item.removal.unwrap_or_default() {
                _ if self.is(item, "purge_on_delete", false) => Removal::Retain,
                stated => stated,
            },
            timeout_seconds: timeout().filter(|_| waits),
            origin: Some(item.at.origin()),
            ..Resource::new(kind)
        }
    }

    /// A resource that has no flags of its own and shares the fate of `parent`, unless that is only borrowed.
    pub fn part_of(&self, parent: Option<&Item>, mut part: Resource) -> Resource {
        if let Some(parent) = parent {
            let whole = self.resource(parent, part.kind, &[]);
            if whole.presence == Presence::Absent {
                part.presence = Presence::Absent;
            }
            if whole.presence == Presence::Managed && whole.removal == Removal::Retain {
                part.removal = Removal::Retain;
            }
        }
        part
    }
}

/// The value in its canonical spelling; nothing for an optional one that is empty.
fn conform(value: Expr, shape: Shape, is_optional: bool) -> Result<Option<Expr>, String> {
    let Some(known) = value.constant() else { return Ok(Some(value)) };
    if known == "" && is_optional {
        return Ok(None);
    }
    let known = if matches!(shape, Shape::Flag) { expression::flag(&known).map_or(known, Value::from) } else { known };
    let normal = shape.normalise(&known)?;
    if matches!(shape, Shape::Integer) && normal.as_u64().is_none() {
        return Err("must not be negative".into());
    }
    let is_hidden = expression::contains(&value, |part| matches!(part, Expr::Sensitive(_)));
    Ok(Some(if is_hidden { expression::hide(normal.into()) } else { normal.into() }))
}

fn unknown_property(entity: Entity, name: &str) -> String {
    match (entity, name) {
        (Entity::Role, "role_id") | (Entity::EndPoint, "service_id") => {
            format!("`{name}` is derived, and cannot be set")
        }
        (Entity::Host, "vm") | (Entity::VirtualMachine, "host") => {
            format!("`{name}` cannot be set: a Host makes its own virtual machine, and stands wherever one can")
        }
        _ => {
            let known = entity.properties().map(|property| property.name).chain(relations::names(entity));
            format!("an {} has no property `{name}`{}", entity.name(), did_you_mean(name, known))
        }
    }
}
