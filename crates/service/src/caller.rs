//! Who is asking, and what they may do. Standing is read on every request, so a change takes effect at once.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use shared_models::{OperationId, OwnerId, UserId};
use sqlx::PgTransaction;
use sqlx::types::Json;

use crate::http::idempotency::{self, Pending};
use crate::token::{self, API_TOKEN_PREFIX, Bearer, Verified};
use crate::{Core, Problem, Result};

/// The header that names the team (by name or id) that a request creates for, or lists.
pub const TEAM_HEADER: &str = "runnel-team";

/// What a caller wants with an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// To see it, without its secrets. Open to its owner, the owning team's members, and admins.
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
    actor: Option<UserId>,
    teams: Vec<Membership>,
    admin: bool,
    read_only: bool,
    token: SentToken,
    pub(crate) idempotency: Option<Pending>,
}

/// The token that a caller sent.
#[derive(Clone)]
pub enum SentToken {
    /// One that a password was traded for.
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
    operator: bool,
}

/// Selects a user's standing: `$1` and `$2` are a login's user and generation, `$3` the digest of either token.
const STANDING: &str = "
    SELECT u.id, u.role = 'admin', bearer.read_only, (
        SELECT coalesce(json_agg(json_build_object('id', t.id, 'name', t.name, 'operator', m.role = 'operator')), '[]')
        FROM team_members m JOIN teams t ON t.id = m.team_id WHERE m.user_id = u.id)
    FROM (SELECT id, false AS read_only FROM users WHERE id = $1 AND session_generation = $2
              AND NOT EXISTS (SELECT FROM ended_logins WHERE digest = $3)
          UNION ALL SELECT owner_id, read_only FROM api_tokens WHERE digest = $3 AND expires_at > now()) bearer
    JOIN users u ON u.id = bearer.id WHERE NOT u.disabled";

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

    /// Whether the caller logged in with a password, rather than sending an API token or being a service.
    pub fn has_logged_in(&self) -> bool {
        matches!(self.token, SentToken::Login { .. })
    }

    /// The token that the request came with.
    pub fn token(&self) -> &SentToken {
        &self.token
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
            Access::Act => !self.read_only && (owner == self.home || team.is_some_and(|team| team.operator)),
        }
    }

    /// Like [`Caller::may`], with the refusal: 404 for a stranger, 403 for someone who may only look.
    pub fn require(&self, owner: OwnerId, access: Access) -> Result<()> {
        if self.may(owner, access) {
            Ok(())
        } else if !self.may(owner, Access::Read) {
            Err(Problem::not_found("there is no such object"))
        } else if self.read_only {
            Err(read_only())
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

    async fn authenticate(core: &Core, token: &str) -> Result<Self> {
        let (sent, login, digest) = if token.starts_with(API_TOKEN_PREFIX) {
            let digest = token::digest(token);
            (SentToken::Api { digest: digest.clone() }, None, digest)
        } else {
            let Verified { bearer, expires_at, digest } = core.signing_key.verify(token)?;
            match bearer {
                Bearer::User { sub, generation } => {
                    (SentToken::Login { digest: digest.clone(), expires_at }, Some((sub, generation)), digest)
                }
                Bearer::Service { owner, actor, operation } => {
                    return Ok(Self::plain(owner, actor, SentToken::Service(operation)));
                }
            }
        };
        let (user, generation) = login.unzip();
        let standing: Option<(UserId, bool, bool, Json<Vec<Membership>>)> =
            sqlx::query_as(STANDING).bind(user).bind(generation).bind(digest).fetch_optional(&core.db).await?;
        let (user, admin, read_only, Json(teams)) = standing
            .ok_or_else(|| Problem::unauthorized("the token has expired or been revoked, or its user is disabled"))?;
        if core.request_rate.check_key(&user).is_err() {
            let limit = core.config.requests_per_second;
            return Err(Problem::too_many(format!("you are sending more than {limit} requests a second"), 1));
        }
        Ok(Self { teams, admin, read_only, ..Self::plain(OwnerId(user.0), Some(user), sent) })
    }

    fn plain(home: OwnerId, actor: Option<UserId>, token: SentToken) -> Self {
        Self { home, chosen: home, actor, teams: Vec::new(), admin: false, read_only: false, token, idempotency: None }
    }

    async fn choose_team(&mut self, core: &Core, team: &str) -> Result<()> {
        let id = team.parse::<OwnerId>().ok();
        if let Some(own) = self.teams.iter().find(|own| own.name == team || Some(own.id) == id) {
            self.chosen = own.id;
            return Ok(());
        }
        let found = sqlx::query_scalar("SELECT id FROM teams WHERE name = $1 OR id = $2").bind(team).bind(id);
        self.chosen = (found.fetch_optional(&core.db).await?)
            .filter(|&id| self.may(id, Access::Read))
            .ok_or_else(|| Problem::not_found(format!("you are in no team named {team}")))?;
        Ok(())
    }
}

fn read_only() -> Problem {
    Problem::forbidden("this API token is read-only")
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        if let Some(caller) = parts.extensions.get::<Self>() {
            return Ok(caller.clone());
        }
        let core =
            parts.extensions.get::<Core>().ok_or_else(|| Problem::internal("a route is served without a core"))?;
        let token = token::bearer(&parts.headers)
            .ok_or_else(|| Problem::unauthorized("send a token as `Authorization: Bearer TOKEN`"))?;
        let mut caller = Self::authenticate(core, token).await?;
        if caller.read_only && !parts.method.is_safe() {
            return Err(read_only());
        }
        if let Some(team) = parts.headers.get(TEAM_HEADER) {
            caller.choose_team(core, &String::from_utf8_lossy(team.as_bytes())).await?;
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
