//! An operation's events, as pages or as a stream.

use std::time::{Duration, Instant};

use axum::extract::{FromRequestParts, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, OPERATIONS, Path, Problem, Query, Result, Watch};
use shared_models::{Event, Operation, OperationId, Page};
use utoipa::IntoParams;

const BATCH: u16 = 500;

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
    caller: Caller,
    Path(id): Path<OperationId>,
    Query(position): Query<Position>,
    request: Parts,
) -> Result<Response> {
    OPERATIONS.get::<Operation>(&core.db, &caller, id, Access::Read).await?;
    let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
    let resumed = header("last-event-id").map(str::parse).transpose();
    let resumed = resumed.map_err(|_| Problem::bad_request("Last-Event-ID must be an event's id"))?;
    let after = resumed.or(position.cursor).unwrap_or(0);
    if !header(header::ACCEPT.as_str()).is_some_and(|accept| accept.contains("text/event-stream")) {
        let size = ListQuery { limit: position.limit, ..ListQuery::default() }.page_size()?;
        return Ok(Json(page(&core, id, after, size).await?).into_response());
    }

    let stopping = core.stopping.clone().cancelled_owned();
    let follower = Follower { watch: core.watch(id), core, id, after, request, caller, checked: Instant::now() };
    let batches = stream::unfold(Some(follower), |follower| async {
        let mut follower = follower?;
        // The status has been sent, so all that an error can do is close the stream.
        let (messages, ended) = follower.next_batch().await.ok()?;
        Some((stream::iter(messages), (!ended).then_some(follower)))
    });
    let messages = Sse::new(batches.flatten().take_until(stopping)).keep_alive(KeepAlive::new());
    // The header tells nginx not to hold events back.
    Ok(([("x-accel-buffering", "no")], messages).into_response())
}

async fn page(core: &Core, id: OperationId, after: i64, size: u16) -> Result<Page<Event>> {
    let query = sqlx::query_as("SELECT * FROM events WHERE operation_id = $1 AND id > $2 ORDER BY id LIMIT $3");
    let mut items: Vec<Event> = query.bind(id).bind(after).bind(i64::from(size) + 1).fetch_all(&core.db).await?;
    let has_more = items.len() > size.into();
    items.truncate(size.into());
    Ok(Page { next: items.last().filter(|_| has_more).map(|event| event.id.to_string()), items })
}

struct Follower {
    core: Core,
    id: OperationId,
    after: i64,
    watch: Watch,
    request: Parts,
    caller: Caller,
    checked: Instant,
}

impl Follower {
    /// Waits for something to send, and says whether it is the last.
    async fn next_batch(&mut self) -> Result<(Vec<Result<sse::Event, axum::Error>>, bool)> {
        loop {
            // A stream must not outlive its reader's standing.
            if self.checked.elapsed() > Duration::from_secs(1) {
                self.caller = Caller::from_request_parts(&mut self.request, &()).await?;
                self.checked = Instant::now();
            }
            // Read before the events: once it has finished, all of them are there.
            let operation: Operation = OPERATIONS.get(&self.core.db, &self.caller, self.id, Access::Read).await?;
            let events = page(&self.core, self.id, self.after, BATCH).await?;
            let ended = operation.state.is_finished() && events.next.is_none();
            self.after = events.items.last().map_or(self.after, |event| event.id);
            let message = |event: &Event| sse::Event::default().id(event.id.to_string()).json_data(event);
            let end = ended.then(|| sse::Event::default().event("end").json_data(&operation));
            let messages: Vec<_> = events.items.iter().map(message).chain(end).collect();
            if !messages.is_empty() {
                return Ok((messages, ended));
            }
            self.watch.changed(Duration::from_secs(5)).await;
        }
    }
}
