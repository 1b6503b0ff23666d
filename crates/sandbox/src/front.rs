//! The HTTP side: it logs each request, rules on it, waits, and hands it to the cloud.

use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::api::{Failure, Reply, Request};
use crate::cloud::Cloud;
use crate::fault::{Call, Verdict};
use crate::guest::Guests;
use crate::request_log::{self, RequestLog};
use crate::tls;

const LOG_LENGTH: usize = 200_000;

type Interceptor = Arc<dyn Fn(&Call) -> Verdict + Send + Sync>;

pub struct Front {
    cloud: Mutex<Cloud>,
    traffic: Mutex<Traffic>,
}

pub struct Traffic {
    pub interceptor: Option<Interceptor>,
    pub log: VecDeque<Call>,
    pub count: usize,
    pub held: Vec<(Request, oneshot::Sender<Reply>)>,
    pub under_way: usize,
    random: StdRng,
    /// When the rate limit's present second began, and the requests in it.
    window: (Instant, u32),
}

impl Front {
    pub fn new(cloud: Cloud) -> Self {
        let traffic = Traffic {
            interceptor: None,
            log: VecDeque::new(),
            count: 0,
            held: Vec::new(),
            under_way: 0,
            random: StdRng::seed_from_u64(cloud.config.seed),
            window: (Instant::now(), 0),
        };
        Self { cloud: Mutex::new(cloud), traffic: Mutex::new(traffic) }
    }

    /// The cloud, with all background work done that is due by now.
    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        let mut cloud = self.cloud.lock().unwrap_or_else(PoisonError::into_inner);
        cloud.catch_up();
        cloud
    }

    /// Never take the cloud's lock while holding this one.
    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn serve(
        self: Arc<Self>,
        listener: std::net::TcpListener,
        tls: Option<tls::Identity>,
        mut guests: Option<Guests>,
        log: Option<Arc<RequestLog>>,
        stopped: oneshot::Receiver<()>,
    ) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let mut app = axum::Router::new().fallback(receive).with_state(self.clone());
        if let Some(log) = log {
            app = app.layer(axum::middleware::from_fn_with_state(log, request_log::record));
        }
        let serving = async {
            match tls {
                Some(tls) => axum::serve(tls.listen(listener), app).await,
                None => axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app).await,
            }
        };
        let hosting = async {
            let Some(guests) = &mut guests else { return pending().await };
            loop {
                let wanted = self.cloud().wanted_guests();
                if let Some(wanted) = wanted {
                    guests.converge(wanted).await;
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let outcome = tokio::select! {
            outcome = serving => outcome,
            outcome = hosting => outcome,
            _ = stopped => Ok(()),
        };
        if let Some(guests) = &mut guests {
            guests.converge(Vec::new()).await;
        }
        outcome
    }

    pub fn release_held(&self) -> usize {
        let held = std::mem::take(&mut self.traffic().held);
        let count = held.len();
        for (request, waiting) in held {
            let _ = waiting.send(self.cloud().handle(&request));
        }
        count
    }

    /// Logs the call, and decides its fate and its latency.
    fn rule(&self, mut call: Call) -> (Verdict, Duration) {
        let interceptor = {
            let mut traffic = self.traffic();
            call.sequence = traffic.count;
            traffic.count += 1;
            if traffic.log.len() == LOG_LENGTH {
                traffic.log.pop_front();
            }
            traffic.log.push_back(call.clone());
            traffic.interceptor.clone()
        };
        let verdict = interceptor.map_or(Verdict::Pass, |decide| decide(&call));
        let cloud = self.cloud();
        let (config, mut traffic) = (&cloud.config, self.traffic());
        let latency = config.latency + config.jitter.mul_f64(traffic.random.random());
        if verdict != Verdict::Pass {
            return (verdict, latency);
        }
        if traffic.window.0.elapsed() >= Duration::from_secs(1) {
            traffic.window = (Instant::now(), 0);
        }
        traffic.window.1 += 1;
        if config.rate_limit.is_some_and(|limit| traffic.window.1 > limit) {
            return (Verdict::Throttle(config.retry_after.then_some(1)), latency);
        }
        (config.faults.draw(&call, &mut traffic.random), latency)
    }

    /// Carries the request out after `wait`, in a task of its own, so that a client who leaves does not stop it.
    fn land(self: &Arc<Self>, request: Request, wait: Duration) -> oneshot::Receiver<Reply> {
        let (answer, reply) = oneshot::channel();
        if wait.is_zero() {
            let _ = answer.send(self.cloud().handle(&request));
            return reply;
        }
        self.traffic().under_way += 1;
        let front = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            let _ = answer.send(front.cloud().handle(&request));
            front.traffic().under_way -= 1;
        });
        reply
    }

    fn hold(&self, request: Request) -> oneshot::Receiver<Reply> {
        let (answer, reply) = oneshot::channel();
        self.traffic().held.push((request, answer));
        reply
    }
}

