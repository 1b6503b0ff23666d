//! Playbooks, run by the real `ansible-playbook` in a sandbox.

mod confine;
mod event;
mod fetched;
pub mod im;
pub mod inventory;
mod launch;
mod messages;
mod names;
mod project;
mod relay;
mod results;
mod usage;
mod version;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{anyhow, bail};
use serde_json::{Map, Value};
use shared_models::{DeployParameter, PlaybookRun, StepState};
use tokio::time::timeout;

pub use self::confine::Launcher;
use self::launch::Exit;
pub use self::names::Names;
pub use self::project::{Project, check_paths};
use self::relay::Relay;
use self::results::Results;
pub use self::usage::Usage;
use crate::run::{Run, all, together};
use crate::ssh::Work;

/// One run of `ansible-playbook`.
pub struct Play<'a> {
    /// The step's name in the record.
    pub step: &'a str,
    pub project: Project,
    /// The options, but for the playbook's own files.
    pub options: &'a PlaybookRun,
    /// The machines that it may run on.
    pub targets: Vec<&'a DeployParameter>,
    pub timeout: Duration,
    /// The facts to read when it has finished.
    pub facts: &'a BTreeSet<String>,
}

/// A deployment that is one playbook.
pub async fn deploy(run: &Run<'_>, options: &PlaybookRun) -> anyhow::Result<()> {
    options.secret_variables.values().for_each(|value| run.mask.add_value(value));
    options.vault_password.iter().for_each(|password| run.mask.add(password));
    let project = Project::read(&options.folder.clone().unwrap_or_default()).map_err(|error| anyhow!(error))?;
    let targets = run.targets();
    // Which machines a limit leaves is for Ansible to say. Their keys are checked as it comes to them.
    if options.limit.is_none() {
        run.check_host_keys(&targets).await?;
    }
    let timeout = run.task.timeout(3600);
    play(run, &Play { step: "playbook", project, options, targets, timeout, facts: &BTreeSet::new() }).await.map(drop)
}

/// Runs a playbook and records its result on each machine. Returns the facts that were asked for.
pub async fn play(run: &Run<'_>, play: &Play<'_>) -> anyhow::Result<Map<String, Value>> {
    let launcher = run.launcher().await?;
    let work = Work::of(&(run.id, play.step));
    let mut interrupted = Vec::new();
    for &machine in &play.targets {
        if run.earlier(machine, play.step).await?.is_some_and(|earlier| earlier.state == StepState::Running) {
            interrupted.push(machine);
        }
    }
    let names = Names::new(run.fleet.machines(), Usage::of(&play.project).groups());
    let relay = Relay::new(run, play, &work, interrupted);
    let mut results = Results::new(run, play.step, &names);
    let running = timeout(play.timeout, launch::ansible_playbook(launcher, run, play, &names, &relay, &mut results));
    let (state, reason) = match run.stop.run_until_cancelled(running).await {
        Some(Ok(exit)) => return conclude(run, play, results, exit?).await,
        Some(Err(_)) => (StepState::TimedOut, format!("did not finish in {} s", play.timeout.as_secs())),
        None => (StepState::Cancelled, "was cancelled".to_owned()),
    };
    let (work, reason) = (&work, &reason);
    let endings = relay.touched().into_iter().map(|machine| async move {
        run.conclude(machine, play.step, run.end(machine, work, state, reason).await).await
    });
    all(endings).await?;
    bail!("{} {reason}", play.step)
}

async fn conclude(
    run: &Run<'_>,
    play: &Play<'_>,
    results: Results<'_>,
    exit: Exit,
) -> anyhow::Result<Map<String, Value>> {
    let error = (exit.status != Some(0)).then(|| exit.error());
    let is_replay = run.task.machine_ids.is_some();
    if is_replay && error.as_ref().is_some_and(|error| error.contains("no hosts to target")) {
        return Ok(Map::new());
    }
    for warning in exit.warnings() {
        run.warn(warning).await?;
    }
    let mut ended = Vec::new();
    for (host, report) in results.reports(error.as_deref()) {
        ended.push(match results.machine(&host) {
            Some(machine) => run.conclude(machine, play.step, report).await,
            None => report.error.map_or(Ok(()), |error| Err(anyhow!("{host}: {} {error}", play.step))),
        });
    }
    // A machine that was only delegated to has no result of its own.
    let mut tx = run.job.begin().await?;
    let delete =
        "DELETE FROM host_results WHERE (deployment_id, step, state) = ($1, $2, 'running') AND machine_id = ANY($3)";
    let ids = Vec::from_iter(play.targets.iter().map(|machine| machine.machine_id.as_str()));
    sqlx::query(delete).bind(run.id).bind(play.step).bind(ids).execute(&mut *tx).await?;
    tx.commit().await?;
    match error {
        // Without a recap, Ansible gave up on the playbook itself, and each host would only repeat why.
        Some(error) if !results.is_complete() => bail!("{} failed: {error}", play.step),
        Some(error) => together(ended).and_then(|_| bail!("{} failed: {error}", play.step)),
        None => together(ended).map(|_| results.facts),
    }
}
