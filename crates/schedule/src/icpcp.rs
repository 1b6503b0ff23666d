//! The baseline: IaaS Cloud Partial Critical Paths (Abrishami, Naghibzadeh and Epema, 2013).
//!
//! It takes the chain of unplaced tasks whose data arrives last, puts the whole chain on the cheapest machine on which
//! every deadline can still be met, and repeats for the parents of each task of the chain. It never revisits a choice.

use crate::{
    plan::{NOWHERE, Plan, Slot, Solution, Timing},
    problem::{EPSILON, SchedulingProblem},
};

pub fn solve(problem: &SchedulingProblem) -> Option<Solution> {
    let mut state = State {
        problem,
        host: vec![NOWHERE; problem.tasks()],
        machines: Vec::new(),
        order: Vec::new(),
        finish: vec![0.0; problem.tasks()],
        latest: vec![0.0; problem.tasks()],
    };
    state.retime();
    // The tasks whose parents are still to be placed; `None` is the exit, whose parents are the childless tasks.
    let mut pending = vec![None];
    while let Some(&task) = pending.last() {
        let mut path: Vec<usize> =
            std::iter::successors(state.critical_parent(task), |&task| state.critical_parent(Some(task))).collect();
        if path.is_empty() {
            pending.pop();
            continue;
        }
        pending.extend(path.iter().copied().map(Some));
        path.reverse();
        state.find_latest();
        state.assign(&path)?;
    }
    let fleet = state.machines.iter().map(|machine| Slot::new(machine.kind, 1.0)).collect();
    let plan = Plan { order: state.order, host: state.host, fleet };
    let timing = Timing::of(problem, &plan);
    timing.on_time().then(|| Solution::timed(problem, &plan, &timing))
}

struct Machine {
    kind: usize,
    tasks: Vec<usize>,
}

struct State<'a> {
    problem: &'a SchedulingProblem,
    host: Vec<usize>,
    machines: Vec<Machine>,
    order: Vec<usize>,
    /// Earliest finishes, with unplaced tasks at their quickest on machines of their own.
    finish: Vec<f64>,
    /// Latest finishes, with no transfers counted.
    latest: Vec<f64>,
}

