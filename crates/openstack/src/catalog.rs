//! Where each service is, and which version of it we speak.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_json::Value;
use url::Url;

use crate::{CloudLogin, Error, profile::Root};

/// One of the OpenStack services that Runnel calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Api {
    /// Keystone.
    Identity,
    /// Nova.
    Compute,
    /// Neutron.
    Network,
    /// Glance.
    Image,
    /// Cinder.
    Volume,
    /// Octavia.
    LoadBalancer,
    /// Designate.
    Dns,
    /// Swift.
    ObjectStore,
    /// Manila.
    Share,
    /// Barbican.
    KeyManager,
    /// Aodh.
    Alarming,
    /// Heat.
    Orchestration,
}

impl Api {
    fn types(self) -> &'static [&'static str] {
        self.profile().types
    }

    pub(crate) fn from_type(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.types().contains(&name))
    }
}

impl fmt::Display for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.types()[0])
    }
}

/// The versioned root of each service in one region, with no trailing slash.
pub(crate) struct Endpoints {
    pub region: String,
    pub roots: BTreeMap<Api, String>,
}

impl Endpoints {
    pub fn select(catalog: &Value, login: &CloudLogin, project_id: &str) -> Result<Self, Error> {
        let interface = login.interface.as_deref().unwrap_or("public").trim_end_matches("URL");
        let offered = |api: Api| {
            let services =
                api.types().iter().flat_map(|name| items(catalog).filter(move |entry| entry["type"] == *name));
            services.flat_map(|entry| items(&entry["endpoints"])).filter(|endpoint| endpoint["interface"] == interface)
        };
        let regions_of = |apis: &[Api]| apis.iter().flat_map(|api| offered(*api)).filter_map(region_of).collect();
        // Keystone is often listed in regions that have nothing else.
        let mut regions: BTreeSet<&str> = regions_of(&[Api::Compute, Api::Network]);
        if regions.is_empty() {
            regions = regions_of(&Api::ALL);
        }
        let region = choose_region(login.region.as_deref(), &regions)?;

        let mut roots = BTreeMap::from([(Api::Identity, root(Api::Identity, &login.auth_url, project_id)?)]);
        for api in Api::ALL {
            let stated = login.endpoints.iter().find(|(name, _)| Api::from_type(name) == Some(api));
            let listed = offered(api).find(|endpoint| region_of(endpoint).is_none_or(|name| name == region));
            if let Some(url) = stated.map(|(_, url)| url.as_str()).or_else(|| listed?["url"].as_str()) {
                match root(api, url, project_id) {
                    Ok(root) => drop(roots.insert(api, root)),
                    Err(error) if api.profile().is_core => return Err(error),
                    Err(error) => tracing::debug!(%error, "a service of the catalog cannot be used"),
                }
            }
        }
        Ok(Self { region, roots })
    }

    pub fn root(&self, api: Api) -> Result<&str, Error> {
        self.roots.get(&api).map(String::as_str).ok_or_else(|| {
            Error::refused(format!("the cloud lists no {api} service for this interface in region `{}`", self.region))
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn region_of(endpoint: &Value) -> Option<&str> {
    endpoint["region_id"].as_str().or(endpoint["region"].as_str())
}

fn choose_region(wanted: Option<&str>, regions: &BTreeSet<&str>) -> Result<String, Error> {
    let listed = regions.iter().copied().collect::<Vec<_>>().join(", ");
    match wanted {
        Some(name) if regions.is_empty() || regions.contains(name) => Ok(name.to_owned()),
        Some(name) => Err(Error::refused(format!("the cloud has no region `{name}`; it has {listed}"))),
        None if regions.len() > 1 => {
            Err(Error::refused(format!("the cloud has several regions; choose one of {listed}")))
        }
        None => Ok(regions.first().copied().unwrap_or_default().to_owned()),
    }
}

fn is_version(segment: &str) -> bool {
    segment
        .strip_prefix('v')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.parse::<f32>().is_ok())
}

/// Splits a URL into what comes before its version, the version, and what follows (a project id). A version further
/// from the end than that belongs to a path prefix.
fn split_version(url: &str) -> (&str, Option<&str>, Option<&str>) {
    let Some((parent, last)) = url.rsplit_once('/').filter(|(parent, _)| !parent.ends_with('/')) else {
        return (url, None, None);
    };
    match parent.rsplit_once('/') {
        _ if is_version(last) => (parent, Some(last), None),
        Some((base, version)) if is_version(version) && !base.ends_with('/') => (base, Some(version), Some(last)),
        _ => (url, None, None),
    }
}

/// The versioned root of a service, from its URL in any of the shapes that clouds publish.
pub(crate) fn root(api: Api, text: &str, project_id: &str) -> Result<String, Error> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::refused(format!("the {api} URL `{text}` is not an http or https URL")))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err(Error::refused(format!("the {api} URL must have no user, password, query or fragment")));
    }
    let url = url.as_str().trim_end_matches('/');
    Ok(match (api.profile().root, split_version(url)) {
        (Root::Version(version), (base, _, None)) => format!("{base}/{version}"),
        (Root::Version(version), _) | (Root::Listed(version), (_, None, _)) => format!("{url}/{version}"),
        (Root::ListedWithProject(version), (_, None, _)) => format!("{url}/{version}/{project_id}"),
        (Root::Listed(_) | Root::ListedWithProject(_), _) => url.to_owned(),
    })
}

