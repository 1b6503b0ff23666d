//! Refusals and failures.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
    /// Facts for programs, such as `diagnostics`, `usedBy` or `operationId`.
    #[serde(flatten)]
    #[schema(ignore, value_type = Object)]
    pub extensions: serde_json::Map<String, serde_json::Value>,
}

/// The refusals that a program may want to tell apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub enum ProblemType {
    #[serde(rename = "urn:runnel:stale-preview")]
    StalePreview,
    #[serde(rename = "urn:runnel:protected")]
    Protected,
    #[serde(rename = "urn:runnel:name-taken")]
    NameTaken,
    #[serde(rename = "urn:runnel:busy")]
    Busy,
    #[serde(rename = "urn:runnel:in-use")]
    InUse,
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
