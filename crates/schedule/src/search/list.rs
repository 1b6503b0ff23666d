//! List scheduling: tasks are taken most urgent first, and each is appended to a machine for good.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    plan::{NOWHERE, Plan, Slot, later},
    problem::{EPSILON, SchedulingProblem},
};

/// How many seconds of finishing later are worth one second less beyond a lease's end.
const OVERRUN_WEIGHT: f64 = 1000.0;

/// The leanings of one run of [`onto_fleet`]. No single setting suits every graph, so the search varies them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    /// How much a task is preferred for having its inputs early.
    pub readiness: f64,
    /// How much a machine is avoided for having to wait for the task.
    pub idleness: f64,
}

/// Places every task on the given fleet where it finishes first. Gives the most by which a deadline or a lease's end
/// is passed, or nothing if some task has no machine that it may use.
pub fn onto_fleet(problem: &SchedulingProblem, urgency: &[f64], style: Style, plan: &mut Plan) -> Option<f64> {
    let mut queue = Queue::new(problem, urgency, style.readiness, plan);
    let opening = |slot: &Slot| if slot.is_leased() { slot.opens + problem.boot } else { f64::INFINITY };
    let mut free: Vec<f64> = plan.fleet.iter().map(opening).collect();
    let closes: Vec<f64> = plan.fleet.iter().map(|slot| slot.closes(problem)).collect();
    let mut lateness = f64::NEG_INFINITY;
    while let Some((task, inputs)) = queue.pop(plan) {
        let durations = problem.durations(task);
        let (mut best, mut chosen, mut finish) = (f64::INFINITY, NOWHERE, 0.0);
        for (machine, ((slot, &free), &closes)) in plan.fleet.iter().zip(&free).zip(&closes).enumerate() {
            let start = later(free, inputs.at(machine));
            let end = start + durations[slot.kind];
            if end < best {
                let score = end + style.idleness * (start - free) + OVERRUN_WEIGHT * later(end - closes, 0.0);
                if score < best && problem.groups.admits(task, machine, &plan.host) {
                    (best, chosen, finish) = (score, machine, end);
                }
            }
        }
        *free.get_mut(chosen)? = finish;
        lateness = lateness.max(finish - problem.due(task).min(problem.horizon));
        if closes[chosen] < problem.horizon {
            lateness = lateness.max(finish - closes[chosen]);
        }
        queue.place(plan, task, chosen, finish);
    }
    Some(lateness)
}

/// Leases machines as it goes. A task goes where it adds the least cost while finishing by its entry in `targets`, or
/// else where it finishes first.
pub fn leasing(problem: &SchedulingProblem, urgency: &[f64], targets: &[f64]) -> Option<Plan> {
    let mut plan = Plan::default();
    let mut queue = Queue::new(problem, urgency, 0.0, &mut plan);
    let mut spans: Vec<(f64, f64)> = Vec::new();
    while let Some((task, inputs)) = queue.pop(&plan) {
        let fresh = if spans.len() < problem.max_machines { problem.types.len() } else { 0 };
        let leased = plan.fleet.iter().copied().enumerate();
        let mut best = None;
        for (machine, slot) in leased.chain((0..fresh).map(|kind| (spans.len(), Slot::new(kind, 0.0)))) {
            let start = later(spans.get(machine).map_or(problem.boot, |span| span.1), inputs.at(machine));
            let first = spans.get(machine).map_or(start, |span| span.0);
            let end = start + problem.duration(task, slot.kind);
            let grown = Slot { intervals: problem.intervals(end - first), ..slot };
            let score = (later(end - targets[task], EPSILON), grown.cost(problem) - slot.cost(problem), end);
            let better = best.is_none_or(|(best, _, _, _)| score < best);
            if better && end.is_finite() && problem.groups.admits(task, machine, &plan.host) {
                best = Some((score, machine, grown, (first, end)));
            }
        }
        let (_, machine, slot, span) = best?;
        if machine == spans.len() {
            plan.fleet.push(slot);
            spans.push(span);
        }
        (plan.fleet[machine], spans[machine]) = (slot, span);
        queue.place(&mut plan, task, machine, span.1);
    }
    Some(plan)
}

/// When a task's inputs arrive. Only the machine that sends the last of them can have them sooner than the others.
struct Inputs {
    sender: usize,
    on_sender: f64,
    elsewhere: f64,
}

impl Inputs {
    fn at(&self, machine: usize) -> f64 {
        if machine == self.sender { self.on_sender } else { self.elsewhere }
    }
}

/// The tasks whose parents are all placed.
struct Queue<'a> {
    problem: &'a SchedulingProblem,
    urgency: &'a [f64],
    readiness: f64,
    ready: BinaryHeap<Reverse<(i64, usize)>>,
    waiting: Vec<usize>,
    finish: Vec<f64>,
}

impl<'a> Queue<'a> {
    /// Empties `plan` of tasks. Lower `urgency` goes first.
    fn new(problem: &'a SchedulingProblem, urgency: &'a [f64], readiness: f64, plan: &mut Plan) -> Self {
        plan.order.clear();
        plan.host.clear();
        plan.host.resize(problem.tasks(), NOWHERE);
        let waiting = problem.parents.iter().map(Vec::len).collect();
        let finish = vec![0.0; problem.tasks()];
        let mut queue = Self { problem, urgency, readiness, ready: BinaryHeap::new(), waiting, finish };
        (0..problem.tasks()).filter(|&task| problem.parents[task].is_empty()).for_each(|task| queue.push(plan, task));
        queue
    }

    fn push(&mut self, plan: &Plan, task: usize) {
        let key = self.urgency[task] + self.readiness * plan.arrival(self.problem, &self.finish, task, NOWHERE);
        self.ready.push(Reverse(((key / self.problem.horizon * 1e9) as i64, task)));
    }

    fn pop(&mut self, plan: &Plan) -> Option<(usize, Inputs)> {
        let Reverse((_, task)) = self.ready.pop()?;
        let (mut sender, mut elsewhere) = (NOWHERE, 0.0);
        for link in &self.problem.parents[task] {
            if self.finish[link.task] + link.transfer > elsewhere {
                (sender, elsewhere) = (plan.host[link.task], self.finish[link.task] + link.transfer);
            }
        }
        Some((task, Inputs { sender, elsewhere, on_sender: plan.arrival(self.problem, &self.finish, task, sender) }))
    }

    fn place(&mut self, plan: &mut Plan, task: usize, machine: usize, finish: f64) {
        plan.order.push(task);
        plan.host[task] = machine;
        self.finish[task] = finish;
        for link in &self.problem.children[task] {
            self.waiting[link.task] -= 1;
            if self.waiting[link.task] == 0 {
                self.push(plan, link.task);
            }
        }
    }
}

/// Each task's latest start at its quickest: the usual upward rank, aware of tasks' own deadlines.
pub fn urgency(problem: &SchedulingProblem) -> Vec<f64> {
    let latest = problem.latest_finishes(|task| problem.shortest(task), 1.0);
    latest.iter().enumerate().map(|(task, finish)| finish - problem.shortest(task)).collect()
}
