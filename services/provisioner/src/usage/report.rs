//! `/v1/usage`.

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use chrono::{Datelike, Days, NaiveDate};
use serde::Deserialize;
use service::{Access, Caller, Core, Json, Problem, Query, Result};
use shared_models::{UsageGrouping, UsageReport};
use utoipa::IntoParams;

use super::bill::{self, Selection, start_of};
use crate::history::within_scope;
use crate::store;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UsageQuery {
    /// The first day, in UTC; the first of the last day's month unless given.
    from: Option<NaiveDate>,
    /// The last day, which counts whole; today unless given.
    to: Option<NaiveDate>,
    #[serde(default)]
    #[param(required = false, inline)]
    by: UsageGrouping,
    /// Only provisions that have, or had, this name.
    name: Option<String>,
    /// Include everything that you may read: your teams' usage and, for an admin, everyone's.
    #[serde(default)]
    #[param(required = false)]
    all: bool,
}

/// Refuses a day that the database cannot compare, and that nothing ran on.
pub fn check_day(name: &str, day: NaiveDate) -> Result<NaiveDate> {
    let is_sensible = (1970..=9999).contains(&day.year());
    is_sensible
        .then_some(day)
        .ok_or_else(|| Problem::bad_request(format!("`{name}` must be in a year from 1970 to 9999")))
}

async fn report(core: &Core, caller: &Caller, query: UsageQuery) -> Result<UsageReport> {
    caller.require(caller.owner(), Access::Read)?;
    let now = store::now(core).await?;
    let to = check_day("to", query.to.unwrap_or(now.date_naive().max(query.from.unwrap_or_default())))?;
    let from = check_day("from", query.from.or(to.with_day(1)).unwrap_or(to))?;
    if from > to {
        return Err(Problem::bad_request(format!("the first day, {from}, is after the last, {to}")));
    }
    let owners = if query.all { caller.readable_owners() } else { Some(vec![caller.owner()]) };
    let (owners, provision_name) = within_scope(caller, owners, query.name)?;
    let selection = Selection { owners, provision_name, cloud: None };
    let period = start_of(from)..start_of(to + Days::new(1)).min(now);
    let items = bill::totals(&mut *core.db.acquire().await?, &selection, period, query.by).await?;
    Ok(UsageReport { from, to, by: query.by, items })
}

/// Add up usage
///
/// It counts provisions that are gone too. Each hour has the price that the cloud's list gave at the time.
#[utoipa::path(get, path = "/v1/usage", tag = "usage", params(UsageQuery),
    responses((status = OK, description = "The totals", body = UsageReport)))]
pub async fn get_usage(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<UsageQuery>,
) -> Result<Json<UsageReport>> {
    report(&core, &caller, query).await.map(Json)
}

/// Add up usage, as CSV
#[utoipa::path(get, path = "/v1/usage/csv", tag = "usage", params(UsageQuery),
    responses((status = OK, description = "A row for each item", body = String, content_type = "text/csv")))]
pub async fn get_usage_csv(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<UsageQuery>,
) -> Result<Response> {
    let csv = to_csv(&report(&core, &caller, query).await?).map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], csv).into_response())
}

fn to_csv(report: &UsageReport) -> anyhow::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(["name", "coreHours", "machineHours", "unpricedHours", "cost", "currency"])?;
    for item in &report.items {
        let figures = [Some(item.core_hours), Some(item.machine_hours), Some(item.unpriced_hours), item.cost];
        let figures = figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default());
        let currency = as_text(item.currency.as_deref().unwrap_or_default());
        csv.write_record([as_text(&item.name)].into_iter().chain(figures).chain([currency]))?;
    }
    Ok(csv.into_inner()?)
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}
