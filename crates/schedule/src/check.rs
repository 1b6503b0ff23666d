//! Verifies a schedule against the caller's own model. It shares no code with the algorithms, on purpose.

use std::collections::{HashMap, HashSet};

use crate::{Lease, Machines, Run, Schedule, Task, Workflow};

/// Seconds, or units of price, that rounding may account for.
const TOLERANCE: f64 = 1e-6;

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)+));
        }
    }};
}

/// Says what is wrong with a schedule, if anything: its placement, times, deadlines, price or lower bound.
pub fn check(workflow: &Workflow, machines: &Machines, deadline: f64, schedule: &Schedule) -> Result<(), String> {
    let tasks: HashMap<&str, &Task> = workflow.tasks.iter().map(|task| (task.id.as_str(), task)).collect();
    let mut runs: HashMap<&str, (usize, &Run)> = HashMap::new();
    let mut cost = 0.0;
    for (machine, lease) in schedule.machines.iter().enumerate() {
        cost += check_lease(lease, &tasks, machines)?;
        for run in &lease.tasks {
            ensure!(runs.insert(&run.id, (machine, run)).is_none(), "`{}` runs twice", run.id);
        }
    }
    let find = |id: &String| runs.get(id.as_str()).copied().ok_or_else(|| format!("`{id}` does not run"));
    let mut makespan: f64 = 0.0;
    for task in &workflow.tasks {
        let finish = find(&task.id)?.1.finish;
        ensure!(finish <= task.deadline.unwrap_or(deadline).min(deadline) + TOLERANCE, "`{}` is late", task.id);
        makespan = makespan.max(finish);
    }
    for edge in &workflow.edges {
        let ((sender, parent), (receiver, child)) = (find(&edge.from)?, find(&edge.to)?);
        let transfer = edge.latency + machines.bandwidth_bytes_per_second.map_or(0.0, |rate| edge.bytes / rate);
        let arrival = parent.finish + if sender == receiver { 0.0 } else { transfer };
        ensure!(child.start >= arrival - TOLERANCE, "`{}` starts before its input from `{}`", edge.to, edge.from);
    }
    let hosts = |ids: &[String]| ids.iter().map(|id| Ok(find(id)?.0)).collect::<Result<HashSet<usize>, String>>();
    for group in &workflow.together {
        ensure!(hosts(group)?.len() <= 1, "{group:?} do not share a machine");
    }
    for group in &workflow.apart {
        ensure!(hosts(group)?.len() == group.iter().collect::<HashSet<_>>().len(), "{group:?} are not apart");
    }
    ensure!(machines.max_machines.is_none_or(|limit| schedule.machines.len() <= limit), "too many machines");
    ensure!((makespan - schedule.makespan).abs() <= TOLERANCE, "the makespan is {makespan}, not {}", schedule.makespan);
    ensure!((cost - schedule.cost).abs() <= TOLERANCE * cost.max(1.0), "the cost is {cost}, not {}", schedule.cost);
    ensure!(schedule.lower_bound <= schedule.cost, "the lower bound is above the cost");
    Ok(())
}

/// Gives the lease's price.
fn check_lease(lease: &Lease, tasks: &HashMap<&str, &Task>, machines: &Machines) -> Result<f64, String> {
    let name = &lease.machine_type;
    let kind = machines.types.iter().find(|kind| &kind.name == name).ok_or(format!("`{name}` is no machine type"))?;
    let first = lease.tasks.first().ok_or("a machine has no task")?;
    let mut free = machines.boot_seconds;
    for run in &lease.tasks {
        let id = &run.id;
        let task = tasks.get(id.as_str()).ok_or_else(|| format!("`{id}` is no task"))?;
        ensure!(task.allowed.as_ref().is_none_or(|types| types.contains(name)), "`{id}` may not run on `{name}`");
        let time = match (task.runtimes.get(name), task.runtime) {
            (Some(&time), _) => time,
            (None, Some(time)) => time / kind.speed,
            (None, None) => return Err(format!("`{id}` has no run time on `{name}`")),
        };
        ensure!((run.finish - run.start - time).abs() <= TOLERANCE, "`{id}` takes {time} s on `{name}`");
        ensure!(run.start >= free - TOLERANCE, "`{id}` starts before its machine is free");
        free = run.finish;
    }
    let seconds = machines.boot_seconds + free - first.start;
    let intervals = ((seconds - 1e-8) / machines.billing_seconds).ceil().max(1.0);
    ensure!(lease.intervals as f64 == intervals, "the machine of `{}` pays {intervals} intervals", first.id);
    Ok(intervals * kind.price)
}
