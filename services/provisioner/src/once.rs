//! Work that many ask for and one does.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::fault::Result;

/// Remembers one result per key, failures too.
pub struct Once<K, V>(Mutex<HashMap<K, Arc<OnceCell<Result<V>>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Once<K, V> {
    /// The result for `key`. Only the first caller's `work` runs.
    pub async fn get(&self, key: K, work: impl Future<Output = Result<V>>) -> Result<V> {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| work).await.clone()
    }

    /// The result for `key`, if there is one yet. Otherwise the key is noted among the [`pending`](Self::pending).
    pub fn peek(&self, key: K) -> Option<Result<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().get().cloned()
    }

    /// The keys that have been asked for and have no result yet.
    pub fn pending(&self) -> Vec<K>
    where
        K: Clone,
    {
        let cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cells.iter().filter(|(_, cell)| !cell.initialized()).map(|(key, _)| key.clone()).collect()
    }

    /// Gives a key its result, as a test does in place of a cloud.
    #[cfg(test)]
    pub fn set(&self, key: K, value: V) {
        self.0.lock().unwrap().insert(key, Arc::new(OnceCell::new_with(Some(Ok(value)))));
    }
}
