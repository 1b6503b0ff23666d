//! One client for each stored cloud, so that all work on it shares a login and a pace.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use openstack::{Client, Options};
use service::{Core, HostGuard, Problem, Result};
use shared_models::{CloudId, OwnerId, SiteSettings};
use tokio::sync::Mutex;

use super::{CLOUDS, Reach, Row, guard::OwnerGuard};

/// How long an unused client, and the secrets in it, are kept in memory.
const IDLE_LIMIT: Duration = Duration::from_secs(2 * 3600);

/// A stored cloud, ready to be called.
#[derive(Clone)]
pub struct Cloud {
    pub id: CloudId,
    pub owner: OwnerId,
    pub name: String,
    pub site: SiteSettings,
    pub client: Client,
    /// Equal for two clouds exactly when they have the same Keystone, project and region.
    pub binding: String,
}

/// A client, and the guard that it asks.
#[derive(Clone)]
pub(super) struct Connection {
    pub client: Client,
    guard: Arc<OwnerGuard>,
}

impl Connection {
    fn new(reach: Reach, hosts: HostGuard) -> Result<Self> {
        let guard = Arc::new(OwnerGuard::new(hosts));
        let options = Options { proxy: reach.proxy, ..Options::guarded_by(guard.clone()) };
        Ok(Self { client: Client::new(&reach.login, options).map_err(Problem::invalid)?, guard })
    }
}

struct Cached {
    revision: i64,
    connection: Connection,
    used: Instant,
}

/// The clients of the stored clouds.
#[derive(Clone)]
pub struct Connections {
    core: Core,
    clients: Arc<Mutex<HashMap<CloudId, Cached>>>,
}

impl Connections {
    /// An empty cache.
    pub fn new(core: Core) -> Self {
        Self { core, clients: Arc::default() }
    }

    /// The cloud as it is stored now. Whoever calls this checks its owner.
    pub async fn open(&self, id: CloudId) -> Result<Cloud> {
        let row = sqlx::query_as("SELECT * FROM clouds WHERE id = $1").bind(id).fetch_optional(&self.core.db).await?;
        let row: Row = row.ok_or_else(|| CLOUDS.not_found(id))?;
        Ok(Cloud {
            client: self.cached(&row).await?.client,
            binding: format!("{} {} {}", row.auth_url, row.project_id, row.region),
            id,
            owner: row.object.owner,
            name: row.name,
            site: row.site.0,
        })
    }

    /// The cloud's shared connection, held to its owner's present standing.
    pub(super) async fn cached(&self, row: &Row) -> Result<Connection> {
        let hosts = self.core.host_guard(row.object.owner).await?;
        let mut clients = self.clients.lock().await;
        clients.retain(|_, cached| cached.used.elapsed() < IDLE_LIMIT);
        if let Some(cached) = clients.get_mut(&row.object.id).filter(|cached| cached.revision >= row.revision) {
            cached.used = Instant::now();
            cached.connection.guard.replace(hosts);
            return Ok(cached.connection.clone());
        }
        let connection = Connection::new(row.reach(&self.core)?, hosts)?;
        let cached = Cached { revision: row.revision, connection: connection.clone(), used: Instant::now() };
        clients.insert(row.object.id, cached);
        Ok(connection)
    }

    /// A connection that is not cached, for one of `owner`'s clouds.
    pub(super) async fn connect(&self, owner: OwnerId, reach: Reach) -> Result<Connection> {
        Connection::new(reach, self.core.host_guard(owner).await?)
    }

    /// Carries a connection over to a revision that has the same credentials, so that it keeps its login and its pace.
    pub(super) async fn keep(&self, row: &Row, connection: Connection) {
        let cached = Cached { revision: row.revision, connection, used: Instant::now() };
        self.clients.lock().await.insert(row.object.id, cached);
    }

    pub(super) async fn forget(&self, id: CloudId) {
        self.clients.lock().await.remove(&id);
    }
}

/// A cloud's failure as the answer to a request: 502, since neither the caller nor Runnel is at fault.
pub fn cloud_problem(cloud: &str, error: &openstack::Error) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, format!("cloud {cloud}: {error}"))
}
