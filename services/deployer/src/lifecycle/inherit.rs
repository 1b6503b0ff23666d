//! The settings that the template's cluster is deployed with.

use shared_models::{KubernetesRun, LifecycleRun, PodNetwork, SwarmRun};
use topology::software::ClusterKind;

use crate::cluster::kubernetes;
use crate::task::Action;

/// `given`, with settings for a cluster of this kind and no other. Where it has none, the site's settings, such as
/// a mirror, are those of the last of the `earlier` deployments that had any.
pub fn settings(kind: Option<ClusterKind>, given: &LifecycleRun, earlier: Vec<Action>) -> Result<LifecycleRun, String> {
    let (mut swarm, mut pods) = (None, None);
    for action in earlier {
        match action {
            Action::Swarm(settings) => swarm = Some(SwarmRun { cluster_only: false, ..settings }),
            Action::Kubernetes(settings) => pods = Some(KubernetesRun { cluster_only: false, ..settings }),
            Action::Lifecycle(settings) => (swarm, pods) = (settings.swarm.or(swarm), settings.kubernetes.or(pods)),
            _ => {}
        }
    }
    let mut kept = LifecycleRun { force: given.force, ..Default::default() };
    match kind {
        Some(ClusterKind::Swarm) => {
            let swarm = kept.swarm.insert(given.swarm.clone().or(swarm).unwrap_or_default());
            (swarm.compose, swarm.files, swarm.variables, swarm.secret_variables) = Default::default();
            swarm.offline |= given.offline;
        }
        Some(ClusterKind::Kubernetes) => {
            let is_inherited = given.kubernetes.is_none() && pods.is_some();
            let pods = kept.kubernetes.insert(given.kubernetes.clone().or(pods).unwrap_or_default());
            pods.manifest = None;
            if given.offline && !pods.offline {
                // The default network is another when offline, and a running cluster must not change over unasked.
                if is_inherited && pods.pod_network_manifest.is_none() {
                    pods.pod_network.get_or_insert(PodNetwork::Flannel);
                }
                pods.offline = true;
                kubernetes::check(pods)?;
            }
        }
        None => {}
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offline(kind: ClusterKind, earlier: Vec<Action>) -> Result<LifecycleRun, String> {
        settings(Some(kind), &LifecycleRun { offline: true, ..Default::default() }, earlier)
    }

    #[test]
    fn going_offline_keeps_the_other_settings() {
        let swarm = SwarmRun { address_pool: Some("10.8.0.0/16".into()), ..Default::default() };
        let kept = offline(ClusterKind::Swarm, vec![Action::Swarm(swarm.clone())]).unwrap();
        assert_eq!((kept.swarm, kept.kubernetes), (Some(SwarmRun { offline: true, ..swarm }), None));

        let pods = KubernetesRun { pod_network: Some(PodNetwork::Routes), ..Default::default() };
        let kept = offline(ClusterKind::Kubernetes, vec![Action::Kubernetes(pods.clone())]).unwrap();
        assert_eq!((kept.swarm, kept.kubernetes), (None, Some(KubernetesRun { offline: true, ..pods })));
    }

    #[test]
    fn going_offline_never_swaps_a_running_pod_network() {
        let fresh = offline(ClusterKind::Kubernetes, Vec::new()).unwrap();
        assert_eq!(fresh.kubernetes, Some(KubernetesRun { offline: true, ..Default::default() }));
        let refusal = offline(ClusterKind::Kubernetes, vec![Action::Kubernetes(KubernetesRun::default())]).unwrap_err();
        assert!(refusal.contains("Flannel"), "{refusal}");
    }
}
