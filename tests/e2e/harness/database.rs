//! A database and a directory for one test, on a Postgres that all tests share.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};

use chrono::{TimeDelta, Utc};
use service::postgres::{self, PrivatePostgres};
use service::token::Bearer;
use service::{Config, Core, Running, Service};
use shared_models::UserId;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use super::{ALLOWED_HOSTS, Client};

/// The Postgres stops when its last test ends. Its files stay, so that only the first run pays for `initdb`.
static SHARED: Mutex<Weak<PrivatePostgres>> = Mutex::new(Weak::new());

/// An empty database, dropped with this value.
pub struct TestDatabase {
    postgres: Arc<PrivatePostgres>,
    name: String,
    directory: TempDir,
}

impl TestDatabase {
    pub async fn create() -> Self {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let postgres = {
            let mut shared = SHARED.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let settings = ["fsync=off", "max_connections=600"];
            let start = || Arc::new(PrivatePostgres::start(&root.join("database"), &settings).unwrap());
            let postgres = shared.upgrade().unwrap_or_else(start);
            *shared = Arc::downgrade(&postgres);
            postgres
        };
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        let mut connection = PgConnection::connect(&postgres.url("postgres")).await.unwrap();
        sqlx::query(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
        Self { postgres, name, directory: tempfile::Builder::new().prefix("test-").tempdir_in(root).unwrap() }
    }

    pub fn url(&self) -> String {
        self.postgres.url(&self.name)
    }

    /// A path in the test's own directory, which is also the data directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url()).await.unwrap()
    }

    /// Everything in the database, as SQL.
    pub fn dump(&self) -> String {
        self.dump_with(&[])
    }

    /// Like [`Self::dump`], with options for `pg_dump`.
    pub fn dump_with(&self, options: &[&str]) -> String {
        let output = self.program("pg_dump").args(options).arg(self.url()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Settings for a service in this process. Change what you need, and give them to [`Core::open`].
    pub fn config(&self) -> Config {
        Config {
            database_url: Some(self.url().into()),
            data_dir: Some(self.path("")),
            allowed_hosts: ALLOWED_HOSTS.parse().unwrap(),
            ..Config::default()
        }
    }

    /// Runs a service in this process, on a free port.
    pub async fn run(&self, core: &Core, service: Service) -> Running {
        service.run(core, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap()).unwrap()
    }

    /// A client of a service in this process, as the user `name`, who is made if need be and has no password.
    pub async fn client(&self, core: &Core, service: &Running, name: &str) -> Client {
        let upsert = "WITH owner AS (INSERT INTO owners VALUES ($1) RETURNING id)
                      INSERT INTO users (id, username, password_hash, role) SELECT id, $2, '', 'user' FROM owner
                      ON CONFLICT (username) DO UPDATE SET updated_at = now() RETURNING id";
        let sub = sqlx::query_scalar(upsert).bind(UserId::generate()).bind(name).fetch_one(&core.db).await.unwrap();
        let token = core.signing_key.sign(Bearer::User { sub, generation: 0 }, Utc::now() + TimeDelta::hours(1));
        Client::new(&format!("http://{}", service.address)).with_token(&token.unwrap())
    }

    fn program(&self, name: &str) -> Command {
        Command::new(postgres::programs(None).unwrap_or_default().join(name))
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let server = format!("--maintenance-db={}", self.postgres.url("postgres"));
        if let Err(error) = self.program("dropdb").args(["--force", &server, &self.name]).status() {
            eprintln!("cannot drop the database {}: {error}", self.name);
        }
        if std::thread::panicking() {
            self.directory.disable_cleanup(true);
            eprintln!("this test's files and logs are in {}", self.directory.path().display());
        }
    }
}
