//! Queues for the writes to objects that take one at a time.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, oneshot};

use crate::fault::Result;

/// One part of a batch. The answer is absent when it has to be sent by itself.
pub type Queued = (Value, oneshot::Sender<Option<Result<()>>>);

#[derive(Default)]
pub struct Queues {
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    batches: Mutex<HashMap<String, Vec<Queued>>>,
    approaching: Mutex<HashSet<String>>,
}

impl Queues {
    /// Waits for those who asked earlier to be done with the object that has this id.
    pub async fn turn(&self, id: &str) -> OwnedMutexGuard<()> {
        let turn = self.turns.lock().unwrap_or_else(PoisonError::into_inner).entry(id.to_owned()).or_default().clone();
        turn.lock_owned().await
    }

    pub fn with_batch<T>(&self, name: &str, change: impl FnOnce(&mut Vec<Queued>) -> T) -> T {
        change(self.batches.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_default())
    }

    /// The ids of the objects that are about to join a batch.
    pub fn with_approaching<T>(&self, change: impl FnOnce(&mut HashSet<String>) -> T) -> T {
        change(&mut self.approaching.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
