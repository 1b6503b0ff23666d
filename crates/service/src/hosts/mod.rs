//! Which hosts users may make Runnel connect to.

mod limit;
mod own;

use std::net::SocketAddr;
use std::sync::Arc;

use shared_models::OwnerId;

pub use self::limit::HostLimit;
pub(crate) use self::own::OwnAddressCache;
use self::own::OwnAddresses;
use crate::Core;

/// Why a host may not be dialled.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum HostRefused {
    #[error("{0} is a link-local or otherwise reserved address, which Runnel never connects to")]
    Reserved(String),
    #[error("{0} is not among the hosts that this Runnel may connect to (RUNNEL_ALLOWED_HOSTS)")]
    NotAllowed(String),
    #[error(
        "{0} leads to loopback or to Runnel's own database or services, which only an admin's own clouds and \
         machines may reach, unless the operator lists it in RUNNEL_ALLOWED_HOSTS"
    )]
    Internal(String),
    #[error("cannot find the address of {0}")]
    Unknown(String),
}

/// The operator's limit, as it applies to one owner's clouds and machines.
pub struct HostGuard {
    limit: HostLimit,
    standing: Standing,
}

enum Standing {
    Admin,
    /// A user or a team, who is kept from loopback and from these addresses.
    Ordinary(Arc<OwnAddresses>),
}

impl Core {
    /// The guard for what `owner` has now. It follows the owner and not the caller, so that it also holds for work that
    /// nobody asked for. A team is never an admin, since anyone can make a team and put an admin in it.
    pub async fn host_guard(&self, owner: OwnerId) -> sqlx::Result<HostGuard> {
        let is_admin = "SELECT EXISTS (SELECT FROM users WHERE id = $1 AND role = 'admin' AND NOT disabled)";
        let is_admin: bool = sqlx::query_scalar(is_admin).bind(owner).fetch_one(&self.db).await?;
        let standing = if is_admin { Standing::Admin } else { Standing::Ordinary(self.own_addresses.get().await) };
        Ok(HostGuard { limit: self.config.allowed_hosts.clone(), standing })
    }
}

impl HostGuard {
    /// Whether the name `host` may be looked up, or handed to a proxy.
    pub fn check_name(&self, host: &str) -> Result<(), HostRefused> {
        self.limit.check_name(host)
    }

    /// Whether `address` may be dialled, given that it came from `host` (a name, or the address as text).
    pub fn check(&self, host: &str, address: SocketAddr) -> Result<(), HostRefused> {
        self.limit.check(host, address.ip())?;
        match &self.standing {
            Standing::Ordinary(own) if own.contain(address) && !self.limit.lists_explicitly(host, address.ip()) => {
                Err(HostRefused::Internal(host.to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// The allowed addresses of a host. Dial these rather than the name, which could resolve differently next time.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, HostRefused> {
        self.check_name(host)?;
        let mut refusal = HostRefused::Unknown(host.to_owned());
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
        let allowed: Vec<_> = (found.into_iter().flatten())
            .filter(|address| self.check(host, *address).map_err(|error| refusal = error).is_ok())
            .collect();
        if allowed.is_empty() { Err(refusal) } else { Ok(allowed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATABASE: &str = "192.0.2.5:5432";

    fn for_user(limit: &str, host: &str, address: &str) -> Result<(), HostRefused> {
        let own = OwnAddresses { addresses: [DATABASE.parse().unwrap()].into(), ..OwnAddresses::default() };
        let guard = HostGuard { limit: limit.parse().unwrap(), standing: Standing::Ordinary(own.into()) };
        guard.check(host, address.parse().unwrap())
    }

    #[test]
    fn only_an_admin_reaches_loopback_and_the_database_by_default() {
        let admin = HostGuard { limit: crate::Config::default().allowed_hosts, standing: Standing::Admin };
        let loopback = ["127.0.0.1:22", "127.9.9.9:80", "[::1]:80", "[::ffff:127.0.0.1]:80", "[64:ff9b::7f00:1]:80"];
        for address in loopback.into_iter().chain([DATABASE, "[::ffff:192.0.2.5]:5432"]) {
            for limit in ["*", "*.example.org", "0.0.0.0/0,::/0"] {
                let refusal = for_user(limit, "a.example.org", address);
                assert_eq!(refusal, Err(HostRefused::Internal("a.example.org".into())), "{limit} {address}");
            }
            assert_eq!(admin.check("a.example.org", address.parse().unwrap()), Ok(()));
        }
    }

    #[test]
    fn a_cloud_may_share_the_databases_host() {
        assert_eq!(for_user("*", "cloud.example.org", "192.0.2.5:5000"), Ok(()));
    }

    #[test]
    fn what_the_operator_lists_is_open_to_everyone() {
        assert_eq!(for_user("*,127.0.0.0/8", "a.example.org", "127.0.0.1:5000"), Ok(()));
        assert_eq!(for_user("*,localhost", "LocalHost", "127.0.0.1:5000"), Ok(()));
        assert_eq!(for_user("*,192.0.2.5", "192.0.2.5", DATABASE), Ok(()));
        assert!(for_user("*,localhost", "127.0.0.1", "127.0.0.1:5000").is_err());
        assert!(for_user("*,127.0.0.2", "127.0.0.1", "127.0.0.1:5000").is_err());
    }

    #[test]
    fn an_admin_is_held_to_the_operators_limit() {
        let admin = HostGuard { limit: "192.0.2.0/24".parse().unwrap(), standing: Standing::Admin };
        assert_eq!(admin.check("x", "127.0.0.1:22".parse().unwrap()), Err(HostRefused::NotAllowed("x".into())));
    }
}
