//! What a deployment is to do: checked, and complete in itself, so that it can be run again later.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shared_models::internal::DrainRequest;
use shared_models::{
    DeployParameter, DeployRequest, DeploymentKind, KubernetesRun, LifecycleRun, PlaybookRun, ScriptRun, SwarmRun,
};

use crate::ansible::Project;
use crate::cluster::{kubernetes, swarm};
use crate::ssh::{check_line_endings, is_variable_name};

const LONGEST_TIMEOUT_SECONDS: u64 = 7 * 24 * 3600;

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub action: Action,
    /// Names, template nodes and roles; every machine when empty.
    pub machines: Vec<String>,
    /// Set when a standing deployment is run again: the machines that it is run for.
    #[serde(rename = "newcomers")]
    pub machine_ids: Option<Vec<String>>,
    /// Where its program came from, as the request said.
    pub source: Option<String>,
    /// Something to tell the user when it starts.
    pub note: Option<String>,
    pub timeout_seconds: Option<u64>,
    pub connect_timeout_seconds: Option<u64>,
}

/// A playbook has its `folder` here and a script its `contents`, however the request named them.
#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    Playbook(PlaybookRun),
    Script(ScriptRun),
    Swarm(SwarmRun),
    Scale { service: String, replicas: u32 },
    Kubernetes(KubernetesRun),
    Lifecycle(LifecycleRun),
    Drain(DrainRequest),
}

impl Action {
    /// Takes the one thing that `request` asks for out of it.
    pub fn take(request: &mut DeployRequest) -> Result<Self, String> {
        let given = [
            request.playbook.take().map(Self::Playbook),
            request.script.take().map(Self::Script),
            request.swarm.take().map(Self::Swarm),
            request.kubernetes.take().map(Self::Kubernetes),
            request.lifecycle.take().map(Self::Lifecycle),
        ];
        let given: Result<[Self; 1], _> = Vec::from_iter(given.into_iter().flatten()).try_into();
        given.map(|[action]| action).map_err(|_| "give one of playbook, script, swarm, kubernetes and lifecycle".into())
    }

    pub fn kind(&self) -> DeploymentKind {
        match self {
            Self::Playbook(_) => DeploymentKind::Playbook,
            Self::Script(_) => DeploymentKind::Script,
            Self::Swarm(_) | Self::Scale { .. } => DeploymentKind::Swarm,
            Self::Kubernetes(_) => DeploymentKind::Kubernetes,
            Self::Lifecycle(_) => DeploymentKind::Lifecycle,
            Self::Drain(_) => DeploymentKind::Drain,
        }
    }

    /// Whether it treats each machine by itself. The others work on the provision as a whole, one at a time.
    pub fn is_per_machine(&self) -> bool {
        matches!(self, Self::Playbook(_) | Self::Script(_))
    }

    fn check(&self) -> Result<(), String> {
        match self {
            Self::Playbook(run) => {
                check_names(run.variables.keys().chain(run.secret_variables.keys()))?;
                if run.limit.as_ref().is_some_and(|limit| limit.trim().is_empty()) {
                    return Err("limit is empty; leave it out to run on every machine".into());
                }
                run.folder.iter().try_for_each(|folder| Project::read(folder).map(drop))
            }
            Self::Script(run) => {
                let contents = run.contents.as_deref().unwrap_or_default();
                if contents.trim().is_empty() {
                    return Err("the script is empty".into());
                }
                check_line_endings(contents)?;
                check_environment(run.variables.iter().chain(&run.secret_variables))
            }
            Self::Swarm(run) => swarm::check(run),
            Self::Kubernetes(run) => kubernetes::check(run),
            Self::Lifecycle(LifecycleRun { swarm, kubernetes, .. }) => {
                if swarm.iter().any(|run| run.compose.is_some()) || kubernetes.iter().any(|run| run.manifest.is_some())
                {
                    return Err(
                        "a lifecycle deploys the template's containers, so it takes no Compose file or manifest".into(),
                    );
                }
                swarm.iter().try_for_each(swarm::check).and(kubernetes.iter().try_for_each(kubernetes::check))
            }
            Self::Scale { .. } | Self::Drain(_) => Ok(()),
        }
    }
}

impl Task {
    pub fn new(action: Action) -> Self {
        Self {
            action,
            machines: Vec::new(),
            machine_ids: None,
            source: None,
            note: None,
            timeout_seconds: None,
            connect_timeout_seconds: None,
        }
    }

    /// Says what is wrong with it, for a provision with these machines.
    pub fn check(&self, machines: &[DeployParameter]) -> Result<(), String> {
        if self.timeout_seconds == Some(0)
            || self.timeout_seconds.max(self.connect_timeout_seconds) > Some(LONGEST_TIMEOUT_SECONDS)
        {
            return Err(format!("a timeout must be from 1 to {LONGEST_TIMEOUT_SECONDS} seconds"));
        }
        if !self.machines.is_empty() && !self.action.is_per_machine() {
            return Err("only a playbook or a script can be limited to some machines".into());
        }
        let words: HashSet<&str> = machines.iter().flat_map(names).collect();
        if let Some(unknown) = self.machines.iter().find(|word| !words.contains(word.as_str())) {
            let known = Vec::from_iter(machines.iter().take(30).map(|machine| machine.name.as_str())).join(", ");
            return Err(format!("no machine has the name, node or role {unknown}; the machines are {known}"));
        }
        self.action.check()
    }

    /// The machines that it is for.
    pub fn targets<'a>(&self, machines: &'a [DeployParameter]) -> Vec<&'a DeployParameter> {
        let words: HashSet<&str> = self.machines.iter().map(String::as_str).collect();
        let ids: Option<HashSet<&String>> = self.machine_ids.as_ref().map(|ids| ids.iter().collect());
        let is_chosen = |machine: &&DeployParameter| {
            (words.is_empty() || names(machine).any(|name| words.contains(name)))
                && ids.as_ref().is_none_or(|ids| ids.contains(&machine.machine_id))
        };
        machines.iter().filter(is_chosen).collect()
    }

    /// The limit on one step, unless it says otherwise.
    pub fn timeout(&self, usual_seconds: u64) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(usual_seconds))
    }
}

/// The words that choose a machine.
fn names(machine: &DeployParameter) -> impl Iterator<Item = &str> {
    [machine.name.as_str(), machine.node.as_str()].into_iter().chain(machine.role.as_deref())
}

fn check_names<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    match names.find(|name| !is_variable_name(name)) {
        Some(name) => Err(format!("{name:?} cannot name a variable: use letters, digits and _, and no digit first")),
        None => Ok(()),
    }
}

/// Refuses what a process's environment cannot hold.
pub fn check_environment<'a>(variables: impl Iterator<Item = (&'a String, &'a String)> + Clone) -> Result<(), String> {
    if let Some((name, _)) = variables.clone().find(|(_, value)| value.contains('\0') || value.len() > 100_000) {
        return Err(format!("the value of {name} has a NUL or more than 100000 bytes, which a variable cannot hold"));
    }
    check_names(variables.map(|(name, _)| name))
}
