//! Runs an operation's deployments, one after another.

use std::time::Duration;

use anyhow::Context;
use client::{Client, provisioner};
use service::{Handler, Job, NewEvent, Outcome};
use shared_models::internal::DrainRequest;
use shared_models::{DeploymentId, EventStatus, OperationKind, OperationState};
use sqlx::PgConnection;
use tokio::sync::OnceCell;

use crate::ansible::{self, Launcher};
use crate::cluster::{self, kubernetes, swarm};
use crate::run::{Run, is_ours};
use crate::standing::declare;
use crate::standing::report::{self, Snapshot};
use crate::store::{self, Stored};
use crate::task::{Action, Task};
use crate::{lifecycle, script};

/// The deployer's [`Handler`].
#[derive(Default)]
pub struct Deployments {
    /// Found when the first playbook needs it.
    launcher: OnceCell<Launcher>,
}

#[service::async_trait]
impl Handler for Deployments {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        let query = "SELECT id, provision_id, name, task FROM deployments
                     WHERE operation_id = $1 AND finished_at IS NULL ORDER BY id";
        let pending: Vec<Stored> = sqlx::query_as(query).bind(job.id()).fetch_all(&job.core.db).await?;
        for (index, deployment) in pending.iter().enumerate() {
            let outcome = self.deploy(job, deployment).await?;
            let snapshot = Snapshot::take(&job.core, job.owner(), deployment.provision_id).await.ok();
            let mut tx = job.begin().await?;
            report::lock(&mut tx, deployment.provision_id).await?;
            let (state, error) = match &outcome {
                Outcome::Succeeded(_) => (OperationState::Succeeded, None),
                Outcome::Failed(error) => (OperationState::Failed, Some(error.as_str())),
                Outcome::Cancelled => (OperationState::Cancelled, None),
            };
            close(&mut tx, job, Some(deployment.id), state, error).await?;
            if state == OperationState::Succeeded {
                pass_on(&mut tx, deployment.id).await?;
            }
            report::update(&job.core, &mut tx, deployment.provision_id, snapshot.as_ref()).await?;
            if state == OperationState::Succeeded && index + 1 < pending.len() {
                tx.commit().await?;
                continue;
            }
            let reason = format!("not started, because {} did not succeed", deployment.name);
            close(&mut tx, job, None, OperationState::Cancelled, Some(&reason)).await?;
            let outcome = match outcome {
                Outcome::Failed(error) if job.operation.kind == OperationKind::Settle => {
                    Outcome::Failed(format!("the deployment {} failed: {error}", deployment.name))
                }
                outcome => outcome,
            };
            return Ok(job.finish(tx, outcome).await?);
        }
        Ok(Outcome::Failed("the provision has been destroyed".into()))
    }

    async fn abandon(&self, job: &Job, tx: &mut PgConnection, error: &str) -> anyhow::Result<()> {
        let provision = sqlx::query_scalar("SELECT provision_id FROM deployments WHERE operation_id = $1 LIMIT 1");
        if let Some(provision) = provision.bind(job.id()).fetch_optional(&mut *tx).await? {
            report::invalidate(tx, provision).await?;
        }
        Ok(close(tx, job, None, OperationState::Failed, Some(error)).await?)
    }
}

impl Deployments {
    async fn deploy(&self, job: &Job, deployment: &Stored) -> anyhow::Result<Outcome> {
        let mut task: Task = job.core.sealer.open(&deployment.task)?;
        if !take_turn(job, deployment, &task).await? {
            return Ok(Outcome::Cancelled);
        }
        if let Some(ids) = task.machine_ids.as_mut().filter(|_| task.action.is_per_machine()) {
            let overtaken = store::overtaken(&job.core.db, deployment.id).await?;
            ids.retain(|id| !overtaken.contains(id));
            if ids.is_empty() {
                return Ok(Outcome::Succeeded(None));
            }
        }
        if job.operation.kind == OperationKind::Settle {
            job.emit(NewEvent::new(EventStatus::Info, format!("bringing {} up to date", deployment.name)));
        }
        if let Some(note) = &task.note {
            job.emit(NewEvent::new(EventStatus::Info, note));
        }
        let access = job.peers().call(provisioner::access(deployment.provision_id)).await;
        let access = access.context("cannot read the provision")?;
        let run = Run::start(job, deployment, &task, access, &self.launcher).await?;
        let ended = match &task.action {
            Action::Playbook(playbook) => ansible::deploy(&run, playbook).await,
            Action::Script(script) => script::deploy(&run, script).await,
            Action::Swarm(settings) => swarm::deploy(&run, settings).await,
            Action::Scale { service, replicas } => swarm::scale(&run, service, *replicas).await,
            Action::Kubernetes(settings) => kubernetes::deploy(&run, settings).await,
            Action::Lifecycle(settings) => lifecycle::deploy(&run, settings).await,
            Action::Drain(request) => drain(&run, request).await,
        };
        match ended {
            Ok(()) => Ok(Outcome::Succeeded(None)),
            Err(error) if is_ours(&error) => Err(error),
            Err(_) if job.cancel.is_cancelled() => Ok(Outcome::Cancelled),
            Err(error) => Ok(Outcome::Failed(run.halted().unwrap_or_else(|| run.mask.text(&format!("{error:#}"))))),
        }
    }
}

