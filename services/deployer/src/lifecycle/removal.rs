//! `stop` and `delete` for nodes that go, and the relationship operations of those that lose a partner.

use std::collections::HashMap;

use anyhow::Context;
use client::{Client, planner};
use service::Core;
use shared_models::internal::{DrainRequest, ProvisionAccess};
use shared_models::{DeployParameter, OperationKind};
use topology::Topology;
use topology::software::{Software, Step};

use super::installed::{self, Installed};
use super::{DueStep, Lifecycle, graph, moves, operation};
use crate::run::{OnFailure, Run, together};
use crate::ssh::{Program, quote};

/// What must be undone of one installed node.
struct Removal {
    record: Installed,
    steps: Vec<Step>,
    /// The node itself goes, not just some of its relationships.
    whole: bool,
}

/// What must be undone for the provision to hold `next`, without the machines `leaving`.
fn removals(
    records: Vec<Installed>,
    machines: &[DeployParameter],
    next: &Software,
    leaving: &[String],
) -> Vec<Removal> {
    let removal = |record: Installed| {
        let machine = machines
            .iter()
            .find(|machine| machine.machine_id == record.machine_id && !leaving.contains(&machine.machine_id));
        let successor = (next.nodes.get(&record.key))
            .filter(|node| machine.is_some_and(|machine| node.host.machine.as_ref() == Some(&machine.name)));
        let is_due = |step: &&Step| {
            successor.is_none_or(|node| {
                step.name.starts_with("remove_") && node.uninstall.iter().all(|kept| kept.name != step.name)
            })
        };
        let steps = Vec::from_iter(record.node.uninstall.iter().filter(is_due).cloned());
        (successor.is_none() || !steps.is_empty()).then(|| Removal { steps, whole: successor.is_none(), record })
    };
    records.into_iter().filter_map(removal).collect()
}

/// The operations that run before the provision can hold `next` without the machines `leaving`.
pub fn due_removals(
    records: Vec<Installed>,
    machines: &[DeployParameter],
    next: &Software,
    leaving: &[String],
) -> Vec<DueStep> {
    let records = moves::follow(records, next);
    let names: HashMap<&String, &String> =
        machines.iter().map(|machine| (&machine.machine_id, &machine.name)).collect();
    let hosts: HashMap<String, String> =
        records.iter().map(|record| (record.key.clone(), record.machine_id.clone())).collect();
    let mut due = Vec::new();
    for Removal { record, steps, .. } in removals(records, machines, next, leaving) {
        for step in steps {
            let host = step.runs_on.as_ref().map_or(Some(&record.machine_id), |key| hosts.get(key));
            if let Some(&machine) = host.and_then(|id| names.get(id)) {
                due.push(DueStep {
                    name: format!("{} {}", record.key, step.name),
                    machine: machine.clone(),
                    has_run: false,
                });
            }
        }
    }
    due
}

/// For each removal, those of the nodes that depend on its node.
fn dependents(removals: &[Removal]) -> Vec<Vec<usize>> {
    let mut by_key: HashMap<&String, Vec<usize>> = HashMap::new();
    for (position, removal) in removals.iter().enumerate() {
        for key in &removal.record.node.depends_on {
            by_key.entry(key).or_default().push(position);
        }
    }
    removals.iter().map(|removal| by_key.get(&removal.record.key).cloned().unwrap_or_default()).collect()
}

async fn next_software(core: &Core, access: &ProvisionAccess, request: &DrainRequest) -> service::Result<Software> {
    let Some(plan) = request.next_plan_id else { return Ok(Software::default()) };
    let peers = core.peers(access.provision.object.owner, None);
    Ok(peers.call(planner::whole_plan::<Topology>(plan)).await?.topology.software)
}

