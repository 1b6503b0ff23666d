//! Fetches what a plan depends on: clouds, their prices, and the provision as it stands.

use std::collections::{BTreeMap, BTreeSet};

use client::Client;
use client::provisioner::{self, CLOUDS, KEY_PAIRS, PROVISIONS};
use futures::future::try_join_all;
use service::{Caller, Core, Peers, Problem, Result};
use shared_models::{CloudCredentials, CloudId, Login, OwnerId, ProvisionResponse};

use crate::planning::choices::Previous;
use crate::planning::gpu;
use crate::planning::site::{Site, hint};
use crate::{plans, price_lists};

/// One owner's view of the provisioner.
pub struct Gatherer {
    core: Core,
    pub owner: OwnerId,
    pub peers: Peers,
    /// All of the owner's.
    pub clouds: Vec<CloudCredentials>,
}

impl Gatherer {
    /// For an owner that the caller may act for.
    pub async fn new(core: &Core, caller: &Caller, owner: OwnerId) -> Result<Self> {
        let peers = core.peers(owner, caller.actor());
        let clouds = peers.all(CLOUDS.list()).await?;
        Ok(Self { core: core.clone(), owner, peers, clouds })
    }

    /// The cloud with this name or id.
    pub fn cloud(&self, reference: &str) -> Result<&CloudCredentials> {
        let by_id = || self.clouds.iter().find(|cloud| cloud.object.id.to_string() == reference);
        self.clouds.iter().find(|cloud| cloud.name == reference).or_else(by_id).ok_or_else(|| {
            let hint = match self.clouds.is_empty() {
                true => "; add it, or choose the team that has it".to_owned(),
                false => hint(reference, self.clouds.iter().map(|cloud| &cloud.name)),
            };
            Problem::not_found(format!("there is no cloud `{reference}`{hint}"))
        })
    }

    /// A cloud with its catalog and its prices.
    pub async fn site(&self, cloud: &CloudCredentials) -> Result<Site> {
        let id: CloudId = cloud.object.id;
        let mut catalog = self.peers.call(provisioner::internal_catalog(id)).await?;
        gpu::apply_settings(&mut catalog);
        Ok(Site {
            id,
            name: cloud.name.clone(),
            auth_url: cloud.auth_url.clone(),
            username: Some(cloud.username.clone()).filter(|name| !name.is_empty()),
            catalog,
            price_list: price_lists::of_cloud(&self.core, id).await?,
        })
    }

    /// The stored cloud that a template means. For a region, that is the one with the Keystone and the project of `home`.
    fn named(&self, name: &str, home: &Site) -> Option<&CloudCredentials> {
        let Some(region) = name.strip_prefix(topology::kind::REGION) else {
            return self.clouds.iter().find(|cloud| cloud.name == name);
        };
        let is_there = |cloud: &&CloudCredentials| {
            cloud.auth_url == home.auth_url && cloud.project_id == home.catalog.project_id && cloud.region == region
        };
        self.clouds.iter().filter(is_there).min_by_key(|cloud| (cloud.object.id != home.id, cloud.object.id))
    }

    /// Those of the named clouds that are stored.
    pub async fn sites(&self, names: &BTreeSet<String>, home: &Site) -> Result<BTreeMap<String, Site>> {
        let stored = names.iter().filter_map(|name| Some((name, self.named(name, home)?)));
        let fetch = async |(name, cloud): (&String, &CloudCredentials)| {
            let site = if cloud.object.id == home.id { home.clone() } else { self.site(cloud).await? };
            Ok::<_, Problem>(Site { name: name.clone(), ..site })
        };
        let fetches: Vec<_> = stored.map(fetch).collect();
        Ok(try_join_all(fetches).await?.into_iter().map(|site| (site.name.clone(), site)).collect())
    }

    /// The provision of this name.
    pub async fn provision(&self, name: &str) -> Result<Option<ProvisionResponse>> {
        Ok(self.peers.all(PROVISIONS.named(name)).await?.pop())
    }

    /// What the provision's plan chose, and which of its resources were made.
    pub async fn previous(&self, provision: &ProvisionResponse) -> Result<Previous> {
        let Some(plan) = provision.plan_id else {
            let name = &provision.name;
            return Err(Problem::conflict(format!(
                "`{name}` is a provision of registered machines; choose another name"
            )));
        };
        let mut choices = plans::choices(&self.core, self.owner, plan).await?;
        if let Some(good) = provision.last_good_plan_id.filter(|good| *good != plan) {
            choices.fall_back_on(plans::choices(&self.core, self.owner, good).await?);
        }
        let resources = self.peers.all(provisioner::resources(provision.object.id)).await?;
        for machine in &provision.deploy_parameters {
            choices.note_flavor(&machine.name, machine.flavor.as_deref().unwrap_or_default());
        }
        let aliases = provision.deploy_parameters.iter().map(|machine| {
            let all = machine.server_id.iter().chain(&machine.floating_address).chain(&machine.fixed_addresses);
            (machine.name.clone(), all.cloned().collect())
        });
        let made = resources.into_iter().filter_map(|resource| Some((resource.path, resource.resource_id?)));
        let ids: BTreeMap<_, _> = made.collect();
        let (request, _) = plans::request(&self.core, self.owner, plan).await?;
        Ok(Previous { choices, existing: ids.keys().cloned().collect(), aliases: aliases.collect(), ids, request })
    }

    /// Refuses logins that name a key pair with which the deployer could not log in.
    pub async fn check_keys(&self, logins: &BTreeMap<String, Login>) -> Result<()> {
        for name in logins.values().filter_map(|login| login.key_pair.as_deref()).collect::<BTreeSet<_>>() {
            match self.peers.all(KEY_PAIRS.named(name)).await?.pop() {
                Some(key_pair) if key_pair.has_private_key => {}
                Some(_) => {
                    return Err(Problem::invalid(format!("the key pair `{name}` has no private key to log in with")));
                }
                None => {
                    return Err(Problem::invalid(format!("a login names the key pair `{name}`, which is not stored")));
                }
            }
        }
        Ok(())
    }
}
