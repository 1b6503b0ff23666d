//! `/v1/price-lists`.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Access, Caller, Core, Json, ListQuery, Path, Precondition, Problem, Query, Result, Table};
use shared_models::{
    CloudId, OwnedObject, Page, PriceImportRequest, PriceList, PriceListId, PriceListRequest, Prices, Rates,
};
use sqlx::FromRow;
use sqlx::types::Json as Jsonb;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::gather::Gatherer;
use crate::planning::site::{SIZE_UNITS, Site, hint};
use crate::price_file;
use crate::work::compute;

const PRICE_LISTS: Table = Table::new("price_lists", "price list");

#[derive(FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<PriceListId>,
    name: String,
    cloud_id: CloudId,
    prices: Jsonb<Prices>,
}

impl From<Row> for PriceList {
    fn from(Row { object, name, cloud_id, prices }: Row) -> Self {
        Self { object, name, cloud_id, prices: prices.0 }
    }
}

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(set_price_list, list_price_lists))
        .routes(routes!(import_price_list))
        .routes(routes!(get_price_list, delete_price_list))
}

/// Set a cloud's prices
///
/// Replaces the list that the cloud has, which keeps its id. Existing plans keep their costs.
#[utoipa::path(post, path = "/v1/price-lists", tag = "price lists", params(Precondition),
    request_body = PriceListRequest,
    responses((status = CREATED, body = PriceList, description = "The cloud's first list"),
              (status = OK, body = PriceList, description = "The list, replaced")))]
async fn set_price_list(
    State(core): State<Core>,
    caller: Caller,
    Query(precondition): Query<Precondition>,
    Json(PriceListRequest { cloud, prices }): Json<PriceListRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let gatherer = Gatherer::new(&core, &caller, owner).await?;
    let site = gatherer.site(gatherer.cloud(&cloud)?).await?;
    let faults = faults(&prices, &site);
    if !faults.is_empty() {
        return Err(Problem::invalid(format!("the price list is not valid: {}", faults.join("; "))));
    }
    let id = PriceListId::generate();
    let upsert = sqlx::query_as(
        "INSERT INTO price_lists (id, owner_id, name, cloud_id, prices) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (cloud_id) DO UPDATE SET name = $3, prices = $5, updated_at = now() RETURNING *",
    );
    let mut tx = core.db.begin().await?;
    let old = sqlx::query_scalar("SELECT updated_at FROM price_lists WHERE cloud_id = $1 FOR UPDATE").bind(site.id);
    if let Some(updated_at) = old.fetch_optional(&mut *tx).await? {
        precondition.check("price list", updated_at)?;
    }
    let row: Row =
        upsert.bind(id).bind(owner).bind(&site.name).bind(site.id).bind(Jsonb(prices)).fetch_one(&mut *tx).await?;
    let status = if row.object.id == id { StatusCode::CREATED } else { StatusCode::OK };
    caller.commit(tx, status, &PriceList::from(row)).await
}

/// Set a cloud's prices from a file
///
/// As `POST /v1/price-lists`, with the prices as the text of a YAML or JSON file.
#[utoipa::path(post, path = "/v1/price-imports", tag = "price lists", request_body = PriceImportRequest,
    responses((status = CREATED, body = PriceList, description = "The cloud's first list"),
              (status = OK, body = PriceList, description = "The list, replaced")))]
async fn import_price_list(
    core: State<Core>,
    caller: Caller,
    Json(PriceImportRequest { cloud, text }): Json<PriceImportRequest>,
) -> Result<Response> {
    let prices = compute(caller.acting_owner()?, move || price_file::read("prices", text.as_bytes())).await?;
    let prices = prices.map_err(|fault| Problem::invalid(format!("this is not a price list: {fault:#}")))?;
    set_price_list(core, caller, Query(Precondition::default()), Json(PriceListRequest { cloud, prices })).await
}

/// List price lists
///
/// `name` is the cloud's.
#[utoipa::path(get, path = "/v1/price-lists", tag = "price lists", params(ListQuery),
    responses((status = OK, body = Page<PriceList>, description = "A page of price lists")))]
