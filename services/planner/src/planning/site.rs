//! One cloud as planning sees it: what it offers and what that costs.

use shared_models::{Catalog, CloudId, Flavor, Prices, Rates};

/// What costs are counted in where there is no price list.
pub const SIZE_UNITS: &str = "size units";

/// With no price list, an hour of one core is one unit.
const SIZE_RATES: Rates = Rates { core: 1.0, ram_gib: 0.25, disk_gib: 0.005, volume_gib: 0.02, floating_ip: 0.1 };
const SIZE_OF_GPU: f64 = 8.0;

/// A stored cloud, without its secrets.
#[derive(Debug, Clone)]
pub struct Site {
    pub id: CloudId,
    pub name: String,
    pub auth_url: String,
    /// Absent for an application credential or a token.
    pub username: Option<String>,
    pub catalog: Catalog,
    /// Absent where the owner has stored no price list.
    pub price_list: Option<Prices>,
}

impl Site {
    /// The flavor with this name or id.
    pub fn flavor(&self, reference: &str) -> Option<&Flavor> {
        let flavors = &self.catalog.flavors;
        flavors.iter().find(|flavor| flavor.id == reference).or_else(|| flavors.iter().find(|f| f.name == reference))
    }

    /// Whether the site settings rule the flavor out.
    pub fn excludes(&self, flavor: &Flavor) -> bool {
        self.catalog.site.excludes_flavor(&flavor.name)
    }

    /// The flavors that the planner may pick with their prices, cheapest first, and the smallest of equals first.
    pub fn offers(&self) -> Vec<(&Flavor, f64)> {
        let allowed = self.catalog.flavors.iter().filter(|flavor| !self.excludes(flavor));
        let mut offers: Vec<_> = allowed.filter_map(|flavor| Some((flavor, self.price(flavor)?))).collect();
        let gpus = |flavor: &Flavor| flavor.gpus.as_ref().map(|gpus| gpus.count);
        let size = |flavor: &Flavor| (gpus(flavor), flavor.vcpus, flavor.ram_mib, flavor.disk_gib, flavor.name.clone());
        offers.sort_by(|a, b| a.1.total_cmp(&b.1).then_with(|| size(a.0).cmp(&size(b.0))));
        offers
    }

    /// What one billing interval of the flavor costs; absent if the price list does not cover it.
    pub fn price(&self, flavor: &Flavor) -> Option<f64> {
        let stated = self.price_list.as_ref().and_then(|list| list.flavors.get(&flavor.name)?.price);
        let by_size = self.rates().of_machine(flavor.vcpus, flavor.ram_mib, flavor.disk_gib);
        let gpus = flavor.gpus.as_ref().filter(|_| self.price_list.is_none()).map_or(0, |gpus| gpus.count);
        stated.or(by_size.map(|price| price + SIZE_OF_GPU * f64::from(gpus)))
    }

    /// What a run time is divided by on this flavor.
    pub fn speed(&self, flavor: &Flavor) -> f64 {
        self.stated_speed(flavor).unwrap_or(f64::from(flavor.vcpus.max(1)))
    }

    /// The speed that the price list gives the flavor.
    pub fn stated_speed(&self, flavor: &Flavor) -> Option<f64> {
        self.price_list.as_ref()?.flavors.get(&flavor.name)?.speed
    }

    /// The price list's rates, or the default ones.
    pub fn rates(&self) -> Rates {
        self.price_list.as_ref().map_or(SIZE_RATES, |list| list.rates)
    }

    /// What prices here are counted in.
    pub fn unit(&self) -> &str {
        self.price_list.as_ref().map_or(SIZE_UNITS, |list| &list.currency)
    }

    /// The price of a billing interval as that of an hour.
    pub fn hourly(&self, price: f64) -> f64 {
        self.price_list.as_ref().map_or(price, |list| price * 3600.0 / list.billing_seconds)
    }

    /// How many more of something the project may have; absent if there is no known limit.
    pub fn headroom(&self, quota: &str) -> Option<u64> {
        let quota = self.catalog.quotas.get(quota)?;
        Some(quota.limit?.saturating_sub(quota.used))
    }
}

/// MiB as GiB.
pub fn gib(mib: u64) -> f64 {
    mib as f64 / 1024.0
}

/// A flavor's name and size, for messages.
pub fn describe(flavor: &Flavor) -> String {
    let pinned = if flavor.pinned { ", pinned" } else { "" };
    let gpus = flavor.gpus.as_ref().map(|gpus| format!(", {}", super::gpu::describe(gpus))).unwrap_or_default();
    let (name, cores, disk) = (&flavor.name, flavor.vcpus, flavor.disk_gib);
    format!("{name} ({cores} vCPU, {} GiB RAM, {disk} GiB disk{pinned}{gpus})", rounded(gib(flavor.ram_mib)))
}

/// A figure without the noise that adding floats leaves.
pub fn rounded(figure: f64) -> f64 {
    // Adding zero turns a negative zero into a plain one.
    (figure * 1e9).round() / 1e9 + 0.0
}

/// The end of a message about an unknown name: the nearest of the known ones, or else a list of them.
pub fn hint<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S> + Clone) -> String {
    if known.clone().into_iter().next().is_none() {
        return "; there are none".to_owned();
    }
    let nearest = template::nearest(name, known.clone());
    nearest.map_or_else(|| format!("; there are: {}", listing(known)), |nearest| format!("; did you mean `{nearest}`?"))
}

/// `1 machine`, `2 machines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of some names, for messages.
pub fn listing<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 8;
    let names: Vec<S> = names.into_iter().collect();
    let shown = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        all => format!("{shown} and {} more", all - SHOWN),
    }
}
