//! Who is asking, and what they may do. Standing is read on every request, so a change takes effect at once.

mod identify;
pub(crate) mod scope;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use shared_models::{OperationId, OwnerId, TeamRole, UserId};
use sqlx::PgTransaction;

use self::scope::Scope;
use crate::http::idempotency::{self, Pending};
use crate::{Core, Problem, Result};

/// The header that names the team (by name or id) that a request creates for, or lists.
pub const TEAM_HEADER: &str = "runnel-team";

/// What a caller wants with an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// To see it, without its secrets. Open to its owner, the owning team's viewers and operators, and admins.
    Read,
    /// To change it, use it or have its secrets. Open to its owner and the owning team's operators.
    Act,
}

/// The authenticated sender of a request. A read-only token is refused here on anything but GET and HEAD.
#[derive(Clone)]
pub struct Caller {
    /// The user themselves, or the owner that a service works for.
    home: OwnerId,
    chosen: OwnerId,
    /// The same as `chosen`, unless the request names a team in which the caller is a launcher.
    named: OwnerId,
    actor: Option<UserId>,
    /// The teams whose objects the caller may read.
    teams: Vec<Membership>,
    launches_for: Vec<Membership>,
    admin: bool,
    /// For this request: a narrow token is read-only wherever its scope has not cleared it.
    read_only: bool,
    /// The token was made read-only.
    never_writes: bool,
    pub(crate) scope: Scope,
    token: SentToken,
    token_name: Option<String>,
    pub(crate) idempotency: Option<Pending>,
}

/// The token that a caller sent.
#[derive(Clone)]
pub enum SentToken {
    /// One that a password or a sign-in was traded for.
    Login { digest: Vec<u8>, expires_at: DateTime<Utc> },
    /// A named API token.
    Api { digest: Vec<u8> },
    /// A service's, with the operation that it is working on.
    Service(Option<OperationId>),
}

#[derive(Clone, Deserialize)]
struct Membership {
    id: OwnerId,
    name: String,
    role: TeamRole,
}

impl Caller {
    /// The owner of what this request creates, lists or looks up by name: the chosen team, or else the caller.
    pub fn owner(&self) -> OwnerId {
        self.chosen
    }

    /// [`Caller::owner`], provided that the caller may create things for it.
    pub fn acting_owner(&self) -> Result<OwnerId> {
        self.require(self.chosen, Access::Act).map(|()| self.chosen)
    }

    /// The user behind the request; none for scheduled work.
    pub fn actor(&self) -> Option<UserId> {
        self.actor
    }

    /// The operation that a calling service is working on.
    pub fn operation(&self) -> Option<OperationId> {
        if let SentToken::Service(operation) = self.token { operation } else { None }
    }

    /// Whether the caller is an admin.
    pub fn is_admin(&self) -> bool {
        self.admin
    }

    /// Whether the caller logged in, rather than sending an API token or being a service.
    pub fn has_logged_in(&self) -> bool {
        matches!(self.token, SentToken::Login { .. })
    }

    /// The token that the request came with.
    pub fn token(&self) -> &SentToken {
        &self.token
    }

    /// The name of the API token that the request came with, or that a calling service was asked with.
    pub fn token_name(&self) -> Option<&str> {
        self.token_name.as_deref()
    }

    /// The team that the request names, even if the caller is only a launcher there; or else the caller.
    pub fn named_owner(&self) -> OwnerId {
        self.named
    }

    /// The teams in which the caller is a launcher. That gives no access to their objects.
    pub fn launcher_teams(&self) -> Vec<OwnerId> {
        self.launches_for.iter().map(|team| team.id).collect()
    }

    /// Refuses a token that may not change things or have secrets, for a route that checks the user's rights itself.
    pub fn require_full_token(&self) -> Result<()> {
        if self.read_only { Err(self.token_refusal()) } else { Ok(()) }
    }

    /// Whether the token may plan but not apply, and so may not learn a secret.
    pub fn only_plans(&self) -> bool {
        self.scope.plan_only
    }

