//! The cheapest machines that meet a deadline, and the cheapest that hold a set of components.
//!
//! [`solve`] schedules a [`Workflow`] on leased [`Machines`]; [`pack::pack`] places components that have sizes but no
//! run times. The crate does no I/O, and its results depend on its arguments alone.

mod bound;
mod check;
mod error;
mod explain;
mod gantt;
mod groups;
mod icpcp;
mod model;
mod outcome;
pub mod pack;
mod plan;
mod problem;
mod read;
mod search;
mod validate;

pub use check::check;
pub use error::Error;
pub use gantt::gantt;
pub use model::{Algorithm, Edge, MachineType, Machines, Options, Task, Workflow};
pub use outcome::{Alternative, Lease, Run, Schedule};
pub use read::{Negatives, Reading, read_machines, read_workflow, read_workflow_with};

use crate::{bound::Bound, problem::SchedulingProblem};

/// Finds a cheap schedule in which every task finishes by `deadline` seconds, and by its own deadline.
///
/// `deadline` may be infinite; the schedule's `deadline` is then its makespan. The call keeps the cores busy for up to
/// a second or two at 100 tasks, and longer for more.
pub fn solve(workflow: &Workflow, machines: &Machines, deadline: f64, options: &Options) -> Result<Schedule, Error> {
    if !(options.effort > 0.0 && options.effort.is_finite()) {
        return Err(Error::Invalid(format!("the effort must be more than zero, not {}", options.effort)));
    }
    let problem = SchedulingProblem::new(workflow, machines, deadline)?;
    let bound = Bound::new(&problem);
    let (solution, optimal) = match options.algorithm {
        Algorithm::Optimiser => search::optimise(&problem, &bound, options)?,
        Algorithm::IcPcp => {
            let solution = icpcp::solve(&problem).ok_or(Error::BaselineFailed(deadline))?;
            let optimal = solution.cost <= bound.cost + problem::EPSILON;
            (solution, optimal)
        }
    };
    Ok(explain::schedule(&problem, solution, bound.cost, optimal))
}

/// What a half, three quarters, one and a half times and twice the deadline of `schedule` would cost.
///
/// Each is searched with an eighth of the effort, so planning for one of them in earnest may do a little better.
pub fn alternatives(
    workflow: &Workflow,
    machines: &Machines,
    schedule: &Schedule,
    options: &Options,
) -> Vec<Alternative> {
    let options = Options { effort: options.effort / 8.0, ..*options };
    let mut known = vec![schedule.clone()];
    let deadlines = [0.5, 0.75, 1.5, 2.0].map(|factor| factor * schedule.deadline);
    known.extend(deadlines.iter().filter_map(|&deadline| solve(workflow, machines, deadline, &options).ok()));
    // A schedule serves every deadline from its makespan on, so a looser deadline is never shown as dearer.
    let alternative = |deadline: f64| {
        let in_time = known.iter().filter(|other| other.makespan <= deadline + problem::EPSILON);
        let best = in_time.min_by(|a, b| a.cost.total_cmp(&b.cost));
        Alternative { deadline, cost: best.map(|best| best.cost), machines: best.map(|best| best.machines.len()) }
    };
    deadlines.map(alternative).into()
}
