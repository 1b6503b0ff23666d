//! What a project may have, and what it has.

use crate::api::{Failure, Result, Service};
use crate::cloud::Cloud;
use crate::services::{balancer, dns, share};
use crate::store::Kind;
use crate::{compute, network, volume};

/// A limit's name, the service that enforces it, the kind that it counts, and the field that it sums, if any.
const LIMITS: &[(&str, Service, Kind, Option<&str>)] = &[
    ("instances", Service::Compute, compute::SERVER, None),
    ("cores", Service::Compute, compute::SERVER, Some("_vcpus")),
    ("ram", Service::Compute, compute::SERVER, Some("_ram")),
    ("key_pairs", Service::Compute, compute::KEY_PAIR, None),
    ("server_groups", Service::Compute, compute::SERVER_GROUP, None),
    ("network", Service::Network, network::NETWORK, None),
    ("subnet", Service::Network, network::SUBNET, None),
    ("port", Service::Network, network::PORT, None),
    ("router", Service::Network, network::ROUTER, None),
    ("floatingip", Service::Network, network::FLOATING_IP, None),
    ("security_group", Service::Network, network::SECURITY_GROUP, None),
    ("security_group_rule", Service::Network, network::RULE, None),
    ("volumes", Service::Volume, volume::VOLUME, None),
    ("gigabytes", Service::Volume, volume::VOLUME, Some("size")),
    ("snapshots", Service::Volume, volume::SNAPSHOT, None),
    ("backups", Service::Volume, volume::BACKUP, None),
    ("load_balancer", Service::LoadBalancer, balancer::BALANCER, None),
    ("member", Service::LoadBalancer, balancer::MEMBER, None),
    ("zones", Service::Dns, dns::ZONE, None),
    ("shares", Service::Share, share::SHARE, None),
];

pub fn check_name(name: &str) -> anyhow::Result<()> {
    let names: Vec<_> = LIMITS.iter().map(|limit| limit.0).collect();
    anyhow::ensure!(names.contains(&name), "there is no quota `{name}`; the quotas are {}", names.join(", "));
    Ok(())
}

/// The names of the limits that a service enforces.
pub fn names(service: Service) -> impl Iterator<Item = &'static str> {
    LIMITS.iter().filter(move |limit| limit.1 == service).map(|limit| limit.0)
}

impl Cloud {
    /// -1 where there is none.
    pub fn limit(&self, project: &str, name: &str) -> i64 {
        let own = self.quotas.get(&(project.into(), name.into())).or(self.config.quotas.get(name));
        self.unified_limit(name).or(own.copied()).unwrap_or(-1)
    }

    pub fn used(&self, project: &str, name: &str) -> i64 {
        let limits = LIMITS.iter().filter(|limit| limit.0 == name);
        limits
            .map(|&(_, _, kind, field)| match field {
                Some(field) => self.store.sum(kind, field, project),
                None => self.store.count(kind, "tenant_id", project) as i64,
            })
            .sum()
    }

    /// Refuses, as the service in charge would, if `more` does not fit.
    pub fn reserve(&self, project: &str, name: &str, more: i64) -> Result<()> {
        let (limit, used) = (self.limit(project, name), self.used(project, name));
        if limit < 0 || more <= 0 || used + more <= limit {
            return Ok(());
        }
        let account = format!("Quota exceeded for {name}: Requested {more}, but already used {used} of {limit} {name}");
        Err(match LIMITS.iter().find(|limit| limit.0 == name).map(|limit| limit.1) {
            Some(Service::Network) => {
                Failure::conflict("OverQuota", format!("Quota exceeded for resources: ['{name}']."))
            }
            Some(Service::Volume | Service::Dns | Service::Share) => Failure::new(413, "OverQuota", account),
            _ if self.unified_limit(name).is_some() => {
                Failure::new(403, "OverQuota", format!("Project {project} is over a limit for [Resource {name}]"))
            }
            _ => Failure::new(403, "OverQuota", account),
        })
    }
}
