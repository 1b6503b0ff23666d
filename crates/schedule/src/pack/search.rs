//! The search for the cheapest packing: greedy starts, repacking of a few machines at a time, then branch and bound.

use super::{Quota, Size};

const EPSILON: f64 = 1e-9;
/// Steps, each about one look at a flavor, for the repacking and again for the search of the whole.
const STEPS: u64 = 20_000_000;
/// Branch and bound recurses once for each item, and has no hope with more than this.
const MOST_ITEMS: usize = 200;

/// What is on a machine, or a group of components that must go onto one together.
#[derive(Debug, Clone)]
pub struct Load {
    pub components: Vec<usize>,
    /// The components that may not join it.
    pub rivals: Vec<usize>,
    pub size: Size,
    pub class: Option<String>,
    /// The flavors that every component allows and that hold them all, in ascending order. Never empty.
    pub flavors: Vec<usize>,
    /// The index of the existing machine that this is.
    pub existing: Option<usize>,
}

/// Flavors are indices into `flavors`, which is in order of price.
pub struct Packer<'a> {
    pub flavors: &'a [(Size, f64)],
    pub quota: Quota,
}

/// Machines, each with its flavor.
#[derive(Debug, Clone)]
pub struct Found {
    pub machines: Vec<(usize, Load)>,
    pub cost: f64,
}

impl Size {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            cores: self.cores + other.cores,
            ram_mib: self.ram_mib.saturating_add(other.ram_mib),
            disk_gib: self.disk_gib.saturating_add(other.disk_gib),
        }
    }

    pub(super) fn holds(self, other: Self) -> bool {
        self.cores + EPSILON >= other.cores && self.ram_mib >= other.ram_mib && self.disk_gib >= other.disk_gib
    }

    pub(super) fn amounts(self) -> [f64; 3] {
        [self.cores, self.ram_mib as f64, self.disk_gib as f64]
    }
}

