//! Waiting for an object to change or to go.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use topology::Kind;

use super::{Health, Scope, driver, vanished};
use crate::cloud::{SHORTEST_POLL, Site, View, poll_interval};
use crate::fault::{Fault, Result};
use crate::json::Fields;

impl Site {
    /// The object as the cloud has it after this call began, from a list that serves all who ask at about this time.
    /// Their writes wait for it, so it goes ahead of other calls.
    pub async fn read_together(&self, kind: Kind, id: &str) -> Result<Option<Value>> {
        self.read_listed(&self.urgent_view(), kind, id, SHORTEST_POLL).await
    }

    async fn read_listed(&self, view: &View<'_>, kind: Kind, id: &str, min_pause: Duration) -> Result<Option<Value>> {
        let list = driver(kind).list(view, Scope::Project);
        // A list can leave out what exists; only a read by id says that something is gone.
        match self.find_in_next_list(kind, id, min_pause, list).await? {
            Some(object) => Ok(Some(object)),
            None => driver(kind).read(&self.urgent_view(), id).await,
        }
    }

    /// Polls until `is_done` accepts the object, or until it is gone.
    pub async fn wait(
        &self,
        kind: Kind,
        id: &str,
        timeout: Duration,
        is_done: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>> {
        let (driver, since) = (driver(kind), Instant::now());
        loop {
            let object = match driver.is_slow() {
                true => self.read_listed(&self.view(), kind, id, poll_interval(since)).await?,
                false => driver.read(&self.urgent_view(), id).await?,
            };
            let Some(object) = object else { return Ok(None) };
            if is_done(&object) {
                return Ok(Some(object));
            }
            if since.elapsed() > timeout {
                let state = object.given("status").unwrap_or("there");
                let seconds = timeout.as_secs();
                return Err(Fault::refused(format!(
                    "{kind} {id} is still {state} after {seconds} s; run again to go on waiting \
                     (command line: or raise --resource-timeout)"
                )));
            }
            if !driver.is_slow() {
                self.pause(poll_interval(since)).await?;
            }
        }
    }

    /// Polls until the object is no longer busy.
    pub async fn wait_until_idle(&self, kind: Kind, id: &str, timeout: Duration) -> Result<Value> {
        let is_idle = |object: &Value| driver(kind).health(object) != Health::Busy;
        self.wait(kind, id, timeout, is_idle).await?.ok_or_else(|| vanished(kind, id))
    }
}
