//! The optimiser: constructions, then rounds of local search on parallel chains. `docs/scheduling.md` has the method.
//!
//! Work is counted in steps of about a nanosecond, and the chains are fixed in number and meet only between rounds, so
//! neither the clock nor the number of cores affects the result.

mod anneal;
mod balance;
mod construct;
mod exact;
mod fleet;
mod list;
mod paths;
mod random;
mod squeeze;

use rayon::prelude::*;

use self::{paths::Weights, random::Random, squeeze::Repair};
use crate::{
    Error, Options,
    bound::Bound,
    pack,
    plan::{Plan, Slot, Solution, Timing},
    problem::{EPSILON, SchedulingProblem},
};

const CHAINS: usize = 4;
/// Rounds of balancing and annealing, after the one of list scheduling.
const ROUNDS: usize = 6;
/// Beta times the horizon for each set of path weights.
const SHARPNESS: [f64; 3] = [40.0, 160.0, 640.0];
/// For the exhaustive search of a small workflow.
const EXACT_STEPS: f64 = 4e8;

/// What every chain reads.
struct Context<'a> {
    problem: &'a SchedulingProblem,
    bound: &'a Bound,
    urgency: Vec<f64>,
    /// From blunt to sharp.
    weights: [Weights; 3],
}

impl Context<'_> {
    fn is_optimal(&self, solution: &Solution) -> bool {
        solution.cost <= self.bound.cost + EPSILON
    }

    fn has_room(&self, fleet: &[Slot]) -> bool {
        self.bound.has_room(self.problem, fleet)
    }
}

/// The cheapest solution found, and whether it is proved to be the cheapest.
pub fn optimise(problem: &SchedulingProblem, bound: &Bound, options: &Options) -> Result<(Solution, bool), Error> {
    let steps = (options.effort * default_steps(problem.tasks())) as u64;
    let small = problem.tasks() <= exact::MOST_TASKS;
    let urgency = list::urgency(problem);
    let mut starts = construct::uniform_fleets(problem, &urgency);
    starts.truncate(CHAINS - 1);
    starts.extend(construct::task_by_task(problem, &urgency));
    if starts.is_empty() {
        let fastest = fastest(problem, steps, options.seed)?;
        let mut found = Solution::of(problem, &fastest);
        if found.is_none() && small {
            exact::run(problem, &mut found, steps);
        }
        starts.push(found.ok_or_else(|| too_late(problem, &fastest))?);
    }
    let weights = SHARPNESS.map(|sharpness| Weights::new(problem, sharpness));
    let context = Context { problem, bound, urgency, weights };
    let best = improve(&context, &starts, steps, options.seed);
    if context.is_optimal(&best) || !small {
        let optimal = context.is_optimal(&best);
        return Ok((best, optimal));
    }
    let mut exact = Some(best.clone());
    let optimal = exact::run(problem, &mut exact, (options.effort * EXACT_STEPS) as u64);
    Ok((exact.unwrap_or(best), optimal))
}

/// Steps for all chains together: about a second of two cores at 100 tasks, five at 1,000 and fifteen at 10,000.
fn default_steps(tasks: usize) -> f64 {
    let growth = |from: f64, to: f64, power: f64| ((tasks as f64).clamp(from, to) / from).powf(power);
    let up_to = |size: f64, power: f64| (tasks as f64 / size).min(1.0).powf(power);
    1.4e9 * up_to(24.0, 2.0) * up_to(100.0, 0.3) * growth(100.0, 1e3, 0.55) * growth(1e3, f64::INFINITY, 0.5)
}

fn improve(context: &Context, starts: &[Solution], steps: u64, seed: u64) -> Solution {
    let problem = context.problem;
    let chain = |index: usize| (starts[index % starts.len()].clone(), Random::new(seed, index as u64));
    let mut chains: Vec<(Solution, Random)> = (0..CHAINS).map(chain).collect();
    let listing = steps / CHAINS as u64 / 5;
    let each_round = 4 * listing / ROUNDS as u64;
    let annealing = match problem.tasks() {
        _ if problem.full_lease() > 1.0 || problem.groups.constrained => each_round / 2,
        ..=200 => each_round / 5,
        _ => 0,
    };
    for round in 0..=ROUNDS {
        chains.par_iter_mut().with_max_len(1).for_each(|(best, random)| {
            if round == 0 {
                squeeze::run(context, best, Repair::List, listing, random);
            } else {
                anneal::cheapen(context, best, annealing, random);
                squeeze::run(context, best, Repair::Balance, each_round - annealing, random);
            }
        });
        chains.sort_by(|a, b| a.0.cost.total_cmp(&b.0.cost));
        let leader = chains[0].0.clone();
        if context.is_optimal(&leader) {
            break;
        }
        // Early rounds keep the chains apart; by the last, all work on the best.
        for (best, _) in chains.iter_mut().rev().take(CHAINS * (round + 1) / ROUNDS) {
            best.clone_from(&leader);
        }
    }
    chains.swap_remove(0).0
}

/// The quickest plan found. It does not depend on the overall deadline, so its makespan is a deadline that succeeds.
fn fastest(problem: &SchedulingProblem, steps: u64, seed: u64) -> Result<Plan, Error> {
    let open = &problem.clone().with_deadline(f64::INFINITY);
    let urgency = list::urgency(open);
    let start = construct::soonest(open, &urgency).map_or_else(|| any_placement(open, &urgency), Ok)?;
    let hasten = |chain| anneal::hasten(open, start.clone(), steps / 16, &mut Random::new(seed, chain as u64));
    let found: Vec<_> = (0..CHAINS).into_par_iter().map(hasten).collect();
    Ok(found.into_iter().reduce(|best, other| if other.1 < best.1 { other } else { best }).map_or(start, |best| best.0))
}

/// A plan that keeps the placement rules, for when list scheduling runs into the machine limit. That is a packing.
fn any_placement(problem: &SchedulingProblem, urgency: &[f64]) -> Result<Plan, Error> {
    let kinds = pack::colour(&problem.groups, problem.types.len(), problem.max_machines, |task, kind| {
        problem.duration(task, kind).is_finite()
    });
    let machines = kinds.ok_or_else(|| {
        let limit = problem.max_machines;
        Error::Unplaceable(format!(
            "the tasks' machine types and separation need more than the limit of {limit} machines"
        ))
    })?;
    let mut plan = Plan { order: problem.topological.clone(), host: vec![0; problem.tasks()], fleet: Vec::new() };
    plan.order.sort_by(|&a, &b| urgency[a].total_cmp(&urgency[b]));
    for (kind, tasks) in machines {
        tasks.into_iter().for_each(|task| plan.host[task] = plan.fleet.len());
        plan.fleet.push(Slot::new(kind, 1.0));
    }
    Ok(plan)
}

/// Names the deadline that the fastest plan misses.
fn too_late(problem: &SchedulingProblem, fastest: &Plan) -> Error {
    let timing = Timing::of(problem, fastest);
    let milliseconds_up = |time: f64| ((time - EPSILON / 2.0) * 1e3).ceil() / 1e3;
    let excess = |task: usize| timing.finish[task] - problem.task_deadlines[task];
    match (0..problem.tasks()).filter(|&task| excess(task) > EPSILON).max_by(|&a, &b| excess(a).total_cmp(&excess(b))) {
        Some(task) => Error::TaskDeadline {
            task: problem.ids[task].clone(),
            deadline: problem.task_deadlines[task],
            earliest: milliseconds_up(timing.finish[task]),
        },
        None => Error::Deadline { deadline: problem.deadline, earliest: milliseconds_up(timing.makespan) },
    }
}
