//! Who did what. The database copies each revision here, and keeps it after the provision has gone.

use axum::extract::State;
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, Query, Result};
use shared_models::{Action, Change, HistoryEntry, OwnerId, Page, ProvisionId};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_history_entries))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only provisions that have, or had, this name.
    name: Option<String>,
    /// Only this provision.
    provision_id: Option<ProvisionId>,
    /// The size of a page; 100 unless given.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u16>,
    /// The `next` of the page before.
    cursor: Option<u32>,
}

/// List what was done to provisions, those that are gone too
#[utoipa::path(get, path = "/v1/history", tag = "provisions", params(Filter),
    responses((status = OK, description = "One page, the newest first", body = Page<HistoryEntry>)))]
async fn list_history_entries(
    State(core): State<Core>,
    caller: Caller,
    Query(Filter { name, provision_id, limit, cursor }): Query<Filter>,
) -> Result<Json<Page<HistoryEntry>>> {
    caller.require(caller.owner(), Access::Read)?;
    // An id already says whose history is meant.
    let owners = if provision_id.is_some() { caller.readable_owners() } else { Some(vec![caller.owner()]) };
    let (owners, name) = within_scope(&caller, owners, name)?;
    let size = ListQuery { limit, ..ListQuery::default() }.page_size()?;
    let start = i64::from(cursor.unwrap_or_default());
    let select = sqlx::query_as(
        "SELECT * FROM history
         WHERE ($1::uuid[] IS NULL OR owner_id = ANY($1))
             AND ($2::text IS NULL OR name = $2) AND ($3::uuid IS NULL OR provision_id = $3)
         ORDER BY provision_id DESC, number DESC LIMIT $4 OFFSET $5",
    );
    let select = select.bind(owners).bind(name).bind(provision_id).bind(i64::from(size) + 1).bind(start);
    let mut items = select.fetch_all(&core.db).await?;
    let next = (items.len() > size.into()).then(|| (start + i64::from(size)).to_string());
    items.truncate(size.into());
    Ok(Json(Page { items, next }))
}

/// Holds a search by owners and name to the one provision that the caller's token may be for.
pub fn within_scope(
    caller: &Caller,
    owners: Option<Vec<OwnerId>>,
    name: Option<String>,
) -> Result<(Option<Vec<OwnerId>>, Option<String>)> {
    let Some((owner, own)) = caller.only_provision() else { return Ok((owners, name)) };
    if name.is_some_and(|name| name != own) {
        caller.require_full_token()?;
    }
    Ok((Some(vec![owner]), Some(own.to_owned())))
}

/// An apply in one line, as in `create 3 (lan, port, web), delete 1 (old)`.
pub fn summarise(changes: &[Change]) -> String {
    const NAMED: usize = 3;
    let mut by_action: Vec<(Action, Vec<&str>)> = Vec::new();
    for change in changes {
        match by_action.iter_mut().find(|(action, _)| *action == change.action) {
            Some((_, paths)) => paths.push(&change.path),
            None => by_action.push((change.action, vec![&change.path])),
        }
    }
    let parts = by_action.iter().map(|(action, paths)| {
        let verb = format!("{action:?}").to_lowercase();
        let more = if paths.len() > NAMED { ", …" } else { "" };
        format!("{verb} {} ({}{more})", paths.len(), paths[..paths.len().min(NAMED)].join(", "))
    });
    let summary = parts.collect::<Vec<_>>().join(", ");
    if summary.is_empty() { "change no resource".to_owned() } else { summary }
}
