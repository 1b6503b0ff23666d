//! Packing and deadlines.

use shared_models::Quota;
use topology::Output;
use topology::workload::{Component, Connection, Endpoint, future_server};

use super::*;

fn components(parts: &[(&str, FlavorNeed, &str)]) -> Topology {
    let mut topology = Topology::default();
    for (name, need, os) in parts {
        let component =
            Component { node: (*name).into(), need: need.clone(), system: system(os), ..Component::default() };
        topology.workload.components.insert((*name).into(), component);
    }
    topology
}

/// Larger machines are cheaper by the core.
fn priced() -> World {
    let mut world = World::new();
    let flavors = json!({
        "m1.small": {"price": 2, "speed": 1}, "m1.medium": {"price": 3, "speed": 2}, "m1.large": {"price": 5, "speed": 4},
    });
    world.set_prices(json!({"currency": "EUR", "flavors": flavors}));
    world
}

fn three() -> Topology {
    components(&[("a", size(2, 2, 0), "ubuntu"), ("b", size(1, 2, 0), "ubuntu 22.04"), ("c", size(1, 1, 0), "")])
}

/// `a` then `b`, 400 s each at speed 1.
fn chain(deadline: f64) -> Topology {
    let mut topology = components(&[("a", size(1, 1, 0), ""), ("b", size(1, 1, 0), "")]);
    topology.workload.components.values_mut().for_each(|component| component.run_seconds = Some(400.0));
    topology.workload.connections.push(Connection { source: "a".into(), target: "b".into(), ..Connection::default() });
    topology.workload.deadline_seconds = Some(deadline);
    topology
}

fn hosts(planned: &Planned) -> Vec<String> {
    let describe =
        |m: &shared_models::PlannedMachine| format!("{} {}", m.flavor.as_ref().unwrap(), m.components.join("+"));
    let mut hosts: Vec<_> = planned.summary.machines.iter().map(describe).collect();
    hosts.sort();
    hosts
}

#[test]
fn components_share_the_cheapest_machines_and_one_system() {
    let mut topology = three();
    let value = Expr::attribute(future_server("b"), "public_address");
    topology.outputs.insert("address".into(), Output { value, description: None });
    let planned = priced().plan(&topology);
    assert_eq!(hosts(&planned), ["m1.large a+b+c"]);
    assert_eq!(planned.value("machine-1", "image"), "ubuntu-22.04@2");
    assert_eq!(planned.topology.outputs["address"].value.references(), ["machine-1/floating-ip"]);
}

#[test]
fn policies_and_systems_keep_components_apart() {
    let mut apart = three();
    (apart.workload.apart, apart.workload.together) =
        (vec![vec!["a".into(), "b".into()]], vec![vec!["b".into(), "c".into()]]);
    assert_eq!(hosts(&priced().plan(&apart)), ["m1.medium a", "m1.medium b+c"]);

    let mut alone = three();
    alone.workload.components["a"].alone = true;
    assert_eq!(hosts(&priced().plan(&alone)), ["m1.medium a", "m1.medium b+c"]);

    let mut rivals = three();
    for (name, ports) in [("a", (80, 90)), ("b", (85, 85))] {
        let endpoint = Endpoint { protocol: "tcp".into(), ports: Some(ports), sources: Vec::new() };
        rivals.workload.components[name].endpoints.push(endpoint);
    }
    assert_eq!(hosts(&priced().plan(&rivals)), ["m1.medium a", "m1.medium b+c"]);

    let mixed = components(&[("a", size(1, 1, 0), "ubuntu"), ("b", size(1, 1, 0), "debian")]);
    assert_eq!(hosts(&priced().plan(&mixed)), ["m1.small a", "m1.small b"]);
}

#[test]
fn a_component_of_no_stated_size_is_warned_of() {
    let planned = priced().plan(&components(&[("a", size(1, 1, 0), ""), ("b", size(0, 0, 0), "")]));
    assert_eq!(planned.warnings(), "no cores, memory or disk are given for b, so no room is kept\n");
}

#[test]
fn a_schedule_takes_fewer_machines_where_the_quota_is_short() {
    let mut topology = chain(400.0);
    topology.workload.connections.clear();
    let mut world = World::new();
    let flavors = json!({"m1.small": {"price": 1, "speed": 1}, "m1.medium": {"price": 3, "speed": 2}});
    world.set_prices(json!({"currency": "EUR", "flavors": flavors}));
    assert_eq!(world.plan(&topology).flavors(), ["m1.small", "m1.small"]);
    world.site.catalog.quotas.insert("instances".into(), Quota { used: 0, limit: Some(1) });
    assert_eq!(hosts(&world.plan(&topology)), ["m1.medium a+b"]);
}

