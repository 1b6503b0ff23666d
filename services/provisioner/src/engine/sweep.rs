//! Removes what lands late.
//!
//! An epoch fences our database, not the cloud: a request that we have given up on may still be carried out, even
//! after a destroy. Its tombstone says what to look for. Whatever is found, has no row and has not been put to use
//! is nobody's, and goes.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use shared_models::{CloudId, ProvisionId};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use topology::Kind;
use uuid::Uuid;

use super::gate;
use super::observe::by_marker;
use crate::app::App;
use crate::cloud::Site;
use crate::decide::prepare::redact;
use crate::fault::Result;
use crate::json::Fields;
use crate::kinds::{Scope, driver};
use crate::marker::{Marker, Prefix};
use crate::store::tombstones::Tombstone;
use crate::store::{ownership, tombstones};

/// A tombstone that cannot be looked for stays this long. By then its project has most likely expired.
const UNANSWERED_SECONDS: f64 = 30.0 * 86_400.0;

/// What one look found.
#[derive(Default)]
struct Swept {
    strays: usize,
    /// The tombstones for which there was nothing.
    quiet: Vec<Uuid>,
}

/// Sweeps for every provision, for as long as the service runs. Each cloud is swept by a task of its own, so one
/// that does not answer makes only its own tombstones wait.
pub async fn forever(app: App) {
    let mut sweeping: BTreeMap<CloudId, AbortOnDropHandle<()>> = BTreeMap::new();
    loop {
        tokio::time::sleep(app.settings.sweep_interval).await;
        sweeping.retain(|_, task| !task.is_finished());
        let busy: Vec<_> = sweeping.keys().copied().collect();
        let mut by_cloud: BTreeMap<_, Vec<_>> = BTreeMap::new();
        match tombstones::claim_due(&app.core, app.settings.sweep_interval, &busy).await {
            Ok(due) => due.into_iter().for_each(|due| by_cloud.entry(due.cloud_id).or_default().push(due)),
            Err(fault) => tracing::warn!(%fault, "could not sweep"),
        }
        for (cloud, due) in by_cloud {
            let app = app.clone();
            let task = tokio::spawn(async move {
                if let Err(fault) = sweep_due(&app, &due).await {
                    tracing::warn!(%fault, "could not sweep");
                }
            });
            sweeping.insert(cloud, AbortOnDropHandle::new(task));
        }
    }
}

async fn sweep_due(app: &App, due: &[Tombstone]) -> Result<()> {
    let lifetime = app.settings.tombstone_lifetime.as_secs_f64();
    let old: HashSet<Uuid> = due.iter().filter(|it| it.age_seconds > lifetime).map(|it| it.id).collect();
    let sweeps = grouped(due).into_iter().map(|((cloud, prefix), group)| async move {
        match sweep(app, cloud, prefix, &group).await {
            Ok(swept) => swept.quiet,
            Err(fault) => {
                tracing::warn!(%fault, %cloud, "could not look for late arrivals");
                group.iter().filter(|it| it.age_seconds > UNANSWERED_SECONDS).map(|it| it.id).collect()
            }
        }
    });
    let quiet = futures::future::join_all(sweeps).await.into_iter().flatten();
    let expired: Vec<_> = quiet.filter(|id| old.contains(id)).collect();
    if expired.is_empty() { Ok(()) } else { tombstones::expire(&app.core, &expired).await }
}

/// Sweeps for one provision now. True if anything was there.
pub async fn provision(app: &App, provision: ProvisionId) -> Result<bool> {
    let all = tombstones::of_provision(&app.core, provision).await?;
    let mut strays = 0;
    for ((cloud, prefix), group) in grouped(&all) {
        strays += sweep(app, cloud, prefix, &group).await?.strays;
    }
    Ok(strays > 0)
}

fn grouped(all: &[Tombstone]) -> BTreeMap<(CloudId, &Prefix), Vec<&Tombstone>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tombstone in all.iter().filter(|tombstone| !tombstone.is_awaited) {
        groups.entry((tombstone.cloud_id, &tombstone.marker.prefix)).or_default().push(tombstone);
    }
    groups
}

async fn sweep(app: &App, cloud: CloudId, prefix: &Prefix, group: &[&Tombstone]) -> Result<Swept> {
    let cloud = app.connections.open(cloud).await?;
    let site = Site::open(app, cloud, Some(prefix.clone()), Arc::default(), CancellationToken::new()).await?;
    let view = site.bulk_view();
    let mut swept = Swept::default();
    let mut strays: BTreeMap<(Kind, String), (&Tombstone, Value)> = BTreeMap::new();
    let mut marked: BTreeMap<(Kind, Scope), BTreeMap<Marker, Vec<Value>>> = BTreeMap::new();
    for tombstone in group.iter().filter(|_| app.settings.search_markers) {
        let (kind, details) = (tombstone.kind, &tombstone.details);
        let found: Vec<Value> = if let Some(id) = &tombstone.natural_id {
            let object = driver(kind).read(&view, id).await?;
            object
                .into_iter()
                .filter(|it| driver(kind).is_made_from(it, &details.applied, &details.generated))
                .collect()
        } else {
            let scope = Scope::of(&site, &details.applied);
            let of_kind = match marked.entry((kind, scope)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(entry) => {
                    let listed = driver(kind).list(&view, scope).await?;
                    let owned = |(marker, twins): (_, Vec<&Value>)| (marker, twins.into_iter().cloned().collect());
                    entry.insert(by_marker(kind, &listed).into_iter().map(owned).collect())
                }
            };
            of_kind.get(&tombstone.marker).cloned().unwrap_or_default()
        };
        // The rows are read after the cloud: a row is written before its object is asked for, so none is missed.
        let ids: Vec<_> = found.iter().map(|it| it.text("id")).collect();
        let known = ownership::known(&app.core, site.cloud.id, kind, &ids).await?;
        let is_stray = |it: &&Value| !known.contains(it.text("id")) && gate::may_sweep(kind, it, &details.applied);
        let found: Vec<Value> = found.iter().filter(is_stray).cloned().collect();
        if found.is_empty() {
            swept.quiet.push(tombstone.id);
        } else if !tombstones::exists(&app.core, tombstone.id).await? {
            // Its provision has just been forgotten, with the rows that would have spared these.
            continue;
        }
        strays.extend(found.into_iter().map(|object| ((kind, object.text("id").to_owned()), (*tombstone, object))));
    }
    swept.strays = strays.len();
    let mut strays = Vec::from_iter(&strays);
    strays.sort_by_cached_key(|((kind, _), _)| std::cmp::Reverse(kind.depth()));
    for ((kind, _), (tombstone, object)) in strays {
        // The id and the cloud's message may hold a secret, so the log names the marker.
        let marker = &tombstone.marker;
        match gate::sweep(&site, *kind, object).await {
            Ok(()) => tracing::info!(%kind, %marker, "removed a late arrival"),
            Err(fault) => {
                let fault = redact(fault, &tombstone.details.applied, &tombstone.details.sensitive);
                tracing::warn!(%kind, %marker, %fault, "a late arrival could not be removed yet");
            }
        }
    }
    Ok(swept)
}
