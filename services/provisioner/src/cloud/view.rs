//! Reads of the cloud.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use openstack::{Api, Client};
use serde_json::Value;
use topology::Kind;

use super::{Site, object_in};
use crate::fault::{OrGone, Result};
use crate::json::Fields;
use crate::once::Once;

/// What a small provision asks for, in place of everything that a busy project has.
#[derive(Default)]
pub struct ListFilter {
    /// For a crowded kind, the names that the provision's objects have or are to have.
    pub names: HashMap<Kind, Vec<String>>,
    /// The ids of its objects, if its ports are not read with all the project's.
    pub devices: Option<Vec<String>>,
}

/// One look at the cloud: the same request is sent at most once, so a fresh answer needs a new view.
pub struct View<'a> {
    site: &'a Site,
    /// Many resources are read through it, so one list of everything beats a query for each.
    is_bulk: bool,
    pub narrowing: ListFilter,
    pub client: Client,
    objects: Once<String, Option<Value>>,
    lists: Once<String, Arc<Vec<Value>>>,
    ports: Once<(), Arc<PortsByDevice>>,
}

struct PortsByDevice {
    ports: Arc<Vec<Value>>,
    positions: HashMap<String, Vec<usize>>,
}

impl Deref for View<'_> {
    type Target = Site;

    fn deref(&self) -> &Site {
        self.site
    }
}

impl Site {
    /// A view for one resource.
    pub fn view(&self) -> View<'_> {
        let (narrowing, objects, lists, ports) = Default::default();
        View { site: self, is_bulk: false, narrowing, client: self.client.clone(), objects, lists, ports }
    }

    /// A view for the last read of a step. It goes ahead of calls that wait their turn, so that the next step can start.
    pub fn urgent_view(&self) -> View<'_> {
        View { client: self.client.urgently(), ..self.view() }
    }

    /// A view for a whole provision.
    pub fn bulk_view(&self) -> View<'_> {
        View { is_bulk: true, ..self.view() }
    }
}

impl View<'_> {
    /// The object under `key` in the reply (the whole reply for the empty key), or none if the cloud says 404.
    pub async fn get(&self, api: Api, path: &str, key: &str) -> Result<Option<Value>> {
        let read = async {
            let reply = self.client.get(api, path).await.or_gone()?;
            reply.map(|reply| object_in(reply, key)).transpose()
        };
        self.objects.get(format!("{api} {path}"), read).await
    }

    pub async fn list(&self, api: Api, path: &str, key: &str, query: &[(&str, &str)]) -> Result<Arc<Vec<Value>>> {
        let read = async { Ok(Arc::new(self.client.list(api, path, key, query).await?)) };
        self.lists.get(format!("{api} {path}{query:?}"), read).await
    }

    /// Neutron's objects that have `value` in `field`. The filter is checked again, as a cloud may drop it silently.
    pub async fn filtered(&self, plural: &str, field: &str, value: &str) -> Result<Vec<Value>> {
        let found = self.list(Api::Network, &plural.replace('_', "-"), plural, &[(field, value)]).await?;
        Ok(found.iter().filter(|object| object.text(field) == value).cloned().collect())
    }

    /// The ports of a server or a router.
    pub async fn ports_of(&self, device: &str) -> Result<Vec<Value>> {
        if self.is_bulk {
            let index = async {
                let query: Vec<_> = match &self.narrowing.devices {
                    Some(devices) => devices.iter().map(|id| ("device_id", id.as_str())).collect(),
                    None => vec![("project_id", self.project.as_str())],
                };
                let ports = self.list(Api::Network, "ports", "ports", &query).await?;
                let mut positions: HashMap<String, Vec<usize>> = HashMap::new();
                for (at, port) in ports.iter().enumerate() {
                    positions.entry(port.text("device_id").to_owned()).or_default().push(at);
                }
                Ok(Arc::new(PortsByDevice { ports, positions }))
            };
            let index = self.ports.get((), index).await?;
            if let Some(positions) = index.positions.get(device) {
                return Ok(positions.iter().map(|at| index.ports[*at].clone()).collect());
            }
        }
        self.filtered("ports", "device_id", device).await
    }
}