#[test]
fn the_requirement_that_cannot_be_met_is_named() {
    assert_says(&priced().refusal(&components(&[("a", size(6, 1, 0), "")])), "`a`: no flavor of `lab` has 6 vCPU");
    let mut world = priced();
    world.request.budget = Some(4.0);
    assert_says(&world.refusal(&three()), "budget of 4");
    assert_says(
        &world.refusal(&computes(&[("a", size(4, 1, 0), "")])),
        "budget of 4 EUR cannot be met: an hour costs 5",
    );
    let mut world = priced();
    world.request.max_machines = Some(1);
    assert_says(
        &world.refusal(&components(&[("a", size(4, 1, 0), ""), ("b", size(1, 1, 0), "")])),
        "limit of 1 machine",
    );
}

#[test]
fn the_quota_steers_packing_and_counts_what_the_provision_holds() {
    let mut world = World::new();
    let flavors = json!({"m1.small": {"price": 1}, "m1.medium": {"price": 9}});
    world.set_prices(json!({"currency": "EUR", "flavors": flavors}));
    let topology = components(&[("a", size(1, 1, 0), ""), ("b", size(1, 1, 0), "")]);
    world.site.catalog.quotas.insert("instances".into(), Quota { used: 4, limit: Some(5) });
    let first = world.apply(&topology);
    assert_eq!(hosts(&first), ["m1.medium a+b"]);

    world.site.catalog.quotas.insert("instances".into(), Quota { used: 5, limit: Some(5) });
    let again = world.plan(&topology);
    assert_eq!((again.bytes(), again.warnings()), (first.bytes(), String::new()));
    world.previous = None;
    assert_says(&world.plan(&topology).warnings(), "the quota of `lab` leaves 0");
}

#[test]
fn an_update_leaves_placed_components_where_they_are() {
    let mut world = priced();
    let mut topology = three();
    topology.workload.components.shift_remove("c");
    topology.workload.components.shift_remove("b");
    let first = world.apply(&topology);
    assert_eq!(hosts(&first), ["m1.medium a"]);
    world.site.catalog.images.push(image("ubuntu-26.04", Some(("ubuntu", "26.04")), 20));

    let grown = components(&[("a", size(2, 2, 0), "ubuntu"), ("b", size(2, 2, 0), "ubuntu")]);
    let planned = world.apply(&grown);
    assert_eq!(hosts(&planned), ["m1.medium a", "m1.medium b"]);
    assert_eq!(planned.topology.resources["machine-1"], first.topology.resources["machine-1"]);
    assert_eq!(world.plan(&grown).bytes(), planned.bytes());

    world.request.reoptimise = true;
    let planned = world.plan(&grown);
    assert_eq!(
        (hosts(&planned), planned.summary.cost.difference_per_hour),
        (vec!["m1.large a+b".to_owned()], Some(-1.0))
    );
}

#[test]
fn a_tighter_deadline_takes_a_faster_flavor() {
    for (deadline, host, cost) in
        [(800.0, "m1.small a+b", 2.0), (400.0, "m1.medium a+b", 3.0), (200.0, "m1.large a+b", 5.0)]
    {
        let planned = priced().plan(&chain(deadline));
        let schedule = planned.summary.schedule.as_ref().unwrap();
        assert_eq!((hosts(&planned), schedule.cost), (vec![host.to_owned()], cost));
        assert_eq!((schedule.critical_path.join(" "), schedule.machines[0].name.as_str()), ("a b".into(), "machine-1"));
        assert!(schedule.lower_bound <= cost && !schedule.alternatives.is_empty());
    }
    assert_says(&priced().refusal(&chain(199.0)), "the earliest deadline that can be met is 200");
}

#[test]
fn a_looser_deadline_keeps_the_machines_and_a_tighter_one_resizes_them() {
    let mut world = priced();
    world.apply(&chain(400.0));
    let looser = world.plan(&chain(3000.0));
    assert_eq!(hosts(&looser), ["m1.medium a+b"]);
    assert!(looser.summary.schedule.unwrap().lower_bound <= 2.0, "the bound is that of the free problem");
    assert_eq!(world.plan(&chain(200.0)).value("machine-1", "flavor"), "m1.large");
    world.request.reoptimise = true;
    assert_eq!(hosts(&world.plan(&chain(3000.0))), ["m1.small a+b"]);
}

#[test]
fn times_that_cannot_be_used_are_reported() {
    let mut untimed = three();
    untimed.workload.deadline_seconds = Some(1.0);
    let planned = priced().plan(&untimed);
    assert_says(&planned.warnings(), "no run time is given for a, b, c: sized by requirements alone");
    assert!(planned.summary.schedule.is_none());

    let mut undue = chain(1.0);
    undue.workload.deadline_seconds = None;
    assert_says(&priced().plan(&undue).warnings(), "run times are given but no deadline");

    let mut cyclic = chain(900.0);
    cyclic.workload.connections.push(Connection { source: "b".into(), target: "a".into(), ..Connection::default() });
    assert_says(&priced().refusal(&cyclic), "cycle");
}
