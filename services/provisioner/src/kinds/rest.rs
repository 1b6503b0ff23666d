//! The calls to a REST collection, as its kind's definition describes it.

use std::ops::Deref;
use std::sync::Arc;

use futures::future::try_join_all;
use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::diff::Difference;
use topology::kind::{Collection, MarkerPlace, Service, Shape, Target, UpdateVerb, Values};
use topology::{Kind, Removal};

use super::locks::take_turn;
use super::{Desired, Scope, delete_at, driver};
use crate::cloud::{Site, View, api, wrapped};
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::marker::Marker;

/// The metadata key, or the field, of a marker.
pub(super) const MARKER_KEY: &str = "runnel:marker";
/// The metadata key of a deletion policy other than Delete.
pub(super) const POLICY_KEY: &str = "runnel:deletion_policy";
/// The field that keeps the cloud's own id of an object whose `id` is its natural one.
pub(super) const CLOUD_ID: &str = "cloud_id";

/// Runnel's own entry in an object's metadata. What loses its marker is being retained, and says so to any row that a
/// restored backup may bring back.
pub(super) fn own_metadata(marker: Option<&Marker>) -> (String, Value) {
    match marker {
        Some(marker) => (MARKER_KEY.to_owned(), marker.to_string().into()),
        None => (POLICY_KEY.to_owned(), json!(Removal::Retain)),
    }
}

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
        self.parent() == Some(attribute)
    }

    /// The collection's path, under the parent that these fields name.
    fn path_under(&self, fields: &impl Fields) -> String {
        let fill = |name| self.path.replace(&format!("{{{name}}}"), &openstack::segment(fields.text(name)));
        self.parent().map_or_else(|| self.path.to_owned(), fill)
    }

    fn path_of(&self, object: &Value) -> String {
        format!("{}/{}", self.path_under(object), object.given(CLOUD_ID).unwrap_or(object.text("id")))
    }

    /// An object as the engine reads one: with `id`, `status` and its parents, some of which the cloud leaves out.
    /// In a keyed collection its id is the natural one.
    fn normalised(&self, object: &Value, parents: &Values) -> Value {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        fields.extend(parents.pick(self.parent().as_slice()));
        if self.id_field != "id" {
            fields.insert("id".into(), json!(object.text(self.id_field).rsplit('/').next()));
        }
        if let Some(states) = self.states.as_ref().filter(|states| states.field != "status") {
            fields.insert("status".into(), object[states.field].clone());
        }
        fields
            .extend(self.listed_parents.iter().map(|(name, list)| ((*name).to_owned(), object[list][0]["id"].clone())));
        if !self.key.is_empty() {
            fields.insert(CLOUD_ID.into(), object["id"].clone());
            fields.insert("id".into(), json!(self.natural_id(&fields)));
        }
        fields.into()
    }

    /// Whether the cloud spells its objects as the engine does, so that a long list need not be copied.
    fn is_plain(&self) -> bool {
        self.id_field == "id"
            && self.listed_parents.is_empty()
            && self.states.as_ref().is_none_or(|it| it.field == "status")
    }

    /// Octavia and Designate may go on showing what they have deleted.
    fn exists(&self, object: &Value) -> bool {
        self.states.is_none() || object["status"] != "DELETED"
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
        if !self.key.is_empty() {
            let parts = self.key.iter().zip(id.splitn(self.key.len(), ':'));
            let key: Values = parts.map(|(name, part)| ((*name).to_owned(), part.into())).collect();
            let listed = if key.len() == self.key.len() { self.list_under(view, &key).await? } else { Vec::new() };
            return Ok(listed.into_iter().find(|object| object["id"] == id));
        }
        let mut parents = Values::new();
        if let Some(parent) = self.parent() {
            let record = view.ledger.with_id(id);
            let Some(known) = record.as_ref().and_then(|record| record.details.observed.given(parent)) else {
                return Ok(self.list(view, Scope::Project).await?.iter().find(|object| object["id"] == id).cloned());
            };
            parents.insert(parent.into(), known.into());
        }
        let object = view.get(self.api(), &format!("{}/{id}", self.path_under(&parents)), self.one).await?;
        let object = object.map(|object| self.normalised(&object, &parents));
        object.iter().try_for_each(|object| self.check(object))?;
        Ok(object.filter(|object| self.exists(object)))
    }

    /// The objects of one parent. Those of a parent that is gone are gone too.
    pub async fn list_under(&self, view: &View<'_>, parents: &Values) -> Result<Vec<Value>> {
        let listed =
            view.list(self.api(), &self.path_under(parents), self.many, &[]).await.or_gone()?.unwrap_or_default();
        Ok(listed.iter().map(|object| self.normalised(object, parents)).filter(|object| self.exists(object)).collect())
    }

    /// The objects of every parent that shows some.
    async fn list_by_parents(&self, view: &View<'_>, scope: Scope, attribute: &str) -> Result<Vec<Value>> {
        let Some(Shape::Reference(Target::Kind(kind))) = self.kind.spec().attribute(attribute).map(|it| it.shape)
        else {
            return Ok(Vec::new());
        };
        let parents = driver(kind).list(view, scope).await?;
        let filled = parents.iter().filter(|parent| !parent.items(self.many).is_empty());
        let keys: Vec<_> = filled.map(|parent| Values::from_iter([(attribute.into(), parent["id"].clone())])).collect();
        Ok(try_join_all(keys.iter().map(|key| self.list_under(view, key))).await?.concat())
    }

    pub async fn list(&self, view: &View<'_>, scope: Scope) -> Result<Arc<Vec<Value>>> {
        if let Some(parent) = self.parent().filter(|_| self.everywhere.is_none()) {
            return self.list_by_parents(view, scope, parent).await.map(Arc::new);
        }
        let mut query = Vec::new();
        match (self.service, scope) {
            (Service::Network, Scope::Project) => {
                // Never another project's id: asking Neutron for its groups would make it a default one, even if it is deleted.
                query.push(("project_id", view.project.as_str()));
                let names = view.narrowing.names.get(&self.kind).into_iter().flatten();
                query.extend(names.map(|name| ("name", name.as_str())));
            }
            (Service::LoadBalancer, Scope::Project) => query.push(("project_id", view.project.as_str())),
            (Service::Image, _) => query.push(("owner", view.project.as_str())),
            _ => {}
        }
        self.list_where(view, &query).await
    }

    pub async fn list_where(&self, view: &View<'_>, query: &[(&str, &str)]) -> Result<Arc<Vec<Value>>> {
        let path = format!("{}{}", self.everywhere.unwrap_or(self.path), self.details);
        let mut listed = view.list(self.api(), &path, self.many, query).await?;
        if !self.is_plain() || !listed.iter().all(|object| self.exists(object)) {
            let all = listed.iter().map(|object| self.normalised(object, &Values::new()));
            listed = Arc::new(all.filter(|object| self.exists(object)).collect());
        }
        listed.iter().try_for_each(|object| self.check(object))?;
        Ok(listed)
    }

    pub async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        let Some(field) = self.named_by else { return Ok(Vec::new()) };
        // Nova reads a name as a regular expression, and a marker may follow it.
        let can_filter = matches!(
            self.service,
            Service::Network | Service::Identity | Service::LoadBalancer | Service::Dns | Service::Image
        );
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
            MarkerPlace::Metadata | MarkerPlace::Tags | MarkerPlace::Field => None,
        }
    }

    pub fn marker_on(&self, object: &Value) -> Option<Marker> {
        match self.marker? {
            MarkerPlace::Description | MarkerPlace::Name => Marker::find(object.text(self.marked_text()?)),
            MarkerPlace::Metadata => Marker::find(object["metadata"].text(MARKER_KEY)),
            MarkerPlace::Tags => object.texts("tags").into_iter().find_map(Marker::find),
            MarkerPlace::Field => Marker::find(object.text(MARKER_KEY)),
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
        if self.marker == Some(MarkerPlace::Tags) {
            fields.insert("tags".into(), tags_with(object, None));
        }
        fields
    }

    /// The change that puts a marker into an object's text or among its tags, or takes it out.
    pub fn fields_to_mark(&self, object: &Value, marker: Option<&Marker>) -> Values {
        let in_text = self.marked_text().map(|field| {
            let text = Marker::strip(object.text(field));
            (field.to_owned(), marker.map_or(text.clone(), |marker| marker.beside(&text)).into())
        });
        let in_tags = (self.marker == Some(MarkerPlace::Tags)).then(|| ("tags".to_owned(), tags_with(object, marker)));
        in_text.into_iter().chain(in_tags).collect()
    }

    /// An object that cannot be edited stays as it is.
    pub async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        if self.update.is_none() {
            return Ok(());
        }
        self.update(site, object, self.fields_to_mark(object, marker)).await
    }

    pub fn fields_to_create(&self, desired: &Desired<'_>) -> Values {
        let mut fields = with_extra(desired.values.clone());
        if self.named_by == Some("name") {
            fields.entry("name").or_insert(desired.default_name.into());
        }
        if let Some(field) = self.marked_text() {
            fields.insert(field.into(), desired.marker.beside(fields.text(field)).into());
        }
        match self.marker {
            Some(MarkerPlace::Tags) => {
                drop(fields.insert("tags".into(), tags_with(desired.values, Some(desired.marker))))
            }
            Some(MarkerPlace::Field) => drop(fields.insert(MARKER_KEY.into(), desired.marker.to_string().into())),
            _ => {}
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
        if self.marker == Some(MarkerPlace::Tags) && fields.contains_key("tags") {
            fields.insert("tags".into(), tags_with(desired.values, Some(desired.marker)));
        }
        fields
    }

    pub async fn create(&self, site: &Site, fields: Values) -> Result<Value> {
        let mut body = fields.clone();
        body.retain(|name, _| !self.is_parent(name));
        let _turn = take_turn(site, self.kind, &fields.pick(self.locks).into()).await?;
        let object = site.create(self, &self.path_under(&fields), body.into()).await?;
        Ok(self.normalised(&object, &fields))
    }

    pub async fn update(&self, site: &Site, object: &Value, mut fields: Values) -> Result<()> {
        let path = self.path_of(object);
        if let Some(tags) = (self.service == Service::Network).then(|| fields.remove("tags")).flatten() {
            site.client.put(self.api(), &format!("{path}/tags"), &json!({"tags": tags})).await?;
        }
        if fields.is_empty() {
            return Ok(());
        }
        let body = wrapped(self.one, fields.into());
        let _turn = take_turn(site, self.kind, object).await?;
        match self.update {
            Some(UpdateVerb::Patch) => site.client.patch(self.api(), &path, &body).await?,
            Some(UpdateVerb::Put) => site.client.put(self.api(), &path, &body).await?,
            None => return Err(Fault::refused(format!("a {} cannot be changed", self.kind))),
        };
        Ok(())
    }

    pub async fn act(&self, site: &Site, id: &str, action: &str, body: Value) -> Result<()> {
        site.client.post(self.api(), &format!("{}/action", self.at(id)), &json!({action: body})).await?;
        Ok(())
    }

    /// Replaces all of an object's metadata.
    pub async fn set_metadata(&self, site: &Site, id: &str, metadata: Values) -> Result<()> {
        site.client.put(self.api(), &format!("{}/metadata", self.at(id)), &json!({"metadata": metadata})).await?;
        Ok(())
    }

    pub async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let _turn = take_turn(site, self.kind, object).await?;
        // What the cloud takes a while to delete is started first.
        let client = if driver(self.kind).is_slow() { site.client.urgently() } else { site.client.clone() };
        delete_at(&client, self.api(), &self.path_of(object)).await
    }
}

/// The user's own tags among these fields, and the marker.
fn tags_with(fields: &impl Fields, marker: Option<&Marker>) -> Value {
    let own = fields.texts("tags").into_iter().filter(|tag| Marker::find(tag).is_none());
    own.map(str::to_owned).chain(marker.map(Marker::to_string)).collect()
}

fn with_extra(mut fields: Values) -> Values {
    if let Some(Value::Object(extra)) = fields.remove("extra") {
        fields.extend(extra);
    }
    fields
}
