//! The one error of a request, sent as an RFC 9457 problem document.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shared_models::{Diagnostic, ProblemDocument, ProblemType};

use crate::database;

/// The result of a request handler.
pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request failed. `detail` goes to the caller, so it must hold no secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub status: StatusCode,
    pub kind: ProblemType,
    pub detail: String,
    pub extensions: Box<Map<String, Value>>,
}

impl Problem {
    /// A problem with any status.
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, kind: ProblemType::General, detail: detail.to_string(), extensions: Box::default() }
    }

    /// 400: the request cannot be read.
    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    /// 401: the caller is unknown.
    pub fn unauthorized(detail: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    /// 403: the caller may see the object, but may not do this.
    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    /// 404: there is no such object, as far as the caller may know.
    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// 409: the request does not fit the present state.
    pub fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    /// 422: the request can be read, but what it says is wrong.
    pub fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    /// 429: a limit is reached.
    pub fn too_many(detail: impl Display, retry_after_seconds: u64) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, detail).with("retryAfterSeconds", retry_after_seconds)
    }

    /// 503: a part of Runnel is out of reach. A job that fails with this is run again.
    pub fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// 500: our own fault. The cause is logged and not sent.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!("{cause:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal error; the server's log has the cause")
    }

    /// Names the kind of refusal, for programs to tell it from others with the same status.
    pub fn of_type(self, kind: ProblemType) -> Self {
        Self { kind, ..self }
    }

    /// Adds a member for programs to read, such as `diagnostics`.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.extensions.insert(name.to_owned(), serde_json::json!(value));
        self
    }

    /// The mistakes in a template that it lists, if any.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.extensions.get("diagnostics").and_then(|all| Vec::deserialize(all).ok()).unwrap_or_default()
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        if database::is_transient(&error) {
            tracing::warn!(%error, "the database did not serve a request");
            return Self::unavailable("the database is unavailable; try again");
        }
        match error.as_database_error().and_then(|error| error.code()).as_deref() {
            Some("23505") => Self::conflict("that exists already"),
            Some("23503") => Self::conflict("it is in use, or something that it needs has just been deleted"),
            Some("22021" | "22P05") => Self::invalid("text must not contain a NUL character"),
            Some("22003" | "22008" | "22015") => Self::invalid("a number or a time is too large to be stored"),
            Some("54000") => Self::invalid("a text is too long to be stored"),
            _ => Self::internal(error),
        }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast::<Self>()
            .or_else(|error| error.downcast::<sqlx::Error>().map(Self::from))
            .unwrap_or_else(Self::internal)
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        // The error's own text quotes the value, which may be a secret.
        Self::internal(format_args!("a stored document does not fit its type ({:?})", error.classify()))
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let retry_after = self.extensions.get("retryAfterSeconds").and_then(Value::as_u64);
        let document = ProblemDocument {
            kind: self.kind,
            title: self.status.canonical_reason().unwrap_or("Error").to_owned(),
            status: self.status.as_u16(),
            detail: self.detail,
            extensions: *self.extensions,
        };
        let mut response = (self.status, axum::Json(document)).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(seconds) = retry_after {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
