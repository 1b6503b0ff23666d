//! Checks of a caller's model, each with a message that names what is wrong.

use std::collections::{HashMap, HashSet};

use crate::{Edge, Error, Machines, Workflow, problem::Link};

/// Within these bounds no cost or time overflows to infinity, which JSON cannot carry.
pub const LARGEST: f64 = 1e15;
const SMALLEST: f64 = 1e-9;

fn non_negative(value: f64, what: impl FnOnce() -> String) -> Result<(), Error> {
    match value {
        _ if value < 0.0 => Err(Error::Invalid(format!("{} is negative: {value}", what()))),
        _ if !value.is_finite() => Err(Error::Invalid(format!("{} is not a finite number: {value}", what()))),
        _ if value > LARGEST => Err(Error::Invalid(format!("{} is more than {LARGEST:e}: {value:e}", what()))),
        _ => Ok(()),
    }
}

fn positive(value: f64, what: impl FnOnce() -> String) -> Result<(), Error> {
    match value {
        SMALLEST..=LARGEST => Ok(()),
        _ if value > 0.0 => {
            Err(Error::Invalid(format!("{} must be from {SMALLEST:e} to {LARGEST:e}, not {value:e}", what())))
        }
        _ => Err(Error::Invalid(format!("{} must be more than zero, not {value}", what()))),
    }
}

pub fn machines(machines: &Machines) -> Result<(), Error> {
    positive(machines.billing_seconds, || "billingSeconds".into())?;
    non_negative(machines.boot_seconds, || "bootSeconds".into())?;
    if let Some(bandwidth) = machines.bandwidth_bytes_per_second {
        positive(bandwidth, || "bandwidthBytesPerSecond".into())?;
    }
    if let Some(limit) = machines.max_machines {
        positive((limit as f64).min(LARGEST), || "maxMachines".into())?;
    }
    if machines.types.is_empty() {
        return Err(Error::Invalid("there are no machine types".into()));
    }
    let mut names = HashSet::new();
    for kind in &machines.types {
        if !names.insert(&kind.name) {
            return Err(Error::Invalid(format!("two machine types are named `{}`", kind.name)));
        }
        positive(kind.speed, || format!("the speed of machine type `{}`", kind.name))?;
        non_negative(kind.price, || format!("the price of machine type `{}`", kind.name))?;
    }
    Ok(())
}

/// Checks the tasks and gives each id's index.
pub fn tasks<'a>(workflow: &'a Workflow, machines: &Machines) -> Result<HashMap<&'a str, usize>, Error> {
    if workflow.tasks.is_empty() {
        return Err(Error::Invalid("the workflow has no tasks".into()));
    }
    let types: HashSet<&String> = machines.types.iter().map(|kind| &kind.name).collect();
    let mut index = HashMap::new();
    for (position, task) in workflow.tasks.iter().enumerate() {
        let id = &task.id;
        if index.insert(id.as_str(), position).is_some() {
            return Err(Error::Invalid(format!("two tasks have the id `{id}`")));
        }
        if task.runtime.is_none() && task.runtimes.is_empty() {
            return Err(Error::Invalid(format!("task `{id}` has no run time")));
        }
        for &time in task.runtime.iter().chain(task.runtimes.values()) {
            non_negative(time, || format!("the run time of task `{id}`"))?;
        }
        if let Some(deadline) = task.deadline {
            non_negative(deadline, || format!("the deadline of task `{id}`"))?;
        }
        let mut named = task.runtimes.keys().chain(task.allowed.iter().flatten());
        if let Some(name) = named.find(|name| !types.contains(name)) {
            return Err(Error::Invalid(format!("task `{id}` names the unknown machine type `{name}`")));
        }
    }
    Ok(index)
}

/// Checks an edge and gives its ends and its transfer time.
pub fn edge(edge: &Edge, machines: &Machines, index: &HashMap<&str, usize>) -> Result<(usize, usize, f64), Error> {
    let name = || format!("the edge from `{}` to `{}`", edge.from, edge.to);
    let find = |id: &str| {
        index.get(id).copied().ok_or_else(|| Error::Invalid(format!("{} names the unknown task `{id}`", name())))
    };
    non_negative(edge.bytes, || format!("the data size of {}", name()))?;
    non_negative(edge.latency, || format!("the latency of {}", name()))?;
    let sending = match machines.bandwidth_bytes_per_second {
        Some(bandwidth) => edge.bytes / bandwidth,
        None if edge.bytes == 0.0 => 0.0,
        None => return Err(Error::Invalid(format!("{} carries data, but bandwidthBytesPerSecond is not set", name()))),
    };
    Ok((find(&edge.from)?, find(&edge.to)?, edge.latency + sending))
}

/// Orders the tasks with parents first, or names a cycle.
pub fn topological_order(ids: &[String], parents: &[Vec<Link>], children: &[Vec<Link>]) -> Result<Vec<usize>, Error> {
    let mut waiting: Vec<usize> = parents.iter().map(Vec::len).collect();
    let mut order: Vec<usize> = (0..ids.len()).filter(|&task| waiting[task] == 0).collect();
    let mut done = 0;
    while let Some(&task) = order.get(done) {
        done += 1;
        for link in &children[task] {
            waiting[link.task] -= 1;
            if waiting[link.task] == 0 {
                order.push(link.task);
            }
        }
    }
    // Every task left over has a parent that is left over, so walking up from one must come round.
    let mut walk = Vec::new();
    let mut seen_at = HashMap::new();
    let mut stuck = (0..ids.len()).find(|&task| waiting[task] > 0);
    while let Some(task) = stuck {
        walk.push(task);
        if let Some(first) = seen_at.insert(task, walk.len() - 1) {
            return Err(Error::Cycle(walk[first..].iter().rev().map(|&task| ids[task].clone()).collect()));
        }
        stuck = parents[task].iter().map(|link| link.task).find(|&parent| waiting[parent] > 0);
    }
    Ok(order)
}
