//! Users, whom admins manage.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use secrecy::ExposeSecret;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Table};
use shared_models::{Page, User, UserId, UserRequest, UserRole, UserUpdate};
use sqlx::PgConnection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::password::{self, Turn};
use super::{begin_change, delete_owner, ensure_distinct, ensure_managed, insert_owner, user_of};

/// A user owns their own row, so the usual scoping shows each user themselves and an admin everyone.
const USERS: Table = Table::new(
    "(SELECT *, id AS owner_id, username AS name, CASE WHEN disabled THEN 'disabled' ELSE 'enabled' END AS state
      FROM users) users",
    "user",
)
.states(&["enabled", "disabled"])
.oldest_first();

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(get_me)).routes(routes!(create_user, list_users)).routes(routes!(
        get_user,
        update_user,
        delete_user
    ))
}

/// Makes the user `admin` if there are no users. Returns the password if it had to be generated.
pub async fn create_first_admin(core: &Core) -> anyhow::Result<Option<String>> {
    let any_user = || sqlx::query_scalar::<_, bool>("SELECT EXISTS (SELECT FROM users)");
    if any_user().fetch_one(&core.db).await? {
        return Ok(None);
    }
    let given = core.config.admin_password.as_ref().map(ExposeSecret::expose_secret).filter(|given| !given.is_empty());
    let password = given.map_or_else(password::generate, str::to_owned);
    if let Err(weakness) = password::check(&password) {
        tracing::warn!("RUNNEL_ADMIN_PASSWORD is used, but should be changed: {weakness}");
    }
    let hash = Turn::wait().await?.hash(&password).await?;
    let mut tx = begin_change(&core.db).await?;
    // Another gateway may have been quicker.
    if any_user().fetch_one(&mut *tx).await? {
        return Ok(None);
    }
    insert(&mut tx, "admin", &hash, UserRole::Admin).await?;
    tx.commit().await?;
    Ok(given.is_none().then_some(password))
}

async fn insert(tx: &mut PgConnection, username: &str, hash: &str, role: UserRole) -> Result<User> {
    let id = insert_owner(tx).await?;
    let insert =
        sqlx::query_as("INSERT INTO users (id, username, password_hash, role) VALUES ($1, $2, $3, $4) RETURNING *");
    let inserted = insert.bind(id).bind(username).bind(hash).bind(role).fetch_one(tx).await;
    inserted.map_err(|error| USERS.name_taken(username, error))
}

fn require_admin(caller: &Caller) -> Result<()> {
    if caller.is_admin() { Ok(()) } else { Err(Problem::forbidden("only an admin can manage users")) }
}

/// Wider than other names, so that an email address will do.
fn check_username(name: &str) -> Result<()> {
    service::check_name(&name.replace(['@', '+'], "."))
}

/// Shows who you are.
#[utoipa::path(get, path = "/v1/me", responses((status = 200, description = "You.", body = User)))]
async fn get_me(State(core): State<Core>, caller: Caller) -> Result<Json<User>> {
    USERS.get(&core.db, &caller, user_of(&caller)?, Access::Read).await.map(Json)
}

/// Makes a user. For admins.
#[utoipa::path(post, path = "/v1/users", request_body = UserRequest,
    responses((status = 201, description = "The new user.", body = User)))]
pub async fn create_user(State(core): State<Core>, caller: Caller, Json(new): Json<UserRequest>) -> Result<Response> {
    require_admin(&caller)?;
    check_username(&new.username)?;
    password::check(&new.password)?;
    let hash = Turn::wait().await?.hash(&new.password).await?;
    let mut tx = begin_change(&core.db).await?;
    ensure_distinct(&mut tx, "user", "SELECT username FROM users WHERE lower(username) = lower($1)", &new.username)
        .await?;
    let user = insert(&mut tx, &new.username, &hash, new.role).await?;
    caller.commit(tx, StatusCode::CREATED, &user).await
}

/// Lists the users. For admins.
#[utoipa::path(get, path = "/v1/users", params(ListQuery),
    responses((status = 200, description = "A page of users.", body = Page<User>)))]
pub async fn list_users(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<User>>> {
    require_admin(&caller)?;
    USERS.list(&core.db, &caller, &ListQuery { all: true, ..query }).await.map(Json)
}

/// Shows a user: yourself or, for an admin, anyone.
#[utoipa::path(get, path = "/v1/users/{id}", params(("id" = UserId, Path)),
    responses((status = 200, description = "The user.", body = User)))]
pub async fn get_user(State(core): State<Core>, caller: Caller, Path(id): Path<UserId>) -> Result<Json<User>> {
    USERS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Disables or enables a user, or changes their role, with effect at once. For admins.
#[utoipa::path(patch, path = "/v1/users/{id}", params(("id" = UserId, Path)), request_body = UserUpdate,
    responses((status = 200, description = "The changed user.", body = User)))]
pub async fn update_user(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<UserId>,
    Json(change): Json<UserUpdate>,
) -> Result<Json<User>> {
    USERS.get::<User>(&core.db, &caller, id, Access::Read).await?;
    require_admin(&caller)?;
    let mut tx = begin_change(&core.db).await?;
    // Logins from before a user was disabled stay dead when the user is enabled again.
    let update = "UPDATE users SET role = coalesce($2, role), disabled = coalesce($3, disabled), updated_at = now(),
                  session_generation = session_generation + ($3 IS TRUE)::integer WHERE id = $1 RETURNING *";
    let user = sqlx::query_as(update).bind(id).bind(change.role).bind(change.disabled).fetch_optional(&mut *tx).await?;
    ensure_managed(&mut tx).await?;
    tx.commit().await?;
    user.map(Json).ok_or_else(|| USERS.not_found(id))
}

/// Deletes a user who has no provisions, with their clouds, keys and all else that they own. For admins.
#[utoipa::path(delete, path = "/v1/users/{id}", params(("id" = UserId, Path)),
    responses((status = 204, description = "The user is deleted.")))]
pub async fn delete_user(State(core): State<Core>, caller: Caller, Path(id): Path<UserId>) -> Result<StatusCode> {
    USERS.get::<User>(&core.db, &caller, id, Access::Read).await?;
    require_admin(&caller)?;
    let mut tx = begin_change(&core.db).await?;
    // A launch is the team's, and names its person by their row here.
    Table::new("users", "user").ensure_unused(&mut tx, id).await?;
    delete_owner(&mut tx, "user", id.0).await?;
    ensure_managed(&mut tx).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}
