//! One client for each stored cloud, so that all work on it shares a login and a pace.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use openstack::{Client, Options};
use service::{Core, Problem, Result};
use shared_models::{CloudId, OwnerId, SiteSettings};
use tokio::sync::Mutex;

use super::{CLOUDS, Reach, Row};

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

struct Cached {
    revision: i64,
    client: Client,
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
            client: self.client(&row).await?,
            binding: format!("{} {} {}", row.auth_url, row.project_id, row.region),
            id,
            owner: row.object.owner,
            name: row.name,
            site: row.site.0,
        })
    }

    pub(super) async fn client(&self, row: &Row) -> Result<Client> {
        let mut clients = self.clients.lock().await;
        clients.retain(|_, cached| cached.used.elapsed() < IDLE_LIMIT);
        if let Some(cached) = clients.get_mut(&row.object.id).filter(|cached| cached.revision >= row.revision) {
            cached.used = Instant::now();
            return Ok(cached.client.clone());
        }
        let client = self.connect(row.reach(&self.core)?)?;
        clients.insert(row.object.id, Cached { revision: row.revision, client: client.clone(), used: Instant::now() });
        Ok(client)
    }

    /// A client that is not cached, held to the operator's limit on hosts.
    pub(super) fn connect(&self, reach: Reach) -> Result<Client> {
        let limit = self.core.config.allowed_hosts.clone();
        let guard = Arc::new(move |host: &str, address: Option<IpAddr>| {
            let verdict = address.map_or_else(|| limit.check_name(host), |address| limit.check(host, address));
            verdict.map_err(|refusal| refusal.to_string())
        });
        let options = Options { proxy: reach.proxy, ..Options::guarded_by(guard) };
        Client::new(&reach.login, options).map_err(Problem::invalid)
    }

    /// Carries a client over to a revision that has the same credentials, so that it keeps its login and its pace.
    pub(super) async fn keep(&self, row: &Row, client: Client) {
        self.clients
            .lock()
            .await
            .insert(row.object.id, Cached { revision: row.revision, client, used: Instant::now() });
    }

    pub(super) async fn forget(&self, id: CloudId) {
        self.clients.lock().await.remove(&id);
    }
}

/// A cloud's failure as the answer to a request: 502, since neither the caller nor Runnel is at fault.
pub fn cloud_problem(cloud: &str, error: &openstack::Error) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, format!("cloud {cloud}: {error}"))
}
