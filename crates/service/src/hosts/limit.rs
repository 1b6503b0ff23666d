//! The operator's list of allowed hosts, `RUNNEL_ALLOWED_HOSTS`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;

use super::HostRefused;

/// Allowed names (`cloud.example.org`, `*.example.org`, `*`) and address ranges. A name that is not listed is
/// never looked up, since a DNS query is itself a message to a server of the user's choosing.
#[derive(Debug, Clone, PartialEq)]
pub struct HostLimit {
    names: Vec<String>,
    ranges: Vec<IpNet>,
}

impl FromStr for HostLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut limit = Self { names: Vec::new(), ranges: Vec::new() };
        for entry in text.split(',').map(str::trim) {
            if let Ok(range) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
                limit.ranges.push(range);
            } else if entry == "*" || is_name(entry.strip_prefix("*.").unwrap_or(entry)) {
                limit.names.push(entry.to_ascii_lowercase());
            } else {
                return Err(format!("`{entry}` is not a host name, a *.suffix, an address or an address range"));
            }
        }
        Ok(limit)
    }
}

impl HostLimit {
    /// Whether `address` may be dialled, given that it came from `host` (a name, or the address as text).
    pub(super) fn check(&self, host: &str, address: IpAddr) -> Result<(), HostRefused> {
        let address = address.to_canonical();
        if is_reserved(address) {
            Err(HostRefused::Reserved(host.to_owned()))
        } else if self.lists(host) || self.ranges.iter().any(|range| range.contains(&address)) {
            Ok(())
        } else {
            Err(HostRefused::NotAllowed(host.to_owned()))
        }
    }

    /// Whether `host` may be looked up, or handed to a proxy: it is a listed name, or an allowed address as text.
    pub(super) fn check_name(&self, host: &str) -> Result<(), HostRefused> {
        match host.trim_matches(['[', ']']).parse() {
            Ok(address) => self.check(host, address),
            Err(_) if self.lists(host) => Ok(()),
            Err(_) => Err(HostRefused::NotAllowed(host.to_owned())),
        }
    }

    /// Whether the operator has named this very host, or a range with its address. A wildcard does not count, nor does
    /// the range of all addresses: whoever wrote those had clouds in mind, and anyone can point a name anywhere.
    pub(super) fn lists_explicitly(&self, host: &str, address: IpAddr) -> bool {
        let holds = |range: &IpNet| range.prefix_len() > 0 && range.contains(&address.to_canonical());
        (is_name(&normalised(host)) && self.names.contains(&normalised(host))) || self.ranges.iter().any(holds)
    }

    fn lists(&self, host: &str) -> bool {
        let name = normalised(host);
        self.names.iter().any(|pattern| pattern.strip_prefix('*').map_or(*pattern == name, |end| name.ends_with(end)))
    }
}

fn normalised(host: &str) -> String {
    host.trim_end_matches('.').to_ascii_lowercase()
}

/// The address that a connection ends at. NAT64 forwards its prefix to the IPv4 address in the last bits.
pub(super) fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

fn is_name(text: &str) -> bool {
    text.split('.').all(|label| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}

fn is_reserved(address: IpAddr) -> bool {
    /// Where EC2 serves metadata over IPv6, outside the link-local range.
    const METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    match destination(address) {
        IpAddr::V4(v4) => v4.is_link_local() || v4.is_multicast() || v4.is_broadcast() || v4.octets()[0] == 0,
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.is_multicast() || v6.is_unspecified() || v6 == METADATA,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(limit: &str, host: &str, address: &str) -> Result<(), HostRefused> {
        limit.parse::<HostLimit>().unwrap().check(host, address.parse().unwrap())
    }

    #[test]
    fn link_local_addresses_are_refused_even_when_listed() {
        for address in ["169.254.1.1", "::ffff:169.254.1.1", "64:ff9b::a9fe:101", "fe80::1", "0.0.0.0", "::"] {
            assert_eq!(check("*,169.254.0.0/16,::/0", "x", address), Err(HostRefused::Reserved("x".into())));
        }
    }

    #[test]
    fn a_host_passes_by_name_or_by_address() {
        let limit = "cloud.example.org, *.lab.example.org, 198.18.0.0/16, ::1";
        assert!(check(limit, "Cloud.Example.org.", "192.0.2.1").is_ok());
        assert!(check(limit, "a.lab.example.org", "192.0.2.1").is_ok());
        assert!(check(limit, "other", "::ffff:198.18.3.4").is_ok());
        assert!(check(limit, "::1", "::1").is_ok());
        for host in ["notlab.example.org", "xcloud.example.org", "192.0.2.1"] {
            assert_eq!(check(limit, host, "192.0.2.1"), Err(HostRefused::NotAllowed(host.into())));
        }
    }

    #[test]
    fn only_a_listed_name_may_be_looked_up() {
        let limit: HostLimit = "*.example.org, 0.0.0.0/0, ::1".parse().unwrap();
        assert!(["a.example.org", "192.0.2.1", "[::1]"].iter().all(|host| limit.check_name(host).is_ok()));
        for host in ["example.com", "localhost", "3221225985", ""] {
            assert_eq!(limit.check_name(host), Err(HostRefused::NotAllowed(host.into())));
        }
    }

    #[test]
    fn a_mistyped_limit_is_refused() {
        for limit in ["", "10.0.0.0/33", "https://cloud.example.org", "a,,b", "*example.org"] {
            assert!(limit.parse::<HostLimit>().is_err(), "{limit}");
        }
    }
}
