//! Carries a decision out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::try_join_all;
use openstack::Class;
use service::Job;
use shared_models::{Action, EventStatus, Loss};
use topology::{Path, Removal};

use super::events::Activity;
use super::signallers::Failures;
use super::walk::walk;
use super::{Gate, World};
use crate::cloud::Site;
use crate::decide::prepare::Declaration;
use crate::decide::{Decision, PlannedRemoval, Step};
use crate::fault::{Fault, Result};
use crate::kinds::driver;
use crate::ledger::{Details, Key, Record};
use crate::once::Once;
use crate::store::journal::Journal;
use crate::store::provisions::Provision;

/// How many failures an operation's own error quotes. Its events have them all.
const QUOTED: usize = 10;

/// The members of a rolling group, by batch.
type Batches<'a> = BTreeMap<usize, BTreeSet<&'a Path>>;

pub struct Run<'a> {
    pub(super) world: &'a World<'a>,
    pub(super) decision: &'a Decision,
    pub(super) provision: &'a Provision,
    pub(super) journal: Journal<'a>,
    pub(super) gate: &'a Gate<'a>,
    pub(super) failures: Failures<'a>,
    pub(super) job: &'a Job,
    /// The request's limit on each wait.
    timeout: Option<u64>,
    actions: HashMap<&'a str, Action>,
    /// What is lost at each path.
    losses: HashMap<&'a str, Vec<&'a Loss>>,
    removed: Once<Key, ()>,
    releases: Once<Key, ()>,
}

impl<'a> Run<'a> {
    pub fn new(
        job: &'a Job,
        provision: &'a Provision,
        world: &'a World<'a>,
        decision: &'a Decision,
        gate: &'a Gate<'a>,
        timeout: Option<u64>,
    ) -> Self {
        let steps = decision.changes.iter().rev().map(|change| (change.path.as_str(), change.action));
        let journal = Journal::new(job, provision, world.ledger.clone());
        let (removed, releases) = Default::default();
        let (actions, failures) = (steps.collect(), Failures::new(&world.plan.topology, &decision.graph));
        let mut losses: HashMap<_, Vec<_>> = HashMap::new();
        decision.losses().into_iter().for_each(|loss| losses.entry(loss.path.as_str()).or_default().push(loss));
        Self { world, decision, provision, journal, gate, failures, job, timeout, actions, losses, removed, releases }
    }

    /// Does all that can be done. The failure, if there is one, names every resource that failed.
    pub async fn execute(&self) -> Result<()> {
        self.record_observation().await?;
        self.record_retentions().await?;
        let paths: Vec<&Path> = self.decision.graph.order.iter().collect();
        let batches = self.rolling_batches();
        let needs =
            |path: &'a Path| self.decision.graph.needs[path].iter().chain(self.earlier_batch(&batches, path)).collect();
        let ensure = |path| {
            let work = self.ensure(path, !self.earlier_batch(&batches, path).is_empty());
            work.inspect_err(move |_| self.failures.add(path))
        };
        let results = walk(&paths, needs, ensure).await?;
        self.conclude(paths.iter().copied().zip(results))?;
        let replaced = self.decision.removals.keys().filter(|key| self.decision.diffs.contains_key(&key.path));
        try_join_all(replaced.map(|key| self.supersede(key))).await?;

        let mut keys: Vec<&Key> = self.decision.removals.keys().collect();
        // What the cloud is slow to delete is asked for first, so that it goes while the rest does.
        keys.sort_by_key(|key| !driver(self.decision.removals[*key].record.kind).is_slow());
        let results = self.remove_all(&keys).await?;
        self.conclude(keys.iter().map(|key| &key.path).zip(results))
    }

    /// Stores what reading the cloud has settled: which objects are gone, and which lost ones were found.
    async fn record_observation(&self) -> Result<()> {
        try_join_all(self.world.missing.gone.values().map(|record| self.drop_row(record))).await?;
        try_join_all(self.world.reclaimed.renamed.iter().map(|(from, to)| self.journal.rename(from, to))).await?;
        let progress = |record: &Record| (record.details.was_ready, record.details.superseded);
        let (mut found, mut changed) = (Vec::new(), Vec::new());
        for record in self.world.ledger.all() {
            match self.world.stored.get(&record.key) {
                Some(stored) if stored.details.observed.is_null() => found.push(record),
                Some(stored) if progress(stored) == progress(&record) => {}
                // A tombstone of one that has had its answer is for another request, which may still land.
                _ => changed.push(record),
            }
        }
        try_join_all(found.iter().map(|record| self.journal.found(record))).await?;
        try_join_all(changed.iter().map(|record| self.journal.save(record))).await?;
        self.decision.diffs.values().filter_map(|diff| diff.kept()).for_each(|kept| self.world.ledger.pin(&kept.key));
        Ok(())
    }

