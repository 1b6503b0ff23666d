//! What is refused, and what stays cheap.

use std::time::Duration;

use openstack::Api;
use sandbox::Config;
use serde_json::{Value, json};

use super::parts::{Extra, balancer, member};
use crate::provisioner::rig::{Cloud, Rig, edited};

fn with_members(count: usize) -> Value {
    edited(&balancer(), (0..count).map(|host| (format!("member-{host}"), member(host))).collect())
}

/// How many writes it takes to make a balancer with so many members, and to destroy it. Each takes the lock.
pub async fn locks_taken(rig: &Rig, members: usize) -> [usize; 2] {
    let before = rig.writes();
    rig.apply(&with_members(members)).await;
    let made = rig.writes();
    let pool = rig.object(Api::LoadBalancer, "lbaas/pools", "pool").await;
    assert_eq!(pool["members"].as_array().unwrap().len(), members);
    rig.destroy_cleanly().await;
    [made - before, rig.writes() - made]
}

#[tokio::test]
async fn fifty_members_take_no_more_locks_than_five() {
    let slowly = Config { action_time: Duration::from_millis(50), ..Config::default() };
    let rig = Rig::start(Cloud::simulated(slowly), "demo").await;
    assert_eq!(locks_taken(&rig, 50).await, locks_taken(&rig, 5).await);
}

#[tokio::test]
async fn a_member_added_by_hand_outlasts_changes_to_the_others() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&with_members(3)).await;
    let members = format!("lbaas/pools/{}/members", rig.id("pool").await);
    let stranger = json!({"member": {"address": "10.9.9.9", "protocol_port": 80, "weight": 9}});
    rig.hand.post(Api::LoadBalancer, &members, &stranger).await.unwrap();
    for count in [6, 1] {
        rig.apply(&with_members(count)).await;
        let found = rig.sandbox().list("pool_member");
        assert_eq!(found.len(), count + 1);
        assert!(found.iter().any(|it| it.json["address"] == "10.9.9.9" && it.json["weight"] == 9));
    }
}

#[tokio::test]
async fn a_cloud_that_lacks_a_service_is_refused_before_anything_is_made() {
    let without = ["load-balancer", "dns", "object-store", "sharev2", "key-manager", "alarming", "trunk"];
    let config = Config { without: without.map(str::to_owned).into(), ..Config::default() };
    let rig = Rig::start(Cloud::simulated(config), "demo").await;
    for (extra, service) in [
        (Extra::Balancer, "Octavia"),
        (Extra::Dns, "Designate"),
        (Extra::Containers, "Swift"),
        (Extra::Shares, "Manila"),
        (Extra::Secrets, "Barbican"),
        (Extra::Alarms, "Aodh"),
        (Extra::Trunks, "`trunk`"),
    ] {
        let refusal = rig.preview(&extra.resources(false)).await.refused(422);
        assert!(refusal.contains(service), "{refusal}");
    }
    assert_eq!(rig.writes(), 0);
}

#[tokio::test]
async fn the_quotas_of_the_services_are_checked_before_anything_is_made() {
    let rig = Rig::on_sandbox().await;
    for (extra, quota, limit, name) in [
        (Extra::Balancer, "member", 1, "poolMembers"),
        (Extra::Dns, "zones", 0, "zones"),
        (Extra::Shares, "shares", 0, "shares"),
    ] {
        rig.sandbox().set_quota(quota, limit).unwrap();
        let reply = rig.request(&extra.resources(false), json!({})).await;
        assert!(reply.status >= 400 && reply.text.contains(name), "{}", reply.text);
    }
    assert_eq!(rig.writes(), 0);
}

