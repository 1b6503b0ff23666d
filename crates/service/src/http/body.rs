//! The limits on a request's body: its size, how slowly it may come, and the shape of its JSON.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::{Core, Problem, Result};

/// Each time that this much has come, the client gets one more second, so a large body on a slow line gets through.
const BYTES_PER_SECOND: f64 = (16 << 10) as f64;
/// How deep lists and objects nest.
const DEPTH: usize = 64;
/// A value takes some forty times its two bytes once it is parsed, so the size of a body does not bound that.
const VALUES: usize = 500_000;

/// A body that is on its way.
struct Arriving {
    chunks: BodyDataStream,
    bytes: usize,
    most_bytes: usize,
    deadline: Instant,
}

impl Arriving {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let late =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly (RUNNEL_READ_TIMEOUT_SECONDS)");
        let chunk = timeout_at(self.deadline, self.chunks.next()).await.map_err(late)?.transpose();
        let chunk = chunk.map_err(|error| Problem::bad_request(format!("the body cannot be read: {error}")))?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        self.bytes += length;
        self.deadline += Duration::from_secs_f64(length as f64 / BYTES_PER_SECOND);
        if self.bytes <= self.most_bytes {
            return Ok(chunk);
        }
        // A client that is cut off while it sends sees a broken connection, and not the reason.
        let rest = async { while let Some(Ok(_)) = self.chunks.next().await {} };
        tokio::time::timeout(Duration::from_secs(5), rest).await.unwrap_or_default();
        let detail = format!("a request's body has at most {} MiB (RUNNEL_MAX_BODY_MIB)", self.most_bytes >> 20);
        Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
    }
}

/// The middleware that ends a body which is too large or too slow, and says so whichever handler was reading it.
pub async fn watch(State(core): State<Core>, request: Request, next: Next) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let refusal = Arc::new(OnceLock::new());
    let request = request.map(|body| {
        let deadline = Instant::now() + core.config.read_timeout();
        let body = Arriving { chunks: body.into_data_stream(), bytes: 0, most_bytes: core.config.max_body(), deadline };
        let chunks = futures::stream::try_unfold((body, refusal.clone()), |(mut body, refusal)| async move {
            let chunk = body.next().await.map_err(|problem| refusal.get_or_init(|| problem).clone())?;
            Ok::<_, Problem>(chunk.map(|chunk| (chunk, (body, refusal))))
        });
        Body::from_stream(chunks.fuse())
    });
    let response = next.run(request).await;
    refusal.get().cloned().map_or(response, IntoResponse::into_response)
}

/// Measures JSON before it is parsed. Its syntax is left to the parser.
pub fn check_json(json: &[u8]) -> Result<()> {
    let (mut depth, mut values, mut is_text) = (0_usize, 1, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_text = !is_text,
            b'\\' => drop(bytes.next()),
            _ if is_text => {}
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > DEPTH {
            return Err(Problem::invalid(format!("the body's lists and objects nest more than {DEPTH} deep")));
        }
        if values > VALUES {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body holds more than {VALUES} values"),
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_outside_text_is_measured() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(check_json(nested(DEPTH).as_bytes()).is_ok());
        assert!(check_json(nested(DEPTH + 1).as_bytes()).is_err());
        let text = format!("\\\"{}{}", nested(1000), ",".repeat(VALUES));
        assert!(check_json(serde_json::json!([text, "\\"]).to_string().as_bytes()).is_ok());
        assert!(check_json(format!(r#"["\\"{}]"#, ",0".repeat(VALUES)).as_bytes()).is_err());
    }
}
