//! Accepts connections. Axum's own loop sets no time limit, so a client that sends nothing would keep one for ever.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The size of a request's line and headers.
const HEAD_BYTES: usize = 128 << 10;

/// Serves until `stop`, and then until the requests in flight are answered. A connection is closed once it has gone
/// for `read_timeout` without bringing the whole head of a request.
pub async fn serve(
    mut listener: impl Listener<Addr = SocketAddr>,
    app: Router,
    read_timeout: Duration,
    stop: CancellationToken,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(read_timeout).max_buf_size(HEAD_BYTES);
    let open = TaskTracker::new();
    while let Some((stream, client)) = stop.run_until_cancelled(listener.accept()).await {
        let app = TowerToHyperService::new(app.clone());
        let answer = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(client));
            app.call(request)
        });
        let (connection, stop) = (http.serve_connection(TokioIo::new(stream), answer), stop.clone());
        open.spawn(async move {
            let mut connection = pin!(connection);
            let ended = match stop.run_until_cancelled(connection.as_mut()).await {
                Some(ended) => ended,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = ended {
                tracing::trace!(%error, "a connection ended early");
            }
        });
    }
    drop(listener);
    open.close();
    open.wait().await;
}
