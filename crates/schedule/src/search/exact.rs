//! Branch and bound over every order and placement, for small workflows.

use crate::{
    plan::{NOWHERE, Plan, Slot, Solution, Timing},
    problem::{EPSILON, SchedulingProblem},
};

/// Larger workflows are not tried.
pub const MOST_TASKS: usize = 10;

/// Improves on `best`, or finds a first solution. Says whether the search was completed within `steps`.
pub fn run(problem: &SchedulingProblem, best: &mut Option<Solution>, steps: u64) -> bool {
    let rate = |task: usize| {
        let costs = problem.durations(task).iter().zip(&problem.types).map(|(time, kind)| time * kind.price);
        costs.fold(f64::INFINITY, f64::min) / problem.interval
    };
    let mut search = Exact {
        problem,
        latest: problem.latest_finishes(|task| problem.shortest(task), 0.0),
        least_cost: (0..problem.tasks()).map(rate).collect(),
        plan: Plan { host: vec![NOWHERE; problem.tasks()], ..Plan::default() },
        finish: vec![0.0; problem.tasks()],
        loads: Vec::new(),
        timing: Timing::default(),
        best,
        steps,
    };
    search.extend(0.0, None);
    search.steps > 0
}

#[derive(Clone, Copy)]
struct Load {
    free: f64,
    busy: f64,
}

struct Exact<'a> {
    problem: &'a SchedulingProblem,
    latest: Vec<f64>,
    /// By task: the least that its own running time can cost.
    least_cost: Vec<f64>,
    /// Each slot has the intervals that its running time alone needs.
    plan: Plan,
    finish: Vec<f64>,
    loads: Vec<Load>,
    timing: Timing,
    best: &'a mut Option<Solution>,
    steps: u64,
}

impl Exact<'_> {
    fn spend(&mut self, steps: u64) -> bool {
        self.steps = self.steps.saturating_sub(steps);
        self.steps > 0
    }

    fn could_improve(&self, cost: f64) -> bool {
        self.best.as_ref().is_none_or(|best| cost < best.cost - EPSILON)
    }

    fn fleet_cost(&self) -> f64 {
        self.plan.fleet.iter().map(|slot| slot.cost(self.problem)).sum()
    }

    fn bound(&self) -> f64 {
        let problem = self.problem;
        let used = |(slot, load): (&Slot, &Load)| (load.busy + problem.boot) * problem.types[slot.kind].price;
        let spent = self.plan.fleet.iter().zip(&self.loads).map(used).sum::<f64>() / problem.interval;
        let unplaced = self.plan.host.iter().zip(&self.least_cost).filter(|&(&host, _)| host == NOWHERE);
        self.fleet_cost().max(spent + unplaced.map(|(_, cost)| cost).sum::<f64>())
    }

    /// Appends each possible next task. To meet each plan once, tasks are taken in order of their earliest start,
    /// which for the last one was `now`. `tie` is that task if it takes time: lower indices may not start with it.
    fn extend(&mut self, now: f64, tie: Option<usize>) {
        let problem = self.problem;
        if !self.spend(50) || !self.could_improve(self.bound()) {
            return;
        }
        if self.plan.order.len() == problem.tasks() {
            return self.pay(0);
        }
        let unplaced = |search: &Self, task: usize| search.plan.host[task] == NOWHERE;
        let hopeless = |task| unplaced(self, task) && now + problem.shortest(task) > self.latest[task] + EPSILON;
        if (0..problem.tasks()).any(hopeless) {
            return;
        }
        for task in 0..problem.tasks() {
            if !unplaced(self, task) || problem.parents[task].iter().any(|link| unplaced(self, link.task)) {
                continue;
            }
            for machine in 0..self.loads.len() {
                self.place(task, machine, now, tie);
            }
            for kind in 0..problem.types.len() {
                if self.loads.len() < problem.max_machines {
                    self.plan.fleet.push(Slot::new(kind, 1.0));
                    self.loads.push(Load { free: problem.boot, busy: 0.0 });
                    self.place(task, self.loads.len() - 1, now, tie);
                    self.plan.fleet.pop();
                    self.loads.pop();
                }
            }
        }
    }

    fn place(&mut self, task: usize, machine: usize, now: f64, tie: Option<usize>) {
        let problem = self.problem;
        let (slot, load) = (self.plan.fleet[machine], self.loads[machine]);
        let duration = problem.duration(task, slot.kind);
        let start = load.free.max(self.plan.arrival(problem, &self.finish, task, machine));
        let in_order = start > now || start == now && tie.is_none_or(|tie| tie < task);
        let in_time = start + duration <= self.latest[task] + EPSILON;
        if !self.spend(15) || !in_order || !in_time || !problem.groups.admits(task, machine, &self.plan.host) {
            return;
        }
        self.plan.order.push(task);
        self.plan.host[task] = machine;
        self.finish[task] = start + duration;
        self.loads[machine] = Load { free: start + duration, busy: load.busy + duration };
        self.plan.fleet[machine].intervals = problem.intervals(load.busy + duration);
        self.extend(start, (start + duration > start).then_some(task));
        (self.plan.fleet[machine], self.loads[machine]) = (slot, load);
        self.plan.host[task] = NOWHERE;
        self.plan.order.pop();
    }

    /// Finds the cheapest lease lengths for a complete plan, lengthening only the machines from `from` on.
    fn pay(&mut self, from: usize) {
        let (problem, machines) = (self.problem, self.loads.len());
        if !self.spend(20 * problem.size) || !self.could_improve(self.fleet_cost()) {
            return;
        }
        if self.timing.fit_leases(problem, &mut self.plan, machines + 2) {
            *self.best = Some(Solution::timed(problem, &self.plan, &self.timing));
            return;
        }
        let Some(&slot) = self.plan.fleet.get(from) else { return };
        let enough = problem.full_lease();
        while self.plan.fleet[from].intervals <= enough && self.steps > 0 && self.could_improve(self.fleet_cost()) {
            self.pay(from + 1);
            self.plan.fleet[from].intervals += 1.0;
        }
        self.plan.fleet[from] = slot;
    }
}
