//! The routes that start work on a provision.

use std::collections::HashMap;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::Utc;
use serde_json::json;
use service::{Access, Caller, Core, Json, Path, Problem, Result};
use shared_models::{
    Change, Consent, DriftRequest, Operation, OperationKind, OwnerId, ProblemType, ProvisionId, ProvisionRequest,
    ProvisionState, RollbackRequest,
};
use sqlx::PgConnection;

use super::consent;
use super::look::{Asked, PreviewResult, compute_preview};
use super::previews::{self, PREVIEWS, fetch_plan, provision_for};
use crate::app::App;
use crate::decide::unapproved_changes;
use crate::store::provisions::{KeyUse, NewProvision, PROVISIONS, Plan, Provision};
use crate::work::{self, ApplyOptions, Approval, FRESH, Requester};
use crate::{history, keys, scripts, store};

fn stale(reason: impl std::fmt::Display) -> Problem {
    Problem::conflict(format!("the preview is stale: {reason}; plan again")).of_type(ProblemType::StalePreview)
}

/// The provision as a preview saw it: its id and revision, if it existed.
type Seen = Option<(ProvisionId, i32)>;

fn seen(provision: Option<&Provision>) -> Seen {
    provision.map(|provision| (provision.id(), provision.revision))
}

/// Apply a plan
///
/// Creates or updates the provision that the plan names. The operation's `subject` is the provision's id. If the same
/// topology is being applied already, the answer is that operation. A stale preview is a 409.
#[utoipa::path(post, path = "/v1/provisions", request_body = ProvisionRequest,
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn apply_plan(
    State(app): State<App>,
    caller: Caller,
    Json(mut request): Json<ProvisionRequest>,
) -> Result<Response> {
    let (core, owner) = (&app.core, caller.acting_owner()?);
    let (plan_id, preview) = match (request.plan_id, request.preview_id) {
        (Some(plan), None) => (plan, None),
        (None, Some(id)) => {
            PREVIEWS.owned_by(&core.db, owner, id).await.map(|row: previews::Row| (row.plan_id, Some(row)))?
        }
        _ => return Err(Problem::invalid("give either previewId or planId")),
    };
    if preview.is_some() && !(request.replace.is_empty() && request.moves.is_empty()) {
        return Err(Problem::invalid("a preview is applied as it is: give `replace` and `moves` when you ask for it"));
    }
    let found = preview.as_ref().map(|preview| preview.findings(core)).transpose()?;
    let replaces = !request.replace.is_empty() || found.as_ref().is_some_and(|it| !it.replacements.is_empty());
    let plan = fetch_plan(core, &caller, owner, plan_id).await?;
    let provision = provision_for(core, owner, &plan).await?;
    let mut tx = core.db.begin().await?;
    if let Some(operation) = already_asked(core, &mut tx, &caller, provision.as_ref(), &plan, replaces).await? {
        return caller.commit(tx, StatusCode::ACCEPTED, &operation).await;
    }
    drop(tx);
    let Some((preview, mut findings)) = preview.zip(found) else {
        let asked = Asked { replace: request.replace.clone(), moves: request.moves.clone(), ..Asked::default() };
        let findings = compute_preview(&app, owner, provision.as_ref(), &plan, asked).await?;
        return start(&app, &caller, owner, seen(provision.as_ref()), &plan, findings, &request).await;
    };
    request.script_id = request.script_id.or(findings.setup.script_id);
    request.key_pair_ids = request.key_pair_ids.or(findings.setup.key_pair_ids.take());
    // The operation checks this again. Checking here as well refuses a stale preview at once.
    if Utc::now() - preview.object.created_at > FRESH {
        let now = compute_preview(&app, owner, provision.as_ref(), &plan, findings.again()).await?;
        let mut unseen = unapproved_changes(&findings.changes, &now.changes, false);
        if unseen.is_empty() {
            unseen = unseen_losses(&findings.changes, &now.changes);
        }
        if !unseen.is_empty() {
            return Err(stale(format_args!("applying now would also {}", unseen.join("; "))));
        }
        findings.settled_at = now.settled_at;
    }
    start(&app, &caller, owner, preview.provision_id.map(|id| (id, preview.revision)), &plan, findings, &request).await
}

