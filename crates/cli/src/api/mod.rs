//! The client of Runnel's own REST API.

mod problem;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use backon::{ConstantBuilder, Retryable};
use client::Service::Gateway;
use client::provisioner::{CLOUDS, PROVISIONS};
use client::{Call, Client};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use shared_models::{CloudCredentials, Page, ProvisionResponse};
use uuid::Uuid;

pub use self::problem::{Refusal, Usage};
use crate::{output, session::Session};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Planning a large workflow, or previewing against a slow cloud, is one long request.
const READ_TIMEOUT: Duration = Duration::from_secs(900);
/// How long a request is repeated while the server restarts.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause between attempts to reach the server.
pub const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A server, and who asks it.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    url: String,
    token: Option<String>,
    team: Option<String>,
    /// A server that has answered once is waited for when it goes away. One that never has is probably not there.
    has_answered: Arc<AtomicBool>,
}

/// One attempt that failed, and whether the next may succeed.
struct Failure {
    error: anyhow::Error,
    may_pass: bool,
}

impl Api {
    /// A client for the session's server.
    pub fn new(session: &Session) -> Result<Self> {
        let url = url::Url::parse(&session.url)?;
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("runnel/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's certificates would take longer than most commands do.
            builder = builder.tls_certs_only([]);
        } else if let Some(pem) = &session.ca_certificate {
            let authorities = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
            ensure!(!authorities.is_empty(), "the server's certificate authority is not a PEM certificate");
            builder = builder.tls_certs_merge(authorities);
        }
        let (url, token) = (session.url.clone(), session.token.clone());
        Ok(Self { http: builder.build()?, url, token, team: None, has_answered: Arc::default() })
    }

    /// The same client, creating and listing for a team.
    pub fn for_team(self, team: Option<String>) -> Self {
        Self { team, ..self }
    }

    /// The same client with another token.
    pub fn with_token(&self, token: Option<String>) -> Self {
        Self { token, ..self.clone() }
    }

