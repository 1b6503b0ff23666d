//! Waiting for the cloud. One poll serves all the resources of a kind that are waited for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use topology::Kind;

use super::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{self, Health, Scope};

type ById = HashMap<String, Value>;

const SHORTEST: Duration = Duration::from_millis(40);
const LONGEST: Duration = Duration::from_secs(2);

/// The latest list of a kind.
#[derive(Default)]
pub(super) struct Watch(Mutex<Option<Listing>>);

struct Listing {
    started: Instant,
    took: Duration,
    objects: ById,
    /// Many have changed since the list before, so the rest are about to.
    is_moving: bool,
}

impl Listing {
    fn after(before: Option<&Self>, started: Instant, objects: ById) -> Self {
        let has_changed =
            |(id, old): &(&String, &Value)| objects.get(*id).is_none_or(|new| new["status"] != old["status"]);
        let is_moving = before.is_some_and(|it| it.objects.iter().filter(has_changed).count() * 10 > it.objects.len());
        Self { started, took: started.elapsed(), objects, is_moving }
    }

    /// The pause before the next list. A cloud that is slow to list gets time to work in.
    fn pause(&self, usual: Duration) -> Duration {
        if self.is_moving { self.took.clamp(SHORTEST, LONGEST) } else { usual.max((self.took * 4).min(LONGEST)) }
    }
}

/// Polls come quickly at first, and then a tenth as often as the wait has been long.
fn interval(since: Instant) -> Duration {
    (since.elapsed() / 10).clamp(SHORTEST, LONGEST)
}

impl Site {
    /// The object as the cloud has it after this call began, from a list that serves all who ask at about this time.
    pub async fn read_together(&self, kind: Kind, id: &str) -> Result<Option<Value>> {
        self.read_listed(kind, id, SHORTEST).await
    }

    async fn poll(&self, kind: Kind, id: &str, since: Instant) -> Result<Option<Value>> {
        match kinds::driver(kind).is_slow() {
            true => self.read_listed(kind, id, interval(since)).await,
            false => kinds::driver(kind).read(&self.closing_glance(), id).await,
        }
    }

    async fn read_listed(&self, kind: Kind, id: &str, shortest_pause: Duration) -> Result<Option<Value>> {
        let (driver, asked) = (kinds::driver(kind), Instant::now());
        let watch = self.watches.get(kind, async { Ok(Arc::default()) }).await?;
        let mut latest = watch.0.lock().await;
        if latest.as_ref().is_none_or(|listing| listing.started < asked) {
            // Those who ask during this pause share the list. The wait for an earlier list counts towards it.
            let pause = latest.as_ref().map_or(shortest_pause, |listing| listing.pause(shortest_pause));
            self.pause(pause.saturating_sub(asked.elapsed()).max(SHORTEST)).await?;
            let started = Instant::now();
            let objects = driver.list(&self.glance(), Scope::Project).await?;
            let objects = objects.iter().map(|object| (object.text("id").to_owned(), object.clone())).collect();
            *latest = Some(Listing::after(latest.as_ref(), started, objects));
        }
        let listed = latest.as_ref().and_then(|listing| listing.objects.get(id).cloned());
        drop(latest);
        // A list can leave out what exists; only a read by id says that something is gone.
        match listed {
            Some(object) => Ok(Some(object)),
            None => driver.read(&self.closing_glance(), id).await,
        }
    }

    /// Polls until `is_done` accepts the object, or until it is gone.
    pub async fn wait(
        &self,
        kind: Kind,
        id: &str,
        patience: Duration,
        is_done: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>> {
        let since = Instant::now();
        loop {
            let Some(object) = self.poll(kind, id, since).await? else { return Ok(None) };
            if is_done(&object) {
                return Ok(Some(object));
            }
            if since.elapsed() > patience {
                let state = object.given("status").unwrap_or("there");
                let seconds = patience.as_secs();
                return Err(Fault::refused(format!(
                    "{kind} {id} is still {state} after {seconds} s; run again to go on waiting \
                     (command line: or raise --resource-timeout)"
                )));
            }
            if !kinds::driver(kind).is_slow() {
                self.pause(interval(since)).await?;
            }
        }
    }

    /// Polls until the object is no longer busy.
    pub async fn wait_until_idle(&self, kind: Kind, id: &str, patience: Duration) -> Result<Value> {
        let is_idle = |object: &Value| kinds::driver(kind).health(object) != Health::Busy;
        self.wait(kind, id, patience, is_idle).await?.ok_or_else(|| kinds::vanished(kind, id))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_next_poll_comes_at_once_only_while_many_are_finishing() {
        let listing = |before: Option<&Listing>, active| {
            let server = |n: u32| (n.to_string(), json!({"status": if n < active { "ACTIVE" } else { "BUILD" }}));
            Listing { took: Duration::ZERO, ..Listing::after(before, Instant::now(), (0..100).map(server).collect()) }
        };
        let building = listing(None, 0);
        let pauses = [0, 5, 30].map(|active| listing(Some(&building), active).pause(LONGEST));
        assert_eq!(pauses, [LONGEST, LONGEST, SHORTEST]);
    }
}
