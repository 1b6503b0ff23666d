//! Brings machines to the power that is wanted of them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use openstack::Class;
use service::{Job, NewEvent};
use shared_models::{EventStatus, Power, ResourceState};
use topology::Path;

use super::{Run, World, console};
use crate::fault::{Fault, Result};
use crate::ledger::Record;
use crate::store::journal::Journal;
use crate::store::provisions::Provision;

/// Whether a record is a machine whose power is the provision's to change.
pub fn is_switchable(record: &Record) -> bool {
    record.kind.spec().is_machine && !record.borrowed && record.id.is_some() && record.state != ResourceState::Deleting
}

pub fn wanted(provision: &Provision, record: &Record) -> Power {
    provision.wanted_power.get(&record.key.path).map_or(Power::Running, |asleep| asleep.power)
}

/// Whether Runnel has yet to give a machine its wanted power. One that was changed by hand afterwards is not pending.
pub fn is_pending(provision: &Provision, record: &Record) -> bool {
    is_switchable(record) && record.details.switched_to.unwrap_or_default() != wanted(provision, record)
}

/// One operation's changes of power.
pub struct Switches<'a> {
    job: &'a Job,
    provision: &'a Provision,
    world: &'a World<'a>,
    journal: Journal<'a>,
}

impl<'a> Switches<'a> {
    pub fn new(job: &'a Job, provision: &'a Provision, world: &'a World<'a>) -> Self {
        Self { job, provision, world, journal: Journal::new(job, provision, world.ledger.clone()) }
    }

    /// Gives the machines that `is_meant` picks their wanted power. The failure names each that failed.
    pub async fn switch(&self, is_meant: impl Fn(&Record) -> bool) -> Result<()> {
        self.each(is_meant, false).await
    }

    pub async fn reboot(&self, paths: &BTreeSet<Path>) -> Result<()> {
        self.each(|record| paths.contains(&record.key.path), true).await
    }

    async fn each(&self, is_meant: impl Fn(&Record) -> bool, reboots: bool) -> Result<()> {
        let mut records = self.world.ledger.all();
        // What was only just found by its marker has no row until the next apply.
        records.retain(|it| is_switchable(it) && self.world.stored.contains_key(&it.key) && is_meant(it));
        let results = join_all(records.iter().map(|record| self.one(record, reboots))).await;
        let mut failures = Vec::new();
        for (record, result) in records.iter().zip(results) {
            match result {
                Err(fault) if fault.interrupted || fault.class == Class::Cancelled => return Err(fault),
                Err(fault) => failures.push(format!("{}: {fault}", record.key.path)),
                Ok(()) => {}
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(Fault::refused(self.world.ledger.mask(&failures.join("\n")))) }
    }

    async fn one(&self, record: &Arc<Record>, reboots: bool) -> Result<()> {
        let (mut record, wanted) = (Record::clone(record), wanted(self.provision, record));
        let (doing, done) = match wanted {
            _ if reboots => ("rebooting", "rebooted"),
            Power::Running => ("starting", "running"),
            Power::Stopped => ("stopping", "stopped"),
            Power::Shelved => ("shelving", "shelved"),
        };
        let path = record.key.path.clone();
        let tell = |status, text: &str| self.job.emit(NewEvent::new(status, self.world.ledger.mask(text)).about(&path));
        tell(EventStatus::Started, doing);
        let site = self.world.site_of(&record);
        let timeout = record.details.timeout_seconds.map_or(site.settings.resource_timeout, Duration::from_secs);
        let result = match reboots {
            true => site.reboot(record.id(), timeout).await,
            false => site.switch_power(record.id(), wanted, timeout).await,
        };
        if result.is_ok() && !reboots {
            record.details.switched_to = Some(wanted).filter(|power| *power != Power::Running);
        }
        // Also after a failure, so that the state on record is the true one.
        let saved = async {
            self.world.read_again(&mut record).await?;
            if self.world.renew_marker(&self.provision.prefix, &mut record).await? {
                tell(EventStatus::Info, "it has the marker of its new path");
            }
            self.journal.save(&record).await
        };
        let result = result.and(saved.await);
        match &result {
            Ok(()) => tell(EventStatus::Succeeded, done),
            Err(fault) if fault.interrupted || fault.class == Class::Cancelled => {}
            Err(fault) => {
                if wanted == Power::Running {
                    console::report(self.job, self.world, &record).await;
                }
                tell(EventStatus::Failed, &fault.message);
            }
        }
        result
    }
}

impl Run<'_> {
    /// Unshelves a machine that is wanted shelved, which is pending from then on and so is shelved again in the end.
    pub(super) async fn unshelve_for_change(&self, record: &mut Record, timeout: Duration) -> Result<()> {
        record.details.switched_to = None;
        self.journal.save(record).await?;
        self.emit(&record.key.path, EventStatus::Info, "unshelving it for the change");
        self.world.site_of(record).switch_power(record.id(), Power::Running, timeout).await
    }
}
