//! Expiry and hours.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use service::ServiceName;

use super::{CLUSTER, World, assert_says};
use crate::harness::{Runnel, eventually, text};

const SHELVED: &str = "SHELVED_OFFLOADED";

impl World {
    /// Sets a provision's columns, as the passing of time would make them count.
    async fn set(&self, columns: &str) {
        let update = sqlx::AssertSqlSafe(format!("UPDATE provisions SET {columns}"));
        sqlx::query(update).execute(&mut self.runnel.database.connect().await).await.unwrap();
    }

    /// The summaries of the operations that nobody asked for, once there are this many and all have succeeded.
    async fn timed(&self, count: usize) -> Vec<String> {
        let all = eventually("the timers have acted", async || {
            let mut all = self.ann.list("/v1/operations").await;
            all.retain(|operation| operation["actorId"].is_null());
            (all.len() >= count).then_some(all)
        })
        .await;
        for operation in &all {
            self.ann.succeeded(operation).await;
        }
        all.iter().rev().map(|operation| text(operation, "summary")).collect()
    }

    /// Has notices stored for a loopback address on which nothing listens.
    async fn subscribe(&self) {
        self.ann.create("/v1/webhooks", json!({"name": "chat", "url": "http://127.0.0.1:1/"})).await;
    }

    async fn notices(&self) -> Vec<String> {
        let query = sqlx::query_scalar("SELECT notification FROM webhook_deliveries ORDER BY created_at");
        let all: Vec<Value> = query.fetch_all(&mut self.runnel.database.connect().await).await.unwrap();
        all.iter().map(|notice| text(&notice["data"], "text")).collect()
    }
}

#[tokio::test]
async fn two_replicas_act_once_and_what_fell_due_while_all_were_down_acts_at_the_next_start() {
    let mut world = World::on(Runnel::start_separately(&[]).await).await;
    world.runnel.add_replica(ServiceName::Provisioner).await;
    world.apply(CLUSTER).await;
    world.subscribe().await;
    assert_says(&world.run("expire p --in 7d").await.ok(), "and is then shelved");
    world.set("expiry_notice_at = now()").await;
    eventually("notice is given", async || world.notices().await.pop()).await;
    assert_eq!(world.count("ACTIVE"), 4);
    world.set("expires_at = now()").await;
    assert_eq!(world.timed(1).await, ["shelve login, workers/0, workers/1, workers/2 (expired)"]);
    assert_eq!(world.count(SHELVED), 4);
    assert_says(&world.run("show p").await.ok(), "p expired at");

    assert_says(&world.run("start p login").await.stderr, "had expired, and has no expiry now");
    assert_says(&world.run("expire p --in 1h --then destroy").await.failed(1), "--yes");
    assert_says(&world.run("expire p --in 14 --then destroy --yes").await.failed(2), "with its unit");
    world.run("expire p --in 1h --then destroy --yes").await.ok();
    let provisioners = || world.runnel.processes.iter().enumerate().filter(|(_, it)| it.serves == "provisioner");
    let provisioners = Vec::from_iter(provisioners().map(|(index, _)| index));
    assert_eq!(provisioners.len(), 2);
    provisioners.iter().for_each(|index| world.runnel.processes[*index].kill());
    world.set("expires_at = now() - interval '1 day', expiry_notice_at = now() - interval '2 days'").await;
    for index in provisioners {
        world.runnel.processes[index].start().await;
    }
    assert_eq!(world.timed(2).await[1..], ["destroy p (expired)"]);
    assert_eq!(Vec::from_iter(world.sandbox.inventory().iter().map(|item| item.kind)), ["volume"]);
    let notices = world.notices().await;
    assert_says(&notices[0], "and will then be shelved");
    assert_eq!(notices[1..], ["p has expired, and is being shelved.", "p has expired, and is being destroyed."]);
}

