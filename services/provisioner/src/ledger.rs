//! What a provision knows of its resources: the rows of `resources`, in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared_models::{CloudId, Power, ResourceState};
use topology::kind::{Routing, Values};
use topology::{HIDDEN, Kind, Path, Removal};

use crate::json::Fields;
use crate::marker::{Marker, Prefix};
use crate::secrets::{self, Secrets};

/// The key, among a record's look-ups, of the name by which a borrowed resource was found.
pub const OWN_NAME: &str = "self";

/// Names one generation of one resource. A replacement makes the next generation of the same path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub path: Path,
    pub generation: u32,
}

impl Key {
    pub fn new(path: impl Into<Path>, generation: u32) -> Self {
        Self { path: path.into(), generation }
    }

    /// The keys of all of a path's generations.
    pub fn all_of(path: &str) -> RangeInclusive<Self> {
        Self::new(path, 0)..=Self::new(path, u32::MAX)
    }
}

/// One generation of one resource.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub key: Key,
    pub kind: Kind,
    pub cloud: CloudId,
    /// Absent from the moment that a create is attempted until its result has been seen.
    pub id: Option<String>,
    pub state: ResourceState,
    pub borrowed: bool,
    /// As of the plan that it was last applied from; removal goes against this order.
    pub depends_on: Vec<Path>,
    pub details: Details,
}

/// The part of a record that may hold secrets, and is stored sealed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The attributes as last sent.
    pub applied: Values,
    /// The cloud's object as last read. It is most of a record's size, so the copies of a record share it.
    pub observed: Arc<Value>,
    /// Sensitive fields that we made up, such as a private key.
    pub generated: Values,
    /// The attributes whose values are sensitive.
    pub sensitive: BTreeSet<String>,
    /// Sensitive attributes that are no longer declared. The object keeps a name that nothing overwrites.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub once_sensitive: Values,
    /// What each name among the attributes stood for, so that a later namesake changes nothing.
    pub lookups: BTreeMap<String, String>,
    pub removal: Removal,
    /// `removal` was read from the object, and keeps more than the template that is on record. Only an apply ends this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_policy_from_cloud: bool,
    /// Why it is retained against its own policy. Stored, as the resource that needs it is let go of first.
    pub retained_because: Option<String>,
    #[serde(rename = "patience_seconds")]
    pub timeout_seconds: Option<u64>,
    /// Whether it has ever been ready, and so may hold data.
    pub was_ready: bool,
    /// How often its disk was started anew in place.
    pub rebuilds: u32,
    /// The end of its marker; its generation where absent.
    pub serial: Option<u64>,
    /// Another generation has taken its place, and all that used it has moved over.
    pub superseded: bool,
    /// It was found by its marker, so what it was made with is not known.
    pub reclaimed: bool,
    /// It was adopted from another installation, which may still have a row for it.
    pub was_taken_over: bool,
    /// The power that Runnel last gave it, where that is not running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switched_to: Option<Power>,
    /// The path that its marker was made from, for as long as a move has not renewed that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marker_path: Option<Path>,
    /// Its path before a move, and the last good revision at that time, so that a rollback can undo the move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<(Path, Option<i32>)>,
    /// Only in the stored form: the id, where the row's own column has it masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_id: Option<String>,
}

impl Record {
    /// The cloud's id, or the empty text before there is one.
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// For a machine: a name for its present disk.
    pub fn machine_id(&self) -> String {
        format!("{}.{}", self.id(), self.details.rebuilds)
    }

    pub fn serial(&self) -> u64 {
        self.details.serial.unwrap_or(self.key.generation.into())
    }

    /// The marker that its object carries.
    pub fn marker(&self, prefix: &Prefix) -> Marker {
        prefix.marker(self.details.marker_path.as_ref().unwrap_or(&self.key.path), self.serial())
    }

    /// Whether it is the provision's own, and may hold something that cannot be made again.
    pub fn holds_data(&self) -> bool {
        self.kind.spec().data.is_some() && self.details.was_ready && !self.borrowed
    }

    /// Whether it is declared as the provision's own, and uses an equal object that someone else made.
    pub fn is_sharer(&self) -> bool {
        self.borrowed && !self.details.lookups.contains_key(OWN_NAME)
    }

    /// The ids of the port, and of the server if it was asked for, that it binds a floating address to.
    pub fn bound_to(&self) -> Vec<&str> {
        let port = self.details.observed.given("port_id").filter(|_| self.kind.spec().routing == Routing::Needs);
        let server = port.and(self.details.applied.given("server_id"));
        [port, server].into_iter().flatten().collect()
    }

