//! What a provision knows of its resources: the rows of `resources`, in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared_models::{CloudId, ResourceState};
use topology::kind::Values;
use topology::{Evaluated, Kind, Path, Removal};

use crate::addresses;
use crate::json::Fields;

/// A path and a generation.
pub type Key = (Path, u32);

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
    pub memory: Memory,
}

/// The part of a record that may hold secrets, and is stored sealed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The attributes as last sent.
    pub applied: Values,
    /// The cloud's object as last read.
    pub observed: Value,
    /// Sensitive fields that we made up, such as a private key.
    pub generated: Values,
    /// The attributes whose values are sensitive.
    pub sensitive: BTreeSet<String>,
    /// What each name among the attributes stood for, so that a later namesake changes nothing.
    pub lookups: BTreeMap<String, String>,
    pub removal: Removal,
    /// Why it is retained against its own policy. Stored, as the resource that needs it is let go of first.
    pub retained_because: Option<String>,
    pub patience_seconds: Option<u64>,
    /// Whether it has ever been ready, and so may hold data.
    pub was_ready: bool,
    /// How often its disk was started anew in place.
    pub rebuilds: u32,
}

impl Record {
    /// The cloud's id, or the empty text before there is one.
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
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
    doomed: HashSet<String>,
    /// Where the generation in use is not simply the newest that is ready.
    pinned: HashMap<Path, u32>,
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
        for target in addresses::bound_to(&record) {
            index.bindings.entry(target.to_owned()).or_default().insert(record.key.clone());
        }
        index.records.insert(record.key.clone(), Arc::new(record));
    }

    pub fn remove(&self, key: &Key) {
        self.write().records.remove(key);
    }

    pub fn pin(&self, (path, generation): &Key) {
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
    pub fn doom(&self, id: &str) {
        self.write().doomed.insert(id.to_owned());
    }

    pub fn is_doomed(&self, id: &str) -> bool {
        self.read().doomed.contains(id)
    }

    /// A path's records, the newest first.
    pub fn generations(&self, path: &str) -> Vec<Arc<Record>> {
        let range = (path.to_owned(), 0)..=(path.to_owned(), u32::MAX);
        self.read().records.range(range).rev().map(|(_, record)| record.clone()).collect()
    }

    /// The generation that references to a path mean.
    pub fn current(&self, path: &str) -> Option<Arc<Record>> {
        let pinned = self.read().pinned.get(path).copied();
        let mut ready = self.generations(path).into_iter().filter(|record| record.state == ResourceState::Ready);
        ready.find(|record| pinned.is_none_or(|generation| generation == record.key.1))
    }

    /// The records that bind a floating address to this port or server.
    pub fn bindings(&self, target: &str) -> Vec<Arc<Record>> {
        let index = self.read();
        let records = index.bindings.get(target).into_iter().flatten().filter_map(|key| index.records.get(key));
        records.filter(|record| addresses::bound_to(record).contains(&target)).cloned().collect()
    }

    /// What an expression gets for a field of this resource.
    pub fn field(&self, record: &Record, name: &str) -> Evaluated {
        let Memory { observed, generated, sensitive, .. } = &record.memory;
        if let Some(value) = generated.get(name) {
            return Evaluated { value: Some(value.clone()), sensitive: true };
        }
        let derived = (record.kind == Kind::Server).then(|| addresses::server_field(self, record, name)).flatten();
        let value = derived.unwrap_or_else(|| match name {
            "id" => record.id().into(),
            "show" => observed.clone(),
            "description" | "name" if observed[name].is_string() => {
                crate::marker::Marker::strip(observed.text(name)).into()
            }
            _ => observed[name].clone(),
        });
        // A key pair's id is its name.
        let source = if name == "id" && record.kind == Kind::KeyPair { "name" } else { name };
        Evaluated {
            value: Some(value),
            sensitive: sensitive.contains(source) || name == "show" && !sensitive.is_empty(),
        }
    }
}
