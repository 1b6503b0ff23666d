//! `Idempotency-Key` on POSTs.
//!
//! A handler that ends with [`Caller::commit`] stores its reply in the transaction of its effect. Of two requests that
//! race, the loser is rolled back by the key's unique index and gets the winner's reply. Any other handler's reply is
//! stored just after it.

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shared_models::OwnerId;
use sqlx::PgExecutor;

use crate::{Caller, Core, Problem, Result, Sealed};

/// A key whose request is being served.
#[derive(Clone)]
pub struct Pending {
    core: Core,
    owner: OwnerId,
    key: Vec<u8>,
    /// A digest of the sender, the query string and the body.
    request: String,
}

/// Sealed as a whole: the reply may hold a secret, and the digest would let a password in the request be guessed.
#[derive(Serialize, Deserialize)]
struct Stored {
    request: String,
    status: u16,
    body: String,
}

/// Marks a reply that is stored already.
#[derive(Clone)]
struct Recorded;

impl Pending {
    /// Stores the reply. Fails with a 409 if another request with this key got there first.
    pub async fn record(&self, db: impl PgExecutor<'_>, status: StatusCode, body: &str) -> Result<()> {
        let stored = Stored { request: self.request.clone(), status: status.as_u16(), body: body.to_owned() };
        let insert = sqlx::query("INSERT INTO idempotency_keys (owner_id, key, reply) VALUES ($1, $2, $3)");
        insert.bind(self.owner).bind(&self.key).bind(self.core.sealer.seal(&stored)?).execute(db).await?;
        Ok(())
    }

    async fn replay(&self) -> Result<Option<Response>> {
        let query = sqlx::query_scalar("SELECT reply FROM idempotency_keys WHERE owner_id = $1 AND key = $2");
        let sealed: Option<Sealed> = query.bind(self.owner).bind(&self.key).fetch_optional(&self.core.db).await?;
        let Some(sealed) = sealed else { return Ok(None) };
        let stored: Stored = self.core.sealer.open(&sealed)?;
        if stored.request != self.request {
            return Err(Problem::invalid("this Idempotency-Key was used before with a different request"));
        }
        Ok(Some(json_reply(StatusCode::from_u16(stored.status).map_err(Problem::internal)?, stored.body)))
    }
}

pub fn json_reply(status: StatusCode, body: String) -> Response {
    (status, axum::Extension(Recorded), [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// The middleware that replays a known key, and sees that a new one is stored.
pub async fn honour(State(core): State<Core>, request: Request, next: Next) -> Result<Response> {
    // Keys belong to an owner, so they mean nothing on the routes that take no token.
    let applies = request.method() == Method::POST && request.headers().contains_key(header::AUTHORIZATION);
    let Some(key) = request.headers().get("idempotency-key").filter(|_| applies).cloned() else {
        return Ok(next.run(request).await);
    };
    if !(1..=255).contains(&key.len()) {
        return Err(Problem::bad_request("an Idempotency-Key has 1 to 255 characters"));
    }
    let (mut parts, body) = request.into_parts();
    let mut caller = Caller::from_request_parts(&mut parts, &()).await?;
    let body = Bytes::from_request(Request::from_parts(parts.clone(), body), &()).await;
    let body = body.map_err(|error| Problem::new(error.status(), error.body_text()))?;
    let sender = format!("{:?} {:?}\n", caller.actor(), parts.uri.query());
    let pending = Pending {
        core: core.clone(),
        owner: caller.owner(),
        key: Sha256::new().chain_update(parts.uri.path()).chain_update("\n").chain_update(key).finalize().to_vec(),
        request: hex::encode(Sha256::new().chain_update(sender).chain_update(&body).finalize()),
    };
    if let Some(reply) = pending.replay().await? {
        return Ok(reply);
    }
    caller.idempotency = Some(pending.clone());
    parts.extensions.insert(caller);

    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    if !response.status().is_success() {
        return Ok(pending.replay().await?.unwrap_or(response));
    }
    if response.extensions().get::<Recorded>().is_some() {
        return Ok(response);
    }
    let (parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(Problem::internal)?;
    if let Err(error) = pending.record(&core.db, parts.status, &String::from_utf8_lossy(&body)).await {
        // The effect has happened, so the caller must hear of it all the same.
        tracing::warn!(%error, "the reply to an Idempotency-Key was not stored");
    }
    Ok(Response::from_parts(parts, Body::from(body)))
}