    fn sensitive_values(&self) -> impl Iterator<Item = (&String, &Value)> {
        let Details { sensitive, applied, once_sensitive, .. } = &self.details;
        sensitive.iter().filter_map(|name| applied.get_key_value(name)).chain(once_sensitive)
    }

    pub fn has_secret_id(&self) -> bool {
        self.sensitive_values().any(|(_, value)| secrets::is_in_id(self.id(), value))
    }

    /// The id as users may see it.
    pub fn shown_id(&self) -> Option<&str> {
        self.id.as_deref().map(|id| if self.has_secret_id() { HIDDEN } else { id })
    }
}

/// The records of one provision, shared by the steps of an operation.
#[derive(Default)]
pub struct Ledger(RwLock<Index>);

#[derive(Default)]
struct Index {
    records: BTreeMap<Key, Arc<Record>>,
    by_id: HashMap<String, Key>,
    /// Records that bind (or once bound) a floating address, by the id of the port or server.
    bindings: HashMap<String, BTreeSet<Key>>,
    /// The ids of the objects that are to go with the delete of another.
    left_to_parent: HashSet<String>,
    /// Where the generation in use is not simply the newest that is ready.
    pinned: HashMap<Path, u32>,
    /// Those of every record that has been here.
    secrets: Secrets,
}

impl Ledger {
    fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn put(&self, record: Record) {
        let mut index = self.write();
        if let Some(id) = &record.id {
            index.by_id.insert(id.clone(), record.key.clone());
        }
        record.sensitive_values().for_each(|(name, value)| index.secrets.add_attribute(name, value));
        if record.has_secret_id() {
            index.secrets.add(record.id());
        }
        for target in record.bound_to() {
            index.bindings.entry(target.to_owned()).or_default().insert(record.key.clone());
        }
        index.records.insert(record.key.clone(), Arc::new(record));
    }

    pub fn remove(&self, key: &Key) {
        self.write().records.remove(key);
    }

    pub fn with_secrets<T>(&self, read: impl FnOnce(&Secrets) -> T) -> T {
        read(&self.read().secrets)
    }

    /// A message with the records' secret names, addresses and ids masked.
    pub fn mask(&self, message: &str) -> String {
        self.with_secrets(|secrets| secrets.mask(message))
    }

    pub fn pin(&self, Key { path, generation }: &Key) {
        self.write().pinned.insert(path.clone(), *generation);
    }

    pub fn all(&self) -> Vec<Arc<Record>> {
        self.read().records.values().cloned().collect()
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Record>> {
        self.read().records.get(key).cloned()
    }

    pub fn with_id(&self, id: &str) -> Option<Arc<Record>> {
        let index = self.read();
        index.records.get(index.by_id.get(id)?).cloned()
    }

    /// Whether one of these records has this id, or had it earlier in the operation.
    pub fn has_known(&self, id: &str) -> bool {
        self.read().by_id.contains_key(id)
    }

    /// Lets the delete of another object take the one with this id along. It is not stored: nothing was sent yet.
    pub fn leave_to_parent(&self, id: &str) {
        self.write().left_to_parent.insert(id.to_owned());
    }

    pub fn is_left_to_parent(&self, id: &str) -> bool {
        self.read().left_to_parent.contains(id)
    }

    /// A path's records, the newest first.
    pub fn generations(&self, path: &str) -> Vec<Arc<Record>> {
        self.read().records.range(Key::all_of(path)).rev().map(|(_, record)| record.clone()).collect()
    }

    /// The generation that references to a path mean.
    pub fn current(&self, path: &str) -> Option<Arc<Record>> {
        let pinned = self.read().pinned.get(path).copied();
        let ready = self.generations(path).into_iter().filter(|record| record.state == ResourceState::Ready);
        let candidates = ready.filter(|record| pinned.is_none_or(|generation| generation == record.key.generation));
        candidates.min_by_key(|record| record.details.superseded)
    }

    /// The records that bind a floating address to this port or server.
    pub fn bindings(&self, target: &str) -> Vec<Arc<Record>> {
        let index = self.read();
        let records = index.bindings.get(target).into_iter().flatten().filter_map(|key| index.records.get(key));
        records.filter(|record| record.bound_to().contains(&target)).cloned().collect()
    }
}