    /// The server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Reads one object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.query(path, &[]).await
    }

    /// Reads one object, with a query string.
    pub async fn query<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        self.exchange(filtered(path, query)).await
    }

    /// Reads a reply that is not JSON.
    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(self.send(self.request(Method::GET, path)).await?.text().await?)
    }

    /// Sends a POST.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.exchange(Gateway.post(path, body)).await
    }

    /// Sends a PUT.
    pub async fn put<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.exchange(Gateway.put(path, body)).await
    }

    /// Sends a PATCH.
    pub async fn patch<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.exchange(Gateway.patch(path, body)).await
    }

    /// Sends a DELETE. A reply with no body reads as `()`.
    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.exchange(Gateway.delete(path)).await
    }

    /// Reads every page of a list.
    pub async fn list<T: DeserializeOwned + Send>(&self, path: &str, filters: &[(&str, &str)]) -> Result<Vec<T>> {
        self.all(filtered(path, filters)).await
    }

    /// Reads a list as far as its first `limit` items.
    pub async fn list_first<T: DeserializeOwned + Send>(
        &self,
        path: &str,
        filters: &[(&str, &str)],
        limit: usize,
    ) -> Result<Page<T>> {
        self.first(filtered(path, filters), limit).await
    }

    /// The newest object of this name in the collection at `path`, or else the one with this id.
    pub async fn find<T: DeserializeOwned>(&self, path: &str, noun: &str, name: &str) -> Result<T> {
        if let Some(found) = self.list_first(path, &[("name", name)], 1).await?.items.into_iter().next() {
            return serde_json::from_value(found).with_context(|| format!("cannot read the {noun} `{name}`"));
        }
        if name.parse::<Uuid>().is_ok() {
            return self.get(&format!("{path}/{name}")).await;
        }
        let others: Vec<serde_json::Value> = self.list_first(path, &[], 100).await?.items;
        let hint = template::did_you_mean(name, others.iter().filter_map(|other| other["name"].as_str()));
        let place = self.team.as_ref().map(|team| format!(" in team {team}")).unwrap_or_default();
        Err(anyhow!("there is no {noun} `{name}`{place}{hint}"))
    }

    /// A provision, by its name or id.
    pub async fn provision(&self, name: &str) -> Result<ProvisionResponse> {
        self.find(PROVISIONS.path, "provision", name).await
    }

    /// A cloud, by its name or id.
    pub async fn cloud(&self, name: &str) -> Result<CloudCredentials> {
        self.find(CLOUDS.path, "cloud", name).await
    }

    /// A request with this client's token and team.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.http.request(method, format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        if let Some(team) = &self.team {
            request = request.header(service::TEAM_HEADER, team);
        }
        request
    }

    /// Every service is reached through the gateway. A POST goes under an idempotency key, so it is safe to repeat.
    async fn exchange<T: DeserializeOwned>(&self, call: Call<T>) -> Result<T> {
        let client::Request { method, path, query, body, .. } = call.request;
        let mut request = self.request(method.clone(), &path).query(&query);
        if method == Method::POST {
            request = request.header("idempotency-key", Uuid::new_v4().to_string());
        }
        if let Some(body) = body {
            request = request.json(&body);
        }
        let body = self.send(request).await?.bytes().await.context("the server's reply broke off")?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .with_context(|| format!("cannot read the reply of {}; is it a Runnel of this version?", self.url))
    }

    /// Sends a request until the server answers it, and turns a refusal into a [`Refusal`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let mut first_failure = None;
        let may_pass = |failure: &Failure| {
            if failure.may_pass && first_failure.is_none() {
                output::note(format_args!("{}; trying again", failure.error));
            }
            failure.may_pass && first_failure.get_or_insert_with(Instant::now).elapsed() < RETRY_TIMEOUT
        };
        let pauses = ConstantBuilder::new().with_delay(RETRY_PAUSE).without_max_times();
        (|| self.send_once(request.try_clone())).retry(pauses).when(may_pass).await.map_err(|failure| failure.error)
    }

    async fn send_once(&self, request: Option<RequestBuilder>) -> Result<Response, Failure> {
        let Some(request) = request else {
            let error = anyhow!("the token or the team's name has characters that HTTP cannot carry");
            return Err(Failure { error, may_pass: false });
        };
        let response = request.send().await.map_err(|error| {
            let may_pass = self.has_answered.load(Ordering::Relaxed) && !error.is_timeout();
            let cause = in_plain_words(anyhow::Error::new(error).root_cause().to_string());
            Failure { error: anyhow!("cannot reach the server at {}: {cause}", self.url), may_pass }
        })?;
        self.has_answered.store(true, Ordering::Relaxed);
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    async fn refusal(&self, response: Response) -> Failure {
        let status = response.status();
        let soon = response.headers().get("retry-after").is_some_and(|seconds| seconds == "1");
        // A load balancer in front of the gateway answers so, in its own words, for a replica that has just gone.
        let is_ours = response.headers().get("content-type").is_some_and(|kind| kind == "application/problem+json");
        let is_away = status == StatusCode::SERVICE_UNAVAILABLE || (status == StatusCode::BAD_GATEWAY && !is_ours);
        let mut problem = Refusal::from_reply(&self.url, status, &response.bytes().await.unwrap_or_default());
        if status == StatusCode::UNAUTHORIZED && self.token.is_some() {
            problem.document.detail += "; run `runnel login`";
        }
        Failure { error: problem.into(), may_pass: is_away || (status == StatusCode::TOO_MANY_REQUESTS && soon) }
    }
}

impl Client for Api {
    type Error = anyhow::Error;

    async fn call<T: DeserializeOwned + Send>(&self, call: Call<T>) -> Result<T> {
        self.exchange(call).await
    }
}

fn filtered<T>(path: &str, query: &[(&str, &str)]) -> Call<T> {
    query.iter().fold(Gateway.get(path), |call, (name, value)| call.with(name, value))
}

/// rustls names most faults of a certificate only in its debug form.
fn in_plain_words(cause: String) -> String {
    match cause.strip_prefix("invalid peer certificate: ") {
        Some(fault) if fault.contains("CaUsedAsEndEntity") => {
            "its certificate is marked as an authority's; it needs one with `basicConstraints=CA:FALSE`".into()
        }
        Some(fault) if ["UnknownIssuer", "Signature"].iter().any(|sign| fault.contains(sign)) => {
            "no known authority has signed its certificate; name one with `login --cacert` or RUNNEL_CACERT".into()
        }
        _ => cause,
    }
}
