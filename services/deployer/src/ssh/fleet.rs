//! The connections to one provision's machines, opened when first needed and shared.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use russh::keys::{PrivateKey, PublicKey, decode_secret_key};
use service::{Core, HostGuard, HostRefused};
use shared_models::DeployParameter;
use shared_models::internal::{LOST_KEY, ProvisionAccess};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::session::{Login, ensure_same_key};
use super::{Session, SshError, pins};

type SharedLink = Arc<tokio::sync::Mutex<Link>>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(40);
/// How long to wait for a machine that is known to have booted.
const SHORT_WAIT: Duration = Duration::from_secs(15);

/// A provision's machines, as SSH reaches them. Its errors are [`SshError`]s, but for those of the database.
pub struct Fleet {
    core: Core,
    pub access: ProvisionAccess,
    /// Overrides how long to wait for a machine.
    wait: Option<Duration>,
    /// By host and user.
    links: Mutex<HashMap<(String, String), SharedLink>>,
    /// When the wait for each machine ends. After that, each need of it gets one attempt.
    deadlines: Mutex<HashMap<String, Instant>>,
}

#[derive(Default)]
enum Link {
    #[default]
    Unopened,
    Open(Arc<Session>),
    Failed(SshError, Instant),
}

struct Host<'a> {
    id: &'a str,
    label: &'a str,
    address: &'a str,
    port: u16,
    user: &'a str,
    key_pair: Option<&'a str>,
}

impl Fleet {
    pub fn new(core: Core, access: ProvisionAccess, wait: Option<Duration>) -> Self {
        Self { core, access, wait, links: Mutex::default(), deadlines: Mutex::default() }
    }

    pub fn machines(&self) -> &[DeployParameter] {
        &self.access.provision.deploy_parameters
    }

    pub async fn pin_of(&self, host: &str) -> anyhow::Result<Option<pins::Pin>> {
        pins::find(&self.core.db, self.access.provision.object.id, host).await
    }

    /// Logs in, waiting for a machine that may be booting. `on_wait` hears of the first failure.
    pub async fn wait_for(
        &self,
        machine: &DeployParameter,
        on_wait: impl FnOnce(&str),
    ) -> anyhow::Result<Arc<Session>> {
        let (started, mut on_wait) = (Instant::now(), Some(on_wait));
        loop {
            let error = match self.attempt(machine, None).await {
                Err(error) if matches!(error.downcast_ref(), Some(SshError::Unreachable(_))) => error,
                ended => return ended,
            };
            if let Some(power) = self.access.provision.asleep(&machine.name) {
                return Err(SshError::Unreachable(format!("it is {power}; start it first")).into());
            }
            let is_new = machine.server_id.is_some()
                && (self.pin_of(&machine.machine_id).await?.is_none_or(|pin| !pin.booted)
                    || self.may_be_starting().await?);
            let usual =
                if is_new { Duration::from_secs(self.core.config.connect_timeout_seconds.into()) } else { SHORT_WAIT };
            let deadline = *(self.deadlines.lock().unwrap_or_else(PoisonError::into_inner))
                .entry(machine.machine_id.clone())
                .or_insert(started + self.wait.unwrap_or(usual));
            if Instant::now() >= deadline {
                return Err(error);
            }
            if let Some(on_wait) = on_wait.take() {
                on_wait(&error.to_string());
            }
            sleep((started.elapsed() / 4).clamp(Duration::from_millis(500), Duration::from_secs(5))).await;
        }
    }

