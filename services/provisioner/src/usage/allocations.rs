//! How much may be used on a cloud, how long that will last, and the warnings when it runs out.

use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, TimeDelta, Utc};
use service::notices::{self, Notice};
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Table};
use shared_models::{Allocation, AllocationRequest, CloudId, OwnedObject, OwnerId, Page, Topic, UsageGrouping};
use sqlx::PgConnection;

use super::bill::{self, Period, Selection, start_of};
use super::report::check_day;
use crate::credentials::CLOUDS;

const ALLOCATIONS: Table = Table::new("allocations", "allocation");
const CORE_HOURS: &str = "core hours";
const LARGEST: f64 = 1e15;
/// An allocation is low when this much of it is used, or when it lasts for no longer than [`SHORT_TIME`].
const LOW_SHARE: f64 = 0.9;
const SHORT_TIME: TimeDelta = TimeDelta::days(7);
const CENTURY_HOURS: f64 = 100.0 * 365.0 * 24.0;

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<CloudId>,
    name: String,
    amount: f64,
    currency: Option<String>,
    starts_at: DateTime<Utc>,
    warnings: i16,
}

impl Row {
    /// What a period takes of it, and the machine hours that cannot be counted.
    async fn taken(&self, db: &mut PgConnection, period: Period) -> Result<(f64, f64)> {
        let selection = Selection { cloud: Some(self.object.id), ..Selection::default() };
        let (mut taken, mut unpriced) = (0.0, 0.0);
        for total in bill::totals(db, &selection, period, UsageGrouping::Cloud).await? {
            if self.currency.is_none() {
                taken += total.core_hours;
            } else if total.currency == self.currency {
                taken += total.cost.unwrap_or_default();
                unpriced += total.unpriced_hours;
            } else {
                unpriced += total.machine_hours;
            }
        }
        Ok((taken, unpriced))
    }

    async fn describe(&self, db: &mut PgConnection) -> Result<Allocation> {
        let now: DateTime<Utc> = sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(&mut *db).await?;
        let (used, unpriced_hours) = self.taken(db, self.starts_at..now).await?;
        let (per_hour, _) = self.taken(db, now..now + TimeDelta::hours(1)).await?;
        let hours_left = Some((self.amount - used) / per_hour).filter(|hours| *hours > 0.0 && *hours < CENTURY_HOURS);
        Ok(Allocation {
            object: self.object.clone(),
            name: self.name.clone(),
            amount: self.amount,
            unit: self.currency.as_deref().unwrap_or(CORE_HOURS).to_owned(),
            from: self.starts_at.date_naive(),
            used,
            unpriced_hours,
            per_hour,
            runs_out_at: hours_left.map(|hours| now.max(self.starts_at) + TimeDelta::seconds((hours * 3600.0) as i64)),
        })
    }
}

/// Set a cloud's allocation
///
/// It replaces the one that the cloud has. Running out stops nothing: it is published to the owner's webhooks.
#[utoipa::path(put, path = "/v1/allocations/{id}", tag = "usage", params(("id" = CloudId, Path, description = "The cloud's id")),
    request_body = AllocationRequest, responses((status = OK, description = "The allocation", body = Allocation)))]
