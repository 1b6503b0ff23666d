//! Runs reading and planning off the async threads, and turns their refusals into problems.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use service::{Problem, Result, Slots};
use shared_models::{Diagnostic, OwnerId, Severity};

/// More at once would only take memory. There are more than cores, so that long searches leave some room.
static SLOTS: LazyLock<Slots> = LazyLock::new(|| Slots::new(8.max(2 * available_parallelism().map_or(1, usize::from))));

/// Computes something for `owner` that may take seconds.
pub async fn compute<T: Send + 'static>(owner: OwnerId, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let slot = SLOTS.take(owner, 1).await?;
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
