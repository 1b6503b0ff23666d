//! Reading, following and cancelling operations, whichever service runs them.

mod events;
mod feed;

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, OPERATIONS, Path, Problem, Query, Result, Table};
use shared_models::{Operation, OperationId, Page};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

const LONGEST_WAIT: u8 = 60;

/// Operations as they are read. A drift check excludes other work only if it repairs.
const DESCRIBED: Table = OPERATIONS.columns(
    "id, owner_id, created_at, updated_at, kind, state, subject, name, actor_id, parent_id, cancel_requested,
     error, result, finished_at, actor_name, token_name, summary, kind = 'drift' AND exclusive AS repair,
     coalesce((SELECT d.provision_id FROM deployments d WHERE d.id = subject),
              (SELECT p.id FROM provisions p WHERE p.id = subject)) AS provision_id,
     (SELECT p.name FROM provisions p
      WHERE p.id = coalesce((SELECT d.provision_id FROM deployments d WHERE d.id = subject), subject)) AS provision_name",
);

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(list_operations))
        .routes(routes!(get_operation))
        .routes(routes!(cancel_operation))
        .routes(routes!(events::list_events))
        .layer(axum::Extension(feed::Feeds::default()))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only operations on the provision or deployment with this id.
    subject_id: Option<Uuid>,
    /// Only operations of this kind, such as `apply`.
    kind: Option<String>,
    /// Only the children of this operation.
    parent_id: Option<Uuid>,
}

/// Lists operations, newest first.
#[utoipa::path(get, path = "/v1/operations", params(ListQuery, Filter),
    responses((status = 200, description = "A page of operations.", body = Page<Operation>)))]
async fn list_operations(
    State(core): State<Core>,
    caller: Caller,
    Query(mut query): Query<ListQuery>,
    Query(filter): Query<Filter>,
) -> Result<Json<Page<Operation>>> {
    // An id already says whose operations are meant.
    query.all |= filter.subject_id.is_some() || filter.parent_id.is_some();
    let page = DESCRIBED.list_where(&core.db, &caller, &query, |sql| {
        if let Some(subject) = filter.subject_id {
            sql.push(" AND subject = ").push_bind(subject);
        }
        if let Some(kind) = filter.kind {
            sql.push(" AND kind = ").push_bind(kind);
        }
        if let Some(parent) = filter.parent_id {
            sql.push(" AND parent_id = ").push_bind(parent);
        }
    });
    page.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Hold the reply for up to this many seconds, until the operation has finished.
    #[param(maximum = 60)]
    wait_seconds: Option<u8>,
}

/// Shows an operation.
#[utoipa::path(get, path = "/v1/operations/{id}", params(("id" = OperationId, Path), Wait),
    responses((status = 200, description = "The operation.", body = Operation)))]
async fn get_operation(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<OperationId>,
    Query(Wait { wait_seconds }): Query<Wait>,
) -> Result<Json<Operation>> {
    if wait_seconds > Some(LONGEST_WAIT) {
        return Err(Problem::bad_request(format!("waitSeconds must be from 0 to {LONGEST_WAIT}")));
    }
    let operation: Operation = DESCRIBED.get(&core.db, &caller, id, Access::Read).await?;
    let Some(seconds) = wait_seconds.filter(|_| !operation.state.is_finished()) else { return Ok(Json(operation)) };
    tokio::select! {
        finished = core.await_operation(id) => drop(finished?),
        () = tokio::time::sleep(Duration::from_secs(seconds.into())) => {}
        () = core.stopping.cancelled() => {}
    }
    DESCRIBED.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Cancels an operation and its children.
///
/// No new call is started, those in flight are settled, and nothing is undone.
#[utoipa::path(post, path = "/v1/operations/{id}/cancel", params(("id" = OperationId, Path)),
    responses((status = 202, description = "The operation, which will stop.", body = Operation)))]
async fn cancel_operation(State(core): State<Core>, caller: Caller, Path(id): Path<OperationId>) -> Result<Response> {
    let mut tx = core.db.begin().await?;
    let operation: Operation = OPERATIONS.lock(&mut tx, &caller, id).await?;
    if operation.state.is_finished() && !operation.cancel_requested {
        return Err(Problem::conflict("the operation has already finished"));
    }
    core.cancel(&mut tx, id).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &Operation { cancel_requested: true, ..operation }).await
}
