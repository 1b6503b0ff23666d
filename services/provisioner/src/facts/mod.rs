//! What has been read of a cloud, for the code that decides.
//!
//! Nothing here makes a call. Asking for a fact that has not been read yet fails, and notes the question; the engine
//! then reads all that was asked for and decides again. So a decision is a function of plain data, and yet reads only
//! what it needs.

mod lookup;

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use shared_models::{CloudId, Flavor};
use topology::Kind;
use topology::kind::{Service, Target, Values};

use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::{Details, Ledger};
use crate::marker::Prefix;
use crate::once::Once;

/// One cloud, as one operation knows it.
pub struct CloudFacts {
    pub id: CloudId,
    pub name: String,
    /// Equal for two clouds exactly when they have the same Keystone, project and region.
    pub binding: String,
    /// The id of the project that the credentials are for.
    pub project: String,
    pub services: HashSet<Service>,
    /// Absent before the provision exists, and when all provisions' resources are searched.
    pub prefix: Option<Prefix>,
    pub ledger: Arc<Ledger>,
    pub answers: Answers,
}

/// The facts that are read on demand, by their questions.
#[derive(Default)]
pub struct Answers {
    /// The object with this id, or else all with this name.
    pub candidates: Once<(Target, String), Arc<Vec<Value>>>,
    pub flavors: Once<(), Arc<Vec<Flavor>>>,
    /// The aliases of Neutron's extensions; none if it will not say.
    pub extensions: Once<(), Option<Arc<HashSet<String>>>>,
    /// The object with this id, for a resource that is declared with these attributes.
    pub objects: Once<(Kind, String, Values), Option<Value>>,
    pub ownership: Once<(Kind, String), Arc<Ownership>>,
    pub prefixes_in_use: Once<Prefix, bool>,
    /// Whether the cloud can be told to leave what it would delete along with an object of this kind.
    pub can_spare: Once<Kind, bool>,
    /// The floating addresses that other provisions have bound.
    pub bound_by_others: Once<(), Arc<Vec<Value>>>,
    /// The external networks that the records show to exist.
    uplinks: OnceLock<HashSet<String>>,
}

/// What the database says of an object that has no row in this provision.
#[derive(Default)]
pub struct Ownership {
    pub is_owned: bool,
    /// Some provision has a row for it, or has retained it.
    pub is_known: bool,
    /// Its record, if one of this owner's provisions has retained it.
    pub retained: Option<Details>,
}

fn known<K: Eq + Hash, V: Clone>(answers: &Once<K, V>, question: K) -> Result<V> {
    answers.peek(question).unwrap_or_else(|| Err(Fault::refused("the cloud has not been asked yet")))
}

impl CloudFacts {
    pub fn flavor(&self, name_or_id: &str) -> Result<Option<Flavor>> {
        let flavors = known(&self.answers.flavors, ())?;
        let with_id = || flavors.iter().find(|flavor| flavor.id == name_or_id);
        Ok(flavors.iter().find(|flavor| flavor.name == name_or_id).or_else(with_id).cloned())
    }

    /// Whether Neutron has an extension. A cloud that will not say is taken to have it.
    pub fn has_extension(&self, alias: &str) -> Result<bool> {
        Ok(known(&self.answers.extensions, ())?.is_none_or(|aliases| aliases.contains(alias)))
    }

    /// An object that the provision has no record of.
    pub fn object(&self, kind: Kind, id: &str, declared: &Values) -> Result<Option<Value>> {
        let object = known(&self.answers.objects, (kind, id.to_owned(), declared.clone()))?;
        Ok(object.filter(|object| object.given("id").is_some()))
    }

    pub fn ownership(&self, kind: Kind, id: &str) -> Result<Arc<Ownership>> {
        known(&self.answers.ownership, (kind, id.to_owned()))
    }

    /// Whether an existing provision's markers begin like this.
    pub fn is_prefix_in_use(&self, prefix: &Prefix) -> Result<bool> {
        known(&self.answers.prefixes_in_use, prefix.clone())
    }

    pub fn bound_by_others(&self) -> Result<Arc<Vec<Value>>> {
        known(&self.answers.bound_by_others, ())
    }

    pub fn can_spare(&self, kind: Kind) -> Result<bool> {
        known(&self.answers.can_spare, kind)
    }
}

/// Whether a text can stand in a URL's path as it is.
pub fn could_be_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
