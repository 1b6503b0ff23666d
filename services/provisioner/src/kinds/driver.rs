//! What the engine may ask of a kind, with defaults that serve a REST collection from its definition.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use topology::diff::{Difference, Wanted};
use topology::kind::{Identity, Values};
use topology::{Effect, Kind, Removal};

use super::common::rest;
use super::rest::Rest;
use super::{Cascade, links};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::{Ledger, Record};
use crate::marker::Marker;

/// What an adopted resource needs that cannot be read from the cloud.
#[derive(Default)]
pub struct Unreadable {
    /// Fields of a local resource's object.
    pub fields: Values,
    pub generated: Values,
}

/// The signals that a resource waits for.
pub struct AwaitedSignals {
    /// The attribute that says where they are sent.
    pub attribute: &'static str,
    pub count: u64,
}

/// Whose objects a list covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Project,
    /// All that the credentials can see.
    Everywhere,
}

impl Scope {
    /// The scope that has the resource with these attributes in it.
    pub fn of(cloud: &CloudFacts, values: &Values) -> Self {
        if values.given("project_id").is_some_and(|project| project != cloud.project) {
            Self::Everywhere
        } else {
            Self::Project
        }
    }
}

/// What an object's status amounts to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Ready,
    Busy,
    /// With the cloud's reason.
    Failed(String),
}

/// A resource's attributes on their way from the plan to the cloud.
pub struct Draft<'a> {
    pub path: &'a str,
    pub wanted: &'a mut Wanted,
    pub warnings: &'a mut Vec<String>,
}

/// What a resource should be.
pub struct Desired<'a> {
    pub values: &'a Values,
    pub generated: &'a Values,
    pub marker: &'a Marker,
    /// The name to create it under when the template gives none.
    pub default_name: &'a str,
    pub timeout: Duration,
}

/// What is particular to one kind. The methods that are not `async` make no call, and are all that deciding uses.
#[async_trait]
pub trait Driver: Sync {
    fn kind(&self) -> Kind;

    // What a declaration means.

    /// Fills in what follows from other attributes, and refuses what cannot work.
    fn complete(&self, _cloud: &CloudFacts, _draft: Draft<'_>) -> Result<()> {
        Ok(())
    }

    /// The quotas that one with these attributes uses.
    async fn usage(&self, _site: &Site, _values: &Values) -> Result<Vec<(&'static str, u64)>> {
        Ok(Rest::of(self.kind()).and_then(|rest| rest.quota).into_iter().map(|quota| (quota, 1)).collect())
    }

    /// Whether several provisions that declare the same thing can come to use one object.
    fn is_shareable(&self) -> bool {
        self.kind().identity() == Identity::Natural
    }

    fn awaited_signals(&self, _values: &Values) -> Option<AwaitedSignals> {
        None
    }

    /// Completes an adopted resource from the secret that the user gave for it, and refuses if it cannot do without.
    fn adopt(&self, _values: &Values, _secret: Option<&str>) -> Result<Unreadable> {
        Ok(Unreadable::default())
    }

    /// The object of a local resource, if it follows from the attributes alone.
    fn derive(&self, _values: &Values, _default_name: &str) -> Option<Value> {
        None
    }

    // Reading.

    /// Whether its objects take a while to come and go, and so are polled together.
    fn is_slow(&self) -> bool {
        Rest::of(self.kind()).is_some_and(|rest| rest.states.is_some())
    }

