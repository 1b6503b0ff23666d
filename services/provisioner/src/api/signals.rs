//! The URL that a guest calls to end a wait condition. The token in it is the only credential.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::Value;
use service::{Core, Path, Problem, Result};
use shared_models::SignalRequest;

use crate::kinds::wait::{accepts, handle_of};
use crate::store::records::Row;
use crate::store::signals::{self, Signal};

const LARGEST: usize = 16 << 10;
/// Thousands of small values fit in a signal, and would take sixty times its size once parsed.
const DATA_MEMORY: usize = 64 << 10;

fn read(body: &[u8]) -> Result<Signal> {
    if body.len() > LARGEST {
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a signal has at most {LARGEST} bytes")));
    }
    // `curl -d` and `cfn-signal` do not say that they send JSON, so the content type is not asked for.
    let request =
        if body.trim_ascii().is_empty() { Ok(SignalRequest::default()) } else { serde_json::from_slice(body) };
    let SignalRequest { status, reason, data, id } =
        request.map_err(|error| Problem::bad_request(format!("a signal is a JSON object: {error}")))?;
    if topology::function::size::of(&data) > DATA_MEMORY {
        let message = format!("a signal's data may take {} KiB of memory; send it as one string", DATA_MEMORY >> 10);
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let succeeded = match status.as_deref().map(str::to_uppercase).as_deref() {
        None | Some("SUCCESS") => true,
        Some("FAILURE") => false,
        Some(_) => return Err(Problem::invalid("a signal's status is SUCCESS or FAILURE")),
    };
    let id = match id {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    if id.len() > 255 {
        return Err(Problem::invalid("a signal's id has at most 255 bytes"));
    }
    Ok(Signal { id, succeeded, reason: reason.unwrap_or_else(|| "no reason given".into()), data })
}

/// Signal a wait condition
///
/// An empty body is a success.
#[utoipa::path(post, path = "/v1/signals/{token}", params(("token" = String, Path)), request_body = Option<SignalRequest>,
    security(()), responses((status = NO_CONTENT, description = "Heard")))]
pub async fn post_signal(State(core): State<Core>, Path(token): Path<String>, body: Bytes) -> Result<StatusCode> {
    let unknown = || Problem::not_found("this signal URL is unknown, or has expired");
    let handle = handle_of(&token).ok_or_else(unknown)?;
    let query = sqlx::query_as("SELECT * FROM resources WHERE resource_id = $1 AND kind = 'wait_handle'");
    let row: Row = query.bind(handle.to_string()).fetch_optional(&core.db).await?.ok_or_else(unknown)?;
    let provision = row.provision_id;
    if !accepts(&row.open(&core)?.details.generated, &token) {
        return Err(unknown());
    }
    match signals::hear(&core, provision, handle, &read(&body)?).await? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Problem::conflict("this handle has had all the signals that it takes")),
    }
}

/// Signal a wait condition, as `cfn-signal` does
#[utoipa::path(put, path = "/v1/signals/{token}", params(("token" = String, Path)), request_body = Option<SignalRequest>,
    security(()), responses((status = NO_CONTENT, description = "Heard")))]
pub async fn put_signal(core: State<Core>, token: Path<String>, body: Bytes) -> Result<StatusCode> {
    post_signal(core, token, body).await
}
