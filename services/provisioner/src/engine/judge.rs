//! Decides what has to happen to one declared resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use shared_models::{Fate, ResourceState};
use topology::diff::{Difference, differences};
use topology::kind::{Target, Values};
use topology::{Effect, Kind, Path, Presence};

use super::decide::{Forced, Options, Step, Verdict};
use super::foresight::Foresight;
use super::generations::{self, Fit};
use super::prepare::{Prepared, Subject};
use super::{describe, losses};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, driver};
use crate::ledger::{Memory, OWN_NAME, Record};

/// One resource, with the verdicts on those that it needs.
pub struct Judge<'a> {
    pub subject: Subject<'a>,
    pub foresight: &'a Foresight<'a>,
    pub options: &'a Options,
    pub forced: &'a Forced,
}

/// One generation of a resource, held against the declaration.
struct Candidate {
    record: Arc<Record>,
    prepared: Prepared,
    differences: Vec<Difference>,
    /// Why it cannot serve, whatever its attributes.
    unfit: Option<String>,
}

impl Candidate {
    /// None if it would have to be replaced.
    fn fit(&self) -> Option<Fit> {
        match self.differences.iter().map(|difference| difference.effect).max() {
            _ if self.unfit.is_some() => None,
            Some(Effect::Replaces) => None,
            Some(effect) => Some(Fit::AfterChange(effect)),
            None => Some(Fit::Exact),
        }
    }
}

