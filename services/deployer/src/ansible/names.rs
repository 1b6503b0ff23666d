//! The names of an inventory's hosts and groups.
//!
//! Ansible takes a name that is both a host's and a group's for the host, so no name here is both.

use std::collections::{BTreeMap, BTreeSet};

use shared_models::DeployParameter;

use crate::ssh::is_variable_name;

pub struct Names {
    /// One for each machine, in their order.
    pub hosts: Vec<String>,
    /// The positions of each group's machines.
    pub groups: BTreeMap<String, BTreeSet<usize>>,
    /// The hosts that have left their name to a group, by that name.
    pub renamed: BTreeMap<String, String>,
}

impl Names {
    /// A machine named as its node or role becomes `NAME-1`. Where it is the only one, it keeps the name and there is
    /// no such group, unless `needs_group` says otherwise.
    pub fn new(machines: &[DeployParameter], needs_group: impl Fn(&str) -> bool) -> Self {
        let mut hosts = plain_names(machines);
        let mut groups: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        for (position, machine) in machines.iter().enumerate() {
            let names = [Some(&machine.node), machine.role.as_ref()].into_iter().flatten().map(|name| group_name(name));
            // A play may name a node such as `web-app` as the template spells it.
            let as_spelt = Some(machine.node.clone()).filter(|node| node.chars().all(is_plain) && !is_reserved(node));
            for name in names.chain(as_spelt) {
                groups.entry(name).or_default().insert(position);
            }
        }
        let mut renamed = BTreeMap::new();
        let mut taken: BTreeSet<String> = hosts.iter().chain(groups.keys()).cloned().collect();
        for (position, host) in hosts.iter_mut().enumerate() {
            let Some(members) = groups.get(host) else { continue };
            if members.iter().eq([&position]) && !(is_variable_name(host) && needs_group(host)) {
                groups.remove(host);
                continue;
            }
            let mut name = format!("{host}-1");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            renamed.insert(std::mem::replace(host, name.clone()), name);
        }
        Self { hosts, groups, renamed }
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn is_reserved(name: &str) -> bool {
    ["", "all", "ungrouped", "localhost"].contains(&name)
}

/// Ansible would read brackets in a name as a range and a colon as a port.
fn plain_names(machines: &[DeployParameter]) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let given: BTreeSet<&str> = machines.iter().map(|machine| machine.name.as_str()).collect();
    let unique = |machine: &DeployParameter| {
        let mut name = machine.name.replace(|character| !is_plain(character), "_");
        let is_anothers = |name: &str| name != machine.name && given.contains(name);
        while is_reserved(&name) || is_anothers(&name) || !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    machines.iter().map(unique).collect()
}

fn group_name(name: &str) -> String {
    let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    if is_variable_name(&name) && !is_reserved(&name) { name } else { format!("_{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::machine;

    #[test]
    fn odd_names_stay_single_distinct_hosts() {
        let machines = ["web[1:3]", "a/b", "a_b", "all", "db-0"].map(|name| of("n", name));
        assert_eq!(Names::new(&machines, |_| false).hosts, ["web_1_3_", "a_b_", "a_b", "all_", "db-0"]);
    }

    fn of(node: &str, name: &str) -> DeployParameter {
        DeployParameter { node: node.to_owned(), ..machine(name) }
    }

    #[test]
    fn a_nodes_name_means_all_its_machines_and_no_name_means_two_things() {
        let machines =
            [of("w", "w"), of("w", "w-2"), of("a-b", "a-b"), of("a-b", "a-b-2"), machine("db"), machine("w-1")];
        for (needs_group, db) in [(false, "db"), (true, "db-1")] {
            let names = Names::new(&machines, |_| needs_group);
            assert_eq!(names.hosts, ["w-1_", "w-2", "a-b-1", "a-b-2", db, "w-1"]);
            assert_eq!((&names.groups["w"], &names.groups["a-b"]), (&[0, 1].into(), &[2, 3].into()));
            assert_eq!(names.groups.contains_key("db"), needs_group);
            assert!(names.hosts.iter().all(|host| !names.groups.contains_key(host)));
        }
    }
}
