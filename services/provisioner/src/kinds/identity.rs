//! Keystone's domains, projects, users, groups, roles, grants, services and endpoints.

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Draft, Driver, Scope, delete_at, driver, require_one_of};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;

const DOMAINS: Rest = Rest::new(Kind::Domain);
const PROJECTS: Rest = Rest::new(Kind::Project);
const ROLES: Rest = Rest::new(Kind::Role);

pub struct Domain;

#[async_trait]
impl Driver for Domain {
    fn kind(&self) -> Kind {
        Kind::Domain
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let mut holders = Vec::new();
        for kind in [Kind::Project, Kind::User, Kind::Group, Kind::Role] {
            let listed = super::rest(kind)?.list_where(view, &[("domain_id", object.text("id"))]).await?;
            holders.extend(listed.iter().filter(|it| it["domain_id"] == object["id"]).map(|it| (kind, it.clone())));
        }
        Ok(holders)
    }

    /// Keystone deletes only a disabled domain, and with it all that is in it.
    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        if let Some((kind, holder)) = self.holders(&site.view(), object).await?.first() {
            return Err(Fault::in_use(format!("it still has the {kind} {}", holder.text("id"))));
        }
        DOMAINS.update(site, object, Values::from_iter([("enabled".into(), false.into())])).await.or_gone()?;
        DOMAINS.delete(site, object).await
    }
}

pub struct Project;

#[async_trait]
impl Driver for Project {
    fn kind(&self) -> Kind {
        Kind::Project
    }

    /// The credentials' own project is known from the token, so an ordinary user can name it.
    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        if id == view.project {
            return Ok(Some(json!({"id": id, "name": view.client.identity().await?.project_name})));
        }
        PROJECTS.read(view, id).await
    }

    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        let own = self.read(view, &view.project).await?.filter(|project| project["name"] == name);
        match own {
            Some(project) => Ok(vec![project]),
            None => PROJECTS.named(view, name).await,
        }
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        // Neutron gives each project a default group, and would keep it for ever.
        if site.client.has(Api::Network).await? {
            let groups = driver(Kind::SecurityGroup);
            let all = groups.list(&site.view(), Scope::Everywhere).await?;
            for group in all.iter().filter(|group| group["name"] == "default" && group["project_id"] == object["id"]) {
                groups.delete(site, group).await?;
            }
        }
        PROJECTS.delete(site, object).await
    }
}

pub struct Role;

#[async_trait]
impl Driver for Role {
    fn kind(&self) -> Kind {
        Kind::Role
    }

    fn is_shareable(&self) -> bool {
        true
    }

    async fn equivalent(&self, site: &Site, desired: &Desired<'_>) -> Result<Option<Value>> {
        match desired.values.given("name").filter(|_| desired.values.is_true("reuse")) {
            Some(name) => Ok(ROLES.named(&site.view(), name).await?.pop()),
            None => Ok(None),
        }
    }

    async fn translate(&self, _: &Site, fields: &mut Values, _: &Desired<'_>) -> Result<()> {
        fields.remove("reuse");
        Ok(())
    }
}

/// A grant or a membership. Its id is its path in Keystone.
pub struct Relation(pub Kind);

#[async_trait]
impl Driver for Relation {
    fn kind(&self) -> Kind {
        self.0
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        if self.0 == Kind::GroupMembership {
            return Ok(());
        }
        require_one_of(draft.wanted, ["user_id", "group_id"])?;
        require_one_of(draft.wanted, ["project_id", "domain_id"])
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        Ok(view.client.exists(Api::Identity, id).await?.then(|| json!({"id": id})))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let path = self.kind().spec().natural_id(desired.values).unwrap_or_default();
        site.client.put_once(Api::Identity, &path, &Value::Null).await?;
        Ok(json!({}))
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        delete_at(&site.client, Api::Identity, object.text("id")).await
    }
}

pub struct Endpoint;

#[async_trait]
impl Driver for Endpoint {
    fn kind(&self) -> Kind {
        Kind::Endpoint
    }

    /// Under the older name `region`, Keystone would make a missing region, and nothing would ever remove it.
    async fn translate(&self, _: &Site, fields: &mut Values, _: &Desired<'_>) -> Result<()> {
        if let Some(region) = fields.remove("region") {
            fields.insert("region_id".into(), region);
        }
        Ok(())
    }
}
