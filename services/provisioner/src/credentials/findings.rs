//! What a cloud's catalog and site settings mean for a machine that says nothing of the cloud.

use std::collections::BTreeSet;

use openstack::{Api, Identity};
use shared_models::{
    Catalog, CloudCheck, CloudFinding, CloudFindingStatus,
    CloudFindingStatus::{Failed, Ok as Fine, Warning},
    FloatingIps,
};

use super::trial::unknown_names;

/// How many names a finding lists.
const MOST_NAMES: usize = 6;
/// The quotas that any machine needs, and those that a provision's own network needs too.
const MACHINE_QUOTAS: [&str; 6] = ["instances", "cores", "ramMib", "ports", "securityGroups", "securityGroupRules"];
const NETWORK_QUOTAS: [&str; 3] = ["networks", "subnets", "routers"];

/// What was read of a cloud.
pub(super) struct Facts {
    pub catalog: Catalog,
    /// The services that it does not have.
    pub missing: Vec<Api>,
}

#[derive(Default)]
pub(super) struct Findings(Vec<CloudFinding>);

impl Findings {
    pub fn add(&mut self, topic: &str, status: CloudFindingStatus, message: impl Into<String>, setting: Option<&str>) {
        let (topic, message, setting) = (topic.to_owned(), message.into(), setting.map(str::to_owned));
        self.0.push(CloudFinding { topic, status, message, setting });
    }

    pub fn finish(self) -> CloudCheck {
        CloudCheck { usable: self.0.iter().all(|finding| finding.status != Failed), findings: self.0 }
    }

    pub fn login(&mut self, identity: &Identity, warnings: Vec<String>) {
        self.add("login", Fine, format!("user {} in project {}", identity.user_name, identity.project_name), None);
        warnings.into_iter().for_each(|warning| self.add("login", Warning, warning, None));
    }

    pub fn cloud(&mut self, facts: &Facts) {
        let catalog = &facts.catalog;
        self.services(facts);
        self.flavors(facts);
        self.images(catalog);
        self.network(catalog);
        self.ssh(catalog);
        self.quotas(catalog);
        if catalog.site.zone.is_none() && catalog.zones.len() > 1 {
            self.add("zone", Fine, format!("the cloud chooses among {}", listing(&catalog.zones)), Some("zone"));
        }
        for (setting, message) in unknown_names(&catalog.site, catalog) {
            // The other settings matter only to a template that asks for that system or size.
            let is_always_used = ["network", "externalNetwork", "zone"].contains(&setting);
            self.add("settings", if is_always_used { Failed } else { Warning }, message, Some(setting));
        }
    }

    fn services(&mut self, facts: &Facts) {
        if facts.missing.is_empty() {
            self.add("services", Fine, "compute, network, image and block storage are listed", None);
        }
        for api in &facts.missing {
            match api {
                Api::Volume => self.add("services", Warning, "there is no block storage, so no volumes", None),
                _ => self.add("services", Failed, format!("there is no {api} service in this region"), None),
            }
        }
        facts.catalog.warnings.iter().for_each(|warning| self.add("services", Warning, warning, None));
    }

    fn flavors(&mut self, facts: &Facts) {
        let Catalog { flavors, site, .. } = &facts.catalog;
        let usable: Vec<_> = flavors.iter().filter(|flavor| !site.excludes_flavor(&flavor.name)).collect();
        let cores = usable.iter().map(|flavor| flavor.vcpus);
        let Some((least, most)) = cores.clone().min().zip(cores.max()) else {
            return match flavors.len() {
                0 => self.add("flavors", Failed, "the project may use none", None),
                count => self.add("flavors", Failed, format!("all {count} are excluded"), Some("excludedFlavors")),
            };
        };
        let range = format!("{} with {least} to {most} cores", usable.len());
        if usable.iter().any(|flavor| flavor.disk_gib > 0) {
            self.add("flavors", Fine, range, None);
        } else if facts.missing.contains(&Api::Volume) {
            self.add("flavors", Failed, "none has a disk, and there are no volumes to boot from", None);
        } else {
            self.add("flavors", Fine, format!("{range}; none has a disk, so machines boot from volumes"), None);
        }
    }

