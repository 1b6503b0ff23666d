//! Decides what has to happen to each resource, and in which order.
//!
//! This is a synchronous function of [`Inputs`]: it makes no call to a cloud or to the database.

mod adopt;
mod approval;
mod describe;
mod diff;
mod generations;
mod guards;
mod inputs;
mod links;
pub mod losses;
pub mod moves;
mod planned_values;
pub mod prepare;
mod removal_order;
mod removals;
mod replacements;
pub mod suggestions;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use shared_models::{Change, Loss};
use topology::diff::Difference;
use topology::kind::Values;
use topology::{Effect, Graph, Path, Removal};

pub use self::adopt::Adoptions;
pub use self::approval::unapproved_changes;
use self::diff::Differ;
pub use self::inputs::{Inputs, Missing};
pub use self::planned_values::PlannedValues;
use self::prepare::{Declaration, Prepared, dependency_graph};
use self::removal_order::RemovalOrder;
pub use self::replacements::Replacements;
use crate::fault::{Fault, Result};
use crate::ledger::{Key, Record};

/// What a decision is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Apply,
    /// Holds back whatever would lose data or cannot be done, instead of planning or refusing it.
    Repair,
    Destroy,
    /// A destroy that stops the cloud from cascading the delete to objects that the provision does not own.
    DestroyOwn,
}

#[derive(Default)]
pub struct Options {
    pub purpose: Purpose,
    pub adoptions: Adoptions,
    pub replacements: Replacements,
    /// The ids of the objects that the user has agreed to lose.
    pub approved_loss_ids: HashSet<String>,
    /// Deletion policies for paths that the plan does not have, in place of those on record.
    pub policies: BTreeMap<Path, Removal>,
}

/// What is done about one declared resource.
pub enum Step {
    /// Make a new generation.
    Create { replaces: Option<Arc<Record>>, generated: Values },
    /// Bring an existing object in line, if it is not.
    Converge(Arc<Record>),
    /// Make an existing object ours; the record is yet to be written.
    Adopt(Arc<Record>),
    /// Use what is not ours. The record is absent while its name is unknown.
    Borrow(Option<Arc<Record>>),
    /// Leave things as they are, although they differ.
    Withhold(Option<Arc<Record>>),
    /// It is not to exist.
    Nothing,
}

pub struct Diff {
    pub step: Step,
    pub prepared: Prepared,
    pub differences: Vec<Difference>,
    /// Why the step is needed, when no change of an attribute explains it.
    pub reason: Option<String>,
    /// What a withheld step would have been.
    pub withheld: Option<Change>,
}

impl Diff {
    pub(super) fn new(step: Step) -> Self {
        Self { step, prepared: Prepared::default(), differences: Vec::new(), reason: None, withheld: None }
    }

    /// The record that stays in use.
    pub fn kept(&self) -> Option<&Arc<Record>> {
        match &self.step {
            Step::Converge(record) | Step::Adopt(record) => Some(record),
            Step::Borrow(record) | Step::Withhold(record) => record.as_ref(),
            Step::Create { .. } | Step::Nothing => None,
        }
    }

    pub fn changes(&self, attribute: &str) -> bool {
        self.differences.iter().any(|difference| difference.attribute.name == attribute)
    }
}

/// A record that has to go.
pub struct PlannedRemoval {
    pub record: Arc<Record>,
    pub removal: Removal,
    pub reason: Option<String>,
    /// Another resource shares the object, and becomes its owner. The removal is then `Retain`.
    pub is_handed_over: bool,
    /// Its own data, and that of whatever the cloud deletes along with it.
    pub losses: Vec<Loss>,
}

pub struct Decision {
    pub purpose: Purpose,
    pub graph: Graph,
    pub diffs: BTreeMap<Path, Diff>,
    pub removals: BTreeMap<Key, PlannedRemoval>,
    pub removal_order: RemovalOrder,
    pub changes: Vec<Change>,
    /// What a repair leaves undone.
    pub withheld: Vec<Change>,
    pub unchanged: usize,
    pub warnings: Vec<String>,
}

impl Decision {
    pub fn losses(&self) -> Vec<&Loss> {
        shared_models::losses(&self.changes).collect()
    }

    /// The ids of the machines whose disks are about to go.
    pub fn leaving_machines(&self) -> Vec<String> {
        let is_wiped = |diff: &&Diff| diff.differences.iter().any(|difference| difference.effect == Effect::Wipes);
        let wiped = self.diffs.values().filter(is_wiped).filter_map(Diff::kept);
        let leaving = self.removals.values().map(|it| &it.record).chain(wiped);
        leaving
            .filter(|record| record.kind.spec().is_machine && record.details.was_ready)
            .map(|it| it.machine_id())
            .collect()
    }
}

