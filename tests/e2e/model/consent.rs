//! The ways in which users answer a preview, and the objects that each answer names.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::harness::text;

#[derive(Debug, Clone)]
pub enum Consent {
    None,
    /// `allowDataLoss`.
    Everything,
    Paths(BTreeSet<String>),
    Objects(BTreeSet<String>),
}

fn losses(preview: &Value) -> impl Iterator<Item = &Value> {
    let changes = preview["changes"].as_array().into_iter().flatten();
    changes.flat_map(|change| change["losses"].as_array().into_iter().flatten())
}

/// What a preview says will become of each object that holds data.
pub fn fates(preview: &Value) -> BTreeMap<String, String> {
    losses(preview).map(|loss| (text(loss, "resourceId"), text(loss, "fate"))).collect()
}

impl Consent {
    /// Often none, often to all that is shown, and now and then to a part of it.
    pub fn random(preview: &Value, random: &mut StdRng) -> Self {
        let choice = random.random_range(0..10);
        let mut most = |field| losses(preview).filter(|_| random.random_bool(0.75)).map(|it| text(it, field)).collect();
        match choice {
            0..3 => Self::None,
            3..8 => Self::Everything,
            8 => Self::Paths(most("path")),
            _ => Self::Objects(most("resourceId")),
        }
    }

    pub fn to_all_objects(preview: &Value) -> Self {
        Self::Objects(fates(preview).into_keys().collect())
    }

    /// The objects that it names, for a user who has seen this preview.
    pub fn objects(&self, preview: &Value) -> BTreeSet<String> {
        let allows = |loss: &&Value| match self {
            Self::None => false,
            Self::Everything => true,
            Self::Paths(paths) => paths.contains(&text(loss, "path")),
            Self::Objects(ids) => ids.contains(&text(loss, "resourceId")),
        };
        losses(preview).filter(allows).map(|loss| text(loss, "resourceId")).collect()
    }

    /// The request with this consent added.
    pub fn added_to(&self, mut request: Value) -> Value {
        match self {
            Self::None => {}
            Self::Everything => request["allowDataLoss"] = true.into(),
            Self::Paths(paths) => request["consent"] = json!({"paths": paths}),
            Self::Objects(ids) => request["consent"] = json!({"objects": ids}),
        }
        request
    }
}
