//! One request: who sends it, what it names, and the way to the services.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use chrono::{DateTime, SecondsFormat, Utc};
use client::{Call, Client};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use service::Problem;
use shared_models::CloudId;

use crate::Backend;
use crate::definition::flag;
use crate::error::{Error, Result};

/// What the host knows of a request. It has refused any write unless `may_act` is set.
#[derive(Clone)]
pub struct Context {
    pub backend: Arc<dyn Backend>,
    /// The API's address, as far as the project's id.
    pub url: String,
    pub cloud_id: CloudId,
    pub project_id: String,
    pub user_name: String,
    /// Whether the caller may change stacks and have their secrets.
    pub may_act: bool,
    /// The caller has rights in this cloud alone, and not to the rest of what its owner has.
    pub is_confined: bool,
}

pub struct Session {
    context: Context,
    path: HashMap<String, String>,
    /// As it was sent.
    pub query: String,
}

impl std::ops::Deref for Session {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl FromRequestParts<()> for Session {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        let context = parts.extensions.get().cloned();
        let context = context.ok_or_else(|| Problem::internal("a route of Heat's is served without a context"))?;
        let service::Path(path) = service::Path::from_request_parts(parts, &()).await?;
        Ok(Self { context, path, query: parts.uri.query().unwrap_or_default().to_owned() })
    }
}

impl Client for Session {
    type Error = Problem;

    async fn call<T: DeserializeOwned + Send>(&self, call: Call<T>) -> Result<T, Problem> {
        Ok(serde_json::from_value(self.backend.send(call.request).await?)?)
    }
}

impl Session {
    /// A variable part of the path; empty if the route has none of this name.
    pub fn part(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    /// Each value of a query parameter. Clients repeat the whole query after a redirect.
    pub fn values(&self, name: &str) -> Vec<String> {
        let pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }

    pub fn value(&self, name: &str) -> Option<String> {
        self.values(name).pop().filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.value(name).map(|value| flag(name, &value.into())).transpose()
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>> {
        let wrong = |_| Error::bad_request(format!("`{name}` must be a whole number, 0 or more"));
        self.value(name).map(|value| value.parse().map_err(wrong)).transpose()
    }

    /// Whether `actual` passes the filter of this name.
    pub fn admits(&self, filter: &str, actual: &str) -> bool {
        let wanted = self.values(filter);
        wanted.is_empty() || wanted.iter().any(|wanted| wanted == actual)
    }

    /// The same for a status, which filters name by its two halves.
    pub fn admits_status(&self, [action, state]: [&str; 2], status: &str) -> bool {
        let passes = |filter, half: &str| {
            let wanted = self.values(filter);
            wanted.is_empty()
                || wanted.iter().any(|it| it.eq_ignore_ascii_case(half) || it.eq_ignore_ascii_case(status))
        };
        status.split_once('_').is_some_and(|(first, second)| passes(action, first) && passes(state, second))
    }

    pub fn require_secrets(&self) -> Result<()> {
        self.may_act.then_some(()).ok_or_else(|| Error::forbidden("This may hold secrets, and you may only look."))
    }

    /// The address of a stack.
    pub fn stack_url(&self, name: &str, id: &str) -> String {
        format!("{}/stacks/{}/{}", self.url, segment(name), segment(id))
    }
}

pub fn segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub fn link(relation: &str, href: &str) -> Value {
    json!({"href": href, "rel": relation})
}

pub fn time(moment: DateTime<Utc>) -> String {
    moment.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Works on a client's documents off the async threads, since they may be large.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::from)?
}

/// A JSON body, whatever its content type says. An empty one reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<()> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let bytes = Bytes::from_request(Request::from_parts(parts.clone(), body), &()).await;
        let bytes = bytes.map_err(|error| Problem::new(error.status(), error.body_text()))?;
        let is_empty = matches!(bytes.trim_ascii(), b"" | b"null");
        parts.headers.insert(CONTENT_TYPE, axum::http::HeaderValue::from_static("application/json"));
        let request = Request::from_parts(parts, if is_empty { "{}".into() } else { bytes.into() });
        Ok(Self(service::Json::from_request(request, &()).await?.0))
    }
}
