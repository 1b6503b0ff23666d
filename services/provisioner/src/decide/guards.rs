//! Holds a decision to what its template forbids: Heat's `restricted_actions` and `immutable` parameters.

use shared_models::ProvisionState;
use topology::function::heat::python;
use topology::{Budget, Path};

use super::Inputs;
use super::planned_values::PlannedValues;
use super::{Decision, Diff, Step};
use crate::fault::{Fault, Result};
use crate::ledger::Key;

/// How many broken restrictions a refusal lists.
const LISTED: usize = 10;

/// Whether a diff breaks a restriction on its resource, or on one that holds it.
pub fn is_restricted(inputs: &Inputs<'_>, path: &Path, diff: &Diff) -> bool {
    broken_restriction(inputs, path, diff).is_some()
        || changes_something(diff) && frozen_ancestors(inputs, path).next().is_some()
}

fn changes_something(diff: &Diff) -> bool {
    matches!(diff.step, Step::Create { .. }) || !diff.differences.is_empty()
}

/// The restricted action that a diff amounts to for its own resource. What has never been ready is not guarded.
fn broken_restriction(inputs: &Inputs<'_>, path: &Path, diff: &Diff) -> Option<&'static str> {
    let guards = &inputs.plan.topology.guards;
    let (is_broken, action) = match &diff.step {
        Step::Create { replaces, .. } if guards.no_replace.contains(path) => {
            let gone = inputs.missing.gone.range(Key::all_of(path)).map(|(_, record)| record);
            (replaces.as_deref().into_iter().chain(gone).any(|old| old.details.was_ready), "replace")
        }
        Step::Converge(record) | Step::Adopt(record) if guards.no_update.contains(path) => {
            (record.details.was_ready && !diff.differences.is_empty(), "update")
        }
        _ => return None,
    };
    is_broken.then_some(action)
}

/// The servers, groups and nested templates around a path that may not be updated. One that is still being made, or
/// whose replacement is under way, is left out.
fn frozen_ancestors<'p>(inputs: &Inputs<'_>, path: &'p str) -> impl Iterator<Item = &'p str> {
    let ancestors = path.match_indices('/').map(|(end, _)| &path[..end]);
    let restricted = ancestors.filter(|ancestor| inputs.plan.topology.guards.no_update.contains(*ancestor));
    restricted.filter(|ancestor| matches!(&inputs.ledger.generations(ancestor)[..], [only] if only.details.was_ready))
}

/// Refuses a decision that breaks a restriction.
pub fn check_restrictions(inputs: &Inputs<'_>, decision: &Decision) -> Result<()> {
    let Decision { graph, diffs, removals, .. } = decision;
    let is_replaced = |path: &str| diffs.get(path).is_some_and(|it| matches!(it.step, Step::Create { .. }));
    let is_unfinished = inputs.provision.is_some_and(|provision| provision.state != ProvisionState::Ready);
    let mut broken = Vec::new();
    for (path, diff) in diffs {
        if let Some(action) = broken_restriction(inputs, path, diff) {
            let names: Vec<_> = diff.differences.iter().map(|difference| difference.attribute.name).collect();
            let cause = diff.reason.clone().unwrap_or_else(|| format!("`{}` would change", names.join("`, `")));
            broken.push(format!("{path}: the action `{action}` is restricted, and {cause}"));
        }
        // A server's floating address is made after the server, so an apply can have stopped between the two.
        let is_new = matches!(diff.step, Step::Create { replaces: None, .. });
        let completes = |ancestor: &str| is_unfinished && is_new && graph.needs[path].contains(ancestor);
        let updated = frozen_ancestors(inputs, path).find(|ancestor| !is_replaced(ancestor) && !completes(ancestor));
        if let Some(ancestor) = updated.filter(|_| changes_something(diff)) {
            broken.push(format!("{ancestor}: the action `update` is restricted, and {path} would change"));
        }
    }
    let dropped = removals.values().filter(|it| it.record.details.was_ready && !it.record.borrowed);
    for path in dropped.map(|it| &it.record.key.path).filter(|path| !diffs.contains_key(*path)) {
        if let Some(ancestor) = frozen_ancestors(inputs, path).find(|ancestor| !is_replaced(ancestor)) {
            broken.push(format!("{ancestor}: the action `update` is restricted, and {path} would be removed"));
        }
    }
    if broken.is_empty() {
        return Ok(());
    }
    if broken.len() > LISTED {
        let more = broken.split_off(LISTED).len();
        broken.push(format!("and {more} more"));
    }
    let advice = "To allow this, apply the template without those `restricted_actions` in its environment";
    Err(Fault::refused(format!("{}\n{advice}", broken.join("\n"))))
}

/// Refuses a plan that changes an immutable parameter. The planner cannot tell that of a value that comes from the
/// cloud, nor of a plan that was made before the one that the provision now follows.
pub fn check_immutable(planned: &PlannedValues<'_>) -> Result<()> {
    let inputs = planned.inputs;
    let immutable = &inputs.plan.topology.guards.immutable;
    let Some(current) = &inputs.current_plan else { return Ok(()) };
    let (mut before, mut after) = (Budget::for_attributes(), Budget::for_attributes());
    for (name, wanted) in immutable {
        let old = current.topology.guards.immutable.get(name);
        let Some(old) = old.and_then(|old| before.evaluate(old, &inputs.actual_values()).ok()?.value) else { continue };
        let new = after.evaluate(wanted, planned).ok().and_then(|new| new.value);
        if !new.is_some_and(|new| python::equal(&old, &new)) {
            return Err(Fault::refused(format!(
                "the parameter `{name}` is immutable, and this would change its value"
            )));
        }
    }
    Ok(())
}
