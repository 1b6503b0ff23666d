//! What an object is charged for.

use chrono::{DateTime, NaiveDateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use service::Core;
use service::database::column;
use shared_models::Prices;
use sqlx::types::Json;
use topology::Kind;

use crate::fault::Result;
use crate::json::Fields;
use crate::ledger::Record;
use crate::store::records::Row;

/// The column `resources.meter`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Meter {
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_at: Option<DateTime<Utc>>,
}

/// Something with a price. Its stored form is part of the ledger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Item {
    Server {
        /// Absent where the name is a secret.
        flavor: Option<String>,
        cores: u32,
        ram_mib: u64,
        disk_gib: u64,
    },
    Volume {
        gib: u64,
    },
    FloatingIp,
}

impl Meter {
    /// What the record's object was charged for when it was last read.
    pub fn of(record: &Record) -> Self {
        let object = &record.details.observed;
        let item = match record.kind {
            _ if !record.details.was_ready || record.id.is_none() => None,
            Kind::Server => server(record),
            Kind::Volume => Some(Item::Volume { gib: object.number("size") }),
            Kind::FloatingIp => Some(Item::FloatingIp),
            _ => None,
        };
        Self { created_at: item.as_ref().and_then(|_| creation_time(object)), item }
    }
}

/// A server that is only stopped keeps its place on a host, and is charged in full. A shelved one gives that up.
fn server(record: &Record) -> Option<Item> {
    let object = &record.details.observed;
    let flavor = &object["flavor"];
    let name = flavor.given("original_name").filter(|_| !record.details.sensitive.contains("flavor"));
    (!object.text("status").starts_with("SHELVED")).then(|| Item::Server {
        flavor: name.map(str::to_owned),
        cores: flavor.number("vcpus").try_into().unwrap_or(u32::MAX),
        ram_mib: flavor.number("ram"),
        disk_gib: flavor.number("disk"),
    })
}

/// Every service gives UTC, and Cinder does not say so.
fn creation_time(object: &Value) -> Option<DateTime<Utc>> {
    let text = object.given("created").or(object.given("created_at"))?;
    Some(text.trim_end_matches('Z').parse::<NaiveDateTime>().ok()?.and_utc())
}

impl Item {
    /// What an hour of it costs, if the list covers it.
    pub fn hourly_price(&self, prices: &Prices) -> Option<f64> {
        let per_interval = match self {
            Self::Server { flavor, cores, ram_mib, disk_gib } => {
                let stated = flavor.as_ref().and_then(|name| prices.flavors.get(name)?.price);
                stated.or(prices.rates.of_machine(*cores, *ram_mib, *disk_gib))?
            }
            Self::Volume { gib } => prices.rates.volume_gib * *gib as f64,
            Self::FloatingIp => prices.rates.floating_ip,
        };
        Some(per_interval * 3600.0 / prices.billing_seconds)
    }
}

/// Meters the rows that have no meter. No migration can, as what they say of their objects is sealed.
pub async fn catch_up(core: &Core) -> Result<()> {
    loop {
        let mut tx = core.db.begin().await?;
        let select = sqlx::query_as("SELECT * FROM resources WHERE meter IS NULL LIMIT 500 FOR UPDATE SKIP LOCKED");
        let rows: Vec<Row> = select.fetch_all(&mut *tx).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let provisions = column(&rows, |row| row.provision_id);
        let records = rows.into_iter().map(|row| row.open(core)).collect::<Result<Vec<_>>>()?;
        sqlx::query(
            "UPDATE resources r SET meter = new.meter FROM unnest($1, $2, $3, $4) AS new (provision, path, generation, meter)
             WHERE (r.provision_id, r.path, r.generation) = (new.provision, new.path, new.generation)",
        )
        .bind(provisions)
        .bind(column(&records, |record| record.key.path.as_str()))
        .bind(column(&records, |record| record.key.generation.cast_signed()))
        .bind(column(&records, |record| Json(Meter::of(record))))
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
    }
}
