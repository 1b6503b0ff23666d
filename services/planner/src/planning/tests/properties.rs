//! What holds for any components, and any edit of them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use topology::workload::Component;

use super::*;

fn workload() -> impl Strategy<Value = Topology> {
    let systems = prop::sample::select(&["", "ubuntu", "ubuntu 22.04", "debian"][..]);
    let part = (0..5_u32, 0..9_u64, prop::sample::select(&[0, 15, 70, 400][..]), systems, prop::bool::weighted(0.1));
    prop::collection::btree_map(0..7, part, 1..6).prop_map(|parts| {
        let mut topology = Topology::default();
        for (index, (vcpus, ram, disk, os, alone)) in parts {
            let component =
                Component { need: size(vcpus, ram, disk), system: system(os), alone, ..Component::default() };
            topology.workload.components.insert(format!("c{index}"), component);
        }
        topology
    })
}

fn check(topology: &Topology, planned: &Planned) {
    let machines = &planned.summary.machines;
    assert_eq!(
        machines.iter().map(|machine| machine.components.len()).sum::<usize>(),
        topology.workload.components.len()
    );
    for machine in machines {
        let held: Vec<_> = machine.components.iter().map(|name| &topology.workload.components[name]).collect();
        assert!(held.iter().map(|c| c.need.vcpus).sum::<u32>() <= machine.vcpus.unwrap(), "{machine:?}");
        assert!(held.iter().map(|c| c.need.ram_mib).sum::<u64>() <= machine.ram_mib.unwrap(), "{machine:?}");
        assert!(held.iter().map(|c| c.need.disk_gib).sum::<u64>() <= machine.disk_gib.unwrap(), "{machine:?}");
        assert!(held.len() == 1 || held.iter().all(|component| !component.alone), "{machine:?}");
        let mut words = held.iter().flat_map(|c| [&c.system.distribution, &c.system.version]).flatten();
        assert!(words.all(|word| machine.image.as_ref().unwrap().contains(word)), "{machine:?}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_component_gets_what_it_needs_and_replanning_changes_nothing(first in workload(), edited in workload()) {
        let mut world = World::new();
        world.site.catalog.flavors.push(flavor("v1.medium", 2, 4096, 0));
        let mut before: Option<Planned> = None;
        for topology in [first, edited] {
            let planned = world.apply(&topology);
            check(&topology, &planned);
            prop_assert_eq!(world.plan(&topology).bytes(), planned.bytes());
            // A server that stays keeps its disk: the same image, from the same kind of disk.
            for name in planned.paths(Kind::Server) {
                if let Some(before) = before.as_ref().filter(|before| before.topology.resources.contains_key(name)) {
                    prop_assert_eq!(before.value(name, "image"), planned.value(name, "image"));
                    prop_assert_eq!(&before.choices.images[name].image, &planned.choices.images[name].image);
                }
            }
            before = Some(planned);
        }
    }
}
