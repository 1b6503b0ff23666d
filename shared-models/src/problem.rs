//! Refusals and failures.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Diagnostic, Loss, OperationId, Shortfall};

/// Why a request was refused: an RFC 9457 problem document.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProblemDocument {
    #[serde(rename = "type", default)]
    pub kind: ProblemType,
    /// The name of the HTTP status.
    pub title: String,
    pub status: u16,
    /// The cause, for people.
    pub detail: String,
    #[serde(flatten)]
    #[schema(value_type = ProblemMembers)]
    pub extensions: ProblemExtensions,
}

/// A problem's further members as they travel, so that those of a later release are passed on.
pub type ProblemExtensions = serde_json::Map<String, serde_json::Value>;

/// Facts for programs. Each is present only where it applies, and later releases may add others.
#[derive(Debug, Clone, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProblemMembers {
    /// With `urn:runnel:busy`: the operation to wait for or to cancel, where there is just one.
    pub operation_id: Option<OperationId>,
    /// With `urn:runnel:in-use`: the objects that use it, at most ten of a kind.
    pub used_by: Option<Vec<UsedBy>>,
    /// With `urn:runnel:quota`: the quotas that are too small.
    pub shortfalls: Option<Vec<Shortfall>>,
    /// With `urn:runnel:data-loss`: the losses that have no consent.
    pub losses: Option<Vec<Loss>>,
    /// With `urn:runnel:other-installation`: the marker that consents to the recovery.
    pub marker: Option<String>,
    /// With a 422 for a template or a plan: each mistake and warning, with its place.
    pub diagnostics: Option<Vec<Diagnostic>>,
    /// With a 422 for a credentials file: the field of `file` that would mend it, which is `entry`, `password`,
    /// `caCertificate`, `clientCertificate` or `clientKey`.
    pub missing: Option<String>,
    /// Where `missing` is `entry`: the entries that the file has.
    pub entries: Option<Vec<String>>,
    /// With a 422 for a schedule whose deadline cannot be met: the earliest that can.
    pub earliest_deadline_seconds: Option<f64>,
    /// With a 429: how long to wait, as in the `Retry-After` header.
    pub retry_after_seconds: Option<u64>,
}

/// The refusals that a program may want to tell apart. Later releases may add others.
///
/// | `type` | Status | Means |
/// |---|---|---|
/// | `urn:runnel:stale-preview` | 409 | The provision or the cloud has changed since the preview |
/// | `urn:runnel:stale-version` | 409 | The object has changed since the time in `unchangedSince` |
/// | `urn:runnel:protected` | 409 | The provision is protected against destroy and data loss |
/// | `urn:runnel:name-taken` | 409 | Another object has that name |
/// | `urn:runnel:busy` | 409 | An unfinished operation is in the way |
/// | `urn:runnel:in-use` | 409 | Other objects need it, so it cannot be deleted |
/// | `urn:runnel:other-installation` | 409 | What would be recovered carries another installation's marker |
/// | `urn:runnel:data-loss` | 422 | The change would lose data that the request does not consent to losing |
/// | `urn:runnel:quota` | 422 | The project's quota is too small, and `ignoreQuota` is not set |
/// | `about:blank` | any | The status says it all |
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub enum ProblemType {
    #[serde(rename = "urn:runnel:stale-preview")]
    StalePreview,
    #[serde(rename = "urn:runnel:stale-version")]
    StaleVersion,
    #[serde(rename = "urn:runnel:protected")]
    Protected,
    #[serde(rename = "urn:runnel:name-taken")]
    NameTaken,
    #[serde(rename = "urn:runnel:busy")]
    Busy,
    #[serde(rename = "urn:runnel:in-use")]
    InUse,
    #[serde(rename = "urn:runnel:other-installation")]
    OtherInstallation,
    #[serde(rename = "urn:runnel:data-loss")]
    DataLoss,
    #[serde(rename = "urn:runnel:quota")]
    Quota,
    /// The status says it all. A type from a later release reads as this too.
    #[default]
    #[serde(rename = "about:blank", other)]
    General,
}

/// An object that keeps another from being deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UsedBy {
    /// Such as `provision` or `plan`.
    pub kind: String,
    pub name: String,
}
