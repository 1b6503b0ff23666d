//! Decides, without changing anything, what has to happen to each resource.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::pending;
use shared_models::{Change, Loss};
use topology::diff::Difference;
use topology::kind::Values;
use topology::{Effect, Graph, Kind, Path, Removal};

use super::clearing::Clearing;
use super::foresight::Foresight;
use super::judge::Judge;
use super::prepare::{Prepared, Subject, look_ahead, order};
use super::report::machine_id;
use super::{Adoptions, World, describe, guards, losses, usage};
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
    /// A destroy that keeps whatever is not the provision's own from going along.
    DestroyOwn,
}

#[derive(Default)]
pub struct Options {
    pub purpose: Purpose,
    pub adoptions: Adoptions,
    /// The ids of the objects that the user has agreed to lose.
    pub given_up: HashSet<String>,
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

pub struct Verdict {
    pub step: Step,
    pub prepared: Prepared,
    pub differences: Vec<Difference>,
    /// What the attributes do not say.
    pub reason: Option<String>,
    /// What a withheld step would have been.
    pub withheld: Option<Change>,
}

impl Verdict {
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
pub struct Going {
    pub record: Arc<Record>,
    pub removal: Removal,
    pub reason: Option<String>,
    /// Another resource shares the object, and becomes its owner. The removal is then `Retain`.
    pub is_handed_over: bool,
    /// Its own data, and that of whatever the cloud deletes along with it.
    pub losses: Vec<Loss>,
}

pub struct Decision {
    pub graph: Graph,
    pub verdicts: BTreeMap<Path, Verdict>,
    pub going: BTreeMap<Key, Going>,
    pub clearing: Clearing,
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
        let is_wiped =
            |verdict: &&Verdict| verdict.differences.iter().any(|difference| difference.effect == Effect::Wipes);
        let wiped = self.verdicts.values().filter(is_wiped).filter_map(Verdict::kept);
        let leaving = self.going.values().map(|it| &it.record).chain(wiped);
        leaving
            .filter(|record| record.kind == Kind::Server && record.memory.was_ready)
            .map(|it| machine_id(it))
            .collect()
    }
}

/// What the removal of other resources forces on ones that would otherwise stay as they are, each with the reason.
#[derive(Default, PartialEq)]
pub struct Forced {
    pub replaced: BTreeMap<Path, String>,
    pub rebound: BTreeMap<Path, String>,
}

pub async fn decide(world: &World<'_>, options: &Options) -> Result<Decision> {
    // Resources are judged one by one, and would otherwise wait for each name in turn.
    let decision = tokio::select! {
        biased;
        decision = judge_all(world, options) => decision,
        never = look_ahead(world).then(|()| pending()) => never,
    };
    decision.map_err(|fault| Fault { message: world.ledger.mask(&fault.message), ..fault })
}

async fn judge_all(world: &World<'_>, options: &Options) -> Result<Decision> {
    let topology = &world.plan.topology;
    let graph = order(topology)?;
    if let Some(path) = options.adoptions.paths().find(|path| !topology.resources.contains_key(*path)) {
        return Err(Fault::refused(format!("the template has no resource `{path}` to adopt")));
    }
    let is_repair = options.purpose == Purpose::Repair;
    // A forced replacement makes more values unknown, which can force more. The set only grows, so this ends.
    let mut forced = Forced::default();
    loop {
        let (mut foresight, mut problems) = (Foresight { world, verdicts: BTreeMap::new() }, Vec::new());
        for path in &graph.order {
            let judge =
                Judge { subject: Subject::new(world, &graph, path)?, foresight: &foresight, options, forced: &forced };
            let verdict = match judge.verdict().await {
                Ok(verdict) if is_repair => judge.spare_data(verdict),
                Ok(verdict) => verdict,
                Err(fault) if fault.interrupted || !is_final(&fault) => return Err(fault.about(path)),
                Err(fault) => {
                    problems.push(format!("{path}: {fault}"));
                    judge.give_up()
                }
            };
            foresight.verdicts.insert(path.clone(), verdict);
        }
        if !problems.is_empty() && !is_repair {
            return Err(Fault::refused(problems.join("\n")));
        }
        if options.purpose == Purpose::Apply {
            guards::check_immutable(&foresight).await?;
        }
        let verdicts = foresight.verdicts;
        check_adopted_once(&verdicts)?;
        let (mut going, held_back) = super::clearing::going(world, &verdicts, options);
        let before = forced.replaced.len() + forced.rebound.len();
        let clearing = Clearing::plan(world, &verdicts, &going, &mut forced);
        if forced.replaced.len() + forced.rebound.len() == before {
            clearing.check(world, &going)?;
            let mut warnings = [world.warnings.clone(), problems].concat();
            warnings.extend(losses::assess(world, &verdicts, &mut going, options).await?);
            let withheld = held_back.iter().map(|it| describe::removal(world, it)).collect();
            let mut decision =
                Decision { graph, verdicts, going, clearing, changes: Vec::new(), withheld, unchanged: 0, warnings };
            if options.purpose == Purpose::Apply {
                guards::check_restrictions(world, &decision)?;
                usage::check_stored(world, &decision)?;
            }
            describe::summarise(world, &mut decision);
            return Ok(decision);
        }
    }
}

fn check_adopted_once(verdicts: &BTreeMap<Path, Verdict>) -> Result<()> {
    let mut adopters = HashMap::new();
    for (path, verdict) in verdicts {
        if let Step::Adopt(record) = &verdict.step
            && let Some(other) = adopters.insert((record.cloud, record.kind, record.id()), path)
        {
            return Err(Fault::refused(format!("{other} and {path} cannot both adopt the same {}", record.kind)));
        }
    }
    Ok(())
}

/// Whether a failure says something about the template rather than about the cloud's health.
fn is_final(fault: &Fault) -> bool {
    use openstack::Class::{Denied, NotFound, Refused};
    matches!(fault.class, Refused | NotFound | Denied)
}

/// The records that verdicts keep, by key.
pub fn kept(verdicts: &BTreeMap<Path, Verdict>) -> HashMap<&Key, &Verdict> {
    verdicts.values().filter_map(|verdict| Some((&verdict.kept()?.key, verdict))).collect()
}

/// The keys of the records that a verdict names as replaced.
pub fn replaced(verdicts: &BTreeMap<Path, Verdict>) -> BTreeSet<&Key> {
    let steps = verdicts.values().map(|verdict| &verdict.step);
    steps
        .filter_map(
            |step| if let Step::Create { replaces, .. } = step { replaces.as_ref().map(|r| &r.key) } else { None },
        )
        .collect()
}
