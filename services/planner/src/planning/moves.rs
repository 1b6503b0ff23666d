//! Carries the previous plan's choices over to what has been renamed, which would otherwise be chosen afresh.

use std::collections::BTreeMap;

use serde_json::Value;
use topology::moves::{self, Moves};

use super::choices::Previous;

/// Copies each entry to the names that its key moves to, where there is none yet.
fn copy<V: Clone>(entries: &mut BTreeMap<String, V>, names: impl Fn(&str) -> Vec<String>) {
    for (old, value) in entries.clone() {
        for new in names(&old) {
            entries.entry(new).or_insert_with(|| value.clone());
        }
    }
}

impl Previous {
    /// The same, but also known under the names that `moves` lead to.
    pub fn moved(&self, moves: &Moves) -> Self {
        // A move whose target the provision has is done, and its old name may have been given to something else.
        let has = |root: &String| self.existing.iter().any(|path| moves::covers(root, path));
        let open = moves.iter().filter(|(_, new)| !has(new));
        let open: Moves = open.map(|(old, new)| (old.clone(), new.clone())).collect();
        let names = |old: &str| Vec::from_iter(moves::destinations(&open, old));
        // A choice inside an expression is remembered under a list that begins with its resource's path.
        let places = |key: &str| match serde_json::from_str::<Vec<Value>>(key) {
            Ok(mut parts) if !parts.is_empty() => {
                let paths = names(parts[0].as_str().unwrap_or_default()).into_iter();
                let at = |path: String| {
                    parts[0] = path.into();
                    Value::from(parts.clone()).to_string()
                };
                paths.map(at).collect()
            }
            _ => names(key),
        };
        let last = |name: &String| names(name).pop().unwrap_or_else(|| name.clone());

        let mut moved = self.clone();
        let choices = &mut moved.choices;
        copy(&mut choices.flavors, places);
        copy(&mut choices.images, places);
        copy(&mut choices.boot_volumes, names);
        copy(&mut choices.fallbacks, names);
        copy(&mut choices.placement, names);
        copy(&mut choices.sizes, names);
        copy(&mut choices.retired, names);
        copy(&mut choices.numbers, names);
        choices.removed_members.iter_mut().for_each(|removed| copy(removed, names));
        choices.logins = choices.logins.iter().map(|(machine, login)| (last(machine), login.clone())).collect();
        choices.entrance = choices.entrance.as_ref().map(last);
        copy(&mut moved.ids, names);
        copy(&mut moved.aliases, names);
        moved.existing = moved.ids.keys().cloned().collect();
        moved
    }
}
