//! Checks a request and translates between its names and the search's indices.

use std::collections::HashMap;

use super::{
    Error, Flavor, Machine, Quota, Request, Size,
    search::{Found, Load, Packer},
};
use crate::groups::{Fault, Groups, MOST_APART};

pub struct Items<'a> {
    request: &'a Request,
    /// In order of price, and then of size.
    flavors: Vec<&'a Flavor>,
    /// The same flavors, as the search takes them.
    pub offers: Vec<(Size, f64)>,
    /// One for each group of components that share a machine by rule.
    pub loads: Vec<Load>,
}

impl<'a> Items<'a> {
    pub fn new(request: &'a Request) -> Result<Self, Error> {
        let index = validate(request)?;
        let name = |component: usize| request.components[component].name.clone();
        let groups = Groups::new(&index, &request.together, &request.apart).map_err(|fault| match fault {
            Fault::Unknown(name) => Error::Invalid(format!("a placement rule names the unknown component `{name}`")),
            Fault::TooManyApart => Error::Invalid(format!("a rule keeps more than {MOST_APART} components apart")),
            Fault::Contradiction(a, b) => Error::Conflict(name(a), name(b), "they are also kept apart".into()),
        })?;
        let mut flavors: Vec<&Flavor> = request.flavors.iter().collect();
        flavors.sort_by(|a, b| {
            let by_size = a.size.cores.total_cmp(&b.size.cores).then(a.size.ram_mib.cmp(&b.size.ram_mib));
            a.price
                .total_cmp(&b.price)
                .then(by_size)
                .then(a.size.disk_gib.cmp(&b.size.disk_gib))
                .then(a.name.cmp(&b.name))
        });
        let offers = flavors.iter().map(|flavor| (flavor.size, flavor.price)).collect();
        let mut items = Self { request, flavors, offers, loads: Vec::new() };
        items.loads = groups.all().map(|members| items.load(members, &groups)).collect::<Result<_, _>>()?;
        Ok(items)
    }

    fn load(&self, members: &[usize], groups: &Groups) -> Result<Load, Error> {
        let components = || members.iter().map(|&member| &self.request.components[member]);
        let mut classed = components().filter_map(|component| Some((&component.name, component.class.as_ref()?)));
        let first = classed.next();
        if let Some((name, class)) = first
            && let Some((other, differs)) = classed.find(|(_, other)| *other != class)
        {
            return Err(Error::Conflict(
                name.clone(),
                other.clone(),
                format!("one needs {class} and the other {differs}"),
            ));
        }
        let size = components().fold(Size::default(), |sum, component| sum.plus(component.size));
        let allows = |name: &String| components().all(|c| c.allowed.as_ref().is_none_or(|names| names.contains(name)));
        let allowed: Vec<usize> =
            (0..self.flavors.len()).filter(|&flavor| allows(&self.flavors[flavor].name)).collect();
        let flavors: Vec<usize> = allowed.iter().copied().filter(|&flavor| self.offers[flavor].0.holds(size)).collect();
        if flavors.is_empty() {
            let components = components().map(|component| component.name.clone()).collect();
            return Err(Error::NoFlavor { components, requirement: self.unmet(size, &allowed) });
        }
        Ok(Load {
            components: members.to_vec(),
            rivals: groups.rivals(members[0]).to_vec(),
            size,
            class: first.map(|(_, class)| class.clone()),
            flavors,
            existing: None,
        })
    }

    /// Says why none of the allowed flavors holds `size`.
    fn unmet(&self, size: Size, allowed: &[usize]) -> String {
        if allowed.is_empty() {
            return if self.flavors.is_empty() { "there are no flavors" } else { "every flavor is ruled out" }.into();
        }
        for (axis, unit) in ["cores", "MiB of memory", "GiB of disk"].into_iter().enumerate() {
            let most = allowed.iter().map(|&flavor| self.offers[flavor].0.amounts()[axis]).fold(0.0, f64::max);
            let needed = size.amounts()[axis];
            if needed > most {
                return format!("it needs {needed} {unit}, and the most that a flavor open to it has is {most}");
            }
        }
        let Size { cores, ram_mib, disk_gib } = size;
        format!("none has {cores} cores, {ram_mib} MiB of memory and {disk_gib} GiB of disk at once")
    }

