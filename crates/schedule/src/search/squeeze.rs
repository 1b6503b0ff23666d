//! The search over fleets: among those cheaper than the best solution, look for the least late until one is on time.

use super::{
    Context, fleet,
    list::{self, Style},
    paths::Paths,
    random::Random,
};
use crate::{
    plan::{Plan, Solution, Timing},
    problem::EPSILON,
};

/// How much later than the current plan an accepted one is at first, on average, as a share of the horizon.
const LIST_HEAT: f64 = 0.008;
const BALANCE_HEAT: f64 = 0.002;
/// How often balancing starts from a new list schedule, and not from where the tasks are.
const AFRESH: f64 = 0.15;
/// How often it leaves out the bluntest weights, which undo the fine fit of the current plan.
const SKIP_BLUNT: f64 = 0.75;

/// How tasks are fitted to a changed fleet.
#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    /// A new list schedule: quick and rough.
    List,
    /// Local search from where the tasks are.
    Balance,
}

/// Spends about `steps` on improving `best`.
pub fn run(context: &Context, best: &mut Solution, repair: Repair, steps: u64, random: &mut Random) {
    let problem = context.problem;
    let mut search = Squeeze { context, random, steps: 0, limit: steps, timing: Timing::default() };
    let (mut current, mut lateness, mut style) = (best.plan.clone(), f64::INFINITY, Style::default());
    let mut candidate = Plan::default();
    // The share of the cost to save at once: it grows with each success, and shrinks while there is none.
    let mut ambition = 0.005;
    while search.steps < steps && !context.is_optimal(best) {
        let budget = best.cost * (1.0 - ambition) - 10.0 * EPSILON;
        ambition *= 0.9;
        candidate.copy_from(&current);
        search.steps += 600 + problem.tasks() as u64 + 10 * current.fleet.len() as u64;
        if !fleet::reshape(problem, &mut candidate.fleet, budget, search.random) || !context.has_room(&candidate.fleet)
        {
            continue;
        }
        let cooling = 1.0 - search.steps as f64 / steps as f64;
        let heat = if repair == Repair::List { LIST_HEAT } else { BALANCE_HEAT };
        let threshold = lateness + heat * cooling * problem.horizon * search.random.tolerance();
        let tried = if search.random.chance(0.2) { search.any_style() } else { style };
        let repaired = match repair {
            Repair::List => search.list(&mut candidate, tried),
            Repair::Balance => search.balance(&mut candidate, tried, threshold),
        };
        let Some(repaired) = repaired else { continue };
        if let Some(solution) = search.harvest(&candidate, repaired).filter(|found| found.cost < best.cost - EPSILON) {
            ambition = (2.0 * (1.0 - solution.cost / best.cost)).min(0.05);
            current.copy_from(&solution.plan);
            (*best, lateness, style) = (solution, f64::INFINITY, tried);
        } else if repaired <= threshold {
            std::mem::swap(&mut current, &mut candidate);
            (lateness, style) = (repaired, tried);
        }
    }
}

struct Squeeze<'a> {
    context: &'a Context<'a>,
    random: &'a mut Random,
    steps: u64,
    limit: u64,
    timing: Timing,
}

impl Squeeze<'_> {
    fn any_style(&mut self) -> Style {
        let mut leaning = |most: f64| if self.random.chance(0.3) { 0.0 } else { most * self.random.unit().powi(2) };
        Style { readiness: leaning(3.0), idleness: leaning(1.0) }
    }

    fn list(&mut self, plan: &mut Plan, style: Style) -> Option<f64> {
        let problem = self.context.problem;
        self.steps += 6 * problem.size + (problem.tasks() * (40 + 3 * plan.fleet.len() / 2)) as u64;
        list::onto_fleet(problem, &self.context.urgency, style, plan)
    }

    /// Descends at each sharpness in turn, and gives up on a plan that will not come down to `threshold`.
    fn balance(&mut self, plan: &mut Plan, style: Style, threshold: f64) -> Option<f64> {
        let Context { problem, weights, .. } = self.context;
        let afresh = self.random.chance(AFRESH);
        if afresh {
            self.list(plan, style)?;
        } else {
            self.rehouse(plan)?;
        }
        let mut lateness = f64::INFINITY;
        let first = usize::from(self.random.chance(SKIP_BLUNT));
        for (level, sharpness) in weights.iter().enumerate().skip(first) {
            let mut paths = Paths::new(problem, sharpness, plan);
            paths.descend(self.limit / 12, self.random);
            lateness = paths.lateness();
            self.steps += paths.steps;
            if level + 1 < weights.len() {
                self.timing.measure(problem, plan);
                self.steps += 3 * problem.size;
                if self.timing.lateness > threshold + 1.5 / sharpness.beta {
                    return None;
                }
            }
        }
        lateness.is_finite().then_some(lateness)
    }

    /// Moves the tasks off the machines that were given up, and a few more to shake the plan.
    fn rehouse(&mut self, plan: &mut Plan) -> Option<()> {
        let problem = self.context.problem;
        let homeless = |&task: &usize| !plan.fleet[plan.host[task]].is_leased();
        let homeless: Vec<usize> = plan.order.iter().copied().filter(homeless).collect();
        let mut paths = Paths::new(problem, &self.context.weights[0], plan);
        let housed = homeless.into_iter().all(|task| paths.steps < self.limit / 4 && paths.evict(task, self.random));
        for _ in 0..self.random.below(3) {
            paths.evict(self.random.below(problem.tasks()), self.random);
        }
        self.steps += paths.steps;
        housed.then_some(())
    }

    /// The plan as a solution, if it is on time. `lateness` may overstate, so near misses are timed exactly.
    fn harvest(&mut self, plan: &Plan, lateness: f64) -> Option<Solution> {
        let problem = self.context.problem;
        if lateness > 0.05 * problem.horizon {
            return None;
        }
        self.steps += 6 * problem.size;
        let mut plan = plan.clone();
        if !self.timing.fit_leases(problem, &mut plan, 6) {
            self.timing.measure(problem, &plan);
        }
        self.timing.on_time().then(|| Solution::timed(problem, &plan, &self.timing))
    }
}
