//! Makes a plan less late on the fleet that it has, by moving and swapping the tasks on heavy paths.

use std::ops::Range;

use super::{paths::Paths, random::Random};

/// The most places in the order that one task looks at for a partner.
const PARTNERS: usize = 96;
/// The most neighbours on its own machine that a task jumps over.
const JUMP: usize = 6;
/// A move must save this share of the weight through its task, or the descent crawls.
const LEAST_GAIN: f64 = 0.05;
/// Tasks with less than this share of an average machine's weight are left alone.
const LEAST_SHARE: f64 = 0.15;
/// A pass that leaves more than this share of the weight is the last.
const STALLED: f64 = 0.8;

#[derive(Clone, Copy)]
enum Move {
    /// Put the task on `machine` behind the node `after`.
    Insert { machine: usize, after: usize },
    /// Exchange the task with one on another machine.
    Swap(usize),
}

/// The best move seen for a task, with the change in total weight that it promises.
struct Offer {
    change: f64,
    best: Option<Move>,
}

impl Offer {
    fn consider(&mut self, change: f64, candidate: Move) {
        if change < self.change {
            (self.change, self.best) = (change, Some(candidate));
        }
    }
}

impl Paths<'_> {
    /// Improves the plan until a pass over its tasks gains next to nothing, or `steps` are spent.
    pub fn descend(&mut self, steps: u64, random: &mut Random) {
        let mut tasks: Vec<usize> = (0..self.problem.tasks()).collect();
        while self.total.is_finite() && self.steps < steps {
            let before = self.total;
            self.centre_leases();
            self.sort_by_time(random.below(5) as i64);
            random.shuffle(&mut tasks);
            for &task in &tasks {
                let through = self.through(task);
                if through > LEAST_SHARE * self.total / self.plan.fleet.len() as f64 && self.steps < steps {
                    let mut offer = Offer { change: -LEAST_GAIN * through, best: None };
                    self.other_machines(task, true, &mut offer, random);
                    self.own_machine(task, &mut offer);
                    if let Some(best) = offer.best {
                        self.attempt(task, best);
                    }
                }
            }
            if self.total > STALLED * before || self.total == 0.0 {
                break;
            }
        }
    }

    /// Moves a task to the best place on another machine, however bad. Says whether there was one.
    pub fn evict(&mut self, task: usize, random: &mut Random) -> bool {
        let mut offer = Offer { change: f64::INFINITY, best: None };
        self.other_machines(task, false, &mut offer, random);
        if let Some(best) = offer.best {
            let touched = self.apply(task, best);
            self.sweep_forward(touched.start);
            self.sweep_backward(touched.end);
        }
        offer.best.is_some()
    }

    /// Makes a move, and takes it back if it is no gain: an estimate is wrong where one path passes both its ends.
    fn attempt(&mut self, task: usize, candidate: Move) {
        let (before, place) = (self.total, self.position[task]);
        let (machine, after) = (self.plan.host[task], self.nodes[task].previous);
        let touched = self.apply(task, candidate);
        self.sweep_backward(touched.end);
        if self.total <= before {
            return self.sweep_forward(touched.start);
        }
        if let Move::Swap(_) = candidate {
            self.apply(task, candidate);
        } else {
            self.unlink(task);
            self.link(task, machine, after);
            self.reorder(task, place);
        }
        self.sweep_backward(touched.end);
    }

    /// Gives the places in the order whose weights may have changed at first hand.
    fn apply(&mut self, task: usize, candidate: Move) -> Range<usize> {
        let from = self.position[task];
        let to = match candidate {
            Move::Insert { machine, after } => {
                self.unlink(task);
                self.link(task, machine, after);
                let between = self.between(after, self.nodes[task].next);
                let to = if from < between.start { between.start - 1 } else { from.min(between.end) };
                self.reorder(task, to);
                to
            }
            Move::Swap(other) => {
                let (to, hosts) = (self.position[other], (self.plan.host[task], self.plan.host[other]));
                let afters = (self.nodes[task].previous, self.nodes[other].previous);
                self.unlink(task);
                self.unlink(other);
                self.link(task, hosts.1, afters.1);
                self.link(other, hosts.0, afters.0);
                self.plan.order.swap(from, to);
                self.position.swap(task, other);
                to
            }
        };
        from.min(to)..from.max(to) + 1
    }

    /// The places in the order that lie after a task's parents and before its children.
    fn window(&self, task: usize) -> Range<usize> {
        let start = self.problem.parents[task].iter().map(|link| self.position[link.task] + 1).max();
        let end = self.problem.children[task].iter().map(|link| self.position[link.task]).min();
        start.unwrap_or(0)..end.unwrap_or(self.problem.tasks())
    }

    /// The places in the order between two nodes of one machine.
    fn between(&self, after: usize, before: usize) -> Range<usize> {
        let start = self.position.get(after).map_or(0, |place| place + 1);
        start..self.position.get(before).copied().unwrap_or(self.problem.tasks())
    }

    fn degree(&self, task: usize) -> usize {
        self.problem.parents[task].len() + self.problem.children[task].len()
    }

    /// The weight through `task` if it ran on `machine` between two nodes; infinite if that is plainly over `limit`.
    #[inline(always)]
    fn placed(&mut self, task: usize, machine: usize, after: usize, before: usize, limit: f64) -> f64 {
        let running = self.weights.running(task, self.plan.fleet[machine].kind);
        let (forward, backward) = (self.nodes[after].forward, self.nodes[before].backward);
        if forward * running * backward >= limit || !self.problem.groups.admits(task, machine, &self.plan.host) {
            return f64::INFINITY;
        }
        self.steps += 8 + 2 * self.degree(task) as u64;
        (forward + self.inflow(task, machine)) * running * (backward + self.outflow(task, machine))
    }

    fn other_machines(&mut self, task: usize, swaps: bool, offer: &mut Offer, random: &mut Random) {
        let (home, node, window) = (self.plan.host[task], self.nodes[task], self.window(task));
        let through = self.through(task);
        let leaving = self.nodes[node.previous].forward * self.nodes[node.next].backward - through;
        let insert = |paths: &mut Self, offer: &mut Offer, machine: usize, after: usize| {
            let before = paths.nodes[after].next;
            let change = leaving - paths.nodes[after].forward * paths.nodes[before].backward;
            let placed = paths.placed(task, machine, after, before, offer.change - change);
            offer.consider(change + placed, Move::Insert { machine, after });
        };
        // Behind each task of the window, or in its stead.
        let stride = window.len().div_ceil(PARTNERS);
        for place in (window.start + random.below(stride)..window.end).step_by(stride) {
            let other = self.plan.order[place];
            let machine = self.plan.host[other];
            if machine == home || !self.plan.fleet[machine].is_leased() {
                continue;
            }
            self.steps += 14;
            insert(self, offer, machine, other);
            if swaps {
                let (both, theirs) = (through + self.through(other), self.nodes[other]);
                let there = self.placed(task, machine, theirs.previous, theirs.next, both + offer.change);
                if there < both + offer.change {
                    let here = self.placed(other, home, node.previous, node.next, both + offer.change - there);
                    if there + here - both < offer.change && self.window(other).contains(&self.position[task]) {
                        offer.consider(there + here - both, Move::Swap(other));
                    }
                }
            }
        }
        // At the head of the window on each machine, which may have no task inside it.
        let stride = self.plan.fleet.len().div_ceil(PARTNERS);
        for machine in (random.below(stride)..self.plan.fleet.len()).step_by(stride) {
            if machine != home && self.plan.fleet[machine].is_leased() {
                let mut after = self.anchor(machine);
                while self.position.get(self.nodes[after].next).is_some_and(|&place| place < window.start) {
                    after = self.nodes[after].next;
                    self.steps += 2;
                }
                self.steps += 10;
                insert(self, offer, machine, after);
            }
        }
    }

    /// Jumps over neighbours. Each of them shifts, so their weights are worked out anew along the way.
    fn own_machine(&mut self, task: usize, offer: &mut Offer) {
        let (machine, node, window) = (self.plan.host[task], self.nodes[task], self.window(task));
        let movable = |other: usize| self.position.get(other).is_some_and(|place| window.contains(place));

        let (mut other, mut backward) = (node.previous, self.nodes[node.next].backward);
        let mut change = -node.inflow * node.backward;
        for _ in 0..JUMP {
            if !movable(other) {
                break;
            }
            let jumped = &self.nodes[other];
            backward = jumped.running * (jumped.outflow + backward);
            change += jumped.inflow * (backward - jumped.backward);
            let forward = self.nodes[jumped.previous].forward;
            let placed = (forward + node.inflow) * node.running * (node.outflow + backward);
            other = jumped.previous;
            offer.consider(change + placed - forward * jumped.backward, Move::Insert { machine, after: other });
        }

        let (mut other, mut forward) = (node.next, self.nodes[node.previous].forward);
        let mut change = -node.outflow * node.forward;
        for _ in 0..JUMP {
            if !movable(other) {
                break;
            }
            let jumped = &self.nodes[other];
            forward = jumped.running * (jumped.inflow + forward);
            change += jumped.outflow * (forward - jumped.forward);
            let backward = self.nodes[jumped.next].backward;
            let placed = (forward + node.inflow) * node.running * (node.outflow + backward);
            offer.consider(change + placed - backward * jumped.forward, Move::Insert { machine, after: other });
            other = jumped.next;
        }
        self.steps += 60 + 2 * self.degree(task) as u64;
    }
}
