//! A template's software: its nodes' operations in dependency order, then its cluster and containers.

mod due;
mod files;
mod graph;
mod inherit;
mod installed;
mod moves;
mod names;
mod operation;
mod removal;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, bail};
use serde_json::{Map, Value};
use shared_models::internal::Declaration;
use shared_models::{DeployParameter, DeploymentKind, EventStatus, LifecycleRun};
use topology::software::{ClusterKind, Software, SoftwareNode, Step};

pub use self::due::{DueStep, due};
pub use self::installed::load;
use self::installed::{Done, FILES, Installed, Records};
pub use self::removal::{drain, due_removals, needs_drain};
use crate::cluster::{kubernetes, swarm};
use crate::run::{OnFailure, Run, together};
use crate::software::software;
use crate::task::{Action, Task};
use crate::{digest, store};

/// The installed nodes while a deployment works on them.
struct Lifecycle<'a> {
    run: &'a Run<'a>,
    provision: Declaration,
    /// By name.
    machines: HashMap<&'a str, &'a DeployParameter>,
    installed: Mutex<Records>,
}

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
    let mut earlier = Vec::new();
    for task in store::standing_tasks(&run.job.core.db, run.provision_id()).await? {
        earlier.push(run.job.core.sealer.open::<Task>(&task)?.action);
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
    let update =
        "UPDATE deployments SET task = $2 WHERE id = (SELECT coalesce(origin_id, id) FROM deployments WHERE id = $1)";
    sqlx::query(update).bind(run.id).bind(task).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

impl<'a> Lifecycle<'a> {
    async fn load(run: &'a Run<'a>) -> anyhow::Result<Self> {
        let mut records = load(&run.job.core, &run.job.core.db, run.provision_id()).await?;
        let software = software(&run.fleet.access)?;
        for record in &mut records {
            if let Some(moved) = moves::moved(record, &software) {
                moved.save_in_place_of(run, &record.key).await?;
                *record = moved;
            }
        }
        let installed = installed::by_node(records);
        let machines = run.fleet.machines().iter().map(|machine| (machine.name.as_str(), machine)).collect();
        Ok(Self { run, provision: Declaration::from(&run.fleet.access), machines, installed: Mutex::new(installed) })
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

    fn inputs(&self, key: &str, step: &Step) -> anyhow::Result<Map<String, Value>> {
        due::inputs(&self.records(), key, step)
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
        let is_due = |record: &Installed, name: &str, digest: &str, inventory: Option<&str>| {
            force || record.done.get(name).is_none_or(|done| !done.is_current(digest, inventory))
        };

        let files = digest(&node.files);
        if !node.files.is_empty() && is_due(&record, FILES, &files, None) {
            operation::copy_files(run, key, own, &node.files).await?;
            record.done.insert(FILES.to_owned(), Done { digest: files, inventory: None, outputs: Map::new() });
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
            let digest = due::step_digest(step, &inputs, machine);
            let inventory = due::inventory_digest(step, machine, &self.provision);
            if is_due(&record, &step.name, &digest, inventory.as_deref()) {
                if let Some(earlier) = record.done.get_mut(&step.name) {
                    earlier.digest.clear();
                    self.save(&record).await?;
                }
                let outputs = operation::perform(run, key, machine, step, inputs).await?;
                record.done.insert(step.name.clone(), Done { digest, inventory, outputs });
                self.save(&record).await?;
            }
        }
        Ok(())
    }
}