async fn receive(
    State(front): State<Arc<Front>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let body = match headers.get(header::CONTENT_TYPE) {
        _ if body.is_empty() => Ok(Value::Null),
        // Only the OpenID Connect provider takes forms, and `curl -d` calls its JSON one.
        Some(kind) if kind == "application/x-www-form-urlencoded" && uri.path().starts_with("/identity/oidc/") => {
            Ok(url::form_urlencoded::parse(&body).into_owned().collect())
        }
        _ => serde_json::from_slice(&body),
    };
    let Ok(body) = body else { return (StatusCode::BAD_REQUEST, "Malformed request body").into_response() };
    let query = uri.query().unwrap_or_default();
    let request = Request::new(method.as_str(), uri.path(), query, headers, body.clone());
    let call = Call { sequence: 0, method: method.to_string(), path: uri.path().into(), query: query.into(), body };
    let (verdict, latency) = front.rule(call);
    let injected = |status| {
        let failure = Failure::new(status, "InjectedFault", "The sandbox injected this fault.");
        respond(Ok(failure.reply(uri.path().split('/').find_map(crate::api::Service::named))))
    };
    match verdict {
        Verdict::Pass => respond(front.land(request, latency).await),
        Verdict::Delay(wait) => respond(front.land(request, latency + wait).await),
        Verdict::FailBefore(status) => injected(status),
        Verdict::Throttle(seconds) => {
            let retry_after = seconds.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
            (StatusCode::TOO_MANY_REQUESTS, retry_after, "Too many requests").into_response()
        }
        Verdict::FailAfter(status) => {
            let _ = front.land(request, latency).await;
            injected(status)
        }
        Verdict::ReplaceBody(text) => {
            let status = respond(front.land(request, latency).await).status();
            (status, [(header::CONTENT_TYPE, "application/json")], text).into_response()
        }
        Verdict::ResetAfter => {
            let _ = front.land(request, latency).await;
            // A body that fails makes the server abort the connection.
            let broken = futures::stream::iter([Err::<Bytes, _>(io::Error::other("cut"))]);
            (StatusCode::BAD_GATEWAY, Body::from_stream(broken)).into_response()
        }
        Verdict::HangBefore => pending().await,
        Verdict::HangAfter => {
            drop(front.land(request, latency));
            pending().await
        }
        Verdict::HoldAnswering(status) => {
            drop(front.hold(request));
            injected(status)
        }
        Verdict::HoldHanging => respond(front.hold(request).await),
        Verdict::Late(wait) => {
            drop(front.land(request, latency + wait));
            injected(504)
        }
    }
}

fn respond(reply: Result<Reply, oneshot::error::RecvError>) -> Response {
    let Ok(reply) = reply else { return StatusCode::SERVICE_UNAVAILABLE.into_response() };
    let mut response = match reply.body {
        Value::Null => ().into_response(),
        Value::String(text) => text.into_response(),
        json => axum::Json(json).into_response(),
    };
    *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    for (name, value) in reply.headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_bytes())) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
