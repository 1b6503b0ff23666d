//! How each kind of resource is read, made, changed and removed. A driver makes calls; it decides nothing.

mod cascade;
mod collection;
mod firewall;
mod floating;
mod identity;
mod key_pair;
mod local;
mod network;
mod router;
mod server;
mod server_update;
mod storage;
pub mod wait;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use topology::Kind;
use topology::diff::{Difference, Wanted};
use topology::kind::Values;

pub use self::cascade::Cascade;
pub use self::collection::Collection;
use crate::cloud::{Site, View};
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::marker::Marker;

/// The driver of a kind.
pub fn driver(kind: Kind) -> &'static dyn Driver {
    match kind {
        Kind::Project => &identity::Project,
        Kind::User => &identity::USER,
        Kind::Role => &identity::Role,
        Kind::RoleAssignment => &identity::Assignment,
        Kind::Service => &identity::SERVICE,
        Kind::Endpoint => &identity::Endpoint,
        Kind::Network => &network::Network,
        Kind::Subnet => &network::Subnet,
        Kind::Port => &network::Port,
        Kind::Router => &router::Router,
        Kind::RouterGateway => &router::Gateway,
        Kind::RouterInterface => &router::Interface,
        Kind::Route => &router::Route,
        Kind::FloatingIp => &floating::FloatingIp,
        Kind::FloatingIpAssociation => &floating::Association,
        Kind::SecurityGroup => &firewall::Group,
        Kind::SecurityGroupRule => &firewall::SingleRule,
        Kind::KeyPair => &key_pair::KeyPair,
        Kind::ServerGroup => &server::Group,
        Kind::Server => &server::Server,
        Kind::Volume => &storage::Volume,
        Kind::VolumeAttachment => &storage::Attachment,
        Kind::Value => &local::Holder,
        Kind::RandomString => &local::RandomString,
        Kind::WaitHandle => &wait::Handle,
        Kind::WaitCondition => &wait::Condition,
    }
}

/// How an object is found again when the reply to its create was lost.
#[derive(Clone, Copy)]
pub enum Identity {
    /// It carries a marker, in a collection that can be listed.
    Marked(&'static Collection),
    /// Its id follows from its attributes, by this function. It is ours if it was absent before our attempt.
    Natural(fn(&Values) -> Option<String>),
    /// It lives in our database alone.
    Local,
}

/// Where an object's id is unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdScope {
    Cloud,
    /// Among one cloud user's objects in one region.
    User,
    /// It is not in a cloud.
    Local,
}

