//! A template's software: its nodes' operations in dependency order, then its cluster and containers.

mod files;
mod graph;
mod inherit;
mod installed;
mod names;
mod operation;
mod removal;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, bail};
use serde_json::{Map, Value};
use shared_models::{DeployParameter, DeploymentKind, EventStatus, LifecycleRun};
use topology::software::{ClusterKind, Software, SoftwareNode, Step};

use self::installed::{Done, Installed};
use self::removal::OnFailure;
pub use self::removal::{drain, needs_drain};
use crate::cluster::{kubernetes, swarm};
use crate::run::{Run, together};
use crate::software::software;
use crate::task::{Action, Task};
use crate::{digest, store};

/// The name under which the copying of a node's files counts as done.
const FILES: &str = "files";

/// The installed nodes while a deployment works on them.
struct Lifecycle<'a> {
    run: &'a Run<'a>,
    /// By name.
    machines: HashMap<&'a str, &'a DeployParameter>,
    installed: Mutex<Records>,
}

/// By node. One that has moved has a record for each machine.
type Records = BTreeMap<String, Vec<Installed>>;

pub async fn deploy(run: &Run<'_>, settings: &LifecycleRun) -> anyhow::Result<()> {
    let software = software(&run.fleet.access)?;
    let lifecycle = Lifecycle::load(run).await?;
    if !software.nodes.is_empty() || !software.names.is_empty() {
        run.check_host_keys(&Vec::from_iter(run.fleet.machines())).await?;
    }
    // The apply has had its drain, so a node that is still on record here is one whose removal the user gave up.
    lifecycle.remove_obsolete(&software, &[], OnFailure::Warn).await?;
    names::write(run, &software).await?;
    let nodes = Vec::from_iter(&software.nodes);
    let mut needs = Vec::new();
    for node in software.nodes.values() {
        needs.push(Vec::from_iter(node.depends_on.iter().filter_map(|key| software.nodes.get_index_of(key))));
    }
    let results = graph::walk(needs, |item| lifecycle.install(&software, nodes[item].0, settings.force)).await;
    let held_back = Vec::from_iter(
        nodes.iter().zip(&results).filter(|(_, result)| result.is_none()).map(|((key, _), _)| key.as_str()),
    );
    for key in &held_back {
        run.tell(key, EventStatus::Skipped, "not installed, as a node that it needs is not");
    }
    together(results.into_iter().flatten())?;
    if !held_back.is_empty() {
        bail!("these nodes need each other in a circle: {}", held_back.join(", "));
    }
    deploy_cluster(run, &software, settings).await
}

