//! Holds a decision to what its template forbids: Heat's `restricted_actions` and `immutable` parameters.

use shared_models::ProvisionState;
use topology::function::heat::python;
use topology::{Budget, Path};

use super::World;
use super::decide::{Decision, Step, Verdict};
use super::foresight::Foresight;
use crate::fault::{Fault, Result};

/// How many broken restrictions a refusal lists.
const LISTED: usize = 10;

/// Whether a verdict breaks a restriction on its resource, or on one that holds it.
pub fn is_restricted(world: &World<'_>, path: &Path, verdict: &Verdict) -> bool {
    broken_restriction(world, path, verdict).is_some()
        || changes_something(verdict) && frozen_ancestors(world, path).next().is_some()
}

fn changes_something(verdict: &Verdict) -> bool {
    matches!(verdict.step, Step::Create { .. }) || !verdict.differences.is_empty()
}

/// The restricted action that a verdict amounts to for its own resource. What has never been ready is not guarded.
fn broken_restriction(world: &World<'_>, path: &Path, verdict: &Verdict) -> Option<&'static str> {
    let guards = &world.plan.topology.guards;
    let (is_broken, action) = match &verdict.step {
        Step::Create { replaces, .. } if guards.no_replace.contains(path) => {
            let gone = world.gone.range((path.clone(), 0)..=(path.clone(), u32::MAX)).map(|(_, record)| record);
            (replaces.as_deref().into_iter().chain(gone).any(|old| old.memory.was_ready), "replace")
        }
        Step::Converge(record) | Step::Adopt(record) if guards.no_update.contains(path) => {
            (record.memory.was_ready && !verdict.differences.is_empty(), "update")
        }
        _ => return None,
    };
    is_broken.then_some(action)
}

/// The servers, groups and nested templates around a path that may not be updated. One that is still being made, or
/// whose replacement is under way, is left out.
fn frozen_ancestors<'p>(world: &World<'_>, path: &'p str) -> impl Iterator<Item = &'p str> {
    let ancestors = path.match_indices('/').map(|(end, _)| &path[..end]);
    let restricted = ancestors.filter(|ancestor| world.plan.topology.guards.no_update.contains(*ancestor));
    restricted.filter(|ancestor| matches!(&world.ledger.generations(ancestor)[..], [only] if only.memory.was_ready))
}

/// Refuses a decision that breaks a restriction.
pub fn check_restrictions(world: &World<'_>, decision: &Decision) -> Result<()> {
    let Decision { graph, verdicts, going, .. } = decision;
    let is_replaced = |path: &str| verdicts.get(path).is_some_and(|it| matches!(it.step, Step::Create { .. }));
    let is_unfinished = world.provision.is_some_and(|provision| provision.state != ProvisionState::Ready);
    let mut broken = Vec::new();
    for (path, verdict) in verdicts {
        if let Some(action) = broken_restriction(world, path, verdict) {
            let names: Vec<_> = verdict.differences.iter().map(|difference| difference.attribute.name).collect();
            let cause = verdict.reason.clone().unwrap_or_else(|| format!("`{}` would change", names.join("`, `")));
            broken.push(format!("{path}: the action `{action}` is restricted, and {cause}"));
        }
        // A server's floating address is made after the server, so an apply can have stopped between the two.
        let is_new = matches!(verdict.step, Step::Create { replaces: None, .. });
        let completes = |ancestor: &str| is_unfinished && is_new && graph.needs[path].contains(ancestor);
        let updated = frozen_ancestors(world, path).find(|ancestor| !is_replaced(ancestor) && !completes(ancestor));
        if let Some(ancestor) = updated.filter(|_| changes_something(verdict)) {
            broken.push(format!("{ancestor}: the action `update` is restricted, and {path} would change"));
        }
    }
    let dropped = going.values().filter(|it| it.record.memory.was_ready && !it.record.borrowed);
    for path in dropped.map(|it| &it.record.key.0).filter(|path| !verdicts.contains_key(*path)) {
        if let Some(ancestor) = frozen_ancestors(world, path).find(|ancestor| !is_replaced(ancestor)) {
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
pub async fn check_immutable(foresight: &Foresight<'_>) -> Result<()> {
    let world = foresight.world;
    let immutable = &world.plan.topology.guards.immutable;
    let follows_another = world.provision.filter(|it| !immutable.is_empty() && it.plan_id != Some(world.plan.id));
    let Some(provision) = follows_another else { return Ok(()) };
    let Some(current) = provision.plan(&world.app.core, &world.app.core.db, provision.revision).await? else {
        return Ok(());
    };
    let (mut before, mut after) = (Budget::for_attributes(), Budget::for_attributes());
    for (name, wanted) in immutable {
        let old = current.topology.guards.immutable.get(name);
        let Some(old) = old.and_then(|old| before.evaluate(old, &world.facts()).ok()?.value) else { continue };
        let new = after.evaluate(wanted, foresight).ok().and_then(|new| new.value);
        if !new.is_some_and(|new| python::equal(&old, &new)) {
            return Err(Fault::refused(format!(
                "the parameter `{name}` is immutable, and this would change its value"
            )));
        }
    }
    Ok(())
}
