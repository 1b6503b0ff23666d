//! Where Runnel's own database and services are.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::sync::Mutex;

use super::limit::destination;
use crate::{Config, ServiceName, database};

/// How long the addresses of a name are believed. A container that is started again may get a new one.
const MAX_AGE: Duration = Duration::from_secs(10);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// A host as the settings spell it, and a port.
type Endpoint = (String, u16);

/// Loopback, and the addresses of the database and the services.
#[derive(Default)]
pub(super) struct OwnAddresses {
    pub addresses: BTreeSet<SocketAddr>,
    /// The ports of those that are on this machine, and so may answer on any of its addresses.
    pub local_ports: BTreeSet<u16>,
}

impl OwnAddresses {
    fn new(found: impl Iterator<Item = SocketAddr>) -> Self {
        let addresses: BTreeSet<_> =
            found.map(|found| SocketAddr::new(destination(found.ip()), found.port())).collect();
        let local_ports = addresses.iter().filter(|address| is_local(address.ip())).map(SocketAddr::port).collect();
        Self { addresses, local_ports }
    }

    pub fn contain(&self, address: SocketAddr) -> bool {
        let (ip, port) = (destination(address.ip()), address.port());
        ip.is_loopback()
            || self.addresses.contains(&SocketAddr::new(ip, port))
            || (self.local_ports.contains(&port) && is_local(ip))
    }
}

/// Whether this machine has the address. Binding tells without sending anything.
fn is_local(address: IpAddr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}

/// Looks the settings' hosts up when they are needed, and at most once in [`MAX_AGE`].
pub(crate) struct OwnAddressCache(Mutex<Lookups>);

struct Lookups {
    found: BTreeMap<Endpoint, Vec<SocketAddr>>,
    latest: Option<(Instant, Arc<OwnAddresses>)>,
}

impl OwnAddressCache {
    pub(crate) fn new(config: &Config) -> anyhow::Result<Self> {
        let found = endpoints(config)?.into_iter().map(|endpoint| (endpoint, Vec::new())).collect();
        Ok(Self(Mutex::new(Lookups { found, latest: None })))
    }

    pub(super) async fn get(&self) -> Arc<OwnAddresses> {
        let mut lookups = self.0.lock().await;
        if let Some((_, addresses)) = lookups.latest.as_ref().filter(|(when, _)| when.elapsed() < MAX_AGE) {
            return addresses.clone();
        }
        join_all(lookups.found.iter_mut().map(look_up)).await;
        let addresses = Arc::new(OwnAddresses::new(lookups.found.values().flatten().copied()));
        lookups.latest = Some((Instant::now(), addresses.clone()));
        addresses
    }
}

/// A look-up that fails leaves the last addresses in place.
async fn look_up(((host, port), addresses): (&Endpoint, &mut Vec<SocketAddr>)) {
    let lookup = tokio::net::lookup_host((host.trim_matches(['[', ']']), *port));
    if let Ok(Ok(found)) = tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await {
        *addresses = found.collect();
    }
}

fn endpoints(config: &Config) -> anyhow::Result<BTreeSet<Endpoint>> {
    let mut endpoints = BTreeSet::new();
    for service in ServiceName::ALL {
        let url: url::Url = config.url_of(service).parse()?;
        endpoints.extend(url.host_str().map(str::to_owned).zip(url.port_or_known_default()));
    }
    endpoints.extend(config.listen.map(|address| (address.ip().to_string(), address.port())));
    let database = database::options(config)?;
    // A Postgres that is reached by its socket may listen on this machine's addresses too.
    let has_socket = database.get_socket().is_some() || database.get_host().starts_with('/');
    let host = if has_socket { "127.0.0.1" } else { database.get_host() };
    endpoints.insert((host.to_owned(), database.get_port()));
    Ok(endpoints)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_settings_say_where_the_database_and_the_services_are() {
        let config = Config {
            database_url: Some("postgres://runnel@192.0.2.5:6543/runnel".into()),
            public_url: Some("https://192.0.2.6/runnel".parse().unwrap()),
            planner_url: "http://[2001:db8::7]:8080".parse().unwrap(),
            listen: Some("0.0.0.0:9000".parse().unwrap()),
            ..Config::default()
        };
        let own = OwnAddressCache::new(&config).unwrap().get().await;
        for address in ["192.0.2.5:6543", "192.0.2.6:443", "[2001:db8::7]:8080"] {
            assert!(own.contain(address.parse().unwrap()), "{address}");
        }
        for address in ["192.0.2.5:443", "192.0.2.8:9000"] {
            assert!(!own.contain(address.parse().unwrap()), "{address}");
        }
        assert_eq!(own.local_ports, [8082, 8083, 9000].into());
    }
}
