//! What bounds a plan: a deadline, a budget, a number of machines, and the project's quota.

use shared_models::{Cost, Flavor, PlanRequest, ScheduleResponse};
use topology::Kind;
use topology::workload::Workload;

use super::choices::Item;
use super::draft::{Draft, Notes};
use super::site::{count, rounded};

/// The request's limits, or else the template's.
pub struct Limits {
    pub deadline: Option<f64>,
    pub budget: Option<f64>,
    pub max_machines: Option<usize>,
    pub seed: Option<u64>,
}

impl Limits {
    pub fn of(request: &PlanRequest, workload: &Workload) -> Self {
        Self {
            deadline: request.deadline_seconds.or(workload.deadline_seconds),
            budget: request.budget.or(workload.budget),
            max_machines: request.max_machines.or(workload.max_machines).map(|machines| machines as usize),
            seed: request.seed,
        }
    }

    /// Warns of each limit of the template's that the request replaces, since a parameter may have been meant to set it.
    pub fn warn_of_overrides(&self, workload: &Workload, notes: &mut Notes) {
        let machines = (self.max_machines.map(|machines| machines as f64), workload.max_machines.map(f64::from));
        for (name, unit, limits) in [
            ("deadline", " s", (self.deadline, workload.deadline_seconds)),
            ("budget", "", (self.budget, workload.budget)),
            ("limit on machines", "", machines),
        ] {
            if let (Some(asked), Some(own)) = limits
                && asked != own
            {
                notes.warn(
                    None,
                    format!("the {name} is {asked}{unit} as asked for, and not the template's {own}{unit}"),
                );
            }
        }
    }

    /// Reports a finished plan that has too many machines or costs too much.
    pub fn check(&self, draft: &mut Draft, cost: &Cost, schedule: Option<&ScheduleResponse>) {
        let machines = draft.managed(Kind::Server).len();
        if let Some(limit) = self.max_machines.filter(|limit| machines > *limit) {
            draft.notes.error(
                None,
                format!("the limit of {} cannot be met: the plan needs {machines}", count(limit, "machine")),
            );
        }
        let (spent, period) = schedule.map_or((cost.per_hour, "an hour"), |schedule| (rounded(schedule.cost), "a run"));
        if let Some(budget) = self.budget.filter(|budget| spent > *budget) {
            let unit = &cost.unit;
            draft.notes.error(None, format!("the budget of {budget} {unit} cannot be met: {period} costs {spent}"));
        }
    }
}

/// What is left for further machines, beside those that a draft has so far. Absent is unlimited.
pub struct Room {
    pub machines: Option<usize>,
    /// For one billing interval.
    pub budget: Option<f64>,
    pub instances: Option<usize>,
    pub cores: Option<u64>,
    pub ram_mib: Option<u64>,
}

impl Room {
    pub fn left(draft: &Draft, limits: &Limits) -> Self {
        let (site, servers) = (draft.sites.home, draft.managed(Kind::Server));
        let prices = servers.iter().filter_map(|path| draft.site_of(path).price(draft.flavor_of(path)?));
        let spent: f64 = prices.sum();
        let [instances, cores, ram_mib] =
            quotas(draft).map(|quota| Some(quota.available?.saturating_sub(quota.needed)));
        Self {
            machines: limits.max_machines.map(|limit| limit.saturating_sub(servers.len())),
            budget: limits.budget.map(|hourly| rounded(hourly / site.hourly(1.0) - spent).max(0.0)),
            instances: instances.map(|instances| instances as usize),
            cores,
            ram_mib,
        }
    }

    /// How much of these machines the quota has room for: 1 or more if they all fit.
    pub fn share_that_fits(&self, flavors: &[Flavor]) -> f64 {
        let available = [self.instances.map(|instances| instances as u64), self.cores, self.ram_mib];
        let pairs = available.into_iter().zip(totals(flavors.iter()));
        pairs.filter_map(|(available, needed)| Some(available? as f64 / needed as f64)).fold(1.0, f64::min)
    }
}

/// One compute quota of the plan's own cloud.
struct Quota {
    what: &'static str,
    needed: u64,
    /// What is free, with what the provision's existing servers hold.
    available: Option<u64>,
}

/// The first compute quota that the plan exceeds. The preview checks every quota against the live cloud.
pub fn over_quota(draft: &Draft) -> Option<String> {
    quotas(draft).into_iter().find_map(|Quota { what, needed, available }| {
        let available = available.filter(|available| needed > *available)?;
        Some(format!("the plan needs {needed} {what}, and the quota of `{}` leaves {available}", draft.sites.home.name))
    })
}

fn quotas(draft: &Draft) -> [Quota; 3] {
    let home = draft.sites.home;
    let servers = draft.managed(Kind::Server);
    let here = servers.iter().filter(|path| draft.site_of(path).id == home.id);
    let needed = totals(here.filter_map(|path| draft.flavor_of(path)));
    let before = draft.previous.choices.usage.iter().filter(|(path, _)| draft.previous.existing.contains(*path));
    let held = totals(before.filter_map(|(_, usage)| match &usage.item {
        Item::Server(flavor) if draft.sites.of(usage.cloud.as_deref()).id == home.id => Some(flavor),
        _ => None,
    }));
    let names = [("instances", "instances"), ("cores", "cores"), ("ramMib", "MiB of memory")];
    std::array::from_fn(|index| {
        let (key, what) = names[index];
        Quota {
            what,
            needed: needed[index],
            available: home.headroom(key).map(|free| free.saturating_add(held[index])),
        }
    })
}

/// Instances, cores and MiB of memory.
fn totals<'f>(flavors: impl Iterator<Item = &'f Flavor>) -> [u64; 3] {
    flavors.fold([0; 3], |[instances, cores, ram], flavor| {
        [instances + 1, cores + u64::from(flavor.vcpus), ram + flavor.ram_mib]
    })
}
