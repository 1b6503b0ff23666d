//! What kind of cloud to simulate.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;

use crate::{Faults, quota};

/// How the cloud behaves. The default is instant, faultless and without quotas.
#[derive(Debug, Clone)]
pub struct Config {
    /// Port 0 takes a free one.
    pub listen: SocketAddr,
    /// Decides ids, latencies and random faults. Two sandboxes with one seed give out the same ids.
    pub seed: u64,
    /// They share Keystone and nothing else.
    pub regions: Vec<String>,
    /// Serves HTTPS, with a certificate from an authority of its own.
    pub tls: bool,
    /// Gives each server a confined guest with a real sshd; see [`crate::guest`].
    pub guests: bool,
    /// How long every request takes.
    pub latency: Duration,
    /// Up to this much more, at random.
    pub jitter: Duration,
    /// How long a server stays in BUILD.
    pub boot_time: Duration,
    /// How long a deleted server or volume lingers.
    pub delete_time: Duration,
    /// How long any other background work takes: a resize, an attachment, a new volume.
    pub action_time: Duration,
    /// The most items in one reply of Nova, Neutron, Cinder or Glance.
    pub page_size: usize,
    /// Limits for every project, by `instances`, `cores`, `ram`, `key_pairs`, `server_groups`, `network`, `subnet`,
    /// `port`, `router`, `floatingip`, `security_group`, `security_group_rule`, `volumes`, `gigabytes`, `snapshots`,
    /// `backups`, `load_balancer`, `member`, `zones` and `shares`. One that is absent or -1 is unlimited.
    pub quotas: BTreeMap<String, i64>,
    /// Requests in one second beyond this many get a 429.
    pub rate_limit: Option<u32>,
    /// Whether the rate limit's 429 has a `Retry-After`.
    pub retry_after: bool,
    pub token_life: Duration,
    /// Whether Neutron takes several objects in one POST.
    pub bulk_create: bool,
    /// Neutron's extensions beyond the lab's. With `tag-ports-during-bulk-creation` a new port keeps the tags in its
    /// request, and with `tag-creation` a POST adds tags to an object that exists.
    pub more_extensions: Vec<String>,
    /// The types of the services, and the aliases of Neutron's extensions, that it does not list.
    pub without: Vec<String>,
    /// The N of Nova's newest microversion, 2.N.
    pub compute_version: u32,
    /// Whether a deleted server is only set aside, with its ports and volumes, until it gets a `forceDelete`.
    pub soft_delete: bool,
    /// Whether Neutron refuses to delete a port that a server has.
    pub keeps_bound_ports: bool,
    pub faults: Faults,
    /// A file that gets a line for each answer: seconds since the start, method, path with query, status.
    pub request_log: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            seed: rand::random(),
            regions: vec!["RegionOne".into()],
            tls: false,
            guests: false,
            latency: Duration::ZERO,
            jitter: Duration::ZERO,
            boot_time: Duration::ZERO,
            delete_time: Duration::ZERO,
            action_time: Duration::ZERO,
            page_size: 1000,
            quotas: BTreeMap::new(),
            rate_limit: None,
            retry_after: true,
            token_life: Duration::from_secs(3600),
            bulk_create: true,
            more_extensions: Vec::new(),
            without: Vec::new(),
            compute_version: 93,
            soft_delete: false,
            keeps_bound_ports: false,
            faults: Faults::default(),
            request_log: None,
        }
    }
}

impl Config {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.regions.is_empty(), "a cloud needs a region");
        for (index, region) in self.regions.iter().enumerate() {
            let plain = !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            ensure!(plain, "the region name `{region}` must be letters, digits, `-` and `_`");
            ensure!(!self.regions[..index].contains(region), "the region `{region}` is named twice");
        }
        ensure!(self.page_size > 0, "the page size must be at least 1");
        ensure!(!self.listen.ip().is_unspecified(), "the catalog needs an address to name: listen on a specific one");
        self.quotas.keys().try_for_each(|name| quota::check_name(name))
    }
}
