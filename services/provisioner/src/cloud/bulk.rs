//! Joins the creates that are ready together into one of Neutron's bulk calls.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use openstack::{Api, Class};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use topology::kind::Collection;

use super::{Site, api, object_in, wrapped};
use crate::fault::{Fault, Result};
use crate::json::Fields;

/// A batch is sent once it has stopped growing for this long.
const QUIET: Duration = Duration::from_millis(15);
/// Neutron makes a batch in one transaction, which must end well within the client's timeout.
const MOST: usize = 50;
/// One of Neutron's workers makes a whole batch, so more objects than this are shared between two at least.
const FEW: usize = 10;

/// The answer is absent when the object has to be sent by itself.
type Waiting = (Value, oneshot::Sender<Option<Result<Value>>>);

#[derive(Default)]
pub(super) struct Batches(Mutex<HashMap<&'static str, Vec<Waiting>>>);

impl Batches {
    fn with<T>(&self, collection: &Collection, change: impl FnOnce(&mut Vec<Waiting>) -> T) -> T {
        change(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(collection.many).or_default())
    }

    /// Waits a moment for the batches that are forming. Each takes long, and many single calls would keep it waiting.
    async fn give_way(&self) {
        tokio::task::yield_now().await;
        if self.0.lock().unwrap_or_else(PoisonError::into_inner).values().any(|queue| !queue.is_empty()) {
            tokio::time::sleep(QUIET * 2).await;
        }
    }
}

impl Site {
    /// Creates one object, in a bulk call with others where the collection has one.
    pub async fn create(&self, collection: &Collection, path: &str, body: Value) -> Result<Value> {
        if collection.bulk {
            let (sender, answer) = oneshot::channel();
            let is_first = self.batches.with(collection, |queue| {
                queue.push((body.clone(), sender));
                queue.len() == 1
            });
            if is_first {
                self.send_batches(collection).await;
            }
            if let Ok(Some(result)) = answer.await {
                return result;
            }
        } else {
            self.batches.give_way().await;
        }
        let reply = self.client.post(api(collection.service), path, &wrapped(collection.one, body)).await?;
        object_in(reply, collection.one)
    }

    async fn send_batches(&self, collection: &Collection) {
        let mut seen = 0;
        while self.batches.with(collection, |queue| std::mem::replace(&mut seen, queue.len()) < queue.len()) {
            tokio::time::sleep(QUIET).await;
        }
        let mut queue = self.batches.with(collection, std::mem::take);
        let size = queue.len().div_ceil(2).clamp(FEW, MOST);
        let batches = std::iter::from_fn(|| {
            Some(queue.drain(..queue.len().min(size)).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
        });
        join_all(batches.filter(|batch| batch.len() > 1).map(|batch| self.send_batch(collection, batch))).await;
    }

    async fn send_batch(&self, collection: &Collection, batch: Vec<Waiting>) {
        let bodies: Vec<_> = batch.iter().map(|(body, _)| body).collect();
        let reply = self.client.urgently().post(Api::Network, collection.path, &json!({collection.many: bodies})).await;
        for (body, sender) in batch {
            let answer = match &reply {
                Ok(reply) => {
                    let made =
                        reply.items(collection.many).iter().find(|made| made["description"] == body["description"]);
                    Some(made.cloned().ok_or_else(|| Fault::new(Class::Unknown, "the bulk reply left it out")))
                }
                Err(error) if matches!(error.class, Class::Unknown | Class::Cancelled) => {
                    Some(Err(error.clone().into()))
                }
                // All or nothing: nothing was made, and single calls will show which one is at fault.
                Err(_) => None,
            };
            // The requester is gone only if the whole operation was dropped.
            let _ = sender.send(answer);
        }
    }
}
