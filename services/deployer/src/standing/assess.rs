//! How each machine differs from the standing deployments, and what must run to close the difference.

use std::collections::HashMap;

use service::Core;
use shared_models::internal::Declaration;
use shared_models::{
    DeployParameter, DeploymentKind, LifecycleRun, MachineSoftware, ProvisionId, ScriptRun, SoftwareState,
    StandingDeployment,
};
use sqlx::PgConnection;
use topology::software::Software;

use super::history::{Attempt, History, Outcome};
use super::{Standing, Version, inputs};
use crate::lifecycle::{self, DueStep};
use crate::store::NewDeployment;
use crate::task::{Action, Task};
use crate::{digest, software};

const KEYS: &str = "authorized-keys";
const SCRIPT: &str = "provision-script";

/// Why software is being brought up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The provision has changed. What has never succeeded is not run, nor is a script run twice.
    Apply,
    /// The same, and the template's software is about to be deployed with settings of its own.
    Up,
    /// A user asks for all that is stale, failed or missing.
    Request,
}

/// A standing deployment, and its state on each machine that it is for.
pub struct Assessed {
    pub standing: Standing,
    findings: Vec<Finding>,
    /// The machines that the version which is passed on is owed to after an apply, by id.
    owed: Vec<String>,
    /// For a lifecycle: its operations that have not run as they now are.
    pub due: Vec<DueStep>,
    /// For a lifecycle: its cluster, containers or host names are not as the template has them.
    pub is_shared_part_due: bool,
}

struct Finding {
    machine_id: String,
    shown: MachineSoftware,
}

/// Every standing deployment, in the order in which they run.
pub async fn assess(core: &Core, db: &mut PgConnection, provision: &Declaration) -> anyhow::Result<Vec<Assessed>> {
    let software = software::read(&provision.software)?;
    let mut all = from_the_apply(db, provision).await?;
    all.extend(super::load(core, db, provision.id).await?);
    let has = |kinds: &[DeploymentKind]| all.iter().any(|standing| kinds.contains(&standing.kind()));
    let lacks_cluster = has_cluster(&software) && !has(&[DeploymentKind::Swarm, DeploymentKind::Kubernetes]);
    if !has(&[DeploymentKind::Lifecycle]) && (!software.nodes.is_empty() || !software.names.is_empty() || lacks_cluster)
    {
        let task = Task::new(Action::Lifecycle(LifecycleRun::default()));
        let declared = Version { id: None, series: String::new(), task, new_machines_only: false, is_passed_on: false };
        all.push(Standing { name: "lifecycle".to_owned(), declared, earlier: None });
    }
    let versions = all.iter().flat_map(|standing| standing.earlier.iter().chain([&standing.declared]));
    let history = History::load(db, provision.id, &Vec::from_iter(versions.map(|version| &*version.series))).await?;
    let due = lifecycle::due(core, db, provision, &software).await?;
    let assess = |standing: Standing| match standing.kind() {
        DeploymentKind::Lifecycle => assess_lifecycle(standing, provision, &software, &history, &due),
        _ => assess_program(standing, provision, &history),
    };
    Ok(all.into_iter().map(assess).collect())
}

fn has_cluster(software: &Software) -> bool {
    software.cluster.is_some() || !software.containers.is_empty()
}

/// The keys and the script that an apply has named.
async fn from_the_apply(db: &mut PgConnection, provision: &Declaration) -> sqlx::Result<Vec<Standing>> {
    let script = |name: &str, series: String, run: ScriptRun| {
        let task = Task::new(Action::Script(run));
        let declared = Version { id: None, series, task, new_machines_only: true, is_passed_on: true };
        Standing { name: name.to_owned(), declared, earlier: None }
    };
    let mut all = Vec::new();
    let last = last_series_of_keys(db, provision.id).await?;
    if !provision.authorized_keys.is_empty() || last.is_some() {
        let contents = Some(include_str!("../authorize-keys.sh").to_owned());
        let variables = [("KEYS".to_owned(), provision.authorized_keys.join("\n"))].into();
        // Another set of keys starts another series, which every machine is owed.
        let set = format!("{KEYS} {}", digest(&provision.authorized_keys));
        let series = last.filter(|last| last.starts_with(&set));
        let series = series.unwrap_or_else(|| format!("{set} {}", uuid::Uuid::new_v4()));
        all.push(script(KEYS, series, ScriptRun { contents, variables, ..Default::default() }));
    }
    if provision.script.is_some() {
        let run = ScriptRun { contents: provision.script.clone(), become_root: true, ..Default::default() };
        all.push(script(SCRIPT, SCRIPT.to_owned(), run));
    }
    Ok(all)
}