/// Whether any operation must run before the provisioner removes anything.
pub async fn needs_drain(core: &Core, access: &ProvisionAccess, request: &DrainRequest) -> service::Result<bool> {
    let records = installed::load(core, &core.db, access.provision.object.id).await?;
    if records.is_empty() {
        return Ok(false);
    }
    let next = next_software(core, access, request).await?;
    // The drain stores the new names, which a later plan may no longer give.
    if records.iter().any(|record| moves::moved(record, &next).is_some()) {
        return Ok(true);
    }
    let removals = removals(records, &access.provision.deploy_parameters, &next, &request.machine_ids);
    Ok(removals.iter().any(|removal| !removal.steps.is_empty()))
}

/// Undoes what the next plan does not keep.
pub async fn drain(run: &Run<'_>, request: &DrainRequest) -> anyhow::Result<()> {
    let lifecycle = Lifecycle::load(run).await?;
    if lifecycle.records().is_empty() {
        return Ok(());
    }
    let next = next_software(&run.job.core, &run.fleet.access, request).await?;
    lifecycle.remove_obsolete(&next, &request.machine_ids, OnFailure::of(request)).await
}

impl Lifecycle<'_> {
    /// Runs the removals, each node before those that it depends on. If one stops the removal, those are not begun.
    pub(super) async fn remove_obsolete(
        &self,
        next: &Software,
        leaving: &[String],
        on_failure: OnFailure,
    ) -> anyhow::Result<()> {
        let records = Vec::from_iter(self.records().values().flatten().cloned());
        let removals = removals(records, self.run.fleet.machines(), next, leaving);
        let results = graph::walk(dependents(&removals), |item| self.remove(&removals[item], on_failure)).await;
        together(results.into_iter().flatten())?;
        // Only now: until the end, and when a failed removal is repeated, a step may need another node's outputs.
        let gone = Vec::from_iter(removals.iter().filter(|removal| removal.whole).map(|removal| &removal.record));
        installed::forget(self.run, &gone).await?;
        for gone in gone {
            if let Some(records) = self.records().get_mut(&gone.key) {
                records.retain(|record| record.machine_id != gone.machine_id);
            }
        }
        Ok(())
    }

    async fn remove(&self, Removal { record, steps, whole }: &Removal, on_failure: OnFailure) -> anyhow::Result<()> {
        let run = self.run;
        record.secrets.iter().for_each(|secret| run.mask.add(secret));
        let machine = |id: &str| run.fleet.machines().iter().find(|machine| machine.machine_id == id);
        let mut record = record.clone();
        for step in steps {
            let host = match &step.runs_on {
                Some(key) => self.records().get(key).and_then(|records| machine(&records.first()?.machine_id)),
                None => machine(&record.machine_id),
            };
            // A machine that is gone has taken its software with it.
            if let Some(host) = host
                && run.reach_or_warn(host, &format!("{} {}", record.key, step.name)).await?
            {
                record.mark_undone(&step.name);
                record.save(run).await?;
                let performed =
                    async { operation::perform(run, &record.key, host, step, self.inputs(&record.key, step)?).await };
                let performed = performed.await;
                anyhow::ensure!(!run.stop.is_cancelled(), "{} was not removed", record.key);
                on_failure.handle(run, performed).await?;
                // A removal that is repeated goes on from here.
                record.node.uninstall.retain(|other| other != step);
                record.save(run).await?;
            }
        }
        if !whole {
            record.node.uninstall.retain(|step| !steps.contains(step));
            return self.save(&record).await;
        }
        if let Some(machine) =
            machine(&record.machine_id).filter(|_| run.job.operation.kind != OperationKind::Drain || !steps.is_empty())
            && let Ok(session) = run.fleet.attempt(machine, None).await
        {
            record.mark_undone("delete");
            record.save(run).await?;
            let tidy = Program::system(&format!("rm -rf {}", quote(&operation::home(&record.key))));
            run.tolerate(session.query(&tidy).await.with_context(|| machine.name.clone())).await?;
        }
        Ok(())
    }
}
