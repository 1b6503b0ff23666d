//! What a template forbids of later changes to its provision.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Expr, Path};

/// Heat's `immutable` parameters and `restricted_actions`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guards {
    /// The values of the parameters that may not change. A nested template's are named by path: `app/size`.
    pub immutable: BTreeMap<String, Expr>,
    /// What may not be changed in place. That covers all that a resource implies, and all that a group holds.
    pub no_update: BTreeSet<Path>,
    pub no_replace: BTreeSet<Path>,
}

impl Guards {
    pub fn is_empty(&self) -> bool {
        self.immutable.is_empty() && self.no_update.is_empty() && self.no_replace.is_empty()
    }
}
