//! Holds what a template says of its clouds against the stored ones.

use serde_json::Value;
use shared_models::SiteSettings;
use topology::{CloudExpectation, Origin, Topology};

use super::Input;
use super::draft::Notes;
use super::reading::Source;
use super::site::Site;

/// The plan's own cloud, with the site settings that the template overrides.
pub fn with_overrides(site: &Site, topology: &Topology, notes: &mut Notes) -> Site {
    let mut site = site.clone();
    let Ok(Value::Object(mut settings)) = serde_json::to_value(&site.catalog.site) else { return site };
    settings.extend(topology.workload.site.clone());
    match serde_json::from_value::<SiteSettings>(settings.into()) {
        Ok(settings) => site.catalog.site = settings,
        Err(fault) => notes.error(None, format!("the template's site settings are not valid: {fault}")),
    }
    site
}

/// Reports each cloud that the template names and that is not stored, or is not what the template takes it for.
pub fn check(source: &Source, input: &Input, notes: &mut Notes) {
    let topology = &source.reading.topology;
    for name in source.clouds() {
        let mut users = topology.resources.values().filter(|resource| resource.cloud.as_ref() == Some(&name));
        let origin: Option<&Origin> = users.find_map(|resource| resource.origin.as_ref());
        let Some(site) = input.named.get(&name) else {
            let message = match name.strip_prefix(topology::kind::REGION) {
                Some(region) => format!(
                    "no stored cloud is the project of `{}` in the region `{region}`; add one first, with the same \
                     login (command line: `runnel cloud add`)",
                    input.home.name
                ),
                None => format!(
                    "no cloud called `{name}` is stored; add it first (command line: `runnel cloud add {name}`)"
                ),
            };
            notes.error(origin, message);
            continue;
        };
        for mismatch in topology.clouds.get(&name).map(|expected| mismatches(expected, site)).unwrap_or_default() {
            notes.error(origin, format!("the provider `{name}` does not match the stored cloud: {mismatch}"));
        }
    }
}

fn mismatches(expected: &CloudExpectation, site: &Site) -> Vec<String> {
    let root = |url: &str| url.trim_end_matches('/').trim_end_matches("/v3").to_lowercase();
    let mut found = Vec::new();
    if let Some(url) = expected.auth_url.as_ref().filter(|url| root(url) != root(&site.auth_url)) {
        found.push(format!("its URL is {url}, and the cloud's is {}", site.auth_url));
    }
    let project = [&site.catalog.project_name, &site.catalog.project_id];
    if let Some(tenant) = expected.project.as_ref().filter(|tenant| !project.contains(tenant)) {
        found.push(format!("its tenant is `{tenant}`, and the cloud's is `{}`", project[0]));
    }
    if let Some((user, stored)) = expected.user.as_ref().zip(site.username.as_ref()).filter(|(a, b)| a != b) {
        found.push(format!("its user is `{user}`, and the cloud's is `{stored}`"));
    }
    found
}
