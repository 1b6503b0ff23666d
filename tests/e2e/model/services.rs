//! Runnel's services in this process, on a database that can be saved and put back in milliseconds.

use std::net::TcpListener;
use std::num::NonZeroU32;
use std::time::Duration;

use provisioner::Settings;
use serde_json::Value;
use service::{Config, Core, Running};
use sqlx::AssertSqlSafe;

use super::backup::{Backup, tables};
use crate::harness::{Client, TestDatabase, text};

pub const USERS: [&str; 2] = ["ann", "bob"];

pub struct Services {
    provisioner: Option<Running>,
    planner: Running,
    gateway: Running,
    /// Outlives each provisioner, so that the others find its successor at the same address.
    socket: TcpListener,
    clients: Vec<Client>,
    tables: Vec<String>,
    /// The database with its users and nothing else.
    empty: Backup,
    core: Core,
    _database: TestDatabase,
}

fn listen() -> TcpListener {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

fn run(core: &Core, service: service::Service, socket: &TcpListener) -> Running {
    service.run(core, tokio::net::TcpListener::from_std(socket.try_clone().unwrap()).unwrap()).unwrap()
}

impl Services {
    pub async fn start() -> Self {
        let database = TestDatabase::create().await;
        let (socket, planner_socket) = (listen(), listen());
        let url = |socket: &TcpListener| format!("http://{}", socket.local_addr().unwrap()).parse().unwrap();
        let config = Config {
            provisioner_url: url(&socket),
            planner_url: url(&planner_socket),
            lease_seconds: 120,
            requests_per_second: NonZeroU32::MAX,
            ..database.config()
        };
        let core = Core::open(config).await.unwrap();
        let planner = run(&core, planner::start(core.clone()).await.unwrap(), &planner_socket);
        let gateway = run(&core, gateway::start(core.clone(), &[]).await.unwrap(), &listen());
        let mut clients = Vec::new();
        for user in USERS {
            clients.push(database.client(&core, &gateway, user).await);
        }
        let (tables, empty) = (tables(&core.db).await, Backup::take(&core.db).await);
        Self { provisioner: None, planner, gateway, socket, clients, tables, empty, core, _database: database }
    }

    /// Starts a provisioner on an empty database.
    pub async fn reset(&mut self) {
        self.restore(&self.empty.clone()).await;
    }

    // Each request goes straight to its service, which saves the gateway's share of the work.
    pub fn provisioner(&self, user: usize) -> Client {
        self.clients[user].at(&format!("http://{}", self.socket.local_addr().unwrap()))
    }

    pub fn planner(&self, user: usize) -> Client {
        self.clients[user].at(&format!("http://{}", self.planner.address))
    }

    pub fn gateway(&self, user: usize) -> Client {
        self.clients[user].at(&format!("http://{}", self.gateway.address))
    }

    async fn kill_provisioner(&mut self) {
        if let Some(running) = self.provisioner.take() {
            running.crash().await;
        }
    }

    fn start_provisioner(&mut self) {
        let settings = Settings {
            sweep_interval: Duration::from_millis(250),
            resource_timeout: Duration::from_secs(5),
            ..Settings::from(&self.core.config)
        };
        let service = provisioner::with_settings(self.core.clone(), settings);
        self.provisioner = Some(run(&self.core, service, &self.socket));
    }

    /// Drops all that the provisioner has in memory, lets its leases run out, and starts another.
    pub async fn crash(&mut self) {
        self.kill_provisioner().await;
        let expire = "UPDATE operations SET lease_until = now() WHERE finished_at IS NULL AND service = 'provisioner'";
        sqlx::query(expire).execute(&self.core.db).await.unwrap();
        self.start_provisioner();
    }

    pub async fn back_up(&self) -> Backup {
        Backup::take(&self.core.db).await
    }

    pub async fn restore(&mut self, backup: &Backup) {
        self.kill_provisioner().await;
        backup.restore(&self.core.db).await;
        self.start_provisioner();
    }

    /// A row of any table that has one of these texts in it, plainly or as bytes.
    pub async fn row_with(&self, texts: &[&str]) -> Option<String> {
        let each = self.tables.iter().map(|table| format!("SELECT '{table}' || {table}.*::text FROM {table}"));
        let rows = each.collect::<Vec<_>>().join(" UNION ALL ");
        let query = format!("SELECT line FROM ({rows}) AS lines (line) WHERE line LIKE ANY ($1) LIMIT 1");
        let patterns: Vec<_> =
            texts.iter().flat_map(|text| [format!("%{text}%"), format!("%{}%", hex::encode(text))]).collect();
        sqlx::query_scalar(AssertSqlSafe(query)).bind(patterns).fetch_optional(&self.core.db).await.unwrap()
    }

    /// Waits for an operation to end in any way, and returns it.
    pub async fn finished(&self, operation: &Value) -> Value {
        serde_json::json!(self.core.await_operation(text(operation, "id").parse().unwrap()).await.unwrap())
    }

    /// Has the sweeper look at every tombstone on its next round.
    pub async fn hurry_sweeper(&self) {
        sqlx::query("UPDATE tombstones SET next_sweep = now()").execute(&self.core.db).await.unwrap();
    }

    /// Whether a timer is about to shelve what a destroy has left of an expired provision.
    pub async fn is_shelving_due(&self) -> bool {
        let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM provisions WHERE power_retry_at <= now())");
        query.fetch_one(&self.core.db).await.unwrap()
    }
}
