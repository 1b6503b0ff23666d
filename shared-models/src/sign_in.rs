//! Signing in through an identity provider or from another device, and invitations to teams.
//!
//! What holds a secret has no `Debug`, so that it cannot be logged.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{InvitationId, OwnedObject, TeamId, TeamRole};

/// How people sign in here, beside with a password.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignInOptions {
    /// What to call the identity provider; null if there is none.
    pub provider: Option<String>,
}

/// Begins a sign-in through the identity provider.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SignInRequest {
    /// The token of an invitation to accept on the way in.
    pub invitation: Option<String>,
}

/// A sign-in that has begun. It has ten minutes to finish.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartedSignIn {
    /// Where to send the browser. The provider sends it back to the dashboard.
    pub url: String,
    /// To keep in that browser, and to finish with.
    pub secret: String,
}

/// Finishes a sign-in with what the provider sent the browser back with.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SignInCompletion {
    pub secret: String,
    pub state: String,
    pub code: String,
    /// The provider's `iss` parameter, if it sent one.
    pub issuer: Option<String>,
}

/// A command line's wish to log in, which someone has ten minutes to approve in a browser.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeviceLogin {
    /// The secret to ask for the token with.
    pub device_code: String,
    /// What the person enters in the browser.
    pub user_code: String,
    /// The page to enter it on.
    pub url: String,
    pub expires_at: DateTime<Utc>,
}

/// Asks whether a device's login has been approved.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeviceTokenRequest {
    pub device_code: String,
}

/// Lets the device that shows this code log in as you.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeviceApproval {
    pub user_code: String,
}

/// Makes a link that lets people into a team.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct InvitationRequest {
    /// A reminder of whom it is for; the role unless given.
    pub name: Option<String>,
    /// `launcher` unless given.
    pub role: Option<TeamRole>,
    /// How many people it lets in; one unless given.
    #[schema(minimum = 1, maximum = 10000)]
    pub uses: Option<u16>,
    /// In seven days unless given, and within 90.
    pub expires_at: Option<DateTime<Utc>>,
}

/// An invitation to a team, which is its owner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<InvitationId>,
    pub name: String,
    pub role: TeamRole,
    #[cfg_attr(feature = "sqlx", sqlx(try_from = "i32"))]
    pub uses_left: u32,
    pub expires_at: DateTime<Utc>,
}

/// An invitation with its link, which is shown only when it is made.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewInvitation {
    #[serde(flatten)]
    pub details: Invitation,
    pub url: String,
    /// The last part of the link.
    pub token: String,
}

/// Names an invitation by the last part of its link.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InvitationToken {
    pub token: String,
}

/// A place in a team, which an invitation offers or has given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct TeamPlace {
    pub team_id: TeamId,
    pub team: String,
    pub role: TeamRole,
}