async fn last_series_of_keys(db: &mut PgConnection, provision: ProvisionId) -> sqlx::Result<Option<String>> {
    let last = "SELECT series FROM deployments WHERE provision_id = $1 AND series LIKE $2 ORDER BY id DESC LIMIT 1";
    sqlx::query_scalar(last).bind(provision).bind(format!("{KEYS} %")).fetch_optional(db).await
}

/// A playbook, a script or a cluster.
fn assess_program(standing: Standing, provision: &Declaration, history: &History) -> Assessed {
    let declared = &standing.declared;
    let now = inputs(&declared.task.action, provision).filter(|_| !declared.runs_once());
    let is_outdated = |attempt: &Attempt| now.is_some() && attempt.inputs.is_some() && attempt.inputs != now;
    let last = |version: &Version, machine: &DeployParameter| history.get(&version.series, &machine.machine_id);

    let mut findings = Vec::new();
    for machine in declared.task.targets(&provision.machines) {
        let attempt = last(declared, machine);
        let earlier = standing.earlier.as_ref().and_then(|earlier| last(earlier, machine));
        let state = match attempt.map(|attempt| attempt.outcome) {
            Some(Outcome::Running) => SoftwareState::Running,
            Some(Outcome::Failed | Outcome::Unknown) => SoftwareState::Failed,
            Some(Outcome::Succeeded) if attempt.is_some_and(is_outdated) => SoftwareState::Stale,
            Some(Outcome::Succeeded) => SoftwareState::Current,
            _ if earlier.is_some_and(|earlier| earlier.outcome == Outcome::Succeeded) => SoftwareState::Stale,
            _ => SoftwareState::Missing,
        };
        findings.push(Finding::new(machine, state, attempt.or(earlier)));
    }

    let mut owed = Vec::new();
    if let Some(version) = standing.passed_on() {
        for machine in version.task.targets(&provision.machines) {
            let attempt = last(version, machine);
            let is_owed = match declared.is_passed_on {
                true => attempt.is_none_or(|attempt| is_outdated(attempt) || is_retried(version, attempt)),
                // An earlier version must not undo what a later one has done.
                false => last(declared, machine).is_none() && attempt.is_none_or(|it| is_retried(version, it)),
            };
            owed.extend(is_owed.then(|| machine.machine_id.clone()));
        }
    }
    Assessed { standing, findings, owed, due: Vec::new(), is_shared_part_due: false }
}

/// Whether an apply takes up an attempt that did not succeed. It does not repeat what a user ran and saw fail.
fn is_retried(version: &Version, attempt: &Attempt) -> bool {
    let is_users = if version.runs_once() { attempt.was_in_first } else { attempt.is_first };
    match attempt.outcome {
        Outcome::Running | Outcome::Succeeded => false,
        Outcome::Unknown if version.task.action.kind() == DeploymentKind::Script => false,
        Outcome::Failed | Outcome::Unknown | Outcome::Unfinished => !is_users,
    }
}

/// The template's software. What has run of it is on record by operation, whichever deployment ran that.
fn assess_lifecycle(
    standing: Standing,
    provision: &Declaration,
    software: &Software,
    history: &History,
    due: &[DueStep],
) -> Assessed {
    let now = inputs(&standing.declared.task.action, provision);
    let has_shared_part = has_cluster(software) || !software.names.is_empty();
    let mut due_on: HashMap<&str, Vec<&DueStep>> = HashMap::new();
    for node in software.nodes.values() {
        due_on.extend(node.host.machine.as_deref().map(|machine| (machine, Vec::new())));
    }
    due.iter().for_each(|step| due_on.entry(&step.machine).or_default().push(step));

    let (mut findings, mut owed, mut is_shared_part_due) = (Vec::new(), Vec::new(), false);
    for machine in &provision.machines {
        let versions = standing.earlier.iter().chain([&standing.declared]);
        let attempts = versions.filter_map(|version| history.get(&version.series, &machine.machine_id));
        let attempt = attempts.max_by_key(|attempt| attempt.deployment);
        let outcome = attempt.map(|attempt| attempt.outcome);
        let lacks_shared_part = match attempt {
            Some(Attempt { outcome: Outcome::Succeeded, inputs, .. }) => inputs.is_some() && *inputs != now,
            _ => has_shared_part,
        };
        is_shared_part_due |= lacks_shared_part;
        let steps = match due_on.get(machine.name.as_str()) {
            Some(steps) => steps.as_slice(),
            None if lacks_shared_part || has_shared_part => &[],
            None => continue,
        };
        let state = match outcome {
            _ if steps.is_empty() && !lacks_shared_part => SoftwareState::Current,
            Some(Outcome::Running) => SoftwareState::Running,
            Some(Outcome::Failed | Outcome::Unknown) => SoftwareState::Failed,
            Some(_) if steps.iter().all(|step| step.has_run) => SoftwareState::Stale,
            _ => SoftwareState::Missing,
        };
        let is_owed = state > SoftwareState::Running && outcome != Some(Outcome::Unknown);
        owed.extend(is_owed.then(|| machine.machine_id.clone()));
        findings.push(Finding::new(machine, state, attempt));
    }
    Assessed { standing, findings, owed, due: due.to_vec(), is_shared_part_due }
}

