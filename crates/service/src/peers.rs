//! Calls from one service to another, under a short-lived token that names the owner and the operation.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use chrono::{TimeDelta, Utc};
use client::{Call, Client, Request, Service};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use shared_models::{OwnerId, ProblemDocument, UserId};
use tokio::time::Instant;

use crate::http::{REQUEST_ID, REQUEST_ID_HEADER};
use crate::token::Bearer;
use crate::{Caller, Core, Job, Problem, Result, ServiceName};

/// The other services, called with someone's rights. Their refusals come back as the same [`Problem`].
#[derive(Clone)]
pub struct Peers {
    core: Core,
    bearer: Bearer,
    /// How long to keep trying while a service is away.
    retry_timeout: Duration,
    idempotency_key: Option<String>,
}

/// A failure that a restart of the other service may be behind.
enum Away {
    Unavailable(Response),
    Unreachable(reqwest::Error),
}

impl Core {
    /// A client with full rights over `owner`'s objects, so check the caller's own rights first.
    /// In a job, use [`Job::peers`](crate::Job::peers).
    pub fn peers(&self, owner: OwnerId, actor: Option<UserId>) -> Peers {
        self.peers_as(Bearer::Service { owner, actor, operation: None, token_name: None })
    }

    /// Like [`Core::peers`], in the name of the caller and of their API token.
    pub fn peers_for(&self, owner: OwnerId, caller: &Caller) -> Peers {
        let token_name = caller.token_name().map(str::to_owned);
        self.peers_as(Bearer::Service { owner, actor: caller.actor(), operation: None, token_name })
    }

    /// A client with exactly the rights of `bearer`, such as a user whose password has just been checked.
    pub fn peers_as(&self, bearer: Bearer) -> Peers {
        Peers { core: self.clone(), bearer, retry_timeout: Duration::from_secs(2), idempotency_key: None }
    }
}

impl Job {
    /// A client for this owner and operation. A job has nobody waiting on a connection, so it sits out a restart of
    /// the other service.
    pub fn peers(&self) -> Peers {
        let (owner, actor) = (self.owner(), self.operation.actor_id);
        let bearer = Bearer::Service { owner, actor, operation: Some(self.id()), token_name: None };
        Peers { retry_timeout: Duration::from_secs(120), ..self.core.peers_as(bearer) }
    }
}

impl Client for Peers {
    type Error = Problem;

    async fn call<T: DeserializeOwned + Send>(&self, call: Call<T>) -> Result<T> {
        let Request { service, method, path, query, body } = call.request;
        let service = match service {
            Service::Gateway => ServiceName::Gateway,
            Service::Planner => ServiceName::Planner,
            Service::Provisioner => ServiceName::Provisioner,
            Service::Deployer => ServiceName::Deployer,
        };
        let fill = |request: RequestBuilder| match &body {
            Some(body) => request.query(&query).json(body),
            None => request.query(&query),
        };
        let response = self.send(service, method, &path, fill).await?;
        read(service, response).await
    }
}

impl Peers {
    /// Whose rights the calls have.
    pub fn bearer(&self) -> &Bearer {
        &self.bearer
    }

    /// Sends this `Idempotency-Key` with POSTs, so that a job that is run again does not repeat their effect.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    async fn send(
        &self,
        service: ServiceName,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let url = format!("{}{path}", self.core.config.url_of(service));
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
            Err(Away::Unreachable(error)) => Err(cannot_reach(service, error)),
        }
    }
}

/// A reply with no body reads as `null`, so ask for an `Option` where 204 is possible.
async fn read<T: DeserializeOwned>(service: ServiceName, response: Response) -> Result<T> {
    let status = response.status();
    let body = response.bytes().await.map_err(|error| cannot_reach(service, error))?;
    if status.is_success() {
        return Ok(serde_json::from_slice(if body.is_empty() { b"null" } else { &body })?);
    }
    Err(match serde_json::from_slice::<ProblemDocument>(&body) {
        Ok(problem) => {
            Problem { status, kind: problem.kind, detail: problem.detail, extensions: Box::new(problem.extensions) }
        }
        Err(_) => Problem::unavailable(format!("the {service} answered {status}")),
    })
}

fn cannot_reach(service: ServiceName, error: reqwest::Error) -> Problem {
    tracing::warn!("cannot reach the {service}: {:#}", anyhow::Error::from(error));
    Problem::unavailable(format!("the {service} cannot be reached"))
}
