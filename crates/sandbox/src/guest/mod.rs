//! Guests: each running server as a real sshd in a bubblewrap sandbox, with no root needed.
//!
//! A guest has its own files and processes, and the host's `/usr` (read-only) and network. So the external network is
//! a range of loopback addresses, and SSH is on a high port, which the server's metadata gives under [`PORT_KEY`].
//! Each sshd listens on a hidden address; the sandbox relays to it from those of the server's addresses that are on
//! loopback, which lets a floating address come and go.

mod machine;

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};

use base64::prelude::*;
use ipnet::Ipv4Net;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use self::machine::Machine;
pub use self::machine::{PROGRAMS, find_program};
use crate::api::{Fields, among};
use crate::cloud::Cloud;
use crate::compute::{self, SERVER};

/// The key in a server's metadata that holds its SSH port.
pub const PORT_KEY: &str = "runnel:ssh_port";

/// Where this sandbox's guests are reached.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Site {
    pub public: Ipv4Net,
    pub ssh_port: u16,
}

/// A guest that ought to exist.
pub(crate) struct Wanted {
    /// Names the disk: a rebuild changes it.
    key: String,
    powered: bool,
    hostname: String,
    user: String,
    public_key: String,
    user_data: Vec<u8>,
    addresses: Vec<Ipv4Addr>,
}

impl Cloud {
    /// The guests that ought to exist, if anything has changed since the last call.
    pub(crate) fn wanted_guests(&mut self) -> Option<Vec<Wanted>> {
        if std::mem::replace(&mut self.guests_revision, self.store.revision) == self.store.revision {
            return None;
        }
        let mut wanted = Vec::new();
        for region in 0..self.config.regions.len() {
            self.store.region = region;
            for server in self.store.all(SERVER).filter(|server| !among("BUILD ERROR", server.text("status"))) {
                let networks = compute::addresses(self, server);
                let addresses = networks.entries().flat_map(|(name, _)| networks.items(name));
                let plain = |text: &str| {
                    text.chars().take(63).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect::<String>()
                };
                wanted.push(Wanted {
                    key: format!("{}-{}", server.id(), server["_disk"]),
                    powered: among("ACTIVE VERIFY_RESIZE", server.text("status")),
                    hostname: plain(server.text("name")).to_lowercase(),
                    user: plain(server.given("_distribution").unwrap_or("debian")),
                    public_key: server.text("_public_key").into(),
                    user_data: BASE64_STANDARD.decode(server.text("_user_data")).unwrap_or_default(),
                    addresses: addresses
                        .filter_map(|entry| entry.text("addr").parse().ok())
                        .filter(Ipv4Addr::is_loopback)
                        .collect(),
                });
            }
        }
        Some(wanted)
    }
}

pub(crate) struct Guests {
    folder: PathBuf,
    site: Site,
    /// Keeps any other sandbox from choosing the same SSH port.
    _reservation: std::net::TcpListener,
    machines: HashMap<String, Machine>,
    /// By the address that they listen on and the one that they lead to.
    relays: HashMap<(Ipv4Addr, SocketAddrV4), JoinHandle<()>>,
    next_home: u32,
}

impl Guests {
    pub fn new(folder: &Path) -> anyhow::Result<Self> {
        machine::check_host()?;
        let reservation = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // A range by chance, so that two sandboxes' applications are unlikely to want one address.
        let public = Ipv4Net::new_assert(
            Ipv4Addr::new(127, rand::random_range(128..255), rand::random_range(0..16) * 16, 0),
            20,
        );
        Ok(Self {
            folder: folder.into(),
            site: Site { public, ssh_port: reservation.local_addr()?.port() },
            _reservation: reservation,
            machines: HashMap::new(),
            relays: HashMap::new(),
            next_home: Ipv4Addr::new(127, 255, 0, 1).into(),
        })
    }

    pub fn site(&self) -> Site {
        self.site
    }

    /// Starts and stops guests and relays until they are as wanted.
    pub async fn converge(&mut self, wanted: Vec<Wanted>) {
        let gone: Vec<_> = self.machines.extract_if(|key, _| wanted.iter().all(|guest| guest.key != *key)).collect();
        for (_, machine) in gone {
            machine.destroy().await;
        }
        let mut routes = Vec::new();
        for guest in &wanted {
            match self.power(guest).await {
                Ok(home) => {
                    routes.extend(guest.addresses.iter().filter(|_| guest.powered).map(|address| (*address, home)))
                }
                Err(error) => tracing::warn!("the guest of {} did not start: {error:#}", guest.hostname),
            }
        }
        let stale: Vec<_> = self.relays.extract_if(|route, _| !routes.contains(route)).collect();
        for (_, relay) in stale {
            relay.abort();
            // Its address must be free before another guest takes it.
            let _ = relay.await;
        }
        for (address, home) in routes {
            self.relays.entry((address, home)).or_insert_with(|| tokio::spawn(relay(address, home)));
        }
    }

    async fn power(&mut self, guest: &Wanted) -> anyhow::Result<SocketAddrV4> {
        let machine = match self.machines.entry(guest.key.clone()) {
            std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::hash_map::Entry::Vacant(entry) => {
                self.next_home += 1;
                let home = SocketAddrV4::new(self.next_home.into(), self.site.ssh_port);
                entry.insert(Machine::install(self.folder.join(&guest.key), home, guest)?)
            }
        };
        if guest.powered {
            machine.start()?
        } else {
            machine.stop().await
        }
        Ok(machine.home)
    }
}

async fn relay(address: Ipv4Addr, home: SocketAddrV4) {
    let listener = match TcpListener::bind((address, home.port())).await {
        Ok(listener) => listener,
        Err(error) => return tracing::warn!("a guest cannot have the address {address}: {error}"),
    };
    // Dropping the set cuts the connections.
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            let mut guest = TcpStream::connect(home).await?;
            client.set_nodelay(true)?;
            guest.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut guest).await
        });
    }
}
