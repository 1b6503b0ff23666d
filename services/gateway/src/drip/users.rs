//! `/manager/v1.0/user`.

use axum::http::StatusCode;
use client::Client;
use client::gateway::{self, USERS};
use drip::v1;
use service::{Json, Path, Problem, Result};
use shared_models::{User, UserId, UserRequest, UserRole, UserUpdate};

use super::api::Api;
use super::session::Session;
use super::{parse_id, required};
use crate::accounts::{login, password};

pub fn add(api: &mut Api) {
    let path = |rest: &str| format!("/manager/v1.0/user/{rest}");
    api.post(&path("register"), "Make a user", register).takes::<v1::User>();
    api.post(&path("modify"), "Change a user's roles or standing, or one's own password", modify).takes::<v1::User>();
    api.get(&path("{id}"), "Read a user", read).gives::<v1::User>();
    api.get(&path("ids"), "List the ids of users", ids).gives_strings();
    api.get(&path("all"), "List the users", all).gives_each::<v1::User>();
    api.delete(&path("{id}"), "Delete a user who has no provisions, with all that they own", delete);
}

fn role(roles: &[String]) -> Result<UserRole> {
    let mut role = UserRole::User;
    for name in roles {
        match name.to_uppercase().trim_start_matches("ROLE_") {
            "USER" => {}
            "ADMIN" => role = UserRole::Admin,
            _ => return Err(Problem::bad_request("`roles` may hold only USER and ADMIN")),
        }
    }
    Ok(role)
}

pub async fn create(session: &Session, username: String, password: String, role: UserRole) -> Result<UserId> {
    match session.call(gateway::create_user(&UserRequest { username, password, role })).await {
        Ok(user) => Ok(user.id),
        Err(problem) if problem.status == StatusCode::CONFLICT => Err(Problem::bad_request(problem.detail)),
        Err(problem) => Err(problem),
    }
}

async fn update(session: &Session, id: UserId, change: UserUpdate) -> Result<()> {
    session.call(gateway::update_user(id, &change)).await.map(drop)
}

async fn get(session: &Session, id: &str) -> Result<User> {
    session.require_admin()?;
    session.call(USERS.get(parse_id(id, "user")?)).await
}

async fn register(session: Session, Json(user): Json<v1::User>) -> Result<String> {
    session.require_admin()?;
    let (is_enabled, role) = (user.flags() == [Some(true); 4], role(&user.roles.unwrap_or_default())?);
    let id = create(&session, required(user.username, "username")?, required(user.password, "password")?, role).await?;
    if !is_enabled {
        update(&session, id, UserUpdate { role: None, disabled: Some(true) }).await?;
        session.warn("the user cannot log in until `enabled` and the three other booleans are all true");
    }
    Ok(id.to_string())
}

/// What the request leaves out stays as it is.
async fn modify(session: Session, Json(given): Json<v1::User>) -> Result<String> {
    session.require_admin()?;
    let user = match (&given.id, &given.username) {
        (Some(id), _) => get(&session, id).await?,
        (None, name) => {
            let name = required(name.clone(), "id")?;
            let found = list(&session, Some(name)).await?.pop();
            found.ok_or_else(|| Problem::not_found("there is no user of that name"))?
        }
    };
    if given.username.as_ref().is_some_and(|name| *name != user.username) {
        return Err(Problem::bad_request("a user's name cannot be changed"));
    }
    if let Some(password) = &given.password {
        if session.caller.actor() != Some(user.id) {
            return Err(Problem::forbidden(
                "an admin who could set a user's password could act as that user; leave `password` out",
            ));
        }
        password::check(password)?;
    }
    let disabled = if given.flags().contains(&Some(false)) { Some(true) } else { given.enabled.map(|_| false) };
    update(&session, user.id, UserUpdate { role: given.roles.as_deref().map(role).transpose()?, disabled }).await?;
    if let Some(password) = &given.password {
        login::set_password(&session.core, &user.username, password).await?;
    }
    Ok(user.id.to_string())
}

async fn read(session: Session, Path(id): Path<String>) -> Result<Json<v1::User>> {
    Ok(Json(get(&session, &id).await?.into()))
}

async fn list(session: &Session, name: Option<String>) -> Result<Vec<User>> {
    session.all(name.map_or_else(|| USERS.list(), |name| USERS.named(&name))).await
}

async fn ids(session: Session) -> Result<Json<Vec<UserId>>> {
    Ok(Json(list(&session, None).await?.iter().map(|user| user.id).collect()))
}

async fn all(session: Session) -> Result<Json<Vec<v1::User>>> {
    Ok(Json(list(&session, None).await?.into_iter().map(Into::into).collect()))
}

async fn delete(session: Session, Path(id): Path<String>) -> Result<String> {
    let id = get(&session, &id).await?.id;
    session.delete(USERS.delete(id)).await?;
    Ok(format!("Deleted : {id}"))
}
