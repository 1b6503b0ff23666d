//! Reads the objects that a name or an id in a template may stand for.

use std::sync::Arc;

use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Target;

use super::driver;
use crate::cloud::Site;
use crate::facts::could_be_id;
use crate::fault::Result;
use crate::json::Fields;

/// The object with this id, or else all with this name. Each is read once for an operation.
pub async fn candidates(site: &Site, target: Target, text: &str) -> Result<Arc<Vec<Value>>> {
    let search = async {
        let is_uuid = uuid::Uuid::try_parse(text).is_ok();
        let mut found = if is_uuid { by_id(site, target, text).await? } else { Vec::new() };
        if found.is_empty() {
            found = by_name(site, target, text).await?;
        }
        if found.is_empty() && !is_uuid && could_be_id(text) {
            found = by_id(site, target, text).await?;
        }
        Ok(Arc::new(found))
    };
    site.answers.candidates.get((target, text.to_owned()), search).await
}

async fn by_id(site: &Site, target: Target, id: &str) -> Result<Vec<Value>> {
    let view = site.view();
    let found = match target {
        Target::Flavor => None,
        Target::Image => view.get(Api::Image, &format!("images/{id}"), "").await?,
        Target::Domain => view.get(Api::Identity, &format!("domains/{id}"), "domain").await?,
        Target::ExternalNetwork => driver(Kind::Network).read(&view, id).await?,
        Target::Kind(kind) => driver(kind).read(&view, id).await?,
    };
    Ok(found.into_iter().collect())
}

async fn by_name(site: &Site, target: Target, name: &str) -> Result<Vec<Value>> {
    let view = site.view();
    let named = |all: Arc<Vec<Value>>| all.iter().filter(|object| object["name"] == name).cloned().collect();
    Ok(match target {
        Target::Flavor => site.read_flavor(name).await?.iter().map(|flavor| json!({"id": flavor.name})).collect(),
        Target::Image => named(view.list(Api::Image, "images", "images", &[("name", name)]).await?),
        Target::Domain => named(view.list(Api::Identity, "domains", "domains", &[("name", name)]).await?),
        Target::ExternalNetwork if name.is_empty() => match &site.cloud.site.external_network {
            Some(configured) if !configured.is_empty() => {
                Box::pin(candidates(site, target, configured)).await?.to_vec()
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
        Target::Kind(kind) => driver(kind).named(&view, name).await?,
    })
}
