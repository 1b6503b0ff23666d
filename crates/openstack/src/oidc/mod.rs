//! Federated logins: an OpenID Connect provider gives an access token, for which Keystone gives one of its own.

mod device;
mod provider;

pub use self::device::DeviceLogin;
use self::provider::Provider;
use crate::{
    Api, AuthType, CloudLogin, Error, segment,
    token_request::{self, required},
    transport::Transport,
};

/// Refuses a federated login that is not complete.
pub(crate) fn check(login: &CloudLogin) -> Result<(), Error> {
    federation_path(login)?;
    token_request::from_token(login, "")?;
    match login.method() {
        AuthType::OidcAccessToken => required(&login.access_token, "access_token").map(drop),
        _ => grant(login).map(drop),
    }
}

/// A token of Keystone's for the user, with no project yet.
pub(crate) async fn keystone_token(transport: &Transport, login: &CloudLogin, auth_url: &str) -> Result<String, Error> {
    let access_token = match login.method() {
        AuthType::OidcAccessToken => required(&login.access_token, "access_token")?.to_owned(),
        _ => {
            let provider = Provider::discover(transport, login).await?;
            provider.token(&grant(login)?).await.map_err(Error::from)?
        }
    };
    let request = transport.http.post(format!("{auth_url}/{}", federation_path(login)?));
    let reply = transport.exchange(request.bearer_auth(access_token.trim()).header("Content-Length", 0)).await?;
    let error = Error::from_reply(Api::Identity, &reply);
    let explained = |message: &str| Err(Error { message: message.to_owned(), ..error.clone() });
    match (reply.status, reply.subject_token) {
        (200..=299, Some(token)) => Ok(token),
        (401, _) => explained(
            "the cloud refused the identity provider's token; check whether it has expired, and identity_provider, \
             protocol and openid_scope",
        ),
        // A protocol that is set up for browsers alone sends them to the provider's login page.
        (200..=399 | 404, _) => explained("the cloud takes no access token for this identity_provider and protocol"),
        _ => Err(error),
    }
}

fn federation_path(login: &CloudLogin) -> Result<String, Error> {
    let provider = segment(required(&login.identity_provider, "identity_provider")?);
    let protocol = segment(required(&login.protocol, "protocol")?);
    Ok(format!("OS-FEDERATION/identity_providers/{provider}/protocols/{protocol}/auth"))
}

/// The form that asks the provider for a token.
fn grant(login: &CloudLogin) -> Result<Vec<(&'static str, &str)>, Error> {
    let mut form = match login.method() {
        AuthType::OidcPassword => vec![
            ("grant_type", "password"),
            ("username", required(&login.username, "username")?),
            ("password", required(&login.password, "password")?),
        ],
        AuthType::OidcClientCredentials => {
            required(&login.client_secret, "client_secret")?;
            vec![("grant_type", "client_credentials")]
        }
        _ => return Err(Error::refused("the device flow needs someone to confirm a code; use `runnel cloud add`")),
    };
    form.push(("scope", scope(login)));
    Ok(form)
}

fn scope(login: &CloudLogin) -> &str {
    login.openid_scope.as_deref().unwrap_or("openid profile")
}
