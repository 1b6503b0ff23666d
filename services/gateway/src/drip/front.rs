//! What every call goes through: HTTP Basic, staying alive without its client, and DRIP's statuses.

use axum::body::to_bytes;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{TimeDelta, Utc};
use futures::FutureExt;
use futures::future::BoxFuture;
use service::token::Bearer;
use service::{Caller, Core, Problem, Result, TEAM_HEADER};
use shared_models::ProblemDocument;
use tracing::Instrument;

use super::session::Session;
use crate::accounts::login::{self, Client};

/// DRIP's replies have no place for a warning, so each is a header.
const WARNING_HEADER: &str = "runnel-warning";
/// Proxies and clients limit the size of a reply's headers.
const MOST_WARNINGS: usize = 8;
const LONGEST_WARNING: usize = 300;

/// Lets a user who has logged in through to a route.
pub async fn admit(State(core): State<Core>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let session = match log_in(core, &mut parts).await {
        Ok(session) => session,
        Err(problem) => return as_drip(problem.into_response()).await,
    };
    parts.extensions.insert(session.clone());
    let response = Unstoppable(Some(next.run(Request::from_parts(parts, body)).in_current_span().boxed())).run().await;
    let mut response = as_drip(response).await;
    add_warnings(response.headers_mut(), session.warnings());
    response
}

async fn log_in(core: Core, parts: &mut Parts) -> Result<Session> {
    if parts.method == Method::HEAD {
        return Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "HEAD is not served, since some GETs make things"));
    }
    if is_from_another_site(&parts.headers, &core.config.cors_origins) {
        return Err(Problem::forbidden("another site's page may not call this API"));
    }
    let (username, password) = basic_credentials(&parts.headers)
        .ok_or_else(|| Problem::unauthorized("send a username and password by HTTP Basic authentication"))?;
    let client = Client::from_request_parts(parts, &core).await?;
    let (sub, generation) = login::verify(&core, &client, &username, &password)
        .await?
        .ok_or_else(|| Problem::unauthorized("the username or password is wrong, or the user is disabled"))?;

    // From here on the request stands for the user exactly as one with their own token would.
    let bearer = Bearer::User { sub, generation };
    let token = core.signing_key.sign(bearer.clone(), Utc::now() + TimeDelta::minutes(1))?;
    parts.headers.insert(header::AUTHORIZATION, format!("Bearer {token}").parse().map_err(Problem::internal)?);
    if parts.headers.contains_key(TEAM_HEADER) {
        return Err(Problem::bad_request("DRIP's API has no teams; use Runnel's own to work for one"));
    }
    let caller = Caller::from_request_parts(parts, &core).await?;
    Ok(Session::new(core, caller, bearer))
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (username, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    Some((username.to_owned(), password.to_owned()))
}

/// A browser remembers Basic credentials, and sends them with the forms and links of any site.
fn is_from_another_site(headers: &HeaderMap, allowed: &[HeaderValue]) -> bool {
    let origin = headers.get(header::ORIGIN);
    let is_foreign = match headers.get("sec-fetch-site") {
        Some(site) => site != "same-origin" && site != "none",
        // Browsers leave that header out over plain HTTP.
        None => origin.or(headers.get(header::REFERER)).is_some_and(|page| {
            let host = page.to_str().ok().and_then(|page| page.split('/').nth(2));
            host.is_none() || host != headers.get(header::HOST).and_then(|own| own.to_str().ok())
        }),
    };
    is_foreign && !origin.is_some_and(|origin| allowed.contains(origin))
}

/// A handler that goes on to its end if the client hangs up, so that a call of several steps is not left half done.
struct Unstoppable(Option<BoxFuture<'static, Response>>);

impl Unstoppable {
    async fn run(mut self) -> Response {
        let response = self.0.as_mut().expect("it has not run yet").await;
        self.0 = None;
        response
    }
}

impl Drop for Unstoppable {
    fn drop(&mut self) {
        if let Some(rest) = self.0.take().filter(|_| !std::thread::panicking()) {
            tokio::spawn(rest);
        }
    }
}

/// Turns a problem document into a line of text, under the status that DRIP's clients expect.
async fn as_drip(response: Response) -> Response {
    if response.status().is_success() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let problem = serde_json::from_slice::<ProblemDocument>(&body).ok();
    let is_quota = problem.as_ref().is_some_and(|problem| problem.extensions.contains_key("shortfalls"));
    parts.status = match parts.status {
        status if is_quota || status == StatusCode::BAD_GATEWAY => StatusCode::INTERNAL_SERVER_ERROR,
        StatusCode::UNPROCESSABLE_ENTITY => StatusCode::BAD_REQUEST,
        status => status,
    };
    if parts.status == StatusCode::UNAUTHORIZED {
        parts.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=DRIP"));
    }
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    let detail = problem.map_or_else(|| String::from_utf8_lossy(&body).into_owned(), |problem| problem.detail);
    Response::from_parts(parts, format!("{detail}\n").into())
}

fn add_warnings(headers: &mut HeaderMap, mut warnings: Vec<String>) {
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS - 1).len();
        warnings.push(format!("and {more} more"));
    }
    for warning in warnings {
        let plain = warning.chars().take(LONGEST_WARNING).map(|c| if c.is_ascii_graphic() { c } else { ' ' });
        if let Ok(value) = HeaderValue::try_from(String::from_iter(plain)) {
            headers.append(WARNING_HEADER, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_of_our_own_or_of_a_named_origin_may_call() {
        let is_refused = |given: &[(&'static str, &'static str)]| {
            let pairs = given.iter().chain(&[("host", "runnel.test")]);
            let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            is_from_another_site(&headers, &[HeaderValue::from_static("http://friend.test")])
        };
        assert!(!is_refused(&[]));
        assert!(!is_refused(&[("sec-fetch-site", "same-origin")]));
        assert!(!is_refused(&[("referer", "http://runnel.test/docs/")]));
        assert!(!is_refused(&[("sec-fetch-site", "cross-site"), ("origin", "http://friend.test")]));
        assert!(is_refused(&[("sec-fetch-site", "same-site")]));
        assert!(is_refused(&[("origin", "null")]));
        assert!(is_refused(&[("referer", "http://other.test/runnel.test")]));
    }
}
