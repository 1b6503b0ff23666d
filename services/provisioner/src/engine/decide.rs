//! Decides, without changing anything, what has to happen to each resource.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;
use shared_models::{Change, ResourceState};
use topology::diff::{Difference, differences};
use topology::kind::{Shape, Target, Values};
use topology::{Context, Effect, Evaluated, Graph, Kind, Path, Presence, Removal, Scope};

use super::clearing::Clearing;
use super::prepare::{OWN_NAME, Prepared, Subject, order};
use super::report::machine_id;
use super::{World, describe};
use crate::addresses::DERIVED;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, Identity, driver};
use crate::ledger::{Key, Memory, Record};
use crate::store::records;

#[derive(Default)]
pub struct Options {
    /// Existing objects to take over, by path.
    pub adopt: BTreeMap<Path, String>,
    /// Hold back whatever would lose data or cannot be done, instead of planning or refusing it.
    pub is_repair: bool,
    /// Deletion policies for paths that the plan does not have, in place of those on record.
    pub policies: BTreeMap<Path, Removal>,
}

/// What is done about one declared resource.
pub enum Step {
    /// Make a new generation.
    Create { replaces: Option<Arc<Record>>, generated: Values },
    /// Bring an existing object in line, if it is not.
    Converge(Arc<Record>),
    /// Take a stranger over; the record is yet to be written.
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
    fn new(step: Step) -> Self {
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
    let topology = &world.plan.topology;
    let graph = order(topology)?;
    if let Some(path) = options.adopt.keys().find(|path| !topology.resources.contains_key(*path)) {
        return Err(Fault::refused(format!("the template has no resource `{path}` to adopt")));
    }
    // A forced replacement makes more values unknown, which can force more. The set only grows, so this ends.
    let mut forced = Forced::default();
    loop {
        let (mut foresight, mut problems) = (Foresight { world, verdicts: BTreeMap::new() }, Vec::new());
        for path in &graph.order {
            let judge =
                Judge { subject: Subject::new(world, &graph, path)?, foresight: &foresight, options, forced: &forced };
            let verdict = match judge.verdict().await {
                Ok(verdict) if options.is_repair => judge.spare_data(verdict),
                Ok(verdict) => verdict,
                Err(fault) if fault.interrupted || !is_final(&fault) => return Err(fault.about(path)),
                Err(fault) => {
                    problems.push(format!("{path}: {fault}"));
                    judge.give_up()
                }
            };
            foresight.verdicts.insert(path.clone(), verdict);
        }
        if !problems.is_empty() && !options.is_repair {
            return Err(Fault::refused(problems.join("\n")));
        }
        let verdicts = foresight.verdicts;
        let going = super::clearing::going(world, &verdicts, options);
        let before = forced.replaced.len() + forced.rebound.len();
        let clearing = Clearing::plan(world, &verdicts, &going, &mut forced);
        if forced.replaced.len() + forced.rebound.len() == before {
            clearing.check(&going)?;
            let (changes, withheld) = (Vec::new(), Vec::new());
            let mut decision =
                Decision { graph, verdicts, going, clearing, changes, withheld, unchanged: 0, warnings: problems };
            describe::summarise(world, &mut decision);
            return Ok(decision);
        }
    }
}

/// Whether a failure says something about the template rather than about the cloud's health.
fn is_final(fault: &Fault) -> bool {
    use openstack::Class::{Denied, NotFound, Refused};
    matches!(fault.class, Refused | NotFound | Denied)
}

/// What expressions will see, as far as that is certain.
struct Foresight<'a> {
    world: &'a World<'a>,
    verdicts: BTreeMap<Path, Verdict>,
}

