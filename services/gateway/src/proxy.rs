//! Passes on the routes that the other services document, and no others.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use backon::{ConstantBuilder, Retryable};
use reqwest::Url;
use service::{Core, Problem, Result, ServiceName};
use utoipa::openapi::OpenApi;

/// How often to try a request, a quarter of a second apart, so that a quick restart or a lost replica goes unnoticed.
const TRIES: usize = 8;
/// How many of those tries may have waited in vain for a connection.
const SLOW_TRIES: usize = 2;

pub fn routes(behind: &[(ServiceName, OpenApi)]) -> Router<Core> {
    let paths = behind.iter().flat_map(|(service, api)| api.paths.paths.keys().map(move |path| (*service, path)));
    paths.filter(|(_, path)| path.starts_with("/v1/")).fold(Router::new(), |router, (service, path)| {
        router.route(path, any(move |State(core), request| forward(core, service, request)))
    })
}

async fn forward(core: Core, service: ServiceName, request: Request) -> Result<Response> {
    let path = request.uri().path_and_query().map_or("", |path| path.as_str());
    let url = target(&core.config.url_of(service), path).ok_or_else(|| Problem::not_found("there is no such route"))?;
    let (method, headers) = (request.method().clone(), end_to_end(request.headers()));
    let body =
        Bytes::from_request(request, &()).await.map_err(|error| Problem::new(error.status(), error.body_text()))?;
    let is_repeatable = method.is_safe() || (method == Method::POST && headers.contains_key("idempotency-key"));
    let mut tries = 0;
    let may_repeat = |error: &reqwest::Error| {
        tries += 1;
        // Without a connection nothing was sent, so any request is safe to repeat.
        (error.is_connect() || is_repeatable) && (!error.is_timeout() || tries < SLOW_TRIES)
    };
    let send = || core.http.request(method.clone(), url.clone()).headers(headers.clone()).body(body.clone()).send();
    let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(250)).with_max_times(TRIES - 1);
    let reply = send.retry(pauses).when(may_repeat).await.map_err(|error| {
        tracing::warn!("cannot reach the {service}: {:#}", anyhow::Error::from(error.without_url()));
        Problem::unavailable(format!("the {service} cannot be reached"))
    })?;
    Ok((reply.status(), end_to_end(reply.headers()), Body::from_stream(reply.bytes_stream())).into_response())
}

/// The URL to call, unless dot segments or backslashes in the path would lead out of `/v1`.
fn target(base: &str, path: &str) -> Option<Url> {
    Url::parse(&format!("{base}{path}")).ok().filter(|url| url.as_str().starts_with(&format!("{base}/v1/")))
}

/// The headers without those that concern one connection only.
fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    for name in
        [header::CONNECTION, header::EXPECT, header::HOST, header::TE, header::TRANSFER_ENCODING, header::UPGRADE]
    {
        headers.remove(name);
    }
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_path_reaches_internal_routes() {
        let base = "http://127.0.0.1:8081";
        assert!(target(base, "/v1/plans/1?name=a").is_some());
        for path in
            ["/internal/x", "/v1/../internal/x", "/v1/plans/%2e%2E/.%2e/internal/x", r"/v1/plans/..\..\internal\x"]
        {
            assert_eq!(target(base, path), None, "{path}");
        }
    }
}
