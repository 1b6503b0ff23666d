//! The client of one cloud, and the calls that it offers.

mod call;
mod send;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reqwest::Method;
use serde_json::Value;
use tokio::{sync::OnceCell, time::Instant};
use tokio_util::sync::CancellationToken;

use self::call::{Call, Repeat};
pub(crate) use self::send::backoff;
use crate::{
    Api, Class, CloudLogin, Error, Guard, Identity, catalog,
    guard::LoopbackOnly,
    login::{Authenticator, Session},
    pace::{Pace, Priority},
    profile::Versions,
    transport::{Reply, Transport},
};

/// The newest minor microversions that Runnel is written against.
const COMPUTE_CAP: u32 = 67;
const VOLUME_CAP: u32 = 47;

/// The headers of a request or a reply, by their names in lower case.
pub type Headers = BTreeMap<String, String>;

/// How a cloud is reached.
#[derive(Clone)]
pub struct Options {
    /// An `http`, `https`, `socks5` or `socks5h` URL. Proxies in the environment are never used.
    pub proxy: Option<String>,
    pub guard: Arc<dyn Guard>,
    /// The limit on one request and its reply.
    pub timeout: Duration,
    /// How long one call is repeated, from its first failure or refusal for its rate.
    pub retry_timeout: Duration,
}

impl Options {
    /// The usual settings, with the given guard.
    pub fn guarded_by(guard: Arc<dyn Guard>) -> Self {
        Self { proxy: None, guard, timeout: Duration::from_secs(120), retry_timeout: Duration::from_secs(600) }
    }

    /// The usual settings, for a cloud on this machine and no other.
    pub fn loopback() -> Self {
        Self::guarded_by(Arc::new(LoopbackOnly))
    }
}

struct Shared {
    transport: Transport,
    authenticator: Authenticator,
    pace: Pace,
    retry_timeout: Duration,
    compute_version: OnceCell<u32>,
    volume_version: OnceCell<u32>,
}

/// One project of one cloud. Clones share the login, the concurrency limit and the backoff.
///
/// Paths are relative to a service's versioned root, as in `servers/detail`. A reply with no body reads as null.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    cancel: CancellationToken,
    priority: Priority,
    /// The newest minor microversion that Nova is spoken to in.
    compute_cap: u32,
}

impl Client {
    /// Checks that the login is complete. Nothing is sent until the first call.
    pub fn new(login: &CloudLogin, options: Options) -> Result<Self, Error> {
        let shared = Shared {
            authenticator: Authenticator::new(login, options.retry_timeout)?,
            transport: Transport::new(login, &options)?,
            pace: Pace::new(),
            retry_timeout: options.retry_timeout,
            compute_version: OnceCell::new(),
            volume_version: OnceCell::new(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            cancel: CancellationToken::new(),
            priority: Priority::Ordinary,
            compute_cap: COMPUTE_CAP,
        })
    }

    /// A clone whose calls end with [`Class::Cancelled`] once `token` fires, unless they are already in flight.
    pub fn until(&self, token: CancellationToken) -> Self {
        Self { cancel: token, ..self.clone() }
    }

    /// A clone whose calls go ahead of others that wait for their turn. It is for calls that start long work, and
    /// quick ones that other work waits for.
    pub fn urgently(&self) -> Self {
        Self { priority: Priority::Urgent, ..self.clone() }
    }

    /// A clone that speaks to Nova in microversions up to this one, for a call that needs a newer one than the rest.
    pub fn with_compute_up_to(&self, minor: u32) -> Self {
        Self { compute_cap: minor, ..self.clone() }
    }

    /// Who we are logged in as.
    pub async fn identity(&self) -> Result<Identity, Error> {
        Ok(self.session().await?.identity.clone())
    }

    /// The token that calls are sent with, and how much longer it lasts.
    pub async fn token(&self) -> Result<(String, Duration), Error> {
        let session = self.session().await?;
        Ok((session.token.clone(), session.expires_at.saturating_duration_since(Instant::now())))
    }

    /// Whether the cloud's catalog lists the service.
    pub async fn has(&self, api: Api) -> Result<bool, Error> {
        Ok(self.session().await?.endpoints.roots.contains_key(&api))
    }

    /// The minor microversion that Nova is spoken to in.
    pub async fn compute_version(&self) -> Result<u32, Error> {
        Ok(self.microversion(Api::Compute).await?.max(1))
    }

    /// The minor microversion that Cinder is spoken to in.
    pub async fn volume_version(&self) -> Result<u32, Error> {
        self.microversion(Api::Volume).await
    }

    /// Reads one document.
    pub async fn get(&self, api: Api, path: &str) -> Result<Value, Error> {
        self.call(Method::GET, api, path, &Value::Null, Repeat::Freely).await
    }

    /// Asks with HEAD whether something exists.
    pub async fn exists(&self, api: Api, path: &str) -> Result<bool, Error> {
        match self.call(Method::HEAD, api, path, &Value::Null, Repeat::Freely).await {
            Err(error) if error.class == Class::NotFound => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Sends a POST. It is repeated only when it certainly was not executed.
    pub async fn post(&self, api: Api, path: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::POST, api, path, body, Repeat::Never).await
    }

    /// Sends an idempotent PUT, with no body if `body` is null.
    pub async fn put(&self, api: Api, path: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::PUT, api, path, body, Repeat::Freely).await
    }

