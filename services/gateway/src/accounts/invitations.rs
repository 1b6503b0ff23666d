//! Links that let people into a team. The token is in the link's fragment, which no server's log sees.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{TimeDelta, Utc};
use service::token::digest;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Table};
use shared_models::{
    Invitation, InvitationId, InvitationRequest, InvitationToken, NewInvitation, Page, TeamPlace, TeamRole, UserId,
};
use sqlx::{PgConnection, PgExecutor};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{begin_change, random_secret, user_of};

const INVITATIONS: Table = Table::new("invitations", "invitation");
const DEFAULT_LIFE: TimeDelta = TimeDelta::days(7);
const LONGEST_LIFE: TimeDelta = TimeDelta::days(90);
const MOST_USES: u16 = 10_000;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_invitation, list_invitations))
        .routes(routes!(get_invitation, revoke_invitation))
        .routes(routes!(look_up_invitation))
        .routes(routes!(accept_invitation))
}

/// What a token is good for. It is good only while its maker could add the member by hand.
pub async fn look_up(db: impl PgExecutor<'_>, token: &str) -> Result<TeamPlace> {
    let query = "SELECT t.id AS team_id, t.name AS team, i.role FROM invitations i
                 JOIN teams t ON t.id = i.owner_id JOIN users u ON u.id = i.inviter_id AND NOT u.disabled
                 JOIN team_members m ON (m.team_id, m.user_id, m.role) = (t.id, u.id, 'operator')
                 WHERE i.digest = $1 AND i.expires_at > now() AND i.uses_left > 0";
    let place = sqlx::query_as(query).bind(digest(token)).fetch_optional(db).await?;
    place.ok_or_else(|| {
        Problem::not_found(
            "this link is incomplete, or its invitation has expired, been used up or been revoked; ask for a new one",
        )
    })
}

/// Puts a user in the team, within [`begin_change`], whose lock keeps two from taking the last use. Someone who has the
/// role already, or is an operator, stays as they are and takes no use.
pub async fn accept(tx: &mut PgConnection, token: &str, user: UserId) -> Result<TeamPlace> {
    let place = look_up(&mut *tx, token).await?;
    let role = sqlx::query_scalar("SELECT role FROM team_members WHERE (team_id, user_id) = ($1, $2)");
    let held: Option<TeamRole> = role.bind(place.team_id).bind(user).fetch_optional(&mut *tx).await?;
    if let Some(role) = held.filter(|held| [TeamRole::Operator, place.role].contains(held)) {
        return Ok(TeamPlace { role, ..place });
    }
    super::teams::admit(tx, place.team_id, user, place.role).await?;
    let spend = "UPDATE invitations SET uses_left = uses_left - 1, updated_at = now() WHERE digest = $1";
    sqlx::query(spend).bind(digest(token)).execute(tx).await?;
    Ok(place)
}

/// Makes an invitation to the team in `Runnel-Team`. For its operators.
#[utoipa::path(post, path = "/v1/invitations", request_body = InvitationRequest,
    responses((status = 201, description = "The invitation, whose link is not shown again.", body = NewInvitation)))]
async fn create_invitation(
    State(core): State<Core>,
    caller: Caller,
    Json(new): Json<InvitationRequest>,
) -> Result<Response> {
    let (team, inviter) = (caller.acting_owner()?, user_of(&caller)?);
    if team.0 == inviter.0 {
        return Err(Problem::invalid("an invitation is to a team; name one in the header Runnel-Team"));
    }
    let (now, role, uses) = (Utc::now(), new.role.unwrap_or(TeamRole::Launcher), new.uses.unwrap_or(1));
    let expires_at = new.expires_at.unwrap_or(now + DEFAULT_LIFE);
    if !(now..now + LONGEST_LIFE + TimeDelta::minutes(5)).contains(&expires_at) {
        return Err(Problem::invalid("an invitation must expire in the future, and within 90 days"));
    }
    if !(1..=MOST_USES).contains(&uses) {
        return Err(Problem::invalid(format!("an invitation has 1 to {MOST_USES} uses")));
    }
    new.name.as_deref().map(service::check_name).transpose()?;
    let token = random_secret();
    let mut tx = core.db.begin().await?;
    let details = sqlx::query_as(
        "INSERT INTO invitations (id, owner_id, name, digest, role, inviter_id, uses_left, expires_at)
         VALUES ($1, $2, coalesce($3, $5), $4, $5, $6, $7, $8) RETURNING *",
    )
    .bind(InvitationId::generate())
    .bind(team)
    .bind(new.name)
    .bind(digest(&token))
    .bind(role)
    .bind(inviter)
    .bind(i32::from(uses))
    .bind(expires_at)
    .fetch_one(&mut *tx)
    .await?;
    let url = format!("{}/#/invitation/{token}", core.public_url());
    caller.commit(tx, StatusCode::CREATED, &NewInvitation { details, url, token }).await
}

/// Lists a team's invitations.
#[utoipa::path(get, path = "/v1/invitations", params(ListQuery),
    responses((status = 200, description = "A page of invitations, without their links.", body = Page<Invitation>)))]
async fn list_invitations(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Invitation>>> {
    INVITATIONS.list(&core.db, &caller, &query).await.map(Json)
}

/// Shows an invitation.
#[utoipa::path(get, path = "/v1/invitations/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = 200, description = "The invitation, without its link.", body = Invitation)))]
async fn get_invitation(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<InvitationId>,
) -> Result<Json<Invitation>> {
    INVITATIONS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Revokes an invitation. Those who have accepted it stay in the team.
#[utoipa::path(delete, path = "/v1/invitations/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = 204, description = "The link no longer works.")))]
async fn revoke_invitation(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<InvitationId>,
) -> Result<StatusCode> {
    INVITATIONS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Says what an invitation is to.
#[utoipa::path(post, path = "/v1/invitation-lookups", security(()), request_body = InvitationToken,
    responses((status = 200, description = "The team and the role.", body = TeamPlace)))]
async fn look_up_invitation(State(core): State<Core>, Json(link): Json<InvitationToken>) -> Result<Json<TeamPlace>> {
    look_up(&core.db, &link.token).await.map(Json)
}

/// Accepts an invitation with the account that you have.
#[utoipa::path(post, path = "/v1/invitation-acceptances", request_body = InvitationToken,
    responses((status = 200, description = "Your place in the team.", body = TeamPlace)))]
async fn accept_invitation(
    State(core): State<Core>,
    caller: Caller,
    Json(link): Json<InvitationToken>,
) -> Result<Response> {
    let mut tx = begin_change(&core.db).await?;
    let place = accept(&mut tx, &link.token, user_of(&caller)?).await?;
    caller.commit(tx, StatusCode::OK, &place).await
}
