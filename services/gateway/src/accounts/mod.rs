//! Users, teams and their tokens.

mod api_tokens;
mod devices;
mod identities;
mod invitations;
pub mod login;
pub mod password;
mod provider;
mod sign_in;
pub mod teams;
pub mod users;

use axum::extract::State;
use service::{Caller, Core, Json, ListQuery, Problem, Query, Result, Table};
use shared_models::{Page, ProblemType, SecretRead, UserId};
use sqlx::{PgConnection, PgPool, PgTransaction};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

pub use self::login::reset_password;
pub use self::users::create_first_admin;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .merge(login::routes())
        .merge(users::routes())
        .merge(teams::routes())
        .merge(api_tokens::routes())
        .merge(invitations::routes())
        .merge(sign_in::routes())
        .merge(devices::routes())
        .routes(routes!(list_secret_reads))
}

/// Lists who took which secret out, newest first.
#[utoipa::path(get, path = "/v1/secret-reads", params(ListQuery),
    responses((status = 200, description = "A page of records.", body = Page<SecretRead>)))]
async fn list_secret_reads(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<SecretRead>>> {
    Table::new("secret_reads", "record").list(&core.db, &caller, &query).await.map(Json)
}

fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

pub fn user_of(caller: &Caller) -> Result<UserId> {
    caller.actor().ok_or_else(|| Problem::forbidden("only a user can do this"))
}

/// Begins a change of who is what. These take turns, so that two at once cannot remove the last admin or operator.
async fn begin_change(db: &PgPool) -> Result<PgTransaction<'static>> {
    let mut tx = db.begin().await?;
    sqlx::query("LOCK TABLE users IN SHARE ROW EXCLUSIVE MODE").execute(&mut *tx).await?;
    Ok(tx)
}

/// Refuses a change that has left nobody to manage the users, or some team.
async fn ensure_managed(tx: &mut PgConnection) -> Result<()> {
    let admins = "SELECT EXISTS (SELECT FROM users WHERE role = 'admin' AND NOT disabled)";
    if !sqlx::query_scalar::<_, bool>(admins).fetch_one(&mut *tx).await? {
        return Err(Problem::conflict("that would leave no admin"));
    }
    let orphan = "SELECT name FROM teams t
                  WHERE NOT EXISTS (SELECT FROM team_members WHERE team_id = t.id AND role = 'operator') LIMIT 1";
    match sqlx::query_scalar::<_, String>(orphan).fetch_optional(tx).await? {
        Some(team) => Err(Problem::conflict(format!("that would leave team {team} with no operator"))),
        None => Ok(()),
    }
}

/// Refuses a name that `lookalikes` finds, whatever its case: people would take one for the other. No index holds
/// this, since names that were stored earlier may differ only in case.
async fn ensure_distinct(tx: &mut PgConnection, noun: &str, lookalikes: &'static str, name: &str) -> Result<()> {
    match sqlx::query_scalar::<_, String>(lookalikes).bind(name).fetch_optional(tx).await? {
        Some(taken) => {
            Err(Problem::conflict(format!("the {noun} name {taken} is taken")).of_type(ProblemType::NameTaken))
        }
        None => Ok(()),
    }
}

async fn insert_owner(tx: &mut PgConnection) -> Result<Uuid> {
    Ok(sqlx::query_scalar("INSERT INTO owners VALUES ($1) RETURNING id").bind(Uuid::now_v7()).fetch_one(tx).await?)
}

/// Deletes a user or a team that has no provisions, with all else that it owns.
async fn delete_owner(tx: &mut PgConnection, noun: &'static str, id: Uuid) -> Result<()> {
    sqlx::query("SELECT FROM owners WHERE id = $1 FOR UPDATE").bind(id).execute(&mut *tx).await?;
    Table::new("owners", noun).ensure_unused(tx, id).await?;
    let busy = "SELECT EXISTS (SELECT FROM operations WHERE owner_id = $1 AND finished_at IS NULL)";
    if sqlx::query_scalar(busy).bind(id).fetch_one(&mut *tx).await? {
        return Err(Problem::conflict(format!("this {noun} has unfinished operations")).of_type(ProblemType::Busy));
    }
    sqlx::query("DELETE FROM owners WHERE id = $1").bind(id).execute(tx).await?;
    Ok(())
}
