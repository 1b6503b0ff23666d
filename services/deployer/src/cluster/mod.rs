//! What Swarm and Kubernetes share: who manages, which address a node uses, and who is a member.

mod containers;
mod control_plane;
mod kubeadm;
pub mod kubernetes;
mod mtu;
mod ports;
pub mod stack;
pub mod swarm;

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Context;
use ipnet::IpNet;
use service::Core;
use shared_models::internal::DrainRequest;
use shared_models::{DeployParameter, DeploymentKind, ProvisionId};
use topology::software::MANAGER_ROLES;

use crate::digest;
use crate::run::{OnFailure, Run, Step, all};
use crate::ssh::Program;

/// A machine as a member of a cluster.
struct Node<'a> {
    machine: &'a DeployParameter,
    /// The address that it tells the others.
    address: IpAddr,
    manager: bool,
    /// An earlier deployment made it join.
    known: bool,
}

/// The limit on one step of setting up a cluster.
fn timeout(run: &Run<'_>) -> Duration {
    run.task.timeout(600)
}

/// Runs one of the cluster scripts as a recorded step.
async fn execute(run: &Run<'_>, machine: &DeployParameter, step: &str, program: Program) -> anyhow::Result<()> {
    run.execute(machine, Step::repeatable(step, program, timeout(run))).await
}

/// A script's spelling of a boolean.
fn flag(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

/// Every machine as a node, managers first. Those with a manager's role manage; without any, the one that already
/// does, or else the first that can be reached directly.
async fn nodes<'a>(run: &'a Run<'_>, kind: DeploymentKind, advertise: Option<&str>) -> anyhow::Result<Vec<Node<'a>>> {
    let members = members(&run.job.core, run.provision_id(), kind).await?;
    let mut nodes = Vec::new();
    let mut was_manager = Vec::new();
    for machine in run.fleet.machines() {
        let member = members.iter().find(|(id, _)| *id == machine.machine_id);
        let manager = machine.role.as_deref().is_some_and(|role| MANAGER_ROLES.contains(&role));
        was_manager.extend(member.filter(|(_, manager)| *manager).map(|(id, _)| id));
        nodes.push(Node {
            machine,
            address: address(run, machine, advertise).await?,
            manager,
            known: member.is_some(),
        });
    }
    nodes.sort_by_key(|node| {
        (!was_manager.contains(&&node.machine.machine_id), !node.manager, node.machine.jump_host.is_some())
    });
    nodes.first_mut().context("the provision has no machines")?.manager = true;
    Ok(nodes)
}

fn check_advertise(advertise: Option<&str>) -> Result<(), String> {
    match advertise {
        None | Some("fixed" | "floating") => Ok(()),
        Some(range) => check_range("advertise", Some(range)).map_err(|error| error + ", or be fixed or floating"),
    }
}

fn check_range(setting: &str, range: Option<&str>) -> Result<(), String> {
    match range {
        Some(range) if range.parse::<IpNet>().is_err() => Err(format!("{setting} must be a range such as 10.8.0.0/16")),
        _ => Ok(()),
    }
}

async fn address(run: &Run<'_>, machine: &DeployParameter, advertise: Option<&str>) -> anyhow::Result<IpAddr> {
    let parse = |address: &str| address.parse::<IpAddr>().ok();
    let range = advertise.and_then(|range| range.parse::<IpNet>().ok());
    let stated = match advertise {
        Some("floating") => Vec::from_iter(&machine.floating_address),
        _ => Vec::from_iter(machine.fixed_addresses.iter().chain(&machine.address)),
    };
    let fits = |address: &IpAddr| range.is_none_or(|range| range.contains(address));
    let mut found = stated.into_iter().filter_map(|address| parse(address)).filter(fits).min_by_key(IpAddr::is_ipv6);
    if found.is_none() && advertise != Some("floating") {
        // A registered machine may be known by a name, or have an address that Runnel was not told of.
        found = run.query(machine, &Program::new("hostname -I")).await?.split_whitespace().filter_map(parse).find(fits);
    }
    found.with_context(|| format!("{} has no address to advertise ({})", machine.name, advertise.unwrap_or("fixed")))
}

/// `name` as a DNS label, which differs for different names.
fn label(name: &str) -> String {
    let plain = name.to_ascii_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    if plain == name && name.len() <= 50 && name.trim_matches('-') == name {
        return plain;
    }
    format!("{}-{}", &plain[..plain.len().min(43)], &digest(&name)[..6]).trim_start_matches('-').to_owned()
}

async fn members(core: &Core, provision: ProvisionId, kind: DeploymentKind) -> sqlx::Result<Vec<(String, bool)>> {
    let query = "SELECT machine_id, manager FROM cluster_members WHERE provision_id = $1 AND kind = $2";
    sqlx::query_as(query).bind(provision).bind(kind).fetch_all(&core.db).await
}

/// Those of `machines` that manage the provision's cluster of this kind.
pub async fn managers<'a>(
    core: &Core,
    provision: ProvisionId,
    kind: DeploymentKind,
    machines: &'a [DeployParameter],
) -> sqlx::Result<Vec<&'a DeployParameter>> {
    let members = members(core, provision, kind).await?;
    Ok(machines.iter().filter(|machine| members.contains(&(machine.machine_id.clone(), true))).collect())
}

