//! Logging in, under a limit on wrong passwords; signing out; and changing a password.

use std::net::{IpAddr, SocketAddr};

use anyhow::Context;
use axum::extract::{ConnectInfo, FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use chrono::{SubsecRound, TimeDelta, Utc};
use ipnet::IpNet;
use service::token::{Bearer, digest};
use service::{Caller, Core, Json, Problem, Result, SentToken};
use shared_models::{PasswordChange, TokenRequest, TokenResponse, UserId};
use sqlx::AssertSqlSafe;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use super::password::{self, Turn};
use super::{api_tokens, user_of};

/// How long a wrong password counts against the limit.
const WINDOW_SECONDS: u16 = 300;
/// How many times the limit is allowed to one client on all accounts, and on one account to all clients.
const WIDER: i64 = 10;
/// How many unfinished sign-ins one address may have. A whole class may be behind it.
const MOST_WAITING: i64 = 500;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(log_in)).routes(routes!(sign_out)).routes(routes!(change_password))
}

/// The address that a request comes from, looking through trusted reverse proxies.
pub struct Client(IpAddr);

impl FromRequestParts<Core> for Client {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, core: &Core) -> Result<Self> {
        let peer = ConnectInfo::<SocketAddr>::from_request_parts(parts, core).await.map_err(Problem::internal)?;
        let forwarded = parts.headers.get_all("x-forwarded-for").iter().map(|value| value.to_str().unwrap_or_default());
        Ok(Self::behind(&core.config.trusted_proxies, peer.ip(), &forwarded.collect::<Vec<_>>().join(",")))
    }
}

impl Client {
    /// Each proxy appends the address that it heard from, so an entry is as good as the proxy to its right.
    fn behind(proxies: &[IpNet], peer: IpAddr, forwarded_for: &str) -> Self {
        let mut client = peer.to_canonical();
        for hop in forwarded_for.rsplit(',').map_while(|hop| hop.trim().parse::<IpAddr>().ok()) {
            if !proxies.iter().any(|proxy| proxy.contains(&client)) {
                break;
            }
            client = hop.to_canonical();
        }
        Self(client)
    }

    /// What the limit counts by. One IPv6 host commands a whole /64.
    pub(super) fn key(&self) -> String {
        IpNet::new_assert(self.0, if self.0.is_ipv4() { 32 } else { 64 }).trunc().to_string()
    }

    /// Clears expired rows out of a table that needs no token to be written, and refuses a client that has too many.
    pub(super) async fn check_waiting(&self, core: &Core, table: &'static str) -> Result<()> {
        let count = format!(
            "WITH expired AS (DELETE FROM {table} WHERE expires_at <= now())
             SELECT count(*) FROM {table} WHERE client = $1 AND expires_at > now()"
        );
        let waiting: i64 = sqlx::query_scalar(AssertSqlSafe(count)).bind(self.key()).fetch_one(&core.db).await?;
        match waiting < MOST_WAITING {
            true => Ok(()),
            false => Err(Problem::too_many("too many sign-ins from your address are unfinished; try again later", 60)),
        }
    }
}

/// Checks a password, counting a wrong one against the limit. Gives the user's id and session generation.
pub async fn verify(core: &Core, client: &Client, username: &str, password: &str) -> Result<Option<(UserId, i32)>> {
    // Counted after queueing, or a burst of guesses would all be counted before any had failed.
    let turn = Turn::wait().await?;
    // A digest, because people type passwords into the name's field.
    let (account, client) = (digest(username), client.key());
    let (both, by_client, on_account): (i64, i64, i64) = sqlx::query_as(
        "SELECT count(*) FILTER (WHERE username_digest = $1 AND client = $2),
                count(*) FILTER (WHERE client = $2), count(*) FILTER (WHERE username_digest = $1)
         FROM login_attempts WHERE (username_digest = $1 OR client = $2) AND at > now() - make_interval(secs => $3)",
    )
    .bind(&account)
    .bind(&client)
    .bind(f64::from(WINDOW_SECONDS))
    .fetch_one(&core.db)
    .await?;
    let limit = i64::from(core.config.login_attempts);
    if both >= limit || by_client.max(on_account) >= limit * WIDER {
        return Err(Problem::too_many("too many wrong passwords; try again in five minutes", WINDOW_SECONDS.into()));
    }
    let user =
        sqlx::query_as("SELECT id, session_generation, password_hash FROM users WHERE username = $1 AND NOT disabled");
    let user: Option<(UserId, i32, Option<String>)> = user.bind(username).fetch_optional(&core.db).await?;
    let (session, hash) = user.map(|(id, generation, hash)| ((id, generation), hash)).unzip();
    if turn.verify(password, hash.flatten()).await? {
        return Ok(session);
    }
    tracing::warn!(client, "a login failed");
    let record = sqlx::query("INSERT INTO login_attempts (id, username_digest, client) VALUES ($1, $2, $3)");
    record.bind(Uuid::now_v7()).bind(account).bind(client).execute(&core.db).await?;
    Ok(None)
}