    /// Whether the provision's machines were started or rebooted so recently that they may still be booting.
    async fn may_be_starting(&self) -> sqlx::Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM operations WHERE subject = $1 AND kind = 'power'
                                AND coalesce(finished_at, now()) > now() - make_interval(secs => $2))",
        );
        let seconds = f64::from(self.core.config.connect_timeout_seconds);
        query.bind(self.access.provision.object.id).bind(seconds).fetch_one(&self.core.db).await
    }

    /// The open connection, or one attempt at a new one, as `user` or else the machine's login user.
    pub async fn attempt(&self, machine: &DeployParameter, user: Option<&str>) -> anyhow::Result<Arc<Session>> {
        let refused = |reason: &str| SshError::Refused(reason.to_owned());
        let host = Host {
            id: &machine.machine_id,
            label: &machine.name,
            address: machine.address.as_deref().ok_or_else(|| refused("it has no address"))?,
            port: machine.port,
            user: (user.or(machine.user.as_deref()))
                .ok_or_else(|| refused("its login user is not known; set it in the template or the site settings"))?,
            key_pair: machine.key_pair.as_deref(),
        };
        let Some(jump) = &machine.jump_host else { return self.link(&host, None).await };
        let through = Host {
            id: &pins::jump_host_id(jump),
            label: &format!("the jump host {}", jump.address),
            address: &jump.address,
            port: jump.port,
            user: &jump.user,
            key_pair: jump.key_pair.as_deref(),
        };
        let through = self.link(&through, None).await.map_err(|error| match error.downcast_ref() {
            Some(SshError::Unreachable(reason)) => SshError::Unreachable(format!("its jump host: {reason}")).into(),
            _ => error,
        })?;
        self.link(&host, Some(through)).await
    }

    /// Has the next command on `machine` log in anew.
    pub fn reset(&self, machine: &DeployParameter) {
        self.links.lock().unwrap_or_else(PoisonError::into_inner).retain(|(host, _), _| *host != machine.machine_id);
    }

    async fn link(&self, host: &Host<'_>, through: Option<Arc<Session>>) -> anyhow::Result<Arc<Session>> {
        let asked = Instant::now();
        let key = (host.id.to_owned(), host.user.to_owned());
        let link = self.links.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let mut link = link.lock().await;
        match &*link {
            Link::Open(session) if !session.is_closed() => return Ok(session.clone()),
            // Those who queued behind an attempt share its failure, or a dead jump host would be tried for each.
            Link::Failed(error, at) if *at > asked => return Err(error.clone().into()),
            _ => {}
        }
        let pinned = self.pin_of(host.id).await?.map(|pin| pin.key);
        let guard = self.core.host_guard(self.access.provision.object.owner).await?;
        let opened = timeout(LOGIN_TIMEOUT, self.open(host, &guard, pinned.as_ref(), through)).await;
        let session = (opened.unwrap_or_else(|_| Err(SshError::Unreachable("SSH does not answer".into()))))
            .map_err(|error| match error {
                SshError::Unreachable(reason) => {
                    SshError::Unreachable(format!("{} port {}: {reason}", host.address, host.port))
                }
                other => other,
            })
            .inspect_err(|error| *link = Link::Failed(error.clone(), Instant::now()))?;
        if pinned.is_none() {
            // Only now, after the login: an address may still lead to its previous holder.
            let pinned = pins::pin(&self.core.db, self.access.provision.object.id, host.id, &session.host_key).await?;
            ensure_same_key(host.label, &pinned, &session.host_key)?;
        }
        let session = Arc::new(session);
        *link = Link::Open(session.clone());
        Ok(session)
    }

    async fn open(
        &self,
        host: &Host<'_>,
        guard: &HostGuard,
        pinned: Option<&PublicKey>,
        through: Option<Arc<Session>>,
    ) -> Result<Session, SshError> {
        let login = Login { host: host.label, user: host.user, key: self.private_key(host.key_pair)?, pinned };
        let addresses = guard.resolve(host.address, host.port).await.map_err(|refusal| {
            let passing = matches!(refusal, HostRefused::Unknown(_));
            if passing { SshError::Unreachable(refusal.to_string()) } else { SshError::Refused(refusal.to_string()) }
        })?;
        let silent = |_| SshError::Unreachable("no answer".into());
        if let Some(through) = through {
            let address = addresses[0].ip().to_string();
            let tunnel = timeout(CONNECT_TIMEOUT, through.tunnel(&address, host.port)).await.map_err(silent)??;
            return Ok(Session::open(tunnel, login).await?.through(through));
        }
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..])).await.map_err(silent)?;
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        Session::open(stream.map_err(|error| SshError::Unreachable(error.kind().to_string()))?, login).await
    }

    fn private_key(&self, name: Option<&str>) -> Result<Arc<PrivateKey>, SshError> {
        let text = name.map_or(Some(&self.access.private_key), |name| self.access.named_keys.get(name));
        if name.is_none() && self.access.private_key.is_empty() {
            return Err(SshError::Refused(LOST_KEY.into()));
        }
        let name = name.unwrap_or("of the provision");
        let text = text.ok_or_else(|| SshError::Refused(format!("the key pair {name} has no stored private key")))?;
        let key = decode_secret_key(text, None);
        key.map(Arc::new).map_err(|error| SshError::Refused(format!("the key pair {name} cannot be used: {error}")))
    }
}