    fn images(&mut self, catalog: &Catalog) {
        let tagged = catalog.images.iter().filter(|image| !image.snapshot).filter_map(|image| {
            let version = image.version.as_deref().unwrap_or_default();
            Some(format!("{} {version}", image.distribution.as_ref()?).trim().to_lowercase())
        });
        let mapped = catalog.site.systems.iter().filter(|(_, system)| system.image.is_some());
        let systems: BTreeSet<_> = tagged.chain(mapped.map(|(name, _)| name.clone())).collect();
        if catalog.images.is_empty() {
            self.add("images", Failed, "the project sees none", None);
        } else if systems.is_empty() {
            self.add("images", Warning, "none says which system it is, so that is guessed from names", Some("systems"));
        } else {
            self.add("images", Fine, listing(&systems), None);
        }
    }

    fn network(&mut self, catalog: &Catalog) {
        let site = &catalog.site;
        if let Some(name) = &site.network {
            // One that the cloud does not have is reported with the other unknown names.
            if catalog.networks.iter().any(|network| [&network.name, &network.id].contains(&name)) {
                self.add("network", Fine, format!("machines go on `{name}`"), None);
            }
        } else if let Some(quota) = NETWORK_QUOTAS.into_iter().find(|quota| is_used_up(catalog, quota)) {
            self.add(
                "network",
                Failed,
                format!("a provision's own network needs more {quota} than are left"),
                Some("network"),
            );
        } else {
            self.add("network", Fine, "each provision gets a network of its own", None);
        }
        if site.network.is_none() && site.dns_servers.is_empty() {
            let message = "no name servers are set, and on many clouds machines then resolve no names";
            self.add("dns", Warning, message, Some("dnsServers"));
        }

        let external: Vec<_> = catalog.networks.iter().filter(|it| it.external).map(|it| it.name.clone()).collect();
        let is_needed = has_floating_ips(catalog) || site.network.is_none();
        if external.len() > 1 && is_needed && site.external_network.is_none() {
            let message = format!("there are several external networks: {}", listing(&external));
            self.add("floating ips", Failed, message, Some("externalNetwork"));
        } else if has_floating_ips(catalog) && external.is_empty() {
            self.add("floating ips", Failed, "there is no external network to take them from", Some("floatingIps"));
        } else if has_floating_ips(catalog) && is_used_up(catalog, "floatingIps") {
            self.add("floating ips", Failed, "the quota has none left", Some("floatingIps"));
        } else if has_floating_ips(catalog) {
            let source = site.external_network.as_ref().unwrap_or(&external[0]);
            self.add("floating ips", Fine, format!("they come from `{source}`"), None);
        }
    }

    fn ssh(&mut self, catalog: &Catalog) {
        let site = &catalog.site;
        if !has_floating_ips(catalog) && site.jump_host.is_none() {
            let message = "machines get no floating address, so Runnel must be able to reach their fixed ones";
            self.add("ssh", Warning, message, Some("jumpHost"));
        }
        if site.ssh_sources.is_empty() {
            self.add("ssh", Fine, "open to every address, for keys only", Some("sshSources"));
        } else {
            let message = format!("open to {}, which must include Runnel's server", listing(&site.ssh_sources));
            self.add("ssh", Fine, message, None);
        }
    }

    fn quotas(&mut self, catalog: &Catalog) {
        let used_up = |names: &[&str]| -> Vec<String> {
            names.iter().filter(|name| is_used_up(catalog, name)).map(|name| (*name).to_owned()).collect()
        };
        let (for_machines, for_volumes) = (used_up(&MACHINE_QUOTAS), used_up(&["volumes", "volumeGib"]));
        let room = [("instances", "machines"), ("cores", "cores"), ("ramMib", "MiB of memory")].into_iter();
        let room: Vec<_> = room.filter_map(|(name, unit)| Some(format!("{} {unit}", left(catalog, name)?))).collect();
        if !for_machines.is_empty() {
            self.add("quotas", Failed, format!("nothing is left of {}", listing(&for_machines)), None);
        } else if room.is_empty() {
            self.add("quotas", Fine, "no limit on machines is known", None);
        } else {
            self.add("quotas", Fine, format!("there is room for {}", listing(&room)), None);
        }
        if !for_volumes.is_empty() {
            self.add("quotas", Warning, format!("nothing is left of {}", listing(&for_volumes)), None);
        }
    }
}

