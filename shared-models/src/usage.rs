//! What ran when, and what it cost.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CloudId, OwnedObject, OwnerId};

/// What usage is added up by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum UsageGrouping {
    #[default]
    Provision,
    /// The person who first applied each provision.
    User,
    Cloud,
    /// A calendar month in UTC, as `2026-03`.
    Month,
}

/// Totals for a span of days.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    /// The first and the last day, in UTC.
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub by: UsageGrouping,
    /// By name. A name that was priced in several currencies has an item for each.
    pub items: Vec<UsageTotal>,
}

/// What one provision, person, cloud or month used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageTotal {
    pub name: String,
    /// Whose provision or cloud it is; null for a person or a month.
    pub owner: Option<OwnerId>,
    pub core_hours: f64,
    pub machine_hours: f64,
    /// The machine hours that had no price, and that `cost` leaves out.
    pub unpriced_hours: f64,
    /// Of machines, volumes and floating addresses, at the prices of the time. Null where nothing had a price.
    pub cost: Option<f64>,
    pub currency: Option<String>,
}

/// Says how much may be used on a cloud.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AllocationRequest {
    pub amount: f64,
    /// The currency of the cloud's price list. Without it, the amount is core hours.
    #[serde(default)]
    pub currency: Option<String>,
    /// The first day that counts against it, in UTC; today unless given.
    #[serde(default)]
    pub from: Option<NaiveDate>,
}

/// How much may be used on a cloud, and how long that will last. Its id and name are its cloud's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Allocation {
    #[serde(flatten)]
    pub object: OwnedObject<CloudId>,
    pub name: String,
    pub amount: f64,
    /// What the figures are counted in: `core hours`, or a currency.
    pub unit: String,
    pub from: NaiveDate,
    pub used: f64,
    /// The machine hours that had no price in its currency, and that `used` leaves out.
    pub unpriced_hours: f64,
    /// What is running now uses this much an hour.
    pub per_hour: f64,
    /// When nothing will be left at that rate. Null if it is spent already, or will last for over a century.
    pub runs_out_at: Option<DateTime<Utc>>,
}
