//! Decides what has to happen to one declared resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use shared_models::{Action, Change, Fate, ResourceState};
use topology::diff::{Difference, differences};
use topology::kind::{IdScope, Target, Values};
use topology::{Effect, Path, Presence};

use super::generations::{self, Fit};
use super::planned_values::PlannedValues;
use super::prepare::{Declaration, Prepared};
use super::{Diff, Forced, Options, Step};
use super::{describe, losses};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, driver};
use crate::ledger::{Details, Key, OWN_NAME, Record};

/// One resource, with the diffs of those that it needs.
pub struct Differ<'a> {
    pub declaration: Declaration<'a>,
    pub planned: &'a PlannedValues<'a>,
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

impl Differ<'_> {
    /// The path's records that could go on serving, the preferred one first.
    pub(super) fn records(&self) -> Vec<Arc<Record>> {
        let mut records = self.declaration.inputs.ledger.generations(self.declaration.path);
        records.retain(|record| record.state != ResourceState::Deleting);
        records.sort_by_key(|record| generations::preference(record, self.options));
        records
    }

    pub fn diff(&self) -> Result<Diff> {
        match (self.declaration.resource.presence, self.options.adoptions.has(self.declaration.path)) {
            (Presence::Managed, true) => match self.adopt()? {
                Some(diff) => Ok(diff),
                None => self.manage(),
            },
            (_, true) => Err(Fault::refused("only a managed resource can be adopted")),
            (Presence::Managed, false) => self.manage(),
            (Presence::Borrowed, false) => self.borrow(),
            (Presence::Absent, false) => Ok(self.purge()),
        }
    }

    fn borrow(&self) -> Result<Diff> {
        let Some(found) = self.declaration.find_borrowed(self.planned)? else {
            return Ok(Diff::new(Step::Borrow(None)));
        };
        let same = self.records().into_iter().find(|record| found.object["id"] == record.id());
        let mut record = self.declaration.borrowed_record(found);
        record.key = same.as_ref().map_or(record.key, |same| same.key.clone());
        let reason = same.filter(|same| !same.borrowed).map(|_| "it is no longer managed here".to_owned());
        Ok(Diff { reason, ..Diff::new(Step::Borrow(Some(Arc::new(record)))) })
    }

    /// A namesake that is not ours is never deleted, but whoever asked for its absence has to know.
    fn purge(&self) -> Diff {
        let Declaration { inputs, cloud, resource, .. } = self.declaration;
        let mut diff = Diff::new(Step::Nothing);
        if let Some(Value::String(name)) = resource.attributes.get("name").and_then(topology::Expr::constant)
            && let Ok(object) = cloud.find(Target::Kind(resource.kind), &name, &cloud.project)
            && inputs.ledger.with_id(object.text("id")).is_none_or(|record| record.borrowed)
        {
            let (kind, id) = (resource.kind, object.text("id"));
            diff.prepared
                .warnings
                .push(format!("the {kind} {id} has this name but is not ours, so it stays; adopt it to purge it"));
        }
        diff
    }

    pub(super) fn compare(&self, record: &Record, prepared: &Prepared) -> Vec<Difference> {
        let Declaration { cloud, resource, .. } = self.declaration;
        let Details { applied, observed, .. } = &record.details;
        let actual = driver(record.kind).actual(cloud, observed, applied, &prepared.wanted.values);
        let mut found = differences(record.kind, &resource.effects, applied, &actual, &prepared.wanted);
        // A shared object is never changed: it is dropped when it no longer fits.
        found.retain(|difference| !record.borrowed || difference.effect == Effect::Replaces && !difference.drifted);
        found
    }

    /// Why a record cannot serve, whatever its attributes.
    fn unfit(&self, record: &Record) -> Option<String> {
        let Declaration { cloud, path, resource, inputs, .. } = self.declaration;
        match driver(record.kind).health(&record.details.observed) {
            _ if record.kind != resource.kind => Some(format!("it is a {} now", record.kind)),
            _ if inputs.cloud_of(record).binding != cloud.binding => Some("it moves to another cloud".into()),
            _ if record.details.lookups.contains_key(OWN_NAME) => Some("it was borrowed, and is managed now".into()),
            Health::Failed(reason) => Some(format!("it has failed: {reason}")),
            _ if self.options.replacements.covers(record) => Some("its replacement was asked for".into()),
            Health::Ready | Health::Busy => self.forced.replaced.get(path).cloned(),
        }
    }

    fn examine(&self, mut record: Arc<Record>) -> Result<Candidate> {
        let Declaration { cloud, path, resource, .. } = self.declaration;
        let mut prepared = self.declaration.prepare(self.planned, &record.details.lookups)?;
        if self.forced.rebound.contains_key(path) {
            let binds =
                resource.kind.spec().binding.iter().copied().filter(|name| prepared.wanted.values.contains_key(*name));
            prepared.wanted.unknown.extend(binds.map(str::to_owned).collect::<Vec<_>>());
        }
        let mut differences = match record.kind == resource.kind {
            true if record.details.reclaimed => {
                Arc::make_mut(&mut record).details.applied = prepared.wanted.values.clone();
                self.compare(&record, &prepared.assume_unreadable_match(record.kind))
            }
            true => self.compare(&record, &prepared),
            false => Vec::new(),
        };
        for difference in &mut differences {
            if driver(record.kind).cannot_change(cloud, &record.details.observed, difference)? {
                difference.effect = Effect::Replaces;
            }
        }
        Ok(Candidate { unfit: self.unfit(&record), record, prepared, differences })
    }

    fn manage(&self) -> Result<Diff> {
        let Declaration { inputs, path, .. } = self.declaration;
        let mut candidates = Vec::new();
        for record in self.records() {
            candidates.push(self.examine(record)?);
        }
        let (mut fitting, rejected): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| it.fit().is_some());
        let fits: Vec<_> = fitting.iter().filter_map(|it| Some((&*it.record, it.fit()?))).collect();
        if let Some(chosen) = generations::choose(&fits, self.options) {
            let Candidate { record, prepared, differences, .. } = fitting.swap_remove(chosen);
            let reason = self.forced.rebound.get(path).cloned();
            return Ok(Diff { prepared, differences, reason, ..Diff::new(Step::Converge(record)) });
        }
        let prepared = self.declaration.prepare(self.planned, &BTreeMap::new())?;
        self.check_name_is_free(&prepared)?;
        if let Some(Candidate { record, differences, unfit, .. }) = rejected.into_iter().next() {
            let step = Step::Create { replaces: Some(record), generated: Values::new() };
            return Ok(Diff { prepared, differences, reason: unfit, ..Diff::new(step) });
        }
        let gone = inputs.missing.gone.range(Key::all_of(path)).next_back().map(|(_, record)| record);
        let same = gone.filter(|record| record.details.applied == prepared.wanted.values);
        let step =
            Step::Create { replaces: None, generated: same.map(|r| r.details.generated.clone()).unwrap_or_default() };
        let reason = match gone.filter(|record| record.state == ResourceState::Ready) {
            Some(record) if inputs.missing.taken_over.contains(&record.key) => {
                Some("another provision has taken it over")
            }
            Some(_) => Some("it is gone from the cloud"),
            None => None,
        };
        Ok(Diff { prepared, reason: reason.map(str::to_owned), ..Diff::new(step) })
    }

    /// All of a user's provisions share the names of that user's objects, so a clash is likely enough to look for early.
    fn check_name_is_free(&self, prepared: &Prepared) -> Result<()> {
        let Declaration { inputs, cloud, resource, .. } = self.declaration;
        let values = &prepared.wanted.values;
        let name = values.text("name");
        let is_stated = resource.attributes.contains_key("name") && prepared.wanted.unknown.is_empty();
        if resource.kind.id_scope() != IdScope::User || !is_stated {
            return Ok(());
        }
        let is_this = |record: &Arc<Record>| {
            (record.kind, record.id()) == (resource.kind, name) && inputs.is_same_place(record.cloud, cloud)
        };
        if inputs.ledger.all().iter().any(|record| is_this(record) && !record.borrowed)
            || inputs.may_have_landed(cloud, resource.kind, name)
        {
            return Ok(());
        }
        match cloud.object(resource.kind, name, &Values::new())? {
            Some(other) if !driver(resource.kind).is_made_from(&other, values, &Values::new()) => {
                let name = if prepared.sensitive.contains("name") { topology::HIDDEN } else { name };
                Err(Fault::refused(format!("a {} named `{name}` exists already, with another key", resource.kind)))
            }
            _ => Ok(()),
        }
    }

    pub fn hold_back_losses(&self, diff: Diff) -> Diff {
        let Declaration { inputs, path, resource, needs, .. } = self.declaration;
        // Whatever the deletion policy would save, a repair is not the one to swap a disk for an empty one.
        let replaced = if let Step::Create { replaces, .. } = &diff.step { replaces.as_ref() } else { None };
        let lost = replaced.filter(|old| old.holds_data()).map(|old| losses::of(&inputs.ledger, old, Fate::Deleted));
        let change = describe::change(inputs, path, resource.kind, &diff, lost.as_slice());
        let lacks = |need: &Path| matches!(self.planned.diffs[need].step, Step::Withhold(None));
        let is_restricted = super::guards::is_restricted(inputs, path, &diff);
        match change {
            Some(change) if change.loses.is_some() || is_restricted || needs.iter().any(lacks) => {
                Diff { withheld: Some(change), ..Diff::new(Step::Withhold(self.records().into_iter().next())) }
            }
            _ => diff,
        }
    }

    /// The diff of a resource that cannot be compared.
    pub fn undecided(&self) -> Diff {
        let Declaration { inputs, path, resource, .. } = self.declaration;
        let record = self.records().into_iter().next();
        let missing = Diff {
            reason: Some("it is gone from the cloud, and cannot be made again as it was".into()),
            ..Diff::new(Step::Create { replaces: None, generated: Values::new() })
        };
        let withheld = describe::change(inputs, path, resource.kind, &missing, &[]).map(|change| match &record {
            Some(record) => Change {
                action: Action::Update,
                resource_id: record.shown_id().map(str::to_owned),
                reason: Some("it cannot be brought in line with its template".into()),
                ..change
            },
            None => change,
        });
        Diff { withheld, ..Diff::new(Step::Withhold(record)) }
    }
}
