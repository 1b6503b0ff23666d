//! Keystone's projects, users, roles, grants, services and endpoints.

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::{Collection, Draft, Driver, Identity, Order, Scope, delete_at, driver, require_one_of};
use crate::cloud::{Site, View};
use crate::fault::Result;
use crate::json::Fields;

const fn keystone(path: &'static str, one: &'static str) -> Collection {
    Collection::new(Api::Identity, path, one, path)
}

static PROJECTS: Collection = keystone("projects", "project");
static ROLES: Collection = keystone("roles", "role");
static ENDPOINTS: Collection = Collection { has_names: false, ..keystone("endpoints", "endpoint") };

/// A kind for which the defaults are all there is to it.
pub struct Plain(&'static Collection);

pub static USER: Plain = Plain(&keystone("users", "user"));
pub static SERVICE: Plain = Plain(&keystone("services", "service"));

impl Driver for Plain {
    fn identity(&self) -> Identity {
        Identity::Marked(self.0)
    }
}

pub struct Project;

#[async_trait]
impl Driver for Project {
    fn identity(&self) -> Identity {
        Identity::Marked(&PROJECTS)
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
            let all = groups.list(&site.glance(), Scope::Everywhere).await?;
            for group in all.iter().filter(|group| group["name"] == "default" && group["project_id"] == object["id"]) {
                groups.delete(site, group).await?;
            }
        }
        PROJECTS.delete(site, object.text("id")).await
    }
}

pub struct Role;

#[async_trait]
impl Driver for Role {
    fn identity(&self) -> Identity {
        Identity::Marked(&ROLES)
    }

    fn is_shareable(&self) -> bool {
        true
    }

    async fn equivalent(&self, site: &Site, order: &Order<'_>) -> Result<Option<Value>> {
        match order.values.given("name").filter(|_| order.values.is_true("reuse")) {
            Some(name) => Ok(ROLES.named(&site.glance(), name).await?.pop()),
            None => Ok(None),
        }
    }

    async fn translate(&self, _: &Site, fields: &mut Values, _: &Order<'_>) -> Result<()> {
        fields.remove("reuse");
        Ok(())
    }
}

/// Its id is the grant's path in Keystone.
pub struct Assignment;

#[async_trait]
impl Driver for Assignment {
    fn identity(&self) -> Identity {
        Identity::Natural(grant_path)
    }

    async fn complete(&self, _: &Site, draft: Draft<'_>) -> Result<()> {
        require_one_of(draft.wanted, ["project_id", "domain_id"])
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        Ok(view.client.exists(Api::Identity, id).await?.then(|| json!({"id": id})))
    }

    async fn create(&self, site: &Site, order: &Order<'_>) -> Result<Value> {
        site.client.put_once(Api::Identity, &grant_path(order.values).unwrap_or_default(), &Value::Null).await?;
        Ok(json!({}))
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        delete_at(site, Api::Identity, object.text("id")).await
    }
}

fn grant_path(values: &Values) -> Option<String> {
    let on_project = values.given("project_id").map(|project| format!("projects/{project}"));
    let scope = on_project.or_else(|| Some(format!("domains/{}", values.given("domain_id")?)))?;
    Some(format!("{scope}/users/{}/roles/{}", values.given("user_id")?, values.given("role_id")?))
}

/// Keystone keeps any further field of an endpoint, so it can have a description too.
pub struct Endpoint;

#[async_trait]
impl Driver for Endpoint {
    fn identity(&self) -> Identity {
        Identity::Marked(&ENDPOINTS)
    }

    /// Under the older name `region`, Keystone would make a missing region, and nothing would ever remove it.
    async fn translate(&self, _: &Site, fields: &mut Values, _: &Order<'_>) -> Result<()> {
        if let Some(region) = fields.remove("region") {
            fields.insert("region_id".into(), region);
        }
        Ok(())
    }
}
