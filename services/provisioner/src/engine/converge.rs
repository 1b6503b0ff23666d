//! Brings an object that exists in line with its declaration.

use openstack::Class;
use shared_models::{Fate, ResourceState};
use tokio::time::Instant;
use topology::Effect;
use topology::diff::differences;

use super::create::MOST_SENDS;
use super::decide::{Step, Verdict};
use super::prepare::{Prepared, Subject, redact};
use super::{Run, losses};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, Identity, Order, driver, vanished};
use crate::ledger::{Memory, Record};
use crate::marker::Marker;

/// How often a change is sent that the cloud accepts without showing it afterwards.
const MOST_ROUNDS: u32 = 3;

impl Run<'_> {
    /// Notes in a record how its resource is declared now.
    pub(super) fn remember(record: &mut Record, subject: &Subject<'_>, prepared: &Prepared) {
        let resource = subject.resource;
        record.depends_on = subject.needs.iter().cloned().collect();
        let memory = &mut record.memory;
        let mut applied = prepared.wanted.values.clone();
        // A change that is ignored was not applied, and counts again once it no longer is.
        for name in resource.effects.iter().filter(|(_, effect)| **effect == Effect::Ignored).map(|(name, _)| name) {
            applied.extend(memory.applied.pick(&[name]));
        }
        (memory.applied, memory.retained_because) = (applied, None);
        (memory.superseded, memory.reclaimed) = (false, false);
        memory.sensitive.clone_from(&prepared.sensitive);
        memory.lookups.clone_from(&prepared.lookups);
        (memory.removal, memory.patience_seconds) = (resource.removal, resource.patience_seconds);
    }

    /// Saves a record unless the database has it just so.
    async fn keep(&self, record: Record) -> Result<()> {
        // A row of format version 1 has a secret id in the clear.
        if self.world.stored.get(&record.key) != Some(&record) || record.has_secret_id() {
            self.journal.save(&record).await?;
        }
        self.world.ledger.pin(&record.key);
        Ok(())
    }

    pub(super) async fn converge(&self, subject: &Subject<'_>, verdict: &Verdict, record: &Record) -> Result<()> {
        let (site, mut record) = (subject.site, record.clone());
        let driver = driver(record.kind);
        let is_adopted = matches!(verdict.step, Step::Adopt(_));
        let is_settled = record.state == ResourceState::Ready
            && driver.health(&record.memory.observed) == Health::Ready
            && !driver.has_inherited_marker(&record.memory.observed);
        if verdict.differences.is_empty() && !is_adopted && (is_settled || record.borrowed) {
            Self::remember(&mut record, subject, &verdict.prepared);
            (record.state, record.memory.was_ready) = (ResourceState::Ready, true);
            return self.keep(record).await;
        }
        let prepared = self.prepare(subject, &record.memory.lookups).await?;
        let values = &prepared.wanted.values;
        let (marker, default_name) = (record.marker(&self.provision.prefix), subject.default_name());
        let (generated, patience) = (record.memory.generated.clone(), self.patience(subject.resource.patience_seconds));
        let order = Order { values, generated: &generated, marker: &marker, default_name: &default_name, patience };
        let work = async {
            if is_adopted || record.memory.reclaimed {
                // What the cloud cannot report was taken on trust, and is known only now.
                Self::remember(&mut record, subject, &prepared);
            }
            if is_adopted {
                // The row comes first: a marker without one would make the object an orphan.
                record.state = ResourceState::Creating;
                self.journal.adopt(&record).await?;
                for other in self.world.ledger.generations(subject.path).iter().filter(|it| it.key != record.key) {
                    self.supersede(&other.key).await?;
                }
            }
            if self.decision.clearing.releasing.contains(&record.key) {
                self.release(&record.key).await?;
            }
            reread(site, &mut record, &order).await?;
            self.bring_in_line(subject, record, &prepared, &order, Some(verdict)).await
        };
        work.await.map_err(|fault| redact(fault, values, &prepared.sensitive))
    }

    /// Waits, compares and updates until the object is as ordered. `verdict` is absent right after a create.
    pub(super) async fn bring_in_line(
        &self,
        subject: &Subject<'_>,
        mut record: Record,
        prepared: &Prepared,
        order: &Order<'_>,
        verdict: Option<&Verdict>,
    ) -> Result<()> {
        let Subject { site, resource, .. } = *subject;
        let driver = driver(record.kind);
        let may_wipe =
            verdict.is_some_and(|it| it.differences.iter().any(|difference| difference.effect == Effect::Wipes));
        let (since, mut rounds, mut failures) = (Instant::now(), 0, 0);
        while !record.borrowed {
            self.settle(subject, &mut record, order, verdict.is_some()).await?;
            if rounds + failures == 0 && lacks_marker(&record, order.marker) {
                driver.mark(site, &record.memory.observed, Some(order.marker)).await?;
                reread(site, &mut record, order).await?;
            }
            let Memory { applied, observed, .. } = &record.memory;
            let actual = driver.actual(site, observed, applied, order.values);
            let mut changes = differences(record.kind, &resource.effects, applied, &actual, &prepared.wanted);
            // A new object's fixed attributes are what the cloud made of our request, and cannot be helped.
            changes.retain(|change| verdict.is_some() || change.effect < Effect::Wipes);
            let Some(worst) = changes.iter().max_by_key(|change| change.effect) else { break };
            let name = worst.attribute.name;
            if worst.effect == Effect::Replaces || worst.effect == Effect::Wipes && !may_wipe {
                return Err(Fault::refused(format!(
                    "`{name}` has moved since the preview, in a way that needs a new one"
                )));
            }
            if rounds == MOST_ROUNDS {
                return Err(Fault::refused(format!("the cloud accepts the change of `{name}`, but does not make it")));
            }
            if worst.effect == Effect::Wipes {
                self.gate.admit(&[&losses::of(&self.world.ledger, &record, Fate::Wiped)]).await?;
            }
            if worst.effect == Effect::Wipes && rounds + failures == 0 {
                // Stored first, in case we never learn how the rebuild ended: the machine counts as new, and what it
                // was built from differs from whatever is wanted next.
                let wiping = changes.iter().filter(|change| change.effect == Effect::Wipes);
                record.memory.applied.extend(wiping.map(|change| (change.attribute.name.into(), "(uncertain)".into())));
                record.memory.rebuilds += 1;
                self.journal.save(&record).await?;
            }
            let result = match driver.identity() {
                Identity::Local => driver.create(site, order).await.map(Some),
                _ => driver.update(site, &record.memory.observed, &changes, order).await,
            };
            let updated = match result {
                Ok(updated) => {
                    Self::remember(&mut record, subject, prepared);
                    rounds += 1;
                    updated
                }
                Err(fault) => {
                    let may_pass = match fault.class {
                        Class::Unknown => failures < MOST_SENDS,
                        Class::InUse => since.elapsed() < self.holder_patience(&record),
                        // An earlier try may have landed since the object was read.
                        Class::Refused | Class::Exists => !fault.interrupted && failures == 1,
                        _ => false,
                    };
                    if !may_pass {
                        return Err(fault);
                    }
                    failures += 1;
                    None
                }
            };
            if rounds + failures > 1 || rounds == 0 {
                site.back_off(rounds + failures).await?;
            }
            match updated {
                Some(object) => record.memory.observed = object,
                None => reread(site, &mut record, order).await?,
            }
        }
        Self::remember(&mut record, subject, prepared);
        (record.state, record.memory.was_ready) = (ResourceState::Ready, true);
        self.keep(record).await
    }

    /// Waits until the object is no longer busy, and fails if it has failed.
    async fn settle(&self, subject: &Subject<'_>, record: &mut Record, order: &Order<'_>, enrich: bool) -> Result<()> {
        let (site, driver) = (subject.site, driver(record.kind));
        if driver.health(&record.memory.observed) == Health::Busy {
            let settled = driver.settle(site, record.kind, record.memory.observed.clone(), order);
            let mut object = match driver.awaited_signals(order.values) {
                None => settled.await?,
                Some(awaited) => tokio::select! {
                    biased;
                    object = settled => self.world.usage.keep_signals(object?)?,
                    reason = self.failures.too_few_signallers(subject.path, &awaited) => {
                        // Stored as failed, so that the next apply starts a new wait with all of its time.
                        let mut object = record.memory.observed.clone();
                        object["failure"] = reason.into();
                        object
                    }
                },
            };
            if enrich {
                driver.enrich(&site.glance(), &mut object, order.values).await?;
            }
            record.memory.observed = object;
        }
        let Health::Failed(reason) = driver.health(&record.memory.observed) else { return Ok(()) };
        self.journal.save(record).await?;
        let request_id = driver.failed_request(&site.glance(), record.id()).await;
        let suffix = request_id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        Err(Fault { request_id, ..Fault::refused(format!("{reason}{suffix}")) })
    }

    pub(super) async fn borrow(&self, subject: &Subject<'_>, foreseen: Option<&Record>) -> Result<()> {
        if let Some(record) = foreseen {
            if let Some(own) = self.world.ledger.get(&record.key).filter(|now| !now.borrowed) {
                self.retain(subject.site, &own).await?;
                return self.journal.save(record).await;
            }
            return self.keep(record.clone()).await;
        }
        let found = subject.find_borrowed(&self.world.facts()).await?;
        let found = found.ok_or_else(|| Fault::refused("its name depends on something that does not exist"))?;
        self.keep(subject.borrowed_record(found)).await
    }
}

/// Whether an object has yet to get its marker: it is being adopted, or the cloud has put another's on it.
fn lacks_marker(record: &Record, marker: &Marker) -> bool {
    let (driver, object) = (driver(record.kind), &record.memory.observed);
    let is_new = record.state == ResourceState::Creating && matches!(driver.identity(), Identity::Marked(_));
    is_new && driver.marker(object).as_ref() != Some(marker) || driver.has_inherited_marker(object)
}

async fn reread(site: &Site, record: &mut Record, order: &Order<'_>) -> Result<()> {
    let (driver, view) = (driver(record.kind), site.glance());
    if !matches!(driver.identity(), Identity::Local) {
        let mut object = driver.read(&view, record.id()).await?.ok_or_else(|| vanished(record.kind, record.id()))?;
        driver.enrich(&view, &mut object, order.values).await?;
        record.memory.observed = object;
    }
    Ok(())
}
