//! The operation that makes, updates or destroys a launch. Each step is safe to take again after a crash.

use axum::http::StatusCode;
use client::{Client, provisioner};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use service::{Caller, Core, Handler, Job, NewOperation, Outcome, Problem, Result, ServiceName};
use shared_models::{
    DestroyRequest, KeyPairId, LaunchId, Operation, OperationId, OperationKind, OperationState, ProblemType, Severity,
};
use sqlx::PgConnection;

use super::apply::apply;
use super::store::{LAUNCHES, LaunchRow, Task};
use super::upkeep;

/// The operation's input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Apply(Target),
    /// Once the operation that it has cancelled has ended.
    Destroy {
        after: Option<OperationId>,
    },
}

/// What the launch is to be. Its row says so only once the apply has begun, so a refused update leaves no trace.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub version: i32,
    pub answers: Map<String, Value>,
    pub key: Option<KeyPairId>,
    pub allow_data_loss: bool,
}

pub async fn enqueue(
    core: &Core,
    tx: &mut PgConnection,
    caller: &Caller,
    launch: &LaunchRow,
    task: Task,
    work: Work,
) -> Result<()> {
    let (offering, person) = (&launch.offering, &launch.username);
    let summary = match task {
        Task::Launch => format!("launch {offering} for {person}"),
        Task::Destroy => format!("destroy the {offering} of {person}"),
        Task::Update | Task::Power => format!("update the {offering} of {person}"),
    };
    let new = NewOperation {
        actor: caller.actor(),
        token_name: caller.token_name(),
        summary: Some(summary),
        input: serde_json::to_value(work)?,
        ..NewOperation::new(
            ServiceName::Gateway,
            OperationKind::Launch,
            launch.object.owner,
            launch.object.id,
            &launch.name,
        )
    };
    let operation = core.enqueue(tx, new).await?;
    let update = "UPDATE launches SET operation_id = $2, task = $3, updated_at = now() WHERE id = $1";
    sqlx::query(update).bind(launch.object.id).bind(operation.object.id).bind(task).execute(tx).await?;
    Ok(())
}

/// Why the work goes no further.
pub enum Stop {
    Cancelled,
    /// `told` is for the launcher, and `cause` for those who may see the cloud.
    Failed {
        told: &'static str,
        cause: String,
    },
    /// A part of Runnel is away, or at fault.
    Problem(Problem),
}

impl<E: Into<Problem>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Problem(error.into())
    }
}

/// For `map_err` on a call that another service may refuse.
pub fn refused(told: &'static str) -> impl Fn(Problem) -> Stop {
    move |problem| {
        let told = match problem.kind {
            _ if problem.status == StatusCode::SERVICE_UNAVAILABLE => return Stop::Problem(problem),
            ProblemType::Quota => "the team's quota has no room for it",
            ProblemType::DataLoss => {
                "nothing was changed, since machines or volumes would lose their data; allow that to go ahead (command line: --allow-data-loss)"
            }
            ProblemType::Protected => "an operator has protected it",
            _ => told,
        };
        let errors = problem.diagnostics().into_iter().filter(|it| it.severity == Severity::Error);
        let more = errors.map(|it| it.message).filter(|message| !problem.detail.contains(message.as_str()));
        let causes: Vec<_> = [problem.detail.clone()].into_iter().chain(more).collect();
        Stop::Failed { told, cause: causes.join("; ") }
    }
}

/// Runs them.
pub struct Launches;

#[service::async_trait]
impl Handler for Launches {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        let work = job.input()?;
        let ended = match (LaunchRow::load(&job.core.db, job.operation.subject_id.into()).await?, work) {
            (Some(launch), Work::Apply(target)) => apply(job, &launch, &target).await,
            (Some(launch), Work::Destroy { after }) => destroy(job, launch.object.id, after).await,
            (None, Work::Apply(_)) => Err(Stop::Cancelled),
            (None, Work::Destroy { .. }) => Ok(()),
        };
        let (failure, outcome) = match ended {
            Ok(()) => (None, Outcome::Succeeded(None)),
            Err(Stop::Cancelled) => (Some("the last change to it was cancelled"), Outcome::Cancelled),
            Err(Stop::Failed { told, cause }) => (Some(told), Outcome::Failed(cause)),
            Err(Stop::Problem(problem)) => return Err(problem.into()),
        };
        let mut tx = job.begin().await?;
        record(job, &mut tx, failure).await?;
        Ok(job.finish(tx, outcome).await?)
    }

    async fn abandon(&self, job: &Job, tx: &mut PgConnection, _error: &str) -> anyhow::Result<()> {
        link_provision(job, tx).await?;
        Ok(record(job, tx, Some("the last change to it could not be finished")).await?)
    }
}

async fn record(job: &Job, tx: &mut PgConnection, failure: Option<&str>) -> sqlx::Result<()> {
    let update = "UPDATE launches SET failure = $3, updated_at = now() WHERE id = $1 AND operation_id = $2";
    sqlx::query(update).bind(job.operation.subject_id).bind(job.id()).bind(failure).execute(tx).await.map(drop)
}

/// Ties the launch to the provision that this operation has applied. From then on, it goes when that does.
pub async fn link_provision(job: &Job, tx: &mut PgConnection) -> sqlx::Result<bool> {
    let update =
        "UPDATE launches SET provision_id = p.id FROM operations child JOIN provisions p ON p.id = child.subject
                  WHERE launches.id = $1 AND child.parent_id = $2 AND child.kind = 'apply'";
    Ok(sqlx::query(update).bind(job.operation.subject_id).bind(job.id()).execute(tx).await?.rows_affected() > 0)
}

/// Waits for a child, which hears of a cancel by itself.
pub async fn succeed(job: &Job, child: Operation, told: &'static str) -> Result<(), Stop> {
    let child = job.core.await_operation(child.object.id).await?;
    match child.state {
        OperationState::Succeeded => Ok(()),
        OperationState::Cancelled => Err(Stop::Cancelled),
        _ => Err(Stop::Failed { told, cause: child.error.unwrap_or_default() }),
    }
}

async fn destroy(job: &Job, id: LaunchId, after: Option<OperationId>) -> Result<(), Stop> {
    const TOLD: &str = "it could not be destroyed";
    if let Some(earlier) = after {
        job.core.await_operation(earlier).await?;
    }
    let Some(launch) = LAUNCHES.by_id::<LaunchRow>(&job.core.db, id).await? else { return Ok(()) };
    if let Some(provision) = launch.provision_id {
        // Its launcher is root there, and can break what stops the software. That must not keep the machines alive.
        let request = DestroyRequest { ignore_drain_failure: true, ..DestroyRequest::default() };
        match job.peers().call(provisioner::destroy_with(provision, &request)).await {
            Err(problem) if problem.status == StatusCode::NOT_FOUND => {}
            begun => succeed(job, begun.map_err(refused(TOLD))?, TOLD).await?,
        }
    }
    let delete = sqlx::query("DELETE FROM launches WHERE id = $1 AND (SELECT fence($2, $3))");
    delete.bind(id).bind(job.id()).bind(job.epoch).execute(&job.core.db).await?;
    if let Some(key) = launch.key_pair_id {
        upkeep::delete_key(&job.core, job.owner(), key).await;
    }
    Ok(())
}
