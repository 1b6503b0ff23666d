//! Stored credentials for a cloud.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AuthType, CloudId, CloudLogin, Labels, OwnedObject, SiteSettings};

/// Stores credentials, once the cloud has accepted them. Give `login` or `file`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CloudRequest {
    pub name: String,
    pub login: Option<CloudLogin>,
    pub file: Option<CredentialsFile>,
    #[serde(default)]
    pub site: SiteSettings,
    /// Notes of the client's own, which are not secret.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}

/// The text of a `clouds.yaml` or an openrc, with what such a file leaves out or only names.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CredentialsFile {
    #[schema(required)]
    pub text: String,
    /// The text of a `secure.yaml`.
    pub secure: Option<String>,
    /// The text of a `clouds-public.yaml`, for an entry that names a `profile`.
    pub profiles: Option<String>,
    /// Which entry of a `clouds.yaml`, if it has several.
    pub entry: Option<String>,
    /// The password, or the application credential's secret, or the token, in place of the file's.
    pub password: Option<String>,
    /// A one-time passcode, where the cloud asks for one.
    pub passcode: Option<String>,
    /// In place of the file's.
    pub region: Option<String>,
    /// The PEM text of the file that `cacert` names.
    pub ca_certificate: Option<String>,
    /// The PEM text of the file that `cert` names.
    pub client_certificate: Option<String>,
    /// The PEM text of the file that `key` names.
    pub client_key: Option<String>,
}

/// Changes a cloud's site settings, or rotates its credentials. New credentials must be for the same cloud, project
/// and region.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CloudUpdate {
    pub login: Option<CloudLogin>,
    pub file: Option<CredentialsFile>,
    /// The settings to change, as a JSON merge patch: null returns one to its default.
    #[schema(value_type = Option<Object>)]
    pub site: Option<serde_json::Map<String, serde_json::Value>>,
    /// Labels to add, or to give new values.
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}

/// A cloud: stored credentials, without their secrets, and site settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudCredentials {
    #[serde(flatten)]
    pub object: OwnedObject<CloudId>,
    pub name: String,
    /// Normalised, and ending in `/v3`.
    pub auth_url: String,
    pub auth_type: AuthType,
    /// The name of the application credential, where it is known, as it is of one that Runnel made.
    #[serde(default)]
    pub application_credential_name: Option<String>,
    pub username: String,
    pub project_id: String,
    pub project_name: String,
    /// Empty on a cloud without regions.
    pub region: String,
    /// A proxy's password is masked.
    pub site: SiteSettings,
    /// What was worth a warning when it was last changed.
    pub warnings: Vec<String>,
    /// Notes of the client's own, which are not secret.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}

/// Stores credentials for a provider that Runnel does not drive.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ForeignCredentialsRequest {
    pub name: String,
    /// Such as `ec2`.
    pub provider: String,
    /// Notes of the client's own, which are not secret.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
    /// Kept encrypted, and never returned.
    #[serde(default)]
    pub secrets: std::collections::BTreeMap<String, String>,
}

/// Changes another provider's credentials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ForeignCredentialsUpdate {
    /// Labels to add, or to give new values.
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}

/// Credentials for a provider that Runnel does not drive, without their secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
#[serde(rename_all = "camelCase")]
pub struct ForeignCredentials {
    #[serde(flatten)]
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub object: OwnedObject<CloudId>,
    pub name: String,
    pub provider: String,
    #[cfg_attr(feature = "sqlx", sqlx(json))]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}
