//! The HTTP that every service has in common.

mod body;
mod connections;
pub mod extract;
pub mod idempotency;
mod metrics;
pub mod openapi;
mod query;
mod tls;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Router};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, CorsLayer};
use tracing::Instrument;
use utoipa_swagger_ui::SwaggerUi;

use crate::caller::scope;
use crate::telemetry::METRICS;
use crate::{Core, Problem, Result, Service, ServiceName};

pub const REQUEST_ID_HEADER: HeaderName = HeaderName::from_static("x-request-id");

tokio::task_local! {
    /// The id of the request being served, which calls to other services pass on.
    pub static REQUEST_ID: HeaderValue;
}

/// Serves until `stop`, and then until the requests in flight are answered.
pub fn serve(
    core: &Core,
    service: Service,
    listener: TcpListener,
    stop: CancellationToken,
) -> anyhow::Result<BoxFuture<'static, ()>> {
    LazyLock::force(&METRICS);
    let certificate = core.config.tls_certificate.as_ref().filter(|_| service.name == ServiceName::Gateway);
    let app = application(core, service);
    // Small writes, such as events, must not wait for an acknowledgement. Without the option they are merely slower.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let read_timeout = core.config.read_timeout();
    Ok(match certificate.zip(core.config.tls_key.as_ref()) {
        Some((certificate, key)) => {
            connections::serve(tls::TlsListener::new(listener, certificate, key)?, app, read_timeout, stop).boxed()
        }
        None => connections::serve(listener, app, read_timeout, stop).boxed(),
    })
}

fn application(core: &Core, service: Service) -> Router {
    // Relative addresses, so that the page also works under a reverse proxy's path prefix.
    // Swagger UI's settings only borrow a name, and last as long as the process.
    let documents = service.documents.iter().map(|(path, document)| {
        let title = document["info"]["title"].as_str().unwrap_or(path).to_owned();
        utoipa_swagger_ui::Url::new(title.leak(), format!("..{path}").leak())
    });
    let swagger = SwaggerUi::new("/docs").config(utoipa_swagger_ui::Config::new(documents).validator_url("none"));
    let mut app = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", self::metrics::route(service.name))
        .with_state(core.clone())
        .merge(swagger);
    let parameters = query::Known::declared_in(&service.documents[0].1);
    for (path, document) in service.documents {
        let body = Bytes::from(document.to_string());
        app = app.route(path, get(async || ([(header::CONTENT_TYPE, "application/json")], body)));
    }
    let routes = service.routes.layer(middleware::from_fn_with_state(core.clone(), idempotency::honour));
    app = app
        .merge(routes.layer(middleware::from_fn(scope::check_writes)))
        .merge(service.plain_routes)
        .fallback(async |uri: Uri| Problem::not_found(format!("there is no route {}", uri.path())))
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route does not take {method}"))
        })
        .layer(DefaultBodyLimit::max(core.config.max_body()))
        .layer(middleware::from_fn_with_state(core.clone(), body::watch))
        .layer(middleware::from_fn_with_state(parameters, query::refuse_unknown))
        .layer(Extension(core.clone()))
        .layer(middleware::from_fn_with_state(service.name, observe));
    match core.config.cors_origins.as_slice() {
        [] => app,
        origins => app.layer(cors(origins)),
    }
}

fn cors(origins: &[HeaderValue]) -> CorsLayer {
    let any = origins.iter().any(|origin| origin == "*");
    CorsLayer::new()
        .allow_origin(if any { AllowOrigin::any() } else { AllowOrigin::list(origins.to_vec()) })
        .allow_methods(Any)
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([REQUEST_ID_HEADER, header::RETRY_AFTER])
        .max_age(Duration::from_secs(600))
}

async fn ready(State(core): State<Core>) -> Result<&'static str> {
    let answer = tokio::time::timeout(Duration::from_secs(3), sqlx::query("SELECT 1").execute(&core.db)).await;
    answer.map_err(|_| Problem::unavailable("the database does not answer"))??;
    Ok("ready\n")
}

/// Gives a request its id, logs and counts it, and turns a panic into a 500.
async fn observe(State(service): State<ServiceName>, mut request: Request, next: Next) -> Response {
    let is_tame = |id: &&HeaderValue| {
        (1..=64).contains(&id.len()) && id.as_bytes().iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let given = request.headers().get(REQUEST_ID_HEADER).filter(is_tame).cloned();
    let id = given.unwrap_or_else(|| HeaderValue::from(rand::random::<u64>()));
    request.headers_mut().insert(REQUEST_ID_HEADER, id.clone());
    // The route rather than the path, which can hold a signal's token.
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let method = request.method().clone();
    let span = tracing::info_span!("request", %service, request_id = id.to_str().unwrap_or_default());

    let started = Instant::now();
    let answer = REQUEST_ID.scope(id.clone(), next.run(request)).instrument(span.clone());
    let answer = std::panic::AssertUnwindSafe(answer).catch_unwind().await;
    let _entered = span.enter();
    let mut response = answer.unwrap_or_else(|_| Problem::internal("a request handler panicked").into_response());
    response.headers_mut().insert(REQUEST_ID_HEADER, id);
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    if !matches!(route.as_str(), "/healthz" | "/readyz" | "/metrics") {
        tracing::info!(%method, route, status, milliseconds = elapsed.as_millis() as u64, "answered");
    }
    let labels = [("service", service.to_string()), ("route", route), ("status", status.to_string())];
    ::metrics::histogram!("runnel_http_request_seconds", &labels).record(elapsed);
    response
}
