//! `/v1/webhooks`: the addresses that an owner's notifications are sent to.

mod deliver;
mod endpoint;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::notices::{Notice, QUEUED};
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Table, check_name};
use shared_models::{Delivery, Notification, Page, Topic, WebhookId, WebhookRequest, WebhookResponse};
use sqlx::types::Json as Jsonb;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::deliver::deliver_forever;
use self::endpoint::Endpoint;

const WEBHOOKS: Table = Table::new("webhooks", "webhook");
const MOST_PER_OWNER: i64 = 20;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(get_webhook, delete_webhook))
        .routes(routes!(test_webhook, list_deliveries))
}

/// Add a webhook
///
/// The reply has the key that signs its requests, which is not shown again.
#[utoipa::path(post, path = "/v1/webhooks", tag = "webhooks", request_body = WebhookRequest,
    responses((status = CREATED, description = "The webhook, with its secret", body = WebhookResponse)))]
async fn create_webhook(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<WebhookRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    check_name(&request.name)?;
    let endpoint = Endpoint::new(&request.url)?;
    endpoint.addresses(&core.host_guard(owner).await?).await.map_err(Problem::invalid)?;
    let mut tx = core.db.begin().await?;
    let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM webhooks WHERE owner_id = $1").bind(owner);
    if count.fetch_one(&mut *tx).await? >= MOST_PER_OWNER {
        return Err(Problem::conflict(format!("an owner may have at most {MOST_PER_OWNER} webhooks")));
    }
    let webhook: WebhookResponse = sqlx::query_as(
        "INSERT INTO webhooks (id, owner_id, name, origin, format, topics, endpoint) VALUES ($1, $2, $3, $4, $5, $6, $7)
         RETURNING *",
    )
    .bind(WebhookId::generate())
    .bind(owner)
    .bind(&request.name)
    .bind(endpoint.origin())
    .bind(request.format)
    .bind(Jsonb(&request.topics))
    .bind(core.sealer.seal(&endpoint)?)
    .fetch_one(&mut *tx)
    .await
    .map_err(|error| WEBHOOKS.name_taken(&request.name, error))?;
    caller.commit(tx, StatusCode::CREATED, &WebhookResponse { secret: Some(endpoint.secret()), ..webhook }).await
}

/// List webhooks
#[utoipa::path(get, path = "/v1/webhooks", tag = "webhooks", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<WebhookResponse>)))]
async fn list_webhooks(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<WebhookResponse>>> {
    WEBHOOKS.list(&core.db, &caller, &query).await.map(Json)
}

/// Read a webhook
#[utoipa::path(get, path = "/v1/webhooks/{id}", tag = "webhooks", params(("id" = uuid::Uuid, Path)),
    responses((status = OK, description = "The webhook", body = WebhookResponse)))]
async fn get_webhook(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<WebhookId>,
) -> Result<Json<WebhookResponse>> {
    WEBHOOKS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Delete a webhook
///
/// What has not been delivered yet is dropped.
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "webhooks", params(("id" = uuid::Uuid, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_webhook(State(core): State<Core>, caller: Caller, Path(id): Path<WebhookId>) -> Result<StatusCode> {
    WEBHOOKS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Send a webhook a test
#[utoipa::path(post, path = "/v1/webhooks/{id}/deliveries", tag = "webhooks", params(("id" = uuid::Uuid, Path)),
    responses((status = CREATED, description = "The delivery, which is tried once", body = Delivery)))]
async fn test_webhook(State(core): State<Core>, caller: Caller, Path(id): Path<WebhookId>) -> Result<Response> {
    let mut tx = core.db.begin().await?;
    let WebhookResponse { object, name, .. } = WEBHOOKS.lock(&mut tx, &caller, id).await?;
    let pending = "SELECT FROM webhook_deliveries
                   WHERE webhook_id = $1 AND next_attempt_at IS NOT NULL AND notification ->> 'type' = $2";
    if sqlx::query(pending).bind(id).bind(Topic::Test.to_string()).fetch_optional(&mut *tx).await?.is_some() {
        return Err(Problem::conflict(format!("the last test of {name} is still on its way")));
    }
    let text = format!("This is a test of Runnel's webhook {name}.");
    let notice = Notice { owner: object.owner, topic: Topic::Test, provision_id: None, name: &name, text };
    let insert =
        sqlx::query_as("INSERT INTO webhook_deliveries (webhook_id, notification) VALUES ($1, $2) RETURNING *");
    let delivery: Delivery = insert.bind(id).bind(Jsonb(Notification::from(notice))).fetch_one(&mut *tx).await?;
    core.notify(&mut *tx, QUEUED).await?;
    caller.commit(tx, StatusCode::CREATED, &delivery).await
}

/// List a webhook's latest deliveries
#[utoipa::path(get, path = "/v1/webhooks/{id}/deliveries", tag = "webhooks", params(("id" = uuid::Uuid, Path)),
    responses((status = OK, description = "The latest 100, the newest first", body = Page<Delivery>)))]
async fn list_deliveries(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<WebhookId>,
) -> Result<Json<Page<Delivery>>> {
    // They tell of every provision.
    caller.require_full_token()?;
    WEBHOOKS.get::<WebhookResponse>(&core.db, &caller, id, Access::Read).await?;
    let select =
        sqlx::query_as("SELECT * FROM webhook_deliveries WHERE webhook_id = $1 ORDER BY created_at DESC LIMIT 100");
    Ok(Json(Page { items: select.bind(id).fetch_all(&core.db).await?, next: None }))
}
