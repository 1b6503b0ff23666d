//! `runnel login`, `logout`, `whoami` and `password`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use serde_json::json;
use shared_models::{
    ApiTokenRequest, DeviceLogin, DeviceTokenRequest, NewApiToken, PasswordChange, SignInOptions, TokenRequest,
    TokenResponse, User,
};

use super::objects::API_TOKENS;
use crate::{
    api::{Api, Refusal, Usage},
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
    /// Sign in through a browser, which is opened; the default if the server has an identity provider
    #[arg(long, conflicts_with_all = ["password_stdin", "with_token"])]
    browser: bool,
    /// Show a code to enter in a browser on any device
    #[arg(long, conflicts_with_all = ["password_stdin", "with_token", "browser"])]
    device: bool,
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
        } else if self.browser || self.device || self.prefers_provider(&api).await {
            log_in_for_long(&with_code(&api, !self.device).await?, &mut session).await?;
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

    /// A server of an earlier release has no such route, and then the password's way says what else is wrong.
    async fn prefers_provider(&self, api: &Api) -> bool {
        let is_open = self.username.is_none() && !self.password_stdin && io::stdin().is_terminal();
        is_open && api.get::<SignInOptions>("/v1/sign-in-options").await.is_ok_and(|it| it.provider.is_some())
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

/// A client with a short-lived login token, once someone has approved its code in a browser.
async fn with_code(api: &Api, opens_browser: bool) -> Result<Api> {
    let api = api.with_token(None);
    let DeviceLogin { device_code, user_code, url, .. } = api.post("/v1/device-logins", &()).await?;
    output::note(format_args!("Open {url} and enter the code {user_code}"));
    if opens_browser {
        // The address is the one that the user gave: what a server says is not handed to another program.
        open_browser(&format!("{}/#/device?code={}", api.url(), openstack::segment(&user_code)));
    }
    let request = DeviceTokenRequest { device_code };
    loop {
        if let Some(TokenResponse { token, .. }) = api.post("/v1/device-tokens", &request).await? {
            return Ok(api.with_token(Some(token)));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn open_browser(url: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let program = variable("BROWSER").unwrap_or_else(|| usual.into());
    let mut command = tokio::process::Command::new(&program);
    if let Err(error) = command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).spawn() {
        output::note(format_args!("Cannot run {program} ({error}), so open that page yourself."));
    }
}

/// A client with a short-lived login token for the user that `api` stands for, who proves once more who they are.
pub async fn afresh(api: &Api) -> Result<Api> {
    let user: User = api.get("/v1/me").await?;
    if user.issuer.is_none() {
        return log_in(api, user.username.clone(), password_of(&user.username)?).await;
    }
    let fresh = with_code(api, io::stdin().is_terminal()).await?;
    let approver: User = fresh.get("/v1/me").await?;
    ensure!(approver.id == user.id, "the code was approved by {}, and you are {}", approver.username, user.username);
    Ok(fresh)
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
    if let Some(error) = outcome.err().filter(|error| !matches!(Refusal::status_of(error), Some(401 | 404))) {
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
    if let Some(issuer) = &user.issuer {
        bail!("you sign in through {issuer}, so change your password there");
    }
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