/// Logs in.
#[utoipa::path(post, path = "/v1/tokens", security(()), request_body = TokenRequest,
    responses((status = 200, description = "A short-lived token.", body = TokenResponse)))]
async fn log_in(
    State(core): State<Core>,
    client: Client,
    Json(login): Json<TokenRequest>,
) -> Result<Json<TokenResponse>> {
    let (sub, generation) = verify(&core, &client, &login.username, &login.password)
        .await?
        .ok_or_else(|| Problem::unauthorized("the username or password is wrong, or the user is disabled"))?;
    issue(&core, sub, generation).map(Json)
}

/// A login token for a user who has proved who they are.
pub(super) fn issue(core: &Core, sub: UserId, generation: i32) -> Result<TokenResponse> {
    let expires_at = Utc::now().trunc_subsecs(0) + TimeDelta::minutes(core.config.login_token_minutes.into());
    Ok(TokenResponse { token: core.signing_key.sign(Bearer::User { sub, generation }, expires_at)?, expires_at })
}

/// Signs out.
///
/// This ends the token that it is sent with, at once. Your other tokens go on working.
#[utoipa::path(delete, path = "/v1/tokens/current", responses((status = 204, description = "The token has ended.")))]
async fn sign_out(State(core): State<Core>, caller: Caller) -> Result<StatusCode> {
    let end = match caller.token() {
        SentToken::Login { digest, expires_at } => {
            let insert = "INSERT INTO ended_logins (digest, user_id, expires_at) VALUES ($1, $2, $3)
                          ON CONFLICT DO NOTHING";
            sqlx::query(insert).bind(digest).bind(user_of(&caller)?).bind(expires_at)
        }
        SentToken::Api { digest } => sqlx::query("DELETE FROM api_tokens WHERE digest = $1").bind(digest),
        SentToken::Service(_) => return Err(Problem::forbidden("only a user can do this")),
    };
    end.execute(&core.db).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Changes your password.
///
/// This ends all your logins, those of `runnel login` too. Other API tokens go on working.
#[utoipa::path(put, path = "/v1/me/password", request_body = PasswordChange,
    responses((status = 204, description = "The password is changed.")))]
async fn change_password(
    State(core): State<Core>,
    caller: Caller,
    client: Client,
    Json(change): Json<PasswordChange>,
) -> Result<StatusCode> {
    password::check(&change.new_password)?;
    let name = sqlx::query_scalar("SELECT username FROM users WHERE id = $1").bind(user_of(&caller)?);
    let username: String = name.fetch_one(&core.db).await?;
    if verify(&core, &client, &username, &change.current_password).await?.is_none() {
        return Err(Problem::forbidden("the current password is wrong"));
    }
    set_password(&core, &username, &change.new_password).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gives a user a new random password, and returns it. No route does this: an admin could then act as anyone.
pub async fn reset_password(core: &Core, username: &str) -> anyhow::Result<String> {
    let password = password::generate();
    set_password(core, username, &password).await?.with_context(|| format!("there is no user {username}"))?;
    sqlx::query("DELETE FROM login_attempts WHERE username_digest = $1")
        .bind(digest(username))
        .execute(&core.db)
        .await?;
    Ok(password)
}

/// Sets a password, and ends the user's logins.
pub async fn set_password(core: &Core, username: &str, password: &str) -> Result<Option<UserId>> {
    let hash = Turn::wait().await?.hash(password).await?;
    let update = "UPDATE users SET password_hash = $2, session_generation = session_generation + 1, updated_at = now()
                  WHERE username = $1 RETURNING id";
    let mut tx = core.db.begin().await?;
    let user = sqlx::query_scalar(update).bind(username).bind(hash).fetch_optional(&mut *tx).await?;
    if let Some(user) = user {
        api_tokens::revoke_cli_logins(&mut tx, user).await?;
    }
    tx.commit().await?;
    Ok(user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forwarded_address_is_believed_only_from_a_trusted_proxy() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        let client = |peer: &str, header| Client::behind(&proxies, peer.parse().unwrap(), header).key();
        assert_eq!(client("192.0.2.1", "192.0.2.9"), "192.0.2.1/32");
        assert_eq!(client("10.0.0.1", "192.0.2.9, 192.0.2.1, 10.0.0.2"), "192.0.2.1/32");
        assert_eq!(client("10.0.0.1", "192.0.2.9, nonsense"), "10.0.0.1/32");
        assert_eq!(client("::ffff:10.0.0.1", "2001:db8::7"), "2001:db8::/64");
    }
}
