//! One or more services running in this process.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::future::{join_all, select_all};
use service::postgres::PrivatePostgres;
use service::{Config, Core, Running, ServiceName};
use tokio::net::TcpListener;

use super::{first_admin, openapi};

/// Running services, and the private Postgres if they use one.
pub struct Server {
    /// Where the first service listens.
    pub url: String,
    /// The admin's password, if this start made the user and had to invent one.
    pub generated_password: Option<String>,
    core: Core,
    services: Vec<Running>,
    postgres: Option<Arc<PrivatePostgres>>,
}

impl Server {
    /// Starts the services. The first takes `config.listen`; the others take free ports on loopback.
    pub async fn start(names: &[ServiceName], mut config: Config) -> anyhow::Result<Self> {
        let mut listeners = Vec::new();
        let mut urls = Vec::new();
        for &name in names {
            let address = match listeners.is_empty() {
                true => config.listen.unwrap_or(name.default_address()),
                false => SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            };
            let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
            urls.push(advertise(&mut config, name, listener.local_addr()?)?);
            listeners.push((name, listener));
        }
        let postgres = database(&mut config).await?.map(Arc::new);
        let core = Core::open(config).await?;

        let mut services = Vec::new();
        for (name, listener) in listeners {
            let service = match name {
                ServiceName::Gateway => gateway::start(core.clone(), &openapi::behind_gateway()).await,
                ServiceName::Planner => planner::start(core.clone()).await,
                ServiceName::Provisioner => provisioner::start(core.clone()).await,
                ServiceName::Deployer => deployer::start(core.clone()).await,
            };
            services.push((service.with_context(|| format!("cannot start the {name}"))?, listener));
        }
        // The gateway starts last, so that the services behind it are up and the admin exists once it answers.
        let mut generated_password = None;
        let mut running = Vec::new();
        for (&name, (service, listener)) in names.iter().zip(services).rev() {
            if name == ServiceName::Gateway {
                generated_password = gateway::create_first_admin(&core).await?;
            }
            let started = service.run(&core, listener);
            running.push(started.map_err(|error| match &generated_password {
                Some(password) => anyhow!("{error:#}\n{}", first_admin::announce(&core.config.data_dir(), password)),
                None => error,
            })?);
        }
        Ok(Self { url: urls.swap_remove(0), generated_password, core, services: running, postgres })
    }

    /// Keeps the private Postgres up. Returns only if something is broken for good.
    pub async fn broken(&mut self) -> anyhow::Error {
        let panicked = select_all(self.services.iter_mut().map(|service| Box::pin(service.broken())));
        tokio::select! {
            (error, ..) = panicked => anyhow::Error::from(error).context("a service broke down"),
            Err(error) = keep_up(self.postgres.clone()) => error,
        }
    }

    /// Stops the services gracefully, and then the private Postgres unless another process is using it.
    pub async fn stop(self) {
        self.core.stopping.cancel();
        join_all(self.services.into_iter().map(Running::stop)).await;
        // A request that outlasted the stop may still hold a connection, and is not worth waiting for.
        tokio::time::timeout(Duration::from_secs(2), self.core.close()).await.ok();
    }
}

async fn keep_up(postgres: Option<Arc<PrivatePostgres>>) -> anyhow::Result<()> {
    let Some(postgres) = postgres else { return Ok(()) };
    loop {
        tokio::time::sleep(Duration::from_secs(3)).await;
        let postgres = postgres.clone();
        tokio::task::spawn_blocking(move || postgres.revive()).await??;
    }
}

/// Points `config` at the private Postgres, which this starts or joins, unless it names a database already.
pub async fn database(config: &mut Config) -> anyhow::Result<Option<PrivatePostgres>> {
    if config.database_url.is_some() {
        return Ok(None);
    }
    let data_dir = config.data_dir();
    let postgres = tokio::task::spawn_blocking(move || PrivatePostgres::start(&data_dir, &[])).await??;
    config.database_url = Some(postgres.url("postgres").into());
    Ok(Some(postgres))
}

/// Records in `config` where a service of this process is reached, and returns that URL.
fn advertise(config: &mut Config, name: ServiceName, mut address: SocketAddr) -> anyhow::Result<String> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let is_tls = name == ServiceName::Gateway && config.tls_certificate.is_some();
    let text = format!("{}://{address}", if is_tls { "https" } else { "http" });
    let url = text.parse()?;
    match name {
        ServiceName::Gateway => config.public_url = config.public_url.take().or(Some(url)),
        ServiceName::Planner => config.planner_url = url,
        ServiceName::Provisioner => config.provisioner_url = url,
        ServiceName::Deployer => config.deployer_url = url,
    }
    Ok(text)
}