    /// The owner and the name of the one provision that the token is for, if it is for one.
    pub fn only_provision(&self) -> Option<(OwnerId, &str)> {
        self.scope.provision.as_ref().map(|(owner, name)| (*owner, name.as_str()))
    }

    /// Whether the token can only plan, or only touch one provision.
    pub fn has_narrow_token(&self) -> bool {
        self.scope.is_narrow()
    }

    /// The owners whose objects the caller may read; `None` for an admin, who may read all.
    pub fn readable_owners(&self) -> Option<Vec<OwnerId>> {
        (!self.admin).then(|| self.teams.iter().map(|team| team.id).chain([self.home]).collect())
    }

    /// Whether the caller has this access to `owner`'s objects.
    pub fn may(&self, owner: OwnerId, access: Access) -> bool {
        let team = self.teams.iter().find(|team| team.id == owner);
        match access {
            Access::Read => owner == self.home || team.is_some() || self.admin,
            Access::Act => {
                !self.read_only && (owner == self.home || team.is_some_and(|team| team.role == TeamRole::Operator))
            }
        }
    }

    /// Like [`Caller::may`], with the refusal: 404 for a stranger, 403 for someone who may only look.
    pub fn require(&self, owner: OwnerId, access: Access) -> Result<()> {
        if self.may(owner, access) {
            Ok(())
        } else if let Some(team) = self.launcher_of(owner) {
            Err(launcher_refusal(team))
        } else if !self.may(owner, Access::Read) {
            Err(Problem::not_found("there is no such object"))
        } else if self.read_only {
            Err(self.token_refusal())
        } else if let Some(team) = self.teams.iter().find(|team| team.id == owner) {
            Err(Problem::forbidden(format!("you are a viewer of team {}, and this takes an operator", team.name)))
        } else {
            Err(Problem::forbidden("an admin may read others' objects, but not change or use them, nor see secrets"))
        }
    }

    /// Commits a POST's effect together with its `Idempotency-Key`, and makes the reply.
    pub async fn commit(
        &self,
        mut tx: PgTransaction<'_>,
        status: StatusCode,
        reply: &impl Serialize,
    ) -> Result<Response> {
        let body = serde_json::to_string(reply)?;
        if let Some(pending) = &self.idempotency {
            pending.record(&mut *tx, status, &body).await?;
        }
        tx.commit().await?;
        Ok(idempotency::json_reply(status, body))
    }

    fn launcher_of(&self, owner: OwnerId) -> Option<&Membership> {
        self.launches_for.iter().find(|team| team.id == owner)
    }

    fn token_refusal(&self) -> Problem {
        if self.never_writes { Scope::default().refusal() } else { self.scope.refusal() }
    }
}

fn launcher_refusal(team: &Membership) -> Problem {
    Problem::forbidden(format!("you are a launcher of team {}, and can only use its offerings", team.name))
}

fn core_of(parts: &Parts) -> Result<&Core> {
    parts.extensions.get::<Core>().ok_or_else(|| Problem::internal("a route is served without a core"))
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        if let Some(caller) = parts.extensions.get::<Self>() {
            return Ok(caller.clone());
        }
        let mut caller = Self::identify(parts).await?;
        if caller.read_only && !parts.method.is_safe() {
            return Err(caller.token_refusal());
        }
        if caller.scope.clears_read(core_of(parts)?, parts).await? {
            caller.read_only = caller.never_writes;
        }
        Ok(caller)
    }
}

/// Another service, working for one owner. Every route under `/internal` takes this in place of a [`Caller`].
pub struct Internal(pub Caller);

impl<S: Sync> FromRequestParts<S> for Internal {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, state).await?;
        match caller.token {
            SentToken::Service(_) => Ok(Self(caller)),
            SentToken::Login { .. } | SentToken::Api { .. } => {
                Err(Problem::forbidden("this route is for Runnel's own services"))
            }
        }
    }
}
