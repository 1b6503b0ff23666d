//! Writes that wait at the same time share one statement, and so one commit.

use std::sync::{Mutex, PoisonError};

use tokio::sync::oneshot;

use crate::fault::{Fault, Result};

/// Keeps a statement to a few megabytes.
const MOST: usize = 500;

/// Items on their way to the database, one batch at a time. No task of its own does that: whoever is first in line does.
pub struct Batcher<T> {
    waiting: Mutex<Vec<(T, oneshot::Sender<Result<()>>)>>,
    writer: tokio::sync::Mutex<()>,
}

impl<T> Default for Batcher<T> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), writer: tokio::sync::Mutex::default() }
    }
}

impl<T> Batcher<T> {
    /// Returns once `item` has been written, by this caller's `write` or by another's.
    pub async fn submit<F: Future<Output = Result<()>>>(&self, item: T, write: impl Fn(Vec<T>) -> F) -> Result<()> {
        let (sender, mut outcome) = oneshot::channel();
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push((item, sender));
        loop {
            let _writer = tokio::select! {
                biased;
                // Without an answer, its writer was dropped halfway, and only reading the rows again can tell.
                outcome = &mut outcome => return outcome.map_err(Fault::interrupted)?,
                writer = self.writer.lock() => writer,
            };
            // Siblings that became ready together then stay together, for the cloud's bulk calls too.
            tokio::task::yield_now().await;
            let (items, senders): (Vec<_>, Vec<_>) = {
                let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
                let count = waiting.len().min(MOST);
                waiting.drain(..count).unzip()
            };
            // Boxed, since every resource's future would otherwise have room for a whole statement.
            let result = Box::pin(write(items)).await;
            senders.into_iter().for_each(|sender| drop(sender.send(result.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn each_item_is_written_once_and_hears_of_its_own_batch() {
        let (batcher, batches) = (Batcher::default(), Mutex::new(Vec::new()));
        let write = |batch: Vec<usize>| {
            let fails = batch.contains(&MOST);
            batches.lock().unwrap().push(batch);
            async move { if fails { Err(Fault::refused("no")) } else { Ok(()) } }
        };
        let outcomes = join_all((0..2 * MOST + 1).map(|item| batcher.submit(item, write))).await;
        let batches = batches.into_inner().unwrap();
        assert_eq!(batches.concat(), (0..2 * MOST + 1).collect::<Vec<_>>());
        assert!(batches.len() < 20 && batches.iter().all(|batch| batch.len() <= MOST), "{}", batches.len());
        for batch in &batches {
            assert!(batch.iter().all(|item| outcomes[*item].is_err() == batch.contains(&MOST)));
        }
    }
}