impl Scope for Foresight<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        let Some(verdict) = self.verdicts.get(resource) else { return Evaluated::unknown() };
        let kind = self.world.plan.topology.resources[resource].kind;
        let Prepared { wanted, sensitive, .. } = &verdict.prepared;
        if let Some(record) = verdict.kept() {
            let moves = match name {
                "id" => false,
                _ if record.state == ResourceState::Creating && !verdict.prepared.wanted.values.contains_key(name) => {
                    driver(kind).health(&record.memory.observed) != Health::Ready
                }
                "show" => !verdict.differences.is_empty(),
                _ if DERIVED.contains(&name) => verdict.changes("ports"),
                _ => verdict.changes(name),
            };
            if !moves {
                let field = self.world.ledger.field(record, name);
                return Evaluated { sensitive: field.sensitive || sensitive.contains(name), ..field };
            }
        }
        let is_plain = |name| {
            kind.spec()
                .attribute(name)
                .is_some_and(|a| matches!(a.shape, Shape::Text | Shape::Cidr | Shape::Address | Shape::Any))
        };
        let value = match (name, driver(kind).identity()) {
            ("id", Identity::Natural(id_of)) if wanted.unknown.is_empty() || kind == Kind::KeyPair => {
                id_of(&wanted.values).map(Value::from)
            }
            _ => wanted.values.get(name).filter(|_| is_plain(name)).cloned(),
        };
        Evaluated { value, sensitive: sensitive.contains(name) || name == "id" && sensitive.contains("name") }
    }

    fn context(&self, context: Context) -> Evaluated {
        self.world.facts().context(context)
    }
}

/// Decides on one resource.
struct Judge<'a> {
    subject: Subject<'a>,
    foresight: &'a Foresight<'a>,
    options: &'a Options,
    forced: &'a Forced,
}