async fn list_price_lists(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<PriceList>>> {
    let Page { items, next } = PRICE_LISTS.list::<Row>(&core.db, &caller, &query).await?;
    Ok(Json(Page { items: items.into_iter().map(Into::into).collect(), next }))
}

/// Get a price list
#[utoipa::path(get, path = "/v1/price-lists/{id}", tag = "price lists", params(("id" = uuid::Uuid, Path)),
    responses((status = OK, body = PriceList, description = "The price list")))]
async fn get_price_list(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<PriceListId>,
) -> Result<Json<PriceList>> {
    Ok(Json(PRICE_LISTS.get::<Row>(&core.db, &caller, id, Access::Read).await?.into()))
}

/// Delete a price list
///
/// Later plans on its cloud are costed in size units.
#[utoipa::path(delete, path = "/v1/price-lists/{id}", tag = "price lists", params(("id" = uuid::Uuid, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_price_list(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<PriceListId>,
) -> Result<StatusCode> {
    PRICE_LISTS.delete(&core.db, &caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A cloud's prices, if it has a list.
pub async fn of_cloud(core: &Core, cloud: CloudId) -> Result<Option<Prices>> {
    let query = sqlx::query_scalar("SELECT prices FROM price_lists WHERE cloud_id = $1").bind(cloud);
    Ok(query.fetch_optional(&core.db).await?.map(|Jsonb(prices)| prices))
}

/// Everything that is wrong with a list for this cloud.
fn faults(prices: &Prices, site: &Site) -> Vec<String> {
    /// Far beyond any real figure, and small enough that no sum or ratio of them overflows.
    const LARGEST: f64 = 1e15;
    const SMALLEST: f64 = 1e-9;
    let mut faults = Vec::new();
    let mut check = |name: &str, value: f64, least: f64| {
        if !(least..=LARGEST).contains(&value) {
            let bound = if least > 0.0 { "above 0" } else { "0 or more" };
            faults.push(format!("`{name}` must be {bound} and at most 1e15, not {value}"));
        }
    };
    check("billingSeconds", prices.billing_seconds, SMALLEST);
    check("bandwidthBytesPerSecond", prices.bandwidth_bytes_per_second, SMALLEST);
    check("bootSeconds", prices.boot_seconds, 0.0);
    let Rates { core, ram_gib, disk_gib, volume_gib, floating_ip } = prices.rates;
    let rates = [
        ("core", core),
        ("ramGib", ram_gib),
        ("diskGib", disk_gib),
        ("volumeGib", volume_gib),
        ("floatingIp", floating_ip),
    ];
    rates.into_iter().for_each(|(name, rate)| check(&format!("rates.{name}"), rate, 0.0));
    for (name, flavor) in &prices.flavors {
        flavor.price.into_iter().for_each(|price| check(&format!("flavors.{name}.price"), price, 0.0));
        flavor.speed.into_iter().for_each(|speed| check(&format!("flavors.{name}.speed"), speed, SMALLEST));
    }

    if prices.currency.trim().is_empty() || prices.currency == SIZE_UNITS {
        faults.push("it needs a `currency`, such as EUR or credits".to_owned());
    }
    // A flavor that the cloud has retired may stay in the list: servers can still have it.
    let names = || site.catalog.flavors.iter().map(|flavor| &flavor.name);
    let was_listed = |name: &String| site.price_list.as_ref().is_some_and(|list| list.flavors.contains_key(name));
    for name in prices.flavors.keys().filter(|name| !names().any(|known| known == *name) && !was_listed(name)) {
        faults.push(format!("`{}` has no flavor `{name}`{}", site.name, hint(name, names())));
    }
    let has_rates = core + ram_gib + disk_gib > 0.0;
    for (name, _) in prices.flavors.iter().filter(|(_, flavor)| flavor.price.is_none() && !has_rates) {
        faults.push(format!("`{name}` has no price, and there are no rates to take one from"));
    }
    if prices.flavors.is_empty() && !has_rates {
        faults.push(
            "it prices no flavor: give a flavor's price, or `rates.core`, `rates.ramGib` or `rates.diskGib`".to_owned(),
        );
    }
    faults
}
