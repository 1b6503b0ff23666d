//! Removes a resource. Its row stays until a read by id has shown that the object is gone.

use std::time::Duration;

use openstack::Class;
use serde_json::Value;
use shared_models::{EventStatus, Fate, ResourceState};
use tokio::time::Instant;
use topology::Removal;
use topology::kind::Identity;

use super::Run;
use super::create::MAX_SENDS;
use crate::cloud::Site;
use crate::decide::losses;
use crate::decide::prepare::redact;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, driver};
use crate::ledger::{Details, Record};
use crate::marker::digest;

/// The longest wait for something of ours that is on its way out to let go of a resource.
const IN_USE_TIMEOUT: Duration = Duration::from_secs(180);
/// A holder that is not ours is named after this many refusals, which leaves time for a port of Nova's to go.
const TRIES_BEFORE_NAMING_A_HOLDER: u32 = 5;

impl Run<'_> {
    /// How long a refusal that says "in use" is tried again.
    pub(super) fn in_use_timeout(&self, record: &Record) -> Duration {
        let timeout = self.timeout(record.details.timeout_seconds);
        if record.details.timeout_seconds.is_some() { timeout } else { timeout.min(IN_USE_TIMEOUT) }
    }

    /// Says once why a request is being sent again and again.
    pub(super) fn explain_wait(&self, record: &Record, tries: u32, refusal: &Fault) {
        if tries == TRIES_BEFORE_NAMING_A_HOLDER && refusal.class == Class::InUse {
            let Details { applied, sensitive, .. } = &record.details;
            let (refusal, seconds) =
                (redact(refusal.clone(), applied, sensitive), self.in_use_timeout(record).as_secs());
            self.emit(&record.key.path, EventStatus::Info, format!("waiting for up to {seconds} s, as {refusal}"));
        }
    }

    pub(super) async fn remove(&self, record: &Record, removal: Removal) -> Result<()> {
        let site = self.world.site_of(record);
        let (driver, object) = (driver(record.kind), &record.details.observed);
        let timeout = self.timeout(record.details.timeout_seconds);
        let work = async {
            if removal == Removal::Retain {
                return self.retain(site, record).await;
            }
            if let Identity::Local = record.kind.identity() {
                self.gate.delete(site, record, Fate::Deleted).await?;
                return self.journal.forget(&record.key).await;
            }
            let is_on_its_way = record.state == ResourceState::Deleting && driver.health(object) != Health::Ready;
            if removal == Removal::Snapshot && !is_on_its_way {
                // The name depends on the operation, so a resumed run finds its snapshot and a later run takes a new one.
                let occasion = digest(&format!("{} {}", record.id(), self.job.id()), 12);
                let name = format!("{}-snapshot-{occasion}", object.text("name"));
                let copy = driver.snapshot(site, object, &name, timeout).await?;
                self.emit(&record.key.path, EventStatus::Info, format!("saved as {name} ({copy})"));
            }
            self.journal.save(&Record { state: ResourceState::Deleting, ..record.clone() }).await?;
            let mut current = record.clone();
            // A delete may only set the object aside, and it then takes a second.
            for _ in 0..2 {
                let deleted = self.delete(site, &current, losses::fate(removal)).await;
                if let Err(fault) = &deleted
                    && fault.class == Class::Denied
                    && driver.is_soft_deleted(&current.details.observed)
                {
                    let message = format!("the cloud keeps it, with what it holds, until it reclaims it: {fault}");
                    self.emit(&record.key.path, EventStatus::Warning, message);
                    break;
                }
                deleted?;
                let Some(aside) = self.wait_until_gone(site, &current, timeout).await? else { break };
                (current.state, current.details.observed) = (ResourceState::Deleting, aside.into());
            }
            self.journal.forget(&record.key).await
        };
        work.await.map_err(|fault| redact(fault, &record.details.applied, &record.details.sensitive))
    }

    /// Takes the marker off an object, and puts the object on record as retained.
    pub(super) async fn retain(&self, site: &Site, record: &Record) -> Result<()> {
        if record.holds_data() {
            self.admit(&record.key.path).await?;
        }
        // Without a marker, the installation that it was taken from would take it for its own again.
        let marker = record.details.was_taken_over.then(|| record.marker(&self.provision.prefix));
        let (driver, object) = (driver(record.kind), &record.details.observed);
        let let_go = async {
            driver.mark(site, object, marker.as_ref()).await?;
            // Only the removal of a marker leaves the note by itself.
            if marker.is_some() && driver.noted_policy(object).is_some() {
                driver.note_policy(site, object, Removal::Retain).await?;
            }
            Ok::<_, Fault>(())
        };
        match let_go.await {
            Err(fault) if fault.class == Class::NotFound => {
                self.journal.forget(&record.key).await?;
                return Err(Fault::refused(format!("it was to be retained, but is gone from the cloud: {fault}")));
            }
            // The cloud takes no edit of an object in some states, such as a shelved server.
            Err(fault) if fault.class == Class::InUse => {
                self.emit(&record.key.path, EventStatus::Warning, format!("it keeps its marker: {fault}"));
            }
            result => result?,
        }
        self.journal.retain(record).await
    }

    async fn delete(&self, site: &Site, record: &Record, fate: Fate) -> Result<()> {
        let (since, mut unanswered, mut tries) = (Instant::now(), 0, 0);
        loop {
            let Err(mut fault) = self.gate.delete(site, record, fate).await else { return Ok(()) };
            let should_retry = match fault.class {
                Class::Unknown => {
                    unanswered += 1;
                    unanswered < MAX_SENDS
                }
                Class::InUse if self.sweep().await? => since.elapsed() < self.in_use_timeout(record),
                Class::InUse => match self.foreign_holders(site, record, tries).await? {
                    Some(foreign_holders) => {
                        fault = fault.about(format_args!(
                            "it is held by {foreign_holders}, which is not this provision's to remove"
                        ));
                        false
                    }
                    None => since.elapsed() < self.in_use_timeout(record),
                },
                _ => false,
            };
            if should_retry {
                self.explain_wait(record, tries, &fault);
            }
            if !should_retry || site.back_off(tries).await.is_err() {
                // It was never on its way out, so a plan that wants it back can have it as it is.
                if unanswered == 0 {
                    self.journal.save(record).await?;
                }
                return Err(if should_retry { Fault::cancelled() } else { fault });
            }
            tries += 1;
        }
    }

    /// What holds an object and is not on its way out, once it has had time to go by itself.
    async fn foreign_holders(&self, site: &Site, record: &Record, tries: u32) -> Result<Option<String>> {
        if tries < TRIES_BEFORE_NAMING_A_HOLDER {
            return Ok(None);
        }
        let is_being_removed = |id: &str| {
            self.world.ledger.with_id(id).is_some_and(|it| self.decision.removals.contains_key(&it.key) && !it.borrowed)
        };
        let mut holders = driver(record.kind).holders(&site.view(), &record.details.observed).await?;
        holders.retain(|(kind, holder)| {
            !is_being_removed(holder.text("id")) && !driver(*kind).part_of(holder).is_some_and(is_being_removed)
        });
        let names: Vec<_> =
            holders.iter().take(5).map(|(kind, holder)| format!("the {kind} {}", holder.text("id"))).collect();
        Ok(Some(names.join(" and ")).filter(|names| !names.is_empty()))
    }

    /// Returns the object if the delete has only set it aside.
    async fn wait_until_gone(&self, site: &Site, record: &Record, timeout: Duration) -> Result<Option<Value>> {
        let driver = driver(record.kind);
        let was_sound = !matches!(driver.health(&record.details.observed), Health::Failed(_));
        let has_failed = |object: &Value| was_sound && driver.has_failed_to_delete(object);
        let was_soft_deleted = driver.is_soft_deleted(&record.details.observed);
        let has_ended = |object: &Value| has_failed(object) || !was_soft_deleted && driver.is_soft_deleted(object);
        let object = site.wait(record.kind, record.id(), timeout, has_ended).await?;
        match object.as_ref().map(|object| driver.health(object)) {
            Some(Health::Failed(reason)) => Err(Fault::refused(format!("the cloud failed to delete it: {reason}"))),
            _ => Ok(object),
        }
    }
}
