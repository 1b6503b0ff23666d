//! The calls, and the rules for repeating them.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use reqwest::Method;
use serde_json::Value;
use tokio::{sync::OnceCell, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    Api, Class, CloudLogin, Error, Guard, Identity, catalog,
    guard::LoopbackOnly,
    login::{Authenticator, Session},
    pace::{Pace, Priority},
    profile::{NotFound, Versions},
    transport::{Reply, Transport},
};

/// The newest minor microversions that Runnel is written against.
const COMPUTE_CAP: u32 = 67;
const VOLUME_CAP: u32 = 47;
const ATTEMPTS: usize = 7;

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

/// Whether a call may be sent again when nobody knows if it was executed.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Freely,
    Never,
}

struct Call<'a> {
    method: Method,
    api: Api,
    url: String,
    body: &'a Value,
    headers: &'a Headers,
    microversion: u32,
    repeat: Repeat,
    /// Calls of one sort are expected to take about as long as each other.
    sort: String,
}

/// Why one sending of a call did not succeed.
#[derive(Debug)]
enum Failure {
    Throttled(Error),
    TokenRejected(Error),
    Failed(Error),
    /// It was not sent, for a reason that has had its retries already.
    Stopped(Error),
}

impl Failure {
    fn into_error(self) -> Error {
        let (Self::Throttled(error) | Self::TokenRejected(error) | Self::Failed(error) | Self::Stopped(error)) = self;
        error
    }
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

    async fn send(&self, call: Call<'_>) -> Result<(Value, Reply), Error> {
        let (first_failure, mut maybe_executed) = (OnceLock::new(), false);
        let has_time = || first_failure.get_or_init(Instant::now).elapsed() < self.shared.retry_timeout;
        let cancel = self.cancel.clone();
        let outcome = (|| self.send_until_accepted(&call, &has_time))
            .retry(backoff(ATTEMPTS))
            .sleep(move |delay| sleep_unless_cancelled(cancel.clone(), delay))
            .when(|failure: &Failure| {
                let Failure::Failed(error) = failure else { return false };
                maybe_executed |= error.class == Class::Unknown;
                call.may_follow(error) && has_time()
            })
            .notify(|failure: &Failure, _| {
                tracing::debug!(method = %call.method, url = call.url, ?failure, "repeating a call to the cloud");
            })
            .await;
        match outcome.map_err(Failure::into_error) {
            Err(error) if maybe_executed && error.class == Class::Unreachable => {
                Err(Error { class: Class::Unknown, ..error })
            }
            outcome => outcome,
        }
    }

    /// Sends a call again while the cloud turns it away unexecuted. The pace and the login do the waiting.
    async fn send_until_accepted(
        &self,
        call: &Call<'_>,
        has_time: &(dyn Fn() -> bool + Sync),
    ) -> Result<(Value, Reply), Failure> {
        let mut logged_in_again = false;
        loop {
            match self.send_once(call).await {
                Err(Failure::Throttled(_)) if has_time() => {}
                Err(Failure::TokenRejected(_)) if !logged_in_again => logged_in_again = true,
                outcome => return outcome,
            }
        }
    }

    async fn send_once(&self, call: &Call<'_>) -> Result<(Value, Reply), Failure> {
        let Shared { transport, pace, authenticator, retry_timeout, .. } = &*self.shared;
        let turn = self.unless_cancelled(pace.turn(self.priority, *retry_timeout)).await.map_err(Failure::Stopped)?;
        // The token is taken after the wait for a turn, which it might not have outlasted.
        let session = self.session().await.map_err(Failure::Stopped)?;
        let began = Instant::now();
        let reply = transport.exchange(call.request(transport, &session.token)).await.map_err(Failure::Failed)?;
        let error = || Error::from_reply(call.api, &reply);
        match reply.status {
            status if call.is_answered_by(status) => {
                turn.succeeded(&call.sort, began.elapsed());
                match serde_json::from_slice(&reply.body) {
                    Ok(document) => Ok((document, reply)),
                    Err(_) if call.is_acknowledged_by(&reply) => Ok((Value::Null, reply)),
                    Err(cause) => {
                        let message = format!("the reply of the {} service is not JSON: {cause}", call.api);
                        Err(Failure::Failed(Error { class: Class::Unknown, message, ..error() }))
                    }
                }
            }
            _ if reply.is_throttled() => {
                turn.throttled(reply.retry_after);
                Err(Failure::Throttled(Error { class: Class::Unreachable, ..error() }))
            }
            401 => {
                authenticator.forget(&session).await;
                Err(Failure::TokenRejected(error()))
            }
            // The reply to a HEAD has no body to tell by.
            404 if call.method == Method::HEAD && matches!(call.api.profile().not_found, NotFound::Body) => {
                Err(Failure::Failed(Error { class: Class::NotFound, ..error() }))
            }
            status => {
                if status == 503 && reply.retry_after.is_some() {
                    pace.pause(reply.retry_after);
                }
                Err(Failure::Failed(error()))
            }
        }
    }
}

