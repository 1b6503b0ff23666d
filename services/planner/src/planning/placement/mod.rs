//! Leases machines for the components that have none: by a schedule where there are run times and a deadline, and
//! otherwise by packing.

mod deadline;
mod fit;
mod lease;
mod packing;

use std::collections::{BTreeMap, BTreeSet};

use shared_models::{Flavor, ScheduleResponse};
use topology::workload::{Component, Workload};

use self::fit::Fit;
use super::choose::Keep;
use super::draft::Draft;
use super::limits::{Limits, Room};
use super::site::listing;

/// A machine that placement has decided on.
struct Leased {
    flavor: Flavor,
    components: Vec<String>,
    /// The previous plan's machine that this is, if the optimiser was told of it.
    existing: Option<String>,
    reason: String,
}

/// What packing and scheduling both work from.
struct PlacementProblem<'w> {
    workload: &'w Workload,
    fits: BTreeMap<&'w str, Fit>,
    /// Every flavor that some component may use, with its price for one billing interval.
    offers: Vec<(Flavor, f64)>,
    /// The previous plan's machines that may be kept, each with the components that may stay.
    existing: BTreeMap<String, (Flavor, Vec<String>)>,
}

impl PlacementProblem<'_> {
    fn flavor(&self, name: &str) -> Option<Flavor> {
        self.offers.iter().map(|(flavor, _)| flavor).find(|flavor| flavor.name == name).cloned()
    }

    /// Some groups of components, cut down to those of `members`.
    fn among(groups: &[Vec<String>], members: &BTreeSet<&str>) -> Vec<Vec<String>> {
        let cut = |group: &Vec<String>| group.iter().filter(|name| members.contains(name.as_str())).cloned().collect();
        groups.iter().map(cut).filter(|group: &Vec<String>| group.len() > 1).collect()
    }

    /// The separation policies among `members`, and the implied ones: a lone component has its machine to itself, no
    /// two listen on one port, and a boot volume is not forced on a machine that holds another's data.
    fn apart(&self, members: &BTreeSet<&str>) -> Vec<Vec<String>> {
        let names = members.iter().map(|name| (*name).to_owned());
        let (alone, others): (Vec<_>, Vec<_>) = names.partition(|name| self.workload.components[name].alone);
        let mut groups = self.workload.apart.clone();
        if !alone.is_empty() {
            groups.extend(others.into_iter().map(|other| [alone.clone(), vec![other]].concat()));
            groups.push(alone);
        }
        groups.extend(self.port_rivals());
        let those = |test: fn(&Fit) -> bool| self.fits.iter().filter(move |(_, fit)| test(fit)).map(|(name, _)| *name);
        for large in those(|fit| fit.needs_volume) {
            let settled = those(|fit| fit.holds_local_disk).filter(|other| !self.are_together(large, other));
            groups.extend(settled.map(|other| vec![large.to_owned(), other.to_owned()]));
        }
        Self::among(&groups, members)
    }

    fn are_together(&self, one: &str, other: &str) -> bool {
        let has = |group: &[String], name| group.iter().any(|member| member == name);
        one == other || self.workload.together.iter().any(|group| has(group, one) && has(group, other))
    }

    /// For each first port of an endpoint, the components that listen on it. Those that the template puts together
    /// count as one.
    fn port_rivals(&self) -> BTreeSet<Vec<String>> {
        let components = self.workload.components.iter();
        let listening = components.flat_map(|(name, component)| {
            component.endpoints.iter().filter_map(move |endpoint| Some((name, &endpoint.protocol, endpoint.ports?)))
        });
        let listening: Vec<_> = listening.collect();
        let ports: BTreeSet<_> = listening.iter().map(|(_, protocol, (first, _))| (*protocol, *first)).collect();
        let rivals = ports.into_iter().map(|(wanted, port)| {
            let mut rivals: Vec<&String> = Vec::new();
            for (name, protocol, (first, last)) in &listening {
                let listens = *protocol == wanted && (*first..=*last).contains(&port);
                if listens && !rivals.iter().any(|rival| self.are_together(rival, name)) {
                    rivals.push(name);
                }
            }
            rivals.into_iter().cloned().collect()
        });
        rivals.collect()
    }
}

