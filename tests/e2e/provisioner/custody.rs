//! What has to stay in the cloud stays, however a run is cut short and however the template is respelt.

use openstack::Api;
use sandbox::{Boot, Verdict};
use serde_json::json;

use super::rig::{Rig, edited};
use super::scenarios::shop;
use crate::harness::{eventually, text};

#[tokio::test]
async fn what_a_retained_server_stands_on_is_retained_after_a_crash_too() {
    let mut rig = Rig::on_sandbox().await;
    let routerless = json!({"router": null, "interface": null, "address": null, "web": {"_removal": "retain"}});
    rig.apply(&edited(&shop(), routerless)).await;
    let is_unmarking = |call: &sandbox::Call| call.method == "PUT" && call.path.contains("/ports/");
    rig.sandbox().intercept(move |call| if is_unmarking(call) { Verdict::HangBefore } else { Verdict::Pass });
    let destroy = rig.begin_destroy().await;
    eventually("the server is let go of", async || rig.sandbox().calls().iter().any(is_unmarking).then_some(())).await;
    rig.sandbox().stop_intercepting();
    rig.crash().await;
    rig.succeeded(&destroy).await;
    assert_eq!(["server", "port", "subnet", "network", "security_group"].map(|kind| rig.count(kind)), [1; 5]);
}

#[tokio::test]
async fn a_server_that_came_up_after_the_wait_counts_as_holding_data() {
    let rig = Rig::on_sandbox().await;
    rig.sandbox().set_boot("web", Boot::Stuck);
    let resources = edited(&shop(), json!({"address": null}));
    rig.failed(&rig.request(&resources, json!({"resourceTimeoutSeconds": 0})).await.ok()).await;
    rig.sandbox().finish_builds();
    let changes = rig.changes(&edited(&resources, json!({"web": {"user_data": "# new"}}))).await;
    assert_eq!(changes, ["replace web: user_data !!"]);
}

#[tokio::test]
async fn replacing_a_server_keeps_a_volume_that_was_to_go_with_it() {
    let rig = Rig::on_sandbox().await;
    let devices = json!([{"volume_id": "@disk", "boot_index": 0, "delete_on_termination": true}]);
    let disk = json!({"kind": "volume", "size": 1, "image": "debian-12"});
    let resources = edited(&shop(), json!({"disk": disk, "web": {"image": null, "block_devices": devices}}));
    rig.apply(&resources).await;
    rig.apply_as(&edited(&resources, json!({"web": {"user_data": "# new"}})), &["replace web: user_data !!"]).await;
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_port_is_not_deleted_from_under_a_strangers_server() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&shop(), json!({"web": {"_removal": "retain"}}));
    rig.apply(&resources).await;
    let server = rig.id("web").await;
    rig.apply_as(&edited(&resources, json!({"web": null})), &["retain web"]).await;
    let error = rig.failed(&rig.begin_destroy().await).await;
    assert!(error.contains(&format!("port: it is held by the server {server}")), "{error}");
}

#[tokio::test]
async fn a_relation_that_becomes_an_attribute_stays_in_place() {
    let rig = Rig::on_sandbox().await;
    let (ssh, icmp) = (shop()["group"]["rules"][0].clone(), json!({"protocol": "icmp"}));
    let apart = json!({
        "router": {"external_gateway_info": null},
        "gateway": {"kind": "router_gateway", "router_id": "@router", "network_id": "public"},
        "address": {"port_id": null},
        "binding": {"kind": "floating_ip_association", "floatingip_id": "@address", "port_id": "@port"},
        "ping": {"kind": "security_group_rule", "security_group_id": "@group", "protocol": "icmp"},
    });
    rig.apply(&edited(&shop(), apart)).await;
    let before = rig.writes();
    rig.apply_as(&edited(&shop(), json!({"group": {"rules": [ssh, icmp]}})), &[]).await;
    assert_eq!(rig.writes(), before);
    rig.apply_as(&shop(), &["update group: rules"]).await;
    assert_eq!(rig.count("security_group_rule"), 1);
}

#[tokio::test]
async fn a_rollback_undoes_a_rebuild_that_was_part_of_a_failed_update() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&shop()).await;
    let image = async || text(&rig.object(Api::Compute, "servers", "web").await["image"], "id");
    let first = image().await;
    rig.sandbox()
        .intercept(|call| if call.body["resize"].is_object() { Verdict::FailBefore(400) } else { Verdict::Pass });
    rig.failed(&rig.begin(&edited(&shop(), json!({"web": {"image": "ubuntu-24.04", "flavor": "m1.large"}}))).await)
        .await;
    assert_ne!(image().await, first);
    rig.succeeded(&rig.client.post(&rig.at("/rollback").await, json!({"allowDataLoss": true})).await.ok()).await;
    assert_eq!(image().await, first);
}

#[tokio::test]
async fn a_server_is_recovered_with_an_image_that_has_been_retired() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&shop(), json!({"port": {"mac_address": "FA:16:3E:00:00:0A"}}));
    rig.apply(&resources).await;
    rig.sandbox().retire_image("debian-12").unwrap();
    sqlx::query("DELETE FROM provisions").execute(&rig.core.db).await.unwrap();
    rig.client.post("/v1/recoveries", json!({"planId": rig.plan(&resources).await})).await.ok();
    rig.assert_settled(&resources).await;
}

#[tokio::test]
async fn the_snapshot_of_a_shelved_server_is_refused_in_the_preview() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&edited(&shop(), json!({"web": {"_removal": "snapshot"}}))).await;
    rig.server_action("web", "shelve", "SHELVED").await;
    let refusal = rig.preview(&edited(&shop(), json!({"web": null}))).await.refused(422);
    assert!(refusal.contains("web: its deletion policy is Snapshot"), "{refusal}");
}

#[tokio::test]
async fn a_provision_is_forgotten_without_a_call_to_its_cloud() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&shop()).await;
    let (before, address) = (rig.leftovers(), rig.at("").await);
    let forget = async || rig.client.post(&format!("{address}/forget"), json!({})).await;
    rig.client.patch(&address, json!({"protected": true})).await.ok();
    forget().await.refused(409);
    rig.client.patch(&address, json!({"protected": false})).await.ok();
    rig.sandbox().clear_calls();
    rig.succeeded(&forget().await.ok()).await;
    rig.client.get(&address).await.refused(404);
    assert_eq!((rig.sandbox().call_count(), rig.leftovers()), (0, before));
}
