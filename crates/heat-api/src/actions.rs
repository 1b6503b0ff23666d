//! Check, suspend, resume and cancel.

use axum::Json;
use client::Client;
use client::provisioner::{self, PROVISIONS};
use serde_json::{Map, Value};
use shared_models::{DriftRequest, OperationId, PowerAction, PowerRequest};

use crate::error::{Error, Result};
use crate::session::{Body, Session};
use crate::{RollBackIf, StackRecord, Verb, changes, stack};

/// The reply is the JSON `null`, since an empty body breaks openstacksdk.
pub async fn act(session: Session, Body(body): Body<Map<String, Value>>) -> Result<Json<Value>> {
    let [action] = Vec::from_iter(body.keys())[..] else {
        return Err(Error::bad_request(if body.is_empty() {
            "No action specified"
        } else {
            "Multiple actions specified"
        }));
    };
    let record = stack::to_change(&session).await?;
    match action.as_str() {
        "check" => start(&session, &record, Verb::Check).await?,
        "suspend" => start(&session, &record, Verb::Suspend).await?,
        "resume" => start(&session, &record, Verb::Resume).await?,
        "cancel_update" => {
            let update = cancellable(&record, &[Verb::Update])?;
            session.backend.roll_back_after(&record, update, RollBackIf::FailedOrCancelled).await?;
            changes::cancel(&session, update).await?;
        }
        "cancel_without_rollback" => {
            changes::cancel(&session, cancellable(&record, &[Verb::Create, Verb::Update])?).await?;
        }
        other => return Err(Error::bad_request(format_args!("Invalid action {other} specified"))),
    }
    Ok(Json(Value::Null))
}

fn cancellable(StackRecord { latest, .. }: &StackRecord, verbs: &[Verb]) -> Result<OperationId> {
    let refusal = || Error::not_supported(format_args!("Cancelling update when stack is {}", latest.status().0));
    latest.running().filter(|_| verbs.contains(&latest.verb)).ok_or_else(refusal)
}

async fn start(session: &Session, record: &StackRecord, verb: Verb) -> Result<()> {
    let StackRecord { name, provision_id, latest, .. } = record;
    if latest.running().is_some() {
        let verb = latest.verb;
        return Err(Error::in_progress(format_args!("Stack {name} already has an action ({verb}) in progress.")));
    }
    let call = match verb {
        Verb::Check => Some(provisioner::check_drift(*provision_id, &DriftRequest::default())),
        _ if session.call(PROVISIONS.get(*provision_id)).await?.deploy_parameters.is_empty() => None,
        _ => {
            let action = if verb == Verb::Suspend { PowerAction::Stop } else { PowerAction::Start };
            Some(provisioner::power(*provision_id, &PowerRequest { action, machines: Vec::new() }))
        }
    };
    let operation = match call {
        Some(call) => Some(session.call(call).await?.object.id),
        None => None,
    };
    session.backend.save(record).await?;
    Ok(session.backend.note(record, verb, operation).await?)
}
