//! A simulated OpenStack, spoken to over HTTP by the same client as a real one.
//!
//! It is strict where the real one is, and it can be slow or faulty on request. [`Sandbox`] starts one and lets a
//! test watch it, interfere with its requests and play its operator.
//!
//! The simulation is synchronous: a request is one transaction on `Cloud`, and what a real cloud does in the
//! background is a timer. All waiting and all faults live in `front`.

mod api;
mod cloud;
mod compute;
mod config;
mod fault;
mod front;
pub mod guest;
mod identity;
mod image;
mod network;
mod operator;
mod paging;
mod quota;
mod request_log;
mod seed;
mod services;
mod store;
#[cfg(test)]
mod tests;
mod tls;
mod volume;

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::Context;
use tempfile::TempDir;
use tokio::sync::oneshot;

pub use crate::api::Failure;
pub use crate::config::Config;
pub use crate::fault::{Call, Faults, Verdict};
use crate::front::Front;
pub use crate::identity::PASSCODE;
pub use crate::operator::{Boot, Item};
pub use crate::seed::PASSWORD;

/// A running simulated cloud. It has a thread of its own, and stops with all its guests when dropped.
pub struct Sandbox {
    front: Arc<Front>,
    authority: Option<String>,
    folder: TempDir,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Sandbox {
    /// Starts a freshly seeded cloud.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        config.check()?;
        let listener = std::net::TcpListener::bind(config.listen)
            .with_context(|| format!("cannot listen on {}", config.listen))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let folder = tempfile::Builder::new().prefix("runnel-sandbox-").tempdir()?;
        let tls = config.tls.then(|| tls::Identity::generate(address.ip())).transpose()?;
        let authority = tls.as_ref().map(|tls| tls.authority_pem.clone());
        if let Some(authority) = &authority {
            std::fs::write(folder.path().join("ca.pem"), authority)?;
        }
        let guests = config.guests.then(|| guest::Guests::new(folder.path())).transpose()?;
        let log = config.request_log.as_deref().map(request_log::RequestLog::create).transpose()?;
        let url = format!("{}://{address}", if config.tls { "https" } else { "http" });
        let cloud = seed::cloud(config, url, guests.as_ref().map(guest::Guests::site))
            .map_err(|failure| anyhow::anyhow!("cannot seed the sandbox: {failure}"))?;
        let front = Arc::new(Front::new(cloud));

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let serving = front.clone().serve(listener, tls, guests, log, stopped);
        let thread = std::thread::Builder::new().name("sandbox".into()).spawn(move || {
            if let Err(error) = runtime.block_on(serving) {
                tracing::error!("the sandbox stopped: {error}");
            }
        })?;
        Ok(Self { front, authority, folder, running: Some((stop, thread)) })
    }

    /// The scheme, address and port. The services are under `/identity`, `/compute`, `/network`, `/volume`,
    /// `/image`, `/load-balancer`, `/dns`, `/object-store`, `/share`, `/key-manager` and `/alarming`;
    /// in any region but the first, the region's name comes before that.
    pub fn url(&self) -> String {
        self.front.cloud().url.clone()
    }

    /// Keystone's URL.
    pub fn auth_url(&self) -> String {
        format!("{}/identity/v3", self.url())
    }

    /// The certificate of the private authority, when serving TLS.
    pub fn authority_pem(&self) -> Option<&str> {
        self.authority.as_deref()
    }

    /// A file that holds [`Self::authority_pem`] for as long as the sandbox runs.
    fn authority_file(&self) -> Option<PathBuf> {
        self.authority.as_ref().map(|_| self.folder.path().join("ca.pem"))
    }

    /// A `clouds.yaml` with the entries `sandbox-demo` and `sandbox-admin`. Each further region adds the same two
    /// with `-REGION` appended.
    pub fn clouds_yaml(&self) -> String {
        let auth_url = self.auth_url();
        let regions = self.front.cloud().config.regions.clone();
        let cacert = self.authority_file().map(|file| format!("    cacert: {}\n", file.display())).unwrap_or_default();
        let mut text = String::from("clouds:\n");
        for (index, region) in regions.iter().enumerate() {
            let suffix = if index == 0 { String::new() } else { format!("-{region}") };
            for user in ["demo", "admin"] {
                let _ = write!(
                    text,
                    "  sandbox-{user}{suffix}:
    region_name: {region}
    interface: public
    identity_api_version: 3
{cacert}    auth:
      auth_url: {auth_url}
      username: {user}
      password: {PASSWORD}
      project_name: {user}
      user_domain_name: Default
      project_domain_name: Default
"
                );
            }
        }
        text
    }

    /// Has `decide` rule on every request from now on, in place of any earlier interceptor. It runs on the sandbox's
    /// thread with no lock held, so it may use the sandbox; while it blocks, nothing else is served.
    pub fn intercept(&self, decide: impl Fn(&Call) -> Verdict + Send + Sync + 'static) {
        self.front.traffic().interceptor = Some(Arc::new(decide));
    }

    /// Removes the interceptor. Held requests stay held.
    pub fn stop_intercepting(&self) {
        self.front.traffic().interceptor = None;
    }

    /// Lets every held request take effect, in order of arrival, and returns how many there were.
    pub fn release_held(&self) -> usize {
        self.front.release_held()
    }

    /// How many requests are still to take effect: held, delayed or late ones.
    pub fn pending(&self) -> usize {
        let traffic = self.front.traffic();
        traffic.held.len() + traffic.under_way
    }

    /// Replaces the random faults.
    pub fn set_faults(&self, faults: Faults) {
        self.front.cloud().config.faults = faults;
    }

    /// The requests received so far (the latest 200,000), oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.front.traffic().log.iter().cloned().collect()
    }

    /// Those of [`Self::calls`] that ask for a change.
    pub fn writes(&self) -> Vec<Call> {
        self.front.traffic().log.iter().filter(|call| call.is_write()).cloned().collect()
    }

    /// How many requests have been received, which is also the next one's sequence number.
    pub fn call_count(&self) -> usize {
        self.front.traffic().count
    }

    /// Empties the log, and numbers requests from zero again.
    pub fn clear_calls(&self) {
        let mut traffic = self.front.traffic();
        traffic.log.clear();
        traffic.count = 0;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // An interceptor can hold the last reference, and a thread cannot wait for itself.
            if thread.thread().id() != std::thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}
