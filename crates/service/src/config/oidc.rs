//! The settings of signing in through an OpenID Connect provider, and the rules on its claims.

use std::str::FromStr;

use clap::Args;
use secrecy::SecretString;
use serde_json::{Map, Value};
use shared_models::TeamRole;
use url::{Host, Url};

/// Which provider people sign in with, who may enter, and which teams they join.
#[derive(Debug, Clone, Args)]
pub struct OidcConfig {
    /// The OpenID Connect provider that people may sign in with, exactly as its tokens name it
    #[arg(long, env = "RUNNEL_OIDC_ISSUER", value_name = "URL", value_parser = issuer, requires = "oidc_client_id")]
    pub oidc_issuer: Option<String>,
    /// Runnel's client id at that provider
    #[arg(long, env = "RUNNEL_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,
    /// Runnel's client secret there, unless it is a public client
    #[arg(
        long,
        env = "RUNNEL_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true,
        requires = "oidc_issuer"
    )]
    pub oidc_client_secret: Option<SecretString>,
    /// What the sign-in page calls the provider [default: its host name]
    #[arg(long, env = "RUNNEL_OIDC_NAME", value_name = "NAME", requires = "oidc_issuer")]
    pub oidc_name: Option<String>,
    /// The scopes to ask for beside openid, with commas
    #[arg(long, env = "RUNNEL_OIDC_SCOPES", default_value = "profile,email", value_name = "SCOPES")]
    pub oidc_scopes: String,
    /// Claims that everyone must have, even with an invitation: CLAIM=VALUE, with commas
    #[arg(long, env = "RUNNEL_OIDC_REQUIRE", value_delimiter = ',', value_name = "RULES", requires = "oidc_issuer")]
    pub oidc_require: Vec<ClaimRule>,
    /// Claims of which any one lets a person in with no invitation: CLAIM=VALUE, with commas; sub=* for everyone
    #[arg(long, env = "RUNNEL_OIDC_ADMIT", value_delimiter = ',', value_name = "RULES", requires = "oidc_issuer")]
    pub oidc_admit: Vec<ClaimRule>,
    /// Claims that let a person in and into a team: CLAIM=VALUE:TEAM:ROLE, with commas
    #[arg(long, env = "RUNNEL_OIDC_TEAMS", value_delimiter = ',', value_name = "RULES", requires = "oidc_issuer")]
    pub oidc_teams: Vec<TeamRule>,
}

/// Keeps the text as it is written, since an issuer is compared letter by letter.
fn issuer(text: &str) -> Result<String, String> {
    let url = Url::parse(text).map_err(|error| error.to_string())?;
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => Ok(text.to_owned()),
        "http" if is_local => Ok(text.to_owned()),
        _ => Err("it must start with https://, unless it is on this machine".into()),
    }
}

/// `CLAIM=VALUE`. The value may start or end with `*`, and a dot in the claim's name looks into an object.
#[derive(Debug, Clone)]
pub struct ClaimRule {
    claim: String,
    pattern: String,
}

impl ClaimRule {
    /// Whether the claim, or any item of it, has the value.
    pub fn holds(&self, claims: &Map<String, Value>) -> bool {
        // Many providers let people type any address into their profile.
        if self.claim == "email" && !claims.get("email_verified").is_some_and(|flag| flag == true || flag == "true") {
            return false;
        }
        let nested = || {
            let (first, rest) = self.claim.split_once('.')?;
            rest.split('.').try_fold(claims.get(first)?, |value, name| value.get(name))
        };
        match claims.get(&self.claim).or_else(nested) {
            Some(Value::Array(items)) => items.iter().any(|item| self.fits(item)),
            other => other.is_some_and(|value| self.fits(value)),
        }
    }

    fn fits(&self, value: &Value) -> bool {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            _ => return false,
        };
        match (self.pattern.strip_prefix('*'), self.pattern.strip_suffix('*')) {
            (Some(end), _) => text.ends_with(end),
            (_, Some(start)) => text.starts_with(start),
            _ => text == self.pattern,
        }
    }
}

impl FromStr for ClaimRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim().split_once('=').filter(|(claim, value)| !claim.is_empty() && !value.is_empty());
        let (claim, pattern) = parts.ok_or("expected CLAIM=VALUE")?;
        if pattern.strip_prefix('*').or(pattern.strip_suffix('*')).unwrap_or(pattern).contains('*') {
            return Err("a value takes one `*`, at its start or its end".into());
        }
        Ok(Self { claim: claim.to_owned(), pattern: pattern.to_owned() })
    }
}

/// `CLAIM=VALUE:TEAM:ROLE`. It is read from the right, since entitlements have colons of their own.
#[derive(Debug, Clone)]
pub struct TeamRule {
    pub claim: ClaimRule,
    pub team: String,
    pub role: TeamRole,
}

impl FromStr for TeamRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [role, team, claim] = text.trim().rsplitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err("expected CLAIM=VALUE:TEAM:ROLE".into());
        };
        let role = serde_json::from_value(role.into());
        let role = role.map_err(|_| "the role at the end must be launcher, viewer or operator")?;
        Ok(Self { claim: claim.parse()?, team: team.to_owned(), role })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_reads_lists_objects_and_only_verified_addresses() {
        let mut claims =
            json!({"sub": "7", "groups": ["a", "urn:x:lab"], "realm": {"roles": ["staff"]}, "email": "a@uni.example"});
        let holds = |rule: &str, claims: &Value| rule.parse::<ClaimRule>().unwrap().holds(claims.as_object().unwrap());
        for rule in ["sub=*", "groups=a", "groups=urn:x:*", "realm.roles=staff"] {
            assert!(holds(rule, &claims), "{rule}");
        }
        for rule in ["groups=urn", "other=*", "realm=*", "email=*@uni.example"] {
            assert!(!holds(rule, &claims), "{rule}");
        }
        claims["email_verified"] = true.into();
        assert!(holds("email=*@uni.example", &claims));
    }

    #[test]
    fn mistaken_settings_are_refused() {
        let rule: TeamRule = "entitlement=urn:x:lab:physics:launcher".parse().unwrap();
        assert_eq!((&*rule.claim.pattern, &*rule.team, rule.role), ("urn:x:lab", "physics", TeamRole::Launcher));
        assert!(
            ["groups=a:lab", "groups=a:lab:boss", "groups:lab:viewer"].iter().all(|it| it.parse::<TeamRule>().is_err())
        );
        assert!(["groups=", "groups=a*b", "groups=*a*"].iter().all(|it| it.parse::<ClaimRule>().is_err()));
        assert!(issuer("http://login.example.org").is_err() && issuer("http://127.0.0.1:3000").is_ok());
    }
}
