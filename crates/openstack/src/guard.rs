//! Holds every connection to the hosts that the caller permits.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Display,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

/// What a SOCKS proxy's URL means by no port.
const SOCKS_PORT: u16 = 1080;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// Decides whether a host may be dialled.
pub trait Guard: Send + Sync {
    /// Whether a name may be looked up, or handed to a proxy.
    fn check_name(&self, host: &str) -> Result<(), Barred>;

    /// Whether `address` may be dialled. `host` is the name that led to it, or the address as text.
    fn check(&self, host: &str, address: SocketAddr) -> Result<(), Barred>;
}

/// Why a host may not be dialled.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Barred(String);

impl Barred {
    /// A refusal, with its reason in words for the user.
    pub fn because(reason: impl Display) -> Self {
        Self(reason.to_string())
    }
}

/// Permits loopback addresses, and no names.
pub(crate) struct LoopbackOnly;

impl Guard for LoopbackOnly {
    fn check_name(&self, host: &str) -> Result<(), Barred> {
        Err(Barred(format!("{host} is not on this machine")))
    }

    fn check(&self, host: &str, address: SocketAddr) -> Result<(), Barred> {
        if address.ip().is_loopback() { Ok(()) } else { self.check_name(host) }
    }
}

/// Checks the very addresses that are then dialled, so that a name cannot change its answer in between.
#[derive(Clone)]
pub(crate) struct GuardedResolver {
    guard: Arc<dyn Guard>,
    /// A resolver is not told the port, so each address of a name must pass with every port that was asked of it.
    ports: Arc<Mutex<HashMap<String, BTreeSet<u16>>>>,
}

impl GuardedResolver {
    pub fn new(guard: Arc<dyn Guard>) -> Self {
        Self { guard, ports: Arc::default() }
    }

    /// Call this before each use of a URL. It checks a host that is an address, which never reaches the resolver.
    pub fn admit(&self, url: &Url) -> Result<(), Barred> {
        let (host, port) = host_and_port(url)?;
        self.ports.lock().unwrap_or_else(PoisonError::into_inner).entry(host.to_owned()).or_default().insert(port);
        match host.parse::<IpAddr>() {
            Ok(address) => self.guard.check(host, (address, port).into()),
            Err(_) => self.guard.check_name(host),
        }
    }

    /// As [`Self::admit`], for a URL that goes through a proxy. The proxy picks the address, so every one that we can
    /// see has to pass.
    pub async fn admit_for_proxy(&self, url: &Url) -> Result<(), Barred> {
        self.admit(url)?;
        let (host, port) = host_and_port(url)?;
        match tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host, port))).await {
            Ok(Ok(mut found)) => found.try_for_each(|address| self.guard.check(host, address)),
            _ => Ok(()),
        }
    }

    fn ports_of(&self, host: &str) -> Result<BTreeSet<u16>, Barred> {
        let ports = self.ports.lock().unwrap_or_else(PoisonError::into_inner).get(host).cloned();
        ports.ok_or_else(|| Barred(format!("{host} is not the host of any request")))
    }

    /// The addresses that the guard lets through, or its objection if there are none.
    fn permitted(&self, host: &str, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Barred> {
        let (ports, mut objection) = (self.ports_of(host)?, None);
        addresses.retain(|address| {
            let verdict = ports.iter().try_for_each(|&port| self.guard.check(host, (address.ip(), port).into()));
            verdict.map_err(|reason| objection = Some(reason)).is_ok()
        });
        objection.filter(|_| addresses.is_empty()).map_or(Ok(addresses), Err)
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            // A SOCKS proxy's client sends even an address through here.
            let host = name.as_str().trim_matches(['[', ']']);
            if host.parse::<IpAddr>().is_err() {
                resolver.guard.check_name(host)?;
            }
            let found = tokio::net::lookup_host((host, 0)).await?.collect();
            Ok(Box::new(resolver.permitted(host, found)?.into_iter()) as Addrs)
        })
    }
}

fn host_and_port(url: &Url) -> Result<(&str, u16), Barred> {
    let host = url.host_str().ok_or_else(|| Barred::because("the URL names no host"))?;
    Ok((host.trim_matches(['[', ']']), url.port_or_known_default().unwrap_or(SOCKS_PORT)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bars one address and port.
    struct Except(SocketAddr);

    impl Guard for Except {
        fn check_name(&self, _: &str) -> Result<(), Barred> {
            Ok(())
        }

        fn check(&self, host: &str, address: SocketAddr) -> Result<(), Barred> {
            if address == self.0 { Err(Barred::because(host)) } else { Ok(()) }
        }
    }

    #[test]
    fn the_addresses_of_a_name_are_checked_with_the_ports_that_it_is_used_with() {
        let resolver = GuardedResolver::new(Arc::new(Except("192.0.2.1:5432".parse().unwrap())));
        let (barred, other) = ("192.0.2.1:0".parse().unwrap(), "192.0.2.2:0".parse().unwrap());
        assert!(resolver.permitted("a", vec![other]).is_err());
        resolver.admit(&"http://a:5000".parse().unwrap()).unwrap();
        assert_eq!(resolver.permitted("a", vec![barred]), Ok(vec![barred]));
        resolver.admit(&"http://a:5432".parse().unwrap()).unwrap();
        assert_eq!(resolver.permitted("a", vec![barred, other]), Ok(vec![other]));
        assert_eq!(resolver.permitted("a", vec![barred]), Err(Barred::because("a")));
    }

    #[test]
    fn every_spelling_of_an_address_meets_the_guard() {
        let resolver = GuardedResolver::new(Arc::new(Except("192.0.2.1:1080".parse().unwrap())));
        for url in ["http://192.0.2.1:1080", "http://3221225985:1080", "http://0xc0.0.2.1:1080", "socks5://192.0.2.1"] {
            assert!(resolver.admit(&url.parse().unwrap()).is_err(), "{url}");
        }
        let loopback = GuardedResolver::new(Arc::new(LoopbackOnly));
        assert!(loopback.admit(&"https://[2001:db8::1]".parse().unwrap()).is_err());
        assert_eq!(loopback.admit(&"https://[::1]".parse().unwrap()), Ok(()));
    }
}
