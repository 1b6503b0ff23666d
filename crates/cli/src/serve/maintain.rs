//! Commands that work on a server's database directly.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use clap::Args;
use secrecy::SecretString;
use serde_json::json;
use service::postgres::PrivatePostgres;
use service::{Config, Core, rotation};
use sqlx::{ConnectOptions, PgConnection};

use super::server;
use crate::context::Context;

/// Where a server keeps its data: the same settings as for `runnel serve`.
#[derive(Args)]
pub struct Store {
    /// The server's data directory [default: ~/.local/share/runnel]
    #[arg(long, env = "RUNNEL_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The server's Postgres, if it is not the private one
    #[arg(long, env = "DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<SecretString>,
    /// The file that holds the master key [default: master.key in the data directory]
    #[arg(long, env = "RUNNEL_MASTER_KEY_FILE", value_name = "FILE")]
    master_key_file: Option<PathBuf>,
}

/// A store with its database up.
pub struct OpenStore {
    pub config: Config,
    pub db: PgConnection,
    _postgres: Option<PrivatePostgres>,
}

impl Store {
    /// Opens the store, making the private Postgres if there is none yet.
    pub async fn open_or_create(self) -> anyhow::Result<OpenStore> {
        let mut config = self.config();
        let postgres = server::database(&mut config).await?;
        let db = service::database::options(&config)?.connect().await.context("cannot connect to the database")?;
        Ok(OpenStore { config, db, _postgres: postgres })
    }

    /// Opens a store that a server has used.
    pub async fn open(self) -> anyhow::Result<OpenStore> {
        let data_dir = self.config().data_dir();
        ensure!(
            self.database_url.is_some() || data_dir.join("postgres").exists(),
            "{} holds no Runnel database; name the server's with --data-dir or DATABASE_URL",
            data_dir.display()
        );
        self.open_or_create().await
    }

    pub async fn rotate_key(self, context: &Context) -> anyhow::Result<ExitCode> {
        let mut store = self.open().await?;
        let key_file = store.config.master_key_file();
        let done = rotation::rotate(&mut store.db, &key_file).await?;
        context.print(&json!({"keyId": done.key_id, "values": done.values}), || {
            format!(
                "Sealed {} values under the new key {}, which is in {}.\n\
                 Copy it to every server that has its own copy. Login tokens have ended; API tokens go on working.",
                done.values,
                done.key_id,
                key_file.display()
            )
        })
    }

    fn config(&self) -> Config {
        Config {
            data_dir: self.data_dir.clone(),
            database_url: self.database_url.clone(),
            master_key_file: self.master_key_file.clone(),
            ..Config::default()
        }
    }
}

#[derive(Args)]
pub struct ResetPasswordArgs {
    /// Whose password to replace
    username: String,
    #[command(flatten)]
    store: Store,
}

impl ResetPasswordArgs {
    pub async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = self.store.open().await?;
        let core = Core::open(store.config.clone()).await?;
        let password = gateway::reset_password(&core, &self.username).await?;
        context.print(&json!({"password": password}), || password.clone())
    }
}
