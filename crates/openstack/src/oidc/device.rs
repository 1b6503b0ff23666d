//! The device flow of RFC 8628, in which the user confirms a code in any browser.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::{
    federation_path,
    provider::{Code, Failure, Provider},
    scope,
};
use crate::{AuthType, Class, CloudLogin, Error, Options, transport::Transport};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";
/// The RFC's pause between two questions, and what it adds for each `slow_down`.
const POLL_STEP: Duration = Duration::from_secs(5);

/// What the user must do for a device login to go on.
#[derive(Deserialize)]
pub struct DeviceLogin {
    /// Where to enter the code.
    #[serde(alias = "verification_url")]
    pub verification_uri: String,
    /// The same with the code filled in.
    pub verification_uri_complete: Option<String>,
    pub user_code: String,
    device_code: String,
    expires_in: u32,
    interval: Option<u32>,
}

impl DeviceLogin {
    /// Gets a code, has `show` tell the user, and waits until it is confirmed. Gives the login with its access token.
    pub async fn run(login: CloudLogin, options: &Options, show: impl FnOnce(&Self)) -> Result<CloudLogin, Error> {
        federation_path(&login)?;
        let transport = Transport::new(&login, options)?;
        let provider = Provider::discover(&transport, &login).await?;
        let verifier = BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        let method = login.code_challenge_method.as_deref();
        let challenge = method.map(|method| challenge(method, &verifier)).transpose()?;

        let mut form = vec![("scope", scope(&login))];
        form.extend(method.map(|method| ("code_challenge_method", method)));
        form.extend(challenge.as_deref().map(|challenge| ("code_challenge", challenge)));
        let device = Self::deserialize(provider.authorize_device(&form).await?);
        let device = device.map_err(|_| Error::refused("the identity provider gave no code to confirm"))?;
        show(&device);

        let mut form = vec![("grant_type", GRANT_TYPE), ("device_code", device.device_code.as_str())];
        form.extend(method.map(|_| ("code_verifier", verifier.as_str())));
        let access_token = Some(device.wait(&provider, &form).await?);
        Ok(CloudLogin { auth_type: Some(AuthType::OidcAccessToken), access_token, client_secret: None, ..login })
    }

    async fn wait(&self, provider: &Provider<'_>, form: &[(&str, &str)]) -> Result<String, Error> {
        let deadline = Instant::now() + Duration::from_secs(self.expires_in.into());
        let mut pause = self.interval.map_or(POLL_STEP, |seconds| Duration::from_secs(seconds.max(1).into()));
        while Instant::now() < deadline {
            tokio::time::sleep(pause).await;
            match provider.token(form).await {
                Err(Failure::Refused(Code::AuthorizationPending)) => {}
                Err(Failure::Refused(Code::SlowDown)) => pause += POLL_STEP,
                Err(Failure::Other(error)) if error.class == Class::Unreachable => pause += POLL_STEP,
                outcome => return Ok(outcome?),
            }
        }
        Err(Failure::Refused(Code::ExpiredToken).into())
    }
}

/// PKCE's challenge for a verifier, by RFC 7636.
fn challenge(method: &str, verifier: &str) -> Result<String, Error> {
    match method {
        "S256" => Ok(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
        "plain" => Ok(verifier.to_owned()),
        _ => Err(Error::refused("code_challenge_method is S256 or plain")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_challenge_is_that_of_the_rfcs_example() {
        let made = challenge("S256", "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");
        assert_eq!(made.unwrap(), "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }
}