/// What the removal of other resources forces on ones that would otherwise stay as they are, each with the reason.
#[derive(Default, PartialEq)]
pub struct Forced {
    pub replaced: BTreeMap<Path, String>,
    pub rebound: BTreeMap<Path, String>,
}

/// The result counts only if no fact was asked for that has yet to be read; see [`crate::facts`].
pub fn decide(inputs: &Inputs<'_>, options: &Options) -> Result<Decision> {
    diff_all(inputs, options).map_err(|fault| Fault { message: inputs.ledger.mask(&fault.message), ..fault })
}

fn diff_all(inputs: &Inputs<'_>, options: &Options) -> Result<Decision> {
    let topology = &inputs.plan.topology;
    let graph = dependency_graph(topology)?;
    if let Some(path) = options.adoptions.paths().find(|path| !topology.resources.contains_key(*path)) {
        return Err(Fault::refused(format!("the template has no resource `{path}` to adopt")));
    }
    let is_repair = options.purpose == Purpose::Repair;
    // A forced replacement makes more values unknown, which can force more. The set only grows, so this ends.
    let mut forced = Forced::default();
    loop {
        let (mut planned, mut problems) = (PlannedValues { inputs, diffs: BTreeMap::new() }, Vec::new());
        for path in &graph.order {
            let differ = Differ {
                declaration: Declaration::new(inputs, &graph, path)?,
                planned: &planned,
                options,
                forced: &forced,
            };
            let diff = match differ.diff() {
                Ok(diff) if is_repair => differ.hold_back_losses(diff),
                Ok(diff) => diff,
                Err(fault) if fault.interrupted || !is_template_error(&fault) => return Err(fault.about(path)),
                Err(fault) => {
                    problems.push(format!("{path}: {fault}"));
                    differ.undecided()
                }
            };
            planned.diffs.insert(path.clone(), diff);
        }
        if !problems.is_empty() && !is_repair {
            return Err(Fault::refused(problems.join("\n")));
        }
        if options.purpose == Purpose::Apply {
            guards::check_immutable(&planned)?;
        }
        let diffs = planned.diffs;
        check_adopted_once(&diffs)?;
        let (mut removals, held_back) = removals::plan(inputs, &diffs, options);
        let before = forced.replaced.len() + forced.rebound.len();
        let removal_order = RemovalOrder::plan(inputs, &diffs, &removals, &mut forced);
        if forced.replaced.len() + forced.rebound.len() == before {
            removals::check(inputs, &removals)?;
            removal_order.check(&removals)?;
            links::check(inputs, &removals)?;
            let mut warnings = [inputs.warnings.clone(), problems].concat();
            warnings.extend(losses::assess(inputs, &diffs, &mut removals, options)?);
            if options.purpose == Purpose::Apply {
                for (key, loss) in links::swapped(inputs, &diffs, &removals) {
                    removals.entry(key).and_modify(|it| it.losses.push(loss));
                }
            }
            let withheld = held_back.iter().map(|it| describe::removal(inputs, it)).collect();
            let mut decision = Decision {
                purpose: options.purpose,
                graph,
                diffs,
                removals,
                removal_order,
                changes: Vec::new(),
                withheld,
                unchanged: 0,
                warnings,
            };
            if options.purpose == Purpose::Apply {
                guards::check_restrictions(inputs, &decision)?;
                usage::check_stored(inputs, &decision)?;
            }
            describe::summarise(inputs, &mut decision);
            return Ok(decision);
        }
    }
}

fn check_adopted_once(diffs: &BTreeMap<Path, Diff>) -> Result<()> {
    let mut adopters = HashMap::new();
    for (path, diff) in diffs {
        if let Step::Adopt(record) = &diff.step
            && let Some(other) = adopters.insert((record.cloud, record.kind, record.id()), path)
        {
            return Err(Fault::refused(format!("{other} and {path} cannot both adopt the same {}", record.kind)));
        }
    }
    Ok(())
}

/// Whether a failure says something about the template rather than about the cloud's health.
fn is_template_error(fault: &Fault) -> bool {
    use openstack::Class::{Denied, NotFound, Refused};
    matches!(fault.class, Refused | NotFound | Denied)
}

/// The records that diffs keep, by key.
pub fn kept(diffs: &BTreeMap<Path, Diff>) -> HashMap<&Key, &Diff> {
    diffs.values().filter_map(|diff| Some((&diff.kept()?.key, diff))).collect()
}

/// The keys of the records that a diff names as replaced.
pub fn replaced(diffs: &BTreeMap<Path, Diff>) -> BTreeSet<&Key> {
    let steps = diffs.values().map(|diff| &diff.step);
    steps
        .filter_map(
            |step| if let Step::Create { replaces, .. } = step { replaces.as_ref().map(|r| &r.key) } else { None },
        )
        .collect()
}
