//! Operations as users see them: events, cancelling and pruning.

use reqwest::Method;
use serde_json::{Value, json};
use service::NewEvent;
use shared_models::EventStatus;
use uuid::Uuid;

use super::{PARENT, QUICK, Stage, TALK, WAIT};
use crate::harness::{eventually, text};

fn path(operation: &Value, rest: &str) -> String {
    format!("/v1/operations/{}{rest}", text(operation, "id"))
}

#[tokio::test]
async fn a_subject_has_one_exclusive_operation_at_a_time() {
    let (stage, subject) = (Stage::new(|_| {}).await, Uuid::now_v7());
    let attempts = futures::future::join_all((0..5).map(|_| stage.try_enqueue(&stage.ann, QUICK, subject))).await;
    let [first] = attempts.iter().flatten().collect::<Vec<_>>()[..] else { panic!("{attempts:?}") };
    for refusal in attempts.iter().filter_map(|attempt| attempt.as_ref().err()) {
        assert_eq!((refusal.status.as_u16(), &refusal.extensions["operationId"]), (409, &json!(first.object.id)));
    }
    let _worker = stage.worker().await;
    stage.ann.succeeded(&json!(first)).await;
    stage.ann.post(&path(&json!(first), "/cancel"), json!({})).await.refused(409);
    stage.try_enqueue(&stage.ann, QUICK, subject).await.unwrap();
}

#[tokio::test]
async fn a_parent_keeps_its_child_over_a_restart_and_a_cancel_reaches_both() {
    let stage = Stage::new(|config| (config.running_operations, config.running_operations_per_owner) = (1, 1)).await;
    let (first, parent) = (stage.worker().await, stage.enqueue(PARENT).await);
    stage.run(2).await;
    first.stop().await;
    let _second = stage.worker().await;
    stage.run(4).await;

    // This one is still waiting for a place.
    let queued = stage.enqueue(WAIT).await;
    for operation in [&queued, &parent] {
        assert_eq!(stage.ann.post(&path(operation, "/cancel"), json!({})).await.status, 202);
        assert_eq!(stage.ann.finished(operation).await["state"], "cancelled");
    }
    let children = stage.ann.list(&format!("/v1/operations?parentId={}", text(&parent, "id"))).await;
    assert_eq!(children.iter().map(|child| text(child, "state")).collect::<Vec<_>>(), ["cancelled"]);
}

