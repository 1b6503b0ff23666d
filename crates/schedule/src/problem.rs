//! The checked, indexed form of a workflow and its machines, which every algorithm works on.

use std::collections::HashMap;

use crate::{Error, MachineType, Machines, Workflow, groups::Groups, validate};

/// Times and prices that differ by less than this are equal.
pub const EPSILON: f64 = 1e-9;

/// One end of an edge, seen from the other.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub task: usize,
    /// Seconds, between different machines.
    pub transfer: f64,
}

/// Tasks and machine types are indices. Types are in order of price.
#[derive(Debug, Clone)]
pub struct SchedulingProblem {
    pub ids: Vec<String>,
    pub types: Vec<MachineType>,
    pub parents: Vec<Vec<Link>>,
    pub children: Vec<Vec<Link>>,
    /// Every task comes after its parents.
    pub topological: Vec<usize>,
    /// By task, then type; infinite where the task, or one that it must share a machine with, cannot use the type.
    durations: Vec<f64>,
    /// Each task's own deadline, infinite if it has none.
    pub task_deadlines: Vec<f64>,
    pub deadline: f64,
    /// The deadline, or less where no sensible schedule lasts that long. Always finite and positive.
    pub horizon: f64,
    pub interval: f64,
    pub boot: f64,
    pub max_machines: usize,
    pub groups: Groups,
    /// Tasks, edges and rules: the steps that one pass over the graph counts for.
    pub size: u64,
}

impl SchedulingProblem {
    pub fn new(workflow: &Workflow, machines: &Machines, deadline: f64) -> Result<Self, Error> {
        validate::machines(machines)?;
        let index = validate::tasks(workflow, machines)?;
        if deadline.is_nan() || deadline < 0.0 {
            return Err(Error::Invalid(format!("the deadline must be zero or more seconds, not {deadline}")));
        }
        if deadline.is_finite() && deadline > validate::LARGEST {
            return Err(Error::Invalid(format!("the deadline is more than {:e} seconds", validate::LARGEST)));
        }
        let ids: Vec<String> = workflow.tasks.iter().map(|task| task.id.clone()).collect();
        let mut types = machines.types.clone();
        types.sort_by(|a, b| a.price.total_cmp(&b.price).then(b.speed.total_cmp(&a.speed)));
        let (parents, children) = links(workflow, machines, &index)?;
        let topological = validate::topological_order(&ids, &parents, &children)?;
        let groups = Groups::new(&index, &workflow.together, &workflow.apart).map_err(|fault| fault.for_tasks(&ids))?;
        let problem = Self {
            durations: durations(workflow, &types, &groups)?,
            task_deadlines: workflow.tasks.iter().map(|task| task.deadline.unwrap_or(f64::INFINITY)).collect(),
            deadline,
            horizon: 0.0,
            interval: machines.billing_seconds,
            boot: machines.boot_seconds,
            max_machines: machines.max_machines.unwrap_or(usize::MAX).min(ids.len()),
            size: (ids.len() + workflow.edges.len() + groups.size()) as u64,
            ids,
            types,
            parents,
            children,
            topological,
            groups,
        };
        Ok(problem.with_deadline(deadline))
    }

    pub fn with_deadline(self, deadline: f64) -> Self {
        Self { deadline, horizon: deadline.min(self.serial_time()).max(EPSILON), ..self }
    }

    /// Every task and transfer one after another, each at its slowest.
    fn serial_time(&self) -> f64 {
        let slowest = |task| self.durations(task).iter().copied().filter(|d| d.is_finite()).fold(0.0, f64::max);
        let transfers: f64 = self.parents.iter().flatten().map(|link| link.transfer).sum();
        self.boot + transfers + (0..self.tasks()).map(slowest).sum::<f64>()
    }

    pub fn tasks(&self) -> usize {
        self.ids.len()
    }

    pub fn durations(&self, task: usize) -> &[f64] {
        &self.durations[task * self.types.len()..][..self.types.len()]
    }

    pub fn duration(&self, task: usize, kind: usize) -> f64 {
        self.durations[task * self.types.len() + kind]
    }

    /// The cheapest of the types on which the task is quickest.
    pub fn fastest_kind(&self, task: usize) -> usize {
        (0..self.types.len()).min_by(|&a, &b| self.duration(task, a).total_cmp(&self.duration(task, b))).unwrap_or(0)
    }

    pub fn shortest(&self, task: usize) -> f64 {
        self.durations(task).iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// When the task must have finished.
    pub fn due(&self, task: usize) -> f64 {
        self.task_deadlines[task].min(self.deadline)
    }

    /// The intervals paid for a machine that is in use for `span` seconds after its boot.
    pub fn intervals(&self, span: f64) -> f64 {
        let paid = (span + self.boot - EPSILON) / self.interval;
        if paid <= 1.0 { 1.0 } else { paid.ceil() }
    }

    /// The intervals of a lease that lasts from the start to the horizon.
    pub fn full_lease(&self) -> f64 {
        self.intervals(self.horizon - self.boot)
    }

    /// Each task's latest finish, if tasks take `duration` and `transfer_share` of every transfer is paid.
    pub fn latest_finishes(&self, duration: impl Fn(usize) -> f64, transfer_share: f64) -> Vec<f64> {
        let mut latest = vec![0.0; self.tasks()];
        let mut latest_start = vec![0.0; self.tasks()];
        for &task in self.topological.iter().rev() {
            let needed =
                self.children[task].iter().map(|link| latest_start[link.task] - transfer_share * link.transfer);
            latest[task] = needed.fold(self.due(task).min(self.horizon), f64::min);
            latest_start[task] = latest[task] - duration(task);
        }
        latest
    }
}

type Links = Vec<Vec<Link>>;

fn links(workflow: &Workflow, machines: &Machines, index: &HashMap<&str, usize>) -> Result<(Links, Links), Error> {
    let mut parents = vec![Vec::new(); index.len()];
    let mut children = parents.clone();
    for edge in &workflow.edges {
        let (from, to, transfer) = validate::edge(edge, machines, index)?;
        parents[to].push(Link { task: from, transfer });
        children[from].push(Link { task: to, transfer });
    }
    Ok((parents, children))
}

fn durations(workflow: &Workflow, types: &[MachineType], groups: &Groups) -> Result<Vec<f64>, Error> {
    let own = |task: usize, kind: &MachineType| {
        let task = &workflow.tasks[task];
        let allowed = task.allowed.as_ref().is_none_or(|names| names.contains(&kind.name));
        task.runtimes.get(&kind.name).copied().or(task.runtime.map(|time| time / kind.speed)).filter(|_| allowed)
    };
    let mut table = vec![f64::INFINITY; workflow.tasks.len() * types.len()];
    for members in groups.all() {
        let mut placeable = false;
        for (column, kind) in types.iter().enumerate() {
            let times: Option<Vec<f64>> = members.iter().map(|&task| own(task, kind)).collect();
            for (&task, time) in members.iter().zip(times.into_iter().flatten()) {
                table[task * types.len() + column] = time;
                placeable |= time.is_finite();
            }
        }
        if !placeable {
            let names: Vec<&str> = members.iter().map(|&task| workflow.tasks[task].id.as_str()).collect();
            return Err(Error::Unplaceable(format!("no machine type can run `{}`", names.join("` together with `"))));
        }
    }
    Ok(table)
}