/// Stops software and empties cluster nodes before their machines go. A failure on a machine fails it. A machine that
/// cannot be reached is only a warning: a dead one must still be removable, or it would be paid for without end.
async fn drain(run: &Run<'_>, request: &DrainRequest) -> anyhow::Result<()> {
    lifecycle::drain(run, request).await?;
    cluster::drain(run, request).await?;
    anyhow::ensure!(!run.job.cancel.is_cancelled(), "cancelled");
    Ok(())
}

/// Marks the deployment as running once none is in its way. False if it was cancelled before it ever ran.
async fn take_turn(job: &Job, deployment: &Stored, task: &Task) -> anyhow::Result<bool> {
    let mut announced = false;
    loop {
        let mut tx = job.begin().await?;
        report::lock(&mut tx, deployment.provision_id).await?;
        // A drain waits for everything, and the other kinds that work on the whole provision wait for each other.
        // A repeat never runs beside another deployment of its name, as the older of them might finish last.
        let in_the_way = "SELECT other.name FROM deployments this JOIN deployments other USING (provision_id)
                          WHERE this.id = $1 AND this.state = 'queued' AND other.state = 'running'
                            AND ($2 AND (this.kind = 'drain' OR other.kind NOT IN ('playbook', 'script'))
                                 OR (this.kind, this.name) = (other.kind, other.name)
                                    AND (this.series <> this.id::text OR other.series <> other.id::text))
                          LIMIT 1";
        let in_the_way = sqlx::query_scalar(in_the_way).bind(deployment.id).bind(!task.action.is_per_machine());
        let Some::<String>(other) = in_the_way.fetch_optional(&mut *tx).await? else {
            let start = "UPDATE deployments SET state = 'running', updated_at = now() WHERE id = $1";
            sqlx::query(start).bind(deployment.id).execute(&mut *tx).await?;
            tx.commit().await?;
            return Ok(true);
        };
        tx.rollback().await?;
        if !std::mem::replace(&mut announced, true) {
            job.emit(NewEvent::new(EventStatus::Info, format!("waiting for the deployment {other} to end")));
        }
        if job.cancel.run_until_cancelled(tokio::time::sleep(Duration::from_millis(500))).await.is_none() {
            return Ok(false);
        }
    }
}

/// Has new machines get what has just succeeded. A repeat of a playbook or script may have been for some machines
/// only, so that is left to the report.
async fn pass_on(tx: &mut PgConnection, id: DeploymentId) -> sqlx::Result<()> {
    let declared = "SELECT CASE WHEN kind IN ('playbook', 'script') THEN id ELSE coalesce(origin_id, id) END
                    FROM deployments WHERE id = $1";
    match sqlx::query_scalar(declared).bind(id).fetch_optional(&mut *tx).await? {
        Some(declared) => declare::pass_on(tx, declared).await,
        None => Ok(()),
    }
}

/// Ends one of the job's deployments, or all that are unfinished. Nobody saw the end of a step that is still running.
async fn close(
    tx: &mut PgConnection,
    job: &Job,
    only: Option<DeploymentId>,
    state: OperationState,
    error: Option<&str>,
) -> sqlx::Result<()> {
    let update = "WITH closed AS (
                      UPDATE deployments SET state = $3, error = $4, finished_at = now(), updated_at = now()
                      WHERE operation_id = $1 AND id = coalesce($2, id) AND finished_at IS NULL RETURNING id)
                  UPDATE host_results SET state = 'unknown', error = 'the deployer stopped while it ran', finished_at = now()
                  WHERE deployment_id IN (TABLE closed) AND state = 'running'";
    sqlx::query(update).bind(job.id()).bind(only).bind(state).bind(error).execute(tx).await.map(drop)
}
