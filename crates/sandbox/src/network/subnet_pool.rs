//! Subnet pools, from which a subnet can take its range.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Collection, SUBNET, address, bad_request, visible};
use crate::api::{Caller, Failure, Fields, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

pub const SUBNET_POOL: Kind = Kind::new("subnetpool", "SubnetPool", &["tenant_id", "name"]);

pub(super) const COLLECTION: Collection = Collection {
    kind: SUBNET_POOL,
    singular: "subnetpool",
    defaults: || {
        json!({
            "name": "", "prefixes": [], "default_prefixlen": 0, "min_prefixlen": 8, "max_prefixlen": 32,
            "default_quota": 0, "is_default": false, "shared": false, "ip_version": 4,
        })
    },
    mutable: "name prefixes default_prefixlen min_prefixlen max_prefixlen default_quota is_default",
    fixed: "shared",
    privileged: "shared is_default",
    complete: |_, _, pool| {
        let first = *prefixes(pool)?.first().ok_or_else(|| bad_request("Empty subnet pool prefix list."))?;
        let (version, shortest) = if first.addr().is_ipv4() { (4, 8) } else { (6, 64) };
        pool["ip_version"] = json!(version);
        if pool["default_prefixlen"] == 0 {
            pool["default_prefixlen"] = json!(shortest);
        }
        Ok(())
    },
    dismantle: |cloud, pool| match taken(cloud, pool)?.len() {
        0 => Ok(()),
        _ => Err(bad_request("Unable to delete subnet pool: Subnet pool has existing allocations.")),
    },
};

fn prefixes(pool: &Value) -> Result<Vec<IpNet>> {
    pool.items("prefixes").iter().map(|prefix| address::parse_range(prefix.as_str().unwrap_or_default())).collect()
}

fn taken(cloud: &Cloud, pool: &Value) -> Result<Vec<IpNet>> {
    let subnets = cloud.store.having(SUBNET, "subnetpool_id", pool.id());
    subnets.map(|subnet| address::parse_range(subnet.text("cidr"))).collect()
}

/// The range that a new subnet asks of its pool, or else the first that is free.
pub(super) fn allocate(cloud: &Cloud, caller: &Caller, id: &str, subnet: &Value) -> Result<IpNet> {
    let pool = visible(cloud, caller, SUBNET_POOL, id)?;
    let (prefixes, taken) = (prefixes(&pool)?, taken(cloud, &pool)?);
    let is_free = |range: &IpNet| {
        prefixes.iter().any(|prefix| prefix.contains(range)) && !taken.iter().any(|it| address::overlap(*it, *range))
    };
    let found = match subnet.given("cidr") {
        Some(cidr) => Some(address::parse_range(cidr)?).filter(is_free),
        None => {
            let length = subnet.number("prefixlen").or(pool.number("default_prefixlen")).unwrap_or_default();
            let length = u8::try_from(length).unwrap_or(u8::MAX);
            let ranges = prefixes.iter().filter_map(|prefix| prefix.subnets(length).ok());
            ranges.flat_map(|ranges| ranges.take(1 << 16)).find(is_free)
        }
    };
    found.ok_or_else(|| {
        Failure::new(500, "SubnetAllocationError", "Failed to allocate subnet: Insufficient prefix space.")
    })
}
