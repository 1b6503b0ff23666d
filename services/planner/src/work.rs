//! Runs reading and planning off the async threads, and turns their refusals into problems.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use service::{Problem, Result};
use shared_models::{Diagnostic, Severity};
use tokio::sync::Semaphore;

/// More at once would only take memory. There are twice as many as cores, so that long searches leave some room.
static SLOTS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(2 * available_parallelism().map_or(1, usize::from)));

/// Computes something that may take seconds.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let slot = SLOTS.acquire().await.map_err(Problem::internal)?;
    // The work goes on if the client hangs up, so it is the work that holds the slot.
    let work = move || {
        let _slot = slot;
        work()
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// A 422 that states the first error, and carries every diagnostic.
pub fn refusal(diagnostics: Vec<Diagnostic>) -> Problem {
    let mut errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    let first = errors.next().map(|error| format!("{}:{}:{}: {}", error.file, error.line, error.column, error.message));
    let more = Some(errors.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)"));
    Problem::invalid(format!("{}{}", first.unwrap_or_default(), more.unwrap_or_default()))
        .with("diagnostics", diagnostics)
}
