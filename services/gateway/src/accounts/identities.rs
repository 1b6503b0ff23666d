//! From an identity to an account: who may enter, and which teams their claims put them in.

use std::collections::BTreeMap;

use service::{Core, Problem, Result};
use shared_models::{TeamId, TeamRole, UserId};
use sqlx::PgConnection;

use super::provider::Identity;
use super::{begin_change, insert_owner, invitations};

/// The account of an identity, made if need be, with its session generation. Only the issuer and the subject find
/// one: a name or an address may be someone else's tomorrow.
pub async fn admit(core: &Core, identity: &Identity, invitation: Option<&str>) -> Result<(UserId, i32)> {
    let (rules, claims) = (&core.config.oidc, &identity.claims);
    let mut roles = BTreeMap::<&str, TeamRole>::new();
    for rule in rules.oidc_teams.iter().filter(|rule| rule.claim.holds(claims)) {
        let role = roles.entry(&rule.team).or_insert(rule.role);
        if rule.role == TeamRole::Operator {
            *role = rule.role;
        }
    }
    let is_admitted = !roles.is_empty() || rules.oidc_admit.iter().any(|rule| rule.holds(claims));

    let mut tx = begin_change(&core.db).await?;
    let known = sqlx::query_as(
        "SELECT id, session_generation, disabled, invited FROM users WHERE (issuer, subject) = ($1, $2)",
    );
    let known: Option<(UserId, i32, bool, bool)> =
        known.bind(&identity.issuer).bind(&identity.subject).fetch_optional(&mut *tx).await?;
    if !rules.oidc_require.iter().all(|rule| rule.holds(claims)) {
        if let Some((user, ..)) = known {
            shut_out(&mut tx, user).await?;
            tx.commit().await?;
        }
        return Err(Problem::forbidden("your identity lacks a claim that this server's operator requires of everyone"));
    }
    let may_enter = is_admitted || invitation.is_some();
    let (user, generation) = match known {
        Some((_, _, true, _)) => return Err(Problem::forbidden("your account here is disabled")),
        Some((user, generation, _, invited)) if invited || may_enter => (user, generation),
        Some((user, ..)) => {
            shut_out(&mut tx, user).await?;
            tx.commit().await?;
            return Err(Problem::forbidden(
                "your identity no longer has the claim that let you in; ask for an invitation",
            ));
        }
        None if may_enter => (create(&mut tx, identity).await?, 0),
        None => {
            return Err(Problem::forbidden(
                "you have no account here yet; ask your team for an invitation, and follow its link",
            ));
        }
    };
    renew_teams(&mut tx, user, &roles).await?;
    if let Some(token) = invitation {
        invitations::accept(&mut tx, token, user).await?;
        let update = sqlx::query("UPDATE users SET invited = true WHERE id = $1 AND NOT $2");
        update.bind(user).bind(is_admitted).execute(&mut *tx).await?;
    }
    tx.commit().await?;
    Ok((user, generation))
}

/// Ends what someone has been using Runnel with, now that they may no longer enter.
async fn shut_out(tx: &mut PgConnection, user: UserId) -> Result<()> {
    renew_teams(tx, user, &BTreeMap::new()).await?;
    sqlx::query("DELETE FROM api_tokens WHERE owner_id = $1").bind(user).execute(&mut *tx).await?;
    sqlx::query("UPDATE users SET session_generation = session_generation + 1 WHERE id = $1")
        .bind(user)
        .execute(tx)
        .await?;
    Ok(())
}

async fn create(tx: &mut PgConnection, identity: &Identity) -> Result<UserId> {
    let wanted = username(identity);
    let free = "SELECT name FROM (SELECT n, $1 || CASE WHEN n = 1 THEN '' ELSE '-' || n END AS name
                                  FROM generate_series(1, (SELECT count(*) + 1 FROM users)) n) names
                WHERE lower(name) NOT IN (SELECT lower(username) FROM users) ORDER BY n LIMIT 1";
    let name: String = sqlx::query_scalar(free).bind(wanted).fetch_one(&mut *tx).await?;
    let id = UserId(insert_owner(tx).await?);
    let insert = sqlx::query("INSERT INTO users (id, username, role, issuer, subject) VALUES ($1, $2, 'user', $3, $4)");
    insert.bind(id).bind(name).bind(&identity.issuer).bind(&identity.subject).execute(tx).await?;
    Ok(id)
}

/// A name for people to know the account by. It is only a label.
fn username(identity: &Identity) -> String {
    let given =
        ["preferred_username", "email", "name"].into_iter().filter_map(|claim| identity.claims.get(claim)?.as_str());
    let mut names = given.map(|text| {
        let letters = text.split('@').next().unwrap_or_default().replace(' ', ".");
        let letters = letters.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c));
        letters.skip_while(|c| !c.is_ascii_alphanumeric()).take(40).collect::<String>().to_lowercase()
    });
    names.find(|name| !name.is_empty()).unwrap_or_else(|| "user".into())
}

/// Makes the places that claims have given match `roles`. One that an operator gave stays as it is, and so does that of
/// a team's last operator.
async fn renew_teams(tx: &mut PgConnection, user: UserId, roles: &BTreeMap<&str, TeamRole>) -> Result<()> {
    let mut teams = Vec::new();
    for (name, role) in roles {
        let team = sqlx::query_scalar::<_, TeamId>("SELECT id FROM teams WHERE name = $1").bind(name);
        let Some(team) = team.fetch_optional(&mut *tx).await? else {
            tracing::warn!(team = name, "RUNNEL_OIDC_TEAMS names a team that does not exist");
            continue;
        };
        let upsert = "INSERT INTO team_members AS m (team_id, user_id, role, from_claims) VALUES ($1, $2, $3, true)
                      ON CONFLICT (user_id, team_id) DO UPDATE SET role = excluded.role
                      WHERE m.from_claims AND m.role <> excluded.role AND EXISTS (
                          SELECT FROM team_members WHERE team_id = $1 AND user_id <> $2 AND role = 'operator')";
        sqlx::query(upsert).bind(team).bind(user).bind(role).execute(&mut *tx).await?;
        teams.push(team.0);
    }
    let leave = "DELETE FROM team_members m WHERE user_id = $1 AND from_claims AND team_id <> ALL($2) AND EXISTS (
                     SELECT FROM team_members WHERE team_id = m.team_id AND user_id <> $1 AND role = 'operator')";
    sqlx::query(leave).bind(user).bind(teams).execute(tx).await?;
    Ok(())
}
