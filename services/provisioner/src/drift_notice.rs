//! Tells a provision's webhooks of drift.

use std::collections::BTreeSet;

use service::notices::{self, Notice};
use shared_models::{Change, DriftReport, MachinePower, Power, Topic};
use sqlx::PgConnection;

use crate::store::power::of_machines;
use crate::store::provisions::Provision;

fn paths(changes: &[Change]) -> BTreeSet<&str> {
    changes.iter().map(|change| change.path.as_str()).collect()
}

/// The servers that run, and should not.
fn awake(machines: &[MachinePower]) -> BTreeSet<&str> {
    let awake = machines.iter().filter(|it| it.actual == Power::Running && it.wanted != Power::Running);
    awake.map(|machine| machine.server.as_str()).collect()
}

/// Publishes what a check has found or mended. Drift that the check before had found too is no news.
pub async fn publish(
    tx: &mut PgConnection,
    provision: &Provision,
    report: &DriftReport,
    machines: &[MachinePower],
) -> sqlx::Result<()> {
    let earlier = Vec::from_iter(provision.drift.iter().flat_map(|it| &it.changes).map(|it| (&it.path, it.action)));
    let is_known = report.changes.iter().all(|change| earlier.contains(&(&change.path, change.action)))
        && awake(machines).is_subset(&awake(&of_machines(&provision.wanted_power, &provision.actual_power)));
    if is_known && report.repaired.is_empty() {
        return Ok(());
    }
    let (left, repaired) = (&paths(&report.changes) | &awake(machines), paths(&report.repaired));
    let name = &provision.name;
    let all = Vec::from_iter(left.union(&repaired).copied());
    let shown = all[..all.len().min(5)].join(", ");
    let text = format!("{name} has drifted: {shown} ({} in all, of which {} repaired).", all.len(), repaired.len());
    let (owner, provision_id) = (provision.object.owner, Some(provision.id()));
    notices::publish(tx, Notice { owner, topic: Topic::Drifted, provision_id, name, text }).await
}
