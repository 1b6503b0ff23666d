//! Tries credentials and site settings against the cloud before they are stored.

use std::time::Duration;

use openstack::{Client, Identity};
use service::{Problem, Result};
use shared_models::{AuthType, Catalog, CloudLogin, SiteSettings};
use tokio::time::timeout;

use super::Row;
use crate::catalog;

/// Someone is waiting for the answer, so the client's own timeouts would be too long.
pub(super) const LIMIT: Duration = Duration::from_secs(45);

/// Logs in. Any failure is the request's: a 401 here would read as a complaint about the caller's own token.
pub(super) async fn log_in(client: &Client) -> Result<Identity> {
    let silent = |_| Problem::invalid(format!("the cloud did not accept a login within {} s", LIMIT.as_secs()));
    timeout(LIMIT, client.identity()).await.map_err(silent)?.map_err(|error| {
        let problem = Problem::invalid(&error);
        if error.needs_passcode() { problem.with("missing", "passcode") } else { problem }
    })
}

/// Makes later logins land where this one did, even if the project is renamed or the cloud gains a region.
pub(super) fn pin(login: &mut CloudLogin, identity: &Identity) {
    login.project_id = Some(identity.project_id.clone());
    login.region = Some(identity.region.clone()).filter(|region| !region.is_empty());
}

/// Refuses credentials under which the stored cloud's resources would seem to have vanished.
pub(super) fn ensure_same_place(row: &Row, new: &Identity) -> Result<()> {
    let parts = [
        ("cloud", &row.auth_url, &new.auth_url),
        ("project", &row.project_id, &new.project_id),
        ("region", &row.region, &new.region),
    ];
    match parts.into_iter().find(|(_, stored, given)| stored != given) {
        None => Ok(()),
        Some((part, stored, given)) => Err(Problem::conflict(format!(
            "these credentials are for another {part} ({given}) than {} is ({stored}); add them as a cloud of their own",
            row.name
        ))),
    }
}

/// What works now but may not go on working, or will fail only when a plan needs it.
pub(super) async fn warnings(client: &Client, login: &CloudLogin, site: &SiteSettings) -> Vec<String> {
    let mut warnings = login_warnings(login);
    match timeout(LIMIT, catalog::read(client, SiteSettings::default(), |_| true)).await {
        Ok(Ok(catalog)) => warnings.extend(unknown_names(site, &catalog).into_iter().map(|(_, warning)| warning)),
        Ok(Err(error)) => warnings.push(format!("the cloud's catalog could not be read: {error}")),
        Err(_) => warnings.push(format!("the cloud's catalog could not be read within {} s", LIMIT.as_secs())),
    }
    warnings
}

/// What is unsafe about a login, or will make it stop working.
pub(super) fn login_warnings(login: &CloudLogin) -> Vec<String> {
    let mut warnings = Vec::new();
    if login.insecure {
        warnings
            .push("the cloud's certificates are not verified, so the login could be intercepted; use `cacert`".into());
    }
    if login.method() == AuthType::Token {
        warnings.push("a token cannot be renewed: rotate it when it expires, or use an application credential".into());
    }
    warnings
}

/// Each site setting that names something which the cloud does not have, and a warning about it.
pub(super) fn unknown_names(site: &SiteSettings, catalog: &Catalog) -> Vec<(&'static str, String)> {
    let networks =
        |name: &str| catalog.networks.iter().filter(|found| found.name == name || found.id == name).collect::<Vec<_>>();
    let mut unknown = Vec::new();
    unknown
        .extend(site.network.iter().filter(|name| networks(name).is_empty()).map(|name| ("network", "network", name)));
    let external = site.external_network.iter().filter(|name| !networks(name).iter().any(|found| found.external));
    unknown.extend(external.map(|name| ("externalNetwork", "external network", name)));
    let zone = site.zone.iter().filter(|name| !catalog.zones.is_empty() && !catalog.zones.contains(name));
    unknown.extend(zone.map(|name| ("zone", "zone", name)));
    let is_image = |name: &String| catalog.images.iter().any(|found| [&found.name, &found.id].contains(&name));
    let images = site.systems.values().filter_map(|system| system.image.as_ref());
    unknown.extend(images.filter(|name| !is_image(name)).map(|name| ("systems", "image", name)));
    let is_flavor = |name: &String| catalog.flavors.iter().any(|found| [&found.name, &found.id].contains(&name));
    unknown.extend(
        site.flavor_aliases.values().filter(|name| !is_flavor(name)).map(|name| ("flavorAliases", "flavor", name)),
    );
    let warning = |(setting, kind, name)| {
        (setting, format!("the site settings name the {kind} `{name}`, which the cloud does not have"))
    };
    unknown.into_iter().map(warning).collect()
}
