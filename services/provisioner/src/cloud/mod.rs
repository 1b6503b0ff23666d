//! The calls that the steps of one operation share on one cloud: reads, bulk creates, and one poll for all.

mod bulk;
mod queues;
mod view;
mod watch;

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use openstack::{Api, Class, Client};
use serde_json::Value;
use service::Core;
use shared_models::Flavor;
use tokio_util::sync::CancellationToken;
use topology::Kind;
use topology::kind::Service;

pub use self::view::{ListFilter, View};
pub use self::watch::{SHORTEST_POLL, poll_interval};
use crate::app::{App, Settings};
use crate::credentials::Cloud;
use crate::facts::CloudFacts;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::ledger::Ledger;
use crate::marker::Prefix;
use crate::once::Once;

/// The client's name for a service.
pub fn api(service: Service) -> Api {
    match service {
        Service::Identity => Api::Identity,
        Service::Network => Api::Network,
        Service::Compute => Api::Compute,
        Service::Volume => Api::Volume,
        Service::Image => Api::Image,
        Service::LoadBalancer => Api::LoadBalancer,
        Service::Dns => Api::Dns,
        Service::ObjectStore => Api::ObjectStore,
        Service::Share => Api::Share,
        Service::KeyManager => Api::KeyManager,
        Service::Alarming => Api::Alarming,
    }
}

/// The body of a request for one object: under `key`, or bare for the empty key.
pub fn wrapped(key: &str, object: Value) -> Value {
    if key.is_empty() { object } else { serde_json::json!({key: object}) }
}

/// The object under `key` in a reply, or the whole reply for the empty key. A success that has none, as a proxy in
/// trouble can send, says nothing about what the cloud has done.
pub fn object_in(mut reply: Value, key: &str) -> Result<Value> {
    let object = if key.is_empty() { Some(reply) } else { reply.get_mut(key).map(Value::take) };
    let object = object.filter(|object| object.as_object().is_some_and(|fields| !fields.is_empty()));
    object.ok_or_else(|| Fault::new(Class::Unknown, "the cloud answered with a success, but without the object"))
}

/// A cloud, and what the steps of one operation share of it.
pub struct Site {
    pub core: Core,
    pub settings: Settings,
    pub cloud: Cloud,
    /// Stops making calls once the operation is cancelled.
    pub client: Client,
    pub facts: Arc<CloudFacts>,
    /// Held while a router's whole list of routes is rewritten.
    pub routes: tokio::sync::Mutex<()>,
    pub queues: queues::Queues,
    cancel: CancellationToken,
    batches: bulk::Batches,
    watches: Once<Kind, Arc<watch::Watch>>,
}

impl Deref for Site {
    type Target = CloudFacts;

    fn deref(&self) -> &CloudFacts {
        &self.facts
    }
}

impl Site {
    pub async fn open(
        app: &App,
        cloud: Cloud,
        prefix: Option<Prefix>,
        ledger: Arc<Ledger>,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let client = cloud.client.until(cancel.clone());
        let identity = client.identity().await.map_err(|error| Fault::from(error).about(&cloud.name))?;
        let mut services = HashSet::new();
        for service in Service::ALL {
            services.extend(client.has(api(service)).await?.then_some(service));
        }
        let facts = CloudFacts {
            id: cloud.id,
            name: cloud.name.clone(),
            binding: cloud.binding.clone(),
            project: identity.project_id,
            services,
            prefix,
            ledger,
            answers: Default::default(),
        };
        Ok(Self {
            core: app.core.clone(),
            settings: app.settings,
            cloud,
            client,
            facts: Arc::new(facts),
            cancel,
            routes: tokio::sync::Mutex::default(),
            queues: queues::Queues::default(),
            batches: bulk::Batches::default(),
            watches: Once::default(),
        })
    }

    /// Sleeps, unless the operation is cancelled meanwhile.
    pub async fn pause(&self, duration: Duration) -> Result<()> {
        self.cancel.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or_else(Fault::cancelled)
    }

    /// The pause before try number `tries` + 1.
    pub async fn back_off(&self, tries: u32) -> Result<()> {
        self.pause(Duration::from_millis(50 << tries.min(6))).await
    }

    pub async fn read_flavors(&self) -> Result<()> {
        let read = async { Ok(Arc::new(crate::catalog::flavors(&self.client).await?)) };
        self.answers.flavors.get((), read).await.map(drop)
    }

    pub async fn read_flavor(&self, name_or_id: &str) -> Result<Option<Flavor>> {
        self.read_flavors().await?;
        self.flavor(name_or_id)
    }

    pub async fn read_extensions(&self) -> Result<()> {
        let read = async {
            let listed = self.client.list(Api::Network, "extensions", "extensions", &[]).await.or_gone()?;
            Ok(listed.map(|all| Arc::new(all.iter().map(|extension| extension.text("alias").to_owned()).collect())))
        };
        self.answers.extensions.get((), read).await.map(drop)
    }
}
