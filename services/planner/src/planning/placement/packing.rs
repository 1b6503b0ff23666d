//! Packs components that run side by side onto the cheapest flavors.

use std::collections::BTreeSet;

use schedule::pack::{self, Error, Existing, Packing, Quota, Request, Size};

use super::{Leased, PlacementProblem};
use crate::planning::draft::Draft;
use crate::planning::limits::Room;
use crate::planning::site::{count, gib, listing, rounded};

/// The machines for `members`, or a report of the requirement that cannot be met.
pub fn pack(
    draft: &mut Draft,
    problem: &PlacementProblem,
    members: &BTreeSet<&str>,
    room: &Room,
) -> Option<Vec<Leased>> {
    if members.is_empty() {
        return Some(Vec::new());
    }
    let request = request(problem, members, room);
    let sizeless = request.components.iter().filter(|component| component.size == Size::default());
    let sizeless: Vec<_> = sizeless.map(|component| &component.name).collect();
    if let Some(first) = sizeless.first() {
        let message = format!("no cores, memory or disk are given for {}, so no room is kept", listing(&sizeless));
        draft.notes.warn(problem.workload.components[*first].origin.as_ref(), message);
    }
    let packing = match pack::pack(&request) {
        // A quota can be raised or overridden, so the plan is made, and says that it exceeds it.
        Err(Error::Quota { .. }) => pack::pack(&Request { quota: Quota::default(), ..request }),
        other => other,
    };
    let packing = packing.map_err(|error| report(draft, problem, &error)).ok()?;
    explain(draft, members.len(), &packing);
    let lease = |machine: pack::Machine| {
        let Size { cores, ram_mib, disk_gib } = machine.used;
        let verb = if machine.existing.is_some() { "it is kept, and holds" } else { "it holds" };
        let (names, ram) = (listing(&machine.components), (gib(ram_mib) * 100.0).round() / 100.0);
        let reason = format!("{verb} {names}, needing {cores} vCPU, {ram} GiB RAM and {disk_gib} GiB disk");
        let flavor = problem.flavor(&machine.flavor)?;
        Some(Leased { flavor, components: machine.components, existing: machine.existing, reason })
    };
    packing.machines.into_iter().map(lease).collect()
}

fn request(problem: &PlacementProblem, members: &BTreeSet<&str>, room: &Room) -> Request {
    let chosen = problem.workload.components.iter().filter(|(name, _)| members.contains(name.as_str()));
    let components = chosen.map(|(name, component)| {
        let fit = &problem.fits[name.as_str()];
        let disk_gib = if fit.needs_volume { 0 } else { component.need.disk_gib };
        let size = Size { cores: component.need.vcpus.into(), ram_mib: component.need.ram_mib, disk_gib };
        pack::Component { name: name.clone(), size, allowed: Some(fit.flavors.clone()), class: fit.system.clone() }
    });
    let components: Vec<_> = components.collect();
    // A flavor with no disk gets a volume as large as its components need.
    let any_disk = components.iter().fold(0, |sum: u64, component| sum.saturating_add(component.size.disk_gib));
    let flavors = problem.offers.iter().map(|(flavor, price)| {
        let disk_gib = if flavor.disk_gib == 0 { any_disk } else { flavor.disk_gib };
        let size = Size { cores: flavor.vcpus.into(), ram_mib: flavor.ram_mib, disk_gib };
        pack::Flavor { name: flavor.name.clone(), size, price: *price }
    });
    let existing = problem.existing.iter().filter_map(|(name, (flavor, components))| {
        let components: Vec<_> = components.iter().filter(|name| members.contains(name.as_str())).cloned().collect();
        (!components.is_empty()).then(|| Existing { name: name.clone(), flavor: flavor.name.clone(), components })
    });
    Request {
        flavors: flavors.collect(),
        components,
        together: PlacementProblem::among(&problem.workload.together, members),
        apart: problem.apart(members),
        max_machines: room.machines,
        budget: room.budget,
        quota: Quota { instances: room.instances, cores: room.cores.map(|cores| cores as f64), ram_mib: room.ram_mib },
        existing: existing.collect(),
    }
}

fn report(draft: &mut Draft, problem: &PlacementProblem, error: &Error) {
    let culprit = match error {
        Error::NoFlavor { components, .. } => components.first(),
        Error::Conflict(first, ..) => Some(first),
        _ => None,
    };
    let origin = culprit.and_then(|name| problem.workload.components.get(name)?.origin.as_ref());
    let is_shared = matches!(error, Error::MachineLimit { .. } | Error::Budget { .. });
    let context =
        if is_shared && !draft.choices.flavors.is_empty() { "beside the template's own machines, " } else { "" };
    draft.notes.error(origin, format!("{context}{error}"));
}

fn explain(draft: &mut Draft, components: usize, packing: &Packing) {
    let site = draft.sites.home;
    let (cost, bound) = (rounded(site.hourly(packing.cost)), rounded(site.hourly(packing.lower_bound)));
    let verdict = match (packing.machines.iter().any(|machine| machine.existing.is_some()), packing.optimal) {
        _ if cost <= bound => "no packing costs less".to_owned(),
        (true, _) => format!("existing machines are kept; reoptimising could at best bring that to {bound}"),
        (false, true) => "no packing costs less".to_owned(),
        (false, false) => format!("no packing costs less than {bound}, a gap of {:.1}%", 100.0 * (1.0 - bound / cost)),
    };
    let (components, machines) = (count(components, "component"), count(packing.machines.len(), "machine"));
    let unit = site.unit();
    let message = format!("{components} packed onto {machines} for {cost} {unit} an hour: {verdict}");
    draft.notes.explain(None, message);
}
