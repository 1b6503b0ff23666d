//! First solutions, for the local searches to start from.

use rayon::prelude::*;

use super::list::{self, Style};
use crate::{
    icpcp,
    plan::{Plan, Slot, Solution},
    problem::{EPSILON, SchedulingProblem},
};

/// IC-PCP is slow on large graphs, so it is a starting point only up to this many tasks; four times as many where
/// leases pass one interval, which is where it does well.
const BASELINE_TASKS: usize = 300;
/// The most machine types tried as the bulk of a fleet.
const BULK_TYPES: usize = 12;

/// The cheapest plan that leases machines task by task, with the deadline shared out along the paths in several ways.
pub fn task_by_task(problem: &SchedulingProblem, urgency: &[f64]) -> Option<Solution> {
    let longest = problem.horizon - urgency.iter().copied().fold(f64::INFINITY, f64::min);
    let room = ((problem.horizon - problem.boot) / longest.max(EPSILON)).max(1.0);
    let stretched = [0.0, 0.5, 0.8, 1.0, 2.0].into_par_iter().filter_map(|power| {
        let targets = problem.latest_finishes(|task| problem.shortest(task) * room.powf(power), 1.0);
        Solution::of(problem, &list::leasing(problem, urgency, &targets)?)
    });
    let mut solutions: Vec<Solution> = stretched.collect();
    solutions.extend(soonest(problem, urgency).and_then(|plan| Solution::of(problem, &plan)));
    if problem.tasks() <= if problem.full_lease() > 1.0 { 4 * BASELINE_TASKS } else { BASELINE_TASKS } {
        solutions.extend(icpcp::solve(problem));
    }
    Solution::cheapest(solutions)
}

/// Every task where it finishes first, whatever the cost.
pub fn soonest(problem: &SchedulingProblem, urgency: &[f64]) -> Option<Plan> {
    list::leasing(problem, urgency, &vec![0.0; problem.tasks()])
}

/// The smallest fleets of one type that meet the deadline, with and without some of the fastest; the cheapest first.
pub fn uniform_fleets(problem: &SchedulingProblem, urgency: &[f64]) -> Vec<Solution> {
    let most_urgent = (0..problem.tasks()).min_by(|&a, &b| urgency[a].total_cmp(&urgency[b])).unwrap_or(0);
    let fastest = problem.fastest_kind(most_urgent);
    let kinds = (0..problem.types.len()).step_by(problem.types.len().div_ceil(BULK_TYPES));
    let mixes: Vec<(usize, usize)> = kinds.flat_map(|kind| [0, 1, 4].map(|fast| (kind, fast))).collect();
    let smallest = |&(kind, fast): &(usize, usize)| {
        smallest_count(problem.max_machines.checked_sub(fast)?, |count| {
            let mut plan = Plan::default();
            plan.fleet.resize(fast, Slot::new(fastest, problem.full_lease()));
            plan.fleet.resize(fast + count, Slot::new(kind, problem.full_lease()));
            list::onto_fleet(problem, urgency, Style::default(), &mut plan)?;
            Solution::of(problem, &plan)
        })
    };
    let mut solutions: Vec<Solution> = mixes.par_iter().filter_map(smallest).collect();
    solutions.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    solutions
}

/// Finds, to within 2%, the least count up to `limit` for which `attempt` succeeds.
fn smallest_count(limit: usize, attempt: impl Fn(usize) -> Option<Solution>) -> Option<Solution> {
    let (mut failed, mut enough) = (0, limit.min(1));
    let mut best = loop {
        match attempt(enough) {
            Some(solution) => break solution,
            None if enough == limit => return None,
            None => (failed, enough) = (enough, limit.min(enough * 4)),
        }
    };
    while enough - failed > 1 + enough / 50 {
        let middle = failed.midpoint(enough);
        match attempt(middle) {
            Some(solution) => (best, enough) = (solution, middle),
            None => failed = middle,
        }
    }
    Some(best)
}
