//! A worker's own connection, so that its claims and renewals never wait for a pool that its jobs have drained.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::QueryAs;
use sqlx::{ConnectOptions, FromRow, PgConnection, PgPool, Postgres};
use tokio::sync::{Mutex, MutexGuard};

use crate::database::CONNECT_TIMEOUT;

/// How long a statement may take before its connection counts as lost, as it is after a failover.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// One connection, made anew after any failure.
pub(super) struct WorkerConnection {
    options: Arc<PgConnectOptions>,
    idle: Mutex<Option<PgConnection>>,
}

/// The connection, held for one statement.
pub(super) struct Turn<'a> {
    connection: PgConnection,
    idle: MutexGuard<'a, Option<PgConnection>>,
}

impl WorkerConnection {
    pub(super) fn beside(pool: &PgPool) -> Self {
        Self { options: pool.connect_options(), idle: Mutex::default() }
    }

    pub(super) async fn turn(&self) -> sqlx::Result<Turn<'_>> {
        let mut idle = self.idle.lock().await;
        let connection = match idle.take() {
            Some(connection) => connection,
            None => within(CONNECT_TIMEOUT, self.options.connect()).await?,
        };
        Ok(Turn { connection, idle })
    }
}

impl Turn<'_> {
    pub(super) async fn fetch<T>(mut self, query: QueryAs<'_, Postgres, T, PgArguments>) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        let rows = within(STATEMENT_TIMEOUT, query.fetch_all(&mut self.connection)).await?;
        *self.idle = Some(self.connection);
        Ok(rows)
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(limit, work).await.map_err(std::io::Error::from)?
}
