//! Checks site settings as far as can be done without the cloud.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};
use service::{Core, Problem, Result};
use shared_models::{KeyPairId, OwnerId, SiteSettings};
use url::Url;

use crate::keys;

/// Refuses settings that cannot work, and finds the key pair of the jump host.
pub(super) async fn check(core: &Core, owner: OwnerId, site: &SiteSettings) -> Result<Option<KeyPairId>> {
    let mistakes = mistakes(site);
    if !mistakes.is_empty() {
        return Err(Problem::invalid(format!("wrong site settings: {}", mistakes.join("; "))));
    }
    match &site.jump_host {
        Some(jump) => Ok(Some(keys::login_key(core, owner, &jump.key_pair).await?.0)),
        None => Ok(None),
    }
}

/// The settings as they are stored in the clear and shown.
pub(super) fn masked(mut site: SiteSettings) -> SiteSettings {
    site.proxy = site.proxy.map(|proxy| match Url::parse(&proxy) {
        Ok(mut url) if url.password().is_some() => {
            url.set_password(Some("***")).map_or_else(|()| "***".into(), |()| url.into())
        }
        _ => proxy,
    });
    site
}

fn mistakes(site: &SiteSettings) -> Vec<String> {
    let mut found = Vec::new();
    let mut require = |holds: bool, complaint: String| found.extend((!holds).then_some(complaint));
    for (name, value) in [("network", &site.network), ("externalNetwork", &site.external_network), ("zone", &site.zone)]
    {
        require(value.as_ref().is_none_or(|value| !value.trim().is_empty()), format!("{name} is empty"));
    }
    if let Some(cidr) = &site.cidr {
        let usable = cidr.parse::<Ipv4Net>().is_ok_and(|range| range == range.trunc() && range.prefix_len() <= 29);
        require(usable, format!("cidr `{cidr}` is not an IPv4 range of /29 or larger, such as 10.0.0.0/24"));
    }
    for server in &site.dns_servers {
        require(server.parse::<IpAddr>().is_ok(), format!("dnsServers: `{server}` is not an address"));
    }
    for source in &site.ssh_sources {
        require(
            source.parse::<IpNet>().is_ok(),
            format!("sshSources: `{source}` is not a range, such as 192.0.2.7/32"),
        );
    }
    if let Some(jump) = &site.jump_host {
        let plain =
            |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-:@".contains(c));
        require(plain(&jump.address) && plain(&jump.user), "jumpHost needs a plain address and user name".into());
        require(jump.port != Some(0), "jumpHost's port is 0".into());
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn patched(site: &SiteSettings, patch: Value) -> Result<SiteSettings, String> {
        site.patched(patch.as_object().unwrap())
    }

    #[test]
    fn every_mistake_is_named() {
        let wrong = json!({"cidr": "10.0.0.1/24", "dnsServers": ["dns"], "sshSources": ["192.0.2.7"], "zone": ""});
        assert_eq!(mistakes(&patched(&SiteSettings::default(), wrong).unwrap()).len(), 4);
    }

    #[test]
    fn a_patch_changes_only_what_it_names() {
        let first = json!({"zone": "a", "dnsServers": ["::1"], "systems": {"debian": {"user": "u"}, "ubuntu": {}}});
        let site = patched(&SiteSettings::default(), first).unwrap();
        let site = patched(&site, json!({"dnsServers": null, "systems": {"debian": {"image": "i"}, "ubuntu": null}}));
        let expected = json!({"zone": "a", "systems": {"debian": {"user": "u", "image": "i"}}});
        assert_eq!(site, Ok(serde_json::from_value(expected).unwrap()));
        assert!(
            patched(&SiteSettings::default(), json!({"zoen": null})).unwrap_err().starts_with("`zoen` is not one of")
        );
        assert!(patched(&SiteSettings::default(), json!({"floatingIps": 1})).unwrap_err().starts_with("floatingIps:"));
    }

    #[test]
    fn a_proxys_password_is_masked() {
        let site = SiteSettings { proxy: Some("socks5://me:hunter2@localhost:1080".into()), ..SiteSettings::default() };
        assert_eq!(masked(site).proxy.unwrap(), "socks5://me:***@localhost:1080");
    }
}