/// An endpoint override with the ids that it leaves to the login, as keystoneauth fills them in.
pub(crate) fn fill_ids(url: &str, project_id: &str, user_id: &str) -> String {
    url.replace("%(project_id)s", project_id).replace("%(user_id)s", user_id)
}

/// Where a service may describe its versions, likeliest first.
pub(crate) fn discovery_urls(root: &str) -> [String; 2] {
    let (base, version, _) = split_version(root);
    [format!("{base}/{}/", version.unwrap_or_default()), format!("{base}/")]
}

/// The highest minor microversion of `major` in a version document; 0 where the service has no microversions.
pub(crate) fn highest_minor(document: &Value, major: &str) -> u32 {
    let versions = items(&document["versions"]).chain([&document["version"]]);
    let minor = |entry: &Value| entry["version"].as_str()?.strip_prefix(major)?.strip_prefix('.')?.parse().ok();
    versions.filter_map(minor).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn roots_keep_prefixes_and_gain_missing_versions() {
        for (api, given, expected) in [
            (Api::Identity, "https://C.example:443", "https://c.example/v3"),
            (Api::Identity, "https://c.example/identity/v3/", "https://c.example/identity/v3"),
            (Api::Identity, "https://c.example:5000/v2.0", "https://c.example:5000/v3"),
            (Api::Identity, "http://v2/", "http://v2/v3"),
            (Api::Network, "https://c.example/v1/net", "https://c.example/v1/net/v2.0"),
            (Api::Image, "https://c.example/image/v2/", "https://c.example/image/v2"),
            (Api::Compute, "https://c.example/v2.1/p", "https://c.example/v2.1/p"),
            (Api::Compute, "https://c.example/compute", "https://c.example/compute/v2.1"),
            (Api::Volume, "https://c.example/volume", "https://c.example/volume/v3/p"),
            (Api::LoadBalancer, "https://c.example:9876/v2.0", "https://c.example:9876/v2"),
            (Api::ObjectStore, "https://c.example/swift/v1/AUTH_p", "https://c.example/swift/v1/AUTH_p"),
            (Api::ObjectStore, "https://c.example/swift/v1", "https://c.example/swift/v1"),
            (Api::Share, "https://c.example/v2", "https://c.example/v2"),
        ] {
            assert_eq!(root(api, given, "p").unwrap(), expected);
        }
        assert_eq!(discovery_urls("http://c/volume/v3/p"), ["http://c/volume/v3/", "http://c/volume/"]);
        assert!(root(Api::Identity, "c.example:5000", "").is_err());
    }

    #[test]
    fn several_regions_need_a_choice() {
        let endpoint =
            |region: &str| json!({"interface": "public", "region_id": region, "url": format!("http://{region}")});
        let catalog = json!([{"type": "compute", "endpoints": [endpoint("east"), endpoint("west")]}]);
        let mut login = CloudLogin { auth_url: "http://id".into(), ..CloudLogin::default() };
        let refusal = Endpoints::select(&catalog, &login, "p").err().unwrap();
        assert_eq!(refusal.message, "the cloud has several regions; choose one of east, west");

        (login.region, login.interface) = (Some("west".into()), Some("publicURL".into()));
        let endpoints = Endpoints::select(&catalog, &login, "p").unwrap();
        assert_eq!(endpoints.root(Api::Compute), Ok("http://west/v2.1"));
        assert!(endpoints.root(Api::Volume).is_err());
    }

    #[test]
    fn microversions_compare_as_numbers() {
        assert_eq!(highest_minor(&json!({"versions": [{"version": ""}, {"version": "2.100"}]}), "2"), 100);
        assert_eq!(highest_minor(&json!({"version": {"version": "3.9"}}), "3"), 9);
        assert_eq!(highest_minor(&json!({"version": {"version": ""}}), "2"), 0);
    }
}
