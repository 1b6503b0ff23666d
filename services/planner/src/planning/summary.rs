//! What a plan shows of itself. Nothing here comes from a sensitive value.

use std::collections::BTreeMap;

use shared_models::{PlannedGroup, PlannedMachine, PlannedResource};
use topology::{Graph, Presence};

use super::draft::Draft;
use super::reach::floating_servers;
use super::site::rounded;

/// The resources in the order of their dependencies.
pub fn resources(draft: &Draft, graph: &Graph) -> Vec<PlannedResource> {
    let describe = |path: &String| {
        let resource = &draft.topology.resources[path];
        let presence = match resource.presence {
            Presence::Managed => "managed",
            Presence::Borrowed => "borrowed",
            Presence::Absent => "absent",
        };
        PlannedResource {
            path: path.clone(),
            kind: resource.kind.spec().name.to_owned(),
            type_name: resource.type_name.clone(),
            cloud: resource.cloud.clone().filter(|name| *name != draft.sites.home.name),
            presence: presence.to_owned(),
            depends_on: graph.needs[path].iter().cloned().collect(),
        }
    };
    graph.order.iter().map(describe).collect()
}

/// The machines, by name.
pub fn machines(draft: &Draft) -> Vec<PlannedMachine> {
    let floating = floating_servers(draft);
    let mut components: BTreeMap<&String, Vec<String>> = BTreeMap::new();
    for (component, machine) in &draft.choices.placement {
        components.entry(machine).or_default().push(component.clone());
    }
    let is_purged = |server| draft.topology.resources.get(server).is_some_and(|r| r.presence == Presence::Absent);
    let machines = draft.topology.machines.iter().filter(|(_, machine)| !is_purged(&machine.server));
    let machines = machines.map(|(name, machine)| {
        let (server, site) = (&machine.server, draft.site_of(&machine.server));
        let flavor = draft.flavor_of(server);
        let price = flavor.filter(|_| site.unit() == draft.sites.home.unit()).and_then(|flavor| site.price(flavor));
        PlannedMachine {
            name: name.clone(),
            node: machine.node.clone(),
            server: server.clone(),
            flavor: flavor.map(|flavor| flavor.name.clone()),
            vcpus: flavor.map(|flavor| flavor.vcpus),
            ram_mib: flavor.map(|flavor| flavor.ram_mib),
            disk_gib: draft.choices.boot_volumes.get(server).copied().or(flavor.map(|flavor| flavor.disk_gib)),
            image: draft.image_of(server).map(|image| image.name.clone()),
            user: machine.user.clone(),
            role: machine.role.clone(),
            has_floating_ip: floating.contains(server),
            components: components.remove(name).unwrap_or_default(),
            per_hour: price.map(|price| rounded(site.hourly(price))),
            fallbacks: super::fallback::describe(draft, server),
        }
    });
    machines.collect()
}

/// The groups that can be scaled.
pub fn groups(draft: &Draft) -> Vec<PlannedGroup> {
    let groups = draft.topology.workload.groups.iter().map(|(name, group)| PlannedGroup {
        name: name.clone(),
        size: group.size,
        min: group.min,
        max: group.max,
        scaled: draft.choices.sizes.contains_key(name),
    });
    groups.collect()
}
