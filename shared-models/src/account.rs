//! Users, teams and tokens. Requests that hold a password have no `Debug`, so that they cannot be logged.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{ApiTokenId, OwnedObject, OwnerId, TeamId, UserId};

/// An account.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub id: UserId,
    pub username: String,
    pub role: UserRole,
    /// A disabled user cannot log in, and none of their tokens work.
    pub disabled: bool,
    /// The identity provider that they sign in with; null for a local account.
    #[serde(default)]
    pub issuer: Option<String>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// An admin manages users, and reads everyone's objects but not their secrets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum UserRole {
    #[default]
    User,
    Admin,
}

/// A new user.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserRequest {
    pub username: String,
    #[schema(min_length = 8, format = Password)]
    pub password: String,
    #[serde(default)]
    pub role: UserRole,
}

/// What an admin can change of a user. What is left out stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserUpdate {
    pub role: Option<UserRole>,
    pub disabled: Option<bool>,
}

/// A change of one's own password.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PasswordChange {
    #[schema(format = Password)]
    pub current_password: String,
    #[schema(min_length = 8, format = Password)]
    pub new_password: String,
}

/// A login.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenRequest {
    pub username: String,
    #[schema(format = Password)]
    pub password: String,
}

/// A short-lived token, to send as `Authorization: Bearer TOKEN`.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenResponse {
    pub token: String,
    pub expires_at: DateTime<Utc>,
}

/// A named, revocable token for scripts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct ApiToken {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<ApiTokenId>,
    pub name: String,
    /// It can read, but change nothing and see no secret.
    pub read_only: bool,
    /// It can read, plan, preview and check for drift, but change nothing in a cloud and see no secret.
    #[serde(default)]
    pub plan_only: bool,
    /// The name of the one provision that it can touch.
    #[serde(default)]
    pub provision: Option<String>,
    /// Whose that provision is.
    #[serde(default)]
    pub provision_owner: Option<OwnerId>,
    pub expires_at: DateTime<Utc>,
}

/// A new API token.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApiTokenRequest {
    pub name: String,
    #[serde(default)]
    pub read_only: bool,
    /// It can read, plan, preview and check for drift, but change nothing in a cloud and see no secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plan_only: bool,
    /// The name of the one provision that it can touch: yours, or that of the team in `Runnel-Team`. It need not exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provision: Option<String>,
    /// In 90 days unless given.
    pub expires_at: Option<DateTime<Utc>>,
}

/// An API token with its secret, which is shown only when it is made.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewApiToken {
    #[serde(flatten)]
    pub details: ApiToken,
    pub token: String,
}

/// Users who own objects together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct Team {
    pub id: TeamId,
    pub name: String,
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    pub members: Vec<TeamMember>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// A user's place in a team.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TeamMember {
    pub id: UserId,
    pub username: String,
    pub role: TeamRole,
}

/// A viewer reads the team's objects. An operator also changes and uses them, and manages the members.
/// A launcher sees only the team's offerings and their own launches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TeamRole {
    Viewer,
    Operator,
    Launcher,
}

/// A new team. Whoever makes it is its first operator.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TeamRequest {
    pub name: String,
}

/// The role to give a user in a team.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MemberRequest {
    pub role: TeamRole,
}

/// The record that a secret was handed out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct SecretRead {
    pub id: Uuid,
    #[cfg_attr(feature = "sqlx", sqlx(rename = "owner_id"))]
    pub owner: OwnerId,
    /// Who asked for it.
    pub actor_id: Option<UserId>,
    /// The id of the object that holds the secret.
    #[cfg_attr(feature = "sqlx", sqlx(rename = "subject"))]
    pub subject_id: Uuid,
    /// Which secret it was.
    pub name: String,
    pub created_at: DateTime<Utc>,
}
