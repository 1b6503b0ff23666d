//! The size of a Kubernetes control plane.

use topology::software::ClusterKind;

use super::*;

#[test]
fn a_new_control_plane_is_large_enough_and_an_existing_one_is_not_resized() {
    let plain = computes(&[("a", size(1, 1, 0), "debian"), ("b", size(1, 1, 0), "debian")]);
    let mut cluster = plain.clone();
    cluster.software.cluster = Some(ClusterKind::Kubernetes);
    cluster.machines.get_mut("b").unwrap().role = Some("control-plane".into());
    let outcome = |planned: Planned| {
        let warns = planned.summary.diagnostics.iter().any(|it| it.message.contains("kubeadm needs 2 CPUs"));
        (planned.value("a", "flavor"), planned.value("b", "flavor"), warns)
    };

    let mut world = World::new();
    for _twice in 0..2 {
        assert_eq!(outcome(world.apply(&cluster)), (json!("m1.small"), json!("m1.medium"), false));
    }
    let mut world = World::new();
    world.apply(&plain);
    assert_eq!(outcome(world.plan(&cluster)), (json!("m1.small"), json!("m1.small"), true));
}
