//! `runnel user`, `team` and `token`.

use std::{io::IsTerminal, process::ExitCode};

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use shared_models::{
    ApiToken, ApiTokenRequest, Invitation, InvitationId, InvitationRequest, InvitationToken, MemberRequest,
    NewApiToken, NewInvitation, Team, TeamPlace, TeamRequest, TeamRole, User, UserRequest, UserRole, UserUpdate,
};

use super::{
    login,
    objects::{API_TOKENS, Collection, TEAMS, USERS},
};
use crate::{
    api::{Api, Refusal},
    arguments,
    context::Context,
    output::{self, word},
};

/// Manage users (for admins)
#[derive(clap::Subcommand)]
pub enum UserCommand {
    /// Add a user; the password is asked for, or read from standard input
    Add {
        username: String,
        /// Make them an admin
        #[arg(long)]
        admin: bool,
    },
    /// List the users
    List,
    /// Shut a user out, at once
    Disable { username: String },
    /// Let a disabled user in again
    Enable { username: String },
    /// Make a user an admin
    Promote { username: String },
    /// Make an admin an ordinary user
    Demote { username: String },
    /// Delete a user who has no provisions
    Delete {
        username: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

impl UserCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let change = async |username: &str, role, disabled| {
            api.patch(&USERS.address(&api, username).await?, &UserUpdate { role, disabled }).await
        };
        let user: User = match self {
            Self::List => return USERS.list(context, &api, &[]).await,
            Self::Delete { username, yes } => {
                confirm_deletion(&api, &USERS, &username, yes).await?;
                return USERS.delete(context, &api, &username).await;
            }
            Self::Add { username, admin } => {
                let role = if admin { UserRole::Admin } else { UserRole::User };
                api.post(USERS.path, &UserRequest { username, password: login::new_password()?, role }).await?
            }
            Self::Disable { username } => change(&username, None, Some(true)).await?,
            Self::Enable { username } => change(&username, None, Some(false)).await?,
            Self::Promote { username } => change(&username, Some(UserRole::Admin), None).await?,
            Self::Demote { username } => change(&username, Some(UserRole::User), None).await?,
        };
        let state = if user.disabled { "disabled" } else { "enabled" };
        context.print(&user, || format!("{}: {}, {state}", user.username, word(&user.role)))
    }
}

/// Manage teams, which own objects together
#[derive(clap::Subcommand)]
pub enum TeamCommand {
    /// Make a team, with you as its operator
    Add { name: String },
    /// List your teams
    List,
    /// Show a team's members
    Show { name: String },
    /// Add a member, or change a member's role
    AddMember {
        name: String,
        username: String,
        /// Let them change and use the team's objects, not only see them
        #[arg(long)]
        operator: bool,
        /// Let them only launch the team's offerings, and see their own launches
        #[arg(long, conflicts_with = "operator")]
        launcher: bool,
    },
    /// Print a link that lets people into a team
    Invite {
        name: String,
        /// The role that they get
        #[arg(long, default_value = "launcher", value_parser = ["launcher", "viewer", "operator"])]
        role: String,
        /// How many people it lets in
        #[arg(long, value_name = "N", default_value_t = 1)]
        uses: u16,
        /// How long it lasts [default: 7d]
        #[arg(long, value_name = "TIME", value_parser = arguments::seconds)]
        expires_in: Option<u32>,
        /// A reminder of whom it is for
        #[arg(long)]
        label: Option<String>,
    },
    /// List a team's invitations
    Invitations { name: String },
    /// Revoke an invitation, by its id
    RevokeInvitation { id: InvitationId },
    /// Accept an invitation
    Join {
        /// The invitation's link
        link: String,
    },
    /// Remove a member
    RemoveMember { name: String, username: String },
    /// Delete a team that has no provisions
    Delete {
        name: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

impl TeamCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let team: Team = match self {
            Self::List => return TEAMS.list(context, &api, &[]).await,
            Self::Delete { name, yes } => {
                confirm_deletion(&api, &TEAMS, &name, yes).await?;
                return TEAMS.delete(context, &api, &name).await;
            }
            Self::Add { name } => api.post(TEAMS.path, &TeamRequest { name }).await?,
            Self::Show { name } => TEAMS.find(&api, &name).await?,
            Self::AddMember { name, username, operator, launcher } => {
                let role = match (operator, launcher) {
                    (true, _) => TeamRole::Operator,
                    (_, true) => TeamRole::Launcher,
                    _ => TeamRole::Viewer,
                };
                api.put(&member(&api, &name, &username).await?, &MemberRequest { role }).await?
            }
            Self::Invite { name, role, uses, expires_in, label } => {
                let role = serde_json::from_value(role.into())?;
                let request =
                    InvitationRequest { name: label, role, uses: Some(uses), expires_at: expires_in.map(from_now) };
                let made: NewInvitation = api.for_team(Some(name)).post("/v1/invitations", &request).await?;
                return context.print(&made, || made.url.clone());
            }
            Self::Invitations { name } => return list_invitations(context, &api.for_team(Some(name))).await,
            Self::RevokeInvitation { id } => {
                api.delete::<()>(&format!("/v1/invitations/{id}")).await?;
                return context.print(&serde_json::json!({"deleted": id}), || "Revoked the invitation.".into());
            }
            Self::Join { link } => {
                let token = link.trim().rsplit('/').next().unwrap_or_default().to_owned();
                let place: TeamPlace =
                    api.for_team(None).post("/v1/invitation-acceptances", &InvitationToken { token }).await?;
                return context.print(&place, || format!("Your role in {} is {}.", place.team, word(&place.role)));
            }
            Self::RemoveMember { name, username } => {
                api.delete::<()>(&member(&api, &name, &username).await?).await?;
                return context
                    .print(&serde_json::json!({"removed": username}), || format!("Removed {username} from {name}."));
            }
        };
        let members = team.members.iter().map(|member| [member.username.clone(), word(&member.role)]);
        context.print(&team, || output::table(&["member", "role"], members))
    }
}

