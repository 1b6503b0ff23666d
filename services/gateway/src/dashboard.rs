//! Serves the dashboard: static files that are built into the binary, and use only the public API.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use service::{Path, Problem, Result};

#[derive(rust_embed::Embed)]
#[folder = "dashboard"]
struct Files;

/// Nothing inline and nothing from elsewhere. Trusted Types with no policy also leave no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

pub fn routes() -> Router {
    Router::new()
        .route("/", get(async |request: HeaderMap| serve("index.html", &request)))
        .route("/assets/{*path}", get(async |Path(path): Path<String>, request: HeaderMap| serve(&path, &request)))
}

/// A browser asks each time whether its copy is still good, so that it never mixes the files of two releases.
fn serve(path: &str, request: &HeaderMap) -> Result<Response> {
    let file = Files::get(path).ok_or_else(|| Problem::not_found("the dashboard has no such file"))?;
    let tag = format!("\"{}\"", hex::encode(file.metadata.sha256_hash()));
    let headers = [
        (header::CONTENT_TYPE, media_type(path)),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, tag.as_str()),
    ];
    let held = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    Ok(match held.is_some_and(|tags| tags.contains(&tag)) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, file.data).into_response(),
    })
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
