//! A candidate schedule as the algorithms hold it, and the times and price that follow from it.

use crate::problem::{EPSILON, SchedulingProblem};

/// The host of a task that is not placed yet.
pub const NOWHERE: usize = usize::MAX;

/// A machine that a plan may use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Slot {
    pub kind: usize,
    /// The intervals that the search means to pay, a whole number. Zero marks a machine that it has given up.
    pub intervals: f64,
    /// The machine does not start to boot before this.
    pub opens: f64,
}

impl Slot {
    pub fn new(kind: usize, intervals: f64) -> Self {
        Self { kind, intervals, opens: 0.0 }
    }

    pub fn is_leased(&self) -> bool {
        self.intervals > 0.0
    }

    pub fn cost(&self, problem: &SchedulingProblem) -> f64 {
        self.intervals * problem.types[self.kind].price
    }

    pub fn closes(&self, problem: &SchedulingProblem) -> f64 {
        self.opens + self.intervals * problem.interval
    }
}

/// Each machine runs its tasks in the order of `order`, in which every task comes after its parents.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub order: Vec<usize>,
    /// By task: an index into `fleet`.
    pub host: Vec<usize>,
    pub fleet: Vec<Slot>,
}

impl Plan {
    /// Like `clone_from`, but keeps the buffers.
    pub fn copy_from(&mut self, other: &Self) {
        self.order.clone_from(&other.order);
        self.host.clone_from(&other.host);
        self.fleet.clone_from(&other.fleet);
    }

    /// When the last of a task's inputs reaches `machine`.
    pub fn arrival(&self, problem: &SchedulingProblem, finish: &[f64], task: usize, machine: usize) -> f64 {
        problem.parents[task].iter().fold(0.0, |time, link| {
            later(time, finish[link.task] + if self.host[link.task] == machine { 0.0 } else { link.transfer })
        })
    }
}

