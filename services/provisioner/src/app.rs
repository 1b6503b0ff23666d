//! What the provisioner's routes and jobs share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::FromRef;
use service::{Config, Core, Result};
use shared_models::{CloudId, OwnerId};

use crate::admission::Admission;
use crate::credentials::{CLOUDS, Cloud, Connections};

/// The provisioner's timings.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The longest wait for one resource, unless a request or a template says otherwise.
    pub resource_timeout: Duration,
    /// How long the sweeper looks for a request that may land late.
    pub tombstone_lifetime: Duration,
    /// How often the sweeper, and the clock for drift checks, look for work.
    pub sweep_interval: Duration,
    /// Always true in service. The crash tests switch it off, to show that they fail without it.
    pub search_markers: bool,
}

impl From<&Config> for Settings {
    fn from(config: &Config) -> Self {
        Self {
            resource_timeout: Duration::from_secs(config.resource_timeout_seconds.into()),
            tombstone_lifetime: Duration::from_secs(config.tombstone_seconds.into()),
            sweep_interval: Duration::from_secs(2),
            search_markers: true,
        }
    }
}

#[derive(Clone)]
pub struct App {
    pub core: Core,
    pub connections: Connections,
    pub settings: Settings,
    pub admission: Arc<Admission>,
    pub started: Instant,
}

impl App {
    pub fn new(core: Core, settings: Settings) -> Self {
        Self {
            connections: Connections::new(core.clone()),
            core,
            settings,
            admission: Arc::new(Admission::new()),
            started: Instant::now(),
        }
    }

    /// One of an owner's clouds; a 404 if it is another's.
    pub async fn cloud_of(&self, owner: OwnerId, id: CloudId) -> Result<Cloud> {
        Some(self.connections.open(id).await?).filter(|cloud| cloud.owner == owner).ok_or_else(|| CLOUDS.not_found(id))
    }
}

impl FromRef<App> for Core {
    fn from_ref(app: &App) -> Self {
        app.core.clone()
    }
}