impl Call<'_> {
    /// Whether it is harmless to send the call again after this error.
    fn may_follow(&self, error: &Error) -> bool {
        error.class == Class::Unreachable || (error.class == Class::Unknown && self.repeat == Repeat::Freely)
    }

    /// A service's root lists its versions as 300 Multiple Choices. Anywhere else, that means a wrong URL.
    fn is_answered_by(&self, status: u16) -> bool {
        (200..300).contains(&status) || (status == 300 && self.url.ends_with('/'))
    }

    /// Whether a reply that is not JSON still answers the call. Swift lists nothing with a 204.
    fn is_acknowledged_by(&self, reply: &Reply) -> bool {
        match self.method {
            Method::GET => self.api == Api::ObjectStore && reply.status == 204,
            _ => is_bare(reply.status, &reply.body),
        }
    }

    fn request(&self, transport: &Transport, token: &str) -> reqwest::RequestBuilder {
        let request = transport.http.request(self.method.clone(), &self.url);
        let request = request.header("X-Auth-Token", token).header("Accept", "application/json");
        let request = match (self.api.profile().versions, self.microversion) {
            (Versions::Fixed(header, version), _) => request.header(header, version),
            (Versions::None, _) | (_, 0) => request,
            (Versions::Discovered { name, major, legacy }, minor) => {
                let request = request.header("OpenStack-API-Version", format!("{name} {major}.{minor}"));
                legacy.into_iter().fold(request, |request, header| request.header(header, format!("{major}.{minor}")))
            }
        };
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value.as_bytes()));
        // A connection stays with one of Neutron's workers, and a write keeps that busy for seconds. A new one goes to a
        // worker that is free.
        let is_slow = self.api == Api::Network && !self.method.is_safe();
        let request = if is_slow { request.header("Connection", "close") } else { request };
        match self.body {
            // Swift refuses a write that does not state its length.
            Value::Null if matches!(self.method, Method::PUT | Method::POST) => request.header("Content-Length", "0"),
            Value::Null => request,
            body => request.json(body),
        }
    }
}

/// Whether a reply is a mere acknowledgement. Some services fill a 202 with a line of prose.
fn is_bare(status: u16, body: &[u8]) -> bool {
    body.trim_ascii().is_empty() || (status == 202 && !body.starts_with(b"{"))
}

/// The waits between so many attempts. They are spread, so that calls which failed together do not return so.
pub(crate) fn backoff(attempts: usize) -> ExponentialBuilder {
    let first = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
    first.with_max_delay(Duration::from_millis(3200)).with_max_times(attempts - 1).with_jitter()
}

async fn sleep_unless_cancelled(cancel: CancellationToken, delay: Duration) {
    cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
}

/// Escapes a name for use as one segment of a path.
pub fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_to_neutron_gives_up_its_connection() {
        let transport = Transport::new(&CloudLogin::default(), &Options::loopback()).unwrap();
        let closes = |(api, method)| {
            let (url, body, sort) = ("http://127.0.0.1/".to_owned(), &Value::Null, String::new());
            let call =
                Call { method, api, url, body, headers: &Headers::new(), microversion: 0, repeat: Repeat::Never, sort };
            call.request(&transport, "token")
                .build()
                .unwrap()
                .headers()
                .get("Connection")
                .is_some_and(|it| it == "close")
        };
        let writes = [Method::POST, Method::PUT, Method::DELETE];
        assert!(writes.clone().map(|method| (Api::Network, method)).into_iter().all(closes));
        assert!(!writes.map(|method| (Api::Compute, method)).into_iter().any(closes));
        assert!(!closes((Api::Network, Method::GET)));
    }
}
