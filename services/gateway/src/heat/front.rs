//! What every call to Heat's API goes through: who sends it, and what they may do on the cloud that its URL names.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use client::{Client, provisioner};
use heat_api::Context;
use serde::Deserialize;
use service::token::API_TOKEN_PREFIX;
use service::{Access, Caller, Core, Json, Path, Problem, Result};
use shared_models::stack::KeystoneToken;
use shared_models::{CloudId, OwnerId};
use tracing::Instrument;

use super::store::Store;
use crate::services::Services;

/// Keystone's roles that may write in a project.
const WRITING_ROLES: [&str; 4] = ["admin", "manager", "member", "_member_"];

/// The cloud `$1`. One entry in a catalog has to serve many projects, so for another project `$2` it is the same owner's
/// cloud for that project, in the same Keystone and region, provided that it takes Keystone tokens.
const CLOUD: &str = r#"
    SELECT c.id, c.owner_id, c.project_id, c.site @> '{"heatKeystoneTokens": true}'
        AND NOT EXISTS (SELECT FROM users WHERE users.id = c.owner_id AND disabled) AS takes_keystone_tokens
    FROM clouds named JOIN clouds c USING (owner_id, auth_url, region)
    WHERE named.id = $1 AND (c.id = named.id OR c.project_id = $2 AND c.site @> '{"heatKeystoneTokens": true}')
    ORDER BY c.project_id = $2 DESC, c.id = named.id DESC, c.id LIMIT 1"#;

#[derive(Deserialize)]
pub struct Address {
    cloud: String,
    #[serde(default)]
    project: String,
}

#[derive(sqlx::FromRow)]
struct Cloud {
    id: CloudId,
    owner_id: OwnerId,
    project_id: String,
    takes_keystone_tokens: bool,
}

/// The address of a cloud's API, as far as `/v1`. Clients follow a redirect only within the address that they know.
fn root(core: &Core, headers: &HeaderMap, cloud: CloudId) -> String {
    let own = core.public_url();
    let host =
        headers.get(header::HOST).and_then(|host| host.to_str().ok()).filter(|_| core.config.public_url.is_none());
    let gateway = host.zip(own.split_once("://")).map(|(host, (scheme, _))| format!("{scheme}://{host}"));
    format!("{}/heat/{cloud}/v1", gateway.as_ref().unwrap_or(&own))
}

fn unknown_cloud() -> Problem {
    Problem::not_found("there is no such cloud; `runnel cloud heat-entry` gives the address")
}

/// It needs no token, and does not say whether the cloud exists.
pub async fn versions(State(core): State<Core>, Path(address): Path<Address>, headers: HeaderMap) -> Result<Response> {
    let url = root(&core, &headers, address.cloud.parse().map_err(|_| unknown_cloud())?);
    Ok((StatusCode::MULTIPLE_CHOICES, Json(heat_api::versions(&url))).into_response())
}

pub async fn admit(State(core): State<Core>, request: Request, next: Next) -> Result<Response, heat_api::Error> {
    let (mut parts, body) = request.into_parts();
    let context = context(&core, &mut parts).await?;
    parts.extensions.insert(context);
    let is_read = parts.method.is_safe();
    let answer = next.run(Request::from_parts(parts, body));
    // A change has several steps, so it goes on to its end if the client hangs up.
    Ok(if is_read { answer.await } else { tokio::spawn(answer.in_current_span()).await.map_err(Problem::from)? })
}

async fn context(core: &Core, parts: &mut Parts) -> Result<Context> {
    let Path(address) = Path::<Address>::from_request_parts(parts, &()).await?;
    let named = address.cloud.parse::<CloudId>().ok();
    let cloud: Option<Cloud> =
        sqlx::query_as(CLOUD).bind(named).bind(&address.project).fetch_optional(&core.db).await?;
    let token = parts.headers.get("x-auth-token").and_then(|token| token.to_str().ok()).map(str::to_owned);
    // A token of Runnel's is never shown to a cloud.
    let is_foreign = |token: &String| !token.starts_with(API_TOKEN_PREFIX) && core.signing_key.verify(token).is_err();
    let (cloud, caller, user_name) = match token {
        Some(token) if is_foreign(&token) => {
            let cloud = cloud.filter(|cloud| cloud.takes_keystone_tokens).ok_or_else(|| {
                Problem::unauthorized(
                    "send an API token of Runnel's; a Keystone token counts only where the cloud's owner allows it",
                )
            })?;
            let user_name = keystone_user(core, &cloud, token).await?;
            (cloud, None, user_name)
        }
        token => {
            let caller = runnel_user(parts, token).await?;
            let cloud = cloud.filter(|cloud| caller.may(cloud.owner_id, Access::Read)).ok_or_else(unknown_cloud)?;
            caller.require(cloud.owner_id, if parts.method.is_safe() { Access::Read } else { Access::Act })?;
            let name = sqlx::query_scalar("SELECT username FROM users WHERE id = $1").bind(caller.actor());
            (cloud, Some(caller), name.fetch_optional(&core.db).await?.unwrap_or_default())
        }
    };
    if address.project != cloud.project_id {
        return Err(Problem::forbidden("the project in the URL is not this cloud's"));
    }
    Ok(Context {
        url: format!("{}/{}", root(core, &parts.headers, named.unwrap_or(cloud.id)), cloud.project_id),
        cloud_id: cloud.id,
        project_id: cloud.project_id,
        user_name,
        may_act: caller.as_ref().is_none_or(|caller| caller.may(cloud.owner_id, Access::Act)),
        is_confined: caller.is_none(),
        backend: Arc::new(Store::new(core, cloud.owner_id, cloud.id, caller)),
    })
}

async fn runnel_user(parts: &mut Parts, token: Option<String>) -> Result<Caller> {
    match token {
        Some(token) => {
            parts.headers.insert(header::AUTHORIZATION, format!("Bearer {token}").parse().map_err(Problem::internal)?);
        }
        None if parts.headers.contains_key(header::AUTHORIZATION) => {}
        None => return Err(Problem::unauthorized("send a token as `X-Auth-Token`")),
    }
    let caller = Caller::from_request_parts(parts, &()).await?;
    if caller.has_narrow_token() {
        return Err(Problem::forbidden("Heat's API takes no token that is limited to planning or to one provision"));
    }
    Ok(caller)
}

/// The name of the token's user, who would otherwise borrow more from the stored credentials than they have themselves.
async fn keystone_user(core: &Core, cloud: &Cloud, token: String) -> Result<String> {
    let services = Services::for_owner(core, cloud.owner_id, None);
    let holder = services.call(provisioner::validate_token(cloud.id, &KeystoneToken { token })).await?;
    let holder = holder.ok_or_else(|| Problem::unauthorized("the cloud's Keystone does not accept this token"))?;
    if holder.project_id != cloud.project_id {
        return Err(Problem::forbidden("the token is not for this cloud's project"));
    }
    if !holder.roles.iter().any(|role| WRITING_ROLES.contains(&role.to_lowercase().as_str())) {
        return Err(Problem::forbidden("this takes a role that may write in the project, such as `member`"));
    }
    Ok(holder.user_name)
}
