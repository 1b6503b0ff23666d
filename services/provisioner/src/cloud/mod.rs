//! One cloud as one operation sees it: shared reads, bulk creates, one poll for all, and look-ups by name.

mod bulk;
mod lookup;
mod once;
mod view;
mod watch;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openstack::{Api, Class, Client};
use serde_json::Value;
use service::Core;
use shared_models::Flavor;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use topology::Kind;
use topology::kind::Target;

pub use self::lookup::could_be_id;
pub use self::once::Once;
pub use self::view::View;
use crate::app::{App, Settings};
use crate::credentials::Cloud;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::ledger::Ledger;
use crate::marker::Prefix;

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
    /// The id of the project that the credentials are for.
    pub project: String,
    /// Absent before the provision exists, and when all provisions' resources are searched.
    pub prefix: Option<Prefix>,
    pub ledger: Arc<Ledger>,
    /// Held while a router's whole list of routes is rewritten.
    pub routes: tokio::sync::Mutex<()>,
    cancel: CancellationToken,
    batches: bulk::Batches,
    watches: Once<Kind, Arc<watch::Watch>>,
    candidates: Once<(Target, String), Arc<Vec<Value>>>,
    uplinks: OnceLock<HashSet<String>>,
    flavors: OnceCell<Vec<Flavor>>,
    extensions: OnceCell<Option<Vec<Value>>>,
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
        Ok(Self {
            core: app.core.clone(),
            settings: app.settings,
            project: identity.project_id.clone(),
            cloud,
            client,
            prefix,
            ledger,
            cancel,
            routes: tokio::sync::Mutex::default(),
            batches: bulk::Batches::default(),
            watches: Once::default(),
            candidates: Once::default(),
            uplinks: OnceLock::new(),
            flavors: OnceCell::new(),
            extensions: OnceCell::new(),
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

    pub async fn flavor(&self, name_or_id: &str) -> Result<Option<&Flavor>> {
        let flavors = self.flavors.get_or_try_init(|| crate::catalog::flavors(&self.client)).await?;
        let with_id = || flavors.iter().find(|flavor| flavor.id == name_or_id);
        Ok(flavors.iter().find(|flavor| flavor.name == name_or_id).or_else(with_id))
    }

    /// Whether Neutron has an extension. A cloud that will not say is taken to have it.
    pub async fn has_extension(&self, alias: &str) -> Result<bool> {
        let list = || async { self.client.list(Api::Network, "extensions", "extensions", &[]).await.or_gone() };
        let extensions = self.extensions.get_or_try_init(list).await?;
        Ok(extensions.as_ref().is_none_or(|all| all.iter().any(|extension| extension.text("alias") == alias)))
    }
}
