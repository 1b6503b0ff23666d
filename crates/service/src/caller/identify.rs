//! From a request's token and headers to its caller.

use axum::http::request::Parts;
use shared_models::{OwnerId, TeamRole, UserId};
use sqlx::types::Json;

use super::scope::{self, Scope};
use super::{Access, Caller, Membership, SentToken, TEAM_HEADER, core_of, launcher_refusal};
use crate::token::{self, API_TOKEN_PREFIX, Bearer, Verified};
use crate::{Core, Problem, Result};

#[derive(sqlx::FromRow)]
struct Standing {
    id: UserId,
    admin: bool,
    teams: Json<Vec<Membership>>,
    token_name: Option<String>,
    read_only: bool,
    plan_only: bool,
    provision: Option<String>,
    provision_owner: Option<OwnerId>,
}

/// Selects a user's standing: `$1` and `$2` are a login's user and generation, `$3` the digest of either token.
const STANDING: &str = "
    SELECT bearer.*, u.role = 'admin' AS admin, (
        SELECT coalesce(json_agg(json_build_object('id', t.id, 'name', t.name, 'role', m.role)), '[]')
        FROM team_members m JOIN teams t ON t.id = m.team_id WHERE m.user_id = u.id) AS teams
    FROM (SELECT owner_id AS id, name AS token_name, read_only, plan_only, provision, provision_owner
          FROM api_tokens WHERE digest = $3 AND expires_at > now()
          UNION ALL SELECT id, NULL, false, false, NULL, NULL FROM users WHERE id = $1 AND session_generation = $2
              AND NOT EXISTS (SELECT FROM ended_logins WHERE digest = $3)) bearer
    JOIN users u ON u.id = bearer.id WHERE NOT u.disabled";

/// How the routes start that are about the caller, whichever team the request names.
const ACCOUNT_ROUTES: [&str; 6] =
    ["/v1/me", "/v1/tokens", "/v1/api-tokens", "/v1/teams", "/v1/invitation-", "/v1/device-"];
/// How those start that a launcher may use for a team.
const LAUNCHER_ROUTES: [&str; 2] = ["/v1/offerings", "/v1/launches"];

impl Caller {
    /// Who sent a request and for which team, before any check of what the request would do.
    pub(super) async fn identify(parts: &Parts) -> Result<Self> {
        let core = core_of(parts)?;
        let token = token::bearer(&parts.headers)
            .ok_or_else(|| Problem::unauthorized("send a token as `Authorization: Bearer TOKEN`"))?;
        let mut caller = Self::authenticate(core, token).await?;
        let route = scope::route(parts);
        let is_one_of = |routes: &[&str]| routes.iter().any(|start| route.starts_with(start));
        // A token for a team's provision works for that team without being told.
        let implied = caller.scope.provision.as_ref().map(|(owner, _)| *owner).filter(|&owner| owner != caller.home);
        let implied = implied.filter(|_| !is_one_of(&ACCOUNT_ROUTES)).map(|owner| owner.to_string());
        let named = parts.headers.get(TEAM_HEADER).map(|team| String::from_utf8_lossy(team.as_bytes()).into_owned());
        if let Some(team) = named.or(implied) {
            caller.choose_team(core, &team).await?;
        }
        if let Some(team) = caller.launcher_of(caller.named).filter(|_| caller.named != caller.chosen)
            && !is_one_of(&ACCOUNT_ROUTES)
            && !is_one_of(&LAUNCHER_ROUTES)
        {
            return Err(launcher_refusal(team));
        }
        if caller.scope.provision.as_ref().is_some_and(|(owner, _)| *owner != caller.chosen)
            && !is_one_of(&ACCOUNT_ROUTES)
        {
            return Err(caller.scope.refusal());
        }
        Ok(caller)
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
                Bearer::Service { owner, actor, operation, token_name } => {
                    return Ok(Self { token_name, ..Self::plain(owner, actor, SentToken::Service(operation)) });
                }
            }
        };
        let (user, generation) = login.unzip();
        let standing: Option<Standing> =
            sqlx::query_as(STANDING).bind(user).bind(generation).bind(digest).fetch_optional(&core.db).await?;
        let standing = standing
            .ok_or_else(|| Problem::unauthorized("the token has expired or been revoked, or its user is disabled"))?;
        if core.request_rate.check_key(&standing.id).is_err() {
            let limit = core.config.requests_per_second;
            return Err(Problem::too_many(format!("you are sending more than {limit} requests a second"), 1));
        }
        let (launches_for, teams) = standing.teams.0.into_iter().partition(|team| team.role == TeamRole::Launcher);
        let scope =
            Scope { plan_only: standing.plan_only, provision: standing.provision_owner.zip(standing.provision) };
        Ok(Self {
            teams,
            launches_for,
            admin: standing.admin,
            read_only: standing.read_only || scope.is_narrow(),
            never_writes: standing.read_only,
            scope,
            token_name: standing.token_name,
            ..Self::plain(OwnerId(standing.id.0), Some(standing.id), sent)
        })
    }

    fn plain(home: OwnerId, actor: Option<UserId>, token: SentToken) -> Self {
        Self {
            home,
            chosen: home,
            named: home,
            actor,
            teams: Vec::new(),
            launches_for: Vec::new(),
            admin: false,
            read_only: false,
            never_writes: false,
            scope: Scope::default(),
            token,
            token_name: None,
            idempotency: None,
        }
    }

    async fn choose_team(&mut self, core: &Core, team: &str) -> Result<()> {
        let id = team.parse::<OwnerId>().ok();
        let is_meant = |own: &&Membership| own.name == team || Some(own.id) == id;
        self.named = match self.teams.iter().chain(&self.launches_for).find(is_meant) {
            Some(own) => own.id,
            None => {
                let found = sqlx::query_scalar("SELECT id FROM teams WHERE name = $1 OR id = $2").bind(team).bind(id);
                (found.fetch_optional(&core.db).await?)
                    .filter(|&id| self.may(id, Access::Read))
                    .ok_or_else(|| Problem::not_found(format!("you are in no team named {team}")))?
            }
        };
        // Lists trust `chosen`, so it is never a team whose objects the caller may not read.
        if self.may(self.named, Access::Read) {
            self.chosen = self.named;
        }
        Ok(())
    }
}
