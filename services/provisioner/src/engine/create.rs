//! Creates a resource exactly once, whatever becomes of the request and its reply.

use std::collections::BTreeMap;

use openstack::Class;
use serde_json::Value;
use shared_models::{EventStatus, ResourceState};
use tokio::time::Instant;
use topology::kind::Identity;
use topology::kind::Values;

use super::observe::search;
use super::{Run, sweep};
use crate::cloud::Site;
use crate::decide::prepare::{Declaration, Prepared, redact};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::{Desired, driver};
use crate::ledger::{Details, Key, Record};
use crate::marker::Marker;
use crate::store::ownership;

/// How often a request whose outcome stays unknown is sent.
pub(super) const MAX_SENDS: u32 = 8;

impl Run<'_> {
    /// The resource's attributes, now that everything it needs exists.
    pub(super) async fn prepare(
        &self,
        declaration: &Declaration<'_>,
        earlier: &BTreeMap<String, String>,
    ) -> Result<Prepared> {
        let prepared = self.world.with_facts(|| declaration.prepare(&self.world.actual_values(), earlier)).await?;
        match prepared.wanted.unknown.first() {
            Some(name) => Err(Fault::refused(format!("`{name}` depends on something that does not exist"))),
            None => Ok(prepared),
        }
    }

    /// Each of an operation's `tries` at one resource has a generation and a marker of its own.
    pub(super) async fn create_as(
        &self,
        declaration: &Declaration<'_>,
        generated: &Values,
        prepared: Prepared,
        tries: u32,
    ) -> Result<()> {
        let Declaration { path, resource, needs, .. } = *declaration;
        let site = self.site(declaration);
        let (driver, values) = (driver(resource.kind), &prepared.wanted.values);
        let generated = if generated.is_empty() { driver.generate(site, values)? } else { generated.clone() };
        let mut record = Record {
            key: Key::new(path, self.world.next_generation(path) + tries),
            kind: resource.kind,
            cloud: site.cloud.id,
            id: resource.kind.spec().natural_id(values),
            state: ResourceState::Creating,
            borrowed: false,
            depends_on: needs.iter().cloned().collect(),
            details: Details {
                generated: generated.clone(),
                serial: Some(self.world.serial + u64::from(tries)),
                ..Details::default()
            },
        };
        Self::note_declaration(&mut record, declaration, &prepared, self.decision.purpose);
        let (marker, default_name) = (record.marker(&self.provision.prefix), declaration.default_name());
        let timeout = self.timeout(resource.timeout_seconds);
        let desired = Desired { values, generated: &generated, marker: &marker, default_name: &default_name, timeout };
        let work = async {
            if let Identity::Local = resource.kind.identity() {
                take(&mut record, driver.create(site, &desired).await?);
                self.journal.save(&record).await?;
            } else if !self.use_existing(site, &mut record, &desired).await? {
                self.send(site, &mut record, &desired).await?;
            }
            self.update_until_equal(declaration, record, &prepared, &desired, None).await
        };
        work.await.map_err(|fault| redact(fault, values, &prepared.sensitive))
    }

    /// Uses an equivalent object that exists already, if there is one.
    async fn use_existing(&self, site: &Site, record: &mut Record, desired: &Desired<'_>) -> Result<bool> {
        let driver = driver(record.kind);
        let Some(object) = driver.equivalent(site, desired).await? else { return Ok(false) };
        let id = object.text("id").to_owned();
        let is_late_landing = self.world.may_have_landed(site, record.kind, &id)
            || driver
                .marker(&object)
                .is_some_and(|marker| marker.prefix == self.provision.prefix && marker.has_clock_serial());
        if !driver.is_made_from(&object, desired.values, desired.generated) {
            if is_late_landing && self.sweep().await? && driver.equivalent(site, desired).await?.is_none() {
                return Ok(false);
            }
            return Err(Fault::refused(format!("a different {} `{}` exists already", record.kind, object.text("id"))));
        }
        let core = &self.world.app.core;
        // Someone else's, or one that we have retained, is only used.
        record.borrowed = !(is_late_landing || self.is_of_our_own(&object, desired.values))
            || !ownership::known(core, site.cloud.id, record.kind, &[&id]).await?.is_empty();
        take(record, object);
        if let Err(fault) = self.journal.save(record).await {
            share_if_owned(record, fault)?;
            self.journal.save(record).await?;
        }
        if record.borrowed {
            self.emit(&record.key.path, EventStatus::Info, "an equal one exists already, and is shared with its owner");
        }
        Ok(true)
    }

    /// Whether an object without a row can only be ours: it is named after our marker, it joins objects that are
    /// all ours, or it belongs to one that had no row either.
    fn is_of_our_own(&self, object: &Value, values: &Values) -> bool {
        let is_named_by_us = Marker::find(object.text("name")).is_some_and(|it| it.prefix == self.provision.prefix);
        let ends = values.values().flat_map(texts_in).filter_map(|id| self.world.ledger.with_id(id));
        let ends: Vec<_> = ends.collect();
        is_named_by_us
            || ends.len() > 1 && ends.iter().all(|end| !end.borrowed)
            || ends.iter().any(|end| self.world.reclaimed.keys.contains(&end.key))
    }

    /// Sends the create until its object is known to exist. Every request has a tombstone before it leaves.
    async fn send(&self, site: &Site, record: &mut Record, desired: &Desired<'_>) -> Result<()> {
        let (since, mut unanswered) = (Instant::now(), 0);
        for tries in 0.. {
            let attempt = match self.journal.attempt(record).await {
                Ok(attempt) => attempt,
                Err(fault) => {
                    share_if_owned(record, fault)?;
                    self.journal.attempt(record).await?
                }
            };
            let fault = match driver(record.kind).create(site, desired).await {
                Ok(object) if record.id.is_none() && object.given("id").is_none() => {
                    Fault::new(Class::Unknown, "the cloud answered with a success, but without an id")
                }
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
                if let Some(object) = search(&site.view(), record).await? {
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
            let should_retry = match fault.class {
                Class::Unknown => unanswered < MAX_SENDS,
                _ if is_blocked && tries < MAX_SENDS && self.sweep().await? => true,
                Class::InUse => since.elapsed() < self.in_use_timeout(record),
                _ => false,
            };
            if !should_retry {
                if unanswered == 0 {
                    self.drop_row(record).await?;
                    if fault.class == Class::Exists && Box::pin(self.use_existing(site, record, desired)).await? {
                        return Ok(());
                    }
                }
                return Err(fault);
            }
            self.explain_wait(record, tries, &fault);
            site.back_off(tries).await?;
        }
        Ok(())
    }

    /// Removes whatever this provision's earlier requests have left in the cloud. True if there was anything.
    pub(super) async fn sweep(&self) -> Result<bool> {
        sweep::provision(self.world.app, self.provision.id()).await
    }
}

/// Makes a record a sharer if it could not be stored because another row owns its object, and otherwise fails.
fn share_if_owned(record: &mut Record, fault: Fault) -> Result<()> {
    if fault.class != Class::Exists {
        return Err(fault);
    }
    record.borrowed = true;
    Ok(())
}

/// Notes the object that a create made.
fn take(record: &mut Record, mut object: Value) {
    let id = record.id.get_or_insert_with(|| object.text("id").to_owned());
    object["id"] = id.as_str().into();
    record.details.observed = object.into();
}
