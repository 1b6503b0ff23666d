//! Axum's extractors, refusing with problem documents.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Problem, Result};

/// A JSON body, of a request or of a reply.
#[derive(Debug, Clone)]
pub struct Json<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let bytes = Bytes::from_request(Request::from_parts(parts.clone(), body), state).await;
        let bytes = bytes.map_err(|error| Problem::new(error.status(), error.body_text()))?;
        super::body::check_json(&bytes)?;
        let body = axum::Json::from_request(Request::from_parts(parts, bytes.into()), state).await;
        body.map(|body| Self(body.0)).map_err(|error| Problem::new(error.status(), unquoted(&error.body_text())))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

/// Drops the value that serde quotes when a type is wrong, since it may be a secret. The field's path stays.
fn unquoted(message: &str) -> String {
    let parts =
        message.split_once("invalid type: ").and_then(|(head, rest)| Some((head, rest.rsplit_once(", expected ")?.1)));
    parts.map_or_else(|| message.to_owned(), |(head, expected)| format!("{head}expected {expected}"))
}

/// The variable parts of the path.
#[derive(Debug, Clone)]
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|error| Problem::new(error.status(), error.body_text()))
    }
}

/// The query string.
#[derive(Debug, Clone)]
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|error| Problem::new(error.status(), error.body_text()))
    }
}

/// Checks the name of a new object: one that is safe in a command line, a header and a host name's label.
pub fn check_name(name: &str) -> Result<()> {
    let fits = name.len() <= 100
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let rule = "a name has 1 to 100 letters, digits, dots, dashes and underscores, and starts with a letter or digit";
    if fits { Ok(()) } else { Err(Problem::invalid(rule)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_secret_is_not_echoed() {
        let message = "password: invalid type: integer `123456789`, expected a string at line 1 column 9";
        assert_eq!(unquoted(message), "password: expected a string at line 1 column 9");
    }
}