/// The objects that would be lost now and that the preview did not name, in words.
fn unseen_losses(seen: &[Change], now: &[Change]) -> Vec<String> {
    let seen: HashMap<_, _> = shared_models::losses(seen).map(|loss| (&loss.resource_id, loss)).collect();
    let unseen = shared_models::losses(now).filter(|now| !seen.get(&now.resource_id).is_some_and(|it| it.covers(now)));
    unseen.map(|loss| format!("lose data of {} ({loss})", loss.path)).collect()
}

async fn follows(core: &Core, db: &mut PgConnection, provision: &Provision, plan: &Plan) -> Result<bool> {
    let current = provision.plan(core, db, provision.revision).await?;
    Ok(current.is_some_and(|current| current.topology == plan.topology && current.cloud_id == plan.cloud_id))
}

/// The operation that does what is asked for already: this parent's own child, or a running apply of this topology.
/// A running apply does not serve a request that forces replacements, because it would not make them.
async fn already_asked(
    core: &Core,
    db: &mut PgConnection,
    caller: &Caller,
    provision: Option<&Provision>,
    plan: &Plan,
    replaces: bool,
) -> Result<Option<Operation>> {
    let Some(provision) = provision else { return Ok(None) };
    if let Some(parent) = caller.operation()
        && let Some(child) = core.child_operation(&mut *db, parent, OperationKind::Apply, provision.id(), "").await?
    {
        return Ok(Some(child));
    }
    match core.operation_in_progress(&mut *db, provision.id()).await? {
        Some(running)
            if running.kind == OperationKind::Apply
                && !running.cancel_requested
                && !replaces
                && follows(core, db, provision, plan).await? =>
        {
            Ok(Some(running))
        }
        _ => Ok(None),
    }
}

fn check_quota(findings: &PreviewResult, request: &ProvisionRequest) -> Result<()> {
    if findings.shortfalls.is_empty() || request.ignore_quota {
        return Ok(());
    }
    let each = findings
        .shortfalls
        .iter()
        .map(|it| format!("{} on {}: {} more needed, {} of {} used", it.quota, it.cloud, it.needed, it.used, it.limit));
    let each = each.collect::<Vec<_>>().join("; ");
    let problem = Problem::invalid(format!(
        "the quota is too small ({each}). You can try anyway (command line: --ignore-quota; API: ignoreQuota)"
    ))
    .of_type(ProblemType::Quota);
    Err(problem.with("shortfalls", &findings.shortfalls))
}

