//! One deployment at work: its machines, its secrets and its record.

mod reach;
mod record;
mod step;

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::time::Duration;

use anyhow::anyhow;
use futures::{StreamExt, stream};
use service::{Job, NewEvent, Problem};
use shared_models::internal::{Declaration, DrainRequest, ProvisionAccess};
use shared_models::{DeployParameter, DeploymentId, EventStatus, ProvisionId, ProvisionResponse};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use self::record::Report;
pub use self::step::{OUTPUT_LIMIT, Step};
use crate::ansible::Launcher;
use crate::mask::Mask;
use crate::ssh::Fleet;
use crate::standing;
use crate::store::Stored;
use crate::task::Task;

/// How many machines one deployment works on at a time.
const MACHINES_AT_ONCE: usize = 200;

pub struct Run<'a> {
    pub job: &'a Job,
    pub id: DeploymentId,
    pub name: &'a str,
    pub task: &'a Task,
    pub fleet: Fleet,
    pub mask: Mask,
    /// Cancelled by the user, or by a host key that has changed.
    pub stop: CancellationToken,
    /// The number of the last Ansible task, and the bytes of results stored so far.
    pub task_number: AtomicI32,
    pub stored_bytes: AtomicUsize,
    halted: OnceLock<String>,
    /// The ids of the machines whose console has been shown.
    consoles_told: tokio::sync::Mutex<std::collections::HashSet<String>>,
    /// By machine id: set once cloud-init is known to have finished.
    booted: HashMap<String, OnceCell<()>>,
    launcher: &'a OnceCell<Launcher>,
}

impl<'a> Run<'a> {
    pub async fn start(
        job: &'a Job,
        deployment: &'a Stored,
        task: &'a Task,
        access: ProvisionAccess,
        launcher: &'a OnceCell<Launcher>,
    ) -> anyhow::Result<Self> {
        let mask = Mask::of(&access.secrets);
        let machines = &access.provision.deploy_parameters;
        let ids = Vec::from_iter(task.targets(machines).into_iter().map(|machine| machine.machine_id.as_str()));
        let inputs = standing::inputs(&task.action, &Declaration::from(&access));
        let mut tx = job.begin().await?;
        let update = "UPDATE deployments SET machine_ids = $2, inputs = $3 WHERE id = $1
                      RETURNING (SELECT coalesce(max(task_number), 0) FROM ansible_outputs WHERE deployment_id = $1)";
        let update = sqlx::query_scalar(update).bind(deployment.id).bind(ids).bind(inputs);
        let task_number: i32 = update.fetch_one(&mut *tx).await?;
        tx.commit().await?;
        Ok(Self {
            job,
            id: deployment.id,
            name: &deployment.name,
            task,
            mask,
            stop: job.cancel.child_token(),
            task_number: task_number.into(),
            stored_bytes: AtomicUsize::default(),
            halted: OnceLock::new(),
            consoles_told: Default::default(),
            booted: machines.iter().map(|machine| (machine.machine_id.clone(), OnceCell::new())).collect(),
            launcher,
            fleet: Fleet::new(job.core.clone(), access, task.connect_timeout_seconds.map(Duration::from_secs)),
        })
    }

    pub fn provision(&self) -> &ProvisionResponse {
        &self.fleet.access.provision
    }

    pub fn provision_id(&self) -> ProvisionId {
        self.provision().object.id
    }

    pub fn targets(&self) -> Vec<&DeployParameter> {
        self.task.targets(self.fleet.machines())
    }

    pub async fn launcher(&self) -> anyhow::Result<&Launcher> {
        let config = &self.job.core.config;
        let private = [config.data_dir(), config.master_key_file()];
        self.launcher.get_or_try_init(|| Launcher::find(!config.unconfined_playbooks, &private)).await
    }

    /// Why the deployment stopped itself, if it did.
    pub fn halted(&self) -> Option<String> {
        self.halted.get().cloned()
    }

    pub fn tell(&self, machine: &str, status: EventStatus, message: &str) {
        self.job.emit(NewEvent::new(status, self.mask.text(message)).about(machine));
    }

    /// Adds a warning to the deployment, once.
    pub async fn warn(&self, message: &str) -> anyhow::Result<()> {
        let message = self.mask.text(&message[..message.floor_char_boundary(1 << 20)]);
        let message = &message[..message.floor_char_boundary(2000)];
        let mut tx = self.job.begin().await?;
        let update = "UPDATE deployments SET warnings = warnings || $2
                      WHERE id = $1 AND $2 <> ALL(warnings) AND cardinality(warnings) < 100";
        if sqlx::query(update).bind(self.id).bind(message).execute(&mut *tx).await?.rows_affected() > 0 {
            self.job.emit(NewEvent::new(EventStatus::Warning, message));
        }
        Ok(tx.commit().await?)
    }

    /// Turns a failure on a machine into a warning.
    pub async fn tolerate<T>(&self, ended: anyhow::Result<T>) -> anyhow::Result<()> {
        match ended {
            Err(error) if is_ours(&error) => Err(error),
            Err(error) => self.warn(&format!("{error:#}")).await,
            Ok(_) => Ok(()),
        }
    }
}

/// What follows when a step of a removal fails on a machine that was reached.
#[derive(Clone, Copy)]
pub enum OnFailure {
    Stop,
    /// It is a warning, and the removal goes on.
    Warn,
}

impl OnFailure {
    pub fn of(request: &DrainRequest) -> Self {
        if request.ignores_failure { Self::Warn } else { Self::Stop }
    }

    pub async fn handle<T>(self, run: &Run<'_>, ended: anyhow::Result<T>) -> anyhow::Result<()> {
        match self {
            Self::Stop => ended.map(drop),
            Self::Warn => run.tolerate(ended).await,
        }
    }
}

/// Whether an error comes from Runnel's own database or services, and says nothing about a machine.
pub fn is_ours(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<sqlx::Error>() || cause.is::<Problem>())
}

/// Runs everything to its end, so that one failure hides no other result, and reports the failures together.
pub fn all<T, F>(work: impl IntoIterator<Item = F>) -> impl Future<Output = anyhow::Result<Vec<T>>>
where
    F: Future<Output = anyhow::Result<T>>,
{
    let mut running =
        stream::iter(Vec::from_iter(work.into_iter().enumerate().map(numbered))).buffer_unordered(MACHINES_AT_ONCE);
    async move {
        let mut ended = Vec::new();
        while let Some(one) = running.next().await {
            ended.push(one);
        }
        ended.sort_by_key(|(number, _)| *number);
        together(ended.into_iter().map(|(_, result)| result))
    }
}

async fn numbered<F: Future>((number, work): (usize, F)) -> (usize, F::Output) {
    (number, work.await)
}

/// The values, or one error that names the first few failures.
pub fn together<T>(results: impl IntoIterator<Item = anyhow::Result<T>>) -> anyhow::Result<Vec<T>> {
    let (mut values, mut failures) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) if is_ours(&error) => return Err(error),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    if failures.len() > 6 {
        let more = failures.drain(5..).count();
        failures.push(format!("and {more} more"));
    }
    if failures.is_empty() { Ok(values) } else { Err(anyhow!(failures.join("; "))) }
}
