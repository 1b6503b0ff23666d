//! When a provision expires, and the hours that it keeps.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Power;

/// Sets or extends a provision's expiry. Give `at` or `inSeconds`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ExpiryRequest {
    pub at: Option<DateTime<Utc>>,
    /// From now, by the server's clock.
    pub in_seconds: Option<u32>,
    pub then: ExpiryAction,
}

/// What becomes of a provision that expires.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "camelCase"))]
pub enum ExpiryAction {
    #[default]
    Shelve,
    /// One that is protected by then, or whose outputs another provision reads, is shelved instead.
    Destroy,
}

/// When a provision expires.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Expiry {
    pub at: DateTime<Utc>,
    pub then: ExpiryAction,
    /// The time has come, and has been acted on.
    pub expired: bool,
}

/// The hours in which a provision's machines run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Hours {
    /// The days on which the hours begin.
    pub days: Vec<Day>,
    /// As `08:00`.
    pub from: String,
    /// As `18:00`. A time that is not after `from` is on the next day.
    pub to: String,
    /// A name from the IANA database, as `Europe/Amsterdam`.
    pub time_zone: String,
    /// What the machines are at other times: `shelved`, which is the default, or `stopped`.
    #[serde(default = "shelved")]
    pub otherwise: Power,
}

fn shelved() -> Power {
    Power::Shelved
}

/// A day of the week.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl Day {
    /// From Monday to Sunday.
    pub const ALL: [Self; 7] = [Self::Mon, Self::Tue, Self::Wed, Self::Thu, Self::Fri, Self::Sat, Self::Sun];
}
