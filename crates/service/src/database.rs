//! Connecting to Postgres, and migrating it.

use std::time::Duration;

use anyhow::Context;
use secrecy::ExposeSecret;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

use crate::Config;

/// The `application_name` of a server's connections, by which maintenance commands see that one is running.
pub const SERVER_APPLICATION: &str = "runnel-server";

/// One field of every row: an array to bind, so that one statement writes all the rows.
pub fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// The code with which the SQL function `fence` fails.
const LOST_LEASE: &str = "RN001";

/// How long a login may take. Each costs both sides some computing, and after a restart of Postgres all processes log
/// in at once. With a short limit on a busy machine, they would all give up and start again for ever.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach the configured database.
pub fn options(config: &Config) -> anyhow::Result<PgConnectOptions> {
    let url = config.database_url.as_ref().context("DATABASE_URL is not set")?;
    let options: PgConnectOptions = url.expose_secret().parse().context("DATABASE_URL is not a Postgres URL")?;
    Ok(options.disable_statement_logging())
}

/// Migrates the database and opens a server's pool.
pub(crate) async fn open(config: &Config) -> anyhow::Result<PgPool> {
    let options = options(config)?.application_name(SERVER_APPLICATION);
    let mut connection = options.connect().await.context("cannot connect to the database")?;
    // The migrator holds an advisory lock, so services that start together take turns.
    sqlx::migrate!("../../migrations").run(&mut connection).await.context("cannot migrate the database")?;
    connection.close().await?;

    // A frozen process would otherwise keep its row locks, and with them its operations, for ever.
    let idle_timeout = format!("{}s", config.lease_seconds.max(8));
    let options = options.options([("idle_in_transaction_session_timeout", idle_timeout)]);
    // A connection would otherwise keep a buffer as large as the largest plan that it has carried.
    let pool = PgPoolOptions::new().max_connections(config.database_connections).after_release(|connection, _| {
        connection.shrink_buffers();
        Box::pin(std::future::ready(Ok(true)))
    });
    Ok(pool.acquire_timeout(Duration::from_secs(15)).idle_timeout(Duration::from_secs(60)).connect_lazy_with(options))
}

/// Whether the same work may succeed later: a lost connection, a restart, a failover that has left us on a standby, a
/// deadlock or a lost lease.
pub fn is_transient(error: &sqlx::Error) -> bool {
    use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls};
    match error {
        Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed => true,
        Database(error) => error.code().is_some_and(|code| {
            ["08", "25006", "25P03", "40", "53", "57", LOST_LEASE].iter().any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

pub(crate) fn is_lost_lease(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == LOST_LEASE)
}
