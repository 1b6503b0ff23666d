//! Simulated annealing on whole plans, each timed and priced exactly.
//!
//! It is slower for each move than the search over fleets, but it sees what that one does not: leases of many
//! intervals, whose price follows their tasks, and groups of tasks that must move together.

use super::{Context, random::Random};
use crate::{
    plan::{Plan, Slot, Solution, Timing},
    problem::{EPSILON, SchedulingProblem},
};

/// Spends about `steps` on making `best` cheaper. It may pass through late plans, at a price that adapts.
pub fn cheapen(context: &Context, best: &mut Solution, steps: u64, random: &mut Random) {
    let problem = context.problem;
    let mut walk = Walk::new(problem, best.plan.clone());
    let machine_cost = best.cost / best.plan.fleet.len() as f64;
    let heat = 0.15 * (machine_cost / 8.0).max(problem.types[0].price) * (0.3 + 2.0 * random.unit());
    let usual_fine = 3.0 * best.cost / problem.horizon;
    let mut fine = usual_fine;
    let (mut cost, mut lateness) = (graded_cost(problem, &best.plan, &walk.timing), 0.0);
    let moves = steps / walk.steps_per_move();
    for done in 0..moves {
        fine = (fine * if lateness > EPSILON { 1.002 } else { 0.998 }).clamp(usual_fine / 30.0, usual_fine * 1e3);
        if !walk.propose(random) {
            continue;
        }
        let timing = &walk.timing;
        if timing.on_time() && timing.cost < best.cost - EPSILON {
            *best = Solution::timed(problem, &walk.candidate, timing);
            if context.is_optimal(best) {
                return;
            }
        }
        let temperature = heat * (1.02 - done as f64 / moves as f64).powi(2);
        let proposed = (graded_cost(problem, &walk.candidate, timing), timing.lateness.max(0.0));
        if proposed.0 - cost + fine * (proposed.1 - lateness) <= temperature * random.tolerance() {
            (cost, lateness) = proposed;
            walk.accept();
        }
    }
}

/// Spends about `steps` on finding the plan that passes tasks' own deadlines the least, and of those ends first.
pub fn hasten(problem: &SchedulingProblem, plan: Plan, steps: u64, random: &mut Random) -> (Plan, (f64, f64)) {
    let score = |timing: &Timing| (timing.lateness.max(EPSILON), timing.makespan);
    let mut walk = Walk::new(problem, plan.clone());
    let mut current = score(&walk.timing);
    let mut best = (plan, current);
    let heat = 0.3 * current.1 / problem.tasks() as f64;
    let moves = steps / walk.steps_per_move();
    for done in 0..moves {
        if !walk.propose(random) {
            continue;
        }
        let proposed = score(&walk.timing);
        if proposed < best.1 {
            best = (walk.candidate.clone(), proposed);
        }
        let temperature = heat * (1.0 - done as f64 / moves as f64).powi(2);
        if 4.0 * (proposed.0 - current.0) + proposed.1 - current.1 <= temperature * random.tolerance() {
            current = proposed;
            walk.accept();
        }
    }
    best
}

/// The cost, less a rebate for a last interval that is nearly empty, which draws the search towards emptying it.
fn graded_cost(problem: &SchedulingProblem, plan: &Plan, timing: &Timing) -> f64 {
    let rebate = |(machine, slot): (usize, &Slot)| {
        let unused = problem.intervals(timing.span(machine)) - (timing.span(machine) + problem.boot) / problem.interval;
        problem.types[slot.kind].price * unused * unused
    };
    let used = plan.fleet.iter().enumerate().filter(|&(machine, _)| timing.in_use(machine));
    timing.cost - 0.3 * used.map(rebate).sum::<f64>()
}

/// A plan and a random neighbour of it.
struct Walk<'a> {
    problem: &'a SchedulingProblem,
    current: Plan,
    candidate: Plan,
    /// Of the candidate.
    timing: Timing,
    /// A machine of the current plan that has no task.
    spare: Option<usize>,
}

impl<'a> Walk<'a> {
    fn new(problem: &'a SchedulingProblem, plan: Plan) -> Self {
        let timing = Timing::of(problem, &plan);
        let mut walk = Self { problem, current: Plan::default(), candidate: plan, timing, spare: None };
        walk.accept();
        walk
    }

