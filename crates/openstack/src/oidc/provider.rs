//! Calls to an OpenID Connect provider. Of its refusals only the standard codes are quoted, since a user chooses its URL.

use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::{
    Class, CloudLogin, Error,
    token_request::required,
    transport::{Reply, Transport},
};

/// OAuth's error codes, of RFC 6749 and RFC 8628.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    AccessDenied,
    AuthorizationPending,
    ExpiredToken,
    InvalidClient,
    InvalidGrant,
    InvalidRequest,
    InvalidScope,
    SlowDown,
    UnauthorizedClient,
    UnsupportedGrantType,
}

impl Code {
    fn explanation(self) -> &'static str {
        match self {
            Self::AccessDenied => "it was denied",
            Self::AuthorizationPending | Self::SlowDown => "it is not confirmed yet",
            Self::ExpiredToken => "the code has expired",
            Self::InvalidClient => "check client_id and client_secret",
            Self::InvalidGrant => "check the user's name and password",
            Self::InvalidRequest => "it lacks something that the provider asks for, such as code_challenge_method",
            Self::InvalidScope => "check openid_scope",
            Self::UnauthorizedClient | Self::UnsupportedGrantType => "this client may not use this auth_type",
        }
    }
}

/// Why the provider gave nothing.
pub(super) enum Failure {
    Refused(Code),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(code) => {
                Self::new(Class::Denied, format!("the identity provider refused the login: {}", code.explanation()))
            }
            Failure::Other(error) => error,
        }
    }
}

pub(super) struct Provider<'a> {
    transport: &'a Transport,
    login: &'a CloudLogin,
    /// Its `openid-configuration`, or null if the login names none.
    configuration: Value,
}

impl<'a> Provider<'a> {
    pub async fn discover(transport: &'a Transport, login: &'a CloudLogin) -> Result<Self, Error> {
        let mut configuration = Value::Null;
        if let Some(url) = &login.discovery_endpoint {
            let reply = transport.exchange(transport.http.get(http_url(url, "discovery_endpoint")?)).await?;
            configuration = document(&reply)?;
        }
        Ok(Self { transport, login, configuration })
    }

    /// Asks for the token that Keystone takes.
    pub async fn token(&self, form: &[(&str, &str)]) -> Result<String, Failure> {
        let stated = self.login.access_token_endpoint.as_deref();
        let url = endpoint(stated.or(self.configuration["token_endpoint"].as_str()), "access_token_endpoint")?;
        let mut form = form.to_vec();
        if self.login.client_secret.is_none() {
            form.push(("client_id", self.client_id()?));
        }
        let kind = self.login.access_token_type.as_deref().unwrap_or("access_token");
        let token = self.post(url, &form).await?[kind].as_str().map(str::to_owned);
        Ok(token.ok_or_else(|| Error::refused(format!("the identity provider gave no {kind}")))?)
    }

    /// Asks for a code that the user can confirm.
    pub async fn authorize_device(&self, form: &[(&str, &str)]) -> Result<Value, Failure> {
        let name = "device_authorization_endpoint";
        let stated = self.login.device_authorization_endpoint.as_deref();
        let url = endpoint(stated.or(self.configuration[name].as_str()), name)?;
        // Some providers want the client's id here even when it authenticates.
        let mut form = form.to_vec();
        form.push(("client_id", self.client_id()?));
        self.post(url, &form).await
    }

    fn client_id(&self) -> Result<&'a str, Error> {
        required(&self.login.client_id, "client_id")
    }

    async fn post(&self, url: Url, form: &[(&str, &str)]) -> Result<Value, Failure> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let mut request = self.transport.http.post(url).header("Accept", "application/json");
        if let Some(secret) = &self.login.client_secret {
            request = request.basic_auth(self.client_id()?, Some(secret));
        }
        let request = request.header("Content-Type", "application/x-www-form-urlencoded").body(body);
        document(&self.transport.exchange(request).await?)
    }
}

fn document(reply: &Reply) -> Result<Value, Failure> {
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if let Ok(code) = Code::deserialize(&body["error"]) {
        return Err(Failure::Refused(code));
    }
    if (200..300).contains(&reply.status) && body.is_object() {
        return Ok(body);
    }
    let class = if reply.status >= 500 || reply.status == 429 { Class::Unreachable } else { Class::Refused };
    let error = Error::new(class, "the identity provider's address does not answer as OpenID Connect does");
    Err(Error { status: Some(reply.status), ..error }.into())
}

fn endpoint(url: Option<&str>, name: &str) -> Result<Url, Error> {
    let missing = || Error::refused(format!("the credentials have no {name}, nor a discovery_endpoint that gives one"));
    http_url(url.ok_or_else(missing)?, name)
}

fn http_url(text: &str, name: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::refused(format!("the {name} is not an http or https URL")))
}
