//! Creates a resource exactly once, whatever becomes of the request and its reply.

use std::collections::BTreeMap;

use openstack::Class;
use serde_json::Value;
use shared_models::{EventStatus, ResourceState};
use tokio::time::Instant;
use topology::kind::Values;

use super::observe::search;
use super::prepare::{Prepared, Subject, redact};
use super::{Run, sweep};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Identity, Order, driver};
use crate::ledger::{Memory, Record};

/// How often a request whose outcome stays unknown is sent.
pub(super) const MOST_SENDS: u32 = 8;

impl Run<'_> {
    /// The resource's attributes, now that everything it needs exists.
    pub(super) async fn prepare(&self, subject: &Subject<'_>, earlier: &BTreeMap<String, String>) -> Result<Prepared> {
        let prepared = subject.prepare(&self.world.facts(), earlier).await?;
        match prepared.wanted.unknown.first() {
            Some(name) => Err(Fault::refused(format!("`{name}` depends on something that does not exist"))),
            None => Ok(prepared),
        }
    }

    pub(super) async fn create(&self, subject: &Subject<'_>, generated: &Values) -> Result<()> {
        let Subject { site, path, resource, needs, .. } = *subject;
        let prepared = self.prepare(subject, &BTreeMap::new()).await?;
        let (driver, values) = (driver(resource.kind), &prepared.wanted.values);
        let generated = if generated.is_empty() { driver.generate(site, values)? } else { generated.clone() };
        let mut record = Record {
            key: (path.clone(), self.world.next_generation(path)),
            kind: resource.kind,
            cloud: site.cloud.id,
            id: if let Identity::Natural(id_of) = driver.identity() { id_of(values) } else { None },
            state: ResourceState::Creating,
            borrowed: false,
            depends_on: needs.iter().cloned().collect(),
            memory: Memory { generated: generated.clone(), ..Memory::default() },
        };
        Self::remember(&mut record, subject, &prepared);
        let (marker, default_name) = (self.provision.prefix.marker(path, record.key.1), subject.default_name());
        let patience = self.patience(resource.patience_seconds);
        let order = Order { values, generated: &generated, marker: &marker, default_name: &default_name, patience };
        let work = async {
            if let Identity::Local = driver.identity() {
                take(&mut record, driver.create(site, &order).await?);
                self.journal.save(&record).await?;
            } else if !self.stand_in(site, &mut record, &order).await? {
                self.send(site, &mut record, &order).await?;
            }
            self.bring_in_line(subject, record, &prepared, &order, None).await
        };
        work.await.map_err(|fault| redact(fault, values, &prepared.sensitive))
    }

    /// Uses an equivalent object that exists already, if there is one.
    async fn stand_in(&self, site: &Site, record: &mut Record, order: &Order<'_>) -> Result<bool> {
        let driver = driver(record.kind);
        let Some(object) = driver.equivalent(site, order).await? else { return Ok(false) };
        let is_late_landing = match driver.identity() {
            Identity::Natural(_) => {
                self.world.tombstones.iter().any(|it| it.natural_id == record.id && it.spared_ids.is_empty())
            }
            _ => driver.marker(&object).is_some_and(|marker| marker.prefix == self.provision.prefix),
        };
        if !driver.is_made_from(&object, order.values, order.generated) {
            if is_late_landing && self.sweep().await? && driver.equivalent(site, order).await?.is_none() {
                return Ok(false);
            }
            return Err(Fault::refused(format!("a different {} `{}` exists already", record.kind, object.text("id"))));
        }
        let is_anothers = self.world.ledger.with_id(object.text("id")).is_some_and(|other| !other.borrowed);
        record.borrowed = !is_late_landing || is_anothers;
        if record.borrowed {
            self.tell(
                &record.key.0,
                EventStatus::Info,
                "an equal one exists already; it is borrowed, and never deleted",
            );
        }
        take(record, object);
        self.journal.save(record).await?;
        Ok(true)
    }

    /// Sends the create until its object is known to exist. Every request has a tombstone before it leaves.
    async fn send(&self, site: &Site, record: &mut Record, order: &Order<'_>) -> Result<()> {
        let (since, mut unanswered) = (Instant::now(), 0);
        for tries in 0.. {
            let attempt = self.journal.attempt(record).await?;
            let fault = match driver(record.kind).create(site, order).await {
                Ok(object) => {
                    take(record, object);
                    return self.journal.answered(record, attempt).await;
                }
                Err(fault) => fault,
            };
            if fault.class == Class::Unknown {
                unanswered += 1;
            } else {
                self.journal.answered(record, attempt).await?;
            }
            // Even a refusal may only mean that an earlier request has landed meanwhile.
            if unanswered > 0 {
                site.back_off(tries).await?;
                if let Some(object) = search(&site.glance(), record).await? {
                    take(record, object);
                    let is_sole = fault.class == Class::Unknown && unanswered == 1;
                    return if is_sole {
                        self.journal.answered(record, attempt).await
                    } else {
                        self.journal.save(record).await
                    };
                }
            }
            let is_blocked = matches!(fault.class, Class::InUse | Class::Exists | Class::Refused | Class::Quota);
            let may_pass = match fault.class {
                Class::Unknown => unanswered < MOST_SENDS,
                _ if is_blocked && tries < MOST_SENDS && self.sweep().await? => true,
                Class::InUse => since.elapsed() < self.holder_patience(record),
                _ => false,
            };
            if !may_pass {
                if unanswered == 0 {
                    self.journal.forget(&record.key, None).await?;
                    if fault.class == Class::Exists && Box::pin(self.stand_in(site, record, order)).await? {
                        return Ok(());
                    }
                }
                return Err(fault);
            }
            site.back_off(tries).await?;
        }
        Ok(())
    }

    /// Removes whatever this provision's earlier requests have left in the cloud. True if there was anything.
    pub(super) async fn sweep(&self) -> Result<bool> {
        sweep::provision(self.world.app, self.provision.id()).await
    }
}

/// Notes the object that a create made.
fn take(record: &mut Record, mut object: Value) {
    let id = record.id.get_or_insert_with(|| object.text("id").to_owned());
    object["id"] = id.as_str().into();
    record.memory.observed = object;
}
