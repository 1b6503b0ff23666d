//! One user's trouble is not another's, and what nobody needs any more goes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::Method;
use sandbox::{Config, Verdict};
use serde_json::json;
use tokio::task::JoinSet;

use super::fleet::census;
use super::{add_cloud, apply, plan};
use crate::harness::{Client, Runnel, eventually, text};

fn never_boots() -> Config {
    Config { boot_time: Duration::from_secs(3600), ..Config::default() }
}

/// Plans, applies and destroys a machine on a cloud of the user's own.
async fn do_a_small_job(user: &Client) {
    let cloud = add_cloud(user, "own", Config::default()).await;
    let applied = user.succeeded(&apply(user, "small", "own", 1).await).await;
    user.succeeded(&user.delete(&format!("/v1/provisions/{}", text(&applied, "subjectId"))).await.ok()).await;
    assert!(cloud.inventory().is_empty());
}

#[tokio::test]
async fn a_dead_cloud_holds_up_only_its_own_user() {
    // Ann has more operations than there are places, and more requests than there are connections.
    let runnel = Runnel::start_with(&[("RUNNEL_RUNNING_OPERATIONS", "6"), ("RUNNEL_DATABASE_CONNECTIONS", "3")]).await;
    let (ann, bob) = (runnel.user("ann").await, runnel.user("bob").await);
    let dead = add_cloud(&ann, "dead", never_boots()).await;
    let plan_id = plan(&ann, "previewed", "dead", 1).await;
    for number in 0..8 {
        apply(&ann, &format!("stuck-{number}"), "dead", 1).await;
    }
    dead.intercept(|_| Verdict::HangBefore);
    let mut previews = JoinSet::new();
    for _ in 0..8 {
        previews.spawn(ann.request(Method::POST, "/v1/previews").json(&json!({"planId": plan_id})).send());
    }

    do_a_small_job(&bob).await;
    assert!(previews.try_join_next().is_none());
    assert!(ann.list("/v1/operations").await.iter().all(|operation| operation["finishedAt"].is_null()));
}

#[tokio::test]
async fn a_huge_apply_holds_up_only_its_own_user() {
    let runnel = Runnel::start_with(&[("RUNNEL_DATABASE_CONNECTIONS", "3")]).await;
    let (ann, bob) = (runnel.user("ann").await, runnel.user("bob").await);
    let slow = add_cloud(&ann, "slow", never_boots()).await;
    let huge = apply(&ann, "huge", "slow", 150).await;
    eventually("it is under way", async || (!slow.inventory().is_empty()).then_some(())).await;

    do_a_small_job(&bob).await;
    assert_eq!(ann.get(&format!("/v1/operations/{}", text(&huge, "id"))).await.ok()["state"], "running");
}

#[tokio::test]
async fn old_previews_are_pruned_and_so_are_old_plans_that_nothing_needs() {
    let mut runnel = Runnel::start_with(&[("RUNNEL_KEEP_PLANS_DAYS", "30")]).await;
    let ann = runnel.user("ann").await;
    let _cloud = add_cloud(&ann, "sky", Config::default()).await;
    // The first of these is only in the provision's history.
    for machines in [1, 2] {
        ann.succeeded(&apply(&ann, "applied", "sky", machines).await).await;
    }
    for name in ["forgotten", "previewed-lately"] {
        ann.create("/v1/previews", json!({"planId": plan(&ann, name, "sky", 1).await})).await;
    }
    plan(&ann, "recent", "sky", 1).await;
    let age = "UPDATE plans SET created_at = now() - interval '31 days' WHERE name <> 'recent';
               UPDATE previews SET created_at = now() - interval '31 days' WHERE name = 'forgotten'";
    sqlx::raw_sql(age).execute(&mut runnel.database.connect().await).await.unwrap();

    runnel.processes[0].restart().await;
    let names = async |path: &str| Vec::from_iter(ann.list(path).await.iter().map(|object| text(object, "name")));
    eventually("a plan is pruned", async || (names("/v1/plans").await.len() < 5).then_some(())).await;
    assert_eq!(names("/v1/plans").await, ["recent", "previewed-lately", "applied", "applied"]);
    assert_eq!(names("/v1/previews").await, ["previewed-lately"]);

    let age = "UPDATE previews SET created_at = now() - interval '31 days'; UPDATE plans SET created_at = now()";
    sqlx::raw_sql(age).execute(&mut runnel.database.connect().await).await.unwrap();
    runnel.processes[0].restart().await;
    eventually("the preview is pruned", async || names("/v1/previews").await.is_empty().then_some(())).await;
    assert_eq!(names("/v1/plans").await.len(), 4);
}

#[tokio::test]
async fn a_dead_cloud_does_not_keep_the_sweeper_from_another() {
    let runnel = Runnel::start().await;
    let mut clouds = Vec::new();
    for name in ["ann", "bob"] {
        let user = runnel.user(name).await;
        let cloud = add_cloud(&user, "own", Config::default()).await;
        // The first request for a network is given up on and repeated, and lands when the test says so.
        let is_first = AtomicBool::new(true);
        cloud.intercept(move |call| {
            let holds = call.is_write() && call.path.ends_with("/networks") && is_first.swap(false, Ordering::Relaxed);
            if holds { Verdict::HoldAnswering(504) } else { Verdict::Pass }
        });
        user.succeeded(&apply(&user, "late", "own", 1).await).await;
        clouds.push(cloud);
    }
    let [dead, alive] = &clouds[..] else { panic!("there are two clouds") };
    dead.intercept(|_| Verdict::HangBefore);
    let calls = dead.call_count();
    eventually("the sweeper hangs", async || (dead.call_count() > calls).then_some(())).await;
    assert_eq!(alive.release_held(), 1);
    eventually("the twin is swept", async || (census(alive)["network"] == 1).then_some(())).await;
    assert!(!runnel.logs().contains("could not look for late arrivals"), "the sweeper waited for the dead cloud");
}
