//! Runs reading and planning off the async threads, and turns their refusals into problems.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::thread::available_parallelism;

use service::{Problem, Result};
use shared_models::{Diagnostic, OwnerId, Severity};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// More at once would only take memory. There are more than cores, so that long searches leave some room.
static SLOTS: LazyLock<Slots> = LazyLock::new(|| Slots::new(8.max(2 * available_parallelism().map_or(1, usize::from))));

/// Places to compute in, of which one owner can hold a quarter.
struct Slots {
    all: Arc<Semaphore>,
    share: usize,
    shares: Mutex<HashMap<OwnerId, Weak<Semaphore>>>,
}

impl Slots {
    fn new(count: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(count)), share: count / 4, shares: Mutex::default() }
    }

    /// An owner's backlog waits at their own share, so it is never ahead of another owner in the common queue.
    async fn take(&self, owner: OwnerId) -> Result<[OwnedSemaphorePermit; 2]> {
        let own = self.share_of(owner).acquire_owned().await.map_err(Problem::internal)?;
        Ok([own, self.all.clone().acquire_owned().await.map_err(Problem::internal)?])
    }

    fn share_of(&self, owner: OwnerId) -> Arc<Semaphore> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        shares.retain(|_, share| share.strong_count() > 0);
        let share = shares.get(&owner).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(self.share)));
        shares.insert(owner, Arc::downgrade(&share));
        share
    }
}

/// Computes something for `owner` that may take seconds.
pub async fn compute<T: Send + 'static>(owner: OwnerId, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let slot = SLOTS.take(owner).await?;
    // The work goes on if the client hangs up, so it is the work that holds the slot.
    let work = move || {
        let _slot = slot;
        // In rayon's shared pool a small search would wait for a large one to end. Threads of its own share the cores.
        rayon::ThreadPoolBuilder::new().build().map(|threads| threads.install(work))
    };
    tokio::task::spawn_blocking(work).await?.map_err(Problem::internal)
}

/// A 422 that states the first error, and carries every diagnostic.
pub fn refusal(diagnostics: Vec<Diagnostic>) -> Problem {
    let mut errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    let first = errors.next().map(|error| format!("{}:{}:{}: {}", error.file, error.line, error.column, error.message));
    let more = Some(errors.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)"));
    Problem::invalid(format!("{}{}", first.unwrap_or_default(), more.unwrap_or_default()))
        .with("diagnostics", diagnostics)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn one_owners_backlog_leaves_slots_for_others() {
        let (slots, ann, bob) = (Slots::new(8), OwnerId::generate(), OwnerId::generate());
        let mut backlog: Vec<_> = (0..20).map(|_| Box::pin(slots.take(ann))).collect();
        let mut running: Vec<_> = backlog.iter_mut().filter_map(|waiting| waiting.now_or_never()).collect();
        assert_eq!(running.len(), 2);
        assert!(slots.take(bob).now_or_never().is_some());
        running.pop();
        assert!((&mut backlog[2]).now_or_never().is_some());
    }
}
