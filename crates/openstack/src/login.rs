//! Logging in to Keystone, once for all the calls that wait.

use std::{sync::Arc, time::Duration};

use backon::Retryable;
use chrono::{DateTime, Utc};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    Api, AuthType, Class, CloudLogin, Error,
    catalog::{self, Endpoints},
    client::backoff,
    error::PASSCODE_REQUIRED,
    oidc,
    pace::Pace,
    token_request,
    transport::{Reply, Transport},
};

/// How long refused credentials are not tried again, since failed logins can lock an account.
const DENIAL_PAUSE: Duration = Duration::from_secs(60);
/// Nova goes on using the caller's token after it has answered, so a token is retired well before it ends.
const RENEWAL_MARGIN: Duration = Duration::from_secs(600);
/// Keystone revokes by whole seconds, so a token that is issued in the second of a revocation is born revoked.
const REVOCATION_PRECISION: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 4;
/// A login that has been failing for this long is not tried again: every call is waiting for it.
const RETRY_WINDOW: Duration = Duration::from_secs(20);

/// Who the credentials are, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub project_id: String,
    pub project_name: String,
    pub user_id: String,
    pub user_name: String,
    /// Empty on a cloud without regions.
    pub region: String,
    /// Normalised, and ending in `/v3`.
    pub auth_url: String,
}

/// The outcome of one login.
pub(crate) struct Session {
    pub token: String,
    pub identity: Identity,
    pub endpoints: Endpoints,
    renew_at: Instant,
    pub expires_at: Instant,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    failure: Option<(Instant, Error)>,
    rejected_at: Option<Instant>,
}

pub(crate) struct Authenticator {
    login: CloudLogin,
    auth_url: String,
    retry_timeout: Duration,
    state: Mutex<State>,
}

impl Authenticator {
    pub fn new(login: &CloudLogin, retry_timeout: Duration) -> Result<Self, Error> {
        if let Some(name) = login.endpoints.keys().find(|name| Api::from_type(name).is_none()) {
            return Err(Error::refused(format!("`{name}` is not a service whose endpoint can be set")));
        }
        let interface = login.interface.as_deref().unwrap_or("public");
        if !["public", "internal", "admin"].contains(&interface.trim_end_matches("URL")) {
            return Err(Error::refused(format!("the interface is `{interface}`, not public, internal or admin")));
        }
        let auth_url = catalog::root(Api::Identity, &login.auth_url, "")?;
        if login.method().is_federated() {
            oidc::check(login)?;
        } else {
            token_request::direct(login)?;
        }
        Ok(Self { login: login.clone(), auth_url, retry_timeout, state: Mutex::default() })
    }

