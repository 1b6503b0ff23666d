//! The steps of a rollout. Each is safe to take again.

use client::{Call, Client, planner};
use serde::de::DeserializeOwned;
use service::{Job, NewEvent, Problem};
use shared_models::{Diagnostic, EventStatus, Operation, OperationState, PlanRequest, PlanResponse, Severity};

/// Why a rollout goes no further.
pub enum Stop {
    Cancelled,
    Failed(String),
    /// A call was refused or could not be made. If that may pass, the job is run again.
    Problem(Problem),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

/// Makes a plan, and reports its diagnostics as events.
pub async fn plan(job: &Job, request: &PlanRequest) -> Result<PlanResponse, Stop> {
    let planned = call_once(job, planner::plan(request)).await;
    let diagnostics: Vec<Diagnostic> = match &planned {
        Ok(plan) => plan.summary.diagnostics.clone(),
        Err(Stop::Problem(problem)) => problem.diagnostics(),
        Err(_) => Vec::new(),
    };
    for Diagnostic { severity, message, file, line, column } in diagnostics {
        let status = if severity == Severity::Error { EventStatus::Failed } else { EventStatus::Warning };
        job.emit(NewEvent::new(status, format!("{file}:{line}:{column}: {message}")));
    }
    let plan = planned?;
    let cost = &plan.summary.cost;
    let message = format!("planned, at {} {} an hour", cost.per_hour, cost.unit);
    job.emit(NewEvent::new(EventStatus::Info, message).details(serde_json::json!({ "planId": plan.object.id })));
    Ok(plan)
}

/// Starts a child operation, and waits for it to succeed.
pub async fn run_child(job: &Job, start: Call<Operation>) -> Result<Operation, Stop> {
    let child = call_once(job, start).await?;
    let ended = job.core.await_operation(child.object.id);
    // A child hears of a cancel by itself. One that was running already, for someone else, is left to go on.
    let child = match child.parent_id == Some(job.id()) {
        true => ended.await,
        false => job.cancel.run_until_cancelled(ended).await.ok_or(Stop::Cancelled)?,
    };
    let child = child.map_err(Problem::from)?;
    match child.state {
        OperationState::Succeeded => Ok(child),
        OperationState::Cancelled => Err(Stop::Cancelled),
        _ => Err(Stop::Failed(format!("the {} failed: {}", child.kind, child.error.unwrap_or_default()))),
    }
}

/// A POST that takes effect at most once for this operation and route, however often the job is run.
pub async fn call_once<T: DeserializeOwned + Send>(job: &Job, call: Call<T>) -> Result<T, Stop> {
    if job.cancel.is_cancelled() {
        // An earlier run may have left a child, which has to have settled before its parent says that it has stopped.
        let children = sqlx::query_scalar("SELECT id FROM operations WHERE parent_id = $1").bind(job.id());
        for child in children.fetch_all(&job.core.db).await.map_err(Problem::from)? {
            job.core.await_operation(child).await.map_err(Problem::from)?;
        }
        return Err(Stop::Cancelled);
    }
    Ok(job.peers().idempotency_key(job.id().to_string()).call(call).await?)
}
