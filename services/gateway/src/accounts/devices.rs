//! Logging a command line in by approving its code in a browser. It is Runnel's own, so it works with any provider and
//! with local accounts.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use service::token::digest;
use service::{Caller, Core, Json, Problem, Result};
use shared_models::{DeviceApproval, DeviceLogin, DeviceTokenRequest, TokenResponse, UserId};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::login::{self, Client};
use super::{random_secret, user_of};

/// Without vowels, so that no word comes of it, and with no two that look alike.
const LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(begin_device_login))
        .routes(routes!(approve_device))
        .routes(routes!(take_device_token))
}

/// Asks for a code with which someone can log this device in.
#[utoipa::path(post, path = "/v1/device-logins", security(()),
    responses((status = 200, description = "The code, and where to enter it.", body = DeviceLogin)))]
async fn begin_device_login(State(core): State<Core>, client: Client) -> Result<Json<DeviceLogin>> {
    client.check_waiting(&core, "device_logins").await?;
    let code: String = (0..12).map(|_| char::from(LETTERS[rand::random_range(..LETTERS.len())])).collect();
    let device_code = random_secret();
    let insert = "INSERT INTO device_logins (digest, user_code, client, expires_at)
                  VALUES ($1, $2, $3, now() + interval '10 minutes') RETURNING expires_at";
    let insert = sqlx::query_scalar(insert).bind(digest(&device_code)).bind(&code).bind(client.key());
    let expires_at = insert.fetch_one(&core.db).await?;
    let user_code = [&code[..4], &code[4..8], &code[8..]].join("-");
    Ok(Json(DeviceLogin { device_code, user_code, url: format!("{}/#/device", core.public_url()), expires_at }))
}

/// Lets the device that shows a code log in as you.
///
/// This takes a login, as making an API token does.
#[utoipa::path(post, path = "/v1/device-approvals", request_body = DeviceApproval,
    responses((status = 204, description = "The device can take its token.")))]
async fn approve_device(
    State(core): State<Core>,
    caller: Caller,
    Json(approval): Json<DeviceApproval>,
) -> Result<StatusCode> {
    if !caller.has_logged_in() {
        return Err(Problem::forbidden("an API token cannot log a device in; sign in to the dashboard"));
    }
    let code = approval.user_code.to_uppercase().replace(['-', ' '], "");
    let update =
        "UPDATE device_logins SET (user_id, generation) = (SELECT id, session_generation FROM users WHERE id = $2)
                  WHERE user_code = $1 AND user_id IS NULL AND expires_at > now()";
    match sqlx::query(update).bind(code).bind(user_of(&caller)?).execute(&core.db).await?.rows_affected() {
        0 => Err(Problem::not_found("there is no such code: it is mistyped, has expired or has been used")),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}

/// Takes a device's token, once its code has been approved.
#[utoipa::path(post, path = "/v1/device-tokens", security(()), request_body = DeviceTokenRequest,
    responses((status = 200, description = "A short-lived token, which is given once.", body = TokenResponse),
              (status = 204, description = "Nobody has approved it yet; ask again in a second.")))]
async fn take_device_token(State(core): State<Core>, Json(request): Json<DeviceTokenRequest>) -> Result<Response> {
    let digest = digest(&request.device_code);
    let take = "DELETE FROM device_logins WHERE digest = $1 AND user_id IS NOT NULL AND expires_at > now()
                RETURNING user_id, generation";
    if let Some((user, generation)) =
        sqlx::query_as::<_, (UserId, i32)>(take).bind(&digest).fetch_optional(&core.db).await?
    {
        return Ok(Json(login::issue(&core, user, generation)?).into_response());
    }
    let waits = sqlx::query("SELECT FROM device_logins WHERE digest = $1 AND expires_at > now()").bind(&digest);
    match waits.fetch_optional(&core.db).await? {
        Some(_) => Ok(StatusCode::NO_CONTENT.into_response()),
        None => Err(Problem::unauthorized("the code has expired or been used; log in again")),
    }
}
