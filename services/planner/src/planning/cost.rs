//! What a plan costs, and how that compares with the plan before it.

use std::collections::BTreeMap;

use shared_models::{Cost, CostItem};
use topology::{Kind, Path};

use super::choices::{Item, Usage};
use super::draft::{Draft, Sites, plain_text};
use super::site::{listing, rounded};

/// Prices the servers, volumes and floating addresses, and remembers them for the next plan's difference.
pub fn cost(draft: &mut Draft, is_update: bool) -> Cost {
    let mut unpriced = Vec::new();
    for path in [Kind::Server, Kind::Volume, Kind::FloatingIp].map(|kind| draft.managed(kind)).concat() {
        let resource = &draft.topology.resources[&path];
        let item = match resource.kind {
            Kind::Server => draft.flavor_of(&path).cloned().map(Item::Server),
            Kind::Volume => {
                let size = resource.attributes.get("size").and_then(plain_text);
                size.and_then(|size| size.trim().parse().ok()).map(|gib| Item::Volume { gib })
            }
            _ => Some(Item::FloatingIp),
        };
        match item {
            Some(item) => drop(draft.choices.usage.insert(path, Usage { cloud: resource.cloud.clone(), item })),
            None => unpriced.push(path),
        }
    }
    let (items, uncovered) = price(draft.sites, &draft.choices.usage);
    unpriced.extend(uncovered);
    if !unpriced.is_empty() {
        let message = format!(
            "the cost leaves out what has no known size, or no price in {}: {}",
            draft.sites.home.unit(),
            listing(&unpriced)
        );
        draft.notes.warn(None, message);
    }
    let total = |items: &[CostItem]| items.iter().map(|item| item.per_hour).sum::<f64>();
    let before = is_update.then(|| total(&price(draft.sites, &draft.previous.choices.usage).0));
    let home = draft.sites.home;
    if home.price_list.is_none() {
        let message =
            "costs are in size units, which are not money: a core for an hour is 1; store a price list for real ones";
        draft.notes.explain(None, message);
    }
    Cost {
        per_hour: rounded(total(&items)),
        unit: home.unit().to_owned(),
        from_price_list: home.price_list.is_some(),
        difference_per_hour: before.map(|before| rounded(total(&items) - before)),
        items,
        unpriced,
    }
}

/// The items that have a price, and the paths of those that have none.
fn price(sites: Sites, usage: &BTreeMap<Path, Usage>) -> (Vec<CostItem>, Vec<Path>) {
    let (mut items, mut unpriced) = (Vec::new(), Vec::new());
    for (path, Usage { cloud, item }) in usage {
        let site = sites.of(cloud.as_deref());
        let (description, price) = match item {
            Item::Server(flavor) => (flavor.name.clone(), site.price(flavor)),
            Item::Volume { gib } => (format!("volume of {gib} GiB"), Some(site.rates().volume_gib * *gib as f64)),
            Item::FloatingIp => ("floating address".to_owned(), Some(site.rates().floating_ip)),
        };
        // Another cloud's prices may be in another currency.
        match price.filter(|_| site.unit() == sites.home.unit()) {
            Some(price) => {
                items.push(CostItem { path: path.clone(), description, per_hour: rounded(site.hourly(price)) })
            }
            None => unpriced.push(path.clone()),
        }
    }
    (items, unpriced)
}