/// `f64::max` without its care for NaN, which costs time in the innermost loops.
pub fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// `f64::min` likewise.
pub fn earlier(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The times and price of the plan last measured. It is kept between plans for its buffers.
#[derive(Debug, Clone, Default)]
pub struct Timing {
    pub start: Vec<f64>,
    pub finish: Vec<f64>,
    /// By machine: its first task's start, infinite when it has no task.
    pub first: Vec<f64>,
    /// By machine: its last task's finish.
    pub last: Vec<f64>,
    pub cost: f64,
    pub makespan: f64,
    /// The most by which a task passes its deadline; negative when all are early.
    pub lateness: f64,
}

impl Timing {
    pub fn of(problem: &SchedulingProblem, plan: &Plan) -> Self {
        let mut timing = Self::default();
        timing.measure(problem, plan);
        timing
    }

    pub fn on_time(&self) -> bool {
        self.lateness <= EPSILON && self.makespan.is_finite()
    }

    pub fn in_use(&self, machine: usize) -> bool {
        self.first[machine].is_finite()
    }

    pub fn span(&self, machine: usize) -> f64 {
        self.last[machine] - self.first[machine]
    }

    /// Times and prices a plan, with leases made as short as their last tasks allow.
    pub fn measure(&mut self, problem: &SchedulingProblem, plan: &Plan) {
        self.start_early(problem, plan);
        if self.makespan > problem.interval && self.makespan.is_finite() {
            self.close_gaps(problem, plan);
        }
        self.price(problem, plan);
    }

    /// Opens each lease just late enough for its tasks to fit in its intervals, and says whether that worked within
    /// `rounds`. These are difference constraints, so one round more than there are machines decides it.
    pub fn fit_leases(&mut self, problem: &SchedulingProblem, plan: &mut Plan, rounds: usize) -> bool {
        plan.fleet.iter_mut().for_each(|slot| slot.opens = 0.0);
        for _ in 0..rounds {
            self.start_early(problem, plan);
            if !self.on_time() {
                return false;
            }
            let mut fits = true;
            for (machine, slot) in plan.fleet.iter_mut().enumerate() {
                if self.in_use(machine) && problem.intervals(self.span(machine)) > slot.intervals {
                    let paid = slot.intervals * problem.interval;
                    slot.opens = self.last[machine] - paid;
                    // Rounding must not leave the lease a hair longer than what is paid.
                    if self.last[machine] - slot.opens > paid {
                        slot.opens = slot.opens.next_up();
                    }
                    fits = false;
                }
            }
            if fits {
                self.price(problem, plan);
                return true;
            }
        }
        false
    }

    fn start_early(&mut self, problem: &SchedulingProblem, plan: &Plan) {
        self.start.resize(problem.tasks(), 0.0);
        self.finish.resize(problem.tasks(), 0.0);
        self.first.clear();
        self.first.resize(plan.fleet.len(), f64::INFINITY);
        self.last.clear();
        self.last.extend(plan.fleet.iter().map(|slot| slot.opens + problem.boot));
        let (mut makespan, mut lateness) = (0.0, f64::NEG_INFINITY);
        for &task in &plan.order {
            let machine = plan.host[task];
            let start = later(self.last[machine], plan.arrival(problem, &self.finish, task, machine));
            let finish = start + problem.duration(task, plan.fleet[machine].kind);
            (self.start[task], self.finish[task]) = (start, finish);
            self.first[machine] = earlier(self.first[machine], start);
            self.last[machine] = finish;
            makespan = later(finish, makespan);
            lateness = later(finish - problem.task_deadlines[task], lateness);
        }
        (self.makespan, self.lateness) = (makespan, later(makespan - problem.deadline, lateness));
    }

    /// Delays every task as far as it can go without moving the end of any lease.
    fn close_gaps(&mut self, problem: &SchedulingProblem, plan: &Plan) {
        for (first, &last) in self.first.iter_mut().zip(&self.last).filter(|(first, _)| first.is_finite()) {
            *first = last;
        }
        for &task in plan.order.iter().rev() {
            let machine = plan.host[task];
            let limit = earlier(self.first[machine], problem.task_deadlines[task]);
            let finish = problem.children[task].iter().fold(limit, |time, link| {
                earlier(time, self.start[link.task] - if plan.host[link.task] == machine { 0.0 } else { link.transfer })
            });
            if finish > self.finish[task] + EPSILON {
                self.start[task] = finish - problem.duration(task, plan.fleet[machine].kind);
                self.finish[task] = finish;
            }
            self.first[machine] = self.start[task];
        }
    }

    fn price(&mut self, problem: &SchedulingProblem, plan: &Plan) {
        let used = plan.fleet.iter().enumerate().filter(|&(machine, _)| self.in_use(machine));
        self.cost = used.map(|(k, slot)| problem.intervals(self.span(k)) * problem.types[slot.kind].price).sum();
    }
}

/// A plan that meets every deadline. Its fleet holds only machines in use, each with the lease that it pays.
#[derive(Debug, Clone)]
pub struct Solution {
    pub plan: Plan,
    pub cost: f64,
}

impl Solution {
    pub fn of(problem: &SchedulingProblem, plan: &Plan) -> Option<Self> {
        let timing = Timing::of(problem, plan);
        timing.on_time().then(|| Self::timed(problem, plan, &timing))
    }

    /// `timing` is the plan's, and on time.
    pub fn timed(problem: &SchedulingProblem, plan: &Plan, timing: &Timing) -> Self {
        let mut fleet = Vec::new();
        let mut renumbered = vec![NOWHERE; plan.fleet.len()];
        for (machine, slot) in plan.fleet.iter().enumerate().filter(|&(machine, _)| timing.in_use(machine)) {
            renumbered[machine] = fleet.len();
            let intervals = problem.intervals(timing.span(machine));
            let opens = (timing.last[machine] - intervals * problem.interval).max(0.0);
            fleet.push(Slot { kind: slot.kind, intervals, opens });
        }
        let host = plan.host.iter().map(|&machine| renumbered[machine]).collect();
        Self { plan: Plan { order: plan.order.clone(), host, fleet }, cost: timing.cost }
    }

    /// The first of the cheapest.
    pub fn cheapest(solutions: impl IntoIterator<Item = Self>) -> Option<Self> {
        solutions.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost))
    }
}
