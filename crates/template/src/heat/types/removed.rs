//! The members that a resource group's `removal_policies` have taken out.
//!
//! Heat remembers them. If it did not, clearing the list would bring their numbers back, and the members with the
//! highest numbers would be deleted to make room.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use topology::function::heat::python;

use crate::heat::declared::Declared;
use crate::heat::exports::Exports;

/// The numbers that no member of the group takes: those that it lists, and those that it removed earlier.
pub(super) fn numbers(declared: &Declared) -> BTreeSet<u64> {
    let (properties, options) = (&declared.properties, declared.build.reader.options);
    let mut numbers = match declared.is(properties, "removal_policies_mode", "update") {
        true => BTreeSet::new(),
        false => options.history.removed_members.get(&declared.path).cloned().unwrap_or_default(),
    };
    let lists = properties.records("removal_policies").iter().filter_map(|it| declared.known(it, "resource_list"));
    let lists: Vec<Value> = lists.collect();
    let entries: Vec<String> = lists.iter().filter_map(Value::as_array).flatten().map(python::text).collect();
    let by_reference = if entries.is_empty() { HashMap::new() } else { members_by_reference(declared) };
    for entry in entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()) {
        // A nested template's reference is an ARN, which ends in its id.
        let id = entry.strip_prefix("arn:").and_then(|arn| arn.rsplit('/').next()).unwrap_or(entry);
        match entry.parse().ok().or_else(|| by_reference.get(id).copied().flatten()) {
            Some(number) => drop(numbers.insert(number)),
            None if options.offline || options.partial => {}
            None => declared.warning(
                properties.place("removal_policies"),
                "an entry is neither a number nor the id of one present member, so it removes nothing",
            ),
        }
    }
    numbers
}

/// The number of the member that each existing resource of the group belongs to, with that resource's id.
fn existing<'a>(declared: &'a Declared) -> impl Iterator<Item = (u64, &'a str)> {
    let prefix = format!("{}/", declared.path);
    let ids = declared.build.reader.options.history.ids.range(prefix.clone()..);
    let inside = ids.map_while(move |(path, id)| Some((path.strip_prefix(&prefix)?, id.as_str())));
    inside.filter_map(|(path, id)| Some((path.split('/').next()?.parse().ok()?, id)))
}

/// A member is known by the id of anything in it. An id that several members have, as when each borrows one network,
/// names none of them.
fn members_by_reference(declared: &Declared) -> HashMap<String, Option<u64>> {
    let mut members = HashMap::new();
    for (number, id) in existing(declared) {
        let stack_id = declared.build.uuid(&format!("{}/{number}/", declared.path));
        for reference in [id.to_owned(), stack_id] {
            let member = members.entry(reference).or_insert(Some(number));
            *member = member.filter(|other| *other == number);
        }
    }
    members
}

/// Notes what later plans have to skip. As in Heat, a number that was never in use in an existing group is forgotten.
pub(super) fn remember(declared: &Declared, skipped: &BTreeSet<u64>, group: &Exports) {
    let earlier = declared.build.reader.options.history.removed_members.get(&declared.path);
    let present: BTreeSet<u64> = existing(declared).map(|(number, _)| number).collect();
    let highest = group.members.keys().last().and_then(|name| name.parse().ok()).unwrap_or(0);
    let counts = |number: &u64| {
        earlier.is_none_or(|earlier| earlier.contains(number)) || present.contains(number) || *number < highest
    };
    let remembered = skipped.iter().copied().filter(counts).collect();
    declared.build.lowered.borrow_mut().removed_members.insert(declared.path.clone(), remembered);
}
