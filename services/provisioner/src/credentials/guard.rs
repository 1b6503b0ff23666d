//! Holds a cloud's client to the hosts that the cloud's owner may reach.

use std::{
    net::SocketAddr,
    sync::{PoisonError, RwLock},
};

use openstack::{Barred, Guard};
use service::HostGuard;

/// It is replaced in place when the owner's standing is read again, so that the client keeps its login and its pace.
pub(super) struct OwnerGuard(RwLock<HostGuard>);

impl OwnerGuard {
    pub fn new(hosts: HostGuard) -> Self {
        Self(RwLock::new(hosts))
    }

    pub fn replace(&self, hosts: HostGuard) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = hosts;
    }
}

impl Guard for OwnerGuard {
    fn check_name(&self, host: &str) -> Result<(), Barred> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).check_name(host).map_err(Barred::because)
    }

    fn check(&self, host: &str, address: SocketAddr) -> Result<(), Barred> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).check(host, address).map_err(Barred::because)
    }
}
