//! Reads of the cloud.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use openstack::{Api, Client};
use serde_json::Value;

use super::{Once, Site, object_in};
use crate::fault::{OrGone, Result};
use crate::json::Fields;

/// One look at the cloud: the same request is sent at most once, so a fresh answer needs a new view.
pub struct View<'a> {
    site: &'a Site,
    /// Many resources are read through it, so one list of everything beats a query for each.
    is_survey: bool,
    pub client: Client,
    objects: Once<String, Option<Value>>,
    lists: Once<String, Arc<Vec<Value>>>,
    ports: Once<(), Arc<HashMap<String, Vec<Value>>>>,
}

impl Deref for View<'_> {
    type Target = Site;

    fn deref(&self) -> &Site {
        self.site
    }
}

impl Site {
    /// A view for one resource.
    pub fn glance(&self) -> View<'_> {
        let (objects, lists, ports) = Default::default();
        View { site: self, is_survey: false, client: self.client.clone(), objects, lists, ports }
    }

    /// A view for the last read of a step. It goes ahead of calls that wait their turn, so that the next step can start.
    pub(super) fn closing_glance(&self) -> View<'_> {
        View { client: self.client.urgently(), ..self.glance() }
    }

    /// A view for a whole provision.
    pub fn survey(&self) -> View<'_> {
        View { is_survey: true, ..self.glance() }
    }
}

impl View<'_> {
    /// The object under `key` in the reply (the whole reply for the empty key), or none if the cloud says 404.
    pub async fn get(&self, api: Api, path: &str, key: &str) -> Result<Option<Value>> {
        let read = async {
            let reply = self.client.get(api, path).await.or_gone()?;
            reply.map(|reply| object_in(reply, key)).transpose()
        };
        self.objects.get(path.to_owned(), read).await
    }

    pub async fn list(&self, api: Api, path: &str, key: &str, query: &[(&str, &str)]) -> Result<Arc<Vec<Value>>> {
        let read = async { Ok(Arc::new(self.client.list(api, path, key, query).await?)) };
        self.lists.get(format!("{path}{query:?}"), read).await
    }

    /// Neutron's objects that have `value` in `field`. The filter is checked again, as a cloud may drop it silently.
    pub async fn filtered(&self, plural: &str, field: &str, value: &str) -> Result<Vec<Value>> {
        let found = self.list(Api::Network, &plural.replace('_', "-"), plural, &[(field, value)]).await?;
        Ok(found.iter().filter(|object| object.text(field) == value).cloned().collect())
    }

    /// The ports of a server or a router.
    pub async fn ports_of(&self, device: &str) -> Result<Vec<Value>> {
        if self.is_survey {
            let index = async {
                let mut by_device: HashMap<String, Vec<Value>> = HashMap::new();
                for port in self.filtered("ports", "project_id", &self.project).await? {
                    by_device.entry(port.text("device_id").to_owned()).or_default().push(port);
                }
                Ok(Arc::new(by_device))
            };
            if let Some(ports) = self.ports.get((), index).await?.get(device) {
                return Ok(ports.clone());
            }
        }
        self.filtered("ports", "device_id", device).await
    }
}
