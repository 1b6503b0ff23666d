//! Named tokens for scripts. Each stands for its user, teams included.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{TimeDelta, Utc};
use service::token::{API_TOKEN_PREFIX, digest};
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Table};
use shared_models::{ApiToken, ApiTokenId, ApiTokenRequest, NewApiToken, Page, UserId};
use sqlx::PgConnection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{random_secret, user_of};

const API_TOKENS: Table = Table::new("api_tokens", "API token");
const DEFAULT_LIFE: TimeDelta = TimeDelta::days(90);
const LONGEST_LIFE: TimeDelta = TimeDelta::days(3653);

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_api_token, list_api_tokens))
        .routes(routes!(get_api_token, revoke_api_token))
}

/// Revokes the tokens that `runnel login` has made for a user. It names each `cli-` and eight hex digits, and asks for
/// 30 days by the client's clock. The lifetime tells them from a script's token that is named by a date.
pub(super) async fn revoke_cli_logins(tx: &mut PgConnection, user: UserId) -> Result<()> {
    let revoke = "DELETE FROM api_tokens WHERE owner_id = $1 AND name ~ '^cli-[0-9a-f]{8}$' AND NOT read_only
                  AND expires_at < created_at + interval '45 days'";
    sqlx::query(revoke).bind(user).execute(tx).await?;
    Ok(())
}

/// Makes an API token.
///
/// It is yours, whichever team the request names. This takes a login: an API token that could make others could outlive its own expiry or revocation.
#[utoipa::path(post, path = "/v1/api-tokens", request_body = ApiTokenRequest,
    responses((status = 201, description = "The token, whose secret is not shown again.", body = NewApiToken)))]
async fn create_api_token(
    State(core): State<Core>,
    caller: Caller,
    Json(new): Json<ApiTokenRequest>,
) -> Result<Response> {
    if !caller.has_logged_in() {
        return Err(Problem::forbidden("log in afresh to make an API token"));
    }
    let user = user_of(&caller)?;
    if new.read_only && new.plan_only {
        return Err(Problem::invalid("a token is either read-only or plan-only"));
    }
    if let Some(provision) = &new.provision {
        service::check_name(provision)?;
        caller.require(caller.named_owner(), if new.read_only { Access::Read } else { Access::Act })?;
    }
    service::check_name(&new.name)?;
    let now = Utc::now();
    let expires_at = new.expires_at.unwrap_or(now + DEFAULT_LIFE);
    if !(now..now + LONGEST_LIFE).contains(&expires_at) {
        return Err(Problem::invalid("a token must expire in the future, and within ten years"));
    }
    let token = format!("{API_TOKEN_PREFIX}{}", random_secret());
    let mut tx = core.db.begin().await?;
    let details = sqlx::query_as(
        "INSERT INTO api_tokens (id, owner_id, name, digest, read_only, expires_at, plan_only, provision, provision_owner)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING *",
    )
    .bind(ApiTokenId::generate())
    .bind(user)
    .bind(&new.name)
    .bind(digest(&token))
    .bind(new.read_only)
    .bind(expires_at)
    .bind(new.plan_only)
    .bind(&new.provision)
    .bind(new.provision.as_ref().map(|_| caller.named_owner()))
    .fetch_one(&mut *tx)
    .await
    .map_err(|error| API_TOKENS.name_taken(&new.name, error))?;
    caller.commit(tx, StatusCode::CREATED, &NewApiToken { details, token }).await
}

/// Lists your API tokens.
#[utoipa::path(get, path = "/v1/api-tokens", params(ListQuery),
    responses((status = 200, description = "A page of tokens, without their secrets.", body = Page<ApiToken>)))]
async fn list_api_tokens(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<ApiToken>>> {
    // Tokens are no team's, so the team that the request names is beside the point.
    let own = (!query.all).then_some(user_of(&caller)?);
    let query = ListQuery { all: true, ..query };
    let page = API_TOKENS.list_where(&core.db, &caller, &query, |sql| {
        if let Some(user) = own {
            sql.push(" AND owner_id = ").push_bind(user);
        }
    });
    page.await.map(Json)
}

/// Shows an API token.
#[utoipa::path(get, path = "/v1/api-tokens/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = 200, description = "The token, without its secret.", body = ApiToken)))]
async fn get_api_token(State(core): State<Core>, caller: Caller, Path(id): Path<ApiTokenId>) -> Result<Json<ApiToken>> {
    API_TOKENS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Revokes an API token, with effect at once.
#[utoipa::path(delete, path = "/v1/api-tokens/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = 204, description = "The token is revoked.")))]
async fn revoke_api_token(State(core): State<Core>, caller: Caller, Path(id): Path<ApiTokenId>) -> Result<StatusCode> {
    API_TOKENS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
