//! Calls from one service to another, under a short-lived token that names the owner and the operation.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use chrono::{TimeDelta, Utc};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shared_models::{OperationId, OwnerId, Page, ProblemDocument, UserId};
use tokio::time::Instant;

use crate::http::{REQUEST_ID, REQUEST_ID_HEADER};
use crate::token::Bearer;
use crate::{Caller, Core, Problem, Result, ServiceName};

/// Another service, called for one owner. Its refusals come back as the same [`Problem`].
pub struct Peer {
    core: Core,
    service: ServiceName,
    bearer: Bearer,
    /// How long to keep trying while the service is away.
    retry_timeout: Duration,
    idempotency_key: Option<String>,
}

/// A failure that a restart of the other service may be behind.
enum Away {
    Unavailable(Response),
    Unreachable(reqwest::Error),
}

impl Core {
    /// A client of `service` with full rights over `owner`'s objects, so check the caller's own rights first.
    /// In a job, use [`Job::peer`](crate::Job::peer).
    pub fn peer(&self, service: ServiceName, owner: OwnerId, actor: Option<UserId>) -> Peer {
        self.peer_as(service, Bearer::Service { owner, actor, operation: None, token_name: None })
    }

    /// Like [`Core::peer`], in the name of the caller and of their API token.
    pub fn peer_for(&self, service: ServiceName, owner: OwnerId, caller: &Caller) -> Peer {
        self.peer(service, owner, caller.actor()).token_name(caller.token_name())
    }

    /// A client of `service` with exactly the rights of `bearer`, such as a user whose password has just been checked.
    pub fn peer_as(&self, service: ServiceName, bearer: Bearer) -> Peer {
        Peer { core: self.clone(), service, bearer, retry_timeout: Duration::from_secs(2), idempotency_key: None }
    }
}

impl Peer {
    /// A job has nobody waiting on a connection, so it can sit out the other service's restart.
    pub(crate) fn within(mut self, id: OperationId) -> Self {
        if let Bearer::Service { operation, .. } = &mut self.bearer {
            *operation = Some(id);
        }
        Self { retry_timeout: Duration::from_secs(120), ..self }
    }

    /// Tells the other service which API token the work was asked for with.
    pub fn token_name(mut self, name: Option<&str>) -> Self {
        if let Bearer::Service { token_name, .. } = &mut self.bearer {
            *token_name = name.map(str::to_owned);
        }
        self
    }

    /// Sends this `Idempotency-Key` with POSTs, so that a job that is run again does not repeat their effect.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// GETs a path.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_with(path, &[]).await
    }

    /// GETs a path with a query string.
    pub async fn get_with<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        self.read(self.send(Method::GET, path, |request| request.query(query)).await?).await
    }

    /// GETs every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, filter: &[(&str, &str)]) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let mut query = [filter, &[("limit", "1000")]].concat();
            query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: Page<T> = self.get_with(path, &query).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    /// POSTs JSON. A reply with no body reads as `null`, so ask for an `Option` where 204 is possible.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &(impl Serialize + Sync)) -> Result<T> {
        self.read(self.send(Method::POST, path, |request| request.json(body)).await?).await
    }

    /// PUTs JSON. The reply is read as for [`Peer::post`].
    pub async fn put<T: DeserializeOwned>(&self, path: &str, body: &(impl Serialize + Sync)) -> Result<T> {
        self.read(self.send(Method::PUT, path, |request| request.json(body)).await?).await
    }

    /// PATCHes a path with JSON.
    pub async fn patch<T: DeserializeOwned>(&self, path: &str, body: &(impl Serialize + Sync)) -> Result<T> {
        self.read(self.send(Method::PATCH, path, |request| request.json(body)).await?).await
    }

    /// DELETEs a path. The reply is read as for [`Peer::post`].
    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(self.send(Method::DELETE, path, |request| request).await?).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let url = format!("{}{path}", self.core.config.url_of(self.service));
        let token = self.core.signing_key.sign(self.bearer.clone(), Utc::now() + TimeDelta::minutes(10))?;
        // Internal routes are safe to repeat, and their replies hold secrets that need no second copy.
        let needs_key = method == Method::POST && !path.starts_with("/internal/");
        let key = needs_key.then(|| self.idempotency_key.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
        let deadline = Instant::now() + self.retry_timeout;
        let attempt = || {
            let mut request = self.core.http.request(method.clone(), &url).bearer_auth(&token);
            if let Ok(id) = REQUEST_ID.try_with(Clone::clone) {
                request = request.header(REQUEST_ID_HEADER, id);
            }
            if let Some(key) = &key {
                request = request.header("idempotency-key", key);
            }
            let sent = fill(request).timeout(Duration::from_secs(300)).send();
            async move {
                match sent.await {
                    Ok(response) if response.status() == StatusCode::SERVICE_UNAVAILABLE => {
                        Err(Away::Unavailable(response))
                    }
                    outcome => outcome.map_err(Away::Unreachable),
                }
            }
        };
        let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(500)).without_max_times();
        match attempt.retry(pauses).when(|_| Instant::now() < deadline).await {
            Ok(response) | Err(Away::Unavailable(response)) => Ok(response),
            Err(Away::Unreachable(error)) => Err(self.unreachable(error)),
        }
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unreachable(error))?;
        if status.is_success() {
            return Ok(serde_json::from_slice(if body.is_empty() { b"null" } else { &body })?);
        }
        Err(match serde_json::from_slice::<ProblemDocument>(&body) {
            Ok(problem) => {
                Problem { status, kind: problem.kind, detail: problem.detail, extensions: Box::new(problem.extensions) }
            }
            Err(_) => Problem::unavailable(format!("the {} answered {status}", self.service)),
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> Problem {
        tracing::warn!("cannot reach the {}: {:#}", self.service, anyhow::Error::from(error));
        Problem::unavailable(format!("the {} cannot be reached", self.service))
    }
}