impl Packer<'_> {
    /// The flavors, cheapest first, on which two loads could share a machine.
    fn shared<'a>(&'a self, load: &'a Load, item: &'a Load) -> impl Iterator<Item = usize> + 'a {
        let agree = load.class.is_none() || item.class.is_none() || load.class == item.class;
        let friendly = agree && !item.rivals.iter().any(|rival| load.components.contains(rival));
        let size = load.size.plus(item.size);
        let candidates = if friendly { &load.flavors[..] } else { &[] }.iter().copied();
        candidates
            .filter(move |flavor| self.flavors[*flavor].0.holds(size) && item.flavors.binary_search(flavor).is_ok())
    }

    pub fn merged(&self, load: &Load, item: &Load) -> Option<Load> {
        let flavors: Vec<usize> = self.shared(load, item).collect();
        (!flavors.is_empty()).then(|| Load {
            components: [&load.components[..], &item.components].concat(),
            rivals: Vec::new(),
            size: load.size.plus(item.size),
            class: load.class.clone().or_else(|| item.class.clone()),
            flavors,
            existing: load.existing,
        })
    }

    fn price(&self, load: &Load) -> f64 {
        self.flavors[load.flavors[0]].1
    }

    /// For cores, memory and disk: the least that an item's share of a machine can cost.
    fn shares(&self, item: &Load) -> [f64; 3] {
        [0, 1, 2].map(|axis| {
            let share = |&flavor: &usize| {
                let (size, price) = self.flavors[flavor];
                price * item.size.amounts()[axis] / size.amounts()[axis].max(EPSILON)
            };
            item.flavors.iter().map(share).fold(f64::INFINITY, f64::min)
        })
    }

    /// No packing of the items costs less.
    pub fn lower_bound(&self, items: &[Load]) -> f64 {
        let shares: Vec<[f64; 3]> = items.iter().map(|item| self.shares(item)).collect();
        let by_size = [0, 1, 2].map(|axis| shares.iter().map(|share| share[axis]).sum());
        items.iter().map(|item| self.price(item)).chain(by_size).fold(0.0, f64::max)
    }

    /// The cheapest way found to add the items to the kept machines within the quota, and whether that is proved.
    pub fn solve(&self, kept: &[Load], items: &[Load]) -> (Option<Found>, bool) {
        let mut items: Vec<&Load> = items.iter().collect();
        let bulk = |item: &Load| self.shares(item).iter().sum::<f64>();
        items.sort_by(|a, b| bulk(b).total_cmp(&bulk(a)).then(a.flavors.len().cmp(&b.flavors.len())));
        let mut search = Search { packer: self, best: None, steps: STEPS, floor: 0.0 };
        for target in (0..self.flavors.len()).step_by(self.flavors.len().div_ceil(24).max(1)).chain([usize::MAX]) {
            search.choose_flavors(&self.first_fit(kept, &items, target), &mut Vec::new());
        }
        if let Some(found) = search.best.take() {
            search.best = Some(self.repack(found, kept, &items));
        }
        let everything: Vec<Load> = kept.iter().chain(items.iter().copied()).cloned().collect();
        (search.steps, search.floor) = (STEPS, self.lower_bound(&everything));
        if items.len() > MOST_ITEMS {
            return (search.best, false);
        }
        search.place(&mut kept.to_vec(), &items);
        (search.best, search.steps > 0)
    }

    /// Fills machines up to the price of flavor `target`, and beyond that where it costs nothing more.
    fn first_fit(&self, kept: &[Load], items: &[&Load], target: usize) -> Vec<Load> {
        let mut loads = kept.to_vec();
        for item in items {
            let fits = |load: &Load| self.shared(load, item).next().is_some_and(|f| f <= target.max(load.flavors[0]));
            let joined = loads.iter().position(fits).and_then(|at| Some((at, self.merged(&loads[at], item)?)));
            match joined {
                Some((at, load)) => loads[at] = load,
                None => loads.push((*item).clone()),
            }
        }
        loads
    }

    /// Packs the contents of two or three machines afresh, for as long as that saves something.
    fn repack(&self, mut found: Found, kept: &[Load], items: &[&Load]) -> Found {
        let mut steps = STEPS;
        let mut turn = 0;
        let mut fruitless = 0;
        while steps > 0 && found.machines.len() > 3 && fruitless < 2 * found.machines.len().pow(2) {
            let count = found.machines.len();
            let (first, gap) = (turn % count, 1 + turn / count % count);
            let picked = [first, (first + gap) % count, (first + gap + turn / 7 % count) % count];
            (turn, fruitless) = (turn + 1, fruitless + 1);
            let part = || found.machines.iter().enumerate().filter(|(at, _)| picked.contains(at)).map(|(_, m)| m);
            let mut loads: Vec<Load> =
                kept.iter().filter(|k| part().any(|(_, load)| load.existing == k.existing)).cloned().collect();
            let inside = |item: &&Load| part().any(|(_, load)| load.components.contains(&item.components[0]));
            let loose: Vec<&Load> = items.iter().copied().filter(inside).take(MOST_ITEMS).collect();
            let before = Found { machines: Vec::new(), cost: part().map(|&(flavor, _)| self.flavors[flavor].1).sum() };
            let free = Packer { flavors: self.flavors, quota: Quota::default() };
            let allowance = if loose.len() < MOST_ITEMS { 50_000 } else { 0 };
            let mut search = Search { packer: &free, best: Some(before), steps: allowance, floor: 0.0 };
            search.place(&mut loads, &loose);
            steps = steps.saturating_sub(allowance - search.steps + 3 * (items.len() + count) as u64 + 1);
            let Some(better) = search.best.filter(|best| !best.machines.is_empty()) else { continue };
            let others = found.machines.iter().enumerate().filter(|(at, _)| !picked.contains(at));
            let machines: Vec<_> = others.map(|(_, machine)| machine.clone()).chain(better.machines).collect();
            let chosen: Vec<usize> = machines.iter().map(|machine| machine.0).collect();
            if self.within_quota(&chosen) {
                (found, fruitless) = (Found { cost: self.cost(&chosen), machines }, 0);
            }
        }
        found
    }

    fn cost(&self, chosen: &[usize]) -> f64 {
        chosen.iter().fold(0.0, |sum, &flavor| sum + self.flavors[flavor].1)
    }

    fn within_quota(&self, chosen: &[usize]) -> bool {
        self.admits(chosen.len(), chosen.iter().fold(Size::default(), |sum, &flavor| sum.plus(self.flavors[flavor].0)))
    }

    fn admits(&self, instances: usize, size: Size) -> bool {
        self.quota.instances.is_none_or(|most| instances <= most)
            && self.quota.cores.is_none_or(|most| size.cores <= most + EPSILON)
            && self.quota.ram_mib.is_none_or(|most| size.ram_mib <= most)
    }
}