    /// The current session. It logs in if there is none or it is due; callers that arrive meanwhile share the outcome.
    pub async fn session(&self, transport: &Transport, pace: &Pace) -> Result<Arc<Session>, Error> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(session) = state.session.as_ref().filter(|session| session.renew_at > asked) {
            return Ok(session.clone());
        }
        if let Some(rejected_at) = state.rejected_at {
            tokio::time::sleep_until(rejected_at + REVOCATION_PRECISION).await;
        }
        let known = state
            .failure
            .as_ref()
            .filter(|(when, error)| *when >= asked || (error.class == Class::Denied && when.elapsed() < DENIAL_PAUSE));
        let error = match known {
            Some((_, error)) => error.clone(),
            None => match self.log_in(transport, pace).await {
                Ok(session) => {
                    state.failure = None;
                    return Ok(state.session.insert(Arc::new(session)).clone());
                }
                Err(error) => {
                    let error = error.before_call(&format!("cannot log in at {}", self.auth_url));
                    state.failure = Some((Instant::now(), error.clone()));
                    error
                }
            },
        };
        // An early renewal that fails is no reason to stop while the old token lasts.
        state.session.clone().filter(|session| session.expires_at > Instant::now()).ok_or(error)
    }

    /// Forgets a session whose token was rejected, unless another call has already replaced it.
    pub async fn forget(&self, rejected: &Arc<Session>) {
        let mut state = self.state.lock().await;
        if state.session.take_if(|current| Arc::ptr_eq(current, rejected)).is_some() {
            state.rejected_at = Some(Instant::now());
        }
    }

    async fn log_in(&self, transport: &Transport, pace: &Pace) -> Result<Session, Error> {
        let began = Instant::now();
        let may_pass = |error: &Error| {
            matches!(error.class, Class::Unknown | Class::Unreachable) && began.elapsed() < RETRY_WINDOW
        };
        (|| self.request_token(transport, pace, began)).retry(backoff(ATTEMPTS)).when(may_pass).await
    }

    /// Asks again while the cloud limits the rate. The pace does the waiting.
    async fn request_token(&self, transport: &Transport, pace: &Pace, began: Instant) -> Result<Session, Error> {
        let body = if self.login.method().is_federated() {
            token_request::from_token(
                &self.login,
                &oidc::keystone_token(transport, &self.login, &self.auth_url).await?,
            )?
        } else {
            token_request::direct(&self.login)?
        };
        loop {
            pace.wait_for_pause(self.retry_timeout).await?;
            let sent = Instant::now();
            let request = transport.http.post(format!("{}/auth/tokens", self.auth_url)).json(&body);
            let reply = transport.exchange(request).await?;
            match reply.status {
                200..300 => return self.read(reply, sent),
                _ if reply.is_throttled() && began.elapsed() < self.retry_timeout => pace.pause(reply.retry_after),
                401 => return Err(self.denial(&reply)),
                _ => return Err(Error::from_reply(Api::Identity, &reply)),
            }
        }
    }

    /// Keystone answers with a receipt when what was sent is right, but its rules for the user ask for more.
    fn denial(&self, reply: &Reply) -> Error {
        let error = Error::from_reply(Api::Identity, reply);
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let Some(rules) = body["required_auth_methods"].as_array() else {
            return Error { message: format!("the credentials were refused; check {}", self.suspects()), ..error };
        };
        let takes_passcode = |rule: &Value| rule.as_array().is_some_and(|methods| methods.contains(&"totp".into()));
        if self.login.method() == AuthType::Password && rules.iter().any(takes_passcode) {
            let message = "the cloud asks for a one-time passcode too".into();
            return Error { message, kind: Some(PASSCODE_REQUIRED.into()), ..error };
        }
        Error { message: "the cloud's multi-factor rules for this user ask for another way to log in".into(), ..error }
    }

    /// Keystone never says which part was wrong.
    fn suspects(&self) -> &'static str {
        match self.login.method() {
            _ if self.login.trust_id.is_some() => "the user, their secret and the trust",
            AuthType::Password => "the user, password, project and their domains",
            AuthType::ApplicationCredential => "the application credential's id and secret, and whether it has expired",
            AuthType::Token => "whether the token has expired",
            AuthType::Totp => "the user, passcode, project and their domains",
            AuthType::Multifactor => "the user, password, passcode, project and their domains",
            _ => "the project, its domain, and whether you have a role there",
        }
    }

    fn read(&self, reply: Reply, sent: Instant) -> Result<Session, Error> {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let issued = &body["token"];
        let token = reply.subject_token.ok_or_else(|| Error::refused("the reply has no token: is this Keystone?"))?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let project_id = text(&issued["project"]["id"]);
        if project_id.is_empty() {
            return Err(Error::refused("the credentials name no project; set project_id or project_name"));
        }
        if self.login.trust_id.is_some() && self.login.project_id.as_ref().is_some_and(|id| *id != project_id) {
            return Err(Error::refused("the trust is for another project than project_id"));
        }
        let mut login = self.login.clone();
        for url in login.endpoints.values_mut() {
            *url = catalog::fill_ids(url, &project_id, &text(&issued["user"]["id"]));
        }
        let endpoints = Endpoints::select(&issued["catalog"], &login, &project_id)?;
        let identity = Identity {
            project_id,
            project_name: text(&issued["project"]["name"]),
            user_id: text(&issued["user"]["id"]),
            user_name: text(&issued["user"]["name"]),
            region: endpoints.region.clone(),
            auth_url: self.auth_url.clone(),
        };
        let lifetime = lifetime(issued);
        // A token made from a token keeps its expiry, so renewing early would gain nothing.
        let margin =
            if self.login.method() == AuthType::Token { Duration::ZERO } else { RENEWAL_MARGIN.min(lifetime / 2) };
        Ok(Session { token, identity, endpoints, renew_at: sent + lifetime - margin, expires_at: sent + lifetime })
    }
}

/// A token's lifetime by the cloud's own clock, which need not agree with ours.
fn lifetime(token: &Value) -> Duration {
    let time = |key: &str| token[key].as_str()?.parse::<DateTime<Utc>>().ok();
    let stated = time("expires_at").and_then(|end| (end - time("issued_at").unwrap_or_else(Utc::now)).to_std().ok());
    stated.unwrap_or(Duration::from_secs(3600))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lifetime_does_not_depend_on_our_clock() {
        let token = json!({"issued_at": "2001-01-01T00:00:00.000000Z", "expires_at": "2001-01-01T00:20:00.000000Z"});
        assert_eq!(lifetime(&token), Duration::from_secs(1200));
    }
}
