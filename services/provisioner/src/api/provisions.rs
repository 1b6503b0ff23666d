//! Reads of provisions, and their settings.

use axum::extract::State;
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, Path, Precondition, Problem, Query, Result};
use shared_models::{
    CloudId, HistoryEntry, Page, ProblemType, ProvisionId, ProvisionResource, ProvisionResponse, ProvisionUpdate,
};
use sqlx::PgConnection;
use utoipa::IntoParams;

use crate::app::App;
use crate::health;
use crate::ledger::{Key, Record};
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::records;

/// The longest interval between drift checks: a year.
const LONGEST_INTERVAL: u32 = 366 * 24 * 3600;

/// List provisions
#[utoipa::path(get, path = "/v1/provisions", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<ProvisionResponse>)))]
pub async fn list_provisions(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<ProvisionResponse>>> {
    let mut page = PROVISIONS.list::<Provision>(&core.db, &caller, &query).await?.map(Into::into);
    health::complete(&core.db, &mut page.items).await?;
    Ok(Json(page))
}

/// Read a provision
#[utoipa::path(get, path = "/v1/provisions/{id}", params(("id" = ProvisionId, Path)),
    responses((status = OK, description = "The provision", body = ProvisionResponse)))]
pub async fn get_provision(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<ProvisionResponse>> {
    with_health(&core, PROVISIONS.get(&core.db, &caller, id, Access::Read).await?).await
}

async fn with_health(core: &Core, provision: Provision) -> Result<Json<ProvisionResponse>> {
    let mut shown = provision.into();
    health::complete(&core.db, std::slice::from_mut(&mut shown)).await?;
    Ok(Json(shown))
}

/// Change a provision's settings
#[utoipa::path(patch, path = "/v1/provisions/{id}", params(("id" = ProvisionId, Path), Precondition),
    request_body = ProvisionUpdate,
    responses((status = OK, description = "The provision", body = ProvisionResponse)))]
pub async fn update_provision(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Query(precondition): Query<Precondition>,
    Json(settings): Json<ProvisionUpdate>,
) -> Result<Json<ProvisionResponse>> {
    let before: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
    if settings.cloud_id.is_some() || settings.drift_schedule.is_some() {
        before.cloud_id.ok_or_else(|| before.has_no_plan())?;
    }
    let swap = before.cloud_id.zip(settings.cloud_id);
    if let Some((old, new)) = swap {
        let (old, new) = (app.cloud_of(before.object.owner, old).await?, app.cloud_of(before.object.owner, new).await?);
        if old.binding != new.binding {
            return Err(Problem::invalid(format!(
                "{} points at another cloud, project or region than {}",
                new.name, old.name
            )));
        }
    }
    let mut tx = app.core.db.begin().await?;
    let locked: Provision = PROVISIONS.lock(&mut tx, &caller, id).await?;
    precondition.check("provision", locked.object.updated_at)?;
    if let Some((old, new)) = swap {
        swap_cloud(&app.core, &mut tx, &before, old, new).await?;
    }
    if let Some(schedule) = settings.drift_schedule {
        if schedule.interval_seconds > LONGEST_INTERVAL {
            return Err(Problem::invalid("the interval between drift checks is at most a year"));
        }
        let update = sqlx::query(
            "UPDATE provisions SET drift_schedule = $2,
                 next_drift_check = now() + make_interval(secs => ($2 ->> 'intervalSeconds')::int) WHERE id = $1",
        );
        update
            .bind(id)
            .bind((schedule.interval_seconds > 0).then_some(sqlx::types::Json(schedule)))
            .execute(&mut *tx)
            .await?;
    }
    let update =
        sqlx::query("UPDATE provisions SET protected = coalesce($2, protected), updated_at = now() WHERE id = $1");
    update.bind(id).bind(settings.protected).execute(&mut *tx).await?;
    let after: Provision = PROVISIONS.get(&mut *tx, &caller, id, Access::Read).await?;
    tx.commit().await?;
    with_health(&app.core, after).await
}

async fn swap_cloud(
    core: &Core,
    tx: &mut PgConnection,
    provision: &Provision,
    old: CloudId,
    new: CloudId,
) -> Result<()> {
    if let Some(running) = core.operation_in_progress(&mut *tx, provision.id()).await? {
        return Err(Problem::conflict(format!(
            "{} is busy: its {} has not finished",
            provision.name,
            running.kind.noun()
        ))
        .of_type(ProblemType::Busy)
        .with("operationId", running.object.id));
    }
    let swap = sqlx::query(
        "WITH resource AS (UPDATE resources SET cloud_id = $3 WHERE provision_id = $1 AND cloud_id = $2),
              tombstone AS (UPDATE tombstones SET cloud_id = $3 WHERE provision_id = $1 AND cloud_id = $2)
         UPDATE provisions SET cloud_id = $3 WHERE id = $1",
    );
    swap.bind(provision.id()).bind(old).bind(new).execute(tx).await?;
    Ok(())
}

/// The paging of a provision's own lists.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The size of a page; 100 unless given.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u16>,
    /// The `next` of the page before.
    cursor: Option<u32>,
}

impl Paging {
    /// The page of one provision's rows that `sql`, which ends in `LIMIT $2 OFFSET $3`, selects.
    async fn of<T>(&self, core: &Core, caller: &Caller, id: ProvisionId, sql: &'static str) -> Result<Page<T>>
    where
        T: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow> + Send + Unpin,
    {
        PROVISIONS.columns("id, owner_id").get::<(ProvisionId,)>(&core.db, caller, id, Access::Read).await?;
        let size = ListQuery { limit: self.limit, ..ListQuery::default() }.page_size()?;
        let start = i64::from(self.cursor.unwrap_or_default());
        let mut items = sqlx::query_as(sql).bind(id).bind(i64::from(size) + 1).bind(start).fetch_all(&core.db).await?;
        let next = (items.len() > size.into()).then(|| (start + i64::from(size)).to_string());
        items.truncate(size.into());
        Ok(Page { items, next })
    }
}

/// List a provision's resources
#[utoipa::path(get, path = "/v1/provisions/{id}/resources", params(("id" = ProvisionId, Path), Paging),
    responses((status = OK, description = "One page, by path", body = Page<ProvisionResource>)))]
pub async fn list_resources(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ProvisionResource>>> {
    let sql = "SELECT * FROM resources WHERE provision_id = $1 ORDER BY path, generation LIMIT $2 OFFSET $3";
    let describe = |mut row: records::Row| -> Result<ProvisionResource> {
        let error = row.error.take();
        let record = row.open(&core)?;
        let resource_id = record.shown_id().map(str::to_owned);
        let Record { key: Key { path, generation }, kind, cloud: cloud_id, state, borrowed, depends_on, .. } = record;
        let kind = kind.spec().name.to_owned();
        Ok(ProvisionResource { path, generation, kind, cloud_id, resource_id, state, borrowed, depends_on, error })
    };
    Ok(Json(paging.of(&core, &caller, id, sql).await?.try_map(describe)?))
}

/// List the plans that were applied to a provision
#[utoipa::path(get, path = "/v1/provisions/{id}/history", params(("id" = ProvisionId, Path), Paging),
    responses((status = OK, description = "One page, the newest first", body = Page<HistoryEntry>)))]
pub async fn list_history(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<HistoryEntry>>> {
    let sql = "SELECT * FROM history WHERE provision_id = $1 ORDER BY number DESC LIMIT $2 OFFSET $3";
    Ok(Json(paging.of(&core, &caller, id, sql).await?))
}
