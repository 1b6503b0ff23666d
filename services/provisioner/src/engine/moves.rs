//! Shows a decision the records under their new paths, and renews the markers of what has moved.

use topology::moves::Moves;

use super::World;
use crate::decide::moves;
use crate::fault::Result;
use crate::kinds::driver;
use crate::ledger::Record;
use crate::marker::Prefix;

impl World<'_> {
    /// Makes these moves of single resources in memory alone, for a preview. Call it before the clouds are read.
    pub fn assume_moves(&mut self, moves: &Moves) {
        let good_revision = self.provision.and_then(|provision| provision.good_revision);
        for old in self.ledger.all() {
            let Some(new) = moves::after(&old, moves, good_revision) else { continue };
            self.ledger.remove(&old.key);
            self.stored.remove(&old.key);
            let newest = self.inputs.generations.entry(new.key.path.clone()).or_default();
            *newest = new.key.generation.max(*newest);
            self.stored.insert(new.key.clone(), new.clone());
            self.ledger.put(new);
        }
        let own = self.provision.map(|provision| provision.id());
        for sharer in &mut self.inputs.sharers {
            let is_own = Some(sharer.provision) == own;
            for key in [Some(&mut sharer.of), is_own.then_some(&mut sharer.key)].into_iter().flatten() {
                key.path = moves.get(&key.path).unwrap_or(&key.path).clone();
            }
        }
    }

    /// Gives a moved record's object the marker of its new path, if it takes one now. The caller saves the record.
    /// Until then the row finds the object by its id, so a kill in between only makes this happen again.
    pub(super) async fn renew_marker(&self, prefix: &Prefix, record: &mut Record) -> Result<bool> {
        if !moves::can_renew_marker(record) {
            return Ok(false);
        }
        let (site, driver) = (self.site_of(record), driver(record.kind));
        // The serial stays, since a guest may have been given it at boot.
        let marker = prefix.marker(&record.key.path, record.serial());
        let mut tries = 0;
        while let Err(fault) = driver.mark(site, &record.details.observed, Some(&marker)).await {
            tries += 1;
            if fault.class != openstack::Class::Unknown || tries == super::create::MAX_SENDS {
                return Err(fault);
            }
            site.back_off(tries).await?;
        }
        record.details.marker_path = None;
        self.read_again(record).await?;
        // A new marker comes without the deletion policy that was noted beside the old one.
        let (object, policy) = (&record.details.observed, record.details.removal);
        if driver.noted_policy(object).is_some_and(|noted| noted != policy) {
            driver.note_policy(site, object, policy).await?;
            self.read_again(record).await?;
        }
        Ok(true)
    }

    /// Brings a record up to its object.
    pub(super) async fn read_again(&self, record: &mut Record) -> Result<()> {
        let (view, driver) = (self.site_of(record).view(), driver(record.kind));
        let object = driver.read(&view, record.id()).await?;
        let mut object = object.ok_or_else(|| crate::kinds::vanished(record.kind, record.id()))?;
        driver.enrich(&view, &mut object, &record.details.applied).await?;
        record.details.observed = object.into();
        Ok(())
    }
}
