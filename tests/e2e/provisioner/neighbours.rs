//! What belongs to another provision, another installation or a user's own hands is left alone.

use openstack::Api;
use serde_json::{Value, json};

use super::rig::{Cloud, Rig, edited};
use super::scenarios::shop;
use crate::harness::text;

fn disk(policy: &str) -> Value {
    json!({"disk": {"kind": "volume", "size": 1, "_removal": policy}})
}

async fn adopt(rig: &Rig, resources: &Value, request: Value) -> Value {
    let request = edited(&json!({"it": request}), json!({"it": {"planId": rig.plan(resources).await}}));
    let preview = rig.client.post("/v1/previews", request["it"].clone()).await.ok();
    rig.succeeded(&rig.client.post("/v1/provisions", json!({"previewId": preview["id"]})).await.ok()).await;
    preview
}

#[tokio::test]
async fn what_another_installation_took_over_and_retained_is_not_ours_again() {
    let mut first = Rig::on_sandbox().await;
    first.apply(&disk("delete")).await;
    let id = first.id("disk").await;
    let second = Rig::start(std::mem::replace(&mut first.cloud, Cloud::sandbox()), "demo").await;
    adopt(&second, &disk("retain"), json!({"adopt": {"disk": id}, "takeOver": true})).await;
    second.destroy().await;
    first.destroy().await;
    assert_eq!(second.count("volume"), 1);
}

#[tokio::test]
async fn a_provision_that_the_database_has_lost_is_not_made_twice_but_a_forgotten_one_may_be() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&disk("delete")).await;
    let id = rig.id("disk").await;
    sqlx::query("DELETE FROM provisions").execute(&rig.core.db).await.unwrap();
    let refusal = rig.preview(&disk("delete")).await.refused(422);
    assert!(refusal.contains(&format!("the volume {id} exists already")), "{refusal}");

    rig.client.post("/v1/recoveries", json!({"planId": rig.plan(&disk("delete")).await})).await.ok();
    rig.succeeded(&rig.client.post(&rig.at("/forget").await, json!({})).await.ok()).await;
    assert_eq!(rig.changes(&disk("delete")).await, ["create disk"]);
}

#[tokio::test]
async fn a_volume_that_is_taken_back_keeps_its_deletion_policy() {
    let rig = Rig::on_sandbox().await;
    let before = json!({"net": {"kind": "network"}});
    rig.apply(&edited(&before, disk("retain"))).await;
    // As if the database were set back to before the volume was declared.
    sqlx::query("DELETE FROM resources WHERE path = 'disk'").execute(&rig.core.db).await.unwrap();
    rig.apply(&before).await;
    rig.destroy().await;
    assert_eq!(rig.count("volume"), 1);
    assert_eq!(rig.client.list("/v1/retained").await.len(), 1);
}

#[tokio::test]
async fn a_copy_with_our_marker_is_left_alone() {
    let rig = Rig::on_sandbox().await;
    let resources = json!({"group": {"kind": "security_group"}});
    rig.apply(&resources).await;
    let description = rig.object(Api::Network, "security-groups", "group").await["description"].take();
    let copy = rig.by_hand("security_group", json!({"name": "copy", "description": description})).await;
    assert_eq!(rig.drift(true).await["repaired"], json!([]));
    rig.destroy().await;
    rig.hand.get(Api::Network, &format!("security-groups/{copy}")).await.unwrap();
}

#[tokio::test]
async fn another_provisions_rule_holds_a_group_back() {
    let mut rig = Rig::on_sandbox().await;
    rig.apply(&json!({"group": {"kind": "security_group"}})).await;
    let group = rig.id("group").await;
    let in_it = json!({"rule": {"kind": "security_group_rule", "security_group_id": group, "protocol": "udp"}});
    let naming_it = json!({"own": {"kind": "security_group", "rules": [{"remote_group_id": group}]}});
    for theirs in [in_it, naming_it] {
        rig.name = "blog".into();
        rig.apply(&theirs).await;
        rig.name = "shop".into();
        let error = rig.failed(&rig.begin_destroy().await).await;
        assert!(error.contains("it is held by the security group rule"), "{error}");
        rig.name = "blog".into();
        rig.destroy().await;
    }
    rig.name = "shop".into();
    rig.destroy().await;
}

#[tokio::test]
async fn a_retained_volume_that_was_attached_by_hand_leaves_service_with_its_server() {
    let rig = Rig::on_sandbox().await;
    let base = edited(&shop(), json!({"address": null}));
    rig.apply(&edited(&base, disk("retain"))).await;
    let at = format!("servers/{}/os-volume_attachments", rig.id("web").await);
    rig.hand.post(Api::Compute, &at, &json!({"volumeAttachment": {"volumeId": rig.id("disk").await}})).await.unwrap();
    assert_eq!(rig.changes(&edited(&base, json!({"web": null}))).await, ["delete web !!", "retain disk !!"]);
}

#[tokio::test]
async fn a_retained_volume_is_adopted_back_without_showing_its_secret_name() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&edited(&disk("retain"), json!({"disk": {"name": {"!": "open-sesame"}}}))).await;
    rig.destroy().await;
    let id = text(&rig.client.list("/v1/retained").await[0], "resourceId");
    let plain = edited(&disk("delete"), json!({"disk": {"name": "plain"}}));
    let preview = adopt(&rig, &plain, json!({"adopt": {"disk": id}})).await;
    assert!(!preview.to_string().contains("open-sesame"), "{preview}");
    assert_eq!((rig.id("disk").await, rig.client.list("/v1/retained").await), (id, vec![]));
}