/// Adds a server for each leased machine and puts the components on them. Returns the schedule, if one was made.
pub fn place(draft: &mut Draft, limits: &Limits, keep: Keep) -> Option<ScheduleResponse> {
    let workload = draft.topology.workload.clone();
    let timed = timed_components(draft, &workload, limits);
    if workload.components.is_empty() {
        return None;
    }
    let problem = fit::problem(draft, &workload, keep)?;
    let untimed = workload.components.keys().map(String::as_str).filter(|name| !timed.contains(name)).collect();

    let mut room = Room::left(draft, limits);
    if !timed.is_empty() {
        // The budget is then for one run, and a machine for the schedule has to be left over.
        room.budget = None;
        room.machines = room.machines.map(|machines| machines.saturating_sub(1));
    }
    let packed = packing::pack(draft, &problem, &untimed, &room)?;
    lease::add_machines(draft, &problem, packed, keep);
    if timed.is_empty() {
        return None;
    }
    let (leased, mut schedule) = deadline::schedule(draft, &problem, &timed, limits)?;
    let names = lease::add_machines(draft, &problem, leased, keep);
    schedule.machines.iter_mut().zip(names).for_each(|(machine, name)| machine.name = name);
    Some(schedule)
}

/// The components to schedule. Whatever the template says of time that cannot be used is reported.
fn timed_components<'w>(draft: &mut Draft, workload: &'w Workload, limits: &Limits) -> BTreeSet<&'w str> {
    let has_run_time =
        |component: &Component| component.run_seconds.is_some() || !component.run_seconds_by_flavor.is_empty();
    let (timed, untimed): (Vec<_>, Vec<_>) =
        workload.components.iter().partition(|(_, component)| has_run_time(component));
    let is_due = |(_, component): &(&String, &Component)| limits.deadline.or(component.deadline_seconds).is_some();
    let linked: BTreeSet<&String> = workload.connections.iter().flat_map(|link| [&link.source, &link.target]).collect();

    // Beside a schedule, a component with no run time is a service, unless something waits for it or times it.
    let missed = untimed.iter().filter(|entry| match timed.is_empty() {
        true => is_due(entry),
        false => entry.1.deadline_seconds.is_some() || linked.contains(entry.0),
    });
    let missed: Vec<_> = missed.collect();
    if let Some((_, first)) = missed.first() {
        let names = listing(missed.iter().map(|(name, _)| name));
        let message =
            format!("no run time is given for {names}: sized by requirements alone, with no deadline checked");
        draft.notes.warn(first.origin.as_ref(), message);
    } else if limits.deadline.is_some() && timed.is_empty() {
        draft.notes.warn(None, "the deadline cannot be checked: no component has a run time");
    }
    let Some((_, first)) = timed.first() else { return BTreeSet::new() };
    if !timed.iter().any(is_due) {
        let message = "run times are given but no deadline: machines are sized by requirements alone";
        draft.notes.warn(first.origin.as_ref(), message);
        return BTreeSet::new();
    }
    let names: BTreeSet<&str> = timed.iter().map(|(name, _)| name.as_str()).collect();
    for group in &workload.together {
        let (with, without): (Vec<_>, Vec<_>) = group.iter().partition(|name| names.contains(name.as_str()));
        if let (Some(with), Some(without)) = (with.first(), without.first()) {
            let message = format!("`{with}` and `{without}` must share a machine, so `{without}` needs a run time too");
            draft.notes.error(workload.components.get(*without).and_then(|c| c.origin.as_ref()), message);
        }
    }
    names
}
