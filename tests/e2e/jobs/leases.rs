//! Who runs a job, and what happens when they stop.

use std::time::{Duration, Instant};

use serde_json::json;
use service::{NewEvent, Outcome};
use shared_models::EventStatus;
use uuid::Uuid;

use super::{FAIL, PANIC, PARENT, QUICK, STUMBLE, Stage, WAIT};
use crate::harness::{eventually, text};

/// Long enough that a test can pass only if a lease is given up, not if it runs out.
const AN_HOUR: u32 = 3600;
const EXPIRE: &str = "UPDATE operations SET lease_until = now() WHERE finished_at IS NULL AND lease_until IS NOT NULL";

#[tokio::test]
async fn replicas_run_each_job_once() {
    let stage = Stage::new(|config| config.lease_seconds = AN_HOUR).await;
    let _workers = [stage.worker().await, stage.worker().await, stage.worker().await];
    for operation in futures::future::join_all((0..40).map(|_| stage.enqueue(QUICK))).await {
        assert_eq!(stage.ann.succeeded(&operation).await["result"], 42);
    }
    assert_eq!(stage.puppet.runs.lock().unwrap().len(), 40);
    assert_eq!(stage.effects().await.len(), 40);
}

#[tokio::test]
async fn a_crashed_job_is_taken_over_and_its_old_run_can_write_nothing() {
    let stage = Stage::new(|config| config.lease_seconds = 2).await;
    let (first, operation) = (stage.worker().await, stage.enqueue(WAIT).await);
    let stale = stage.run(1).await;
    first.crash().await;
    let _second = stage.worker().await;
    assert!(stage.run(2).await.crashes >= 1);

    assert!(stale.begin().await.unwrap_err().to_string().contains("is lost"));
    let statement = sqlx::query("INSERT INTO effects SELECT 'stale' WHERE (SELECT fence($1, $2))");
    assert!(statement.bind(stale.id()).bind(stale.epoch).execute(&stage.core.db).await.is_err());
    assert!(stale.finish(stage.core.db.begin().await.unwrap(), Outcome::Cancelled).await.is_err());
    stage.puppet.release.cancel();
    stage.ann.succeeded(&operation).await;
    assert_eq!(stage.effects().await, ["done"]);
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_job_is_in_a_transaction() {
    let stage = Stage::new(|_| {}).await;
    let (_worker, _) = (stage.worker().await, stage.enqueue(WAIT).await);
    let mut tx = stage.run(1).await.begin().await.unwrap();
    eventually("the lease is renewed", async || {
        let renewed = sqlx::query_scalar("SELECT lease_until > now() + interval '8 seconds' FROM operations");
        renewed.fetch_one(&mut *tx).await.map(|renewed: bool| renewed.then_some(())).unwrap()
    })
    .await;
}

#[tokio::test]
async fn a_frozen_transaction_holds_up_a_takeover_only_for_a_while() {
    let stage = Stage::new(|config| config.lease_seconds = 2).await;
    let (first, _) = (stage.worker().await, stage.enqueue(WAIT).await);
    let mut frozen = stage.run(1).await.begin().await.unwrap();
    sqlx::query("INSERT INTO effects VALUES ('frozen')").execute(&mut *frozen).await.unwrap();
    first.crash().await;
    let _second = stage.worker().await;
    stage.run(2).await;
    assert!(frozen.commit().await.is_err());
    assert!(stage.effects().await.is_empty());
}

#[tokio::test]
async fn a_graceful_stop_hands_the_job_over_at_once() {
    let stage = Stage::new(|config| config.lease_seconds = AN_HOUR).await;
    let (first, _) = (stage.worker().await, stage.enqueue(WAIT).await);
    stage.run(1).await;
    let _second = stage.worker().await;
    first.stop().await;
    assert_eq!(stage.run(2).await.crashes, 0);
}

#[tokio::test]
async fn a_job_that_keeps_crashing_is_failed() {
    let stage = Stage::new(|config| (config.max_crashes, config.lease_seconds) = (2, AN_HOUR)).await;
    let operation = stage.enqueue(WAIT).await;
    for number in 1..=3 {
        let worker = stage.worker().await;
        stage.run(number).await;
        worker.crash().await;
        stage.execute(EXPIRE).await;
    }
    let _worker = stage.worker().await;
    let error = text(&stage.ann.finished(&operation).await, "error");
    assert!(error.contains("cut short 3 times"), "{error}");
    assert_eq!(stage.effects().await, [error]);
}

#[tokio::test]
async fn an_error_fails_the_job_unless_it_may_pass() {
    let stage = Stage::new(|config| config.lease_seconds = 2).await;
    let _worker = stage.worker().await;
    assert_eq!(stage.ann.finished(&stage.enqueue(FAIL).await).await["error"], "no room");
    assert_eq!(stage.ann.finished(&stage.enqueue(PANIC).await).await["state"], "failed");
    stage.ann.succeeded(&stage.enqueue(STUMBLE).await).await;
    assert_eq!(stage.effects().await.len(), 3);
}

#[tokio::test]
async fn work_goes_on_after_every_connection_is_cut() {
    let stage = Stage::new(|config| config.lease_seconds = 2).await;
    let (_worker, operation) = (stage.worker().await, stage.enqueue(PARENT).await);
    stage.run(2).await;
    let cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
               WHERE datname = current_database() AND pid <> pg_backend_pid()";
    sqlx::query(cut).execute(&mut stage.database.connect().await).await.unwrap();
    stage.puppet.release.cancel();
    stage.ann.succeeded(&operation).await;
    assert_eq!(stage.effects().await, ["done", "done"]);
}

#[tokio::test]
async fn one_owners_backlog_does_not_hold_up_another() {
    let stage =
        Stage::new(|config| (config.running_operations_per_owner, config.max_operations_per_owner) = (2, 5)).await;
    for _ in 0..5 {
        stage.enqueue(WAIT).await;
    }
    assert_eq!(stage.try_enqueue(&stage.ann, WAIT, Uuid::now_v7()).await.unwrap_err().status, 429);
    let bob = stage.user("bob").await;
    let operation = json!(stage.try_enqueue(&bob, QUICK, Uuid::now_v7()).await.unwrap());
    let _worker = stage.worker().await;
    bob.succeeded(&operation).await;
    stage.run(3).await;
    assert_eq!(stage.ann.list("/v1/operations?state=queued").await.len(), 3);
}

#[tokio::test]
async fn owners_whose_jobs_hang_never_take_the_last_place() {
    let stage = Stage::new(|config| (config.running_operations, config.lease_seconds) = (8, AN_HOUR)).await;
    for name in ["ann", "bob", "cy"] {
        let user = stage.user(name).await;
        for _ in 0..8 {
            stage.try_enqueue(&user, WAIT, Uuid::now_v7()).await.unwrap();
        }
    }
    let _worker = stage.worker().await;
    stage.run(6).await;
    let dee = stage.user("dee").await;
    dee.succeeded(&json!(stage.try_enqueue(&dee, QUICK, Uuid::now_v7()).await.unwrap())).await;
}

#[tokio::test]
async fn a_stop_waits_for_a_step_that_cannot_be_repeated_but_not_for_ever() {
    let stage = Stage::new(|config| (config.stop_seconds, config.lease_seconds) = (1, AN_HOUR)).await;
    let (first, _) = (stage.worker().await, stage.enqueue(WAIT).await);
    let job = stage.run(1).await;
    let (_step, began) = (job.delay_stop().await, Instant::now());
    first.stop().await;
    assert!(began.elapsed() >= Duration::from_secs(1));
    let _second = stage.worker().await;
    assert_eq!(stage.run(2).await.crashes, 0);
}

#[tokio::test]
async fn events_whose_connection_is_cut_are_stored_once_and_the_run_goes_on() {
    let stage = Stage::new(|config| config.lease_seconds = AN_HOUR).await;
    let (_worker, operation) = (stage.worker().await, stage.enqueue(WAIT).await);
    let job = stage.run(1).await;
    eventually("its first event is stored", async || stage.ann.events(&operation).await.pop()).await;
    let mut connection = stage.database.connect().await;
    sqlx::raw_sql("BEGIN; SELECT FROM operations FOR NO KEY UPDATE").execute(&mut connection).await.unwrap();
    job.emit(NewEvent::new(EventStatus::Info, "in flight"));
    let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'WITH counted%'";
    eventually("the write is cut", async || sqlx::query(cut).fetch_optional(&stage.core.db).await.unwrap()).await;
    sqlx::raw_sql("COMMIT").execute(&mut connection).await.unwrap();

    stage.puppet.release.cancel();
    stage.ann.succeeded(&operation).await;
    let messages: Vec<_> = stage.ann.events(&operation).await.iter().map(|event| text(event, "message")).collect();
    assert_eq!(messages, ["waiting", "in flight"]);
}