    /// Deletes the row of an object that is not there. Whoever shares its id may make it again, and then owns it.
    pub(super) async fn drop_row(&self, record: &Record) -> Result<()> {
        if driver(record.kind).is_shareable() && self.hand_over(record).await? {
            return Ok(());
        }
        self.journal.forget(&record.key).await
    }

    /// Gives an object to a resource that shares it and stays. False if there is none.
    async fn hand_over(&self, record: &Record) -> Result<bool> {
        Box::pin(self.journal.hand_over(record, |sharer| self.world.outlasts(sharer, &self.decision.removals))).await
    }

    /// Stores that another generation serves in this one's place, in case its removal does not get through.
    pub(super) async fn supersede(&self, key: &Key) -> Result<()> {
        let Some(record) = self.world.ledger.get(key).filter(|it| !it.borrowed && !it.details.superseded) else {
            return Ok(());
        };
        let details = Details { superseded: true, ..record.details.clone() };
        self.journal.save(&Record { details, ..Record::clone(&record) }).await
    }

    /// Asks the gate for all that is lost at a path.
    pub(super) async fn admit(&self, path: &str) -> Result<()> {
        self.gate.admit(self.losses.get(path).map_or(&[], Vec::as_slice)).await
    }

    /// Stores which resources stay for another's sake, before that other one is forgotten.
    async fn record_retentions(&self) -> Result<()> {
        for PlannedRemoval { record, reason, .. } in self.decision.removals.values().filter(|it| it.reason.is_some()) {
            let mut record = Record::clone(record);
            record.details.retained_because.clone_from(reason);
            self.journal.save(&record).await?;
        }
        Ok(())
    }

    /// For each rolling group, its members that are changed rather than merely made, by batch.
    fn rolling_batches(&self) -> HashMap<&'a str, Batches<'a>> {
        let mut groups: HashMap<&str, Batches<'a>> = HashMap::new();
        for (path, resource) in &self.world.plan.topology.resources {
            if let (Some(rolling), Some(Action::Update | Action::Replace)) =
                (&resource.rolling, self.actions.get(path.as_str()))
            {
                groups.entry(&rolling.group).or_default().entry(rolling.batch).or_default().insert(path);
            }
        }
        groups
    }