impl IdScope {
    /// How the SQL function `id_scope` spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cloud => "cloud",
            Self::User => "user",
            Self::Local => "local",
        }
    }
}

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
    pub fn of(site: &Site, values: &Values) -> Self {
        if values.given("project_id").is_some_and(|project| project != site.project) {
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
pub struct Order<'a> {
    pub values: &'a Values,
    pub generated: &'a Values,
    pub marker: &'a Marker,
    /// The name to create it under when the template gives none.
    pub default_name: &'a str,
    pub patience: Duration,
}

/// The calls for one kind. The defaults suit a plain REST collection whose objects have a description.
#[async_trait]
pub trait Driver: Sync {
    fn identity(&self) -> Identity;

    fn id_scope(&self) -> IdScope {
        if matches!(self.identity(), Identity::Local) { IdScope::Local } else { IdScope::Cloud }
    }

    /// Whether several provisions that declare the same thing can come to use one object.
    fn is_shareable(&self) -> bool {
        matches!(self.identity(), Identity::Natural(_))
    }

    /// What the cloud deletes along with one, if it can take data with it.
    fn cascade(&self) -> Option<&'static dyn Cascade> {
        None
    }

    /// The id of the object that it ends with, and that refuses to let go of it once that object has failed.
    fn host<'a>(&self, _applied: &'a Values) -> Option<&'a str> {
        None
    }

    /// The relations that an object shows and that no record stands for, each as the attributes of a kind.
    fn unrecorded_relations(&self, _site: &Site, _object: &Value) -> Vec<(Kind, Values)> {
        Vec::new()
    }

    fn awaited_signals(&self, _values: &Values) -> Option<AwaitedSignals> {
        None
    }

    /// Whether its objects take a while to come and go, and so are polled together.
    fn is_slow(&self) -> bool {
        false
    }

    /// Fills in what follows from other attributes, and refuses what cannot work.
    async fn complete(&self, _site: &Site, _draft: Draft<'_>) -> Result<()> {
        Ok(())
    }

    /// The quotas that one with these attributes uses.
    async fn usage(&self, _site: &Site, _values: &Values) -> Result<Vec<(&'static str, u64)>> {
        let Identity::Marked(collection) = self.identity() else { return Ok(Vec::new()) };
        Ok(collection.quota.into_iter().map(|quota| (quota, 1)).collect())
    }

    /// The object with this id; none only if the cloud says that there is none.
    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        collection(self)?.read(view, id).await
    }

    /// The objects among which the provision's are.
    async fn list(&self, view: &View<'_>, scope: Scope) -> Result<Arc<Vec<Value>>> {
        collection(self)?.list(view, scope).await
    }

    /// The objects of this name.
    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        collection(self)?.named(view, name).await
    }

    /// The cloud's id for the accepted request that left an object failed, where it keeps one and will tell.
    async fn failed_request(&self, _view: &View<'_>, _id: &str) -> Option<String> {
        None
    }

    /// Adds to an object what [`actual`](Self::actual) needs from other calls.
    async fn enrich(&self, _view: &View<'_>, _object: &mut Value, _applied: &Values) -> Result<()> {
        Ok(())
    }

    fn marker(&self, object: &Value) -> Option<Marker> {
        Marker::find(object.text("description"))
    }

    fn health(&self, _object: &Value) -> Health {
        Health::Ready
    }

    /// Whether it works now or shows that it once did, so that it may hold data.
    fn has_been_ready(&self, object: &Value) -> bool {
        self.health(object) == Health::Ready
    }

    /// Whether someone has connected it to something that the request which made it did not name.
    fn was_put_to_use(&self, _object: &Value, _applied: &Values) -> bool {
        false
    }

    /// Whether the cloud has copied another object's marker onto it.
    fn has_inherited_marker(&self, _object: &Value) -> bool {
        false
    }

    /// The object's attributes, spelt as the topology spells them.
    fn actual(&self, _site: &Site, object: &Value, _applied: &Values, _wanted: &Values) -> Values {
        collection::unmarked(object)
    }

    /// Whether the cloud cannot make this particular change in place, although it can others of that attribute.
    async fn cannot_change(&self, _site: &Site, _object: &Value, _change: &Difference) -> Result<bool> {
        Ok(false)
    }

    /// An object that exists already and stands in for the wanted one, which then is borrowed.
    async fn equivalent(&self, site: &Site, order: &Order<'_>) -> Result<Option<Value>> {
        let Identity::Natural(id_of) = self.identity() else { return Ok(None) };
        self.read(&site.glance(), &id_of(order.values).unwrap_or_default()).await
    }

    /// Whether an object with the right natural id is the one that a create with these attributes would make.
    fn is_made_from(&self, _object: &Value, _values: &Values, _generated: &Values) -> bool {
        true
    }

    /// Makes up the secrets of a new resource. They are stored before it is created.
    fn generate(&self, _site: &Site, _values: &Values) -> Result<Values> {
        Ok(Values::new())
    }

    /// Completes an adopted resource from the secret that the user gave for it, and refuses if it cannot do without.
    fn adopt(&self, _values: &Values, _secret: Option<&str>) -> Result<Unreadable> {
        Ok(Unreadable::default())
    }

    /// Rewrites the fields of a create or update request into what the API takes.
    async fn translate(&self, _site: &Site, _fields: &mut Values, _order: &Order<'_>) -> Result<()> {
        Ok(())
    }

    /// Makes the object with a single call, which is not repeated. The result has its `id`.
    async fn create(&self, site: &Site, order: &Order<'_>) -> Result<Value> {
        let collection = collection(self)?;
        let mut fields = collection.fields_to_create(order);
        self.translate(site, &mut fields, order).await?;
        site.create(collection, fields.into()).await
    }

    /// Sees a busy object through, and returns it as it is then.
    async fn settle(&self, site: &Site, kind: Kind, object: Value, order: &Order<'_>) -> Result<Value> {
        site.wait_until_idle(kind, object.text("id"), order.patience).await
    }

    /// Sends these changes and no others, and returns the object if the replies show all that it is now. Otherwise,
    /// and after a failure, it is read again.
    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        order: &Order<'_>,
    ) -> Result<Option<Value>> {
        let mut fields = collection::fields_to_update(changes, order);
        self.translate(site, &mut fields, order).await?;
        collection(self)?.update(site, object.text("id"), fields).await.map(|()| None)
    }

    /// Lets go of what another resource is about to take or to remove. `keep` is what is known to stay.
    async fn release(&self, _site: &Site, _id: &str, _keep: &Values, _patience: Duration) -> Result<()> {
        Ok(())
    }

    /// Puts a marker on an object, or takes it off.
    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        let Identity::Marked(collection) = self.identity() else { return Ok(()) };
        let text = Marker::strip(object.text("description"));
        let description = marker.map_or(text.clone(), |marker| marker.beside(&text));
        collection
            .update(site, object.text("id"), Values::from_iter([("description".into(), description.into())]))
            .await
    }

    /// Saves the object's data under `name`, unless that was done already, and returns the copy's id.
    async fn snapshot(&self, _site: &Site, _object: &Value, _name: &str, _patience: Duration) -> Result<String> {
        Err(Fault::refused("this kind has no snapshots"))
    }

    /// Asks the cloud to remove the object. One that is gone already is no failure.
    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        collection(self)?.delete(site, object.text("id")).await
    }

    /// Whether a delete has only put the object aside, where it still holds what it had. Another delete removes it.
    fn is_set_aside(&self, _object: &Value) -> bool {
        false
    }

    /// The objects that keep this one from being deleted, each with its kind.
    async fn holders(&self, _view: &View<'_>, _object: &Value) -> Result<Vec<(Kind, Value)>> {
        Ok(Vec::new())
    }
}

