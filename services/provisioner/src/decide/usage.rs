//! Bounds the memory that a provision's values take, whatever its template computes from the cloud's replies.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use topology::function::size;
use topology::kind::Identity;
use topology::{Budget, Cost, EvalError, Evaluated, Expr, Kind, PROVISION_BYTES, Path, Scope};

use super::{Decision, Inputs, Step};
use crate::fault::{Fault, Result};

/// What the rows of values that live in the database alone may take: those of two whole plans.
const STORED_BYTES: usize = 2 * PROVISION_BYTES;

/// What each attribute cost when it was last evaluated.
type Costs = HashMap<(Path, &'static str), Cost>;

/// What one operation has taken so far.
pub struct Usage {
    attributes: Mutex<(Budget, Costs)>,
    signal_bytes: AtomicUsize,
}

impl Default for Usage {
    fn default() -> Self {
        Self { attributes: Mutex::new((Budget::for_attributes(), Costs::new())), signal_bytes: AtomicUsize::new(0) }
    }
}

impl Usage {
    /// Evaluates one attribute. It counts once, although it is evaluated when it is decided and again when it is sent.
    pub fn evaluate(
        &self,
        path: &Path,
        attribute: &'static str,
        expr: &Expr,
        scope: &dyn Scope,
    ) -> std::result::Result<Evaluated, EvalError> {
        let (budget, costs) = &mut *self.attributes.lock().unwrap_or_else(PoisonError::into_inner);
        budget.evaluate_again(expr, scope, costs.entry((path.clone(), attribute)).or_default())
    }

    /// Counts what a wait has gathered. Any number of waits can each take a copy of one handle's signals.
    pub fn keep_signals(&self, object: Value) -> Result<Value> {
        let bytes = size::of(&object);
        if self.signal_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > PROVISION_BYTES {
            let mebibytes = PROVISION_BYTES >> 20;
            return Err(Fault::refused(format!("the wait conditions' data takes more than {mebibytes} MiB together")));
        }
        Ok(object)
    }
}

/// Refuses to add to rows that are too large already. An apply that fails removes nothing, so each of a series of
/// them could leave a whole plan's values behind, and no quota of the cloud's would stop that.
pub fn check_stored(inputs: &Inputs<'_>, decision: &Decision) -> Result<()> {
    let is_local = |kind: Kind| kind.identity() == Identity::Local;
    let adds = decision.diffs.iter().any(|(path, diff)| {
        is_local(inputs.plan.topology.resources[path].kind)
            && (matches!(diff.step, Step::Create { .. }) || !diff.differences.is_empty())
    });
    let records = inputs.ledger.all();
    let rows = records.iter().filter(|record| is_local(record.kind)).map(|record| &record.details);
    let bytes = || rows.map(|row| size::of_entries(&row.applied).max(size::of(&row.observed))).sum::<usize>();
    if adds && bytes() > STORED_BYTES {
        return Err(Fault::refused(format!(
            "earlier applies have left more than {} MiB of values on record; first roll back, or apply a template \
             that only removes some",
            STORED_BYTES >> 20
        )));
    }
    Ok(())
}