    /// Sends a PUT that is an action, and so is repeated no more than a POST is.
    pub async fn put_once(&self, api: Api, path: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::PUT, api, path, body, Repeat::Never).await
    }

    /// Sends an idempotent PATCH.
    pub async fn patch(&self, api: Api, path: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::PATCH, api, path, body, Repeat::Freely).await
    }

    /// Sends a list of JSON Patch operations, as Glance takes its changes.
    pub async fn patch_by_steps(&self, api: Api, path: &str, steps: &Value) -> Result<Value, Error> {
        let headers = Headers::from([("content-type".into(), "application/openstack-images-v2.1-json-patch".into())]);
        Ok(self.call_with(Method::PATCH, api, path, steps, &headers, Repeat::Freely).await?.0)
    }

    /// The headers that a HEAD is answered with.
    pub async fn head(&self, api: Api, path: &str) -> Result<Headers, Error> {
        let (_, reply) = self.call_with(Method::HEAD, api, path, &Value::Null, &Headers::new(), Repeat::Freely).await?;
        let text = |value: &reqwest::header::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        Ok(reply.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect())
    }

    /// Makes something with a PUT of headers alone, which is not repeated. False if it was there already.
    pub async fn put_headers(&self, api: Api, path: &str, headers: &Headers) -> Result<bool, Error> {
        Ok(self.call_with(Method::PUT, api, path, &Value::Null, headers, Repeat::Never).await?.1.status == 201)
    }

    /// Changes something with an idempotent POST of headers alone.
    pub async fn post_headers(&self, api: Api, path: &str, headers: &Headers) -> Result<(), Error> {
        self.call_with(Method::POST, api, path, &Value::Null, headers, Repeat::Freely).await.map(drop)
    }

    /// What Keystone says of someone else's token, asked with that token alone and only once.
    pub async fn validate_token(&self, token: &str) -> Result<Value, Error> {
        let transport = &self.shared.transport;
        let request = transport.http.get(format!("{}/auth/tokens?nocatalog", self.root(Api::Identity).await?));
        let request = request.header("X-Auth-Token", token).header("X-Subject-Token", token);
        let reply = transport.exchange(request.header("Accept", "application/json")).await?;
        let document = serde_json::from_slice(&reply.body).ok().filter(|_| reply.status == 200);
        document.ok_or_else(|| Error::from_reply(Api::Identity, &reply))
    }

    /// The URL that a service's paths are relative to.
    pub async fn root(&self, api: Api) -> Result<String, Error> {
        Ok(self.session().await?.endpoints.root(api)?.to_owned())
    }

    /// Sends a DELETE. An object that is already gone counts as deleted.
    pub async fn delete(&self, api: Api, path: &str) -> Result<(), Error> {
        match self.call(Method::DELETE, api, path, &Value::Null, Repeat::Freely).await {
            Err(error) if error.class == Class::NotFound => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Error::cancelled()),
            outcome = work => outcome,
        }
    }

    async fn session(&self) -> Result<Arc<Session>, Error> {
        let Shared { authenticator, transport, pace, .. } = &*self.shared;
        self.unless_cancelled(Box::pin(authenticator.session(transport, pace))).await
    }

    async fn microversion(&self, api: Api) -> Result<u32, Error> {
        let Versions::Discovered { major, .. } = api.profile().versions else { return Ok(0) };
        let (cell, cap) = match api {
            Api::Compute => (&self.shared.compute_version, self.compute_cap),
            _ => (&self.shared.volume_version, VOLUME_CAP),
        };
        let discover = || async {
            let [versioned, unversioned] = catalog::discovery_urls(self.session().await?.endpoints.root(api)?);
            let headers = &Headers::new();
            let read = |url| {
                let (method, sort) = (Method::GET, format!("{api} versions"));
                self.send(Call {
                    method,
                    api,
                    url,
                    body: &Value::Null,
                    headers,
                    microversion: 0,
                    repeat: Repeat::Freely,
                    sort,
                })
            };
            let document = match read(versioned).await {
                Err(error) if matches!(error.status, Some(300..400 | 403..=405)) => read(unversioned).await,
                outcome => outcome,
            };
            let (document, _) =
                document.map_err(|error| error.before_call(&format!("cannot read the {api} versions")))?;
            Ok(catalog::highest_minor(&document, major))
        };
        self.unless_cancelled(Box::pin(cell.get_or_try_init(discover))).await.map(|highest| cap.min(*highest))
    }

    async fn call(&self, method: Method, api: Api, path: &str, body: &Value, repeat: Repeat) -> Result<Value, Error> {
        Ok(self.call_with(method, api, path, body, &Headers::new(), repeat).await?.0)
    }

    async fn call_with(
        &self,
        method: Method,
        api: Api,
        path: &str,
        body: &Value,
        headers: &Headers,
        repeat: Repeat,
    ) -> Result<(Value, Reply), Error> {
        let microversion = self.microversion(api).await?;
        let url = format!("{}/{path}", self.session().await?.endpoints.root(api)?);
        // Swift's paths start with users' own names, of which there is no end.
        let collection = path.split(['/', '?']).next().filter(|_| api != Api::ObjectStore).unwrap_or_default();
        let listing = path.contains("/detail");
        let sort = format!("{method} {api} {collection} {} {listing}", path.matches('/').count());
        Box::pin(self.send(Call { method, api, url, body, headers, microversion, repeat, sort })).await
    }
}

/// Escapes a name for use as one segment of a path.
pub fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
}
