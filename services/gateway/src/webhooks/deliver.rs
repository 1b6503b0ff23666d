//! Sends stored notifications until each has arrived. A gateway that dies in between may send one twice.

use std::time::Duration;

use anyhow::Context;
use serde_json::json;
use service::notices::QUEUED;
use service::{Core, Sealed};
use shared_models::{Delivery, Notification, OwnerId, Topic, WebhookFormat};
use tokio::task::JoinSet;

use super::endpoint::{Endpoint, TIMEOUT};

/// The pause after each failed attempt, in seconds: some three days in all.
const PAUSES: [u32; 10] = [5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const MOST_AT_ONCE: usize = 64;
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Takes what is due, and leaves it to nobody else for a minute. One owner takes only one of this process's places,
/// and webhooks that have been failing come last.
const CLAIM: &str = "
    UPDATE webhook_deliveries d SET attempts = attempts + 1, next_attempt_at = now() + interval '1 minute'
    FROM webhooks w WHERE w.id = d.webhook_id AND d.id = (
        SELECT due.id FROM webhook_deliveries due JOIN webhooks ON webhooks.id = webhook_id
        WHERE next_attempt_at <= now() AND owner_id <> ALL($1)
        ORDER BY last_error IS NOT NULL, next_attempt_at LIMIT 1 FOR UPDATE OF due SKIP LOCKED)
    RETURNING d.*, w.owner_id, w.format, w.endpoint";

const RECORD: &str = "
    WITH delivery AS (
        UPDATE webhook_deliveries SET error = $2, next_attempt_at = now() + make_interval(secs => $3),
            delivered_at = CASE WHEN $2 IS NULL THEN now() END
        WHERE id = $1 AND delivered_at IS NULL RETURNING webhook_id)
    UPDATE webhooks SET last_error = $2 FROM delivery WHERE id = webhook_id";

const OLD_DELIVERIES: &str = "
    DELETE FROM webhook_deliveries WHERE id IN (
        SELECT id FROM webhook_deliveries WHERE next_attempt_at IS NULL AND created_at < now() - make_interval(days => $1)
        LIMIT 1000 FOR UPDATE SKIP LOCKED)";

#[derive(sqlx::FromRow)]
struct Claimed {
    #[sqlx(flatten)]
    delivery: Delivery,
    owner_id: OwnerId,
    format: WebhookFormat,
    endpoint: Sealed,
}

/// Sends what is due, and forgets it after 30 days, for as long as the service runs.
pub async fn deliver_forever(core: Core) {
    tokio::join!(send_due(&core), core.prune_hourly(vec![(OLD_DELIVERIES, 30)]));
}

async fn send_due(core: &Core) {
    let (mut queued, mut busy, mut attempts) = (core.watch(QUEUED), Vec::new(), JoinSet::new());
    loop {
        while busy.len() < MOST_AT_ONCE {
            match sqlx::query_as::<_, Claimed>(CLAIM).bind(&busy).fetch_optional(&core.db).await {
                Ok(Some(claimed)) => {
                    busy.push(claimed.owner_id);
                    attempts.spawn(attempt(core.clone(), claimed));
                }
                Ok(None) => break,
                Err(error) => {
                    tracing::warn!(%error, "cannot look for notifications to send");
                    break;
                }
            }
        }
        tokio::select! {
            Some(Ok(owner)) = attempts.join_next() => busy.retain(|other| *other != owner),
            () = queued.changed(POLL_INTERVAL) => {}
        }
    }
}

async fn attempt(core: Core, claimed: Claimed) -> OwnerId {
    let Delivery { id, notification, attempts, .. } = &claimed.delivery;
    let sent = tokio::time::timeout(TIMEOUT, send(&core, &claimed)).await;
    let sent = sent.with_context(|| format!("there was no answer within {} s", TIMEOUT.as_secs())).flatten();
    let error = sent.err().map(|error| error.to_string());
    let is_repeated = error.is_some() && notification.topic != Topic::Test;
    let pause = PAUSES.get(attempts.unsigned_abs() as usize - 1).filter(|_| is_repeated).map(|pause| f64::from(*pause));
    if let Err(error) = sqlx::query(RECORD).bind(id).bind(error).bind(pause).execute(&core.db).await {
        tracing::warn!(%error, "cannot record a delivery; it will be sent again");
    }
    claimed.owner_id
}

async fn send(core: &Core, claimed: &Claimed) -> anyhow::Result<()> {
    let endpoint: Endpoint = core.sealer.open(&claimed.endpoint)?;
    let guard = core.host_guard(claimed.owner_id).await.context("the database was away")?;
    let Delivery { id, notification, .. } = &claimed.delivery;
    endpoint.send(&guard, &id.to_string(), body(notification, claimed.format)).await
}

fn body(notification: &Notification, format: WebhookFormat) -> String {
    match format {
        // Chat services read these three as the start of a link or a mention.
        WebhookFormat::Chat => {
            json!({"text": notification.data.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")})
        }
        _ => json!(notification),
    }
    .to_string()
}
