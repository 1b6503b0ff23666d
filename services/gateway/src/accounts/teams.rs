//! Teams. Only a team's operators let people in: an admin who could would be able to use its credentials.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Table};
use shared_models::{MemberRequest, OwnerId, Page, Team, TeamId, TeamRequest, TeamRole, UserId};
use sqlx::PgConnection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{begin_change, delete_owner, ensure_distinct, ensure_managed, insert_owner, user_of};

/// A team owns its own row, so the usual scoping shows it to its members and to admins.
const TEAMS: Table = Table::new("(SELECT *, id AS owner_id FROM teams) teams", "team")
    .columns(
        "*, (SELECT coalesce(jsonb_agg(jsonb_build_object('id', u.id, 'username', u.username, 'role', m.role)
                                       ORDER BY u.username), '[]')
             FROM team_members m JOIN users u ON u.id = m.user_id WHERE m.team_id = teams.id) AS members",
    )
    .oldest_first();

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_team, list_teams))
        .routes(routes!(get_team, delete_team))
        .routes(routes!(set_member, remove_member))
}

/// Gives a user a role in a team, and returns the team as it then is.
pub(super) async fn admit(tx: &mut PgConnection, team: TeamId, user: UserId, role: TeamRole) -> Result<Team> {
    let upsert = "INSERT INTO team_members (team_id, user_id, role) VALUES ($1, $2, $3)
                  ON CONFLICT (user_id, team_id) DO UPDATE SET role = excluded.role, from_claims = false";
    sqlx::query(upsert).bind(team).bind(user).bind(role).execute(&mut *tx).await?;
    TEAMS.owned_by(tx, OwnerId(team.0), team).await
}

/// Makes a team, with you as its operator.
#[utoipa::path(post, path = "/v1/teams", request_body = TeamRequest,
    responses((status = 201, description = "The new team.", body = Team)))]
async fn create_team(State(core): State<Core>, caller: Caller, Json(new): Json<TeamRequest>) -> Result<Response> {
    service::check_name(&new.name)?;
    if new.name.parse::<TeamId>().is_ok() {
        return Err(Problem::invalid("a team's name must not look like an id"));
    }
    let mut tx = begin_change(&core.db).await?;
    ensure_distinct(&mut tx, "team", "SELECT name FROM teams WHERE lower(name) = lower($1)", &new.name).await?;
    let id = TeamId(insert_owner(&mut tx).await?);
    let insert = sqlx::query("INSERT INTO teams (id, name) VALUES ($1, $2)").bind(id).bind(&new.name);
    insert.execute(&mut *tx).await.map_err(|error| TEAMS.name_taken(&new.name, error))?;
    let team = admit(&mut tx, id, user_of(&caller)?, TeamRole::Operator).await?;
    caller.commit(tx, StatusCode::CREATED, &team).await
}

/// Lists your teams or, for an admin, all of them.
#[utoipa::path(get, path = "/v1/teams", params(ListQuery),
    responses((status = 200, description = "A page of teams.", body = Page<Team>)))]
async fn list_teams(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Team>>> {
    let page = TEAMS.list_among(&core.db, visible_owners(&caller), &query, |_| {}).await?;
    Ok(Json(page.map(|team| as_seen_by(&caller, team))))
}

/// Shows a team and its members.
#[utoipa::path(get, path = "/v1/teams/{id}", params(("id" = TeamId, Path)),
    responses((status = 200, description = "The team.", body = Team)))]
async fn get_team(State(core): State<Core>, caller: Caller, Path(id): Path<TeamId>) -> Result<Json<Team>> {
    find(&core, &caller, id).await.map(Json)
}

/// The owners whose objects the caller may read, and the teams in which they are a launcher; `None` for all.
pub fn visible_owners(caller: &Caller) -> Option<Vec<OwnerId>> {
    caller.readable_owners().map(|owners| [owners, caller.launcher_teams()].concat())
}

async fn find(core: &Core, caller: &Caller, id: TeamId) -> Result<Team> {
    match caller.launcher_teams().contains(&OwnerId(id.0)) {
        true => Ok(as_seen_by(caller, TEAMS.owned_by(&core.db, OwnerId(id.0), id).await?)),
        false => TEAMS.get(&core.db, caller, id, Access::Read).await,
    }
}

/// A launcher sees whom to ask for help, and not who else launches.
fn as_seen_by(caller: &Caller, mut team: Team) -> Team {
    if !caller.may(OwnerId(team.id.0), Access::Read) {
        team.members.retain(|member| member.role == TeamRole::Operator || Some(member.id) == caller.actor());
    }
    team
}

/// Deletes a team that has no provisions, with all that it owns. For its operators, and for admins.
#[utoipa::path(delete, path = "/v1/teams/{id}", params(("id" = TeamId, Path)),
    responses((status = 204, description = "The team is deleted.")))]
async fn delete_team(State(core): State<Core>, caller: Caller, Path(id): Path<TeamId>) -> Result<StatusCode> {
    let access = if caller.is_admin() { Access::Read } else { Access::Act };
    TEAMS.get::<Team>(&core.db, &caller, id, access).await?;
    let mut tx = begin_change(&core.db).await?;
    let unmade = "DELETE FROM launches WHERE owner_id = $1 AND provision_id IS NULL AND failure IS NOT NULL";
    sqlx::query(unmade).bind(id).execute(&mut *tx).await?;
    delete_owner(&mut tx, "team", id.0).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Adds a user to a team, or changes their role. For the team's operators.
#[utoipa::path(put, path = "/v1/teams/{id}/members/{username}", request_body = MemberRequest,
    params(("id" = TeamId, Path), ("username" = String, Path)),
    responses((status = 200, description = "The team.", body = Team)))]
async fn set_member(
    State(core): State<Core>,
    caller: Caller,
    Path((id, username)): Path<(TeamId, String)>,
    Json(member): Json<MemberRequest>,
) -> Result<Json<Team>> {
    TEAMS.get::<Team>(&core.db, &caller, id, Access::Act).await?;
    let mut tx = begin_change(&core.db).await?;
    let user = sqlx::query_scalar("SELECT id FROM users WHERE username = $1").bind(&username);
    let user = user.fetch_optional(&mut *tx).await?;
    let user = user.ok_or_else(|| Problem::not_found(format!("there is no user {username}")))?;
    let team = admit(&mut tx, id, user, member.role).await?;
    ensure_managed(&mut tx).await?;
    tx.commit().await?;
    Ok(Json(team))
}

/// Takes a user out of a team. For the team's operators; anyone may leave.
#[utoipa::path(delete, path = "/v1/teams/{id}/members/{username}",
    params(("id" = TeamId, Path), ("username" = String, Path)),
    responses((status = 204, description = "The user is out of the team.")))]
async fn remove_member(
    State(core): State<Core>,
    caller: Caller,
    Path((id, username)): Path<(TeamId, String)>,
) -> Result<StatusCode> {
    let team = find(&core, &caller, id).await?;
    let member = team.members.iter().find(|member| member.username == username);
    let member = member.ok_or_else(|| Problem::not_found(format!("{username} is not in team {}", team.name)))?;
    if caller.actor() != Some(member.id) {
        caller.require(OwnerId(id.0), Access::Act)?;
    }
    let mut tx = begin_change(&core.db).await?;
    let delete = sqlx::query("DELETE FROM team_members WHERE team_id = $1 AND user_id = $2");
    delete.bind(id).bind(member.id).execute(&mut *tx).await?;
    ensure_managed(&mut tx).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}
