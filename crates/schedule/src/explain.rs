//! Turns a solution into the schedule that a caller sees.

use crate::{
    Lease, Run, Schedule,
    plan::{Plan, Slot, Solution, Timing},
    problem::SchedulingProblem,
};

pub fn schedule(problem: &SchedulingProblem, solution: Solution, lower_bound: f64, optimal: bool) -> Schedule {
    // Tasks start as early as their leases allow, so that whatever time is spare shows as slack.
    let mut plan = solution.plan.clone();
    let mut timing = Timing::default();
    if !timing.fit_leases(problem, &mut plan, solution.plan.fleet.len() + 2) {
        plan = solution.plan;
        timing.measure(problem, &plan);
    }
    let lease = |(machine, slot): (usize, &Slot)| {
        let (kind, intervals) = (&problem.types[slot.kind], problem.intervals(timing.span(machine)));
        Lease {
            machine_type: kind.name.clone(),
            start: timing.first[machine] - problem.boot,
            finish: timing.last[machine],
            intervals: intervals as u64,
            cost: tidy(intervals * kind.price),
            tasks: Vec::new(),
        }
    };
    let mut machines: Vec<Lease> = plan.fleet.iter().enumerate().map(lease).collect();
    for &task in &plan.order {
        let run = Run { id: problem.ids[task].clone(), start: timing.start[task], finish: timing.finish[task] };
        machines[plan.host[task]].tasks.push(run);
    }
    machines.sort_by(|a, b| a.start.total_cmp(&b.start));
    let (path, slack) = critical_path(problem, &plan, &timing);
    let cost = tidy(timing.cost);
    Schedule {
        cost,
        makespan: timing.makespan,
        deadline: if problem.deadline.is_finite() { problem.deadline } else { timing.makespan },
        lower_bound: if optimal { cost } else { tidy(lower_bound).min(cost) },
        optimal,
        critical_path: path.into_iter().map(|task| problem.ids[task].clone()).collect(),
        slack,
        machines,
    }
}

/// A sum of prices without the noise of binary fractions: 0.6, not 0.5999999999999999.
fn tidy(cost: f64) -> f64 {
    format!("{cost:.11e}").parse().unwrap_or(cost)
}

/// From the task nearest to its deadline, back through whatever each task waited for.
fn critical_path(problem: &SchedulingProblem, plan: &Plan, timing: &Timing) -> (Vec<usize>, f64) {
    let mut previous = vec![None; problem.tasks()];
    let mut last = vec![None; plan.fleet.len()];
    for &task in &plan.order {
        previous[task] = last[plan.host[task]].replace(task);
    }
    let unbounded = (0..problem.tasks()).all(|task| problem.due(task).is_infinite());
    let slack = |task: usize| if unbounded { timing.makespan } else { problem.due(task) } - timing.finish[task];
    let end = plan.order.iter().rev().copied().min_by(|&a, &b| slack(a).total_cmp(&slack(b)));
    let awaited = |&task: &usize| {
        let inputs = problem.parents[task]
            .iter()
            .map(|link| (link.task, if plan.host[link.task] == plan.host[task] { 0.0 } else { link.transfer }));
        let mut candidates = inputs.chain(previous[task].map(|before| (before, 0.0)));
        candidates.find(|&(other, wait)| timing.finish[other] + wait >= timing.start[task] - 1e-6).map(|found| found.0)
    };
    let mut path: Vec<usize> = std::iter::successors(end, awaited).collect();
    path.reverse();
    (path, end.map_or(0.0, slack).max(0.0))
}
