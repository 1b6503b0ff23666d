//! Gets the secrets that a credentials file leaves out: from the environment, from the user, or by the device flow.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;
use openstack::{Barred, DeviceLogin, Guard, Options};
use shared_models::{AuthType, CloudLogin};

use crate::{output, session::variable};

/// Where a password or secret that the file lacks comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    EnvironmentFirst,
    AskOnly,
}

/// The login with all that it takes to use it.
pub async fn complete(mut login: CloudLogin, lookup: Lookup) -> Result<CloudLogin> {
    let user = login.username.as_ref().or(login.user_id.as_ref()).map_or("the user", String::as_str);
    let secret = match login.method() {
        AuthType::Password | AuthType::Multifactor => {
            Some((format!("the OpenStack password of {user}"), "OS_PASSWORD"))
        }
        AuthType::OidcPassword => Some((format!("the password of {user} at the identity provider"), "OS_PASSWORD")),
        AuthType::ApplicationCredential => Some(("the credential's secret".into(), "OS_APPLICATION_CREDENTIAL_SECRET")),
        AuthType::Token => Some(("the token".into(), "OS_TOKEN")),
        AuthType::OidcAccessToken => Some(("the access token".into(), "OS_ACCESS_TOKEN")),
        AuthType::OidcClientCredentials => Some(("the client's secret".into(), "OS_CLIENT_SECRET")),
        _ => None,
    };
    if let Some((what, name)) = secret.filter(|_| login.secret_mut().is_none()) {
        let known = from_environment(&login, name).filter(|_| lookup == Lookup::EnvironmentFirst);
        *login.secret_mut() = Some(known.map_or_else(|| output::ask_secret(&what), Ok)?);
    }
    if matches!(login.method(), AuthType::OidcPassword | AuthType::OidcDevice) && login.client_secret.is_none() {
        // A public client has none.
        login.client_secret = from_environment(&login, "OS_CLIENT_SECRET");
    }
    if login.method().needs_passcode() && login.passcode.is_none() {
        login.passcode = Some(passcode(&login)?);
    }
    if login.method() == AuthType::OidcDevice {
        login = DeviceLogin::run(login, &Options::guarded_by(Arc::new(AnyHost)), show_code).await?;
    }
    Ok(login)
}

/// A one-time passcode, which apps show with a space in the middle.
pub fn passcode(login: &CloudLogin) -> Result<String> {
    let given =
        from_environment(login, "OS_PASSCODE").map_or_else(|| output::ask_secret("the one-time passcode"), Ok)?;
    Ok(given.split_whitespace().collect())
}

/// A secret in the environment may be left over from another cloud, which must not be told it.
fn from_environment(login: &CloudLogin, name: &str) -> Option<String> {
    variable(name).filter(|_| variable("OS_AUTH_URL").is_none_or(|url| url == login.auth_url))
}

fn show_code(device: &DeviceLogin) {
    let address = device.verification_uri_complete.as_ref().unwrap_or(&device.verification_uri);
    output::note(format_args!("To log in, open {address} and confirm the code {}", device.user_code));
}

/// The command line connects from the user's own machine, where the operator's limit on hosts has no say.
struct AnyHost;

impl Guard for AnyHost {
    fn check_name(&self, _: &str) -> Result<(), Barred> {
        Ok(())
    }

    fn check(&self, _: &str, _: SocketAddr) -> Result<(), Barred> {
        Ok(())
    }
}
