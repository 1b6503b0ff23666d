//! Brings an object that exists in line with its declaration.

use openstack::Class;
use serde_json::Value;
use shared_models::{Fate, ResourceState};
use tokio::time::Instant;
use topology::diff::differences;
use topology::kind::Identity;
use topology::{Effect, Removal};

use super::Run;
use super::create::MAX_SENDS;
use crate::cloud::Site;
use crate::decide::prepare::{Declaration, Prepared, redact};
use crate::decide::{Diff, Purpose, Step, losses};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Desired, Health, driver, vanished};
use crate::ledger::{Details, Record};
use crate::marker::Marker;

/// How often a change is sent that the cloud accepts without showing it afterwards.
const MAX_ROUNDS: u32 = 3;

impl Run<'_> {
    /// Notes in a record how its resource is declared now.
    pub(super) fn note_declaration(
        record: &mut Record,
        declaration: &Declaration<'_>,
        prepared: &Prepared,
        purpose: Purpose,
    ) {
        let resource = declaration.resource;
        record.depends_on = declaration.needs.iter().cloned().collect();
        let details = &mut record.details;
        let mut applied = prepared.wanted.values.clone();
        // A change that is ignored was not applied, and counts again once it no longer is.
        for name in resource.effects.iter().filter(|(_, effect)| **effect == Effect::Ignored).map(|(name, _)| name) {
            applied.extend(details.applied.pick(&[name]));
        }
        let was_sensitive = details.sensitive.iter().filter_map(|name| details.applied.get_key_value(name));
        details.once_sensitive.extend(was_sensitive.map(|(name, value)| (name.clone(), value.clone())));
        details.once_sensitive.retain(|name, _| !applied.contains_key(name));
        (details.applied, details.superseded, details.reclaimed) = (applied, false, false);
        details.sensitive.clone_from(&prepared.sensitive);
        details.lookups.clone_from(&prepared.lookups);
        details.timeout_seconds = resource.timeout_seconds;
        // A repair has no word from the user, so it keeps a policy that the cloud has shown, unless the plan's keeps more.
        details.is_policy_from_cloud &= purpose == Purpose::Repair && resource.removal != Removal::Retain;
        if !details.is_policy_from_cloud {
            (details.removal, details.retained_because) = (resource.removal, None);
        }
    }

    /// Keeps the deletion policy on the object too, so that it outlives a row that a restored backup lacks.
    async fn note_policy(&self, record: &Record) -> Result<()> {
        let (driver, Details { observed, removal, .. }) = (driver(record.kind), &record.details);
        let can_be_reclaimed = !record.borrowed && record.marker(&self.provision.prefix).has_clock_serial();
        let is_outdated = driver.noted_policy(observed).is_some_and(|noted| noted != *removal);
        if can_be_reclaimed && is_outdated && driver.can_be_marked(observed) {
            match Box::pin(driver.note_policy(self.world.site_of(record), observed, *removal)).await {
                // It takes no edit in its present state. The row has the policy, and the next apply tries again.
                Err(fault) if fault.class == Class::InUse => {}
                result => result?,
            }
        }
        Ok(())
    }

    /// Saves a record unless the database has it just so.
    async fn keep(&self, mut record: Record) -> Result<()> {
        if record.details.marker_path.is_some()
            && Box::pin(self.world.renew_marker(&self.provision.prefix, &mut record)).await?
        {
            self.emit_move(&record);
        }
        self.note_policy(&record).await?;
        // A row of format version 1 has a secret id in the clear.
        if self.world.stored.get(&record.key) != Some(&record) || record.has_secret_id() {
            self.journal.save(&record).await?;
        }
        self.world.ledger.pin(&record.key);
        Ok(())
    }

    pub(super) async fn converge(&self, declaration: &Declaration<'_>, diff: &Diff, record: &Record) -> Result<()> {
        let (site, mut record) = (self.site(declaration), record.clone());
        let driver = driver(record.kind);
        let is_adopted = matches!(diff.step, Step::Adopt(_));
        let is_settled = record.state == ResourceState::Ready
            && driver.health(&record.details.observed) == Health::Ready
            && !driver.has_inherited_marker(&record.details.observed);
        if diff.differences.is_empty() && !is_adopted && (is_settled || record.borrowed) {
            Self::note_declaration(&mut record, declaration, &diff.prepared, self.decision.purpose);
            (record.state, record.details.was_ready) = (ResourceState::Ready, true);
            return self.keep(record).await;
        }
        let prepared = self.prepare(declaration, &record.details.lookups).await?;
        let values = &prepared.wanted.values;
        let (marker, default_name) = (record.marker(&self.provision.prefix), declaration.default_name());
        let (generated, timeout) =
            (record.details.generated.clone(), self.timeout(declaration.resource.timeout_seconds));
        let desired = Desired { values, generated: &generated, marker: &marker, default_name: &default_name, timeout };
        let work = async {
            if is_adopted || record.details.reclaimed {
                // What the cloud cannot report was taken on trust, and is known only now.
                Self::note_declaration(&mut record, declaration, &prepared, self.decision.purpose);
            }
            if is_adopted {
                // The row comes first: a marker without one would make the object an orphan.
                record.state = ResourceState::Creating;
                self.journal.adopt(&record).await?;
                for other in self.world.ledger.generations(declaration.path).iter().filter(|it| it.key != record.key) {
                    self.supersede(&other.key).await?;
                }
            }
            if record.needs_unshelving(&diff.differences) && self.provision.wanted_power.contains_key(declaration.path)
            {
                Box::pin(self.unshelve_for_change(&mut record, timeout)).await?;
            }
            if self.decision.removal_order.releasing.contains(&record.key) {
                self.release(&record.key).await?;
            }
            reread(site, &mut record, &desired).await?;
            self.update_until_equal(declaration, record, &prepared, &desired, Some(diff)).await
        };
        work.await.map_err(|fault| redact(fault, values, &prepared.sensitive))
    }

    /// Waits, compares and updates until the object is as desired. `diff` is absent right after a create.
    pub(super) async fn update_until_equal(
        &self,
        declaration: &Declaration<'_>,
        mut record: Record,
        prepared: &Prepared,
        desired: &Desired<'_>,
        diff: Option<&Diff>,
    ) -> Result<()> {
        let (site, resource) = (self.site(declaration), declaration.resource);
        let driver = driver(record.kind);
        let may_wipe =
            diff.is_some_and(|it| it.differences.iter().any(|difference| difference.effect == Effect::Wipes));
        let (since, mut rounds, mut failures) = (Instant::now(), 0, 0);
        // Only a further read tells of the port that Nova has made.
        let needs_ports = record.kind.spec().is_machine && !desired.values.contains_key("ports");
        while !record.borrowed {
            self.settle(declaration, &mut record, desired, diff.is_some() || needs_ports).await?;
            if rounds + failures == 0 && lacks_marker(&record, desired.marker) {
                driver.mark(site, &record.details.observed, Some(desired.marker)).await?;
                reread(site, &mut record, desired).await?;
            }
            let Details { applied, observed, .. } = &record.details;
            let actual = driver.actual(site, observed, applied, desired.values);
            let mut changes = differences(record.kind, &resource.effects, applied, &actual, &prepared.wanted);
            // A new object's fixed attributes are what the cloud made of our request, and cannot be helped.
            changes.retain(|change| diff.is_some() || change.effect < Effect::Wipes);
            let Some(worst) = changes.iter().max_by_key(|change| change.effect) else { break };
            let name = worst.attribute.name;
            if worst.effect == Effect::Replaces || worst.effect == Effect::Wipes && !may_wipe {
                return Err(Fault::refused(format!(
                    "`{name}` has moved since the preview, in a way that needs a new one"
                )));
            }
            if rounds == MAX_ROUNDS {
                return Err(Fault::refused(format!("the cloud accepts the change of `{name}`, but does not make it")));
            }
            if worst.effect == Effect::Wipes {
                self.gate.admit(&[&losses::of(&self.world.ledger, &record, Fate::Wiped)]).await?;
            }
            if worst.effect == Effect::Wipes && rounds + failures == 0 {
                // Stored first, in case we never learn how the rebuild ended: the machine counts as new, and what it
                // was built from differs from whatever is wanted next.
                let wiping = changes.iter().filter(|change| change.effect == Effect::Wipes);
                record
                    .details
                    .applied
                    .extend(wiping.map(|change| (change.attribute.name.into(), "(uncertain)".into())));
                record.details.rebuilds += 1;
                self.journal.save(&record).await?;
            }
            let result = match record.kind.identity() {
                Identity::Local => driver.create(site, desired).await.map(Some),
                _ => driver.update(site, &record.details.observed, &changes, desired).await,
            };
            let updated = match result {
                Ok(updated) => {
                    Self::note_declaration(&mut record, declaration, prepared, self.decision.purpose);
                    rounds += 1;
                    updated
                }
                Err(fault) => {
                    let should_retry = match fault.class {
                        Class::Unknown => failures < MAX_SENDS,
                        Class::InUse => since.elapsed() < self.in_use_timeout(&record),
                        // An earlier try may have landed since the object was read.
                        Class::Refused | Class::Exists => !fault.interrupted && failures == 1,
                        _ => false,
                    };
                    if !should_retry {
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
                Some(object) => record.details.observed = object.into(),
                None => reread(site, &mut record, desired).await?,
            }
        }
        Self::note_declaration(&mut record, declaration, prepared, self.decision.purpose);
        (record.state, record.details.was_ready) = (ResourceState::Ready, true);
        self.keep(record).await
    }

    /// Waits until the object is no longer busy, and fails if it has failed.
    async fn settle(
        &self,
        declaration: &Declaration<'_>,
        record: &mut Record,
        desired: &Desired<'_>,
        enrich: bool,
    ) -> Result<()> {
        let (site, driver) = (self.site(declaration), driver(record.kind));
        if driver.health(&record.details.observed) == Health::Busy {
            let settled = driver.settle(site, Value::clone(&record.details.observed), desired);
            let mut object = match driver.awaited_signals(desired.values) {
                None => settled.await?,
                Some(awaited) => tokio::select! {
                    biased;
                    object = settled => self.world.usage.keep_signals(object?)?,
                    reason = self.failures.too_few_signallers(declaration.path, &awaited) => {
                        // Stored as failed, so that the next apply starts a new wait with all of its time.
                        let mut object = Value::clone(&record.details.observed);
                        object["failure"] = reason.into();
                        object
                    }
                },
            };
            if enrich {
                driver.enrich(&site.view(), &mut object, desired.values).await?;
            }
            record.details.observed = object.into();
        }
        let Health::Failed(reason) = driver.health(&record.details.observed) else { return Ok(()) };
        self.journal.save(record).await?;
        Box::pin(super::console::report(self.job, self.world, record)).await;
        let request_id = driver.failed_request(&site.view(), record.id()).await;
        let suffix = request_id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        Err(Fault { request_id, ..Fault::refused(format!("{reason}{suffix}")) })
    }

    pub(super) async fn borrow(&self, declaration: &Declaration<'_>, planned: Option<&Record>) -> Result<()> {
        if let Some(record) = planned {
            if let Some(own) = self.world.ledger.get(&record.key).filter(|now| !now.borrowed) {
                self.retain(self.site(declaration), &own).await?;
                return self.journal.save(record).await;
            }
            return self.keep(record.clone()).await;
        }
        let found = self.world.with_facts(|| declaration.find_borrowed(&self.world.actual_values())).await?;
        let found = found.ok_or_else(|| Fault::refused("its name depends on something that does not exist"))?;
        self.keep(declaration.borrowed_record(found)).await
    }
}

/// Whether an object has yet to get its marker: it is being adopted, or the cloud has put another's on it.
fn lacks_marker(record: &Record, marker: &Marker) -> bool {
    let (driver, object) = (driver(record.kind), &record.details.observed);
    let takes_one = record.kind.spec().collection().is_some_and(|it| it.marker.is_some() && it.update.is_some());
    let is_new = record.state == ResourceState::Creating && (takes_one || record.kind.identity() == Identity::Marked);
    is_new && driver.marker(object).as_ref() != Some(marker) || driver.has_inherited_marker(object)
}

async fn reread(site: &Site, record: &mut Record, desired: &Desired<'_>) -> Result<()> {
    let (driver, view) = (driver(record.kind), site.view());
    if !matches!(record.kind.identity(), Identity::Local) {
        let mut object = driver.read(&view, record.id()).await?.ok_or_else(|| vanished(record.kind, record.id()))?;
        driver.enrich(&view, &mut object, desired.values).await?;
        record.details.observed = object.into();
    }
    Ok(())
}
