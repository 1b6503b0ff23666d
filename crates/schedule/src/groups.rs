//! Co-location and separation, for tasks and for packed components alike.

use std::collections::HashMap;

use crate::Error;

/// Separation is stored pair by pair, so a rule's size is bounded.
pub const MOST_APART: usize = 500;

/// Items are indices. Every item is in exactly one group that shares a machine, most of them alone.
#[derive(Debug, Clone)]
pub struct Groups {
    group: Vec<usize>,
    members: Vec<Vec<usize>>,
    /// By group: the items that may not share its machine.
    rivals: Vec<Vec<usize>>,
    /// Whether there is any rule at all.
    pub constrained: bool,
}

/// Rules that cannot be followed.
pub enum Fault {
    Unknown(String),
    TooManyApart,
    Contradiction(usize, usize),
}

impl Fault {
    pub fn for_tasks(self, ids: &[String]) -> Error {
        match self {
            Self::Unknown(id) => Error::Invalid(format!("a placement rule names the unknown task `{id}`")),
            Self::TooManyApart => Error::Invalid(format!("a rule keeps more than {MOST_APART} tasks apart")),
            Self::Contradiction(a, b) => Error::Unplaceable(format!(
                "`{}` and `{}` must share a machine, but are also kept apart",
                ids[a], ids[b]
            )),
        }
    }
}

impl Groups {
    pub fn new(index: &HashMap<&str, usize>, together: &[Vec<String>], apart: &[Vec<String>]) -> Result<Self, Fault> {
        let resolve = |names: &Vec<String>| -> Result<Vec<usize>, Fault> {
            names.iter().map(|name| index.get(name.as_str()).copied().ok_or(Fault::Unknown(name.clone()))).collect()
        };
        let mut group: Vec<usize> = (0..index.len()).collect();
        let mut members: Vec<Vec<usize>> = group.iter().map(|&item| vec![item]).collect();
        for names in together {
            for pair in resolve(names)?.windows(2) {
                let (kept, merged) = (group[pair[0]].min(group[pair[1]]), group[pair[0]].max(group[pair[1]]));
                for item in std::mem::take(&mut members[merged]) {
                    group[item] = kept;
                    members[kept].push(item);
                }
            }
        }
        members.iter_mut().for_each(|items| items.sort_unstable());
        let mut rivals = vec![Vec::new(); index.len()];
        for names in apart {
            let items = resolve(names)?;
            if items.len() > MOST_APART {
                return Err(Fault::TooManyApart);
            }
            for &item in &items {
                for &other in items.iter().filter(|&&other| other != item) {
                    if group[item] == group[other] {
                        return Err(Fault::Contradiction(item, other));
                    }
                    rivals[group[item]].push(other);
                }
            }
        }
        for items in &mut rivals {
            items.sort_unstable();
            items.dedup();
        }
        Ok(Self { group, members, rivals, constrained: !together.is_empty() || !apart.is_empty() })
    }

    /// The steps that it takes to check the rules for every item.
    pub fn size(&self) -> usize {
        (0..self.group.len()).map(|item| self.mates(item).len() - 1 + self.rivals(item).len()).sum()
    }

    /// The groups, in order of their first item.
    pub fn all(&self) -> impl Iterator<Item = &[usize]> {
        self.members.iter().filter(|items| !items.is_empty()).map(Vec::as_slice)
    }

    /// The items on this item's machine by rule, itself included.
    pub fn mates(&self, item: usize) -> &[usize] {
        &self.members[self.group[item]]
    }

    /// The items that may not be on this item's machine.
    pub fn rivals(&self, item: usize) -> &[usize] {
        &self.rivals[self.group[item]]
    }

    /// Whether `item` may be on `machine`, given where the others are; [`crate::plan::NOWHERE`] means not yet placed.
    #[inline]
    pub fn admits(&self, item: usize, machine: usize, host: &[usize]) -> bool {
        let joins = |&mate: &usize| mate == item || host[mate] == machine || host[mate] == crate::plan::NOWHERE;
        !self.constrained
            || self.mates(item).iter().all(joins) && self.rivals(item).iter().all(|&rival| host[rival] != machine)
    }
}