impl Judge<'_> {
    /// The path's records that could go on serving, the preferred one first.
    pub(super) fn records(&self) -> Vec<Arc<Record>> {
        let mut records = self.subject.world.ledger.generations(self.subject.path);
        records.retain(|record| record.state != ResourceState::Deleting);
        records.sort_by_key(|record| generations::preference(record, self.options));
        records
    }

    pub async fn verdict(&self) -> Result<Verdict> {
        match (self.subject.resource.presence, self.options.adoptions.has(self.subject.path)) {
            (Presence::Managed, true) => match Box::pin(self.adopt()).await? {
                Some(verdict) => Ok(verdict),
                None => self.manage().await,
            },
            (_, true) => Err(Fault::refused("only a managed resource can be adopted")),
            (Presence::Managed, false) => self.manage().await,
            (Presence::Borrowed, false) => self.borrow().await,
            (Presence::Absent, false) => Ok(self.purge().await),
        }
    }

    async fn borrow(&self) -> Result<Verdict> {
        let Some(found) = self.subject.find_borrowed(self.foresight).await? else {
            return Ok(Verdict::new(Step::Borrow(None)));
        };
        let same = self.records().into_iter().find(|record| found.object["id"] == record.id());
        let mut record = self.subject.borrowed_record(found);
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

    pub(super) fn compare(&self, record: &Record, prepared: &Prepared) -> Vec<Difference> {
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

    async fn examine(&self, mut record: Arc<Record>) -> Result<Candidate> {
        let Subject { site, path, resource, .. } = self.subject;
        let mut prepared = self.subject.prepare(self.foresight, &record.memory.lookups).await?;
        if self.forced.rebound.contains_key(path) {
            let binds = ["port_id", "server_id"].into_iter().filter(|name| prepared.wanted.values.contains_key(*name));
            prepared.wanted.unknown.extend(binds.map(str::to_owned).collect::<Vec<_>>());
        }
        let mut differences = match record.kind == resource.kind {
            true if record.memory.reclaimed => {
                Arc::make_mut(&mut record).memory.applied = prepared.wanted.values.clone();
                self.compare(&record, &prepared.on_trust(record.kind))
            }
            true => self.compare(&record, &prepared),
            false => Vec::new(),
        };
        for difference in &mut differences {
            if driver(record.kind).cannot_change(site, &record.memory.observed, difference).await? {
                difference.effect = Effect::Replaces;
            }
        }
        Ok(Candidate { unfit: self.unfit(&record), record, prepared, differences })
    }

    async fn manage(&self) -> Result<Verdict> {
        let Subject { world, path, .. } = self.subject;
        let mut candidates = Vec::new();
        for record in self.records() {
            candidates.push(self.examine(record).await?);
        }
        let (mut fitting, rejected): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| it.fit().is_some());
        let fits: Vec<_> = fitting.iter().filter_map(|it| Some((&*it.record, it.fit()?))).collect();
        if let Some(chosen) = generations::choose(&fits, self.options) {
            let Candidate { record, prepared, differences, .. } = fitting.swap_remove(chosen);
            let reason = self.forced.rebound.get(path).cloned();
            return Ok(Verdict { prepared, differences, reason, ..Verdict::new(Step::Converge(record)) });
        }
        let prepared = self.subject.prepare(self.foresight, &BTreeMap::new()).await?;
        self.check_name_is_free(&prepared).await?;
        if let Some(Candidate { record, differences, unfit, .. }) = rejected.into_iter().next() {
            let step = Step::Create { replaces: Some(record), generated: Values::new() };
            return Ok(Verdict { prepared, differences, reason: unfit, ..Verdict::new(step) });
        }
        let gone = world.gone.range((path.clone(), 0)..=(path.clone(), u32::MAX)).next_back().map(|(_, record)| record);
        let same = gone.filter(|record| record.memory.applied == prepared.wanted.values);
        let step =
            Step::Create { replaces: None, generated: same.map(|r| r.memory.generated.clone()).unwrap_or_default() };
        let reason = match gone.filter(|record| record.state == ResourceState::Ready) {
            Some(record) if world.taken_over.contains(&record.key) => Some("another provision has taken it over"),
            Some(_) => Some("it is gone from the cloud"),
            None => None,
        };
        Ok(Verdict { prepared, reason: reason.map(str::to_owned), ..Verdict::new(step) })
    }

    /// A user's key pairs are shared by all their provisions, so a clash is likely enough to look for in advance.
    async fn check_name_is_free(&self, prepared: &Prepared) -> Result<()> {
        let Subject { world, site, resource, .. } = self.subject;
        let values = &prepared.wanted.values;
        let name = values.text("name");
        let is_stated = resource.attributes.contains_key("name") && prepared.wanted.unknown.is_empty();
        if resource.kind != Kind::KeyPair || !is_stated {
            return Ok(());
        }
        let is_this = |record: &Arc<Record>| {
            (record.kind, record.id()) == (resource.kind, name) && world.is_same_place(record.cloud, site)
        };
        if world.ledger.all().iter().any(|record| is_this(record) && !record.borrowed)
            || world.may_have_landed(site, resource.kind, name)
        {
            return Ok(());
        }
        match driver(Kind::KeyPair).read(&site.glance(), name).await? {
            Some(pair) if !driver(Kind::KeyPair).is_made_from(&pair, values, &Values::new()) => {
                let name = if prepared.sensitive.contains("name") { topology::HIDDEN } else { name };
                Err(Fault::refused(format!("a key pair named `{name}` exists already, with another key")))
            }
            _ => Ok(()),
        }
    }

    pub fn spare_data(&self, verdict: Verdict) -> Verdict {
        let Subject { world, path, resource, needs, .. } = self.subject;
        // Whatever the deletion policy would save, a repair is not the one to swap a disk for an empty one.
        let replaced = if let Step::Create { replaces, .. } = &verdict.step { replaces.as_ref() } else { None };
        let lost = replaced.filter(|old| old.holds_data()).map(|old| losses::of(&world.ledger, old, Fate::Deleted));
        let change = describe::change(world, path, resource.kind, &verdict, lost.as_slice());
        let lacks = |need: &Path| matches!(self.foresight.verdicts[need].step, Step::Withhold(None));
        let is_restricted = super::guards::is_restricted(world, path, &verdict);
        match change {
            Some(change) if change.loses.is_some() || is_restricted || needs.iter().any(lacks) => {
                Verdict { withheld: Some(change), ..Verdict::new(Step::Withhold(self.records().into_iter().next())) }
            }
            _ => verdict,
        }
    }

    /// The verdict for a resource that cannot be judged.
    pub fn give_up(&self) -> Verdict {
        let Subject { world, path, resource, .. } = self.subject;
        let record = self.records().into_iter().next();
        let missing = Verdict {
            reason: Some("it is gone from the cloud, and cannot be made again as it was".into()),
            ..Verdict::new(Step::Create { replaces: None, generated: Values::new() })
        };
        let withheld = describe::change(world, path, resource.kind, &missing, &[]).filter(|_| record.is_none());
        Verdict { withheld, ..Verdict::new(Step::Withhold(record)) }
    }
}
