//! Finds what a name or an id in a template stands for.

use std::sync::Arc;

use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Target;

use super::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds;
use crate::ledger::Record;

fn noun(target: Target) -> String {
    match target {
        Target::Kind(kind) => kind.to_string(),
        Target::ExternalNetwork => "external network".into(),
        Target::Flavor => "flavor".into(),
        Target::Image => "image".into(),
        Target::Domain => "domain".into(),
    }
}

/// Whether a text can stand in a URL's path as it is.
pub fn could_be_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Site {
    /// The id (for a flavor, the name) that `text` stands for in `project`. `earlier` is what it stood for before.
    pub async fn resolve(&self, target: Target, text: &str, project: &str, earlier: Option<&str>) -> Result<String> {
        // An image or flavor may have been retired since; what was made from it is none the worse.
        if let (Target::Image | Target::Flavor, Some(earlier)) = (target, earlier) {
            return Ok(earlier.to_owned());
        }
        if let Some(earlier) = earlier.filter(|id| target == Target::ExternalNetwork && self.is_uplink(id)) {
            return Ok(earlier.to_owned());
        }
        if let Some(earlier) = earlier.filter(|earlier| *earlier != text) {
            let by_name = self.candidates(target, text).await?;
            if by_name.iter().any(|found| found["id"] == earlier) || !self.candidates(target, earlier).await?.is_empty()
            {
                return Ok(earlier.to_owned());
            }
        }
        Ok(self.find(target, text, project).await?.text("id").to_owned())
    }

    /// Whether a router or a floating address of ours has just been seen on this network, which shows that it exists.
    fn is_uplink(&self, network: &str) -> bool {
        let uplink = |record: &Arc<Record>| {
            let object = &record.memory.observed;
            object
                .given("floating_network_id")
                .or(object["external_gateway_info"].given("network_id"))
                .map(str::to_owned)
        };
        self.uplinks.get_or_init(|| self.ledger.all().iter().filter_map(uplink).collect()).contains(network)
    }

    /// Begins a look-up that will be needed. Its failure is kept for whoever needs it.
    pub async fn look_ahead(&self, target: Target, text: &str) {
        self.candidates(target, text).await.ok();
    }

    /// The one object that `text` stands for in `project`.
    pub async fn find(&self, target: Target, text: &str, project: &str) -> Result<Value> {
        let candidates = self.candidates(target, text).await?;
        let is_usable = |object: &&Value| {
            object["id"] == text
                || object.given("project_id").is_none_or(|owner| owner == project)
                || object.is_true("shared")
                || object.is_true("router:external")
                || target == Target::Kind(Kind::Subnet)
        };
        let mut found: Vec<_> = candidates.iter().filter(is_usable).collect();
        if target == Target::Kind(Kind::Subnet) && found.iter().any(|subnet| subnet["project_id"] == project) {
            found.retain(|subnet| subnet["project_id"] == project);
        }
        let (noun, cloud) = (noun(target), &self.cloud.name);
        let named = if text.is_empty() { String::new() } else { format!(" named `{text}`") };
        match found[..] {
            [object] => Ok(object.clone()),
            [] => Err(Fault::new(Class::NotFound, format!("the cloud {cloud} has no {noun}{named}"))),
            _ => {
                let ids: Vec<_> = found.iter().map(|object| object.text("id")).collect();
                Err(Fault::refused(format!(
                    "the cloud {cloud} has more than one {noun}{named}; use an id: {}",
                    ids.join(", ")
                )))
            }
        }
    }

    /// The object with this id, or else all with this name.
    async fn candidates(&self, target: Target, text: &str) -> Result<Arc<Vec<Value>>> {
        let search = async {
            let is_uuid = uuid::Uuid::try_parse(text).is_ok();
            let mut found = if is_uuid { self.by_id(target, text).await? } else { Vec::new() };
            if found.is_empty() {
                found = self.by_name(target, text).await?;
            }
            if found.is_empty() && !is_uuid && could_be_id(text) {
                found = self.by_id(target, text).await?;
            }
            Ok(Arc::new(found))
        };
        self.candidates.get((target, text.to_owned()), search).await
    }

    async fn by_id(&self, target: Target, id: &str) -> Result<Vec<Value>> {
        let view = self.glance();
        let found = match target {
            Target::Flavor => None,
            Target::Image => view.get(Api::Image, &format!("images/{id}"), "").await?,
            Target::Domain => view.get(Api::Identity, &format!("domains/{id}"), "domain").await?,
            Target::ExternalNetwork => kinds::driver(Kind::Network).read(&view, id).await?,
            Target::Kind(kind) => kinds::driver(kind).read(&view, id).await?,
        };
        Ok(found.into_iter().collect())
    }

    async fn by_name(&self, target: Target, name: &str) -> Result<Vec<Value>> {
        let view = self.glance();
        let named = |all: Arc<Vec<Value>>| all.iter().filter(|object| object["name"] == name).cloned().collect();
        Ok(match target {
            Target::Flavor => self.flavor(name).await?.iter().map(|flavor| json!({"id": flavor.name})).collect(),
            Target::Image => named(view.list(Api::Image, "images", "images", &[("name", name)]).await?),
            Target::Domain => named(view.list(Api::Identity, "domains", "domains", &[("name", name)]).await?),
            Target::ExternalNetwork if name.is_empty() => match &self.cloud.site.external_network {
                Some(configured) if !configured.is_empty() => {
                    Box::pin(self.candidates(target, configured)).await?.to_vec()
                }
                _ => {
                    let all = view.list(Api::Network, "networks", "networks", &[("router:external", "true")]).await?;
                    all.iter().filter(|network| network.is_true("router:external")).cloned().collect()
                }
            },
            Target::ExternalNetwork => {
                let mut found = view.filtered("networks", "name", name).await?;
                found.retain(|network| network.is_true("router:external"));
                found
            }
            Target::Kind(kind) => kinds::driver(kind).named(&view, name).await?,
        })
    }
}
