//! Creating, updating and deleting a stack. Each has started its operation by the time that it answers.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use client::provisioner::{self, PROVISIONS};
use client::{Client, gateway, planner};
use serde_json::{Value, json};
use shared_models::stack::OutlineSource;
use shared_models::{
    Consent, Operation, OperationId, OperationState, PlanRequest, PlanResponse, Preview, PreviewRequest,
    ProvisionRequest, StackIdentities,
};
use uuid::Uuid;

use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::session::{Body, Session, compute, link};
use crate::{Action, RollBackIf, Settings, StackRecord, Verb, stack};

/// Heat's clients have no other way to consent. `TAG=PATH` narrows it to one path.
const CONSENT_TAG: &str = "runnel-allow-data-loss";
/// How long an update waits for the one that it supersedes to stop.
const CANCEL_SECONDS: u8 = 45;

/// Plans on the session's cloud, and notes the template's description in `settings`.
async fn plan(session: &Session, name: &str, request: PlanRequest, settings: &mut Settings) -> Result<PlanResponse> {
    let request = PlanRequest { name: name.to_owned(), cloud: Some(session.cloud_id.to_string()), ..request };
    let outline = stack::outline(session, OutlineSource::Request(Box::new(request.clone()))).await?;
    settings.description = outline.stacks.get("").and_then(|root| root.description.clone());
    if !session.is_confined {
        return Ok(session.call(planner::plan(&request)).await?);
    }
    let beyond =
        |what: &str| Error::forbidden(format_args!("The template names {what}, which takes a token of Runnel's."));
    if let Some(refusal) =
        outline.foreign.first().map(|what| beyond(what)).or_else(|| Error::among(&outline.diagnostics))
    {
        return Err(refusal);
    }
    // A template can turn out otherwise with the cloud's zones and the provision's history, so the plan has the last word.
    let plan = session.call(planner::plan(&request)).await?;
    let whole = session.call(planner::whole_plan::<Value>(plan.object.id)).await?;
    if whole.clouds.values().any(|cloud| *cloud != session.cloud_id) || whole.topology.get("reads").is_some() {
        return Err(beyond("another cloud or provision"));
    }
    Ok(plan)
}

/// The plan of a stack that does not exist yet, under this id.
pub async fn plan_new(session: &Session, definition: Definition, id: &str) -> Result<(PlanResponse, Settings)> {
    let name = definition.stack_name.clone().ok_or_else(|| Error::bad_request("No stack name specified"))?;
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || service::check_name(&name).is_err() {
        let rule = "it starts with a letter, and has at most 100 letters, digits, dots, dashes and underscores";
        return Err(Error::invalid(format_args!("Invalid stack name: {rule}.")));
    }
    let mut settings = Settings { owner: Some(session.user_name.clone()), ..Settings::default() };
    definition.apply_to(&mut settings)?;
    if !session.call(PROVISIONS.named(&name)).await?.items.is_empty() {
        return Err(Error::exists(&name));
    }
    let identities = Some(StackIdentities { ids: [(String::new(), id.to_owned())].into(), ..Default::default() });
    let request = PlanRequest { identities, ..compute(move || definition.whole()).await? };
    Ok((plan(session, &name, request, &mut settings).await?, settings))
}

/// Whether an update's definition takes the place of the stack's, or is laid over it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpdateKind {
    Whole,
    Patch,
}

/// The plan of an update, and the settings that it leaves in `record`.
pub async fn plan_update(
    session: &Session,
    record: &mut StackRecord,
    definition: Definition,
    kind: UpdateKind,
) -> Result<PlanResponse> {
    match record.latest.verb {
        Verb::Suspend => return Err(Error::not_supported("Updating a stack when it is suspended")),
        Verb::Delete => return Err(Error::not_supported("Updating a stack when it is deleting")),
        _ => {}
    }
    let request = if kind == UpdateKind::Patch {
        definition.apply_to(&mut record.settings)?;
        let earlier = session.call(planner::plan_request(record.plan_id)).await?;
        compute(move || definition.over(earlier)).await?
    } else {
        record.settings.tags.clear();
        definition.apply_to(&mut record.settings)?;
        compute(move || definition.whole()).await?
    };
    plan(session, &record.name, request, &mut record.settings).await
}

/// What the plan would change, with the resources that are marked unhealthy replaced.
pub async fn preview(session: &Session, plan: &PlanResponse, settings: &Settings) -> Result<Preview> {
    let is_planned = |path: &&String| plan.summary.resources.iter().any(|resource| resource.path == **path);
    let replace = settings.unhealthy.keys().filter(is_planned).cloned().collect();
    Ok(session.call(provisioner::preview(&PreviewRequest { replace, ..PreviewRequest::new(plan.object.id) })).await?)
}