impl Finding {
    fn new(machine: &DeployParameter, state: SoftwareState, attempt: Option<&Attempt>) -> Self {
        let shown = MachineSoftware {
            machine: machine.name.clone(),
            state,
            deployment_id: attempt.map(|attempt| attempt.deployment),
            error: attempt.filter(|_| state == SoftwareState::Failed).and_then(|attempt| attempt.error.clone()),
        };
        Self { machine_id: machine.machine_id.clone(), shown }
    }
}

impl Assessed {
    /// The deployment that brings it up to date, if one is needed.
    pub fn run_for(&self, trigger: Trigger) -> Option<NewDeployment> {
        let (standing, kind) = (&self.standing, self.standing.kind());
        let (version, machines) = match trigger {
            Trigger::Request => {
                let behind = self.findings.iter().filter(|finding| finding.shown.state > SoftwareState::Running);
                (&standing.declared, Vec::from_iter(behind.map(|finding| finding.machine_id.clone())))
            }
            // New machines cannot wait for that, as the deployments after this one may need its software.
            Trigger::Up if kind == DeploymentKind::Lifecycle && !self.has_new_machines() => return None,
            Trigger::Apply | Trigger::Up => (standing.passed_on()?, self.owed.clone()),
        };
        if machines.is_empty() {
            return None;
        }
        let is_declared = version.id == standing.declared.id;
        let machine_ids = match kind {
            DeploymentKind::Lifecycle => None,
            DeploymentKind::Swarm | DeploymentKind::Kubernetes if !version.is_passed_on => None,
            DeploymentKind::Playbook if is_declared && !version.new_machines_only => {
                Some(self.findings.iter().map(|finding| finding.machine_id.clone()).collect())
            }
            _ => Some(machines),
        };
        let mut task = Task { machine_ids, note: None, ..version.task.clone() };
        if let Action::Lifecycle(settings) = &mut task.action {
            settings.force = false;
        }
        let run = NewDeployment::new(&standing.name, task);
        Some(match version.id {
            // Asking for the template's software declares it.
            None if kind == DeploymentKind::Lifecycle => NewDeployment { pending: true, ..run },
            origin => NewDeployment { series: version.series.clone(), origin, ..run },
        })
    }

    /// The same without the machines that are `asleep`, which catch up when they are started.
    pub fn run_for_awake(&self, trigger: Trigger, asleep: &[&String]) -> Option<NewDeployment> {
        let mut run = self.run_for(trigger)?;
        let is_awake = |id: &String| !asleep.contains(&id);
        let is_per_machine = run.task.action.is_per_machine();
        match &mut run.task.machine_ids {
            Some(machines) if is_per_machine => {
                machines.retain(is_awake);
                self.owed.iter().any(is_awake).then_some(run)
            }
            _ => self.owed.iter().all(is_awake).then_some(run),
        }
    }

    fn has_new_machines(&self) -> bool {
        self.findings.iter().any(|finding| finding.shown.deployment_id.is_none())
    }

    /// Whether it is for some machine, and every one of them has it.
    pub fn is_current(&self) -> bool {
        !self.findings.is_empty() && self.findings.iter().all(|finding| finding.shown.state == SoftwareState::Current)
    }

    pub fn shown(&self) -> StandingDeployment {
        let declared = &self.standing.declared;
        let (limit, tags, skip_tags) = match &declared.task.action {
            Action::Playbook(run) => (run.limit.clone(), run.tags.clone(), run.skip_tags.clone()),
            _ => Default::default(),
        };
        let machines = Vec::from_iter(self.findings.iter().map(|finding| finding.shown.clone()));
        StandingDeployment {
            id: declared.id,
            name: self.standing.name.clone(),
            kind: self.standing.kind(),
            selection: declared.task.machines.clone(),
            limit,
            tags,
            skip_tags,
            new_machines_only: declared.runs_once(),
            passed_on_id: self.standing.passed_on().and_then(|version| version.id),
            state: machines.iter().map(|machine| machine.state).max().unwrap_or(SoftwareState::Current),
            machines,
        }
    }
}
