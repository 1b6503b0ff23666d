//! Spots what looks like a rename: something goes, and something like it is made under another path.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use topology::Effect;
use topology::kind::Identity;
use topology::moves::{self, Moves};

use super::{Decision, Diff, Step};
use crate::ledger::Record;

/// Beyond this many pairs, a template has been rewritten rather than tidied.
const MOST_PAIRS: usize = 250_000;

/// How many known attributes a record shares with a declaration; none if it could not serve as that.
fn likeness(record: &Record, diff: &Diff) -> Option<usize> {
    let (wanted, mut shared) = (&diff.prepared.wanted, 0);
    for attribute in record.kind.spec().attributes.iter().filter(|it| !wanted.unknown.contains(it.name)) {
        match (record.details.applied.get(attribute.name), wanted.values.get(attribute.name)) {
            (old, new) if old == new => shared += usize::from(old.is_some()),
            _ if attribute.effect >= Effect::Wipes => return None,
            _ => {}
        }
    }
    Some(shared)
}

/// Two paths without the segments that both end in.
fn roots<'a>(mut old: &'a str, mut new: &'a str) -> (&'a str, &'a str) {
    while let (Some((old_parent, old_name)), Some((new_parent, new_name))) =
        (old.rsplit_once('/'), new.rsplit_once('/'))
        && old_name == new_name
    {
        (old, new) = (old_parent, new_parent);
    }
    (old, new)
}

/// The fewest moves that would keep what a decision removes and makes again.
pub fn moves(topology: &topology::Topology, decision: &Decision) -> Moves {
    let is_dropped = |record: &&Record| {
        !record.borrowed && record.details.was_ready && !topology.resources.contains_key(&record.key.path)
    };
    let dropped = decision.removals.values().map(|it| &*it.record).filter(is_dropped);
    // A relation follows from its ends, and so says nothing by itself.
    let dropped: Vec<_> = dropped.filter(|record| record.kind.identity() == Identity::Marked).collect();
    let created = decision.diffs.iter().filter(|(_, diff)| matches!(diff.step, Step::Create { replaces: None, .. }));
    let created: Vec<_> = created.collect();
    if dropped.len() * created.len() > MOST_PAIRS {
        return Moves::new();
    }
    let mut pairs = Vec::new();
    for record in dropped {
        for (new, diff) in created.iter().filter(|(path, _)| topology.resources[*path].kind == record.kind) {
            let old = record.key.path.as_str();
            let common_end = old.len() - roots(old, new).0.len();
            pairs.extend(likeness(record, diff).map(|shared| (Reverse((common_end, shared)), old, new.as_str())));
        }
    }
    pairs.sort();
    let (mut suggested, mut used) = (Moves::new(), BTreeSet::new());
    for (_, old, new) in pairs {
        if used.contains(old) || used.contains(new) {
            continue;
        }
        used.extend([old, new]);
        let (old_root, new_root) = roots(old, new);
        let is_vacated = !topology.resources.contains_key(old_root);
        let (old, new) = if is_vacated { (old_root, new_root) } else { (old, new) };
        suggested.entry(old.to_owned()).or_insert_with(|| new.to_owned());
    }
    let mut fewest = Moves::new();
    for (old, new) in suggested {
        if moves::destinations(&fewest, &old).next().as_ref() != Some(&new) {
            fewest.insert(old, new);
        }
    }
    fewest
}
