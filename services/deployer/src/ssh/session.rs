//! One SSH connection: the handshake, the host key check and the login.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::client::{self, Handle, Msg};
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, ChannelStream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, SemaphorePermit};

/// OpenSSH allows ten commands on a connection. The rest is slack for those that are closing, and for a cancel.
const COMMANDS_AT_ONCE: usize = 7;

/// Why a machine could not be logged in to.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SshError {
    /// It may pass: the machine may be booting.
    #[error("{0}")]
    Unreachable(String),
    /// Trying again would not help.
    #[error("{0}")]
    Refused(String),
    #[error(
        "the host key of {host} has changed from {pinned} to {shown}, so it may not be the same machine. \
         If the change is yours, accept the new key \
         (command line: `runnel ssh --renew-host-key`, or `--renew-jump-host-key`)"
    )]
    KeyChanged { host: String, pinned: String, shown: String },
}

impl From<russh::Error> for SshError {
    fn from(error: russh::Error) -> Self {
        Self::Unreachable(format!("SSH failed: {error}"))
    }
}

/// Who logs in where.
pub struct Login<'a> {
    /// The host as messages call it.
    pub host: &'a str,
    pub user: &'a str,
    pub key: Arc<PrivateKey>,
    pub pinned: Option<&'a PublicKey>,
}

/// A connection that is logged in.
pub struct Session {
    handle: Handle<KeyCheck>,
    commands: Semaphore,
    pub host_key: PublicKey,
    /// The jump host's connection, which must stay open for as long as this one.
    _through: Option<Arc<Session>>,
}

impl Session {
    /// Logs in over `stream`. A host that shows another key than the pinned one is told nothing.
    pub async fn open<S>(stream: S, login: Login<'_>) -> Result<Self, SshError>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let mut config = client::Config {
            keepalive_interval: Some(Duration::from_secs(15)),
            keepalive_max: 4,
            ..Default::default()
        };
        if let Some(pinned) = login.pinned {
            // A host that has gained a key of a better type must still show the pinned one.
            let is_pinned_type = |algorithm: &russh::keys::Algorithm| {
                *algorithm == pinned.algorithm() || (algorithm.clone().is_rsa() && pinned.algorithm().is_rsa())
            };
            config.preferred.key.to_mut().sort_by_key(|algorithm| !is_pinned_type(algorithm));
        }
        let shown = Arc::new(OnceLock::new());
        let check = KeyCheck { pinned: login.pinned.cloned(), shown: shown.clone() };
        let connected = client::connect_stream(Arc::new(config), stream, check).await;
        if let (Some(pinned), Some(shown)) = (login.pinned, shown.get()) {
            ensure_same_key(login.host, pinned, shown)?;
        }
        let mut handle = connected?;
        let host_key = shown.get().cloned().ok_or_else(|| SshError::Unreachable("it showed no host key".into()))?;
        let hash = match login.key.algorithm().is_rsa() {
            true => handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)),
            false => None,
        };
        if !handle.authenticate_publickey(login.user, PrivateKeyWithHashAlg::new(login.key, hash)).await?.success() {
            // cloud-init may not have made the user yet.
            return Err(SshError::Unreachable(format!("it does not accept the key for the user {}", login.user)));
        }
        Ok(Self { handle, commands: Semaphore::new(COMMANDS_AT_ONCE), host_key, _through: None })
    }

    pub(super) fn through(self, jump_host: Arc<Self>) -> Self {
        Self { _through: Some(jump_host), ..self }
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    /// A connection from this host to another.
    pub async fn tunnel(&self, address: &str, port: u16) -> Result<ChannelStream<Msg>, SshError> {
        let channel = self.handle.channel_open_direct_tcpip(address, port.into(), "127.0.0.1", 0).await;
        let failed = |error| SshError::Unreachable(format!("the jump host could not connect to it: {error}"));
        Ok(channel.map_err(failed)?.into_stream())
    }

    /// Waits until the host has room for another command.
    pub(super) async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.commands.acquire().await.ok()
    }

    pub(super) async fn channel(&self) -> Result<Channel<Msg>, russh::Error> {
        self.handle.channel_open_session().await
    }
}

/// Refuses a host key that is not the pinned one.
pub fn ensure_same_key(host: &str, pinned: &PublicKey, shown: &PublicKey) -> Result<(), SshError> {
    if pinned.key_data() == shown.key_data() {
        return Ok(());
    }
    let [pinned, shown] = [pinned, shown].map(|key| key.fingerprint(HashAlg::Sha256).to_string());
    Err(SshError::KeyChanged { host: host.to_owned(), pinned, shown })
}

struct KeyCheck {
    pinned: Option<PublicKey>,
    shown: Arc<OnceLock<PublicKey>>,
}

impl client::Handler for KeyCheck {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        let first = self.shown.get_or_init(|| key.clone());
        Ok(self.pinned.as_ref().unwrap_or(first).key_data() == key.key_data())
    }
}
