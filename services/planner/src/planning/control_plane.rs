//! Gives the control plane of a Kubernetes cluster the size that kubeadm insists on.

use topology::software::{CONTROL_PLANE_CPUS, CONTROL_PLANE_RAM_MIB, ClusterKind, MANAGER_ROLES};
use topology::{Expr, Need, Path};

use super::draft::Draft;
use super::site::describe;

/// The server that the deployer will choose: the first with a manager's role, or else the first. One with a floating
/// address comes before one without.
fn server(draft: &Draft) -> Option<Path> {
    let topology = &draft.topology;
    let machines = topology.machines.iter().filter(|_| topology.software.cluster == Some(ClusterKind::Kubernetes));
    let (_, machine) = machines.min_by_key(|(name, machine)| {
        let is_manager = machine.role.as_deref().is_some_and(|role| MANAGER_ROLES.contains(&role));
        let is_hidden = topology.workload.computes.get(*name).is_some_and(|compute| compute.floating_ip == Some(false));
        (!is_manager, is_hidden)
    })?;
    Some(machine.server.clone())
}

/// Raises what is asked of the flavor of a server that is yet to be made, within the template's upper bounds.
pub fn raise_need(draft: &mut Draft) {
    let Some(path) = server(draft).filter(|path| !draft.previous.existing.contains(path)) else { return };
    let flavor = draft.topology.resources.get_mut(&path).and_then(|server| server.attributes.get_mut("flavor"));
    if let Some(Expr::Choice(choice)) = flavor
        && let Need::Flavor(need) = &mut choice.need
    {
        need.vcpus = need.vcpus.max(CONTROL_PLANE_CPUS.min(need.max_vcpus.unwrap_or(u32::MAX)));
        need.ram_mib = need.ram_mib.max(CONTROL_PLANE_RAM_MIB.min(need.max_ram_mib.unwrap_or(u64::MAX)));
    }
}

/// Warns of a control plane that is too small all the same.
pub fn check(draft: &mut Draft) {
    let Some(path) = server(draft) else { return };
    let Some(flavor) = draft.flavor_of(&path) else { return };
    if flavor.vcpus < CONTROL_PLANE_CPUS || flavor.ram_mib < CONTROL_PLANE_RAM_MIB {
        let message = format!(
            "`{path}` is the Kubernetes control plane, for which kubeadm needs {CONTROL_PLANE_CPUS} CPUs and \
             {CONTROL_PLANE_RAM_MIB} MiB, and has the flavor {}",
            describe(flavor)
        );
        draft.notes.warn(draft.origin(&path).as_ref(), message);
    }
}
