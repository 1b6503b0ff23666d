//! Shares a fixed capacity between owners.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use shared_models::OwnerId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Problem, Result};

/// A number of slots, of which one owner can hold a quarter.
pub struct Slots {
    all: Arc<Semaphore>,
    share: usize,
    shares: Mutex<HashMap<OwnerId, Weak<Semaphore>>>,
}

/// Slots that are given back when this is dropped.
pub struct HeldSlots {
    _of_owner: OwnedSemaphorePermit,
    _of_all: OwnedSemaphorePermit,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(count)), share: count / 4, shares: Mutex::default() }
    }

    /// Waits for `count` slots, or for the owner's whole share if that is less. An owner's backlog waits at their own
    /// share, so it is never ahead of another owner in the common queue.
    pub async fn take(&self, owner: OwnerId, count: usize) -> Result<HeldSlots> {
        let count = u32::try_from(count.min(self.share)).map_err(Problem::internal)?;
        Ok(HeldSlots {
            _of_owner: self.share_of(owner).acquire_many_owned(count).await.map_err(Problem::internal)?,
            _of_all: self.all.clone().acquire_many_owned(count).await.map_err(Problem::internal)?,
        })
    }

    fn share_of(&self, owner: OwnerId) -> Arc<Semaphore> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        shares.retain(|_, share| share.strong_count() > 0);
        let share = shares.get(&owner).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(self.share)));
        shares.insert(owner, Arc::downgrade(&share));
        share
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn one_owners_backlog_leaves_slots_for_others() {
        let (slots, ann, bob) = (Slots::new(8), OwnerId::generate(), OwnerId::generate());
        let mut backlog: Vec<_> = (0..20).map(|_| Box::pin(slots.take(ann, 1))).collect();
        let mut running: Vec<_> = backlog.iter_mut().filter_map(|waiting| waiting.now_or_never()).collect();
        assert_eq!(running.len(), 2);
        assert!(slots.take(bob, 1).now_or_never().is_some());
        running.pop();
        assert!((&mut backlog[2]).now_or_never().is_some());
    }

    #[test]
    fn work_that_is_larger_than_a_share_runs_alone() {
        let (slots, ann) = (Slots::new(40), OwnerId::generate());
        let whole = slots.take(ann, 1000).now_or_never();
        assert!(whole.is_some() && slots.take(ann, 1).now_or_never().is_none());
        drop(whole);
        assert!(slots.take(ann, 10).now_or_never().is_some());
    }
}
