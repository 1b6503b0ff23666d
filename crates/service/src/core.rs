//! What the parts of a running server share.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use shared_models::{OwnerId, UserId};
use sqlx::PgPool;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::hosts::OwnAddressCache;
use crate::notify::Notifications;
use crate::token::SigningKey;
use crate::{Access, Caller, Config, MasterKey, Result, Sealed, Sealer, ServiceName, database};

/// A server's settings, database and keys. Cheap to clone.
#[derive(Clone)]
pub struct Core(Arc<Shared>);

/// The fields of a [`Core`].
pub struct Shared {
    pub config: Config,
    pub db: PgPool,
    pub sealer: Sealer,
    /// Names this installation in the markers on cloud resources. It survives a backup and restore.
    pub installation: Uuid,
    pub signing_key: SigningKey,
    /// For calls between services. It ignores proxy settings and follows no redirect.
    pub http: reqwest::Client,
    /// Cancelled when the server begins to stop, so that endless replies can end.
    pub stopping: CancellationToken,
    pub(crate) notifications: Notifications,
    pub(crate) own_addresses: OwnAddressCache,
    pub(crate) request_rate: DefaultKeyedRateLimiter<UserId>,
}

impl std::ops::Deref for Core {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Core {
    /// Connects to `config.database_url`, migrates it, and checks that the master key is the one that it needs.
    pub async fn open(config: Config) -> anyhow::Result<Self> {
        let db = database::open(&config).await?;
        let (installation, sealer, signing_key) = open_installation(&db, &config).await?;
        let burst = config.requests_per_second.saturating_mul(const { NonZeroU32::new(10).unwrap() });
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        // Loading the system's certificates takes time and memory, which plain HTTP has no use for.
        let uses_tls = ServiceName::ALL[1..].iter().any(|&peer| config.url_of(peer).starts_with("https:"));
        let http = if uses_tls { http } else { http.tls_certs_only([]) };
        Ok(Self(Arc::new(Shared {
            notifications: Notifications::listen(&db),
            own_addresses: OwnAddressCache::new(&config)?,
            request_rate: RateLimiter::keyed(Quota::per_second(config.requests_per_second).allow_burst(burst)),
            http: http.connect_timeout(Duration::from_secs(5)).build()?,
            stopping: CancellationToken::new(),
            config,
            db,
            sealer,
            installation,
            signing_key,
        })))
    }

    /// Closes every connection to the database, so that none is still in use when a private Postgres stops.
    pub async fn close(&self) {
        tokio::join!(self.notifications.close(), self.db.close());
    }

    /// The gateway's address for users and machines, with no slash at the end.
    pub fn public_url(&self) -> String {
        self.config.url_of(ServiceName::Gateway)
    }

    /// Call this before sending a secret: it checks that the caller may have the owner's secrets, and records the read.
    /// `what` names the secret (`private key of web`), and `subject` is the id of the object that holds it.
    pub async fn reveal(&self, caller: &Caller, owner: OwnerId, subject: impl Into<Uuid>, what: &str) -> Result<()> {
        caller.require(owner, Access::Act)?;
        let subject = subject.into();
        sqlx::query("INSERT INTO secret_reads (id, owner_id, actor_id, subject, name) VALUES ($1, $2, $3, $4, $5)")
            .bind(Uuid::now_v7())
            .bind(owner)
            .bind(caller.actor())
            .bind(subject)
            .bind(what)
            .execute(&self.db)
            .await?;
        tracing::info!(%owner, %subject, what, "a secret was read");
        Ok(())
    }
}

/// Loads the installation, or makes it and its master key on the first start.
async fn open_installation(db: &PgPool, config: &Config) -> anyhow::Result<(Uuid, Sealer, SigningKey)> {
    let key_file = config.master_key_file();
    let mut tx = db.begin().await?;
    // Of services that start together, only the first may make a key.
    sqlx::query("LOCK TABLE installation IN EXCLUSIVE MODE").execute(&mut *tx).await?;
    let row: Option<(Uuid, Sealed)> =
        sqlx::query_as("SELECT id, signing_key FROM installation").fetch_optional(&mut *tx).await?;
    if !key_file.exists() {
        ensure!(
            row.is_none(),
            "the master key {} is missing, and this database's secrets cannot be read without it. \
             Put it back, or name it with RUNNEL_MASTER_KEY_FILE",
            key_file.display()
        );
        Sealer::new(MasterKey::generate()).write(&key_file)?;
    }
    let sealer = Sealer::read(&key_file)?;
    let (id, sealed) = match row {
        Some(row) => row,
        None => {
            sqlx::query_as("INSERT INTO installation (id, signing_key) VALUES ($1, $2) RETURNING id, signing_key")
                .bind(Uuid::new_v4())
                .bind(sealer.seal_bytes(&SigningKey::generate_pkcs8()?))
                .fetch_one(&mut *tx)
                .await?
        }
    };
    tx.commit().await?;
    let der = sealer.open_bytes(&sealed);
    let der = der.with_context(|| format!("{} is the wrong master key for this database", key_file.display()))?;
    Ok((id, sealer, SigningKey::from_pkcs8(&der)?))
}