struct Search<'a> {
    packer: &'a Packer<'a>,
    best: Option<Found>,
    steps: u64,
    /// A lower bound: no cost is counted as less.
    floor: f64,
}

impl Search<'_> {
    /// Cheaper wins, and at the same cost, fewer machines.
    fn could_improve(&self, cost: f64, machines: usize) -> bool {
        let cost = cost.max(self.floor);
        self.best.as_ref().is_none_or(|best| {
            cost < best.cost - EPSILON || cost < best.cost + EPSILON && machines < best.machines.len()
        })
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_sub(steps as u64);
        self.steps > 0
    }

    /// Tries the first item on every machine and on a new one. A machine's price only rises as it fills.
    fn place(&mut self, loads: &mut Vec<Load>, items: &[&Load]) {
        let packer = self.packer;
        let cost = loads.iter().map(|load| packer.price(load)).sum();
        let size = loads.iter().chain(items.iter().copied()).fold(Size::default(), |sum, load| sum.plus(load.size));
        if !self.could_improve(cost, loads.len()) || !packer.admits(loads.len(), size) {
            return;
        }
        let Some((item, rest)) = items.split_first() else { return self.choose_flavors(loads, &mut Vec::new()) };
        for at in 0..loads.len() {
            if !self.spend(10 + loads[at].flavors.len()) {
                return;
            }
            if let Some(merged) = packer.merged(&loads[at], item) {
                let before = std::mem::replace(&mut loads[at], merged);
                self.place(loads, rest);
                loads[at] = before;
            }
        }
        loads.push((*item).clone());
        self.place(loads, rest);
        loads.pop();
    }

    /// Gives each load a flavor. That is its cheapest, unless only a dearer and smaller one stays within the quota.
    fn choose_flavors(&mut self, loads: &[Load], chosen: &mut Vec<usize>) {
        let packer = self.packer;
        let rest = &loads[chosen.len()..];
        let cheapest: Vec<usize> = chosen.iter().copied().chain(rest.iter().map(|load| load.flavors[0])).collect();
        let cost = packer.cost(&cheapest);
        if !self.could_improve(cost, loads.len()) {
            return;
        }
        if packer.within_quota(&cheapest) {
            self.best = Some(Found { machines: cheapest.into_iter().zip(loads.iter().cloned()).collect(), cost });
            return;
        }
        let smallest = |load: &Load| {
            let sizes = || load.flavors.iter().map(|&flavor| packer.flavors[flavor].0);
            let cores = sizes().map(|size| size.cores).fold(f64::INFINITY, f64::min);
            Size { cores, ram_mib: sizes().map(|size| size.ram_mib).min().unwrap_or(0), disk_gib: 0 }
        };
        let least = chosen.iter().map(|&flavor| packer.flavors[flavor].0).chain(rest.iter().map(smallest));
        let possible = packer.admits(loads.len(), least.fold(Size::default(), Size::plus));
        if self.spend(loads.len() * packer.flavors.len()) && possible && loads.len() <= MOST_ITEMS {
            for &flavor in rest.first().map_or(&[][..], |load| &load.flavors) {
                chosen.push(flavor);
                self.choose_flavors(loads, chosen);
                chosen.pop();
            }
        }
    }
}
