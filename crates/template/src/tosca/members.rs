//! Which machines a counted node has, and the number of each. Both outlast a change of the count.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::model::{Class, Model, Template, numbered};
use super::properties::Holder;

/// A machine that a provision has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KnownMachine {
    /// As in [`Workload::numbers`](topology::workload::Workload).
    pub number: Option<u32>,
    /// Its server's id and its addresses.
    pub aliases: Vec<String>,
}

impl<'m> Model<'m> {
    /// Whether a node's machines are counted in the Infrastructure Manager's way.
    fn is_counted(&'m self, node: &'m Template) -> bool {
        let has_count = || self.scaling(node).is_some_and(|scaling| !scaling.definition("count").is_null());
        node.class == Class::Compute && (node.is_im_machine() || has_count())
    }

    /// The places in the row of names that a node's machines have now.
    fn present(&self, node: &Template) -> BTreeSet<u32> {
        let machines = &self.log.reader.options.machines;
        let prefix = format!("{}-", node.name);
        let later = machines.range(prefix.clone()..).map_while(|(name, _)| name.strip_prefix(&prefix));
        let later = later.filter_map(|rest| rest.parse::<u32>().ok()?.checked_sub(1)).chain([0]);
        let is_own = |ordinal: &u32| {
            let name = numbered(&node.name, *ordinal);
            machines.contains_key(&name) && (*ordinal == 0 || !self.scopes[node.scope].names.contains_key(&*name))
        };
        later.filter(is_own).collect()
    }

    fn is_retired(&self, node: &Template, ordinal: u32) -> bool {
        self.log.reader.options.retired.get(&node.name).is_some_and(|retired| retired.contains(&ordinal.into()))
    }

    /// The places in the row of names that a node's instances may take.
    fn ordinals(&self, node: &Template) -> impl Iterator<Item = u32> {
        (0..).filter(move |ordinal| !self.is_retired(node, *ordinal))
    }

    /// Keeps the machines that exist, but for those that leave, and gives new ones the first free names.
    fn members(&'m self, node: &'m Template) -> Rc<[u32]> {
        let (mut members, count) = (self.present(node), self.count(node) as usize);
        members.retain(|ordinal| !self.is_retired(node, *ordinal));
        if let Some(scaling) = self.scaling(node) {
            self.remove_listed(node, &scaling, &mut members, count);
        }
        while members.len() > count {
            members.pop_last();
        }
        let free: Vec<u32> =
            self.ordinals(node).filter(|ordinal| !members.contains(ordinal)).take(count - members.len()).collect();
        // Newcomers go last, so that an index goes on meaning the same machine.
        let number = |ordinal: &u32| self.log.reader.options.machines[&numbered(&node.name, *ordinal)].number;
        let mut members = Vec::from_iter(members);
        members.sort_by_cached_key(number);
        members.into_iter().chain(free).collect()
    }

    fn remove_listed(&self, node: &Template, scaling: &Holder, members: &mut BTreeSet<u32>, count: usize) {
        let machines = &self.log.reader.options.machines;
        let (listed, at) = (scaling.texts("removal_list"), scaling.position("removal_list"));
        if !listed.is_empty() && !members.is_empty() && members.len() <= count {
            return self.log.warning(at, "`removal_list` has no effect: the count is not lowered");
        }
        let mut strangers = Vec::new();
        for entry in &listed {
            let is_meant = |ordinal: &u32| {
                let name = numbered(&node.name, *ordinal);
                let KnownMachine { number, aliases } = &machines[&name];
                name == *entry || aliases.contains(entry) || number.is_some_and(|number| number.to_string() == *entry)
            };
            match members.iter().copied().find(is_meant) {
                Some(ordinal) if members.len() > count => drop(members.remove(&ordinal)),
                Some(_) => self.log.warning(at, format!("`{entry}` stays: the count is not lowered far enough")),
                None => strangers.push(entry),
            }
        }
        // Going on would delete a machine that the list was meant to spare.
        if let Some(stranger) = strangers.first().filter(|_| members.len() > count) {
            let advice = "give a machine's name, number, server id or address";
            self.log.fatal(
                at,
                format!("`removal_list` has `{stranger}`, which is no machine of `{}`; {advice}", node.name),
            );
        }
    }

    /// The number of every counted machine. New ones get the lowest that are free, public machines first.
    pub fn numbers(&'m self) -> BTreeMap<String, u32> {
        let machines = &self.log.reader.options.machines;
        let taken: BTreeSet<u32> = machines.values().filter_map(|machine| machine.number).collect();
        let mut free = (0..).filter(|number| !taken.contains(number));
        let mut nodes: Vec<_> = self.nodes.iter().filter(|node| self.is_counted(node)).collect();
        nodes.sort_by_cached_key(|node| {
            let is_public = self.exposure(node).is_public;
            (!is_public, is_public && node.name.contains("wn"))
        });
        let names = nodes.into_iter().flat_map(|node| (0..self.count(node)).map(|index| node.instance_name(index)));
        let each = names.filter_map(|name| {
            let number = machines.get(&name).and_then(|machine| machine.number).or_else(|| free.next())?;
            Some((name, number))
        });
        each.collect()
    }
}

impl Model<'_> {
    /// Settles the instances of each counted node, and of all that sits on it.
    pub fn choose_members(&mut self) {
        let counted = self.nodes.iter().filter(|node| self.is_counted(node));
        let mut members: BTreeMap<usize, Rc<[u32]>> = counted.map(|node| (node.index, self.members(node))).collect();
        for node in self.nodes.iter().filter(|node| self.log.reader.options.retired.contains_key(&node.name)) {
            members.entry(node.index).or_insert_with(|| self.ordinals(node).take(self.count(node) as usize).collect());
        }
        for index in 0..self.nodes.len() {
            if let Some(ordinals) = members.get(&self.base(&self.nodes[index]).index) {
                self.nodes[index].ordinals = Rc::clone(ordinals);
            }
        }
    }
}