impl Judge<'_> {
    /// The path's records that could go on serving, the newest first.
    fn records(&self) -> Vec<Arc<Record>> {
        let mut records = self.subject.world.ledger.generations(self.subject.path);
        records.retain(|record| record.state != ResourceState::Deleting);
        records
    }

    async fn verdict(&self) -> Result<Verdict> {
        let Subject { path, resource, .. } = self.subject;
        let adopted =
            self.options.adopt.get(path).filter(|id| self.records().iter().all(|r| r.borrowed || r.id() != *id));
        match (resource.presence, adopted) {
            (Presence::Managed, Some(id)) => self.adopt(id).await,
            (_, Some(_)) => Err(Fault::refused("only a managed resource can be adopted")),
            (Presence::Managed, None) => self.manage().await,
            (Presence::Borrowed, None) => self.borrow().await,
            (Presence::Absent, None) => Ok(self.purge().await),
        }
    }

    fn new_record(&self, object: Value, borrowed: bool, memory: Memory) -> Record {
        let Subject { world, site, path, resource, needs } = self.subject;
        Record {
            key: (path.clone(), world.next_generation(path)),
            kind: resource.kind,
            cloud: site.cloud.id,
            id: Some(object.text("id").to_owned()),
            state: ResourceState::Ready,
            borrowed,
            depends_on: needs.iter().cloned().collect(),
            memory: Memory { observed: object, was_ready: true, ..memory },
        }
    }

    async fn borrow(&self) -> Result<Verdict> {
        let Some((name, object)) = self.subject.find_borrowed(self.foresight).await? else {
            return Ok(Verdict::new(Step::Borrow(None)));
        };
        let same = self.records().into_iter().find(|record| object["id"] == record.id());
        let memory = Memory { lookups: BTreeMap::from([(OWN_NAME.to_owned(), name)]), ..Memory::default() };
        let mut record = self.new_record(object, true, memory);
        record.key = same.as_ref().map_or(record.key, |same| same.key.clone());
        let reason = same.filter(|same| !same.borrowed).map(|_| "it is no longer managed here".to_owned());
        Ok(Verdict { reason, ..Verdict::new(Step::Borrow(Some(Arc::new(record)))) })
    }

    /// A namesake that is not ours is never deleted, but whoever asked for its absence has to know.
    async fn purge(&self) -> Verdict {
        let Subject { world, site, resource, .. } = self.subject;
        let mut verdict = Verdict::new(Step::Nothing);
        if let Some(Value::String(name)) = resource.attributes.get("name").and_then(topology::Expr::constant)
            && let Ok(object) = site.find(Target::Kind(resource.kind), &name, &site.project).await
            && world.ledger.with_id(object.text("id")).is_none_or(|record| record.borrowed)
        {
            let (kind, id) = (resource.kind, object.text("id"));
            verdict
                .prepared
                .warnings
                .push(format!("the {kind} {id} has this name but is not ours, so it stays; adopt it to purge it"));
        }
        verdict
    }

    async fn adopt(&self, id: &str) -> Result<Verdict> {
        let Subject { world, site, resource, .. } = self.subject;
        let (kind, view) = (resource.kind, site.glance());
        if let Some(record) = self.records().iter().find(|record| !record.borrowed) {
            return Err(Fault::refused(format!("it is the {kind} {} already", record.id())));
        }

        let prepared = self.subject.prepare(self.foresight, &BTreeMap::new()).await?;
        let is_plain_id = !id.contains(['?', '#']) && !id.contains("..");
        let object = if is_plain_id { driver(kind).read(&view, id).await? } else { None };
        let mut object = object.ok_or_else(|| Fault::refused(format!("the cloud has no {kind} {id} to adopt")))?;
        let project = prepared.wanted.values.given("project_id").unwrap_or(&site.project);
        if let Some(owner) = object.given("project_id").or(object.given("tenant_id")).filter(|owner| *owner != project)
        {
            return Err(Fault::refused(format!("the {kind} {id} belongs to another project, {owner}")));
        }
        if records::is_owned(&world.app.core, site.cloud.id, id).await? {
            return Err(Fault::refused(format!("the {kind} {id} belongs to a provision already")));
        }
        let status = object.text("status");
        if driver(kind).health(&object) != Health::Ready || status.starts_with("SHELVED") {
            return Err(Fault::refused(format!("the {kind} {id} is {status}, and cannot be given a marker like that")));
        }
        driver(kind).enrich(&view, &mut object, &prepared.wanted.values).await?;
        // What the cloud cannot report is taken on trust, even if its value is not known yet.
        let mut trusted = prepared.clone();
        trusted
            .wanted
            .unknown
            .retain(|name| kind.spec().attribute(name).is_some_and(|attribute| !attribute.unreadable));
        let record =
            self.new_record(object, false, Memory { applied: prepared.wanted.values.clone(), ..Memory::default() });
        let differences = self.compare(&record, &trusted);
        if let Some(fixed) = differences.iter().find(|difference| difference.effect >= Effect::Wipes) {
            let name = fixed.attribute.name;
            return Err(Fault::refused(format!(
                "the {kind} {id} cannot be adopted: its `{name}` differs and is fixed"
            )));
        }
        Ok(Verdict { prepared, differences, ..Verdict::new(Step::Adopt(Arc::new(record))) })
    }

    fn compare(&self, record: &Record, prepared: &Prepared) -> Vec<Difference> {
        let Subject { site, resource, .. } = self.subject;
        let Memory { applied, observed, .. } = &record.memory;
        let actual = driver(record.kind).actual(site, observed, applied, &prepared.wanted.values);
        let mut found = differences(record.kind, &resource.effects, applied, &actual, &prepared.wanted);
        // A stand-in is never changed: it is dropped when it no longer fits.
        found.retain(|difference| !record.borrowed || difference.effect == Effect::Replaces && !difference.drifted);
        found
    }

    /// Why a record cannot serve, whatever its attributes.
    fn unfit(&self, record: &Record) -> Option<String> {
        let Subject { site, path, resource, world, .. } = self.subject;
        match driver(record.kind).health(&record.memory.observed) {
            _ if record.kind != resource.kind => Some(format!("it is a {} now", record.kind)),
            _ if world.site_of(record).cloud.binding != site.cloud.binding => Some("it moves to another cloud".into()),
            _ if record.memory.lookups.contains_key(OWN_NAME) => Some("it was borrowed, and is managed now".into()),
            Health::Failed(reason) => Some(format!("it has failed: {reason}")),
            Health::Ready | Health::Busy => self.forced.replaced.get(path).cloned(),
        }
    }

    async fn manage(&self) -> Result<Verdict> {
        let Subject { world, path, .. } = self.subject;
        let mut rejected = Vec::new();
        for record in self.records() {
            let mut prepared = self.subject.prepare(self.foresight, &record.memory.lookups).await?;
            let (unfit, rebound) = (self.unfit(&record), self.forced.rebound.get(path));
            if rebound.is_some() {
                let binds =
                    ["port_id", "server_id"].into_iter().filter(|name| prepared.wanted.values.contains_key(*name));
                prepared.wanted.unknown.extend(binds.map(str::to_owned).collect::<Vec<_>>());
            }
            let is_comparable = record.kind == self.subject.resource.kind;
            let mut differences = if is_comparable { self.compare(&record, &prepared) } else { Vec::new() };
            for difference in &mut differences {
                if driver(record.kind).cannot_change(self.subject.site, &record.memory.observed, difference).await? {
                    difference.effect = Effect::Replaces;
                }
            }
            if unfit.is_none() && differences.iter().all(|difference| difference.effect < Effect::Replaces) {
                return Ok(Verdict {
                    prepared,
                    differences,
                    reason: rebound.cloned(),
                    ..Verdict::new(Step::Converge(record))
                });
            }
            rejected.push((record, differences, unfit));
        }
        let prepared = self.subject.prepare(self.foresight, &BTreeMap::new()).await?;
        self.check_name_is_free(&prepared).await?;
        // Of several generations, the one whose loss matters most is the one to show.
        rejected.sort_by_key(|(record, ..)| !record.memory.was_ready);
        if let Some((record, differences, reason)) = rejected.into_iter().next() {
            let step = Step::Create { replaces: Some(record), generated: Values::new() };
            return Ok(Verdict { prepared, differences, reason, ..Verdict::new(step) });
        }
        let gone = world.gone.range((path.clone(), 0)..=(path.clone(), u32::MAX)).next_back().map(|(_, record)| record);
        let same = gone.filter(|record| record.memory.applied == prepared.wanted.values);
        let step =
            Step::Create { replaces: None, generated: same.map(|r| r.memory.generated.clone()).unwrap_or_default() };
        let was_lost = gone.is_some_and(|record| record.state == ResourceState::Ready);
        Ok(Verdict { prepared, reason: was_lost.then(|| "it is gone from the cloud".to_owned()), ..Verdict::new(step) })
    }

    /// A user's key pairs are shared by all their provisions, so a clash is likely enough to look for in advance.
    async fn check_name_is_free(&self, prepared: &Prepared) -> Result<()> {
        let Subject { world, site, resource, .. } = self.subject;
        let values = &prepared.wanted.values;
        let name = values.text("name");
        let is_ours = world.ledger.with_id(name).is_some_and(|record| !record.borrowed)
            || world.tombstones.iter().any(|tombstone| tombstone.natural_id.as_deref() == Some(name));
        let is_stated = resource.attributes.contains_key("name") && prepared.wanted.unknown.is_empty();
        if resource.kind != Kind::KeyPair || !is_stated || is_ours {
            return Ok(());
        }
        match driver(Kind::KeyPair).read(&site.glance(), name).await? {
            Some(pair) if !driver(Kind::KeyPair).is_made_from(&pair, values, &Values::new()) => {
                Err(Fault::refused(format!("a key pair named `{name}` exists already, with another key")))
            }
            _ => Ok(()),
        }
    }

    fn spare_data(&self, verdict: Verdict) -> Verdict {
        let Subject { world, path, resource, needs, .. } = self.subject;
        // Whatever the deletion policy would save, a repair is not the one to swap a disk for an empty one.
        let change = describe::change(world, path, resource.kind, &verdict, Removal::Delete);
        let lacks = |need: &Path| matches!(self.foresight.verdicts[need].step, Step::Withhold(None));
        match change {
            Some(change) if change.loses.is_some() || needs.iter().any(lacks) => {
                Verdict { withheld: Some(change), ..Verdict::new(Step::Withhold(self.records().into_iter().next())) }
            }
            _ => verdict,
        }
    }

    /// The verdict for a resource that cannot be judged.
    fn give_up(&self) -> Verdict {
        let Subject { world, path, resource, .. } = self.subject;
        let record = self.records().into_iter().next();
        let missing = Verdict {
            reason: Some("it is gone from the cloud, and cannot be made again as it was".into()),
            ..Verdict::new(Step::Create { replaces: None, generated: Values::new() })
        };
        let withheld =
            describe::change(world, path, resource.kind, &missing, resource.removal).filter(|_| record.is_none());
        Verdict { withheld, ..Verdict::new(Step::Withhold(record)) }
    }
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
