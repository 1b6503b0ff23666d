//! An environment's `hooks` and `restricted_actions`.

use super::build::{Build, Place};
use crate::document::{Node, Position};
use crate::reader::Reader;

const HOOKS: &[&str] = &["pre-create", "pre-update", "pre-delete", "post-create", "post-update", "post-delete"];
const ACTIONS: &[&str] = &["update", "replace"];

/// What a registry says of the resources whose names fit one pattern.
#[derive(Debug, Clone, Default)]
pub(super) struct Guard {
    /// Where hooks are asked for.
    hooks: Option<Position>,
    /// Where updates are forbidden.
    no_update: Option<Position>,
    /// Where replacements are forbidden.
    no_replace: Option<Position>,
}

impl Guard {
    pub fn set_hooks(&mut self, reader: &Reader, node: &Node) {
        self.hooks = (!words(reader, "hooks", node, HOOKS).is_empty()).then(|| node.at.clone());
    }

    pub fn set_restricted_actions(&mut self, reader: &Reader, node: &Node) {
        let actions = words(reader, "restricted_actions", node, ACTIONS);
        let place_of = |action| actions.contains(&action).then(|| node.at.clone());
        (self.no_update, self.no_replace) = (place_of("update"), place_of("replace"));
    }

    pub fn positions(&self) -> impl Iterator<Item = &Position> {
        [&self.hooks, &self.no_update, &self.no_replace].into_iter().flatten()
    }
}

/// The one word or the list of words that a key has. Null takes back what an earlier environment said.
fn words<'n>(reader: &Reader, key: &str, node: &'n Node, known: &[&str]) -> Vec<&'n str> {
    let items = if node.is_null() { &[] } else { node.as_list().unwrap_or(std::slice::from_ref(node)) };
    let word = |item: &'n Node| {
        let found = item.as_str().filter(|word| known.contains(word));
        if found.is_none() {
            reader.error(&item.at, format!("`{key}` takes {}", known.join(", ")));
        }
        found
    };
    items.iter().filter_map(word).collect()
}

/// Puts the restrictions on the resource `name` into the topology, and refuses a hook on it.
pub(super) fn apply(build: &Build, place: &Place, name: &str) {
    let path = format!("{}{name}", place.prefix);
    let mut lowered = build.lowered.borrow_mut();
    let is_container = lowered.containers.contains(&path);
    let guards = &mut lowered.topology.guards;
    for guard in place.registry.guards_of(name) {
        build.applied_guards.borrow_mut().extend(guard.positions().cloned());
        if let Some(at) = &guard.hooks {
            let advice = "remove it, and review the changes before they are made (command line: `runnel plan`)";
            build.reader.error(at, format!("Runnel cannot pause at a hook; {advice}"));
        }
        if guard.no_update.is_some() {
            guards.no_update.insert(path.clone());
        }
        match &guard.no_replace {
            Some(at) if is_container && guard.no_update.is_none() => build.reader.warning(
                at,
                "a group or a nested template is never replaced itself, so this does not guard what it holds; \
                 name those resources under it, or restrict `update` too",
            ),
            Some(_) => drop(guards.no_replace.insert(path.clone())),
            None => {}
        }
    }
}

/// A misspelt name would otherwise guard nothing without a word.
pub(super) fn warn_of_unused(build: &Build) {
    if build.reader.options.partial || build.reader.has_errors() {
        return;
    }
    let applied = build.applied_guards.borrow();
    for at in build.environment.registry.guard_positions().into_iter().filter(|at| !applied.contains(*at)) {
        build.reader.warning(at, "this applies to no resource of the template");
    }
}