pub async fn set_allocation(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
    Json(AllocationRequest { amount, currency, from }): Json<AllocationRequest>,
) -> Result<Json<Allocation>> {
    let mut tx = core.db.begin().await?;
    let (owner, name): (OwnerId, String) = CLOUDS.columns("owner_id, name").lock(&mut tx, &caller, id).await?;
    if !(amount > 0.0 && amount <= LARGEST) {
        return Err(Problem::invalid(format!("an allocation must be above 0 and at most 1e15, not {amount}")));
    }
    if let Some(currency) = &currency {
        let latest =
            "SELECT prices ->> 'currency' FROM price_changes WHERE cloud_id = $1 ORDER BY changed_at DESC LIMIT 1";
        match sqlx::query_scalar::<_, Option<String>>(latest).bind(id).fetch_optional(&mut *tx).await?.flatten() {
            Some(listed) if listed == *currency => {}
            Some(listed) => {
                return Err(Problem::invalid(format!("the prices of {name} are in {listed}, not {currency}")));
            }
            None => return Err(Problem::invalid(format!("{name} has no price list; store one, or give core hours"))),
        }
    }
    let starts_at = start_of(check_day("from", from.unwrap_or(Utc::now().date_naive()))?);
    let upsert = sqlx::query_as(
        "INSERT INTO allocations (id, name, owner_id, amount, currency, starts_at) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (id) DO UPDATE SET amount = $4, currency = $5, starts_at = $6, warnings = 0, next_check = now(),
             updated_at = now()
         RETURNING *",
    );
    let upsert = upsert.bind(id).bind(name).bind(owner).bind(amount).bind(currency).bind(starts_at);
    let row: Row = upsert.fetch_one(&mut *tx).await?;
    let allocation = row.describe(&mut tx).await?;
    tx.commit().await?;
    Ok(Json(allocation))
}

/// List allocations
#[utoipa::path(get, path = "/v1/allocations", tag = "usage", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<Allocation>)))]
pub async fn list_allocations(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Allocation>>> {
    let Page { items: rows, next } = ALLOCATIONS.list::<Row>(&core.db, &caller, &query).await?;
    let (mut db, mut items) = (core.db.acquire().await?, Vec::new());
    for row in rows {
        items.push(row.describe(&mut db).await?);
    }
    Ok(Json(Page { items, next }))
}

/// Read a cloud's allocation
#[utoipa::path(get, path = "/v1/allocations/{id}", tag = "usage", params(("id" = CloudId, Path, description = "The cloud's id")),
    responses((status = OK, description = "The allocation", body = Allocation)))]
pub async fn get_allocation(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
) -> Result<Json<Allocation>> {
    let row: Row = ALLOCATIONS.get(&core.db, &caller, id, Access::Read).await?;
    row.describe(&mut *core.db.acquire().await?).await.map(Json)
}

/// Delete a cloud's allocation
#[utoipa::path(delete, path = "/v1/allocations/{id}", tag = "usage", params(("id" = CloudId, Path, description = "The cloud's id")),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete_allocation(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<CloudId>,
) -> Result<StatusCode> {
    ALLOCATIONS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// The warning that an allocation calls for, with its rank.
fn warning(allocation: &Allocation) -> Option<(i16, Topic, String)> {
    let Allocation { name, amount, unit, used, runs_out_at, .. } = allocation;
    if used >= amount {
        return Some((2, Topic::AllocationSpent, format!("The allocation of {amount} {unit} on {name} is spent.")));
    }
    let is_low = *used >= amount * LOW_SHARE || runs_out_at.is_some_and(|at| at - Utc::now() <= SHORT_TIME);
    let end = runs_out_at.map(|at| format!(", and will run out on {}", at.date_naive())).unwrap_or_default();
    let text = format!("The allocation on {name} has {:.2} of {amount} {unit} left{end}.", amount - used);
    is_low.then_some((1, Topic::AllocationLow, text))
}

/// Checks each allocation whose turn has come. Its row is locked meanwhile, so each warning is published once.
pub async fn check_due(core: &Core) -> Result<()> {
    loop {
        let mut tx = core.db.begin().await?;
        let due = sqlx::query_as("SELECT * FROM allocations WHERE next_check <= now() LIMIT 1 FOR UPDATE SKIP LOCKED");
        let Some(row): Option<Row> = due.fetch_optional(&mut *tx).await? else { return Ok(()) };
        let mut warnings = row.warnings;
        if let Some((rank, topic, text)) = warning(&row.describe(&mut tx).await?).filter(|(rank, ..)| *rank > warnings)
        {
            let notice = Notice { owner: row.object.owner, topic, provision_id: None, name: &row.name, text };
            notices::publish(&mut tx, notice).await?;
            warnings = rank;
        }
        let update = "UPDATE allocations SET warnings = $2, next_check = now() + interval '5 minutes' WHERE id = $1";
        sqlx::query(update).bind(row.object.id).bind(warnings).execute(&mut *tx).await?;
        tx.commit().await?;
    }
}