/// Stores the plan as the provision's next revision, with the operation that applies it.
async fn start(
    app: &App,
    caller: &Caller,
    owner: OwnerId,
    previewed: Seen,
    plan: &Plan,
    findings: PreviewResult,
    request: &ProvisionRequest,
) -> Result<Response> {
    let core = &app.core;
    if let Some(script) = request.script_id {
        scripts::text(core, owner, script).await?;
    }
    for key in request.key_pair_ids.iter().flatten() {
        keys::public_by_id(core, owner, *key).await?;
    }
    let mut login_keys = Vec::new();
    for name in plan.topology.machines.values().filter_map(|machine| machine.key_pair.as_ref()) {
        login_keys.push(keys::login_key(core, owner, name).await?.0);
    }

    let mut tx = core.db.begin().await?;
    let new = NewProvision { owner, name: &plan.name, cloud: Some(plan.cloud_id), recovered: None };
    let (provision, now) = match new.insert(core, &mut tx).await? {
        Some(provision) => (provision, None),
        None => {
            let found = PROVISIONS.named::<Provision>(&mut *tx, owner, &plan.name).await?;
            let id = found.ok_or_else(|| stale("the provision has just been destroyed"))?.id();
            let provision: Provision = PROVISIONS.lock(&mut tx, caller, id).await?;
            let now = seen(Some(&provision));
            (provision, now)
        }
    };
    let replaces = !findings.replacements.is_empty();
    if let Some(operation) = already_asked(core, &mut tx, caller, Some(&provision), plan, replaces).await? {
        return caller.commit(tx, StatusCode::ACCEPTED, &operation).await;
    }
    if now != previewed && !(now.is_some() && follows(core, &mut tx, &provision, plan).await?) {
        return Err(stale(format_args!("{} has been applied or destroyed since", plan.name)));
    }
    if request.held_by.is_some() && caller.operation().is_none() {
        return Err(Problem::invalid("only an import can put a provision under a hold"));
    }
    if provision.held_by != request.held_by {
        provision.check_not_held()?;
        let hold = sqlx::query("UPDATE provisions SET held_by = $2 WHERE id = $1");
        hold.bind(provision.id()).bind(&request.held_by).execute(&mut *tx).await?;
    }
    let given = Consent::given(request.allow_data_loss, request.consent.as_ref());
    consent::check(&provision, &findings.changes, given.as_ref())?;
    check_quota(&findings, request)?;
    // What was read says nothing of a provision that has been applied since.
    let settled_at = findings.settled_at.filter(|_| now == previewed && provision.state == ProvisionState::Ready);
    let is_rollback = provision.state == ProvisionState::Failed && provision.last_good_plan_id == Some(plan.id);
    let summary = history::summarise(&findings.changes);
    let requester = Requester::caller(caller, if is_rollback { format!("roll back: {summary}") } else { summary });
    let approval = Approval {
        changes: findings.changes,
        settled_at,
        adoptions: findings.adoptions,
        replacements: findings.replacements,
        terms: ApplyOptions {
            timeout_seconds: request.resource_timeout_seconds,
            ignore_drain_failure: request.ignore_drain_failure,
        },
    };
    let operation =
        work::enqueue(core, &mut tx, &provision, (OperationKind::Apply, json!(approval)), requester).await?;
    provision.add_revision(core, &mut tx, plan, Some(operation.object.id)).await?;
    store::moves::rename(core, &mut tx, &provision, plan, &findings.moves).await?;
    store::output_reads::add(core, &mut tx, &provision, &plan.topology.reads).await?;
    provision.set_keys(&mut tx, &login_keys, KeyUse::Login).await?;
    if let Some(keys) = &request.key_pair_ids {
        provision.set_keys(&mut tx, keys, KeyUse::Installed).await?;
    }
    if let Some(script) = request.script_id {
        sqlx::query("UPDATE provisions SET script_id = $2 WHERE id = $1")
            .bind(provision.id())
            .bind(script)
            .execute(&mut *tx)
            .await?;
    }
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

/// Roll a provision back
///
/// Applies the last plan that was applied whole, in place of one that failed.
#[utoipa::path(post, path = "/v1/provisions/{id}/rollback", params(("id" = ProvisionId, Path)), request_body = RollbackRequest,
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn roll_back(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(RollbackRequest { allow_data_loss, consent, ignore_drain_failure }): Json<RollbackRequest>,
) -> Result<Response> {
    let provision: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
    let plan = provision.plan(&app.core, &app.core.db, provision.good_revision.unwrap_or_default()).await?;
    let plan = plan.ok_or_else(|| {
        Problem::conflict(format!("{} has never been applied whole; apply it again, or destroy it", provision.name))
    })?;
    let owner = provision.object.owner;
    let findings = compute_preview(&app, owner, Some(&provision), &plan, Default::default()).await?;
    let request = ProvisionRequest { allow_data_loss, consent, ignore_drain_failure, ..ProvisionRequest::default() };
    start(&app, &caller, owner, seen(Some(&provision)), &plan, findings, &request).await
}

/// Check a provision for drift
///
/// The operation's `result` is a DriftReport. A repair never loses data, and never starts a stopped server.
#[utoipa::path(post, path = "/v1/provisions/{id}/drift", params(("id" = ProvisionId, Path)), request_body = DriftRequest,
    responses((status = ACCEPTED, description = "The operation", body = Operation)))]
pub async fn check_drift(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(request): Json<DriftRequest>,
) -> Result<Response> {
    let mut tx = core.db.begin().await?;
    let provision: Provision = PROVISIONS.lock(&mut tx, &caller, id).await?;
    provision.cloud_id.ok_or_else(|| provision.has_no_plan())?;
    if provision.state != ProvisionState::Ready {
        let name = &provision.name;
        return Err(Problem::conflict(format!(
            "{name} has not been applied whole, so `plan` is what shows where it stands"
        )));
    }
    let operation = work::enqueue(
        &core,
        &mut tx,
        &provision,
        (OperationKind::Drift, json!(request)),
        Requester::caller(&caller, work::drift::summary(request)),
    )
    .await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}
