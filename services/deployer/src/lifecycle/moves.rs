//! Keeps what is installed on record under the names that a template has moved its nodes to.

use topology::moves;
use topology::software::Software;

use super::installed::Installed;

/// What `software` calls the node that had this key.
fn present_key(software: &Software, key: &str) -> String {
    let is_present = |key: &String| software.nodes.contains_key(key);
    let mut names = [key.to_owned()].into_iter().chain(moves::destinations(&software.moves, key));
    names.find(is_present).unwrap_or_else(|| key.to_owned())
}

/// A relationship's step is named after its partner, as in `add_target db`.
fn present_step(software: &Software, step: &str) -> String {
    match step.split_once(' ') {
        Some((operation, partner)) => format!("{operation} {}", present_key(software, partner)),
        None => step.to_owned(),
    }
}

/// A record under the present names of its node and of those that it mentions, if any of them has moved.
pub fn moved(record: &Installed, software: &Software) -> Option<Installed> {
    if software.moves.is_empty() {
        return None;
    }
    let mut new = record.clone();
    new.key = present_key(software, &record.key);
    new.done = record.done.iter().map(|(step, done)| (present_step(software, step), done.clone())).collect();
    new.node.depends_on = record.node.depends_on.iter().map(|key| present_key(software, key)).collect();
    for step in &mut new.node.uninstall {
        step.name = present_step(software, &step.name);
        step.runs_on = step.runs_on.as_ref().map(|key| present_key(software, key));
        for source in step.passed.values_mut() {
            (source.node, source.step) = (present_key(software, &source.node), present_step(software, &source.step));
        }
    }
    (new.key != record.key || new.node != record.node || !new.done.keys().eq(record.done.keys())).then_some(new)
}

/// The records as they are once `software`'s moves have been stored.
pub fn follow(records: Vec<Installed>, software: &Software) -> Vec<Installed> {
    records.into_iter().map(|record| moved(&record, software).unwrap_or(record)).collect()
}