pub async fn a_container_with_objects_goes_only_if_purged(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let resources = json!({"logs": {"kind": "container", "name": "logs"}});
    rig.apply(&resources).await;
    for name in ["logs/today", "logs/older/100%25%20full"] {
        rig.hand.put_headers(Api::ObjectStore, name, &Default::default()).await.unwrap();
    }
    let error = rig.failed(&rig.begin_destroy().await).await;
    assert!(error.contains("objects"), "{error}");
    assert_eq!(rig.hand.head(Api::ObjectStore, "logs").await.unwrap()["x-container-object-count"], "2");
    rig.apply(&edited(&resources, json!({"logs": {"purge": true}}))).await;
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_container_with_objects_goes_only_if_purged_on_the_sandbox() {
    a_container_with_objects_goes_only_if_purged(Cloud::sandbox()).await;
}

#[tokio::test]
async fn somebody_elses_container_is_not_taken_over() {
    let rig = Rig::on_sandbox().await;
    rig.hand.put_headers(Api::ObjectStore, "logs", &Default::default()).await.unwrap();
    let reply = rig.request(&json!({"logs": {"kind": "container", "name": "logs", "purge": true}}), json!({})).await;
    rig.failed(&reply.ok()).await;
    rig.destroy().await;
    assert_eq!(rig.leftovers(), ["container logs"]);
}

#[tokio::test]
async fn an_image_that_cannot_be_downloaded_fails_and_leaves_nothing() {
    let rig = Rig::on_sandbox().await;
    let missing = json!({"image": {"location": "http://127.0.0.1/missing.raw"}});
    let error = rig.failed(&rig.begin(&edited(&Extra::Images.resources(false), missing)).await).await;
    assert!(error.contains("download"), "{error}");
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_secrets_payload_is_in_no_preview_event_or_dump() {
    let rig = Rig::on_sandbox().await;
    let resources = Extra::Secrets.resources(false);
    let preview = rig.preview(&resources).await.text;
    let events = rig.events(&rig.apply(&resources).await).await.concat();
    for text in [preview, events, json!(rig.resources().await).to_string(), rig.database.dump()] {
        assert!(!text.contains("first-secret"), "{text}");
    }
    assert_eq!(rig.sandbox().list("secret")[0].contents.as_deref(), Some("first-secret"));
}

#[tokio::test]
async fn a_namesake_of_a_lost_container_is_neither_opened_nor_purged() {
    let rig = Rig::on_sandbox().await;
    let resources = json!({"logs": {"kind": "container", "name": "logs", "read": ".r:*", "purge": true}});
    rig.apply(&resources).await;
    rig.hand.delete(Api::ObjectStore, "logs").await.unwrap();
    for name in ["logs", "logs/private"] {
        rig.hand.put_headers(Api::ObjectStore, name, &Default::default()).await.unwrap();
    }
    let before = rig.writes();
    assert!(rig.failed(&rig.begin(&resources).await).await.contains("exists already"));
    rig.destroy().await;
    assert_eq!((rig.writes(), rig.leftovers().len()), (before, 2));
}

#[tokio::test]
async fn another_provisions_monitor_and_rule_do_not_go_with_their_parents() {
    let mut rig = Rig::on_sandbox().await;
    let all = Extra::Balancer.resources(false);
    rig.apply(&edited(&all, json!({"monitor": null, "rule": null}))).await;
    let parents =
        json!({"monitor": {"pool_id": rig.id("pool").await}, "rule": {"l7policy_id": rig.id("policy").await}});
    rig.name = "guest".into();
    rig.apply(&edited(&json!({"monitor": all["monitor"], "rule": all["rule"]}), parents)).await;
    rig.name = "shop".into();
    let error = rig.failed(&rig.begin_destroy().await).await;
    assert!(error.contains("another provision's"), "{error}");
    assert_eq!(["health_monitor", "l7_rule"].map(|kind| rig.sandbox().list(kind).len()), [1, 1]);
}

#[tokio::test]
async fn the_loss_of_a_container_does_not_show_its_secret_name() {
    let rig = Rig::on_sandbox().await;
    let named = |name: &str| json!({"logs": {"kind": "container", "name": {"!": name}}});
    rig.apply(&named("first-secret")).await;
    let preview = rig.preview(&named("second-secret")).await.text;
    let refusal = rig.request(&named("second-secret"), json!({})).await.text;
    assert!(preview.contains("hidden-") && !format!("{preview}{refusal}").contains("-secret"), "{preview}{refusal}");
    rig.apply_as(&named("second-secret"), &["replace logs: name !!"]).await;
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_destroy_takes_back_a_container_that_the_database_has_lost() {
    let rig = Rig::on_sandbox().await;
    let (first, logs) = (json!({"value": {"kind": "value", "value": 1}}), json!({"kind": "container", "name": "logs"}));
    rig.apply(&first).await;
    rig.apply(&edited(&first, json!({"logs": logs}))).await;
    sqlx::query("DELETE FROM resources WHERE path = 'logs'").execute(&rig.core.db).await.unwrap();
    rig.destroy_cleanly().await;
}
