//! The operator's limit on the hosts that users may make Runnel connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;
use url::{Host, Url};

/// Why a host may not be dialled.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum HostRefused {
    #[error("{0} is a link-local or otherwise reserved address, which Runnel never connects to")]
    Reserved(String),
    #[error("{0} is not among the hosts that this Runnel may connect to (RUNNEL_ALLOWED_HOSTS)")]
    NotAllowed(String),
    #[error("cannot find the address of {0}")]
    Unknown(String),
}

/// Allowed names (`cloud.example.org`, `*.example.org`, `*`) and address ranges. A name that is not listed is
/// never looked up, since a DNS query is itself a message to a server of the user's choosing.
/// As a `reqwest` resolver it checks names at each connection; addresses written in a URL skip
/// the resolver, so those need [`HostLimit::check_url`].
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
    pub fn check(&self, host: &str, address: IpAddr) -> Result<(), HostRefused> {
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
    pub fn check_name(&self, host: &str) -> Result<(), HostRefused> {
        match host.trim_matches(['[', ']']).parse() {
            Ok(address) => self.check(host, address),
            Err(_) if self.lists(host) => Ok(()),
            Err(_) => Err(HostRefused::NotAllowed(host.to_owned())),
        }
    }

    fn lists(&self, host: &str) -> bool {
        let name = host.trim_end_matches('.').to_ascii_lowercase();
        self.names.iter().any(|pattern| pattern.strip_prefix('*').map_or(*pattern == name, |end| name.ends_with(end)))
    }

    /// Checks a URL whose host is an address. A name passes here, to be checked when it is resolved.
    pub fn check_url(&self, url: &Url) -> Result<(), HostRefused> {
        let address = match url.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
            Some(Host::Ipv6(address)) => Some(IpAddr::from(address)),
            // Schemes such as socks5 leave an address as text.
            Some(Host::Domain(name)) => name.parse().ok(),
            None => return Err(HostRefused::Unknown(url.scheme().to_owned())),
        };
        address.map_or(Ok(()), |address| self.check(&address.to_string(), address))
    }

    /// The allowed addresses of a host. Dial these rather than the name, which could resolve differently next time.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, HostRefused> {
        self.check_name(host)?;
        let mut refusal = HostRefused::Unknown(host.to_owned());
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
        let allowed: Vec<_> = (found.into_iter().flatten())
            .filter(|address| self.check(host, address.ip()).map_err(|error| refusal = error).is_ok())
            .collect();
        if allowed.is_empty() { Err(refusal) } else { Ok(allowed) }
    }
}

impl reqwest::dns::Resolve for HostLimit {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let limit = self.clone();
        Box::pin(async move { Ok(Box::new(limit.resolve(name.as_str(), 0).await?.into_iter()) as reqwest::dns::Addrs) })
    }
}

fn is_name(text: &str) -> bool {
    text.split('.').all(|label| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}

fn is_reserved(address: IpAddr) -> bool {
    /// Where EC2 serves metadata over IPv6, outside the link-local range.
    const METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.is_multicast() || v4.is_broadcast() || v4.octets()[0] == 0,
        // NAT64 forwards this prefix to the IPv4 address in its last bits.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_reserved(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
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
    fn an_address_in_a_url_is_checked_however_it_is_spelt() {
        let limit: HostLimit = "127.0.0.0/8".parse().unwrap();
        for url in ["http://3221225985/", "http://0xc0.0.2.1/", "socks5://192.0.2.1:1080", "https://[2001:db8::1]/"] {
            assert!(limit.check_url(&url.parse().unwrap()).is_err(), "{url}");
        }
        assert!(limit.check_url(&"http://127.0.0.1:5000/v3".parse().unwrap()).is_ok());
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
