//! Packs components onto the cheapest set of flavors.

mod items;
mod model;
mod search;

pub use model::{Component, Error, Existing, Flavor, Machine, Packing, Quota, Request, Size};

use self::{
    items::Items,
    search::{Found, Load, Packer},
};
use crate::groups::Groups;

/// Finds the cheapest machines for the components; of equally cheap packings, the one with the fewest machines.
///
/// Existing machines keep their flavors and components, and new components may use their spare room. They are given
/// up only if no packing that keeps them meets the limit, the quota and the budget.
pub fn pack(request: &Request) -> Result<Packing, Error> {
    let items = Items::new(request)?;
    let instances = request.quota.instances.into_iter().chain(request.max_machines).min();
    let packer = Packer { flavors: &items.offers, quota: Quota { instances, ..request.quota } };
    let affordable = |found: &Found| request.budget.is_none_or(|budget| found.cost <= budget + 1e-9);
    let (kept, loose) = items.keep(&packer);
    let mut outcome = packer.solve(&kept, &loose);
    let keeps = !kept.is_empty() && outcome.0.as_ref().is_some_and(affordable);
    if !kept.is_empty() && !keeps {
        outcome = packer.solve(&[], &items.loads);
    }
    let (found, optimal) = outcome;
    let found = found.ok_or_else(|| broken_limit(request, &items))?;
    let cost = (found.cost * 1e12).round() / 1e12;
    if let Some(budget) = request.budget.filter(|_| !affordable(&found)) {
        return Err(Error::Budget { budget, cheapest: cost });
    }
    let lower_bound = if optimal && !keeps { cost } else { packer.lower_bound(&items.loads).min(cost) };
    Ok(Packing { cost, lower_bound, optimal, machines: items.machines(found) })
}

/// Finds which limit cannot be met, by packing for the least of each limited thing in turn.
fn broken_limit(request: &Request, items: &Items) -> Error {
    let least = |measure: fn(Size) -> f64, quota: Quota| items.least(measure, quota);
    let (none, quota) = (Quota::default(), request.quota);
    let machines = least(|_| 1.0, none).unwrap_or(0.0);
    if let Some(limit) = request.max_machines.filter(|&limit| machines > limit as f64) {
        return Error::MachineLimit { limit, needed: machines as usize };
    }
    // Each quota is tried under those before it, so that quotas which fail only together are named too.
    let instances = Quota { instances: quota.instances.into_iter().chain(request.max_machines).min(), ..none };
    let with_cores = Quota { cores: quota.cores, ..instances };
    let limits = [
        ("instances", quota.instances.map(|most| most as f64), Some(machines)),
        ("cores", quota.cores, least(|size| size.cores, instances)),
        ("MiB of memory", quota.ram_mib.map(|most| most as f64), least(|size| size.ram_mib as f64, with_cores)),
    ];
    let broken = limits.into_iter().find_map(|(resource, available, needed)| {
        let (available, needed) = (available?, needed?);
        (needed > available).then_some(Error::Quota { resource, available, needed })
    });
    broken.unwrap_or_else(|| Error::Invalid("no packing was found within the machine limit and the quota".into()))
}

/// Puts sizeless items on at most `limit` machines, each of a kind that all its items allow. Gives each machine's kind
/// and items.
pub(crate) fn colour(
    groups: &Groups,
    kinds: usize,
    limit: usize,
    allows: impl Fn(usize, usize) -> bool,
) -> Option<Vec<(usize, Vec<usize>)>> {
    let load = |members: &[usize]| Load {
        components: members.to_vec(),
        rivals: groups.rivals(members[0]).to_vec(),
        size: Size::default(),
        class: None,
        flavors: (0..kinds).filter(|&kind| members.iter().all(|&item| allows(item, kind))).collect(),
        existing: None,
    };
    let flavors = vec![(Size::default(), 1.0); kinds];
    let packer = Packer { flavors: &flavors, quota: Quota { instances: Some(limit), ..Quota::default() } };
    let found = packer.solve(&[], &groups.all().map(load).collect::<Vec<_>>()).0?;
    Some(found.machines.into_iter().map(|(kind, load)| (kind, load.components)).collect())
}
