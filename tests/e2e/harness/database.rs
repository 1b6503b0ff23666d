//! A database and a directory for one test, on a Postgres that all tests share.

use std::hash::{DefaultHasher, Hash, Hasher};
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
use tokio::sync::OnceCell;

use super::{ALLOWED_HOSTS, Client};

/// The Postgres stops when its last test ends. Its files stay, so that only the first run pays for `initdb`.
static SHARED: Mutex<Weak<PrivatePostgres>> = Mutex::new(Weak::new());

/// The name of a database that has had every migration. A copy of it costs far less than the migrations do.
static TEMPLATE: OnceCell<String> = OnceCell::const_new();

/// A database that is dropped with this value.
pub struct TestDatabase {
    postgres: Arc<PrivatePostgres>,
    name: String,
    directory: TempDir,
}

fn shared_postgres() -> Arc<PrivatePostgres> {
    let mut shared = SHARED.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let files = Path::new(env!("CARGO_TARGET_TMPDIR")).join("database");
    let start = || Arc::new(PrivatePostgres::start(&files, &["fsync=off", "max_connections=600"]).unwrap());
    let postgres = shared.upgrade().unwrap_or_else(start);
    *shared = Arc::downgrade(&postgres);
    postgres
}

/// Its name follows from the migrations, so it serves later runs too, and those that start at once take turns.
async fn make_template(postgres: &PrivatePostgres) -> String {
    let migrator = sqlx::migrate!("../../migrations");
    let mut hasher = DefaultHasher::new();
    migrator.iter().for_each(|migration| migration.checksum.hash(&mut hasher));
    let name = format!("template_{:x}", hasher.finish());
    let mut server = PgConnection::connect(&postgres.url("postgres")).await.unwrap();
    sqlx::query("SELECT pg_advisory_lock(0)").execute(&mut server).await.unwrap();
    let existing = sqlx::query("SELECT FROM pg_database WHERE datname = $1").bind(&name);
    if existing.fetch_optional(&mut server).await.unwrap().is_none() {
        let draft = TestDatabase::empty().await;
        let mut connection = draft.connect().await;
        migrator.run(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        let copy = format!("CREATE DATABASE {name} TEMPLATE {}", draft.name);
        sqlx::query(AssertSqlSafe(copy)).execute(&mut server).await.unwrap();
    }
    name
}

impl TestDatabase {
    /// One that has its tables, and no rows.
    pub async fn create() -> Self {
        let postgres = shared_postgres();
        Self::copy_of(TEMPLATE.get_or_init(|| make_template(&postgres)).await).await
    }

    /// One that has had no migration.
    pub async fn empty() -> Self {
        Self::copy_of("template1").await
    }

    async fn copy_of(template: &str) -> Self {
        let (postgres, name) = (shared_postgres(), format!("test_{}", uuid::Uuid::new_v4().simple()));
        let mut server = PgConnection::connect(&postgres.url("postgres")).await.unwrap();
        let create = format!("CREATE DATABASE {name} TEMPLATE {template}");
        sqlx::query(AssertSqlSafe(create)).execute(&mut server).await.unwrap();
        let directory = tempfile::Builder::new().prefix("test-").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { postgres, name, directory }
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
