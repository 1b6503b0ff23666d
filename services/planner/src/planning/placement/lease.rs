//! Turns the machines that placement decided on into servers.

use std::collections::{BTreeMap, BTreeSet};

use topology::workload::{Component, Compute};
use topology::{Expr, ImageNeed, Kind, Machine, Need, Resource};

use super::fit::precision;
use super::{Leased, PlacementProblem};
use crate::planning::choose::{self, Keep};
use crate::planning::draft::Draft;
use crate::planning::site::describe;
use crate::planning::{boot, image};

/// Adds the machines to the topology, and returns their names in order.
pub fn add_machines(draft: &mut Draft, problem: &PlacementProblem, machines: Vec<Leased>, keep: Keep) -> Vec<String> {
    let components = |machine: &Leased| -> Vec<&Component> {
        machine.components.iter().map(|name| &problem.workload.components[name]).collect()
    };
    let systems: Vec<_> = machines.iter().map(|machine| common_system(&components(machine))).collect();
    let names = names(draft, problem, &machines, &systems);
    let mut homes = BTreeMap::new();
    for (name, machine) in names.iter().zip(&machines) {
        for component in &machine.components {
            homes.insert(component.as_str(), name.as_str());
            draft.choices.placement.insert(component.clone(), name.clone());
        }
    }
    draft.topology.place(&homes);
    for ((name, machine), system) in names.iter().zip(machines).zip(systems) {
        let components = components(&machine);
        let server = Resource::new(Kind::Server).with("flavor", machine.flavor.name.as_str());
        let origin = components.first().and_then(|component| component.origin.clone());
        draft.add(name, Resource { origin, ..server.with("image", Expr::choose(Need::Image(system))) });
        choose::settle_image(draft, name, keep);
        draft.notes.explain(Some(name), format!("flavor {}: {}", describe(&machine.flavor), machine.reason));
        draft.choices.flavors.insert(name.clone(), machine.flavor);
        let disk = components.iter().fold(0, |sum: u64, component| sum.saturating_add(component.need.disk_gib));
        boot::from_volume_if_needed(draft, name, disk);

        let nodes: BTreeSet<&String> = components.iter().map(|component| &component.node).collect();
        let node = nodes.first().filter(|_| nodes.len() == 1).map_or(name, |node| *node).clone();
        draft.topology.machines.insert(name.clone(), Machine { server: name.clone(), node, ..Machine::default() });
        let endpoints = components.iter().flat_map(|component| component.endpoints.clone()).collect();
        let compute = Compute { server: name.clone(), endpoints, ..Compute::default() };
        draft.topology.workload.computes.insert(name.clone(), compute);
    }
    // The optimiser lists the same machines in another order when it keeps them.
    let leased: BTreeSet<&String> = names.iter().collect();
    draft.topology.workload.computes.sort_by_cached_key(|name, _| leased.contains(name).then(|| name.clone()));
    names
}

/// What the components of one machine together ask of its system.
fn common_system(components: &[&Component]) -> ImageNeed {
    let mut needs: Vec<&ImageNeed> = components.iter().map(|component| &component.system).collect();
    needs.sort_by_key(|need| std::cmp::Reverse(precision(need)));
    let first = |part: fn(&ImageNeed) -> &Option<String>| needs.iter().find_map(|need| part(need).clone());
    ImageNeed {
        distribution: first(|need| &need.distribution),
        version: first(|need| &need.version),
        architecture: first(|need| &need.architecture),
        os_type: first(|need| &need.os_type),
    }
}

/// Each machine takes the name, and so the server, of the one that most of its components were on, provided that
/// the server can become it without losing its disk. The others get names that neither plan has used.
fn names(draft: &Draft, problem: &PlacementProblem, machines: &[Leased], systems: &[ImageNeed]) -> Vec<String> {
    let before = &draft.previous.choices;
    let mut names: Vec<Option<String>> = machines.iter().map(|machine| machine.existing.clone()).collect();
    let mut taken: BTreeSet<String> = names.iter().flatten().cloned().collect();
    taken.extend(draft.topology.resources.keys().chain(draft.topology.machines.keys()).cloned());
    taken.extend(problem.workload.components.keys().cloned());

    let mut shared: BTreeMap<(usize, &String), usize> = BTreeMap::new();
    for (index, machine) in machines.iter().enumerate() {
        let homes = machine.components.iter().filter_map(|component| before.placement.get(component));
        homes.for_each(|home| *shared.entry((index, home)).or_default() += 1);
    }
    let mut candidates: Vec<_> = shared.into_iter().collect();
    candidates.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    for ((index, home), _) in candidates {
        let Leased { flavor, components, .. } = &machines[index];
        let needs_volume = components.iter().any(|name| problem.fits[name.as_str()].needs_volume);
        let disk_stays = before.boot_volumes.contains_key(home)
            || !needs_volume && before.flavors.get(home).is_some_and(|old| old.disk_gib <= flavor.disk_gib);
        let system_stays = before
            .images
            .get(home)
            .is_some_and(|chosen| image::meets(&chosen.image, &systems[index]) || chosen.was_for(&systems[index]));
        if names[index].is_none() && disk_stays && system_stays && taken.insert(home.clone()) {
            names[index] = Some(home.clone());
        }
    }

    taken.extend(before.placement.values().cloned());
    let mut unused = (1..).map(|number| format!("machine-{number}")).filter(|name| !taken.contains(name));
    names.into_iter().filter_map(|name| name.or_else(|| unused.next())).collect()
}