    fn steps_per_move(&self) -> u64 {
        120 + 5 * self.problem.size + 10 * self.current.fleet.len() as u64
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.current, &mut self.candidate);
        let fleet = &mut self.current.fleet;
        self.spare = (0..fleet.len()).find(|&machine| !self.timing.in_use(machine));
        if self.spare.is_none() && fleet.len() < self.problem.max_machines {
            self.spare = Some(fleet.len());
            fleet.push(Slot::new(0, 1.0));
        }
    }

    /// Makes and measures a candidate. Says whether it keeps the placement rules.
    fn propose(&mut self, random: &mut Random) -> bool {
        let problem = self.problem;
        self.candidate.copy_from(&self.current);
        let (task, other) = (random.below(problem.tasks()), random.below(problem.tasks()));
        let (home, mut away) = (self.current.host[task], self.current.host[other]);
        if let Some(link) = problem.parents[task].iter().chain(&problem.children[task]).nth(random.below(8)) {
            away = self.current.host[link.task];
        }
        if let Some(spare) = self.spare.filter(|_| away == home || random.chance(0.1)) {
            away = spare;
            self.candidate.fleet[spare] = self.current.fleet[home];
        }
        match random.below(12) {
            0 => self.shift(task, random),
            1..=3 => {
                self.rehost(task, away);
                if random.chance(0.5) {
                    self.shift(task, random);
                }
            }
            4 => {
                self.rehost(task, self.current.host[other]);
                self.rehost(other, home);
            }
            5 => self.rehost_chain(task, away),
            6 | 7 => {
                away = self.current.host[other];
                self.rehost_chain(task, away);
                self.rehost_chain(other, home);
            }
            8 | 9 => self.splice(task, away, random),
            10 => self.retype(home, random),
            _ if random.chance(0.7) => self.retype(home, random),
            _ => self.candidate.fleet[home].opens = (problem.horizon * (2.0 * random.unit() - 1.0)).max(0.0),
        }
        for machine in [home, away] {
            if random.chance(0.25) {
                self.retype(machine, random);
            }
            if random.chance(0.2) {
                self.candidate.fleet[machine].opens = 0.0;
            }
        }
        let host = &self.candidate.host;
        if problem.groups.constrained && !(0..host.len()).all(|task| problem.groups.admits(task, host[task], host)) {
            return false;
        }
        self.timing.measure(problem, &self.candidate);
        self.timing.makespan.is_finite()
    }

    fn rehost(&mut self, task: usize, machine: usize) {
        for &mate in self.problem.groups.mates(task) {
            self.candidate.host[mate] = machine;
        }
    }

    /// Moves a task with the pipeline around it: the tasks that are each other's only parent and only child.
    fn rehost_chain(&mut self, task: usize, machine: usize) {
        let SchedulingProblem { parents, children, .. } = self.problem;
        self.rehost(task, machine);
        for (ahead, behind) in [(parents, children), (children, parents)] {
            let mut end = task;
            while let [link] = ahead[end][..]
                && behind[link.task].len() == 1
            {
                end = link.task;
                self.rehost(end, machine);
            }
        }
    }

    /// Hands another machine the tasks of this task's machine up to it, from it, or all; perhaps in exchange.
    fn splice(&mut self, task: usize, away: usize, random: &mut Random) {
        let Plan { order, host, .. } = &mut self.candidate;
        let (home, place) = (host[task], order.iter().position(|&other| other == task).unwrap_or(0));
        let part = [&order[..=place], &order[place..], &order[..]][random.below(3)];
        let exchange = random.chance(0.4);
        for &moved in part {
            if host[moved] == home {
                host[moved] = away;
            } else if exchange && host[moved] == away {
                host[moved] = home;
            }
        }
    }

    /// Moves a task to a random place in the order between its parents and its children.
    fn shift(&mut self, task: usize, random: &mut Random) {
        let order = &mut self.candidate.order;
        let place = order.iter().position(|&other| other == task).unwrap_or(0);
        let mut related = vec![false; order.len()];
        self.problem.parents[task]
            .iter()
            .chain(&self.problem.children[task])
            .for_each(|link| related[link.task] = true);
        let before = order[..place].iter().rev().take_while(|&&other| !related[other]).count();
        let after = order[place + 1..].iter().take_while(|&&other| !related[other]).count();
        order.remove(place);
        order.insert(place - before + random.below(before + after + 1), task);
    }

    fn retype(&mut self, machine: usize, random: &mut Random) {
        let (kind, kinds) = (&mut self.candidate.fleet[machine].kind, self.problem.types.len());
        *kind = match random.below(3) {
            0 => kind.saturating_sub(1),
            1 => (*kind + 1).min(kinds - 1),
            _ => random.below(kinds),
        };
    }
}
