//! Tells a provision's webhooks of drift.

use std::collections::BTreeSet;

use service::notices::{self, Notice};
use shared_models::{Change, DriftReport, Topic};
use sqlx::PgConnection;

use crate::store::provisions::Provision;

fn paths(changes: &[Change]) -> BTreeSet<&str> {
    changes.iter().map(|change| change.path.as_str()).collect()
}

/// Publishes what a check has found or mended. Drift that the check before had found too is no news.
pub async fn publish(tx: &mut PgConnection, provision: &Provision, report: &DriftReport) -> sqlx::Result<()> {
    let known = provision.drift.as_ref().map(|earlier| paths(&earlier.changes)).unwrap_or_default();
    let (left, repaired) = (paths(&report.changes), paths(&report.repaired));
    if repaired.is_empty() && left.is_subset(&known) {
        return Ok(());
    }
    let name = &provision.name;
    let all = Vec::from_iter(left.union(&repaired).copied());
    let shown = all[..all.len().min(5)].join(", ");
    let text = format!("{name} has drifted: {shown} ({} in all, of which {} repaired).", all.len(), repaired.len());
    let (owner, provision_id) = (provision.object.owner, Some(provision.id()));
    notices::publish(tx, Notice { owner, topic: Topic::Drifted, provision_id, name, text }).await
}
