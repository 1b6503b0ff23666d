//! Stored scripts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{OwnedObject, ScriptId};

/// Stores a script. Its text may hold secrets, so it is kept encrypted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScriptRequest {
    pub name: String,
    pub contents: String,
}

/// A script to run on machines.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Script {
    #[serde(flatten)]
    pub object: OwnedObject<ScriptId>,
    pub name: String,
    pub size_bytes: u32,
    /// Only at `/v1/scripts/{id}/source`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<String>,
}

impl std::fmt::Debug for Script {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Script").field("name", &self.name).finish_non_exhaustive()
    }
}