async fn enrol(run: &Run<'_>, kind: DeploymentKind, node: &Node<'_>) -> anyhow::Result<()> {
    let mut tx = run.job.begin().await?;
    let insert = "INSERT INTO cluster_members (provision_id, kind, machine_id, manager) VALUES ($1, $2, $3, $4)
                  ON CONFLICT (provision_id, kind, machine_id) DO UPDATE SET manager = $4";
    let insert = sqlx::query(insert).bind(run.provision_id()).bind(kind).bind(&node.machine.machine_id);
    insert.bind(node.manager).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

/// Whether members leave a cluster that stays. In a destroy there is nowhere to move their work to.
pub async fn needs_drain(core: &Core, provision: ProvisionId, request: &DrainRequest) -> sqlx::Result<bool> {
    Ok(request.next_plan_id.is_some() && !members_among(&core.db, provision, &request.machine_ids).await?.is_empty())
}

/// Those of these machines that belong to a cluster, by id.
pub async fn members_among(
    db: impl sqlx::PgExecutor<'_>,
    provision: ProvisionId,
    machine_ids: &[String],
) -> sqlx::Result<Vec<String>> {
    let query = "SELECT machine_id FROM cluster_members WHERE provision_id = $1 AND machine_id = ANY($2)";
    sqlx::query_scalar(query).bind(provision).bind(machine_ids).fetch_all(db).await
}

/// Moves the work off the machines that are leaving, and takes them out of their clusters.
pub async fn drain(run: &Run<'_>, request: &DrainRequest) -> anyhow::Result<()> {
    if request.next_plan_id.is_none() {
        return Ok(());
    }
    let is_leaving = |machine: &&DeployParameter| request.machine_ids.contains(&machine.machine_id);
    for kind in [DeploymentKind::Swarm, DeploymentKind::Kubernetes] {
        let members = members(&run.job.core, run.provision_id(), kind).await?;
        let is_member = |machine: &&DeployParameter| members.iter().any(|(id, _)| *id == machine.machine_id);
        let leaving = Vec::from_iter(run.fleet.machines().iter().filter(is_leaving).filter(is_member));
        if leaving.is_empty() {
            continue;
        }
        // If the machine stays after all, because the drain fails or is cancelled, the next apply has it join again.
        let mut tx = run.job.begin().await?;
        let unserve =
            "UPDATE deployments SET machine_ids = ARRAY(SELECT unnest(machine_ids) EXCEPT SELECT unnest($3::text[]))
                       WHERE provision_id = $1 AND kind IN ($2, 'lifecycle')";
        sqlx::query(unserve).bind(run.provision_id()).bind(kind).bind(&request.machine_ids).execute(&mut *tx).await?;
        tx.commit().await?;

        let mut managers = managers(&run.job.core, run.provision_id(), kind, run.fleet.machines()).await?;
        managers.retain(|manager| !is_leaving(manager));
        if managers.is_empty() {
            run.warn("the cluster's last manager is leaving, so the cluster will be formed anew").await?;
        }
        for manager in managers {
            if !run.reach_or_warn(manager, "drain the nodes that leave").await? {
                continue;
            }
            let drained = match kind {
                DeploymentKind::Swarm => swarm::drain(run, manager, &leaving, OnFailure::of(request)).await,
                _ => kubernetes::drain(run, manager, &leaving, OnFailure::of(request)).await,
            };
            let names = Vec::from_iter(leaving.iter().map(|machine| machine.name.as_str())).join(", ");
            drained.with_context(|| format!("cannot take {names} out of the cluster"))?;
            break;
        }
    }
    Ok(())
}

/// Runs the same step on every node.
async fn on_each(run: &Run<'_>, nodes: &[Node<'_>], step: &str, program: &Program) -> anyhow::Result<()> {
    all(nodes.iter().map(|node| execute(run, node.machine, step, program.clone()))).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_valid_and_distinct() {
        assert_eq!(label("web-0"), "web-0");
        let labels = ["web_0", "Web-0", "web/0", "-", "é", &"x".repeat(90)].map(label);
        assert_eq!(std::collections::BTreeSet::from(labels.clone()).len(), labels.len());
        for label in labels {
            assert!(label.len() <= 50 && label.trim_matches('-') == label && label.is_ascii(), "{label}");
        }
    }
}