    fn earlier_batch(&self, groups: &HashMap<&str, Batches<'a>>, path: &Path) -> Vec<&'a Path> {
        let earlier = self.world.plan.topology.resources[path].rolling.as_ref().and_then(|rolling| {
            let batches = groups.get(rolling.group.as_str())?;
            batches.get(&rolling.batch).filter(|members| members.contains(path))?;
            batches.range(..rolling.batch).next_back()
        });
        earlier.into_iter().flat_map(|(_, members)| members).copied().collect()
    }

    fn conclude(&self, results: impl Iterator<Item = (&'a Path, Option<Result<()>>)>) -> Result<()> {
        let (mut failures, mut is_whole) = (Vec::new(), true);
        for (path, result) in results {
            is_whole &= matches!(result, Some(Ok(())));
            match result {
                Some(Err(fault)) if fault.class != Class::Cancelled => failures.push(format!("{path}: {fault}")),
                None if self.actions.contains_key(path.as_str()) => {
                    self.emit(path, EventStatus::Skipped, "not attempted")
                }
                _ => {}
            }
        }
        if failures.len() > QUOTED {
            let more = failures.split_off(QUOTED).len();
            failures.push(format!("and {more} more"));
        }
        match is_whole {
            true => Ok(()),
            false if self.job.cancel.is_cancelled() => Err(Fault::cancelled()),
            false => Err(Fault::refused(self.world.ledger.mask(&failures.join("\n")))),
        }
    }

    /// Where a declared resource belongs.
    pub(super) fn site(&self, declaration: &Declaration<'_>) -> &'a Site {
        &self.world.sites[&declaration.cloud.id]
    }

    pub(super) fn timeout(&self, own: Option<u64>) -> Duration {
        self.timeout.or(own).map_or(self.world.app.settings.resource_timeout, Duration::from_secs)
    }

    async fn ensure(&self, path: &'a Path, follows_a_batch: bool) -> Result<()> {
        let declaration = Declaration::new(self.world, &self.decision.graph, path)?;
        let diff = &self.decision.diffs[path];
        if let Some(rolling) = declaration.resource.rolling.as_ref().filter(|_| follows_a_batch) {
            self.site(&declaration).pause(Duration::from_secs(rolling.pause_seconds)).await?;
        }
        let activity =
            Activity::of_step(declaration.resource.kind, &diff.step, self.actions.get(path.as_str()).copied());
        // Boxed before it is passed on, or each of thousands of steps would have room for it twice.
        let work = Box::pin(async {
            self.admit(path).await?;
            self.remove_blockers(path).await?;
            // The end of the old object's removal is not the end of its replacement.
            let mut blockers = self.decision.removal_order.before_step.get(path).into_iter().flatten();
            if let Some(activity) = activity.as_ref().filter(|_| blockers.any(|key| key.path == *path)) {
                self.emit_start(path, activity);
            }
            match &diff.step {
                Step::Create { generated, .. } => self.create(&declaration, generated).await,
                Step::Converge(record) | Step::Adopt(record) => self.converge(&declaration, diff, record).await,
                Step::Borrow(record) => self.borrow(&declaration, record.as_deref()).await,
                Step::Withhold(_) | Step::Nothing => Ok(()),
            }
        });
        match &activity {
            Some(activity) => self.with_events(path, activity, work).await,
            None => work.await,
        }
    }

    async fn remove_blockers(&self, path: &Path) -> Result<()> {
        let removal_order = &self.decision.removal_order;
        try_join_all(removal_order.releases.get(path).into_iter().flatten().map(|key| self.release(key))).await?;
        let keys: Vec<&Key> = removal_order.before_step.get(path).into_iter().flatten().collect();
        let results = self.remove_all(&keys).await?;
        match keys.iter().zip(results).find_map(|(key, result)| Some((key, result?.err()?))) {
            Some((key, fault)) => Err(fault.about(format_args!("the old {} is in its way", key.path))),
            None => Ok(()),
        }
    }

    /// Makes a resource let go of what it gives up. It happens at most once, and never after its own update began.
    pub(super) async fn release(&self, key: &Key) -> Result<()> {
        let work = async {
            let diff = &self.decision.diffs[&key.path];
            let Some(record) = diff.kept() else { return Ok(()) };
            let (site, timeout) = (self.world.site_of(record), self.timeout(record.details.timeout_seconds));
            driver(record.kind).release(site, record.id(), &diff.prepared.partial, timeout).await
        };
        self.releases.get(key.clone(), work).await
    }

    async fn remove_all(&self, keys: &[&'a Key]) -> Result<Vec<Option<Result<()>>>> {
        let remove = |key: &'a Key| {
            self.removed.get(key.clone(), Box::pin(self.remove_with_events(&self.decision.removals[key])))
        };
        walk(keys, |key| self.decision.removal_order.waits_for[key].iter().collect(), remove).await
    }

    async fn remove_with_events(&self, planned: &PlannedRemoval) -> Result<()> {
        let key = &planned.record.key;
        // The ledger has what was noted of it since the decision.
        let mut record = Record::clone(self.world.ledger.get(key).as_ref().unwrap_or(&planned.record));
        if planned.record.borrowed {
            // A sharer owns the object from the moment that its maker lets go, which may have been just now.
            if !record.is_sharer() {
                return self.journal.forget(key).await;
            }
            if self.journal.forget_if_borrowed(key).await? {
                return Ok(());
            }
            record.borrowed = false;
        }
        let record = &record;
        // Sharers come and go without a lock on this provision, so only the rows as they are now can tell.
        let may_be_shared =
            planned.is_handed_over || driver(record.kind).is_shareable() && planned.removal != Removal::Retain;
        if may_be_shared && self.hand_over(record).await? {
            self.emit(&key.path, EventStatus::Succeeded, "handed over to another resource that uses it");
            return Ok(());
        }
        if self.decision.removal_order.deleted_with_parent.contains_key(key) {
            self.world.ledger.leave_to_parent(record.id());
            return Ok(());
        }
        let removal = if planned.is_handed_over && !record.holds_data() { Removal::Delete } else { planned.removal };
        let work = Box::pin(self.remove(record, removal));
        self.with_events(&record.key.path, &self.removal_activity(record, removal), work).await?;
        // What cannot outlive its parent, as a subnet cannot its network, is gone once a read has shown the parent gone.
        let removal_order = &self.decision.removal_order;
        for key in removal_order.waits_for[&record.key]
            .iter()
            .filter(|key| removal_order.deleted_with_parent.get(*key) == Some(&record.key))
        {
            let activity = self.removal_activity(&self.decision.removals[key].record, removal);
            self.with_events(&key.path, &activity, self.journal.forget(key)).await?;
        }
        Ok(())
    }
}
