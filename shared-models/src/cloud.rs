//! A cloud: its credentials, its site settings and what it offers.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// How machines are set up on a cloud unless a template says otherwise.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SiteSettings {
    /// An existing network (name or id) for machines. Without one, each provision gets a network and a router.
    pub network: Option<String>,
    /// The address range of a provision's own network.
    pub cidr: Option<String>,
    /// The name servers of a provision's own network.
    pub dns_servers: Vec<String>,
    /// The network that floating addresses come from; needed where the cloud has several.
    pub external_network: Option<String>,
    /// Which machines get a floating address: all on a provision's own network, and none on an existing one,
    /// unless this is set.
    pub floating_ips: Option<FloatingIps>,
    /// The address ranges that may reach SSH; everywhere when empty.
    pub ssh_sources: Vec<String>,
    pub zone: Option<String>,
    /// Operating systems, as `debian 12` or `debian`, mapped to an image and its login user.
    pub systems: BTreeMap<String, SystemAlias>,
    /// Other clouds' machine sizes (`t2.small`) mapped to flavors.
    pub flavor_aliases: BTreeMap<String, String>,
    /// Flavors never to choose; `*` stands for any text.
    pub excluded_flavors: Vec<String>,
    /// The GPUs of flavors whose extra specs are hidden or misleading, by name; `*` stands for any text.
    pub gpu_flavors: BTreeMap<String, Gpus>,
    /// A host that SSH goes through.
    pub jump_host: Option<SiteJumpHost>,
    /// An `http`, `https`, `socks5` or `socks5h` URL that calls to the cloud's APIs go through.
    pub proxy: Option<String>,
    /// Whether Heat's API takes the Keystone token of any member of the project, who then acts with these credentials.
    pub heat_keystone_tokens: bool,
}

impl SiteSettings {
    /// Whether `excludedFlavors` rules out the flavor of this name.
    pub fn excludes_flavor(&self, name: &str) -> bool {
        self.excluded_flavors.iter().any(|pattern| matches_pattern(pattern, name))
    }

    /// These settings after a JSON merge patch, or what is wrong with the patch.
    pub fn patched(&self, patch: &Map<String, Value>) -> Result<Self, String> {
        let mut settings = serde_json::json!(self);
        // Each setting is read by itself first, so that a complaint can name it.
        for (name, change) in patch {
            let Some(slot) = settings.get_mut(name) else {
                let known = settings.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
                return Err(format!("`{name}` is not one of {}", known.collect::<Vec<_>>().join(", ")));
            };
            if change.is_null() {
                *slot = serde_json::json!(Self::default())[name].take();
            } else {
                merge(slot, change);
            }
            Self::deserialize(serde_json::json!({name: slot})).map_err(|error| format!("{name}: {error}"))?;
        }
        Self::deserialize(settings).map_err(|error| error.to_string())
    }
}

/// Whether `name` is `pattern`, in which `*` stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    let after = |left: &'_ str, part: &str| left.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |left, part| Some(&left[after(left, part)?..])).is_some()
    })
}

fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return target.clone_from(patch) };
    let mut map = target.as_object().cloned().unwrap_or_default();
    for (name, change) in changes {
        if change.is_null() {
            map.remove(name);
        } else {
            merge(map.entry(name).or_insert(Value::Null), change);
        }
    }
    *target = map.into();
}

/// Which machines get a floating address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum FloatingIps {
    All,
    One,
    None,
}

/// What a site means by an operating system's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SystemAlias {
    /// A name or an id.
    pub image: Option<String>,
    pub user: Option<String>,
}

/// A site's own SSH gateway.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SiteJumpHost {
    pub address: String,
    pub port: Option<u16>,
    pub user: String,
    /// The name of the stored key pair that logs in there.
    pub key_pair: String,
}

/// What a cloud offers to the stored credentials. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    pub project_id: String,
    pub project_name: String,
    pub flavors: Vec<Flavor>,
    pub images: Vec<Image>,
    /// Hidden images, which work by id, and other projects' community images, which work by name too. The planner
    /// never picks one by itself.
    #[serde(default)]
    pub unlisted_images: Vec<Image>,
    pub zones: Vec<String>,
    /// Cinder's zones; empty if they could not be read.
    #[serde(default)]
    pub volume_zones: Vec<String>,
    /// Null if they could not be read.
    #[serde(default)]
    pub volume_types: Option<Vec<CatalogEntry>>,
    /// Null if they could not be read.
    #[serde(default)]
    pub subnet_pools: Option<Vec<CatalogEntry>>,
    pub networks: Vec<CatalogNetwork>,
    /// By `instances`, `cores`, `ramMib`, `networks`, `subnets`, `ports`, `routers`, `floatingIps`,
    /// `securityGroups`, `securityGroupRules`, `volumes` and `volumeGib`. One that could not be read is missing.
    pub quotas: BTreeMap<String, Quota>,
    pub site: SiteSettings,
    /// What could not be read.
    pub warnings: Vec<String>,
}

/// A machine size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flavor {
    pub id: String,
    pub name: String,
    pub vcpus: u32,
    pub ram_mib: u64,
    pub disk_gib: u64,
    /// Whether its CPUs are dedicated.
    pub pinned: bool,
    /// Null if it has none.
    #[serde(default)]
    pub gpus: Option<Gpus>,
}

/// A flavor's GPUs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gpus {
    pub count: u32,
    pub vendor: Option<String>,
    pub model: Option<String>,
}

/// Something that a template can name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CatalogEntry {
    pub id: String,
    pub name: String,
}

/// An active image.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub id: String,
    pub name: String,
    pub distribution: Option<String>,
    pub version: Option<String>,
    pub architecture: Option<String>,
    pub os_type: Option<String>,
    /// The image's own `os_admin_user`.
    pub user: Option<String>,
    pub public: bool,
    pub snapshot: bool,
    /// Its owner has taken it out of the lists.
    #[serde(default)]
    pub hidden: bool,
    /// The larger of its stated minimum and its own size.
    pub min_disk_gib: u64,
    pub min_ram_mib: u64,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// A network that the project can use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CatalogNetwork {
    pub id: String,
    pub name: String,
    pub external: bool,
    /// Its port security is off, so its ports cannot have security groups.
    pub unfiltered: bool,
}

/// One of a project's limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub used: u64,
    /// Null where there is none.
    pub limit: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in
            [("*", ""), ("gpu*", "gpu.a"), ("*.large", "m1.large"), ("m*.*e", "m1.large"), ("a", "a")]
        {
            assert!(matches_pattern(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("gpu", "gpu.a"), ("ab*ba", "aba"), ("m*x*e", "m1.large"), ("m1.*", "m1-large")] {
            assert!(!matches_pattern(pattern, name), "{pattern} {name}");
        }
    }
}
