//! Refusals in Heat's form. Its clients show only the message.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use service::Problem;
use shared_models::{Diagnostic, ProblemType, Severity};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub(crate) status: StatusCode,
    /// The name of Heat's exception.
    kind: &'static str,
    message: String,
}

impl Error {
    pub(crate) fn new(status: StatusCode, kind: &'static str, message: impl Display) -> Self {
        Self { status, kind, message: message.to_string() }
    }

    pub(crate) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "HTTPBadRequest", message)
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "StackValidationFailed", message)
    }

    pub(crate) fn not_supported(feature: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "NotSupported", format_args!("{feature} is not supported."))
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "Forbidden", message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "EntityNotFound", message)
    }

    pub(crate) fn no_such(entity: &str, name: &str) -> Self {
        Self::not_found(format_args!("The {entity} ({name}) could not be found."))
    }

    pub(crate) fn exists(name: &str) -> Self {
        Self::new(StatusCode::CONFLICT, "StackExists", format_args!("The Stack ({name}) already exists."))
    }

    pub(crate) fn in_progress(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, "ActionInProgress", message)
    }

    /// A refusal with every error among a template's diagnostics, if there is any.
    pub(crate) fn among(diagnostics: &[Diagnostic]) -> Option<Self> {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let lines: Vec<_> = errors.map(ToString::to_string).collect();
        (!lines.is_empty()).then(|| Self::invalid(lines.join("\n")))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let diagnostics = problem.diagnostics();
        let Problem { status, kind, detail, .. } = problem;
        match (kind, status) {
            (ProblemType::Busy | ProblemType::StalePreview, _) => Self::in_progress(detail),
            (_, StatusCode::UNPROCESSABLE_ENTITY) => Self::among(&diagnostics).unwrap_or_else(|| Self::invalid(detail)),
            (_, StatusCode::BAD_REQUEST) => Self::bad_request(detail),
            (_, StatusCode::UNAUTHORIZED) => Self::new(status, "HTTPUnauthorized", detail),
            (_, StatusCode::FORBIDDEN) => Self::forbidden(detail),
            (_, StatusCode::NOT_FOUND) => Self::not_found(detail),
            (_, StatusCode::CONFLICT) => Self::new(status, "HTTPConflict", detail),
            _ => Self::new(status, "Error", detail),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { status, kind, message } = self;
        let error = json!({"type": kind, "message": message, "traceback": null});
        let body =
            json!({"code": status.as_u16(), "title": status.canonical_reason(), "explanation": "", "error": error});
        (status, Json(body)).into_response()
    }
}