#[tokio::test]
async fn events_come_in_order_as_pages_and_as_a_stream_that_resumes() {
    let stage = Stage::new(|config| config.lease_seconds = 3600).await;
    let (_worker, operation) = (stage.worker().await, stage.enqueue(TALK).await);
    let streaming = stage.ann.with_header("accept", "text/event-stream").with_header("last-event-id", "100");
    let stream = streaming.get(&path(&operation, "/events")).await.text;
    let ids: Vec<i64> = stream.lines().filter_map(|line| line.strip_prefix("id: ")?.parse().ok()).collect();
    assert_eq!(ids, (101..=1200).collect::<Vec<_>>());
    let end: Value = serde_json::from_str(stream.split_once("event: end\ndata: ").unwrap().1).unwrap();
    assert_eq!(end["state"], "succeeded");

    let messages: Vec<_> = stage.ann.events(&operation).await.iter().map(|event| text(event, "message")).collect();
    assert_eq!(messages, (1..=1200).map(|number| format!("{number}\u{fffd}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_stream_is_live_and_ends_when_its_reader_is_disabled() {
    let stage = Stage::new(|_| {}).await;
    let operation = stage.enqueue(WAIT).await;
    let request = stage.ann.request(Method::GET, &path(&operation, "/events")).header("accept", "text/event-stream");
    let mut stream = request.send().await.unwrap();
    let _worker = stage.worker().await;
    while !String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap()).contains(r#""subject":"web""#) {}
    stage.execute("UPDATE users SET disabled = true").await;
    assert!(!stream.text().await.unwrap().contains("event: end"));
}

#[tokio::test]
async fn old_operations_are_pruned_but_not_while_a_child_is_at_work() {
    let stage = Stage::new(|config| config.keep_operations_days = 30).await;
    let worker = stage.worker().await;
    let (old, recent, parent) = (stage.enqueue(TALK).await, stage.enqueue(QUICK).await, stage.enqueue(PARENT).await);
    stage.run(4).await;
    stage.ann.succeeded(&old).await;
    stage.ann.succeeded(&recent).await;
    worker.stop().await;
    stage
        .execute("UPDATE operations SET finished_at = now() - interval '31 days' WHERE kind IN ('deploy', 'up')")
        .await;

    let _gateway = stage.database.run(&stage.core, gateway::start(stage.core.clone(), &[]).await.unwrap()).await;
    eventually("it is pruned", async || (stage.ann.get(&path(&old, "")).await.status == 404).then_some(())).await;
    stage.ann.get(&path(&recent, "")).await.ok();
    stage.ann.get(&path(&parent, "")).await.ok();

    let blockers = "SELECT conname::text FROM pg_constraint WHERE confrelid = 'operations'::regclass AND confdeltype IN ('a', 'r')";
    let blockers: Vec<String> = sqlx::query_scalar(blockers).fetch_all(&stage.core.db).await.unwrap();
    assert!(blockers.is_empty(), "these foreign keys would stop pruning: {blockers:?}");
}

#[tokio::test]
async fn many_streams_that_join_at_any_point_each_get_every_event_once() {
    let stage = Stage::new(|config| (config.database_connections, config.lease_seconds) = (3, 3600)).await;
    let (_worker, operation) = (stage.worker().await, stage.enqueue(WAIT).await);
    let (job, mut streams) = (stage.run(1).await, Vec::new());
    for _ in 0..20 {
        let request = stage.ann.request(Method::GET, &path(&operation, "/events"));
        streams.push(request.header("accept", "text/event-stream").send().await.unwrap());
        (0..7).for_each(|_| job.emit(NewEvent::new(EventStatus::Info, "news")));
    }
    stage.puppet.release.cancel();
    for stream in streams {
        let stream = stream.text().await.unwrap();
        let ids: Vec<i64> = stream.lines().filter_map(|line| line.strip_prefix("id: ")?.parse().ok()).collect();
        assert_eq!(ids, (1..=141).collect::<Vec<_>>());
        assert!(stream.contains("event: end"));
    }
}

#[tokio::test]
async fn a_stream_ends_when_its_token_is_revoked() {
    let stage = Stage::new(|_| {}).await;
    let operation = stage.enqueue(WAIT).await;
    let token = stage.ann.post("/v1/api-tokens", json!({"name": "script"})).await.ok();
    let request = stage.ann.with_token(&text(&token, "token")).request(Method::GET, &path(&operation, "/events"));
    let stream = request.header("accept", "text/event-stream").send().await.unwrap();
    stage.ann.delete(&format!("/v1/api-tokens/{}", text(&token, "id"))).await.ok();
    assert!(!stream.text().await.unwrap().contains("event: end"));
}

#[tokio::test]
async fn a_list_reads_none_of_other_owners_rows() {
    let stage = Stage::new(|_| {}).await;
    let bob = stage.user("bob").await;
    // The view counts the rows that a query looks at. Ann has half of them, and all of Bob's are newer.
    let fill = "
        INSERT INTO operations (id, owner_id, service, kind, subject, name, step, exclusive, input, finished_at)
        SELECT lpad(to_hex(n), 32, '0')::uuid, u.id, '', 'apply', u.id, '', '', false, '', now()
        FROM generate_series(1, 4000) n JOIN users u ON (u.username = 'ann') = (n <= 2000) ORDER BY n;
        ANALYZE operations;
        CREATE SEQUENCE looks;
        CREATE FUNCTION look(uuid) RETURNS boolean STABLE COST 0.001 LANGUAGE plpgsql
            AS 'BEGIN RETURN nextval(''looks'') > 0; END';
        ALTER TABLE operations RENAME TO stored;
        CREATE VIEW operations AS SELECT * FROM stored WHERE look(id) IS NOT NULL";
    sqlx::raw_sql(fill).execute(&stage.core.db).await.unwrap();
    for (user, query) in [(&stage.ann, ""), (&stage.ann, "&all=true"), (&stage.ann, "&state=queued"), (&bob, "")] {
        stage.execute("SELECT setval('looks', 1)").await;
        let page = user.get(&format!("/v1/operations?limit=10{query}")).await.ok();
        assert_eq!(page["items"].as_array().unwrap().len(), 10);
        let looks: i64 = sqlx::query_scalar("SELECT nextval('looks')").fetch_one(&stage.core.db).await.unwrap();
        assert!((11..100).contains(&looks), "{query}: {looks} rows were read");
    }
}
