//! Stores how a provision's software stands, for the provisioner to show in every list.

use std::time::Duration;

use client::{Client, provisioner};
use service::Core;
use shared_models::internal::{Declaration, ProvisionAccess};
use shared_models::{Condition, DeploymentKind, OwnerId, ProvisionId, ProvisionStatus, SoftwareState};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Assessed, assess, declare};
use crate::task::Action;

/// How often to look for provisions that have changed without the deployer being told.
const SEARCH_INTERVAL: Duration = Duration::from_secs(60);
/// How many machines a message names.
const NAMED_MACHINES: usize = 5;

/// A provision as it stood at one moment.
pub struct Snapshot {
    pub access: ProvisionAccess,
    /// The provision's `software_basis` just before. A report counts for as long as that stays the same.
    basis: Option<i64>,
}

impl Snapshot {
    pub async fn take(core: &Core, owner: OwnerId, id: ProvisionId) -> service::Result<Self> {
        let basis = sqlx::query_scalar("SELECT software_basis(provisions) FROM provisions WHERE id = $1");
        let basis = basis.bind(id).fetch_optional(&core.db).await?;
        Ok(Self { access: core.peers(owner, None).call(provisioner::access(id)).await?, basis })
    }
}

/// Makes a transaction the only one that changes or assesses a provision's standing deployments.
pub async fn lock(tx: &mut PgConnection, provision: ProvisionId) -> sqlx::Result<()> {
    // The provision's row comes first, as it does when the provision is deleted with its deployments.
    sqlx::query("SELECT FROM provisions WHERE id = $1 FOR KEY SHARE").bind(provision).execute(&mut *tx).await?;
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended('deployments of ' || $1::text, 0))";
    sqlx::query(lock).bind(provision).execute(tx).await.map(drop)
}

/// Assesses the provision and stores the result, under [`lock`].
pub async fn refresh(core: &Core, tx: &mut PgConnection, snapshot: &Snapshot) -> anyhow::Result<Vec<Assessed>> {
    let provision = Declaration::from(&snapshot.access);
    let mut all = assess(core, tx, &provision).await?;
    for assessed in &mut all {
        let is_complete = assessed.is_current();
        let declared = &mut assessed.standing.declared;
        let Some(id) = declared.id else { continue };
        // It may have taken several runs to succeed on every machine.
        if is_complete && !declared.is_passed_on && declared.task.action.is_per_machine() {
            declare::pass_on(tx, id).await?;
            (declared.is_passed_on, assessed.standing.earlier) = (true, None);
        }
        // No migration can read a sealed task, so an older deployment takes hold of its stored script here.
        if let Action::Script(script) = &assessed.standing.declared.task.action {
            let hold = "UPDATE deployments d SET script_id = s.id FROM scripts s
                        WHERE (d.id, s.id) = ($1, $2) AND d.script_id IS NULL";
            sqlx::query(hold).bind(id).bind(script.script_id).execute(&mut *tx).await?;
        }
    }
    let upsert = "INSERT INTO software_reports (provision_id, basis, conditions)
                  SELECT id, $2, $3 FROM provisions WHERE id = $1
                  ON CONFLICT (provision_id) DO UPDATE SET basis = $2, conditions = $3";
    let conditions = Vec::from_iter(all.iter().flat_map(conditions));
    sqlx::query(upsert).bind(provision.id).bind(snapshot.basis).bind(Json(conditions)).execute(tx).await?;
    Ok(all)
}

/// Notes that the stored report no longer counts, where the provision cannot be read for a new one.
pub async fn invalidate(tx: &mut PgConnection, provision: ProvisionId) -> sqlx::Result<()> {
    let upsert = "INSERT INTO software_reports (provision_id, basis, conditions)
                  SELECT id, NULL, '[]' FROM provisions WHERE id = $1
                  ON CONFLICT (provision_id) DO UPDATE SET basis = NULL";
    sqlx::query(upsert).bind(provision).execute(tx).await.map(drop)
}

/// Stores the report after a change, from `snapshot` if one could be taken.
pub async fn update(
    core: &Core,
    tx: &mut PgConnection,
    provision: ProvisionId,
    snapshot: Option<&Snapshot>,
) -> anyhow::Result<()> {
    match snapshot {
        Some(snapshot) => refresh(core, tx, snapshot).await.map(drop),
        None => Ok(invalidate(tx, provision).await?),
    }
}

fn conditions(assessed: &Assessed) -> Vec<Condition> {
    let shown = assessed.shown();
    let what = match shown.kind {
        DeploymentKind::Lifecycle => "the template's software".to_owned(),
        _ => format!("the deployment {}", shown.name),
    };
    let mut conditions = Vec::new();
    for (state, status, verb) in [
        (SoftwareState::Failed, ProvisionStatus::SoftwareFailed, "has failed"),
        (SoftwareState::Missing, ProvisionStatus::SoftwareMissing, "is missing"),
        (SoftwareState::Stale, ProvisionStatus::SoftwareStale, "is out of date"),
    ] {
        let mut names = Vec::from_iter(shown.machines.iter().filter(|it| it.state == state).map(|it| &*it.machine));
        let more = match names.split_off(names.len().min(NAMED_MACHINES)).len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        if !names.is_empty() {
            conditions.push(Condition::new(status, format!("{what} {verb} on {}{more}", names.join(", "))));
        }
    }
    conditions
}

/// Renews the reports that no longer count, for as long as the service runs.
pub async fn keep_current(core: Core) {
    loop {
        if let Err(error) = renew_outdated(&core).await {
            tracing::warn!("cannot look for outdated reports on software: {error}");
        }
        tokio::time::sleep(SEARCH_INTERVAL).await;
    }
}

async fn renew_outdated(core: &Core) -> sqlx::Result<()> {
    let outdated = "SELECT p.owner_id, p.id FROM provisions p LEFT JOIN software_reports r ON r.provision_id = p.id
                    WHERE p.state = 'ready' AND r.basis IS DISTINCT FROM software_basis(p)
                      AND (r.provision_id IS NOT NULL OR EXISTS (SELECT FROM deployments WHERE provision_id = p.id))";
    for (owner, id) in sqlx::query_as(outdated).fetch_all(&core.db).await? {
        let renewed = async {
            let snapshot = Snapshot::take(core, owner, id).await?;
            let mut tx = core.db.begin().await?;
            lock(&mut tx, id).await?;
            refresh(core, &mut tx, &snapshot).await?;
            anyhow::Ok(tx.commit().await?)
        };
        if let Err(error) = renewed.await {
            tracing::warn!(provision = %id, "cannot assess a provision's software: {error:#}");
        }
    }
    Ok(())
}
