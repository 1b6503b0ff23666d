//! Follows an operation and its children to their end, across restarts of the server.

mod display;
mod stream;

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures::{FutureExt, future::BoxFuture};
use reqwest::Method;
use serde::de::DeserializeOwned;
use shared_models::{Operation, OperationId, OperationState};
use tokio_util::sync::CancellationToken;

use self::{display::Display, stream::Message};
use crate::api::{Api, RETRY_PAUSE, Refusal};

/// How long the server may stay away before the command gives up. The operation itself goes on.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(600);
/// The server sends something at least every 15 seconds, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(60);
const CHILD_POLL: Duration = Duration::from_secs(1);

/// An operation that ended without success.
#[derive(Debug, thiserror::Error)]
#[error("the {} of {} {}", .0.kind.noun(), .0.name, ending(.0))]
pub struct Failure(pub Operation);

fn ending(operation: &Operation) -> String {
    match operation.state {
        OperationState::Cancelled => "was cancelled".into(),
        _ => format!("failed: {}", operation.error.as_deref().unwrap_or("no reason was recorded")),
    }
}

/// Shows an operation's progress, and fails unless it succeeds.
pub async fn follow(api: &Api, operation: Operation) -> Result<Operation> {
    let operation = watch(api, operation).await?;
    if operation.state == OperationState::Succeeded { Ok(operation) } else { Err(Failure(operation).into()) }
}

/// As [`follow`], for an operation whose result is wanted.
pub async fn result<T: DeserializeOwned>(api: &Api, operation: Operation) -> Result<T> {
    let result = follow(api, operation).await?.result.unwrap_or_default();
    serde_json::from_value(result).context("cannot read the operation's result")
}

/// Shows an operation's progress, and returns it however it ends.
pub async fn watch(api: &Api, operation: Operation) -> Result<Operation> {
    let (id, follower) = (operation.object.id, Follower { api, display: Mutex::new(Display::new()) });
    let goes_on =
        format!("the {} goes on in the server (`runnel watch {id}`, `runnel cancel {id}`)", operation.kind.noun());
    tokio::select! {
        ended = follower.family(id) => ended.with_context(|| format!("lost sight of the operation; {goes_on}")),
        _ = tokio::signal::ctrl_c() => bail!("interrupted; {goes_on}"),
    }
}

struct Follower<'a> {
    api: &'a Api,
    display: Mutex<Display>,
}

impl Follower<'_> {
    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn family(&self, id: OperationId) -> BoxFuture<'_, Result<Operation>> {
        async move {
            let ended = CancellationToken::new();
            let own = self.events(id).inspect(|_| ended.cancel());
            Ok(tokio::try_join!(own, self.children(id, &ended))?.0)
        }
        .boxed()
    }

    /// Follows each child in turn. Only the last look for them is repeated if it fails: others have one after them.
    async fn children(&self, parent: OperationId, parent_ended: &CancellationToken) -> Result<()> {
        let (mut followed, parent) = (HashSet::new(), parent.to_string());
        loop {
            parent_ended.run_until_cancelled(tokio::time::sleep(CHILD_POLL)).await;
            let last_look = parent_ended.is_cancelled();
            let request = self.api.request(Method::GET, "/v1/operations").query(&[("parentId", &parent)]);
            let listed = async {
                let reply = if last_look { self.api.send(request).await.ok()? } else { request.send().await.ok()? };
                reply.json::<shared_models::Page<Operation>>().await.ok()
            };
            for child in listed.await.into_iter().flat_map(|page| page.items).rev() {
                if followed.insert(child.object.id) {
                    self.family(child.object.id).await?;
                }
            }
            if last_look {
                return Ok(());
            }
        }
    }

    async fn events(&self, id: OperationId) -> Result<Operation> {
        let (mut last_event, mut heard) = (0, Instant::now());
        loop {
            match self.listen(id, &mut last_event, &mut heard).await {
                Ok(Some(operation)) => return Ok(operation),
                Err(error)
                    if matches!(Refusal::status_of(&error), Some(..429)) || heard.elapsed() > RECONNECT_TIMEOUT =>
                {
                    return Err(error);
                }
                Ok(None) | Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// Reads one connection's worth of events, and returns the operation if it has ended.
    async fn listen(&self, id: OperationId, last_event: &mut i64, heard: &mut Instant) -> Result<Option<Operation>> {
        let request = self.api.request(Method::GET, &format!("/v1/operations/{id}/events"));
        let request = request.header("accept", "text/event-stream").header("last-event-id", last_event.to_string());
        let (mut response, mut buffer) = (self.api.send(request).await?, Vec::new());
        while let Some(chunk) = tokio::time::timeout(SILENCE, response.chunk()).await?? {
            buffer.extend_from_slice(&chunk);
            for message in stream::take_messages(&mut buffer)? {
                match message {
                    Message::End(operation) => return Ok(Some(operation)),
                    Message::Event(event) => {
                        *last_event = event.id;
                        self.display().show(&event);
                    }
                }
            }
            *heard = Instant::now();
        }
        Ok(None)
    }
}
