//! Leases the cheapest machines on which components with run times meet their deadlines.

use std::collections::{BTreeMap, BTreeSet};

use schedule::{Edge, Error, Machines, Task, Workflow};
use shared_models::{ScheduleResponse, ScheduledMachine};

use super::{Leased, PlacementProblem};
use crate::planning::draft::Draft;
use crate::planning::limits::{Limits, Room};
use crate::planning::site::{hint, listing, rounded};
use crate::planning::timing;

/// How often a schedule that exceeds a quota is made again with fewer machines.
const QUOTA_ROUNDS: usize = 3;

/// The machines for `members` with their schedule, or a report of the deadline that cannot be met.
pub fn schedule(
    draft: &mut Draft,
    problem: &PlacementProblem,
    members: &BTreeSet<&str>,
    limits: &Limits,
) -> Option<(Vec<Leased>, ScheduleResponse)> {
    let workflow = workflow(draft, problem, members);
    let room = Room::left(draft, limits);
    let offers = problem.offers.iter().map(|(flavor, price)| (flavor, *price));
    let machines = Machines { max_machines: room.machines, ..timing::machines(draft.sites.home, offers) };
    let best = within_quota(problem, &workflow, &machines, limits, &room);
    let best = best.map_err(|error| report(draft, problem, &error)).ok()?;
    let kept = as_before(problem, &workflow, &machines, limits, &best);
    if kept.is_some() {
        let (cost, unit) = (rounded(best.cost), draft.sites.home.unit());
        let message = format!(
            "the existing machines are kept, as they meet the deadline; reoptimised, a run costs {cost} {unit}"
        );
        draft.notes.explain(None, message);
    }
    let schedule = kept.unwrap_or(best);
    explain(draft, &workflow, &schedule);
    let lease = |machine: &ScheduledMachine| {
        let components: Vec<_> = machine.tasks.iter().map(|task| task.id.clone()).collect();
        let is_critical = schedule.critical_path.iter().any(|task| components.contains(task));
        let path = if is_critical { ", on the critical path" } else { "" };
        let reason =
            format!("it runs {} from {:.1} s to {:.1} s{path}", listing(&components), machine.start, machine.finish);
        Some(Leased { flavor: problem.flavor(&machine.type_name)?, components, existing: None, reason })
    };
    Some((schedule.machines.iter().map(lease).collect::<Option<_>>()?, schedule))
}

fn workflow(draft: &mut Draft, problem: &PlacementProblem, members: &BTreeSet<&str>) -> Workflow {
    let site = draft.sites.home;
    let mut tasks = Vec::new();
    for (name, component) in problem.workload.components.iter().filter(|(name, _)| members.contains(name.as_str())) {
        let mut runtimes = BTreeMap::new();
        for (stated, seconds) in &component.run_seconds_by_flavor {
            let target = site.catalog.site.flavor_aliases.get(stated).unwrap_or(stated);
            if problem.flavor(target).is_some() {
                runtimes.insert(target.clone(), *seconds);
            } else {
                let hint = hint(stated, problem.offers.iter().map(|(flavor, _)| &flavor.name));
                let message =
                    format!("the run time on `{stated}` is not used: `{}` does not offer it{hint}", site.name);
                draft.notes.warn(component.origin.as_ref(), message);
            }
        }
        let flavors = &problem.fits[name.as_str()].flavors;
        let allowed = (flavors.len() < problem.offers.len()).then(|| flavors.clone());
        let (runtime, deadline) = (component.run_seconds, component.deadline_seconds);
        tasks.push(Task { id: name.clone(), runtime, runtimes, allowed, deadline });
    }
    let links = problem.workload.connections.iter();
    let edges = links.filter(|link| members.contains(link.source.as_str()) && members.contains(link.target.as_str()));
    let edges = edges.map(|link| Edge {
        from: link.source.clone(),
        to: link.target.clone(),
        bytes: link.bytes as f64,
        latency: link.latency_seconds,
    });

    let mut apart = problem.apart(members);
    let systems: Vec<_> =
        members.iter().filter_map(|name| Some((*name, problem.fits[name].system.as_ref()?))).collect();
    if systems.iter().any(|(_, system)| *system != systems[0].1) {
        for (index, (name, system)) in systems.iter().enumerate() {
            let others = systems[..index].iter().filter(|(_, other)| other != system);
            apart.extend(others.map(|(other, _)| vec![(*other).to_owned(), (*name).to_owned()]));
        }
    }
    Workflow {
        tasks,
        edges: edges.collect(),
        together: PlacementProblem::among(&problem.workload.together, members),
        apart,
    }
}

