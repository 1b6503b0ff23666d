//! The typed client, as the gateway uses it: straight to each service, and in place for the gateway's own routes.

use std::sync::LazyLock;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::header;
use chrono::{TimeDelta, Utc};
use client::{Call, Client, Request, Service};
use serde::de::DeserializeOwned;
use service::token::Bearer;
use service::{Caller, Core, Job, Peers, Problem, Result};
use shared_models::{OwnerId, ProblemDocument};
use tower::ServiceExt;

/// The gateway's public address may be out of its own reach, so it calls its routes without a connection.
static OWN_ROUTES: LazyLock<Router<Core>> = LazyLock::new(|| crate::routes().into());

/// All four services, called with someone's rights. Cheap to clone.
#[derive(Clone)]
pub struct Services {
    core: Core,
    peers: Peers,
}

impl Services {
    /// With exactly the rights of `bearer`.
    pub fn new(core: &Core, bearer: Bearer) -> Self {
        Self { core: core.clone(), peers: core.peers_as(bearer) }
    }

    /// With full rights over `owner`'s objects, so check the caller's own rights first.
    pub fn for_owner(core: &Core, owner: OwnerId, caller: Option<&Caller>) -> Self {
        let peers = caller.map_or_else(|| core.peers(owner, None), |caller| core.peers_for(owner, caller));
        Self { core: core.clone(), peers }
    }

    /// For the job's owner. What it starts is a child of the job.
    pub fn of_job(job: &Job) -> Self {
        Self { core: job.core.clone(), peers: job.peers() }
    }

    async fn call_gateway<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let token = self.core.signing_key.sign(self.peers.bearer().clone(), Utc::now() + TimeDelta::minutes(1))?;
        let request = axum::http::Request::builder()
            .uri(target(&request))
            .method(request.method)
            .header(header::AUTHORIZATION, format!("Bearer {token}"))
            .header(header::CONTENT_TYPE, "application/json")
            .extension(self.core.clone())
            .body(request.body.map_or_else(Body::empty, |body| body.to_string().into()));
        let routes: Router = OWN_ROUTES.clone().with_state(self.core.clone());
        let Ok(reply) = routes.oneshot(request.map_err(Problem::internal)?).await;
        let status = reply.status();
        let body = to_bytes(reply.into_body(), usize::MAX).await.map_err(Problem::internal)?;
        if status.is_success() {
            return Ok(serde_json::from_slice(if body.is_empty() { b"null" } else { &body })?);
        }
        let ProblemDocument { kind, detail, extensions, .. } = serde_json::from_slice(&body)?;
        Err(Problem { status, kind, detail, extensions: Box::new(extensions) })
    }
}

/// The path with its query string.
fn target(Request { path, query, .. }: &Request) -> String {
    if query.is_empty() {
        return path.clone();
    }
    format!("{path}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

impl Client for Services {
    type Error = Problem;

    async fn call<T: DeserializeOwned + Send>(&self, call: Call<T>) -> Result<T> {
        match call.request.service {
            Service::Gateway => self.call_gateway(call.request).await,
            Service::Planner | Service::Provisioner | Service::Deployer => self.peers.call(call).await,
        }
    }
}
