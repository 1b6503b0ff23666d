//! A smooth stand-in for lateness, which prices a move from its neighbourhood alone.
//!
//! Lateness is the longest path's excess over its deadline, so most good moves do not change it. Here every path
//! through the graph and along the machines weighs `exp(beta * excess)`, and the weights are summed: relieving any
//! nearly critical path is a gain. The sum factors into a forward and a backward weight at each task, so the effect of
//! moving a task is a few multiplications.

use crate::{
    plan::{Plan, Slot},
    problem::{Link, SchedulingProblem},
};

/// The exponentials of a problem's times at one sharpness.
pub struct Weights {
    /// Per second. Paths count as nearly critical within a few `1 / beta` of the longest.
    pub beta: f64,
    kinds: usize,
    running: Vec<f64>,
    parents: Vec<Vec<(usize, f64)>>,
    children: Vec<Vec<(usize, f64)>>,
    /// By task: the weight of ending a path there.
    ending: Vec<f64>,
}

impl Weights {
    /// `sharpness` is beta times the horizon. Beyond about 700 the weights overflow.
    pub fn new(problem: &SchedulingProblem, sharpness: f64) -> Self {
        let beta = sharpness / problem.horizon;
        let weigh = |links: &Vec<Link>| links.iter().map(|link| (link.task, (beta * link.transfer).exp())).collect();
        let ending = |task: usize| {
            let ends = problem.children[task].is_empty() || problem.task_deadlines[task] < problem.horizon;
            if ends { (beta * (problem.horizon / 2.0 - problem.due(task).min(problem.horizon))).exp() } else { 0.0 }
        };
        Self {
            beta,
            kinds: problem.types.len(),
            running: (0..problem.tasks()).flat_map(|task| problem.durations(task)).map(|d| (beta * d).exp()).collect(),
            parents: problem.parents.iter().map(weigh).collect(),
            children: problem.children.iter().map(weigh).collect(),
            ending: (0..problem.tasks()).map(ending).collect(),
        }
    }

    pub fn running(&self, task: usize, kind: usize) -> f64 {
        self.running[task * self.kinds + kind]
    }
}

/// A task, or a machine's anchor, which stands before its first task and after its last.
#[derive(Clone, Copy, Default)]
pub struct Node {
    pub previous: usize,
    pub next: usize,
    /// The paths that end with this task's finish.
    pub forward: f64,
    /// The paths that begin with this task's start.
    pub backward: f64,
    /// The paths that arrive from other machines.
    pub inflow: f64,
    /// The paths that leave for other machines, or end here.
    pub outflow: f64,
    pub running: f64,
}

/// A plan with its path weights. Times are counted from half the horizon, to use the whole range of `f64`.
pub struct Paths<'a> {
    pub problem: &'a SchedulingProblem,
    pub weights: &'a Weights,
    pub plan: &'a mut Plan,
    /// The tasks, then one anchor for each machine.
    pub nodes: Vec<Node>,
    /// By task: its place in the plan's order.
    pub position: Vec<usize>,
    /// The weight of all paths.
    pub total: f64,
    pub steps: u64,
}

impl<'a> Paths<'a> {
    pub fn new(problem: &'a SchedulingProblem, weights: &'a Weights, plan: &'a mut Plan) -> Self {
        let count = problem.tasks() + plan.fleet.len();
        let nodes = (0..count).map(|node| Node { previous: node, next: node, ..Node::default() }).collect();
        let position = vec![0; problem.tasks()];
        let mut paths = Self { problem, weights, plan, nodes, position, total: 0.0, steps: 4 * count as u64 };
        for place in 0..problem.tasks() {
            let task = paths.plan.order[place];
            let machine = paths.plan.host[task];
            paths.position[task] = place;
            paths.link(task, machine, paths.nodes[paths.anchor(machine)].previous);
        }
        paths.weigh_leases();
        paths
    }

    pub fn anchor(&self, machine: usize) -> usize {
        self.problem.tasks() + machine
    }

    pub fn is_task(&self, node: usize) -> bool {
        node < self.problem.tasks()
    }

    /// Seconds, a little more than the true lateness.
    pub fn lateness(&self) -> f64 {
        if self.total.is_finite() { self.total.ln() / self.weights.beta } else { f64::INFINITY }
    }

    /// The weight of the paths through a task.
    pub fn through(&self, task: usize) -> f64 {
        let node = &self.nodes[task];
        (self.nodes[node.previous].forward + node.inflow) * node.backward
    }

    /// A task's inflow if it were on `machine`. Edges within a machine are left out: its sequence implies them.
    #[inline]
    pub fn inflow(&self, task: usize, machine: usize) -> f64 {
        self.weights.parents[task].iter().fold(0.0, |sum, &(parent, transfer)| {
            sum + if self.plan.host[parent] == machine { 0.0 } else { self.nodes[parent].forward * transfer }
        })
    }

    #[inline]
    pub fn outflow(&self, task: usize, machine: usize) -> f64 {
        self.weights.children[task].iter().fold(self.weights.ending[task], |sum, &(child, transfer)| {
            sum + if self.plan.host[child] == machine { 0.0 } else { self.nodes[child].backward * transfer }
        })
    }