fn from_now(seconds: u32) -> DateTime<Utc> {
    Utc::now() + TimeDelta::seconds(seconds.into())
}

async fn list_invitations(context: &Context, api: &Api) -> Result<ExitCode> {
    let all: Vec<Invitation> = api.list("/v1/invitations", &[]).await?;
    let rows = all.iter().map(|it| {
        [
            it.object.id.to_string(),
            it.name.clone(),
            word(&it.role),
            it.uses_left.to_string(),
            output::time(it.expires_at),
        ]
    });
    context.print_list(&all, || match all.is_empty() {
        true => "No invitations.".into(),
        false => output::table(&["id", "label", "role", "uses left", "expires"], rows),
    })
}

/// Asks on a terminal before a user or a team is deleted, since all that they own goes too. A script is not asked.
pub async fn confirm_deletion(api: &Api, owners: &Collection, name: &str, yes: bool) -> Result<()> {
    if yes || !std::io::stdin().is_terminal() {
        return Ok(());
    }
    // A mistyped name is refused before the question.
    owners.address(api, name).await?;
    let question = format!(
        "Delete {name} for good, with all their clouds, private keys, templates, scripts and playbooks? \
         What they have retained stays in its cloud, and is no longer listed."
    );
    output::confirm_unless(yes, &question)
}

async fn member(api: &Api, team: &str, username: &str) -> Result<String> {
    Ok(format!("{}/members/{}", TEAMS.address(api, team).await?, openstack::segment(username)))
}

/// Manage API tokens, for scripts
#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it, this once; you are asked to log in afresh
    Add {
        name: String,
        /// It can read, but change nothing and see no secret
        #[arg(long)]
        read_only: bool,
        /// It can plan and check for drift, but change nothing in a cloud and see no secret
        #[arg(long, conflicts_with = "read_only")]
        plan_only: bool,
        /// It can touch only this provision: yours, or with --team the team's
        #[arg(long, value_name = "NAME")]
        provision: Option<String>,
        /// How long it lasts, such as 12h or 30d [default: 90d]
        #[arg(long, value_name = "TIME", value_parser = arguments::seconds)]
        expires_in: Option<u32>,
    },
    /// List your tokens
    List,
    /// Revoke a token
    Delete { name: String },
}

fn rights(token: &ApiToken) -> String {
    let verb = match (token.read_only, token.plan_only) {
        (true, _) => "read",
        (_, true) => "plan",
        _ => "change",
    };
    format!("{verb} {}", token.provision.as_deref().unwrap_or("anything"))
}

impl TokenCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::List => {
                let tokens: Vec<ApiToken> = api.list(API_TOKENS.path, &[]).await?;
                let rows =
                    tokens.iter().map(|token| [token.name.clone(), rights(token), output::time(token.expires_at)]);
                context.print_list(&tokens, || match tokens.is_empty() {
                    true => "No tokens.".into(),
                    false => output::table(&["name", "can", "expires"], rows),
                })
            }
            Self::Delete { name } => API_TOKENS.delete(context, &api, &name).await,
            Self::Add { name, read_only, plan_only, provision, expires_in } => {
                let expires_at = expires_in.map(from_now);
                let request = ApiTokenRequest { name, read_only, plan_only, provision, expires_at };
                let made: NewApiToken = match api.post(API_TOKENS.path, &request).await {
                    // A token may not beget another, or a stolen one could outlive its revocation.
                    Err(error) if Refusal::status_of(&error) == Some(403) => {
                        login::afresh(&api).await?.post(API_TOKENS.path, &request).await?
                    }
                    outcome => outcome?,
                };
                context.print(&made, || made.token.clone())
            }
        }
    }
}