fn collection<D: Driver + ?Sized>(driver: &D) -> Result<&'static Collection> {
    match driver.identity() {
        Identity::Marked(collection) => Ok(collection),
        Identity::Natural(_) | Identity::Local => Err(Fault::refused("this kind cannot be listed or found by name")),
    }
}

/// The failure for an object that went away while it was being worked on.
pub fn vanished(kind: Kind, id: &str) -> Fault {
    Fault::refused(format!("{kind} {id} disappeared from the cloud; apply again to make it anew"))
}

/// Refuses attributes of which exactly one must be set.
fn require_one_of(wanted: &Wanted, names: [&str; 2]) -> Result<()> {
    match names.iter().filter(|name| is_set(wanted, name)).count() {
        1 => Ok(()),
        _ => Err(Fault::refused(format!("needs either `{}` or `{}`", names[0], names[1]))),
    }
}

fn is_set(wanted: &Wanted, name: &str) -> bool {
    wanted.values.contains_key(name) || wanted.unknown.contains(name)
}

fn changed(changes: &[Difference], name: &str) -> bool {
    changes.iter().any(|change| change.attribute.name == name)
}

/// Sends a DELETE for something that may be gone already.
async fn delete_at(site: &Site, api: openstack::Api, path: &str) -> Result<()> {
    site.client.delete(api, path).await.or_gone().map(drop)
}