#[tokio::test]
async fn an_expiry_shelves_what_was_started_by_hand_and_hours_do_not_undo_it() {
    let world = World::with(CLUSTER).await;
    world.subscribe().await;
    world.run("stop p login --shelve").await.ok();
    let unshelve = async || {
        let action = format!("/compute/v2.1/servers/{}/action", world.id("login").await);
        world.sandbox.call("demo", "POST", &action, json!({"unshelve": null})).unwrap();
        eventually("it runs", async || (world.item(&world.id("login").await).json["status"] == "ACTIVE").then_some(()))
            .await;
    };
    unshelve().await;
    world.run("expire p --in 1d").await.ok();
    world.set("expires_at = now()").await;
    world.timed(1).await;
    assert_eq!(world.count(SHELVED), 4);

    world.run("expire p --in never").await.ok();
    let at = |hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:%M");
    world.run(&format!("hours p daily {}-{} --zone UTC", at(-1), at(1))).await.ok();
    let has_opened = |at: Option<&str>| at.is_some_and(|at| at.parse::<chrono::DateTime<Utc>>().unwrap() > Utc::now());
    eventually("the hours open", async || has_opened(world.show("p").await["hoursChangeAt"].as_str()).then_some(()))
        .await;
    assert_eq!((world.timed(1).await.len(), world.count(SHELVED)), (1, 4));

    unshelve().await;
    for _ in 0..2 {
        world.run("drift p").await;
    }
    let notices = world.notices().await;
    assert_eq!(notices.iter().filter(|notice| notice.starts_with("p has drifted: login")).count(), 1, "{notices:?}");
}

#[tokio::test]
async fn no_timer_destroys_a_protected_provision() {
    let world = World::with(CLUSTER).await;
    world.subscribe().await;
    world.run("expire p --in 1d --then destroy --yes").await.ok();
    world.run("protect p").await.ok();
    assert_says(&world.run("expire p --in 2d --then destroy").await.failed(1), "p is protected");
    world.set("expires_at = now()").await;
    world.timed(1).await;
    assert_eq!(world.count(SHELVED), 4);
    assert_says(&world.notices().await[0], "shelved and not destroyed, as it is protected");

    assert_eq!(world.run("expire p --in never --json").await.json()["expiry"], Value::Null);
    let path = format!("/v1/provisions/{}/expiry", text(&world.show("p").await, "id"));
    assert_says(&world.ann.put(&path, json!({"at": "2020-01-01T00:00:00Z"})).await.refused(422), "in the future");
    assert_says(&world.ann.put(&path, json!({})).await.refused(422), "`at` or `inSeconds`");
}

#[tokio::test]
async fn hours_shelve_and_start_all_but_what_was_stopped_on_purpose() {
    let world = World::with(CLUSTER).await;
    let at = |hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:%M");
    assert_says(&world.run("hours p daily 8-18 --zone Mars").await.failed(1), "`Mars` is not a time zone");
    world.run("hours p daily").await.failed(2);
    world.run("stop p workers/2").await.ok();

    world.run(&format!("hours p daily {}-{} --zone UTC", at(2), at(4))).await.ok();
    world.timed(1).await;
    assert_eq!(world.count(SHELVED), 4);
    let next: chrono::DateTime<Utc> = text(&world.show("p").await, "hoursChangeAt").parse().unwrap();
    assert!((110..=120).contains(&(next - Utc::now()).num_minutes()), "{next}");

    world.run(&format!("hours p daily {}-{} --zone UTC", at(-1), at(1))).await.ok();
    assert_eq!(world.timed(2).await[1], "start login, workers/0, workers/1 (hours)");
    assert_eq!((world.count("ACTIVE"), world.count(SHELVED)), (3, 1));
    assert_says(&world.run("hours p off").await.ok(), "keeps no hours");
}

#[tokio::test]
async fn what_a_timer_could_not_do_is_tried_again() {
    let world = World::with(CLUSTER).await;
    let refuse = |call: &sandbox::Call| match call.path.ends_with("/action") {
        true => sandbox::Verdict::FailBefore(403),
        false => sandbox::Verdict::Pass,
    };
    world.sandbox.intercept(refuse);
    world.run("expire p --in 1s").await.ok();
    eventually("it has failed", async || world.ann.list("/v1/operations?state=failed").await.pop()).await;
    assert_eq!(world.show("p").await["status"], "drifted");
    world.sandbox.stop_intercepting();
    world.set("power_retry_at = power_retry_at - interval '5 minutes'").await;
    eventually("it is shelved", async || (world.count(SHELVED) == 4).then_some(())).await;
}

#[tokio::test]
async fn what_an_expiry_could_not_destroy_is_shelved() {
    let world = World::with(CLUSTER).await;
    world.sandbox.intercept(|call: &sandbox::Call| match call.method == "DELETE" {
        true => sandbox::Verdict::FailBefore(403),
        false => sandbox::Verdict::Pass,
    });
    world.run("expire p --in 1s --then destroy --yes").await.ok();
    eventually("it is shelved", async || (world.count(SHELVED) == 4).then_some(())).await;
}
