//! Removes a resource. Its row stays until a read by id has shown that the object is gone.

use std::time::Duration;

use openstack::Class;
use serde_json::Value;
use shared_models::{EventStatus, Fate, ResourceState};
use tokio::time::Instant;
use topology::{Kind, Removal};

use super::create::MOST_SENDS;
use super::prepare::redact;
use super::{Run, losses};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, Identity, driver};
use crate::ledger::Record;
use crate::marker::digest;

/// The longest wait for something of ours that is on its way out to let go of a resource.
const HOLDER_PATIENCE: Duration = Duration::from_secs(180);
/// A holder that is not ours is named after this many refusals, which leaves time for a port of Nova's to go.
const TRIES_WITH_A_STRANGER: u32 = 5;

impl Run<'_> {
    /// How long a refusal that says "in use" is tried again.
    pub(super) fn holder_patience(&self, record: &Record) -> Duration {
        let patience = self.patience(record.memory.patience_seconds);
        if record.memory.patience_seconds.is_some() { patience } else { patience.min(HOLDER_PATIENCE) }
    }

    pub(super) async fn remove(&self, record: &Record, removal: Removal) -> Result<()> {
        let site = self.world.site_of(record);
        let (driver, object) = (driver(record.kind), &record.memory.observed);
        let patience = self.patience(record.memory.patience_seconds);
        let work = async {
            if removal == Removal::Retain {
                return self.retain(site, record).await;
            }
            if let Identity::Local = driver.identity() {
                if record.kind == Kind::WaitCondition {
                    driver.delete(site, object).await?;
                }
                return self.journal.forget(&record.key).await;
            }
            let is_on_its_way = record.state == ResourceState::Deleting && driver.health(object) != Health::Ready;
            if removal == Removal::Snapshot && !is_on_its_way {
                // The same after a crash, so that one copy is made; another in the next operation, so that it is fresh.
                let occasion = digest(&format!("{} {}", record.id(), self.job.id()), 12);
                let name = format!("{}-snapshot-{occasion}", object.text("name"));
                let copy = driver.snapshot(site, object, &name, patience).await?;
                self.tell(&record.key.0, EventStatus::Info, format!("saved as {name} ({copy})"));
            }
            self.journal.save(&Record { state: ResourceState::Deleting, ..record.clone() }).await?;
            let mut going = record.clone();
            // A delete may only set the object aside, and it then takes a second.
            for _ in 0..2 {
                let deleted = self.delete(site, &going, losses::fate(removal)).await;
                if let Err(fault) = &deleted
                    && fault.class == Class::Denied
                    && driver.is_set_aside(&going.memory.observed)
                {
                    let message = format!("the cloud keeps it, with what it holds, until it reclaims it: {fault}");
                    self.tell(&record.key.0, EventStatus::Warning, message);
                    break;
                }
                deleted?;
                let Some(aside) = self.wait_until_gone(site, &going, patience).await? else { break };
                (going.state, going.memory.observed) = (ResourceState::Deleting, aside);
            }
            self.journal.forget(&record.key).await
        };
        work.await.map_err(|fault| redact(fault, &record.memory.applied, &record.memory.sensitive))
    }

    /// Takes the marker off an object, and puts the object on record as retained.
    pub(super) async fn retain(&self, site: &Site, record: &Record) -> Result<()> {
        if record.holds_data() {
            self.admit(&record.key.0).await?;
        }
        match driver(record.kind).mark(site, &record.memory.observed, None).await {
            Err(fault) if fault.class == Class::NotFound => {
                self.journal.forget(&record.key).await?;
                return Err(Fault::refused(format!("it was to be retained, but is gone from the cloud: {fault}")));
            }
            // Nova takes no edit of a server that is shelved or in ERROR.
            Err(fault) if fault.class == Class::InUse => {
                self.tell(&record.key.0, EventStatus::Warning, format!("it keeps its marker: {fault}"));
            }
            result => result?,
        }
        self.journal.retain(record).await
    }

    async fn delete(&self, site: &Site, record: &Record, fate: Fate) -> Result<()> {
        let (since, mut unanswered, mut tries) = (Instant::now(), 0, 0);
        loop {
            let Err(mut fault) = self.gate.delete(site, record, fate).await else { return Ok(()) };
            let may_pass = match fault.class {
                Class::Unknown => {
                    unanswered += 1;
                    unanswered < MOST_SENDS
                }
                Class::InUse if self.sweep().await? => since.elapsed() < self.holder_patience(record),
                Class::InUse => match self.strangers(site, record, tries).await? {
                    Some(strangers) => {
                        fault = fault
                            .about(format_args!("it is held by {strangers}, which is not this provision's to remove"));
                        false
                    }
                    None => since.elapsed() < self.holder_patience(record),
                },
                _ => false,
            };
            if !may_pass || site.back_off(tries).await.is_err() {
                // It was never on its way out, so a plan that wants it back can have it as it is.
                if unanswered == 0 {
                    self.journal.save(record).await?;
                }
                return Err(if may_pass { Fault::cancelled() } else { fault });
            }
            tries += 1;
        }
    }

    /// What holds an object and is not on its way out, once it has had time to go by itself.
    async fn strangers(&self, site: &Site, record: &Record, tries: u32) -> Result<Option<String>> {
        if tries < TRIES_WITH_A_STRANGER {
            return Ok(None);
        }
        let is_going = |id: &str| {
            self.world.ledger.with_id(id).is_some_and(|it| self.decision.going.contains_key(&it.key) && !it.borrowed)
        };
        let mut holders = driver(record.kind).holders(&site.glance(), &record.memory.observed).await?;
        holders.retain(|(_, holder)| !is_going(holder.text("id")) && !is_going(holder.text("device_id")));
        let names: Vec<_> =
            holders.iter().take(5).map(|(kind, holder)| format!("the {kind} {}", holder.text("id"))).collect();
        Ok(Some(names.join(" and ")).filter(|names| !names.is_empty()))
    }

    /// Returns the object if the delete has only set it aside.
    async fn wait_until_gone(&self, site: &Site, record: &Record, patience: Duration) -> Result<Option<Value>> {
        let driver = driver(record.kind);
        // A destroy may not have read the server, which may have failed since. That does not look like a failed delete,
        // because Nova sets the task state before it answers the delete.
        let was_sound = !matches!(driver.health(&record.memory.observed), Health::Failed(_));
        let has_failed = |object: &Value| {
            was_sound
                && object.given("OS-EXT-STS:task_state").is_none()
                && matches!(driver.health(object), Health::Failed(_))
        };
        let was_aside = driver.is_set_aside(&record.memory.observed);
        let has_ended = |object: &Value| has_failed(object) || !was_aside && driver.is_set_aside(object);
        let object = site.wait(record.kind, record.id(), patience, has_ended).await?;
        match object.as_ref().map(|object| driver.health(object)) {
            Some(Health::Failed(reason)) => Err(Fault::refused(format!("the cloud failed to delete it: {reason}"))),
            _ => Ok(object),
        }
    }
}
