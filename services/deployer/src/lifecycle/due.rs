//! Which of a template's operations have not run as they now are.

use std::collections::{HashMap, HashSet};

use anyhow::Context;
use serde_json::{Map, Value};
use service::Core;
use shared_models::DeployParameter;
use shared_models::internal::Declaration;
use sqlx::PgConnection;
use topology::software::{Runner, Software, SoftwareNode, Step};

use super::installed::{self, FILES, Installed, Records};
use crate::ansible::Usage;
use crate::ansible::inventory::identity;
use crate::digest;

/// An operation that is yet to run.
#[derive(Clone)]
pub struct DueStep {
    /// As in a deployment's results: `web configure`.
    pub name: String,
    /// The name of the machine that it runs on.
    pub machine: String,
    /// It has run before, with other inputs or another artifact.
    pub has_run: bool,
}

/// A step's own inputs, and those that earlier steps left.
pub(super) fn inputs(records: &Records, key: &str, step: &Step) -> anyhow::Result<Map<String, Value>> {
    let missing = |input: &str| format!("the input {input} of {key} {} has no value", step.name);
    let mut inputs = Map::new();
    for (name, value) in &step.inputs {
        let value = value.evaluate(&topology::NothingKnown)?.value.with_context(|| missing(name))?;
        inputs.insert(name.clone(), value);
    }
    for (name, source) in &step.passed {
        let left = |record: &Installed| record.done.get(&source.step)?.outputs.get(&source.name).cloned();
        let value = records.get(&source.node).into_iter().flatten().find_map(left);
        inputs.insert(name.clone(), value.with_context(|| missing(name))?);
    }
    Ok(inputs)
}

/// Differs whenever a step must run again.
pub(super) fn step_digest(step: &Step, inputs: &Map<String, Value>, machine: &DeployParameter) -> String {
    digest(&(&step.implementation, &step.dependencies, &step.outputs, inputs, &machine.machine_id))
}

/// Differs whenever the hosts, addresses or outputs that a step's playbook mentions do.
pub(super) fn inventory_digest(step: &Step, machine: &DeployParameter, provision: &Declaration) -> Option<String> {
    if step.runner != Runner::Ansible {
        return None;
    }
    let files = step.dependencies.iter().chain([&step.implementation]);
    let usage = Usage::of_texts(files.map(|file| (file.name.as_str(), file.text.as_str())));
    let machines = if usage.may_read_other_hosts() || usage.reads_groups() {
        Vec::from_iter(provision.machines.iter().map(identity))
    } else {
        Vec::from_iter(usage.reads_own_address().then(|| identity(machine)))
    };
    let is_read = |name: &String| !step.inputs.contains_key(name) && usage.may_read_output(name);
    let outputs = Vec::from_iter(provision.outputs.iter().filter(|(name, _)| is_read(name)));
    (!machines.is_empty() || !outputs.is_empty()).then(|| digest(&(machines, outputs)))
}

/// The operations that a lifecycle deployment would run, with those that read an output of one.
pub async fn due(
    core: &Core,
    db: &mut PgConnection,
    provision: &Declaration,
    software: &Software,
) -> anyhow::Result<Vec<DueStep>> {
    if software.nodes.is_empty() {
        return Ok(Vec::new());
    }
    let records = installed::by_node(super::moves::follow(installed::load(core, db, provision.id).await?, software));
    let machines: HashMap<&str, _> = provision.machines.iter().map(|machine| (&*machine.name, machine)).collect();
    let machine_of = |node: &SoftwareNode| machines.get(node.host.machine.as_deref()?).copied();
    let (mut due, mut names) = (Vec::new(), HashSet::new());
    // Each round may find readers of what the round before it found.
    loop {
        let before = due.len();
        for (key, node) in &software.nodes {
            let Some(own) = machine_of(node) else { continue };
            let record = records.get(key).into_iter().flatten().find(|record| record.machine_id == own.machine_id);
            let done = |step: &str| record?.done.get(step);
            let due_step = |step: &str, machine: &DeployParameter| DueStep {
                name: format!("{key} {step}"),
                machine: machine.name.clone(),
                has_run: done(step).is_some(),
            };
            let has_files = node.files.is_empty() || done(FILES).is_some_and(|done| done.digest == digest(&node.files));
            if !has_files && names.insert((&**key, FILES)) {
                due.push(due_step(FILES, own));
            }
            for step in &node.install {
                let host = step.runs_on.as_ref().map_or(Some(node), |other| software.nodes.get(other));
                let Some(machine) = host.and_then(machine_of) else { continue };
                let now = inputs(&records, key, step).ok().map(|inputs| step_digest(step, &inputs, machine));
                let reads_due = step.passed.values().any(|source| names.contains(&(&*source.node, &*source.step)));
                let inventory = inventory_digest(step, machine, provision);
                let is_current =
                    done(&step.name).zip(now).is_some_and(|(done, now)| done.is_current(&now, inventory.as_deref()));
                if (reads_due || !is_current) && names.insert((&**key, &*step.name)) {
                    due.push(due_step(&step.name, machine));
                }
            }
        }
        if due.len() == before {
            return Ok(due);
        }
    }
}