async fn apply(session: &Session, preview: &Preview, settings: &Settings) -> Result<Operation> {
    let request = ProvisionRequest {
        preview_id: Some(preview.object.id),
        consent: Some(Consent::to(shared_models::losses(&preview.changes))),
        resource_timeout_seconds: settings.timeout_minutes.map(|minutes| u64::from(minutes) * 60),
        ..ProvisionRequest::default()
    };
    Ok(session.call(provisioner::apply(&request)).await?)
}

/// Refuses a preview that loses data to which the request's own tags do not consent.
fn check_consent(preview: &Preview, tags: &[String]) -> Result<()> {
    let paths = tags.iter().filter_map(|tag| tag.strip_prefix(CONSENT_TAG)?.strip_prefix('=')).map(str::to_owned);
    let is_whole = tags.iter().any(|tag| tag == CONSENT_TAG);
    let consent = Consent { paths: (!is_whole).then(|| paths.collect()), objects: None };
    let unasked = shared_models::losses(&preview.changes).filter(|loss| !consent.allows(loss));
    let unasked: Vec<_> = unasked.map(|loss| format!("{}: {loss}", loss.path)).collect();
    if unasked.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "Nothing was changed, because this update would lose data ({}). To consent, send it with the tag \
         {CONSENT_TAG}, or with {CONSENT_TAG}=PATH for each of those resources (openstack stack update --tags).",
        unasked.join("; ")
    )))
}

pub async fn create(session: Session, Body(definition): Body<Definition>) -> Result<Response> {
    let id = Uuid::new_v4();
    let (plan, settings) = plan_new(&session, definition, &id.to_string()).await?;
    let preview = preview(&session, &plan, &settings).await?;
    if preview.provision_id.is_some() {
        return Err(Error::exists(&plan.name));
    }
    let operation = apply(&session, &preview, &settings).await?;
    let (apply, created_at) = (operation.object.id, operation.object.created_at);
    let latest = Action {
        id: apply.into(),
        verb: Verb::Create,
        operation: Some(apply),
        state: OperationState::Queued,
        error: None,
        drifted: Vec::new(),
        started_at: created_at,
        finished_at: None,
    };
    let (name, plan_id, provision_id) = (plan.name, plan.object.id, operation.subject_id.into());
    let record = StackRecord { id, name, provision_id, plan_id, created_at, is_deleted: false, settings, latest };
    keep(&session, &record, apply).await?;
    let url = session.stack_url(&record.name, &id.to_string());
    let body = json!({"stack": {"id": id, "links": [link("self", &url)]}});
    Ok((StatusCode::CREATED, [(header::LOCATION, url)], Json(body)).into_response())
}

async fn keep(session: &Session, record: &StackRecord, apply: OperationId) -> Result<()> {
    if !session.backend.save(record).await? {
        return Err(Error::exists(&record.name));
    }
    if record.settings.rolls_back {
        session.backend.roll_back_after(record, apply, RollBackIf::Failed).await?;
    }
    Ok(())
}

async fn update(session: Session, definition: Definition, kind: UpdateKind) -> Result<StatusCode> {
    let (mut record, tags) = (stack::to_change(&session).await?, definition.tags()?.unwrap_or_default());
    let plan = plan_update(&session, &mut record, definition, kind).await?;
    let mut changes = preview(&session, &plan, &record.settings).await?;
    check_consent(&changes, &tags)?;
    if let Some(running) = record.latest.running().filter(|_| record.latest.verb != Verb::Check) {
        cancel(&session, running).await?;
        session.call(gateway::await_operation(running, CANCEL_SECONDS)).await?;
        changes = preview(&session, &plan, &record.settings).await?;
        check_consent(&changes, &tags)?;
    }
    if changes.provision_id != Some(record.provision_id) {
        return Err(Error::no_such("Stack", &record.name));
    }
    let operation = apply(&session, &changes, &record.settings).await?;
    record.plan_id = plan.object.id;
    record.settings.unhealthy.clear();
    keep(&session, &record, operation.object.id).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Asks an operation to stop, unless it has ended.
pub async fn cancel(session: &Session, operation: OperationId) -> Result<()> {
    match session.call(gateway::cancel(operation)).await {
        Err(problem) if problem.status != StatusCode::CONFLICT => Err(problem.into()),
        _ => Ok(()),
    }
}

pub async fn put(session: Session, Body(definition): Body<Definition>) -> Result<StatusCode> {
    update(session, definition, UpdateKind::Whole).await
}

pub async fn patch(session: Session, Body(definition): Body<Definition>) -> Result<StatusCode> {
    update(session, definition, UpdateKind::Patch).await
}

/// Asking for it is consent, as `destroy --yes` is.
pub async fn delete(session: Session) -> Result<StatusCode> {
    let record = stack::to_change(&session).await?;
    // Its id has to answer after the provision has gone.
    session.backend.save(&record).await?;
    session.call(provisioner::destroy(record.provision_id)).await?;
    Ok(StatusCode::NO_CONTENT)
}
