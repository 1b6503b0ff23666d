//! `import`: adopts a live stack, and then makes Heat let go of it.
//!
//! It keeps no progress of its own. A run that follows a crash finds the apply among its children, and each step of a
//! release follows from how the stack stands in Heat.

use std::time::Duration;

use anyhow::{bail, ensure};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use client::gateway::OPERATIONS;
use client::{Client, provisioner};
use serde_json::json;
use service::{Caller, Core, Job, Json, NewEvent, NewOperation, Outcome, Problem, Result, ServiceName};
use shared_models::stack::ReleaseStep;
use shared_models::{
    Change, EventStatus, HeatStack, Import, ImportPreview, ImportRequest, Operation, OperationKind, OperationState,
    ProvisionId, ProvisionRequest,
};
use uuid::Uuid;

use super::survey::{Target, provision_named};
use crate::services::Services;

/// How often Heat is asked while it is at work.
const POLL: Duration = Duration::from_secs(1);
/// How often one step is asked of Heat before its having no effect counts as a failure.
const MOST_TRIES: usize = 5;

/// Preview the import of a Heat stack
///
/// Reads the stack with the cloud's credentials, and says what would be adopted and what stands in the way. Nothing in
/// the cloud changes.
#[utoipa::path(post, path = "/v1/import-previews", tag = "provisions", request_body = ImportRequest,
    responses((status = OK, body = ImportPreview, description = "What an import would do")))]
pub async fn preview_import(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ImportRequest>,
) -> Result<Json<ImportPreview>> {
    let owner = caller.acting_owner()?;
    let services = Services::for_owner(&core, owner, Some(&caller));
    let (target, provision) = Target::find(&services, request).await?;
    let preview = target.survey(&services, provision.as_ref()).await?;
    core.reveal(&caller, owner, target.cloud_id, &format!("template of the stack {}", target.stack.name)).await?;
    Ok(Json(preview))
}

/// Import a Heat stack
///
/// Adopts all of the stack's resources as a provision, which is held until `release` has made Heat let go. Asking again
/// carries on from where an earlier import stopped. The operation's result is an `Import`.
#[utoipa::path(post, path = "/v1/imports", tag = "provisions", request_body = ImportRequest,
    responses((status = ACCEPTED, body = Operation, description = "The operation")))]
pub async fn create_import(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ImportRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let (target, provision) = Target::find(&Services::for_owner(&core, owner, Some(&caller)), request).await?;
    let subject = provision.map_or_else(Uuid::now_v7, |provision| provision.object.id.into());
    let verb = if target.request.release { "import and release" } else { "import" };
    let operation = NewOperation {
        actor: caller.actor(),
        token_name: caller.token_name(),
        summary: Some(format!("{verb} the stack {}", target.stack.name)),
        input: json!(target),
        ..NewOperation::new(ServiceName::Gateway, OperationKind::Import, owner, subject, &target.request.name)
    };
    let mut tx = core.db.begin().await?;
    let operation = core.enqueue(&mut tx, operation).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &operation).await
}

pub async fn run(job: &Job, target: Target) -> anyhow::Result<Outcome> {
    let (services, stack) = (Services::of_job(job), &target.stack);
    let Some(provision_id) = adopt(job, &services, &target).await? else { return Ok(Outcome::Cancelled) };
    for name in services.call(provisioner::compare_outputs(provision_id, stack)).await? {
        job.emit(NewEvent::new(EventStatus::Warning, format!("the output `{name}` is not as Heat gives it")));
    }
    let mut result = Import { provision_id, released: target.request.release, lingering_stacks: Vec::new() };
    if target.request.release {
        // Any step may be cut short, so a cancel need not wait for one to end.
        let released = job.cancel.run_until_cancelled(release(job, &services, provision_id, stack)).await;
        let Some(lingering) = released else { return Ok(Outcome::Cancelled) };
        result.lingering_stacks = lingering?;
    }
    for HeatStack { name, id } in &result.lingering_stacks {
        let warning = format!("Heat keeps the nested stack {name} ({id}); never delete it, as its resources would go");
        job.emit(NewEvent::new(EventStatus::Warning, warning));
    }
    Ok(Outcome::Succeeded(Some(json!(result))))
}

/// Gives the provision once it has all of the stack, or nothing if that was cancelled.
async fn adopt(job: &Job, services: &Services, target: &Target) -> anyhow::Result<Option<ProvisionId>> {
    let apply = match services.call(OPERATIONS.list().with("parentId", job.id())).await?.items.pop() {
        Some(apply) => apply,
        None => {
            let provision = provision_named(services, &target.request.name).await?;
            let found = target.survey(services, provision.as_ref()).await?;
            check(services, &target.request, &found).await?;
            let Some(preview) = found.preview else { return Ok(provision.map(|provision| provision.object.id)) };
            if job.cancel.is_cancelled() {
                return Ok(None);
            }
            let (preview_id, held_by) = (Some(preview.object.id), Some(target.stack.hold()));
            services.call(provisioner::apply(&ProvisionRequest { preview_id, held_by, ..Default::default() })).await?
        }
    };
    let apply = job.core.await_operation(apply.object.id).await?;
    match apply.state {
        OperationState::Succeeded => Ok(Some(apply.subject_id.into())),
        OperationState::Cancelled => Ok(None),
        _ => bail!("the stack was not adopted whole, and Heat still has it: {}", apply.error.unwrap_or_default()),
    }
}

async fn check(services: &Services, request: &ImportRequest, found: &ImportPreview) -> anyhow::Result<()> {
    ensure!(found.obstacles.is_empty(), "nothing was changed: {}", found.obstacles.join("; "));
    let missing = found.missing_parameters.join(", ");
    ensure!(missing.is_empty(), "nothing was changed: these hidden parameters need their values: {missing}");
    if let Some((shown, now)) = request.preview_id.zip(found.preview.as_ref()) {
        let shown = services.call(provisioner::PREVIEWS.get(shown)).await?.changes;
        let is_unseen = |change: &&Change| !shown.contains(change);
        if let Some(Change { path, .. }) = now.changes.iter().find(is_unseen) {
            bail!("nothing was changed: `{path}` is not as the preview showed it; import the stack again");
        }
    }
    Ok(())
}

/// Gives the nested stacks that linger.
async fn release(job: &Job, services: &Services, id: ProvisionId, stack: &HeatStack) -> Result<Vec<HeatStack>> {
    let held = |problem: Problem| {
        let detail = format!("Heat has not let go, so the provision stays held: {}", problem.detail);
        Problem { detail, ..problem }
    };
    let mut taken = Vec::new();
    loop {
        let step = services.call(provisioner::release(id, stack)).await.map_err(held)?;
        let news = match &step {
            ReleaseStep::Released { lingering } => {
                job.emit(NewEvent::new(EventStatus::Info, "Heat has let go"));
                return Ok(lingering.clone());
            }
            ReleaseStep::Waiting => None,
            ReleaseStep::Abandoning => Some("Heat abandons the stack"),
            ReleaseStep::Retaining => Some("Heat gives every resource the policy Retain"),
            ReleaseStep::Deleting => Some("every resource is retained, and Heat deletes the stack"),
        };
        if let Some(news) = news {
            match taken.iter().filter(|earlier| **earlier == step).count() {
                0 => job.emit(NewEvent::new(EventStatus::Info, news)),
                MOST_TRIES => return Err(held(Problem::conflict("it accepts a request, and does not carry it out"))),
                _ => {}
            }
            taken.push(step);
        }
        tokio::time::sleep(POLL).await;
    }
}
