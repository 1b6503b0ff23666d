//! Works out which members of a group a request names to leave.

use topology::moves::covers;

use super::choices::Previous;

/// How a group's members are named.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    /// `web/0` and `web/1`.
    Heat,
    /// `web` and `web-2`.
    Tosca,
}

/// The number of the member of `group` that a path or a machine's name belongs to.
fn number_of(group: &str, name: &str, naming: Naming) -> Option<u64> {
    let rest = name.strip_prefix(group).filter(|_| covers(group, name))?;
    let mut segments = rest.split('/');
    match (naming, segments.next()?) {
        (Naming::Heat, "") => segments.next()?.parse().ok(),
        (Naming::Heat, _) => None,
        (Naming::Tosca, "") => Some(0),
        (Naming::Tosca, instance) => instance[1..].parse::<u64>().ok()?.checked_sub(1),
    }
}

/// Notes that these members leave the group, or says which of them it does not have.
pub fn retire(previous: &mut Previous, group: &str, members: &[String]) -> Result<(), String> {
    // What a failed apply never made has no row, and is a member all the same.
    let planned = previous.choices.usage.keys().chain(previous.choices.placement.keys());
    let paths: Vec<&String> = previous.existing.iter().chain(planned).collect();
    let is_heat = paths.iter().any(|path| number_of(group, path, Naming::Heat).is_some());
    let naming = if is_heat { Naming::Heat } else { Naming::Tosca };
    let mut present: Vec<u64> = paths.iter().filter_map(|path| number_of(group, path, naming)).collect();
    present.sort_unstable();
    present.dedup();
    let name = |number: &u64| match number {
        _ if is_heat => format!("{group}/{number}"),
        0 => group.to_owned(),
        _ => format!("{group}-{}", number + 1),
    };
    let mut numbers = Vec::new();
    for member in members {
        let by_alias = previous.aliases.iter().find(|(_, aliases)| aliases.contains(member)).map(|(name, _)| name);
        let bare = member.parse().ok().filter(|_| is_heat);
        match number_of(group, by_alias.unwrap_or(member), naming).or(bare).filter(|number| present.contains(number)) {
            Some(number) => numbers.push(number),
            None if present.is_empty() => return Err(format!("`{group}` has no members to remove")),
            None => {
                let names = super::site::listing(present.iter().map(name));
                return Err(format!("`{group}` has no member `{member}`; it has {names}"));
            }
        }
    }
    previous.choices.retired.entry(group.to_owned()).or_default().extend(numbers);
    Ok(())
}
