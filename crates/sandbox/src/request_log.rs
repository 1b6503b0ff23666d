//! A line in a file for each answered request.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

pub struct RequestLog {
    file: File,
    started: Instant,
}

impl RequestLog {
    pub fn create(path: &Path) -> anyhow::Result<Arc<Self>> {
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Arc::new(Self { file, started: Instant::now() }))
    }
}

pub async fn record(State(log): State<Arc<RequestLog>>, request: Request, next: Next) -> Response {
    let call = format!("{} {}", request.method(), request.uri());
    let response = next.run(request).await;
    let line = format!("{:.3} {call} {}\n", log.started.elapsed().as_secs_f64(), response.status().as_u16());
    if let Err(error) = (&log.file).write_all(line.as_bytes()) {
        tracing::warn!("cannot write the request log: {error}");
    }
    response
}
