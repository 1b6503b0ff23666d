//! An operation's events, as pages or as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::{FromRequestParts, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, OPERATIONS, Path, Problem, Query, Result, Watch};
use shared_models::{Event, Operation, OperationId, OwnerId, Page};
use utoipa::IntoParams;

use super::feed::{Feed, Feeds};

/// How long a reader's standing is trusted with no word of a change. Nothing announces that a token has expired.
const STANDING_LASTS: Duration = Duration::from_secs(60);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Position {
    /// Only events after the one with this id. A stream also takes it from the `Last-Event-ID` header.
    cursor: Option<i64>,
    /// The size of a page; 100 unless given.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u16>,
}

/// Lists or streams an operation's events, oldest first.
///
/// With `Accept: text/event-stream` each event is a message. The stream closes after a message named `end`, which
/// holds the finished operation; if it closes without one, connect again with `Last-Event-ID`.
#[utoipa::path(get, path = "/v1/operations/{id}/events", params(("id" = OperationId, Path), Position),
    responses((status = 200, description = "The events.",
        content((Page<Event> = "application/json"), (String = "text/event-stream")))))]
pub async fn list_events(
    State(core): State<Core>,
    Extension(feeds): Extension<Feeds>,
    caller: Caller,
    Path(id): Path<OperationId>,
    Query(position): Query<Position>,
    request: Parts,
) -> Result<Response> {
    let operation: Operation = OPERATIONS.get(&core.db, &caller, id, Access::Read).await?;
    let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
    let resumed = header("last-event-id").map(str::parse).transpose();
    let resumed = resumed.map_err(|_| Problem::bad_request("Last-Event-ID must be an event's id"))?;
    let after = resumed.or(position.cursor).unwrap_or(0);
    if !header(header::ACCEPT.as_str()).is_some_and(|accept| accept.contains("text/event-stream")) {
        let size = ListQuery { limit: position.limit, ..ListQuery::default() }.page_size()?;
        return Ok(Json(page(&core, id, after, size).await?).into_response());
    }

    let stopping = core.stopping.clone().cancelled_owned();
    let standing = core.watch(caller.actor().map_or(caller.owner().0, |user| user.0));
    let (feed, checked) = (feeds.subscribe(&core, id), Instant::now());
    let follower = Follower { core, feeds, feed, id, owner: operation.object.owner, after, request, standing, checked };
    let batches = stream::unfold(Some(follower), |follower| async {
        let mut follower = follower?;
        // The status has been sent, so all that an error can do is close the stream.
        let (messages, ended) = follower.next_batch().await.ok()?;
        Some((stream::iter(messages).map(Ok::<_, Infallible>), (!ended).then_some(follower)))
    });
    let messages = Sse::new(batches.flatten().take_until(stopping)).keep_alive(KeepAlive::new());
    // The header tells nginx not to hold events back.
    Ok(([("x-accel-buffering", "no")], messages).into_response())
}

pub(super) async fn page(core: &Core, id: OperationId, after: i64, size: u16) -> Result<Page<Event>> {
    let query = sqlx::query_as("SELECT * FROM events WHERE operation_id = $1 AND id > $2 ORDER BY id LIMIT $3");
    let mut items: Vec<Event> = query.bind(id).bind(after).bind(i64::from(size) + 1).fetch_all(&core.db).await?;
    let has_more = items.len() > size.into();
    items.truncate(size.into());
    Ok(Page { next: items.last().filter(|_| has_more).map(|event| event.id.to_string()), items })
}

/// One reader's place in an operation's events. While it keeps up with the feed, it makes no query of its own.
/// Its queries are tasks: a stream whose client has stopped reading is not polled, and would keep its turn for ever.
struct Follower {
    core: Core,
    feeds: Feeds,
    feed: Feed,
    id: OperationId,
    owner: OwnerId,
    after: i64,
    request: Parts,
    /// Notified when the reader is disabled, leaves a team or revokes a token.
    standing: Watch,
    checked: Instant,
}

impl Follower {
    /// Waits for something to send, and says whether it is the last.
    async fn next_batch(&mut self) -> Result<(Vec<sse::Event>, bool)> {
        loop {
            let latest = self.feed.borrow_and_update().clone();
            let batch = match latest {
                Some(latest) if latest.after > self.after => {
                    let (feeds, core, id, after) = (self.feeds.clone(), self.core.clone(), self.id, self.after);
                    Some(Arc::new(tokio::spawn(async move { feeds.read(&core, id, Some(after)).await }).await??))
                }
                latest => latest,
            };
            if let Some(batch) = batch {
                let messages = batch.messages_after(self.after);
                self.after = self.after.max(batch.last());
                if !messages.is_empty() {
                    return Ok((messages, batch.is_last()));
                }
            }
            self.wait().await?;
        }
    }

    /// Waits for the feed to move. A stream must not outlive its reader's standing.
    async fn wait(&mut self) -> Result<()> {
        if let Some(left) = STANDING_LASTS.checked_sub(self.checked.elapsed()) {
            tokio::select! {
                biased;
                () = self.standing.changed(left) => {}
                moved = self.feed.changed() => return moved.map_err(|_| OPERATIONS.not_found(self.id)),
            }
        }
        let (feeds, mut request) = (self.feeds.clone(), self.request.clone());
        self.checked = Instant::now();
        let caller = tokio::spawn(async move {
            let _turn = feeds.turn().await;
            Caller::from_request_parts(&mut request, &()).await
        });
        caller.await??.require(self.owner, Access::Read)
    }
}
