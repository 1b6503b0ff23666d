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

type ById = HashMap<String, Value>;

pub const SHORTEST_POLL: Duration = Duration::from_millis(40);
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
        if self.is_moving { self.took.clamp(SHORTEST_POLL, LONGEST) } else { usual.max((self.took * 4).min(LONGEST)) }
    }
}

/// Polls come quickly at first, and then a tenth as often as the wait has been long.
pub fn poll_interval(since: Instant) -> Duration {
    (since.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST)
}

impl Site {
    /// The object as a list of its kind has it after this call began. One `list` serves all who ask at about this time.
    pub async fn find_in_next_list(
        &self,
        kind: Kind,
        id: &str,
        shortest_pause: Duration,
        list: impl Future<Output = Result<Arc<Vec<Value>>>>,
    ) -> Result<Option<Value>> {
        let asked = Instant::now();
        let watch = self.watches.get(kind, async { Ok(Arc::default()) }).await?;
        let mut latest = watch.0.lock().await;
        if latest.as_ref().is_none_or(|listing| listing.started < asked) {
            // Those who ask during this pause share the list. The wait for an earlier list counts towards it.
            let pause = latest.as_ref().map_or(shortest_pause, |listing| listing.pause(shortest_pause));
            self.pause(pause.saturating_sub(asked.elapsed()).max(SHORTEST_POLL)).await?;
            let started = Instant::now();
            let objects = list.await?.iter().map(|object| (object.text("id").to_owned(), object.clone())).collect();
            *latest = Some(Listing::after(latest.as_ref(), started, objects));
        }
        Ok(latest.as_ref().and_then(|listing| listing.objects.get(id).cloned()))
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
        assert_eq!(pauses, [LONGEST, LONGEST, SHORTEST_POLL]);
    }
}
