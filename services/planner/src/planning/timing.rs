//! The bridge to the optimiser: a cloud as machine types, and its schedules as the API shows them.

use schedule::{Lease, MachineType, Machines, Options, Run, Schedule, Workflow};
use shared_models::{DeadlineCost, Flavor, ScheduleResponse, ScheduledMachine, ScheduledTask};

use super::site::Site;

/// Some of a cloud's flavors, each with its price for one interval, as machines to lease.
pub fn machines<'f>(site: &Site, offers: impl IntoIterator<Item = (&'f Flavor, f64)>) -> Machines {
    let list = site.price_list.clone().unwrap_or_default();
    let machine_type =
        |(flavor, price): (&Flavor, f64)| MachineType { name: flavor.name.clone(), speed: site.speed(flavor), price };
    Machines {
        billing_seconds: list.billing_seconds,
        boot_seconds: list.boot_seconds,
        bandwidth_bytes_per_second: Some(list.bandwidth_bytes_per_second),
        max_machines: None,
        types: offers.into_iter().map(machine_type).collect(),
    }
}

/// The cheapest schedule found, with the cost of other deadlines. Its machines are numbered from 1.
pub fn solve(
    workflow: &Workflow,
    machines: &Machines,
    deadline: Option<f64>,
    seed: Option<u64>,
) -> Result<ScheduleResponse, schedule::Error> {
    let schedule = solve_once(workflow, machines, deadline, seed)?;
    let alternatives = deadline.map(|_| schedule::alternatives(workflow, machines, &schedule, &options(seed)));
    let alternatives =
        alternatives.into_iter().flatten().map(|other| DeadlineCost { deadline: other.deadline, cost: other.cost });
    Ok(ScheduleResponse { alternatives: alternatives.collect(), ..response(schedule) })
}

/// The cheapest schedule found.
pub fn solve_once(
    workflow: &Workflow,
    machines: &Machines,
    deadline: Option<f64>,
    seed: Option<u64>,
) -> Result<Schedule, schedule::Error> {
    schedule::solve(workflow, machines, deadline.unwrap_or(f64::INFINITY), &options(seed))
}

fn options(seed: Option<u64>) -> Options {
    Options { seed: seed.unwrap_or_default(), ..Options::default() }
}

/// A schedule as the API shows it.
pub fn response(schedule: Schedule) -> ScheduleResponse {
    let machine = |(index, lease): (usize, &Lease)| ScheduledMachine {
        name: format!("machine-{}", index + 1),
        type_name: lease.machine_type.clone(),
        start: lease.start,
        finish: lease.finish,
        intervals: lease.intervals,
        cost: lease.cost,
        tasks: lease
            .tasks
            .iter()
            .map(|run| ScheduledTask { id: run.id.clone(), start: run.start, finish: run.finish })
            .collect(),
    };
    ScheduleResponse {
        cost: schedule.cost,
        makespan: schedule.makespan,
        lower_bound: schedule.lower_bound,
        gap: schedule.gap(),
        optimal: schedule.optimal,
        deadline: Some(schedule.deadline).filter(|deadline| deadline.is_finite()),
        slack: Some(schedule.slack).filter(|slack| slack.is_finite()),
        alternatives: Vec::new(),
        warnings: Vec::new(),
        machines: schedule.machines.iter().enumerate().map(machine).collect(),
        critical_path: schedule.critical_path,
    }
}

/// A stored schedule as a Gantt chart in SVG.
pub fn gantt(stored: ScheduleResponse) -> String {
    let lease = |machine: ScheduledMachine| Lease {
        machine_type: machine.type_name,
        start: machine.start,
        finish: machine.finish,
        intervals: machine.intervals,
        cost: machine.cost,
        tasks: machine
            .tasks
            .into_iter()
            .map(|task| Run { id: task.id, start: task.start, finish: task.finish })
            .collect(),
    };
    schedule::gantt(&Schedule {
        cost: stored.cost,
        makespan: stored.makespan,
        deadline: stored.deadline.unwrap_or(f64::INFINITY),
        lower_bound: stored.lower_bound,
        optimal: stored.optimal,
        critical_path: stored.critical_path,
        slack: stored.slack.unwrap_or(f64::INFINITY),
        machines: stored.machines.into_iter().map(lease).collect(),
    })
}