/// The cheapest schedule that the project's quota has room for, or else the cheapest of all.
fn within_quota(
    problem: &PlacementProblem,
    workflow: &Workflow,
    machines: &Machines,
    limits: &Limits,
    room: &Room,
) -> Result<ScheduleResponse, Error> {
    let cheapest = timing::solve(workflow, machines, limits.deadline, limits.seed)?;
    let mut latest = cheapest.clone();
    for _ in 0..=QUOTA_ROUNDS {
        let flavors: Vec<_> = latest.machines.iter().filter_map(|machine| problem.flavor(&machine.type_name)).collect();
        let share = room.share_that_fits(&flavors);
        if share >= 1.0 {
            return Ok(bounded_by(latest, &cheapest));
        }
        let fewer =
            Machines { max_machines: Some(((flavors.len() as f64 * share) as usize).max(1)), ..machines.clone() };
        match timing::solve_once(workflow, &fewer, limits.deadline, limits.seed).map(timing::response) {
            Ok(schedule) if schedule.machines.len() < flavors.len() => latest = schedule,
            _ => break,
        }
    }
    Ok(cheapest)
}

/// A schedule on the previous plan's machines, if `best` would change them and they can meet the deadlines.
fn as_before(
    problem: &PlacementProblem,
    workflow: &Workflow,
    machines: &Machines,
    limits: &Limits,
    best: &ScheduleResponse,
) -> Option<ScheduleResponse> {
    let mut pinned = workflow.clone();
    let tasks: BTreeMap<_, _> = workflow.tasks.iter().enumerate().map(|(index, task)| (&task.id, index)).collect();
    let (mut before, mut firsts) = (BTreeSet::new(), Vec::new());
    for (flavor, components) in problem.existing.values() {
        let suits =
            |name: &&String| tasks.contains_key(name) && problem.fits[name.as_str()].flavors.contains(&flavor.name);
        let staying: BTreeSet<&String> = components.iter().filter(suits).collect();
        let Some(first) = staying.first() else { continue };
        firsts.push((*first).clone());
        staying.iter().for_each(|name| pinned.tasks[tasks[name]].allowed = Some(vec![flavor.name.clone()]));
        pinned.together.push(staying.iter().map(|name| (*name).clone()).collect());
        before.insert((&flavor.name, staying));
    }
    let now =
        best.machines.iter().map(|machine| (&machine.type_name, machine.tasks.iter().map(|task| &task.id).collect()));
    if before.is_empty() || before == now.collect() {
        return None;
    }
    pinned.apart.push(firsts);
    let kept = timing::solve_once(&pinned, machines, limits.deadline, limits.seed).ok()?;
    let kept = bounded_by(timing::response(kept), best);
    limits.budget.is_none_or(|budget| kept.cost <= budget).then_some(kept)
}

/// A schedule that was found under further constraints, with the bound and the alternatives of the free problem.
fn bounded_by(schedule: ScheduleResponse, free: &ScheduleResponse) -> ScheduleResponse {
    ScheduleResponse {
        lower_bound: free.lower_bound,
        gap: if schedule.cost > 0.0 { (1.0 - free.lower_bound / schedule.cost).max(0.0) } else { 0.0 },
        optimal: free.optimal && rounded(schedule.cost) <= rounded(free.cost),
        alternatives: free.alternatives.clone(),
        ..schedule
    }
}

fn report(draft: &mut Draft, problem: &PlacementProblem, error: &Error) {
    let culprit = match error {
        Error::Cycle(tasks) => tasks.first(),
        Error::TaskDeadline { task, .. } => Some(task),
        _ => None,
    };
    let origin = culprit.and_then(|name| problem.workload.components.get(name)?.origin.as_ref());
    draft.notes.error(origin, error.to_string());
}

fn explain(draft: &mut Draft, workflow: &Workflow, schedule: &ScheduleResponse) {
    let site = draft.sites.home;
    let unit = site.unit();
    let verdict = match schedule.optimal {
        true => "no schedule costs less".to_owned(),
        false => format!("none costs less than {:.3}, a gap of {:.1}%", schedule.lower_bound, 100.0 * schedule.gap),
    };
    let mut lines = vec![format!(
        "one run takes {:.1} s and costs {} {unit}: {verdict}",
        schedule.makespan,
        rounded(schedule.cost)
    )];
    let slack = schedule.slack.map(|slack| format!(", with {slack:.1} s of slack")).unwrap_or_default();
    lines.push(format!("the critical path is {}{slack}", listing(&schedule.critical_path)));
    lines.extend(schedule.alternatives.iter().map(|other| match other.cost {
        Some(cost) => {
            format!("with a deadline of {} s, a run would cost {} {unit}", rounded(other.deadline), rounded(cost))
        }
        None => format!("no schedule was found for a deadline of {} s", rounded(other.deadline)),
    }));
    let unmeasured = site.offers().iter().any(|(flavor, _)| site.stated_speed(flavor).is_none());
    if unmeasured && workflow.tasks.iter().any(|task| task.runtime.is_some()) {
        let message = "where the price list gives no speed, a flavor's is taken to be its number of cores, \
                       which holds only for tasks that use them all";
        draft.notes.warn(None, message);
    }
    lines.into_iter().for_each(|line| draft.notes.explain(None, line));
}
