//! What a deployment reads of its provision, so that it can run again when that changes.

use serde_json::json;
use shared_models::internal::Declaration;
use shared_models::{KubernetesRun, SwarmRun};

use crate::ansible::inventory::identity;
use crate::ansible::{Project, Usage};
use crate::digest;
use crate::task::Action;

/// A digest of what `action` reads. A lifecycle's operations each have a digest of their own, so it is not of those.
pub fn inputs(action: &Action, provision: &Declaration) -> Option<String> {
    let software = &provision.software;
    let read = match action {
        Action::Playbook(playbook) => {
            let project = Project::read(playbook.folder.as_ref()?).ok()?;
            let usage = Usage::of(&project);
            let outputs = provision.outputs.iter().filter(|(name, _)| usage.may_read_output(name));
            json!([Vec::from_iter(provision.machines.iter().map(identity)), Vec::from_iter(outputs)])
        }
        // Each machine is told the others' host names and addresses.
        Action::Lifecycle(_) if !software["names"].is_null() => {
            let machines = Vec::from_iter(provision.machines.iter().map(identity));
            json!([software["containers"], software["cluster"], software["names"], machines])
        }
        Action::Lifecycle(_)
        | Action::Swarm(SwarmRun { compose: None, cluster_only: false, .. })
        | Action::Kubernetes(KubernetesRun { manifest: None, cluster_only: false, .. }) => {
            json!([software["containers"], software["cluster"]])
        }
        _ => return None,
    };
    Some(digest(&(&provision.salt, read)))
}
