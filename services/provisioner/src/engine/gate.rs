//! Checks consent and protection before any call that destroys data.
//!
//! Every delete that the engine sends is sent from here, and every rebuild and swap asks here first. What passes is
//! what a user has consented to, object by object. Who asked for the work makes no difference.

use std::collections::HashMap;

use serde_json::Value;
use service::Core;
use shared_models::{Fate, Loss};
use topology::Kind;
use topology::kind::Values;

use crate::cloud::Site;
use crate::decide::losses;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{driver, links};
use crate::ledger::Record;
use crate::store::batch::Batcher;
use crate::store::provisions::Provision;

pub struct Gate<'a> {
    core: &'a Core,
    provision: &'a Provision,
    /// The worst fate that each object may meet, by its id.
    consented: HashMap<String, Fate>,
    /// Losses that are ready together share one read of the provision's protection.
    protection_checks: Batcher<()>,
}

impl<'a> Gate<'a> {
    pub fn new(core: &'a Core, provision: &'a Provision, consented: &[Loss]) -> Self {
        let mut fates = HashMap::new();
        for Loss { resource_id, fate, .. } in consented {
            fates.entry(resource_id.clone()).and_modify(|worst| *worst = *fate.max(worst)).or_insert(*fate);
        }
        Self { core, provision, consented: fates, protection_checks: Batcher::default() }
    }

    fn has_consent(&self, id: &str, fate: Fate) -> bool {
        self.consented.get(id).is_some_and(|worst| *worst >= fate)
    }

    /// Refuses unless each of these losses has consent, and the provision is not protected at this moment.
    pub async fn admit(&self, losses: &[&Loss]) -> Result<()> {
        let unconsented = losses.iter().filter(|loss| !self.has_consent(&loss.resource_id, loss.fate));
        let unconsented: Vec<_> = unconsented.map(|loss| format!("{}: {loss}", loss.path)).collect();
        if !unconsented.is_empty() {
            return Err(Fault::refused(format!(
                "this would lose data that has no consent ({}); look at a new preview",
                unconsented.join("; ")
            )));
        }
        if losses.is_empty() { Ok(()) } else { self.check_unprotected().await }
    }

    async fn check_unprotected(&self) -> Result<()> {
        let check = |_| async {
            let query = sqlx::query_scalar("SELECT protected FROM provisions WHERE id = $1").bind(self.provision.id());
            if query.fetch_one(&self.core.db).await? {
                return Err(Fault::refused(format!("{} is protected, so it loses no data", self.provision.name)));
            }
            Ok(())
        };
        self.protection_checks.submit((), check).await
    }

    /// Asks the cloud to delete a record's object. Whatever else would go with it and has no consent is made to stay.
    pub(super) async fn delete(&self, site: &Site, record: &Record, fate: Fate) -> Result<()> {
        let driver = driver(record.kind);
        let mut loses_data = record.holds_data();
        if loses_data && !self.has_consent(&losses::id_of(record), fate) {
            return self.admit(&[&losses::of(&site.ledger, record, fate)]).await;
        }
        if let Some(cascade) = driver.cascade() {
            // Read now: a volume may have been attached since the decision was made.
            let Some(object) = site.read_together(record.kind, record.id()).await? else { return Ok(()) };
            links::check_attachments(site, record, cascade.attached(&object)).await?;
            let (consented, others): (Vec<_>, Vec<_>) =
                cascade.ids(&object).into_iter().partition(|id| self.has_consent(id, Fate::Deleted));
            loses_data |= !consented.is_empty();
            spare(site, record.kind, record.id(), &others).await?;
        }
        if loses_data {
            self.check_unprotected().await?;
        }
        driver.delete(site, &record.details.observed).await
    }
}

/// Whether the sweeper may remove an object that landed late. Nobody is there to consent, so only what never came into
/// service may go.
pub(super) fn may_sweep(kind: Kind, object: &Value, applied: &Values) -> bool {
    !driver(kind).was_put_to_use(object, applied)
}

/// Deletes an object that [`may_sweep`] has passed, and nothing along with it.
pub(super) async fn sweep(site: &Site, kind: Kind, object: &Value) -> Result<()> {
    let others = driver(kind).cascade().map(|cascade| cascade.ids(object)).unwrap_or_default();
    spare(site, kind, object.text("id"), &others).await?;
    driver(kind).delete(site, object).await
}

/// Makes the cloud leave `others` when it deletes the object with this id, or refuses if it cannot.
async fn spare(site: &Site, kind: Kind, id: &str, others: &[&str]) -> Result<()> {
    let Some(cascade) = driver(kind).cascade() else { return Ok(()) };
    for other in others {
        if !cascade.can_spare(site).await? {
            return Err(losses::cannot_spare(kind, cascade.kind(), other));
        }
        cascade.spare(site, id, other).await?;
    }
    Ok(())
}
