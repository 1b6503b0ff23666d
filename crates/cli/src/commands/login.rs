//! `runnel login`, `logout`, `whoami` and `password`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use serde_json::json;
use shared_models::{ApiTokenRequest, NewApiToken, PasswordChange, TokenRequest, TokenResponse, User};

use super::objects::API_TOKENS;
use crate::{
    api::{Api, Problem, Usage},
    context::Context,
    output::{self, word},
    session::{self, DEFAULT_URL, Session, variable},
};

const LOGIN_LIFETIME: TimeDelta = TimeDelta::days(30);

/// Log in to a server, and remember it for later commands
#[derive(clap::Args)]
pub struct Login {
    /// The server; by default RUNNEL_URL, the last one used, or http://127.0.0.1:8080
    url: Option<String>,
    /// The same as URL
    #[arg(long = "url", value_name = "URL", conflicts_with = "url", hide = true)]
    url_option: Option<String>,
    /// Who to log in as. The password is asked for, or read from RUNNEL_PASSWORD or standard input
    #[arg(long, short, alias = "user", env = "RUNNEL_USERNAME")]
    username: Option<String>,
    /// Read the password from standard input even if RUNNEL_PASSWORD is set
    #[arg(long)]
    password_stdin: bool,
    /// Use an API token, which is asked for, instead of a password
    #[arg(long)]
    with_token: bool,
    /// A certificate authority to trust for this server
    #[arg(long, env = "RUNNEL_CACERT", value_name = "FILE")]
    cacert: Option<PathBuf>,
}

impl Login {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let previous = Session::stored().unwrap_or(None);
        let url = self.url.clone().or(self.url_option.clone()).or_else(|| variable("RUNNEL_URL"));
        let url =
            session::normalise(url.as_ref().or(previous.as_ref().map(|old| &old.url)).map_or(DEFAULT_URL, |url| url))?;
        let previous = previous.filter(|previous| previous.url == url);
        let ca_certificate = self.cacert.as_ref().map(output::read_text).transpose()?;
        let ca_certificate = ca_certificate.or_else(|| previous.as_ref()?.ca_certificate.clone());
        let mut session = Session { url, ca_certificate, ..Session::default() };
        let api = Api::new(&session)?;

        if self.with_token {
            session.token = Some(output::ask_secret("the API token")?);
        } else {
            log_in_for_long(&self.with_password(&api).await?, &mut session).await?;
        }
        let user: User = api.with_token(session.token.clone()).get("/v1/me").await?;
        session.store()?;
        if let Some(previous) = previous {
            revoke(&previous).await;
        }
        if variable("RUNNEL_TOKEN").is_some() {
            output::warn("RUNNEL_TOKEN is set, and is used instead of this login");
        }
        context.print(&user, || format!("Logged in to {} as {}.", session.url, user.username))
    }

    async fn with_password(&self, api: &Api) -> Result<Api> {
        let username = match &self.username {
            Some(name) => name.clone(),
            None if io::stdin().is_terminal() => output::ask("Username:")?,
            None => bail!(Usage("say who to log in as with --username".into())),
        };
        let password = if self.password_stdin { output::ask_secret("the password")? } else { password_of(&username)? };
        log_in(api, username, password).await
    }
}

/// Puts an API token in the session, since a login token lasts less long than an apply may. The server knows such a
/// token by its name and lifetime, and ends it when the password changes.
async fn log_in_for_long(logged_in: &Api, session: &mut Session) -> Result<()> {
    let name = format!("cli-{}", &uuid::Uuid::new_v4().simple().to_string()[..8]);
    let request = ApiTokenRequest { name, expires_at: Some(Utc::now() + LOGIN_LIFETIME), ..ApiTokenRequest::default() };
    let made: NewApiToken = logged_in.post(API_TOKENS.path, &request).await?;
    (session.token, session.token_id) = (Some(made.token), Some(made.details.object.id.0));
    Ok(())
}

/// The user's password, from `RUNNEL_PASSWORD` or by asking.
pub fn password_of(username: &str) -> Result<String> {
    variable("RUNNEL_PASSWORD").map_or_else(|| output::ask_secret(&format!("the password of {username}")), Ok)
}

/// A client with a short-lived login token.
pub async fn log_in(api: &Api, username: String, password: String) -> Result<Api> {
    let reply: TokenResponse = api.with_token(None).post("/v1/tokens", &TokenRequest { username, password }).await?;
    Ok(api.with_token(Some(reply.token)))
}

/// Asks for a new password, twice where it is typed blind.
pub fn new_password() -> Result<String> {
    let password = output::ask_secret("the new password")?;
    ensure!(!io::stdin().is_terminal() || output::ask_secret("it again")? == password, "the passwords differ");
    Ok(password)
}

/// Revokes the token that a login made. One that the user brought is theirs to keep.
async fn revoke(session: &Session) {
    let Some(id) = session.token_id else { return };
    let outcome = async { Api::new(session)?.delete::<()>(&format!("{}/{id}", API_TOKENS.path)).await }.await;
    if let Some(error) = outcome.err().filter(|error| !matches!(Problem::status_of(error), Some(401 | 404))) {
        output::warn(format_args!("the login's token {id} stays valid until it expires: {error:#}"));
    }
}

/// Revokes and forgets the stored login.
pub async fn logout(context: &Context) -> Result<ExitCode> {
    let Some(session) = Session::stored()?.filter(|session| session.token.is_some()) else {
        return context.print(&json!({"url": null}), || "Not logged in.".into());
    };
    revoke(&session).await;
    // The next login goes to the same server.
    Session { token: None, token_id: None, ..session.clone() }.store()?;
    context.print(&json!({"url": session.url}), || format!("Logged out of {}.", session.url))
}

/// Says who the server takes us for.
pub async fn whoami(context: &Context) -> Result<ExitCode> {
    let api = context.api()?;
    let user: User = api.get("/v1/me").await?;
    context.print(&user, || format!("{} ({}) at {}", user.username, word(&user.role), api.url()))
}

/// Changes the user's own password.
pub async fn password(context: &Context) -> Result<ExitCode> {
    let api = context.api()?;
    let user: User = api.get("/v1/me").await?;
    let change = PasswordChange { current_password: password_of(&user.username)?, new_password: new_password()? };
    let api = log_in(&api, user.username.clone(), change.current_password.clone()).await?;
    api.put::<()>("/v1/me/password", &change).await?;
    // The change has ended the login that this command ran under. Whoever made it stays logged in.
    let token = Session::current()?.token;
    if let Some(mut session) = Session::stored().unwrap_or(None).filter(|it| it.token_id.is_some() && it.token == token)
    {
        let renewed = async {
            let api = log_in(&api.for_team(None), user.username.clone(), change.new_password).await?;
            log_in_for_long(&api, &mut session).await?;
            session.store()
        };
        renewed.await.context("the password is changed, but you are logged out; run `runnel login`")?;
    }
    context.print(&user, || format!("Changed the password of {}.", user.username))
}