impl State<'_> {
    fn critical_parent(&self, task: Option<usize>) -> Option<usize> {
        let problem = self.problem;
        let parents: Vec<(usize, f64)> = match task {
            Some(task) => problem.parents[task].iter().map(|link| (link.task, link.transfer)).collect(),
            None => (0..problem.tasks()).filter(|&task| problem.children[task].is_empty()).map(|t| (t, 0.0)).collect(),
        };
        let unplaced = parents.into_iter().filter(|&(parent, _)| self.host[parent] == NOWHERE);
        unplaced.max_by(|a, b| (self.finish[a.0] + a.1).total_cmp(&(self.finish[b.0] + b.1))).map(|(parent, _)| parent)
    }

    fn duration(&self, task: usize) -> f64 {
        let machine = self.machines.get(self.host[task]);
        machine.map_or_else(|| self.problem.shortest(task), |machine| self.problem.duration(task, machine.kind))
    }

    fn intervals(&self, machine: &Machine) -> f64 {
        let (first, last) = (machine.tasks[0], machine.tasks[machine.tasks.len() - 1]);
        self.problem.intervals(self.finish[last] - self.finish[first] + self.duration(first))
    }

    /// Tries the paid spare time of leased machines, then new machines, the cheapest first.
    fn assign(&mut self, path: &[usize]) -> Option<()> {
        let problem = self.problem;
        let time = |kind: usize| path.iter().map(|&task| problem.duration(task, kind)).sum::<f64>();
        let cost = |kind: usize| problem.intervals(time(kind)) * problem.types[kind].price;
        let mut kinds: Vec<usize> = (0..problem.types.len()).filter(|&kind| time(kind).is_finite()).collect();
        kinds.sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        let alone = cost(*kinds.first()?);
        let mut leased: Vec<(usize, f64)> = self.machines.iter().map(|m| self.intervals(m)).enumerate().collect();
        leased.sort_by_key(|&(machine, _)| self.machines[machine].kind);
        for (machine, paid) in leased {
            let Machine { kind, tasks } = &self.machines[machine];
            let busy = time(*kind) + tasks.iter().map(|&task| self.duration(task)).sum::<f64>();
            // The path uses spare time if it adds less than the cheapest machine of its own would cost.
            let paid = paid + ((alone / problem.types[*kind].price - EPSILON).ceil() - 1.0).max(0.0);
            let places = [tasks.len(), 0];
            if problem.intervals(busy) <= paid && places.iter().any(|&at| self.insert(path, machine, at, paid)) {
                return Some(());
            }
        }
        for kind in kinds {
            self.machines.push(Machine { kind, tasks: Vec::new() });
            let count = self.machines.len();
            if count <= problem.max_machines && self.insert(path, count - 1, 0, f64::INFINITY) {
                return Some(());
            }
            self.machines.pop();
        }
        None
    }

    /// Puts the path into a machine's sequence, and leaves it there if all is on time within `paid` intervals.
    fn insert(&mut self, path: &[usize], machine: usize, at: usize, paid: f64) -> bool {
        if !self.might_fit(path, machine, at) {
            return false;
        }
        let before = self.finish.clone();
        self.machines[machine].tasks.splice(at..at, path.iter().copied());
        path.iter().for_each(|&task| self.host[task] = machine);
        let allowed = path.iter().all(|&task| self.problem.groups.admits(task, machine, &self.host));
        if allowed && self.retime() && self.intervals(&self.machines[machine]) <= paid {
            return true;
        }
        self.machines[machine].tasks.drain(at..at + path.len());
        path.iter().for_each(|&task| self.host[task] = NOWHERE);
        self.finish = before;
        false
    }

    /// A quick refusal of a sequence that passes a latest finish, which saves timing the graph.
    fn might_fit(&self, path: &[usize], machine: usize, at: usize) -> bool {
        let (problem, Machine { kind, tasks }) = (self.problem, &self.machines[machine]);
        let mut time = problem.boot;
        tasks[..at].iter().chain(path).chain(&tasks[at..]).all(|&task| {
            let settled = problem.parents[task].iter().filter(|link| !path.contains(&link.task));
            let arrivals = settled
                .map(|link| self.finish[link.task] + if self.host[link.task] == machine { 0.0 } else { link.transfer });
            time = arrivals.fold(time, f64::max) + problem.duration(task, *kind);
            time <= self.latest[task] + EPSILON
        })
    }

    fn find_latest(&mut self) {
        let mut next_start = vec![f64::INFINITY; self.machines.len()];
        for &task in self.order.iter().rev() {
            let starts =
                self.problem.children[task].iter().map(|link| self.latest[link.task] - self.duration(link.task));
            self.latest[task] = starts.fold(self.problem.due(task), f64::min);
            if let Some(next_start) = next_start.get_mut(self.host[task]) {
                self.latest[task] = self.latest[task].min(*next_start);
                *next_start = self.latest[task] - self.duration(task);
            }
        }
    }

    /// Works out the order and the earliest finishes. Fails if a task is late, or the sequences contradict the graph.
    fn retime(&mut self) -> bool {
        let problem = self.problem;
        let mut waiting: Vec<usize> = problem.parents.iter().map(Vec::len).collect();
        let mut next = vec![None; problem.tasks()];
        for pair in self.machines.iter().flat_map(|machine| machine.tasks.windows(2)) {
            next[pair[0]] = Some(pair[1]);
            waiting[pair[1]] += 1;
        }
        let mut start = vec![problem.boot; problem.tasks()];
        let mut ready: Vec<usize> = (0..problem.tasks()).filter(|&task| waiting[task] == 0).collect();
        let mut on_time = true;
        self.order.clear();
        while let Some(task) = ready.pop() {
            self.order.push(task);
            self.finish[task] = start[task] + self.duration(task);
            on_time &= self.finish[task] <= problem.due(task) + EPSILON;
            let links = problem.children[task].iter().map(|link| (link.task, link.transfer));
            for (follower, transfer) in links.chain(next[task].map(|next| (next, 0.0))) {
                let shared = self.host[task] != NOWHERE && self.host[task] == self.host[follower];
                start[follower] = start[follower].max(self.finish[task] + if shared { 0.0 } else { transfer });
                waiting[follower] -= 1;
                if waiting[follower] == 0 {
                    ready.push(follower);
                }
            }
        }
        on_time && self.order.len() == problem.tasks()
    }
}
