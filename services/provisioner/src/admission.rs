//! Makes work on large provisions take turns, as the memory that it needs grows with their resources.

use std::time::Duration;

use service::{Core, HeldSlots, Job, NewEvent, Slots};
use shared_models::{EventStatus, OperationKind, OwnerId};

use crate::fault::{Fault, Result};
use crate::store::provisions::Provision;

/// The resources that operations have in memory at once, and as many for previews. Each takes about 40 KiB.
const RESOURCES_AT_ONCE: usize = 80_000;
/// A smaller provision never waits here, so everyday work does not queue behind large work that hangs.
const LARGE: usize = 500;
/// A wait that lasts longer is told to the user.
const SILENT_WAIT: Duration = Duration::from_secs(1);

/// Previews have slots of their own, since their client waits and an operation can take hours.
pub struct Admission {
    operations: Slots,
    previews: Slots,
}

impl Admission {
    pub fn new() -> Self {
        Self { operations: Slots::new(RESOURCES_AT_ONCE), previews: Slots::new(RESOURCES_AT_ONCE) }
    }

    /// Waits until an operation may load its provision, or is cancelled.
    pub async fn of_operation(&self, job: &Job, provision: &Provision) -> Result<Option<HeldSlots>> {
        // Forgetting loads nothing, and is the way out of a cloud on which the others hang.
        if job.operation.kind == OperationKind::Forget {
            return Ok(None);
        }
        let size = provision.size(&job.core).await?;
        let mut turn = Box::pin(take(&self.operations, job.owner(), size));
        if let Ok(slots) = tokio::time::timeout(SILENT_WAIT, &mut turn).await {
            return slots;
        }
        job.emit(NewEvent::new(EventStatus::Info, "waiting for operations on other large provisions to end"));
        job.cancel.run_until_cancelled(turn).await.ok_or_else(Fault::cancelled)?
    }

    /// Waits until a preview that declares this many resources may read a provision.
    pub async fn of_preview(
        &self,
        core: &Core,
        owner: OwnerId,
        provision: Option<&Provision>,
        declared: usize,
    ) -> Result<Option<HeldSlots>> {
        let stored = match provision {
            Some(provision) => provision.size(core).await?,
            None => 0,
        };
        take(&self.previews, owner, stored.max(declared)).await
    }
}

async fn take(slots: &Slots, owner: OwnerId, resources: usize) -> Result<Option<HeldSlots>> {
    Ok(if resources < LARGE { None } else { Some(slots.take(owner, resources).await?) })
}
