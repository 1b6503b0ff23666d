//! What will and will not work on a cloud.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The outcome of looking at a cloud, which changes nothing there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudCheck {
    /// Whether no finding has the status `failed`.
    pub usable: bool,
    pub findings: Vec<CloudFinding>,
}

/// One thing that was looked at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudFinding {
    /// Such as `login`, `images` or `network`.
    pub topic: String,
    pub status: CloudFindingStatus,
    pub message: String,
    /// The site setting that mends or changes it, by its name in the API.
    pub setting: Option<String>,
}

/// `failed` keeps a plain machine from being made, and `warning` keeps something else from working.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CloudFindingStatus {
    Ok,
    Warning,
    Failed,
}
