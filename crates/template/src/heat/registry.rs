//! The resource registry: what a type's name stands for.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::guards::Guard;
use super::types::{self, ResourceType};
use super::wildcard;
use crate::document::{Node, Position};
use crate::reader::Reader;
use crate::{did_you_mean, entity};

/// How many aliases one name may go through. Only a loop needs as many.
const MAX_STEPS: usize = 64;

/// How the names of some types once began, and how they do now.
const OLD_NAMES: [(&str, &str); 3] = [
    ("OS::Quantum", "OS::Neutron"),
    ("OS::Neutron::LBaaS::", "OS::Octavia::"),
    ("OS::Ceilometer::Gnocchi", "OS::Aodh::Gnocchi"),
];

/// Mappings for every resource, and those for resources of one name.
#[derive(Debug, Clone, Default)]
pub(super) struct Registry {
    general: Rc<Level>,
    /// The keys of `general` that chose the templates around this place, and so do not apply in it.
    excluded: Vec<String>,
    resources: Level,
}

#[derive(Debug, Clone, Default)]
struct Level {
    /// From a type, or a prefix with `*`, to a type or a file, and where that is written.
    types: BTreeMap<String, (String, Position)>,
    /// By resource name.
    inner: BTreeMap<Rc<str>, Rc<Level>>,
    guard: Guard,
}

/// What makes a resource.
pub(super) enum Implementation {
    Type(&'static ResourceType),
    Entity(String),
    /// `at` is where the file is named, and `entry` is the registry's key that led there.
    Template {
        file: String,
        at: Position,
        entry: String,
    },
}

fn is_template(name: &str) -> bool {
    name.ends_with(".yaml") || name.ends_with(".template")
}

impl Level {
    fn add(&mut self, reader: &Reader, key: &str, node: &Node) {
        if key == "hooks" {
            self.guard.set_hooks(reader, node);
        } else if key == "restricted_actions" {
            self.guard.set_restricted_actions(reader, node);
        } else if node.is_null() {
            self.types.retain(|name, _| key.strip_suffix('*').map_or(name != key, |prefix| !name.starts_with(prefix)));
        } else if let Some(target) = node.as_str() {
            self.types.insert(key.to_owned(), (target.to_owned(), node.at.clone()));
        } else if node.as_map().is_some() {
            let inner = Rc::make_mut(self.inner.entry(key.into()).or_default());
            node.entries().for_each(|(key, entry)| inner.add(reader, key, &entry.value));
        } else {
            reader.error(&node.at, format!("`{key}` must map to a type or a template, not to {}", node.describe()));
        }
    }

    fn guard_positions(&self) -> Vec<&Position> {
        self.guard.positions().chain(self.inner.values().flat_map(|level| level.guard_positions())).collect()
    }
}

impl Registry {
    /// Adds an environment's `resource_registry`.
    pub fn add(&mut self, reader: &Reader, section: &Node) {
        for (key, entry) in section.entries() {
            match key {
                "resources" => {
                    entry.value.entries().for_each(|(name, entry)| self.resources.add(reader, name, &entry.value))
                }
                _ => Rc::make_mut(&mut self.general).add(reader, key, &entry.value),
            }
        }
    }

    /// The registry inside the resource `name`. Without the entry that chose its template, that template can use
    /// the type that it replaces.
    pub fn within(&self, name: &str, entry: Option<&str>) -> Self {
        let mut inside = Self { general: self.general.clone(), excluded: self.excluded.clone(), ..Self::default() };
        let names_a_template = |key: &&str| self.general.types.get(*key).is_some_and(|(target, _)| is_template(target));
        inside.excluded.extend(entry.filter(names_a_template).map(str::to_owned));
        for level in self.levels_of(name) {
            inside.resources.inner.extend(level.inner.clone());
        }
        inside
    }

