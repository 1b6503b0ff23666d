//! Resolves the relations that the entities state, and checks what can only be told once all are linked.

use std::collections::{BTreeSet, HashMap};

use topology::{Expr, Presence};

use super::{Item, Link, Model};
use crate::did_you_mean;
use crate::entity::facts;
use crate::entity::relations::{self, Count, Relation};
use crate::entity::schema::{Entity, MACHINES};
use crate::expression::{self, NULL, is_unknown};

impl Model<'_> {
    pub(super) fn relate(&mut self, index: usize, name: &str, value: &Expr) {
        let entity = self.items[index].entity;
        for end in expression::items(value).unwrap_or_else(|| vec![value.clone()]).into_iter().filter(|e| *e != NULL) {
            if let Some(relation) = relations::forward(entity).find(|relation| relation.name == name) {
                let Some(link) = self.find(index, name, relation.to, &end, true) else { continue };
                if let ("eth0_port", Link::Declared(port)) = (name, &link) {
                    self.link(*port, "vm", Link::Declared(index));
                }
                self.link(index, relation.name, link);
            } else if let Some(relation) = relations::backward(entity).find(|relation| relation.back == name) {
                // A router can take a subnet that exists already; no other reverse end can name an outsider.
                let takes_outsiders = (entity, name) == (Entity::Router, "subnets");
                match self.find(index, name, relation.from, &end, takes_outsiders) {
                    Some(Link::Declared(other)) => self.link(other, relation.name, Link::Declared(index)),
                    Some(outside) => self.link(index, relation.back, outside),
                    None => {}
                }
            }
        }
    }

    fn link(&mut self, from: usize, relation: &'static str, link: Link) {
        let links = self.items[from].links.entry(relation).or_default();
        if !links.contains(&link) {
            links.push(link);
        }
    }

    /// What `end` names: an entity by reference, by its name in the template or by its own name, or an outsider.
    fn find(&self, from: usize, relation: &str, wanted: &[Entity], end: &Expr, outsiders: bool) -> Option<Link> {
        let item = &self.items[from];
        let at = item.position(relation);
        let fits = |index: &usize| wanted.contains(&self.items[*index].entity);
        let text = end.constant().and_then(|value| value.as_str().map(str::to_owned));
        let found = match (end, &text) {
            (Expr::Attribute { resource, name }, _) if facts::is_identity(name) => self.by_path.get(resource),
            (_, Some(text)) => {
                let folder = item.path.rfind('/').map_or("", |end| &item.path[..=end]);
                let sibling = self.by_path.get(&format!("{folder}{text}"));
                let named: Vec<_> = self.by_name.get(text).into_iter().flatten().filter(|index| fits(index)).collect();
                if named.len() > 1 && !sibling.is_some_and(fits) {
                    self.reader.error(at, format!("several entities have the name that `{relation}` gives"));
                    return None;
                }
                sibling.filter(|index| fits(index)).or(named.first().copied()).or(sibling)
            }
            _ => None,
        };
        let expected = wanted[0].name();
        if let Some(index) = found {
            if !fits(index) {
                let Item { path, entity, .. } = &self.items[*index];
                self.reader
                    .error(at, format!("`{relation}` takes an {expected}, and `{path}` is an {}", entity.name()));
            }
            return fits(index).then_some(Link::Declared(*index));
        }
        let candidates = self.items.iter().filter(|other| fits(&other.index)).map(|other| &other.path);
        let hint = text.as_ref().map(|text| did_you_mean(text, candidates)).unwrap_or_default();
        let is_allowed = match relation {
            "requires" => !end.references().is_empty(),
            "provider" => text.is_some(),
            "vm" | "eth0_port" => false,
            "os" => true,
            _ => outsiders && (text.is_some() || end.constant().is_none()),
        };
        if !is_allowed && !is_unknown(end) {
            let what = if wanted.len() > MACHINES.len() { "entity" } else { expected };
            self.reader.error(at, format!("`{relation}` must name an {what} of this template{hint}"));
            return None;
        }
        if !hint.is_empty() {
            self.reader
                .warning(at, format!("`{relation}` names nothing in this template, so the cloud is searched{hint}"));
        }
        Some(Link::Outside(end.clone()))
    }

    /// An entity without a provider is on the cloud of whatever it names.
    pub(super) fn assign_clouds(&mut self) {
        for index in 0..self.items.len() {
            self.items[index].cloud = match self.items[index].links("provider").first() {
                Some(Link::Declared(provider)) => self.text(&self.items[*provider], "name"),
                Some(Link::Outside(name)) => name.constant().and_then(|name| name.as_str().map(str::to_owned)),
                None => None,
            };
        }
        let mut ready: Vec<_> = self.items.iter().filter(|item| item.cloud.is_some()).map(|item| item.index).collect();
        let binding = |relation: &&Relation| !matches!(relation.name, "requires" | "key_pair" | "os");
        while let Some(index) = ready.pop() {
            let cloud = self.items[index].cloud.clone();
            let names: BTreeSet<_> =
                relations::RELATIONS.iter().filter(binding).map(|relation| relation.name).collect();
            for name in names {
                for other in self.pointing.get(&(index, name)).cloned().unwrap_or_default() {
                    if self.items[other].cloud.is_none() {
                        self.items[other].cloud.clone_from(&cloud);
                        ready.push(other);
                    } else if self.items[other].cloud != cloud {
                        let (user, used) = (&self.items[other], &self.items[index]);
                        let message = format!("`{}` and `{}` have different providers", user.path, used.path);
                        self.reader.error(user.position(name), message);
                    }
                }
            }
        }
    }

    pub(super) fn check_complete(&self, item: &Item) {
        for flag in ["purged", "managed"] {
            self.settled(item, flag);
        }
        let is_managed = item.presence() == Presence::Managed;
        let missing = |name: &str| self.reader.error(&item.at, format!("an {} needs `{name}`", item.entity.name()));
        for property in item.entity.properties().filter(|property| property.default.is_none()) {
            if (is_managed || property.name == "name") && !item.positions.contains_key(property.name) {
                missing(property.name);
            }
        }
        for relation in relations::forward(item.entity) {
            let (name, count) = (relation.name, item.links(relation.name).len());
            if count == 0 && relation.count == Count::One && is_managed && !item.positions.contains_key(name) {
                missing(name);
            } else if count > 1 && relation.count != Count::Any {
                self.reader
                    .error(item.position(name), format!("`{}` has {count} of `{name}`, and takes one", item.path));
            }
        }
    }

    pub(super) fn check_unique(&self) {
        let mut seen = HashMap::new();
        for item in self.items.iter().filter(|item| item.presence() == Presence::Managed) {
            let parts: &[&str] = match item.entity {
                Entity::Service => &["name", "type"],
                Entity::SecurityGroup => &["name", "project"],
                Entity::RouterPort => &["router", "subnet"],
                Entity::FloatingIP => &["external_network", "port"],
                Entity::Role => &["role", "user", "project"],
                Entity::EndPoint => &["service"],
                Entity::Route => &["router", "destination"],
                Entity::VolumeAttachment => &["volume", "vm"],
                Entity::IPrule | Entity::GroupRule | Entity::Os => continue,
                _ => &["name"],
            };
            let values: Vec<_> = parts.iter().map(|part| (item.given(part), item.links(part))).collect();
            let key = format!("{:?} {values:?}", item.cloud);
            let is_stated = values[0].0.is_some() || !values[0].1.is_empty();
            let entity = if item.entity == Entity::Host { Entity::VirtualMachine } else { item.entity };
            let is_known = !values.iter().any(|(value, links)| {
                value.as_ref().is_some_and(is_unknown) || links.iter().any(|link| is_unknown(&self.id(link)))
            });
            if let Some(earlier) = seen.insert((entity, key), &item.path).filter(|_| is_stated && is_known) {
                let message = format!("`{}` has the same {} as `{earlier}`", item.path, parts.join(" and "));
                self.reader.error(item.position(parts[0]), message);
            }
        }
    }
}
