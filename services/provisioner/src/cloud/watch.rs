//! The poll that serves all the resources of a kind that are waited for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use topology::Kind;

use super::Site;
use crate::fault::Result;
use crate::json::Fields;

pub const SHORTEST_POLL: Duration = Duration::from_millis(40);
const LONGEST: Duration = Duration::from_secs(2);

/// The latest list of a kind.
#[derive(Default)]
pub(super) struct Watch(Mutex<Option<Listing>>);

struct Listing {
    started: Instant,
    took: Duration,
    objects: Arc<Vec<Value>>,
    /// Each object's position, by its id.
    positions: HashMap<String, usize>,
    /// Many have changed since the list before, so the rest are about to.
    is_moving: bool,
}

/// Each object's id and status.
type Statuses = Vec<(String, Value)>;

impl Listing {
    fn after(before: &Statuses, started: Instant, objects: Arc<Vec<Value>>) -> Self {
        let positions = objects.iter().zip(0..).map(|(object, at)| (object.text("id").to_owned(), at)).collect();
        let mut listing = Self { started, took: started.elapsed(), objects, positions, is_moving: false };
        let has_changed = |(id, old): &&(String, Value)| listing.get(id).is_none_or(|new| new["status"] != *old);
        listing.is_moving = before.iter().filter(has_changed).count() * 10 > before.len();
        listing
    }

    fn into_statuses(self) -> Statuses {
        self.positions.into_iter().map(|(id, at)| (id, self.objects[at]["status"].clone())).collect()
    }

    fn get(&self, id: &str) -> Option<&Value> {
        self.positions.get(id).map(|at| &self.objects[*at])
    }

    /// The pause before the next list. A cloud that is slow to list gets time to work in.
    fn pause(&self, usual: Duration) -> Duration {
        if self.is_moving { self.took.clamp(SHORTEST_POLL, LONGEST) } else { usual.max((self.took * 4).min(LONGEST)) }
    }
}

/// The interval is a tenth of the time waited so far, so short waits end promptly and long ones poll rarely.
pub fn poll_interval(since: Instant) -> Duration {
    (since.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST)
}

impl Site {
    /// A list of a kind that was begun after this call was. One `list` serves all who ask at about this time.
    pub async fn next_list(
        &self,
        kind: Kind,
        shortest_pause: Duration,
        list: impl Future<Output = Result<Arc<Vec<Value>>>>,
    ) -> Result<Arc<Vec<Value>>> {
        self.read_next_listing(kind, shortest_pause, list, |listing| listing.objects.clone()).await
    }

    /// One object of the [`next_list`](Self::next_list).
    pub async fn find_in_next_list(
        &self,
        kind: Kind,
        id: &str,
        shortest_pause: Duration,
        list: impl Future<Output = Result<Arc<Vec<Value>>>>,
    ) -> Result<Option<Value>> {
        self.read_next_listing(kind, shortest_pause, list, |listing| listing.get(id).cloned()).await
    }

    async fn read_next_listing<T>(
        &self,
        kind: Kind,
        shortest_pause: Duration,
        list: impl Future<Output = Result<Arc<Vec<Value>>>>,
        read: impl FnOnce(&Listing) -> T,
    ) -> Result<T> {
        let asked = Instant::now();
        let watch = self.watches.get(kind, async { Ok(Arc::default()) }).await?;
        let mut latest = watch.0.lock().await;
        if let Some(listing) = latest.as_ref().filter(|listing| listing.started >= asked) {
            return Ok(read(listing));
        }
        // Those who ask during this pause share the list. The wait for an earlier list counts towards it.
        let pause = latest.as_ref().map_or(shortest_pause, |listing| listing.pause(shortest_pause));
        self.pause(pause.saturating_sub(asked.elapsed()).max(SHORTEST_POLL)).await?;
        // The old objects go before the new ones come, so that a large list is in memory once.
        let (before, started) = (latest.take().map(Listing::into_statuses).unwrap_or_default(), Instant::now());
        let listing = Listing::after(&before, started, list.await?);
        Ok(read(latest.insert(listing)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_next_poll_comes_at_once_only_while_many_are_finishing() {
        let listing = |before: &Statuses, active| {
            let server = |n: u32| json!({"id": n.to_string(), "status": if n < active { "ACTIVE" } else { "BUILD" }});
            Listing {
                took: Duration::ZERO,
                ..Listing::after(before, Instant::now(), Arc::new((0..100).map(server).collect()))
            }
        };
        let building = listing(&Statuses::new(), 0).into_statuses();
        let pauses = [0, 5, 30].map(|active| listing(&building, active).pause(LONGEST));
        assert_eq!(pauses, [LONGEST, LONGEST, SHORTEST_POLL]);
    }
}
