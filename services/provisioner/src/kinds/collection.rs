//! The calls that OpenStack's plain REST collections have in common.

use std::sync::Arc;

use openstack::Api;
use serde_json::{Value, json};
use topology::diff::Difference;
use topology::kind::Values;

use super::{Order, Scope, delete_at};
use crate::cloud::{Site, View};
use crate::fault::Result;
use crate::json::Fields;
use crate::marker::Marker;

/// Where a kind's objects are in an API.
pub struct Collection {
    pub api: Api,
    pub path: &'static str,
    /// The key of one object in a request or reply.
    pub one: &'static str,
    /// The key of several.
    pub many: &'static str,
    /// Whether its objects have names.
    pub has_names: bool,
    /// Whether several can be created in one call.
    pub bulk: bool,
    /// The quota that each one counts against.
    pub quota: Option<&'static str>,
}

impl Collection {
    pub(super) const fn new(api: Api, path: &'static str, one: &'static str, many: &'static str) -> Self {
        Self { api, path, one, many, has_names: true, bulk: false, quota: None }
    }

    pub(super) fn at(&self, id: &str) -> String {
        format!("{}/{id}", self.path)
    }

    pub(super) async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        view.get(self.api, &self.at(id), self.one).await
    }

    pub(super) async fn list(&self, view: &View<'_>, scope: Scope) -> Result<Arc<Vec<Value>>> {
        // Never another project's id: asking Neutron for its groups would make it a default one, even if it is deleted.
        let own = [("project_id", view.project.as_str())];
        let query: &[_] = if self.api == Api::Network && scope == Scope::Project { &own } else { &[] };
        view.list(self.api, self.path, self.many, query).await
    }

    pub(super) async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        let found = view.list(self.api, self.path, self.many, &[("name", name)]).await?;
        Ok(found.iter().filter(|object| object["name"] == name).cloned().collect())
    }

    pub(super) fn fields_to_create(&self, order: &Order<'_>) -> Values {
        let mut fields = with_extra(order.values.clone());
        fields.insert("description".into(), order.marker.beside(order.values.text("description")).into());
        if self.has_names {
            fields.entry("name").or_insert(order.default_name.into());
        }
        // Neutron takes tags only on what exists, so the comparison that follows a create sets them.
        if self.api == Api::Network {
            fields.remove("tags");
        }
        fields
    }

    pub(super) async fn update(&self, site: &Site, id: &str, mut fields: Values) -> Result<()> {
        let path = self.at(id);
        if let Some(tags) = (self.api == Api::Network).then(|| fields.remove("tags")).flatten() {
            site.client.put(self.api, &format!("{path}/tags"), &json!({"tags": tags})).await?;
        }
        if fields.is_empty() {
            return Ok(());
        }
        let body = json!({self.one: fields});
        match self.api {
            Api::Identity => site.client.patch(self.api, &path, &body).await?,
            _ => site.client.put(self.api, &path, &body).await?,
        };
        Ok(())
    }

    pub(super) async fn delete(&self, site: &Site, id: &str) -> Result<()> {
        delete_at(site, self.api, &self.at(id)).await
    }
}

fn with_extra(mut fields: Values) -> Values {
    if let Some(Value::Object(extra)) = fields.remove("extra") {
        fields.extend(extra);
    }
    fields
}

/// The new value of each changed attribute.
pub(super) fn fields_to_update(changes: &[Difference], order: &Order<'_>) -> Values {
    let new_value = |change: &Difference| (change.attribute.name.to_owned(), change.to.clone().unwrap_or_default());
    let mut fields = with_extra(changes.iter().map(new_value).collect());
    if let Some(description) = fields.get_mut("description") {
        *description = order.marker.beside(description.as_str().unwrap_or_default()).into();
    }
    fields
}

/// An object's fields, with our marker taken out of its description.
pub(super) fn unmarked(object: &Value) -> Values {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    if let Some(Value::String(description)) = fields.get_mut("description") {
        *description = Marker::strip(description);
    }
    fields
}
