//! Stopping, shelving and starting machines.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Changes the power of a provision's machines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PowerRequest {
    pub action: PowerAction,
    /// By their names or by the name of their group; all when empty. A reboot has to name them.
    #[serde(default)]
    pub machines: Vec<String>,
}

/// What is done to a machine's power.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum PowerAction {
    Stop,
    Shelve,
    /// Starts what is stopped, and unshelves what is shelved.
    Start,
    Reboot,
}

/// Whether a machine runs, from the most to the least awake.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Power {
    #[default]
    Running,
    /// It keeps its place on a host, and most clouds go on billing it.
    Stopped,
    /// It has given up its host, and keeps its disks and addresses.
    Shelved,
}

impl std::fmt::Display for Power {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Running => "running",
            Self::Stopped => "stopped",
            Self::Shelved => "shelved",
        })
    }
}

/// Why a machine is to be stopped or shelved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum PowerCause {
    /// Someone asked for it, and no timer starts it again.
    Request,
    Hours,
    Expiry,
}

/// One machine's power.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachinePower {
    pub name: String,
    /// The path of its server.
    pub server: String,
    pub wanted: Power,
    /// As of the last operation or drift check.
    pub actual: Power,
    /// Null where it is wanted running.
    pub cause: Option<PowerCause>,
}

/// What a machine has written to its console, with the provision's secrets masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConsoleLog {
    pub machine: String,
    pub log: String,
}