fn has_floating_ips(catalog: &Catalog) -> bool {
    catalog.site.floating_ips.map_or(catalog.site.network.is_none(), |which| which != FloatingIps::None)
}

fn left(catalog: &Catalog, quota: &str) -> Option<u64> {
    let quota = catalog.quotas.get(quota)?;
    Some(quota.limit?.saturating_sub(quota.used))
}

fn is_used_up(catalog: &Catalog, quota: &str) -> bool {
    left(catalog, quota) == Some(0)
}

fn listing<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    match names.split_at_checked(MOST_NAMES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use shared_models::{CatalogNetwork, Flavor, Image, Quota};

    use super::*;

    fn network(name: &str, external: bool) -> CatalogNetwork {
        CatalogNetwork { name: name.into(), external, ..CatalogNetwork::default() }
    }

    /// The status and the setting of each finding that is not fine, on a plain cloud after `change`.
    fn faults(site: Value, change: impl FnOnce(&mut Facts)) -> Vec<(CloudFindingStatus, String)> {
        let mut catalog = Catalog {
            flavors: vec![Flavor { name: "small".into(), vcpus: 1, disk_gib: 10, ..Flavor::default() }],
            images: vec![Image { distribution: Some("debian".into()), ..Image::default() }],
            networks: vec![network("public", true), network("campus", false)],
            site: serde_json::from_value(site).unwrap(),
            ..Catalog::default()
        };
        catalog.site.dns_servers.push("192.0.2.53".into());
        let (mut facts, mut findings) = (Facts { catalog, missing: Vec::new() }, Findings::default());
        change(&mut facts);
        findings.cloud(&facts);
        let faults = findings.0.into_iter().filter(|finding| finding.status != Fine);
        faults.map(|finding| (finding.status, finding.setting.unwrap_or(finding.topic))).collect()
    }

    fn exhaust(quota: &str) -> impl FnOnce(&mut Facts) {
        move |facts| _ = facts.catalog.quotas.insert(quota.into(), Quota { used: 1, limit: Some(1) })
    }

    #[test]
    fn each_obstacle_names_the_setting_that_removes_it() {
        let only = |status, setting: &str| [(status, setting.to_owned())];
        let second_external = |facts: &mut Facts| facts.catalog.networks.push(network("other", true));
        assert_eq!(faults(json!({}), |_| {}), []);
        assert_eq!(faults(json!({}), second_external), only(Failed, "externalNetwork"));
        assert_eq!(faults(json!({"externalNetwork": "other"}), second_external), []);
        assert_eq!(faults(json!({}), exhaust("routers")), only(Failed, "network"));
        assert_eq!(faults(json!({"network": "campus"}), exhaust("routers")), only(Warning, "jumpHost"));
        assert_eq!(faults(json!({}), exhaust("floatingIps")), only(Failed, "floatingIps"));
        assert_eq!(faults(json!({}), |facts| facts.catalog.networks.clear()), only(Failed, "floatingIps"));
        assert_eq!(faults(json!({}), |facts| facts.catalog.images[0].distribution = None), only(Warning, "systems"));
        assert_eq!(faults(json!({}), |facts| facts.catalog.site.dns_servers.clear()), only(Warning, "dnsServers"));
        assert_eq!(faults(json!({"excludedFlavors": ["s*"]}), |_| {}), only(Failed, "excludedFlavors"));
        assert_eq!(faults(json!({"externalNetwork": "gone"}), |_| {}), only(Failed, "externalNetwork"));
        assert_eq!(faults(json!({}), exhaust("cores")), only(Failed, "quotas"));
        assert_eq!(faults(json!({}), |facts| facts.missing.push(Api::Volume)), only(Warning, "services"));
    }
}