async fn deploy_cluster(run: &Run<'_>, software: &Software, settings: &LifecycleRun) -> anyhow::Result<()> {
    let mut standing = store::standing(&run.job.core.db, run.provision_id()).await?;
    standing.sort_by_key(|deployment| deployment.id);
    let mut earlier = Vec::new();
    for deployment in standing {
        earlier.push(run.job.core.sealer.open::<Task>(&deployment.task)?.action);
    }
    let kind = software.cluster.or((!software.containers.is_empty()).then_some(ClusterKind::Swarm));
    let kept = inherit::settings(kind, settings, earlier).map_err(anyhow::Error::msg)?;
    match (&kept.swarm, &kept.kubernetes) {
        (Some(swarm), _) => swarm::deploy(run, swarm).await?,
        (None, Some(kubernetes)) => kubernetes::deploy(run, kubernetes).await?,
        (None, None) => swarm::remove_containers(run).await?,
    }
    for (kind, is_unused) in [
        (DeploymentKind::Swarm, settings.swarm.is_some() && kept.swarm.is_none()),
        (DeploymentKind::Kubernetes, settings.kubernetes.is_some() && kept.kubernetes.is_none()),
    ] {
        if is_unused {
            run.warn(&format!("the {kind:?} settings are not used: the template has no such cluster")).await?;
        }
    }
    // This deployment takes the earlier one's place, so it must carry those settings on.
    let task = run.job.core.sealer.seal(&Task { action: Action::Lifecycle(kept), ..run.task.clone() })?;
    let mut tx = run.job.begin().await?;
    sqlx::query("UPDATE deployments SET task = $2 WHERE id = $1").bind(run.id).bind(task).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

impl<'a> Lifecycle<'a> {
    async fn load(run: &'a Run<'a>) -> anyhow::Result<Self> {
        let mut installed = Records::new();
        for record in installed::load(&run.job.core, run.provision_id()).await? {
            installed.entry(record.key.clone()).or_default().push(record);
        }
        let machines = run.fleet.machines().iter().map(|machine| (machine.name.as_str(), machine)).collect();
        Ok(Self { run, machines, installed: Mutex::new(installed) })
    }

    fn records(&self) -> std::sync::MutexGuard<'_, Records> {
        self.installed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn save(&self, record: &Installed) -> anyhow::Result<()> {
        record.save(self.run).await?;
        self.records().insert(record.key.clone(), vec![record.clone()]);
        Ok(())
    }

    fn machine_of(&self, key: &str, node: &SoftwareNode) -> anyhow::Result<&'a DeployParameter> {
        let machine = node.host.machine.as_deref().and_then(|name| self.machines.get(name).copied());
        machine.with_context(|| format!("the machine of {key} does not exist; apply the plan first"))
    }

    /// A step's own inputs, and those that earlier steps left.
    fn inputs(&self, key: &str, step: &Step) -> anyhow::Result<Map<String, Value>> {
        let missing = |input: &str| format!("the input {input} of {key} {} has no value", step.name);
        let mut inputs = Map::new();
        for (name, value) in &step.inputs {
            let value = value.evaluate(&topology::NothingKnown)?.value.with_context(|| missing(name))?;
            inputs.insert(name.clone(), value);
        }
        let records = self.records();
        for (name, source) in &step.passed {
            let left = |record: &Installed| record.done.get(&source.step)?.outputs.get(&source.name).cloned();
            let value = records.get(&source.node).into_iter().flatten().find_map(left);
            inputs.insert(name.clone(), value.with_context(|| missing(name))?);
        }
        Ok(inputs)
    }

    /// Runs those of a node's steps that have not run as they now are.
    async fn install(&self, software: &Software, key: &str, force: bool) -> anyhow::Result<()> {
        let (run, node) = (self.run, &software.nodes[key]);
        let own = self.machine_of(key, node)?;
        let earlier =
            self.records().get(key).into_iter().flatten().find(|record| record.machine_id == own.machine_id).cloned();
        let mut done = earlier.map(|earlier| earlier.done).unwrap_or_default();
        done.retain(|name, _| name == FILES || node.install.iter().any(|step| step.name == *name));
        let secrets = run.fleet.access.secrets.clone();
        let mut record =
            Installed { key: key.to_owned(), machine_id: own.machine_id.clone(), node: node.clone(), done, secrets };
        // Before the first step, so that a half-installed node is removed too.
        self.save(&record).await?;
        let is_due = |record: &Installed, name: &str, digest: &str| {
            force || record.done.get(name).is_none_or(|done| done.digest != digest)
        };

        let files = digest(&node.files);
        if !node.files.is_empty() && is_due(&record, FILES, &files) {
            operation::copy_files(run, key, own, &node.files).await?;
            record.done.insert(FILES.to_owned(), Done { digest: files, outputs: Map::new() });
            self.save(&record).await?;
        }
        for step in &node.install {
            let machine = match &step.runs_on {
                Some(other) => {
                    self.machine_of(other, software.nodes.get(other).with_context(|| format!("no node {other}"))?)?
                }
                None => own,
            };
            let inputs = self.inputs(key, step)?;
            let digest =
                digest(&(&step.implementation, &step.dependencies, &step.outputs, &inputs, &machine.machine_id));
            if is_due(&record, &step.name, &digest) {
                if record.done.remove(&step.name).is_some() {
                    self.save(&record).await?;
                }
                let outputs = operation::perform(run, key, machine, step, inputs).await?;
                record.done.insert(step.name.clone(), Done { digest, outputs });
                self.save(&record).await?;
            }
        }
        Ok(())
    }
}
