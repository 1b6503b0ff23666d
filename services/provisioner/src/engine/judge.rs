//! Decides what has to happen to one declared resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use shared_models::ResourceState;
use topology::diff::{Difference, differences};
use topology::kind::{Target, Values};
use topology::{Effect, Kind, Path, Presence, Removal};

use super::decide::{Forced, Options, Step, Verdict};
use super::describe;
use super::foresight::Foresight;
use super::prepare::{OWN_NAME, Prepared, Subject};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, driver};
use crate::ledger::{Memory, Record};
use crate::store::records;

/// One resource, with the verdicts on those that it needs.
pub struct Judge<'a> {
    pub subject: Subject<'a>,
    pub foresight: &'a Foresight<'a>,
    pub options: &'a Options,
    pub forced: &'a Forced,
}

impl Judge<'_> {
    /// The path's records that could go on serving, the newest first.
    fn records(&self) -> Vec<Arc<Record>> {
        let mut records = self.subject.world.ledger.generations(self.subject.path);
        records.retain(|record| record.state != ResourceState::Deleting);
        records
    }

    pub async fn verdict(&self) -> Result<Verdict> {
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

    async fn borrow(&self) -> Result<Verdict> {
        let Some((name, object)) = self.subject.find_borrowed(self.foresight).await? else {
            return Ok(Verdict::new(Step::Borrow(None)));
        };
        let same = self.records().into_iter().find(|record| object["id"] == record.id());
        let mut record = self.subject.borrowed_record(name, object);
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
            self.subject.record_of(object, Memory { applied: prepared.wanted.values.clone(), ..Memory::default() });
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

    pub fn spare_data(&self, verdict: Verdict) -> Verdict {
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
    pub fn give_up(&self) -> Verdict {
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
