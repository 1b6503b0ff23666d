//! The calls to a REST collection, as its kind's definition describes it.

use std::ops::Deref;
use std::sync::Arc;

use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::diff::Difference;
use topology::kind::{Collection, MarkerPlace, Service, UpdateVerb, Values};
use topology::{Kind, Removal};

use super::{Desired, Scope, delete_at};
use crate::cloud::{Site, View, api};
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::marker::Marker;

/// The metadata key of a marker.
pub(super) const MARKER_KEY: &str = "runnel:marker";
/// The metadata key of a deletion policy other than Delete.
pub(super) const POLICY_KEY: &str = "runnel:deletion_policy";
/// The field that keeps the cloud's own id of an object whose `id` is its natural one.
const CLOUD_ID: &str = "cloud_id";

/// The collection of one kind.
#[derive(Clone, Copy)]
pub(super) struct Rest {
    kind: Kind,
    collection: &'static Collection,
}

impl Deref for Rest {
    type Target = Collection;

    fn deref(&self) -> &Collection {
        self.collection
    }
}

impl Rest {
    pub const fn of(kind: Kind) -> Option<Self> {
        match kind.spec().collection() {
            Some(collection) => Some(Self { kind, collection }),
            None => None,
        }
    }

    /// For a constant, where a kind with no collection fails the build.
    pub const fn new(kind: Kind) -> Self {
        Self::of(kind).expect("the kind has a collection")
    }

    fn api(&self) -> Api {
        api(self.service)
    }

    /// The path of an object in a collection that has no parents.
    pub fn at(&self, id: &str) -> String {
        format!("{}/{id}", self.path)
    }

    fn is_parent(&self, attribute: &str) -> bool {
        self.path.contains(&format!("{{{attribute}}}"))
    }

    /// The collection's path, under the parents that these fields name.
    fn path_under(&self, fields: &impl Fields) -> String {
        let fill =
            |path: String, name: &&str| path.replace(&format!("{{{name}}}"), &openstack::segment(fields.text(name)));
        self.key.iter().fold(self.path.to_owned(), fill)
    }

    fn path_of(&self, object: &Value) -> String {
        format!("{}/{}", self.path_under(object), object.given(CLOUD_ID).unwrap_or(object.text("id")))
    }

    /// Gives an object of a keyed collection its parents, which the cloud leaves out, and its natural id.
    fn keyed(&self, object: &Value, parents: &Values) -> Value {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        fields.extend(parents.clone().into_iter().filter(|(name, _)| self.is_parent(name)));
        fields.insert(CLOUD_ID.into(), object["id"].clone());
        fields.insert("id".into(), json!(self.natural_id(&fields)));
        fields.into()
    }

    /// Fails for an object that lacks what the engine goes by, so that it is not taken for one with empty fields.
    fn check(&self, object: &Value) -> Result<()> {
        let needed = ["id"].into_iter().chain(self.states.as_ref().map(|_| "status"));
        match needed.into_iter().find(|name| object.given(name).is_none()) {
            Some(name) => {
                Err(Fault::new(Class::Unknown, format!("the cloud reports a {} with no `{name}`", self.kind)))
            }
            None => Ok(()),
        }
    }

