//! Signing in through the identity provider.
//!
//! The provider sends the browser back to the dashboard, which finishes here with a secret that it kept. So no cookie
//! is needed, and a code that is planted in someone else's browser signs nobody in.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use service::token::digest;
use service::{Core, Json, Problem, Result, Sealed};
use shared_models::{SignInCompletion, SignInOptions, SignInRequest, StartedSignIn, TokenResponse};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::login::{self, Client};
use super::provider::{self, Challenge, Provider};
use super::{identities, invitations, random_secret};

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(get_sign_in_options))
        .routes(routes!(begin_sign_in))
        .routes(routes!(finish_sign_in))
}

#[derive(Serialize, Deserialize)]
struct Pending {
    challenge: Challenge,
    invitation: Option<String>,
}

/// Says whether there is an identity provider to sign in with.
#[utoipa::path(get, path = "/v1/sign-in-options", security(()),
    responses((status = 200, description = "The ways to sign in.", body = SignInOptions)))]
async fn get_sign_in_options(State(core): State<Core>) -> Json<SignInOptions> {
    Json(SignInOptions { provider: provider::name(&core) })
}

/// Begins a sign-in through the identity provider.
#[utoipa::path(post, path = "/v1/sign-ins", security(()), request_body = SignInRequest,
    responses((status = 200, description = "Where to send the browser.", body = StartedSignIn)))]
async fn begin_sign_in(
    State(core): State<Core>,
    client: Client,
    Json(SignInRequest { invitation }): Json<SignInRequest>,
) -> Result<Json<StartedSignIn>> {
    if let Some(token) = &invitation {
        invitations::look_up(&core.db, token).await?;
    }
    client.check_waiting(&core, "sign_ins").await?;
    let (url, state, challenge) = Provider::discover(&core).await?.authorize();
    let secret = random_secret();
    sqlx::query(
        "INSERT INTO sign_ins (state_digest, secret_digest, client, request, expires_at)
         VALUES ($1, $2, $3, $4, now() + interval '10 minutes')",
    )
    .bind(digest(&state))
    .bind(digest(&secret))
    .bind(client.key())
    .bind(core.sealer.seal(&Pending { challenge, invitation })?)
    .execute(&core.db)
    .await?;
    Ok(Json(StartedSignIn { url, secret }))
}

/// Finishes a sign-in through the identity provider.
///
/// Each sign-in can be tried once. A new identity gets an account if an invitation or the operator's rules let it in.
#[utoipa::path(post, path = "/v1/sign-in-completions", security(()), request_body = SignInCompletion,
    responses((status = 200, description = "A short-lived token.", body = TokenResponse)))]
async fn finish_sign_in(State(core): State<Core>, Json(answer): Json<SignInCompletion>) -> Result<Json<TokenResponse>> {
    let take =
        "DELETE FROM sign_ins WHERE (state_digest, secret_digest) = ($1, $2) AND expires_at > now() RETURNING request";
    let take = sqlx::query_scalar(take).bind(digest(&answer.state)).bind(digest(&answer.secret));
    let sealed: Sealed = take.fetch_optional(&core.db).await?.ok_or_else(|| {
        Problem::unauthorized(
            "this sign-in's state is wrong: it has expired, been used, or began elsewhere; sign in again",
        )
    })?;
    let Pending { challenge, invitation } = core.sealer.open(&sealed)?;
    let provider = Provider::discover(&core).await?;
    if answer.issuer.is_some_and(|issuer| issuer != provider.issuer) {
        return Err(Problem::unauthorized("the answer is from another issuer than this server's identity provider"));
    }
    let identity = provider.identify(answer.code, challenge).await?;
    let (user, generation) = identities::admit(&core, &identity, invitation.as_deref()).await?;
    login::issue(&core, user, generation).map(Json)
}
