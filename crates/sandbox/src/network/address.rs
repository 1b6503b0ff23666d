//! Address arithmetic, and giving out a subnet's addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{PORT, SUBNET};
use crate::api::{Failure, Fields, Result};
use crate::cloud::Cloud;

pub fn parse(text: &str) -> Result<IpAddr> {
    text.parse().map_err(|_| Failure::invalid(format!("Invalid input. Reason: '{text}' is not a valid IP address.")))
}

pub fn parse_range(text: &str) -> Result<IpNet> {
    text.parse().map_err(|_| Failure::invalid(format!("Invalid input. Reason: '{text}' is not a valid IP subnet.")))
}

pub fn overlap(one: IpNet, other: IpNet) -> bool {
    one.contains(&other) || other.contains(&one)
}

pub fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => u32::from(address).into(),
        IpAddr::V6(address) => address.into(),
    }
}

/// The address with this number, in the family of `range`.
pub fn numbered(range: IpNet, number: u128) -> IpAddr {
    match range {
        IpNet::V4(_) => Ipv4Addr::from(number as u32).into(),
        IpNet::V6(_) => Ipv6Addr::from(number).into(),
    }
}

/// The numbers of the addresses that a host can have.
pub fn hosts(range: IpNet) -> RangeInclusive<u128> {
    let broadcast = u128::from(range.addr().is_ipv4());
    number(range.network()).saturating_add(1)..=number(range.broadcast()).saturating_sub(broadcast)
}

pub fn holds(subnet: &Value, address: &str) -> bool {
    matches!((parse_range(subnet.text("cidr")), parse(address)), (Ok(range), Ok(address)) if hosts(range).contains(&number(address)))
}

pub fn pools(subnet: &Value) -> Result<Vec<RangeInclusive<u128>>> {
    let pools = subnet.items("allocation_pools").iter();
    pools.map(|pool| Ok(number(parse(pool.text("start"))?)..=number(parse(pool.text("end"))?))).collect()
}

/// What a port's `_addresses` holds for one address.
pub fn key(subnet: &str, address: &str) -> String {
    format!("{subnet}/{address}")
}

/// The next free address that is not among `taken`. The search goes on from where the last one ended.
pub fn allocate(cloud: &mut Cloud, subnet: &str, taken: &[String]) -> Result<Option<String>> {
    let subnet = cloud.get(SUBNET, subnet)?;
    let (range, pools) = (parse_range(subnet.text("cidr"))?, pools(&subnet)?);
    let next = parse(subnet.text("_last")).map_or(0, |last| number(last) + 1);
    let ahead = pools.iter().flat_map(|pool| next.max(*pool.start())..=*pool.end());
    let free = ahead.chain(pools.iter().cloned().flatten()).map(|number| numbered(range, number).to_string()).find(
        |address| {
            let key = key(subnet.id(), address);
            cloud.store.count(PORT, "_addresses", &key) == 0 && !taken.contains(&key)
        },
    );
    cloud.store.patch(SUBNET, subnet.id(), json!({"_last": free}));
    Ok(free)
}