    pub async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        if self.key.is_empty() {
            let object = view.get(self.api(), &self.at(id), self.one).await?;
            object.iter().try_for_each(|object| self.check(object))?;
            return Ok(object);
        }
        let parts = self.key.iter().zip(id.splitn(self.key.len(), ':'));
        let key: Values = parts.map(|(name, part)| ((*name).to_owned(), part.into())).collect();
        // The objects of a parent that is gone are gone too.
        let listed = view.list(self.api(), &self.path_under(&key), self.many, &[]).await.or_gone()?.unwrap_or_default();
        Ok(listed.iter().map(|object| self.keyed(object, &key)).find(|object| object["id"] == id))
    }

    pub async fn list(&self, view: &View<'_>, scope: Scope) -> Result<Arc<Vec<Value>>> {
        let mut query = Vec::new();
        if self.service == Service::Network && scope == Scope::Project {
            // Never another project's id: asking Neutron for its groups would make it a default one, even if it is deleted.
            query.push(("project_id", view.project.as_str()));
            query
                .extend(view.narrowing.names.get(&self.kind).into_iter().flatten().map(|name| ("name", name.as_str())));
        }
        self.list_where(view, &query).await
    }

    pub async fn list_where(&self, view: &View<'_>, query: &[(&str, &str)]) -> Result<Arc<Vec<Value>>> {
        let listed = view.list(self.api(), &format!("{}{}", self.path, self.details), self.many, query).await?;
        listed.iter().try_for_each(|object| self.check(object))?;
        Ok(listed)
    }

    pub async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        let Some(field) = self.named_by else { return Ok(Vec::new()) };
        // Nova reads a name as a regular expression, and a marker may follow it.
        let can_filter = matches!(self.service, Service::Network | Service::Identity);
        let found = self.list_where(view, Vec::from_iter(can_filter.then_some((field, name))).as_slice()).await?;
        let is_it = |object: &&Value| match self.marker {
            Some(MarkerPlace::Name) => Marker::strip(object.text(field)) == name,
            _ => object[field] == name,
        };
        Ok(found.iter().filter(is_it).cloned().collect())
    }

    /// The field that a marker shares with the user's text.
    fn marked_text(&self) -> Option<&'static str> {
        match self.marker? {
            MarkerPlace::Description => Some("description"),
            MarkerPlace::Name => Some("name"),
            MarkerPlace::Metadata => None,
        }
    }

    pub fn marker_on(&self, object: &Value) -> Option<Marker> {
        match self.marked_text() {
            Some(field) => Marker::find(object.text(field)),
            None => self.marker.and_then(|_| Marker::find(object["metadata"].text(MARKER_KEY))),
        }
    }

    /// The deletion policy in an object's metadata; none for a kind that has no metadata to hold it.
    pub fn policy_on(&self, object: &Value) -> Option<Removal> {
        let noted = || serde_json::from_value(object["metadata"][POLICY_KEY].clone()).unwrap_or_default();
        (self.marker == Some(MarkerPlace::Metadata)).then(noted)
    }

    pub async fn note_policy(&self, site: &Site, object: &Value, policy: Removal) -> Result<()> {
        let path = format!("{}/metadata/{}", self.path_of(object), POLICY_KEY);
        Ok(site.client.put(self.api(), &path, &json!({"meta": {POLICY_KEY: policy}})).await.map(drop)?)
    }

    /// An object's fields, with the marker taken out of the user's text.
    pub fn unmarked(&self, object: &Value) -> Values {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        if let Some(Value::String(text)) = self.marked_text().and_then(|field| fields.get_mut(field)) {
            *text = Marker::strip(text);
        }
        fields
    }

    /// Puts a marker into an object's text, or takes it out. An object that cannot be edited stays as it is.
    pub async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        let Some(field) = self.marked_text().filter(|_| self.update.is_some()) else { return Ok(()) };
        let text = Marker::strip(object.text(field));
        let text = marker.map_or(text.clone(), |marker| marker.beside(&text));
        self.update(site, object, Values::from_iter([(field.into(), text.into())])).await
    }

    pub fn fields_to_create(&self, desired: &Desired<'_>) -> Values {
        let mut fields = with_extra(desired.values.clone());
        if self.named_by == Some("name") {
            fields.entry("name").or_insert(desired.default_name.into());
        }
        if let Some(field) = self.marked_text() {
            fields.insert(field.into(), desired.marker.beside(fields.text(field)).into());
        }
        // Neutron takes tags only on what exists, so the comparison that follows a create sets them.
        if self.service == Service::Network {
            fields.remove("tags");
        }
        fields
    }

    /// The new value of each changed attribute.
    pub fn fields_to_update(&self, changes: &[Difference], desired: &Desired<'_>) -> Values {
        let new_value = |change: &Difference| (change.attribute.name.to_owned(), change.to.clone().unwrap_or_default());
        let mut fields = with_extra(changes.iter().map(new_value).collect());
        if let Some(text) = self.marked_text().and_then(|field| fields.get_mut(field)) {
            *text = desired.marker.beside(text.as_str().unwrap_or_default()).into();
        }
        fields
    }

    pub async fn create(&self, site: &Site, fields: Values) -> Result<Value> {
        let mut body = fields.clone();
        body.retain(|name, _| !self.is_parent(name));
        let object = site.create(self, &self.path_under(&fields), body.into()).await?;
        Ok(if self.key.is_empty() { object } else { self.keyed(&object, &fields) })
    }

    pub async fn update(&self, site: &Site, object: &Value, mut fields: Values) -> Result<()> {
        let path = self.path_of(object);
        if let Some(tags) = (self.service == Service::Network).then(|| fields.remove("tags")).flatten() {
            site.client.put(self.api(), &format!("{path}/tags"), &json!({"tags": tags})).await?;
        }
        if fields.is_empty() {
            return Ok(());
        }
        let body = json!({self.one: fields});
        match self.update {
            Some(UpdateVerb::Patch) => site.client.patch(self.api(), &path, &body).await?,
            Some(UpdateVerb::Put) => site.client.put(self.api(), &path, &body).await?,
            None => return Err(Fault::refused(format!("a {} cannot be changed", self.kind))),
        };
        Ok(())
    }

    pub async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        delete_at(site, self.api(), &self.path_of(object)).await
    }
}

fn with_extra(mut fields: Values) -> Values {
    if let Some(Value::Object(extra)) = fields.remove("extra") {
        fields.extend(extra);
    }
    fields
}
