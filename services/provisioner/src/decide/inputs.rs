//! Everything that a decision is made from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use shared_models::CloudId;
use topology::{Kind, Path, Resource};
use uuid::Uuid;

use super::PlannedRemoval;
use super::usage::Usage;
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::ledger::{Key, Ledger, Record};
use crate::store::ownership::Sharer;
use crate::store::provisions::{Plan, Provision};
use crate::store::tombstones::Tombstone;
use crate::values::ActualValues;

/// A plan, a provision's rows, and what was read of its clouds.
pub struct Inputs<'a> {
    pub installation: Uuid,
    /// Absent in the preview of a first apply.
    pub provision: Option<&'a Provision>,
    pub plan: &'a Plan,
    /// The other plan that the provision follows now. It is read only if `plan` has immutable parameters.
    pub current_plan: Option<Plan>,
    pub ledger: Arc<Ledger>,
    pub clouds: BTreeMap<CloudId, Arc<CloudFacts>>,
    pub tombstones: Vec<Tombstone>,
    /// The rows, of any provision, that share this one's objects.
    pub sharers: Vec<Sharer>,
    /// The serial number for the markers of the objects that this operation creates.
    pub serial: u64,
    /// The highest generation that each path's records and tombstones have.
    pub generations: HashMap<Path, u32>,
    pub missing: Missing,
    /// What reading the clouds has to tell the user.
    pub warnings: Vec<String>,
    pub usage: Usage,
}

/// The records that no longer have an object of ours. They are not in the ledger.
#[derive(Default)]
pub struct Missing {
    pub gone: BTreeMap<Key, Record>,
    /// Those among `gone` whose objects another provision has taken over.
    pub taken_over: BTreeSet<Key>,
}

impl Inputs<'_> {
    /// The cloud that the template calls by this name, or else the plan's own.
    pub fn cloud_named(&self, name: Option<&String>) -> Result<&CloudFacts> {
        let Some(name) = name else { return Ok(&self.clouds[&self.plan.cloud_id]) };
        let id = self.plan.clouds.get(name).ok_or_else(|| Fault::refused(format!("there is no cloud named {name}")))?;
        Ok(&self.clouds[id])
    }

    /// Where a declared resource belongs.
    pub fn cloud_for(&self, resource: &Resource) -> Result<&CloudFacts> {
        self.cloud_named(resource.cloud.as_ref())
    }

    /// Where a record's object is.
    pub fn cloud_of(&self, record: &Record) -> &CloudFacts {
        &self.clouds[&record.cloud]
    }

    /// Whether a stored cloud is this project and region. One that is no longer in use was replaced by it.
    pub fn is_same_place(&self, stored: CloudId, cloud: &CloudFacts) -> bool {
        self.clouds.get(&stored).is_none_or(|other| other.binding == cloud.binding)
    }

    /// Whether an object with this natural id may be the work of a request of ours whose outcome is not known.
    pub fn may_have_landed(&self, cloud: &CloudFacts, kind: Kind, id: &str) -> bool {
        let asked_for_it = |it: &&Tombstone| it.kind == kind && it.natural_id.as_deref() == Some(id);
        self.tombstones
            .iter()
            .filter(asked_for_it)
            .any(|it| !it.has_retained_object && self.is_same_place(it.cloud_id, cloud))
    }

    /// Whether a sharer is still there once these records have gone.
    pub fn outlasts(&self, sharer: &Sharer, removals: &BTreeMap<Key, PlannedRemoval>) -> bool {
        let is_ours = self.provision.is_some_and(|own| own.id() == sharer.provision);
        !is_ours || self.ledger.get(&sharer.key).is_some() && !removals.contains_key(&sharer.key)
    }

    /// A generation that no row or tombstone of the path has.
    pub fn next_generation(&self, path: &str) -> u32 {
        self.generations.get(path).map_or(1, |most| most + 1)
    }

    /// What expressions see once resources exist.
    pub fn actual_values(&self) -> ActualValues<'_> {
        ActualValues { ledger: &self.ledger, provision: self.provision }
    }
}
