//! Notices that a deletion policy has changed behind its row, as after a restored backup.

use topology::Removal;

use super::World;
use crate::kinds::driver;
use crate::ledger::Record;

/// Gives each record the policy that keeps more: its own, or the one that its object has come to show.
pub(super) fn follow_the_cloud(world: &World<'_>) {
    for record in world.ledger.all().iter().filter(|record| !record.borrowed) {
        let Some(row) = world.stored.get(&record.key) else { continue };
        let (removal, reason) = match (record.details.removal, newly_shown(row, record)) {
            (Removal::Delete | Removal::Snapshot, Some((Removal::Retain, reason))) => (Removal::Retain, Some(reason)),
            (Removal::Delete, Some((Removal::Snapshot, _))) => (Removal::Snapshot, None),
            _ => continue,
        };
        let mut record = Record::clone(record);
        (record.details.removal, record.details.is_policy_from_cloud) = (removal, true);
        record.details.retained_because = reason.map(str::to_owned).or(record.details.retained_because);
        world.ledger.put(record);
    }
}

/// The policy that an object shows now and did not when its row was stored, and how it shows that.
fn newly_shown(row: &Record, now: &Record) -> Option<(Removal, &'static str)> {
    let (driver, before, after) = (driver(now.kind), &row.details.observed, &now.details.observed);
    match driver.noted_policy(after) {
        Some(noted) => (driver.noted_policy(before) != Some(noted)).then_some((noted, "its policy is noted on it")),
        // A kind with no place for a note shows only by losing its marker that it was retained.
        None => (now.holds_data() && driver.marker(before).is_some() && driver.marker(after).is_none())
            .then_some((Removal::Retain, "it has lost its marker, as it does when it is retained")),
    }
}
