//! Octavia's load balancers, listeners, pools and policies. Monitors and rules are regular.

use async_trait::async_trait;
use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Draft, Driver, is_set, members, refuse_to_take_along};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;

const BALANCERS: Rest = Rest::new(Kind::LoadBalancer);
const LISTENERS: Rest = Rest::new(Kind::Listener);
const POLICIES: Rest = Rest::new(Kind::L7Policy);
const POOLS: Rest = Rest::new(Kind::Pool);

/// The network that Nova would pick for a server that names none.
async fn only_network(site: &Site) -> Result<Value> {
    let mut networks = site.view().filtered("networks", "project_id", &site.project).await?;
    networks.retain(|network| !network.is_true("router:external") && !network.items("subnets").is_empty());
    match &networks[..] {
        [network] => Ok(network["id"].clone()),
        _ => Err(Fault::refused(format!("it names no subnet, and the project has {} networks", networks.len()))),
    }
}

async fn flavor_id(site: &Site, flavor: &str) -> Result<Value> {
    let all = site.view().list(Api::LoadBalancer, "lbaas/flavors", "flavors", &[]).await?;
    let found = all.iter().find(|it| it["id"] == flavor || it["name"] == flavor);
    let missing = || Fault::refused(format!("the cloud {} has no load balancer flavor `{flavor}`", site.name));
    found.map(|it| it["id"].clone()).ok_or_else(missing)
}

pub struct Balancer;

#[async_trait]
impl Driver for Balancer {
    fn kind(&self) -> Kind {
        Kind::LoadBalancer
    }

    fn was_put_to_use(&self, object: &Value, _: &Values) -> bool {
        !object.items("listeners").is_empty() || !object.items("pools").is_empty()
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let mut fields = BALANCERS.fields_to_create(desired);
        if let Some(Value::String(flavor)) = fields.remove("flavor") {
            fields.insert("flavor_id".into(), flavor_id(site, &flavor).await?);
        }
        if fields.pick(&["vip_subnet_id", "vip_network_id"]).is_empty() {
            fields.insert("vip_network_id".into(), only_network(site).await?);
        }
        BALANCERS.create(site, fields).await
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let now = BALANCERS.read(view, object.text("id")).await?.unwrap_or_default();
        let of = |kind, list| now.items(list).iter().map(move |child| (kind, child.clone()));
        Ok(of(Kind::Listener, "listeners").chain(of(Kind::Pool, "pools")).collect())
    }

    /// Never with `cascade`, which would take other people's listeners too.
    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        match BALANCERS.delete(site, object).await {
            Err(fault) if fault.class == Class::Refused && !self.holders(&site.view(), object).await?.is_empty() => {
                Err(Fault { class: Class::InUse, ..fault })
            }
            result => result,
        }
    }
}

pub struct Listener;

#[async_trait]
impl Driver for Listener {
    fn kind(&self) -> Kind {
        Kind::Listener
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        let needs_certificate = draft.wanted.values.text("protocol") == "TERMINATED_HTTPS";
        if needs_certificate
            && !["default_tls_container_ref", "sni_container_refs"].iter().any(|name| is_set(draft.wanted, name))
        {
            return Err(Fault::refused("TERMINATED_HTTPS needs `default_tls_container_ref`"));
        }
        Ok(())
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let now = LISTENERS.read(&site.view(), object.text("id")).await?.unwrap_or_default();
        refuse_to_take_along(site, Kind::L7Policy, now.items("l7policies")).await?;
        LISTENERS.delete(site, object).await
    }
}

pub struct Pool;

#[async_trait]
impl Driver for Pool {
    fn kind(&self) -> Kind {
        Kind::Pool
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        match ["listener_id", "loadbalancer_id"].iter().any(|name| is_set(draft.wanted, name)) {
            true => Ok(()),
            false => Err(Fault::refused("needs `listener_id` or `loadbalancer_id`")),
        }
    }

    fn was_put_to_use(&self, object: &Value, _: &Values) -> bool {
        !object.items("members").is_empty()
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        refuse_to_take_along(site, Kind::PoolMember, &members::of_pool(&site.view(), object.text("id")).await?).await?;
        let now = POOLS.read(&site.view(), object.text("id")).await?.unwrap_or_default();
        let monitor = Vec::from_iter(now.given("healthmonitor_id").map(|id| json!({"id": id})));
        refuse_to_take_along(site, Kind::HealthMonitor, &monitor).await?;
        POOLS.delete(site, object).await
    }
}

pub struct Policy;

#[async_trait]
impl Driver for Policy {
    fn kind(&self) -> Kind {
        Kind::L7Policy
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let now = POLICIES.read(&site.view(), object.text("id")).await?.unwrap_or_default();
        refuse_to_take_along(site, Kind::L7Rule, now.items("rules")).await?;
        POLICIES.delete(site, object).await
    }
}