    /// Brings the forward weights from a place in the order onwards, and the total, up to date.
    pub fn sweep_forward(&mut self, from: usize) {
        for place in from..self.problem.tasks() {
            let task = self.plan.order[place];
            let inflow = self.inflow(task, self.plan.host[task]);
            let before = self.nodes[self.nodes[task].previous].forward;
            let node = &mut self.nodes[task];
            (node.inflow, node.forward) = (inflow, (before + inflow) * node.running);
        }
        self.count_pass(self.problem.tasks() - from);
    }

    /// Brings the backward weights before a place in the order, and the total, up to date.
    pub fn sweep_backward(&mut self, until: usize) {
        for place in (0..until).rev() {
            let task = self.plan.order[place];
            let outflow = self.outflow(task, self.plan.host[task]);
            let after = self.nodes[self.nodes[task].next].backward;
            let node = &mut self.nodes[task];
            (node.outflow, node.backward) = (outflow, (after + outflow) * node.running);
        }
        let anchors = &self.nodes[self.problem.tasks()..];
        self.total = anchors.iter().map(|anchor| anchor.forward * self.nodes[anchor.next].backward).sum();
        self.count_pass(until);
    }

    fn count_pass(&mut self, tasks: usize) {
        self.steps += 2 * self.problem.size * tasks as u64 / self.problem.tasks() as u64 + self.plan.fleet.len() as u64;
    }

    fn weigh_leases(&mut self) {
        let (problem, beta) = (self.problem, self.weights.beta);
        let middle = problem.horizon / 2.0;
        for (slot, anchor) in self.plan.fleet.iter().zip(&mut self.nodes[problem.tasks()..]) {
            let ends_early = slot.is_leased() && slot.closes(problem) < problem.horizon;
            anchor.forward = (beta * (slot.opens + problem.boot - middle)).exp();
            anchor.backward = if ends_early { (beta * (middle - slot.closes(problem))).exp() } else { 0.0 };
        }
        self.sweep_forward(0);
        self.sweep_backward(problem.tasks());
    }

    /// Slides each lease that is shorter than the horizon to where its two ends are equally pressed.
    pub fn centre_leases(&mut self) {
        let problem = self.problem;
        let room = |slot: &Slot| problem.horizon - slot.intervals * problem.interval;
        let mut moved = false;
        for machine in 0..self.plan.fleet.len() {
            let (slot, anchor) = (self.plan.fleet[machine], self.nodes[self.anchor(machine)]);
            if room(&slot) > 0.0 && self.is_task(anchor.next) {
                let beta = self.weights.beta;
                let opening = anchor.forward.ln() + self.nodes[anchor.next].backward.ln();
                let closing =
                    self.nodes[anchor.previous].forward.ln() + beta * (problem.horizon / 2.0 - slot.closes(problem));
                let shift = (closing - opening) / (2.0 * beta);
                if shift.is_finite() {
                    self.plan.fleet[machine].opens = (slot.opens + shift).clamp(0.0, room(&slot));
                    moved = true;
                }
            }
        }
        if moved {
            self.steps += 40 * self.plan.fleet.len() as u64;
            self.weigh_leases();
        }
    }

    /// Sorts the order by a blend of earliest and latest start (`early` is 0 to 4), which changes no machine's
    /// sequence but changes which moves the order allows.
    pub fn sort_by_time(&mut self, early: i64) {
        // A positive float's bits grow with its logarithm, and the stable sort keeps ties in a valid order.
        let logarithm = |weight: f64| (weight.to_bits() >> 8) as i64;
        let nodes = &self.nodes;
        self.plan.order.sort_by_cached_key(|&task| {
            let node = &nodes[task];
            early * logarithm(nodes[node.previous].forward + node.inflow) - (4 - early) * logarithm(node.backward)
        });
        for (place, &task) in self.plan.order.iter().enumerate() {
            self.position[task] = place;
        }
        self.steps += 25 * self.problem.tasks() as u64;
    }

    /// Puts a task that is on no machine's list on `machine`, behind the node `after`.
    pub fn link(&mut self, task: usize, machine: usize, after: usize) {
        let next = self.nodes[after].next;
        let running = self.weights.running(task, self.plan.fleet[machine].kind);
        self.nodes[task] = Node { previous: after, next, running, ..self.nodes[task] };
        self.nodes[after].next = task;
        self.nodes[next].previous = task;
        self.plan.host[task] = machine;
    }

    pub fn unlink(&mut self, task: usize) {
        let Node { previous, next, .. } = self.nodes[task];
        self.nodes[previous].next = next;
        self.nodes[next].previous = previous;
    }

    /// Moves a task to another place in the order.
    pub fn reorder(&mut self, task: usize, to: usize) {
        let from = self.position[task];
        if from < to {
            self.plan.order[from..=to].rotate_left(1);
        } else {
            self.plan.order[to..=from].rotate_right(1);
        }
        for place in from.min(to)..=from.max(to) {
            self.position[self.plan.order[place]] = place;
        }
    }
}