    /// The object with this id; none only if the cloud says that there is none.
    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        rest(self.kind())?.read(view, id).await
    }

    /// The objects among which the provision's are.
    async fn list(&self, view: &View<'_>, scope: Scope) -> Result<Arc<Vec<Value>>> {
        rest(self.kind())?.list(view, scope).await
    }

    /// The objects of this name.
    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        rest(self.kind())?.named(view, name).await
    }

    /// Adds to an object what [`actual`](Self::actual) needs from other calls.
    async fn enrich(&self, _view: &View<'_>, _object: &mut Value, _applied: &Values) -> Result<()> {
        Ok(())
    }

    /// Whether [`enrich`](Self::enrich) reads the ports that belong to an object.
    fn has_ports(&self) -> bool {
        false
    }

    /// An object that exists already and can be used in place of the wanted one.
    async fn equivalent(&self, site: &Site, desired: &Desired<'_>) -> Result<Option<Value>> {
        let Some(id) = self.kind().spec().natural_id(desired.values) else { return Ok(None) };
        self.read(&site.view(), &id).await
    }

    /// The objects that keep this one from being deleted, each with its kind.
    async fn holders(&self, _view: &View<'_>, _object: &Value) -> Result<Vec<(Kind, Value)>> {
        Ok(Vec::new())
    }

    /// The cloud's id for the accepted request that left an object failed, where it keeps one and will tell.
    async fn failed_request(&self, _view: &View<'_>, _id: &str) -> Option<String> {
        None
    }

    // What an object shows.

    fn marker(&self, object: &Value) -> Option<Marker> {
        Rest::of(self.kind())?.marker_on(object).filter(|_| !self.has_inherited_marker(object))
    }

    /// The deletion policy that is noted on it, if its kind can carry one.
    fn noted_policy(&self, object: &Value) -> Option<Removal> {
        Rest::of(self.kind())?.policy_on(object)
    }

    /// Whether the cloud has copied another object's marker onto it.
    fn has_inherited_marker(&self, _object: &Value) -> bool {
        false
    }

    fn health(&self, object: &Value) -> Health {
        let Some(states) = self.kind().spec().collection().and_then(|it| it.states.as_ref()) else {
            return Health::Ready;
        };
        match object.text("status") {
            status if states.ready.contains(&status) => Health::Ready,
            status if status.starts_with(states.failed) => Health::Failed(format!("its status is {status}")),
            _ => Health::Busy,
        }
    }

    /// Refuses if deleting an object would end another provision's link to it.
    fn check_links(&self, _cloud: &CloudFacts, _record: &Record) -> Result<()> {
        Ok(())
    }

    fn mounts(&self) -> Option<links::Mounts> {
        None
    }

    /// The id of the image that an object was made from.
    fn source_image<'a>(&self, _object: &'a Value) -> Option<&'a str> {
        None
    }

    /// Whether an object failed only because the cloud had no host for it, so that a fallback may work.
    fn found_no_host(&self, _object: &Value) -> bool {
        false
    }

    /// The id of the object that this one is a part of, and goes with.
    fn part_of<'a>(&self, _object: &'a Value) -> Option<&'a str> {
        None
    }

    /// Whether it works now or shows that it once did, so that it may hold data.
    fn has_been_ready(&self, object: &Value) -> bool {
        self.health(object) == Health::Ready
    }

    /// Whether a delete has only put the object aside, where it still holds what it had. Another delete removes it.
    fn is_soft_deleted(&self, _object: &Value) -> bool {
        false
    }

    /// Whether the cloud has given up deleting an object that had not failed before.
    fn has_failed_to_delete(&self, object: &Value) -> bool {
        matches!(self.health(object), Health::Failed(_))
    }

    /// Whether an object is another than the one that was read before, which it has only its id in common with.
    fn is_namesake(&self, _object: &Value, _before: &Value) -> bool {
        false
    }

    /// Whether someone has connected it to something that the request which made it did not name.
    fn was_put_to_use(&self, _object: &Value, _applied: &Values) -> bool {
        false
    }

    /// Whether the cloud would take a new marker for it now.
    fn can_be_marked(&self, object: &Value) -> bool {
        self.health(object) == Health::Ready
    }

    /// The object's attributes, spelt as the topology spells them.
    fn actual(&self, _cloud: &CloudFacts, object: &Value, _applied: &Values, _wanted: &Values) -> Values {
        match Rest::of(self.kind()) {
            Some(rest) => rest.unmarked(object),
            None => object.as_object().cloned().unwrap_or_default(),
        }
    }

    /// Whether an object with the right natural id is the one that a create with these attributes would make.
    fn is_made_from(&self, object: &Value, values: &Values, _generated: &Values) -> bool {
        let is_keyed = Rest::of(self.kind()).is_some_and(|rest| !rest.key.is_empty());
        let is_fixed = |name: &str| self.kind().spec().attribute(name).is_some_and(|it| it.effect == Effect::Replaces);
        !is_keyed || values.iter().filter(|(name, _)| is_fixed(name)).all(|(name, value)| object[name] == *value)
    }

    /// The relations that an object shows and that no record stands for, each as the attributes of a kind.
    fn unrecorded_relations(&self, _ledger: &Ledger, _object: &Value) -> Vec<(Kind, Values)> {
        Vec::new()
    }

    // What a change or a removal does to others.

    /// Whether the cloud cannot make this particular change in place, although it can others of that attribute.
    fn cannot_change(&self, _cloud: &CloudFacts, _object: &Value, _change: &Difference) -> Result<bool> {
        Ok(false)
    }

    /// Whether `other`, which is on its way out, has to be gone before these changes can be made.
    fn is_blocked_by(&self, _record: &Record, _changes: &[Difference], _other: &Record) -> bool {
        false
    }

    /// The records whose binding to this one these changes leave pointing at nothing.
    fn unbinds(
        &self,
        _ledger: &Ledger,
        _record: &Record,
        _changes: &[Difference],
        _wanted: &Values,
    ) -> Vec<Arc<Record>> {
        Vec::new()
    }

    /// Whether it can [`release`](Self::release) what it has claimed, ahead of its own update.
    fn can_release(&self) -> bool {
        false
    }

    /// What the cloud deletes along with one, if it can take data with it.
    fn cascade(&self) -> Option<&'static dyn Cascade> {
        None
    }

    /// The kind of the objects that it uses and that a snapshot of it would rest on.
    fn snapshot_rests_on(&self, _applied: &Values) -> Option<Kind> {
        None
    }

    /// Why the cloud would take no snapshot of it now, and what to do about that.
    fn snapshot_obstacle(&self, _object: &Value) -> Option<&'static str> {
        None
    }

    // Writing.

    /// Makes up the secrets of a new resource. They are stored before it is created.
    fn generate(&self, _site: &Site, _values: &Values) -> Result<Values> {
        Ok(Values::new())
    }

    /// Rewrites the fields of a create or update request into what the API takes.
    async fn translate(&self, _site: &Site, _fields: &mut Values, _desired: &Desired<'_>) -> Result<()> {
        Ok(())
    }

    /// Makes the object with a single call, which is not repeated. The result has its `id`.
    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        if let Some(object) = self.derive(desired.values, desired.default_name) {
            return Ok(object);
        }
        let rest = rest(self.kind())?;
        let mut fields = rest.fields_to_create(desired);
        self.translate(site, &mut fields, desired).await?;
        rest.create(site, fields).await
    }

    /// Sees a busy object through, and returns it as it is then.
    async fn settle(&self, site: &Site, object: Value, desired: &Desired<'_>) -> Result<Value> {
        site.wait_until_idle(self.kind(), object.text("id"), desired.timeout).await
    }

    /// Sends these changes and no others, and returns the object if the replies show all that it is now. Otherwise,
    /// and after a failure, it is read again.
    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let rest = rest(self.kind())?;
        let mut fields = rest.fields_to_update(changes, desired);
        self.translate(site, &mut fields, desired).await?;
        rest.update(site, object, fields).await.map(|()| None)
    }

    /// Lets go of what another resource is about to take or to remove. `keep` is what is known to stay.
    async fn release(&self, _site: &Site, _id: &str, _keep: &Values, _timeout: Duration) -> Result<()> {
        Ok(())
    }

    /// Puts a marker on an object, or takes it off.
    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        match Rest::of(self.kind()) {
            Some(rest) => rest.mark(site, object, marker).await,
            None => Ok(()),
        }
    }

    /// Notes its deletion policy on an object, for whoever finds that by its marker alone.
    async fn note_policy(&self, site: &Site, object: &Value, policy: Removal) -> Result<()> {
        rest(self.kind())?.note_policy(site, object, policy).await
    }

    /// Saves the object's data under `name`, unless that was done already, and returns the copy's id.
    async fn snapshot(&self, _site: &Site, _object: &Value, _name: &str, _timeout: Duration) -> Result<String> {
        Err(Fault::refused("this kind has no snapshots"))
    }

    /// Asks the cloud to remove the object. One that is gone already is no failure. Only the gate calls this.
    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        match self.kind().identity() {
            Identity::Local => Ok(()),
            Identity::Marked | Identity::Natural => rest(self.kind())?.delete(site, object).await,
        }
    }
}