    /// The entries under `resources` whose keys fit a resource's name, with that of the very name last.
    fn levels_of(&self, name: &str) -> impl Iterator<Item = &Rc<Level>> {
        let fitting =
            self.resources.inner.iter().filter(move |(key, _)| ***key != *name && wildcard::matches(key, name));
        fitting.map(|(_, level)| level).chain(self.resources.inner.get(name))
    }

    /// The hooks and restrictions on the resource `name`.
    pub fn guards_of(&self, name: &str) -> impl Iterator<Item = &Guard> {
        self.levels_of(name).map(|level| &level.guard)
    }

    /// Where each hook and restriction is written, at any depth.
    pub fn guard_positions(&self) -> Vec<&Position> {
        [self.general.guard_positions(), self.resources.guard_positions()].concat()
    }

    /// The work of looking one resource up, in the bytes of the limit on expansion.
    pub fn lookup_cost(&self, name: &str) -> usize {
        let matching = |key: &str| key.len() / 8 * if wildcard::is_pattern(key) { name.len() } else { 1 };
        let levels = self.resources.inner.iter().map(|(key, level)| 1 + matching(key) + level.inner.len());
        4 * self.general.types.len() + levels.sum::<usize>()
    }

    /// What makes the resource `name` of this type, or why nothing does.
    pub fn resolve(&self, type_name: &str, name: &str, at: &Position) -> Result<Implementation, String> {
        let mut last = type_name.to_owned();
        let mut steps = 0;
        self.follow(type_name, name, at, &mut steps, &mut last).filter(|_| steps <= MAX_STEPS).ok_or_else(|| {
            if steps > MAX_STEPS {
                return format!("the resource registry maps `{type_name}` in a loop");
            }
            let alias = if last == type_name { String::new() } else { format!(", which `{type_name}` stands for,") };
            let built_in: Vec<&str> = types::all().map(|known| known.name).chain(entity::type_names()).collect();
            let names = built_in.into_iter().chain(self.general.types.keys().map(String::as_str));
            let hint = match last.ends_with(".yml") || last.ends_with(".json") {
                true => "; a nested template's name must end in .yaml or .template".to_owned(),
                false => did_you_mean(&last, names.filter(|known| *known != type_name)),
            };
            format!("the resource type `{last}`{alias} is not supported{hint}")
        })
    }

    /// Tries each entry that applies: the resource's own first, then the others in the order of their keys.
    fn follow(
        &self,
        type_name: &str,
        name: &str,
        at: &Position,
        steps: &mut usize,
        last: &mut String,
    ) -> Option<Implementation> {
        *steps += 1;
        if *steps > MAX_STEPS {
            return None;
        }
        type_name.clone_into(last);
        if is_template(type_name) {
            return Some(Implementation::Template {
                file: type_name.to_owned(),
                at: at.clone(),
                entry: type_name.to_owned(),
            });
        }
        let own = self.resources.inner.get(name).and_then(|level| level.types.get_key_value(type_name));
        let general = self.general.types.iter().filter(|(key, (target, _))| match key.strip_suffix('*') {
            Some(prefix) => type_name.starts_with(prefix) && target != type_name && !is_template(target),
            None => *key == type_name && !self.excluded.contains(key),
        });
        for (key, (target, at)) in own.into_iter().chain(general) {
            if is_template(target) {
                return Some(Implementation::Template { file: target.clone(), at: at.clone(), entry: key.clone() });
            }
            let next = match key.strip_suffix('*').zip(target.strip_suffix('*')) {
                Some((from, to)) => format!("{to}{}", &type_name[from.len()..]),
                None => target.clone(),
            };
            if let Some(implementation) = self.follow(&next, name, at, steps, last) {
                return Some(implementation);
            }
        }
        if let Some(now) =
            OLD_NAMES.iter().find_map(|(old, now)| Some(format!("{now}{}", type_name.strip_prefix(old)?)))
        {
            return self.follow(&now, name, at, steps, last);
        }
        let entity =
            entity::type_names().any(|known| known == type_name).then(|| Implementation::Entity(type_name.to_owned()));
        types::named(type_name).map(Implementation::Type).or(entity)
    }
}
