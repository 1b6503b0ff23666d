//! The resources that a user wants replaced although they are as declared.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use topology::{Path, Presence};

use super::Inputs;
use crate::fault::{Fault, Result};
use crate::ledger::Record;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Replacements {
    paths: BTreeSet<Path>,
    /// Only what has a lower serial goes, so that an apply which resumes does not replace the replacement.
    before: u64,
}

impl Replacements {
    /// Each name is a resource's path, a machine's name, or the path of a group or a nested template.
    pub fn of(inputs: &Inputs<'_>, names: &[String]) -> Result<Self> {
        let topology = &inputs.plan.topology;
        let mut paths = BTreeSet::new();
        for name in names {
            let path = topology.machines.get(name).map_or(name.trim_end_matches('/'), |machine| &machine.server);
            let below = format!("{path}/");
            let inside = || topology.resources.range(below.clone()..).take_while(|(it, _)| it.starts_with(&below));
            let is_whole = name.ends_with('/') || inside().any(|(_, it)| it.parent.as_deref() == Some(path));
            let own = topology.resources.get_key_value(path);
            let meant: Vec<_> = own.into_iter().chain(inside().filter(|_| is_whole)).collect();
            let mut managed = meant.iter().filter(|(_, it)| it.presence == Presence::Managed).peekable();
            if meant.is_empty() {
                return Err(Fault::refused(format!("the template has no resource `{name}` to replace")));
            }
            if managed.peek().is_none() {
                return Err(Fault::refused(format!("`{name}` is not the provision's own, so it cannot be replaced")));
            }
            paths.extend(managed.map(|(path, _)| (*path).clone()));
        }
        Ok(Self { paths, before: inputs.serial })
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn covers(&self, record: &Record) -> bool {
        !record.borrowed && record.serial() < self.before && self.paths.contains(&record.key.path)
    }
}
