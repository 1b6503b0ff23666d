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
        self.auth_type.unwrap_or_else(|| {
            if self.application_credential_id.is_some() || self.application_credential_name.is_some() {
                AuthType::ApplicationCredential
            } else if self.token.is_some() && self.password.is_none() {
                AuthType::Token
            } else {
                AuthType::Password
            }
        })
    }

    /// The field that holds the secret of [`Self::method`].
    pub fn secret_mut(&mut self) -> &mut Option<String> {
        match self.method() {
            AuthType::Password => &mut self.password,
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
