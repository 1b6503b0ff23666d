//! How to log in to a cloud.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The way that Keystone is asked for a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum AuthType {
    Password,
    ApplicationCredential,
    Token,
    /// A one-time passcode alone.
    Totp,
    /// A password and a one-time passcode.
    Multifactor,
    /// An access token from an OpenID Connect provider.
    OidcAccessToken,
    /// A user's name and password at an OpenID Connect provider.
    OidcPassword,
    /// A client's id and secret at an OpenID Connect provider.
    OidcClientCredentials,
    /// A code that the user confirms in a browser. The command line does that, and sends the access token.
    OidcDevice,
}

impl AuthType {
    /// Whether an OpenID Connect provider vouches for the user.
    pub fn is_federated(self) -> bool {
        matches!(self, Self::OidcAccessToken | Self::OidcPassword | Self::OidcClientCredentials | Self::OidcDevice)
    }

    /// Whether it takes a one-time passcode.
    pub fn needs_passcode(self) -> bool {
        matches!(self, Self::Totp | Self::Multifactor)
    }
}

/// What one entry of a `clouds.yaml` says. It holds secrets: it is accepted, and never returned.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CloudLogin {
    /// Keystone's address, with or without `/v3`.
    pub auth_url: String,
    /// Follows from the other fields unless it is set.
    pub auth_type: Option<AuthType>,
    pub username: Option<String>,
    pub user_id: Option<String>,
    pub password: Option<String>,
    pub user_domain_name: Option<String>,
    pub user_domain_id: Option<String>,
    /// Preferred to `projectName`.
    pub project_id: Option<String>,
    pub project_name: Option<String>,
    pub project_domain_name: Option<String>,
    pub project_domain_id: Option<String>,
    pub application_credential_id: Option<String>,
    pub application_credential_name: Option<String>,
    pub application_credential_secret: Option<String>,
    pub token: Option<String>,
    /// A one-time passcode (TOTP).
    pub passcode: Option<String>,
    /// A trust to work under, which decides the project.
    pub trust_id: Option<String>,
    /// Keystone's name for the OpenID Connect provider.
    pub identity_provider: Option<String>,
    /// Keystone's name for the federation protocol, such as `openid`.
    pub protocol: Option<String>,
    pub access_token: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The URL of the provider's `openid-configuration`, which gives the next two unless they are set.
    pub discovery_endpoint: Option<String>,
    pub access_token_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    /// `openid profile` by default.
    pub openid_scope: Option<String>,
    /// Which of the provider's tokens Keystone takes: `access_token` (the default) or `id_token`.
    pub access_token_type: Option<String>,
    /// `S256` or `plain`, for a provider whose device flow asks for PKCE.
    pub code_challenge_method: Option<String>,
    /// Needed where the cloud has several.
    pub region: Option<String>,
    /// `public` (the default), `internal` or `admin`.
    pub interface: Option<String>,
    /// URLs to use instead of the catalog's, by `identity`, `compute`, `network`, `image` or `block-storage`.
    pub endpoints: BTreeMap<String, String>,
    /// Certificate authorities to trust besides the system's, as PEM text.
    pub ca_certificate: Option<String>,
    /// A client certificate, as PEM text.
    pub client_certificate: Option<String>,
    /// The client certificate's key, as PEM text.
    pub client_key: Option<String>,
    /// Accept any server certificate.
    pub insecure: bool,
}

impl CloudLogin {
    /// The stated way to log in, or else the one that the fields suit.
    pub fn method(&self) -> AuthType {
        match self.auth_type.unwrap_or_else(|| self.implied_method()) {
            AuthType::Password if self.passcode.is_some() => AuthType::Multifactor,
            method => method,
        }
    }

    fn implied_method(&self) -> AuthType {
        if self.application_credential_id.is_some() || self.application_credential_name.is_some() {
            AuthType::ApplicationCredential
        } else if self.access_token.is_some() {
            AuthType::OidcAccessToken
        } else if self.token.is_some() && self.password.is_none() {
            AuthType::Token
        } else {
            AuthType::Password
        }
    }

    /// The field that holds the secret of [`Self::method`].
    pub fn secret_mut(&mut self) -> &mut Option<String> {
        match self.method() {
            AuthType::Password | AuthType::Multifactor | AuthType::OidcPassword => &mut self.password,
            AuthType::Totp => &mut self.passcode,
            AuthType::OidcAccessToken | AuthType::OidcDevice => &mut self.access_token,
            AuthType::OidcClientCredentials => &mut self.client_secret,
            AuthType::ApplicationCredential => &mut self.application_credential_secret,
            AuthType::Token => &mut self.token,
        }
    }
}

impl std::fmt::Debug for CloudLogin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("CloudLogin").field("auth_url", &self.auth_url).finish_non_exhaustive()
    }
}