    /// The existing machines with what can stay on them, and the loads that need a place.
    pub fn keep(&self, packer: &Packer) -> (Vec<Load>, Vec<Load>) {
        let mut loose = self.loads.clone();
        let mut kept = Vec::new();
        for (index, existing) in self.request.existing.iter().enumerate() {
            let Some(flavor) = self.flavors.iter().position(|flavor| flavor.name == existing.flavor) else { continue };
            let mut machine = Load {
                components: Vec::new(),
                rivals: Vec::new(),
                size: Size::default(),
                class: None,
                flavors: vec![flavor],
                existing: Some(index),
            };
            loose.retain(|load| {
                let was_here = |&member: &usize| existing.components.contains(&self.request.components[member].name);
                let merged = load.components.iter().any(was_here).then(|| packer.merged(&machine, load)).flatten();
                merged.map(|merged| machine = merged).is_none()
            });
            if !machine.components.is_empty() {
                kept.push(machine);
            }
        }
        (kept, loose)
    }

    /// The least total of `measure` over the machines of any packing found within `quota`.
    pub fn least(&self, measure: fn(Size) -> f64, quota: Quota) -> Option<f64> {
        let mut order: Vec<usize> = (0..self.offers.len()).collect();
        order.sort_by(|&a, &b| measure(self.offers[a].0).total_cmp(&measure(self.offers[b].0)));
        let flavors: Vec<_> = order.iter().map(|&old| (self.offers[old].0, measure(self.offers[old].0))).collect();
        let renumbered = |load: &Load| Load {
            flavors: (0..order.len()).filter(|&new| load.flavors.contains(&order[new])).collect(),
            ..load.clone()
        };
        let loads: Vec<Load> = self.loads.iter().map(renumbered).collect();
        Packer { flavors: &flavors, quota }.solve(&[], &loads).0.map(|found| found.cost)
    }

    pub fn machines(&self, mut found: Found) -> Vec<Machine> {
        found.machines.iter_mut().for_each(|(_, load)| load.components.sort_unstable());
        found.machines.sort_by_key(|(_, load)| (load.existing.unwrap_or(usize::MAX), load.components[0]));
        let machine = |(flavor, load): (usize, Load)| Machine {
            flavor: self.flavors[flavor].name.clone(),
            components: load.components.iter().map(|&member| self.request.components[member].name.clone()).collect(),
            used: load.size,
            class: load.class,
            existing: load.existing.map(|index| self.request.existing[index].name.clone()),
        };
        found.machines.into_iter().map(machine).collect()
    }
}

/// Gives each component's index by name.
fn validate(request: &Request) -> Result<HashMap<&str, usize>, Error> {
    let amount = |value: f64, what: String| {
        let fault = || Error::Invalid(format!("{what} must be zero or more, not {value}"));
        (value >= 0.0 && value.is_finite()).then_some(()).ok_or_else(fault)
    };
    amount(request.budget.unwrap_or(0.0), "the budget".into())?;
    let mut flavors = std::collections::HashSet::new();
    for Flavor { name, size, price } in &request.flavors {
        amount(*price, format!("the price of flavor `{name}`"))?;
        amount(size.cores, format!("the cores of flavor `{name}`"))?;
        if !flavors.insert(name) {
            return Err(Error::Invalid(format!("two flavors are named `{name}`")));
        }
    }
    let mut index = HashMap::new();
    for (position, component) in request.components.iter().enumerate() {
        let name = &component.name;
        amount(component.size.cores, format!("the cores of `{name}`"))?;
        if let Some(unknown) = component.allowed.iter().flatten().find(|flavor| !flavors.contains(flavor)) {
            return Err(Error::Invalid(format!("`{name}` names the unknown flavor `{unknown}`")));
        }
        if index.insert(name.as_str(), position).is_some() {
            return Err(Error::Invalid(format!("two components are named `{name}`")));
        }
    }
    Ok(index)
}
