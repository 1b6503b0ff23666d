//! A server on loopback that keeps the notifications which it is sent.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::eventually;

pub struct Receiver {
    pub url: String,
    pub status: Arc<AtomicU16>,
    pub received: Arc<Mutex<Vec<(HeaderMap, String)>>>,
    _server: AbortOnDropHandle<()>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/canary-path", listener.local_addr().unwrap());
        let (status, received) = (Arc::new(AtomicU16::new(204)), Arc::new(Mutex::new(Vec::new())));
        let (answer, log) = (status.clone(), received.clone());
        let receive = move |headers: HeaderMap, body: String| async move {
            let status = StatusCode::from_u16(answer.load(Ordering::SeqCst)).unwrap();
            log.lock().unwrap().push((headers, body));
            (status, [("location", "/canary-path")], "canary-reply")
        };
        let routes = axum::Router::new().route("/canary-path", axum::routing::post(receive));
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, status, received, _server: AbortOnDropHandle::new(server) }
    }

    /// Waits for the request with this number, which counts from 1.
    pub async fn request(&self, number: usize) -> (HeaderMap, String) {
        eventually("a notification arrives", async || self.received.lock().unwrap().get(number - 1).cloned()).await
    }

    pub async fn body(&self, number: usize) -> Value {
        serde_json::from_str(&self.request(number).await.1).unwrap()
    }
}
