//! An HTTP proxy before the lab that stops all traffic at a chosen request, so that a test can kill Runnel just there.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Response, Uri};
use regex::Regex;
use tokio::net::TcpListener;

/// A request to stop at, as a pattern of its method, a space, and its path and query.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// The cloud never gets it.
    Before(&'static str),
    /// The cloud carries it out, and its answer is lost.
    After(&'static str),
}

#[derive(Default)]
enum Wire {
    #[default]
    Slack,
    Set(Stop),
    /// A request is being carried out, and those that follow it are held.
    Closing,
    Tripped,
}

#[derive(Clone)]
pub struct Tripwire {
    pub url: String,
    wire: Arc<Mutex<Wire>>,
    http: reqwest::Client,
}

impl Tripwire {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = http.pool_max_idle_per_host(0).build().unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), wire: Arc::default(), http };
        tokio::spawn(axum::serve(listener, Router::new().fallback(forward).with_state(proxy.clone())).into_future());
        proxy
    }

    /// Lets new requests pass, up to `stop` if there is one. Those that were held stay so.
    pub fn set(&self, stop: Option<Stop>) {
        *self.wire.lock().unwrap() = stop.map_or(Wire::Slack, Wire::Set);
    }

    pub fn is_tripped(&self) -> bool {
        matches!(*self.wire.lock().unwrap(), Wire::Tripped)
    }

    /// Whether the cloud gets this request, and whether it trips the wire.
    fn classify(&self, request: &str) -> (bool, bool) {
        let mut wire = self.wire.lock().unwrap();
        match *wire {
            Wire::Set(stop @ (Stop::Before(pattern) | Stop::After(pattern)))
                if Regex::new(pattern).unwrap().is_match(request) =>
            {
                *wire = Wire::Closing;
                (matches!(stop, Stop::After(_)), true)
            }
            Wire::Slack | Wire::Set(_) => (true, false),
            Wire::Closing | Wire::Tripped => (false, false),
        }
    }
}

async fn forward(
    State(proxy): State<Tripwire>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<reqwest::Body> {
    assert_eq!(uri.host(), Some("127.0.0.1"), "the lab is on loopback");
    let (passes, trips) = proxy.classify(&format!("{method} {}", uri.path_and_query().unwrap()));
    if passes {
        let reply = proxy.http.request(method, uri.to_string()).headers(headers).body(body).send().await.unwrap();
        if !trips {
            return reply.into();
        }
    }
    if trips {
        *proxy.wire.lock().unwrap() = Wire::Tripped;
    }
    std::future::pending().await
}
