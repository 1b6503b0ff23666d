//! Reads the ledger, and adds it up at the prices of the time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime, Utc};
use futures::TryStreamExt;
use shared_models::{CloudId, OwnerId, Prices, UsageGrouping, UsageTotal};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::meter::Item;

pub type Period = Range<DateTime<Utc>>;

pub fn start_of(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc()
}

/// Whose spans are added up. `None` is any.
#[derive(Default)]
pub struct Selection {
    pub owners: Option<Vec<OwnerId>>,
    pub cloud: Option<CloudId>,
    pub provision_name: Option<String>,
}

/// A time for which one object had one size.
#[derive(sqlx::FromRow)]
struct Span {
    owner_id: OwnerId,
    provision_name: String,
    user_name: String,
    cloud_id: CloudId,
    cloud_name: String,
    #[sqlx(json)]
    item: Item,
    started_at: DateTime<Utc>,
    ended_at: Option<DateTime<Utc>>,
}

/// One cloud's prices, by the time from which they held.
type PriceHistory = BTreeMap<DateTime<Utc>, Option<Prices>>;

/// Totals by name and owner, and under each by currency. `None` holds what ran under no price list.
type Totals = BTreeMap<(String, Option<OwnerId>), BTreeMap<Option<String>, UsageTotal>>;

/// What was used in a period. What is running is taken to go on to its end.
pub async fn totals(
    db: &mut PgConnection,
    selection: &Selection,
    period: Period,
    by: UsageGrouping,
) -> sqlx::Result<Vec<UsageTotal>> {
    let changes = sqlx::query_as(
        "SELECT cloud_id, changed_at, prices FROM price_changes
         WHERE ($1::uuid[] IS NULL OR owner_id = ANY($1)) AND ($2::uuid IS NULL OR cloud_id = $2)",
    );
    let changes: Vec<(CloudId, DateTime<Utc>, Option<Json<Prices>>)> =
        changes.bind(&selection.owners).bind(selection.cloud).fetch_all(&mut *db).await?;
    let mut prices: HashMap<CloudId, PriceHistory> = HashMap::new();
    for (cloud, changed_at, list) in changes {
        prices.entry(cloud).or_default().insert(changed_at, list.map(|Json(list)| list));
    }

    let spans = sqlx::query_as(
        "SELECT * FROM usage_spans
         WHERE ($1::uuid[] IS NULL OR owner_id = ANY($1)) AND ($2::uuid IS NULL OR cloud_id = $2)
             AND ($3::text IS NULL OR provision_name = $3) AND (ended_at IS NULL OR ended_at > $4) AND started_at < $5",
    );
    let spans = spans.bind(&selection.owners).bind(selection.cloud).bind(&selection.provision_name);
    let mut spans = spans.bind(period.start).bind(period.end).fetch(db);
    let mut totals = Totals::new();
    while let Some(span) = spans.try_next().await? {
        let Span { cloud_id, .. } = span;
        add(&mut totals, &span, prices.entry(cloud_id).or_default(), &period, by);
    }
    Ok(totals.into_iter().flat_map(|((name, owner), by_currency)| items(name, owner, by_currency)).collect())
}

/// Adds a span in pieces, within each of which the month and the prices are the same.
fn add(totals: &mut Totals, span: &Span, prices: &PriceHistory, period: &Period, by: UsageGrouping) {
    let end = span.ended_at.map_or(period.end, |ended_at| ended_at.min(period.end));
    let mut from = span.started_at.max(period.start);
    while from < end {
        let month = from.date_naive().with_day(1).unwrap_or_default();
        let next_change = prices.range(from..).map(|(at, _)| *at).find(|at| *at > from);
        let to = next_change.unwrap_or(end).min(start_of(month + Months::new(1))).min(end);
        let key = match by {
            UsageGrouping::User => (span.user_name.clone(), None),
            UsageGrouping::Cloud => (span.cloud_name.clone(), Some(span.owner_id)),
            UsageGrouping::Month => (month.format("%Y-%m").to_string(), None),
            _ => (span.provision_name.clone(), Some(span.owner_id)),
        };
        let list = prices.range(..=from).next_back().and_then(|(_, list)| list.as_ref());
        let price = list.and_then(|list| span.item.hourly_price(list));
        let currency = list.filter(|_| price.is_some()).map(|list| list.currency.clone());
        let total = totals.entry(key).or_default().entry(currency).or_default();
        let hours = (to - from).as_seconds_f64() / 3600.0;
        if let Some(price) = price {
            *total.cost.get_or_insert(0.0) += price * hours;
        }
        if let Item::Server { cores, .. } = span.item {
            total.core_hours += f64::from(cores) * hours;
            total.machine_hours += hours;
            total.unpriced_hours += if price.is_some() { 0.0 } else { hours };
        }
        from = to;
    }
}

/// An item for each currency. Hours with no price go with the first, so that most names have one item.
fn items(
    name: String,
    owner: Option<OwnerId>,
    mut by_currency: BTreeMap<Option<String>, UsageTotal>,
) -> Vec<UsageTotal> {
    if by_currency.len() > 1
        && let Some(unpriced) = by_currency.remove(&None)
        && let Some(first) = by_currency.values_mut().next()
    {
        first.core_hours += unpriced.core_hours;
        first.machine_hours += unpriced.machine_hours;
        first.unpriced_hours += unpriced.unpriced_hours;
    }
    let item = |(currency, total): (_, UsageTotal)| UsageTotal {
        name: name.clone(),
        owner,
        core_hours: rounded(total.core_hours),
        machine_hours: rounded(total.machine_hours),
        unpriced_hours: rounded(total.unpriced_hours),
        cost: total.cost.map(rounded),
        currency,
    };
    by_currency.into_iter().map(item).collect()
}

/// A figure without the noise that adding floats leaves.
fn rounded(figure: f64) -> f64 {
    (figure * 1e9).round() / 1e9
}
